"""Affine transformations that remove the unit and the origin of numeric columns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datagen.table import Array

# Sums of up to 2**26 standard scores that are multiples of this are exact in float64.
_STANDARD_SCORE_QUANTUM = 2.0**-26
_GRID_QUANTUM = 2.0**-8
_MIN_RELATIVE_GAP = 2.0**-20
_MAX_MAGNITUDE = 1e30


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps x to (x - origins) / units. A constant column has an infinite unit, so it maps to 0."""

    origins: Array
    units: Array
    quantum: float | None = None
    """If set, results are rounded to its multiples and clipped to the range of float32."""

    def transform(self, values: Array) -> Array:
        """Return the scaled copy of `values`."""
        scaled: Array = values - self.origins
        scaled /= self.units
        if self.quantum:
            return _quantize(scaled, self.quantum).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        return scaled

    def transform_rounded(self, values: Array) -> Array:
        """Return `transform(values)` without its rounding error, which would otherwise break ties."""
        return _quantize(self.transform(values), _STANDARD_SCORE_QUANTUM)

    def inverse_transform(self, scaled: Array) -> Array:
        """Return `scaled` in the original units."""
        return np.asarray(scaled * np.where(np.isinf(self.units), 0, self.units) + self.origins)


def fit_standard_scaling(values: Array) -> Scaling:
    """Return the scaling to mean 0 and standard deviation 1 of each column of `values`, which has no NaN."""
    means, stds = values.mean(axis=0), values.std(axis=0)
    # The rounding error of the mean gives a constant column a small positive standard deviation.
    is_constant = stds <= len(values) * np.finfo(float).eps * abs(means)
    return Scaling(means, np.where(is_constant, np.inf, stds))


def fit_grid_scaling(values: Array) -> Scaling:
    """Return the scaling of each column from its median distinct value, in units of its smallest gap.

    scikit-learn's trees convert to float32 and merge values within 1e-7. Standard scores would not do:
    one outlier would merge all other values. Evenly spaced values become exact integers, so a test value
    that equals a threshold takes the same branch in every unit. `values` has no NaN.
    """
    sorted_values = np.sort(values, axis=0)
    gaps = np.diff(sorted_values, axis=0, prepend=sorted_values[:1])
    ranks, columns = np.cumsum(gaps > 0, axis=0), np.arange(values.shape[1])
    max_ranks = ranks[-1]
    lower, median, upper = (
        sorted_values[(ranks < rank).sum(axis=0), columns]
        for rank in (max_ranks // 4, max_ranks // 2, max_ranks - max_ranks // 4)
    )
    # Smaller gaps are rounding errors, or beyond the precision of float32.
    min_gaps = (upper - lower) * _MIN_RELATIVE_GAP
    units = np.where(gaps > min_gaps, gaps, np.inf).min(axis=0)
    return Scaling(median, np.where(np.isinf(units) & (max_ranks > 0), min_gaps, units), _GRID_QUANTUM)


@dataclass(frozen=True, eq=False)
class StandardGridScaling:
    """Rounded standard scores of grid values: bit-identical in every unit, where values are evenly spaced.

    Rounding errors would decide a linkage's ties, and `lda` would scale them up to variance 1 in a column
    that is constant within each class.
    """

    grid: Scaling
    standard: Scaling

    def transform(self, values: Array) -> Array:
        """Return the scaled copy of `values`."""
        return self.standard.transform_rounded(self.grid.transform(values))


def fit_standard_grid_scaling(values: Array) -> StandardGridScaling:
    """Return the grid scaling of `values`, which has no NaN, followed by the standard scaling."""
    grid = fit_grid_scaling(values)
    return StandardGridScaling(grid, fit_standard_scaling(grid.transform(values)))


ROUNDING_ONLY = Scaling(np.zeros(()), np.ones(()), _STANDARD_SCORE_QUANTUM)
"""For values that a preprocessing step has already scaled."""
AnyScaling = Scaling | StandardGridScaling
SCALINGS: dict[str, Callable[[Array], AnyScaling]] = {
    "scaled": fit_standard_scaling,
    "grid": fit_grid_scaling,
    "scaled_grid": fit_standard_grid_scaling,
}
"""The fitting function for each encoding that scales."""


def _quantize(values: Array, quantum: float) -> Array:
    return np.asarray(np.rint(values / quantum) * quantum)
