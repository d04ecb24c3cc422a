"""An adapter for classifiers, such as XGBoost's, that reject a `y` from which a class index is absent."""

from typing import Any

import numpy as np

from datagen.table import Array


def needs_contiguous_labels(estimator: Any, y: Array) -> bool:
    """Return whether `y` skips a class index, and `estimator` or one of its parameters is XGBoost's."""
    if np.bincount(y).all() or not hasattr(estimator, "get_params"):
        return False
    classes = (
        base for value in (estimator, *estimator.get_params().values()) for base in type(value).__mro__
    )
    return any(base.__module__.partition(".")[0] == "xgboost" for base in classes)


class ContiguousLabelClassifier:
    """Fits `estimator` to the indices of the classes that are present, and maps its predictions back."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, x: Any, y: Array) -> "ContiguousLabelClassifier":
        self.classes_, indices = np.unique(y, return_inverse=True)
        self.estimator.fit(x, indices)
        return self

    def predict(self, x: Any) -> Any:
        return self.classes_[np.asarray(self.estimator.predict(x), np.intp)]

    @property
    def predict_proba(self) -> Any:
        """The estimator's method; a property, so that `hasattr` is false if it has none."""
        return self.estimator.predict_proba
