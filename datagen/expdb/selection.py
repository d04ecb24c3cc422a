"""Select the results of given experiments, and convert query results to columns."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.expdb.schema import experiments
from datagen.spec.literals import format_value
from datagen.table import MISSING_CODE, Column

_WITH_CLAUSE = re.compile(r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+WITH(?:\s+RECURSIVE)?\b", re.IGNORECASE | re.DOTALL)


def find_experiment_ids(connection: Connection, name: str | None) -> list[int] | None:
    """Return the ids of all versions of the experiment `name`; None, for all experiments, if it is None."""
    if name is None:
        return None
    if ids := connection.scalars(select(experiments.c.id).where(experiments.c.name == name)).all():
        return list(ids)
    names = connection.scalars(select(experiments.c.name))
    raise DatagenError(f"there is no experiment '{truncate_text(name)}'; {format_suggestion(name, names)}")


def build_results_query(
    experiment_ids: Collection[int] | None, columns: str = "*", superseded: bool = False
) -> str:
    """Return SQL that selects `columns` of the current runs of `experiment_ids`, or of all experiments.

    With `superseded`, it selects superseded runs too.
    """
    view = "all_results" if superseded else "results"
    if experiment_ids is None:
        return f"SELECT {columns} FROM {view} ORDER BY run_id"
    listed_ids = ", ".join(f"{experiment_id:d}" for experiment_id in experiment_ids)
    run_id_query = f"SELECT run_id FROM experiment_runs WHERE experiment_id IN ({listed_ids})"
    run_id_query += "" if superseded else " AND NOT superseded"
    return f"SELECT {columns} FROM all_results WHERE run_id IN ({run_id_query}) ORDER BY run_id"


def restrict_results(sql: str, experiment_ids: Collection[int], schema_name: str) -> str:
    """Return `sql` with common table expressions that restrict the views of current runs to `experiment_ids`.

    `schema_name`, the views' quoted schema, lets an expression refer to the view that it shadows.
    """
    listed_ids = ", ".join(f"{experiment_id:d}" for experiment_id in experiment_ids)
    names = f"SELECT name FROM experiments WHERE id IN ({listed_ids})"
    definition = ", ".join(
        [
            f"results AS ({build_results_query(experiment_ids)})",
            *(
                f"{view} AS (SELECT * FROM {schema_name}.{view} WHERE experiment IN ({names}))"
                for view in ("experiment_results", "shared_accuracy")
            ),
        ]
    )
    if with_clause := _WITH_CLAUSE.match(sql):
        return f"{with_clause[0]} {definition}, {sql[with_clause.end() :]}"
    return f"WITH {definition} {sql}"


def create_column(name: str, cells: Sequence[Any]) -> Column:
    """Return `cells` as a column: numeric, unless a cell is text. None is a missing value."""
    cell_types = set(map(type, cells)) - {type(None)}
    if cell_types <= {int, float, bool}:
        return Column(name, np.array(cells, float), is_integer=cell_types <= {int, bool})
    codes: dict[str, int] = {}
    texts = (None if cell is None else format_value(cell) for cell in cells)
    values = [MISSING_CODE if cell is None else codes.setdefault(cell, len(codes)) for cell in texts]
    return Column(name, np.array(values, np.int32), tuple(codes))
