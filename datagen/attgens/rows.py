"""Batches of rows, on which generators are evaluated."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from datagen.errors import DatagenError, SourceLocation
from datagen.spec.operations import Numbers
from datagen.streams import StreamKey
from datagen.table import Array, get_code_dtype

ArrayKey = str | StreamKey
"""An attribute name, or one of the keys below. Any other key selects a stream of the current column."""
ROW: StreamKey = ("row",)
VALUE: StreamKey = ("value",)
BRANCH: StreamKey = ("branch",)
SHUFFLED: StreamKey = ("shuffled",)


class RowBatch:
    """`size` rows of a sample of `sample_size` rows. Arrays are fetched lazily and cached."""

    def __init__(self, size: int, fetch: Callable[[ArrayKey], Array], sample_size: int | None = None) -> None:
        self.size = size
        self.sample_size = sample_size
        self.arrays: dict[ArrayKey, Array] = {}
        self._fetch = fetch

    def __getitem__(self, key: ArrayKey) -> Array:
        if key not in self.arrays:
            self.arrays[key] = self._fetch(key)
        return self.arrays[key]

    def select(self, indices: Array) -> "RowBatch":
        """Return the batch of the rows at `indices`."""
        return RowBatch(len(indices), lambda key: self[key].take(indices), self.sample_size)

    def with_values(self, values: Mapping[ArrayKey, Array]) -> "RowBatch":
        """Return the same rows, with `values` in place of the arrays of those keys."""
        rows = RowBatch(self.size, self.__getitem__, self.sample_size)
        rows.arrays.update(values)
        return rows

    def group_by_code(self, codes: Array, count: int) -> Iterator[tuple[int, Array]]:
        """Yield each code in `range(count)` that occurs in `codes`, with the indices of its rows."""
        if count <= 6:
            group_indices = (np.flatnonzero(codes == code) for code in range(count))
            yield from ((code, indices) for code, indices in enumerate(group_indices) if len(indices))
            return
        order = np.argsort(codes.astype(get_code_dtype(count), copy=False), kind="stable")
        sizes = np.bincount(codes, minlength=count)
        ends = np.cumsum(sizes)
        for code in np.flatnonzero(sizes).tolist():
            yield code, order[ends[code] - sizes[code] : ends[code]]

    def require(
        self, is_valid: Numbers, format_message: Callable[[int], str], location: SourceLocation
    ) -> None:
        """Raise `RowError` at the first row where `is_valid` is false.

        `format_message` receives the index of that row in this batch.
        """
        if self.size and not np.logical_and.reduce(is_valid, axis=None):
            first_invalid = int(np.argmin(is_valid))
            raise RowError(
                f"in row {int(self[ROW][first_invalid])}, {format_message(first_invalid)}", location
            )


class RowError(DatagenError):
    """An error that is detected only when a particular row is evaluated."""


RowValue = float | Callable[[RowBatch], Array]
"""A constant, or a function that returns one number for each row."""


def evaluate_row_value(value: RowValue, rows: RowBatch) -> Numbers:
    return value(rows) if callable(value) else value


def create_dummy_rows(size: int) -> RowBatch:
    """Return `size` placeholder rows, for a generator that does not depend on the row."""
    return RowBatch(size, lambda key: np.zeros(size, np.int8))


def create_empty_rows() -> RowBatch:
    return create_dummy_rows(0)
