"""The `<concept>` element, and the compilation of its explicit form."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.derived import EXPR
from datagen.attgens.element import ATTNAME, HIDDEN
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.rows import create_empty_rows
from datagen.lazy import collect_declarations
from datagen.models.concepts import combi, custom, outcomes, types
from datagen.models.concepts.protocol import INPUTS, RELEVANT, ConceptFunction, ConceptType
from datagen.plugins import Registry
from datagen.spec import limits, values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.spec.operations import NominalValues
from datagen.spec.templating import COUNT

CLASSES = Field(
    "classes",
    values.create_integer_parser(2, limits.CLASSES),
    "The number of classes, named c1, c2, ... Default: 2.",
)
VALUES = Field("values", values.parse_labels, "The classes' labels.")
TASK = Field(
    "task",
    values.Choice(("classification", "regression")),
    "Whether the target is nominal or numeric.",
    "classification",
)


def compile_function(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
    function_context = context.fork()
    function = TYPES[CHILD.type_field.read(node)].compile(node, labels, function_context)
    context.dependencies.merge(function_context.dependencies)
    used_names = sorted(function_context.dependencies.parents, key=context.symbols.get_index)
    return replace(
        function, description={"type": node.attrs["type"], **function.description, "attributes": used_names}
    )


_BUILTIN_TYPES = {
    concept_type.name: replace(
        concept_type, child_tags=tuple(element.tag for element in concept_type.child_elements)
    )
    for concept_type in collect_declarations(types.__name__, "TYPE")
} | {"combi": combi.create_concept_type(compile_function)}


TYPES: Registry[ConceptType] = Registry("concept", _BUILTIN_TYPES, custom.adapt_plugin)


def _get_child_elements() -> tuple[Element, ...]:
    return (CHILD, *(element for concept_type in TYPES.values() for element in concept_type.child_elements))


_COMMON_FIELDS = (INPUTS, RELEVANT, *outcomes.DECLARED_FIELDS, *outcomes.EXPLICIT_FIELDS)
CHILD = Element(
    "concept",
    "A child of a `combi`.",
    (combi.WHERE, combi.WEIGHT, *_COMMON_FIELDS),
    _get_child_elements,
    TYPES,
)
CONCEPT = Element(
    "concept",
    "The hidden function from attributes to the target. It is random unless it is explicit.",
    (
        replace(ATTNAME, doc="The column's name. Default: `class`."),
        COUNT,
        HIDDEN,
        CLASSES,
        VALUES,
        TASK,
        *_COMMON_FIELDS,
    ),
    _get_child_elements,
    TYPES,
    default_attname=lambda position: "class",
)


def read_class_labels(node: Node, context: CompileContext) -> Labels | None:
    """Return the class labels that `node` declares or implies; None for regression."""
    labels, class_count = VALUES.read_optional(node), CLASSES.read_optional(node)
    if TASK.read(node) == "regression":
        if labels or class_count:
            raise (VALUES if labels else CLASSES).create_error(node, "a regression has no classes; remove it")
        return None
    if labels is None and class_count is None and EXPR.name in node.attrs:
        empty_result = context.fork().bind_expression(node, EXPR)(create_empty_rows())
        labels = empty_result.labels if isinstance(empty_result, NominalValues) else None
    if labels is None:
        balance = outcomes.BALANCE.read_optional(node)
        labels = tuple(
            f"c{index + 1}" for index in range(class_count or (2 if balance is None else len(balance)))
        )
    if class_count not in (None, len(labels)):
        raise CLASSES.create_error(node, f"there are {len(labels)} values; remove classes")
    if len(labels) < 2:
        raise node.create_error("a concept needs two or more classes; list them in values")
    limits.CLASSES.check(len(labels), node.location)
    return labels


def is_drift(node: Node) -> bool:
    return node.attrs.get("type") == "combi" and combi.get_mode(node) == "drift"


def compile_concept(
    node: Node, labels: Labels | None, context: CompileContext
) -> tuple[AttributeGenerator, Mapping[str, Any]]:
    """Return an explicit concept's generator, and its description for the manifest."""
    if not is_drift(node):
        function = compile_function(node, labels, context)
        return outcomes.create_generator(node, function, labels), function.description
    context.dependencies.uses_row = True
    child_context = replace(context, depth=context.depth + 1)
    children, descriptions = zip(
        *(compile_concept(child, labels, child_context) for child in node.children), strict=True
    )
    centres, widths = zip(*combi.read_transitions(node), strict=True)
    used_names = sorted(
        {name for description in descriptions for name in description["attributes"]},
        key=context.symbols.get_index,
    )
    description = {
        "type": "combi",
        "mode": "drift",
        "at": centres,
        "width": widths,
        "children": descriptions,
        "attributes": used_names,
    }
    return combi.create_drift_mixture(node, children, context.depth), description
