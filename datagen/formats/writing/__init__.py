"""Writing tables as ARFF, CSV and Parquet, block by block."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from datagen.errors import DatagenError, SourceLocation, format_suggestion
from datagen.formats.writing.arff import ArffWriter
from datagen.formats.writing.csv import CsvWriter
from datagen.formats.writing.parquet import ParquetWriter
from datagen.formats.writing.writer import Writer
from datagen.table import Table

WRITERS: dict[str, Callable[..., Writer]] = {"arff": ArffWriter, "csv": CsvWriter, "parquet": ParquetWriter}


@dataclass(frozen=True)
class FileType:
    """A file format, and whether the file is gzip-compressed."""

    format: str = "arff"
    gzip: bool = False

    def create_writer(self, schema: Table, row_count: int) -> Writer:
        """Return a writer for about `row_count` rows with the columns of `schema`."""
        return WRITERS[self.format](schema, row_count, self.gzip)


def resolve_file_type(path: Path | None, format: str | None = None) -> FileType:
    """Return the file type that the extension of `path` and the `format` option select."""
    if format is not None and format.lower() not in WRITERS:
        raise DatagenError(f"there is no format '{format}'; {format_suggestion(format, WRITERS)}")
    if path is None:
        return FileType((format or "arff").lower())
    location, name = SourceLocation(str(path)), path.name.lower()
    extension = Path(name.removesuffix(".gz")).suffix[1:]
    if extension not in WRITERS and format is None:
        raise DatagenError(
            "the extension names no format; use .arff, .csv or .parquet, pass --format, "
            "or end a directory with /",
            location,
        )
    file_type = FileType((format or extension).lower(), name.endswith(".gz"))
    if extension in WRITERS and extension != file_type.format:
        raise DatagenError(f"the extension contradicts the format '{format}'; change one", location)
    if file_type == FileType("parquet", gzip=True):
        raise DatagenError("Parquet is compressed already; remove .gz", location)
    return file_type
