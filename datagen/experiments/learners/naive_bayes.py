"""Naive Bayes on numeric and nominal attributes together."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from datagen.experiments.constraints import Interval
from datagen.table import Array


class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Equals `GaussianNB` on standardised numbers and `CategoricalNB` on labels.

    With `GaussianNB` on one-hot columns, a label that is absent from a class would give it probability 0.
    """

    PARAMETER_INTERVALS: ClassVar = {"var_smoothing": Interval(0), "alpha": Interval(0)}

    def __init__(self, var_smoothing: float = 1e-9, alpha: float = 1.0) -> None:
        self.var_smoothing = var_smoothing
        self.alpha = alpha

    def fit(self, x: Array, y: Array, cardinalities: Sequence[int] | None = None) -> Self:
        """Fit the model. `cardinalities` has each column's label count, and 0 for a numeric column."""
        x = np.asarray(x, float)
        label_counts = np.zeros(x.shape[1], int) if cardinalities is None else np.asarray(cardinalities)
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.log_prior_ = np.log(counts / len(y))
        # A constant column is uninformative, and its smoothed variance would be 0.
        self.numeric_ = np.flatnonzero((label_counts == 0) & (np.ptp(x, axis=0) > 0))
        numbers = x[:, self.numeric_]
        rows_by_class = [numbers[codes == code] for code in range(len(counts))]
        self.means_ = np.array([rows.mean(axis=0) for rows in rows_by_class])
        self.variances_ = np.array([rows.var(axis=0) for rows in rows_by_class])
        # Relative to each column's variance: `GaussianNB` uses the largest, which depends on the units.
        self.variances_ += self.var_smoothing * numbers.var(axis=0)
        self.log_shares_: dict[int, Array] = {}
        for index in np.flatnonzero(label_counts):
            cells = x[:, index].astype(np.intp) * len(counts) + codes
            table = (
                np.bincount(cells, minlength=label_counts[index] * len(counts)).reshape(
                    label_counts[index], -1
                )
                + self.alpha
            )
            self.log_shares_[int(index)] = np.log(table / table.sum(axis=0))
        return self

    def predict_proba(self, x: Array) -> Array:
        x = np.asarray(x, float)
        numbers = x[:, self.numeric_]
        distances = [
            ((numbers - mean) ** 2 / variance).sum(axis=1)
            for mean, variance in zip(self.means_, self.variances_, strict=True)
        ]
        log_joint = self.log_prior_ - (np.column_stack(distances) + np.log(self.variances_).sum(axis=1)) / 2
        for index, log_probabilities in self.log_shares_.items():
            log_joint += log_probabilities[x[:, index].astype(np.intp)]
        weights = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def predict(self, x: Array) -> Array:
        return np.asarray(self.classes_[self.predict_proba(x).argmax(axis=1)])
