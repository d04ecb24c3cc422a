"""The interface and fields common to `<noise>` and `<missing>`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from datagen.attgens.branching import Switch
from datagen.attgens.context import CompileContext
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.graph import Attribute
from datagen.models.pilot import Pilot
from datagen.spec import values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node

ATTRIBUTES = Field(
    "attributes", values.parse_name_patterns, "Names or patterns of written columns.", required=True
)
WHERE = Field(
    "where",
    values.parse_row_expression,
    "A condition on clean values that selects the rows. Rates apply to those rows.",
)


@dataclass(frozen=True)
class Corruption:
    element: Element
    expand: Callable[[Node, CompileContext, Pilot], list[Node]]
    """Returns explicit elements, each of which applies one operation to one attribute."""
    compile: Callable[[Node, Attribute, Attribute, CompileContext], AttributeGenerator | None]
    """Takes an explicit element, the clean attribute and its previous state. Returns None for a no-op."""


def select_columns(node: Node, context: CompileContext, excluded: Iterable[str] = ()) -> list[str]:
    """Return the columns that `node` selects. Patterns skip hidden attributes and those in `excluded`."""
    hidden, patterns = context.symbols.hidden_by_name, ATTRIBUTES.read(node)
    for name in patterns:
        if hidden.get(name):
            raise ATTRIBUTES.create_error(
                node, f"'{name}' is hidden, so this has no effect; name a written column"
            )
    skipped = set(excluded) - set(patterns)
    names = [
        name
        for name in context.resolve_attributes(node, ATTRIBUTES)
        if not hidden[name] and name not in skipped
    ]
    if not names:
        raise ATTRIBUTES.create_error(node, "this matches no applicable written column; name one")
    context.fork().add_parents(names)
    return names


def restrict_to_condition(
    node: Node, context: CompileContext, unchanged: AttributeGenerator, corrupted: AttributeGenerator
) -> AttributeGenerator:
    """Return a generator that uses `corrupted` in the rows selected by `where`, and `unchanged` elsewhere."""
    if WHERE.name not in node.attrs:
        return corrupted
    condition = context.compile_condition(node, WHERE)
    return Switch(lambda rows: condition(rows).view(np.int8), [unchanged, corrupted])
