"""Detection of CSV rows that are not data: headers, units, totals and footers."""

import re
from collections.abc import Callable, Collection
from itertools import pairwise

import polars as pl

from datagen.errors import DatagenError, truncate_text
from datagen.formats.reading.inference import ALWAYS_MISSING, MISSING_AMONG_NUMBERS, RowLocator
from datagen.formats.reading.layout import Record, is_number
from datagen.formats.reading.source import DataFile

# A date, a time or a number with symbols.
_FORMATTED_VALUE = re.compile(r"\W*\d[\W\dTZ]*")
_MAX_FOOTER_ROWS = 50
_TOTAL = re.compile(r"(grand )?(totals?|sum|average):?", re.IGNORECASE)


def has_header(head: list[Record], source: DataFile) -> bool:
    """Return whether the first row differs in type from those below it. Raise if it fits both readings."""
    numeric_columns, label_matches, has_text_over_numbers = [], [], False
    for cell, below in _transpose_head(head):
        if _is_mostly_numeric(below):
            if is_number(cell):
                numeric_columns.append(
                    (_parse_number(cell), [_parse_number(text) for text in below if is_number(text)])
                )
            else:
                has_text_over_numbers = True
        elif all(map(_FORMATTED_VALUE.fullmatch, below)):
            label_matches.append(bool(_FORMATTED_VALUE.fullmatch(cell)))
        elif len(set(below)) < len(below):
            label_matches.append(cell in below)
    if numeric_columns and label_matches and all(label_matches):
        return False
    if has_text_over_numbers:
        # A data row with one malformed cell still has values in the range of those below it.
        has_measurement = any(
            number % 1 and not _is_outlier(number, below) for number, below in numeric_columns
        )
        return not (has_measurement and all(label_matches))
    if numeric_columns:
        is_header = _are_numbers_names(numeric_columns, label_matches, len(head))
    else:
        match_share = sum(label_matches) / max(len(label_matches), 1)
        is_header = None if match_share == 0.5 else match_share < 0.5
    if is_header is None:
        raise DatagenError(
            f"the first row ({truncate_text(', '.join(head[0].cells))}) may be column names or data; "
            "pass --header or --no-header",
            source.get_location(head[0].line),
        )
    return is_header


def _are_numbers_names(
    columns: list[tuple[float, list[float]]], label_matches: list[bool], row_count: int
) -> bool | None:
    """Return whether the first row's numbers are positions, years or wavelengths; None if ambiguous."""
    numbers = [number for number, _ in columns]
    steps = {after - before for before, after in pairwise(numbers)}
    has_new_labels = bool(label_matches) and not any(label_matches)
    if numbers[0] == 0 and steps == {1}:  # pandas' default names
        has_fractions = any(value % 1 for _, below in columns for value in below)
        if has_new_labels or len(numbers) > 4 or (len(numbers) > 2 and has_fractions):
            return True
    if row_count > 3 and all(_is_outlier(number, below) for number, below in columns):
        return True
    is_monotonic = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    if not is_monotonic or any(number % 1 for number in numbers):
        return False
    are_years = all(1900 <= number <= 2100 for number in numbers)
    is_sequence = len(steps) == 1 and len(numbers) > 2
    if has_new_labels and len(steps) == 1 and are_years:
        return True
    is_ambiguous = (
        is_sequence or (are_years and len(numbers) > 1) or (has_new_labels and (are_years or row_count > 10))
    )
    return None if is_ambiguous else False


def reject_second_header(body: list[Record], source: DataFile) -> None:
    numeric_column_cells = [
        cell for cell, below in _transpose_head(body) if len(below) > 2 and all(map(is_number, below))
    ]
    are_words = len(numeric_column_cells) > 1 and not any(
        re.search(r"^\W*\d", cell) for cell in numeric_column_cells
    )
    if are_words or (body and {cell.strip() for cell in body[0].cells} - {""} == {"-"}):
        raise DatagenError(
            "this row holds units or more names where the rows below hold numbers; keep one header row",
            source.get_location(body[0].line),
        )


def reject_totals_and_repeated_headers(
    frame: pl.DataFrame, nominal: Collection[str], get_location: RowLocator
) -> None:
    first_column = frame.to_series()
    if first_column.dtype != pl.String or first_column.name in nominal or frame.height < 2:
        return
    if _TOTAL.fullmatch(first_column[-1] or "") and (first_column == first_column[-1]).sum() == 1:
        raise DatagenError(
            "this row holds totals; remove it, "
            f"or name column '{first_column.name}' in --nominal if it is data",
            get_location(frame.height - 1),
        )
    if frame.width > 1 and set(frame.dtypes) == {pl.String}:
        # Each of several concatenated files may start with a byte-order mark.
        for row in first_column.is_in([first_column.name, f"\ufeff{first_column.name}"]).arg_true().head(100):
            if list(frame.row(row)[1:]) == frame.columns[1:]:
                raise DatagenError("this row repeats the header; remove it", get_location(row))


def reject_footer(
    frame: pl.DataFrame, nominal: Collection[str], get_record: Callable[[int], Record], source: DataFile
) -> None:
    """Refuse trailing rows that contain only a note. Spreadsheets pad those to the table's width."""

    def get_note(row_index: int) -> str | None:
        cells = [(name, cell) for name, cell in frame.row(row_index, named=True).items() if cell is not None]
        if not cells or not isinstance(text := cells[0][1], str) or cells[0][0] in nominal:
            return None
        max_cell_count = 2 if text.endswith(":") else 1
        is_note = len(cells) <= max_cell_count and len(cells) < frame.width and any(map(str.isalpha, text))
        return text if is_note and (frame[cells[0][0]] == text).sum() == 1 else None

    start = frame.height
    while start > max(frame.height - _MAX_FOOTER_ROWS, 1) and get_note(start - 1):
        start -= 1
    if start == frame.height:
        return
    note, record = get_note(start) or "", get_record(start)
    cell_counts = frame.head(start).select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    # Where earlier rows are as empty, a name without values is ordinary data.
    is_unusual = ":" in note or (cell_counts > 1).all()
    if is_unusual and "?" not in map(str.strip, record.cells):
        raise DatagenError(
            f"this row contains only '{truncate_text(note)}'; remove it if it is a footer, "
            "or write ? in its empty cells if it is data",
            source.get_location(record.line),
        )


def _transpose_head(head: list[Record]) -> list[tuple[str, list[str]]]:
    """Return each non-missing cell of the first row, with the non-missing cells below it."""
    columns = []
    for index, cell in enumerate(head[0].cells if head else ()):
        below = [record.cells[index].strip() for record in head[1:] if index < len(record.cells)]
        below = [text for text in below if not _is_missing(text)]
        if below and not _is_missing(cell.strip()):
            columns.append((cell.strip(), below))
    return columns


def _is_missing(text: str) -> bool:
    return text in ALWAYS_MISSING or text.lower() in MISSING_AMONG_NUMBERS


def _is_mostly_numeric(texts: list[str]) -> bool:
    return sum(map(is_number, texts)) > len(texts) / 2


def _parse_number(text: str) -> float:
    return float(text.replace(",", "."))


def _is_outlier(number: float, others: list[float]) -> bool:
    low, high = min(others), max(others)
    return not low - 3 * (high - low) <= number <= high + 3 * (high - low)
