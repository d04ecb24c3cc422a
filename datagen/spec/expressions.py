"""Evaluation and rewriting of expression trees."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.plugins import PLUGIN_HINT
from datagen.spec.operations import (
    FUNCTIONS,
    OPERATORS,
    PREFIX_OPERATORS,
    REDUCTIONS,
    Function,
    Value,
    logical_and,
)
from datagen.spec.syntax import COMPARISONS, Call, Chain, ExpressionTree, Name

_FLOAT64 = np.dtype(np.float64)
# These equal `OPERATORS` on operands that need no conversion.
_UFUNCS: dict[str, Callable[[Value, Value], Value]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
}
_ARITHMETIC_CALLS = {("-", 1), ("exp", 1), ("log", 1), ("sigmoid", 1), ("min", 2), ("max", 2)}


def evaluate(
    tree: ExpressionTree, lookup: Callable[[str], Value], functions: Mapping[str, Function] = FUNCTIONS
) -> Value:
    """Return the value of `tree`; `lookup` returns the value of a name."""
    return evaluate_guarded(_evaluate_tree, lookup, functions, tree)


def evaluate_guarded(compute: Callable[..., Value], *arguments: object) -> Value:
    """Return `compute(*arguments)` without floating-point warnings; unequal lists raise `DatagenError`."""
    try:
        with np.errstate(all="ignore"):
            return compute(*arguments)
    except ValueError as error:
        if isinstance(error, DatagenError) or "broadcast" not in str(error):
            raise
        raise DatagenError("these lists differ in length; give them the same number of items") from error


def _evaluate_tree(
    lookup: Callable[[str], Value], functions: Mapping[str, Function], tree: ExpressionTree
) -> Value:
    if isinstance(tree, float):
        return tree
    if isinstance(tree, Name):
        return lookup(tree.name)
    if isinstance(tree, Chain):
        return evaluate_chain(
            tree.operators, (_evaluate_tree(lookup, functions, subtree) for subtree in tree.operands)
        )
    if isinstance(tree, Call):
        return resolve_function(tree, functions)(
            *[_evaluate_tree(lookup, functions, subtree) for subtree in tree.arguments]
        )
    return tree


def evaluate_chain(operators: Sequence[str], operands: Iterator[Value]) -> Value:
    if operators[0] in COMPARISONS:
        values = list(operands)
        return reduce(
            logical_and,
            (OPERATORS[operator](*values[index : index + 2]) for index, operator in enumerate(operators)),
        )
    result = next(operands)
    for operator, operand in zip(operators, operands, strict=True):
        is_direct = operator in _UFUNCS and _is_float(result) and _is_float(operand)
        result = (_UFUNCS if is_direct else OPERATORS)[operator](result, operand)
    return result


def _is_float(value: Value) -> bool:
    return type(value) is float or (type(value) is np.ndarray and value.dtype is _FLOAT64)


def collect_arithmetic_names(tree: ExpressionTree, names: list[str]) -> bool:
    """Append the names in `tree` to `names`. Return False, early, unless it is plain arithmetic."""
    if isinstance(tree, float):
        return True
    if isinstance(tree, Name):
        names.append(tree.name)
        return True
    if isinstance(tree, Chain) and tree.operators[0] in _UFUNCS:
        subtrees = tree.operands
    elif isinstance(tree, Call) and (tree.function, len(tree.arguments)) in _ARITHMETIC_CALLS:
        subtrees = tree.arguments
    else:
        return False
    return all(collect_arithmetic_names(subtree, names) for subtree in subtrees)


def resolve_function(
    call: Call, functions: Mapping[str, Function], other_names: Iterable[str] = ()
) -> Callable[..., Value]:
    """Return the function that `call` names. An error suggests from `functions` and `other_names`."""
    name = call.function
    if (function := functions.get(name)) is None:
        if name in PREFIX_OPERATORS:
            return PREFIX_OPERATORS[name]
        hint = f"{format_suggestion(name, [*functions, *other_names])}; {PLUGIN_HINT}"
        if name in ("uniform", "loguniform", "randint", "choice", "dirichlet"):
            hint = f"write ${{{name}(...)}} for one draw, or use an <attgen> for a draw in each row"
        raise DatagenError(f"there is no function '{truncate_text(name)}' here; {hint}")
    if not function.min_arguments <= len(call.arguments) <= function.max_arguments:
        raise DatagenError(f"{name}() cannot take {len(call.arguments)} arguments; it returns {function.doc}")
    return function.apply


def substitute_names(
    tree: ExpressionTree,
    resolve_name: Callable[[str], ExpressionTree],
    match_pattern: Callable[[str], Sequence[str]],
) -> ExpressionTree:
    """Return `tree` with its names mapped by `resolve_name`.

    A string argument of `min`, `max` or `sum` is first expanded to names by `match_pattern`.
    """

    def visit(tree: ExpressionTree) -> ExpressionTree:
        if isinstance(tree, Name):
            return resolve_name(tree.name)
        if isinstance(tree, Chain):
            return Chain(tree.operators, tuple(map(visit, tree.operands)))
        if not isinstance(tree, Call):
            return tree
        arguments: list[ExpressionTree] = []
        for argument in tree.arguments:
            if tree.function in REDUCTIONS and isinstance(argument, str):
                arguments += map(resolve_name, match_pattern(argument))
            else:
                arguments.append(visit(argument))
        return Call(tree.function, tuple(arguments))

    return visit(tree)
