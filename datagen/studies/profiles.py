"""Measure each learner's robustness, on a suite that applies one perturbation (`stress`) at a time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from datagen.expdb import Database
from datagen.expdb.address import DatabaseLocation
from datagen.studies.evaluation_selection import select_evaluations
from datagen.studies.factors import create_factor
from datagen.studies.measured_properties import SHARE_COLUMNS, compute_error_shares, store_profiles
from datagen.studies.results import create_result, describe_failures, format_count
from datagen.studies.run_table import RunTable, open_runs
from datagen.studies.statistics import ADD_UNITS_HINT, DEFAULT_ALPHA, TOO_FEW_UNITS, compute_contrast

_FACTOR = "data.stress"
_SCALING_LEVELS = {"rows": ("more_rows", "many_rows"), "attributes": ("none", "irrelevant")}
_MIN_SKILL = 0.02
_UNSTORED_COLUMNS = ("learner", "balanced_accuracy", "harmed_by", "failed")


def profile(
    db: DatabaseLocation | Database | RunTable | None = None,
    *,
    where: str | None = None,
    experiment: str | None = None,
    store: bool = True,
) -> pd.DataFrame:
    """Measure each learner's robustness to perturbations, and the scaling of its CPU time.

    The runs are those of `specs/profile.xml`, or of any suite with a factor `stress` that has a level `none`.

    Parameters
    ----------
    db : str, path or Database, optional
        The experiment database; by default, that of `open_database`.
    where : str, optional
        An expression that selects runs.
    experiment : str, optional
        The name of one experiment; by default, all.
    store : bool
        Whether to store each setup's values as `profile.NAME`, unless `where` is given or `db` is read-only.

    Returns
    -------
    pandas.DataFrame
        One row per learner: for each stress, the retained fraction of its balanced accuracy above chance;
        `harmed_by`; the exponents of CPU time in rows and attributes; and its bias and variance shares.

    Examples
    --------
    >>> datagen.study.profile("results.db")  # doctest: +SKIP
    """
    with open_runs(db, experiment, where) as runs:
        shares = compute_error_shares(runs)
        if shares.empty or np.any(_find_stress_runs(runs)):
            result = _profile_tolerances(runs)
        else:
            result = create_result(pd.DataFrame({"learner": shares.index}), runs.notes)
        notes, display_columns = result.attrs["notes"], result.attrs["display_columns"]
        if not shares.empty:
            other_learners = pd.DataFrame({"learner": shares.index.difference(result["learner"].tolist())})
            result = pd.concat([result, other_learners]).join(shares, on="learner")
            display_columns += SHARE_COLUMNS
            notes.append("The shares are of the error above the Bayes error, in the biasvariance runs.")
        if store and not (where or isinstance(db, RunTable) or runs.database.connector.is_read_only):
            names = [name for name in display_columns if name not in _UNSTORED_COLUMNS]
            if setup_count := store_profiles(runs, result.set_index("learner")[names]):
                notes.append(
                    f"Stored for {format_count(setup_count, 'setup')}, as the variables profile.NAME."
                )
    return create_result(result, notes, display_columns)


def _find_stress_runs(runs: RunTable) -> Any:
    return _FACTOR in runs.variables.list_names("data") and runs.get_values(_FACTOR).notna()


def _profile_tolerances(all_runs: RunTable) -> pd.DataFrame:
    error_message = "there are no runs on a suite with the factor 'stress'; run specs/profile.xml"
    runs = all_runs.select_rows(_find_stress_runs(all_runs), error_message)
    runs = runs.select_measure("balanced_accuracy")[0]
    # The suite's test variant is the one whose labels are clean.
    runs = replace(runs, table=select_evaluations(runs.table, prefer_tests=True))
    runs.select_rows(
        runs.get_values(_FACTOR) == "none",
        "no run has the stress 'none', which is the baseline for the others",
    )
    table = create_factor(runs, _FACTOR).table.assign(
        stress=runs.get_values(_FACTOR).astype(str),
        skill=(runs.table["value"] - 1 / runs.table["classes"]).mask(runs.table["is_failed"], 0),
        fit=runs.get_values("fit_cpu_time"),
        predict=runs.get_values("predict_cpu_time"),
    )
    # Bonferroni, over every learner and stress.
    stressed = table[~table["stress"].isin(("none", *_SCALING_LEVELS["rows"]))]
    alpha = DEFAULT_ALPHA / max(stressed.groupby(["learner", "stress"]).ngroups, 1)
    learners = table.groupby("learner", sort=False)
    result = pd.DataFrame({"learner": name} | _profile_learner(group, alpha) for name, group in learners)
    result = result.sort_values("failed", kind="stable")
    result["harmed_by"] = result.pop("harmed_by")
    standard_errors = result.filter(regex="_se$")
    notes = [
        "Skill is balanced accuracy above chance. Each stress's column is the fraction of its skill that a "
        "learner retains: 1 is no loss. Attribute noise and missing values raise the irreducible error.",
        f"harmed_by lists the losses that are significant over units, at {DEFAULT_ALPHA:.0%} for all rows.",
        "The _by_ columns are exponents: at 1, twice the rows or attributes take twice the CPU time. "
        "A fast learner's fixed costs bias them towards 0.",
    ]
    if standard_errors.notna().any(axis=None):
        notes.append(
            f"The fractions' standard errors are at most {np.nanmax(standard_errors.to_numpy(float)):.2g}."
        )
    if (result["harmed_by"] == TOO_FEW_UNITS).any():
        notes.append(f"A test needs two units; {ADD_UNITS_HINT}.")
    notes += describe_failures(table, "They count with no skill, and with balanced accuracy 0.")
    hidden_columns = [*standard_errors.columns, "units", *["failed"] * (not result["failed"].any())]
    return create_result(
        result, [*notes, *runs.notes], [name for name in result.columns if name not in hidden_columns]
    )


def _profile_learner(table: pd.DataFrame, alpha: float) -> dict[str, Any]:
    is_baseline = table["stress"] == "none"
    # A failure without stress must not raise the fraction retained under stress.
    has_failed_baseline = (table["is_failed"] & is_baseline).groupby(table["block"]).transform("any")
    skills = table["skill"].mask(has_failed_baseline, 0)
    cells = skills.groupby([table["unit"], table["block"], table["stress"]]).mean().unstack()
    unit_count, harmful_stresses = table["unit"].nunique(), []
    row: dict[str, Any] = {
        "balanced_accuracy": table[is_baseline].groupby("unit")["value"].mean().mean(),
        "units": unit_count,
        "failed": table["is_failed"].sum(),
    }
    for stress in table["stress"].unique() if "none" in cells else ():
        if stress in ("none", *_SCALING_LEVELS["rows"]):
            continue
        paired = cells[[stress, "none"]].dropna().groupby("unit").mean()
        stressed, clean = paired[stress], paired["none"]
        ratio = stressed.mean() / clean.mean() if clean.mean() > _MIN_SKILL else np.nan
        row |= {stress: ratio, f"{stress}_se": ((stressed - ratio * clean) / clean.mean()).sem()}
        change = compute_contrast(stressed, clean)
        if change.difference < 0 and change.p_value < alpha:
            harmful_stresses.append(stress)
    row["harmed_by"] = (", ".join(harmful_stresses) or None) if unit_count > 1 else TOO_FEW_UNITS
    # Each level's minimum time is the least affected by the machine's load.
    minima = table.groupby("stress")[["fit", "predict", *_SCALING_LEVELS]].min().astype(float)
    log_minima = minima.where(minima > 0).map(np.log)
    for size, levels in _SCALING_LEVELS.items():
        growth = log_minima.reindex(levels).diff().iloc[1]
        for stage in ("fit", "predict"):
            row[f"{stage}_by_{size}"] = growth[stage] / growth[size] if growth[size] else np.nan
    return row
