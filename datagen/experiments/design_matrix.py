"""The design matrix: a table's inputs as one array, and its target as another."""

import hashlib
import json
from dataclasses import dataclass, field, replace

import numpy as np

from datagen.errors import DatagenError, format_list
from datagen.experiments.true_posterior import TruePosterior
from datagen.formats.reading import ReadOptions, load_table
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION
from datagen.table import MISSING_CODE, Array, Column, Table


@dataclass(frozen=True)
class Attribute:
    name: str
    labels: tuple[str, ...] | None = None
    declared_labels: tuple[str, ...] | None = field(default=None, compare=False)
    """The same labels in the order of the source, by which Weka breaks ties."""


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """Inputs and target. Labels are sorted, as in scikit-learn, so ties break alike in any file format."""

    x: Array
    """float64. A nominal value is the index of its label; a missing value is NaN."""
    inputs: tuple[Attribute, ...]
    y: Array
    """Class indices or numeric values. Zeros if there is no target."""
    target: Attribute | None
    row_indices: Array
    """Each row's index in the source table, which also counts the rows without a target."""
    posterior: TruePosterior | None = None
    """That of the source table, if a spec may have generated it."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def classes(self) -> tuple[str, ...] | None:
        return self.target.labels if self.target else None

    @property
    def task(self) -> str:
        return CLUSTERING if self.target is None else CLASSIFICATION if self.classes else REGRESSION

    @property
    def nbytes(self) -> int:
        return self.x.nbytes + self.y.nbytes + self.row_indices.nbytes

    def get_column_indices(self, nominal: bool) -> list[int]:
        return [
            index for index, attribute in enumerate(self.inputs) if (attribute.labels is not None) == nominal
        ]

    def take(self, rows: Array | slice) -> "DesignMatrix":
        return DesignMatrix(
            self.x[rows], self.inputs, self.y[rows], self.target, self.row_indices[rows], self.posterior
        )

    def drop_target(self) -> "DesignMatrix":
        return replace(self, y=np.zeros(len(self)), target=None, posterior=None)

    def to_table(self) -> Table:
        columns = [_create_column(attribute, self.x[:, index]) for index, attribute in enumerate(self.inputs)]
        if self.target is None:
            return Table(tuple(columns))
        return Table((*columns, _create_column(self.target, self.y)), target=self.target.name)


def create_design_matrix(table: Table, layout: DesignMatrix | None = None) -> DesignMatrix:
    """Convert the rows of `table` that have a target, matching columns and labels to `layout` by name.

    A label that `layout` lacks becomes a missing value in an input, and an additional class in the target.
    """
    columns_by_name = {column.name: column for column in table.columns}
    table_inputs = (_create_attribute(column) for column in table.columns if column.name != table.target)
    inputs = tuple(table_inputs) if layout is None else layout.inputs
    if not inputs:
        raise DatagenError("this data has no attribute to learn from, other than its target")
    if missing_names := [attribute.name for attribute in inputs if attribute.name not in columns_by_name]:
        raise DatagenError(f"these rows lack columns of the training data: {format_list(missing_names)}")
    x = np.empty((table.row_count, len(inputs)))
    for index, attribute in enumerate(inputs):
        x[:, index] = _convert_column(columns_by_name[attribute.name], attribute)
    if table.target is None:
        return DesignMatrix(x, inputs, np.zeros(table.row_count), None, np.arange(table.row_count))
    target = _create_attribute(columns_by_name[table.target])
    if layout is not None and layout.target:
        new_labels = [label for label in target.labels or () if label not in (layout.classes or ())]
        target = Attribute(layout.target.name, layout.classes and (*layout.classes, *new_labels))
    y = _convert_column(columns_by_name[table.target], target)
    labelled_rows = np.flatnonzero(~np.isnan(y))
    if not len(labelled_rows):
        raise DatagenError(f"no row has a value for the target '{target.name}'")
    if len(labelled_rows) < len(y):
        x, y = x[labelled_rows], y[labelled_rows]
    return DesignMatrix(x, inputs, y.astype(np.intp) if target.labels else y, target, labelled_rows)


def load_matching_table(data: object, layout: DesignMatrix, options: ReadOptions) -> Table:
    """Load a file or DataFrame, reading the nominal inputs of `layout` as labels even if they are numeric."""
    nominal = [attribute.name for attribute in layout.inputs if attribute.labels is not None]
    if options.target in options.nominal:
        nominal.append(str(options.target))
    return load_table(data, replace(options, nominal=nominal))


def load_inputs(data: object, layout: DesignMatrix, options: ReadOptions) -> DesignMatrix:
    """Load rows to predict, with the inputs of `layout` and no target."""
    table = load_matching_table(data, layout, replace(options, target=None))
    return create_design_matrix(replace(table, target=None), layout)


def compute_content_hash(matrix: DesignMatrix) -> str:
    """Return a hash of the names, labels and values that is independent of the file format."""
    layout = [
        attribute and (attribute.name, attribute.labels) for attribute in (*matrix.inputs, matrix.target)
    ]
    digest = hashlib.sha256(json.dumps(layout).encode())
    for values in (matrix.x, matrix.y, matrix.row_indices):
        # NaN and zero each have several bit patterns.
        digest.update(np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()


def _create_attribute(column: Column) -> Attribute:
    return Attribute(
        column.name, None if column.labels is None else tuple(sorted(column.labels)), column.labels
    )


def _convert_column(column: Column, attribute: Attribute) -> Array:
    if column.labels is not None and attribute.labels is not None:
        index_by_label = {label: index for index, label in enumerate(attribute.labels)}
        lookup = np.array([*(index_by_label.get(label, np.nan) for label in column.labels), np.nan])
        return lookup.take(column.values)
    if column.labels is None and attribute.labels is None:
        if np.isinf(column.values).any():
            raise DatagenError(
                f"the column '{column.name}' holds an infinite number; replace it by a missing value"
            )
        return column.values
    if column.missing_mask.all():
        return np.full(len(column.values), np.nan)
    kind = "numeric" if attribute.labels is None else "nominal"
    raise DatagenError(f"the column '{column.name}' is {kind} in the training data, but not in these rows")


def _create_column(attribute: Attribute, values: Array) -> Column:
    if attribute.labels is None:
        return Column(attribute.name, np.ascontiguousarray(values, dtype=float))
    return Column(attribute.name, np.nan_to_num(values, nan=MISSING_CODE).astype(np.int32), attribute.labels)
