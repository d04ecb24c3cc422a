"""ARFF files, read in blocks of lines.

A block that is also valid CSV is parsed by Polars. Any other block, and any with an error, is tokenised.
"""

import re
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import chain

import numpy as np
import polars as pl

from datagen.errors import DatagenError
from datagen.formats.reading.arff_header import (
    BARE_TOKEN,
    QUOTED_TOKEN,
    ArffAttribute,
    parse_header,
    parse_roles,
)
from datagen.formats.reading.arff_rows import parse_rows
from datagen.formats.reading.arff_values import InvalidTokenError, decode_tokens
from datagen.formats.reading.series import factorize, to_float_array
from datagen.formats.reading.source import DataFile, normalize_text
from datagen.table import Array, Column, get_code_dtype

BLOCK_BYTES = 1 << 24
_HEADER_BLOCK_BYTES = 1 << 20
_ROLE = re.compile(rb"^[ \t]*@(in|out)put", re.IGNORECASE | re.MULTILINE)
_DATA = re.compile(rb"^[ \t]*@data\b", re.IGNORECASE | re.MULTILINE)
_VALUE = re.compile(f"{QUOTED_TOKEN}|{BARE_TOKEN}")
_COMMENT_LINE = re.compile(rb"\n[ \t]*%[^\n]*")


def read_columns(source: DataFile) -> tuple[Column, ...]:
    with source.open() as file:
        blocks = _iter_blocks(file, BLOCK_BYTES)
        header, first_block = _split_header(blocks, source)
        attributes = parse_header(header, source)
        parts: list[list[Array]] = [[] for _ in attributes]
        line_number, row_count = header.count(b"\n") + 1, 0
        for block in chain([first_block], blocks):
            values = _parse_as_csv(block, attributes) or parse_rows(
                block, attributes, source, line_number, row_count
            )
            for part, block_values in zip(parts, values, strict=True):
                part.append(block_values)
            line_number += _count_byte(block, b"\n")
            row_count += len(values[0])
    return tuple(_create_column(attribute, part) for attribute, part in zip(attributes, parts, strict=True))


def read_roles(source: DataFile) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """Return the names in a KEEL file's `@inputs` (None if absent) and `@outputs`, from its header alone."""
    with source.open() as file:
        header, _ = _split_header(_iter_blocks(file, _HEADER_BLOCK_BYTES), source)
    return parse_roles(header, source) if _ROLE.search(header) else (None, ())


def _iter_blocks(file: BufferedIOBase, block_bytes: int) -> Iterator[bytes]:
    while block := file.read(block_bytes):
        yield normalize_text(block + file.readline())


def _split_header(blocks: Iterator[bytes], source: DataFile) -> tuple[bytes, bytes]:
    header = b""
    for block in blocks:
        if match := _DATA.search(block):
            return header + block[: match.start()], block[match.end() :]
        header += block
        parse_header(header, source)
    raise DatagenError("this file has no @data line")


def _create_column(attribute: ArffAttribute, parts: list[Array]) -> Column:
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    parts.clear()
    if attribute.kind in ("numeric", "date"):
        return Column(attribute.name, values, is_date=attribute.kind == "date")
    return Column(attribute.name, values.astype(get_code_dtype(len(attribute.codes))), tuple(attribute.codes))


def _count_byte(block: bytes, byte: bytes) -> int:
    # Several times faster than bytes.count.
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0])) if byte in block else 0


def _quote_labels_with_commas(attributes: list[ArffAttribute]) -> list[bytes]:
    """Return the quoted forms of labels that contain a comma, which must be escaped before splitting."""
    labels = {
        label
        for attribute in attributes
        if attribute.kind == "nominal"
        for label in attribute.codes
        if "," in label
    }
    unescaped_labels = [label for label in labels if "\\" not in label] if len(labels) <= 32 else []
    return [f"{quote}{label}{quote}".encode() for label in unescaped_labels for quote in "'\""]


def _parse_as_csv(block: bytes, attributes: list[ArffAttribute]) -> list[Array] | None:
    """Return the block's columns, or None unless splitting at one separator gives one value per cell."""
    if b"%" in block:
        block = _COMMENT_LINE.sub(b"", b"\n" + block)
    block = block.strip()
    first_line = block[: block.find(b"\n")].rstrip()
    if not block or first_line.startswith(b"{"):
        return None
    separator = "," if b"," in first_line else "\t" if b"\t" in first_line else " "
    for quoted_label in _quote_labels_with_commas(attributes):
        block = block.replace(quoted_label, quoted_label.replace(b",", rb"\054"))
    schema = {
        str(i): pl.Float64 if attribute.kind == "numeric" else pl.String
        for i, attribute in enumerate(attributes)
    }
    if first_line.endswith(b","):
        schema["end"] = pl.String
    try:
        frame = pl.read_csv(
            block,
            has_header=False,
            separator=separator,
            quote_char=None,
            schema=schema,
            null_values=["?", " ?"] if b"?" in block else None,
        )
    except pl.exceptions.PolarsError:
        return None
    if "end" in schema and frame.drop_in_place("end").null_count() < frame.height:
        return None
    # Polars also gives null for an empty or absent cell, so each null must be matched by a question mark.
    unmatched_count = _count_byte(block, b"?") - sum(frame.null_count().row(0))
    factorized = {}
    for index, series in enumerate(frame.iter_columns()):
        if attributes[index].kind != "numeric":
            codes, distinct_tokens = factorize(series)
            tokens = [token.strip(" \t\r") for token in distinct_tokens]
            if not all(map(_VALUE.fullmatch, tokens)):
                return None
            if any("?" in token for token in tokens):
                unmatched_count -= int(series.str.count_matches("?", literal=True).sum())
            factorized[index] = codes, tokens
    if unmatched_count:
        return None
    try:
        return [
            decode_tokens(attributes[index], *factorized[index])
            if index in factorized
            else to_float_array(series)
            for index, series in enumerate(frame.iter_columns())
        ]
    except InvalidTokenError:
        return None
