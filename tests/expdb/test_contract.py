"""The contract that SQLite and PostgreSQL both satisfy."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import datagen
from datagen.errors import DatagenError
from datagen.expdb import open_database, records, schema
from datagen.expdb.records import Trial
from datagen.experiments import learner
from datagen.runs import DatasetDescription, FoldScore, Machine, Measure, Outcome, Predictions

MACHINE = Machine("host", "Linux", 2, 1.5)


def create_outcome(accuracy, **fields):
    return Outcome(started=records.get_utc_now(), machine=MACHINE, scores={"accuracy": accuracy}, **fields)


COMPLETE_OUTCOME = create_outcome(
    0.75,
    folds=(FoldScore(0, 0, 3, 4, {"accuracy": 0.75, "auc": float("nan")}, [[0, 0, 3], [1, 0, 1]]),),
    confusion={("a", "a"): 3, ("b'; --", "a"): 1},
    measures=(Measure("bias", 0.1, 0.01), Measure("error", 0.3, train_rows=100)),
    predictions=(Predictions(0, 0, [7], ["a"], ["b"], [[0.25, 0.75]]), Predictions(0, 1, [8], [1.5], [2.0])),
    step_features=({"rows": 3}, {"rows": 6}),
    details={"warnings": ["slow"]},
)


def query_rows(database, sql):
    return [tuple(row) for row in database.connector.query(sql)[1]]


def finish_all_runs(database, outcome):
    with database.open_runner() as runner:
        while batch := runner.claim_batch(10):
            runner.finish_runs(dict.fromkeys(batch.runs, outcome), {})


def test_every_part_of_an_outcome_is_stored(database, create_run_record):
    database.enqueue("e", None, [create_run_record()])
    finish_all_runs(database, COMPLETE_OUTCOME)
    columns = "dataset, algorithm, settings, status, accuracy, auc, machine, speed"
    assert query_rows(database, f"select {columns} from results") == [
        ("iris", "tree", "min_samples_leaf=1", "done", 0.75, None, "host", 1.5)
    ]
    assert query_rows(database, "select train_rows, accuracy, auc from fold_scores") == [(3, 0.75, None)]
    assert set(query_rows(database, "select actual, count from confusion")) == {("a", 3), ("b'; --", 1)}
    assert set(query_rows(database, "select name, train_rows, standard_error from measures")) == {
        ("bias", None, 0.01),
        ("error", 100, None),
    }
    assert query_rows(
        database, "select row_index, predicted, predicted_value from predictions order by 1"
    ) == [
        (7, "b", None),
        (8, None, 2.0),
    ]
    assert query_rows(database, "select step, value from step_features order by 1") == [(0, 3), (1, 6)]


def test_python_and_numpy_numbers_are_stored_as_numbers(database, create_run_record):
    database.enqueue("e", None, [create_run_record(leaf=leaf) for leaf in (1, np.int64(5), np.float32(25))])
    query = "select value from settings where name = 'min_samples_leaf' and value >= 5 order by value"
    assert query_rows(database, query) == [(5,), (25,)]
    assert query_rows(
        database, "select distinct text from settings where is_default and name like 'crit%'"
    ) == [("gini",)]


def test_a_finished_run_is_shared_and_never_queued_again(database, create_run_record):
    database.enqueue("first", None, [create_run_record()])
    finish_all_runs(database, create_outcome(0.5))
    database.enqueue("second", None, [create_run_record(), create_run_record(leaf=5)], retry=True)
    counts = [(row["experiment"], row["runs"], row["done"], row["queued"]) for row in database.get_status()]
    assert counts == [("first", 1, 1, 0), ("second", 2, 1, 1)]
    assert len(database.results("first")) == 1


@pytest.mark.parametrize(
    ("status", "terms", "retry", "after"),
    [
        ("failed", {}, False, "failed"),
        ("failed", {}, True, "queued"),
        ("skipped", {}, False, "queued"),
        ("timeout", {"timeout": 5}, False, "timeout"),
        ("timeout", {"timeout": 9}, False, "queued"),
        ("done", {"keep_predictions": True}, False, "queued"),
    ],
)
def test_requeue_rules(database, create_run_record, status, terms, retry, after):
    database.enqueue("e", None, [create_run_record(timeout=5)])
    finish_all_runs(database, replace(COMPLETE_OUTCOME, status=status))
    database.enqueue("e", None, [create_run_record(**terms)], retry=retry)
    assert query_rows(database, "select status from results") == [(after,)]
    finish_all_runs(database, COMPLETE_OUTCOME)
    assert query_rows(database, "select count(*) from measures") == [(2,)]


def test_batches_follow_priority_and_have_one_dataset(database, create_run_record):
    low_priority_id = database.enqueue(
        "low", None, [create_run_record("a"), create_run_record("b"), create_run_record("a", 5)]
    )
    database.enqueue("high", None, [create_run_record("a", 9)], priority=3)
    database.enqueue("objects", None, [create_run_record("c", portable=False)], priority=9)
    with database.open_runner(low_priority_id) as runner:
        assert runner.count_unfinished() == 3
    with database.open_runner() as runner:
        batches = list(iter(lambda: runner.claim_batch(10), None))
    actual = [(batch.dataset.name, [run.setup.key for run in batch.runs.values()]) for batch in batches]
    assert actual == [("a", ["leaf-9"]), ("a", ["leaf-1", "leaf-5"]), ("b", ["leaf-1"])]
    assert query_rows(database, "select distinct status from results") == [("queued",)]


def test_a_described_dataset_without_truth_gets_it_from_the_next_request(database, create_run_record):
    run = create_run_record()
    database.store_descriptions([(run.dataset, DatasetDescription())])
    database.store_results("e", None, [(run, create_outcome(0.5))])
    for bayes_error in (0.1, 0.2):
        dataset = replace(run.dataset, truth={"bayes_error": bayes_error})
        database.enqueue("e", None, [replace(run, dataset=dataset)])
        assert query_rows(database, "select status, bayes_error from results") == [("done", 0.1)]


def test_datasets_with_the_same_name_get_distinct_names(database, create_run_record):
    database.enqueue("e", None, [create_run_record(content="x"), create_run_record(content="y")])
    first, second = (name for (name,) in query_rows(database, "select dataset from results order by run_id"))
    assert first == "iris"
    assert second.startswith("iris~")


@pytest.mark.slow
def test_32_concurrent_workers_execute_each_run_once(location, create_run_record):
    runs = [create_run_record(f"d{index}", leaf) for index in range(12) for leaf in range(1, 5)]

    def run_worker(index):
        run_ids = []
        with open_database(location, create=True) as database:
            if index % 8 == 0:
                database.enqueue("e", None, runs)
            with database.open_runner() as runner:
                while batch := runner.claim_batch(1):
                    runner.finish_runs(dict.fromkeys(batch.runs, create_outcome(1.0)), {})
                    run_ids += batch.runs
                    assert database.get_status()[0]["runs"] == len(runs)
        return run_ids

    with ThreadPoolExecutor(32) as pool:
        run_ids = [run for worker_run_ids in pool.map(run_worker, range(32)) for run in worker_run_ids]
    assert len(run_ids) == len(set(run_ids)) == len(runs)


def test_only_a_terminated_runners_runs_are_requeued(database, location, create_run_record):
    database.enqueue("e", None, [create_run_record()])
    script = (
        "import sys; from datagen.expdb import open_database\n"
        "with open_database(input()).open_runner() as runner:\n"
        "    runner.claim_batch(1); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1, text=True) as process:
        print(location, file=process.stdin, flush=True)
        process.stdout.readline()
        with open_database(location) as other:
            assert other.get_status()[0]["running"] == 1
        process.send_signal(signal.SIGKILL)
        process.wait()
    with open_database(location) as other:
        assert query_rows(other, "select status, started from results") == [("queued", None)]


@pytest.mark.parametrize(
    "sql",
    [
        "delete from experiment_runs",
        "select 1; delete from experiment_runs",
        "commit; delete from experiment_runs",
        "with gone as (delete from experiment_runs returning 1) select * from gone",
        "drop view results",
        "create temp table other (a int)",
        "vacuum into 'copy.db'",
        "attach 'copy.db' as other",
        "pragma user_version = 5",
        "update sqlite_master set sql = ''",
        "selec 1",
    ],
)
def test_a_query_is_read_only(database, create_run_record, sql, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    database.enqueue("e", None, [create_run_record()])
    with pytest.raises(DatagenError, match="the query failed"):
        database.query(sql)
    assert len(database.results("e")) == 1
    assert not (tmp_path / "copy.db").exists()


def test_the_commands_print_tables_and_json(database, location, create_run_record, cli):
    database.store_results("e", None, [(create_run_record(), COMPLETE_OUTCOME)])
    sql = "select dataset, avg(seed) x, max(accuracy) x, max(started) t, ':a%' c from results group by 1;"
    (row,) = json.loads(cli("db", "query", sql, "--db", location, "--json").out)
    assert list(row.values()) == ["iris", 0, 0.75, str(COMPLETE_OUTCOME.started), ":a%"]
    assert cli("db", "status", "--db", location).out.splitlines()[1].split()[:5] == ["e", "1", "0", "0", "1"]


def test_a_search_stores_its_trials_as_runs(database, create_run_record):
    database.store_trials(
        "search", "budget 5", [Trial(create_run_record(leaf=5), create_outcome(0.5), 0.1, 0.5)]
    )
    database.store_trials(
        "search", "budget 5", [Trial(create_run_record(leaf=9), create_outcome(0.7), 0.4, 0.7, "pruned")]
    )
    query = "select number, state, accuracy from trials join results using (run_id) order by number"
    assert query_rows(database, query) == [(0, "complete", 0.5), (1, "pruned", 0.7)]


def test_another_database_is_imported_once_without_its_queue(database, create_run_record, tmp_path):
    database.store_results(
        "ours",
        None,
        [
            (create_run_record(content="ours"), create_outcome(0.1)),
            (create_run_record("both"), create_outcome(0.2)),
        ],
    )
    database.enqueue("ours", None, [create_run_record("waiting")])
    source_run = create_run_record(content="theirs", params={"flip": 0.1})
    with open_database(tmp_path / "other.db", create=True) as source:
        source.store_descriptions(
            [(source_run.dataset, DatasetDescription("hash", {"entropy": 1.0}, {"bayes_error": 0.25}))]
        )
        source.store_trials("search", None, [Trial(source_run, COMPLETE_OUTCOME, 1.0)])
        source.store_results(
            "theirs",
            None,
            [
                (create_run_record("both"), create_outcome(0.9)),
                (create_run_record("waiting"), create_outcome(0.4)),
            ],
        )
        source.enqueue("theirs", None, [create_run_record("queued")])
    assert database.import_from(tmp_path / "other.db") == 2
    row_counts = [query_rows(database, f"select count(*) from {name}") for name in schema.metadata.tables]
    assert database.import_from(tmp_path / "other.db") == 0
    assert row_counts == [
        query_rows(database, f"select count(*) from {name}") for name in schema.metadata.tables
    ]
    assert query_rows(
        database, "select substr(dataset, 1, 5), accuracy, bayes_error from results order by 2"
    ) == [
        ("iris", 0.1, None),
        ("both", 0.2, None),
        ("waiti", 0.4, None),
        ("iris~", 0.75, 0.25),
    ]
    joined = "results join dataset_params p using (dataset_id) join trials using (run_id)"
    joined += " join confusion c using (run_id)"
    assert query_rows(database, f"select p.value, sum(c.count) from {joined} group by 1") == [(0.1, 4)]


def test_a_database_can_be_copied_back_to_a_file(database, location, create_run_record, tmp_path):
    database.store_results("e", None, [(create_run_record(), COMPLETE_OUTCOME)])
    with open_database(tmp_path / "copy.db", create=True) as copy:
        assert copy.import_from(location) == 1
        assert query_rows(copy, "select accuracy, machine from results") == [(0.75, "host")]


def test_a_newer_format_is_refused_naming_both(database, location):
    with database.connector.begin_write() as connection:
        connection.exec_driver_sql(f"update {schema.VERSION_TABLE} set version_num = '999'")
    with pytest.raises(DatagenError, match=f"format 999.*up to {schema.FORMAT}; install a newer"):
        open_database(location)


@pytest.mark.slow
def test_two_runners_share_an_experiment_and_store_no_password(database, location):
    frame = pd.DataFrame({"x": np.arange(30.0), "y": ["a"] * 15 + ["b"] * 15})
    algorithms = [learner("tree", min_samples_leaf=leaf) for leaf in range(1, 9)]

    def run_experiment(_):
        return datagen.run(data=frame, algorithms=algorithms, preprocess="scale", db=location, jobs=1)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(run_experiment, range(2))
    pd.testing.assert_frame_equal(first, second)
    assert list(first.status) == ["done"] * 8
    assert query_rows(database, "select count(*) from fold_scores") == [(80,)]
    dump = repr([query_rows(database, f"select * from {name}") for name in schema.metadata.tables])
    assert (database.connector.address.url.password or location) not in dump


def test_an_edited_experiment_supersedes_its_own_runs_only(database, create_run_record):
    old, shared, new = (
        create_run_record(content="old"),
        create_run_record("shared"),
        create_run_record(content="new"),
    )
    database.enqueue("other", "<a/>", [shared])
    database.enqueue("e", "<a/>", [old, shared])
    database.enqueue("e", "<b/>", [new])
    assert query_rows(database, "select run_id, dataset from results order by 1") == [
        (1, "shared"),
        (3, "iris"),
    ]
    assert list(database.results("e").run_id) == [3]
    assert [(row["runs"], row["superseded"]) for row in database.get_status()] == [(1, 0), (1, 2)]
    with database.open_runner() as runner:
        assert runner.count_unfinished() == 2


def test_an_experiment_name_is_bound_to_its_file_until_the_file_moves(database, create_run_record, tmp_path):
    (first := tmp_path / "first.xml").touch()
    shared, second = create_run_record("shared"), str(tmp_path / "second.xml")
    database.enqueue("e", "<a/>", [create_run_record("old"), shared], path=str(first))

    def assert_refused(runs):
        with pytest.raises(DatagenError, match=r"second\.xml: .*'e' belongs to .*first\.xml"):
            database.enqueue("e", "<b/>", runs, path=second)
        assert list(database.results("e").dataset) == ["old", "shared"]

    assert_refused([shared, create_run_record("new")])
    first.unlink()
    assert_refused([create_run_record("new")])
    database.enqueue("e", "<b/>", [shared, create_run_record("new")], path=second)
    assert list(database.results("e").dataset) == ["shared", "new"]


def test_an_experiment_does_not_supersede_an_import_of_the_same_name(database, create_run_record):
    database.store_results("e", "scenario_id: e", [(create_run_record("imported"), Outcome("done"))])
    database.enqueue("e", "<a/>", [create_run_record("own")], path="e.xml")
    assert list(database.results("e").dataset) == ["imported", "own"]
