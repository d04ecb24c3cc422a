"""Validation of the dataset passed to `recommend` or `search`."""

from os import PathLike

import numpy as np

from datagen.errors import DatagenError, SourceLocation, add_location, truncate_text
from datagen.experiments.design_matrix import DesignMatrix, create_design_matrix
from datagen.table import Table

MIN_ROWS = 10
MAX_CLASSES = 1_000
MAX_MAGNITUDE = 1e38
"""scikit-learn's trees convert inputs to float32."""


def validate_input(table: Table, source: object) -> DesignMatrix:
    """Return the design matrix of `table`, or raise `DatagenError` at `source` if it is not learnable."""
    with add_location(SourceLocation(str(source) if isinstance(source, str | PathLike) else table.name)):
        if table.row_count < MIN_ROWS or len(examples := create_design_matrix(table)) < MIN_ROWS:
            row_description = "rows" if table.target is None else "rows with a target"
            raise DatagenError(f"advice needs at least {MIN_ROWS} {row_description}, and this data has fewer")
        if not (np.fmax.reduce(examples.x) > np.fmin.reduce(examples.x)).any():
            raise DatagenError("no attribute varies; advice needs at least one non-constant input")
        for column in table.columns:
            if (abs(column.values) > MAX_MAGNITUDE).any():
                raise DatagenError(
                    f"the column '{truncate_text(column.name)}' holds a number beyond {MAX_MAGNITUDE:g}; "
                    "rescale it"
                )
        if table.target is None:
            return examples
        target, distinct_count = truncate_text(table.target), len(np.unique(examples.y))
        if distinct_count < 2:
            raise DatagenError(f"the target '{target}' has one value only; name another with --target")
        if examples.classes and (distinct_count > MAX_CLASSES or distinct_count > 0.6 * len(examples)):
            raise DatagenError(
                f"the target '{target}' has {distinct_count:,} classes in {len(examples):,} rows, "
                "too many to learn; name another with --target"
            )
        return examples
