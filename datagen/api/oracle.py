"""`spec.truth`: a dataset's true figures, and its true posterior for any rows."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError, check_integer_option, format_list, format_suggestion
from datagen.models.source import has_source
from datagen.spec import limits
from datagen.spec.literals import format_value
from datagen.table import Array, Table
from datagen.truth import importance
from datagen.truth.cells import (
    InputCells,
    get_input_columns,
    get_target_labels,
    match_cells,
    sample_pilot_cells,
)
from datagen.truth.scoring import compute_cross_entropies, score_against_posterior
from datagen.truth.summary import Truth, get_truth

if TYPE_CHECKING:
    import pandas as pd

_SCORE_NAMES = ("error", "excess_error", "log_loss", "kl_divergence", "calibration_error")
_MAX_ENCODING_GAIN = 0.1
"""Class indices are ambiguous if another encoding of the classes lowers the error rate by more than this."""
_REFIT_HINT = "fit it on the DataFrame of sample(), with the labels as strings"


@dataclass(frozen=True)
class Oracle(Truth):
    """The figures of a `Truth`, and methods that query the true posterior given the written cells.

    Examples
    --------
    >>> spec = datagen.load("specs/first.xml")
    >>> spec.truth.predict_proba(spec.sample(rows=5)).shape
    (5, 2)
    """

    dataset: CompiledDataset = field(repr=False, compare=False, kw_only=True)

    @classmethod
    def from_dataset(cls, dataset: CompiledDataset) -> "Oracle":
        truth = get_truth(dataset)
        return cls(**{entry.name: getattr(truth, entry.name) for entry in fields(truth)}, dataset=dataset)

    def __reduce__(self) -> tuple[Callable[..., "Oracle"], tuple[object, ...]]:
        return Oracle.from_dataset, (self.dataset,)

    def predict_proba(self, frame: Any) -> "pd.DataFrame":
        """Compute the true probability of each written label, given each row's cells.

        Parameters
        ----------
        frame : DataFrame or 2-D array
            Any rows. An absent column is marginalised, and so is a missing cell, through the spec's mechanism
            if it has one. The target is ignored. An array has all the inputs, in the spec's order.

        Returns
        -------
        DataFrame
            A column for each label, with the index of `frame`. NaN where it cannot be derived.

        Examples
        --------
        >>> spec = datagen.load("specs/shifted.xml")
        >>> probabilities = spec.truth.predict_proba(spec.sample(rows=5)[["x1", "x2"]])
        """
        import pandas as pd

        if (labels := get_target_labels(self.dataset)) is None:
            raise DatagenError(f"the target '{self.dataset.target}' is numeric; use predict")
        cells, index = self._read_cells(frame)
        return pd.DataFrame(cells.compute_posterior(), index, list(labels))

    def predict(self, frame: Any) -> "pd.Series[Any]":
        """Compute the best prediction for each row: the target's mean, or its most probable label.

        Parameters
        ----------
        frame
            As for `predict_proba`.

        Returns
        -------
        Series
            With the index of `frame`.

        Examples
        --------
        >>> spec = datagen.load("specs/first.xml")
        >>> predictions = spec.truth.predict(spec.sample(rows=5))
        """
        import pandas as pd

        cells, index = self._read_cells(frame)
        posterior, labels = cells.compute_posterior(), get_target_labels(self.dataset)
        if labels is None:
            return pd.Series(posterior[:, 0], index, name=self.dataset.target)
        codes = np.where(np.isnan(posterior[:, 0]), -1, posterior.argmax(axis=1))
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels)), index, name=self.dataset.target)

    def compute_importance(self, rows: int | None = None) -> "pd.DataFrame":
        """Compute each attribute's part in the true posterior's expected log loss, or squared error.

        Parameters
        ----------
        rows : int, optional
            The number of rows to average over. By default 256 to 16,384: fewer for more attributes.

        Returns
        -------
        DataFrame
            By attribute: `loco`, the rise in the loss without it; `shapley`, which adds up to the difference
            between knowing nothing and knowing all; and their standard errors, `loco_se` and `shapley_se`.

        Examples
        --------
        >>> list(datagen.load("specs/first.xml").truth.compute_importance(rows=100))
        ['loco', 'shapley', 'loco_se', 'shapley_se']
        """
        import pandas as pd

        row_count = None if rows is None else _check_row_count(rows)
        records = map(asdict, importance.compute_importance(self.dataset, row_count))
        names = [entry.name for entry in fields(importance.AttributeImportance)]
        return pd.DataFrame(records, columns=names).set_index("attribute")

    def compute_shapley_values(self, frame: Any, label: str | None = None) -> "pd.DataFrame":
        """Compute the conditional Shapley values of the true posterior, for each row and attribute.

        Parameters
        ----------
        frame
            As for `predict_proba`. Only its columns share the prediction.
        label : str, optional
            The label whose probability is explained; by default the last. For a numeric target, the mean is.

        Returns
        -------
        DataFrame
            A column for each input in `frame`. A row's sum plus `attrs["base_value"]` is its prediction.

        Examples
        --------
        >>> spec = datagen.load("specs/first.xml")
        >>> values = spec.truth.compute_shapley_values(spec.sample(rows=2))
        """
        import pandas as pd

        labels = get_target_labels(self.dataset)
        if labels is None and label is not None:
            raise DatagenError(f"label={label!r} cannot apply to a numeric target; remove it")
        column_index = 0 if labels is None else -1 if label is None else _find_label_codes([label], labels)[0]
        cells, index = self._read_cells(frame)
        values, base_value = importance.compute_shapley_values(cells, column_index)
        result = pd.DataFrame(values, index, list(cells.values))
        result.attrs["base_value"] = base_value
        return result

    def score(self, model: Any, rows: int = 10_000) -> "pd.Series[float]":
        """Score a fitted model against the true posterior, on rows that are in none of the spec's samples.

        Parameters
        ----------
        model : estimator or function
            It has `predict_proba` or `predict`, which gets a DataFrame of the inputs. A function returns
            probabilities (a column for each label, or only the last of two labels), or a numeric prediction.
            An estimator that was fitted on arrays gets and returns the encoding of `sample_arrays`.
        rows : int
            The number of rows.

        Returns
        -------
        Series
            The expected `error`, `excess_error`, `log_loss`, `kl_divergence` and `calibration_error`. The
            last three are NaN without probabilities. For a numeric target, the errors are squared errors.

        Examples
        --------
        >>> truth = datagen.load("specs/first.xml").truth
        >>> float(truth.score(truth, rows=100)["excess_error"])
        0.0
        """
        import pandas as pd

        labels, key = get_target_labels(self.dataset), (Oracle, self.dataset.seed, self.dataset.rows, rows)
        if has_source(self.dataset.expanded):
            raise DatagenError(
                f"{self.dataset.name} has a <source>, so no row is new to a model trained on it; "
                "compare the model with predict_proba on held-out rows"
            )
        if self.bayes_error is None or self.is_lower_bound:
            raise DatagenError(
                f"the posterior of {self.dataset.name} is not known well enough to score against, "
                f"since {self.reason}; score the model on a sample"
            )
        if key not in (cache := self.dataset.model.cache):
            cells = sample_pilot_cells(self.dataset, _check_row_count(rows))
            cache[key] = cells, cells.compute_posterior()
        cells, posterior = cache[key]
        if not np.isfinite(posterior).all():
            raise DatagenError(
                f"the posterior of {self.dataset.name} cannot be derived in every row; "
                "score the model on a sample"
            )
        table = cells.to_table()
        uses_indices = _uses_array_encoding(model, table, labels)
        predicted, probabilities = _predict_with_model(model, table, labels, uses_indices)
        if labels and uses_indices:
            _check_class_encoding(model.classes_, labels, predicted, posterior)
        group_indices = np.zeros(cells.row_count, np.intp)
        by_group = score_against_posterior(
            posterior, bool(labels), predicted, probabilities, group_indices, 1
        )
        scores = {name: values[0] for name, values in by_group.items()}
        bayes_errors = 1 - posterior.max(axis=1) if labels else posterior[:, 1]
        scores["error"] = bayes_errors.mean() + scores["excess_error"]
        if probabilities is not None:
            scores["log_loss"] = compute_cross_entropies(posterior, probabilities).mean()
        return pd.Series(scores, list(_SCORE_NAMES), float)

    def _read_cells(self, frame: Any) -> tuple[InputCells, "pd.Index[Any] | None"]:
        """Return the cells of `frame`, and its index if it is a pandas DataFrame."""
        import pandas as pd

        from datagen.formats.reading.frames import from_frame
        from datagen.formats.reading.problem import convert_to_nominal

        inputs = get_input_columns(self.dataset)
        if isinstance(frame, np.ndarray):
            if frame.ndim != 2 or frame.shape[1] != len(inputs):
                raise DatagenError(
                    f"an array of shape {frame.shape} does not have the {len(inputs)} inputs as its columns; "
                    "pass a DataFrame"
                )
            frame = pd.DataFrame(frame, columns=[column.name for column in inputs])
        index = frame.index if isinstance(frame, pd.DataFrame) else None
        if index is not None and frame.columns.empty:
            return InputCells(self.dataset, {}, len(index)), index
        table = from_frame(frame)
        nominal_names = {column.name for column in inputs if column.labels}
        table = convert_to_nominal(table, nominal_names & {column.name for column in table.columns})
        return match_cells(self.dataset, table), index


def _check_row_count(rows: int) -> int:
    limits.ROWS.check(row_count := check_integer_option("rows", rows, 2))
    return row_count


def _find_label_codes(values: Any, labels: Sequence[str]) -> list[int]:
    code_by_label = {label: code for code, label in enumerate(labels)}
    texts = list(map(format_value, values))
    for text in texts:
        if text not in code_by_label:
            raise DatagenError(f"'{text}' is not a label of the target; {format_suggestion(text, labels)}")
    return [code_by_label[text] for text in texts]


def _are_class_indices(values: Any, class_count: int) -> bool:
    return all(
        isinstance(value, Real) and not isinstance(value, bool) and value in range(class_count)
        for value in set(values)
    )


def _decode_classes(values: Any, labels: Sequence[str], uses_indices: bool) -> Array:
    """Return the label codes of a model's classes `values`, which are indices if `uses_indices`."""
    if uses_indices:
        return np.asarray(values, np.intp)
    codes = np.array(_find_label_codes(values, labels))
    if _are_class_indices(values, len(labels)) and not np.array_equal(codes, values):
        raise DatagenError(
            f"the numeric classes of model may be the labels {format_list(labels)} or their indices; "
            f"{_REFIT_HINT}, or on sample_arrays()"
        )
    return codes


def _uses_array_encoding(model: Any, inputs: Table, labels: Sequence[str] | None) -> bool:
    """Return whether `model` was fitted on arrays that encode labels as indices, as `sample_arrays` does."""
    if hasattr(model, "feature_names_in_") or getattr(model, "n_features_in_", None) != len(inputs.columns):
        return False
    if labels is None or (hasattr(model, "classes_") and _are_class_indices(model.classes_, len(labels))):
        return True
    for column in inputs.columns:
        if any(label != str(index) for index, label in enumerate(column.labels or ())):
            raise DatagenError(
                f"model has neither feature names nor class indices, so its encoding of '{column.name}' is "
                f"unknown; {_REFIT_HINT}, or on sample_arrays()"
            )
    return False


def _check_class_encoding(classes: Any, labels: Sequence[str], predicted: Array, posterior: Array) -> None:
    """Raise if the `predicted` indices fit `posterior` far better as labels, or as indices of sorted labels.

    An estimator does not record its encoding, and these two are those of `astype(int)` and `LabelEncoder`.
    """
    if set(map(format_value, classes)) <= set(labels):
        other_codes = np.array(_find_label_codes(predicted, labels))
    else:
        other_codes = np.argsort(labels)[predicted]
    row_indices = np.arange(len(posterior))
    if (posterior[row_indices, other_codes] - posterior[row_indices, predicted]).mean() > _MAX_ENCODING_GAIN:
        raise DatagenError(
            f"the classes of model do not appear to be indices into {format_list(labels)}, as in "
            f"sample_arrays(): another encoding has a far lower error; {_REFIT_HINT}"
        )


def _create_model_input(model: Any, inputs: Table, uses_indices: bool) -> "Array | pd.DataFrame":
    if uses_indices:
        columns = [np.where(column.missing_mask, np.nan, column.values) for column in inputs.columns]
        return np.column_stack(columns).astype(np.float32)
    # A copy, because the model may modify its input.
    frame = inputs.to_pandas().copy()
    feature_names = list(getattr(model, "feature_names_in_", frame))
    return frame[feature_names] if set(feature_names) <= set(frame) else frame


def _predict_with_model(
    model: Any, inputs: Table, labels: Sequence[str] | None, uses_indices: bool
) -> tuple[Array, Array | None]:
    """Return the predicted codes or values of `model`, and any probabilities in the order of `labels`."""
    x = _create_model_input(model, inputs, uses_indices)
    predict = getattr(model, "predict", None)
    function = model if callable(model) and predict is None else None
    predict_proba = getattr(model, "predict_proba", function)
    if labels is None and (predict or function):
        values = np.asarray((predict or model)(x), float).ravel()
        if len(values) != len(x) or not np.isfinite(values).all():
            raise DatagenError(f"model must predict one finite number for each of the {len(x)} rows")
        return values, None
    if labels is None or not (predict or predict_proba):
        raise DatagenError(f"model is a {type(model).__name__}; pass a fitted estimator or a function")
    if predict_proba is None:
        return _decode_classes(np.ravel(model.predict(x)), labels, uses_indices), None
    probabilities = _align_probabilities(model, predict_proba(x), len(x), labels, uses_indices)
    if predict is None:
        return probabilities.argmax(axis=1), probabilities
    return _decode_classes(np.ravel(predict(x)), labels, uses_indices), probabilities


def _align_probabilities(
    model: Any, output: Any, row_count: int, labels: Sequence[str], uses_indices: bool
) -> Array:
    """Return `output` with a column for each of `labels`. Models usually sort their classes."""
    candidates = (
        getattr(output, "columns", None),
        getattr(model, "classes_", getattr(model, "classes", None)),
    )
    classes = next((candidate for candidate in candidates if candidate is not None), labels)
    values = np.asarray(output, float)
    if values.ndim == 1:
        values = np.column_stack([1 - values, values])
    if (
        values.shape != (row_count, len(classes))
        or not (values > -1e-9).all()
        or not np.allclose(values.sum(axis=1), 1, atol=1e-4)
    ):
        raise DatagenError(
            f"model must return probabilities of {format_list(map(str, classes))} that sum to 1 in each of "
            f"the {row_count} rows; it returned shape {np.shape(output)}"
        )
    probabilities = np.zeros((row_count, len(labels)))
    probabilities[:, _decode_classes(classes, labels, uses_indices)] = values
    return probabilities
