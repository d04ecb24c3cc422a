"""Univariate statistics of each column, computed from one sort of its non-missing values."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.declarations import MeasureValues
from datagen.table import Array, Column

BIN_COUNT = 10
NAN = math.nan


@dataclass(frozen=True)
class Marginal:
    value_count: int
    distinct_count: int
    counts: Array
    """The row count of each label or bin."""
    bin_edges: Array | None = None
    """The maximum of each bin but the last. None for a nominal column, whose other statistics are NaN."""
    mean: float = NAN
    stddev: float = NAN
    skewness: float = NAN
    kurtosis: float = NAN
    minimum: float = NAN
    maximum: float = NAN
    median: float = NAN
    interquartile_range: float = NAN
    median_deviation: float = NAN
    trimmed_mean: float = NAN
    geometric_mean: float = NAN
    harmonic_mean: float = NAN
    outlier_share: float = NAN


@memoize
def compute_marginals(context: FeatureContext) -> list[Marginal]:
    """Return a `Marginal` for each of `context.columns`."""
    return context.map_columns(_compute_marginal, context.columns)


@memoize
def compute_target_marginal(context: FeatureContext) -> Marginal:
    return _compute_marginal(context.require_target())


def get_input_marginals(context: FeatureContext) -> list[Marginal]:
    return compute_marginals(context)[: len(context.require_inputs())]


def get_class_counts(context: FeatureContext) -> Array:
    """Return the row count of each class that occurs."""
    context.require_classes()
    counts = compute_target_marginal(context).counts
    return counts[counts > 0]


def map_attributes(
    context: FeatureContext, get_value: Callable[[Marginal], float], numeric_only: bool = True
) -> MeasureValues:
    """Return `get_value` of each numeric attribute, or of every attribute unless `numeric_only`."""
    pairs = zip(context.inputs, get_input_marginals(context), strict=True)
    values = {
        column.name: get_value(marginal)
        for column, marginal in pairs
        if not numeric_only or column.labels is None
    }
    require_applicable(values, "there are no numeric attributes")
    return MeasureValues(np.array(list(values.values()), float), values.keys)


def discretize(values: Array, marginal: Marginal) -> Array:
    """Return label codes or bin indices, with -1 for a missing value."""
    if marginal.bin_edges is None:
        return values
    codes = np.zeros(len(values), np.int8)
    for edge in marginal.bin_edges:
        codes += values > edge
    codes -= np.isnan(values)
    return codes


def _compute_marginal(column: Column) -> Marginal:
    if column.labels is not None:
        counts = np.bincount(column.values[column.values >= 0], minlength=1)
        return Marginal(int(counts.sum()), int(np.count_nonzero(counts)), counts)
    values = np.sort(column.values)
    values = values[: values.searchsorted(np.inf)]
    count = len(values)
    if not count:
        return Marginal(0, 0, np.zeros(1, np.intp), np.zeros(0))
    is_new_value = values[1:] != values[:-1]
    distinct_count = int(np.count_nonzero(is_new_value)) + 1
    ends = np.flatnonzero(is_new_value) + 1 if distinct_count <= BIN_COUNT else _find_bin_ends(values)
    low, high = float(values[0]), float(values[-1])
    lower_quartile, median, upper_quartile = (
        _compute_quantile(values, probability) for probability in (0.25, 0.5, 0.75)
    )
    fence = 1.5 * (upper_quartile - lower_quartile)
    inlier_count = values.searchsorted(upper_quartile + fence, "right") - values.searchsorted(
        lower_quartile - fence
    )
    trim_count = count // 5
    geometric = harmonic = NAN if low < 0 else 0.0
    if low > 0:
        geometric, harmonic = np.exp(np.log(values).sum() / count), count / (1 / values).sum()
    bounds = np.concatenate(([0], ends, [count]))
    return Marginal(
        count,
        distinct_count,
        bounds[1:] - bounds[:-1],
        values[ends - 1],
        *_compute_moments(values),
        minimum=low,
        maximum=high,
        median=median,
        interquartile_range=upper_quartile - lower_quartile,
        median_deviation=1.4826 * _compute_quantile(np.sort(np.abs(values - median)), 0.5),
        trimmed_mean=values[trim_count : count - trim_count].sum() / (count - 2 * trim_count),
        geometric_mean=geometric,
        harmonic_mean=harmonic,
        outlier_share=float(count - inlier_count) / count,
    )


def _compute_moments(sorted_values: Array) -> tuple[float, float, float, float]:
    """Return the mean, standard deviation, skewness and kurtosis."""
    count, value_range = len(sorted_values), sorted_values[-1] - sorted_values[0]
    if value_range == 0:
        return sorted_values[0], 0.0 if count > 1 else NAN, NAN, NAN
    mean = sorted_values.sum() / count
    # Divided by the range, so that fourth powers neither overflow nor underflow.
    deviations = (sorted_values - mean) / value_range
    squares = deviations * deviations
    second, third, fourth = squares.sum() / count, squares @ deviations / count, squares @ squares / count
    return mean, value_range * np.sqrt(second * count / (count - 1)), third / second**1.5, fourth / second**2


def _find_bin_ends(sorted_values: Array) -> Array:
    """Return the end indices of equal-frequency bins. Ties go to the bin that holds most of them."""
    ideal_ends = np.arange(1, BIN_COUNT) * len(sorted_values) / BIN_COUNT
    boundary_values = sorted_values[ideal_ends.astype(np.intp)]
    tie_starts, tie_ends = (
        sorted_values.searchsorted(boundary_values),
        sorted_values.searchsorted(boundary_values, "right"),
    )
    ends = np.where(ideal_ends - tie_starts <= tie_ends - ideal_ends, tie_starts, tie_ends)
    return np.array(sorted(set(ends.tolist()) - {0, len(sorted_values)}), np.intp)


def _compute_quantile(sorted_values: Array, probability: float) -> float:
    position = probability * (len(sorted_values) - 1)
    below, above = float(sorted_values[math.floor(position)]), float(sorted_values[math.ceil(position)])
    return below + (above - below) * (position % 1)
