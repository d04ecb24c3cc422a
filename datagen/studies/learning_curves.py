"""Learning curves: crossings, extrapolated errors, and the training size of minimum cost."""

from dataclasses import dataclass, replace
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from datagen.errors import DatagenError, format_list
from datagen.expdb import Database
from datagen.expdb.address import DatabaseLocation
from datagen.expdb.failures import get_direction
from datagen.expdb.measures import get_builtin_scale
from datagen.runs import LOWER_BOUND
from datagen.studies.curve_points import compute_measure_points, pool_replicates, read_error_points
from datagen.studies.extrapolation import MIN_POINT_COUNT, LearningCurve, predict_training_seconds
from datagen.studies.results import create_result, describe_failures, format_count
from datagen.studies.run_table import RunTable, open_runs
from datagen.studies.statistics import DEFAULT_ALPHA, get_critical_value
from datagen.table import Array

_NAME_COLUMNS = ["dataset", "algorithm", "settings", "preprocess", "learner"]
_SHAPE_COLUMNS = ["bayes_error", "truth", "plateau_rows", "dips", "largest_dip", "point_variance"]
_EXTRAPOLATION_RATIO = 4
_MAX_COST_SIZE_RATIO = 16


@dataclass(frozen=True)
class _Costs:
    """The unit costs of Weiss and Tian: per training row, per error on `cases` new rows, per CPU second."""

    example: float
    error: float
    cpu: float
    cases: float

    def minimize_total(self, curve: LearningCurve, seconds: Array) -> dict[str, Any]:
        """Return `best_rows`, `best_is` and `best_cost` for `curve` and its training `seconds`."""
        grid_sizes = np.geomspace(curve.sizes[0], _MAX_COST_SIZE_RATIO * curve.sizes[-1], 200).round()
        sizes = np.union1d(grid_sizes, curve.sizes)
        totals = (
            self.example * sizes
            + self.error * self.cases * curve.predict(sizes)
            + self.cpu * predict_training_seconds(sizes, curve.sizes, seconds)
        )
        best_index, last_index = int(np.nanargmin(totals)), np.flatnonzero(np.isfinite(totals))[-1]
        basis = "measured" if sizes[best_index] <= curve.sizes[-1] else "extrapolated"
        basis = "or more" if best_index == last_index else "or fewer" if best_index == 0 else basis
        return {"best_rows": int(sizes[best_index]), "best_is": basis, "best_cost": float(totals[best_index])}


def curves(
    db: DatabaseLocation | Database | RunTable | None = None,
    *,
    where: str | None = None,
    experiment: str | None = None,
    measure: str | None = None,
    higher_is_better: bool | None = None,
    pool: bool = True,
    points: bool = False,
    rows: int | None = None,
    example_cost: float | None = None,
    error_cost: float | None = None,
    cpu_cost: float | None = None,
    cases: int = 10_000,
) -> pd.DataFrame:
    """Summarise and extrapolate the learning curves of the `curve` runs.

    Parameters
    ----------
    db : str, path or Database, optional
        The experiment database; by default, that of `open_database`.
    where : str, optional
        An expression that selects runs.
    experiment : str, optional
        The name of one experiment; by default, all.
    measure : str, optional
        A score or an expression, in the columns `value` and `value_se`; by default, the error.
    higher_is_better : bool, optional
        The direction of `measure`; by default, its declared direction.
    pool : bool
        Whether to average the replicates, samples and seeds of each problem into one curve.
    points : bool
        Whether to return one row per curve and training size.
    rows : int, optional
        The training size of `predicted_error`; by default, four times the largest measured size.
    example_cost, error_cost, cpu_cost : float, optional
        If given, `best_rows` minimises
        `example_cost * rows + error_cost * cases * error + cpu_cost * training seconds`.
    cases : int
        The number of new rows that the model will predict.

    Returns
    -------
    pandas.DataFrame
        One row per curve, with its plateau, predicted error and crossings.

    Examples
    --------
    >>> datagen.study.curves("results.db", example_cost=0.5, error_cost=1)  # doctest: +SKIP
    """
    costs = _create_costs(example_cost, error_cost, cpu_cost, cases)
    if rows is not None and points:
        raise DatagenError(f"points and rows={rows} are mutually exclusive; omit one")
    measure = None if measure == "error" else measure
    if measure and costs:
        raise DatagenError(f"the costs apply to the error, not to measure='{measure}'; omit --measure")
    with open_runs(db, experiment, where) as loaded_runs:
        runs = loaded_runs.select_method("curve")
        all_runs = runs.join_measures().set_index("run_id")
        series_counts = runs.count_models("curve", "count(*) / count(DISTINCT train_rows)")
        point_table, maximize = read_error_points(runs), higher_is_better if measure else False
        if measure:
            point_table, inferred_maximize = compute_measure_points(runs, point_table, measure)
            maximize = inferred_maximize if maximize is None else maximize
        else:
            point_table = point_table.assign(value=point_table["error"], value_se=point_table["error_se"])
    table = all_runs[all_runs.index.isin(point_table["run_id"])].assign(
        series_count=series_counts, replicates=1
    )
    notes = [
        f"The value is {measure}."
        if measure
        else "The error is the error rate, or in regression the mean squared error."
    ]
    if omitted_count := int((~all_runs["is_failed"]).sum()) - len(table):
        notes.append(f"Left out: {format_count(omitted_count, 'run')} without {measure}.")
    if pool:
        table, point_table = pool_replicates(table, point_table)
    if has_replicates := bool((table["replicates"] > 1).any()):
        notes.append(
            "Replicates are pooled over the sizes that all of them have, with standard errors between "
            "replicates; --no-pool lists every run."
        )
    notes += runs.notes
    notes += describe_failures(
        all_runs, "They have no points, and the summary lists them last on their datasets."
    )
    if (table["truth"] == LOWER_BOUND).any():
        notes.append(
            "Where the truth is a lower bound, no learner may be able to reach the Bayes error shown."
        )
    all_runs = pd.concat([table, all_runs[all_runs["is_failed"]]]).sort_values(
        ["dataset_id", "is_failed", "run_id"]
    )
    table = all_runs[~all_runs["is_failed"]].astype({"replicates": int})
    display_columns = ["dataset", "learner", *["replicates"] * has_replicates]
    if points:
        run_columns = [*_NAME_COLUMNS, "replicates", "bayes_error", "truth", "task", "evaluation_id"]
        value_columns = ["value", "value_se"] if measure else ["error", "error_se", "error_stddev"]
        display_columns += ["train_rows", *value_columns, "train_seconds", *["bayes_error"] * (not measure)]
        result = table[run_columns].reset_index().merge(point_table, on="run_id")
        return _add_measure(create_result(result, notes, display_columns), measure)
    # The power law and the crossings are those of a loss, so a maximised measure is negated.
    scale = replace(get_builtin_scale(measure or "error"), maximize=maximize)
    sign = -get_direction(measure or "error", scale)
    point_values = point_table[["train_rows", "value", "value_se", "train_seconds"]].to_numpy(float) * [
        1,
        sign,
        1,
        1,
    ]
    series = {
        run_id: point_values[indexes].T for run_id, indexes in point_table.groupby("run_id").indices.items()
    }
    if rows is not None and rows < (
        min_size := int(max(run_columns[0, 0] for run_columns in series.values()))
    ):
        raise DatagenError(
            f"rows={rows} is below a curve's smallest size, and curves are only extrapolated upwards; "
            f"give {min_size} or more, or run smaller sizes"
        )
    min_errors = table["bayes_error"].fillna(0)
    if measure:
        min_errors[:] = min(sign * scale.low, sign * scale.high)
    summaries = pd.DataFrame(
        [
            _summarize_curve(series[run_id], min_error, rows, costs)
            for run_id, min_error in min_errors.items()
        ],
        table.index,
    )
    summaries[["error", "predicted_error"]] *= sign
    result = all_runs[_NAME_COLUMNS].join(summaries).join(table[["replicates", *_SHAPE_COLUMNS]])
    result["overtakes"] = _find_crossings(table, series)
    if result.loc[table.index, "predicted_error"].isna().any():
        notes.append(f"A curve needs {MIN_POINT_COUNT} sizes to be extrapolated; run more sizes.")
    name = "value" if measure else "error"
    if measure:
        result = result.rename(
            columns={"error": name, "error_se": "value_se", "predicted_error": "predicted_value"}
        )
    else:
        result = result.assign(value=result["error"], value_se=result["error_se"])
    notes += [
        f"predicted_{name} extrapolates a power law to predicted_rows. held_out_error is that method's "
        "absolute error at the largest size, when fitted to sizes held_out_reach times smaller.",
        "Curves cross where each leads the other at some size; "
        f"the probability of any false crossing is at most {DEFAULT_ALPHA:.0%}.",
    ]
    display_columns += [*["status"] * bool(all_runs["is_failed"].any()), "rows", name, f"{name}_se"]
    display_columns += ["bayes_error", "plateau_rows", "dips"] * (not measure)
    display_columns += ["predicted_rows", f"predicted_{name}", "held_out_error", "held_out_reach"]
    display_columns += ["best_rows", "best_is", "best_cost"] * (costs is not None) + ["overtakes"]
    result = result.assign(run_id=all_runs.index, status=all_runs["status"])
    return _add_measure(create_result(result, notes, display_columns), measure)


def _add_measure(result: pd.DataFrame, measure: str | None) -> pd.DataFrame:
    result.attrs["measure"] = result["measure"] = measure or "error"
    return result


def _create_costs(example: float | None, error: float | None, cpu: float | None, cases: int) -> _Costs | None:
    if example is None and error is None and cpu is None:
        return None
    if error is None or (example is None and cpu is None):
        raise DatagenError("the best size needs --error-cost, and --example-cost or --cpu-cost")
    costs = _Costs(example or 0, error, cpu or 0, cases)
    for name, value in vars(costs).items():
        if not 0 <= value < np.inf:
            raise DatagenError(
                f"{name if name == 'cases' else f'the {name} cost'} must be 0 or more, not {value}"
            )
    return costs


def _summarize_curve(
    series: Array, min_error: float, rows: int | None, costs: _Costs | None
) -> dict[str, Any]:
    sizes, errors, standard_errors, seconds = series
    curve, target_size = (
        LearningCurve(sizes, errors, min_error),
        rows or int(_EXTRAPOLATION_RATIO * sizes[-1]),
    )
    predicted_error = float(curve.predict(np.array([target_size], float))[0])
    held_out_error, size_ratio = (
        curve.compute_held_out_error(target_size / sizes[-1]) if target_size > sizes[-1] else (np.nan, np.nan)
    )
    return {
        "rows": int(sizes[-1]),
        "error": errors[-1],
        "error_se": standard_errors[-1],
        "predicted_rows": target_size,
        "predicted_error": predicted_error,
        "gain": errors[-1] - predicted_error,
        "held_out_error": held_out_error,
        "held_out_reach": size_ratio,
    } | (costs.minimize_total(curve, seconds) if costs else {})


def _find_crossings(table: pd.DataFrame, series: dict[Any, Array]) -> "pd.Series[Any]":
    """Return by run id the learners that its curve significantly crosses, and at which size."""
    crossings = {}
    groups = table.groupby(["dataset_id", "evaluation_id", "seed"])["learner"]
    # Bonferroni, over ordered pairs of curves and pairs of sizes. A false crossing takes two false leads.
    size_pair_counts = [comb(series[run_id].shape[1], 2) for run_id in table.index]
    test_count = ((groups.transform("size") - 1) * size_pair_counts).sum()
    tail_probability = np.sqrt(DEFAULT_ALPHA / max(test_count, 1))
    critical_values = pd.Series(
        get_critical_value(tail_probability, 2 * (table["series_count"] - 1)), table.index
    )
    for _, learners in groups:
        sizes = np.unique(np.concatenate([series[run_id][0] for run_id in learners.index]))
        values = np.full((2, len(learners), len(sizes)), np.nan)
        for index, run_id in enumerate(learners.index):
            values[:, index, np.searchsorted(sizes, series[run_id][0])] = series[run_id][1:3]
        errors, standard_errors = values
        for index, run_id in enumerate(learners.index):
            differences = errors[index] - errors
            margins = critical_values[run_id] * np.hypot(standard_errors[index], standard_errors)
            is_behind = differences > margins
            has_overtaken = (differences < -margins) & np.logical_or.accumulate(is_behind, axis=1)
            descriptions = []
            for other_index in np.flatnonzero(has_overtaken.any(axis=1)):
                lead_index = has_overtaken[other_index].argmax()
                size = _interpolate_crossing(sizes, differences[other_index], lead_index)
                descriptions.append(f"{learners.iloc[other_index]} at {size} rows")
            crossings[run_id] = format_list(descriptions, 5)
    return pd.Series(crossings).replace("", None)


def _interpolate_crossing(sizes: Array, differences: Array, lead_index: np.intp) -> int:
    """Return the size at which `differences` last turns negative before `lead_index`."""
    last_behind_index = np.flatnonzero(differences[:lead_index] >= 0)[-1]
    bracket = [
        last_behind_index + 1 + np.isfinite(differences[last_behind_index + 1 :]).argmax(),
        last_behind_index,
    ]
    return round(float(np.exp(np.interp(0, differences[bracket], np.log(sizes[bracket])))))
