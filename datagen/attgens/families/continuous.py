"""Continuous distributions."""

from dataclasses import dataclass

import numpy as np
import scipy

from datagen.attgens.families.base import ContinuousDistribution, declare_parameter, interpolate_quantile
from datagen.spec.operations import Numbers
from datagen.spec.values import FINITE, POSITIVE
from datagen.table import Array

LOG_SQRT_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class Normal(ContinuousDistribution):
    """The normal (Gaussian) distribution."""

    example = 'mean="52" stddev="16"'
    mean: Numbers = declare_parameter("The mean.", FINITE, "0")
    stddev: Numbers = declare_parameter("The standard deviation.", POSITIVE, "1")

    def ppf(self, u: Array) -> Numbers:
        values = scipy.special.ndtri(u)
        values *= self.stddev
        values += self.mean
        return values

    def isf(self, q: Array) -> Numbers:
        return self.mean - self.stddev * scipy.special.ndtri(q)

    def cdf(self, x: Numbers) -> Numbers:
        return scipy.special.ndtr((x - self.mean) / self.stddev)

    def sf(self, x: Numbers) -> Numbers:
        return scipy.special.ndtr((self.mean - x) / self.stddev)

    def logpdf(self, x: Array) -> Numbers:
        return -0.5 * ((x - self.mean) / self.stddev) ** 2 - (np.log(self.stddev) + LOG_SQRT_TWO_PI)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        return self.mean, np.square(self.stddev)


@dataclass(frozen=True)
class Uniform(ContinuousDistribution):
    """The continuous uniform distribution between `min` and `max`."""

    example = 'min="-1" max="3"'
    min: Numbers = declare_parameter("The lower bound.", FINITE, "0")
    max: Numbers = declare_parameter("The upper bound.", FINITE, "1")

    def check_parameters(self) -> tuple[Numbers, str]:
        return self.min < self.max, 'min must be below max; for one value, use type="constant"'

    def ppf(self, u: Array) -> Numbers:
        return self.min + u * (self.max - self.min)

    def isf(self, q: Array) -> Numbers:
        return self.max - q * (self.max - self.min)

    def cdf(self, x: Numbers) -> Numbers:
        return np.clip((x - self.min) / (self.max - self.min), 0, 1)

    def sf(self, x: Numbers) -> Numbers:
        return np.clip((self.max - x) / (self.max - self.min), 0, 1)

    def logpdf(self, x: Array) -> Numbers:
        return np.where((x >= self.min) & (x <= self.max), -np.log(self.max - self.min), -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        return (self.min + self.max) / 2, np.square(self.max - self.min) / 12


@dataclass(frozen=True)
class Lognormal(ContinuousDistribution):
    """A positive, skewed number whose logarithm is normal."""

    example = 'mu="4.6" sigma=".25"'
    mu: Numbers = declare_parameter("The mean of the logarithm.", FINITE, "0")
    sigma: Numbers = declare_parameter("The standard deviation of the logarithm.", POSITIVE, "1")

    def ppf(self, u: Array) -> Numbers:
        return np.exp(Normal(self.mu, self.sigma).ppf(u))

    def isf(self, q: Array) -> Numbers:
        return np.exp(Normal(self.mu, self.sigma).isf(q))

    def cdf(self, x: Numbers) -> Numbers:
        return Normal(self.mu, self.sigma).cdf(np.log(np.maximum(x, 0)))

    def sf(self, x: Numbers) -> Numbers:
        return Normal(self.mu, self.sigma).sf(np.log(np.maximum(x, 0)))

    def logpdf(self, x: Array) -> Numbers:
        return np.where(x > 0, Normal(self.mu, self.sigma).logpdf(np.log(x)) - np.log(x), -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        mean = np.exp(self.mu + np.square(self.sigma) / 2)
        return mean, mean**2 * np.expm1(np.square(self.sigma))


@dataclass(frozen=True)
class Gamma(ContinuousDistribution):
    """The gamma distribution, with mean shape * scale and skewness 2 / sqrt(shape)."""

    example = 'shape="2" scale="40"'
    uses_lookup_table = True
    shape: Numbers = declare_parameter("The shape.", POSITIVE)
    scale: Numbers = declare_parameter("The scale.", POSITIVE, "1")

    def ppf(self, u: Array) -> Numbers:
        return self.scale * interpolate_quantile(scipy.special.gammaincinv, u, self.shape)

    def isf(self, q: Array) -> Numbers:
        return self.scale * scipy.special.gammainccinv(self.shape, q)

    def cdf(self, x: Numbers) -> Numbers:
        return scipy.special.gammainc(self.shape, np.maximum(x, 0) / self.scale)

    def sf(self, x: Numbers) -> Numbers:
        return scipy.special.gammaincc(self.shape, np.maximum(x, 0) / self.scale)

    def logpdf(self, x: Array) -> Numbers:
        z = x / self.scale
        constant = scipy.special.gammaln(self.shape) + np.log(self.scale)
        return np.where(x >= 0, scipy.special.xlogy(self.shape - 1, z) - z - constant, -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        return self.shape * self.scale, self.shape * np.square(self.scale)


@dataclass(frozen=True)
class Beta(ContinuousDistribution):
    """The beta distribution, between 0 and 1, with mean alpha / (alpha + beta)."""

    example = 'alpha="2" beta="5"'
    uses_lookup_table = True
    alpha: Numbers = declare_parameter("The first shape.", POSITIVE)
    beta: Numbers = declare_parameter("The second shape.", POSITIVE)

    def ppf(self, u: Array) -> Numbers:
        return interpolate_quantile(scipy.special.betaincinv, u, self.alpha, self.beta)

    def isf(self, q: Array) -> Numbers:
        return scipy.special.betainccinv(self.alpha, self.beta, q)

    def cdf(self, x: Numbers) -> Numbers:
        return scipy.special.betainc(self.alpha, self.beta, np.clip(x, 0, 1))

    def sf(self, x: Numbers) -> Numbers:
        return scipy.special.betainc(self.beta, self.alpha, 1 - np.clip(x, 0, 1))

    def logpdf(self, x: Array) -> Numbers:
        kernel = scipy.special.xlogy(self.alpha - 1, x) + scipy.special.xlog1py(self.beta - 1, -x)
        return np.where((x >= 0) & (x <= 1), kernel - scipy.special.betaln(self.alpha, self.beta), -np.inf)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        mean = self.alpha / (self.alpha + self.beta)
        return mean, mean * (1 - mean) / (self.alpha + self.beta + 1)


@dataclass(frozen=True)
class Student(ContinuousDistribution):
    """Student's t distribution: symmetric about 0, with heavy tails."""

    example = 'df="5"'
    uses_lookup_table = True
    df: Numbers = declare_parameter("The degrees of freedom.", POSITIVE)

    def ppf(self, u: Array) -> Numbers:
        return interpolate_quantile(scipy.special.stdtrit, u, self.df)

    def isf(self, q: Array) -> Numbers:
        return -scipy.special.stdtrit(self.df, q)

    def cdf(self, x: Numbers) -> Numbers:
        return scipy.special.stdtr(self.df, x)

    def sf(self, x: Numbers) -> Numbers:
        return scipy.special.stdtr(self.df, -x)

    def logpdf(self, x: Array) -> Numbers:
        constant = scipy.special.betaln(0.5, self.df / 2) + 0.5 * np.log(self.df)
        return -(self.df + 1) / 2 * np.log1p(x**2 / self.df) - constant

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        return np.where(self.df > 1, 0, np.nan), np.where(
            self.df > 2, np.divide(self.df, self.df - 2), np.inf
        )


FAMILIES = (Normal, Uniform, Lognormal, Gamma, Beta, Student)
