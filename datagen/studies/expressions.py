"""Evaluate filters, measures and regression terms, which are expressions over the variables of runs."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from datagen.errors import DatagenError, truncate_text
from datagen.spec.expressions import evaluate
from datagen.spec.operations import NominalValues, Value, to_boolean
from datagen.spec.syntax import Name, parse_expression

Lookup = Callable[[str], "pd.Series[Any]"]
_QUOTED_OR_DOTTED_NAME = re.compile(
    r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`)|\b[^\W\d]\w*(?:\.\w+)+"""
)


def format_level(value: object) -> str:
    """Return `value` as the name of a factor level."""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def evaluate_expression(text: str, lookup: Lookup, index: "pd.Index[Any]", role: str) -> "pd.Series[Any]":
    """Return the value of the expression `text` for each row of `index`; `role` names it in an error.

    Example: `evaluate_expression("1 - accuracy", table.__getitem__, table.index, "measure")`.
    """
    seen_labels: set[str] = set()

    def get_variable(name: str) -> Value:
        try:
            values = lookup(name)
        except DatagenError as error:
            if name in seen_labels:
                raise DatagenError(f"{name} is a label; put it in quotes, as '{name}'") from error
            raise
        if pd.api.types.is_numeric_dtype(values) or values.isna().all():
            return values.astype(float).to_numpy()
        codes, labels = pd.factorize(values.map(format_level, na_action="ignore"))
        seen_labels.update(labels)
        return NominalValues(codes, tuple(labels), name)

    try:
        tree = parse_expression(_QUOTED_OR_DOTTED_NAME.sub(lambda match: match[1] or f"`{match[0]}`", text))
        if isinstance(tree, Name) and role == "term":
            return lookup(tree.name)
        result = evaluate(tree, get_variable)
        if role == "where":
            result = to_boolean(result)
        if isinstance(result, NominalValues | str | list | tuple) or np.size(result) not in (1, len(index)):
            raise DatagenError("this must give one number for each run; compare a label with ==")
    except DatagenError as error:
        raise DatagenError(f'{role} "{truncate_text(text)}": {error}') from error
    return pd.Series(np.broadcast_to(np.asarray(result, float), len(index)), index)


def evaluate_measure(
    text: str, lookup: Lookup, index: "pd.Index[Any]", get_direction: Callable[[str], bool | None]
) -> tuple["pd.Series[float]", bool | None, Mapping[str, "pd.Series[Any]"]]:
    """Return the finite values of the expression `text`, whether it is maximised, and its variables.

    It is maximised if it never falls when one of its measures improves, and minimised if it never rises.
    `get_direction` returns whether a variable is maximised, or None if it has no direction.
    """
    variables: dict[str, pd.Series[Any]] = {}
    values = evaluate_expression(
        text, lambda name: variables.setdefault(name, lookup(name)), index, "measure"
    )
    signs: set[float] = set()
    for name, variable in variables.items():
        if (maximize := get_direction(name)) is not None:
            step = 1e-6 * (1 + variable.astype(float).abs()) * (1 if maximize else -1)
            improved = variables | {name: variable + step}
            changes = evaluate_expression(text, improved.__getitem__, index, "measure") - values
            signs.update(np.sign(changes[changes != 0].dropna()).unique())
    return values.where(np.isfinite(values)), signs == {1} if len(signs) == 1 else None, variables
