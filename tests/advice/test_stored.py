import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import datagen
from datagen.advice.candidates import Candidate
from datagen.advice.stored import load_stored_meta_dataset
from datagen.expdb.records import EvaluationRecord, RunRecord
from datagen.experiments import chain, learner
from datagen.experiments.runner.datasets import create_dataset_record
from datagen.experiments.runner.identity import create_preprocessing_record, create_setup_record
from datagen.experiments.sources import load_dataset
from datagen.runs import Outcome

TASK = "classification"


def create_frame(row_count, seed=0):
    x = np.random.default_rng(seed).normal(size=(row_count, 3))
    frame = pd.DataFrame(x, columns=list("abc")).assign(y=np.where(x[:, 0] > 0, "p", "q"))
    frame.attrs["name"] = f"rows{row_count}"
    return frame


def create_run(data, name, score, steps=None, evaluation="cv", **params):
    record = RunRecord(
        create_dataset_record(data),
        create_setup_record(learner(name, **params), TASK, 0),
        create_preprocessing_record(chain(steps), TASK, 0),
        EvaluationRecord(evaluation, evaluation),
    )
    return record, Outcome("failed") if score is None else Outcome(scores={"accuracy": score})


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Yield runs where `tree` wins on large data and `knn` on small, and `minmax` adds .03 to `knn`."""
    with datagen.open_database(tmp_path_factory.mktemp("db") / "a.db", create=True) as open_db:
        for row_count in (20, 24, 28, 32, 36, 400, 450, 500, 550, 600):
            data, lead = load_dataset(create_frame(row_count, row_count)), 0.1 if row_count > 100 else -0.1
            open_db.store_descriptions([(create_dataset_record(data), data.describe())])
            runs = [
                create_run(data, "tree", 0.8 + lead, max_depth=3),
                create_run(data, "knn", 0.8),
                create_run(data, "knn", 0.83, "minmax"),
                create_run(data, "lda", None if row_count == 20 else 0.6),
                create_run(data, "lda", 1.0, evaluation="holdout"),
                *([create_run(data, "svm", 0.99)] if row_count == 20 else []),
            ]
            open_db.store_results("mine", None, runs)
        yield open_db


def test_only_comparable_runs_are_used(database):
    meta_dataset = load_stored_meta_dataset(database, TASK)
    assert meta_dataset.candidates == (
        Candidate("tree", (("max_depth", 3),)),
        Candidate("knn"),
        Candidate("lda"),
    )
    np.testing.assert_allclose(meta_dataset.scores[:2], [[0.7, 0.8, 0], [0.7, 0.8, 0.6]])
    assert "svm" in meta_dataset.notes[0]


def test_advice_follows_the_users_experiments(database):
    large, small = (datagen.recommend(create_frame(row_count), db=database) for row_count in (480, 30))
    assert large.ranking[0].algorithm == "tree"
    assert large.ranking[0].settings == "max_depth=3"
    assert large.ranking[0].expected == pytest.approx(0.9, abs=0.03)
    best = small.strategies[0]
    assert best.preprocess == "minmax"
    assert best.algorithm == "knn"
    assert best.gain == pytest.approx(0.03)


def test_errors_name_the_missing_runs(database, linear):
    with pytest.raises(datagen.DatagenError, match="needs the r2 of 2 or more algorithms"):
        datagen.recommend(linear, db=database)
    with pytest.raises(datagen.DatagenError, match="no times"):
        datagen.recommend(create_frame(30), db=database, time_weight=0.1)
    with pytest.raises(datagen.DatagenError, match="did you mean 'mine'"):
        datagen.recommend(create_frame(30), db=database, experiment="mien")


def test_without_meta_features_it_ranks_by_the_average(tmp_path):
    with datagen.open_database(tmp_path / "a.db", create=True) as open_db:
        for data in (load_dataset(create_frame(row_count)) for row_count in (20, 30, 40)):
            open_db.store_results(
                "bare",
                None,
                [
                    create_run(data, "knn", 0.7),
                    create_run(data, "tree", 0.8),
                    create_run(data, "knn", 0.75, "pca"),
                ],
            )
        advice = datagen.recommend(create_frame(25), db=open_db)
    assert [entry.expected for entry in advice.ranking] == pytest.approx([0.8, 0.7])
    assert "average ranking" in advice.notes[0]


@pytest.mark.slow
def test_an_imported_scenario_gives_advice(cli, shared):
    assert cli("db", "import", shared / "data/metadata/OPENML-WEKA-2017", "--db", "a.db").status == 0
    result = json.loads(cli("recommend", shared / "data/natural/segment.arff", "--db", "a.db", "--json").out)
    assert len(result["ranking"]) == 30
    assert result["known_datasets"] == 105
    with datagen.open_database("a.db") as open_db:
        # The scenario's instance 1735 is this very dataset.
        scores = open_db.results().query("dataset == '1735'").set_index("algorithm")["accuracy"]
    assert scores[result["ranking"][0]["algorithm"]] >= scores.quantile(0.8)


def record_scores(database, scores_by_algorithm, evaluation):
    for row_count in (20, 30, 40, 50):
        data = load_dataset(create_frame(row_count))
        for name, scores in scores_by_algorithm.items():
            for seed, score in enumerate(scores(row_count)):
                record, outcome = create_run(data, name, score, evaluation=evaluation)
                database.store_results("mine", None, [(replace(record, seed=seed), outcome)])


@pytest.mark.parametrize(
    "unreliable_scores",
    [lambda row_count: [0.85 if row_count < 40 else None], lambda row_count: [0.85, None]],
    ids=["on some datasets", "with some seeds"],
)
def test_failures_lower_the_rank_of_biasvariance_runs(unreliable_scores, tmp_path):
    with datagen.open_database(tmp_path / "a.db", create=True) as database:
        record_scores(database, {"knn": unreliable_scores, "tree": lambda _: [0.8]}, "biasvariance")
        assert datagen.recommend(create_frame(60), db=database).ranking[0].algorithm == "tree"


@pytest.mark.parametrize(
    ("names", "score", "evaluation", "expected_reason"),
    [
        (("knn", "tree"), 0.8, "curve", "have the method curve"),
        (("knn", "tree"), None, "cv", "all 8 classification runs failed"),
        (("knn",), 0.8, "cv", "cover 1 algorithm"),
    ],
)
def test_the_reason_for_no_advice_is_reported(names, score, evaluation, expected_reason, tmp_path):
    with datagen.open_database(tmp_path / "a.db", create=True) as database:
        record_scores(database, dict.fromkeys(names, lambda _: [score]), evaluation)
        with pytest.raises(datagen.DatagenError, match=expected_reason):
            load_stored_meta_dataset(database, TASK)
