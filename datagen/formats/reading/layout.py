"""Detection of a CSV file's layout: its separator, its first row and its column count."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from datagen.errors import DatagenError, truncate_text
from datagen.formats.reading.source import ENCODING_HINT, DataFile, decode_text

SEPARATORS = ("\t", ";", ",", "|")
_HEAD_RECORDS = 200
_HEAD_CELLS = 50_000
_C45_SUFFIXES = {".data", ".test"}
_C45_ROW = re.compile(rb"[^|]*,[^|]*\.[ \t]*(\|[^|]*)?")
_C45_TERMINATOR = re.compile(rb"\.[ \t]*(\|[^\r\n]*)?(?=\r?$)|^\|[^\r\n]*", re.MULTILINE)
_ADJACENT_NUMBERS = re.compile(r"(?<!\S)[+-]?\.?\d[\d.]*([eE][+-]?\d+)? +[+-]?\.?\d[\d.eE+-]*(?!\S)")
_SPACE_GROUPED_NUMBER = re.compile(r"\D*[1-9]\d{0,2}( \d{3})+([.,]\d+)?\D*")
_SPLIT_NUMBER = re.compile(r"[+-]?\d+,\d+")
# With a wrong candidate separator, a wide row is parsed as one long field.
csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True)
class Record:
    line: int
    last_line: int
    cells: list[str]

    @cached_property
    def nonempty_count(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


@dataclass(frozen=True)
class Layout:
    data: bytes
    """The file's bytes without repeated whitespace separators or C4.5 terminators. Lines are preserved."""
    separator: str
    head: list[Record]
    """The table's first non-blank rows, starting with its header."""


def iter_records(data: bytes, separator: str, source: DataFile, strict: bool = False) -> Iterator[Record]:
    lines = (decode_text(line, source, line_number) for line_number, line in enumerate(io.BytesIO(data), 1))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield Record(line, reader.line_num, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise DatagenError(
            f"this row is not valid CSV ({error}); check its quotes", source.get_location(line)
        ) from error


def find_layout(data: bytes, source: DataFile) -> Layout:
    if b"\0" in data[:4096]:
        raise DatagenError(f"this file contains NUL bytes, so it is not UTF-8 text; {ENCODING_HINT}")
    if re.search(rb"(?im)^@attribute\s", data[:65536]):
        raise DatagenError("this looks like ARFF; give the file the extension .arff")
    hint = re.match(rb'"?sep=([\t -~])"?\r?\n', data)
    if hint is None:
        data = _strip_c45_terminators(data, source)
    heads = {
        separator: _read_head(data, separator, source)
        for separator in ([hint[1].decode()] if hint else SEPARATORS)
    }
    heads = {separator: head[bool(hint) :] for separator, head in heads.items() if head[bool(hint) :]}
    if not heads:
        raise DatagenError("this file is empty")
    separator = max(
        heads,
        key=lambda separator: (_compute_width_agreement(heads[separator]), _count_numbers(heads[separator])),
    )
    head = heads[separator]
    is_single_column = not _compute_width_agreement(head) or _is_one_column_of_decimal_commas(head, separator)
    if hint is None and _is_whitespace_separated(data, head, None if is_single_column else separator, source):
        data = _collapse_whitespace(data)
        head = _read_head(data, " ", source)
        return Layout(data, " ", head[_count_whitespace_titles(head) :])
    if is_single_column:
        return Layout(data, "\t" if hint is None else separator, heads.get("\t", head))
    width = _get_modal_width(head)
    modal_nonempty_count = Counter(record.nonempty_count for record in head).most_common(1)[0][0]
    title_count = 0
    while title_count < len(head) - 1 and _is_title(
        head[title_count], head[title_count + 1], width, modal_nonempty_count
    ):
        title_count += 1
    return Layout(data, separator, head[title_count:])


def _strip_c45_terminators(data: bytes, source: DataFile) -> bytes:
    """Remove the full stop and `|comment` that end each row of a C4.5 file with comments."""
    lines = [line.rstrip() for line in islice(io.BytesIO(data), _HEAD_RECORDS)]
    rows = {
        line_number: line for line_number, line in enumerate(lines, 1) if line and not line.startswith(b"|")
    }
    terminated = {
        line_number: line for line_number, line in rows.items() if b"|" in line and _C45_ROW.fullmatch(line)
    }
    if not terminated or sum(bool(_C45_ROW.fullmatch(line)) for line in rows.values()) <= len(rows) / 2:
        return data
    if _C45_SUFFIXES.isdisjoint(suffix.lower() for suffix in source.path.suffixes):
        line_number, line = next(iter(terminated.items()))
        ending = truncate_text(decode_text(line.rpartition(b",")[2], source, line_number))
        raise DatagenError(
            f"this row ends in '{ending}', where | may start a C4.5 comment or separate columns; "
            "give a C4.5 file the extension .data, or else add the first line sep=|",
            source.get_location(line_number),
        )
    return _C45_TERMINATOR.sub(b"", data)


def _collapse_whitespace(data: bytes) -> bytes:
    """Replace each run of spaces and tabs outside quotes by one space, and strip each line."""
    lines = (
        b" ".join(re.findall(rb'(?:"[^"]*"|\S)+', line) if b'"' in line else line.split())
        for line in data.split(b"\n")
    )
    return b"\n".join(lines)


def _count_whitespace_titles(head: list[Record]) -> int:
    """Return the number of leading comments and titles. A title must be followed by a full header."""
    width = _get_modal_width(head)
    comment_count = next((index for index, row in enumerate(head) if not row.cells[0].startswith("#")), 0)
    first_index = next((i for i in range(comment_count, len(head)) if len(head[i].cells) == width), 0)
    has_numbers = [any(map(is_number, row.cells)) for row in head[first_index : first_index + 2]]
    return first_index if has_numbers == [False, True] else comment_count


def _is_whitespace_separated(
    data: bytes, head: list[Record], separator: str | None, source: DataFile
) -> bool:
    """Return whether whitespace fits better than `separator`, which split `head`. None means one column."""
    if separator not in (None, "\t", ","):
        return False
    head_data = b"".join(islice(io.BytesIO(data), head[-1].last_line))
    if b" " not in head_data and separator != "\t":
        return False
    rows = _read_head(_collapse_whitespace(head_data), " ", source)
    rows = rows[_count_whitespace_titles(rows) :] if rows else rows
    if len(rows) < 2 or not _compute_width_agreement(rows):
        return False
    if separator is None:
        is_numeric = all(_has_adjacent_numbers(" ".join(row.cells)) for row in rows[1:])
        width = _get_modal_width(rows)
        # Lines of text often have two words, so two columns need every row to agree.
        return is_numeric or (
            len(rows[0].cells) == width and (width > 2 or _compute_width_agreement(rows) == 1)
        )
    if separator == "," and not all(is_number(cell) for row in rows for cell in row.cells if "," in cell):
        return False
    head = [record for record in head if record.line >= rows[0].line]
    if separator == "\t" and _compute_width_agreement(head) < _compute_width_agreement(rows) == 1:
        return True
    # With `separator`, several numbers would share one cell, and so would their names.
    merged_count = sum(any(map(_has_adjacent_numbers, record.cells)) for record in head[1:])
    has_matching_header = len(rows[0].cells) == _get_modal_width(rows) or any(map(is_number, rows[0].cells))
    return merged_count > len(head[1:]) / 2 and has_matching_header


def _has_adjacent_numbers(cell: str) -> bool:
    return bool(_ADJACENT_NUMBERS.search(cell)) and not _SPACE_GROUPED_NUMBER.fullmatch(cell)


def _read_head(data: bytes, separator: str, source: DataFile) -> list[Record]:
    nonblank_records = (record for record in iter_records(data, separator, source) if record.nonempty_count)
    head = list(islice(nonblank_records, 10))
    width = max((len(record.cells) for record in head), default=1)
    return head + list(islice(nonblank_records, min(_HEAD_RECORDS, _HEAD_CELLS // width)))


def _get_modal_width(head: list[Record]) -> int:
    widths = Counter(len(record.cells) for record in head)
    return max(widths, key=lambda width: (widths[width], width))


def _compute_width_agreement(head: list[Record]) -> float:
    """Return the fraction of rows with the most frequent cell count, or 0 if that count is 1."""
    width = _get_modal_width(head)
    return sum(len(record.cells) == width for record in head) / len(head) if width > 1 else 0


def _count_numbers(head: list[Record]) -> int:
    return sum(is_number(cell) for record in head[:3] for cell in record.cells)


def _is_one_column_of_decimal_commas(head: list[Record], separator: str) -> bool:
    split_rows = [",".join(record.cells) for record in head if len(record.cells) > 1]
    return separator == "," and len(head[0].cells) == 1 and all(map(_SPLIT_NUMBER.fullmatch, split_rows))


def _is_title(record: Record, next_record: Record, width: int, modal_nonempty_count: int) -> bool:
    """Return whether `record` is a title or comment. Spreadsheets pad those to the table's width."""
    if len(record.cells) != width:
        if record.cells[0].startswith("#") or record.nonempty_count == 1:
            return True
        # A header that lacks a name is an error, not a title: a title must be followed by a header.
        return len(record.cells) < width - 1 and not any(map(is_number, next_record.cells))
    return (
        bool(record.cells[0].strip())
        and record.nonempty_count == 1 < modal_nonempty_count
        and not is_number(record.cells[0])
    )


def is_number(text: str) -> bool:
    return re.fullmatch(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*", text) is not None
