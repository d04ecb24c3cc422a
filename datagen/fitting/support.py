"""The support of a numeric column: its precision, and the gaps in which no value may be generated."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from datagen.fitting.groups import MIN_GROUP_ROWS
from datagen.table import Array

_MAX_DECIMALS = 8
# A gap is an empty interval for which the adjacent _WINDOW_ROWS rows predict _MIN_EXPECTED_ROWS or more.
# Under a uniform density, that has probability (1 + 30 / 10) ** -10 = 1e-6 per interval and side.
_WINDOW_ROWS = 10
_MIN_EXPECTED_ROWS = 30
_MIN_EXPECTED_ROWS_AT_REPEAT = 8
_MAX_GAPS = 64
_MAX_LISTED_VALUES = 12
_MAX_DISCRETE_VALUES = 2_000
# The fraction of values that occur once estimates the probability of an unseen value (Good-Turing).
_MAX_SINGLETON_FRACTION = 0.1
_MAX_GRID_OCCUPANCY = 0.6
_MIN_POINT_MASS = 0.3
# By chance, this many distinct values share a step of 2 with probability 2 ** -19.
_MIN_GRID_VALUES = 20


@dataclass(frozen=True, eq=False)
class Support:
    """`cuts` split the values into segments. Values are interpolated only within a segment."""

    decimals: int | None
    cuts: Array
    exact_values: Array
    """Values that repeat or belong to a discrete range, so they are never rounded."""
    grid: Array | None = None
    """The permitted values, if all lie on a grid coarser than `decimals`, such as multiples of 50."""


EMPTY_SUPPORT = Support(None, np.empty(0), np.empty(0))


def detect_support(values: Array, required_cuts: Array | None = None) -> Support:
    """Return the support of the non-missing `values`, with a gap at each of `required_cuts` too.

    For example, ages from 20 to 79 and the code -999 give one cut, between -999 and 20.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return EMPTY_SUPPORT
    decimals = _count_decimals(distinct, counts)
    step = 0.0 if decimals is None else 10.0**-decimals
    is_gap = _find_density_gaps(distinct, counts, step)
    is_mode = counts >= max(_MIN_POINT_MASS * counts.sum(), MIN_GROUP_ROWS)
    is_gap |= is_mode[:-1] | is_mode[1:]
    # The whole column, then each segment: discrete values may lie next to a continuous range.
    is_exact = counts > 1
    bounds = [0, *(np.flatnonzero(is_gap) + 1), len(distinct)]
    for start, stop in [(0, len(distinct)), *pairwise(bounds)]:
        if _is_discrete(distinct[start:stop], counts[start:stop], step):
            is_gap[start : stop - 1] = is_exact[start:stop] = True
    if required_cuts is not None:
        indices = np.searchsorted(distinct, required_cuts, "right") - 1
        is_gap[indices[(indices >= 0) & (indices < len(is_gap))]] = True
    isolated = distinct[np.append(True, is_gap) & np.append(is_gap, True) & is_exact]
    # Rounding must not move an isolated value, such as the code -0.5 among integers.
    while decimals is not None and (isolated.round(decimals) != isolated).any():
        decimals = decimals + 1 if decimals < _MAX_DECIMALS else None
    grid = None if decimals is None else _find_grid(distinct, decimals)
    return Support(decimals, compute_midpoints(distinct)[is_gap], distinct[is_exact], grid)


def _find_grid(distinct: Array, decimals: int) -> Array | None:
    """Return the multiples of the common step of `distinct`, thinned to its quantiles if there are many."""
    units = np.round(distinct * 10.0**decimals)
    if len(distinct) < _MIN_GRID_VALUES or abs(units).max() > 2**53:
        return None
    if (step := np.gcd.reduce(np.diff(units).astype(np.int64))) <= 1:
        return None
    if (last_index := (units[-1] - units[0]) // step) < _MAX_DISCRETE_VALUES:
        indices = np.arange(last_index + 1)
    else:
        levels = np.linspace(0, 1, _MAX_DISCRETE_VALUES)
        indices = np.unique(np.quantile((units - units[0]) / step, levels).round())
    return np.asarray(np.round((units[0] + step * indices) / 10.0**decimals, decimals))


def compute_midpoints(distinct: Array) -> Array:
    """Return a cut c with a <= c < b for each adjacent pair (a, b) of the ascending `distinct` values."""
    midpoints = distinct[:-1] / 2 + distinct[1:] / 2
    rounded = np.array([float(f"{midpoint:.12g}") for midpoint in midpoints])
    return np.where((distinct[:-1] < rounded) & (rounded < distinct[1:]), rounded, distinct[:-1])


def _count_decimals(distinct: Array, counts: Array) -> int | None:
    """Return the decimals of 99.5% of the values other than the mode, which may be a sparse column's 0."""
    other_count = counts.sum() - counts.max()
    for decimals in range(_MAX_DECIMALS + 1):
        rounded = distinct.round(decimals)
        if (
            counts[rounded != distinct].sum() <= 0.005 * other_count
            and np.ptp(rounded) >= np.ptp(distinct) / 2
        ):
            return decimals
    return None


def _find_density_gaps(distinct: Array, counts: Array, step: float) -> Array:
    """Return a mask of the intervals between `distinct` values that are too wide for the adjacent density."""
    ordered = np.repeat(distinct, counts)
    upper = np.cumsum(counts)[:-1]
    window = min(_WINDOW_ROWS, len(ordered) // 2)
    padded = np.pad(ordered, window, constant_values=(-np.inf, np.inf))
    span = np.minimum(distinct[:-1] - padded[upper - 1], padded[upper + 2 * window] - distinct[1:])
    empty_width = np.where(np.diff(distinct) > 1.5 * step, np.diff(distinct) - step, 0)
    with np.errstate(all="ignore"):
        expected_rows = np.nan_to_num(empty_width * window / (span + step))
        repeat_count = np.maximum(counts[:-1], counts[1:])
        at_point_mass = np.nan_to_num(empty_width * repeat_count / step) * (repeat_count >= MIN_GROUP_ROWS)
    is_gap = np.maximum(expected_rows, np.nan_to_num(at_point_mass)) >= _MIN_EXPECTED_ROWS
    # A repeated extreme value is probably a code, so less evidence suffices.
    for end in (0, -1):
        is_gap[end] |= counts[end] > 1 and expected_rows[end] >= _MIN_EXPECTED_ROWS_AT_REPEAT
    # Several rare codes, such as -999, -99 and -9, hide each other's gaps from a window of fixed size.
    low, high = np.quantile(ordered, [0.1, 0.9])
    is_gap |= (empty_width > high - low) & (high > low)
    is_gap[np.argsort(-empty_width * is_gap, kind="stable")[_MAX_GAPS:]] = False
    return np.asarray(is_gap)


def _is_discrete(distinct: Array, counts: Array, step: float) -> bool:
    """Return whether values repeat so often that the unseen values between them are probably impossible."""
    if not 1 < len(distinct) <= min(_MAX_DISCRETE_VALUES, counts.sum() / 2):
        return False
    if len(distinct) <= min(_MAX_LISTED_VALUES, counts.sum() / MIN_GROUP_ROWS):
        return True
    # Without the mode, so that a sparse column's zeros do not make its other values discrete.
    if np.count_nonzero(counts == 1) > max(_MAX_SINGLETON_FRACTION * (counts.sum() - counts.max()), 1):
        return False
    # The median spacing, since one outlier empties most of the grid of a dense range.
    return bool(step / np.median(np.diff(distinct)) <= _MAX_GRID_OCCUPANCY)
