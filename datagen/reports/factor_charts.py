"""Figures over an experiment's factors: a measure against a factor, and the best learner over two."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle
from scipy import special

from datagen.errors import DatagenError, format_list, truncate_text
from datagen.reports.page import Chart
from datagen.reports.plotting import (
    COLOURS,
    GREY,
    MARKERS,
    add_legend,
    create_panels,
    format_label,
    format_truncation_note,
    set_category_ticks,
    shorten_levels,
    wrap_label,
)
from datagen.studies.evaluation_selection import select_evaluations
from datagen.studies.expressions import format_level
from datagen.studies.factors import create_factor, create_levels, list_designed_factors
from datagen.studies.performance_matrix import PerformanceMatrix, create_performance_matrix
from datagen.studies.run_table import RunTable

_MAX_PANELS = 12
_MAX_LEVELS = 12
_MAX_UNBINNED_LEVELS = 6
_MAX_AXIS_CANDIDATES = 12
_CELL_KEYS = ["dataset_id", "evaluation_id"]
_LEARNER_FACTORS = ("learner", "algorithm")


def format_factor_name(name: str) -> str:
    """Return `name` without the prefix of its table."""
    prefix, _, short_name = name.partition(".")
    return short_name if prefix in ("data", "param", "meta", "truth") and short_name else name


def compute_means(table: pd.DataFrame, keys: list[str], alpha: float) -> pd.DataFrame:
    """Return the `mean` of `value` over units for each group of `keys`, and its t interval's `margin`."""
    unit_means = table.groupby([*keys, "unit"], observed=True)["value"].mean()
    means = unit_means.groupby(keys, observed=True).agg(["mean", "sem", "count"])
    return means.assign(margin=special.stdtrit(means["count"] - 1.0, 1 - alpha / 2) * means["sem"])


def compute_factor_means(runs: RunTable, factor_name: str, by: Sequence[str], alpha: float) -> pd.DataFrame:
    """Return a row per panel, line and level, with `mean`, `low`, `high` and the level's `position`.

    `runs` has the column `value`. `position` is NaN unless the factor is numeric.
    """
    runs = replace(runs, table=select_evaluations(runs.table, (factor_name, *by)))
    factor = create_factor(runs, factor_name)
    runs = replace(runs, table=factor.table)
    table = factor.table.assign(line=_name_lines(runs, factor.name), panel="", panel_order=0)
    if by:
        strata = [create_levels(runs.get_values(name)) for name in by]
        labels = [
            f"{format_factor_name(name)} = " + levels.astype(str)
            for name, levels in zip(by, strata, strict=True)
        ]
        table["panel"] = reduce(lambda text, label: text + ", " + label, labels)
        table["panel_order"] = table.groupby(strata, observed=True).ngroup()
        table = table[table["panel_order"] >= 0]
    # Lines over different datasets are not comparable.
    line_counts = table.groupby([*_CELL_KEYS, "panel"])["line"].transform("nunique")
    is_shared = line_counts == table.groupby("panel")["line"].transform("nunique")
    table = table[is_shared] if is_shared.any() else table
    means = compute_means(table, ["panel_order", "panel", "line", "level"], alpha).reset_index()
    values = pd.Series(np.nan, table.index)
    if "." in factor.name or factor.name in table.columns:
        values = runs.get_values(factor.name)[table.index]
    positions: Any = (
        values.groupby(table["level"], observed=True).mean() if values.dtype.kind in "iuf" else {}
    )
    return means.assign(
        factor=format_factor_name(factor.name),
        level_order=means["level"].cat.codes,
        position=means["level"].astype(object).map(positions).astype(float),
        low=(means["mean"] - means["margin"]).clip(lower=runs.scale.low),
        high=(means["mean"] + means["margin"]).clip(upper=runs.scale.high),
        is_binned=values.nunique() > table["level"].nunique(),
        is_shared=bool(is_shared.any()),
    )


def _name_lines(runs: RunTable, factor_name: str) -> "pd.Series[str]":
    """Return each run's learner, without the part of its name that the factor varies."""
    table = runs.table
    if factor_name in _LEARNER_FACTORS:
        return pd.Series("all learners", table.index)
    if (table.groupby("learner")["level"].nunique() > 1).any():
        return table["learner"]
    steps = (" after " + table["preprocess"]).where(table["preprocess"] != "none", "")
    if factor_name == "settings":
        return table["algorithm"] + steps
    if not factor_name.startswith("param."):
        learners = zip(table["learner"], steps, strict=True)
        return pd.Series([learner.removesuffix(suffix) for learner, suffix in learners], table.index)
    names = table["algorithm"]
    for name in list_designed_factors(runs):
        if name.startswith("param.") and name != factor_name:
            values = runs.get_values(name)
            is_varied = values.groupby(table["algorithm"]).transform("nunique") > 1
            settings = f", {format_factor_name(name)}=" + values.map(format_level)
            names = names + settings.where(is_varied, "")
    return names + steps + f", by {format_factor_name(factor_name)}"


def plot_factors(
    all_runs: RunTable,
    factor_names: Sequence[str] = (),
    by: Sequence[str] = (),
    measure: str | None = None,
    higher_is_better: bool | None = None,
    alpha: float = 0.05,
    name: str = "factors",
) -> Chart:
    """Plot `measure` against each factor, with a line per learner and a panel per level of `by`."""
    runs, measure_name = all_runs.select_measure(measure, higher_is_better)
    factor_names = factor_names or list_designed_factors(runs) or ["learner"]
    means = pd.concat(compute_factor_means(runs, factor_name, by, alpha) for factor_name in factor_names)
    if means.empty:
        raise DatagenError(f"no run with {measure_name} has a value of {format_list(factor_names)}")
    panels = [rows for _, rows in means.groupby(["factor", "panel_order"], sort=False)]
    # Every figure of one set of runs gives a learner the same colour.
    lines = list(dict.fromkeys([*sorted(runs.table["learner"].unique()), *means["line"]]))
    drawn_lines = [line for line in lines if line in set(means["line"])]
    visible_lines = drawn_lines[: 2 * len(COLOURS)]
    indexes = {
        line: (lines if len(lines) <= len(COLOURS) else visible_lines).index(line) for line in visible_lines
    }
    size = (4.2, 2.7) if len(panels) == 1 else (2.5, 1.9)
    column_count = 2 if len(panels) == 4 else 3
    figure, axes_list = create_panels(min(len(panels), _MAX_PANELS), column_count, size, 0.7, bottom=0.65)
    handles: dict[str, Any] = {}
    for axes, rows in zip(axes_list, panels, strict=False):
        if axes is not axes_list[0]:
            axes.sharey(axes_list[0])
        handles |= _draw_lines(axes, rows[rows["line"].isin(visible_lines)], indexes)
        axes.set(title=format_label(rows["panel"].iloc[0], 44), ylabel=wrap_label(measure_name, 32))
        axes.set_xlabel(format_label(rows["factor"].iloc[0]))
    add_legend(figure, handles.values(), handles)
    caption = (
        f"Mean {measure_name} by level, averaged over the other factors, with {100 - 100 * alpha:g}% "
        "intervals over independent units. Learners share their datasets, so two whose bands overlap "
        "can still differ."
    )
    caption += " A factor with many values is binned at its quartiles." * bool(means["is_binned"].any())
    caption += " The learners ran on different datasets." * (not means["is_shared"].all())
    caption += format_truncation_note(len(axes_list), len(panels), "panels")
    return Chart(
        name, caption + format_truncation_note(len(visible_lines), len(drawn_lines), "lines"), figure
    )


def _draw_lines(axes: Axes, rows: pd.DataFrame, indexes: dict[str, int]) -> dict[str, Any]:
    """Draw a line and a band for each learner, or on a nominal factor a point and a bar for each level."""
    levels = list(rows.sort_values("level_order")["level"].unique())
    is_numeric = bool(rows["position"].notna().all())
    handles, line_count = {}, rows["line"].nunique()
    for line_index, (line, points) in enumerate(rows.sort_values("level_order").groupby("line")):
        index = indexes[str(line)]
        colour = COLOURS[index % len(COLOURS)]
        if is_numeric:
            positions = points["position"].to_numpy()
            axes.fill_between(positions, points["low"], points["high"], color=colour, alpha=0.15, lw=0)
        else:
            offset = 0.5 * ((line_index + 0.5) / line_count - 0.5)
            positions = np.array([levels.index(level) for level in points["level"]]) + offset
            axes.vlines(positions, points["low"], points["high"], colour, linewidth=1)
        (handles[str(line)],) = axes.plot(
            positions,
            points["mean"],
            color=colour,
            marker=MARKERS[index % len(MARKERS)],
            markersize=3.5,
            linewidth=1.2,
            linestyle="none" if not is_numeric else "-" if index < len(COLOURS) else "--",
        )
    if not is_numeric:
        axes.set_xlim(-0.5, len(levels) - 0.5)
        set_category_ticks(axes, range(len(levels)), levels)
    elif len(levels) and not rows["is_binned"].any():
        ticks = np.unique(rows["position"])
        is_logarithmic = ticks[0] > 0 and len(ticks) > 2 and ticks[-1] > 3.5 * np.median(ticks)
        if is_logarithmic:
            axes.set_xscale("log")
            axes.minorticks_off()
        spaced_ticks = np.log(ticks) if is_logarithmic else ticks
        if np.diff(spaced_ticks).min(initial=np.inf) > np.ptp(spaced_ticks) / 8:
            axes.set_xticks(ticks, [f"{tick:,.0f}" if abs(tick) >= 100 else f"{tick:.3g}" for tick in ticks])
    return handles


def find_winners(matrix: PerformanceMatrix, levels: Sequence["pd.Series[Any]"], alpha: float) -> pd.DataFrame:
    """Return for each pair of `levels` the `learner` with the best mean, its `lead`, and `is_significant`.

    The lead over each other learner has a paired t-test over units. The best learner was chosen from the
    same scores, so each test is at `alpha` divided by the number of other learners.
    """
    unit_scores = matrix.scores.groupby([*levels, matrix.datasets["unit"]], observed=True).mean()
    rows = []
    for (x_level, y_level), scores in unit_scores.groupby(level=[0, 1], observed=True):
        best = scores.mean().idxmax()
        leads = scores.drop(columns=best).rsub(scores[best], axis=0)
        margins = leads.sem() * float(special.stdtrit(len(scores) - 1.0, 1 - alpha / leads.shape[1] / 2))
        is_significant = bool(((leads.mean() > margins) & (margins > 0)).all())
        rows.append((x_level, y_level, best, leads.mean().min(), is_significant))
    return pd.DataFrame(rows, columns=["x", "y", "learner", "lead", "is_significant"])


def _read_levels(matrix: PerformanceMatrix, name: str) -> "pd.Series[Any]":
    if (matrix.runs.get_values(name).groupby(matrix.runs.table["dataset_id"]).nunique() > 1).any():
        raise DatagenError(
            f"the axis '{truncate_text(name)}' varies within a dataset; name a suite factor or a meta-feature"
        )
    return create_levels(
        matrix.runs.variables.get_values(matrix.datasets, name), max_level_count=_MAX_UNBINNED_LEVELS
    ).rename(name)


def _select_axes(matrix: PerformanceMatrix) -> tuple[str, str]:
    """Return the two suite factors, or else meta-features, by which choosing a learner gains the most."""

    def compute_best_total(*names: str) -> float:
        totals = matrix.scores.groupby([levels[name] for name in names], observed=True).sum()
        return float(totals.max(axis=1).sum())

    names = [name for name in list_designed_factors(matrix.runs) if name.startswith("data.")]
    features = matrix.runs.variables.list_names("meta") if len(names) < 2 else []
    levels = {
        name: create_levels(
            matrix.runs.variables.get_values(matrix.datasets, name), max_level_count=_MAX_UNBINNED_LEVELS
        )
        for name in [*names, *features]
    }
    usable = [name for name in levels if 1 < levels[name].nunique() <= _MAX_LEVELS]
    ranked = sorted(usable, key=lambda name: (name not in names, -compute_best_total(name)))
    if len(ranked) < 2:
        raise DatagenError("a map needs datasets that differ in two factors or meta-features")
    pairs = list(combinations(ranked[:_MAX_AXIS_CANDIDATES], 2))
    if ranked[0] in names and ranked[1] not in names:
        pairs = [pair for pair in pairs if ranked[0] in pair]
    return max(pairs, key=lambda pair: compute_best_total(*pair))


def plot_winners(
    runs: RunTable,
    axis_names: Sequence[str] = (),
    measure: str | None = None,
    higher_is_better: bool | None = None,
    alpha: float = 0.05,
) -> Chart:
    """Plot the learner with the best mean in each cell of two factors or meta-features."""
    if axis_names and (len(axis_names) != 2 or axis_names[0] == axis_names[1]):
        raise DatagenError(f"a map needs two different axes, not {format_list(axis_names)}")
    matrix = create_performance_matrix(runs, measure, higher_is_better)
    names = axis_names or _select_axes(matrix)
    levels = [_read_levels(matrix, name) for name in names]
    for name, axis_levels in zip(names, levels, strict=True):
        if not 0 < axis_levels.nunique() <= _MAX_LEVELS:
            raise DatagenError(
                f"the axis '{truncate_text(name)}' has {axis_levels.nunique()} levels; "
                f"a map needs 1 to {_MAX_LEVELS}"
            )
    winners = find_winners(matrix, levels, alpha)
    x_levels, y_levels = (list(axis_levels.cat.categories) for axis_levels in levels)
    learners = sorted(matrix.scores.columns)
    learners = learners if len(learners) <= len(COLOURS) else list(winners["learner"].value_counts().index)
    colours = dict(zip(learners, COLOURS, strict=False))
    size = max(1.45 * len(x_levels), 3.2), max(0.7 * len(y_levels), 1.8)
    figure, (axes,) = create_panels(1, 1, size, left=1.5, bottom=0.65)
    for cell in winners.to_dict("records"):
        x, y = x_levels.index(cell["x"]), y_levels.index(cell["y"])
        is_tied = cell["lead"] < 1e-12
        colour = GREY if is_tied else colours.get(cell["learner"], GREY)
        fill = to_rgba(colour, 0.6 if cell["is_significant"] else 0.2)
        axes.add_artist(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor="white", linewidth=2))
        text = f"{wrap_label(cell['learner'], 26)}\n+{cell['lead']:.2g}{' *' * cell['is_significant']}"
        axes.text(x, y, "tie" if is_tied else text, ha="center", va="center", fontsize=7)
    axes.set(xlim=(-0.5, len(x_levels) - 0.5), ylim=(-0.5, len(y_levels) - 0.5))
    axes.set_title(f"Best by {format_label(matrix.measure)}, and its lead (* significant)")
    set_category_ticks(axes, range(len(x_levels)), shorten_levels(x_levels))
    axes.set_yticks(range(len(y_levels)), [wrap_label(level, 18) for level in shorten_levels(y_levels)])
    axes.set_xlabel(format_label(format_factor_name(names[0])))
    axes.set_ylabel(wrap_label(format_factor_name(names[1]), 32))
    caption = (
        f"The learner with the best mean {matrix.measure} in each cell, and its lead over the next. A darker "
        f"cell with * leads every other learner by paired t-tests over units, at {alpha:g} for that cell. "
        "A blank cell has no dataset."
    )
    return Chart("winners", caption, figure)
