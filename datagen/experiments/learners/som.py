"""Kohonen's self-organising map, trained by the batch rule."""

from math import isqrt
from typing import ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state

from datagen.experiments.constraints import Interval
from datagen.table import Array


class SelfOrganisingMap(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """A map of `n_clusters` units on the most nearly square grid. The neighbourhood shrinks to one unit."""

    PARAMETER_INTERVALS: ClassVar = {
        "n_clusters": Interval(1, is_integer=True),
        "epochs": Interval(1, is_integer=True),
        "random_state": Interval(0, 2**32 - 1, is_integer=True, allows_none=True),
    }

    def __init__(self, n_clusters: int = 8, epochs: int = 50, random_state: int | None = None) -> None:
        self.n_clusters = n_clusters
        self.epochs = epochs
        self.random_state = random_state

    def fit(self, x: Array, y: object = None) -> Self:
        x, unit_count = np.asarray(x, float), self.n_clusters
        height = max(side for side in range(1, isqrt(unit_count) + 1) if unit_count % side == 0)
        grid = np.column_stack(np.divmod(np.arange(unit_count), height))
        grid_distances = cdist(grid, grid, "sqeuclidean")
        self.cluster_centers_ = x[
            check_random_state(self.random_state).choice(len(x), unit_count, replace=False)
        ]
        for radius in np.geomspace(max(unit_count / height / 2, 1), 0.2, self.epochs):
            best_units = self.predict(x)
            sums = np.column_stack([np.bincount(best_units, column, unit_count) for column in x.T])
            neighbourhood = np.exp(-grid_distances / (2 * radius**2))
            weights = neighbourhood @ np.bincount(best_units, minlength=unit_count)
            has_weight = weights > 0
            self.cluster_centers_[has_weight] = (neighbourhood @ sums)[has_weight] / weights[has_weight, None]
        self.labels_ = self.predict(x)
        return self

    def predict(self, x: Array) -> Array:
        return np.asarray(cdist(x, self.cluster_centers_, "sqeuclidean").argmin(axis=1))
