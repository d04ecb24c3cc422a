"""Written input cells, from a user's rows or from the pilot, in the form that the posterior takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.models.pilot import Pilot
from datagen.table import MISSING_CODE, Array, Column, Table, get_code_dtype, recode
from datagen.truth.written import compute_written_posterior


@dataclass(frozen=True, eq=False)
class InputCells:
    """Rows of some of a dataset's input columns, with the spec's label codes."""

    dataset: CompiledDataset
    values: Mapping[str, Array]
    row_count: int

    def take(self, indices: Array) -> "InputCells":
        values = {name: column[indices] for name, column in self.values.items()}
        return InputCells(self.dataset, values, len(indices))

    def compute_posterior(
        self,
        absent: Mapping[str, Array] | None = None,
        particle_count: int | None = None,
        seeds: Array | None = None,
    ) -> Array:
        """Return a row for each row: the class probabilities, or the target's mean and variance."""
        return compute_written_posterior(
            self.dataset,
            self.values,
            self.row_count,
            absent=absent,
            particle_count=particle_count,
            seeds=seeds,
        ).T

    def to_table(self) -> Table:
        schema = self.dataset.model.schema
        columns = (replace(schema.get_column(name), values=values) for name, values in self.values.items())
        return Table(tuple(columns), schema.name)


def get_input_columns(dataset: CompiledDataset) -> tuple[Column, ...]:
    """Return the written columns other than the target, with no rows. Raise if there is no target."""
    if dataset.target is None:
        raise DatagenError(f"{dataset.name} has no target to predict; add a <concept>, or name one in target")
    return dataset.model.schema.columns[:-1]


def get_target_labels(dataset: CompiledDataset) -> tuple[str, ...] | None:
    return dataset.model.schema.columns[len(get_input_columns(dataset))].labels


def match_cells(dataset: CompiledDataset, table: Table) -> InputCells:
    """Return the inputs of `dataset` in `table`. Columns and labels are matched by name."""
    inputs = {column.name: column for column in get_input_columns(dataset)}
    columns = {column.name: column for column in table.columns if column.name != dataset.target}
    absent_names = [name for name in inputs if name not in columns]
    # A misspelt column would otherwise be marginalised without notice.
    if absent_names and (unknown_names := [name for name in columns if name not in inputs]):
        raise DatagenError(
            f"the column '{truncate_text(unknown_names[0])}' is not a written attribute of {dataset.name}; "
            f"remove or rename it: {format_suggestion(unknown_names[0], absent_names)}"
        )
    values = {name: _convert_column(columns[name], inputs[name]) for name in inputs if name in columns}
    return InputCells(dataset, values, table.row_count)


def _convert_column(column: Column, declared: Column) -> Array:
    if column.missing_mask.all():
        if declared.labels is None:
            return np.full(len(column.values), np.nan)
        return np.full(len(column.values), MISSING_CODE, get_code_dtype(len(declared.labels)))
    if (column.labels is None) != (declared.labels is None):
        kind = "numeric" if declared.labels is None else "nominal"
        raise DatagenError(f"the column '{column.name}' is {kind} in the spec, but not in these rows")
    if column.labels is None or declared.labels is None:
        if np.isinf(column.values).any():
            raise DatagenError(f"the column '{column.name}' holds an infinite number; replace it by NaN")
        return column.values
    code_by_label = {label: code for code, label in enumerate(declared.labels)}
    for code in np.unique(column.values[~column.missing_mask]):
        if (label := column.labels[code]) not in code_by_label:
            raise DatagenError(
                f"'{truncate_text(label)}' is not a label of '{column.name}'; "
                f"{format_suggestion(label, declared.labels)}"
            )
    codes = recode(column.values, np.array([code_by_label.get(label, 0) for label in column.labels]))
    return codes.astype(get_code_dtype(len(declared.labels)))


def sample_pilot_cells(dataset: CompiledDataset, row_count: int) -> InputCells:
    """Return `row_count` labelled pilot rows, which are independent of every sample.

    There are fewer if nearly every label is missing.
    """
    model, inputs = dataset.model, get_input_columns(dataset)
    names = [attribute.name for output in model.outputs for attribute in (output.noisy, *output.masks)]
    pilot = Pilot(model.graph, dataset.seed, (0, dataset.rows)).resize(max(64 * row_count, 2**18))
    tables: list[Table] = []
    for chunk in pilot.iter_chunks(names):
        table = Table(tuple(output.create_column(chunk) for output in model.outputs))
        tables.append(table.take(np.flatnonzero(~table.columns[-1].missing_mask)))
        if (labelled_count := sum(table.row_count for table in tables)) >= row_count:
            break
    if labelled_count < min(row_count, 50):
        raise DatagenError(f"nearly every label of {dataset.name} is missing; lower the rate")
    values = {
        column.name: np.concatenate([table.columns[index].values for table in tables])[:row_count]
        for index, column in enumerate(inputs)
    }
    return InputCells(dataset, values, min(labelled_count, row_count))
