import pytest
from sqlalchemy import update

import datagen
from datagen.expdb import schema
from datagen.metafeatures import get_feature_names

SPEC = """<dataset name="d" rows="60" seed="1"><attgen attname="x" count="2" type="normal"/>
<concept type="tree" depth="2"/><noise attributes="class" rate=".1"/></dataset>"""


def run_experiment(data, db):
    datagen.run(data=data, algorithms="stump", evaluation="holdout", db=db, jobs=1)
    return db


def test_a_group_is_added_once_with_the_values_of_describe(tmp_path):
    datagen.build(SPEC, tmp_path / "d.csv")
    db = run_experiment(tmp_path / "d.csv", tmp_path / "e.db")
    assert datagen.db.describe("default;concept", db, jobs=1).updated_count == 1
    assert datagen.db.describe("concept", db, jobs=1).updated_count == 0
    stored = datagen.db.query("SELECT name, value FROM metafeatures", db).set_index("name").value
    expected = datagen.describe(tmp_path / "d.csv", groups="concept")
    for name in get_feature_names("concept"):
        assert stored[name] == pytest.approx(expected[name], nan_ok=True)


def test_a_missing_file_is_reported_by_name(tmp_path):
    datagen.build(SPEC, tmp_path / "d.csv")
    db = run_experiment(tmp_path / "d.csv", tmp_path / "e.db")
    (tmp_path / "d.csv").unlink()
    assert list(datagen.db.describe("concept", db, jobs=1).errors) == ["d"]


def test_an_unknown_group_is_refused(tmp_path):
    datagen.open_database(tmp_path / "e.db", create=True).close()
    with pytest.raises(datagen.DatagenError, match="no group 'concepts'"):
        datagen.db.describe("concepts", tmp_path / "e.db")


def test_an_outdated_truth_is_computed_again(tmp_path):
    db = run_experiment(SPEC, tmp_path / "e.db")
    with datagen.open_database(db) as database, database.connector.begin_write() as connection:
        connection.execute(update(schema.datasets).values(is_truth_outdated=True))
    assert datagen.db.describe(db=db, jobs=1).updated_count == 1
