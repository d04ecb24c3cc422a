"""Parameters and the `${...}` templates that use them."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from datagen.errors import DatagenError, add_location, format_suggestion, truncate_text
from datagen.spec import limits, literals
from datagen.spec.expressions import evaluate_guarded, resolve_function
from datagen.spec.nodes import Node
from datagen.spec.operations import CONSTANTS, FUNCTIONS, REDUCTIONS, Function, Value, to_number
from datagen.spec.syntax import Call, Name, parse_expression
from datagen.spec.template_compiler import CompiledExpression, compile_expression
from datagen.streams import RandomStream

_TEMPLATE = re.compile(r"""\$\$\{|\$\{((?:'[^']*+'|"[^"]*+"|[^}])*+)(\}?)(?=(\s*\*\*)?)""")


class Scope:
    """A lexical scope of parameters. Each is resolved lazily, so forward references are valid."""

    def __init__(self, resolved: Mapping[str, str], parent: "Scope | None" = None) -> None:
        self._resolved = dict(resolved)
        self._pending: dict[str, Callable[[], str]] = {}
        self._parent = parent
        self._resolving: list[str] = parent._resolving if parent else []
        self._in_progress: set[str] = set()

    def declare(self, name: str, resolve: Callable[[], str]) -> None:
        if name in self._pending or name in self._resolved:
            raise DatagenError(f"the parameter '{name}' is declared twice; rename or remove one")
        self._pending[name] = resolve

    def __iter__(self) -> Iterator[str]:
        yield from dict.fromkeys([*self._resolved, *self._pending, *(self._parent or ())])

    def get_text(self, name: str) -> str | None:
        """Return the text of the parameter `name`, or None if it is not declared."""
        if name in self._resolved:
            return self._resolved[name]
        if name not in self._pending:
            return self._parent.get_text(name) if self._parent else None
        if name in self._in_progress:
            cycle = " -> ".join([*self._resolving[self._resolving.index(name) :], name])
            raise DatagenError(f"parameters refer to each other in a cycle: {cycle}; give one a plain value")
        limits.EXPRESSION_DEPTH.check(len(self._resolving) + 1)
        self._resolving.append(name)
        self._in_progress.add(name)
        try:
            self._resolved[name] = self._pending[name]()
        finally:
            self._resolving.pop()
            self._in_progress.remove(name)
        return self._resolved[name]

    def get_value(self, name: str) -> Value:
        """Return the parameter or constant `name` as an expression value."""
        text = self.get_text(name)
        if text is None:
            if name in CONSTANTS:
                return CONSTANTS[name]
            hint = (
                format_suggestion(name, self)
                if any(self)
                else f'declare it: <param name="{truncate_text(name)}" value="..."/>'
            )
            raise DatagenError(f"there is no parameter '{truncate_text(name)}'; {hint}")
        if ";" not in text:
            return _parse_item(text)
        return _create_list(*map(_parse_item, literals.split_list(text)))


class _Placeholder(NamedTuple):
    """One `${...}` of a text."""

    evaluate: CompiledExpression
    bare_name: str | None
    is_power_base: bool
    """Whether `**` follows it."""


@dataclass(slots=True)
class _Environment:
    get_value: Callable[[str], Value]
    stream: RandomStream | None

    def resolve_function(self, call: Call) -> Callable[..., Value]:
        if call.function not in _TEMPLATE_FUNCTIONS:
            return resolve_function(call, FUNCTIONS, _TEMPLATE_FUNCTIONS)
        function = resolve_function(call, _TEMPLATE_FUNCTIONS)
        if call.function in RANDOM_FUNCTIONS:
            return partial(_call_random_function, function, self.stream)
        return function


@lru_cache(maxsize=4096)
def _compile_text(text: str) -> tuple[str | _Placeholder, ...]:
    """Return the literal parts of `text` and its placeholders, in order."""
    parts: list[str | _Placeholder] = []
    end = 0
    for match in _TEMPLATE.finditer(text):
        parts.append(text[end : match.start()])
        end = match.end()
        if match[0] == "$${":
            parts.append("${")
            continue
        if not match[2]:
            raise DatagenError("a ${ is not closed; add the }")
        tree = parse_expression(match[1])
        bare_name = tree.name if isinstance(tree, Name) else None
        parts.append(_Placeholder(compile_expression(tree), bare_name, bool(match[3])))
    return tuple(filter(None, (*parts, text[end:])))


def substitute_templates(text: str, scope: Scope, stream: RandomStream | None) -> str:
    """Return `text` with each `${expression}` replaced by its value, and `$${` by `${`.

    Random functions draw from `stream`, and raise `DatagenError` if it is None.
    """
    results, length = [], len(text)
    try:
        for part in _compile_text(text):
            if isinstance(part, str):
                results.append(part)
                continue
            # A bare name is substituted verbatim, which preserves the label 01 and a 64-bit seed.
            result = scope.get_text(part.bare_name) if part.bare_name else None
            if result is None:
                result = _format_result(
                    evaluate_guarded(part.evaluate, _Environment(scope.get_value, stream))
                )
            length += len(result)
            limits.SPEC_BYTES.check(length)
            # Without parentheses, -2 in "${a} ** 2" would give -4.
            results.append(f"({result})" if part.is_power_base and result.startswith("-") else result)
    except RecursionError:
        raise DatagenError(
            "parameters and their expressions nest too deeply together; flatten them"
        ) from None
    return "".join(results)


def substitute_attribute(node: Node, name: str, scope: Scope, stream: RandomStream | None) -> Node:
    """Return `node` with the templates in its XML attribute `name` substituted."""
    text = node.attrs[name]
    try:
        result = substitute_templates(text, scope, stream)
    except DatagenError:
        with add_location(node.location, f'{name}="{truncate_text(text)}": '):
            raise
    return Node(node.tag, {**node.attrs, name: result}, node.children, node.location)


def _format_result(value: Value) -> str:
    if isinstance(value, str):
        return value
    if type(value) is float and math.isfinite(value):
        return literals.format_value(value)
    if isinstance(value, tuple):
        return literals.join_list(map(_format_result, value))
    numbers = to_number(value)
    if not np.isfinite(numbers).all():
        raise DatagenError("the result is not a finite number; look for overflow, or a division by 0")
    return literals.format_value(numbers)


@lru_cache(maxsize=1024)
def _parse_item(text: str) -> Value:
    if literals.NUMBER.fullmatch(text):
        return float(text)
    return float(text.lower() == "true") if text.lower() in ("true", "false") else text


def _create_list(*items: Value) -> Value:
    """Return `items` flattened: an array if all are numbers, so that arithmetic is elementwise."""
    flat = _flatten(items)
    return flat if any(isinstance(item, str) for item in flat) else np.array(flat, dtype=float)


def _flatten(values: tuple[Value, ...]) -> tuple[Value, ...]:
    flat: list[Value] = []
    for value in values:
        is_list = isinstance(value, tuple) or (isinstance(value, np.ndarray) and value.ndim)
        flat += _flatten(tuple(value)) if is_list else [value]
        limits.ITEMS.check(len(flat))
    return tuple(flat)


def _to_scalar(value: Value) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    if np.ndim(value) or not math.isfinite(number := float(to_number(value))):
        raise DatagenError("one finite number is needed here")
    return number


def _to_count(value: Value) -> int:
    if (number := _to_scalar(value)) < 1 or number != int(number):
        raise DatagenError(f"{literals.format_value(number)} must be an integer, 1 or more")
    limits.ITEMS.check(number)
    return int(number)


def _get_item(items: Value, position: Value) -> Value:
    flat = _flatten((items,))
    if _to_count(position) > len(flat):
        raise DatagenError(f"the list has {len(flat)} items, so there is no item {_to_count(position)}")
    return flat[_to_count(position) - 1]


def _call_random_function(
    apply: Callable[..., Value], stream: RandomStream | None, *arguments: Value
) -> Value:
    if stream is None:
        raise DatagenError("the seed cannot come from a random draw; give a number")
    return apply(stream, *arguments)


def _to_bounds(low: Value, high: Value) -> tuple[float, float]:
    if _to_scalar(low) > _to_scalar(high):
        raise DatagenError(
            f"the range from {literals.format_value(low)} to {literals.format_value(high)} is empty; "
            "swap its bounds"
        )
    return _to_scalar(low), _to_scalar(high)


def _draw_loguniform(stream: RandomStream, low: Value, high: Value) -> float:
    if min(_to_bounds(low, high)) <= 0:
        raise DatagenError("loguniform() needs bounds above 0")
    return math.exp(stream.draw_uniform(math.log(low), math.log(high)))


def _draw_integer(stream: RandomStream, low: Value, high: Value) -> float:
    minimum, maximum = _to_bounds(low, high)
    if minimum != int(minimum) or maximum != int(maximum):
        raise DatagenError("randint() needs integer bounds; apply round() to them")
    return minimum + math.floor(stream.draw_uniform() * _to_scalar(maximum - minimum + 1))


def _draw_choice(stream: RandomStream, *items: Value) -> Value:
    if not (flat := _flatten(items)):
        raise DatagenError("choice() needs at least one item")
    return flat[stream.draw_index(len(flat))]


def _draw_dirichlet(stream: RandomStream, count: Value, concentration: Value = 1.0) -> Value:
    if _to_scalar(concentration) <= 0:
        raise DatagenError("dirichlet() needs a concentration above 0")
    return stream.draw_dirichlet(np.full(_to_count(count), _to_scalar(concentration)))


def _create_list_reduction(name: str) -> Function:
    function = FUNCTIONS[name]
    return Function(
        lambda *values: function.apply(*_flatten(values) or [math.nan]), 1, math.inf, function.doc
    )


RANDOM_FUNCTIONS = {
    "uniform": Function(
        lambda stream, *bounds: stream.draw_uniform(*_to_bounds(*bounds)), 2, 2, "`uniform(low, high)`"
    ),
    "loguniform": Function(_draw_loguniform, 2, 2, "`loguniform(low, high)`: uniform in the logarithm"),
    "randint": Function(_draw_integer, 2, 2, "`randint(low, high)`, bounds included"),
    "choice": Function(_draw_choice, 1, math.inf, "one of its arguments, or of a list's items"),
    "dirichlet": Function(_draw_dirichlet, 1, 2, "`dirichlet(k, concentration=1)`: k probabilities"),
}
LIST_FUNCTIONS = {
    "item": Function(_get_item, 2, 2, "`item(list, position)`, counting from 1"),
    "len": Function(lambda items: float(len(_flatten((items,)))), 1, 1, "the number of items in a list"),
}
_TEMPLATE_FUNCTIONS = {
    **LIST_FUNCTIONS,
    **RANDOM_FUNCTIONS,
    **{name: _create_list_reduction(name) for name in REDUCTIONS},
    "list": Function(_create_list, 0, math.inf, "a list"),
}
