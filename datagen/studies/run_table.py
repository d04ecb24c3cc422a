"""The runs that a study analyses, with access to their variables by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from datagen.errors import DatagenError, format_list, format_suggestion, truncate_text
from datagen.expdb import Database, open_database, schema
from datagen.expdb.address import DatabaseLocation
from datagen.expdb.failures import impute_failures
from datagen.expdb.measures import (
    Definitions,
    MeasureScale,
    get_builtin_scale,
    read_measure_definitions,
)
from datagen.runs import CLASSIFICATION, CLUSTERING, LOWER_BOUND, REGRESSION
from datagen.studies.expressions import evaluate_expression, evaluate_measure
from datagen.studies.loading import assign_units, load_runs
from datagen.studies.results import count_by_learner, describe_failures, format_count
from datagen.studies.variables import VariableReader

_DEFAULT_MEASURES = {CLASSIFICATION: "accuracy", REGRESSION: "r2", CLUSTERING: "adjusted_rand"}


@dataclass(frozen=True, eq=False)
class RunTable:
    """The runs of a study. `table` has one row per run, with columns of `results` and these:

    `learner`: the algorithm with its settings and preprocessing.
    `problem`: the dataset, with all its replicates and samples.
    `unit`: the independent unit, such as all cells of a factorial suite that share a seed.
    `is_failed`: whether the run failed, crashed or timed out.
    """

    table: pd.DataFrame
    status_notes: tuple[str, ...]
    variables: VariableReader
    scale: MeasureScale = MeasureScale()  # noqa: RUF009
    """The scale of the column `value`, once `select_measure` has added it."""

    @property
    def notes(self) -> list[str]:
        """The notes on runs that have no result yet, and on runs that did not converge."""
        is_unconverged = self.table["converged"].eq(0)
        if not is_unconverged.any():
            return list(self.status_notes)
        counts = count_by_learner(self.table, is_unconverged, "did not converge")
        return [*self.status_notes, f"{counts} Their scores count; raise the learner's max_iter."]

    @property
    def database(self) -> Database:
        return self.variables.database

    def get_values(self, name: str) -> "pd.Series[Any]":
        """Return each run's value of the variable `name`."""
        return self.variables.get_values(self.table, name)

    def evaluate_expression(self, text: str, role: str) -> "pd.Series[Any]":
        """Return each run's value of the expression `text`, which is a `where`, `measure` or `term`."""
        return evaluate_expression(text, self.get_values, self.table.index, role)

    def select_rows(self, mask: Any, error_message: str) -> "RunTable":
        """Return the runs in `mask`; raise `DatagenError` with `error_message` if there are none."""
        if not np.any(mask):
            raise self.database.connector.address.create_error(error_message)
        return replace(self, table=self.table[mask])

    def select_method(self, method: str) -> "RunTable":
        """Return the runs with the evaluation method `method`; raise if none of them is finished."""
        fix = f'run an experiment with <evaluation method="{method}"/>'
        has_method = self.table["method"] == method
        has_finished_run = bool((has_method & ~self.table["is_failed"]).any())
        return self.select_rows(has_method & has_finished_run, f"there are no finished {method} runs; {fix}")

    def select_where(self, condition: str) -> "RunTable":
        """Return the runs for which the expression `condition` is true; raise if there are none."""
        mask = self.evaluate_expression(condition, "where") == 1
        runs = self.select_rows(
            mask, f'no finished run meets "{truncate_text(condition)}"; relax the condition'
        )
        if runs.table["problem"].nunique() == 1 < self.table["problem"].nunique():
            # The replicates and samples of a single problem are units.
            return replace(runs, table=assign_units(self.database, runs.table))
        return runs

    def select_measure(
        self, measure: str | None, higher_is_better: bool | None = None
    ) -> tuple["RunTable", str]:
        """Return the runs that have `measure`, with the columns `value` and `rank_value`, and its name.

        `measure` is a name or an expression. Failed runs are among them, as `impute_failures` scores them.
        """
        with self.database.connector.begin_read() as connection:
            imported = read_measure_definitions(connection)
        imported = {key: imported[key] for key in self.table["evaluation_id"].unique() if key in imported}
        name = measure or self._get_default_measure([name for names in imported.values() for name in names])
        notes = self.status_notes
        if self.variables.is_measure(name):
            table = self.table.assign(value=self.variables.get_measure(self.table, name))
        else:
            values, maximize, variables = evaluate_measure(
                name, self.get_values, self.table.index, partial(get_variable_direction, imported)
            )
            table = self.table.assign(value=values.mask(self.table["is_failed"]))
            higher_is_better = maximize if higher_is_better is None else higher_is_better
            bound_count = int(table.loc[values.notna(), "is_lower_bound"].eq(1).sum())
            if bound_count and variables.keys() & {"bayes_error", "truth.bayes_error"}:
                notes += (f"In {format_count(bound_count, 'run')}, bayes_error is only a lower bound.",)
        stored_name = name.removeprefix("measure.")
        table, scale = impute_failures(table, stored_name, imported, higher_is_better)
        # A curve may have stopped at any size, so its scores are used only if there are no others.
        has_value, is_curve = table["value"].notna(), table["method"] == "curve"
        mask = has_value & (~is_curve if has_value[~is_curve].any() else True)
        if unscored_count := int((table["is_failed"] & ~has_value).sum()):
            notes += (
                f"Left out: {format_count(unscored_count, 'failed run')} to which {name} does not apply.",
            )
        runs = replace(self, table=table, status_notes=notes, scale=scale)
        return runs.select_rows(mask, f"no finished run has the measure '{name}'; change --measure"), name

    def describe_imputation(self, measure: str) -> list[str]:
        """Return the note on the values imputed for failed runs, if there are any."""
        values = sorted(self.table.loc[self.table["is_failed"], "value"].unique())
        imputed = format_list((f"{value + 0.0:.6g}" for value in values), 3)
        return describe_failures(self.table, f"They rank last, and count in means with {measure} {imputed}.")

    def _get_default_measure(self, imported_names: list[str]) -> str:
        tasks = self.table["task"].value_counts().index
        stored_names = {*schema.SCORES, "seconds"}
        if imported_names:
            stored_names.update(
                name.removeprefix("measure.") for name in self.variables.list_names("measure")
            )
        finished = self.table[~self.table["is_failed"]]
        for name in (*(_DEFAULT_MEASURES[task] for task in tasks), *imported_names, *schema.SCORES):
            if name in stored_names and self.variables.get_measure(finished, name).notna().any():
                return name
        raise DatagenError(f"name a measure; {format_suggestion('', self.variables.list_names('measure'))}")

    def count_models(self, method: str, expression: str) -> "pd.Series[float]":
        """Return the SQL aggregate `expression` over each run's `fold_scores`, by run id."""
        condition = f"run_id IN (SELECT run_id FROM all_results WHERE method = '{method}') GROUP BY run_id"
        counts = self.read_related_rows(f"{expression} AS model_count", "fold_scores", condition)
        return counts.set_index("run_id")["model_count"].astype(float)

    def read_related_rows(
        self, columns: str, table: str, condition: str, run_id_column: str = "run_id"
    ) -> pd.DataFrame:
        """Return the rows of `table` that belong to these runs. The arguments are SQL, never user input."""
        rows = self.database.query(
            f"SELECT {run_id_column} AS run_id, {columns} FROM {table} WHERE {condition}"
        )
        return rows[rows["run_id"].isin(self.table["run_id"])]

    def join_measures(self) -> pd.DataFrame:
        """Return `table` with each run-level measure, its standard error as NAME_se, and `truth`."""
        rows = self.read_related_rows("name, value, standard_error", "measures", "train_rows IS NULL")
        wide = rows.set_index(["run_id", "name"]).astype(float)
        measures = wide["value"].unstack().join(wide["standard_error"].unstack().add_suffix("_se"))
        truth_column = f"CASE WHEN is_lower_bound THEN '{LOWER_BOUND}' ELSE details ->> 'truth' END AS truth"
        truth = self.read_related_rows(truth_column, "runs", "details IS NOT NULL", "id")
        return (
            self.table.drop(columns="bayes_error")
            .join(measures.reindex(columns=measures.columns.union(["bayes_error"])), on="run_id")
            .join(truth.set_index("run_id"), on="run_id")
        )


def get_variable_direction(imported: Definitions, name: str) -> bool | None:
    """Return whether the variable `name` is maximised; None if it is no measure of a known direction."""
    name = name.removeprefix("measure.")
    declared = (definitions[name].maximize for definitions in imported.values() if name in definitions)
    return next(declared, get_builtin_scale(name).maximize)


@contextmanager
def open_runs(
    db: "DatabaseLocation | Database | RunTable | None", experiment: str | None, where: str | None
) -> Iterator[RunTable]:
    """Yield the runs of `experiment` in `db` that satisfy `where`. A path or URL is opened and closed."""
    if not isinstance(db, Database | RunTable):
        with open_database(db) as database, open_runs(database, experiment, where) as runs:
            yield runs
        return
    runs = db if isinstance(db, RunTable) else RunTable(*load_runs(db, experiment), VariableReader(db))
    yield runs.select_where(where) if where else runs
