"""The interface shared by leaf generators and combinators, so that any of them can be nested."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datagen.attgens.rows import VALUE, RowBatch
from datagen.spec.operations import Numbers
from datagen.table import Array


class AttributeGenerator(ABC):
    """An attribute's distribution given its parents. Nominal values are indices into `labels`."""

    labels: tuple[str, ...] | None = None
    is_integer = False
    """Every value is an integer."""
    is_fixed = False
    """The distribution is the same in every row."""
    is_deterministic = False
    """The value is a function of the parents."""
    quantile_cost = 1
    """The approximate cost of one quantile, in CDF evaluations."""

    def draw(self, rows: RowBatch) -> Array:
        return self.quantile(rows[VALUE], rows)

    @abstractmethod
    def quantile(self, u: Array, rows: RowBatch) -> Array: ...

    @abstractmethod
    def cdf(self, x: Array, rows: RowBatch) -> Array: ...

    @abstractmethod
    def log_probability(self, x: Array, rows: RowBatch, log_width: float = 0.0) -> Array:
        """Return log(point mass at `x` + density at `x` * exp(`log_width`)).

        The default equals SciPy's logpmf or logpdf. As the width tends to 0, any mass dominates any density.
        """

    @abstractmethod
    def compute_moments(self, rows: RowBatch) -> tuple[Numbers, Numbers]:
        """Return the mean and variance, each NaN or infinite where it does not exist."""

    def compute_label_probabilities(self, rows: RowBatch) -> Array:
        """Return the probabilities as labels x rows, or labels x 1 if they are constant."""
        codes = range(len(self.labels or ()))
        return np.exp([self.log_probability(np.full(rows.size, code), rows) for code in codes])

    def get_atoms(self) -> Array | None:
        """Return the sorted support, up to a mass of 1e-12 in any row; None if it is not enumerable."""
        return None if self.labels is None else np.arange(len(self.labels))


@dataclass(frozen=True, eq=False)
class DeterministicGenerator(AttributeGenerator):
    """A function of other attributes."""

    compute: Callable[[RowBatch], Array]
    labels: tuple[str, ...] | None = None
    is_integer: bool = False
    is_deterministic = True

    def draw(self, rows: RowBatch) -> Array:
        return self.compute(rows)

    def quantile(self, u: Array, rows: RowBatch) -> Array:
        return self.compute(rows)

    def cdf(self, x: Array, rows: RowBatch) -> Array:
        return (x >= self.compute(rows)).astype(np.float64)

    def log_probability(self, x: Array, rows: RowBatch, log_width: float = 0.0) -> Array:
        return np.where(x == self.compute(rows), 0.0, -np.inf)

    def compute_moments(self, rows: RowBatch) -> tuple[Numbers, Numbers]:
        return self.compute(rows), 0.0

    def compute_label_probabilities(self, rows: RowBatch) -> Array:
        return np.asarray(self.compute(rows) == np.arange(len(self.labels or ()))[:, None], np.float64)
