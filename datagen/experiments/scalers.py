"""The scalings of `datagen.experiments.scaling` as scikit-learn estimators. `search` prints their names."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.impute import KNNImputer

from datagen.experiments.constraints import Interval
from datagen.experiments.encoding import compute_medians
from datagen.experiments.scaling import SCALINGS, Scaling, fit_standard_scaling
from datagen.table import Array

_POSITIVE_TARGET_LOSSES = ("poisson", "gamma")


class ColumnScaler(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer that scales as the encoding `scaled`, `grid` or `scaled_grid` does. NaN stays NaN.

    Example: `ColumnScaler("grid").fit_transform([[0.1], [0.2], [0.4]])` is `[[-1], [0], [2]]`.
    """

    def __init__(self, encoding: str = "scaled") -> None:
        self.encoding = encoding

    def fit(self, x: Any, y: object = None) -> Self:
        self.scaling_ = SCALINGS[self.encoding](_impute_medians(np.asarray(x, float)))
        return self

    def transform(self, x: Any) -> Array:
        return self.scaling_.transform(np.asarray(x, float))


class ScaledTargetRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits `regressor` to the standardised target, and predicts in the target's original unit.

    Example: `ScaledTargetRegressor(SVR()).fit(x, y).predict(x)`.
    """

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, x: Any, y: Any) -> Self:
        y = np.asarray(y, float)
        self.scaling_ = fit_standard_scaling(y)
        loss = getattr(self.regressor, "loss", getattr(self.regressor, "criterion", None))
        if loss in _POSITIVE_TARGET_LOSSES:
            # These losses are defined on a ratio scale, so the origin must stay at 0.
            self.scaling_ = Scaling(np.zeros(()), np.asarray(abs(y).mean() or 1.0))
            scaled = self.scaling_.transform(y)
        else:
            scaled = self.scaling_.transform_rounded(y)
        self.regressor_ = clone(self.regressor).fit(x, scaled)
        return self

    def predict(self, x: Any) -> Array:
        return self.scaling_.inverse_transform(self.regressor_.predict(x))


class ScaledKNNImputer(KNNImputer):  # type: ignore[misc]
    """`KNNImputer` with distances between standardised rows. The output keeps the input's units.

    Example: `ScaledKNNImputer(n_neighbors=3).fit_transform(x)`.
    """

    PARAMETER_INTERVALS: ClassVar = {"n_neighbors": Interval(1, is_integer=True)}

    def fit(self, x: Any, y: object = None) -> Self:
        x = np.asarray(x, float)
        self.scaling_ = fit_standard_scaling(_impute_medians(x))
        self.is_empty_ = np.isnan(x).all(axis=0)
        super().fit(self.scaling_.transform_rounded(x))
        return self

    def transform(self, x: Any) -> Array:
        x = np.asarray(x, float)
        imputed = super().transform(self.scaling_.transform_rounded(x))
        # `keep_empty_features=False` drops columns, and `add_indicator=True` appends some.
        mask = self.keep_empty_features | ~self.is_empty_
        scaling = Scaling(self.scaling_.origins[mask], self.scaling_.units[mask])
        values, column_count = x[:, mask], mask.sum()
        restored = np.where(np.isnan(values), scaling.inverse_transform(imputed[:, :column_count]), values)
        return np.hstack([restored, imputed[:, column_count:]])


def _impute_medians(x: Array) -> Array:
    return np.where(np.isnan(x), compute_medians(x), x)
