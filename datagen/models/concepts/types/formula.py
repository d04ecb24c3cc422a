"""A concept defined by one expression."""

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.derived import EXPR, compile_nominal_formula
from datagen.attgens.rows import evaluate_row_value
from datagen.models.concepts.protocol import ConceptFunction, ConceptType, create_class_function
from datagen.spec.nodes import Node


def _compile_formula(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
    if labels is not None:
        hint = ' (a class; a numeric target needs task="regression")'
        return create_class_function(compile_nominal_formula(node, context, labels, hint).compute, labels, {})
    value = context.compile_number(node, EXPR)
    return ConceptFunction(
        lambda rows: np.broadcast_to(evaluate_row_value(value, rows), (1, rows.size)) + 0.0
    )


TYPE = ConceptType(
    "formula",
    "`expr` gives the regression value, a label, or the class's position "
    "from 0 (false and true are 0 and 1).",
    (EXPR,),
    '<concept type="formula" expr="x1 * x2 > .15"/>',
    compile=_compile_formula,
    is_explicit=lambda node: True,
)
