import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import datagen
from datagen.expdb import open_database
from datagen.expdb.records import DatasetRecord
from datagen.runs import DatasetDescription

CLEAN_TRUTH = {"bayes_error": 0.05, "is_lower_bound": False}
WRITTEN_TRUTH = CLEAN_TRUTH | {
    "bayes_error": 0.2,
    "clean_bayes_error": 0.05,
    "relevant": ("x1", "x2"),
    "concept": {"type": "tree", "leaves": 4},
}
COLUMNS = "SELECT bayes_error, is_lower_bound, clean_bayes_error FROM datasets"


def store_truths(path, truths, spec='<attgen attname="x" expr="row"/>'):
    record = DatasetRecord("d", "d", "spec", spec=spec)
    with open_database(path, create=True) as database:
        database.store_descriptions([(record, DatasetDescription(truth=truth)) for truth in truths])
    return path


def read_figures(path):
    return datagen.db.query(COLUMNS, path).iloc[0].tolist()


@pytest.mark.parametrize(("spec", "is_lower_bound"), [('expr="row"', True), ('rows="9"', False)])
def test_a_clean_figure_is_a_bound_where_the_row_number_may_matter(tmp_path, spec, is_lower_bound):
    assert read_figures(store_truths(tmp_path / "e.db", [CLEAN_TRUTH], spec)) == [0.05, is_lower_bound, 0.05]


@pytest.mark.parametrize("truths", [(CLEAN_TRUTH, WRITTEN_TRUTH), (WRITTEN_TRUTH, CLEAN_TRUTH)])
def test_the_written_truth_takes_precedence(tmp_path, truths):
    assert read_figures(store_truths(tmp_path / "e.db", truths)) == [0.2, False, 0.05]


def test_an_import_replaces_a_clean_figure(tmp_path):
    target = store_truths(tmp_path / "old.db", [CLEAN_TRUTH])
    datagen.db.import_(store_truths(tmp_path / "new.db", [WRITTEN_TRUTH]), target)
    assert read_figures(target) == [0.2, False, 0.05]


def test_figures_and_concept_sizes_are_stored_by_name(tmp_path):
    sql = "SELECT name, text FROM truth_values UNION SELECT name, text FROM concept_values"
    values = datagen.db.query(sql, store_truths(tmp_path / "e.db", [WRITTEN_TRUTH])).set_index("name").text
    assert values[["bayes_error", "relevant", "type", "leaves"]].tolist() == ["0.2", "2", "tree", "4"]


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 38), reason="format 1 needs SQLite 3.38")
def test_the_migration_marks_a_figure_under_drift_as_a_bound(tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress((Path(__file__).parent / "format-1-complete.db.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE datasets SET spec = spec || ' drift' WHERE spec IS NOT NULL")
    results = datagen.db.query("SELECT * FROM results WHERE bayes_error IS NOT NULL AND test IS NULL", path)
    assert set(results.is_lower_bound) == {1}
    assert results.clean_bayes_error.equals(results.bayes_error)
