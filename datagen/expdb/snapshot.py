"""Copy a database of any format to a new SQLite file, without modifying the source."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, MetaData, Table, insert, select

from datagen.expdb import schema
from datagen.expdb.address import Address
from datagen.expdb.connection import LOCK_TIMEOUT_SECONDS, is_writable

_PAGE_SIZE = 5000
_WAL_VERSION_OFFSET, _WAL_VERSION = 18, b"\x02"


def uses_write_ahead_log(path: Path) -> bool:
    """Return whether the header of the SQLite file `path` declares WAL mode.

    Call it only for a read-only file: closing any descriptor releases this process's POSIX locks on it.
    """
    with path.open("rb") as file:
        file.seek(_WAL_VERSION_OFFSET)
        return file.read(1) == _WAL_VERSION


def copy_sqlite_file(source: Address, destination: Path) -> None:
    """Copy a consistent state of the SQLite database `source` to `destination`."""
    path = source.path
    assert path
    try:
        if not is_writable(path) and uses_write_ahead_log(path) and not Path(f"{path}-shm").exists():
            # No process has it open, and SQLite cannot read it without creating the -shm file.
            for suffix in ("", "-wal"):
                if Path(f"{path}{suffix}").exists():
                    shutil.copyfile(f"{path}{suffix}", f"{destination}{suffix}")
            return
        with (
            closing(sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS)) as reader,
            closing(sqlite3.connect(destination)) as writer,
        ):
            reader.backup(writer)
    except (OSError, sqlite3.Error) as error:
        raise source.create_error(f"cannot use this database: {error}") from None


def copy_tables(source: Connection, destination: Connection) -> None:
    """Create datagen's tables in `destination` as `source` defines them, and copy their rows."""
    names = {*schema.metadata.tables, schema.VERSION_TABLE}
    reflected = MetaData()
    reflected.reflect(source, only=lambda name, _: name in names)
    for table in reflected.sorted_tables:
        _make_portable(table)
        table.create(destination)
        for page in (
            source.execute(select(table).execution_options(yield_per=_PAGE_SIZE)).mappings().partitions()
        ):
            destination.execute(insert(table), [dict(row) for row in page])


def _make_portable(table: Table) -> None:
    """Remove PostgreSQL's sequences and dialect-specific types from a reflected table."""
    for column in table.c:
        column.server_default = None
        column.type = column.type.as_generic()
        if isinstance(column.type, type(schema.JSON_TYPE)):
            column.type = schema.JSON_TYPE
