"""An adapter for the distributions of `scipy.stats`, which is slow to import and so loaded lazily."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from datagen.attgens.families.base import (
    ContinuousDistribution,
    DiscreteDistribution,
    Distribution,
    interpolate_quantile,
)
from datagen.errors import DatagenError, format_suggestion
from datagen.spec.operations import Numbers
from datagen.table import Array


@cache
def _get_distributions() -> dict[str, Any]:
    from scipy import stats

    base_classes = (stats.rv_continuous, stats.rv_discrete)
    # poisson_binom's one shape is a whole vector, which a list of arguments cannot give.
    return {
        name: member
        for name, member in vars(stats).items()
        if isinstance(member, base_classes) and name != "poisson_binom"
    }


def get_distribution(name: str) -> Any:
    if name not in _get_distributions():
        raise DatagenError(
            f"scipy.stats has no such distribution; {format_suggestion(name, _get_distributions())}"
        )
    return _get_distributions()[name]


def get_argument_defaults(dist: Any) -> dict[str, float | None]:
    shapes: dict[str, float | None] = dict.fromkeys((dist.shapes or "").replace(",", " ").split())
    return shapes | ({"loc": 0.0} if hasattr(dist, "pmf") else {"loc": 0.0, "scale": 1.0})


def adapt_distribution(dist: Any, *arguments: Numbers) -> Distribution:
    return (_DiscreteAdapter if hasattr(dist, "pmf") else _ContinuousAdapter)(dist, arguments)


@dataclass(frozen=True)
class _ScipyAdapter:
    dist: Any
    arguments: tuple[Numbers, ...]

    def check_parameters(self) -> tuple[Numbers, str]:
        is_valid = ~np.isnan(self.dist.support(*self.arguments)[0])
        if hasattr(self.dist, "pmf"):
            is_valid &= self.arguments[-1] % 1 == 0
        return is_valid, f"these args are not valid for {self.dist.name}; see its page in SciPy's manual"

    def cdf(self, x: Numbers) -> Numbers:
        return self.dist.cdf(x, *self.arguments)

    def sf(self, x: Numbers) -> Numbers:
        return self.dist.sf(x, *self.arguments)

    def compute_moments(self) -> tuple[Numbers, Numbers]:
        mean, variance = self.dist.stats(*self.arguments, moments="mv")
        return mean, variance


def _compute_standard_quantile(dist: Any, *shapes_then_u: Numbers) -> Numbers:
    return dist.ppf(shapes_then_u[-1], *shapes_then_u[:-1])


class _ContinuousAdapter(_ScipyAdapter, ContinuousDistribution):
    def ppf(self, u: Array) -> Numbers:
        *shapes, location, scale = self.arguments
        return location + scale * interpolate_quantile(_compute_standard_quantile, u, self.dist, *shapes)

    def isf(self, q: Array) -> Numbers:
        return self.dist.isf(q, *self.arguments)

    def logpdf(self, x: Array) -> Numbers:
        return self.dist.logpdf(x, *self.arguments)


class _DiscreteAdapter(_ScipyAdapter, DiscreteDistribution):
    def get_array_parameters(self) -> dict[str, Array]:
        return {
            str(index): value for index, value in enumerate(self.arguments) if isinstance(value, np.ndarray)
        }

    def select_rows(self, index: Array) -> Self:
        return replace(
            self,
            arguments=tuple(
                argument[index] if np.ndim(argument) else argument for argument in self.arguments
            ),
        )

    def cdf(self, x: Numbers) -> Numbers:
        return super().cdf(np.floor(x))

    def sf(self, x: Numbers) -> Numbers:
        return super().sf(np.floor(x))

    def estimate_quantile(self, u: Array) -> Numbers:
        return self.dist.ppf(u, *self.arguments)

    def logpmf(self, k: Array) -> Numbers:
        return self.dist.logpmf(k, *self.arguments)
