"""Linear concepts, whose weights may depend on `row`."""

from collections.abc import Callable

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.rows import RowBatch, RowValue, evaluate_row_value
from datagen.models.concepts import features
from datagen.models.concepts.features import BIAS, WEIGHTS, Inputs
from datagen.models.concepts.protocol import COMPLEXITY, ConceptFunction, ConceptType, Design, scale_inputs
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node
from datagen.table import Array


def _compile_linear(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
    if node.children and {WEIGHTS.name, BIAS.name} & set(node.attrs):
        raise node.create_error("weights or bias are given beside <unit>s; move them into the units")
    inputs = features.read_inputs(node, context)
    units = [_compile_unit(unit, inputs, context) for unit in node.children or (node,)]
    features.check_outputs(node, len(units), labels)
    return ConceptFunction(
        lambda rows: features.convert_to_scores(np.array([unit(rows) for unit in units]), labels),
        {"units": len(units)},
    )


def _compile_unit(unit: Node, inputs: Inputs, context: CompileContext) -> Callable[[RowBatch], Array]:
    features.check_weights(unit, features.count_features(inputs))
    weights = [context.compile_number(unit, WEIGHTS, tree=tree) for tree in WEIGHTS.read(unit)]
    bias = context.compile_number(unit, BIAS)
    terms = {
        name: weights[feature_slice]
        for name, feature_slice in features.get_feature_slices(inputs).items()
        if any(weights[feature_slice])
    }
    context.add_parents(terms)

    def compute_sum(rows: RowBatch) -> Array:
        total = np.zeros(rows.size) + evaluate_row_value(bias, rows)
        for name, input_weights in terms.items():
            total += (
                rows[name] * evaluate_row_value(input_weights[0], rows)
                if inputs[name] is None
                else _compute_label_effect(input_weights, rows[name], rows)
            )
        return np.asarray(total)

    return compute_sum


def _compute_label_effect(weights: list[RowValue], codes: Array, rows: RowBatch) -> Array:
    if not any(map(callable, weights)):
        return np.asarray(np.array(weights).take(codes))
    return np.asarray(
        np.select(
            [codes == code for code in range(len(weights))],
            [evaluate_row_value(weight, rows) for weight in weights],
        )
    )


def _generate_linear(node: Node, design: Design) -> Node:
    design = scale_inputs(node, design, 1, len(design.inputs))
    names = design.sorted_names
    weights, biases = features.generate_units(design, names, features.count_outputs(design.labels))
    if len(weights) == 1:
        declared_bias = node.attrs.get(BIAS.name)
        bias = format_value(biases[0]) + (f" + ({declared_bias})" if declared_bias else "")
        return node.with_attrs(inputs=names, weights=weights[0], bias=bias)
    if BIAS.name in node.attrs:
        raise BIAS.create_error(
            node, "a single bias is invalid with more than two classes; declare a balance instead"
        )
    units = (
        node.derive_node("unit", weights=unit_weights, bias=bias)
        for unit_weights, bias in zip(weights, biases, strict=True)
    )
    return node.with_attrs(inputs=names).with_children(units)


TYPE = ConceptType(
    "linear",
    "A weighted sum: the value, or the second class where it is above 0. "
    "With more classes, one `<unit>` each, "
    "and the highest sum is the class. Weights and bias may be expressions in `row`. "
    "Random weights give a sum with mean 0 and "
    "a variance near 1, to which `bias` is added.",
    (WEIGHTS, BIAS, COMPLEXITY),
    '<concept type="linear" relevant="3"/>',
    child_elements=(features.UNIT,),
    compile=_compile_linear,
    generate=_generate_linear,
    generation_fields=(COMPLEXITY,),
    is_explicit=lambda node: bool(node.children) or WEIGHTS.name in node.attrs,
    has_ordered_inputs=True,
)
