"""Composite concepts: a weighted sum of children, a child per region, or a drift between children."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from datagen.attgens.branching import Mixture
from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.probabilities import RowProbabilities, sum_in_order
from datagen.attgens.rows import ROW, RowBatch
from datagen.models.concepts.outcomes import read_offsets
from datagen.models.concepts.protocol import COMPLEXITY, ConceptFunction, ConceptType
from datagen.spec import values
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node
from datagen.table import Array

MODE = Field(
    "mode",
    values.Choice(("blend", "region", "drift")),
    "Default: `drift` with `at`, `region` with `where` on a child, else "
    "`blend`. Regions are random unless declared.",
)
AT = Field(
    "at", values.parse_ascending, "Drift: the row at which each later child starts. Default: evenly spaced."
)
WIDTH = Field(
    "width",
    values.create_list_parser(values.NON_NEGATIVE),
    "Drift: the number of rows in each transition, centred on `at`.",
    "1",
)
WHERE = Field(
    "where",
    values.parse_row_expression,
    "In a `combi`: this child's region. The last child has the remaining rows.",
)
WEIGHT = Field("weight", values.FINITE, "In a blended `combi`: multiplies this child's scores.", "1")


def get_mode(node: Node) -> str:
    has_drift_fields = any(name in node.attrs for name in (AT.name, WIDTH.name))
    child_fields = {name for child in node.children for name in child.attrs}
    mode = MODE.read_optional(node) or (
        "drift" if has_drift_fields else "region" if WHERE.name in child_fields else "blend"
    )
    for implied_mode, is_implied in (
        ("drift", has_drift_fields),
        ("region", WHERE.name in child_fields),
        ("blend", WEIGHT.name in child_fields),
    ):
        if is_implied and mode != implied_mode:
            raise node.create_error(
                f"this combi is both a {mode} and a {implied_mode}; use only one of at, where and weight"
            )
    return mode


def get_stationary_mode(node: Node) -> str:
    """Return the mode of a `combi` in a position where drift is invalid: `blend` or `region`."""
    if (mode := get_mode(node)) == "drift":
        raise node.create_error(
            "drift cannot be nested in a blend or region; make the drift the outermost combi"
        )
    return mode


def compile_region_conditions(node: Node, context: CompileContext) -> list[Callable[[RowBatch], Array]]:
    *children, last = node.children
    if WHERE.name in last.attrs:
        raise WHERE.create_error(last, "the last child covers the remaining rows; remove its where")
    return [context.compile_condition(child, WHERE) for child in children]


def _compile_combi(
    compile_child: Callable[[Node, Labels | None, CompileContext], ConceptFunction],
    node: Node,
    labels: Labels | None,
    context: CompileContext,
) -> ConceptFunction:
    mode = get_stationary_mode(node)
    weights = [WEIGHT.read(child) for child in node.children]
    functions = [
        compile_child(child, labels, context if weight else context.fork())
        for child, weight in zip(node.children, weights, strict=True)
    ]
    offsets = [read_offsets(child, labels)[:, None] for child in node.children]
    description = {"mode": mode, "children": [function.description for function in functions]}
    if mode == "blend":
        terms = [term for term in zip(weights, functions, offsets, strict=True) if term[0]]
        if not terms:
            raise node.create_error("every weight is 0; give a child a non-zero weight")
        return ConceptFunction(
            lambda rows: sum_in_order(
                [weight * (function.compute_scores(rows) + offset) for weight, function, offset in terms]
            ),
            description,
        )
    conditions = compile_region_conditions(node, context)

    def compute_scores(rows: RowBatch) -> Array:
        scores = np.empty((len(offsets[0]), rows.size))
        remaining = np.arange(rows.size)
        for index, (function, offset) in enumerate(zip(functions, offsets, strict=True)):
            mask = (
                conditions[index](rows.select(remaining))
                if index < len(conditions)
                else np.ones(len(remaining), bool)
            )
            scores[:, remaining[mask]] = function.compute_scores(rows.select(remaining[mask])) + offset
            remaining = remaining[~mask]
        return scores

    return ConceptFunction(compute_scores, description)


def read_transitions(node: Node) -> list[tuple[float, float]]:
    """Return the centre row and the width of each transition of a drift."""
    centres, widths = AT.read(node).tolist(), WIDTH.read(node)
    if len(centres) != len(node.children) - 1:
        raise AT.create_error(
            node, f"{len(node.children)} children need {len(node.children) - 1} transitions; list that many"
        )
    if len(widths) not in (1, len(centres)):
        raise WIDTH.create_error(
            node, f"there are {len(centres)} transitions; give one width for all, or one for each"
        )
    transitions = list(zip(centres, widths * len(centres), strict=False))
    if any(
        row + width / 2 > next_row - next_width / 2
        for (row, width), (next_row, next_width) in pairwise(transitions)
    ):
        raise WIDTH.create_error(node, "two transitions overlap; narrow them, or move them apart")
    return transitions


def create_drift_mixture(
    node: Node, children: Sequence[AttributeGenerator], depth: int
) -> AttributeGenerator:
    """Return a mixture of `children` whose weights change linearly during each transition."""
    transitions = read_transitions(node)

    def compute_weights(rows: RowBatch) -> Array:
        progress = [
            np.clip((rows[ROW] + 0.5 - row) / max(width, 1e-9) + 0.5, 0, 1) for row, width in transitions
        ]
        return np.maximum(-np.diff([np.ones(rows.size), *progress, np.zeros(rows.size)], axis=0), 0)

    return Mixture(RowProbabilities(compute_weights), children, depth)


def create_concept_type(
    compile_child: Callable[[Node, Labels | None, CompileContext], ConceptFunction],
) -> ConceptType:
    return ConceptType(
        "combi",
        "Child concepts, by default a random linear one and a random tree: their scores added (`blend`), "
        "one for each `region`, or one after another (`drift`). Children inherit its inputs and classes. "
        "Under drift, each child meets the declared outcomes, and may declare its own.",
        (MODE, AT, WIDTH, COMPLEXITY),
        '<concept type="combi" at="500" width="100">\n  <concept '
        'type="linear"/>\n  <concept type="rbf"/>\n</concept>',
        ("concept",),
        compile=lambda node, labels, context: _compile_combi(compile_child, node, labels, context),
    )
