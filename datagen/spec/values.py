"""Parsers for XML attribute values. Each raises `DatagenError`, with a hint, on invalid text."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.spec import limits, literals
from datagen.spec.expressions import evaluate
from datagen.spec.operations import CONSTANTS, Numbers, to_number
from datagen.spec.syntax import ExpressionTree, parse_expression
from datagen.table import Array

T = TypeVar("T")
_FILE_NAME = re.compile(r"\w[\w .,+=()-]{0,119}")


@dataclass(frozen=True)
class Domain:
    """A set of valid numbers. Calling it parses a number and validates it."""

    contains: Callable[[Numbers], Numbers]
    description: str

    def __call__(self, text: str) -> float:
        return self.validate(parse_number(text))

    def validate(self, value: float) -> float:
        if not self.contains(value):
            raise DatagenError(f"it must be {self.description}, not {literals.format_value(value)}")
        return value


FINITE = Domain(np.isfinite, "a finite number")
POSITIVE = Domain(lambda x: (x > 0) & (x < math.inf), "above 0")
NON_NEGATIVE = Domain(lambda x: (x >= 0) & (x < math.inf), "0 or more")
UNIT_INTERVAL = Domain(lambda x: (x >= 0) & (x <= 1), "from 0 to 1")
INTEGER = Domain(lambda x: (x == np.floor(x)) & (abs(x) <= 1e15), "an integer within ±1e15")


@dataclass(frozen=True)
class Choice:
    """A parser for an enumeration, whose options the XSD lists."""

    options: tuple[str, ...]

    def __call__(self, text: str) -> str:
        if text not in self.options:
            raise DatagenError(f"this is not known; {format_suggestion(text, self.options)}")
        return text


def parse_boolean(text: str) -> bool:
    word = text.strip().lower()
    if word not in ("true", "false", "1", "0"):
        raise DatagenError("write true or false")
    return word in ("true", "1")


def parse_number(text: str) -> float:
    """Return the value of a finite number or a constant expression, such as `1/3`."""
    tree = parse_expression(text)
    return (
        tree if isinstance(tree, float) else FINITE.validate(float(to_number(evaluate(tree, _get_constant))))
    )


def _get_constant(name: str) -> float:
    if name not in CONSTANTS:
        raise DatagenError(
            f"'{truncate_text(name)}' is not a finite number; for a parameter, "
            f"write ${{{truncate_text(name)}}}"
        )
    return CONSTANTS[name]


def create_integer_parser(minimum: int = 0, maximum: int | limits.Limit = 2**63 - 1) -> Callable[[str], int]:
    """Return a parser for integers from `minimum` to `maximum`, inclusive."""

    def parse_integer(text: str) -> int:
        # Parsing digits as a float would round a large seed.
        value = int(text) if text.strip().isdecimal() and len(text) < 100 else parse_number(text)
        if value != int(value) or value < minimum:
            raise DatagenError(f"it must be an integer, {minimum} or more")
        if isinstance(maximum, limits.Limit):
            maximum.check(value)
        elif value > maximum:
            raise DatagenError(f"it must be at most {maximum:,}")
        return int(value)

    return parse_integer


def create_list_parser(parse_item: Callable[[str], T]) -> Callable[[str], tuple[T, ...]]:
    return lambda text: tuple(map(parse_item, literals.split_list(text)))


def parse_labels(text: str) -> tuple[str, ...]:
    """Return the items of a list, which must be distinct."""
    items = literals.split_list(text)
    if len(set(items)) < len(items):
        raise DatagenError(
            f"'{truncate_text(Counter(items).most_common(1)[0][0])}' is listed twice; remove one"
        )
    return items


def parse_ascending(text: str) -> Array:
    values = np.array(create_list_parser(parse_number)(text))
    if (np.diff(values) <= 0).any():
        raise DatagenError("each number must be above the one before; sort them, and remove repeats")
    return values


def parse_matrix(text: str) -> Array:
    """Return the matrix whose rows are separated by `;` and whose entries by spaces."""
    rows = [[parse_number(cell) for cell in row.split()] for row in literals.split_list(text)]
    if len({len(row) for row in rows}) > 1:
        raise DatagenError("the rows differ in length; separate rows with ; and their numbers with spaces")
    return np.array(rows)


def parse_file_name(text: str) -> str:
    """Return `text` if it is a valid file name without a directory part."""
    if not _FILE_NAME.fullmatch(text) or len(text.encode()) > 200:
        raise DatagenError(
            f'name="{truncate_text(text)}" cannot name a file; start with a letter or digit, '
            "and use at most 120 letters, digits, spaces and . , + = ( ) _ -"
        )
    return text


def sanitize_file_name(stem: str) -> str:
    """Return the first 60 characters of `stem`, with `_` for each that `parse_file_name` rejects."""
    return re.sub(r"^\W|[^\w .,+=()-]", "_", stem)[:60]


def parse_row_expression(text: str) -> ExpressionTree:
    """Return the tree of an expression over other attributes and `row`."""
    return parse_expression(text)


def parse_row_expressions(text: str) -> tuple[ExpressionTree, ...]:
    return create_list_parser(parse_expression)(text)


def parse_name_patterns(text: str) -> tuple[str, ...]:
    """Return a list of attribute names and wildcard patterns."""
    return parse_labels(text)
