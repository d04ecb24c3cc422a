"""Feed-forward networks."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.models.concepts import features
from datagen.models.concepts.features import BIAS, UNIT, WEIGHTS
from datagen.models.concepts.protocol import COMPLEXITY, ConceptFunction, ConceptType, Design, read_complexity
from datagen.models.numerics import round_significant, round_to_precision
from datagen.spec import limits, values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.table import Array

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
}
LAYERS = Field(
    "layers",
    values.create_list_parser(values.create_integer_parser(1, 2048)),
    "The number of units in each hidden layer.",
    "16",
)
ACTIVATION = Field("activation", values.Choice(tuple(ACTIVATIONS)), "Applied in the hidden layers.", "tanh")
LAYER = Element(
    "layer", "A network's layer. The last is the output, as in a linear concept.", (), lambda: (UNIT,)
)

# Gains that reach each activation's nonlinear range; at a gain of 1, a tanh network is nearly linear.
_GAINS = {"tanh": 2.0, "relu": 1.0, "sigmoid": 4.0, "sin": 1.5}

_Layer = tuple[Array, Array]


def _read_layer(layer: Node, input_width: int, context: CompileContext) -> _Layer:
    if not layer.children:
        raise layer.create_error("<layer> is empty; put a <unit> in it")
    rows = []
    for unit in layer.children:
        features.check_weights(unit, input_width)
        row = [
            *(context.compile_number(unit, WEIGHTS, tree=tree) for tree in WEIGHTS.read(unit)),
            context.compile_number(unit, BIAS),
        ]
        if any(map(callable, row)):
            raise unit.create_error(
                "a network's weights and biases cannot vary by row; use a linear concept, or drift"
            )
        rows.append(row)
    table = np.array(rows)
    return np.ascontiguousarray(table[:, :-1]), table[:, -1]


def _run_forward_pass(layers: list[_Layer], activation: str, signal: Array) -> Array:
    for index, (weights, biases) in enumerate(layers):
        signal = features.multiply_tiled(weights, ACTIVATIONS[activation](signal) if index else signal)
        signal += biases[:, None]
    return signal


def _compile_network(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
    inputs = features.read_inputs(node, context)
    widths = [features.count_features(inputs), *(len(layer.children) for layer in node.children)]
    layers = [_read_layer(layer, width, context) for layer, width in zip(node.children, widths, strict=False)]
    features.check_outputs(node.children[-1], widths[-1], labels)
    inputs, first_weights = features.select_used_inputs(inputs, layers[0][0], context)
    layers[0] = first_weights, layers[0][1]
    activation = ACTIVATION.read(node)

    def compute_outputs(signal: Array) -> Array:
        return _run_forward_pass(layers, activation, signal)

    description = {"layers": widths[1:-1], "units": sum(widths[1:-1]), "activation": activation}
    return ConceptFunction(
        lambda rows: features.convert_to_scores(
            features.apply_in_batches(inputs, rows, max(widths), compute_outputs), labels
        ),
        description,
    )


def _generate_network(node: Node, design: Design) -> Node:
    names = design.sorted_names
    inputs = {name: design.inputs[name] for name in names}
    hidden_widths = LAYERS.read(node)
    if (complexity := read_complexity(node, LAYERS)) is not None:
        hidden_widths = (round(2 * 32**complexity),) * round(1 + 2 * complexity)
    activation, widths = ACTIVATION.read(node), [*hidden_widths, features.count_outputs(design.labels)]
    limits.WEIGHTS.check(
        sum(fan_in * fan_out for fan_in, fan_out in pairwise([features.count_features(inputs), *widths])),
        node.location,
    )
    gain = _GAINS[activation]
    weights, biases = features.generate_units(design, names, widths[0], gain)
    layers = [
        (
            weights,
            round_to_precision(
                biases + gain / 2 * design.create_stream("bias").draw_normals(widths[0]), 1e-4
            ),
        )
    ]
    subsample = design.subsample.select(np.arange(min(design.subsample.size, 2048)))
    signal = features.apply_in_batches(
        inputs, subsample, widths[0], lambda batch: _run_forward_pass(layers, activation, batch)
    )
    for index, width in enumerate(widths[1:], 1):
        # Each sum is centred and scaled on the pilot, so that no unit is dead or saturated.
        activations = ACTIVATIONS[activation](signal)
        weights = design.create_stream("layer", index).draw_normals(width, len(activations))
        stds = (weights @ activations).std(axis=1, keepdims=True)
        weights = round_significant(
            weights * (gain if index < len(widths) - 1 else 1) / np.where(stds > 1e-9, stds, 1)
        )
        signal = weights @ activations
        layers.append((weights, round_to_precision(-signal.mean(axis=1), 1e-4)))
        signal += layers[-1][1][:, None]
    layer_nodes = (
        node.derive_node(
            "layer",
            (
                node.derive_node("unit", weights=unit_weights, bias=bias)
                for unit_weights, bias in zip(*layer, strict=True)
            ),
        )
        for layer in layers
    )
    return node.with_attrs(inputs=names, activation=activation).with_children(layer_nodes)


TYPE = ConceptType(
    "neural",
    "A feed-forward network: random, or explicit with `<layer>` and `<unit>`.",
    (LAYERS, ACTIVATION, COMPLEXITY),
    '<concept type="neural" layers="16;8"/>',
    child_elements=(LAYER,),
    compile=_compile_network,
    generate=_generate_network,
    generation_fields=(LAYERS, COMPLEXITY),
    has_ordered_inputs=True,
)
