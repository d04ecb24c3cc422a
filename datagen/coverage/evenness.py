"""How evenly a suite fills the ranges of features, with no reference."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from datagen.coverage.gaps import compute_span
from datagen.coverage.points import Points
from datagen.errors import DatagenError
from datagen.table import Array

_MAX_BINS = 10

Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class FeatureHistogram:
    """The histogram of one feature."""

    feature: str
    low: float
    high: float
    counts: tuple[int, ...]
    """The number of datasets in each equal-width bin."""
    outside: int
    """The number of datasets outside the range or without a value."""
    evenness: float
    """exp(entropy) / bin count, which is 1 for a uniform histogram."""


@dataclass(frozen=True)
class Evenness:
    features: tuple[FeatureHistogram, ...]
    mean: float
    pairs: float | None
    """The mean evenness of the 2-D histograms of all feature pairs. It is low for correlated features."""

    @property
    def minimum(self) -> float:
        return self.mean if self.pairs is None else min(self.mean, self.pairs)


def compute_evenness(points: Points, ranges: Ranges) -> Evenness:
    """Return the evenness of `points`. A feature absent from `ranges` uses its observed range."""
    bin_count, grid_size = (
        min(max(len(points) // 2, 2), _MAX_BINS),
        min(max(math.isqrt(len(points) // 2), 2), _MAX_BINS),
    )
    histograms, grid_bins = [], []
    for name, values in zip(points.features, points.values.T, strict=True):
        if (span := compute_span(values)) is None:
            raise DatagenError(f"no dataset has a value for '{name}'; choose another feature")
        low, high = ranges.get(name, (span.min, span.max))
        bins = _assign_bins(values, low, high, bin_count)
        counts = tuple(np.bincount(bins[bins >= 0], minlength=bin_count).tolist())
        histograms.append(
            FeatureHistogram(
                name, low, high, counts, int((bins < 0).sum()), _compute_bin_evenness(bins, bin_count)
            )
        )
        grid_bins.append(_assign_bins(values, low, high, grid_size))
    pairs = [
        _compute_bin_evenness(
            np.where((first < 0) | (second < 0), -1, first * grid_size + second), grid_size**2
        )
        for first, second in combinations(grid_bins, 2)
    ]
    mean = float(np.mean([histogram.evenness for histogram in histograms]))
    return Evenness(tuple(histograms), mean, float(np.mean(pairs)) if pairs else None)


def _assign_bins(values: Array, low: float, high: float, bin_count: int) -> Array:
    """Return the bin index of each of `values`, or -1 outside the range from `low` to `high`."""
    is_inside = (values >= low) & (values <= high)
    positions = np.where(is_inside, values - low, 0) / (high - low or 1)
    return np.where(is_inside, np.minimum((positions * bin_count).astype(int), bin_count - 1), -1)


def _compute_bin_evenness(bins: Array, bin_count: int) -> float:
    counts = np.unique(bins[bins >= 0], return_counts=True)[1]
    probabilities = counts / counts.sum()
    return float(np.exp(-(probabilities * np.log(probabilities)).sum()) / bin_count) if len(counts) else 0.0
