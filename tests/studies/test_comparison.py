from itertools import product

import numpy as np
import pytest
from scipy import stats

from datagen import DatagenError, study
from datagen.runs import Measure

NAMES = ["best", "close", "poor"]


def simulate_scores(dataset_count):
    return 0.7 + np.random.default_rng(0).normal([0.1, 0.098, 0], 0.02, (dataset_count, 3))


def create_runs(table):
    return [
        {"dataset": f"d{dataset_index}", "algorithm": NAMES[learner_index], "accuracy": score}
        for (dataset_index, learner_index), score in np.ndenumerate(table)
    ]


def test_ranks_and_tests_match_scipy(store_runs):
    table = simulate_scores(14)
    result = study.compare(db := store_runs(create_runs(table))).set_index("learner").loc[NAMES]
    assert list(result.mean_rank) == pytest.approx(stats.rankdata(-table, axis=1).mean(axis=0))
    assert result.friedman_p.iloc[0] == pytest.approx(stats.friedmanchisquare(*table.T).pvalue)
    assert list(result.ties_with_best) == [True, True, False]
    pairs = study.compare(db, pairs=True)
    assert pairs.p_value.min() == pytest.approx(3 * stats.wilcoxon(table[:, 0], table[:, 2]).pvalue)


def test_replicates_of_a_sampled_point_are_one_unit(store_runs):
    runs = [
        run
        | {
            "dataset": f"{run['dataset']}_r{replicate}",
            "dataset_fields": {"suite": "s", "replicate": replicate, "seed": f"{run['dataset']}/{replicate}"},
        }
        for run, replicate in product(create_runs(simulate_scores(3)), range(1, 11))
    ]
    assert set(study.compare(store_runs(runs)).units) == {3}


@pytest.mark.parametrize(
    ("unit_count", "expected"), [(2, "too few units to tell"), (6, "too few units to tell"), (7, False)]
)
def test_too_few_units_are_not_reported_as_a_tie(store_runs, unit_count, expected):
    assert (
        study.compare(store_runs(create_runs(simulate_scores(unit_count)))).ties_with_best.iloc[-1]
        == expected
    )


def test_incomparable_runs_are_excluded_and_reported(store_runs):
    runs = create_runs(simulate_scores(8))
    runs[0] |= {"status": "skipped"}
    runs += [{"dataset": "d1", "algorithm": "rare", "accuracy": 1}]
    runs += [
        {"dataset": f"d{dataset_index}", "algorithm": "poor", "accuracy": 1, "method": "holdout"}
        for dataset_index in range(8)
    ]
    result = study.compare(store_runs(runs))
    assert result.problems[0] == 7
    assert result.learner.iloc[-1] == "poor"
    assert result["mean"].iloc[-1] < 0.75
    assert all(word in " ".join(result.attrs["notes"]) for word in ("skipped", "rare", "1 dataset on which"))


def test_versions_are_distinct_learners_and_data_dependent_settings_are_not(store_runs):
    runs = [
        {
            "dataset": f"d{dataset_index}",
            "accuracy": 0.5,
            "version": version,
            "settings": {"k": dataset_index},
            "label": "k=${data.n}",
        }
        for dataset_index, version in product(range(3), "12")
    ]
    assert list(study.compare(store_runs(runs)).learner) == ["tree#1(k=${data.n})", "tree#2(k=${data.n})"]


def test_an_imported_measure_needs_its_direction(store_runs):
    db = store_runs(
        [run | {"measures": [Measure("par10", run["accuracy"])]} for run in create_runs(simulate_scores(4))]
    )
    with pytest.raises(DatagenError, match="which way"):
        study.compare(db, measure="par10")
    assert study("compare", db, measure="par10", higher_is_better=False).learner[0] == "poor"


@pytest.mark.parametrize("name", ["compare", "mine", "diagnose", "curves", "profile", "effect"])
def test_insufficient_runs_give_a_one_line_error(cli, store_runs, name):
    result = cli("study", name, "--db", store_runs([{"dataset": "d", "accuracy": 1}]))
    assert result.status == 2
    assert result.out == ""
    assert result.err.count("\n") == 1


def test_a_score_on_a_shifted_test_set_is_not_averaged_with_the_usual_one(store_runs):
    scores = {("a", "far"): 0.2, ("b", "far"): 0.6, ("a", None): 0.9, ("b", None): 0.8}
    path = store_runs(
        {"dataset": "d", "algorithm": name, "accuracy": score, "method": "holdout", "test": test}
        for (name, test), score in scores.items()
    )
    for where, expected in ((None, {"a": 0.9, "b": 0.8}), ("test == 'far'", {"a": 0.2, "b": 0.6})):
        result = study.compare(path, where=where)
        assert dict(zip(result.learner, result["mean"], strict=True)) == expected
    assert study.effect("test", path).effect[0] == pytest.approx(-0.45)


def test_a_learner_without_the_measure_is_named(store_runs):
    scores = {"a": 0.9, "b": 0.8, "silent": None}
    path = store_runs(
        {"dataset": "d", "algorithm": name, "accuracy": score} for name, score in scores.items()
    )
    assert any(note.endswith("compares: silent.") for note in study.compare(path).attrs["notes"])
