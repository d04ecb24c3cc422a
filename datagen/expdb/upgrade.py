"""Create a database in the current format, or migrate an older one to it."""

import sqlite3
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, inspect, text

from datagen import __version__
from datagen.errors import format_list
from datagen.expdb import schema
from datagen.expdb.address import Address, parse_address
from datagen.expdb.connection import LOCK_TIMEOUT_SECONDS, Connector, is_writable
from datagen.expdb.snapshot import copy_sqlite_file, copy_tables, uses_write_ahead_log

MIGRATIONS = Path(__file__).parent / "migrations"
_MIN_JSON_OPERATOR_VERSION = (3, 38)
_MAY_MIGRATE = text(
    "SELECT pg_has_role(relowner, 'USAGE') AND has_schema_privilege(relnamespace, 'CREATE') "
    "AND current_setting('transaction_read_only') = 'off' FROM pg_class WHERE oid = to_regclass('runs')"
)


def read_format_version(connection: Connection) -> str | None:
    """Return the database's format version, or None if it has no version table."""
    if not inspect(connection).has_table(schema.VERSION_TABLE):
        return None
    return str(connection.scalar(text(f"SELECT version_num FROM {schema.VERSION_TABLE}")))


def open_connector(address: Address, create: bool) -> Connector:
    """Connect to `address` in the current format: upgraded in place, or as a snapshot if it is read-only."""
    try:
        is_read_only = bool(address.path and address.path.is_file() and not is_writable(address.path))
        if is_read_only and address.path and not _is_readable_in_place(address.path):
            return open_snapshot(address)
    except OSError as error:
        raise address.create_error(f"cannot use this database: {error.strerror}") from None
    with ExitStack() as on_failure:
        connector = on_failure.enter_context(closing(Connector(address, is_read_only)))
        if not address.path and _needs_forbidden_migration(connector):
            return open_snapshot(address)
        _ensure_current_format(connector, create)
        on_failure.pop_all()
    return connector


def open_snapshot(address: Address) -> Connector:
    """Connect read-only to a temporary SQLite copy of `address`, in the current format."""
    with ExitStack() as on_failure:
        directory = TemporaryDirectory()
        on_failure.enter_context(directory)
        path = Path(directory.name) / "snapshot.db"
        connector = on_failure.enter_context(
            closing(Connector(replace(parse_address(path), display_name=address.display_name)))
        )
        if address.path:
            copy_sqlite_file(address, path)
        else:
            with (
                closing(Connector(address)) as source,
                source.begin_read() as reader,
                connector.begin_write() as writer,
            ):
                copy_tables(reader, writer)
                if read_format_version(reader) == schema.FORMAT:
                    _create_views(writer)
        _ensure_current_format(connector, create=False, initialize=False)
        on_failure.pop_all()
    connector.resources.callback(directory.cleanup)
    connector.is_read_only, connector.source_address = True, address
    return connector


def _is_readable_in_place(path: Path) -> bool:
    if uses_write_ahead_log(path):
        return False
    with closing(sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS)) as connection:
        return _read_sqlite_format(connection) in (None, schema.FORMAT)


def _read_sqlite_format(connection: sqlite3.Connection) -> str | None:
    """Return the stored format, or None if there is none, even if this SQLite cannot parse a view."""
    with suppress(sqlite3.Error):
        connection.execute("PRAGMA writable_schema = ON")
        for (version,) in connection.execute(f"SELECT version_num FROM {schema.VERSION_TABLE}").fetchall():
            return str(version)
    return None


def _needs_forbidden_migration(connector: Connector) -> bool:
    """Return whether a PostgreSQL database has another format, and this role may not alter it."""
    with connector.begin_read() as connection:
        return read_format_version(connection) not in (None, schema.FORMAT) and not connection.scalar(
            _MAY_MIGRATE
        )


def _ensure_current_format(connector: Connector, create: bool, initialize: bool = True) -> None:
    """Create or migrate the schema. `create` permits a new file, and `initialize` new tables."""
    address = connector.address
    if address.path and not address.path.exists():
        if not create:
            raise address.create_error(
                "there is no database here; create one with `datagen run`, or pass one with --db"
            )
        try:
            address.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise address.create_error(f"cannot create the database's directory: {error.strerror}") from None
    elif address.path and sqlite3.sqlite_version_info < _MIN_JSON_OPERATOR_VERSION:
        _drop_unparsable_views(address.path)
    with connector.begin_read() as connection:
        version = read_format_version(connection)
        tables = inspect(connection).get_table_names()
    if version is None:
        # A PostgreSQL database may be shared with other programs; a SQLite file with other tables is not.
        foreign_tables = [name for name in tables if address.path or name in schema.metadata.tables]
        if foreign_tables or (tables and not create):
            raise address.create_error(
                f"this is no experiment database: it has {format_list(tables)}; change --db"
            )
        if not initialize:
            raise address.create_error(
                "this is no experiment database: it has no datagen tables; change --db"
            )
    if version != schema.FORMAT:
        with connector.begin_write() as connection:
            version = read_format_version(connection)
            if version is None:
                _create_schema(connection)
            elif version != schema.FORMAT:
                _migrate_schema(connection, version, address)
    if address.path and not connector.is_read_only:
        _disable_write_ahead_log(connector, address.path)


def _drop_unparsable_views(path: Path) -> None:
    """Remove format 1's views: their `->>` makes SQLite before 3.38 reject every statement, even DROP."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS)) as connection:
        if _read_sqlite_format(connection) == "1":
            with connection:
                connection.execute(
                    "DELETE FROM sqlite_master WHERE type = 'view' AND name IN ('results', 'all_results')"
                )


def _disable_write_ahead_log(connector: Connector, path: Path) -> None:
    """Switch to the rollback journal. That needs the only connection; otherwise a later open retries."""
    with connector.begin_read() as connection:
        if connection.exec_driver_sql("PRAGMA journal_mode").scalar() != "wal":
            return
    connector.engine.dispose()
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path, timeout=0)) as driver:
        driver.execute("PRAGMA journal_mode = DELETE")


def _create_schema(connection: Connection) -> None:
    schema.metadata.create_all(connection, checkfirst=False)
    # Alembic's version table is created directly, since importing Alembic would dominate the run time.
    connection.execute(text(f"CREATE TABLE {schema.VERSION_TABLE} (version_num VARCHAR(32) PRIMARY KEY)"))
    connection.execute(
        text(f"INSERT INTO {schema.VERSION_TABLE} VALUES (:format)"), {"format": schema.FORMAT}
    )
    _create_views(connection)


def _migrate_schema(connection: Connection, version: str, address: Address) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    if version not in {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}:
        raise address.create_error(
            f"this database has format {version}, and datagen {__version__} supports formats up to "
            f"{schema.FORMAT}; install a newer datagen"
        )
    if address.path:
        for name in schema.VIEWS:
            connection.execute(text(f"DROP VIEW IF EXISTS {name}"))
    command.upgrade(config, schema.FORMAT)
    _create_views(connection)


def _create_views(connection: Connection) -> None:
    # Replacing in place preserves PostgreSQL's grants, and users' views that depend on these.
    command = "CREATE" if connection.dialect.name == "sqlite" else "CREATE OR REPLACE"
    for name, query in schema.build_view_queries(connection.dialect.name).items():
        connection.execute(text(f"{command} VIEW {name} AS {query}"))
