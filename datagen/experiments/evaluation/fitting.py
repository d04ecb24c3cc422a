"""Fitting one learner on encoded rows, and predicting with it."""

import pickle
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from datagen.errors import DatagenError
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.encoding import Encoder
from datagen.experiments.learners import Learner
from datagen.experiments.learners.contiguous_labels import ContiguousLabelClassifier, needs_contiguous_labels
from datagen.experiments.learners.weka import WekaEstimator
from datagen.table import Array


@dataclass(frozen=True, eq=False)
class ModelOutput:
    """Class indices or values. The matrices have a column for every class, even one absent from training."""

    predicted: Array
    probabilities: Array | None = None
    confidences: Array | None = None


def fit_estimator(learner: Learner, prototype: Any, encoder: Encoder, x: Any, train: DesignMatrix) -> Any:
    """Return a copy of `prototype`, fitted to the encoded rows `x` of `train`."""
    if train.classes and train.y.min() == train.y.max():
        # A rare class can be absent from a small sample, and many learners reject a single class.
        from sklearn.dummy import DummyClassifier

        return DummyClassifier().fit(x, train.y)
    if learner.should_scale_target(train.task):
        from datagen.experiments.scalers import ScaledTargetRegressor

        return ScaledTargetRegressor(prototype).fit(x, train.y)
    estimator = deepcopy(prototype)
    if isinstance(estimator, WekaEstimator):
        return estimator.fit(x, train, is_raw=encoder.name == "raw")
    if train.classes and not learner.is_builtin and needs_contiguous_labels(estimator, train.y):
        estimator = ContiguousLabelClassifier(estimator)
    if learner.builtin_name == "naive_bayes" and encoder.name == "codes":
        estimator.fit(x, train.y, encoder.cardinalities)
    elif train.classes and (tree_input := _convert_for_tree(estimator, x)) is not None:
        estimator.fit(tree_input, train.y, check_input=False)
    else:
        estimator.fit(_copy_for_user_code(learner, x), _copy_for_user_code(learner, train.y))
    return estimator


def predict_with_estimator(learner: Learner, estimator: Any, x: Any, class_count: int) -> ModelOutput:
    """Return the predictions of `estimator` for `x`. `class_count` is 0 for regression."""
    if not class_count:
        return ModelOutput(
            _validate_predictions(estimator.predict(_copy_for_user_code(learner, x)), len(x)).astype(float)
        )
    fitted_classes = getattr(estimator, "classes_", np.arange(class_count))
    probabilities = confidences = None
    if hasattr(estimator, "predict_proba"):
        if (tree_input := _convert_for_tree(estimator, x)) is not None:
            raw_values = estimator.predict_proba(tree_input, check_input=False)
        else:
            raw_values = estimator.predict_proba(_copy_for_user_code(learner, x))
        probabilities = confidences = _expand_to_all_classes(
            raw_values, fitted_classes, len(x), class_count, 0.0
        )
    elif (
        hasattr(estimator, "decision_function") and getattr(estimator, "decision_function_shape", "") != "ovo"
    ):
        margins = np.asarray(estimator.decision_function(_copy_for_user_code(learner, x)))
        margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        confidences = _expand_to_all_classes(margins, fitted_classes, len(x), class_count, -np.inf)
    if learner.predicts_argmax and probabilities is not None:
        return ModelOutput(probabilities.argmax(axis=1), probabilities, confidences)
    predicted = _validate_predictions(estimator.predict(_copy_for_user_code(learner, x)), len(x))
    if ((predicted < 0) | (predicted >= class_count) | (predicted % 1 != 0)).any():
        raise DatagenError(f"{learner.name} predicted a value that is not a class; return values of y")
    return ModelOutput(predicted.astype(np.intp), probabilities, confidences)


def measure_model_size(estimator: Any) -> float:
    """Return the size of the estimator's pickle in bytes, without storing it; NaN if it is not picklable."""
    counter = _ByteCounter()
    try:
        pickle.dump(estimator, counter, protocol=5)
    except Exception:
        return np.nan
    return counter.count


def limit_to_one_thread() -> Any:
    """Return a context manager that limits BLAS and OpenMP to one thread, as in the runner's workers.

    On a loaded machine, OpenMP threads make small fits much slower.
    """
    return _get_thread_controller().limit(limits=1)


@cache
def _get_thread_controller() -> Any:
    import sklearn  # noqa: F401 - loads the libraries that the controller looks for
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _ByteCounter:
    count = 0

    def write(self, data: Any) -> None:
        self.count += memoryview(data).nbytes


def _convert_for_tree(estimator: Any, x: Any) -> Array | None:
    """Return `x` as a decision tree's validation would convert it, or None if it must be validated.

    On a small fold the validation takes longer than the fit.
    """
    from sklearn.tree import DecisionTreeClassifier

    if type(estimator) is not DecisionTreeClassifier or not isinstance(x, np.ndarray) or not x.size:
        return None
    tree_input = np.asfortranarray(x, np.float32)
    return tree_input if np.isfinite(tree_input).all() else None


def _copy_for_user_code(learner: Learner, values: Any) -> Any:
    """Copy `values` for a user's learner, which may modify its input: prepared folds are shared."""
    return values if learner.is_builtin else values.copy()


def _validate_predictions(predictions: Any, row_count: int) -> Array:
    values: Array = np.asarray(predictions).reshape(-1)
    if len(values) != row_count or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise DatagenError(f"the learner must predict one finite number for each of the {row_count} rows")
    return values


def _expand_to_all_classes(
    raw_values: Any, fitted_classes: Array, row_count: int, class_count: int, fill_value: float
) -> Array:
    values = np.asarray(raw_values, float)
    if values.shape != (row_count, len(fitted_classes)) or np.isnan(values).any():
        raise DatagenError("the learner must return a number for each row and each class in its classes_")
    expanded = np.full((row_count, class_count), fill_value)
    expanded[:, np.asarray(fitted_classes, np.intp)] = values
    return expanded
