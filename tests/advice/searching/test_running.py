import json
import os
import time

import numpy as np
import pytest

import datagen
from datagen.advice.candidates import Candidate
from datagen.advice.searching.recording import load_best_runs
from datagen.advice.searching.search_data import SearchData
from datagen.advice.searching.worker import SearchWorker
from datagen.experiments.design_matrix import create_design_matrix
from datagen.formats.reading import read_table
from datagen.parallel.worker import WorkerError


def create_interrupting_callback(trial_count):
    """Return a progress callback that raises KeyboardInterrupt after `trial_count` trials."""
    remaining = iter(range(trial_count - 1))

    def report_progress(done, total):
        if next(remaining, None) is None:
            raise KeyboardInterrupt

    return report_progress


def format_estimators(candidate):
    return [
        repr(component.create_estimator("classification"))
        for component in (*candidate.chain.steps, candidate.learner)
    ]


def run_interrupted_search(frame, trial_count, **options):
    return datagen.search(frame, budget=300, progress=create_interrupting_callback(trial_count), **options)


@pytest.mark.slow
def test_ctrl_c_keeps_the_best_and_its_score_is_the_printed_codes(mixed):
    result = run_interrupted_search(mixed, 4)
    assert result.interrupted
    assert len(result.trials) == 4
    best = max(result.trials, key=lambda trial: trial.score)
    assert result.members == {best.candidate: 1}
    assert result.validation_score == best.score
    search_data = SearchData.from_examples(create_design_matrix(read_table(mixed)), 0.25, 300, 0)
    train_frame, test_frame = (
        mixed.iloc[search_data.train.row_indices],
        mixed.iloc[search_data.held_out.row_indices],
    )
    assert len(train_frame) == result.train_rows == 120
    assert len(test_frame) == result.holdout_rows == 40
    namespace = {}
    exec(result.code, namespace)
    predicted = namespace["pipeline"].fit(train_frame, train_frame["class"]).predict(test_frame)
    assert result.score == (predicted == test_frame["class"]).mean()
    assert result.low < result.score <= result.high
    assert list(result.predict(test_frame[test_frame.columns[::-1]])) == list(predicted)


@pytest.mark.slow
def test_held_out_rows_do_not_affect_the_search(linear):
    held_out = SearchData.from_examples(
        create_design_matrix(read_table(linear)), 0.25, 300, 0
    ).held_out.row_indices
    corrupted = linear.copy()
    corrupted.iloc[held_out, -1] *= -1
    first, second = (
        run_interrupted_search(frame, 3, cold=True, method="random", seed=0) for frame in (linear, corrupted)
    )
    assert [(trial.candidate, trial.score) for trial in first.trials] == [
        (trial.candidate, trial.score) for trial in second.trials
    ]
    assert first.code == second.code
    assert first.score > 0.8
    assert second.score < 0


@pytest.mark.slow
def test_a_need_for_interpretability_is_met(mixed):
    result = run_interrupted_search(mixed, 14, need="interpretability=10")
    assert result.method == "evolutionary"
    assert next(iter(result.members)).algorithm in ("stump", "tree")


@pytest.mark.slow
def test_trials_are_stored_and_reloaded(mixed, tmp_path):
    path = tmp_path / "a.db"
    first = run_interrupted_search(mixed, 6, db=path, cold=True, method="hyperband", seed=3)
    with datagen.open_database(path) as database:
        stored = database.query(
            "SELECT state, accuracy, rows FROM trials JOIN results USING (run_id) ORDER BY number"
        )
        meta_dataset = load_best_runs(database, "classification")
    assert list(stored["state"]) == [trial.state for trial in first.trials]
    assert set(stored["rows"]) == {120}
    np.testing.assert_allclose(stored["accuracy"].astype(float), first.to_pandas()["score"])
    best = sorted(
        (trial for trial in first.trials if trial.state == "complete"), key=lambda trial: -trial.score
    )[:2]
    assert list(map(format_estimators, meta_dataset.candidates)) == [
        format_estimators(trial.candidate) for trial in best
    ]
    search_data = SearchData.from_examples(create_design_matrix(read_table(mixed)), 0.25, 300, 0)
    assert search_data.find_initial_candidates(meta_dataset) == list(meta_dataset.candidates)


@pytest.mark.slow
def test_the_command_ends_by_itself_with_an_ensemble_no_worse_than_its_best(cli, mixed):
    mixed.to_csv("rows.csv", index=False)
    result = json.loads(cli("search", "rows.csv", "--budget", "6", "--ensemble", "--json").out)
    assert not result["interrupted"]
    assert all(trial["elapsed"] < 6 for trial in result["trials"])
    assert result["validation_score"] >= max(trial["objective"] or 0 for trial in result["trials"])


def test_a_budget_that_is_spent_before_the_first_trial_is_an_error(linear):
    with pytest.raises(datagen.DatagenError, match="give a larger --budget"):
        datagen.search(linear, budget=3, started=time.monotonic() - 3)


def test_a_worker_is_stopped_on_time_and_replaced():
    worker = SearchWorker(600)
    try:
        with pytest.raises(TimeoutError):
            worker.call(0.2, time.sleep)
        with pytest.raises(WorkerError, match="died"):
            worker.call(60, os._exit)
        with pytest.raises(WorkerError, match="TypeError"):
            worker.call(60, len)
        assert worker.call(60, Candidate) == Candidate(600)
    finally:
        worker.stop()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--budget", "1"], 2, "the budget is 1; give from 3"),
        (["--budget", "nan"], 2, "the budget is nan"),
        (["--method", "bayes"], 2, "did you mean 'bayesian'"),
        (["--holdout", "0.001"], 2, "too few"),
        (["--seed", "-1"], 2, "the seed is -1"),
        (["--need", "time", "--ensemble"], 2, "give one of them"),
    ],
)
def test_bad_options_are_refused(cli, linear, options, status, message):
    linear.to_csv("rows.csv", index=False)
    result = cli("search", "rows.csv", *options)
    assert result.status == status
    assert message in result.err
