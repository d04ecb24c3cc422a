"""The encoding of comma-separated rows, which ARFF and CSV share."""

import zlib
from abc import abstractmethod
from collections.abc import Iterable
from itertools import chain, product
from typing import Any

import numpy as np
import polars as pl

from datagen.formats.writing.writer import ByteStream, Sink, Writer
from datagen.table import Array, Column, Table

_MAX_COMBINATIONS = 4096
_MAX_EXACT_INTEGER = 2.0**53


class TextWriter(Writer):
    """A writer of a header followed by comma-separated rows."""

    missing_token: str

    @abstractmethod
    def format_header(self, schema: Table) -> str: ...

    @abstractmethod
    def format_labels(self, column: Column) -> list[str]:
        """Return the quoted and escaped form of each label of `column`."""

    def __init__(self, schema: Table, row_count: int, gzip: bool = False) -> None:
        self._gzip = gzip
        self._header = self.format_header(schema).encode()
        self._fields = _merge_nominal_columns(
            [
                None if column.labels is None else [self.missing_token, *self.format_labels(column)]
                for column in schema.columns
            ],
            max_combinations=min(_MAX_COMBINATIONS, row_count // 50),
        )

    def encode(self, block: Table) -> list[bytes]:
        series = {}
        for indices, tokens in self._fields:
            first_column = block.columns[indices[0]]
            if tokens is None:
                series[str(indices[0])] = _to_numeric_series(first_column)
                continue
            combined_codes: Array = np.zeros(block.row_count, np.int16 if len(tokens) < 2**15 else np.int32)
            for index in indices:
                column = block.columns[index]
                combined_codes *= len(column.labels or ()) + 1
                combined_codes += column.values
                combined_codes += 1
            series[str(indices[0])] = tokens[pl.Series(combined_codes.astype(np.uint32))]
        chunks: list[bytes] = []
        stream: Any = ByteStream(chunks.append)
        pl.DataFrame(series).write_csv(
            stream, include_header=False, quote_style="never", null_value=self.missing_token
        )
        return self._compress(chunks)

    def _compress(self, chunks: list[bytes]) -> list[bytes]:
        # A gzip file may consist of several members, so blocks compress in parallel.
        # Level 6 takes four times as long on random digits, to save a tenth.
        return [zlib.compress(b"".join(chunks), level=1, wbits=31)] if self._gzip else chunks

    def write(self, encoded_blocks: Iterable[list[bytes]], sink: Sink, has_header: bool = True) -> None:
        for chunk in chain(
            self._compress([self._header]) if has_header else (), chain.from_iterable(encoded_blocks)
        ):
            sink(chunk)


def _merge_nominal_columns(
    tokens: list[list[str] | None], max_combinations: int
) -> list[tuple[list[int], pl.Series | None]]:
    """Merge adjacent nominal columns into fields, so that there are fewer cells to write.

    Each field is its column indices, and for nominal columns the text of every combination of labels.
    """
    groups: list[list[int]] = []
    combination_count = 0
    for index, column_tokens in enumerate(tokens):
        if column_tokens and 0 < combination_count * len(column_tokens) <= max_combinations:
            groups[-1].append(index)
            combination_count *= len(column_tokens)
        else:
            groups.append([index])
            combination_count = len(column_tokens or ())
    series_cache: dict[tuple[tuple[str, ...], ...], pl.Series] = {}
    fields: list[tuple[list[int], pl.Series | None]] = []
    for group in groups:
        group_tokens = tuple(tuple(column_tokens) for index in group if (column_tokens := tokens[index]))
        if group_tokens and group_tokens not in series_cache:
            series_cache[group_tokens] = pl.Series(
                list(map(",".join, product(*group_tokens))), dtype=pl.String
            )
        fields.append((group, series_cache.get(group_tokens)))
    return fields


def _to_numeric_series(column: Column) -> pl.Series:
    """Return `column` as a series, which Polars writes with the fewest digits that round-trip."""
    values = column.values
    if not column.is_integer:
        return pl.Series(values, nan_to_null=bool(np.isnan(values).any()))
    if (abs(values) <= _MAX_EXACT_INTEGER).all():
        return pl.Series(values.astype(np.int64))
    series = pl.Series(values, nan_to_null=True)
    if not (abs(values) > _MAX_EXACT_INTEGER).any():
        return series.cast(pl.Int64)
    integer_texts = series.cast(pl.Int64, strict=False).cast(pl.String)
    return integer_texts.zip_with(series.abs() <= _MAX_EXACT_INTEGER, series.cast(pl.String))
