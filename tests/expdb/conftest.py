import os
import uuid

import pytest
from sqlalchemy import make_url

from datagen.expdb import open_database, records
from datagen.expdb.records import AlgorithmRecord, DatasetRecord, EvaluationRecord, RunRecord, SetupRecord
from datagen.runs import compute_key


@pytest.fixture(scope="session")
def postgres_url():
    """The URL of a temporary database for this test session."""
    if not (server := os.environ.get("DATAGEN_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server: source .ci/setup.d/postgres.sh, or set DATAGEN_TEST_POSTGRES")
    import psycopg

    name = f"datagen_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres(postgres_url):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return postgres_url


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return str(tmp_path / "results.db") if request.param == "sqlite" else request.getfixturevalue("postgres")


@pytest.fixture
def database(location):
    with open_database(location, create=True) as database:
        yield database


@pytest.fixture
def create_run_record():
    def create_run(dataset="iris", leaf=1, content="", params=None, **run_options):
        data = DatasetRecord(compute_key(dataset, content), dataset, "file", rows=150, params=params or {})
        algorithm = AlgorithmRecord("tree-key", "tree", "1.0", "classification", "tree")
        settings = {"min_samples_leaf": leaf, "criterion": "gini", "max_depth": None}
        setup = SetupRecord(f"leaf-{leaf}", algorithm, settings, {"min_samples_leaf": int(leaf)})
        cv = EvaluationRecord("cv-key", "cv", {"folds": 10})
        return RunRecord(data, setup, records.NO_PREPROCESSING, cv, **run_options)

    return create_run
