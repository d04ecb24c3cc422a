"""A sample as NumPy arrays, optionally with each row's posterior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from datagen.attgens.graph import Block
from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError
from datagen.table import Array, Column, Table
from datagen.truth.table import compute_truth_table
from datagen.truth.written import compute_block_posterior


@dataclass(frozen=True, eq=False)
class Arrays:
    """One sample of a dataset. It unpacks as `X, y`.

    Attributes
    ----------
    name : str
        The dataset's name.
    X : ndarray
        Rows x attributes, as float32. A nominal value is its label's index, and a missing value is NaN.
    y : ndarray or None
        Class indices as int64, with -1 for missing; in regression float32. None without a target.
    is_nominal : ndarray
        One boolean for each column of `X`.
    feature_names : list of str
        One name for each column of `X`.
    class_names : list of str or None
        The label of each class index.
    probabilities : ndarray or None
        With `truth` in classification: P(y | x), as rows x classes.
    mean, stddev : ndarray or None
        With `truth` in regression: the moments of y given x.

    Examples
    --------
    >>> X, y = datagen.load("specs/first.xml").sample_arrays(rows=100)
    """

    name: str
    X: Array
    y: Array | None
    is_nominal: Array
    feature_names: list[str]
    class_names: list[str] | None = None
    probabilities: Array | None = None
    mean: Array | None = None
    stddev: Array | None = None

    def __iter__(self) -> Iterator[Array | None]:
        return iter((self.X, self.y))


def sample_arrays(
    dataset: CompiledDataset, rows: int | None = None, sample: int = 0, truth: bool = False
) -> Arrays:
    """Return the rows of `dataset.sample_table(rows, sample)`; with `truth`, also their posterior."""
    model, row_count = dataset.model, dataset.resolve_row_count(rows)
    if truth and model.target is None:
        raise DatagenError("truth=True needs a target; add a <concept>, or set target on <dataset>")
    labels = None if model.target is None else model.outputs[-1].clean.labels

    def create_table(block: Block) -> Table:
        table = model.create_table(block)
        if not truth:
            return table
        if labels:
            posterior = tuple(map(Column, labels, compute_block_posterior(dataset, block)))
        else:
            posterior = compute_truth_table(dataset, block).columns[1:3]
        return replace(table, columns=table.columns + posterior)

    columns = dataset.sample_range(create_table, range(row_count), row_count, sample, 1).columns
    feature_count = len(model.outputs) - (model.target is not None)
    features = columns[:feature_count]
    arrays = Arrays(
        model.name,
        _stack_as_float32(features, row_count),
        None,
        np.array([column.labels is not None for column in features], bool),
        [column.name for column in features],
    )
    if model.target is None:
        return arrays
    target, estimates = columns[feature_count], [column.values for column in columns[feature_count + 1 :]]
    if labels is None:
        mean, stddev = estimates or (None, None)
        return replace(arrays, y=_stack_as_float32((target,), row_count)[:, 0], mean=mean, stddev=stddev)
    return replace(
        arrays,
        y=target.values.astype(np.int64),
        class_names=list(labels),
        probabilities=np.column_stack(estimates) if truth else None,
    )


def _stack_as_float32(columns: tuple[Column, ...], row_count: int) -> Array:
    matrix = np.empty((len(columns), row_count), np.float32)
    with np.errstate(over="ignore"):
        for values, column in zip(matrix, columns, strict=True):
            values[:] = column.values
            if column.labels is not None:
                values[column.missing_mask] = np.nan
    if (has_overflow := np.isinf(matrix).any(axis=1)).any():
        name = columns[int(has_overflow.argmax())].name
        raise DatagenError(f"attribute '{name}' has values beyond the range of float32; set its min and max")
    return np.ascontiguousarray(matrix.T)
