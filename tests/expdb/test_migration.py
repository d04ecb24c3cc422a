"""The fixture was written by the release of format 1. It has rows in every table, and is in WAL mode."""

import gzip
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, make_url, select

import datagen
from datagen.expdb import open_database, schema, upgrade
from datagen.expdb.address import parse_address
from datagen.expdb.measures import MeasureDefinition, read_measure_definitions

FIXTURE = Path(__file__).parent / "format-1-complete.db.gz"
pytestmark = pytest.mark.skipif(
    sqlite3.sqlite_version_info < (3, 38), reason="the tests read format 1 directly, which needs SQLite 3.38"
)


@contextmanager
def connect(location):
    engine = create_engine(parse_address(location).url)
    with engine.begin() as connection:
        yield connection
    engine.dispose()


def dump_rows(connection, metadata):
    return {
        name: sorted(map(repr, connection.execute(select(table))))
        for name, table in metadata.tables.items()
        if name != schema.VERSION_TABLE
    }


def read_format(location):
    with connect(location) as connection:
        return upgrade.read_format_version(connection)


def read_journal_mode(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.fixture
def old_file(tmp_path):
    path = tmp_path / "old" / "format-1.db"
    path.parent.mkdir()
    path.write_bytes(gzip.decompress(FIXTURE.read_bytes()))
    return path


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The fixture's tables, their rows, and its views' definitions."""
    path = tmp_path_factory.mktemp("reference") / "format-1.db"
    path.write_bytes(gzip.decompress(FIXTURE.read_bytes()))
    metadata = MetaData()
    with connect(path) as connection:
        metadata.reflect(connection)
        for table in metadata.tables.values():
            for column in table.c:
                column.type = column.type.as_generic()
                if isinstance(column.type, type(schema.JSON_TYPE)):
                    column.type = schema.JSON_TYPE
        views = (
            connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE type = 'view'").scalars().all()
        )
        return metadata, dump_rows(connection, metadata), views


@pytest.fixture(params=["sqlite", "postgres"])
def old_location(request, old_file, reference):
    if request.param == "sqlite":
        return old_file
    url, (metadata, _, views) = request.getfixturevalue("postgres"), reference
    with connect(old_file) as source, connect(url) as destination:
        metadata.create_all(destination)
        for table in metadata.sorted_tables:
            destination.execute(
                table.insert(), [dict(row) for row in source.execute(select(table)).mappings()]
            )
        # Reflection loses this index's sort order.
        destination.exec_driver_sql(
            "DROP INDEX ix_runs_queue; CREATE INDEX ix_runs_queue ON runs (status, priority DESC, id)"
        )
        for view in views:
            destination.exec_driver_sql(view)
    return url


def test_migration_preserves_every_row_and_fills_the_new_columns(old_location, reference):
    metadata, expected_rows, _ = reference
    assert all(expected_rows.values())
    with connect(old_location) as connection:
        expected_view = connection.exec_driver_sql("SELECT * FROM results ORDER BY run_id").all()
        connection.exec_driver_sql("CREATE VIEW custom AS SELECT run_id FROM results")
    with open_database(old_location) as database, database.connector.begin_read() as connection:
        assert dump_rows(connection, metadata) == expected_rows
        view = connection.exec_driver_sql("SELECT * FROM results ORDER BY run_id").all()
        assert [row[: len(expected_view[0])] for row in view] == expected_view
        assert len(database.query("SELECT * FROM custom")) == len(view)
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        assert list(read_measure_definitions(connection).values()) == [
            {"quality": MeasureDefinition(True, "solution_quality", 60)}
        ]
        assert {row.algorithm for row in view if row.converged == 0} == {"logistic"}
        assert {row.algorithm for row in view if row.converged} == {"tree", "naive_bayes"}


def test_import_copies_every_row_without_upgrading_its_source(old_location, reference, tmp_path):
    metadata, expected_rows, _ = reference
    assert datagen.db.import_(old_location, tmp_path / "new.db") == len(expected_rows["runs"])
    with connect(tmp_path / "new.db") as connection:
        assert dump_rows(connection, metadata) == expected_rows
    assert read_format(old_location) == "1"


def test_a_failed_migration_leaves_format_1_intact(old_location, reference, monkeypatch):
    metadata, expected_rows, _ = reference
    monkeypatch.setattr(schema, "build_view_queries", lambda _: {"results": "invalid SQL"})
    with pytest.raises(datagen.DatagenError):
        open_database(old_location)
    assert read_format(old_location) == "1"
    with connect(old_location) as connection:
        assert "converged" not in connection.exec_driver_sql("SELECT * FROM runs").keys()  # noqa: SIM118
        assert dump_rows(connection, metadata) == expected_rows
        assert connection.exec_driver_sql("SELECT * FROM results").all()


def test_a_read_only_database_is_fully_readable_and_not_upgraded(old_location, reference, create_run_record):
    metadata, expected_rows, _ = reference
    if isinstance(location := old_location, Path):
        location.chmod(0o444)
    else:
        url = make_url(location).update_query_dict({"options": "-c default_transaction_read_only=on"})
        location = url.render_as_string(hide_password=False)
    with open_database(location) as database:
        with database.connector.begin_read() as connection:
            assert dump_rows(connection, metadata) == expected_rows
        with pytest.raises(datagen.DatagenError, match="read-only"):
            database.enqueue("new", None, [create_run_record()])
    assert read_format(old_location) == "1"


def test_a_read_only_copy_includes_its_write_ahead_log(old_file, tmp_path):
    with closing(sqlite3.connect(old_file, isolation_level=None)) as writer:
        writer.execute("UPDATE experiments SET name = 'renamed'")
        directory = shutil.copytree(
            old_file.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm")
        )
    (directory / old_file.name).chmod(0o444)
    expected_files = {path: path.read_bytes() for path in directory.iterdir()}
    assert list(datagen.db.status(directory / old_file.name).experiment) == ["renamed"]
    assert {path: path.read_bytes() for path in directory.iterdir()} == expected_files


def test_views_that_this_sqlite_cannot_parse_do_not_prevent_migration(old_file, monkeypatch):
    with closing(sqlite3.connect(old_file, isolation_level=None)) as connection:
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute("UPDATE sqlite_master SET sql = replace(sql, '->>', '->>>') WHERE type = 'view'")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 37, 0))
    assert len(datagen.db.query("SELECT * FROM results", old_file)) > 0


def test_no_view_needs_json_support():
    queries = " ".join(schema.build_view_queries("sqlite").values())
    assert "->" not in queries
    assert "json" not in queries.lower()


def test_a_new_file_uses_the_rollback_journal(tmp_path):
    open_database(tmp_path / "new.db", create=True).close()
    assert read_journal_mode(tmp_path / "new.db") == "delete"


def test_wal_mode_ends_once_no_other_connection_is_open(old_file):
    with closing(sqlite3.connect(old_file)) as other_connection:
        other_connection.execute("SELECT * FROM runs").fetchall()
        open_database(old_file).close()
        assert read_journal_mode(old_file) == "wal"
    open_database(old_file).close()
    assert read_journal_mode(old_file) == "delete"


def test_a_nested_read_does_not_wait_for_a_pending_writer(tmp_path):
    with (
        open_database(tmp_path / "new.db", create=True) as database,
        closing(sqlite3.connect(tmp_path / "new.db", isolation_level=None, timeout=0)) as writer,
        database.connector.begin_read() as connection,
    ):
        connection.execute(select(schema.runs)).all()
        writer.executescript("BEGIN; INSERT INTO machines (key) VALUES ('pending')")
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            writer.execute("COMMIT")
        assert database.query("SELECT * FROM machines").empty
