"""The standardised meta-feature space in which `cover` and the advice measure distances between datasets."""

from dataclasses import dataclass

import numpy as np

from datagen.table import Array

NEIGHBOUR_COUNT = 5
_OUTLYING_COORDINATE = -5.0
# A smaller subsample has such large radii that a few datasets would cover all of it.
_MIN_SUBSAMPLE_SIZE = 72


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """Maps each feature x to (asinh((x - offset) / unit) - center) / scale.

    asinh keeps a heavy tail from dominating all distances. Unlike a rank, it keeps an outlier outside the
    fitted range.
    """

    offset: Array
    unit: Array
    center: Array
    scale: Array
    missing_coordinate: Array

    @classmethod
    def fit_unit_invariant(cls, values: Array) -> "FeatureSpace":
        """Fit to `values` (datasets x features), with the median as offset and the mean deviation as unit.

        NaN maps to the median if that column of `values` has NaN too, and otherwise to an outlier.
        """
        median = np.nanmedian(values, axis=0)
        deviation = np.nanmean(abs(values - median), axis=0)
        deviation = np.where(deviation > 0, deviation, 0.1 * np.maximum(abs(median), 1))
        std = np.nanstd(np.arcsinh((values - median) / deviation), axis=0)
        missing_coordinate = np.where(np.isnan(values).any(axis=0), 0, _OUTLYING_COORDINATE)
        return cls(median, deviation, np.zeros_like(std), np.where(std > 0, std, 1), missing_coordinate)

    @classmethod
    def fit_native_units(cls, values: Array) -> "FeatureSpace":
        """Fit to `values` (datasets x features), applying asinh to the raw values. NaN maps to the median."""
        compressed = np.ma.masked_invalid(np.arcsinh(values))
        std = compressed.std(axis=0).filled(0)
        median = np.ma.median(compressed, axis=0).filled(0)  # type: ignore[no-untyped-call]
        zeros = np.zeros_like(std)
        return cls(zeros, zeros + 1, median, np.where(std > 1e-12, std, 1), zeros)

    @property
    def medians(self) -> Array:
        """The feature values at the origin."""
        return np.asarray(np.sinh(self.center) * self.unit + self.offset)

    def transform(self, values: Array) -> Array:
        """Return the coordinates of `values`, whose last axis is the features."""
        points = (self._compress(values) - self.center) / self.scale
        return np.asarray(np.nan_to_num(np.where(np.isnan(points), self.missing_coordinate, points)))

    def translate(self, values: Array, shifts: Array) -> Array:
        """Return the feature values whose coordinates are those of `values` plus `shifts`. NaN stays NaN."""
        return np.asarray(np.sinh(self._compress(values) + shifts * self.scale) * self.unit + self.offset)

    def _compress(self, values: Array) -> Array:
        return np.asarray(np.arcsinh((values - self.offset) / self.unit))


def compute_distances(first: Array, second: Array) -> Array:
    from scipy.spatial.distance import cdist

    return np.asarray(cdist(first, second))


def get_subsample_size(reference_size: int, suite_size: int) -> int:
    """Return the size of the reference subsample that a suite of `suite_size` is compared with."""
    return min(reference_size, max(suite_size, _MIN_SUBSAMPLE_SIZE))


def compute_radii(points: Array, suite_size: int | None = None) -> Array:
    """Return each point's 5-nearest-neighbour distance, or its estimate in the subsample for `suite_size`."""
    other_count = len(points) - 1
    rank = round(
        NEIGHBOUR_COUNT * other_count / (get_subsample_size(len(points), suite_size or len(points)) - 1)
    )
    return np.asarray(np.partition(compute_distances(points, points), rank, axis=1)[:, rank])
