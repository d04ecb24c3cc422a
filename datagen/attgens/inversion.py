"""Numerical inversion of a mixture's CDF, which has no closed-form quantile function."""

from collections.abc import Callable

import numpy as np

from datagen.attgens.families.truncation import MAX_UNIFORM
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.lookup import count_below
from datagen.attgens.rows import RowBatch, create_dummy_rows
from datagen.streams import MIN_UNIFORM
from datagen.table import Array

_MAX_SECANT_ITERATIONS = 30


def invert_cdf(
    generator: AttributeGenerator, u: Array, rows: RowBatch, lower_bound: Array, upper_bound: Array
) -> Array:
    """Return the quantiles at `u`, bracketed by `lower_bound` and `upper_bound`.

    Uses regula falsi, and bisection for the rows where that does not converge.
    """
    quantiles = np.empty(len(u))
    active: Array = np.arange(len(u))
    low, high = lower_bound, upper_bound
    low_residual, high_residual = generator.cdf(low, rows) - u, generator.cdf(high, rows) - u
    moved_high = np.zeros(len(u), bool)
    for _ in range(0 if generator.is_integer else _MAX_SECANT_ITERATIONS):
        x = np.where(
            (low_residual < 0) & (high_residual > 0),
            low - low_residual * (high - low) / (high_residual - low_residual),
            low,
        ).clip(low, high)
        residual = generator.cdf(x, rows.select(active)) - u[active]
        quantiles[active] = x
        # The Illinois rule: halve the residual of an endpoint that is retained twice.
        is_high = residual >= 0
        low_residual = np.where(is_high, low_residual / (1 + moved_high), residual)
        high_residual = np.where(is_high, residual, high_residual / (2 - moved_high))
        low, high, moved_high = np.where(is_high, low, x), np.where(is_high, x, high), is_high
        unconverged = np.flatnonzero(
            ~(abs(residual) <= 1e-13 * np.minimum(u, 1 - u)[active] + 2e-16 * u[active])
        )
        active, low, high, low_residual, high_residual, moved_high = (
            array[unconverged] for array in (active, low, high, low_residual, high_residual, moved_high)
        )
        if not len(active):
            return quantiles
    active_rows = rows.select(active)
    quantiles[active] = _bisect_cdf(lambda x: generator.cdf(x, active_rows), u[active], low, high)
    return quantiles


def _bisect_cdf(cdf: Callable[[Array], Array], u: Array, lower_bound: Array, upper_bound: Array) -> Array:
    """Return the smallest float whose CDF reaches `u`. Bisecting by rank finds a point mass exactly."""
    low, high = _to_ordered_bits(lower_bound.view(np.int64)) - 1, _to_ordered_bits(upper_bound.view(np.int64))
    while (is_active := low + 1 < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        is_reached = cdf(_to_ordered_bits(middle).view(np.float64)) >= u
        low, high = (
            np.where(is_active & ~is_reached, middle, low),
            np.where(is_active & is_reached, middle, high),
        )
    return _to_ordered_bits(high).view(np.float64) + 0.0


def _to_ordered_bits(bits: Array) -> Array:
    """Map float bit patterns to integers in the floats' order. The map is its own inverse."""
    return np.where(bits < 0, bits ^ np.int64(2**63 - 1), bits)


def create_point_mass_quantile(
    values: Array, masses: Array, remainder: AttributeGenerator
) -> Callable[[Array], Array]:
    """Return the quantile function of point `masses` at `values`, mixed with a fixed `remainder`.

    An interpolation table cannot span a point mass, so the masses are looked up separately.
    """
    points, point_indices = np.unique(values, return_inverse=True)
    cumulative_masses = np.append(0, np.cumsum(np.bincount(point_indices, masses)))
    remainder_weight = 1 - cumulative_masses[-1]
    remainder_cdf = remainder_weight * remainder.cdf(points, create_dummy_rows(len(points)))
    edges = np.column_stack(
        [remainder_cdf + cumulative_masses[:-1], remainder_cdf + cumulative_masses[1:]]
    ).ravel()

    def quantile(u: Array) -> Array:
        edge_counts = count_below(edges, u)
        quantiles: Array = points.take(edge_counts >> 1, mode="clip")
        remainder_indices = np.flatnonzero(edge_counts & 1 == 0)
        remainder_uniforms = (
            u[remainder_indices] - cumulative_masses.take(edge_counts[remainder_indices] >> 1)
        ) / remainder_weight
        quantiles[remainder_indices] = remainder.quantile(
            remainder_uniforms.clip(MIN_UNIFORM, MAX_UNIFORM), create_dummy_rows(len(remainder_indices))
        )
        return quantiles

    return quantile
