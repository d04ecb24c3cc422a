"""The XML attribute `if`, which keeps an element only where an expression over parameters holds."""

from dataclasses import replace

from datagen.errors import DatagenError, truncate_text
from datagen.spec import literals
from datagen.spec.declarations import CONDITION
from datagen.spec.nodes import Node
from datagen.spec.parameters import Scope, substitute_templates
from datagen.streams import RandomStream


def apply_condition(node: Node, scope: Scope, stream: RandomStream | None) -> Node | None:
    """Return `node` without its `if`, or None if that is false. Random functions draw from `stream`."""
    if CONDITION.name not in node.attrs:
        return node
    with CONDITION.locate_errors(node):
        expression = substitute_templates(node.attrs[CONDITION.name], scope, stream)
        result = substitute_templates(f"${{{expression}}}", scope, stream).strip().lower()
        if result not in ("true", "false") and not literals.NUMBER.fullmatch(result):
            raise DatagenError(
                f"the result is '{truncate_text(result)}', not true or false; add a comparison"
            )
    if result == "false" or (result != "true" and float(result) == 0):
        return None
    return replace(node, attrs={name: text for name, text in node.attrs.items() if name != CONDITION.name})
