"""Load the finished and failed runs as a table, with each run's learner, problem and unit."""

import pandas as pd

from datagen.expdb import Database
from datagen.expdb.records import RESULT_STATUSES
from datagen.expdb.selection import build_results_query, find_experiment_ids
from datagen.expdb.units import read_dataset_groups
from datagen.runs import CLUSTERING, DONE
from datagen.studies.results import format_count

_PARENT_COLUMNS = {
    "dataset": 'name AS dataset, origin, "rows", attributes, classes, suite, template, replicate',
    "setup": "label AS settings, algorithm_id",
    "algorithm": "name AS algorithm, task, source, estimator",
    "preprocessing": "name AS preprocess",
    "evaluation": "method",
}
_RUN_COLUMNS = (
    "run_id, status, converged, seed, speed, test, bayes_error, clean_bayes_error, is_lower_bound, "
    "dataset_id, setup_id, preprocessing_id, evaluation_id"
)


def load_runs(database: Database, experiment: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the finished and failed runs, and notes on those that are queued, running or skipped."""
    with database.connector.begin_read() as connection:
        selected_ids = find_experiment_ids(connection, experiment)
    all_runs = database.query(build_results_query(selected_ids, _RUN_COLUMNS))
    if not (all_runs["status"] == DONE).any():
        raise database.connector.address.create_error(
            "there are no finished runs yet; execute some with `datagen run`"
        )
    has_result = all_runs["status"].isin(RESULT_STATUSES)
    table = all_runs[has_result].reset_index(drop=True)
    table["is_failed"] = table["status"] != DONE
    # Joined here, since fetching each name once for every run takes twice as long.
    for parent, columns in _PARENT_COLUMNS.items():
        table = table.join(
            database.query(f"SELECT id, {columns} FROM {parent}s").set_index("id"), f"{parent}_id"
        )
    is_labelled = _find_labelled_runs(table)
    table = table.drop(columns=["source", "estimator"])
    table = table.assign(algorithm=_name_algorithms(table), settings=_read_settings(database, table))
    table = table.astype(dict.fromkeys(("bayes_error", "clean_bayes_error", "is_lower_bound"), float))
    table["test"] = table["test"].fillna("none").astype(str)
    excluded_counts = all_runs.loc[~has_result, "status"].value_counts().items()
    notes = tuple(
        f"Left out: {format_count(count, 'run')} with the status {status}."
        for status, count in excluded_counts
    )
    return assign_units(database, table.assign(learner=_name_learners(table, is_labelled))), notes


def assign_units(database: Database, table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the columns `problem` and `unit`."""
    with database.connector.begin_read() as connection:
        groups = read_dataset_groups(connection, table["dataset_id"].unique().tolist())
    columns = pd.DataFrame(map(vars, groups.values()), list(groups))
    return table.assign(**{name: table["dataset_id"].map(columns[name]) for name in ("problem", "unit")})


def _name_algorithms(table: pd.DataFrame) -> "pd.Series[str]":
    """Return each run's algorithm name, numbered if it has several versions, which must not be averaged."""
    algorithms = table[["algorithm_id", "algorithm", "task"]].drop_duplicates().sort_values("algorithm_id")
    versions = algorithms.groupby(["algorithm", "task"], dropna=False)
    numbered_names = algorithms["algorithm"] + "#" + (versions.cumcount() + 1).astype(str)
    names = numbered_names.where(versions["algorithm_id"].transform("size") > 1, algorithms["algorithm"])
    return table["algorithm_id"].map(names.set_axis(algorithms["algorithm_id"].tolist()))


def _read_settings(database: Database, table: pd.DataFrame) -> "pd.Series[str]":
    """Return each run's settings; data-dependent ones as written, so that they denote one learner."""
    is_clustering = f"run_id IN (SELECT run_id FROM all_results WHERE task = '{CLUSTERING}')"
    condition = "label LIKE '%${%'" + f" OR {is_clustering}" * bool((table["task"] == CLUSTERING).any())
    label_rows = database.query(
        f"SELECT run_id, min(label) AS label FROM experiment_runs WHERE {condition} GROUP BY run_id"
    )
    labels = table["run_id"].map(label_rows.set_index("run_id")["label"]).astype(object)
    return labels.where(labels.notna(), table["settings"]).astype(str)


def _find_labelled_runs(table: pd.DataFrame) -> "pd.Series[bool]":
    """Return whether each run's algorithm has a `label`: a name that is neither its source nor its class."""
    algorithms = table.drop_duplicates("algorithm_id").set_index("algorithm_id")
    labelled_ids = []
    for algorithm_id, name, *references in algorithms[["algorithm", "source", "estimator"]].itertuples():
        texts = [reference for reference in references if isinstance(reference, str)]
        if texts and not any(text == name or text.endswith((f".{name}", f":{name}")) for text in texts):
            labelled_ids.append(algorithm_id)
    return table["algorithm_id"].isin(labelled_ids)


def _name_learners(table: pd.DataFrame, is_labelled: "pd.Series[bool]") -> "pd.Series[str]":
    """Return each run's learner. A label is the whole name, unless it has several settings."""
    is_whole_name = is_labelled & (table.groupby("algorithm")["settings"].transform("nunique") == 1)
    settings = ("(" + table["settings"] + ")").where((table["settings"] != "") & ~is_whole_name, "")
    steps = (" after " + table["preprocess"]).where(table["preprocess"] != "none", "")
    return table["algorithm"] + settings + steps
