"""CSV files, read with the types in their manifest, or else with an inferred layout and types."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
import polars as pl

from datagen.errors import DatagenError, SourceLocation
from datagen.formats.manifest import Manifest
from datagen.formats.reading import headers
from datagen.formats.reading.frames import check_unique
from datagen.formats.reading.inference import infer_columns
from datagen.formats.reading.layout import Layout, Record, find_layout, iter_records
from datagen.formats.reading.series import get_first_line, to_column
from datagen.formats.reading.source import DataFile, normalize_text
from datagen.table import Column

_UNFORMATTED_NUMBER = re.compile(r"[+-]?(?!0\d|\d{16,}$)(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|\??")
_POINT_GROUPED_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_POLARS_PATTERN = re.compile(r"\^.*\$", re.DOTALL)


def read_columns(
    source: DataFile, nominal: Collection[str], decimal: str | None, header: bool | None = None
) -> tuple[Column, ...]:
    """Read a CSV file. `header` says whether its first row has the column names; None detects it."""
    if source.manifest:
        return _read_with_manifest(source, source.manifest)
    with source.open() as file:
        layout = find_layout(normalize_text(file.read()), source)
    data, first_record = layout.data, layout.head[0]
    has_header = headers.has_header(layout.head, source) if header is None else header
    headers.reject_second_header(layout.head[has_header:], source)
    header_names = [cell.strip() if has_header else "" for cell in first_record.cells]
    names = [name or f"att{number}" for number, name in enumerate(header_names, 1)]
    check_unique(names, source.get_location(first_record.line))
    for name in filter(_POLARS_PATTERN.fullmatch, names):
        raise DatagenError(
            f"a name cannot start with ^ and end with $; rename '{name}'",
            source.get_location(first_record.line),
        )
    skipped_lines = first_record.last_line if has_header else first_record.line - 1

    def iter_body() -> Iterator[Record]:
        return (
            record
            for record in iter_records(data, layout.separator, source, strict=True)
            if record.line > skipped_lines
        )

    float_names = (
        set()
        if decimal == ","
        else _select_float_columns(layout.head[has_header:], names, nominal, layout.separator)
    )
    frame = _parse_with_polars(data, layout, skipped_lines, names, float_names)
    if frame is None and float_names:
        frame = _parse_with_polars(data, layout, skipped_lines, names, [])
    if frame is None:
        frame = _parse_by_row(iter_body(), names, source)
    frame = frame.with_columns(pl.col(pl.String).str.strip_chars())
    frame = _replace_with_null(frame, "")
    is_nonblank = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not is_nonblank.all():
        # The parser reads ? as null too, but a row of question marks is not blank.
        is_nonblank = (
            pl.Series([record.nonempty_count > 0 for record in iter_body()]) if b"?" in data else is_nonblank
        )
        frame = frame.filter(is_nonblank.extend_constant(False, frame.height - len(is_nonblank)))
    frame = _replace_with_null(frame, "?")

    def get_record(row_index: int) -> Record:
        return next(islice((record for record in iter_body() if record.nonempty_count), row_index, None))

    def get_location(row_index: int) -> SourceLocation:
        return source.get_location(get_record(row_index).line)

    headers.reject_totals_and_repeated_headers(frame, nominal, get_location)
    headers.reject_footer(frame, nominal, get_record, source)
    columns = frame.get_columns()
    # Unnamed columns: a spreadsheet's empty margins, and the row numbers that pandas and R write.
    declared_names = {name for name in header_names if name}
    while columns and columns[-1].name not in declared_names and not columns[-1].count():
        columns.pop()
    if has_header:
        columns = [series for series in columns if series.name in declared_names or series.count()]
        if columns and columns[0].name not in declared_names and _is_row_index(columns[0]):
            columns.pop(0)
    return infer_columns(columns, nominal, decimal, layout.separator, get_location)


def _replace_with_null(frame: pl.DataFrame, text: str) -> pl.DataFrame:
    return frame.with_columns(pl.when(pl.col(pl.String) != text).then(pl.col(pl.String)))


def _read_with_manifest(source: DataFile, manifest: Manifest) -> tuple[Column, ...]:
    schema = {
        name: pl.Float64() if labels is None else pl.Enum(labels) for name, labels in manifest.labels.items()
    }
    first_labels, *other_labels = manifest.labels.values()
    null_value = None if other_labels or "" in (first_labels or ()) else ""
    with source.open() as file:
        try:
            frame = pl.read_csv(file, schema=schema, null_values=null_value)  # type: ignore[arg-type]
        except pl.exceptions.PolarsError as error:
            raise DatagenError(f"this file does not match its manifest: {get_first_line(error)}") from error
    return tuple(to_column(frame.drop_in_place(name)) for name in schema)


def _select_float_columns(
    head: list[Record], names: list[str], nominal: Collection[str], separator: str
) -> set[str]:
    """Return the names of the columns that Polars can parse as floats, judging by the first rows."""
    columns = list(zip(*(record.cells for record in head if len(record.cells) == len(names)), strict=True))
    if any(re.search(r"\d,\d", "\n".join(cells)) for cells in columns):
        return set()  # If commas are decimal marks, 1.234 may mean 1234.
    return {
        name
        for name, cells in zip(names, columns, strict=False)
        if name not in nominal
        and all(map(_UNFORMATTED_NUMBER.fullmatch, set(cells)))
        and (separator == "," or not _may_have_grouping_points(cells))
    }


def _may_have_grouping_points(cells: Collection[str]) -> bool:
    with_point = [cell for cell in cells if "." in cell]
    return bool(with_point) and all(map(_POINT_GROUPED_NUMBER.fullmatch, with_point))


def _parse_with_polars(
    data: bytes, layout: Layout, skipped_lines: int, names: list[str], float_names: Collection[str]
) -> pl.DataFrame | None:
    """Parse the rows with Polars. Return None if it fails or may have misread them."""
    separator = layout.separator.encode()
    has_quotes = b'"' in data
    if has_quotes and not _are_quotes_at_boundaries(data, separator):
        return None
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            skip_lines=skipped_lines,
            separator=layout.separator,
            schema={str(i): pl.Float64 if name in float_names else pl.String for i, name in enumerate(names)},
            null_values="?" if float_names else None,
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    frame.columns = names
    if frame[names[-1]].null_count():
        # Polars pads a short row with nulls, so the separators are counted.
        start = sum(map(len, islice(io.BytesIO(data), skipped_lines)))
        separator_counts = pl.col(pl.String).str.count_matches(layout.separator, literal=True).sum()
        quoted_separator_count = int(frame.select(separator_counts).to_numpy().sum()) if has_quotes else 0
        blank_line_count = (
            len(re.findall(rb"\n(?=\r?\n)", data[max(start - 1, 0) :])) if _has_blank_line(data) else 0
        )
        if data.count(separator, start) - quoted_separator_count != (frame.height - blank_line_count) * (
            len(names) - 1
        ):
            return None
    return frame


def _are_quotes_at_boundaries(data: bytes, separator: bytes) -> bool:
    """Return whether all quotes are at cell boundaries. Polars silently joins rows between stray quotes."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    is_boundary = np.isin(np.arange(256), list(separator + b'"\r\n'))
    adjacent_bytes = (text.take(quotes[::2] - 1, mode="clip"), text.take(quotes[1::2] + 1, mode="clip"))
    return len(quotes) % 2 == 0 and all(is_boundary[side].all() for side in adjacent_bytes)


def _has_blank_line(data: bytes) -> bool:
    return b"\n\n" in data or b"\n\r\n" in data


def _parse_by_row(body: Iterator[Record], names: list[str], source: DataFile) -> pl.DataFrame:
    """Parse the rows as text with Python's slower parser, which tracks line numbers."""
    column_count = len(names)
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(range(column_count))
    for record in body:
        cells = record.cells
        if any(map(str.strip, cells[column_count:])) or (len(cells) < column_count and record.nonempty_count):
            raise DatagenError(
                f"this row has {len(cells)} values, but the table has {column_count} columns; "
                + (
                    "quote a value that holds the separator"
                    if len(cells) > column_count
                    else "complete or remove it"
                ),
                source.get_location(record.line),
            )
        writer.writerow(cells[:column_count] + [""] * (column_count - len(cells)))
    return pl.read_csv(buffer.getvalue().encode(), infer_schema=False, new_columns=names)


def _is_row_index(series: pl.Series) -> bool:
    values = series.cast(pl.Float64, strict=False).to_numpy()
    return bool((values == np.round(values)).all()) and series.n_unique() == len(series)
