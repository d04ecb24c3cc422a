"""Detect which runners are alive.

A runner holds a lock that the operating system or the server releases when its process terminates. With
heartbeats a restart would wait for the old ones to expire; process ids are reused, and local to a machine.
"""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, func, select

from datagen.expdb.address import Address
from datagen.expdb.connection import ADVISORY_LOCK_NAMESPACE, Connector


@contextmanager
def hold_runner_lock(connector: Connector) -> Iterator[int]:
    """Yield a new runner id, and hold its lock until the context exits."""
    runner_id = 1 + secrets.randbelow(2**31 - 1)
    if path := connector.address.path:
        lock_path = _get_lock_path(path, runner_id)
        try:
            with closing(sqlite3.connect(lock_path, isolation_level=None)) as lock_connection:
                lock_connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
                yield runner_id
        except sqlite3.OperationalError as error:
            raise connector.address.create_error(
                f"cannot create a lock file in the database's directory: {error}"
            ) from None
        finally:
            lock_path.unlink(missing_ok=True)
    else:
        with connector.engine.connect() as connection:
            try:
                # With these keepalives the server detects an unreachable client in minutes, not hours.
                connection.exec_driver_sql("SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10")
                connection.execute(select(func.pg_advisory_lock(ADVISORY_LOCK_NAMESPACE, runner_id)))
                connection.commit()
                yield runner_id
            finally:
                connection.invalidate()


def is_alive(connection: Connection, address: Address, runner_id: int) -> bool:
    """Return whether a process holds the lock of `runner_id`."""
    if not address.path:
        return not connection.scalar(
            select(func.pg_try_advisory_xact_lock_shared(ADVISORY_LOCK_NAMESPACE, runner_id))
        )
    try:
        uri = f"{_get_lock_path(address.path, runner_id).as_uri()}?mode=ro"
        with closing(sqlite3.connect(uri, uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def remove_lock_file(address: Address, runner_id: int) -> None:
    """Delete the lock file of `runner_id`, if the database is a SQLite file."""
    if address.path:
        _get_lock_path(address.path, runner_id).unlink(missing_ok=True)


def _get_lock_path(database_path: Path, runner_id: int) -> Path:
    return database_path.with_name(f"{database_path.name}-runner-{int(runner_id)}")
