"""The figures of the studies."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from datagen.errors import DatagenError
from datagen.reports.page import Chart
from datagen.reports.plotting import (
    COLOURS,
    FOREGROUND,
    GREY,
    add_legend,
    create_panels,
    estimate_text_width,
    format_label,
    format_truncation_note,
    set_category_ticks,
    shorten_levels,
    wrap_label,
)
from datagen.runs import CLASSIFICATION, DONE, EXACT, LOWER_BOUND
from datagen.studies.diagnosis_summary import ALL_LEVELS
from datagen.studies.measured_properties import SHARE_COLUMNS
from datagen.studies.results import format_count
from datagen.studies.statistics import TOO_FEW_UNITS

_MAX_LEARNERS = 20
_MAX_EFFECTS = 40
_MAX_DATASETS = 9
_MAX_BARS = 12
_MAX_COLUMNS = 6
_TERM_COLOURS = {"noise": GREY, "bias": COLOURS[0], "variance": COLOURS[1]}
_TICK_STEPS = (1, 2, 5, 10)


def _get_error_name(table: pd.DataFrame) -> str:
    return "mean squared error" if table["task"].iloc[0] == "regression" else "error rate"


def _get_error_band(table: pd.DataFrame) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """Return `error` less and plus two standard errors, within the range of the task's error."""
    errors, margins = table["error"], 2 * table["error_se"]
    max_error = 1 if table["task"].iloc[0] == CLASSIFICATION else np.inf
    return (errors - margins).clip(lower=0), (errors + margins).clip(upper=max_error)


def plot_critical_difference(ranks: pd.DataFrame, pairs: pd.DataFrame, alpha: float = 0.05) -> Chart:
    from scipy.stats import studentized_range

    visible, learner_count, unit_count = ranks.head(_MAX_LEARNERS), len(ranks), ranks["units"].iloc[0]
    mean_ranks, left_count = visible["mean_rank"].to_numpy(), (len(visible) + 1) // 2
    labels = [
        f"{format_label(name, 70)}  {mean_rank:.2f}"
        for name, mean_rank in zip(visible["learner"], mean_ranks, strict=True)
    ]
    critical_difference = studentized_range.ppf(1 - alpha, learner_count, np.inf) * np.sqrt(
        learner_count * (learner_count + 1) / (12 * unit_count)
    )
    has_too_few_units = ranks["ties_with_best"].iloc[0] == TOO_FEW_UNITS
    groups = [] if has_too_few_units else list(_find_tied_groups(list(visible["learner"]), pairs))
    first_line, min_rank = 1 + len(groups) / 2, np.floor(mean_ranks[0])
    max_rank = max(np.ceil(mean_ranks[-1]), min_rank + 1)
    margin, height = estimate_text_width(labels) + 0.3, 0.2 * (first_line + left_count)
    figure, (axes,) = create_panels(1, 1, (3.6, height))
    figure.set_size_inches(width := 3.6 + 2 * margin, height + 0.75)
    axes.set_position((margin / width, 0.05 / (height + 0.75), 3.6 / width, height / (height + 0.75)))
    axes.set(xlim=(min_rank, max_rank), ylim=(first_line + left_count - 0.5, 0), yticks=[])
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.xaxis.tick_top()
    axes.set_xlabel(f"mean rank by {format_label(ranks['measure'].iloc[0])}")
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    for index, (text, mean_rank) in enumerate(zip(labels, mean_ranks, strict=True)):
        end, line = (
            (min_rank, first_line + index)
            if index < left_count
            else (max_rank, first_line + len(visible) - 1 - index)
        )
        axes.plot(
            [mean_rank, mean_rank, end], [0, line, line], color=FOREGROUND, linewidth=0.7, clip_on=False
        )
        alignment, offset = ("right", -4) if index < left_count else ("left", 4)
        axes.annotate(text, (end, line), (offset, 0), textcoords="offset points", ha=alignment, va="center")
    for index, (start, stop) in enumerate(groups):
        axes.plot(
            mean_ranks[[start, stop]], [0.5 + index / 2] * 2, color=COLOURS[3], linewidth=3, clip_on=False
        )
    if critical_difference <= max_rank - min_rank and not has_too_few_units:
        transform = axes.get_xaxis_transform()
        axes.plot(
            [min_rank, min_rank + critical_difference],
            [1 + 0.38 / height] * 2,
            "|-",
            color=FOREGROUND,
            transform=transform,
            clip_on=False,
        )
        axes.text(min_rank, 1 + 0.47 / height, f"CD = {critical_difference:.2f}", transform=transform)
    caption = (
        f"Mean ranks by {ranks['measure'].iloc[0]} over {format_count(int(unit_count), 'unit')}; 1 is best. "
        + (
            f"There are {TOO_FEW_UNITS} whether any two learners differ."
            if has_too_few_units
            else "A bar joins learners of which no two differ by the corrected pairwise tests. "
            f"Nemenyi's critical difference (CD) is {critical_difference:.2f}."
        )
    )
    return Chart(
        "critical-difference",
        caption + format_truncation_note(len(visible), learner_count, "learners"),
        figure,
    )


def _find_tied_groups(names: list[str], pairs: pd.DataFrame) -> Iterator[tuple[int, int]]:
    """Yield the maximal index ranges of the ranking in which every pair was tested and none differs."""
    tied_pairs = set(pairs.loc[~pairs["differs"], ["learner", "other"]].itertuples(index=False, name=None))
    last_stop = 0
    for start in range(len(names)):
        stop = start
        while stop + 1 < len(names) and tied_pairs.issuperset(combinations(names[start : stop + 2], 2)):
            stop += 1
        if stop > max(start, last_stop):
            last_stop = stop
            yield start, stop


def plot_effects(effects: pd.DataFrame) -> Chart:
    visible = effects.loc[effects["effect"].abs().nlargest(_MAX_EFFECTS).index.sort_values()]
    within = (" (" + visible["within"].astype(str) + ")").where(visible["within"].notna(), "")
    names = visible["factor"] + ": " + visible["level"] + " against " + visible["baseline"] + within
    labels, positions = [format_label(name, 110) for name in names], -np.arange(len(visible))
    figure, (axes,) = create_panels(
        1, 1, (4, 0.2 * len(visible) + 0.2), left=estimate_text_width(labels) + 0.2
    )
    colours = [
        COLOURS[0] if is_significant else GREY for is_significant in visible["significant"].fillna(False)
    ]
    axes.axvline(0, color=FOREGROUND, linewidth=0.7)
    axes.hlines(positions, visible["low"], visible["high"], colours)
    axes.scatter(visible["effect"], positions, 18, colours)
    axes.set_yticks(positions, labels)
    axes.set(ylim=(-len(visible) + 0.4, 0.6), xlabel=f"change in {format_label(visible['measure'].iloc[0])}")
    caption = "Each level's effect, with its interval. Grey effects are not significant."
    return Chart(
        "effects",
        caption + format_truncation_note(len(visible), len(effects), "effects, the largest"),
        figure,
    )


def _split_by_dataset(table: pd.DataFrame) -> tuple[list[pd.DataFrame], str]:
    """Return the rows of up to `_MAX_DATASETS` evenly spaced datasets, and a caption note if any are cut."""
    groups = table.groupby(["dataset", "evaluation_id"], sort=False).ngroup()
    dataset_count = int(groups.max()) + 1
    selected_groups = np.unique(np.linspace(0, dataset_count - 1, min(dataset_count, _MAX_DATASETS)).round())
    return [table[groups == group] for group in selected_groups], format_truncation_note(
        len(selected_groups), dataset_count, "datasets"
    )


def plot_coefficients(coefficients: pd.DataFrame) -> Chart:
    """Plot the result of `regress`: each estimate with its interval, beside its share of the variance."""
    terms = coefficients[coefficients["source"] != "Intercept"]
    visible = terms.loc[terms["variance_share"].nlargest(_MAX_EFFECTS).index.sort_values()]
    labels, positions = [format_label(name, 110) for name in visible["term"]], -np.arange(len(visible))
    figure, (estimate_axes, share_axes) = create_panels(2, 2, (2.6, 0.2 * len(visible) + 0.2), left=0.1)
    colours = [
        COLOURS[0] if is_significant else GREY for is_significant in visible["significant"].fillna(False)
    ]
    estimate_axes.axvline(0, color=FOREGROUND, linewidth=0.7)
    estimate_axes.hlines(positions, visible["low"], visible["high"], colours)
    estimate_axes.scatter(visible["estimate"], positions, 18, colours)
    estimate_axes.set_yticks(positions, labels)
    estimate_axes.set_xlabel(wrap_label(f"change in {coefficients['measure'].iloc[0]} per unit", 44))
    share_axes.barh(positions, 100 * visible["variance_share"], color=colours)
    share_axes.set(yticks=[], xlabel="share of the variance (%)")
    for axes in (estimate_axes, share_axes):
        axes.set_ylim(-len(visible) + 0.4, 0.6)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=_TICK_STEPS))
    add_legend(figure, [Patch(color=COLOURS[0]), Patch(color=GREY)], ["significant", "not significant"])
    caption = "Each coefficient, with its interval and its share of the variance."
    return Chart("coefficients", caption + format_truncation_note(len(visible), len(terms), "terms"), figure)


def _format_bayes_label(table: pd.DataFrame) -> str:
    return "Bayes error" + " (a lower bound)" * bool((table["truth"] == LOWER_BOUND).any())


def _plot_bias_variance_by_factor(summary: pd.DataFrame) -> Chart:
    """Plot a summary of `diagnose`, with a row of panels per factor and a column per learner."""
    summary = summary.dropna(subset="error")
    summary = summary[summary["task"] == summary["task"].mode().iloc[0]]
    learners = summary[summary["factor"] == ALL_LEVELS].sort_values("error")["learner"]
    factors = [name for name in summary["factor"].unique() if name != ALL_LEVELS] or [ALL_LEVELS]
    visible_learners, visible_factors = sorted(learners[:_MAX_COLUMNS]), factors[:_MAX_COLUMNS]
    panels = list(product(visible_factors, visible_learners))
    figure, axes_list = create_panels(len(panels), len(visible_learners), (1.9, 1.4), 0.5, bottom=0.65)
    for axes, (factor, learner) in zip(axes_list, panels, strict=True):
        rows = summary[(summary["factor"] == factor) & (summary["learner"] == learner)]
        positions, start = np.arange(len(rows)), np.zeros(len(rows))
        for term, colour in _TERM_COLOURS.items():
            axes.bar(positions, rows[term].fillna(0), bottom=start, color=colour)
            start = start + rows[term].fillna(0).to_numpy()
        if len(rows):
            axes.vlines(positions, *_get_error_band(rows), FOREGROUND, lw=1)
        axes.hlines(rows["bayes_error"], positions - 0.4, positions + 0.4, FOREGROUND, "--", lw=1)
        set_category_ticks(axes, positions, shorten_levels(list(rows["level"])))
        axes.set(title=wrap_label(learner, 30, 2), xlabel=format_label(factor))
        axes.set_ylabel(_get_error_name(summary) if learner == visible_learners[0] else "")
    top = max(axes.get_ylim()[1] for axes in axes_list)
    for axes in axes_list:
        axes.set_ylim(0, top)
    handles = [
        *(Patch(color=colour) for colour in _TERM_COLOURS.values()),
        Line2D([], [], color=FOREGROUND, ls="--", lw=1),
    ]
    add_legend(figure, handles, [*_TERM_COLOURS, _format_bayes_label(summary)])
    caption = "The mean error and its components by level; the thin line spans ±2 standard errors over units."
    caption += format_truncation_note(len(visible_learners), len(learners), "learners, the best")
    return Chart(
        "bias-variance",
        caption + format_truncation_note(len(visible_factors), len(factors), "factors"),
        figure,
    )


def plot_bias_variance(diagnosis: pd.DataFrame) -> Chart:
    """Plot the result of `diagnose`: by factor if it is a summary, and otherwise by dataset."""
    if "factor" in diagnosis:
        return _plot_bias_variance_by_factor(diagnosis)
    datasets, note = _split_by_dataset(diagnosis[diagnosis["status"] == DONE])
    bar_count = min(max(map(len, datasets)), _MAX_BARS)
    left_margin = (
        estimate_text_width(format_label(name, 60) for rows in datasets for name in rows["learner"]) + 0.2
    )
    figure, axes_list = create_panels(len(datasets), 2, (2.9, 0.2 * bar_count + 0.15), left_margin)
    for axes, dataset_rows in zip(axes_list, datasets, strict=True):
        rows = dataset_rows.nsmallest(bar_count, "error").sort_index()
        positions, start = -np.arange(len(rows)), np.zeros(len(rows))
        for term, colour in _TERM_COLOURS.items():
            axes.barh(positions, rows[term].fillna(0), left=start, color=colour)
            start = start + rows[term].fillna(0).to_numpy()
        axes.hlines(positions, *_get_error_band(rows), FOREGROUND, lw=1)
        bayes_line = axes.axvline(rows["bayes_error"].iloc[0], color=FOREGROUND, linestyle="--", linewidth=1)
        axes.set_yticks(positions, [format_label(name, 60) for name in rows["learner"]])
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=_TICK_STEPS))
        axes.set(
            title=_format_title(rows),
            xlabel=_get_error_name(rows),
            xlim=(0, None),
            ylim=(-bar_count + 0.4, 0.6),
        )
    add_legend(
        figure,
        [*(Patch(color=colour) for colour in _TERM_COLOURS.values()), bayes_line],
        [*_TERM_COLOURS, _format_bayes_label(diagnosis)],
    )
    caption = "The expected error and its components; the thin line spans ±2 standard errors." + note
    caption += f" Each shows its {bar_count} best learners." * any(len(rows) > bar_count for rows in datasets)
    return Chart("bias-variance", caption, figure)


def _format_title(rows: pd.DataFrame) -> str:
    truth = str(rows["truth"].iloc[0])
    return wrap_label(f"{rows['dataset'].iloc[0]}{f' (truth: {truth})' * (truth != EXACT)}", 46)


def plot_curves(points: pd.DataFrame, higher_is_better: bool = False) -> Chart:
    """Plot the points of `curves`, with a panel per problem, or per dataset if they are not pooled."""
    datasets, note = _split_by_dataset(points)
    measure = points["measure"].iloc[0]
    last_points = pd.concat(datasets).groupby("run_id").tail(1)
    dataset_ranks = last_points.groupby("dataset")["value"].rank(ascending=not higher_is_better)
    ranks = dataset_ranks.groupby(last_points["learner"], sort=False).mean()
    colours = dict(zip(sorted(ranks.nsmallest(len(COLOURS)).index), COLOURS, strict=False))
    size = (4.6, 2.8) if len(datasets) == 1 else (2.8, 1.9)
    figure, axes_list = create_panels(len(datasets), 3, size, 0.65)
    handles, bayes_handles = {}, {}
    for axes, rows in zip(axes_list, datasets, strict=True):
        for _, run in rows[rows["learner"].isin(colours)].groupby("run_id"):
            name, sizes, values = run["learner"].iloc[0], run["train_rows"], run["value"]
            (handles[name],) = axes.plot(sizes, values, ".-", color=colours[name], linewidth=1.2)
            margins = 2 * run["value_se"]
            band = _get_error_band(run) if measure == "error" else (values - margins, values + margins)
            axes.fill_between(sizes, *band, color=colours[name], alpha=0.15, linewidth=0)
        if measure == "error" and pd.notna(bayes_error := rows["bayes_error"].iloc[0]):
            bayes_line = axes.axhline(bayes_error, color=FOREGROUND, linestyle="--", linewidth=1)
            bayes_handles[_format_bayes_label(points)] = bayes_line
        axes.set(xscale="log", title=_format_title(rows), xlabel="training rows")
        axes.set_ylabel(_get_error_name(rows) if measure == "error" else wrap_label(measure, 32))
        is_wide = rows["train_rows"].max() > 60 * rows["train_rows"].min()
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if is_wide else (1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=_TICK_STEPS))
    add_legend(figure, [*handles.values(), *bayes_handles.values()], [*handles, *bayes_handles])
    caption = "Learning curves, with bands of ±2 standard errors."
    caption += " Replicates are pooled." * bool((points["replicates"] > 1).any()) + note
    return Chart(
        "curves", caption + format_truncation_note(len(colours), len(ranks), "learners, the best"), figure
    )


def plot_profile(profile: pd.DataFrame) -> Chart:
    stresses = [name.removesuffix("_se") for name in profile.columns if name.endswith("_se")]
    share_names = [name for name in SHARE_COLUMNS if name in profile]
    visible, names = profile.head(_MAX_LEARNERS), [*stresses, *share_names]
    if not names:
        raise DatagenError("the profile has no stress to plot; run specs/profile.xml")
    labels, shares = [format_label(name, 70) for name in visible["learner"]], visible[names].to_numpy(float)
    figure, (axes,) = create_panels(
        1, 1, (0.95 * len(names), 0.26 * len(visible)), estimate_text_width(labels) + 0.2
    )
    # A share of the error is neither good nor bad, so it has no colour.
    axes.pcolormesh(
        np.where(np.isin(names, stresses), shares, np.nan), cmap="RdYlBu", vmin=0, vmax=1.1, alpha=0.65
    )
    for (row, column), share in np.ndenumerate(shares):
        axes.text(
            column + 0.5, row + 0.5, f"{share:.2f}" if share == share else "-", ha="center", va="center"
        )
    axes.set_xticks(np.arange(len(names)) + 0.5, [wrap_label(name, 14) for name in names])
    axes.set_yticks(np.arange(len(visible)) + 0.5, labels)
    meanings = ["skill kept under each stress"] * bool(stresses) + ["shares of the reducible error"] * bool(
        share_names
    )
    axes.set_xlabel("; ".join(meanings))
    axes.invert_yaxis()
    caption = f"Each learner's {', and its '.join(meanings)}."
    return Chart("profile", caption + format_truncation_note(len(visible), len(profile), "learners"), figure)
