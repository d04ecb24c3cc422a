"""Categorical probabilities: of an attribute's labels, or of a mixture's children."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datagen.attgens.lookup import count_below
from datagen.attgens.rows import RowBatch, RowValue, evaluate_row_value
from datagen.errors import DatagenError, SourceLocation
from datagen.spec.operations import Numbers
from datagen.table import Array, get_code_dtype

# The 1e-12 accepts sums such as .995, which have no exact floating-point representation.
_SUM_TOLERANCE = 0.005 + 1e-12


class Probabilities(ABC):
    @abstractmethod
    def get_matrix(self, rows: RowBatch) -> Array:
        """Return the probabilities as categories x rows, or categories x 1 if they are constant."""

    def select_codes(self, u: Array, rows: RowBatch) -> Array:
        """Return the category of each row: the quantile at `u`."""
        probabilities = self.get_matrix(rows)
        codes = np.zeros(rows.size, get_code_dtype(len(probabilities)))
        # Scaling u by the same sum means that a last category of probability 0 is never selected.
        cumulative = list(_compute_cumulative_sums(probabilities))
        scaled = u * cumulative.pop()
        for edge in cumulative:
            codes += scaled > edge
        return codes

    def get_by_code(self, codes: Array, rows: RowBatch) -> Array:
        """Return each row's probability of its category in `codes`."""
        probabilities = self.get_matrix(rows)
        return np.take_along_axis(
            np.broadcast_to(probabilities, (len(probabilities), rows.size)), codes[None], 0
        ).ravel()


def _compute_cumulative_sums(terms: Sequence[Numbers] | Array) -> list[Numbers]:
    """Return the cumulative sums, added sequentially: NumPy's order depends on the array's shape."""
    sums = [terms[0]]
    for term in terms[1:]:
        sums.append(sums[-1] + term)
    return sums


def sum_in_order(terms: Sequence[Numbers] | Array) -> Numbers:
    return _compute_cumulative_sums(terms)[-1]


@dataclass(frozen=True, eq=False)
class TableProbabilities(Probabilities):
    """Constant probabilities. With `branch`, `table` has one row of them for each branch."""

    table: Array
    branch: Callable[[RowBatch], Array] | None = None

    @cached_property
    def _edges(self) -> Array:
        cumulative = np.cumsum(self.table, axis=-1)
        return np.ascontiguousarray(cumulative[..., :-1] / cumulative[..., -1:])

    def get_matrix(self, rows: RowBatch) -> Array:
        return self.table[:, None] if self.branch is None else self.table.T.take(self.branch(rows), axis=1)

    def select_codes(self, u: Array, rows: RowBatch) -> Array:
        return count_below(self._edges, u, self.branch(rows) if self.branch else None)

    def get_by_code(self, codes: Array, rows: RowBatch) -> Array:
        return self.table.take(
            codes if self.branch is None else self.branch(rows) * self.table.shape[1] + codes
        )


@dataclass(frozen=True, eq=False)
class RowProbabilities(Probabilities):
    compute: Callable[[RowBatch], Array]

    def get_matrix(self, rows: RowBatch) -> Array:
        return self.compute(rows)


def _is_valid_sum(sums: Numbers, are_weights: bool) -> Numbers:
    return (sums > 0) & (sums < np.inf) if are_weights else abs(sums - 1) <= _SUM_TOLERANCE


def _format_sum_error(total: float, are_weights: bool) -> str:
    if are_weights:
        return f"the weights sum to {total:.6g}; make the sum finite and above 0"
    return f"the probabilities sum to {total:.6g}; make them sum to 1"


def normalise(probabilities: Sequence[float] | Array, are_weights: bool = False) -> Array:
    total = float(np.sum(probabilities))
    if not _is_valid_sum(total, are_weights):
        raise DatagenError(_format_sum_error(total, are_weights))
    return np.array(np.divide(probabilities, total))


def create_probabilities(
    row_values: Sequence[RowValue], are_weights: bool, location: SourceLocation
) -> Probabilities:
    """Return normalised probabilities: a table if all `row_values` are constant, else per row."""
    constants = [value for value in row_values if not callable(value)]
    if len(constants) == len(row_values):
        return TableProbabilities(normalise(constants, are_weights))

    def compute(rows: RowBatch) -> Array:
        probabilities = np.empty((len(row_values), rows.size))
        for row, value in zip(probabilities, row_values, strict=True):
            row[:] = evaluate_row_value(value, rows)
        sums = sum_in_order(probabilities)
        rows.require(
            _is_valid_sum(sums, are_weights), lambda i: _format_sum_error(sums[i], are_weights), location
        )
        probabilities /= sums
        return probabilities

    return RowProbabilities(compute)
