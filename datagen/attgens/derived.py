"""Deterministic attributes: `constant`, `formula` and `discretize`."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from datagen.attgens.context import AttgenType, CompileContext, Labels
from datagen.attgens.families.truncation import round_values
from datagen.attgens.generator import AttributeGenerator, DeterministicGenerator
from datagen.attgens.linear import LINEAR
from datagen.attgens.lookup import count_below
from datagen.attgens.nominal import VALUES, Categorical, get_label_indices, resolve_labels
from datagen.attgens.probabilities import TableProbabilities
from datagen.attgens.rows import RowBatch, RowValue, create_empty_rows, evaluate_row_value
from datagen.errors import DatagenError
from datagen.spec import values
from datagen.spec.declarations import Field
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node
from datagen.spec.operations import NominalValues
from datagen.spec.syntax import ExpressionTree, Name, parse_expression
from datagen.table import Array, get_code_dtype

VALUE = Field(
    "value", str, "A number or an expression; or a label, if it is neither or `values` apply.", required=True
)
EXPR = Field(
    "expr", values.parse_row_expression, "An expression over other attributes and `row`.", required=True
)
PARENT = Field("parent", values.parse_name_patterns, "The numeric attribute.", required=True)
CUTS = Field("cuts", values.parse_ascending, "`35;60` makes (-inf,35], (35,60] and (60,inf).", required=True)


@dataclass(frozen=True, eq=False)
class Constant(DeterministicGenerator):
    value: float = 0.0
    is_fixed = True

    def get_atoms(self) -> Array:
        return np.array([self.value])


def _create_numeric_generator(
    row_value: RowValue, node: Node, source: Field[ExpressionTree] | Field[str], context: CompileContext
) -> DeterministicGenerator:
    bounds_message = "it lies outside min and max, and a deterministic value cannot be truncated; change it"

    def compute(rows: RowBatch) -> Array:
        numbers = round_values(
            np.broadcast_to(evaluate_row_value(row_value, rows), rows.size) + 0.0, context.decimals
        )
        bound_masks = [numbers >= evaluate_row_value(low, rows) for low in context.lower_bounds] + [
            numbers <= evaluate_row_value(high, rows) for high in context.upper_bounds
        ]
        for is_valid in bound_masks:
            rows.require(
                is_valid,
                lambda i: f"{source.format_attribute(node)} is {format_value(numbers[i])}: {bounds_message}",
                node.location,
            )
        return np.asarray(numbers)

    if callable(row_value) or any(map(callable, context.lower_bounds + context.upper_bounds)):
        return DeterministicGenerator(compute, is_integer=context.decimals == 0)
    value = float(round_values(row_value, context.decimals))
    if any(value < evaluate_row_value(low, create_empty_rows()) for low in context.lower_bounds) or any(
        value > evaluate_row_value(high, create_empty_rows()) for high in context.upper_bounds
    ):
        raise source.create_error(node, bounds_message)
    return Constant(compute, is_integer=value.is_integer(), value=value)


def _compile_constant(node: Node, context: CompileContext) -> AttributeGenerator:
    text = VALUE.read(node).strip()
    declared_labels = VALUES.read_optional(node) or context.labels
    if declared_labels is None and _is_numeric(text, context):
        with VALUE.locate_errors(node):
            tree = parse_expression(text)
        return _create_numeric_generator(context.compile_number(node, VALUE, tree=tree), node, VALUE, context)
    labels, _ = resolve_labels(declared_labels or (text,), node, context)
    # As a table, so that it fuses with fixedprob siblings.
    probabilities = np.zeros(len(labels))
    probabilities[get_label_indices(labels, [text], node)] = 1
    return Categorical(TableProbabilities(probabilities), labels)


def _is_numeric(text: str, context: CompileContext) -> bool:
    """Return whether `text` is intended as a number. A malformed one (1,5 or NaN) is not a label."""
    if re.fullmatch(r"[+-]?([\d.,]+|nan|inf|infinity)", text, re.IGNORECASE):
        return True
    try:
        tree = parse_expression(text)
    except DatagenError:
        return False
    if isinstance(tree, Name):
        return tree.name != context.column and tree.name in (*context.symbols.hidden_by_name, "row", "pi")
    # Words joined by a hyphen or a slash parse as arithmetic too.
    words = re.findall(r"[^\W\d]\w*", text)
    return not re.fullmatch(r"[^\W\d]\w*([-/]\w+)+", text) or all(
        word in context.symbols.hidden_by_name for word in words
    )


def _compile_formula(node: Node, context: CompileContext) -> DeterministicGenerator:
    declared_labels = VALUES.read_optional(node) or context.labels
    if declared_labels is None:
        expression = context.bind_expression(node, EXPR)
        if expression.is_arithmetic or not isinstance(expression(create_empty_rows()), NominalValues | str):
            return _create_numeric_generator(context.compile_number(node, EXPR), node, EXPR, context)
    return compile_nominal_formula(node, context, declared_labels)


def compile_nominal_formula(
    node: Node, context: CompileContext, declared_labels: Labels | None, hint: str = ""
) -> DeterministicGenerator:
    """Compile an `expr` that returns labels, or 0-based indices into `declared_labels`."""
    expression = context.bind_expression(node, EXPR)
    empty_result = expression(create_empty_rows())
    gives_labels = isinstance(empty_result, NominalValues | str)
    result_labels = (
        empty_result.labels
        if isinstance(empty_result, NominalValues)
        else (empty_result,)
        if gives_labels
        else declared_labels or ()
    )
    labels, indices = resolve_labels(declared_labels or result_labels, node, context)
    if gives_labels:
        indices = get_label_indices(labels, result_labels, node)
    codes = np.array(indices, get_code_dtype(len(labels)))
    label_index: RowValue = 0.0
    if isinstance(empty_result, NominalValues):
        label_index = lambda rows: expression(rows).codes  # noqa: E731
    elif not gives_labels:
        max_index = len(codes) - 1
        domain = values.Domain(
            lambda x: (x >= 0) & (x <= max_index) & (x % 1 == 0), f"an integer from 0 to {max_index}{hint}"
        )
        label_index = context.compile_number(node, EXPR, domain)
    return DeterministicGenerator(
        lambda rows: codes.take(
            np.broadcast_to(evaluate_row_value(label_index, rows), rows.size).astype(np.intp)
        ),
        labels,
    )


def _compile_discretize(node: Node, context: CompileContext) -> DeterministicGenerator:
    cuts = CUTS.read(node)
    edges = pairwise(["-inf", *map(format_value, cuts), "inf"])
    interval_labels = (
        VALUES.read_optional(node)
        or context.labels
        or [f"({low},{high}{')' if high == 'inf' else ']'}" for low, high in edges]
    )
    if len(interval_labels) != len(cuts) + 1:
        raise CUTS.create_error(
            node,
            f"this makes {len(cuts) + 1} intervals, for {len(interval_labels)} values; give one for each",
        )
    labels, indices = resolve_labels(interval_labels, node, context)
    parents = context.add_parents(context.resolve_attributes(node, PARENT))
    if list(parents.values()) != [None]:
        raise PARENT.create_error(node, "name one numeric attribute")
    (parent,) = parents
    codes = np.array(indices, get_code_dtype(len(labels)))
    return DeterministicGenerator(lambda rows: codes.take(count_below(cuts, rows[parent])), labels)


TYPES = (
    AttgenType(
        "constant",
        "Always the same number or label. In a `combi` it is a point mass.",
        (VALUE, VALUES),
        '<attgen type="constant" value="0"/>',
        compile=_compile_constant,
    ),
    AttgenType(
        "formula",
        "A function of other attributes. With `values`, it returns a label or a label's index from 0.",
        (EXPR, VALUES),
        '<attgen type="formula" expr="sqrt(1 + x ** 2)"/>',
        compile=_compile_formula,
    ),
    AttgenType(
        "discretize",
        "A numeric attribute as a nominal one. Without `values`, the intervals are the labels.",
        (PARENT, CUTS, VALUES),
        '<attgen type="discretize" parent="x" cuts="-1;1" values="low;middle;high"/>',
        compile=_compile_discretize,
    ),
    LINEAR,
)
