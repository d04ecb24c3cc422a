"""`<noise>`: flipped labels, Gaussian noise and outliers."""

import math

import numpy as np
import scipy

from datagen.attgens.branching import Mixture
from datagen.attgens.context import CompileContext
from datagen.attgens.element import DECIMALS
from datagen.attgens.families.continuous import Normal, Uniform
from datagen.attgens.generator import AttributeGenerator, DeterministicGenerator
from datagen.attgens.graph import Attribute
from datagen.attgens.nominal import Categorical
from datagen.attgens.numeric_generator import NumericGenerator
from datagen.attgens.probabilities import TableProbabilities, normalise
from datagen.attgens.rows import create_dummy_rows
from datagen.errors import DatagenError
from datagen.models.corruption.base import (
    ATTRIBUTES,
    WHERE,
    Corruption,
    restrict_to_condition,
    select_columns,
)
from datagen.models.numerics import find_root_increasing, round_significant, round_to_precision
from datagen.models.pilot import Pilot
from datagen.spec import limits, values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.table import Array


def _parse_flip_matrix(text: str) -> Array:
    matrix = values.parse_matrix(text)
    if (matrix < 0).any():
        raise DatagenError("a probability is negative; use numbers from 0 to 1")
    return np.array([normalise(row) for row in matrix])


RATE = Field(
    "rate", values.UNIT_INTERVAL, "Nominal: the fraction of values that change, always to another label."
)
MATRIX = Field(
    "matrix",
    _parse_flip_matrix,
    "Nominal: a row of probabilities for each clean label, as in `.9 .1; .3 .7`.",
)
STDDEV = Field("stddev", values.NON_NEGATIVE, "Numeric: adds normal noise, in units of `scale`.")
OUTLIERS = Field(
    "outliers",
    values.UNIT_INTERVAL,
    "Numeric: the fraction of values moved to 5 to 10 `scale`s from `center`.",
)
SCALE = Field("scale", values.POSITIVE, "Default: the attribute's own standard deviation.")
CENTER = Field("center", values.FINITE, "Default: the attribute's own mean.")
_NOMINAL_FIELDS, _NUMERIC_FIELDS = (RATE.name, MATRIX.name), (STDDEV.name, OUTLIERS.name)


def _expand_noise(node: Node, context: CompileContext, pilot: Pilot) -> list[Node]:
    declared_fields = [name for name in (*_NOMINAL_FIELDS, *_NUMERIC_FIELDS) if name in node.attrs]
    if not declared_fields:
        raise node.create_error(
            "<noise> does nothing; add rate or matrix (nominal), or stddev or outliers (numeric)"
        )
    if set(_NOMINAL_FIELDS) <= set(declared_fields):
        raise RATE.create_error(node, "matrix is given too; keep one")
    steps, unused = [], set(node.attrs) - {ATTRIBUTES.name, WHERE.name}
    for name in select_columns(node, context):
        is_nominal = context.symbols.labels[name] is not None
        applicable_fields = [
            field_name for field_name in declared_fields if (field_name in _NOMINAL_FIELDS) == is_nominal
        ]
        if not applicable_fields:
            kind, fix = ("nominal", "rate or matrix") if is_nominal else ("numeric", "stddev or outliers")
            raise node.create_error(
                f'{declared_fields[0]}="{node.attrs[declared_fields[0]]}" '
                f"cannot apply to the {kind} '{name}'; use {fix}"
            )
        for field_name in applicable_fields:
            step = node.derive_node("noise", attributes=[name], **{field_name: node.attrs[field_name]})
            if not is_nominal:
                step = _resolve_scale(step, node, name, pilot)
            unused -= set(step.attrs)
            steps.append(step.with_attrs(where=node.attrs.get(WHERE.name)))
    if unused:
        raise node.create_error(
            f'{min(unused)}="{node.attrs[min(unused)]}" applies to none of these attributes; remove it'
        )
    return steps


def _resolve_scale(step: Node, node: Node, name: str, pilot: Pilot) -> Node:
    """Return `step` with explicit `scale` and `center`, by default the attribute's own moments."""
    scale, center = SCALE.read_optional(node), CENTER.read_optional(node)
    needs_center = OUTLIERS.name in step.attrs
    if scale is None or (needs_center and center is None):
        if (generator := pilot.graph[name].generator).is_fixed:
            mean, variance = (
                float(np.ravel(moment)[0]) for moment in generator.compute_moments(create_dummy_rows(1))
            )
        else:
            column = pilot.sample_column(name)
            mean, variance = float(column.mean()), float(column.var())
        if not math.isfinite(mean) or (scale is None and not 0 < variance < math.inf):
            raise node.create_error(
                f"'{name}' is constant or has no finite variance to scale the noise; give scale and center"
            )
        scale = scale or float(round_significant(math.sqrt(variance), 5))
        center = float(round_to_precision(mean, scale / 1e4)) if center is None else center
    return step.with_attrs(scale=scale, center=center if needs_center else None)


def _compile_noise(
    node: Node, clean: Attribute, previous: Attribute, context: CompileContext
) -> AttributeGenerator | None:
    unchanged = DeterministicGenerator(
        lambda rows: rows[previous.name], previous.labels, previous.generator.is_integer
    )
    corrupted = (
        _compile_label_noise(node, previous, unchanged)
        if previous.labels
        else _compile_numeric_noise(node, clean, previous, unchanged)
    )
    generator = restrict_to_condition(node, context, unchanged, corrupted or unchanged)
    return generator if corrupted else None


def _compile_label_noise(
    node: Node, previous: Attribute, unchanged: AttributeGenerator
) -> AttributeGenerator | None:
    labels = previous.labels or ()
    label_count = len(labels)
    limits.TABLE_CELLS.check(label_count**2, node.location)

    def create_transition(table: Array) -> AttributeGenerator:
        return Categorical(
            TableProbabilities(table, lambda rows: rows[previous.name].astype(np.intp)), labels
        )

    if (matrix := MATRIX.read_optional(node)) is not None:
        if matrix.shape != (label_count, label_count):
            raise MATRIX.create_error(
                node,
                f"'{previous.display_name}' has {label_count} labels; "
                f"give {label_count} rows of {label_count} numbers",
            )
        return None if (matrix == np.eye(label_count)).all() else create_transition(matrix)
    if not (rate := RATE.read(node)):
        return None
    if label_count < 2:
        raise RATE.create_error(
            node, f"'{previous.display_name}' has no other label to change to; only 0 can be met"
        )
    # The flip indicator has its own stream, so a higher rate flips a superset of the rows.
    return Mixture(
        TableProbabilities(np.array([1 - rate, rate])),
        [unchanged, create_transition((1 - np.eye(label_count)) / (label_count - 1))],
        0,
    )


def _compile_numeric_noise(
    node: Node, clean: Attribute, previous: Attribute, unchanged: AttributeGenerator
) -> AttributeGenerator | None:
    decimals, scale = DECIMALS.read_optional(clean.node), SCALE.read(node)
    if stddev := STDDEV.read_optional(node):
        std = (
            stddev * scale if decimals is None else _compute_unrounded_stddev(stddev * scale, 10.0**-decimals)
        )
        parameters = (lambda rows: rows[previous.name], std)
        return NumericGenerator(
            Normal, parameters, node.location, decimals=decimals, is_integer=decimals == 0
        )
    if not (outlier_rate := OUTLIERS.read_optional(node)):
        return None
    center, decimals = CENTER.read(node), 0 if previous.generator.is_integer else decimals
    # With coarse rounding, an outlier could otherwise round back into the range of the inliers.
    unit = max(scale, 0 if decimals is None else 10.0**-decimals / 3)
    tails = [
        NumericGenerator(
            Uniform,
            (center + low * unit, center + high * unit),
            node.location,
            decimals=decimals,
            is_integer=decimals == 0,
        )
        for low, high in ((-10, -5), (5, 10))
    ]
    outlier = Mixture(TableProbabilities(np.array([0.5, 0.5])), tails, 1)
    return Mixture(TableProbabilities(np.array([1 - outlier_rate, outlier_rate])), [unchanged, outlier], 0)


def _compute_unrounded_stddev(stddev: float, step: float) -> float:
    """Return the standard deviation of normal noise that has `stddev` after rounding to `step`."""
    ratio = stddev / step
    if ratio > 2:
        return stddev * math.sqrt(1 - 1 / (12 * ratio * ratio))
    odd_numbers = np.arange(1, 60, 2)

    def compute_variance_residual(std: float) -> float:
        return float(2 * (odd_numbers * scipy.special.ndtr(-odd_numbers / 2 / std)).sum() / ratio**2 - 1)

    return step * float(
        round_significant(find_root_increasing(compute_variance_residual, 0.3, 0.05, (0.02, 3), 1e-7), 5)
    )


NOISE = Corruption(
    Element(
        "noise",
        "Corrupts written values, after the concept is evaluated on the clean ones. Several apply in order. "
        "Noisy numbers keep their `decimals`, but may exceed `min` and `max`.",
        (ATTRIBUTES, RATE, MATRIX, STDDEV, OUTLIERS, SCALE, CENTER, WHERE),
    ),
    _expand_noise,
    _compile_noise,
)
