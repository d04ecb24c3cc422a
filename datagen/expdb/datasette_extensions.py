"""Changes to Datasette's defaults: complete and escaped CSV, links in results, and no tracebacks."""

import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode

from datasette import Response, hookimpl
from datasette.plugins import pm as plugin_manager
from markupsafe import Markup

from datagen.formats.writing.csv import escape_formula

# Datasette passes the limit plus 2 to `fetchmany`, whose argument is a C int.
_MAX_ROW_COUNT = 2**31 - 3
UNLIMITED_CSV_SETTINGS = {
    "max_returned_rows": _MAX_ROW_COUNT,
    "default_page_size": _MAX_ROW_COUNT,
    "max_csv_mb": 0,
    "sql_time_limit_ms": 300_000,
}
_CELL = re.compile(r'"((?:[^"]|"")*+)"|[^,\r\n]+')
_DEFAULT_HANDLER = "datasette.handle_exception"
_RESULT_VIEWS = ("results", "all_results", "experiment_results")
_LINKS = {
    "run_id": "runs/{run_id}",
    "dataset": "datasets/{dataset_id}",
    "algorithm": "algorithms/{algorithm_id}",
    "settings": "settings?setup_id={setup_id}",
    "preprocess": "preprocessings/{preprocessing_id}",
    "method": "evaluations/{evaluation_id}",
}
"""The page that each column of `_RESULT_VIEWS` links to."""


def route_csv_requests(page_datasette: Any, csv_datasette: Any) -> Any:
    """Return an ASGI application that serves CSV from `csv_datasette` and all else from `page_datasette`.

    One setting limits the rows of both pages and downloads, so complete downloads need a second instance.
    """
    page_application, csv_application = page_datasette.app(), csv_datasette.app()

    async def dispatch(scope: dict[str, Any], receive: Any, send: Any) -> None:
        if scope["type"] != "http" or not scope["path"].endswith(".csv"):
            await page_application(scope, receive, send)
            return
        # The link on a later page carries that page's cursor.
        parameters = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        parameters = [(name, value) for name, value in parameters if name != "_next"]
        query_string = urlencode(parameters)
        response_start: dict[str, Any] | None = None
        has_failed = is_csv = False

        async def send_unless_failed(message: dict[str, Any]) -> None:
            # Datasette answers a failed query with status 200 and an empty header row.
            nonlocal response_start, has_failed, is_csv
            if message["type"] == "http.response.start":
                response_start, is_csv = message, message["status"] == 200
                return
            if response_start:
                has_failed = message.get("body") == b"\r\n"
                if not has_failed:
                    await send(response_start)
                response_start = None
            if not has_failed:
                # Datasette sends each row as one message.
                body = message.get("body", b"")
                await send(message | {"body": _escape_formulas(body) if is_csv else body})

        await csv_application(scope | {"query_string": query_string.encode()}, receive, send_unless_failed)
        if has_failed:
            response = await page_datasette.client.get(
                f"{scope['path'].removesuffix('.csv')}.json?{query_string}"
            )
            await Response.text(f"The query failed: {response.json().get('error')}", 400).asgi_send(send)

    return dispatch


def _escape_formulas(row: bytes) -> bytes:
    """Return the CSV `row` with `'` before each cell that a spreadsheet would evaluate."""

    def escape_cell(match: re.Match[str]) -> str:
        return escape_formula(match[0]) if match[1] is None else f'"{escape_formula(match[1])}"'

    # Not csv.reader: its field size limit is global, and smaller than a large spec.
    return _CELL.sub(escape_cell, row.decode()).encode()


@hookimpl  # type: ignore[untyped-decorator]
async def handle_exception(datasette: Any, request: Any, exception: Exception) -> Any:
    """Respond with the message of `exception`, and print nothing. This is a Datasette plugin hook."""
    status = getattr(exception, "status", 400 if isinstance(exception, sqlite3.Error) else 500)
    message = str(getattr(exception, "message", exception))
    if getattr(exception, "message_is_html", False):
        message = " ".join(Markup(message.partition("</p>")[0]).striptags().split())
    context = {
        "ok": False,
        "error": message,
        "status": status,
        "title": getattr(exception, "title", None),
    }
    if request.path.endswith(".json"):
        return Response.json(context, status=status)
    return Response.html(await datasette.render_template("error.html", context, request), status=status)


@hookimpl  # type: ignore[untyped-decorator]
def render_cell(row: Any, value: Any, column: str, table: str | None, database: str, datasette: Any) -> Any:
    """Link a cell of the results to its record, and a dataset to its spec. This is a plugin hook."""
    if table not in _RESULT_VIEWS or column not in _LINKS:
        return None
    try:
        path = _LINKS[column].format_map(row)
    except (KeyError, IndexError):
        # The user has hidden the column with the id.
        return None
    link = Markup('<a href="/{}/{}">{}</a>').format(database, path, "defaults" if value == "" else value)

    async def add_spec_link() -> Markup:
        sql = "SELECT 1 FROM datasets WHERE id = ? AND spec IS NOT NULL"
        if not (await datasette.get_database(database).execute(sql, [row["dataset_id"]])).rows:
            return link
        return link + Markup(' (<a href="/-/spec/{}/{}">spec</a>)').format(database, row["dataset_id"])

    return add_spec_link if column == "dataset" else link


@hookimpl  # type: ignore[untyped-decorator]
def register_routes() -> list[tuple[str, Any]]:
    """Add the page of a dataset's spec. This is a Datasette plugin hook."""
    return [(r"^/-/spec/(?P<database>\w+)/(?P<id>[0-9]{1,18})$", _get_spec_response)]


async def _get_spec_response(datasette: Any, request: Any) -> Any:
    """Respond with the explicit spec, and a comment with the command that rebuilds the dataset's rows."""
    sql = 'SELECT spec, "rows", sample FROM datasets WHERE id = ? AND spec IS NOT NULL'
    database = datasette.databases.get(request.url_vars["database"])
    if not database or not (row := (await database.execute(sql, [int(request.url_vars["id"])])).first()):
        return Response.text(f"No dataset with id {request.url_vars['id']} has a spec.", 404)
    # An XML comment cannot hold the two hyphens of an option.
    command = f"datagen.load(FILE).sample(rows={row['rows']}, sample={row['sample'] or 0})"
    return Response.text(f"{row['spec'].rstrip()}\n<!-- To rebuild the rows: {command} -->\n")


@contextmanager
def register_hooks() -> Iterator[None]:
    """Register these hooks, in place of Datasette's error handler, which prints all local variables."""
    default_handler, handler = plugin_manager.unregister(name=_DEFAULT_HANDLER), sys.modules[__name__]
    plugin_manager.register(handler)
    try:
        yield
    finally:
        plugin_manager.unregister(handler)
        if default_handler:
            plugin_manager.register(default_handler, _DEFAULT_HANDLER)
