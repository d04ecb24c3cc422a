"""The address of a database: a SQLite file, or a PostgreSQL URL whose password is never displayed."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from datagen.errors import DatagenError, SourceLocation

DEFAULT_PATH = "generated/experiments.db"
DatabaseLocation = str | os.PathLike[str]


@dataclass(frozen=True)
class Address:
    """A database's connection URL, and its `display_name`, which has no password."""

    url: URL = field(repr=False)
    display_name: str
    path: Path | None = None
    """The SQLite file; None for PostgreSQL."""

    def create_error(self, message: str) -> DatagenError:
        """Return a `DatagenError` with `message`, located at this database."""
        return DatagenError(message, SourceLocation(self.display_name))


def parse_address(location: DatabaseLocation | None) -> Address:
    """Return the address of `location`; None means `$DATAGEN_DB`, or else `DEFAULT_PATH`."""
    text = os.fspath(location or os.environ.get("DATAGEN_DB") or DEFAULT_PATH)
    if text.startswith("sqlite:///"):
        return _create_file_address(text.removeprefix("sqlite:///"))
    # A malformed URL or connection string must not become a file name that contains a password.
    if ":/" not in text[2:] and "password=" not in text:
        return _create_file_address(text)
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise _create_url_error() from None
    if url.get_backend_name() not in ("postgresql", "postgres") or text.count("@") > 1:
        raise _create_url_error()
    display_url = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
    return Address(url.set(drivername="postgresql+psycopg"), display_url.render_as_string())


def _create_file_address(text: str) -> Address:
    path = Path(text).expanduser().resolve()
    return Address(URL.create("sqlite", database=str(path)), text, path)


def _create_url_error() -> DatagenError:
    return DatagenError(
        "the database is neither a file nor a URL like postgresql://USER:PASSWORD@HOST:PORT/NAME; "
        "encode an @ inside a URL component as %40"
    )
