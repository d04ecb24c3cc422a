"""Steps that balance the classes of the training rows, with imbalanced-learn's `fit_resample` protocol."""

from typing import ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.neighbors import NearestNeighbors

from datagen.experiments.constraints import Interval
from datagen.experiments.scaling import fit_standard_scaling
from datagen.table import Array

_RATIO_INTERVALS = {"ratio": Interval(0, 1, excludes_minimum=True)}


class _Resampler(BaseEstimator):  # type: ignore[misc]
    """`ratio` is the minimum ratio of the smallest to the largest class size after resampling."""

    def __init__(self, ratio: float = 1.0, random_state: int | None = None) -> None:
        self.ratio = ratio
        self.random_state = random_state

    def fit_resample(self, x: Array, y: Array) -> tuple[Array, Array]:
        rng = np.random.default_rng(self.random_state)
        labels, counts = np.unique(y, return_counts=True)
        parts = [self._resample_class(x[y == label], counts, rng) for label in labels]
        # Shuffled, since some learners take their last rows for validation.
        order = rng.permutation(sum(map(len, parts)))
        return np.concatenate(parts)[order], np.repeat(labels, list(map(len, parts)))[order]

    def _resample_class(self, rows: Array, counts: Array, rng: np.random.Generator) -> Array:
        missing_count = round(counts.max() * self.ratio) - len(rows)
        return (
            np.concatenate([rows, self._generate_rows(rows, missing_count, rng)])
            if missing_count > 0
            else rows
        )

    def _generate_rows(self, rows: Array, count: int, rng: np.random.Generator) -> Array:
        return rng.choice(rows, count)


class Oversample(_Resampler):
    PARAMETER_INTERVALS: ClassVar = _RATIO_INTERVALS


class Undersample(_Resampler):
    PARAMETER_INTERVALS: ClassVar = _RATIO_INTERVALS

    def _resample_class(self, rows: Array, counts: Array, rng: np.random.Generator) -> Array:
        return rng.permutation(rows)[: round(counts.min() / self.ratio)]


class Smote(_Resampler):
    PARAMETER_INTERVALS: ClassVar = _RATIO_INTERVALS | {"k_neighbors": Interval(1, is_integer=True)}

    def __init__(self, ratio: float = 1.0, k_neighbors: int = 5, random_state: int | None = None) -> None:
        super().__init__(ratio, random_state)
        self.k_neighbors = k_neighbors

    def fit_resample(self, x: Array, y: Array) -> tuple[Array, Array]:
        self.scaling_ = fit_standard_scaling(x)
        return super().fit_resample(x, y)

    def _generate_rows(self, rows: Array, count: int, rng: np.random.Generator) -> Array:
        if len(rows) == 1:
            return super()._generate_rows(rows, count, rng)
        index = NearestNeighbors(n_neighbors=min(self.k_neighbors, len(rows) - 1))
        neighbours = index.fit(self.scaling_.transform_rounded(rows)).kneighbors()[1]
        starts = rng.integers(len(rows), size=count)
        ends = neighbours[starts, rng.integers(neighbours.shape[1], size=count)]
        return np.asarray(rows[starts] + rng.random((count, 1)) * (rows[ends] - rows[starts]))
