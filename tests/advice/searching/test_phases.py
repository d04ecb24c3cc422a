import pytest

from datagen.advice.searching.phases import run_search
from datagen.advice.searching.search_data import SearchData
from datagen.advice.searching.session import Session
from datagen.advice.shipped import load_shipped_meta_dataset
from datagen.experiments.design_matrix import create_design_matrix
from datagen.experiments.evaluation.fitting import limit_to_one_thread
from datagen.formats.reading import read_table

BUDGET = 100


class SimulatedWorker:
    """A worker with a simulated clock. A call takes one second, or times out if `hangs` is true for it."""

    def __init__(self, search_data, hangs):
        self.search_data, self.hangs, self.now = search_data, hangs, 0.0

    def get_time(self):
        return self.now

    def call(self, seconds, function, *arguments):
        if seconds < 1 or self.hangs(function, *arguments):
            # The clock advances even for a timeout of 0, as a real one does.
            self.now += max(seconds, min(0.01, BUDGET - self.now))
            raise TimeoutError
        self.now += 1
        return function(self.search_data, *arguments)


def run_simulated_search(frame, hangs, method="bayesian"):
    search_data = SearchData.from_examples(create_design_matrix(read_table(frame)), 0.25, BUDGET, 0)
    session = Session(search_data, SimulatedWorker(search_data, hangs), 0, BUDGET)
    with limit_to_one_thread():
        run_search(session, method, load_shipped_meta_dataset("regression"), 0)
    return session


@pytest.mark.slow
@pytest.mark.parametrize("method", ["bayesian", "grid"])
def test_learners_that_never_return_cost_only_part_of_the_budget(linear, method):
    def hangs(function, argument, *_):
        return function is SearchData.fit and argument.algorithm not in ("ridge", "linear", "knn", "tree")

    session = run_simulated_search(linear, hangs, method)
    assert session.worker.now == pytest.approx(BUDGET)
    assert sum(trial.state == "timeout" for trial in session.trials.values()) > 2
    assert session.best[0].candidate.algorithm in ("ridge", "linear")
    assert session.best[1].score > 0.8


@pytest.mark.slow
def test_warm_start_survives_a_meta_feature_timeout(linear):
    session = run_simulated_search(
        linear,
        lambda function, meta_dataset, *_: (
            function is SearchData.compute_prior and meta_dataset.feature_names
        ),
    )
    assert set(list(session.trials)[:3]) < set(load_shipped_meta_dataset("regression").candidates)
