"""The warm start: recommended candidates in active-testing order, then the most promising steps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from datagen.advice.candidates import NO_PREPROCESSING, Candidate
from datagen.advice.forecast import Forecast, Forecaster, predict_seconds
from datagen.advice.meta_dataset import MetaDataset
from datagen.advice.searching.space import SearchSpace
from datagen.advice.searching.trials import Trial
from datagen.advice.similarity import compute_rms_distances
from datagen.advice.strategies import forecast_steps
from datagen.table import Array

MAX_TESTS, MAX_STEPS, NEIGHBOUR_COUNT, RUNS_PER_DATASET = 8, 4, 5, 2
_MIN_GAIN = 0.0005
_TIME_WEIGHT = 0.5
# The fixed cost of one fold, independent of the learner.
_OVERHEAD_SECONDS = 0.02


Gains = Mapping[tuple[str, str], float]
"""The predicted change in score, by algorithm and step."""


@dataclass(frozen=True, eq=False)
class Prior:
    candidates: tuple[Candidate, ...]
    features: Array
    forecast: Forecast
    seconds: Array
    initial_candidates: list[Candidate]


def create_prior(model: Forecaster, features: Array) -> Prior:
    meta_dataset = model.meta_dataset
    initial_candidates = find_best_nearby(meta_dataset, features) if len(features) else []
    return Prior(
        meta_dataset.candidates,
        features,
        model.predict(features),
        predict_seconds(meta_dataset, features),
        initial_candidates,
    )


def predict_gains(model: Forecaster, prior: Prior, steps: Sequence[str]) -> Gains:
    return {
        (candidate.algorithm, step.step): float(gain)
        for step in forecast_steps(model, prior.features, prior.forecast, steps, shrink_gains=False)
        for candidate, gain in zip(prior.candidates, step.gains, strict=True)
        if np.isfinite(gain)
    }


def find_best_nearby(meta_dataset: MetaDataset, features: Array) -> list[Candidate]:
    """Return the best candidate of each nearest dataset, followed by the second best of each."""
    neighbour_indices = np.argsort(compute_rms_distances(meta_dataset, features)[0], kind="stable")[
        :NEIGHBOUR_COUNT
    ]
    best_indices = np.argsort(-meta_dataset.scores[neighbour_indices], axis=1, kind="stable")[
        :, :RUNS_PER_DATASET
    ]
    candidates = (
        meta_dataset.candidates[column]
        for columns in best_indices.T
        for row, column in zip(neighbour_indices, columns, strict=True)
        if np.isfinite(meta_dataset.scores[row, column])
    )
    return list(dict.fromkeys(candidates))


class ActiveTesting:
    """Proposes the candidate with the highest time-adjusted expected improvement (Leite and Brazdil).

    The expectation is over the known datasets, weighted by their agreement with the observed scores.
    """

    def __init__(self, prior: Prior, space: SearchSpace, request_gains: Callable[[], Gains]) -> None:
        self._prior, self._request_gains = prior, request_gains
        self._is_untested = np.array([candidate in space for candidate in prior.candidates])
        self._scores: dict[Candidate, float] = {}
        self._order = self._iter_candidates()

    def ask(self) -> Candidate | None:
        return next(self._order, None)

    def tell(self, trial: Trial) -> None:
        if trial.objective is not None and trial.score is not None:
            self._scores[trial.candidate] = trial.score

    def _iter_candidates(self) -> Iterator[Candidate]:
        for _ in range(MAX_TESTS):
            if (index := self._select_next_index()) is None:
                break
            self._is_untested[index] = False
            yield self._prior.candidates[index]
        base_candidates = [
            candidate for candidate in self._scores if candidate.preprocess == NO_PREPROCESSING
        ]
        gains = self._request_gains()
        pairs = {
            replace(candidate, preprocess=step): self._scores[candidate] + gain
            for candidate in base_candidates
            for (algorithm, step), gain in gains.items()
            if algorithm == candidate.algorithm
        }
        yield from sorted(pairs, key=lambda pair: -pairs[pair])[:MAX_STEPS]

    def _select_next_index(self) -> int | None:
        candidates, forecast = self._prior.candidates, self._prior.forecast
        tested_indices = [index for index, candidate in enumerate(candidates) if candidate in self._scores]
        if not self._is_untested.any():
            return None
        if not tested_indices:
            return int(np.where(self._is_untested, forecast.scores, -np.inf).argmax())
        observed_scores = np.array([self._scores[candidates[index]] for index in tested_indices])
        residual_variances = (forecast.scenarios[:, tested_indices] - observed_scores).var(axis=1)
        weights = forecast.weights * np.exp(-residual_variances / max(np.median(residual_variances), 1e-9))
        improvements = forecast.scenarios - forecast.scenarios[:, [tested_indices[observed_scores.argmax()]]]
        gains = self._is_untested * (weights @ improvements.clip(0)) / weights.sum()
        if gains.max() < _MIN_GAIN:
            return None
        return int((gains / (self._prior.seconds + _OVERHEAD_SECONDS) ** _TIME_WEIGHT).argmax())
