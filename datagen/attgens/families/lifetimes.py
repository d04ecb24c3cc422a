"""Distributions defined by their cumulative hazard function."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import scipy

from datagen.attgens.families.base import ContinuousDistribution, declare_parameter
from datagen.spec.operations import Numbers
from datagen.spec.values import POSITIVE
from datagen.table import Array


class _LifetimeDistribution(ContinuousDistribution):
    @abstractmethod
    def compute_hazard(self, x: Numbers) -> Numbers:
        """Return the cumulative hazard, -log(sf(x))."""

    @abstractmethod
    def invert_hazard(self, hazard: Array) -> Numbers: ...

    def ppf(self, u: Array) -> Numbers:
        return self.invert_hazard(-np.log1p(-u))

    def isf(self, q: Array) -> Numbers:
        return self.invert_hazard(-np.log(q))

    def cdf(self, x: Numbers) -> Numbers:
        return -np.expm1(-self.compute_hazard(x))

    def sf(self, x: Numbers) -> Numbers:
        return np.exp(-self.compute_hazard(x))


@dataclass(frozen=True)
class Exponential(_LifetimeDistribution):
    """The exponential distribution: waiting times."""

    example = 'mean="3"'
    mean: Numbers = declare_parameter("The mean.", POSITIVE, "1")

    def compute_hazard(self, x: Numbers) -> Numbers:
        return np.maximum(x, 0) / self.mean

    def invert_hazard(self, hazard: Array) -> Numbers:
        return hazard * self.mean

    def logpdf(self, x: Array) -> Numbers:
        return np.where(x >= 0, -x / self.mean - np.log(self.mean), -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        return self.mean, np.square(self.mean)


@dataclass(frozen=True)
class Weibull(_LifetimeDistribution):
    """The Weibull distribution: lifetimes."""

    example = 'shape="1.5" scale="10"'
    shape: Numbers = declare_parameter("The shape.", POSITIVE)
    scale: Numbers = declare_parameter("The scale.", POSITIVE, "1")

    def compute_hazard(self, x: Numbers) -> Numbers:
        return np.float_power(np.maximum(x, 0) / self.scale, self.shape)

    def invert_hazard(self, hazard: Array) -> Numbers:
        return self.scale * np.exp(np.log(hazard) / self.shape)

    def logpdf(self, x: Array) -> Numbers:
        kernel = scipy.special.xlogy(self.shape - 1, x / self.scale) - self.compute_hazard(x)
        return np.where(x >= 0, kernel + np.log(self.shape / self.scale), -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        mean = self.scale * scipy.special.gamma(1 + 1 / self.shape)
        return mean, np.square(self.scale) * scipy.special.gamma(1 + 2 / self.shape) - mean**2


@dataclass(frozen=True)
class Pareto(_LifetimeDistribution):
    """The Pareto distribution: a power-law tail, from `scale` upwards."""

    example = 'shape="5" scale="2"'
    shape: Numbers = declare_parameter("The tail's exponent.", POSITIVE)
    scale: Numbers = declare_parameter("The minimum.", POSITIVE, "1")

    def compute_hazard(self, x: Numbers) -> Numbers:
        return self.shape * np.log(np.maximum(x / self.scale, 1))

    def invert_hazard(self, hazard: Array) -> Numbers:
        return self.scale * np.exp(hazard / self.shape)

    def logpdf(self, x: Array) -> Numbers:
        return np.where(x >= self.scale, np.log(self.shape / x) - self.compute_hazard(x), -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        mean = np.where(self.shape > 1, np.divide(self.shape * self.scale, self.shape - 1), np.inf)
        return mean, np.where(self.shape > 2, mean**2 / (self.shape * (self.shape - 2)), np.inf)


FAMILIES = (Exponential, Weibull, Pareto)
