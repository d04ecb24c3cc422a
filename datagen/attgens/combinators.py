"""The `<attgen>` types that have children: `combi` and `transition`."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from datagen.attgens.branching import Mixture, create_switch
from datagen.attgens.context import AttgenType, CompileContext, Labels, compile_all, compile_both
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.lookup import count_below
from datagen.attgens.nominal import VALUES, get_label_indices, resolve_labels
from datagen.attgens.numeric import MAX, MIN, add_bounds
from datagen.attgens.probabilities import Probabilities, create_probabilities
from datagen.attgens.rows import RowBatch
from datagen.errors import add_location, format_list
from datagen.spec import limits, values
from datagen.spec.declarations import Field, format_element
from datagen.spec.nodes import Node
from datagen.table import Array, get_code_dtype

CompileFunction = Callable[[Node, CompileContext], AttributeGenerator]

PROBABILITY = Field(
    "probability", values.parse_row_expression, "In a `combi`: this child's probability. Default: equal."
)
WEIGHT = Field(
    "weight", values.parse_row_expression, "In a `combi`, instead of `probability`: a non-negative weight."
)
WHEN = Field(
    "when",
    values.parse_labels,
    "In a `transition` with one nominal parent: the labels that select this child.",
)
PARENT = Field(
    "parent", values.parse_name_patterns, "The parents. With several, the last varies fastest.", required=True
)
CUTS = Field(
    "cuts",
    values.parse_ascending,
    "Splits each numeric parent: `35;60` makes (-inf,35], (35,60] and (60,inf).",
)


def _compile_children(
    node: Node, context: CompileContext, compile_child: CompileFunction, forbidden_fields: tuple[str, ...]
) -> list[AttributeGenerator]:
    if not node.children:
        raise node.create_error(f"{format_element(node)} is empty; put an <attgen> in it for each branch")
    declared_labels = VALUES.read_optional(node)
    child_context = replace(add_bounds(node, context), depth=context.depth + 1)
    children = node.children
    if declared_labels and context.labels:
        # The children default to this node's labels, but return codes into the enclosing attgen's labels.
        resolve_labels(declared_labels, node, context)
        children = tuple(_with_default_values(child, node, declared_labels) for child in children)
    elif declared_labels:
        child_context = replace(child_context, labels=declared_labels)

    def compile_branch(child: Node, child_context: CompileContext) -> AttributeGenerator:
        for name in forbidden_fields:
            if name in child.attrs:
                raise child.create_error(
                    f'{name}="{child.attrs[name]}" is not valid inside {format_element(node)}; remove it'
                )
        return compile_child(child, child_context)

    limits.TABLE_CELLS.check(len(children) * len(child_context.labels or ()), node.location)
    generators = compile_all(partial(compile_branch, child, child_context) for child in children)
    for child, generator in zip(children, generators, strict=True):
        if (generator.labels is None) != (generators[0].labels is None):
            value_types = ("numeric", "nominal") if generator.labels is None else ("nominal", "numeric")
            raise child.create_error(
                f"{format_element(child)} is {value_types[0]}, "
                f"but its first sibling is {value_types[1]}; do not mix the two"
            )
    if all(generator.labels == generators[0].labels for generator in generators):
        return generators
    union = tuple(dict.fromkeys(label for generator in generators for label in generator.labels or ()))
    limits.TABLE_CELLS.check(len(children) * len(union), node.location)
    labelled_children = (
        child.with_attrs(values=generator.labels)
        for child, generator in zip(children, generators, strict=True)
    )
    return [compile_child(child, replace(child_context, labels=union)) for child in labelled_children]


def _with_default_values(child: Node, parent: Node, labels: Labels) -> Node:
    get_label_indices(labels, VALUES.read_optional(child) or (), child)
    return child if VALUES.name in child.attrs else child.with_attrs(values=parent.attrs[VALUES.name])


def _compile_probabilities(node: Node, context: CompileContext) -> Probabilities:
    source = WEIGHT if any(WEIGHT.name in child.attrs for child in node.children) else PROBABILITY
    if not any(source.name in child.attrs for child in node.children):
        return create_probabilities([1.0] * max(len(node.children), 1), True, node.location)
    for child in node.children:
        if source is WEIGHT and PROBABILITY.name in child.attrs:
            raise PROBABILITY.create_error(child, "a weight is given too; use only one of the two in a combi")
    row_values = compile_all(
        partial(context.compile_number, child, source, values.NON_NEGATIVE) for child in node.children
    )
    with add_location(node.location, f"in {format_element(node)}, "):
        return create_probabilities(row_values, source is WEIGHT, node.location)


def _compile_combi(compile_child: CompileFunction, node: Node, context: CompileContext) -> AttributeGenerator:
    children, probabilities = compile_both(
        partial(_compile_children, node, context, compile_child, (WHEN.name,)),
        partial(_compile_probabilities, node, context),
    )
    return Mixture(probabilities, children, context.depth)


def _compile_branch_selector(node: Node, context: CompileContext) -> Callable[[RowBatch], Array]:
    parents = context.add_parents(context.resolve_attributes(node, PARENT))
    cuts = CUTS.read_optional(node)
    numeric_parents = [name for name, labels in parents.items() if labels is None]
    if cuts is None and numeric_parents:
        raise PARENT.create_error(
            node, f'{numeric_parents[0]} is numeric; add cuts="..." to split it into intervals'
        )
    if cuts is not None and not numeric_parents:
        raise CUTS.create_error(node, "no parent is numeric; remove cuts")
    edges = np.empty(0) if cuts is None else cuts
    sizes = {name: len(labels) if labels else len(edges) + 1 for name, labels in parents.items()}
    if any(WHEN.name in child.attrs for child in node.children):
        return _compile_label_selector(node, parents)
    if (count := math.prod(sizes.values())) != len(node.children):
        limits.TABLE_CELLS.check(min(count, 10**18), node.location)
        raise PARENT.create_error(
            node, f"this has {count:,} values, but there are {len(node.children)} children; give one each"
        )

    def select_branch(rows: RowBatch) -> Array:
        combined: Array = np.zeros(rows.size, get_code_dtype(count + 1))
        for name, size in sizes.items():
            combined *= size
            combined += rows[name] if parents[name] else count_below(edges, rows[name])
        return combined.astype(np.intp)

    return select_branch


def _compile_label_selector(node: Node, parents: dict[str, Labels | None]) -> Callable[[RowBatch], Array]:
    (parent, labels), *other_parents = parents.items()
    if other_parents or labels is None:
        raise PARENT.create_error(
            node, "'when' needs one nominal parent; list the children in order, or nest transitions"
        )
    child_by_code = np.full(len(labels), -1)
    for child_index, child in enumerate(node.children):
        for code in get_label_indices(labels, WHEN.read(child), child):
            if child_by_code[code] >= 0:
                raise WHEN.create_error(child, f"an earlier child already takes '{labels[code]}'; remove one")
            child_by_code[code] = child_index
    if unassigned := [labels[code] for code in np.flatnonzero(child_by_code < 0)]:
        raise PARENT.create_error(
            node, f"no child takes {format_list(unassigned)}; add that to a child's 'when'"
        )
    return lambda rows: child_by_code.take(rows[parent])


def _compile_transition(
    compile_child: CompileFunction, node: Node, context: CompileContext
) -> AttributeGenerator:
    forbidden_fields = (PROBABILITY.name, WEIGHT.name)
    children, branch = compile_both(
        partial(_compile_children, node, context, compile_child, forbidden_fields),
        partial(_compile_branch_selector, node, context),
    )
    return create_switch(branch, children)


def create_types(compile_child: CompileFunction) -> tuple[AttgenType, ...]:
    return (
        AttgenType(
            "combi",
            "A mixture: each row comes from one child, selected at random. `min` and `max` truncate each.",
            (VALUES, MIN, MAX),
            '<attgen type="combi">\n'
            '  <attgen probability=".3" type="constant" value="0"/>\n'
            '  <attgen probability=".7" type="lognormal"/>\n'
            "</attgen>",
            ("attgen",),
            compile=partial(_compile_combi, compile_child),
        ),
        AttgenType(
            "transition",
            "One child for each value of its parents: in their order, or by `when`.",
            (PARENT, CUTS, VALUES, MIN, MAX),
            '<attgen type="transition" parent="x" cuts="0" values="no;yes">\n'
            '  <attgen type="fixedprob" probabilities=".9;.1"/>\n'
            '  <attgen type="fixedprob" probabilities=".2;.8"/>\n'
            "</attgen>",
            ("attgen",),
            compile=partial(_compile_transition, compile_child),
        ),
    )
