"""Reads a network file and validates its probability tables.

pgmpy's readers are unsuitable: they treat a missing row as zeros, keep the last of duplicate rows, and
report errors without the variable's name.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from datagen.attgens.probabilities import normalise
from datagen.errors import DatagenError, Diagnostics, format_suggestion, truncate_text
from datagen.models.bayesnet.parsing import (
    Declaration,
    Definition,
    locate_variable_errors,
    parse_bif,
    parse_xmlbif,
)
from datagen.models.bayesnet.variable import Variable
from datagen.spec import limits, literals, values


def read_network(path: Path) -> list[Variable]:
    try:
        with path.open("rb") as file:
            content = file.read(limits.SPEC_BYTES.maximum + 1)
    except OSError as error:
        raise DatagenError(
            f"cannot read {path}: {error.strerror}; the path is relative to the spec"
        ) from error
    limits.SPEC_BYTES.check(len(content))
    diagnostics = Diagnostics()
    # The stripped bytes are whitespace, and the byte-order marks and padding of UTF-8 and UTF-16.
    is_xml = content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
    parse = parse_xmlbif if is_xml else parse_bif
    blocks = list(parse(content, path, diagnostics))
    diagnostics.raise_if_any()
    states: dict[str, tuple[str, ...]] = {}
    variables: dict[str, Variable | None] = {}
    declarations = [block for block in blocks if isinstance(block, Declaration)]
    if not declarations:
        raise DatagenError("this file declares no variable; give a network in BIF or XMLBIF")
    for declaration in declarations:
        with diagnostics.collect(), locate_variable_errors(declaration.name, declaration.location):
            if declaration.name in states:
                raise DatagenError("it is declared twice; remove one")
            states[declaration.name] = values.parse_labels(literals.join_list(declaration.states))
    diagnostics.raise_if_any()
    for definition in (block for block in blocks if isinstance(block, Definition)):
        with diagnostics.collect(), locate_variable_errors(definition.name, definition.location):
            if definition.name in variables:
                raise DatagenError("it has two tables; remove one")
            variables[definition.name] = None
            variables[definition.name] = _build_variable(definition, states)
    for declaration in declarations:
        if declaration.name not in variables:
            diagnostics.add(
                f"variable '{truncate_text(declaration.name)}' has no probabilities; add them",
                declaration.location,
            )
    diagnostics.raise_if_any()
    return [variable for name in states if (variable := variables[name])]


def _build_variable(definition: Definition, states: Mapping[str, tuple[str, ...]]) -> Variable:
    for name in (definition.name, *definition.parents):
        if name not in states:
            raise DatagenError(f"'{truncate_text(name)}' is not declared; {format_suggestion(name, states)}")
    if len(set(definition.parents)) < len(definition.parents):
        raise DatagenError("a parent is listed twice; remove one")
    variable_states, parent_states = (
        states[definition.name],
        [states[parent] for parent in definition.parents],
    )
    combination_count = min(math.prod(map(len, parent_states)), 10**18)
    limits.ELEMENTS.check(combination_count)
    limits.TABLE_CELLS.check(combination_count * len(variable_states))
    combinations = list(product(*parent_states))
    numbers_by_key: dict[str | tuple[str, ...], Sequence[str]] = {}
    for key, numbers in definition.rows:
        rows = {key: numbers}
        if key in ("table", "rows"):
            state_count = len(variable_states)
            if len(numbers) != state_count * combination_count:
                raise DatagenError(
                    f"its table has {len(numbers)} numbers; it needs {state_count * combination_count}"
                )
            rows = {
                combination: numbers[index::combination_count]
                if key == "table"
                else numbers[index * state_count : (index + 1) * state_count]
                for index, combination in enumerate(combinations)
            }
        elif key != "default":
            _check_states(key, definition.parents, parent_states)
        for duplicate in (row_key for row_key in rows if row_key in numbers_by_key):
            raise DatagenError(f"{_describe_row(duplicate)} is given twice; remove one")
        numbers_by_key |= rows
    table = [
        _parse_probabilities(
            combination, numbers_by_key.get(combination, numbers_by_key.get("default")), len(variable_states)
        )
        for combination in combinations
    ]
    return Variable(definition.name, variable_states, tuple(definition.parents), np.array(table))


def _check_states(
    key: Sequence[str], parents: Sequence[str], parent_states: Sequence[tuple[str, ...]]
) -> None:
    if len(key) != len(parents):
        raise DatagenError(
            f"{_describe_row(key)} names {len(key)} states for {len(parents)} parents; give one each"
        )
    for state, parent, valid_states in zip(key, parents, parent_states, strict=True):
        if state not in valid_states:
            raise DatagenError(
                f"its parent {parent} has no state '{truncate_text(state)}'; "
                f"{format_suggestion(state, valid_states)}"
            )


def _describe_row(key: Sequence[str]) -> str:
    return "the default" if isinstance(key, str) else f"the row ({', '.join(key)})" if key else "its table"


def _parse_probabilities(
    key: tuple[str, ...], numbers: Sequence[str] | None, state_count: int
) -> list[float]:
    if numbers is None:
        raise DatagenError(f"{_describe_row(key)} is missing; add it")
    if len(numbers) != state_count:
        raise DatagenError(
            f"{_describe_row(key)} has {len(numbers)} numbers for {state_count} states; give one for each"
        )
    for number in numbers:
        if not literals.NUMBER.fullmatch(number) or not 0 <= float(number) <= 1.005:
            raise DatagenError(
                f"{_describe_row(key)} has '{truncate_text(number)}'; write a number from 0 to 1"
            )
    probabilities = list(map(float, numbers))
    try:
        normalise(probabilities)
    except DatagenError as error:
        raise DatagenError(f"in {_describe_row(key)}, {error}") from None
    return probabilities
