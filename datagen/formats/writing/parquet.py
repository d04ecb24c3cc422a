"""The Parquet writer: numbers as doubles, and nominal columns as dictionaries of their labels."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from datagen.formats.writing.writer import ByteStream, Sink, Writer
from datagen.table import Table

_CELLS_PER_ROW_GROUP = 2**20


class ParquetWriter(Writer):
    def __init__(self, schema: Table, row_count: int, gzip: bool = False) -> None:
        # The last item is null, which the missing code -1 indexes.
        self._labels = {
            column.name: pl.Series([*column.labels, None], dtype=pl.Enum(column.labels))
            for column in schema.columns
            if column.labels is not None
        }
        self._schema = {
            column.name: pl.Float64() if column.labels is None else self._labels[column.name].dtype
            for column in schema.columns
        }

    def encode(self, block: Table) -> pl.DataFrame:
        return pl.DataFrame(
            {
                column.name: pl.Series(column.values, nan_to_null=bool(np.isnan(column.values).any()))
                if column.labels is None
                else self._labels[column.name].gather(pl.Series(column.values))
                for column in block.columns
            }
        )

    def write(self, encoded_blocks: Iterable[pl.DataFrame], sink: Sink, has_header: bool = True) -> None:
        # Errors of the source and the sink are collected, since Polars would wrap them in its own.
        errors: list[BaseException] = []

        def iter_frames(*_: object) -> Iterator[pl.DataFrame]:
            try:
                for frame in encoded_blocks:
                    if errors:
                        return
                    yield frame
            except BaseException as error:
                errors.append(error)

        def write_or_record_error(data: bytes) -> None:
            try:
                sink(data)
            except BaseException as error:
                errors.append(error)

        stream: Any = ByteStream(write_or_record_error)
        row_group_size = max(_CELLS_PER_ROW_GROUP // len(self._schema), 1024)
        register_io_source(iter_frames, schema=self._schema).sink_parquet(
            stream, compression="snappy", row_group_size=row_group_size
        )
        if errors:
            raise errors[0]
