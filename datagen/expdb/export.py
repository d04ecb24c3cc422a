"""Export the results as one wide table: a row per run, with its settings and its dataset's variables."""

import filecmp
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection, select, text
from sqlalchemy import Table as DatabaseTable

from datagen.errors import DatagenError, format_suggestion
from datagen.expdb import schema
from datagen.expdb.aslib_export import export_scenario
from datagen.expdb.connection import Connector
from datagen.expdb.measures import read_measure_definitions
from datagen.expdb.records import RESULT_STATUSES
from datagen.expdb.selection import build_results_query, create_column, find_experiment_ids
from datagen.files import stage_files
from datagen.formats.writing import WRITERS, resolve_file_type
from datagen.formats.writing.csv import escape_formula
from datagen.ownership import check_output
from datagen.runs import DONE
from datagen.table import Array, Column, Table

_FORMATS = (*WRITERS, "aslib")
_BLOCK_CELL_COUNT = 2_000_000
_SCENARIO_FILES = ("description.txt", "algorithm_runs.arff", "feature_values.arff", "cv.arff")


def export_results(
    connector: Connector,
    path: Path,
    format: str | None,
    measure: str | None,
    experiment: str | None,
    force: bool,
) -> None:
    """Write the runs of `experiment`, or all runs, to `path` as a table or as an ASlib scenario."""
    format = format and format.lower()
    if format is not None and format not in _FORMATS:
        raise DatagenError(f"there is no format '{format}'; {format_suggestion(format, _FORMATS)}")
    if path.resolve() == (connector.source_address or connector.address).path:
        raise connector.address.create_error("this is the database itself; export to another file")
    with connector.begin_read() as connection:
        selected_ids = find_experiment_ids(connection, experiment)
        inputs = list_input_files(connection)
        if format == "aslib":
            export_scenario(connection, path, measure, selected_ids, inputs, force)
            return
        is_relocated = any(_is_relocated_input(path, Path(input_path)) for input_path in inputs)
        check_output(path, inputs=[path] if is_relocated else inputs, force=force)
        if measure is not None:
            raise DatagenError("a table contains every measure; --measure applies only to --format aslib")
        output_type = resolve_file_type(path, format)
        columns = _read_columns(connection, selected_ids)
    if output_type.format == "csv":
        columns = [(_escape_labels(column), indexes) for column, indexes in columns]
    row_count, block_size = len(columns[0][1]), _BLOCK_CELL_COUNT // len(columns)

    def create_block(start: int) -> Table:
        block_columns = (
            replace(column, values=column.values[indexes[start : start + block_size]])
            for column, indexes in columns
        )
        return Table(tuple(block_columns), "results")

    writer = output_type.create_writer(create_block(row_count), row_count)
    with stage_files() as staging_area, staging_area.open(path) as file:
        writer.write(
            (writer.encode(create_block(start)) for start in range(0, row_count, block_size)), file.write
        )


def _read_columns(connection: Connection, selected_ids: list[int] | None) -> list[tuple[Column, Array]]:
    """Return each column with each run's index into it, so that a dataset's values are held only once."""
    result = connection.execute(text(build_results_query(selected_ids)))
    names, rows = list(result.keys()), result.all()
    if not rows:
        raise DatagenError("there are no runs to export")
    result_columns = {
        name: create_column(name, [row[index] for row in rows]) for index, name in enumerate(names)
    }
    run_indexes = np.arange(len(rows))
    columns = [(column, run_indexes) for column in result_columns.values()]
    for prefix, (table, foreign_key) in schema.PAIR_TABLES.items():
        ids, indexes = np.unique(result_columns[foreign_key].values.astype(int), return_inverse=True)
        for name, cells in sorted(_read_pivoted(connection, table, foreign_key, ids.tolist()).items()):
            columns.append((create_column(f"{prefix}.{name}", cells), indexes))
    return columns + [(column, run_indexes) for column in _impute_measures(connection, columns)]


def _impute_measures(connection: Connection, columns: Sequence[tuple[Column, Array]]) -> Iterator[Column]:
    """Yield `imputed.NAME` for each measure in `columns` that a failed run has an imputed value of."""
    by_name = {column.name: (column, indexes) for column, indexes in columns}
    imported = read_measure_definitions(connection)
    statuses, tasks = (_decode_labels(by_name[name][0]) for name in ("status", "task"))
    has_result = np.isin(statuses, RESULT_STATUSES)
    is_failed = has_result & (statuses != DONE)
    if not has_result.any() or not (is_failed.any() or imported):
        return
    # Imported here, since an export without failures does not need pandas.
    import pandas as pd

    from datagen.expdb.failures import impute_failures

    keys = ("evaluation_id", "setup_id", "preprocessing_id")
    runs = pd.DataFrame({name: by_name[name][0].values for name in keys}).assign(
        is_failed=is_failed, task=tasks
    )
    runs = runs.assign(learner=runs.groupby(["setup_id", "preprocessing_id"]).ngroup())[has_result]
    for name, (column, indexes) in by_name.items():
        if name not in schema.SCORES and not name.startswith("measure."):
            continue
        measure, values = name.removeprefix("measure."), column.values[indexes][has_result]
        try:
            table, _ = impute_failures(runs.assign(value=values), measure, imported)
        except DatagenError:
            continue  # A measure without a known direction has no worst value.
        if table.loc[table["is_failed"], "value"].notna().any():
            yield Column(f"imputed.{name}", table["value"].reindex(range(len(statuses))).to_numpy())


def _decode_labels(column: Column) -> Array:
    """Return the labels of `column` by row, with an empty string where one is missing."""
    if column.labels is None:
        return np.full(len(column.values), "")
    return np.asarray(np.array([*column.labels, ""])[column.values])


def _read_pivoted(
    connection: Connection, table: DatabaseTable, foreign_key: str, ids: Sequence[int]
) -> dict[str, list[Any]]:
    """Return the name-value pairs of `table` by name, each as a list in the order of `ids`."""
    indexes = {owner_id: index for index, owner_id in enumerate(ids)}
    query = select(
        table.c[foreign_key], table.c.name, table.c.value, table.c.get("text", table.c.value).label("text")
    )
    if table is schema.measures:
        query = query.where(table.c.train_rows.is_(None))
    cells: dict[str, list[Any]] = defaultdict(lambda: [None] * len(ids))
    for owner_id, name, value, text_value in connection.execute(query):
        if owner_id in indexes:
            cells[name][indexes[owner_id]] = text_value if value is None else value
    return cells


def _escape_labels(column: Column) -> Column:
    """Return `column` with `'` before each label that a spreadsheet would evaluate."""
    labels = column.labels and tuple(map(escape_formula, column.labels))
    return replace(column, labels=labels)


def _is_relocated_input(path: Path, input_path: Path) -> bool:
    """Return whether `path` is the input that was at `input_path`, in a moved or copied project."""
    if path.name != input_path.name or not path.is_file():
        return False
    return not input_path.is_file() or filecmp.cmp(path, input_path, shallow=False)


def list_input_files(connection: Connection) -> set[str]:
    """Return the paths of all experiments' specs, data files, test files, code files and scenario files."""
    paths = {
        path
        for table in (schema.experiments, schema.datasets)
        for path in connection.scalars(select(table.c.path).distinct())
    }
    for options in filter(None, connection.scalars(select(schema.evaluations.c.options))):
        paths.add(options.get("path"))
        if directory := options.get("directory"):
            paths.update(str(Path(directory, name)) for name in _SCENARIO_FILES)
    references = list(connection.scalars(select(schema.algorithms.c.source).distinct()))
    for steps in connection.scalars(select(schema.preprocessings.c.steps)):
        references += [step.get("source") for step in steps or ()]
    paths.update(reference.rpartition(":")[0] for reference in references if reference)
    return set(filter(None, paths))
