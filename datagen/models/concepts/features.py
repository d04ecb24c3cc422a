"""Numeric encoding of concept inputs (one-hot for nominal ones), and weighted sums of the features."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.rows import RowBatch
from datagen.models.concepts.protocol import INPUTS, Design, get_dimension
from datagen.models.numerics import round_significant, round_to_precision
from datagen.spec import values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.streams import RandomStream
from datagen.table import Array

Inputs = Mapping[str, Labels | None]

WEIGHTS = Field(
    "weights",
    values.parse_row_expressions,
    "Applied to the unscaled inputs, in order: one per numeric input, and one per label of a nominal input.",
)
BIAS = Field("bias", values.parse_row_expression, "Added to the weighted sum.", "0")
UNIT = Element(
    "unit", "One weighted sum: a class of a linear concept, or a unit of a layer.", (WEIGHTS, BIAS)
)

_TILE_SIZE = 512
_BATCH_CELL_COUNT = 2**18


def read_inputs(node: Node, context: CompileContext) -> Inputs:
    """Return the inputs of `node`, without registering them as parents."""
    return context.fork().add_parents(context.resolve_attributes(node, INPUTS))


def get_feature_slices(inputs: Inputs) -> dict[str, slice]:
    """Return each input's slice of the feature vector."""
    ends = np.cumsum([get_dimension(labels) for labels in inputs.values()]).tolist()
    return {
        name: slice(end - get_dimension(inputs[name]), end) for name, end in zip(inputs, ends, strict=True)
    }


def count_features(inputs: Inputs) -> int:
    return sum(get_dimension(labels) for labels in inputs.values())


def check_weights(unit: Node, expected_count: int) -> None:
    if (actual_count := len(WEIGHTS.read(unit))) != expected_count:
        fix = "give one per numeric input or unit of the previous layer, and one per label of a nominal input"
        raise WEIGHTS.create_error(
            unit, f"there are {actual_count} weights where {expected_count} are needed; {fix}"
        )


def select_used_inputs(inputs: Inputs, weights: Array, context: CompileContext) -> tuple[Inputs, Array]:
    """Register the inputs with a non-zero weight as parents; return them and their columns of `weights`."""
    used_slices = {
        name: feature_slice
        for name, feature_slice in get_feature_slices(inputs).items()
        if weights[:, feature_slice].any()
    }
    columns = [
        column
        for feature_slice in used_slices.values()
        for column in range(feature_slice.start, feature_slice.stop)
    ]
    return context.add_parents(used_slices), np.ascontiguousarray(weights[:, columns])


def apply_in_batches(
    inputs: Inputs, rows: RowBatch, max_width: int, apply: Callable[[Array], Array]
) -> Array:
    """Call `apply` on the feature matrix in cache-sized batches, each padded to complete tiles."""
    batch_size = (
        max(_BATCH_CELL_COUNT // max(max_width, count_features(inputs)) // _TILE_SIZE, 1) * _TILE_SIZE
    )
    feature_slices = get_feature_slices(inputs)
    batches = []
    for start in range(0, max(rows.size, 1), batch_size):
        row_count = min(batch_size, rows.size - start)
        features = np.zeros((count_features(inputs), -(-row_count // _TILE_SIZE) * _TILE_SIZE))
        for name, feature_slice in feature_slices.items():
            column = rows[name][start : start + row_count]
            codes = np.arange(feature_slice.stop - feature_slice.start, dtype=column.dtype)[:, None]
            features[feature_slice, :row_count] = column == codes if inputs[name] else column
        batches.append(apply(features)[:, :row_count])
    return np.concatenate(batches, axis=1)


def multiply_tiled(weights: Array, features: Array) -> Array:
    """Return `weights @ features`, in fixed-size tiles because BLAS's rounding depends on the shape."""
    product = np.empty((len(weights), features.shape[1]))
    for start in range(0, features.shape[1], _TILE_SIZE):
        np.matmul(
            weights, features[:, start : start + _TILE_SIZE], out=product[:, start : start + _TILE_SIZE]
        )
    return product


def generate_units(
    design: Design, names: Sequence[str], unit_count: int, gain: float = 1
) -> tuple[Array, Array]:
    """Return weights on the unscaled inputs, and biases, for sums with mean 0 and a std near `gain`."""
    columns, means = [], []
    for name in names:
        stream = design.create_stream("weights", name)
        coefficients = gain * _sample_nonzero_weights(stream, unit_count) / np.sqrt(len(names))
        if (labels := design.inputs[name]) is None:
            mean, std = design.estimate_moments(name)
            columns.append(coefficients / std)
            means.append(np.array([mean]))
            continue
        frequencies = np.bincount(design.subsample[name], minlength=len(labels)) / design.subsample.size
        effects = stream.draw_normals(unit_count, len(labels))
        effects -= (effects * frequencies).sum(axis=1, keepdims=True)
        stds = np.sqrt((effects**2 * frequencies).sum(axis=1, keepdims=True))
        columns.append(coefficients * effects / np.where(stds > 0, stds, 1))
        means.append(frequencies)
    weights = round_significant(np.hstack(columns))
    return weights, round_to_precision(-(weights * np.concatenate(means)).sum(axis=1), 1e-4)


def _sample_nonzero_weights(stream: RandomStream, count: int) -> Array:
    normals = stream.draw_normals(count, 1)
    return np.asarray(0.8 * (normals + np.copysign(0.3, normals)))


def count_outputs(labels: Labels | None) -> int:
    """Return the number of output units. Two classes need only one: the first class's score is 0."""
    return len(labels) if labels and len(labels) > 2 else 1


def check_outputs(node: Node, output_count: int, labels: Labels | None) -> None:
    if output_count not in (count_outputs(labels), get_dimension(labels)):
        fix = f"give one <unit> for each of the {len(labels)} classes" if labels else "a regression has one"
        raise node.create_error(f"there are {output_count} output units; {fix}")


def convert_to_scores(sums: Array, labels: Labels | None) -> Array:
    return np.vstack([np.zeros_like(sums), sums]) if labels and len(sums) == 1 else sums
