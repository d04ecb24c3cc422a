"""Parsing and formatting of the literals in XML attributes: scalars and `;`-separated lists."""

import re
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np

from datagen.errors import DatagenError
from datagen.spec import limits

UNSIGNED_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
NUMBER = re.compile(rf"\s*[+-]?{UNSIGNED_NUMBER}\s*")
_NEEDS_ESCAPE = re.compile(r"[;\\]|\A\s|\s\Z")


def split_list(text: str) -> tuple[str, ...]:
    """Return the items of the list `text`. An empty last item is written as a single backslash."""
    limits.ITEMS.check(text.count(";") - text.count("\\;") + 1)
    if not text.strip():
        raise DatagenError("the list is empty; give its items, separated by ;")
    if "\\" in text:
        return _split_escaped(text)
    items = tuple(item.strip() for item in text.split(";"))
    if not items[-1]:
        raise DatagenError("the list ends with ; so an item is missing; remove the last ;")
    return items


def _split_escaped(text: str) -> tuple[str, ...]:
    items: list[list[str]] = [[]]
    for token in re.findall(r"\\.?|.", text, re.DOTALL):
        if token == ";":
            items.append([])
        elif items[-1] or not token.isspace():
            items[-1].append(token)
    if not items[-1] or (items[-1][-1] == "\\" and len(items[-1]) > 1):
        raise DatagenError("the list ends with ; or a backslash; remove it, or write \\ before it")
    for tokens in items:
        while tokens and tokens[-1].isspace():
            tokens.pop()
    return tuple("".join(token.removeprefix("\\") for token in tokens) for tokens in items)


def join_list(items: Iterable[str]) -> str:
    """Return `items` as an escaped list; the inverse of `split_list`."""
    escaped = [_NEEDS_ESCAPE.sub(r"\\\g<0>", item) for item in items]
    return ";".join(escaped) + ("\\" if escaped and not escaped[-1] else "")


def format_value(value: object) -> str:
    """Return `value` as the text of an XML attribute, which parses back to the same value."""
    if isinstance(value, str):
        return value
    if type(value) is float:  # The abstract base classes below are slow to test.
        return repr(value + 0.0).removesuffix(".0")
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        return format_value(float(value))
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return format_value(value.item())
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype == np.float64:
        return ";".join(map(format_value, value.tolist()))
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return "; ".join(" ".join(map(format_value, row)) for row in value)
    if isinstance(value, Iterable):
        return join_list(map(format_value, value))
    return str(value)


def parse_scalar(text: str) -> int | float | str:
    """Return `text` as an int or float if it is a number literal. A code such as 007 stays a string."""
    digits = text.strip().lstrip("+-")
    if not NUMBER.fullmatch(text) or (digits[0] == "0" and digits[1:2].isdigit()) or len(digits) > 40:
        return text
    return (
        int(text) if digits.isdigit() else text if format_value(float(text)).endswith("inf") else float(text)
    )
