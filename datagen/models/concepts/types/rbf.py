"""Nearest-centroid classification, and radial basis function regression."""

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.nominal import get_label_indices
from datagen.models.concepts import features
from datagen.models.concepts.features import Inputs
from datagen.models.concepts.protocol import (
    COMPLEXITY,
    VALUE,
    ConceptFunction,
    ConceptType,
    Design,
    get_dimension,
    read_complexity,
    read_outcomes,
)
from datagen.models.numerics import round_significant, round_to_precision
from datagen.spec import limits, literals, values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.table import Array

CENTROIDS = Field(
    "centroids",
    values.create_integer_parser(2, 10_000),
    "The number of centroids, placed at random rows. Default: 10, or 2 per class.",
)
SCALES = Field(
    "scales", values.create_list_parser(values.POSITIVE), "With `<centroid>`s: each input's unit. Default: 1."
)
RADIUS = Field("radius", values.POSITIVE, "In regression: the kernels' standard deviation, in those units.")
AT = Field("at", literals.split_list, "A number or label for each input.", required=True)
CENTROID = Element(
    "centroid", "A point in the input space. A label is at distance 1 from any other.", (AT, VALUE)
)


def _read_position(centroid: Node, inputs: Inputs) -> Array:
    if len(coordinates := AT.read(centroid)) != len(inputs):
        raise AT.create_error(
            centroid, f"there are {len(coordinates)} values for {len(inputs)} inputs; give one for each"
        )
    position = np.zeros(features.count_features(inputs))
    for (name, feature_slice), text in zip(
        features.get_feature_slices(inputs).items(), coordinates, strict=True
    ):
        if labels := inputs[name]:
            position[feature_slice.start + get_label_indices(labels, [text], centroid)[0]] = 1
        else:
            with AT.locate_errors(centroid):
                position[feature_slice] = values.parse_number(text)
    return position


def _compile_rbf(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
    declared_inputs = features.read_inputs(node, context)
    scales = SCALES.read_optional(node) or (1.0,) * len(declared_inputs)
    if len(scales) != len(declared_inputs):
        raise SCALES.create_error(
            node, f"there are {len(scales)} scales for {len(declared_inputs)} inputs; give one for each"
        )
    if labels and RADIUS.name in node.attrs:
        raise RADIUS.create_error(
            node, "classification uses the nearest centroid, so radius has no effect; remove it"
        )
    outcomes = read_outcomes(node.children, labels)
    if labels and (missing_codes := sorted(set(range(len(labels))) - set(outcomes.tolist()))):
        raise node.create_error(
            f"no centroid has the class '{labels[missing_codes[0]]}'; give every class one"
        )
    positions = np.array([_read_position(child, declared_inputs) for child in node.children])
    # Two one-hot vectors differ in two coordinates, so each contributes half of the squared distance.
    feature_scales = np.concatenate(
        [
            np.full(get_dimension(input_labels), scale * (2**0.5 if input_labels else 1))
            for input_labels, scale in zip(declared_inputs.values(), scales, strict=True)
        ]
    )
    # Centring on one centroid avoids cancellation when the inputs are far from 0.
    table = np.vstack([(positions - positions[0]) / feature_scales, positions[0], feature_scales])
    inputs = context.add_parents(
        name
        for name, feature_slice in features.get_feature_slices(declared_inputs).items()
        if not labels or table[:-2, feature_slice].any()
    )
    table = table[
        :,
        [
            column
            for name, feature_slice in features.get_feature_slices(declared_inputs).items()
            if name in inputs
            for column in range(feature_slice.start, feature_slice.stop)
        ],
    ]
    centres, origin, scale = np.ascontiguousarray(table[:-2]), table[-2, :, None], table[-1, :, None]
    squared_norms = (centres**2).sum(axis=1, keepdims=True)
    radius = RADIUS.read_optional(node) or 1.0

    def compute_scores(batch: Array) -> Array:
        batch -= origin
        batch /= scale
        # The negated squared distance, omitting the row's squared norm, which is equal for all centroids.
        similarities = features.multiply_tiled(2 * centres, batch) - squared_norms
        if labels:
            return np.array([similarities[outcomes == code].max(axis=0) for code in range(len(labels))])
        similarities -= features.multiply_tiled(np.ones((1, len(batch))), batch**2)
        return features.multiply_tiled(outcomes[None], np.exp(similarities / (2 * radius**2)))

    return ConceptFunction(
        lambda rows: features.apply_in_batches(inputs, rows, len(centres), compute_scores),
        {"centroids": len(centres)},
    )


def _generate_rbf(node: Node, design: Design) -> Node:
    if SCALES.name in node.attrs:
        raise SCALES.create_error(node, "random centroids take their scales from the inputs; remove it")
    names = design.sorted_names
    class_count = len(design.proportions)
    centroid_count = CENTROIDS.read_optional(node) or max(10, 2 * class_count)
    if (complexity := read_complexity(node, CENTROIDS)) is not None:
        centroid_count = max(round(2 * 64**complexity), class_count)
    limits.WEIGHTS.check(centroid_count * len(names), node.location)
    scales = round_significant(
        np.array([1.0 if design.inputs[name] else design.estimate_moments(name)[1] for name in names])
    )
    candidates = design.create_stream("rows").draw_permutation(design.subsample.size)[
        : 20 * centroid_count + 200
    ]
    points = np.array([design.subsample[name][candidates] for name in names]).T
    points = points[np.sort(np.unique(points, axis=0, return_index=True)[1])][:centroid_count]
    if (
        len(points) < (centroid_count if CENTROIDS.name in node.attrs else class_count)
        or centroid_count < class_count
    ):
        feasible_range = (
            f"from {max(class_count, 2)} (one for each class) to {len(points)} (the distinct rows found)"
        )
        raise node.create_error(f"centroids={centroid_count} cannot be met; the range is {feasible_range}")
    if design.labels:
        extra_codes = np.searchsorted(
            np.cumsum(design.proportions)[:-1],
            (np.arange(len(points) - class_count) + 0.5) / max(len(points) - class_count, 1),
        )
        outcomes: list[object] = [design.labels[code] for code in (*range(class_count), *extra_codes)]
    else:
        outcomes = list(round_to_precision(design.create_stream("values").draw_normals(len(points)), 1e-3))
        node = node.with_attrs(
            radius=RADIUS.read_optional(node)
            or round_significant(np.sqrt(len(names)) * len(points) ** (-1 / len(names)) * 0.8)
        )
    columns = [
        [labels[int(code)] for code in column]
        if (labels := design.inputs[name])
        else round_to_precision(column, scale / 1000)
        for name, column, scale in zip(names, points.T, scales, strict=True)
    ]
    centroids = (
        node.derive_node("centroid", at=point, value=outcome)
        for outcome, *point in zip(outcomes, *columns, strict=True)
    )
    return node.with_attrs(inputs=names, scales=scales).with_children(centroids)


TYPE = ConceptType(
    "rbf",
    "The class of the nearest centroid; in regression, a sum of Gaussian kernels. "
    "Random, or explicit with `<centroid>`.",
    (CENTROIDS, SCALES, RADIUS, COMPLEXITY),
    '<concept type="rbf" centroids="12"/>',
    child_elements=(CENTROID,),
    compile=_compile_rbf,
    generate=_generate_rbf,
    generation_fields=(CENTROIDS, COMPLEXITY),
    has_ordered_inputs=True,
)
