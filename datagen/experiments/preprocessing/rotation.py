"""A random rotation of the attributes, which shows how much a learner relies on their axes."""

from typing import Any, Self

import numpy as np
from scipy.stats import special_ortho_group
from sklearn.base import BaseEstimator, TransformerMixin

from datagen.table import Array


class RandomRotation(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Multiplies the rows by a rotation matrix that is uniformly distributed (by the Haar measure)."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, x: Array, y: Any = None) -> Self:
        column_count = x.shape[1]
        self.rotation_ = (
            special_ortho_group.rvs(column_count, random_state=self.random_state)
            if column_count > 1
            else np.eye(1)
        )
        return self

    def transform(self, x: Array) -> Array:
        return np.asarray(x @ self.rotation_)
