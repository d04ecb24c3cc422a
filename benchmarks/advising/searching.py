"""How soon a search reaches the score at which random search ends.

Searches run live, in this process and on its CPU clock, so that other work on the machine matters little.
"""

import time
from contextlib import suppress
from functools import partial

import numpy as np

from benchmarks.advising.common import CACHE_DIRECTORY, exclude_families, format_interval, load_real_sources
from datagen.advice.rebuild.cache import load_or_compute
from datagen.advice.searching.phases import run_search
from datagen.advice.searching.search_data import SearchData
from datagen.advice.searching.session import Session
from datagen.advice.shipped import load_shipped_meta_dataset
from datagen.cli.terminal import print_table
from datagen.parallel.worker import WorkerError
from datagen.runs import CLASSIFICATION

BUDGET_SECONDS, DATASET_COUNT = 10, 24
_ROW_COUNTS, _MAX_ATTRIBUTES = range(100, 1001), 100


class _InProcessWorker:
    get_time = staticmethod(time.process_time)

    def __init__(self, problem):
        self.problem = problem

    def call(self, seconds, function, *arguments):
        start_time = self.get_time()
        if seconds <= 0:
            raise TimeoutError
        try:
            return function(self.problem, *arguments)
        except Exception as error:
            raise WorkerError(str(error)) from error
        finally:
            # A worker would have been stopped on time, so the overrun is not counted.
            if (overrun := self.get_time() - start_time - seconds) > 0:
                self.get_time = lambda clock=self.get_time: clock() - overrun
                raise TimeoutError


class _GoalReached(Exception):
    pass


def main():
    sources, meta_dataset = load_real_sources(CLASSIFICATION), load_shipped_meta_dataset(CLASSIFICATION)
    small_names = [name for name, entry in sources.items() if _is_small(entry.training_data)]
    names = np.random.default_rng(0).permutation(small_names)[:DATASET_COUNT]
    results = [
        load_or_compute(
            CACHE_DIRECTORY,
            "search",
            name,
            partial(
                _compare_searches, sources[name].training_data, exclude_families(meta_dataset, name), seed
            ),
        )
        for seed, name in enumerate(names)
    ]
    print(
        f"\nsearch: {len(results)} datasets, {BUDGET_SECONDS} CPU seconds; "
        "random search ended with a median of",
        end=" ",
    )
    print(np.median([entry["random"]["trials"] for entry in results]), "trials")
    rows = []
    for method in results[0]:
        shares = np.array([entry[method]["reached"] for entry in results]) / BUDGET_SECONDS
        rows.append(
            (
                method,
                format_interval(np.median, shares, digits=2),
                int((shares <= 0.5).sum()),
                int((shares <= 1).sum()),
            )
        )
    print_table(("search", "median share of the budget", "reached in half", "reached at all"), rows)


def _is_small(examples):
    return len(examples) in _ROW_COUNTS and len(examples.inputs) <= _MAX_ATTRIBUTES


def _compare_searches(examples, meta_dataset, seed):
    random_result = _run_search(examples, "random", None, seed, np.inf)
    return {
        "random": random_result,
        "cold Optuna": _run_search(examples, "bayesian", None, seed, random_result["score"], 1),
        "ours": _run_search(examples, "bayesian", meta_dataset, seed, random_result["score"], 1),
    }


def _run_search(examples, method, meta_dataset, seed, goal, stream=0):
    """Search on shared folds. `stream` decorrelates Optuna's first trials from random search's."""
    problem = SearchData.from_examples(examples, 0.25, BUDGET_SECONDS, seed)
    worker = _InProcessWorker(problem)
    session = Session(problem, worker, worker.get_time(), worker.get_time() + BUDGET_SECONDS)

    def stop_at_goal(trial, outcome):
        if session.best and session.best[0].score >= goal - 1e-12:
            raise _GoalReached

    session.on_trial = stop_at_goal
    with suppress(_GoalReached):
        run_search(session, method, meta_dataset, seed + 1000 * stream)
    best = session.best[0]
    reached = goal == np.inf or best.score >= goal - 1e-12
    return {
        "score": best.score,
        "reached": best.elapsed if reached else np.inf,
        "trials": len(session.trials),
    }
