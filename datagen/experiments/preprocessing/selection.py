"""Feature selection by a score of each column."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import feature_selection
from sklearn.base import BaseEstimator, TransformerMixin

from datagen.experiments.constraints import Interval
from datagen.experiments.scaling import fit_standard_scaling
from datagen.runs import CLASSIFICATION
from datagen.table import Array


class Select(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`SelectKBest` with a seeded score. `k` defaults to `percentile` of the columns, and is at least 1."""

    PARAMETER_INTERVALS: ClassVar = {
        "k": Interval(1, is_integer=True, allows_none=True),
        "percentile": Interval(0, 100, excludes_minimum=True),
    }

    def __init__(
        self,
        task: str = CLASSIFICATION,
        by_information: bool = False,
        k: int | None = None,
        percentile: float = 50.0,
        random_state: int | None = None,
    ) -> None:
        self.task = task
        self.by_information = by_information
        self.k = k
        self.percentile = percentile
        self.random_state = random_state

    def fit(self, x: Array, y: Array) -> Self:
        k = min(self.k or max(1, round(x.shape[1] * self.percentile / 100)), x.shape[1])
        self.kept_ = (
            feature_selection.SelectKBest(self._score_columns, k=k).fit(x, y).get_support(indices=True)
        )
        return self

    def transform(self, x: Array) -> Array:
        return np.asarray(x)[:, self.kept_]

    def _score_columns(self, x: Array, y: Array) -> Any:
        # The F statistic's sums of squares and the information estimator's jitter depend on the origin.
        x = fit_standard_scaling(x).transform_rounded(x)
        if self.task != CLASSIFICATION:
            y = fit_standard_scaling(y).transform_rounded(y)
        kind = "classif" if self.task == CLASSIFICATION else "regression"
        if self.by_information:
            return getattr(feature_selection, f"mutual_info_{kind}")(x, y, random_state=self.random_state)
        return getattr(feature_selection, f"f_{kind}")(x, y)
