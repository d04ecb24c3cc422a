"""Generators that dispatch each row to one of their children."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np
from numpy.typing import DTypeLike

from datagen.attgens.derived import Constant
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.inversion import create_point_mass_quantile, invert_cdf
from datagen.attgens.lookup import QuantileTable, count_below
from datagen.attgens.nominal import Categorical
from datagen.attgens.numeric_generator import fuse_branches
from datagen.attgens.probabilities import (
    Probabilities,
    RowProbabilities,
    TableProbabilities,
    normalise,
    sum_in_order,
)
from datagen.attgens.rows import BRANCH, RowBatch, create_dummy_rows, create_empty_rows
from datagen.spec.operations import Numbers
from datagen.table import Array, get_code_dtype


def _compute_child_moments(child: AttributeGenerator, rows: RowBatch, index: Array | slice) -> Array:
    return np.column_stack(
        [np.broadcast_to(moment, rows.size) for moment in child.compute_moments(rows)]
    ).astype(float)


class _BranchingGenerator(AttributeGenerator):
    def __init__(self, children: Sequence[AttributeGenerator]) -> None:
        self.children = tuple(children)
        self.labels = children[0].labels
        self.is_integer = all(child.is_integer for child in children)
        self.quantile_cost = max(child.quantile_cost for child in children)
        self._fused = fuse_branches(children)
        self._value_type = np.float64 if self.labels is None else get_code_dtype(len(self.labels))

    def _dispatch(
        self,
        branch: Array,
        rows: RowBatch,
        evaluate: Callable[[AttributeGenerator, RowBatch, Array | slice], Numbers],
        dtype: DTypeLike,
    ) -> Array:
        """Return, for each row, the result of `evaluate` on the child that `branch` selects."""
        if self._fused:
            return np.asarray(
                evaluate(
                    self._fused, rows.with_values({BRANCH: branch.astype(np.intp, copy=False)}), slice(None)
                )
            )
        results: Array = np.empty(rows.size, dtype)
        for code, index in rows.group_by_code(branch, len(self.children)):
            results[index] = evaluate(self.children[code], rows.select(index), index)
        return results

    def _draw_from_branch(self, branch: Array, rows: RowBatch) -> Array:
        return self._dispatch(
            branch, rows, lambda child, child_rows, _: child.draw(child_rows), self._value_type
        )

    def get_atoms(self) -> Array | None:
        if self.labels is not None:
            return super().get_atoms()
        child_atoms = [atoms for child in self.children if (atoms := child.get_atoms()) is not None]
        return np.unique(np.concatenate(child_atoms)) if len(child_atoms) == len(self.children) else None


class Switch(_BranchingGenerator):
    """The parents' values select the child."""

    def __init__(self, branch: Callable[[RowBatch], Array], children: Sequence[AttributeGenerator]) -> None:
        super().__init__(children)
        self.branch = branch
        self.is_deterministic = all(child.is_deterministic for child in children)

    def draw(self, rows: RowBatch) -> Array:
        return self._draw_from_branch(self.branch(rows), rows)

    def quantile(self, u: Array, rows: RowBatch) -> Array:
        return self._dispatch(
            self.branch(rows),
            rows,
            lambda child, child_rows, i: child.quantile(u[i], child_rows),
            self._value_type,
        )

    def cdf(self, x: Array, rows: RowBatch) -> Array:
        return self._dispatch(
            self.branch(rows), rows, lambda child, child_rows, i: child.cdf(x[i], child_rows), float
        )

    def log_probability(self, x: Array, rows: RowBatch, log_width: float = 0.0) -> Array:
        return self._dispatch(
            self.branch(rows),
            rows,
            lambda child, child_rows, i: child.log_probability(x[i], child_rows, log_width),
            float,
        )

    def compute_moments(self, rows: RowBatch) -> tuple[Numbers, Numbers]:
        mean, variance = self._dispatch(
            self.branch(rows), rows, _compute_child_moments, np.dtype((float, 2))
        ).T
        return mean, variance


def create_switch(
    branch: Callable[[RowBatch], Array], children: Sequence[AttributeGenerator]
) -> AttributeGenerator:
    """Return a `Switch`, or one probability table if all `children` have constant probabilities."""
    tables = [
        child.probabilities.get_matrix(create_empty_rows())[:, 0]
        for child in children
        if isinstance(child, Categorical) and child.is_fixed
    ]
    if len(tables) == len(children) and (labels := children[0].labels):
        return Categorical(TableProbabilities(np.array(tables), branch), labels)
    return Switch(branch, children)


class Mixture(_BranchingGenerator):
    """The child is selected at random, from the column's "choice" stream for this nesting depth."""

    def __init__(
        self, probabilities: Probabilities, children: Sequence[AttributeGenerator], depth: int
    ) -> None:
        super().__init__(children)
        self.probabilities = probabilities
        self.is_fixed = isinstance(probabilities, TableProbabilities) and all(
            child.is_fixed for child in children
        )
        self.quantile_cost = 1 if self.is_fixed else self.quantile_cost + 64 * len(children)
        self._stream_key = ("choice", depth)

    def draw(self, rows: RowBatch) -> Array:
        return self._draw_from_branch(self.probabilities.select_codes(rows[self._stream_key], rows), rows)

    def _evaluate_children(
        self,
        rows: RowBatch,
        evaluate: Callable[[AttributeGenerator, RowBatch, Array | slice], Numbers],
        fill_value: Numbers,
    ) -> Array:
        """Return `evaluate` for each child, and `fill_value` in rows where it has probability 0.

        In those rows the child's parameters may be invalid.
        """
        results = np.full((len(self.children), rows.size, *np.shape(fill_value)), fill_value)
        for result, child, probability in zip(
            results, self.children, self.probabilities.get_matrix(rows), strict=True
        ):
            if probability.all():
                result[:] = evaluate(child, rows, slice(None))
            elif len(index := np.flatnonzero(probability)):
                result[index] = evaluate(child, rows.select(index), index)
        return results

    def cdf(self, x: Array, rows: RowBatch) -> Array:
        child_cdfs = self._evaluate_children(
            rows, lambda child, child_rows, i: child.cdf(x[i], child_rows), 0.0
        )
        return np.asarray(sum_in_order(child_cdfs * self.probabilities.get_matrix(rows)))

    def log_probability(self, x: Array, rows: RowBatch, log_width: float = 0.0) -> Array:
        child_log_probabilities = self._evaluate_children(
            rows, lambda child, child_rows, i: child.log_probability(x[i], child_rows, log_width), -np.inf
        )
        return np.asarray(
            reduce(np.logaddexp, child_log_probabilities + np.log(self.probabilities.get_matrix(rows)))
        )

    def compute_moments(self, rows: RowBatch) -> tuple[Numbers, Numbers]:
        probabilities = self.probabilities.get_matrix(rows)
        means, variances = np.moveaxis(
            self._evaluate_children(rows, _compute_child_moments, (0.0, 0.0)), -1, 0
        )
        mean = sum_in_order(probabilities * means)
        return mean, sum_in_order(probabilities * (variances + (means - mean) ** 2))

    def quantile(self, u: Array, rows: RowBatch) -> Array:
        if self.labels is not None:
            return RowProbabilities(self.compute_label_probabilities).select_codes(u, rows)
        return self._fixed_quantile(u) if self.is_fixed else self._solve_quantile(u, rows)

    def compute_label_probabilities(self, rows: RowBatch) -> Array:
        def compute_child_probabilities(
            child: AttributeGenerator, child_rows: RowBatch, index: Array | slice
        ) -> Array:
            return child.compute_label_probabilities(child_rows).T

        child_probabilities = self._evaluate_children(
            rows, compute_child_probabilities, np.zeros(len(self.labels or ()))
        )
        return np.asarray(
            sum_in_order(child_probabilities * self.probabilities.get_matrix(rows)[:, :, None]).T
        )

    @cached_property
    def _fixed_quantile(self) -> Callable[[Array], Array]:
        if (atoms := self.get_atoms()) is not None:
            edges = self.cdf(atoms, create_dummy_rows(len(atoms)))[:-1]
            return lambda u: atoms.take(count_below(edges, u))
        probabilities = self.probabilities.get_matrix(create_empty_rows())[:, 0]
        is_point = np.array([isinstance(child, Constant) for child in self.children])
        if not is_point.any() or not probabilities[~is_point].any():
            return QuantileTable(lambda u: self._solve_quantile(u, create_dummy_rows(len(u))))
        other_children = [child for child in self.children if not isinstance(child, Constant)]
        remainder = Mixture(
            TableProbabilities(normalise(probabilities[~is_point], are_weights=True)), other_children, 0
        )
        points = np.array([child.value for child in self.children if isinstance(child, Constant)])
        return create_point_mass_quantile(
            points, probabilities[is_point], remainder if len(other_children) > 1 else other_children[0]
        )

    def _solve_quantile(self, u: Array, rows: RowBatch) -> Array:
        child_quantiles = self._evaluate_children(
            rows, lambda child, child_rows, i: child.quantile(u[i], child_rows), np.nan
        )
        return invert_cdf(
            self, u, rows, np.nanmin(child_quantiles, axis=0), np.nanmax(child_quantiles, axis=0)
        )
