"""The operators and functions of expressions, for scalars and arrays.

Undefined arithmetic gives NaN, which comparisons and logical operators propagate. `where` can
therefore mask it, and elsewhere it raises an error instead of evaluating to false.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.plugins import Plugin, Registry
from datagen.spec.literals import format_value
from datagen.table import Array


@dataclass(frozen=True)
class NominalValues:
    codes: Array
    labels: tuple[str, ...]
    name: str = "this text"


Numbers = Any
"""A float or an array of floats."""
Value = Any
"""Numbers, booleans, a string, `NominalValues`, or a tuple of those."""


@dataclass(frozen=True)
class Function:
    apply: Callable[..., Value]
    min_arguments: int
    max_arguments: float
    doc: str


def to_number(value: Value) -> Numbers:
    if isinstance(value, np.ndarray):
        return value.astype(np.float64, copy=False)
    if isinstance(value, NominalValues):
        example = f"{value.name} == '{truncate_text(value.labels[0])}'"
        raise DatagenError(f"{value.name} is nominal, not numeric; compare it with a label, as in {example}")
    if isinstance(value, str):
        raise DatagenError(
            f"'{truncate_text(value)}' is text, where a number is needed; write a number, as in 1.5"
        )
    if isinstance(value, tuple):
        raise DatagenError("a list is not allowed here; write decimals with a point (1.5)")
    return np.float64(value)


def to_boolean(value: Value) -> Numbers:
    """Return `value` as booleans, or as 0, 1 and NaN if any element is undefined."""
    if _is_boolean(value):
        return value
    number = to_number(value)
    return _propagate_nan(number != 0, number)


def _is_boolean(value: Value) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype == np.bool_


def _propagate_nan(result: Numbers, *operands: Numbers) -> Numbers:
    for operand in operands:
        if (is_nan := np.isnan(operand)).any():
            result = np.where(is_nan, np.nan, result)
    return result


def _compute_power(base: Numbers, exponent: Numbers) -> Numbers:
    if np.ndim(exponent) == 0 and exponent == 2:
        return base * base
    # np.power selects its kernel by the arrays' strides, so its last bit can depend on the batch size.
    return np.float_power(base, exponent)


def logical_and(left: Value, right: Value) -> Numbers:
    left, right = to_boolean(left), to_boolean(right)
    return left & right if _is_boolean(left) and _is_boolean(right) else where(left, right, 0.0)


def _logical_or(left: Value, right: Value) -> Numbers:
    left, right = to_boolean(left), to_boolean(right)
    return left | right if _is_boolean(left) and _is_boolean(right) else where(left, 1.0, right)


def _logical_not(value: Value) -> Numbers:
    boolean = to_boolean(value)
    return ~boolean if _is_boolean(boolean) else 1 - boolean


def _is_equal(left: Value, right: Value) -> Numbers:
    if isinstance(right, NominalValues) and not isinstance(left, NominalValues):
        left, right = right, left
    if isinstance(left, str) and isinstance(right, str):
        return np.bool_(left == right)
    if not isinstance(left, NominalValues):
        return _create_comparison(np.equal)(left, right)
    if isinstance(right, NominalValues):
        return _recode(right, left.labels) == left.codes
    return left.codes == _get_label_code(left, right)


def _get_label_code(nominal: NominalValues, label: Value) -> int:
    if not isinstance(label, str):
        hint = format_suggestion(format_value(label) if np.ndim(label) == 0 else "", nominal.labels)
        raise DatagenError(
            f"{nominal.name} is nominal, so compare it with a label in quotes, not a number; {hint}"
        )
    if label not in nominal.labels:
        raise DatagenError(
            f"{nominal.name} has no label '{truncate_text(label)}'; "
            f"{format_suggestion(label, nominal.labels)}"
        )
    return nominal.labels.index(label)


def _recode(nominal: NominalValues, labels: tuple[str, ...]) -> Array:
    """Return the codes of `nominal` as indices into `labels`, with -1 for an absent label."""
    indices = {label: index for index, label in enumerate(labels)}
    return np.array([indices.get(label, -1) for label in nominal.labels]).take(nominal.codes)


def _is_in(value: Value, choices: Value) -> Numbers:
    if not isinstance(choices, tuple):
        if isinstance(choices, NominalValues) or np.ndim(choices):
            raise DatagenError("write out the choices after 'in', as in x in (1, 2) or c in ('a', 'b')")
        choices = (choices,)
    if isinstance(value, NominalValues):
        is_choice = np.zeros(len(value.labels), bool)
        is_choice[[_get_label_code(value, choice) for choice in choices]] = True
        return is_choice.take(value.codes)
    return reduce(_logical_or, (_is_equal(value, choice) for choice in choices), np.False_)


def _create_comparison(predicate: Callable[[Numbers, Numbers], Numbers]) -> Callable[[Value, Value], Numbers]:
    def compare(left: Value, right: Value) -> Numbers:
        left, right = to_number(left), to_number(right)
        return _propagate_nan(predicate(left, right), left, right)

    return compare


def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    mask = to_boolean(condition)
    if (
        np.ndim(mask) == 0
        and _is_boolean(mask)
        and not any(isinstance(branch, NominalValues) for branch in (if_true, if_false))
    ):
        return if_true if mask else if_false
    if not isinstance(if_true, str | NominalValues) or not isinstance(if_false, str | NominalValues):
        selected = np.where(mask, to_number(if_true), to_number(if_false))
        return selected if _is_boolean(mask) else _propagate_nan(selected, mask)
    true_values, false_values = (
        NominalValues(np.array(0), (branch,)) if isinstance(branch, str) else branch
        for branch in (if_true, if_false)
    )
    labels = tuple(dict.fromkeys(true_values.labels + false_values.labels))
    if not _is_boolean(mask):
        raise DatagenError(
            "the condition of where() is undefined in some row; keep log and sqrt in their domains"
        )
    return NominalValues(np.where(mask, true_values.codes, _recode(false_values, labels)), labels)


def _wrap_numeric(apply: Callable[..., Numbers]) -> Callable[..., Numbers]:
    return lambda *values: apply(*map(to_number, values))


def _create_reduction(combine: Callable[[Numbers, Numbers], Numbers]) -> Callable[..., Numbers]:
    return lambda *values: reduce(combine, map(to_number, values))


def _get_label_index(value: Value) -> Numbers:
    if not isinstance(value, NominalValues):
        raise DatagenError("position() takes a nominal attribute; name one")
    return value.codes.astype(np.float64)


def _round_to_decimals(value: Numbers, decimals: Numbers = 0.0) -> Numbers:
    scale = np.float_power(10.0, decimals)
    return np.rint(value * scale) / scale


OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "+": _wrap_numeric(np.add),
    "-": _wrap_numeric(np.subtract),
    "*": _wrap_numeric(np.multiply),
    "/": _wrap_numeric(np.divide),
    "//": _wrap_numeric(np.floor_divide),
    "%": _wrap_numeric(np.mod),
    "**": _wrap_numeric(_compute_power),
    "<": _create_comparison(np.less),
    "<=": _create_comparison(np.less_equal),
    ">": _create_comparison(np.greater),
    ">=": _create_comparison(np.greater_equal),
    "==": _is_equal,
    "!=": lambda left, right: _logical_not(_is_equal(left, right)),
    "in": _is_in,
    "not in": lambda value, choices: _logical_not(_is_in(value, choices)),
    "and": logical_and,
    "or": _logical_or,
}
PREFIX_OPERATORS: dict[str, Callable[..., Value]] = {
    "-": _wrap_numeric(np.negative),
    "not": _logical_not,
    # Named by a keyword, so that no expression can call it and nest its tuples.
    "in": lambda *items: items,
    "list": lambda *items: to_number(items),
}
_BUILTIN_FUNCTIONS = {
    "where": Function(where, 3, 3, "`where(condition, a, b)`: `a` where the condition holds, else `b`"),
    "position": Function(
        _get_label_index, 1, 1, "the index of a nominal attribute's label among its values, from 0"
    ),
    "abs": Function(_wrap_numeric(np.abs), 1, 1, "the absolute value"),
    "min": Function(
        _create_reduction(np.minimum), 1, math.inf, "the minimum of its arguments, a list or a pattern"
    ),
    "max": Function(
        _create_reduction(np.maximum), 1, math.inf, "the maximum of its arguments, a list or a pattern"
    ),
    "sum": Function(
        _create_reduction(np.add), 1, math.inf, "the sum of its arguments, a list or a pattern: `sum('x*')`"
    ),
    "round": Function(
        _wrap_numeric(_round_to_decimals), 1, 2, "`round(x)` or `round(x, decimals)`; ties round to even"
    ),
    "floor": Function(_wrap_numeric(np.floor), 1, 1, "the largest integer at or below its argument"),
    "ceil": Function(_wrap_numeric(np.ceil), 1, 1, "the smallest integer at or above its argument"),
    "sqrt": Function(_wrap_numeric(np.sqrt), 1, 1, "the square root"),
    "exp": Function(_wrap_numeric(np.exp), 1, 1, "the exponential function"),
    "log": Function(_wrap_numeric(np.log), 1, 1, "the natural logarithm"),
    "sin": Function(_wrap_numeric(np.sin), 1, 1, "the sine, of radians"),
    "cos": Function(_wrap_numeric(np.cos), 1, 1, "the cosine, of radians"),
    "tanh": Function(_wrap_numeric(np.tanh), 1, 1, "the hyperbolic tangent"),
    "sigmoid": Function(_wrap_numeric(lambda x: 1 / (1 + np.exp(-x))), 1, 1, "`1 / (1 + exp(-x))`"),
}


def _adapt_plugin(plugin: Plugin) -> Function:
    """Return a registered function, which receives read-only float arrays of one shape."""
    if not callable(plugin.definition):
        raise plugin.create_error("is not callable; register a function of arrays")
    call = plugin.guard(plugin.definition)

    def apply(*values: Value) -> Numbers:
        numbers = [to_number(value) for value in values]
        shape = np.broadcast_shapes(*map(np.shape, numbers))
        if 0 in shape:  # The type check of an expression.
            return np.empty(shape)
        result = np.asarray(call(*(np.broadcast_to(number, shape or (1,)) for number in numbers)))
        if result.dtype.kind not in "fiub" or (result.shape != shape if shape else result.size != 1):
            raise plugin.create_error(
                f"returned {result.dtype} of shape {result.shape} for arguments of shape {shape or (1,)}; "
                "return one number for each row"
            )
        return result.astype(np.float64).reshape(shape)[()]

    doc = (inspect.getdoc(plugin.definition) or "the result of a plugin").partition("\n")[0]
    return Function(apply, *_count_arguments(plugin.definition), doc)


def _count_arguments(function: Callable[..., Any]) -> tuple[int, float]:
    """Return the minimum and maximum number of positional arguments of `function`."""
    if isinstance(function, np.ufunc):  # A further argument would be its output array.
        return function.nin, function.nin
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return 0, math.inf
    positional = [parameter for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
    is_variadic = any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters)
    required_count = sum(parameter.default is parameter.empty for parameter in positional)
    return required_count, math.inf if is_variadic else len(positional)


FUNCTIONS = Registry("function", _BUILTIN_FUNCTIONS, _adapt_plugin)
REDUCTIONS = ("min", "max", "sum")
CONSTANTS = {"pi": math.pi, "true": 1.0, "false": 0.0, "True": 1.0, "False": 0.0}
