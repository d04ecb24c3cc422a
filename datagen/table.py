"""The column-oriented table that all layers exchange."""

import json
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from datagen.errors import DatagenError, format_suggestion

if TYPE_CHECKING:
    import pandas as pd

Array = NDArray[Any]
MISSING_CODE = -1


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers as float64 with NaN for missing, or signed integer codes into `labels` with -1 for missing."""

    name: str
    values: Array
    labels: tuple[str, ...] | None = None
    is_integer: bool = False
    """All values are integers, so text formats write no decimal point."""
    is_date: bool = False
    """The numbers are milliseconds since 1970, in UTC."""

    @property
    def missing_mask(self) -> Array:
        return np.isnan(self.values) if self.labels is None else self.values < 0

    def to_pandas(self) -> "Array | pd.Categorical[Any]":
        import pandas as pd

        if self.labels is not None:
            return pd.Categorical.from_codes(self.values, pd.Index(self.labels), validate=False)
        return self.values.astype("datetime64[ms]") if self.is_date else self.values


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    name: str = "data"
    target: str | None = None
    has_declared_types: bool = True
    """The source declares which columns are nominal. Otherwise a numeric column may contain class codes."""
    has_declared_target: bool = True
    """The source states `target`, or that there is none. Otherwise `target` is only a default."""
    has_header: bool = True
    imported: frozenset[str] = frozenset()
    """The columns that no spec generated. Only these can be identifiers."""
    outputs: tuple[str, ...] = ()
    """The columns in a KEEL file's `@outputs`."""
    excluded: tuple[str, ...] = ()
    """The columns that a KEEL file's `@inputs` omits."""

    @property
    def row_count(self) -> int:
        return len(self.columns[0].values) if self.columns else 0

    def get_column(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        raise DatagenError(
            f"no column is named '{name}'; {format_suggestion(name, (c.name for c in self.columns))}"
        )

    def take(self, rows: Array | slice) -> "Table":
        return replace(
            self, columns=tuple(replace(column, values=column.values[rows]) for column in self.columns)
        )

    def to_pandas(self, first_row: int = 0) -> "pd.DataFrame":
        """Return a DataFrame with categorical nominal columns, and the target's name in `attrs`."""
        import pandas as pd

        frame = pd.DataFrame(
            {column.name: column.to_pandas() for column in self.columns},
            index=pd.RangeIndex(first_row, first_row + self.row_count),
            copy=False,
        )
        frame.attrs.update(name=self.name, target=self.target, source=self._describe_source())
        return frame

    def _describe_source(self) -> dict[str, Any]:
        """Return JSON values by which `from_frame` detects `attrs` that an edit has made stale.

        They are equal for samples of one spec, because `pandas.concat` drops `attrs` that differ.
        """
        source: dict[str, Any] = {
            # One string, because pandas deep-copies `attrs` on every column access.
            "columns": json.dumps([column.name for column in self.columns]),
            "is_generated": not self.imported,
            "excluded": [*self.excluded, *(name for name in self.outputs if name != self.target)],
        }
        if not self.has_declared_target:
            source["default_target"] = self.target
        target = next((column for column in self.columns if column.name == self.target), None)
        # Only a target of integers needs its declaration: any other implies its task.
        if (
            self.has_declared_types
            and target
            and target.labels is None
            and (kind := classify_integers(target.values))
        ):
            source["integer_target"] = [target.name, kind]
        return source


def classify_integers(values: Array) -> str | None:
    """Return "binary" if all known `values` are 0 or 1, "integer" if all are integers, else None."""
    for part in (values[:32], values):  # The first rows usually contain a non-integer.
        if ((part != np.round(part)) & ~np.isnan(part)).any():
            return None
    return "integer" if ((values < 0) | (values > 1)).any() else "binary"


def get_code_dtype(label_count: int) -> np.dtype[Any]:
    """Return the smallest signed integer dtype for the codes of `label_count` labels."""
    return np.min_scalar_type(-label_count - 1)


def recode(codes: Array, new_codes: Array) -> Array:
    """Return `new_codes[codes]`, with missing codes unchanged."""
    lookup = np.append(new_codes, MISSING_CODE).astype(get_code_dtype(int(new_codes.max(initial=0)) + 1))
    return lookup.take(codes)
