from dataclasses import replace

import pandas as pd
import pytest

import datagen
from datagen.expdb import open_database, schema
from datagen.expdb.canned_queries import CANNED_QUERIES
from datagen.runs import DatasetDescription, Machine, Outcome

MACHINE = Machine("machine", "linux", 1, 1.0)


def record_experiments(database, create_run_record):
    """Leaf size 1 is better on `hard` and never fails. Only leaf size 5 runs on `easy`."""

    def make_result(dataset, leaf_size, accuracy):
        run = create_run_record(dataset, leaf_size, params={"flip": 0.1})
        run = replace(run, dataset=replace(run.dataset, rows=500))
        description = DatasetDescription(metafeatures={"rows": 500}, truth={"bayes_error": 0.2})
        database.store_descriptions([(run.dataset, description)])
        if accuracy is None:
            return run, Outcome("timeout", "stopped")
        return run, Outcome(machine=MACHINE, scores={"accuracy": accuracy, "fit_time": accuracy})

    shared_result = make_result("hard", 5, 0.6)
    results = [make_result("hard", 1, 0.7), make_result("slow", 1, 0.5), make_result("slow", 5, None)]
    database.store_results("first", None, [shared_result, *results])
    database.store_results("second", None, [shared_result, make_result("easy", 5, 1.0)])


def test_every_comparison_is_over_shared_datasets(database, create_run_record):
    record_experiments(database, create_run_record)
    overall, by_experiment, times, excess_errors, by_property, failures = map(
        database.query, CANNED_QUERIES.values()
    )
    assert list(overall.settings) == ["min_samples_leaf=1", "min_samples_leaf=5"]
    assert list(overall.accuracy) == pytest.approx([0.6, 0.3])
    assert list(by_experiment.accuracy) == pytest.approx([0.6, 0.3, 0.8])
    assert list(by_experiment.failed_runs) == [0, 1, 0]
    assert list(times.seconds) == pytest.approx([0.6, 0.8])
    assert list(excess_errors.excess_error) == pytest.approx([0.2, 0.5, 0])
    assert list(by_property.accuracy) == pytest.approx([0.45, 0.8])
    assert list(failures.dataset) == ["slow"]


def test_studies_queries_and_exports_impute_a_failure_alike(database, create_run_record, tmp_path):
    record_experiments(database, create_run_record)
    overall, by_experiment, *_ = (database.query(sql, "first") for sql in CANNED_QUERIES.values())
    database.export(tmp_path / "results.csv", experiment="first")
    exported = pd.read_csv(tmp_path / "results.csv").groupby("settings")
    expected = pytest.approx([0.6, 0.3])
    assert list(datagen.study.compare(database, experiment="first")["mean"]) == expected
    assert list(overall.accuracy) == expected
    assert list(by_experiment.accuracy) == expected
    assert list(exported["imputed.accuracy"].mean()) == expected
    times = database.query(CANNED_QUERIES["What does a parameter do to run time on large datasets?"], "first")
    expected = pytest.approx([0.6, 0.65])
    assert sorted(datagen.study.compare(database, experiment="first", measure="fit_time")["mean"]) == expected
    assert list(times.seconds) == expected
    assert list(exported["imputed.fit_time"].mean()) == expected


def test_an_exported_scenario_gives_the_same_study(database, create_run_record, tmp_path):
    record_experiments(database, create_run_record)
    database.export(tmp_path / "scenario", "aslib", experiment="first")
    datagen.db.import_(tmp_path / "scenario", tmp_path / "copy.db")
    assert list(datagen.study.compare(tmp_path / "copy.db")["mean"]) == pytest.approx([0.6, 0.3])


def test_results_can_be_filtered_by_experiment(database, create_run_record):
    record_experiments(database, create_run_record)
    assert sorted(database.results().experiments) == ["first", "first", "first", "first;second", "second"]
    query = "SELECT dataset FROM experiment_results WHERE experiment = 'second'"
    assert sorted(database.query(query).dataset) == ["easy", "hard"]
    for view in ("results", "experiment_results", "shared_accuracy"):
        assert sorted(database.query(f"SELECT dataset FROM {view}", "second").dataset) == ["easy", "hard"]
    overall = database.query("-- comment\n" + CANNED_QUERIES["Which learner is the most accurate?"], "second")
    assert list(overall.accuracy) == pytest.approx([0.8])
    with pytest.raises(datagen.DatagenError, match="experiment_results"):
        database.query("SELECT * FROM results WHERE experiment = 'second'")


@pytest.mark.parametrize("view", schema.VIEWS)
def test_every_numeric_view_column_compares_with_a_text_parameter(view, create_run_record, tmp_path):
    with open_database(tmp_path / "results.db", create=True) as database:
        record_experiments(database, create_run_record)
        frame = database.query(f"SELECT * FROM {view}").select_dtypes("number")
        assert "bayes_error" in frame
        with database.connector.begin_read() as connection:
            for name in frame:
                query = f'SELECT count(*) FROM {view} WHERE "{name}" > ?'
                assert connection.exec_driver_sql(query, ("-0.5",)).scalar() == frame[name].count(), name
