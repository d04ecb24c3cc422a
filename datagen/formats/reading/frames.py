"""Conversion of DataFrames and arrays to tables."""

import json
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from datagen.errors import DatagenError, SourceLocation
from datagen.table import MISSING_CODE, Array, Column, Table, classify_integers, get_code_dtype, recode

if TYPE_CHECKING:
    import pandas as pd


def is_xy_pair(data: object) -> bool:
    """Return whether `data` is a tuple `(X, y)` of inputs and target values, rather than two datasets."""
    if not (isinstance(data, tuple) and len(data) == 2):
        return False
    x_shape, y_shape = map(_get_shape, data)
    return bool(x_shape and y_shape) and (len(y_shape) == 1 or y_shape[1:] == (1,))


def _get_shape(value: Any) -> tuple[int, ...]:
    """Return the shape of an array, or of a list of scalars or of rows; () for any other value."""
    if not isinstance(value, list):
        return tuple(getattr(value, "shape", ()))
    if value and isinstance(value[0], list | tuple | np.ndarray) and np.ndim(value[0]) == 1:
        return len(value), len(value[0])
    return (len(value),) if value and (value[0] is None or np.isscalar(value[0])) else ()


def _from_pair(x: Any, y: Any) -> Table:
    """Convert the inputs `x` and the target values `y`, whose rows are matched by position."""
    import pandas as pd

    x_shape, y_shape = _get_shape(x), _get_shape(y)
    if len(x_shape) != 2 or x_shape[0] != y_shape[0]:
        raise DatagenError(f"X has the shape {x_shape} and y {y_shape}; X needs one row for each value of y")
    if not hasattr(x, "columns"):
        x = x.toarray() if hasattr(x, "toarray") else x
        x = pd.DataFrame(x).rename(columns=lambda index: f"x{index + 1}")
    inputs = from_frame(x)
    if not hasattr(y, "columns"):
        y = y.to_frame(y.name or "") if hasattr(y, "to_frame") else pd.DataFrame(y).set_axis([""], axis=1)
    (target,), names = from_frame(y).columns, {column.name for column in inputs.columns}
    if target.name in names:
        raise DatagenError(f"X has a column '{target.name}', which is the name of y; drop it from X")
    name = target.name or _create_target_name(names)
    table = replace(
        inputs,
        columns=(*inputs.columns, replace(target, name=name)),
        target=name,
        has_declared_target=True,
        has_declared_types=False,
        has_header=True,
    )
    # The `attrs` of a generated X still declare the task of an integer-valued y.
    attrs = getattr(x, "attrs", {})
    return _apply_attrs(table, attrs) if attrs.get("target") == name and "source" in attrs else table


def _from_arrays(arrays: Any) -> Table:
    """Convert the result of `sample_arrays`. It lacks the inputs' labels, so their indices replace them."""
    columns = []
    for name, values, is_nominal in zip(arrays.feature_names, arrays.X.T, arrays.is_nominal, strict=True):
        if is_nominal:
            codes = np.nan_to_num(values, nan=MISSING_CODE).astype(np.int64)
            columns.append(_create_nominal(name, codes, tuple(map(str, range(codes.max(initial=0) + 1)))))
        else:
            columns.append(Column(name, values.astype(np.float64)))
    if arrays.y is None:
        return Table(tuple(columns), arrays.name)
    target = _create_target_name(arrays.feature_names)
    if arrays.class_names is None:
        columns.append(Column(target, arrays.y.astype(np.float64)))
    else:
        columns.append(_create_nominal(target, arrays.y, tuple(arrays.class_names)))
    return Table(tuple(columns), arrays.name, target)


def _create_nominal(name: str, codes: Array, labels: tuple[str, ...]) -> Column:
    return Column(name, codes.astype(get_code_dtype(len(labels))), labels)


def _create_target_name(input_names: Container[str]) -> str:
    return next(name for index in count() if (name := "target" + "_" * index) not in input_names)


def from_frame(frame: Any) -> Table:
    """Convert a DataFrame, a 2-D array, `(X, y)` or `Arrays`. `attrs["target"]` declares its target."""
    if hasattr(type(frame), "class_names"):  # `Arrays`, which is of a higher layer.
        return _from_arrays(frame)
    if is_xy_pair(frame):
        return _from_pair(*frame)
    if type(frame).__module__.startswith("polars") and hasattr(frame, "iter_columns"):
        from datagen.formats.reading.series import to_column

        columns = tuple(map(to_column, frame.iter_columns()))
    else:
        import pandas as pd

        if isinstance(frame, np.ndarray) and frame.ndim == 2:
            frame = pd.DataFrame(frame)
        if not isinstance(frame, pd.DataFrame):
            raise DatagenError(
                f"expected a path, a DataFrame, a 2-D array, (X, y) or a Spec, not {type(frame).__name__}"
            )
        columns = tuple(_convert_series(str(name), series) for name, series in frame.items())
    if not columns:
        raise DatagenError("this data has no columns")
    names = [column.name for column in columns]
    check_unique(names)
    table = Table(
        columns,
        target=names[-1],
        has_declared_types=False,
        has_declared_target=False,
        has_header=not are_placeholder_names(names),
        imported=frozenset(names),
    )
    return _apply_attrs(table, getattr(frame, "attrs", {}))


def _apply_attrs(table: Table, attrs: Mapping[str, Any]) -> Table:
    """Return `table` with those of `attrs` that still hold: pandas copies them through most edits."""
    names = [column.name for column in table.columns]
    source = attrs["source"] if isinstance(attrs.get("source"), dict) else {}
    new_names = frozenset(names).difference(json.loads(source.get("columns", "[]")))
    table = replace(
        table,
        name=str(attrs.get("name", "data")),
        imported=new_names if source.get("is_generated") else table.imported,
        excluded=tuple(source.get("excluded", ())),
    )
    if "target" not in attrs or attrs["target"] == source.get("default_target", ...):
        return table
    target = None if attrs["target"] is None else str(attrs["target"])
    if target in names:
        column = table.get_column(target)
        # `Table.to_pandas` returns floats, so an integer dtype also shows that the target was recoded.
        is_declared = not column.is_integer and source.get("integer_target") == [
            target,
            classify_integers(column.values),
        ]
        return replace(table, target=target, has_declared_target=True, has_declared_types=is_declared)
    # Without a new column the target was dropped, not renamed or replaced.
    if not new_names or (target is None and not source):
        return replace(table, target=None, has_declared_target=True)
    return table


def are_placeholder_names(names: Iterable[str]) -> bool:
    """Return whether `names` are those that the columns of a CSV file without a header get."""
    return all(re.fullmatch(r"att\d+", name) for name in names)


def check_unique(names: Iterable[str], location: SourceLocation | None = None) -> None:
    for name, column_count in Counter(names).items():
        if column_count > 1:
            raise DatagenError(f"{column_count} columns are named '{name}'; give each its own name", location)


def _convert_series(name: str, series: "pd.Series[Any]") -> Column:
    import pandas as pd

    if series.dtype == object:
        inferred_type = pd.api.types.infer_dtype(series)
        if inferred_type in ("integer", "floating", "mixed-integer-float", "decimal"):
            series = series.astype("Float64")
        elif inferred_type in ("date", "datetime"):
            series = pd.to_datetime(series, utc=True)
    kind = series.dtype.kind
    if kind == "M":
        elapsed = pd.to_datetime(series, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
        return Column(name, (elapsed / pd.Timedelta(milliseconds=1)).to_numpy(np.float64), is_date=True)
    if kind == "m":
        return Column(name, series.dt.total_seconds().to_numpy(np.float64))
    if kind in "iuf":
        return Column(name, series.to_numpy(np.float64, na_value=np.nan), is_integer=kind != "f")
    try:
        categorical = pd.Categorical(series)
    except TypeError as error:
        raise DatagenError(f"column '{name}' holds neither numbers nor labels; drop or flatten it") from error
    # 1 and "1" are one label.
    label_codes: dict[str, int] = {}
    codes = [
        label_codes.setdefault(str(label), len(label_codes)) for label in categorical.categories.tolist()
    ]
    return Column(name, recode(categorical.codes, np.array(codes, np.int64)), tuple(label_codes))
