"""Serve the database read-only to a browser, with Datasette."""

import re
import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from inspect import cleandoc
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from datagen.errors import DatagenError, format_install_hint
from datagen.expdb import schema
from datagen.expdb.address import DatabaseLocation
from datagen.expdb.canned_queries import CANNED_QUERIES
from datagen.expdb.database import open_database
from datagen.expdb.upgrade import open_snapshot

_DATABASE_NAME = "experiments"
_SHARED_NOTE = "Only datasets that all compared learners share count. If there is none, there are no rows."
_SETTINGS = {"sql_time_limit_ms": 30_000, "suggest_facets": False}


def serve(location: DatabaseLocation | None, host: str, port: int, announce: Callable[[str], object]) -> None:
    """Serve `location` on `host` and `port` until interrupted. `announce` receives the URL at the start."""
    try:
        import uvicorn
        from datasette.app import Datasette
    except ImportError:
        raise DatagenError(format_install_hint("serving needs Datasette", "datasette")) from None
    from datagen.expdb.datasette_extensions import (
        UNLIMITED_CSV_SETTINGS,
        register_hooks,
        route_csv_requests,
    )

    with ExitStack() as stack:
        # Datasette names its pages after the file, and parses a ? or # in the path as URL syntax.
        path = Path(stack.enter_context(TemporaryDirectory())) / f"{_DATABASE_NAME}.db"
        database = stack.enter_context(open_database(location))
        listener = stack.enter_context(_create_listener(host, port))
        connector = database.connector
        if not connector.address.path:
            connector = stack.enter_context(closing(open_snapshot(connector.address)))
        database.connector.engine.dispose()
        assert connector.address.path
        path.symlink_to(connector.address.path)
        metadata = _create_metadata(connector.source_address is not None)
        stack.enter_context(register_hooks())
        application = route_csv_requests(
            Datasette([str(path)], metadata=metadata, settings=_SETTINGS),
            Datasette([str(path)], metadata=metadata, settings=_SETTINGS | UNLIMITED_CSV_SETTINGS),
        )
        address, port = listener.getsockname()[:2]
        if ip_address(address).is_loopback:
            application = _restrict_hosts(application, {"localhost", host.lower(), address})
        announce(f"http://{f'[{address}]' if ':' in address else address}:{port}/{_DATABASE_NAME}")
        uvicorn.Server(uvicorn.Config(application, log_level="warning")).run([listener])


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise DatagenError(
            f"cannot listen on {host}, port {port}: {error}; change --port or --host"
        ) from None


def _create_metadata(is_snapshot: bool) -> dict[str, Any]:
    queries = {
        re.sub(r"\W+", "-", title.lower()).strip("-"): {"title": title, "sql": cleandoc(sql)}
        | ({"description": _SHARED_NOTE} if "shared" in sql else {})
        for title, sql in CANNED_QUERIES.items()
    }
    tables = {name: {"description": table.info["about"]} for name, table in schema.metadata.tables.items()}
    tables |= {name: {**tables[name], "label_column": "name"} for name in ("datasets", "algorithms")}
    freshness_note = (
        "A snapshot, taken when the server started." if is_snapshot else "New runs show as they finish."
    )
    database_metadata = {"queries": queries, "tables": tables | {schema.VERSION_TABLE: {"hidden": True}}}
    description = (
        f'<h2><a href="/{_DATABASE_NAME}/results">results</a></h2><p>Start here: a row per run, with links '
        f"to its settings, its dataset and the spec that rebuilds it. {freshness_note}</p>"
    )
    return {
        "title": "datagen",
        "description_html": description,
        "databases": {
            _DATABASE_NAME: database_metadata | {"title": "Experiments", "description_html": description}
        },
    }


def _restrict_hosts(application: Any, allowed_hosts: set[str]) -> Any:
    """Return `application`, rejecting a Host header outside `allowed_hosts`, against DNS rebinding."""

    async def check_host(scope: dict[str, Any], receive: Any, send: Any) -> None:
        host = dict(scope.get("headers", ())).get(b"host", b"").decode("latin-1").lower()
        if scope["type"] != "http" or re.sub(r":\d+$", "", host).strip("[]") in allowed_hosts:
            await application(scope, receive, send)
        else:
            await send({"type": "http.response.start", "status": 421, "headers": []})
            await send(
                {"type": "http.response.body", "body": b"Use the address that `datagen db serve` printed."}
            )

    return check_host
