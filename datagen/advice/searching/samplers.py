"""Candidate proposers based on Optuna's samplers, a grid search, and the Hyperband pruner."""

import random
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from datagen.advice.candidates import Candidate, Params
from datagen.advice.searching.space import DIMENSIONS, Choice, Dimension, SearchSpace, encode_candidate
from datagen.advice.searching.trials import Trial

_POPULATION_SIZE = 8
# Optuna's default, 1 / gene count, would rarely change one of the few genes that a candidate uses.
_MUTATION_PROBABILITY = 0.25


class OptunaSampler:
    """Random search, or the tree-structured Parzen estimator."""

    def __init__(self, space: SearchSpace, seed: int, bayesian: bool) -> None:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            tpe_sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True)
        self._study = _create_study(tpe_sampler if bayesian else optuna.samplers.RandomSampler(seed))
        self._space = space
        self._pending: optuna.Trial | None = None

    def ask(self) -> Candidate:
        self._pending = self._study.ask()
        return self._space.create_candidate(partial(_suggest_value, self._pending))

    def tell(self, trial: Trial) -> None:
        # TPE ignores failed trials and would repeat them, but it ranks pruned ones among the worst.
        state = TrialState.PRUNED if trial.objective is None else TrialState.COMPLETE
        if self._pending:
            self._study.tell(self._pending, trial.objective, state)
            self._pending = None
            return
        point, distributions = encode_candidate(trial.candidate), {}

        def select_value(name: str, dimension: Dimension) -> Any:
            distributions[name] = _create_distribution(dimension)
            return point[name]

        self._space.create_candidate(select_value)
        self._study.add_trial(
            create_trial(state=state, value=trial.objective, params=point, distributions=distributions)
        )


class EvolutionarySampler:
    """Optuna's NSGA-II, which first proposes those of `initial_candidates` that are in `space`.

    NSGA-II inherits only the parameters that all trials have, so each trial has a gene for every dimension.
    """

    def __init__(self, space: SearchSpace, seed: int, initial_candidates: Sequence[Candidate] = ()) -> None:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            # The default crossover only copies values, so it cannot refine a numeric parameter.
            crossover = optuna.samplers.nsgaii.BLXAlphaCrossover()
        sampler = optuna.samplers.NSGAIISampler(
            population_size=_POPULATION_SIZE,
            mutation_prob=_MUTATION_PROBABILITY,
            crossover=crossover,
            seed=seed,
        )
        self._study = _create_study(sampler)
        self._space = space
        self._initial_candidates = deque(candidate for candidate in initial_candidates if candidate in space)
        self._evaluated: set[Candidate] = set()
        self._pending: optuna.Trial | None = None

    def ask(self) -> Candidate:
        if self._initial_candidates:
            return self._initial_candidates.popleft()
        self._pending, genes = self._sample_genes()
        return self._space.create_candidate(lambda name, _: genes[name])

    def tell(self, trial: Trial) -> None:
        if self._pending is None:
            # Unlike `add_trial`, this assigns the trial to a generation, so that it can become a parent.
            self._study.enqueue_trial(encode_candidate(trial.candidate))
            self._pending, _ = self._sample_genes()
        # Only complete trials join the population, and duplicates would displace all others from it.
        if trial.objective is None or trial.candidate in self._evaluated:
            self._study.tell(self._pending, state=TrialState.PRUNED)
        else:
            self._study.tell(self._pending, trial.objective)
        self._evaluated.add(trial.candidate)
        self._pending = None

    def _sample_genes(self) -> tuple[optuna.Trial, dict[str, Any]]:
        trial = self._study.ask()
        dimensions = self._space.dimensions.items()
        return trial, {name: _suggest_value(trial, name, dimension) for name, dimension in dimensions}


class FoldPruner:
    """Prunes low-scoring trials after their first folds.

    It has a separate study, because Optuna would otherwise restrict the sampler to one bracket's trials.
    """

    def __init__(self, fold_count: int) -> None:
        self._study = _create_study(
            optuna.samplers.RandomSampler(0), optuna.pruners.HyperbandPruner(1, fold_count, 2)
        )

    def start_trial(self) -> Callable[[int, float], bool]:
        """Start a trial, and return its pruning predicate of the fold count and the current value."""
        trial = self._study.ask()

        def should_stop(fold_count: int, value: float) -> bool:
            trial.report(value, fold_count)
            return trial.should_prune()

        return should_stop


class GridSampler:
    """Three levels of every range, shuffled so that a short budget still covers every learner."""

    def __init__(self, space: SearchSpace, seed: int) -> None:
        self._remaining = [
            Candidate(algorithm, params, step, step_params)
            for algorithm, step in product(space.algorithms, space.steps)
            for params, step_params in product(_list_grid_points(algorithm), _list_grid_points(step))
        ]
        random.Random(seed).shuffle(self._remaining)

    def ask(self) -> Candidate | None:
        return self._remaining.pop() if self._remaining else None

    def tell(self, trial: Trial) -> None:
        pass


def _list_grid_points(component: str) -> list[Params]:
    dimensions = sorted(DIMENSIONS.get(component, {}).items())
    return list(product(*([(name, level) for level in dimension.levels] for name, dimension in dimensions)))


def _suggest_value(trial: optuna.Trial, name: str, dimension: Dimension) -> Any:
    if isinstance(dimension, Choice):
        return trial.suggest_categorical(name, dimension.levels)
    if isinstance(dimension.low, int):
        return trial.suggest_int(name, dimension.low, int(dimension.high), log=True)
    return dimension.quantize(trial.suggest_float(name, dimension.low, dimension.high, log=True))


def _create_distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(dimension.levels)
    if isinstance(dimension.low, int):
        return IntDistribution(dimension.low, int(dimension.high), log=True)
    return FloatDistribution(dimension.low, dimension.high, log=True)


def _create_study(sampler: Any, pruner: Any = None) -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        # Hyperband hashes the study name to assign brackets, so it must be fixed.
        return optuna.create_study(study_name="search", direction="maximize", sampler=sampler, pruner=pruner)
    finally:
        optuna.logging.set_verbosity(verbosity)
