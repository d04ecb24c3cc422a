"""`<missing>`: cells missing completely at random (MCAR), at random (MAR) or not at random (MNAR)."""

import math

import numpy as np
import scipy

from datagen.attgens.context import CompileContext
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.graph import Attribute
from datagen.attgens.nominal import Categorical
from datagen.attgens.probabilities import RowProbabilities, TableProbabilities
from datagen.attgens.rows import RowBatch
from datagen.models.corruption.base import (
    ATTRIBUTES,
    WHERE,
    Corruption,
    restrict_to_condition,
    select_columns,
)
from datagen.models.numerics import find_root_increasing, round_significant, round_to_precision
from datagen.models.pilot import Pilot, compute_winsorized_moments
from datagen.spec import values
from datagen.spec.declarations import Element, Field
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node
from datagen.spec.syntax import quote_name, quote_text
from datagen.table import Array

RATE = Field(
    "rate", values.UNIT_INTERVAL, "The fraction of missing cells in each column, under every mechanism."
)
MECHANISM = Field(
    "mechanism",
    values.Choice(("mcar", "mar", "mnar")),
    "The probability is constant, depends on `cause`, or depends on the clean value itself.",
    "mcar",
)
CAUSE = Field(
    "cause",
    values.parse_name_patterns,
    "Under `mar`: the attributes whose high values, or later labels, raise the probability.",
)
STRENGTH = Field(
    "strength",
    values.Domain(lambda x: 0 < abs(x) <= 20, "between -20 and 20, and not 0"),
    "The increase in log-odds per standard deviation of the cause.",
    "1.5",
)
PROBABILITY = Field(
    "probability",
    values.parse_row_expression,
    "Instead of the above: an expression for each row's probability.",
)

_STATES = ("kept", "missing")
_CALIBRATION_ROW_COUNT = 30_000


def _expand_missing(node: Node, context: CompileContext, pilot: Pilot) -> list[Node]:
    mechanism = MECHANISM.read(node)
    allowed = {ATTRIBUTES.name, WHERE.name, PROBABILITY.name}
    if PROBABILITY.name not in node.attrs:
        RATE.read(node)
        allowed |= {
            RATE.name,
            MECHANISM.name,
            *{"mcar": (), "mar": ("cause", "strength"), "mnar": ("strength",)}[mechanism],
        }
    for name in node.attrs.keys() - allowed:
        reason = "probability is given" if PROBABILITY.name in node.attrs else f"the mechanism is {mechanism}"
        raise node.create_error(
            f'{name}="{node.attrs[name]}" would be ignored, since {reason}; remove it, or change that'
        )
    causes = (
        list(context.fork().add_parents(context.resolve_attributes(node, CAUSE)))
        if mechanism == "mar"
        else []
    )
    names = select_columns(node, context, excluded=causes)
    if self_causes := [name for name in names if name in causes]:
        raise CAUSE.create_error(
            node, f"'{self_causes[0]}' cannot be its own cause under mar; use mechanism=\"mnar\""
        )
    base_node = node.with_attrs(mechanism=None, cause=None, strength=None)
    if mechanism == "mcar" or RATE.read(node) in (0, 1):
        return [base_node.with_attrs(attributes=[name]) for name in names]
    if WHERE.name in node.attrs:
        condition_context = context.fork()
        pilot = pilot.filter_rows(
            condition_context.compile_condition(node, WHERE), condition_context.dependencies.parents
        )
        row_count = pilot.scale_row_count(_CALIBRATION_ROW_COUNT)
        pilot = pilot.resize(pilot.size * max(row_count / max(pilot.count_rows(), 1), 1))
        if pilot.count_rows() < row_count / 10:
            raise WHERE.create_error(
                node, "too few rows meet this to calibrate the rate; widen it, or give a probability"
            )
    shared_probability = _calibrate_logistic(node, causes, pilot) if causes else None
    return [
        base_node.with_attrs(
            attributes=[name],
            rate=None,
            probability=shared_probability or _calibrate_logistic(node, [name], pilot),
        )
        for name in names
    ]


def _calibrate_logistic(node: Node, causes: list[str], pilot: Pilot) -> str:
    """Return a logistic expression in `causes` whose mean on `pilot` is the declared rate."""
    terms, scores = [], []
    for name in causes:
        text, column = quote_name(name), pilot.sample_column(name)
        if np.ptp(column) == 0:
            raise node.create_error(
                f"'{name}' is constant, so the probability cannot depend on it; use another cause, or mcar"
            )
        if labels := pilot.graph[name].labels:
            cumulative = np.cumsum(np.bincount(column)) / len(column)
            split_code = int(np.argmin(abs(cumulative - 0.5) + (cumulative % 1 == 0))) + 1
            text, column = (
                f"({text} in ({', '.join(map(quote_text, labels[split_code:]))}))",
                (column >= split_code) * 1.0,
            )
        mean, std = compute_winsorized_moments(column)
        slope = float(round_significant(STRENGTH.read(node) / std / math.sqrt(len(causes))))
        mean = float(round_to_precision(mean, std / 100))
        terms.append(
            f"{format_value(slope)} * ({text} {'-' if mean >= 0 else '+'} {format_value(abs(mean))})"
        )
        scores.append(slope * (column - mean))
    score, rate = np.sum(scores, axis=0), RATE.read(node)
    start, tolerance = float(scipy.special.logit(rate)), min(rate, 1 - rate) / 5000
    offset = find_root_increasing(
        lambda intercept: float(scipy.special.expit(score + intercept).mean()) - rate,
        start,
        1,
        (-1e3, 1e3),
        tolerance,
    )
    if abs(scipy.special.expit(score + offset).mean() - rate) > 100 * tolerance:
        raise RATE.create_error(
            node, "the cause's tail alone exceeds this rate; lower strength, or raise the rate"
        )
    return f"sigmoid({format_value(round(offset, 4))} + {' + '.join(terms)})"


def _compile_missing(
    node: Node, clean: Attribute, previous: Attribute, context: CompileContext
) -> AttributeGenerator | None:
    probability = (
        context.compile_number(node, PROBABILITY, values.UNIT_INTERVAL)
        if PROBABILITY.name in node.attrs
        else RATE.read(node)
    )

    def compute_probabilities(rows: RowBatch) -> Array:
        row_probabilities = probability(rows) if callable(probability) else probability
        return np.array([1 - row_probabilities, row_probabilities])

    probabilities = (
        RowProbabilities(compute_probabilities)
        if callable(probability)
        else TableProbabilities(np.array([1 - probability, probability]))
    )
    mask = restrict_to_condition(
        node,
        context,
        Categorical(TableProbabilities(np.array([1.0, 0.0])), _STATES),
        Categorical(probabilities, _STATES),
    )
    return mask if probability else None


MISSING = Corruption(
    Element(
        "missing",
        "Makes cells missing, independently in each column.",
        (ATTRIBUTES, RATE, MECHANISM, CAUSE, STRENGTH, PROBABILITY, WHERE),
    ),
    _expand_missing,
    _compile_missing,
)
