"""Zipf's law, over all ranks or a range of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datagen.attgens.families.base import DiscreteDistribution, declare_parameter
from datagen.spec.operations import Numbers
from datagen.spec.values import FINITE, NON_NEGATIVE, Domain
from datagen.table import Array

_EXACT_TERMS = 12
# Bernoulli numbers over factorials. The next term is below 1e-13 of the sum.
_CORRECTIONS = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600)


def _integrate_power(exponent: Numbers, low: Numbers, high: Numbers) -> Numbers:
    """Return the integral of x ** -exponent from `low` to `high`."""
    power, log_ratio = 1 - exponent, np.log(high / low)
    return np.where(power == 0, log_ratio, np.power(low, power) * np.expm1(power * log_ratio) / power)


@np.errstate(all="ignore")
def _sum_powers(exponent: Numbers, first: Numbers, last: Numbers) -> Numbers:
    """Return the sum of k ** -exponent from `first` to `last`, by the Euler-Maclaurin formula.

    A difference of zeta functions would diverge at the common exponent 1.
    """

    def compute_correction(x: Numbers) -> Numbers:
        derivative, terms = exponent / x, 0.5
        for order, weight in enumerate(_CORRECTIONS, 1):
            terms = terms + weight * derivative
            derivative = derivative * (exponent + 2 * order - 1) * (exponent + 2 * order) / (x * x)
        return np.where(x < np.inf, np.power(x, -exponent) * terms, 0)

    ranks = (first + offset for offset in range(_EXACT_TERMS))
    head = sum(np.power(rank, -exponent) * (rank <= last) for rank in ranks)
    low, high = first + _EXACT_TERMS, last + 1
    return head + np.where(
        low < high,
        _integrate_power(exponent, low, high) + compute_correction(low) - compute_correction(high),
        0,
    )


@dataclass(frozen=True)
class Zipf(DiscreteDistribution):
    """Ranks 1, 2, 3, ... with probability in proportion to rank ** -exponent."""

    example = 'exponent="3.5"'
    exponent: Numbers = declare_parameter(
        "The power law's exponent: above 1, unless there is a `max`.", NON_NEGATIVE
    )
    min: Numbers = declare_parameter("The first rank.", FINITE, "1")
    max: Numbers = declare_parameter(
        "The last rank.", Domain(lambda x: x >= 1, "1 or more"), implicit_default=np.inf
    )

    @cached_property
    def _first_rank(self) -> Numbers:
        return np.maximum(np.ceil(self.min), 1.0)

    @cached_property
    def _last_rank(self) -> Numbers:
        return np.floor(self.max)

    @cached_property
    def _normaliser(self) -> Numbers:
        return _sum_powers(self.exponent, self._first_rank, self._last_rank)

    def check_parameters(self) -> tuple[Numbers, str]:
        if not np.all(is_finite := self._normaliser < np.inf):
            return is_finite, "an exponent of 1 or less needs a last rank; add max"
        return self._normaliser > 1e-290, "no probability lies between min and max; move or widen them"

    def estimate_quantile(self, u: Array) -> Numbers:
        # The sum above k is close to the integral from k + 1/2.
        power, end, tail = 1 - self.exponent, self._last_rank + 0.5, (1 - u) * self._normaliser
        with np.errstate(all="ignore"):
            edge = np.power(np.maximum(np.power(end, power) - power * tail, 0), np.divide(1, power))
        return np.clip(
            np.ceil(np.where(power == 0, end * np.exp(-tail), edge) - 0.5), self._first_rank, self._last_rank
        )

    def cdf(self, x: Numbers) -> Numbers:
        return 1 - self.sf(x)

    def sf(self, x: Numbers) -> Numbers:
        tail_sum = _sum_powers(self.exponent, np.maximum(np.floor(x) + 1, self._first_rank), self._last_rank)
        return np.where(x < self._last_rank, tail_sum / self._normaliser, 0.0)

    def logpmf(self, k: Array) -> Numbers:
        is_in_range = (k >= self._first_rank) & (k <= self._last_rank)
        return np.where(is_in_range, -self.exponent * np.log(k) - np.log(self._normaliser), -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        mean, second_moment = (
            _sum_powers(self.exponent - power, self._first_rank, self._last_rank) / self._normaliser
            for power in (1, 2)
        )
        return mean, np.where(second_moment < np.inf, np.maximum(second_moment - mean**2, 0), np.inf)


FAMILIES = (Zipf,)
