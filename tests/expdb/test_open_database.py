import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import make_url

from datagen.expdb import open_database, schema, upgrade


@pytest.fixture
def first_format(tmp_path):
    path = tmp_path / "format-1.db"
    path.write_bytes(gzip.decompress((Path(__file__).parent / "format-1.db.gz").read_bytes()))
    return path


def test_format_1_migrates_to_the_current_schema(first_format):
    with open_database(first_format) as database:
        results = database.results()
        assert set(results.algorithm) == {"tree", "naive_bayes"}
        assert results.accuracy.between(0.5, 1).all()
        with database.connector.begin_read() as connection:
            context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
            assert compare_metadata(context, schema.metadata) == []
    assert ScriptDirectory(str(upgrade.MIGRATIONS)).get_current_head() == schema.FORMAT


def test_a_later_revision_upgrades_a_database_but_not_an_imported_file(
    location, first_format, tmp_path, monkeypatch
):
    with open_database(location, create=True) as database:
        run_count = database.import_from(first_format)
    directory = shutil.copytree(upgrade.MIGRATIONS, tmp_path / "migrations")
    (directory / "versions" / "next.py").write_text(
        f"import sqlalchemy\nfrom alembic import op\nrevision, down_revision = 'next', '{schema.FORMAT}'\n"
        "def upgrade(): op.add_column('runs', sqlalchemy.Column('extra', sqlalchemy.Text))"
    )
    monkeypatch.setattr(upgrade, "MIGRATIONS", directory)
    monkeypatch.setattr(schema, "FORMAT", "next")
    original_content = first_format.read_bytes()
    with open_database(location) as database:
        assert len(database.query("select extra from runs join results on id = run_id")) == run_count > 0
        assert database.import_from(first_format) == 0
    assert first_format.read_bytes() == original_content


def test_status_does_not_create_a_missing_database(cli, tmp_path):
    result = cli("db", "status")
    assert result.status == 2
    assert "generated/experiments.db: there is no database here" in result.err
    assert not list(tmp_path.iterdir())


def test_other_files_are_refused_and_unmodified(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("some notes " * 50)
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as connection:
        connection.execute("create table runs (a)")
    for name, cause in {"notes.txt": "not a database", "theirs.db": "no experiment database"}.items():
        original_content = (tmp_path / name).read_bytes()
        result = cli("run", "--watch", "--db", name)
        assert result.status == 2
        assert cause in result.err
        assert (tmp_path / name).read_bytes() == original_content


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:s3cret@/d",
        "postgresql://u:s3c@ret@/d",
        "postgresql:/u:s3cret@/d",
        "password=s3cret dbname=d",
    ],
)
def test_an_invalid_url_is_not_printed(cli, url, tmp_path):
    result = cli("run", "--watch", "--db", url)
    assert result.status == 2
    assert "s3c" not in result.out + result.err
    assert not list(tmp_path.iterdir())


def test_a_password_is_never_shown(cli, postgres):
    url = make_url(postgres)
    invalid_url = url.set(database="absent").update_query_dict({"password": url.password})
    results = [
        cli("db", "status", "--db", invalid_url.render_as_string(hide_password=False)),
        cli("db", "query", "select nothing", "--db", postgres),
        cli("db", "import", postgres, "--db", postgres),
        cli("run", "--db", postgres),
    ]
    assert [result.status for result in results] == [2, 2, 0, 0]
    with open_database(postgres) as database:
        assert url.password not in repr((results, database, database.connector.address))
