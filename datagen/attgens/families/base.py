"""The base classes of distributions, and the declaration of their parameters.

A family's class name, in lower case, is its XML type. Its dataclass fields are its XML attributes, and
its docstring is its entry in the reference.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from datagen.attgens.lookup import QuantileTable, count_below
from datagen.plugins import Plugin
from datagen.spec.literals import format_value
from datagen.spec.operations import Numbers
from datagen.spec.values import FINITE, Domain
from datagen.table import Array


@dataclass(frozen=True)
class ParameterDeclaration:
    """The XML attribute of a distribution's parameter."""

    doc: str
    domain: Domain
    default: str | None
    implicit_default: float | None
    """A default that has no XML representation, such as infinity."""


def declare_parameter(
    doc: str, domain: Domain, default: str | None = None, implicit_default: float | None = None
) -> Any:
    """Return a dataclass field that is a numeric XML attribute of a distribution or concept.

    Parameters
    ----------
    doc : str
        Its description, for the XSD and for error messages.
    domain : Domain
        Its valid values, such as `FINITE` or `POSITIVE` of `datagen.spec.values`.
    default : str, optional
        Its default, as XML text. Without one, it is required.
    implicit_default : float, optional
        A default that has no XML text, such as infinity.

    Returns
    -------
    dataclasses.Field

    Examples
    --------
    >>> scale = declare_parameter("The scale.", POSITIVE, "1")  # doctest: +SKIP
    """
    return field(metadata={"parameter": ParameterDeclaration(doc, domain, default, implicit_default)})


def get_parameter_declarations(component_class: Any) -> dict[str, ParameterDeclaration]:
    """Return the declaration of each field of a dataclass. A plain field is any finite number."""
    return {
        parameter.name: parameter.metadata.get("parameter")
        or ParameterDeclaration(
            "A number.",
            FINITE,
            None if parameter.default is MISSING else format_value(parameter.default),
            None,
        )
        for parameter in fields(component_class)
    }


def check_plugin_class(plugin: Plugin, base: type, reserved_names: Collection[str]) -> None:
    """Raise `DatagenError` unless `plugin` is a concrete dataclass derived from `base`, with valid fields."""
    definition: Any = plugin.definition
    if not (isinstance(definition, type) and issubclass(definition, base)):
        bases = "Concept" if plugin.kind == "concept" else "ContinuousDistribution or DiscreteDistribution"
        raise plugin.create_error(f"is not a {base.__name__}; derive it from datagen.{bases}")
    if missing_names := sorted(getattr(definition, "__abstractmethods__", ())):
        raise plugin.create_error(f"is abstract; define {', '.join(missing_names)}")
    if "__dataclass_fields__" not in vars(definition):
        raise plugin.create_error("is not a dataclass; put @dataclass(frozen=True) directly above the class")
    for name in get_parameter_declarations(definition).keys() & reserved_names:
        raise plugin.create_error(f"has a field '{name}', which is a reserved XML attribute; rename it")


class Distribution(ABC):
    """A distribution, with SciPy's method names. `sf` and `isf` keep upper-tail truncation accurate."""

    example: ClassVar[str] = ""
    """The XML attributes of an example, for the reference and the contract tests."""
    uses_lookup_table: ClassVar[bool] = False
    """With constant parameters, its quantile function uses a much faster table."""

    @property
    def step(self) -> float:
        """The spacing of its values, or 0 if they are not on a lattice."""
        return 0.0

    @abstractmethod
    def ppf(self, u: Array) -> Numbers: ...

    @abstractmethod
    def isf(self, q: Array) -> Numbers: ...

    @abstractmethod
    def cdf(self, x: Numbers) -> Numbers: ...

    @abstractmethod
    def sf(self, x: Numbers) -> Numbers: ...

    @abstractmethod
    def log_probability(self, x: Array, log_width: float) -> Numbers: ...

    @abstractmethod
    def compute_moments(self) -> tuple[Numbers, Numbers]: ...

    def check_parameters(self) -> tuple[Numbers, str]:
        """Return a mask of the rows whose parameters are consistent, and the error for the others."""
        return True, ""


class ContinuousDistribution(Distribution):
    """A distribution with a density. Each parameter is a float, or an array with one value per row."""

    @abstractmethod
    def logpdf(self, x: Array) -> Numbers: ...

    def log_probability(self, x: Array, log_width: float) -> Numbers:
        log_densities = self.logpdf(x) + log_width
        if np.any(is_pole := log_densities == np.inf):
            # At a pole of the density, a non-negligible mass lies within one ulp of x.
            mass = np.minimum(self.cdf(np.nextafter(x, np.inf)), self.sf(np.nextafter(x, -np.inf)))
            log_densities = np.where(is_pole, np.log(mass), log_densities)
        return log_densities


def interpolate_quantile(exact: Callable[..., Numbers], u: Array, *shapes: Numbers) -> Numbers:
    """Return `exact(*shapes, u)`, interpolated from a cached table if all `shapes` are scalars."""
    if any(isinstance(shape, np.ndarray) for shape in shapes):
        return exact(*shapes, u)
    return _get_quantile_table(exact, *shapes)(u)


@lru_cache(maxsize=2**14)
def _get_quantile_table(exact: Callable[..., Numbers], *shapes: float) -> QuantileTable:
    return QuantileTable(lambda u: exact(*shapes, u))


class DiscreteDistribution(Distribution):
    """A distribution on integers. The quantile is a search of the CDF, so all code paths agree exactly."""

    uses_lookup_table: ClassVar[bool] = True

    @property
    def step(self) -> float:
        return 1.0

    @abstractmethod
    def logpmf(self, k: Array) -> Numbers: ...

    @abstractmethod
    def estimate_quantile(self, u: Array) -> Numbers:
        """Return an integer near the quantile at `u`, as the start of the search."""

    def log_probability(self, x: Array, log_width: float) -> Numbers:
        return np.where(x == np.floor(x), self.logpmf(x), -np.inf)

    def get_array_parameters(self) -> dict[str, Array]:
        parameters = {declaration.name: getattr(self, declaration.name) for declaration in fields(self)}  # type: ignore[arg-type]
        return {name: value for name, value in parameters.items() if isinstance(value, np.ndarray)}

    def select_rows(self, index: Array) -> Self:
        return replace(self, **{name: value[index] for name, value in self.get_array_parameters().items()})  # type: ignore[type-var]

    def ppf(self, u: Array) -> Numbers:
        if len(u) < 100 or self.get_array_parameters():
            return self._search_quantile(u)
        # Constant parameters: tabulate the CDF over the range that covers most rows.
        low, high = self._search_quantile(np.array([u.min(), min(u.max(), 0.9999)]))
        if not abs(low) < 2**52:
            return self._search_quantile(u)
        edges = self.cdf(low + np.arange(np.clip(high - low + 1, 1, len(u) // 4)))
        counts = count_below(edges, u)
        values = low + counts.astype(np.float64)
        if len(tail_indices := np.flatnonzero(counts == len(edges))):
            values[tail_indices] = self._search_quantile(u[tail_indices])
        return values

    def _search_quantile(self, u: Array) -> Array:
        return _find_first_integer(
            lambda k, index: self.select_rows(index).cdf(k) >= u[index], self.estimate_quantile(u)
        )

    def isf(self, q: Array) -> Numbers:
        estimate = self.estimate_quantile(np.clip(1 - q, 1e-16, 1 - 1e-16))
        return _find_first_integer(lambda k, index: self.select_rows(index).sf(k) <= q[index], estimate)


def _find_first_integer(predicate: Callable[[Array, Array], Array], estimate: Array) -> Array:
    """Return the smallest integer k for which `predicate(k, indices)` is true.

    Uses exponential search from `estimate`, then bisection.
    """
    high = np.array(estimate, dtype=np.float64)
    low = high - 1
    # From 2**53 up, adjacent integers are not distinct floats, so the estimate is final.
    searchable = np.flatnonzero(abs(high) < 2**53)
    is_too_low = ~predicate(high[searchable], searchable)
    for active, moving_bound, fixed_bound, sign in (
        (searchable[is_too_low], high, low, 1),
        (searchable[~is_too_low], low, high, -1),
    ):
        if sign < 0:
            active = active[predicate(low[active], active)]
        for doubling in range(54):
            if not len(active):
                break
            fixed_bound[active] = moving_bound[active]
            moving_bound[active] += sign * 2.0**doubling
            active = active[predicate(moving_bound[active], active) == (sign < 0)]
    active = searchable[high[searchable] - low[searchable] > 1]
    while len(active):
        middle = np.floor((low[active] + high[active]) / 2)
        is_interior = (low[active] < middle) & (middle < high[active])
        active, middle = active[is_interior], middle[is_interior]
        is_satisfied = predicate(middle, active)
        high[active[is_satisfied]], low[active[~is_satisfied]] = middle[is_satisfied], middle[~is_satisfied]
    return high + 0.0
