"""Attribute a learner's error to its representation or its computational bias (Dietterich and Kong)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from datagen.errors import format_list
from datagen.expdb import Database
from datagen.expdb.address import DatabaseLocation
from datagen.runs import EXACT, LOWER_BOUND, UNKNOWN
from datagen.studies.diagnosis_summary import ALL_LEVELS, SUMMARY_NOTE, summarize_diagnoses
from datagen.studies.evaluation_selection import describe_selected_evaluations, select_evaluations
from datagen.studies.factors import MAX_LEVEL_COUNT, create_levels, list_designed_factors
from datagen.studies.results import create_result, describe_failures
from datagen.studies.run_table import RunTable, open_runs
from datagen.studies.statistics import DEFAULT_ALPHA, get_critical_value
from datagen.table import Array

_BIAS_THRESHOLD, _VARIANCE_THRESHOLD = 0.1, 0.15
"""Thresholds, as fractions of the reducible error: the baseline error minus the Bayes error."""
_MIN_REDUCIBLE_FRACTION = 0.2
"""The lower limit of the reducible error, as a fraction of the baseline error, for very noisy data."""
_TREE_LEARNERS = ["stump", "tree"]
_CONTEXT_KEYS = ["dataset_id", "evaluation_id", "seed"]
_FAMILY_KEYS = [*_CONTEXT_KEYS, "preprocess", "family"]
_TERMS = ["error", "noise", "bias", "variance"]
_VERDICT_COLUMNS = ["representation", "computational_bias", "advice"]
_NOTES = {
    EXACT: "Noise, bias and variance add up to the error. In classification the noise is below the Bayes "
    "error, so even the best classifier has their difference as its bias, which the verdicts account for.",
    LOWER_BOUND: "Where the truth is a lower bound, the bias includes part of the irreducible error. "
    "Only bias above the minimum error of all runs on that dataset then counts as high.",
    UNKNOWN: "Where the truth is unknown, as on a file, the bias includes the noise. "
    "Only bias above the minimum error of all runs on that dataset then counts as high.",
}


def diagnose(
    db: DatabaseLocation | Database | RunTable | None = None,
    *,
    where: str | None = None,
    experiment: str | None = None,
    summarize: bool | None = False,
    by: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Interpret the bias-variance decomposition of each `biasvariance` run.

    Parameters
    ----------
    db : str, path or Database, optional
        The experiment database; by default, that of `open_database`.
    where : str, optional
        An expression that selects the runs to report. Verdicts still use the other runs.
    experiment : str, optional
        The name of one experiment; by default, all.
    summarize : bool or None
        Whether to summarise by learner and factor level. None does so for a suite, as the command does.
    by : str or sequence of str, optional
        The factors of the summary, which this implies; by default, the suite's parameters that vary.

    Returns
    -------
    pandas.DataFrame
        One row per run: `error`, `noise`, `bias` and `variance` with their standard errors, the verdicts
        `representation` and `computational_bias`, and `advice`. A summary has one row per `learner`, `factor`
        and `level`.

    Examples
    --------
    >>> datagen.study.diagnose("results.db", where="algorithm == 'tree'")  # doctest: +SKIP
    """
    with open_runs(db, experiment, None) as all_runs:
        runs = all_runs.select_method("biasvariance")
        # A verdict uses the other settings and learners, including those that `where` excludes.
        selected_runs = runs.select_where(where) if where else runs
        table = runs.join_measures().assign(
            model_size=runs.get_values("model_size"),
            model_count=runs.table["run_id"].map(runs.count_models("biasvariance", "count(DISTINCT repeat)")),
            is_selected=runs.table["run_id"].isin(selected_runs.table["run_id"]),
        )
        by = [by] if isinstance(by, str) else list(by or ())
        if summarize is None:
            summarize = selected_runs.table.dropna(subset="suite")["dataset_id"].nunique() > 1
        factors = _get_factor_levels(selected_runs, by) if summarize or by else None
        sources = runs.database.query("SELECT id, source FROM algorithms").set_index("id")
    table = table.join(sources, on="algorithm_id").reindex(
        columns=table.columns.union([*sources.columns, "noise", "noise_se"])
    )
    # A stump is a setting of a tree.
    table["family"] = ("learner " + table["algorithm"]).mask(table["source"].isin(_TREE_LEARNERS), "tree")
    table["has_failed_setting"] = table.groupby(_FAMILY_KEYS)["is_failed"].transform("any")
    table = table.join(_compute_verdicts(table[~table["is_failed"]]))[table["is_selected"]]
    notes = [note for truth_kind, note in _NOTES.items() if (table["truth"] == truth_kind).any()]
    if factors is not None:
        return _create_summary(table, factors, notes, selected_runs.notes)
    name_columns = ["dataset", "algorithm", "settings", "preprocess", "learner", "train_rows"]
    standard_error_columns = [f"{term}_se" for term in _TERMS]
    table = table.sort_values(["dataset_id", "is_failed", "run_id"])
    display_columns = ["dataset", "learner", *["status"] * bool(table["is_failed"].any())]
    display_columns += [*_TERMS, "error_se", "bayes_error"]
    display_columns += ["truth"] * bool((table["truth"].dropna() != EXACT).any()) + _VERDICT_COLUMNS
    notes += describe_failures(table, "They are listed last on their datasets, without a verdict.")
    result_columns = [
        *name_columns,
        *_TERMS,
        *standard_error_columns,
        "bayes_error",
        "truth",
        *_VERDICT_COLUMNS,
        "task",
        "evaluation_id",
        "run_id",
    ]
    return create_result(table[[*result_columns, "status"]], [*notes, *selected_runs.notes], display_columns)


def _get_factor_levels(runs: RunTable, names: Sequence[str]) -> dict[str, "pd.Series[Any]"]:
    """Return each run's level of the factors `names`, or else of the suite's varied parameters."""
    names = names or [
        runs.variables.shorten_name(runs.table, name)
        for name in list_designed_factors(runs)
        if name.startswith("data.") and create_levels(runs.get_values(name)).nunique() <= MAX_LEVEL_COUNT
    ]
    return {name: create_levels(runs.get_values(name)) for name in names}


def _create_summary(
    table: pd.DataFrame, factors: Mapping[str, "pd.Series[Any]"], notes: list[str], run_notes: list[str]
) -> pd.DataFrame:
    if (selected := select_evaluations(table)) is not table:
        notes.append(describe_selected_evaluations(selected))
    summary = summarize_diagnoses(selected, factors)
    display_columns = ["learner", *["task"] * (summary["task"].nunique() > 1), "factor", "level", "datasets"]
    display_columns += ["failed"] * bool(summary["failed"].any()) + [*_TERMS, "bayes_error"]
    display_columns += ["truth"] * bool((summary["truth"].dropna() != EXACT).any())
    display_columns += ["representation", "agreement", "computational_bias"]
    advice = summary[summary["factor"] == ALL_LEVELS].dropna(subset="advice")
    notes += [
        f"Most frequent advice for {format_list(learners, 5)}: {text}."
        for text, learners in advice.groupby("advice")["learner"].unique().items()
    ]
    notes += describe_failures(selected, "They have no terms or verdicts, so the means omit them.")
    return create_result(summary, [SUMMARY_NOTE, *notes, *run_notes], display_columns)


def _compute_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Return the columns `_VERDICT_COLUMNS` for the finished runs in `table`."""
    bayes_low = table["bayes_error"].fillna(0)
    min_error = table.groupby(["dataset_id", "evaluation_id"])["error"].transform("min")
    # These bound the Bayes error, and are equal where the truth is exact.
    bayes_high = bayes_low.where(table["truth"] == EXACT, min_error)
    systematic_error, variance = table["error"] - table["variance"], table["variance"]
    reducible_error = np.maximum(
        table["baseline_error"] - bayes_low, _MIN_REDUCIBLE_FRACTION * table["baseline_error"]
    )
    threshold = _BIAS_THRESHOLD * reducible_error
    runs = table[[*_FAMILY_KEYS, "learner", "error", "error_se", "variance", "model_size"]].assign(
        min_bias=systematic_error - bayes_high, max_bias=systematic_error - bayes_low
    )
    # Bonferroni: each reported run has a test of its bias, and one against each other setting of its family.
    test_count = table.groupby(_FAMILY_KEYS)["error"].transform("size")[table["is_selected"]].sum()
    tail_probability, degrees_of_freedom = DEFAULT_ALPHA / max(test_count, 1), table["model_count"] - 1
    bias_margin = get_critical_value(tail_probability, degrees_of_freedom) * table["bias_se"]
    runs["is_biased"] = runs["min_bias"] > np.maximum(np.maximum(threshold, variance), bias_margin)
    runs["is_unbiased"] = runs["max_bias"] <= np.maximum(threshold, variance / 2)
    family = runs.groupby(_FAMILY_KEYS)
    best_run = runs.loc[family["error"].transform("idxmin")].set_axis(runs.index)
    gain = runs["error"] - best_run["error"]
    gain_se = np.hypot(runs["error_se"], best_run["error_se"])
    is_gain_significant = gain > get_critical_value(tail_probability, 2 * degrees_of_freedom) * gain_se
    # A tree's flexibility is its size. Another learner is more flexible if its gain is mostly in the bias.
    is_best_more_flexible = (best_run["model_size"] > runs["model_size"]).where(
        table["source"].isin(_TREE_LEARNERS), gain > 2 * (variance - best_run["variance"])
    )
    flexibility_helps, regularisation_helps = (
        is_gain_significant & is_best_more_flexible,
        is_gain_significant & ~is_best_more_flexible & (best_run["variance"] < variance),
    )

    is_biased = runs["is_biased"]
    is_restricted = (table["source"] == "stump") | (table["settings"] != "")
    # A stump has variance between equally good splits, but cannot be regularised further.
    is_stump = (table["source"] == "stump") | (
        (table["source"] == "tree") & table["settings"].str.contains(r"\bmax_depth=1(?:,|$)")
    )
    is_underfitting = is_biased | (is_stump & (runs["min_bias"] > np.maximum(threshold, bias_margin)))
    is_untried = is_underfitting & is_restricted & (family["learner"].transform("nunique") == 1)
    is_appropriate = family["is_unbiased"].transform("any")
    is_inappropriate = family["is_biased"].transform("all") & ~is_untried & ~is_appropriate
    # A setting that failed might have had a low bias.
    is_inappropriate &= ~table["has_failed_setting"]
    is_too_strong = flexibility_helps & (is_biased | (gain > threshold))
    # Above a loose lower bound, variance may cost nothing: on pure noise, every model has the same error.
    excess_error = table["error"] - bayes_low.where(table["truth"] != LOWER_BOUND, min_error)
    has_high_variance = np.minimum(variance, excess_error) > np.where(
        regularisation_helps, threshold / 2, _VARIANCE_THRESHOLD * reducible_error
    )
    is_too_weak = has_high_variance & ~is_biased & ~flexibility_helps & ~is_stump

    flexibility_advice = "a looser setting, as " + best_run["learner"]
    advice = [
        (is_too_strong & ~is_inappropriate, flexibility_advice),
        (is_too_strong, flexibility_advice + "; feature construction"),
        (is_untried, "a looser setting, to tell; else feature construction"),
        (is_inappropriate, "feature construction, or another kind of learner"),
        (
            is_too_weak & regularisation_helps,
            "a stricter setting, as " + best_run["learner"] + "; feature selection",
        ),
        (is_too_weak & ~is_appropriate, "more rows or a stricter setting; then diagnose again"),
        (is_too_weak, "a stricter setting, feature selection or more rows"),
        (is_biased, "feature construction"),
        (is_gain_significant, "the setting of " + best_run["learner"]),
        (~is_appropriate, "other learners, to tell bias from noise"),
    ]
    computational_bias = [
        (is_too_strong, "too strong"),
        (is_untried, "likely too strong"),
        (is_too_weak, "too weak"),
    ]
    representation = [(is_inappropriate, "inappropriate"), (is_appropriate, "appropriate")]
    verdicts = [
        _select_first(representation, "unclear"),
        _select_first(computational_bias, "right"),
        _select_first(advice, "nothing"),
    ]
    return pd.DataFrame(dict(zip(_VERDICT_COLUMNS, verdicts, strict=True)), index=table.index, dtype=str)


def _select_first(cases: Sequence[tuple[Any, Any]], default: str) -> Array:
    """Return for each row the text of the first of `cases` whose mask is true, or `default`."""
    return np.asarray(np.select([mask for mask, _ in cases], [text for _, text in cases], default))
