"""Summary tables and histograms of attributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.reports.page import Chart, Part
from datagen.reports.plotting import (
    COLOURS,
    FOREGROUND,
    MAX_AXIS_VALUE,
    add_legend,
    create_panels,
    format_date,
    format_label,
    wrap_label,
)
from datagen.spec.limits import Limit
from datagen.table import MISSING_CODE, Array, Column

MAX_PANELS = 20
PANEL_LIMIT = Limit(200, "attributes to plot")
_BIN_COUNT = 24
_MAX_LABELS = 8
_SPARKLINE_CHARACTERS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True, eq=False)
class Histogram:
    column: Column
    bins: Array
    """The codes of the most frequent labels, or the edges of right-closed bins."""
    shares: Array

    @staticmethod
    def from_column(column: Column) -> "Histogram":
        values = column.values[~column.missing_mask]
        if column.labels is not None:
            counts = np.bincount(values, minlength=len(column.labels))
            codes = np.sort(np.argsort(-counts, kind="stable")[:_MAX_LABELS])
            return Histogram(column, codes, counts[codes] / max(len(values), 1))
        sorted_values = np.sort(values[abs(values) < MAX_AXIS_VALUE])
        edges = _compute_bin_edges(sorted_values)
        return Histogram(
            column, edges, np.diff(np.searchsorted(sorted_values, edges, "right")) / max(len(values), 1)
        )

    @property
    def sparkline(self) -> str:
        shares = self.shares
        if len(shares) > _BIN_COUNT // 2:
            shares = np.add.reduceat(shares, range(0, len(shares), 2))
        heights = (
            (shares / (shares.max(initial=0) or 1) * (len(_SPARKLINE_CHARACTERS) - 1)).round().astype(int)
        )
        return "".join(_SPARKLINE_CHARACTERS[height] for height in heights)


def _compute_bin_edges(sorted_values: Array) -> Array:
    if not len(sorted_values):
        return np.array([0.0, 1.0])
    # The tails are trimmed, because outliers would put all other values into one bin.
    low, high = sorted_values[len(sorted_values) // 200], sorted_values[-1 - len(sorted_values) // 200]
    if low == high:
        low, high = sorted_values[0], sorted_values[-1]
    steps = np.diff(sorted_values)
    step = steps[steps > 0].min() if high > low else max(abs(low) / 10, 1.0)
    if high - low > 1000 * step:
        return np.linspace(np.nextafter(low, -np.inf), high, _BIN_COUNT + 1)
    # For rounded values the bin width is a multiple of the rounding step, to avoid aliasing.
    width = np.ceil(((high - low) / step + 1) / _BIN_COUNT) * step
    return np.asarray(low - step / 2 + width * np.arange((high - low + step / 2) // width + 2))


def summarize_columns(columns: Sequence[Column]) -> pd.DataFrame:
    def summarize_column(column: Column) -> dict[str, object]:
        values = column.values[~column.missing_mask]
        row: dict[str, object] = {"attribute": column.name, "type": "date" if column.is_date else "numeric"}
        row |= dict.fromkeys(("mean", "stddev", "min", "median", "max", "commonest"))
        if column.labels is not None:
            row["type"] = f"{len(column.labels)} labels"
            row["commonest"] = (
                truncate_text(column.labels[np.bincount(values).argmax()]) if len(values) else None
            )
        elif len(values):
            with np.errstate(all="ignore"):
                statistics = {"min": values.min(), "median": np.median(values), "max": values.max()}
                statistics |= {} if column.is_date else {"mean": values.mean(), "stddev": values.std()}
            row |= {
                name: format_date(value, np.ptp(values)) if column.is_date else f"{value:.5g}"
                for name, value in statistics.items()
            }
        missing_share = 1 - len(values) / max(len(column.values), 1)
        return row | {"missing": missing_share, "shape": Histogram.from_column(column).sparkline}

    return pd.DataFrame(map(summarize_column, columns))


def select_attributes(names: Sequence[str], patterns: Sequence[str] | None) -> list[str]:
    """Return the `names` that match `patterns`, or the first `MAX_PANELS` if `patterns` is None."""
    if patterns is None:
        return list(names[:MAX_PANELS])
    selected: list[str] = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if not (matched := [name for name in names if name == pattern or fnmatchcase(name, pattern)]):
            raise DatagenError(
                f"no attribute is named '{truncate_text(pattern)}'; {format_suggestion(pattern, names)}"
            )
        selected += matched
    PANEL_LIMIT.check(len(set(selected)))
    return list(dict.fromkeys(selected))


def plot_histograms(
    name: str,
    caption: str,
    columns: Sequence[Column],
    total_count: int,
    get_declared: Callable[[Histogram], Array] | None = None,
) -> list[Part]:
    if not columns:
        return []
    figure, axes = create_panels(len(columns), 4, (1.6, 1.05), left=1.1, bottom=0.6)
    for panel, column in zip(axes, columns, strict=True):
        histogram = Histogram.from_column(column if get_declared else _convert_to_labels(column))
        handles = _draw_histogram(panel, histogram, get_declared(histogram) if get_declared else None)
    if get_declared:
        add_legend(figure, handles, ["sampled", "declared"])
    caption += " Heights are shares of the known values. The outer 1% of numbers is left out, and all but the"
    caption += f" {_MAX_LABELS} commonest labels." + f" These are {len(columns)} of {total_count:,}." * (
        len(columns) < total_count
    )
    return [Chart(name, caption, figure)]


def _convert_to_labels(column: Column) -> Column:
    """Convert a numeric column with few distinct values to labels, so that each value gets a bar."""
    distinct = np.unique(column.values[~column.missing_mask])
    if column.labels is not None or column.is_date or not 0 < len(distinct) <= _MAX_LABELS:
        return column
    codes = np.where(column.missing_mask, MISSING_CODE, np.searchsorted(distinct, column.values))
    return Column(column.name, codes, tuple(f"{value:.6g}" for value in distinct))


def _draw_histogram(axes: Axes, histogram: Histogram, declared: Array | None) -> list[object]:
    column, bins = histogram.column, histogram.bins
    axes.set_title(wrap_label(column.name, 32, 2))
    if column.labels is None:
        axes.set(xlabel="date" if column.is_date else "value", ylabel="share")
    else:
        axes.set_xlabel("share")
    axes.xaxis.set_major_locator(MaxNLocator(3))
    if column.labels is None:
        axes.yaxis.set_major_locator(MaxNLocator(2))
        # Longer numbers would overlap.
        axes.ticklabel_format(axis="x", scilimits=(-3, 5))
        if column.is_date:
            ends = (bins[[0, -2]] + bins[[1, -1]]) / 2
            axes.set_xticks(ends, [format_date(end, np.ptp(bins)).replace(" ", "\n") for end in ends])
        handles: list[object] = [axes.stairs(histogram.shares, bins, fill=True, color=COLOURS[5])]
        return (
            handles
            if declared is None
            else [*handles, axes.stairs(declared, bins, color=FOREGROUND, baseline=None)]
        )
    positions = -np.arange(len(bins))
    axes.set_yticks(positions, [format_label(column.labels[code], 15) for code in bins])
    handles = [axes.barh(positions, histogram.shares, color=COLOURS[5])]
    return (
        handles
        if declared is None
        else [*handles, axes.vlines(declared, positions - 0.4, positions + 0.4, FOREGROUND)]
    )
