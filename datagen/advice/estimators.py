"""Pipeline components that scikit-learn lacks. Code printed by `search` imports them by these names."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from datagen.experiments.learners.naive_bayes import NaiveBayes
from datagen.table import Array


def as_numbers(frame: Any) -> Array:
    """Return the values of `frame` as floats, with dates as milliseconds since 1970."""

    def convert_column(values: Array) -> Array:
        if values.dtype.kind != "M":
            return values.astype(float)
        return np.asarray((values - np.datetime64(0, "ms")) / np.timedelta64(1, "ms"))

    return np.column_stack([convert_column(column.to_numpy()) for _, column in frame.items()])


class MixedNaiveBayes(NaiveBayes):
    """Naive Bayes whose last `nominal` columns are label codes. Invalid codes are replaced by the mode."""

    def __init__(self, nominal: int = 0, var_smoothing: float = 1e-9, alpha: float = 1.0) -> None:
        super().__init__(var_smoothing, alpha)
        self.nominal = nominal

    def fit(self, x: Array, y: Array, cardinalities: object = None) -> Self:
        x = np.asarray(x, float)
        numeric_count = x.shape[1] - self.nominal
        self.counts_ = [
            np.bincount(codes[codes >= 0].astype(int), minlength=1) for codes in x[:, numeric_count:].T
        ]
        return super().fit(self._impute_codes(x), y, [0] * numeric_count + list(map(len, self.counts_)))

    def predict_proba(self, x: Array) -> Array:
        return super().predict_proba(self._impute_codes(x))

    def _impute_codes(self, x: Array) -> Array:
        x = np.array(x, float)
        for codes, counts in zip(x[:, x.shape[1] - self.nominal :].T, self.counts_, strict=True):
            codes[(codes < 0) | (codes >= len(counts))] = counts.argmax()
        return x


class Votes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Adapts a classifier without probabilities to soft voting: the predicted class has probability 1."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, x: Any, y: Array) -> Self:
        self.estimator_ = clone(self.estimator).fit(x, y)
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, x: Any) -> Array:
        return np.asarray(self.estimator_.predict(x))

    def predict_proba(self, x: Any) -> Array:
        return np.asarray(self.predict(x)[:, None] == self.classes_, float)
