"""Compilation of a `${...}` expression to closures, which a suite reuses for all its datasets.

Where all operands are floats, a closure computes in Python what `operations` computes in NumPy, to the last
bit; a boolean is 0.0 or 1.0. Lists, text, NaN in a condition and all errors take the general operation.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Protocol

import numpy as np

from datagen.spec.expressions import evaluate_chain
from datagen.spec.operations import OPERATORS, Value
from datagen.spec.syntax import COMPARISONS, Call, Chain, ExpressionTree, Name


class Environment(Protocol):
    def get_value(self, name: str) -> Value: ...

    def resolve_function(self, call: Call) -> Callable[..., Value]: ...


CompiledExpression = Callable[[Environment], Value]


@lru_cache(maxsize=64)
def _compute_power_of_ten(exponent: float) -> float:
    return float(np.float_power(10.0, exponent))


def _round_scalar(value: float, decimals: float = 0.0) -> float:
    scale = _compute_power_of_ten(decimals)
    return math.copysign(round(value * scale), value) / scale


_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": lambda base, exponent: base * base if exponent == 2 else float(np.float_power(base, exponent)),
}
_PREDICATES: dict[str, Callable[[float, float], object]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "and": lambda left, right: left and right,
    "or": lambda left, right: left or right,
}
# By name and argument count.
_SCALAR_FUNCTIONS: dict[tuple[str, int], Callable[..., float]] = {
    ("-", 1): operator.neg,
    ("abs", 1): abs,
    ("round", 1): _round_scalar,
    ("round", 2): _round_scalar,
    ("min", 2): lambda a, b: a if a < b else b if b < a else float(np.minimum(a, b)),
    ("max", 2): lambda a, b: a if a > b else b if b > a else float(np.maximum(a, b)),
}


def compile_expression(tree: ExpressionTree) -> CompiledExpression:
    """Return a function that evaluates `tree` eagerly, from left to right. It needs `np.errstate`."""
    if isinstance(tree, Name):
        return operator.methodcaller("get_value", tree.name)
    if isinstance(tree, Call):
        return _compile_call(tree, [compile_expression(argument) for argument in tree.arguments])
    if not isinstance(tree, Chain):
        return lambda _: tree
    first, *operands = map(compile_expression, tree.operands)
    if len(operands) == 1:
        return _compile_binary(tree.operators[0], first, operands[0])
    if tree.operators[0] in COMPARISONS:
        return lambda environment: _unwrap_scalar(
            evaluate_chain(tree.operators, (operand(environment) for operand in (first, *operands)))
        )
    steps = list(zip(map(_get_operator, tree.operators), operands, strict=True))

    def evaluate_steps(environment: Environment) -> Value:
        result = first(environment)
        for apply, operand in steps:
            result = apply(result, operand(environment))
        return result

    return evaluate_steps


def _compile_binary(symbol: str, left: CompiledExpression, right: CompiledExpression) -> CompiledExpression:
    apply = _get_operator(symbol)
    return lambda environment: apply(left(environment), right(environment))


def _get_operator(symbol: str) -> Callable[[Value, Value], Value]:
    general = OPERATORS[symbol]
    if symbol in _ARITHMETIC:
        return partial(_apply_arithmetic, _ARITHMETIC[symbol], general)
    if symbol in _PREDICATES:
        return partial(_apply_predicate, _PREDICATES[symbol], general)
    return lambda left, right: _unwrap_scalar(general(left, right))


def _apply_arithmetic(
    scalar: Callable[[float, float], float], general: Callable[..., Value], left: Value, right: Value
) -> Value:
    # A right operand of 0 takes the general operation, because Python raises on a division by it.
    if type(left) is float and type(right) is float and right:
        return scalar(left, right)
    return _unwrap_scalar(general(left, right))


def _apply_predicate(
    scalar: Callable[[float, float], object], general: Callable[..., Value], left: Value, right: Value
) -> Value:
    if type(left) is float and type(right) is float and not math.isnan(left + right):
        return 1.0 if scalar(left, right) else 0.0
    return _unwrap_scalar(general(left, right))


def _compile_call(call: Call, arguments: Sequence[CompiledExpression]) -> CompiledExpression:
    def evaluate_call(environment: Environment) -> Value:
        function = environment.resolve_function(call)
        return _unwrap_scalar(function(*[argument(environment) for argument in arguments]))

    def evaluate_where(environment: Environment) -> Value:
        condition, if_true, if_false = [argument(environment) for argument in arguments]
        is_scalar = type(condition) is float and not math.isnan(condition)
        if is_scalar and type(if_true) in (float, str) and type(if_false) in (float, str):
            return if_true if condition else if_false
        return _unwrap_scalar(environment.resolve_function(call)(condition, if_true, if_false))

    if call.function == "where" and len(arguments) == 3:
        return evaluate_where
    if (scalar := _SCALAR_FUNCTIONS.get((call.function, len(arguments)))) is None:
        return evaluate_call

    def evaluate_scalar_call(environment: Environment) -> Value:
        values = [argument(environment) for argument in arguments]
        if type(values[0]) is float and type(values[-1]) is float:
            try:
                return scalar(*values)
            except (ArithmeticError, ValueError):
                pass  # NumPy gives infinity or NaN instead.
        return _unwrap_scalar(environment.resolve_function(call)(*values))

    return evaluate_scalar_call


def _unwrap_scalar(value: Value) -> Value:
    is_numpy_scalar = isinstance(value, np.generic) or (isinstance(value, np.ndarray) and not value.ndim)
    return float(value) if is_numpy_scalar else value
