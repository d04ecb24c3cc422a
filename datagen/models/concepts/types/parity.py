"""Parity concepts: the target depends on the interaction of all inputs."""

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.rows import RowBatch
from datagen.models.concepts.protocol import (
    COMPLEXITY,
    IF,
    ConceptFunction,
    ConceptType,
    Design,
    create_piecewise_function,
    scale_inputs,
)
from datagen.models.concepts.splits import Split, create_threshold_split, find_split, find_threshold
from datagen.spec.declarations import Element
from datagen.spec.nodes import Node
from datagen.table import Array

BIT = Element("bit", "A condition that a parity concept counts.", (IF,))


def _compile_parity(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
    bits = [context.compile_condition(child, IF) for child in node.children]

    def count_bits(rows: RowBatch) -> Array:
        total = np.zeros(rows.size, np.int32)
        for bit in bits:
            total += bit(rows)
        return total

    remainders = np.arange(len(bits) + 1) % (len(labels) if labels else 2)
    return create_piecewise_function(
        count_bits, remainders.astype(np.int16 if labels else float), labels, {"bits": len(bits)}
    )


def _generate_parity(node: Node, design: Design) -> Node:
    design = scale_inputs(node, design, max(len(design.proportions) - 1, 2), 8)
    # n independent bits with probability q have an odd sum with probability (1 - (1 - 2q) ** n) / 2.
    odd_probability = float(design.proportions[1]) if len(design.proportions) == 2 else 0.5
    bit_probability = (1 - abs(1 - 2 * odd_probability) ** (1 / len(design.inputs))) / 2
    splits: list[Split] = []
    for name, labels in sorted(design.inputs.items(), key=lambda item: item[1] is None):
        stream = design.create_stream("bit", name)
        if split := find_split(
            name, labels, design.get_column(name), bit_probability * stream.draw_uniform(0.98, 1.02), stream
        ):
            splits.append(split)
    if splits and len(design.proportions) == 2:
        splits[-1] = _adjust_last_bit(design, splits, odd_probability, bit_probability)
    return (
        node.with_children(node.derive_node("bit", **{IF.name: split.expression}) for split in splits)
        if splits
        else node
    )


def _adjust_last_bit(
    design: Design, splits: list[Split], odd_probability: float, bit_probability: float
) -> Split:
    """Return the last bit, negated or with a new threshold so that P(odd) is near `odd_probability`."""
    last_split = splits[-1]
    prefix_parity = np.zeros(len(last_split.mask), bool)
    for split in splits[:-1]:
        prefix_parity ^= split.mask
    if design.inputs[last_split.name] is not None:
        odd_fraction = np.mean(prefix_parity ^ last_split.mask)
        is_nearer = abs(odd_fraction - odd_probability) <= abs(1 - odd_fraction - odd_probability)
        return (
            last_split
            if is_nearer
            else Split(last_split.name, f"not {last_split.expression}", ~last_split.mask)
        )
    values = design.get_column(last_split.name)
    order = np.argsort(values)
    selects_above = odd_probability <= 0.5
    # Raising the threshold past a row flips its bit.
    odd_fractions = (
        np.count_nonzero(prefix_parity ^ selects_above)
        + np.cumsum(np.where(prefix_parity[order] ^ selects_above, -1, 1))
    ) / len(order)
    fractions_below = np.arange(1, len(order) + 1) / len(order)
    sorted_values = values[order]
    cost = (
        abs(odd_fractions - odd_probability)
        + 0.01 * abs(fractions_below - (1 - bit_probability))
        + (np.diff(sorted_values, append=sorted_values[-1]) == 0)
    )
    threshold = find_threshold(sorted_values, fractions_below[cost.argmin()])
    return (
        last_split
        if threshold is None
        else create_threshold_split(last_split.name, values, threshold, selects_above)
    )


TYPE = ConceptType(
    "parity",
    "The number of `<bit>`s that are true, modulo the number of classes (2 in "
    "regression). By default each input is a bit.",
    (COMPLEXITY,),
    '<concept type="parity" relevant="2"/>',
    child_elements=(BIT,),
    compile=_compile_parity,
    generate=_generate_parity,
    generation_fields=(COMPLEXITY,),
)
