"""Truncation and rounding, of any distribution."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import scipy

from datagen.attgens.families.base import Distribution
from datagen.spec.operations import Numbers
from datagen.streams import MIN_UNIFORM
from datagen.table import Array

MAX_UNIFORM = 1 - 2 * MIN_UNIFORM
_TAIL_PROBABILITY = 1e-12
_MAX_TERMS = 200

_Moments = tuple[Numbers, Numbers]


def round_values(x: Numbers, decimals: int | None) -> Numbers:
    # Adding 0 turns -0 into 0.
    return x if decimals is None else np.round(x, decimals) + 0.0


def truncate_and_round(
    distribution: Distribution, low: Numbers | None, high: Numbers | None, decimals: int | None
) -> Distribution:
    """Return `distribution` truncated to [`low`, `high`], then rounded to `decimals`."""
    if distribution.step:
        decimals = None
    if low is None and high is None:
        return distribution if decimals is None else Rounded(distribution, decimals, -np.inf, np.inf)
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    if decimals is None:
        return Truncated(distribution, low, high)
    minimum, maximum = -_floor_to_grid(-low, decimals), _floor_to_grid(high, decimals)
    # Also truncate the values that would round past a bound: clipping would add their mass to the bound.
    half_step = 0.5 / 10**decimals
    return Rounded(
        Truncated(distribution, np.maximum(low, minimum - half_step), np.minimum(high, maximum + half_step)),
        decimals,
        minimum,
        maximum,
    )


def _floor_to_grid(x: Numbers, decimals: int) -> Numbers:
    nearest = round_values(x, decimals)
    return np.where(nearest <= x, nearest, round_values(nearest - 10.0**-decimals, decimals))


class Truncated(Distribution):
    def __init__(self, base: Distribution, low: Numbers, high: Numbers) -> None:
        self.base, self.low, self.high = base, low, high
        self._range = (np.ceil(low), np.floor(high)) if base.step else (low, high)
        # One ulp lower, so that a point mass on the bound is included.
        below_low = np.nextafter(low, -np.inf)
        has_low, has_high = np.any(np.isfinite(low)), np.any(np.isfinite(high))
        self._cdf_at_low = base.cdf(below_low) if has_low else 0.0
        self._mass = (base.cdf(high) if has_high else 1.0) - self._cdf_at_low
        self._is_upper_tail = np.greater(self._cdf_at_low, 0.999)
        if self._is_upper_tail.any():
            self._sf_at_low = base.sf(below_low)
            self._mass = np.where(
                self._is_upper_tail, self._sf_at_low - (base.sf(high) if has_high else 0.0), self._mass
            )

    @property
    def step(self) -> float:
        return self.base.step

    def check_parameters(self) -> tuple[Numbers, str]:
        is_valid = (self.low < self.high) | (self.step > 0)
        return is_valid & (self._mass > 1e-290), "no probability lies between min and max; move or widen them"

    def ppf(self, u: Array) -> Numbers:
        values: Numbers = 0.0
        if not self._is_upper_tail.size or not self._is_upper_tail.all():
            values = self.base.ppf(np.minimum(self._cdf_at_low + u * self._mass, MAX_UNIFORM))
        if self._is_upper_tail.any():
            values = np.where(self._is_upper_tail, self.base.isf(self._sf_at_low - u * self._mass), values)
        return np.clip(values, *self._range) + 0.0

    def isf(self, q: Array) -> Numbers:
        return self.ppf(np.minimum(1 - q, MAX_UNIFORM))

    def cdf(self, x: Numbers) -> Numbers:
        mass = self.base.cdf(x) - self._cdf_at_low
        if self._is_upper_tail.any():
            mass = np.where(self._is_upper_tail, self._sf_at_low - self.base.sf(x), mass)
        return np.clip(mass / self._mass, 0, 1)

    def sf(self, x: Numbers) -> Numbers:
        return 1 - self.cdf(x)

    def log_probability(self, x: Array, log_width: float) -> Numbers:
        is_in_range = (x >= self.low) & (x <= self.high)
        return np.where(is_in_range, self.base.log_probability(x, log_width) - np.log(self._mass), -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        has_lower_bound = np.isfinite(self.low) | (self.base.cdf(-1e30) == 0)
        is_bounded = has_lower_bound & np.isfinite(self.high)
        integrate = partial(_integrate_moments, self)
        mean, variance = _compute_lattice_moments(self, integrate) if self.step else integrate()
        # A sum is finite even where the tail makes the true moment infinite.
        base_mean, base_variance = self.base.compute_moments()
        return (
            np.where(is_bounded | np.isfinite(base_mean), mean, np.nan),
            np.where(is_bounded | np.isfinite(base_variance), variance, np.inf),
        )


class Rounded(Distribution):
    def __init__(self, base: Distribution, decimals: int, minimum: Numbers, maximum: Numbers) -> None:
        self.base, self.decimals, self.minimum, self.maximum = base, decimals, minimum, maximum

    @property
    def step(self) -> float:
        return 10.0**-self.decimals

    def check_parameters(self) -> tuple[Numbers, str]:
        is_valid, message = self.base.check_parameters()
        return is_valid & (self.minimum <= self.maximum), message

    def ppf(self, u: Array) -> Numbers:
        return np.clip(np.round(self.base.ppf(u), self.decimals), self.minimum, self.maximum) + 0.0

    def isf(self, q: Array) -> Numbers:
        return np.clip(np.round(self.base.isf(q), self.decimals), self.minimum, self.maximum) + 0.0

    def _compute_upper_edge(self, x: Numbers) -> Numbers:
        """Return the largest number that rounds to `x` or less."""
        value = _floor_to_grid(x, self.decimals)
        edge = value + self.step / 2
        return np.where(round_values(edge, self.decimals) > value, np.nextafter(edge, -np.inf), edge)

    def cdf(self, x: Numbers) -> Numbers:
        return self.base.cdf(self._compute_upper_edge(x))

    def sf(self, x: Numbers) -> Numbers:
        return self.base.sf(self._compute_upper_edge(x))

    def log_probability(self, x: Array, log_width: float) -> Numbers:
        mass = self.cdf(x) - self.cdf(x - self.step / 2)
        log_masses = np.log(mass)
        if np.any(is_tiny := mass < 1e-11):
            # The CDF difference suffers cancellation here, so use the density times the step.
            estimate = np.minimum(self.base.log_probability(x, np.log(self.step)), np.log(1e-11))
            log_masses = np.where(is_tiny, estimate, log_masses)
        return np.where(x == round_values(x, self.decimals), log_masses, -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        mean, variance = self.base.compute_moments()
        # Sheppard's correction, which is very close where the grid is fine.
        corrected = mean, variance + self.step**2 / 12
        if np.all(is_fine := variance > (8 * self.step) ** 2):
            return corrected
        summed = _compute_lattice_moments(self, lambda: corrected)
        return np.where(is_fine, corrected[0], summed[0]), np.where(is_fine, corrected[1], summed[1])


def compute_lattice_span(distribution: Distribution, size: int) -> tuple[Array, Array]:
    """Return, for each of `size` rows, the first lattice point and the number of lattice points.

    Tails of probability 1e-12 are excluded.
    """
    tail = np.full(size, _TAIL_PROBABILITY)
    first = distribution.ppf(tail)
    return first, np.rint((distribution.isf(tail) - first) / distribution.step + 1)


def _compute_lattice_moments(distribution: Distribution, fallback: Callable[[], _Moments]) -> _Moments:
    """Return the moments by exact summation, or from `fallback` in rows with too many terms."""
    first, counts = compute_lattice_span(distribution, np.size(distribution.cdf(0.0)))
    is_small = counts <= (_MAX_TERMS if np.ndim(distribution.cdf(0.0)) else 20 * _MAX_TERMS)

    def iter_terms() -> Iterator[tuple[Numbers, Numbers]]:
        cumulative = distribution.cdf(first - distribution.step / 2)
        for index in range(int(counts[is_small].max(initial=0))):
            value = first + index * distribution.step
            previous, cumulative = cumulative, distribution.cdf(value + distribution.step / 4)
            yield value, np.where(index < counts, cumulative - previous, 0)

    summed = _compute_weighted_moments(iter_terms(), first)
    if is_small.all():
        return summed
    mean, variance = fallback()
    return np.where(is_small, summed[0], mean), np.where(is_small, summed[1], variance)


def _integrate_moments(distribution: Distribution) -> _Moments:
    """Return the moments by quadrature of the quantile function over normal scores."""
    shape = np.shape(distribution.cdf(0.0))
    scores = np.linspace(-8, 8, 49 if shape else 641)
    weights = np.exp(-(scores**2) / 2)
    values = (distribution.ppf(np.full(shape or 1, u)) for u in scipy.special.ndtr(scores))
    return _compute_weighted_moments(
        zip(values, weights / weights.sum(), strict=True), distribution.ppf(np.full(shape or 1, 0.5))
    )


def _compute_weighted_moments(terms: Iterable[tuple[Numbers, Numbers]], origin: Numbers) -> _Moments:
    first_moment: Numbers = 0.0
    second_moment: Numbers = 0.0
    for value, weight in terms:
        first_moment, second_moment = (
            first_moment + weight * (value - origin),
            second_moment + weight * (value - origin) ** 2,
        )
    return origin + first_moment, np.maximum(second_moment - first_moment**2, 0)
