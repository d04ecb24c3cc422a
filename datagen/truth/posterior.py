"""The target's posterior in each row, by variable elimination in log space."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import scipy

from datagen.attgens.graph import Attribute
from datagen.attgens.rows import ArrayKey, RowBatch, create_dummy_rows
from datagen.table import Array
from datagen.truth.factor_graph import Factor, FactorGraph, Scope

MAX_STATES = 4096
MAX_COST = 2**15
_BATCH_CELL_COUNT = 2**17
# A density is converted to a mass over this log width, so that any point mass dominates it.
LOG_WIDTH = -2000.0

_Potential = tuple[Scope, Array]
"""A scope and its log potential, with an axis per variable and a final axis for the rows."""


class Posterior:
    """Evaluates a factor graph, with `grid_size` quadrature points per continuous variable."""

    def __init__(self, factor_graph: FactorGraph, grid_size: int = 0) -> None:
        self.factor_graph = factor_graph
        # The trapezoidal rule on normal scores is very accurate for smooth integrands, and tolerates steps.
        # A finer grid also extends further, so that an infinite variance never converges.
        radius = 2.4 + 0.68 * math.log(grid_size or 1)
        scores = np.linspace(-radius, radius, grid_size)
        self._grid, self._log_weights = scipy.special.ndtr(scores), -(scores**2) / 2
        self._cardinalities = {name: len(values) for name, values in factor_graph.atoms.items()}
        self._cardinalities |= dict.fromkeys(factor_graph.continuous, grid_size)
        self.uninformative = {
            factor.attribute.name for factor in factor_graph.factors
        } - factor_graph.unobserved.keys()
        """Observed attributes whose likelihood was constant over the states in every row so far."""

    def _count_states(self, scope: Iterable[str]) -> int:
        return math.prod(self._cardinalities[name] for name in scope)

    @cached_property
    def _elimination_plan(self) -> tuple[list[str], list[int]]:
        """The greedy elimination order (smallest table first), and the size of every table."""
        scopes = {frozenset(factor.scope) for factor in self.factor_graph.factors}
        order: list[str] = []
        table_sizes = [self._count_states(scope) for scope in (*scopes, self.factor_graph.query_scope)]
        if max(table_sizes) > MAX_STATES:
            return order, table_sizes
        neighbours = {name: {name} for name in self._cardinalities}
        for scope in (*scopes, self.factor_graph.query_scope):
            for name in scope:
                neighbours[name].update(scope)
        costs = {
            name: self._count_states(clique)
            for name, clique in neighbours.items()
            if name not in self.factor_graph.query_scope
        }
        while costs and table_sizes[-1] <= MAX_STATES:
            order.append(name := min(costs, key=costs.__getitem__))
            table_sizes.append(costs.pop(name))
            for neighbour in neighbours[name] - {name}:
                neighbours[neighbour] = (neighbours[neighbour] | neighbours[name]) - {name}
                if neighbour in costs:
                    costs[neighbour] = self._count_states(neighbours[neighbour])
        return order, table_sizes

    @cached_property
    def cost(self) -> int:
        """The table cells per row, weighted by the cost of the quantile functions involved."""
        costs = {
            name: self.factor_graph.unobserved[name].generator.quantile_cost
            for name in self.factor_graph.continuous
        }
        scopes = [*(factor.scope for factor in self.factor_graph.factors), self.factor_graph.query_scope]
        return sum(self._elimination_plan[1]) + sum(
            self._count_states(scope) * max([1, *(costs.get(name, 1) for name in scope)]) for scope in scopes
        )

    @property
    def is_feasible(self) -> bool:
        """Whether the cost is within the limits, which are relaxed if the only variable is discrete."""
        return self.cost <= MAX_COST * (
            1 if len(self._cardinalities) > 1 or self.factor_graph.continuous else 1000
        ) and (
            max(self._elimination_plan[1]) <= MAX_STATES
            or set(self._cardinalities) <= {self.factor_graph.target.name} - set(self.factor_graph.continuous)
        )

    def __call__(self, rows: RowBatch) -> Array:
        """Return the class probabilities (classes x rows); for a numeric target, the mean and variance."""
        batch_size = max(_BATCH_CELL_COUNT // max(self._elimination_plan[1]), 16)
        with np.errstate(all="ignore"):
            if rows.size <= batch_size:
                return self._evaluate_batch(rows)
            batches = (
                rows.select(np.arange(start, min(start + batch_size, rows.size)))
                for start in range(0, rows.size, batch_size)
            )
            return np.hstack([self._evaluate_batch(batch) for batch in batches])

    def _evaluate_batch(self, rows: RowBatch) -> Array:
        factor_graph, rows = self.factor_graph, self.factor_graph.augment_rows(rows)
        shape = (self._count_states(factor_graph.query_scope), rows.size)
        log_potential = np.broadcast_to(
            self._eliminate_variables(rows),
            (*(self._cardinalities[name] for name in factor_graph.query_scope), rows.size),
        )
        weights = np.exp(log_potential.reshape(shape) - log_potential.reshape(shape).max(axis=0))
        weights /= _sum_pairwise(weights)
        if factor_graph.target.labels is not None:
            return np.asarray(weights)
        if factor_graph.uses_moments:
            moments = factor_graph.target.generator.compute_moments(
                self._tile_rows(rows, factor_graph.query_scope, factor_graph.target.parents)
            )
        else:
            moments = (
                self._tile_rows(rows, factor_graph.query_scope, [factor_graph.target.name])[
                    factor_graph.target.name
                ],
                0.0,
            )
        means, variances = (np.broadcast_to(moment, shape[0] * shape[1]).reshape(shape) for moment in moments)
        mean = _sum_pairwise(weights * means)
        return np.array([mean, _sum_pairwise(weights * (variances + (means - mean) ** 2))])

    def _eliminate_variables(self, rows: RowBatch) -> Array:
        potentials: dict[Scope, Array] = {
            (name,): self._log_weights[:, None] for name in self.factor_graph.continuous
        }

        def add_potential(scope: Scope, log_potential: Array) -> None:
            potentials[scope] = potentials[scope] + log_potential if scope in potentials else log_potential

        for factor in self.factor_graph.factors:
            add_potential(factor.scope, self._compute_log_potential(factor, rows))
        for name in self._elimination_plan[0]:
            bucket = [(scope, potentials.pop(scope)) for scope in list(potentials) if name in scope]
            scope = tuple(sorted({variable for bucket_scope, _ in bucket for variable in bucket_scope}))
            joint = np.moveaxis(self._multiply_potentials(bucket, scope), scope.index(name), 0)
            maximum = np.maximum(joint.max(axis=0), -1e300)
            add_potential(
                tuple(variable for variable in scope if variable != name),
                maximum + np.log(_sum_pairwise(np.exp(joint - maximum))),
            )
        return self._multiply_potentials(list(potentials.items()), self.factor_graph.query_scope)

    def _multiply_potentials(self, potentials: list[_Potential], scope: Scope) -> Array:
        joint = np.zeros([*(self._cardinalities[name] for name in scope), 1])
        for potential_scope, log_potential in potentials:
            joint = joint + log_potential.reshape(
                [
                    *(self._cardinalities[name] if name in potential_scope else 1 for name in scope),
                    log_potential.shape[-1],
                ]
            )
        return joint

    def _compute_log_potential(self, factor: Factor, rows: RowBatch) -> Array:
        attribute = factor.attribute
        if attribute.labels and factor.scope == (attribute.name,):
            return np.asarray(np.log(attribute.generator.compute_label_probabilities(rows)))
        if not attribute.uses_row and {attribute.name, *attribute.parents} <= self.factor_graph.atoms.keys():
            rows = create_dummy_rows(1)  # The table is identical in every row.
        tiled_rows = self._tile_rows(rows, factor.scope, [attribute.name, *attribute.parents])
        log_potential = compute_log_likelihood(attribute, tiled_rows).reshape(
            self._count_states(factor.scope), rows.size
        )
        if attribute.name in self.uninformative and (abs(log_potential - log_potential[0]) > 1e-9).any():
            self.uninformative.discard(attribute.name)
        return log_potential.reshape([*(self._cardinalities[name] for name in factor.scope), rows.size])

    def _tile_rows(self, rows: RowBatch, scope: Scope, names: Iterable[str]) -> RowBatch:
        """Return `rows` tiled once per state of `scope`, with the unobserved `names` evaluated there."""
        state_count = self._count_states(scope)
        states: Mapping[str, Array] = dict(
            zip(scope, np.indices([self._cardinalities[name] for name in scope]), strict=True)
        )

        def tile_column(slot: ArrayKey) -> Array:
            return np.tile(rows[slot], state_count)

        tiled_rows, state_rows = (
            RowBatch(state_count * rows.size, tile_column),
            create_dummy_rows(state_count),
        )
        for attribute in self.factor_graph.get_unobserved_ancestors(names):
            # Row-independent values are computed once per state.
            is_discrete = attribute.name in self.factor_graph.atoms
            is_row_independent = is_discrete or (
                not attribute.uses_row and set(attribute.parents) <= state_rows.arrays.keys()
            )
            if is_discrete:
                values = self.factor_graph.atoms[attribute.name][states[attribute.name].ravel()]
            elif attribute.name in states:
                uniforms = np.repeat(
                    self._grid[states[attribute.name]], 1 if is_row_independent else rows.size
                )
                values = attribute.generator.quantile(
                    uniforms, state_rows if is_row_independent else tiled_rows
                )
            else:
                values = attribute.generator.draw(state_rows if is_row_independent else tiled_rows)
            if is_row_independent:
                state_rows.arrays[attribute.name] = values
            tiled_rows.arrays[attribute.name] = np.repeat(values, rows.size) if is_row_independent else values
        return tiled_rows

    def covers_likelihoods(self, rows: RowBatch) -> bool:
        """Return whether the grid approaches each factor's sampled likelihood; a sharp peak prevents it."""
        with np.errstate(all="ignore"):
            rows = self.factor_graph.augment_rows(rows)
            return all(
                (
                    self._compute_log_potential(factor, rows).max(axis=tuple(range(len(factor.scope))))
                    > compute_log_likelihood(factor.attribute, rows) - 200
                ).all()
                for factor in self.factor_graph.factors
            )


def compute_log_likelihood(attribute: Attribute, rows: RowBatch) -> Array:
    return attribute.generator.log_probability(rows[attribute.name], rows, LOG_WIDTH)


def _sum_pairwise(terms: Array) -> Array:
    """Sum pairwise along the first axis, in an order that is independent of the row count."""
    while len(terms) > 1:
        half = len(terms) // 2
        partial_sums = terms[:half] + terms[half : 2 * half]
        if len(terms) % 2:
            partial_sums[0] += terms[-1]
        terms = partial_sums
    return np.array(terms[0])
