"""Reading a built file back in chunks, in bounded memory."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from datagen.builder.output_file import OutputFile
from datagen.errors import DatagenError
from datagen.formats.reading import from_frame, read_table
from datagen.formats.reading.series import get_first_line
from datagen.formats.reading.source import DataFile
from datagen.table import Table

_CHUNK_BYTES = 2**24


def read_stored_tables(path: Path, output_file: OutputFile, schema: Table) -> Iterator[Table]:
    """Yield the file's rows in order. Raise `DatagenError` unless it has the columns of `schema`."""
    tables = (
        _read_parquet_chunks(path, schema)
        if output_file.file_type.format == "parquet"
        else _read_text_chunks(path, output_file, schema)
    )
    declared_columns = [(column.name, column.labels) for column in schema.columns]
    try:
        for table in tables:
            if [(column.name, column.labels) for column in table.columns] != declared_columns:
                raise DatagenError("its columns or labels are not the declared ones")
            yield table
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DatagenError(f"it cannot be read as declared: {get_first_line(error)}") from error


def _read_parquet_chunks(path: Path, schema: Table) -> Iterator[Table]:
    frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    chunk_row_count = max(_CHUNK_BYTES // 8 // len(schema.columns), 1024)
    for start in range(0, frame.select(pl.len()).collect().item(), chunk_row_count):
        yield from_frame(frame.slice(start, chunk_row_count).collect())


def _read_text_chunks(path: Path, output_file: OutputFile, schema: Table) -> Iterator[Table]:
    header_chunks: list[bytes] = []
    replace(output_file.file_type, gzip=False).create_writer(schema, 0).write((), header_chunks.append)
    header, is_csv = b"".join(header_chunks), output_file.file_type.format == "csv"
    with DataFile(path).open() as file:
        if output_file.has_header and file.read(len(header)) != header:
            raise DatagenError("its header is not the declared one")
        is_first = True
        while text := file.read(_CHUNK_BYTES) + file.readline():
            # A quoted label may hold a line break.
            quote_count = text.count(b'"') if is_csv else 0
            while quote_count % 2 and (line := file.readline()):
                text, quote_count = text + line, quote_count + line.count(b'"')
            if is_csv:
                dtypes = {
                    column.name: pl.Enum(column.labels) if column.labels else pl.Float64()
                    for column in schema.columns
                }
                yield from_frame(pl.read_csv(header + text, schema=dtypes))
            elif is_first and output_file.has_header and len(text) < _CHUNK_BYTES and path.suffix == ".arff":
                yield read_table(path, target=False)
            else:
                yield _parse_arff(header + text)
            is_first = False


def _parse_arff(text: bytes) -> Table:
    with TemporaryDirectory() as directory:
        (path := Path(directory, "rows.arff")).write_bytes(text)
        return read_table(path, target=False)
