"""Conversion of Polars Series and Parquet files to columns."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from datagen.errors import DatagenError
from datagen.formats.reading.source import DataFile
from datagen.table import MISSING_CODE, Array, Column, get_code_dtype


def read_parquet(source: DataFile) -> tuple[Column, ...]:
    with source.open() as file:
        try:
            frame = pl.read_parquet(file)  # type: ignore[arg-type]
            file.seek(0)
            index_names = _parse_index_names(pl.read_parquet_metadata(file))  # type: ignore[arg-type]
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise DatagenError(f"this is not a complete Parquet file: {get_first_line(error)}") from error
    names = [
        name for name in frame.columns if name not in index_names and not name.startswith("__index_level_")
    ]
    # Columns are dropped one by one to free their memory.
    return tuple(to_column(frame.drop_in_place(name)) for name in names)


def _parse_index_names(metadata: Mapping[str, str]) -> list[object]:
    """Return the columns in which pandas stored its index. A RangeIndex is a dict, and has no column."""
    try:
        return list(json.loads(metadata["pandas"])["index_columns"])
    except (KeyError, TypeError, ValueError):
        return []


def to_column(series: pl.Series) -> Column:
    name, dtype = series.name, series.dtype
    if dtype.is_numeric() or dtype == pl.Null:
        return Column(name, to_float_array(series.cast(pl.Float64)), is_integer=dtype.is_integer())
    if dtype in (pl.Date, pl.Datetime):
        return Column(name, to_float_array(series.dt.epoch("ms").cast(pl.Float64)), is_date=True)
    if dtype in (pl.Duration, pl.Time):
        return Column(name, to_float_array(series.cast(pl.Duration("us")).to_physical() / 1e6))
    if isinstance(dtype, pl.Enum):
        labels = dtype.categories.to_list()
        return Column(name, encode_labels(series, labels), tuple(labels))
    if dtype not in (pl.String, pl.Categorical, pl.Boolean):
        raise DatagenError(f"column '{name}' holds {dtype}, neither numbers nor labels; drop or flatten it")
    codes, distinct_labels = factorize(series.cast(pl.String))
    return Column(name, codes, tuple(distinct_labels))


def to_float_array(series: pl.Series) -> Array:
    """Return `series` as a writable float array, with NaN for null."""
    return series.to_numpy(writable=True)


def factorize(text: pl.Series) -> tuple[Array, list[str]]:
    """Return the codes of `text`, and the sorted distinct strings that they index."""
    labels = text.unique().drop_nulls().sort().to_list()
    return encode_labels(text, labels), labels


def encode_labels(text: pl.Series, labels: Sequence[str]) -> Array:
    if not labels:
        return np.full(len(text), MISSING_CODE, np.int8)
    codes = text.cast(pl.Enum(labels)).to_physical()
    if codes.null_count():
        codes = codes.cast(pl.Int32).fill_null(MISSING_CODE)
    return codes.to_numpy().astype(get_code_dtype(len(labels)))


def get_first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]
