"""The expression parser and its syntax tree."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from datagen.errors import DatagenError, truncate_text
from datagen.spec import limits
from datagen.spec.literals import NUMBER, UNSIGNED_NUMBER


class Name(NamedTuple):
    name: str


@dataclass(frozen=True)
class Call:
    """A function, a prefix operator (`-`, `not`) or a bracketed list (`list`, or `in` for choices)."""

    function: str
    arguments: tuple["ExpressionTree", ...]


@dataclass(frozen=True)
class Chain:
    """Operands joined by operators of one precedence. It is flat, so a long sum needs no recursion."""

    operators: tuple[str, ...]
    operands: tuple["ExpressionTree", ...]


ExpressionTree = float | str | Name | Call | Chain

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=", "in", "not in")
_PRECEDENCE_LEVELS = (("or",), ("and",), (), COMPARISONS, ("+", "-"), ("*", "/", "//", "%"), (), ("**",))
_NOT_LEVEL, _SIGN_LEVEL = 2, 6
_PRECEDENCE = {
    operator: level for level, operators in enumerate(_PRECEDENCE_LEVELS) for operator in operators
}
_KEYWORDS = {"and", "or", "not", "in", "if", "else"}
_WORD = r"[^\W\d]\w*"
_TOKEN = re.compile(
    rf"""(?P<number>{UNSIGNED_NUMBER})|(?P<symbol>not\s+in\b|\*\*|//|[<>=!]=|[-+*/%<>()\[\],])|(?P<word>{_WORD})
    |(?P<text>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|(?P<name>`(?:\\.|[^`\\])*`)|(?P<stray>\S)""",
    re.VERBOSE | re.DOTALL,
)
_HINTS = {
    ",": "write decimals with a point (1.5), and separate a list's items with ;",
    "^": "write powers with **",
    "=": "compare with ==",
    "&": "write 'and'",
    "|": "write 'or'",
    "!": "write 'not'",
    **{word.upper(): f"write '{word}' in lower case" for word in _KEYWORDS},
    ";": "one value is expected here, not a list",
    "$": "write a parameter as ${name}",
    "'": "close the quote",
    '"': "close the quote",
    "`": "close the backtick",
    "": "complete it, or close its brackets",
}


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> ExpressionTree:
    """Return the syntax tree of the expression `text`."""
    limits.EXPRESSION_LENGTH.check(len(text))
    if NUMBER.fullmatch(text):
        return _parse_number(text)
    parser = _Parser(text)
    tree = parser.parse_conditional()
    parser.expect("")
    return tree


def quote_name(name: str) -> str:
    """Return the attribute name `name` as an expression, in backticks if necessary."""
    return name if re.fullmatch(_WORD, name) and name not in _KEYWORDS else _quote(name, "`")


def quote_text(text: str) -> str:
    """Return `text` as a string literal of an expression."""
    return _quote(text, "'")


def _quote(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def _parse_number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise DatagenError(f"{truncate_text(text)} is too large; use a number below 1e308")
    return number


class _Parser:
    def __init__(self, text: str) -> None:
        tokens = []
        for match in _TOKEN.finditer(text):
            token_type, token = match.lastgroup or "", match[0]
            is_symbol = token_type == "symbol" or (token_type == "word" and token in _KEYWORDS)
            tokens.append(("symbol", " ".join(token.split())) if is_symbol else (token_type, token))
            # Parsing fails at this token, and scanning further unclosed quotes takes quadratic time.
            if token_type == "stray":
                break
        self.tokens = [("symbol", ""), *reversed(tokens)]
        self.depth = 0

    def accept(self, symbol: str) -> bool:
        is_match = self.tokens[-1] == ("symbol", symbol)
        if is_match:
            self.tokens.pop()
        return is_match

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.create_syntax_error()

    def create_syntax_error(self) -> DatagenError:
        token = self.tokens[-1][1]
        hint = _HINTS.get(token, "check the operators and brackets, and put an unusual name in `backticks`")
        return DatagenError(
            f"unexpected {repr(truncate_text(token)) if token else 'end of the expression'}; {hint}"
        )

    def peek_precedence(self) -> int:
        token_type, token = self.tokens[-1]
        return _PRECEDENCE.get(token, -1) if token_type == "symbol" else -1

    def parse_conditional(self) -> ExpressionTree:
        tree = self.parse_operation(0)
        if not self.accept("if"):
            return tree
        self.depth += 1
        condition = self.parse_operation(0)
        self.expect("else")
        tree = Call("where", (condition, tree, self.parse_conditional()))
        self.depth -= 1
        return tree

    def parse_operation(self, min_level: int) -> ExpressionTree:
        self.depth += 1
        limits.EXPRESSION_DEPTH.check(self.depth)
        tree = self.parse_operand()
        while (level := self.peek_precedence()) >= min_level:
            operators, operands = [], [tree]
            while self.peek_precedence() == level:
                operators.append(self.tokens.pop()[1])
                # ** is right-associative, and its exponent may have a sign.
                operands.append(self.parse_operation(_SIGN_LEVEL if operators[-1] == "**" else level + 1))
                if (
                    operators[-1].endswith("in")
                    and isinstance(last_operand := operands[-1], Call)
                    and last_operand.function == "list"
                ):
                    operands[-1] = Call("in", last_operand.arguments)
            tree = Chain(tuple(operators), tuple(operands))
        self.depth -= 1
        return tree

    def parse_operand(self) -> ExpressionTree:
        if self.accept("not"):
            return Call("not", (self.parse_operation(_NOT_LEVEL),))
        if self.accept("-"):
            return Call("-", (self.parse_operation(_SIGN_LEVEL),))
        if self.accept("+"):
            return self.parse_operation(_SIGN_LEVEL)
        if self.accept("["):
            return Call("list", self.parse_items("]"))
        if self.accept("("):
            items = self.parse_items(")")
            return items[0] if len(items) == 1 else Call("list", items)
        if self.tokens[-1][0] in ("symbol", "stray"):
            raise self.create_syntax_error()
        token_type, token = self.tokens.pop()
        if token_type == "number":
            return _parse_number(token)
        if token_type == "word":
            return Call(token, self.parse_items(")")) if self.accept("(") else Name(token)
        unquoted = re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL)
        return unquoted if token_type == "text" else Name(unquoted)

    def parse_items(self, closing_symbol: str) -> tuple[ExpressionTree, ...]:
        items = []
        while not self.accept(closing_symbol):
            items.append(self.parse_conditional())
            if not self.accept(","):
                self.expect(closing_symbol)
                break
        return tuple(items)
