"""The estimator of the learner `bayes`, which only identifies its runs: the evaluator reads the posterior."""

from typing import Any, NoReturn

from sklearn.base import BaseEstimator

from datagen.errors import DatagenError


class BayesOracle(BaseEstimator):  # type: ignore[misc]
    def fit(self, x: Any, y: Any) -> NoReturn:
        raise DatagenError("bayes is not fitted to rows; for its predictions, use spec.truth.predict")
