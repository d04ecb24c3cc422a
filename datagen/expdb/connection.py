"""Transactions with the same semantics on SQLite and PostgreSQL: one writer at a time.

SQLite uses its rollback journal, since WAL needs shared memory and can corrupt a file on a network file
system. A commit therefore waits for open read transactions: never write inside `begin_read()`.
"""

import os
import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, create_engine, func, select
from sqlalchemy.exc import DBAPIError

from datagen.errors import format_install_hint
from datagen.expdb.address import Address

ADVISORY_LOCK_NAMESPACE = 0x64617467
LOCK_TIMEOUT_SECONDS = 600
_UNKNOWN_EXPERIMENT_COLUMN = re.compile(r'column:? "?(\w+\.)?experiment\b')
_READ_ACTIONS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


def is_writable(path: Path) -> bool:
    """Return whether the existing file `path`, and a journal in its directory, may be written."""
    # The mode bits count too, since os.access is always true for root.
    return all(os.access(entry, os.W_OK) and entry.stat().st_mode & 0o222 for entry in (path, path.parent))


class Connector:
    """The engine of one database, with read and write transactions."""

    def __init__(self, address: Address, is_read_only: bool = False) -> None:
        self.address = address
        self.is_read_only = is_read_only
        self.source_address: Address | None = None
        """The original database, if `address` is a temporary copy."""
        self.resources = ExitStack()
        """Released by `close`."""
        self._thread_state = threading.local()
        options = {"timeout": LOCK_TIMEOUT_SECONDS, "isolation_level": None} if address.path else {}
        try:
            self.engine = create_engine(address.url, connect_args=options, hide_parameters=True)
        except ImportError:
            raise address.create_error(
                format_install_hint("PostgreSQL needs psycopg", "psycopg[binary]")
            ) from None

    def close(self) -> None:
        self.engine.dispose()
        self.resources.close()

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        """Yield a connection that reads one consistent snapshot of the database."""
        # Nested reads share the transaction: a second SQLite reader would wait for a pending writer,
        # which waits for the first reader.
        if (outer_connection := getattr(self._thread_state, "reader", None)) is not None:
            yield outer_connection
            return
        with self._translate_errors(), self.engine.connect() as connection:
            begin_statement = (
                "BEGIN" if self.address.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            connection.exec_driver_sql(begin_statement)
            self._thread_state.reader = connection if self.address.path else None
            try:
                yield connection
            finally:
                self._thread_state.reader = None

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Yield a connection in a transaction that holds the database's write lock."""
        if self.is_read_only:
            raise self.address.create_error(
                "this database is read-only; obtain write permission (for a file, on its directory too), "
                "or copy it with `datagen db import`"
            )
        with self._translate_errors(), self.engine.begin() as connection:
            if self.address.path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.execute(select(func.pg_advisory_xact_lock(ADVISORY_LOCK_NAMESPACE, 0)))
            yield connection

    def query(self, sql: str) -> tuple[list[str], Sequence[Sequence[Any]]]:
        """Return the column names and rows of `sql`, which must be one SELECT statement."""
        connect = self.begin_read if self.address.path else self.engine.connect
        with self._translate_errors(), connect() as connection:
            driver: Any = connection.connection.driver_connection
            cursor_context = (
                _open_sqlite_cursor(driver) if self.address.path else _open_postgres_cursor(driver)
            )
            try:
                with cursor_context as cursor:
                    cursor.execute(sql)
                    return [column[0] for column in cursor.description or ()], cursor.fetchall()
            except self.engine.dialect.loaded_dbapi.Error as error:
                reason = _get_first_line(error)
                hint = (
                    "a run can belong to several experiments: query experiment_results, or pass --experiment"
                    if _UNKNOWN_EXPERIMENT_COLUMN.search(reason)
                    else "a query must be one read-only SELECT statement"
                )
                raise self.address.create_error(
                    f"the query failed: {reason}; {hint}. `datagen db tables` lists the columns"
                ) from None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self.address.create_error(
                f"cannot use this database: {_get_first_line(error.orig)}"
            ) from None


@contextmanager
def _open_sqlite_cursor(driver: sqlite3.Connection) -> Iterator[sqlite3.Cursor]:
    # A read-only connection is insufficient: ATTACH and VACUUM INTO write other files.
    def authorize(action: int, table: str | None, *_: object) -> int:
        # SQLite requests an update of sqlite_master when a query first uses a function such as json_each.
        is_allowed = action in _READ_ACTIONS or (action == sqlite3.SQLITE_UPDATE and table == "sqlite_master")
        return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY

    driver.set_authorizer(authorize)
    try:
        with closing(driver.cursor()) as cursor:
            yield cursor
    finally:
        driver.set_authorizer(None)


@contextmanager
def _open_postgres_cursor(driver: Any) -> Iterator[Any]:
    # A named cursor takes a single query, so no COMMIT can end the read-only transaction.
    with driver.transaction(force_rollback=True):
        # All rows are fetched, but by default the planner optimises a cursor for its first rows.
        driver.execute("SET TRANSACTION READ ONLY; SET LOCAL cursor_tuple_fraction = 1")
        with driver.cursor(name="query") as cursor:
            yield cursor


def _get_first_line(error: object) -> str:
    return str(error).strip().partition("\n")[0]
