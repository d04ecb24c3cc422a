import math
from pathlib import Path

import numpy as np
import pytest

from datagen import DatagenError
from datagen.advice.candidates import Candidate
from datagen.advice.forecast import Forecast
from datagen.advice.searching import ensemble
from datagen.advice.searching.need import Need, parse_need
from datagen.advice.searching.samplers import EvolutionarySampler, FoldPruner, GridSampler, OptunaSampler
from datagen.advice.searching.space import DIMENSIONS, SearchSpace
from datagen.advice.searching.trials import Trial
from datagen.advice.searching.warm_start import ActiveTesting, Prior
from datagen.metrics import FoldPredictions

SPACE = SearchSpace(("svm", "knn", "logistic"), ("none", "select"))


def compute_objective(candidate):
    """Return an objective whose maximum, 0, is at an SVM with C = 10 and no step."""
    if candidate.algorithm != "svm":
        return -4
    return -abs(math.log10(dict(candidate.params).get("C", 1)) - 1) - (candidate.preprocess != "none")


def create_trial(candidate, score):
    return Trial(candidate, "complete", 0, 5, score, score)


def run_proposer(proposer, trial_count):
    objectives = []
    for _ in range(trial_count):
        candidate = proposer.ask()
        objectives.append(compute_objective(candidate))
        proposer.tell(create_trial(candidate, objectives[-1]))
    return np.array(objectives)


@pytest.mark.parametrize(
    "create_proposer", [lambda: OptunaSampler(SPACE, 0, bayesian=True), lambda: EvolutionarySampler(SPACE, 0)]
)
def test_adaptive_samplers_converge_faster_than_random_search(create_proposer):
    proposer = create_proposer()
    proposer.tell(create_trial(Candidate("svm"), -1))
    objectives = run_proposer(proposer, 60)
    assert objectives.max() > -0.15
    assert (
        np.median(objectives[30:]) > -2 > np.median(run_proposer(OptunaSampler(SPACE, 0, bayesian=False), 60))
    )


def test_evolution_starts_with_the_valid_initial_candidates():
    initial_candidates = [Candidate("knn"), Candidate("2362_weka.J48"), Candidate("svm", (("C", 3.0),))]
    evolution = EvolutionarySampler(SPACE, 0, initial_candidates)
    assert [evolution.ask(), evolution.ask()] == initial_candidates[::2]


def test_the_grid_is_every_combination_once():
    candidates = list(iter(GridSampler(SPACE, 0).ask, None))
    assert len(candidates) == len(set(candidates)) == (3 * 3 + 3 * 2 * 2 + 3) * (1 + 3)


def test_hyperband_prunes_poor_trials_and_never_the_best():
    pruner = FoldPruner(5)

    def is_stopped(value):
        should_stop = pruner.start_trial()
        return any(should_stop(fold_count, value) for fold_count in range(1, 5))

    assert not any(is_stopped(0.5 + index / 100) for index in range(20))
    assert all(is_stopped(0.1 - index / 100) for index in range(8))


def test_active_testing_skips_a_dominated_candidate():
    names = ("svm", "knn", "logistic")
    scenarios = np.array([[0.8, 0.79, 0.5], [0.8, 0.79, 0.6], [0.8, 0.79, 0.9]])
    forecast = Forecast(scenarios.mean(axis=0), scenarios, np.full(3, 1 / 3))
    prior = Prior(tuple(map(Candidate, names)), np.zeros(0), forecast, np.ones(3), [])
    testing, order = ActiveTesting(prior, SPACE, lambda: {("svm", "select"): 0.01}), []
    for candidate in iter(testing.ask, None):
        order.append(str(candidate))
        testing.tell(create_trial(candidate, 0.8 if candidate.algorithm == "svm" else 0.7))
    assert order == ["svm", "logistic", "select > svm"]


def test_greedy_selection_cancels_opposite_errors_if_there_is_time():
    actual, error = np.random.default_rng(0).normal(size=(2, 50))
    high, low, inverted = map(Candidate, ("high", "low", "junk"))
    predictions = {high: actual + error, low: actual - 2 * error, inverted: -actual}
    tested = {candidate: [FoldPredictions(actual, predicted)] for candidate, predicted in predictions.items()}
    seconds = dict.fromkeys(predictions, 1.0)
    assert ensemble.select_members(tested, high, 0, seconds, 2) == ({high: 2, low: 1}, pytest.approx(1))
    assert ensemble.select_members(tested, high, 0, seconds, 1.5)[0] == {high: 1}


def test_a_need_is_a_weighted_mean():
    need = parse_need("time=2; size")
    assert need == parse_need({"time": 2, "size": 1}) == Need(1, 2, 1, 0)
    assert need.compute_utility(Candidate("svm"), 0.6, 0.1, 1e6) == pytest.approx((0.6 + 2 * 0.6 + 0.5) / 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tme=1", "did you mean 'time'"),
        ("time=-1", "non-negative weight"),
        ("accuracy=0", "has weight 0"),
        ("size,size", "twice"),
    ],
)
def test_a_bad_need_is_refused(text, message):
    with pytest.raises(DatagenError, match=message):
        parse_need(text)


def test_the_reference_lists_the_space():
    page = (Path(__file__).parents[3] / "docs/reference/advice.md").read_text("utf-8")
    for component, dimensions in DIMENSIONS.items():
        parameters = ", ".join(f"`{name}` {dimension}" for name, dimension in dimensions.items())
        assert f"| `{component}` | {parameters} |" in page


def test_evolution_inherits_parameters_from_trials_of_other_proposers():
    sampler = EvolutionarySampler(SPACE, 0)
    for neighbour_count in range(20, 28):
        sampler.tell(create_trial(Candidate("knn", (("n_neighbors", neighbour_count),)), 1.0))
    inherited = []
    for _ in range(40):
        candidate = sampler.ask()
        inherited.append(dict(candidate.params).get("n_neighbors", 0) >= 15)
        sampler.tell(create_trial(candidate, 0.0))
    # Random sampling gives 6%, and inheritance with two unmutated genes 56%.
    assert np.mean(inherited) > 0.3
