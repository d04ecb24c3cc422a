"""A pseudo-random order of rows and attributes that depends only on the table's content.

Samples, folds and ties follow this order, so reordering rows or columns, or renaming labels, changes no
feature. It is computed by colour refinement: a row's hash is derived from its cells, and a label or column
whose hash is not yet unique is rehashed from its rows.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from datagen.metafeatures.context import FeatureContext, memoize
from datagen.table import Array, Column

_MAX_ROUNDS = 40
_MAX_CELLS_IN_ALL_ROUNDS = 100_000_000


@dataclass(frozen=True)
class CanonicalOrder:
    rows: Array
    inputs: list[int]
    is_stable: bool = True
    """Whether editing one cell moves few rows. False if most rows differ only in their labels."""


class _ColumnHashes:
    """The current hash of one column, and of each of its labels."""

    def __init__(self, column: Column, is_target: bool, numeric_row_hashes: Array) -> None:
        self.values = column.values
        self.label_hashes: Array | None = None
        if column.labels is None:
            cell_hashes = mix_bits(self._get_bits())
            numeric_row_hashes += cell_hashes
        else:
            self.counts = np.roll(
                np.bincount(self.values.astype(np.intp) + 1, minlength=len(column.labels) + 1), -1
            )
            self.label_hashes = mix_bits(self.counts.astype(np.uint64))
            self.label_hashes[-1] = 1  # Code -1, a missing cell.
            cell_hashes = self.label_hashes * self.counts.astype(np.uint64)
        self.initial_hash = self.column_hash = cell_hashes.sum() ^ np.uint64(is_target)

    def _get_bits(self) -> Array:
        # Zero and NaN have several bit patterns each.
        return np.where(np.isnan(self.values), np.inf, self.values + 0.0).view(np.uint64)

    def hash_cells(self) -> Array:
        if self.label_hashes is None:
            return mix_bits(self._get_bits() + self.column_hash)
        return mix_bits(self.label_hashes + self.column_hash).take(self.values)

    def find_tied_label(self) -> int | None:
        """Return the code of a repeated label whose hash is not unique, or None."""
        if self.label_hashes is None:
            return None
        repeated = np.flatnonzero(self.counts > 1)
        by_hash = repeated[np.argsort(self.label_hashes[repeated])]
        tied = by_hash[1:][np.diff(self.label_hashes[by_hash]) == 0]
        return int(tied[0]) if len(tied) else None

    def break_tie(self, is_column_tied: bool) -> None:
        if is_column_tied or self.label_hashes is None:
            self.column_hash ^= np.uint64(1)
        else:
            self.label_hashes[self.find_tied_label()] ^= np.uint64(1)

    def refine(self, row_hashes: Array) -> None:
        cell_hashes = mix_bits(self.hash_cells() + row_hashes)
        self.column_hash = cell_hashes.sum()
        if self.label_hashes is not None:
            np.add.at(self.label_hashes, self.values, cell_hashes)

    def compare_rows(self, first_rows: Array, second_rows: Array) -> Array:
        """Return whether each pair of rows has different values. Singleton labels count as equal."""
        values = self._get_bits() if self.label_hashes is None else self.values
        is_different: Array = values[first_rows] != values[second_rows]
        return (
            is_different
            if self.label_hashes is None
            else is_different & (self.counts[values[first_rows]] > 1)
        )


@memoize
def compute_order(context: FeatureContext) -> CanonicalOrder:
    if context.is_shuffled:
        return CanonicalOrder(np.arange(context.row_count), list(range(len(context.inputs))))
    numeric_row_hashes = np.zeros(context.row_count, np.uint64)
    hashes = [
        _ColumnHashes(column, column is context.target, numeric_row_hashes) for column in context.columns
    ]
    # A row's position depends only on its numeric cells if those are unique, so an edit moves one row.
    sorted_rows = np.argsort(numeric_row_hashes)
    is_group_start = np.append(True, np.diff(numeric_row_hashes[sorted_rows]) != 0)[: context.row_count]
    if not is_group_start.all() or len({column_hashes.column_hash for column_hashes in hashes}) < len(hashes):
        sorted_rows = np.lexsort((_refine_row_hashes(hashes, context.row_count), numeric_row_hashes))
    positions = np.arange(context.row_count)
    duplicate_numbers = positions - np.maximum.accumulate(positions * is_group_start)
    keys = mix_bits(numeric_row_hashes[sorted_rows] + mix_bits(duplicate_numbers.astype(np.uint64)))
    inputs = sorted(
        range(len(context.inputs)), key=lambda index: (hashes[index].initial_hash, hashes[index].column_hash)
    )
    return CanonicalOrder(
        sorted_rows[np.argsort(keys)], inputs, is_stable=2 * int(is_group_start.sum()) > context.row_count
    )


def _refine_row_hashes(hashes: list[_ColumnHashes], row_count: int) -> Array:
    """Return row hashes that are equal only for equal rows."""
    previous_tie_count = -1
    for _ in range(min(_MAX_ROUNDS, 3 + _MAX_CELLS_IN_ALL_ROUNDS // (row_count * len(hashes) + 1))):
        row_hashes = np.zeros(row_count, np.uint64)
        for column in hashes:
            row_hashes += column.hash_cells()
        hash_counts = Counter(column.column_hash for column in hashes)
        tied = [
            column
            for column in hashes
            if hash_counts[column.column_hash] > 1 or column.find_tied_label() is not None
        ]
        if not tied:
            break
        by_hash = np.argsort(row_hashes)
        tie_indices = np.flatnonzero(np.diff(row_hashes[by_hash]) == 0)
        first_rows, second_rows = by_hash[tie_indices], by_hash[tie_indices + 1]
        for column in tied:
            column.refine(row_hashes)
        unresolved = [column for column in tied if column.compare_rows(first_rows, second_rows).any()]
        if not unresolved:
            break
        if len(tie_indices) == previous_tie_count:
            # Refinement has stalled, so the table is symmetric and the tie can be broken arbitrarily.
            selected = min(unresolved, key=lambda column: int(column.column_hash))
            selected.break_tie(sum(column.column_hash == selected.column_hash for column in tied) > 1)
        previous_tie_count = len(tie_indices)
    return row_hashes


def mix_bits(bits: Array) -> Array:
    """Apply SplitMix64's output function to `bits`."""
    mixed = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed
