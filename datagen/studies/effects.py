"""Estimate the effect of a factor on a measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from datagen.errors import DatagenError, format_list, format_suggestion, truncate_text
from datagen.expdb import Database
from datagen.expdb.address import DatabaseLocation
from datagen.expdb.measures import MeasureScale
from datagen.expdb.schema import SCORES
from datagen.spec.limits import Limit
from datagen.studies.adjustment import adjust_contrasts
from datagen.studies.evaluation_selection import describe_selected_evaluations, select_evaluations
from datagen.studies.factors import Factor, create_factor, create_levels, is_comparable, list_designed_factors
from datagen.studies.results import create_result, format_count
from datagen.studies.run_table import RunTable, open_runs
from datagen.studies.statistics import ADD_UNITS_HINT, Contrast, check_alpha, compute_contrast

_LEVEL_LIMIT = Limit(2000, "levels of a factor, over all groups")
_DISPLAY_COLUMNS = [
    "factor",
    "within",
    "level",
    "baseline",
    "mean",
    "effect",
    "low",
    "high",
    "p_value",
    "units",
]
_INDEPENDENT_UNITS_NOTE = (
    "Units are independent: datasets that share a seed, a sampled point or a file are one."
)
_FOLD_UNITS_NOTE = "Units are the one dataset's folds, with Nadeau and Bengio's correction for their overlap."


@dataclass(frozen=True)
class _FoldCorrection:
    """Nadeau and Bengio's correction, for the `fold_count` folds of one run."""

    standard_error_factor: float
    fold_count: int

    def apply(self, estimate: Contrast) -> Contrast:
        return Contrast(
            estimate.difference,
            estimate.standard_error * self.standard_error_factor,
            min(estimate.degrees_of_freedom, self.fold_count - 1),
            min(estimate.unit_count, self.fold_count),
        )


def effect(
    factor: str | Sequence[str] | None = None,
    db: DatabaseLocation | Database | RunTable | None = None,
    *,
    measure: str | None = None,
    where: str | None = None,
    by: str | Sequence[str] | None = None,
    baseline: object = None,
    experiment: str | None = None,
    alpha: float = 0.05,
    higher_is_better: bool | None = None,
) -> pd.DataFrame:
    """Estimate the difference in a measure between each level of a factor and its baseline level.

    Parameters
    ----------
    factor : str or sequence of str, optional
        Parameters, meta-features or preprocessing steps; by default, all that the experiments varied.
    db : str, path or Database, optional
        The experiment database; by default, that of `open_database`.
    measure : str, optional
        A score or measure; by default, the standard one for the most frequent task.
    where : str, optional
        An expression that selects runs.
    by : str or sequence of str, optional
        Variables to stratify by.
    baseline : optional
        The reference level of a single factor; by default, its first.
    experiment : str, optional
        The name of one experiment; by default, all.
    alpha : float
        The family-wise error rate over all rows.
    higher_is_better : bool, optional
        The direction of `measure`, which determines the worst value, imputed for failed runs.

    Returns
    -------
    pandas.DataFrame
        One row per level and stratum: `effect`, the simultaneous confidence interval `low` to `high`,
        the adjusted `p_value`, and `significant`.

    Examples
    --------
    >>> datagen.study.effect("min_samples_leaf", "results.db", by="flip")  # doctest: +SKIP
    """
    check_alpha(alpha)
    by = [by] if isinstance(by, str) else list(by or ())
    with open_runs(db, experiment, where) as all_runs:
        runs, measure_name = all_runs.select_measure(measure, higher_is_better)
        factor_names = (
            [factor]
            if isinstance(factor, str)
            else list(factor or list_designed_factors(runs) or ["learner"])
        )
        if baseline is not None and len(factor_names) > 1:
            raise DatagenError(f"baseline={baseline!r} needs exactly one factor; name that factor")
        factors, rows, caveats = [], [], []
        for factor_name in factor_names:
            if (factor_runs := _select_factor_evaluation(runs, factor_name, by)) is not runs:
                caveats.append(describe_selected_evaluations(factor_runs.table))
            factor_runs, correction = _expand_folds(factor_runs, measure_name)
            caveats.append(_FOLD_UNITS_NOTE if correction else _INDEPENDENT_UNITS_NOTE)
            factors.append(create_factor(factor_runs, factor_name))
            strata = {
                stratum_name: create_levels(factor_runs.get_values(stratum_name)) for stratum_name in by
            }
            rows += [
                (labels, correction.apply(estimate) if correction else estimate)
                for labels, estimate in _iter_stratum_contrasts(factors[-1], strata, baseline)
            ]
    if not rows:
        raise DatagenError(
            f"no runs with {measure_name} differ in {format_list(factor_names)} and are otherwise alike; "
            "give it two values in one experiment, or relax --where"
        )
    table = _clip_to_scale(tabulate_contrasts(rows, alpha), runs.scale).assign(measure=measure_name)
    notes = [
        f"The change in {measure_name} from the baseline. The intervals have simultaneous "
        f"{100 - 100 * alpha:g}% confidence, and the p-values are adjusted (Bonferroni).",
        *dict.fromkeys(caveats),
    ]
    if table["p_value"].isna().any():
        notes.append(f"An interval needs two units at each level; {ADD_UNITS_HINT}.")
    for analysed_factor in factors:
        if analysed_factor.is_observational:
            notes.append(
                f"No experiment set {analysed_factor.name}, "
                "so this is an association, which may not be causal."
            )
        if analysed_factor.covariates is not None:
            notes.append(
                f"{analysed_factor.name} is adjusted for {format_list(analysed_factor.covariates.columns)}."
            )
        if analysed_factor.confounders:
            notes.append(
                f"{analysed_factor.name} is confounded with {format_list(analysed_factor.confounders)}, "
                "whose effect it includes."
            )
    if excluded_count := len(all_runs.table) - len(runs.table):
        notes.append(f"Left out: {format_count(excluded_count, 'run')} without a comparable {measure_name}.")
    notes += [*runs.describe_imputation(measure_name), *runs.notes]
    return create_result(table, notes, [*_DISPLAY_COLUMNS, "paired", "significant"])


def _clip_to_scale(table: pd.DataFrame, scale: MeasureScale) -> pd.DataFrame:
    """Return `table` with means clipped to the range of `scale`, and differences to its width."""
    width = scale.high - scale.low
    differences = {name: table[name].clip(-width, width) for name in ("effect", "low", "high")}
    return table.assign(**differences, mean=table["mean"].clip(scale.low, scale.high))


def _select_factor_evaluation(runs: RunTable, factor: str, by: Sequence[str]) -> RunTable:
    """Return `runs` with one evaluation per dataset, among those under which `factor` varies."""
    if select_evaluations(runs.table, (factor, *by)) is runs.table:
        return runs
    table = create_factor(runs, factor).table
    comparable_index = table.index[is_comparable(table["block"], table["level"])]
    selected_runs = select_evaluations(runs.table.loc[comparable_index], (factor, *by))
    return replace(runs, table=selected_runs) if len(selected_runs) else runs


def _expand_folds(runs: RunTable, measure: str) -> tuple[RunTable, _FoldCorrection | None]:
    """On a single resampled dataset, return a row per fold instead of per run, with their correction."""
    table, first_run = runs.table, runs.table.iloc[0]
    is_resampled = first_run["method"] in ("cv", "holdout") and first_run["test"] == "none"
    is_single = len(table[["dataset_id", "evaluation_id"]].drop_duplicates()) == 1
    if not (is_single and is_resampled and measure in SCORES):
        return runs, None
    columns = f'repeat, fold, train_rows, test_rows, "{measure}" AS value'
    dataset_runs = f"SELECT id FROM runs WHERE dataset_id = {first_run['dataset_id']:d}"
    folds = runs.read_related_rows(columns, "fold_scores", f"run_id IN ({dataset_runs})").dropna()
    if folds["run_id"].is_unique:
        return runs, None
    splits = folds[["repeat", "fold"]].drop_duplicates()
    finished_folds = table[~table["is_failed"]].drop(columns="value").merge(folds, on="run_id")
    table = pd.concat(
        [finished_folds, table[table["is_failed"]].merge(splits, how="cross")], ignore_index=True
    )
    table["unit"] = table.groupby(["seed", "repeat", "fold"]).ngroup()
    test_train_ratio = folds["test_rows"].sum() / folds["train_rows"].sum()
    # Runs under other seeds split the same rows again, so they add neither units nor precision.
    factor = np.sqrt(table["unit"].nunique() * (1 / len(splits) + test_train_ratio))
    return replace(runs, table=table), _FoldCorrection(float(factor), len(splits))


def tabulate_contrasts(rows: Sequence[tuple[dict[str, Any], Contrast]], alpha: float) -> pd.DataFrame:
    """Return `rows` as a table, with Bonferroni intervals and p-values at the level `alpha`."""
    test_count = max(sum(not np.isnan(estimate.standard_error) for _, estimate in rows), 1)
    table = pd.DataFrame(
        labels
        | {
            "effect": estimate.difference,
            "standard_error": estimate.standard_error,
            "low": estimate.difference - estimate.compute_margin(alpha / test_count),
            "high": estimate.difference + estimate.compute_margin(alpha / test_count),
            "p_value": np.minimum(estimate.p_value * test_count, 1),
            "units": estimate.unit_count,
        }
        for labels, estimate in rows
    )
    table["significant"] = (table["p_value"] < alpha).astype("boolean").mask(table["p_value"].isna())
    # With zero variance, a zero-width interval would contradict the sign test's p-value.
    table.loc[(table["standard_error"] == 0) & (table["effect"] != 0), ["low", "high"]] = np.nan
    return table


def iter_baseline_contrasts(table: pd.DataFrame, baseline: str) -> Iterator[tuple[dict[str, Any], Contrast]]:
    """Yield the contrast of each other level with `baseline`, over the blocks that contain both."""
    cells = table.groupby(["level", "block", "unit"], observed=True)["value"].mean()
    by_level = {
        level: level_values.droplevel("level")
        for level, level_values in cells.groupby("level", observed=True)
    }
    if baseline not in by_level:
        return
    for level, level_values in by_level.items():
        sides = [level_values, by_level[baseline]]
        means = [side.groupby("block").mean() for side in sides]
        block_means = ((means[0] + means[1]) / 2).dropna()
        if level == baseline or block_means.empty:
            continue
        # Removing block means keeps an unbalanced design from favouring units in easier blocks.
        residuals = [side.sub(block_means, level="block").dropna() for side in sides]
        estimate = compute_contrast(
            *((residual + block_means.mean()).groupby("unit").mean() for residual in residuals)
        )
        is_paired = residuals[0].index.equals(residuals[1].index)
        mean = block_means.mean() + residuals[0].groupby("unit").mean().mean()
        yield {"level": level, "baseline": baseline, "mean": mean, "paired": is_paired}, estimate


def _iter_stratum_contrasts(
    factor: Factor, strata: dict[str, "pd.Series[Any]"], baseline: object
) -> Iterator[tuple[dict[str, Any], Contrast]]:
    table = factor.table
    if table.empty:
        return
    keys = {name: levels[table.index] for name, levels in strata.items()}
    if factor.name.startswith("param.") or factor.name == "settings":
        keys = {"algorithm": table["algorithm"]} | keys
    groups = table.groupby(list(keys.values()), observed=True) if keys else [((), table)]
    baseline_level = None if baseline is None else _find_level(baseline, list(table["level"].cat.categories))
    _LEVEL_LIMIT.check(len(pd.DataFrame(dict(enumerate([*keys.values(), table["level"]]))).drop_duplicates()))
    for values, stratum in groups:
        terms = zip(keys, values if isinstance(values, tuple) else (values,), strict=True)
        within = ", ".join(f"{key}={value}" for key, value in terms) or None
        reference_level = baseline_level or _get_first_comparable_level(stratum)
        contrasts = list(iter_baseline_contrasts(stratum, reference_level))
        if factor.covariates is not None:
            contrasts = adjust_contrasts(contrasts, stratum, factor.covariates)
        for labels, estimate in contrasts:
            labels["paired"] &= not factor.is_observational
            yield {"factor": factor.name, "within": within} | labels, estimate


def _get_first_comparable_level(table: pd.DataFrame) -> str:
    return str(table.loc[is_comparable(table["block"], table["level"]), "level"].min())


def _find_level(value: object, levels: list[str]) -> str:
    number = pd.to_numeric(str(value), errors="coerce")
    for level in levels:
        if level == str(value) or pd.to_numeric(level, errors="coerce") == number:
            return level
    raise DatagenError(
        f"there is no level '{truncate_text(str(value))}'; {format_suggestion(str(value), levels)}"
    )
