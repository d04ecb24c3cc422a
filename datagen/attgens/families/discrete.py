"""Distributions on integers."""

from dataclasses import dataclass

import numpy as np
import scipy

from datagen.attgens.families.base import DiscreteDistribution, declare_parameter
from datagen.spec.operations import Numbers
from datagen.spec.values import INTEGER, UNIT_INTERVAL, Domain
from datagen.table import Array

_MEAN_DOMAIN = Domain(lambda x: (x >= 0) & (x <= 1e15), "from 0 to 1e15")
_COUNT_DOMAIN = Domain(lambda x: (x >= 0) & INTEGER.contains(x), "an integer from 0 to 1e15")


def _estimate_cornish_fisher(
    u: Array, mean: Numbers, variance: Numbers, third_over_variance: Numbers
) -> Numbers:
    z = scipy.special.ndtri(u)
    return np.maximum(np.rint(mean + np.sqrt(variance) * z + third_over_variance * (z * z - 1) / 6), 0)


@dataclass(frozen=True)
class Integer(DiscreteDistribution):
    """The discrete uniform distribution on the integers from `min` to `max`, inclusive."""

    example = 'min="1" max="6"'
    uses_lookup_table = False
    min: Numbers = declare_parameter("The minimum.", INTEGER)
    max: Numbers = declare_parameter("The maximum.", INTEGER)

    def check_parameters(self) -> tuple[Numbers, str]:
        return self.min <= self.max, "min must not be above max; swap them"

    @property
    def value_count(self) -> Numbers:
        return self.max - self.min + 1

    def estimate_quantile(self, u: Array) -> Numbers:
        return np.ceil(u * self.value_count) + (self.min - 1)

    def ppf(self, u: Array) -> Numbers:
        return self.estimate_quantile(u)

    def cdf(self, x: Numbers) -> Numbers:
        return np.clip((np.floor(x) - self.min + 1) / self.value_count, 0, 1)

    def sf(self, x: Numbers) -> Numbers:
        return np.clip((self.max - np.floor(x)) / self.value_count, 0, 1)

    def logpmf(self, k: Array) -> Numbers:
        return np.where((k >= self.min) & (k <= self.max), -np.log(self.value_count), -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        return (self.min + self.max) / 2, (self.value_count**2 - 1) / 12


@dataclass(frozen=True)
class Poisson(DiscreteDistribution):
    """The Poisson distribution: counts of events."""

    example = 'mean="2.5"'
    mean: Numbers = declare_parameter("The mean.", _MEAN_DOMAIN)

    def estimate_quantile(self, u: Array) -> Numbers:
        return _estimate_cornish_fisher(u, self.mean, self.mean, 1.0)

    def cdf(self, x: Numbers) -> Numbers:
        return np.where(x < 0, 0.0, scipy.special.gammaincc(np.floor(x) + 1, self.mean))

    def sf(self, x: Numbers) -> Numbers:
        return np.where(x < 0, 1.0, scipy.special.gammainc(np.floor(x) + 1, self.mean))

    def logpmf(self, k: Array) -> Numbers:
        return np.where(
            k >= 0, scipy.special.xlogy(k, self.mean) - self.mean - scipy.special.gammaln(k + 1), -np.inf
        )

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        return self.mean, self.mean


@dataclass(frozen=True)
class Binomial(DiscreteDistribution):
    """The number of successes in independent trials."""

    example = 'trials="12" p=".3"'
    trials: Numbers = declare_parameter("The number of trials.", _COUNT_DOMAIN)
    p: Numbers = declare_parameter("The probability of success in each.", UNIT_INTERVAL)

    def estimate_quantile(self, u: Array) -> Numbers:
        return np.minimum(_estimate_cornish_fisher(u, *self.compute_moments(), 1 - 2 * self.p), self.trials)

    def cdf(self, x: Numbers) -> Numbers:
        k = np.floor(x)
        probability = scipy.special.betainc(self.trials - k, k + 1, 1 - self.p)
        return np.where(k < 0, 0.0, np.where(k >= self.trials, 1.0, probability))

    def sf(self, x: Numbers) -> Numbers:
        k = np.floor(x)
        probability = scipy.special.betainc(k + 1, self.trials - k, self.p)
        return np.where(k < 0, 1.0, np.where(k >= self.trials, 0.0, probability))

    def logpmf(self, k: Array) -> Numbers:
        log_coefficient = -np.log1p(self.trials) - scipy.special.betaln(k + 1, self.trials - k + 1)
        log_kernel = scipy.special.xlogy(k, self.p) + scipy.special.xlog1py(self.trials - k, -self.p)
        return np.where((k >= 0) & (k <= self.trials), log_coefficient + log_kernel, -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        return self.trials * self.p, self.trials * self.p * (1 - self.p)


FAMILIES = (Integer, Poisson, Binomial)
