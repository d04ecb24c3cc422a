"""The generator of a numeric distribution, with per-row parameters, bounds and rounding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from datagen.attgens.families.base import Distribution
from datagen.attgens.families.truncation import compute_lattice_span, round_values, truncate_and_round
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.rows import BRANCH, RowBatch, RowValue, create_empty_rows, evaluate_row_value
from datagen.errors import DatagenError, SourceLocation
from datagen.spec import limits
from datagen.spec.operations import Numbers
from datagen.table import Array


@dataclass(frozen=True, eq=False)
class NumericGenerator(AttributeGenerator):
    family: Callable[..., Distribution]
    parameters: tuple[RowValue, ...]
    location: SourceLocation
    lower_bounds: tuple[RowValue, ...] = ()
    upper_bounds: tuple[RowValue, ...] = ()
    decimals: int | None = None
    is_integer: bool = False
    attributes_text: str = ""
    """The element's XML attributes, for messages."""

    @cached_property
    def is_fixed(self) -> bool:  # type: ignore[override]
        return not any(map(callable, (*self.parameters, *self.lower_bounds, *self.upper_bounds)))

    @cached_property
    def fixed_distribution(self) -> Distribution:
        return self._create_distribution(create_empty_rows())

    def get_distribution(self, rows: RowBatch) -> Distribution:
        return self.fixed_distribution if self.is_fixed else self._create_distribution(rows)

    def _create_distribution(self, rows: RowBatch) -> Distribution:
        distribution = self._validate(
            self.family(*(evaluate_row_value(value, rows) for value in self.parameters)), rows
        )
        if not (self.lower_bounds or self.upper_bounds or self.decimals is not None):
            return distribution
        low = (
            reduce(np.maximum, (evaluate_row_value(value, rows) for value in self.lower_bounds))
            if self.lower_bounds
            else None
        )
        high = (
            reduce(np.minimum, (evaluate_row_value(value, rows) for value in self.upper_bounds))
            if self.upper_bounds
            else None
        )
        return self._validate(truncate_and_round(distribution, low, high, self.decimals), rows)

    def _validate(self, distribution: Distribution, rows: RowBatch) -> Distribution:
        is_valid, message = distribution.check_parameters()
        if np.ndim(is_valid):
            rows.require(is_valid, lambda _: f"{self.attributes_text}: {message}", self.location)
        elif not is_valid:
            raise DatagenError(f"{self.attributes_text}: {message}", self.location)
        return distribution

    def quantile(self, u: Array, rows: RowBatch) -> Array:
        return np.asarray(self.get_distribution(rows).ppf(u))

    def cdf(self, x: Array, rows: RowBatch) -> Array:
        return np.asarray(self.get_distribution(rows).cdf(x))

    def log_probability(self, x: Array, rows: RowBatch, log_width: float = 0.0) -> Array:
        return np.asarray(self.get_distribution(rows).log_probability(x, log_width))

    def compute_moments(self, rows: RowBatch) -> tuple[Numbers, Numbers]:
        return self.get_distribution(rows).compute_moments()

    def get_atoms(self) -> Array | None:
        if not self.is_fixed or not (step := self.fixed_distribution.step):
            return None
        first, (count,) = compute_lattice_span(self.fixed_distribution, 1)
        if not count <= limits.ITEMS.maximum:
            return None
        return np.asarray(round_values(first + step * np.arange(round(count)), self.decimals))


def fuse_branches(children: Sequence[AttributeGenerator]) -> NumericGenerator | None:
    """Return `children` as one generator that looks up its parameters by `BRANCH`.

    Return None unless all are fixed distributions of one family and fusing them is faster.
    """
    fixed_children = [child for child in children if isinstance(child, NumericGenerator) and child.is_fixed]
    if (
        len(fixed_children) < len(children)
        or len({(child.family, len(child.lower_bounds), len(child.upper_bounds)) for child in fixed_children})
        > 1
    ):
        return None
    first = fixed_children[0]
    # A few separate branches are faster if each has a lookup table or a precomputed CDF at its bounds.
    if len(fixed_children) <= 100 and (
        getattr(first.family, "uses_lookup_table", True) or first.lower_bounds or first.upper_bounds
    ):
        return None

    def create_lookups(per_child: list[tuple[RowValue, ...]]) -> tuple[RowValue, ...]:
        return tuple(_create_branch_lookup(np.array(values)) for values in zip(*per_child, strict=True))

    return replace(
        first,
        parameters=create_lookups([child.parameters for child in fixed_children]),
        lower_bounds=create_lookups([child.lower_bounds for child in fixed_children]),
        upper_bounds=create_lookups([child.upper_bounds for child in fixed_children]),
    )


def _create_branch_lookup(table: Array) -> RowValue:
    return float(table[0]) if (table == table[0]).all() else lambda rows: table.take(rows[BRANCH])
