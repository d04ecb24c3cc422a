"""The points of learning curves in any measure, and their means over replicates."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, select

from datagen.errors import DatagenError, truncate_text
from datagen.expdb import schema
from datagen.expdb.measures import read_measure_definitions
from datagen.studies.expressions import evaluate_expression, evaluate_measure
from datagen.studies.run_table import RunTable, get_variable_direction

_POINT_KEYS = ["run_id", "train_rows"]
_MEAN_COLUMNS = ["bayes_error", "dips", "largest_dip", "point_variance"]


def read_error_points(runs: RunTable) -> pd.DataFrame:
    """Return a row for each run and training size, with its stored measures and `error_se`."""
    rows = runs.read_related_rows(
        "train_rows, name, value, standard_error", "measures", "train_rows IS NOT NULL"
    )
    cells = rows.set_index([*_POINT_KEYS, "name"]).astype(float)
    points = cells["value"].unstack().assign(error_se=cells["standard_error"].unstack()["error"])
    return points.reset_index().rename_axis(columns=None)


def compute_measure_points(
    runs: RunTable, points: pd.DataFrame, measure: str
) -> tuple[pd.DataFrame, bool | None]:
    """Return `value` and `value_se` of the expression `measure` at `points`, and whether it is maximised."""
    with runs.database.connector.begin_read() as connection:
        definitions = read_measure_definitions(connection)
        folds = _read_fold_scores(connection, measure)
    score_names = set(folds.columns) - {*_POINT_KEYS, "test_rows"}
    folds = points.merge(folds, "left", _POINT_KEYS)
    run_indexes = folds["run_id"].map(pd.Series(runs.table.index, runs.table["run_id"]))

    def get_variable(name: str) -> "pd.Series[Any]":
        if (short_name := name.removeprefix("measure.")) in folds.columns:
            return folds[short_name].astype(float)
        return run_indexes.map(runs.get_values(name))

    values, maximize, variables = evaluate_measure(
        measure, get_variable, folds.index, partial(get_variable_direction, definitions)
    )
    if values.isna().all():
        raise DatagenError(f"no curve has the measure '{truncate_text(measure)}'; change --measure")
    # `error` is stored as a mean over the repetitions, so its standard error is propagated.
    shifted = {
        **variables,
        **dict.fromkeys(("error", "measure.error"), folds["error"] + folds["error_se"]),
    }
    propagated = evaluate_expression(measure, shifted.__getitem__, folds.index, "measure") - values
    # The repetitions on a file overlap (Nadeau and Bengio).
    overlap = folds["test_rows"] / folds.groupby("run_id")["train_rows"].transform("max")
    overlap = overlap.where(run_indexes.map(runs.table["origin"]) != "spec", 0).astype(float).fillna(0)
    groups = folds.assign(value=values, propagated=propagated, overlap=overlap).groupby(_POINT_KEYS)
    variances = groups["value"].var() * (1 / groups["value"].count() + groups["overlap"].mean())
    if not {name.removeprefix("measure.") for name in variables} & score_names:
        variances = variances.fillna(0)
    result = pd.DataFrame(
        {"value": groups["value"].mean(), "value_se": np.sqrt(variances + groups["propagated"].mean() ** 2)}
    )
    return points.join(result, on=_POINT_KEYS).dropna(subset="value"), maximize


def _read_fold_scores(connection: Connection, measure: str) -> pd.DataFrame:
    """Return each fitted model of every curve, with users' metrics and the scores that `measure` may name."""
    names = [*_POINT_KEYS, "test_rows", *(name for name in schema.SCORES if name in measure)]
    curve_ids = select(schema.runs.c.id).join(schema.evaluations).filter_by(method="curve")
    query = select(*schema.fold_scores.c[(*names, "metrics")]).where(
        schema.fold_scores.c.run_id.in_(curve_ids)
    )
    rows = connection.execute(query).all()
    scores = pd.DataFrame([row[:-1] for row in rows], columns=names).astype(dict.fromkeys(_POINT_KEYS, int))
    return scores.join(pd.DataFrame([row.metrics or {} for row in rows]))


def pool_replicates(table: pd.DataFrame, points: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `table`, indexed by run id, and `points` with one curve for each problem and learner.

    A pooled curve has the id of its first run, and the sizes that all of its runs have: a curve that stops
    at its plateau would otherwise bias the mean at larger sizes.
    """
    runs = table.reset_index()
    runs["pool_id"] = runs.groupby(["problem", "evaluation_id", "learner"])["run_id"].transform("min")
    runs["run_count"] = runs.groupby("pool_id")["run_id"].transform("size")
    members = points.merge(runs[["run_id", "pool_id", "run_count", "dataset_id"]])
    is_shared = members.groupby(["pool_id", "train_rows"])["run_id"].transform("size") == members["run_count"]
    is_pooled = runs["pool_id"].isin(members.loc[is_shared, "pool_id"]) & (runs["run_count"] > 1)
    if not is_pooled.any():
        return table, points
    runs = runs[is_pooled]
    members = members[is_shared & members["run_id"].isin(runs["run_id"])]
    columns = points.columns.drop(_POINT_KEYS)
    # Seeds on one dataset are averaged, and only several datasets reduce the standard error.
    datasets = (
        members.groupby(["pool_id", "train_rows", "dataset_id"])[list(columns)].mean().groupby(level=[0, 1])
    )
    pooled_points = datasets.mean()
    for name in columns.intersection(["error", "value"]):
        pooled_points[f"{name}_se"] = datasets[name].sem().fillna(pooled_points[f"{name}_se"])
    pooled_points = pooled_points.rename_axis(_POINT_KEYS).reset_index()

    groups = runs.groupby("pool_id")
    pooled = table.loc[groups.size().index].assign(replicates=groups["dataset_id"].nunique(), seed=-1)
    pooled[_MEAN_COLUMNS] = groups[_MEAN_COLUMNS].mean()
    pooled["plateau_rows"] = groups["plateau_rows"].max(skipna=False)
    pooled["truth"] = groups["truth"].max()  # The names sort from exact to unknown.
    has_replicates = pooled["replicates"] > 1
    pooled["series_count"] = pooled["series_count"].mask(has_replicates, pooled["replicates"])
    pooled["dataset"] = pooled["dataset"].mask(has_replicates, pooled["problem"].str.rpartition("/")[2])
    pooled["dataset_id"] = pooled["problem"].map(table.groupby("problem")["dataset_id"].min())
    table = pd.concat([table.drop(runs["run_id"]), pooled]).rename_axis("run_id")
    points = pd.concat([points[~points["run_id"].isin(runs["run_id"])], pooled_points])
    return table, points.sort_values(_POINT_KEYS, ignore_index=True)
