"""The true posterior of a generated table's rows, computed on demand and shared by all runs on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datagen.engine.dataset import CompiledDataset
from datagen.table import Array, Table
from datagen.truth.cells import InputCells, get_target_labels, match_cells
from datagen.truth.written import get_exact_inference

_MAX_SCORED_ROWS, _MAX_SCORED_EXACT_ROWS = 2000, 50_000


@dataclass(frozen=True, eq=False)
class TruePosterior:
    """The posterior of the rows of `table`: a column for each of `classes`, or the mean and the variance."""

    table: Table
    classes: tuple[str, ...] | None
    load_spec: Callable[[], CompiledDataset | None]
    """Returns the spec of `table`, or None if it has none, or only a bound on its Bayes error is known."""
    scores_all_rows: bool = False

    @cached_property
    def _cells(self) -> InputCells | None:
        spec = self.load_spec()
        if spec is None or not set(get_target_labels(spec) or ()) <= set(self.classes or ()):
            return None
        return match_cells(spec, self.table)

    @cached_property
    def all_rows(self) -> Array | None:
        """The posterior of every row, or None if it is unknown."""
        return self._compute_rows(1)

    @cached_property
    def _stride(self) -> int:
        """The distance between scored rows. It bounds the cost, and the rows still span any drift."""
        if self._cells is None or self.scores_all_rows:
            return 1
        is_exact = get_exact_inference(self._cells.dataset) is not None
        return -(-self.table.row_count // (_MAX_SCORED_EXACT_ROWS if is_exact else _MAX_SCORED_ROWS))

    @cached_property
    def _scored_rows(self) -> Array | None:
        return self.all_rows if self._stride == 1 else self._compute_rows(self._stride)

    def select_scored_rows(self, row_indices: Array) -> tuple[Array, Array] | None:
        """Return the positions in `row_indices` of the rows that are scored, and their posterior."""
        if (posterior := self._scored_rows) is None:
            return None
        positions = np.flatnonzero(row_indices % self._stride == 0)
        return positions, posterior[row_indices[positions] // self._stride]

    def _compute_rows(self, stride: int) -> Array | None:
        if self._cells is None:
            return None
        posterior = self._cells.take(np.arange(0, self.table.row_count, stride)).compute_posterior()
        if not np.isfinite(posterior).all():
            return None
        if self.classes is None:
            return posterior
        aligned = np.zeros((len(posterior), len(self.classes)))
        aligned[:, list(map(self.classes.index, get_target_labels(self._cells.dataset) or ()))] = posterior
        return aligned


def set_drift_span(spec: CompiledDataset, row_count: int) -> CompiledDataset:
    """Return `spec`, with a posterior that marginalises `row` over `row_count` rows."""
    has_drift = any(attribute.uses_row for attribute in spec.model.graph.values())
    return replace(spec, rows=row_count) if has_drift else spec
