"""Free parameters: `<param>` elements whose values the solver chooses."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from datagen.engine.elements import ROOT
from datagen.errors import Diagnostics, add_location
from datagen.spec.declarations import PARAM_NAME
from datagen.spec.nodes import Node
from datagen.spec.parameters import Scope, substitute_templates
from datagen.spec.ranges import VALUE, Range, read_range
from datagen.spec.templating import unroll
from datagen.streams import RandomStream


def is_free_parameter(node: Node) -> bool:
    """Return whether `node` is a `<param>` with a range or a list instead of one value."""
    return node.tag == "param" and not node.attrs.keys() <= {"name", VALUE.name}


def read_free_parameters(
    root: Node, diagnostics: Diagnostics, overrides: Mapping[str, str], seed: int | None
) -> dict[str, Range]:
    """Return the range of each free parameter that `overrides` does not fix."""
    for parent in (node for node in root.walk() if node is not root):
        for node in filter(is_free_parameter, parent.children):
            diagnostics.add("a free parameter belongs directly in <dataset>; move it there", node.location)
    # Parameters that depend on a free parameter fail to evaluate here, and are omitted from the scope.
    fixed_root = root.with_children(
        node
        for node in root.find_children("param")
        if node.attrs.get("name") in overrides or not is_free_parameter(node)
    )
    unrolled = unroll(fixed_root, ROOT, Diagnostics(), overrides, seed)
    ranges: dict[str, Range] = {}
    for node in filter(is_free_parameter, root.children):
        with diagnostics.collect(node.location), add_location(node.location):
            name = PARAM_NAME.read(node)
            evaluated_attrs = {
                key: substitute_templates(
                    text, Scope(unrolled.params), RandomStream("range", unrolled.seed, name, key)
                )
                for key, text in node.attrs.items()
            }
            if (value_range := read_range(replace(node, attrs=evaluated_attrs))) and name not in overrides:
                ranges[name] = value_range
    return ranges


def reject_free_parameters(root: Node, names: Collection[str], reason: str, diagnostics: Diagnostics) -> None:
    """Add a diagnostic for each free parameter in `names`."""
    for node in filter(is_free_parameter, root.children):
        if node.attrs.get("name") in names:
            diagnostics.add(
                f"this parameter is free, but {reason}, give it a value, or make it a factor of a <suite>",
                node.location,
            )
