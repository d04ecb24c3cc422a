"""The `linear` attribute: a linear function whose coefficients are selected by nominal attributes."""

import math

import numpy as np

from datagen.attgens.context import AttgenType, CompileContext
from datagen.attgens.families.truncation import round_values
from datagen.attgens.generator import DeterministicGenerator
from datagen.attgens.rows import RowBatch
from datagen.errors import DatagenError
from datagen.spec import values
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node
from datagen.table import Array


def _parse_coefficients(text: str) -> Array:
    # Plain numbers are converted in one call; the general parser accepts expressions and reports errors.
    try:
        matrix = np.array([row.split() for row in text.split(";")], np.float64)
    except ValueError:
        return values.parse_matrix(text)
    if not np.isfinite(matrix).all():
        raise DatagenError("every coefficient must be a finite number")
    return matrix


PARENT = Field(
    "parent", values.parse_name_patterns, "Nominal attributes, which select a row of `coefficients`."
)
INPUTS = Field("inputs", values.parse_name_patterns, "Numeric attributes, each with a slope.")
COEFFICIENTS = Field(
    "coefficients",
    _parse_coefficients,
    "The intercept and the slopes, separated by spaces: one row for each combination of the parents' labels, "
    "separated by `;`. The last parent varies fastest.",
    required=True,
)


def _compile_linear(node: Node, context: CompileContext) -> DeterministicGenerator:
    if context.labels is not None or context.lower_bounds or context.upper_bounds:
        raise node.create_error(
            "a linear attgen is numeric and cannot be truncated; remove values, min and max"
        )
    parents, inputs = (
        context.add_parents(context.resolve_attributes(node, field)) if field.name in node.attrs else {}
        for field in (PARENT, INPUTS)
    )
    if not all(parents.values()):
        raise PARENT.create_error(node, "these must be nominal; list numeric attributes in inputs")
    if any(inputs.values()):
        raise INPUTS.create_error(node, "these must be numeric; list nominal attributes in parent")
    sizes = {name: len(labels or ()) for name, labels in parents.items()}
    coefficients, shape = COEFFICIENTS.read(node), (math.prod(sizes.values()), 1 + len(inputs))
    if coefficients.shape != shape:
        raise COEFFICIENTS.create_error(node, f"give {shape[0]:,} rows of {shape[1]:,} numbers")
    intercepts, *slopes = np.ascontiguousarray(coefficients.T)

    def compute(rows: RowBatch) -> Array:
        indices = np.zeros(rows.size, np.intp)
        for name, size in sizes.items():
            indices *= size
            indices += rows[name]
        result = intercepts.take(indices)
        for name, slope in zip(inputs, slopes, strict=True):
            result += slope.take(indices) * rows[name]
        return np.asarray(round_values(result, context.decimals))

    return DeterministicGenerator(compute, is_integer=context.decimals == 0)


LINEAR = AttgenType(
    "linear",
    "A linear function of numeric attributes, whose coefficients may depend on nominal ones.",
    (PARENT, INPUTS, COEFFICIENTS),
    '<attgen type="linear" inputs="x" coefficients="1 .5"/>',
    compile=_compile_linear,
)
