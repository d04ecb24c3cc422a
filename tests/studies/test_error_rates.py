"""Each study under its null hypothesis, and on a planted effect. Scores are simulated."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from datagen import study
from datagen.runs import FoldScore, Measure
from datagen.studies.run_table import open_runs

STUDY_COUNT = 20
MAX_FALSE_POSITIVE_COUNT = 0.05 * STUDY_COUNT
SIZES = (25, 50, 100, 200, 400, 800)


def simulate_grid(replicate_count, effect=0.0):
    """Two learners on a grid whose cells move together. `effect` favours b, on the large datasets only."""
    generator = np.random.default_rng(0)
    for replicate, size, leaf in product(range(1, replicate_count + 1), (100, 200), (1, 5)):
        shared_noise = generator.normal(0, 0.02)
        for flip in (0, 0.1, 0.2):
            gain = effect * (leaf == 5) * (1 if size == 200 else -0.3)
            yield {
                "dataset": f"s_n={size}_flip={flip}_r{replicate}",
                "dataset_fields": {"suite": "s", "replicate": replicate, "seed": str(replicate)},
                "data": {"n": size, "flip": flip},
                "settings": {"leaf": leaf},
                "accuracy": 0.7 - flip + gain + shared_noise + generator.normal(0, 0.002),
            }


def simulate_stresses(replicate_count, effect=0.0):
    generator = np.random.default_rng(0)
    for replicate, stress in product(range(1, replicate_count + 1), ("none", "missing", "outliers")):
        score = 0.8 - effect * (stress == "missing") + generator.normal(0, 0.02)
        for kind in "abc":
            yield {
                "dataset": f"s_stress={stress}_kind={kind}_r{replicate}",
                "dataset_fields": {"suite": "s", "replicate": replicate, "seed": str(replicate)},
                "data": {"stress": stress, "kind": kind},
                "scores": {"balanced_accuracy": score + generator.normal(0, 0.002)},
            }


def simulate_curves(replicate_count, effect=0.0):
    """Four learners with 5 series each. `effect` makes the first worse on few rows and better on many."""
    generator = np.random.default_rng(0)
    for replicate, index in product(range(1, replicate_count + 1), range(4)):
        measures = [Measure(name, 0.0) for name in ("plateau_rows", "dips", "largest_dip", "point_variance")]
        for size, tilt in zip(SIZES, np.linspace(1, -1, len(SIZES)), strict=True):
            errors = generator.normal(0.2 + size**-0.5 + effect * tilt * (index == 0), 0.02, 5)
            measures += [
                Measure("error", errors.mean(), errors.std(ddof=1) / 5**0.5, size),
                Measure("train_seconds", 1.0, None, size),
            ]
        yield {
            "dataset": f"s_r{replicate}",
            "dataset_fields": {"suite": "s", "replicate": replicate, "seed": str(replicate)},
            "algorithm": f"a{index}",
            "method": "curve",
            "measures": measures,
            "fold_scores": [FoldScore(repeat, 0, size, 100, {}) for repeat in range(5) for size in SIZES],
        }


def simulate_decompositions(replicate_count, effect=0.0):
    """Four unbiased settings with 10 models each. `effect` is the first one's avoidable bias."""
    generator = np.random.default_rng(0)
    for replicate, leaf in product(range(1, replicate_count + 1), range(4)):
        biases = generator.normal(0.01 + effect * (leaf == 0), 0.04, 10)
        terms = {"error": 0.1 + biases.mean(), "noise": 0.09, "bias": biases.mean(), "variance": 0.01}
        terms |= {"bayes_error": 0.1, "baseline_error": 0.5, "train_rows": 100}
        yield {
            "dataset": f"s_r{replicate}",
            "dataset_fields": {"suite": "s", "replicate": replicate, "seed": str(replicate)},
            "settings": {"leaf": leaf},
            "method": "biasvariance",
            "measures": [Measure(name, value, biases.std(ddof=1) / 10**0.5) for name, value in terms.items()],
            "fold_scores": [FoldScore(repeat, 0, 100, 100, {}) for repeat in range(10)],
        }


def has_diagnosis(runs):
    result = study.diagnose(runs)
    return (result.advice.str.contains("setting") | (result.representation == "inappropriate")).any()


STUDIES = {
    "effect": (simulate_grid, 3, lambda runs: study.effect("leaf", runs).significant.any()),
    "compare": (simulate_grid, 7, lambda runs: study.compare(runs, pairs=True).differs.any()),
    "mine": (simulate_grid, 5, lambda runs: len(study.mine(runs)) > 1),
    "profile": (simulate_stresses, 4, lambda runs: study.profile(runs).harmed_by.notna().any()),
    "curves": (simulate_curves, 2, lambda runs: study.curves(runs).overtakes.notna().any()),
    "diagnose": (simulate_decompositions, 2, has_diagnosis),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_the_false_positive_rate_under_the_null_hypothesis(store_runs, name):
    simulate, replicate_count, has_finding = STUDIES[name]
    with open_runs(store_runs(simulate(STUDY_COUNT * replicate_count)), None, None) as runs:
        groups = runs.table.groupby((runs.table["replicate"] - 1) // replicate_count)
        finding_count = sum(has_finding(replace(runs, table=table)) for _, table in groups)
    assert finding_count <= MAX_FALSE_POSITIVE_COUNT


@pytest.mark.parametrize("name", STUDIES)
def test_a_planted_effect_is_found(store_runs, name):
    simulate, replicate_count, has_finding = STUDIES[name]
    assert has_finding(store_runs(simulate(replicate_count, effect=0.2)))


def test_one_replicate_gives_no_difference(store_runs):
    assert not study.compare(store_runs(simulate_grid(1)), pairs=True).differs.any()


def test_too_few_replicates_give_only_the_default_rule(store_runs):
    assert list(study.mine(store_runs(simulate_grid(2, effect=0.2)))["if"]) == ["always"]


def test_repeated_runs_on_one_dataset_are_one_unit(store_runs):
    runs = [
        {"dataset": "d", "algorithm": name, "seed": seed, "accuracy": score + seed / 1000}
        for (name, score), seed in product((("a", 0.7), ("b", 0.8)), range(10))
    ]
    assert set(study.compare(store_runs(runs)).units) == {1}


def test_repeated_runs_on_one_dataset_do_not_narrow_an_interval(store_runs):
    scores = np.random.default_rng(0).normal(0.7, 0.03, (2, 10))
    runs = [
        {"dataset": "d", "settings": {"leaf": leaf}, "seed": seed, "accuracy": folds.mean(), "folds": folds}
        for seed, (leaf, folds) in product(range(8), enumerate(scores))
    ]
    once, repeated = (study.effect("leaf", store_runs(subset)).iloc[0] for subset in (runs[:2], runs))
    assert repeated.units == once.units
    # Only Bessel's correction differs.
    assert repeated.standard_error == pytest.approx(once.standard_error * (80 / 79 * 9 / 10) ** 0.5)


def test_an_interval_stays_within_the_range_of_the_measure(store_runs):
    runs = [
        {"dataset": f"d{index}", "settings": {"leaf": leaf}, "accuracy": score}
        for (index, leaf), score in np.ndenumerate([[0.6, 0.8], [0.7, 0.6]])
    ]
    assert list(study.effect("leaf", store_runs(runs)).loc[0, ["low", "high"]]) == [-1, 1]
