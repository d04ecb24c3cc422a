"""Reading of ARFF, CSV and Parquet files and DataFrames into a `Table`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from datagen.errors import DatagenError, SourceLocation, add_location
from datagen.formats.manifest import Manifest
from datagen.formats.reading.frames import are_placeholder_names, from_frame
from datagen.formats.reading.options import ReadOptions, Target
from datagen.formats.reading.problem import (
    LearningProblem,
    ResolvedTable,
    apply_problem,
    convert_to_nominal,
    resolve_problem,
    select_target,
)
from datagen.formats.reading.source import DataFile, find_data_files
from datagen.table import Column, Table, recode

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "LearningProblem",
    "ReadOptions",
    "ResolvedTable",
    "Target",
    "apply_problem",
    "find_data_files",
    "from_frame",
    "load_problem",
    "load_table",
    "read",
    "read_table",
]

_DEFAULT_OPTIONS = ReadOptions()


def read(
    path: str | PathLike[str],
    target: Target = None,
    *,
    nominal: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
) -> "pd.DataFrame":
    """Read all columns of an ARFF, CSV or Parquet file into a DataFrame.

    Parameters
    ----------
    path : str or path
        The file. ARFF and CSV files may be gzipped.
    target : str or False, optional
        The target column, or False for none. By default it is the declared target, else the column named
        class, label or target, else the last column.
    nominal : sequence of str
        Columns to read as labels.
    decimal : {".", ","}, optional
        The decimal mark of a CSV file. By default it is inferred.
    encoding : str, optional
        The text encoding, if it is not UTF-8.
    header : bool, optional
        Whether the first row of a CSV file holds the column names. By default it is inferred.

    Returns
    -------
    pandas.DataFrame
        Nominal columns are categoricals, and `attrs["target"]` names the target.

    Examples
    --------
    >>> frame = datagen.read("sales.csv", encoding="cp1252")  # doctest: +SKIP
    """
    options = ReadOptions(target, nominal=nominal, decimal=decimal, encoding=encoding, header=header)
    table = load_table(path, options)
    # An ambiguous default stays undeclared, so that it is refused only where a target is needed.
    with _locate_errors(path), suppress(DatagenError) if target is None else nullcontext():
        table = replace(table, target=select_target(table, options)[0], has_declared_target=True)
    return table.to_pandas()


def load_problem(data: object, options: ReadOptions = _DEFAULT_OPTIONS) -> ResolvedTable:
    """Load a dataset and resolve its target, task and inputs.

    Parameters
    ----------
    data : path, Table, Spec, pandas or Polars DataFrame, 2-D array, or (X, y)
        The dataset.
    options : ReadOptions, optional
        Parsing options, and overrides of the target, the task and the inputs.

    Returns
    -------
    ResolvedTable
        `table` has the inputs and the target; `problem` records each decision and its reason.

    Examples
    --------
    >>> load_problem("sales.csv").problem.format_summary()  # doctest: +SKIP
    """
    table = load_table(data, options)
    with _locate_errors(data):
        return resolve_problem(table, options)


def load_table(data: object, options: ReadOptions = _DEFAULT_OPTIONS) -> Table:
    """Load all columns of a path, a Table, a Spec's sample, a DataFrame, a 2-D array or (X, y).

    `options` only affects parsing: no target or task is decided, and no column is removed.
    """
    with _locate_errors(data):
        if isinstance(data, str | PathLike):
            table = _read_file(DataFile(Path(data), options.encoding), options)
        elif hasattr(type(data), "sample_table"):  # A compiled spec, which is of a higher layer.
            table = cast(Any, data).sample_table()
        else:
            table = data if isinstance(data, Table) else from_frame(data)
        return convert_to_nominal(table, options.nominal)


def read_table(
    data: object,
    target: Target = None,
    *,
    task: str | None = None,
    nominal: Sequence[str] = (),
    decimal: str | None = None,
) -> Table:
    """Load a dataset as `load_problem` does, but keep the columns that are detected as identifiers.

    Parameters
    ----------
    data : path, Table, Spec, pandas or Polars DataFrame, 2-D array, or (X, y)
        The dataset.
    target, nominal, decimal
        As in `read`.
    task : {"classification", "regression"}, optional
        By default it follows from the target.

    Returns
    -------
    Table
        All columns. The target is nominal if the task is classification.

    Examples
    --------
    >>> read_table("iris.arff").target  # doctest: +SKIP
    'class'
    """
    options = ReadOptions(target, task, nominal, decimal)
    table = load_table(data, options)
    with _locate_errors(data):
        return resolve_problem(replace(table, imported=frozenset(), excluded=()), options).table


def _locate_errors(data: object) -> AbstractContextManager[None]:
    return add_location(SourceLocation(str(data))) if isinstance(data, str | PathLike) else nullcontext()


def _read_file(source: DataFile, options: ReadOptions) -> Table:
    manifest = source.stored_manifest
    if manifest is not None and source.detect_format() == "csv" and source.manifest is None:
        # The file was saved again or edited: its text is parsed as any CSV, with the manifest's types.
        nominal = [name for name, labels in manifest.labels.items() if labels is not None]
        manifest_options = replace(
            options, nominal=(*options.nominal, *nominal), header=options.header is not False
        )
        table = _parse_file(source, manifest_options)
        if not _has_columns_of(table, manifest):
            return _parse_file(source, options)
        columns = tuple(_restore_labels(column, manifest.labels[column.name]) for column in table.columns)
        return Table(columns, source.name, manifest.target)
    table = _parse_file(source, options)
    if manifest is not None and _has_columns_of(table, manifest):
        was_nominal = manifest.labels.get(manifest.target or "") is not None
        # A Parquet file can be rewritten with a nominal target recoded as numbers.
        is_recoded = was_nominal and table.get_column(manifest.target or "").labels is None
        return Table(
            table.columns,
            source.name,
            manifest.target,
            has_declared_types=table.has_declared_types or not is_recoded,
        )
    return table


def _parse_file(source: DataFile, options: ReadOptions) -> Table:
    # Imported here because Polars takes longer to load than most tables take to describe.
    from datagen.formats.reading import arff, delimited, series

    file_format = source.detect_format()
    inputs: Sequence[str] | None = None
    outputs: tuple[str, ...] = ()
    if file_format == "arff":
        columns = arff.read_columns(source)
        inputs, outputs = arff.read_roles(source)
    elif file_format == "parquet":
        columns = series.read_parquet(source)
    else:
        # As labels, an ignored column cannot fail to parse.
        nominal = (*options.nominal, *options.ignore)
        columns = delimited.read_columns(source, nominal, options.decimal, options.header)
    if not columns:
        raise DatagenError("this file has no columns")
    names = [column.name for column in columns]
    return Table(
        columns,
        source.name,
        names[-1],
        has_declared_types=file_format == "arff",
        has_declared_target=False,
        has_header=file_format != "csv" or not are_placeholder_names(names),
        imported=frozenset(names),
        outputs=outputs,
        excluded=() if inputs is None else tuple(name for name in names if name not in inputs),
    )


def _has_columns_of(table: Table, manifest: Manifest) -> bool:
    return {column.name for column in table.columns} == set(manifest.labels)


def _restore_labels(column: Column, labels: tuple[str, ...] | None) -> Column:
    """Return `column` with the manifest's labels in their order, followed by any new ones."""
    if column.labels is None or labels is None:
        return column
    indices = {label: index for index, label in enumerate(dict.fromkeys((*labels, *column.labels)))}
    codes = recode(column.values, np.array([indices[label] for label in column.labels], np.int64))
    return Column(column.name, codes, tuple(indices))
