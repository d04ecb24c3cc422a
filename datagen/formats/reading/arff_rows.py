"""Tokenisation of dense and sparse ARFF rows, with the line number of each error."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from datagen.errors import DatagenError, SourceLocation, truncate_text
from datagen.formats.reading.arff_header import BARE_TOKEN, QUOTED_TOKEN, ArffAttribute
from datagen.formats.reading.arff_values import InvalidTokenError, decode_tokens
from datagen.formats.reading.series import factorize, to_float_array
from datagen.formats.reading.source import DataFile, decode_text
from datagen.table import Array

MAX_CELLS = 1_000_000_000
_TOKEN = rf"""{QUOTED_TOKEN}|{BARE_TOKEN}|%.*|[{{}}'"]|^[ \t]*,|,[ \t]*,"""
_COMMENT_LINE = re.compile(rb"^[ \t]*%.*", re.MULTILINE)


@dataclass(frozen=True)
class _Tokens:
    text: pl.Series
    row: Array
    """Each token's row."""
    line_numbers: Array
    """Each row's line in the file."""
    source: DataFile

    def get_location(self, token_index: int) -> SourceLocation:
        return self.source.get_location(int(self.line_numbers[self.row[token_index]]))

    def reject_invalid(self, is_invalid: Array, format_message: Callable[[int], str]) -> None:
        """Raise at the first token in the mask `is_invalid`, with `format_message(token_index)`."""
        if is_invalid.any():
            token_index = int(is_invalid.argmax())
            raise DatagenError(format_message(token_index), self.get_location(token_index))


def parse_rows(
    block: bytes, attributes: list[ArffAttribute], source: DataFile, first_line: int, previous_row_count: int
) -> list[Array]:
    """Return the columns of `block`, which starts at `first_line` after `previous_row_count` rows."""
    if sparse_result := parse_sparse_cells(block, len(attributes)):
        text, row, column, row_count = sparse_result
        blank_lines = block.count(b"\n", 0, block.index(b"{"))
        tokens = _Tokens(text, row, first_line + blank_lines + np.arange(row_count), source)
    else:
        tokens = _tokenize(block, source, first_line)
        column = _assign_columns(tokens, len(attributes))
    row_count = len(tokens.line_numbers)
    if (previous_row_count + row_count) * len(attributes) > MAX_CELLS:
        raise DatagenError(f"this file has more than {MAX_CELLS:,} cells when stored densely; read a part")
    floats = to_float_array(tokens.text.cast(pl.Float64, strict=False))
    # All non-numeric tokens are factorised together, because one Polars call per column is slow.
    is_numeric = np.array([attribute.kind == "numeric" for attribute in attributes])
    is_text = (column >= 0) & (np.isnan(floats) | ~is_numeric[column])
    text_codes = np.zeros(len(column), np.int32)
    text_codes[is_text], distinct_texts = factorize(tokens.text.filter(is_text))
    # A stable sort of 16-bit keys is a radix sort.
    order = np.argsort(column.astype(np.min_scalar_type(-len(attributes))), kind="stable")
    bounds = np.searchsorted(column[order], np.arange(len(attributes) + 1))
    columns = []
    for index, attribute in enumerate(attributes):
        cells = order[bounds[index] : bounds[index + 1]]
        has_labels = attribute.kind in ("nominal", "string")
        # A cell that a sparse row omits is 0, the first label, or the empty string.
        values = np.zeros(row_count, np.int32 if has_labels else np.float64)
        if len(cells) < row_count and attribute.kind == "string":
            values[:] = attribute.codes.setdefault("", len(attribute.codes))
        elif attribute.kind == "nominal" and not attribute.codes:
            values[:] = -1
        elif attribute.kind == "numeric":
            values[tokens.row[cells]] = floats[cells]
            cells = cells[np.isnan(floats[cells])]
        if len(cells):
            used_codes, codes = np.unique(text_codes[cells], return_inverse=True)
            try:
                values[tokens.row[cells]] = decode_tokens(
                    attribute, codes, [distinct_texts[code] for code in used_codes.tolist()]
                )
            except InvalidTokenError as error:
                token_index = cells[text_codes[cells] == distinct_texts.index(error.token)][0]
                raise DatagenError(str(error), tokens.get_location(token_index)) from error
        columns.append(values)
    return columns


def _tokenize(block: bytes, source: DataFile, first_line: int) -> _Tokens:
    text = decode_text(_COMMENT_LINE.sub(b"", block) if b"%" in block else block, source, first_line)
    frame = (
        pl.LazyFrame({"token": text.split("\n")})
        .with_row_index("line")
        .with_columns(pl.col("token").str.extract_all(_TOKEN))
        .explode("token")
        .filter(~pl.col("token").str.starts_with("%"))
        .collect()
    )
    line = frame["line"].to_numpy()
    counts = np.bincount(line)
    lines = np.flatnonzero(counts)
    tokens = _Tokens(
        frame["token"], np.repeat(np.arange(len(lines)), counts[lines]), lines + first_line, source
    )
    tokens.reject_invalid(
        tokens.text.is_in(["'", '"']).to_numpy(), lambda _: "a quote in this row is never closed"
    )
    tokens.reject_invalid(
        tokens.text.str.ends_with(",").to_numpy(),
        lambda _: "this row has an empty value; remove the comma, or write ? for a missing value",
    )
    return tokens


def _assign_columns(tokens: _Tokens, column_count: int) -> Array:
    """Return each token's column index; -1 for a sparse row's braces and indices."""
    row, text = tokens.row, tokens.text
    counts = np.bincount(row)
    starts = np.cumsum(counts) - counts
    position = np.arange(len(row)) - starts[row]
    is_open_brace, is_close_brace = (text == "{").to_numpy(), (text == "}").to_numpy()
    tokens.reject_invalid(
        is_open_brace & (position > 0),
        lambda _: "this row has an instance weight, which is not supported; remove the weights in braces",
    )
    is_sparse = is_open_brace[starts][row]
    is_last = position == counts[row] - 1
    tokens.reject_invalid(
        (is_close_brace != (is_sparse & is_last)) | (is_close_brace & (position % 2 == 0)),
        lambda _: "a sparse row is written {index value, index value}",
    )
    tokens.reject_invalid(
        ~is_sparse & (counts != column_count)[row],
        lambda token_index: (
            f"this row has {counts[row[token_index]]} values, but {column_count} attributes are declared"
        ),
    )
    if not is_sparse.any():
        return position
    is_index = is_sparse & (position % 2 == 1) & ~is_last
    index = text.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    tokens.reject_invalid(
        is_index & ((index < 0) | (index >= column_count)),
        lambda token_index: (
            f"'{truncate_text(text[token_index])}' is not an attribute index; use 0 to {column_count - 1}"
        ),
    )
    tokens.reject_invalid(
        is_index & (position > 1) & (index <= np.roll(index, 2)),
        lambda token_index: (
            f"index {index[token_index]} follows {index[token_index - 2]}; "
            "a sparse row's indices must increase"
        ),
    )
    return np.where(is_sparse, np.where(np.roll(is_index, 1), np.roll(index, 1), -1), position)


_ROW_END = -1
_SLOW_PATH_BYTES = bytes(range(32)).replace(b"\n", b"") + b"'\"%"


def parse_sparse_cells(block: bytes, column_count: int) -> tuple[pl.Series, Array, Array, int] | None:
    """Return each cell's text, row and column, and the row count, using Polars' CSV parser.

    This is the fast path for valid, unquoted sparse rows. Any other block gives None.
    """
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n")
    block = block.strip()
    if not (block.startswith(b"{") and block.endswith(b"}")):
        return None
    rows = block[1:-1].split(b"}\n{")
    # A line for each cell, and one to end each row.
    end = b"%d 0," % _ROW_END
    pairs = b"".join(row + b"," + end if row else end for row in rows).replace(b", ", b",")
    lines = pairs.translate(bytes.maketrans(b",", b"\n"), _SLOW_PATH_BYTES + b"{}\n")
    if len(lines) < len(pairs):
        return None
    schema = {"column": pl.Int32, "text": pl.String}
    try:
        frame = pl.read_csv(lines, has_header=False, separator=" ", quote_char=None, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if any(frame.null_count().row(0)) or frame.height != lines.count(b" "):
        return None
    column = frame["column"].to_numpy()
    is_cell = column >= 0
    ends = np.flatnonzero(~is_cell)
    if len(ends) != len(rows) or column.max() >= column_count or (is_cell[1:] & (np.diff(column) <= 0)).any():
        return None
    row = np.repeat(np.arange(len(rows)), np.diff(ends, prepend=-1) - 1)
    return frame["text"].filter(is_cell), row, column[is_cell], len(rows)
