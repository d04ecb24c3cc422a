"""Distributions defined by their quantiles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datagen.attgens.families.base import Distribution
from datagen.errors import DatagenError
from datagen.spec.operations import Numbers
from datagen.table import Array


@dataclass(frozen=True, eq=False)
class Empirical(Distribution):
    """Piecewise linear, through evenly spaced quantiles. A repeated quantile is a point mass."""

    example = 'quantiles="0;1;1.5;4;10"'
    quantiles: Array

    @property
    def interval_count(self) -> int:
        return len(self.quantiles) - 1

    def ppf(self, u: Array) -> Numbers:
        position = u * self.interval_count
        index = np.minimum(position.astype(np.intp), self.interval_count - 1)
        return self.quantiles.take(index) + (position - index) * np.diff(self.quantiles).take(index)

    def isf(self, q: Array) -> Numbers:
        return self.ppf(1 - q)

    def _find_interval(self, x: Numbers) -> tuple[Numbers, Numbers]:
        """Return the index and width of the last interval that starts at or below `x`."""
        index = np.clip(np.searchsorted(self.quantiles, x, "right") - 1, 0, self.interval_count - 1)
        return index, np.diff(self.quantiles)[index]

    def cdf(self, x: Numbers) -> Numbers:
        index, width = self._find_interval(x)
        probability = (index + (x - self.quantiles[index]) / width) / self.interval_count
        return np.where(x < self.quantiles[0], 0.0, np.where(x >= self.quantiles[-1], 1.0, probability))

    def sf(self, x: Numbers) -> Numbers:
        return 1 - self.cdf(x)

    def log_probability(self, x: Array, log_width: float) -> Numbers:
        tie_count = (
            np.searchsorted(self.quantiles, x, "right") - np.searchsorted(self.quantiles, x, "left") - 1
        )
        is_in_range = (x >= self.quantiles[0]) & (x <= self.quantiles[-1])
        density = np.where(is_in_range, log_width - np.log(self._find_interval(x)[1]), -np.inf)
        return np.where(tie_count > 0, np.log(tie_count), density) - np.log(self.interval_count)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        midpoints = (self.quantiles[1:] + self.quantiles[:-1]) / 2
        return midpoints.mean(), midpoints.var() + (np.diff(self.quantiles) ** 2).mean() / 12


@dataclass(frozen=True, eq=False)
class WeightedEmpirical(Empirical):
    """Piecewise linear, with a weight for each interval between quantiles. Weight 0 is a gap."""

    weights: Array

    @cached_property
    def _cumulative(self) -> Array:
        totals = np.append(0, np.cumsum(self.weights))
        return np.asarray(totals / totals[-1])

    def ppf(self, u: Array) -> Numbers:
        nonempty = np.flatnonzero(np.diff(self._cumulative))
        index = nonempty.take(np.searchsorted(self._cumulative[nonempty + 1], u), mode="clip")
        fraction = (u - self._cumulative[index]) / np.diff(self._cumulative)[index]
        return self.quantiles[index] + fraction * np.diff(self.quantiles)[index]

    def cdf(self, x: Numbers) -> Numbers:
        index, width = self._find_interval(x)
        fraction = (x - self.quantiles[index]) / np.where(width > 0, width, 1)
        probability = self._cumulative[index] + fraction * np.diff(self._cumulative)[index]
        return np.where(x < self.quantiles[0], 0.0, np.where(x >= self.quantiles[-1], 1.0, probability))

    def log_probability(self, x: Array, log_width: float) -> Numbers:
        first = np.searchsorted(self.quantiles, x, "left")
        last = np.searchsorted(self.quantiles, x, "right") - 1
        mass = self._cumulative.take(last, mode="clip") - self._cumulative.take(first, mode="clip")
        widths = np.diff(self.quantiles)
        # Padded with 0 for x outside the range. At a quantile, the denser adjacent interval applies.
        densities = np.pad(np.diff(self._cumulative) / np.where(widths > 0, widths, np.inf), 1)
        density = np.maximum(densities[first], densities[last + 1])
        return np.where(mass > 0, np.log(mass), log_width + np.log(density))

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        probabilities = np.diff(self._cumulative)
        midpoints = (self.quantiles[1:] + self.quantiles[:-1]) / 2
        mean = probabilities @ midpoints
        return mean, probabilities @ ((midpoints - mean) ** 2 + np.diff(self.quantiles) ** 2 / 12)


def create_empirical(quantiles: Array | None, points: Array | None, weights: Array | None) -> Empirical:
    """Return the distribution with these `quantiles` or `points` (exactly one), and optional `weights`.

    For example, `points` 6 and 12 with `weights` 3 and 1 give 6 with probability .75.
    """
    if quantiles is not None and points is None:
        if weights is None:
            return Empirical(quantiles)
        _validate_weights(weights, len(quantiles) - 1, "intervals between quantiles")
        return WeightedEmpirical(quantiles, weights)
    if points is not None and quantiles is None:
        weights = np.ones(len(points)) if weights is None else weights
        _validate_weights(weights, len(points), "points")
        return WeightedEmpirical(np.repeat(points, 2), np.column_stack([weights, 0 * weights]).ravel()[:-1])
    raise DatagenError('type="empirical" needs exactly one of quantiles and points; add or remove one')


def _validate_weights(weights: Array, expected_count: int, item_name: str) -> None:
    if len(weights) != expected_count:
        raise DatagenError(
            f"there are {len(weights)} weights for {expected_count} {item_name}; give one for each"
        )
    if weights.min() < 0 or not 0 < sum(weights.tolist()) < np.inf:
        raise DatagenError(
            f"weights range from {weights.min():g} to {weights.max():g}; "
            "use non-negative numbers with a positive, finite sum"
        )
