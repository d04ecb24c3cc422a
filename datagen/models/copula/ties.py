"""The ties of a marginal distribution: its only property that affects Spearman correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from datagen.attgens.branching import Mixture
from datagen.attgens.context import CompileContext, SymbolTable, compile_all
from datagen.attgens.element import compile_attgen
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.rows import create_dummy_rows
from datagen.errors import DatagenError, truncate_text
from datagen.spec.nodes import Node, to_xml
from datagen.table import Array

_PROBES = (np.arange(512) + 0.5) / 512
# Ties that remove less than this fraction of the rank variance change a correlation by under half as much.
_NEGLIGIBLE_VARIANCE = 5e-4


@dataclass(frozen=True)
class Ties:
    """The intervals of (0, 1) on which the quantile function is constant."""

    starts: tuple[float, ...] = ()
    ends: tuple[float, ...] = ()

    @cached_property
    def edges(self) -> Array:
        """Each tie's start and end, in ascending order."""
        return np.column_stack([self.starts, self.ends]).ravel()

    @cached_property
    def variance(self) -> float:
        """The variance of the mid-rank, with ranks scaled to (0, 1)."""
        return max(1 - float((np.subtract(self.ends, self.starts) ** 3).sum()), 0.0) / 12

    @property
    def is_constant(self) -> bool:
        return self.variance < 1e-12

    def compute_mid_rank(self, u: Array) -> Array:
        if not self.starts:
            return u
        edge_indices = np.searchsorted(self.edges, u)
        midpoints = (self.edges[edge_indices - 1] + self.edges.take(edge_indices, mode="clip")) / 2
        return np.where(edge_indices % 2, midpoints, u)


def compute_spearman_bound(first: Ties, second: Ties, sign: float) -> float:
    """Return the correlation of the comonotonic (`sign` 1) or countermonotonic (-1) coupling."""
    if first.is_constant or second.is_constant:
        return 0.0
    breakpoints = np.sort(np.concatenate([[0, 1], first.edges, 0.5 + sign * (second.edges - 0.5)]))
    widths = np.diff(breakpoints)
    # Both mid-ranks are linear between breakpoints, so two-point Gaussian quadrature is exact.
    u = breakpoints[:-1] + widths * (0.5 + np.array([[-1], [1]]) / 12**0.5)
    product = (first.compute_mid_rank(u) - 0.5) * (second.compute_mid_rank(0.5 + sign * (u - 0.5)) - 0.5)
    return float(np.clip((product * widths).sum() / 2 / np.sqrt(first.variance * second.variance), -1, 1))


def compute_member_ties(members: Sequence[Node]) -> list[Ties]:
    cache: dict[str, Ties] = {}

    def get_ties(member: Node) -> Ties:
        if (text := to_xml(member.with_attrs(attname=None))) not in cache:
            cache[text] = _compute_ties(compile_marginal(member))
        return cache[text]

    with np.errstate(all="ignore"):
        return compile_all(partial(get_ties, member) for member in members)


class _EmptySymbolTable(SymbolTable):
    def match_pattern(self, pattern: str, excluded: str | None = None) -> list[str]:
        raise self.create_unknown_name_error(pattern)

    def create_unknown_name_error(self, name: str) -> DatagenError:
        if name.lower() in ("nan", "inf", "infinity"):
            return super().create_unknown_name_error(name)
        return DatagenError(
            f"a copula's member cannot depend on '{truncate_text(name)}', "
            "which would change its correlations; "
            f"move it out of the <copula>, or for a parameter write ${{{truncate_text(name)}}}"
        )


def compile_marginal(member: Node) -> AttributeGenerator:
    context = CompileContext(_EmptySymbolTable())
    generator = compile_attgen(member, context)
    if context.dependencies.uses_row:
        raise member.create_error("a copula's member cannot depend on row; move it out of the <copula>")
    return generator


def _find_repeated_values(generator: AttributeGenerator) -> Array:
    # Recursing into the components avoids the mixture's quantile function, which needs root finding.
    if isinstance(generator, Mixture):
        return np.unique(np.concatenate([_find_repeated_values(child) for child in generator.children]))
    quantiles = generator.quantile(_PROBES, create_dummy_rows(len(_PROBES))).astype(np.float64)
    return np.unique(quantiles[1:][quantiles[1:] == quantiles[:-1]])


def _compute_ties(generator: AttributeGenerator) -> Ties:
    if not len(values := _find_repeated_values(generator)):
        return Ties()
    # Evaluate both adjacent floats, because a steep density can also put mass on a single float.
    adjacent_floats = np.nextafter(values[:, None], [-np.inf, np.inf]).ravel()
    edges = np.maximum.accumulate(
        generator.cdf(adjacent_floats, create_dummy_rows(len(adjacent_floats))).clip(0, 1)
    ).round(14)
    starts, ends = edges.reshape(-1, 2)[edges[1::2] > edges[::2]].T
    ties = Ties(tuple(starts.tolist()), tuple(ends.tolist()))
    return ties if 12 * ties.variance < 1 - _NEGLIGIBLE_VARIANCE else Ties()
