"""A scatter plot of the target over the two most predictive attributes."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from datagen.reports.page import Chart
from datagen.reports.plotting import (
    COLOURS,
    GREY,
    MAX_AXIS_VALUE,
    MILLISECONDS_PER_DAY,
    add_legend,
    create_panels,
    format_date,
    format_label,
    set_category_ticks,
    wrap_label,
)
from datagen.streams import RandomStream
from datagen.table import Array, Column, Table

_MAX_POINTS = 1500
_MAX_CANDIDATES = 30
_BIN_COUNT = 4
_MAX_TICKS = 20


def plot_target(table: Table, names: Sequence[str]) -> list[Chart]:
    """Plot the target over the best pair among the first `_MAX_CANDIDATES` of `names`, if there is one."""
    if table.target is None or len(names) < 2 or table.get_column(table.target).missing_mask.all():
        return []
    labelled_rows = np.flatnonzero(~table.get_column(table.target).missing_mask)
    rows = labelled_rows[RandomStream("scatter").draw_permutation(len(labelled_rows))[:_MAX_POINTS]]
    target, *inputs = (
        Table(tuple(map(table.get_column, [table.target, *names[:_MAX_CANDIDATES]]))).take(rows).columns
    )
    target_bins, bins = _discretize(target), {column: _discretize(column) for column in inputs}
    x, y = max(
        combinations(inputs, 2), key=lambda pair: _score_pair(bins[pair[0]], bins[pair[1]], target_bins)
    )
    figure, (axes,) = create_panels(1, 1, (4.6, 3.4), left=1.0)
    x_values, y_values = _configure_axis(x, axes.xaxis), _configure_axis(y, axes.yaxis)
    if target.labels is None:
        points = axes.scatter(x_values, y_values, 8, target.values, linewidths=0, rasterized=True)
        colour_bar = figure.colorbar(points, label=format_label(target.name))
        if target.is_date:
            _set_date_ticks(target, colour_bar.ax.yaxis)
    else:
        frequent_codes = np.sort(np.argsort(-np.bincount(target.values), kind="stable")[: len(COLOURS)])
        colours = dict(zip(frequent_codes.tolist(), COLOURS, strict=False))
        axes.scatter(
            x_values,
            y_values,
            8,
            [colours.get(target_code, GREY) for target_code in target.values],
            linewidths=0,
            rasterized=True,
        )
        handles = [axes.plot([], [], "o", color=colour)[0] for colour in colours.values()]
        add_legend(figure, handles, [target.labels[code] for code in colours])
    caption = f"{target.name} over the most predictive pair of attributes"
    caption += (
        f" among the first {_MAX_CANDIDATES}" * (len(names) > _MAX_CANDIDATES)
        + f", in {len(target_bins):,} rows."
    )
    return [Chart("target", caption, figure)]


def _discretize(column: Column) -> Array:
    if column.labels is not None:
        return np.asarray(np.unique(column.values, return_inverse=True)[1])
    sorted_values = np.sort(column.values)
    return np.searchsorted(
        sorted_values[len(sorted_values) * np.arange(1, _BIN_COUNT) // _BIN_COUNT], column.values
    )


def _score_pair(first: Array, second: Array, target_bins: Array) -> float:
    """Return the expected leave-one-out hits of predicting from another row in the same pair of bins.

    An identifier scores 0, because each of its bins has one row.
    """
    cells = first * (second.max(initial=0) + 1) + second
    _, cell, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    _, pair, pair_counts = np.unique(
        cell * len(target_bins) + target_bins, return_inverse=True, return_counts=True
    )
    return float(((pair_counts[pair] - 1) / np.maximum(sizes[cell] - 1, 1)).sum())


def _set_date_ticks(column: Column, axis: Axis) -> None:
    if not len(values := column.values[~column.missing_mask]):
        return
    unit = MILLISECONDS_PER_DAY if np.ptp(values) >= 3 * MILLISECONDS_PER_DAY else 1000
    ticks = np.unique((np.linspace(values.min(), values.max(), 4) / unit).round()) * unit
    axis.set_ticks(ticks, [format_date(tick, np.ptp(values)).replace(" ", "\n") for tick in ticks])


def _configure_axis(column: Column, axis: Axis) -> Array:
    axis.set_label_text(wrap_label(column.name, 50))
    if column.labels is None:
        axis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10)))
        if column.is_date:
            _set_date_ticks(column, axis)
        return np.where(abs(column.values) < MAX_AXIS_VALUE, column.values, np.nan)
    codes = range(0, len(column.labels), max(-(-len(column.labels) // _MAX_TICKS), 1))
    if axis is axis.axes.yaxis:
        axis.set_ticks(codes, [format_label(column.labels[code], 30) for code in codes])
    else:
        set_category_ticks(axis.axes, codes, [column.labels[code] for code in codes])
    jitter = 0.6 * RandomStream("jitter", column.name).draw_uniforms(len(column.values)) - 0.3
    return np.where(column.missing_mask, np.nan, column.values + jitter)
