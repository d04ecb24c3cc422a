"""The `<attgen>` element: its types, and the XML attributes of a top-level column."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy

from datagen.attgens import combinators, derived, nominal, numeric
from datagen.attgens.context import AttgenType, CompileContext, Dependencies, compile_both
from datagen.attgens.families.truncation import MAX_UNIFORM
from datagen.attgens.generator import AttributeGenerator, DeterministicGenerator
from datagen.attgens.numeric_generator import NumericGenerator
from datagen.attgens.rows import RowBatch, RowValue, evaluate_row_value
from datagen.errors import DatagenError
from datagen.plugins import Registry
from datagen.spec import values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.spec.templating import COUNT
from datagen.streams import MIN_UNIFORM
from datagen.table import Array


def _parse_attribute_name(text: str) -> str:
    if not text.strip():
        raise DatagenError("the name is empty; give one, or leave attname out")
    return text


ATTNAME = Field(
    "attname", _parse_attribute_name, "The column's name. Default: `att` and its position from 1."
)
HIDDEN = Field("hidden", values.parse_boolean, "Usable as a parent, but not written.", "false")
DECIMALS = Field(
    "decimals",
    values.create_integer_parser(0, 15),
    "Rounds the values. Children and concepts see them rounded.",
)
LATENT = Field(
    "latent",
    values.parse_row_expression,
    "Takes the quantile at Φ of this attribute or expression, which should be about standard normal. "
    "Beyond ±8.2, the quantile of a mixture, a transition or a truncated distribution saturates.",
)


def _compile_nested(node: Node, context: CompileContext) -> AttributeGenerator:
    return TYPES[NESTED.type_field.read(node)].compile(node, context)


_BUILTIN_TYPES = {
    attgen_type.name: attgen_type
    for attgen_type in (
        *numeric.TYPES,
        *nominal.TYPES,
        *combinators.create_types(_compile_nested),
        *derived.TYPES,
    )
}
TYPES: Registry[AttgenType] = Registry("distribution", _BUILTIN_TYPES, numeric.adapt_plugin)
NESTED: Element = Element(
    "attgen",
    "A branch of a `combi` or `transition`, of any type. Siblings are all numeric or all nominal.",
    (combinators.PROBABILITY, combinators.WEIGHT, combinators.WHEN),
    lambda: (NESTED,),
    TYPES,
)
ATTGEN = Element(
    "attgen",
    "An attribute generator: one column. A distribution's parameters, and any probability, "
    "may be expressions over other attributes and `row`.",
    (ATTNAME, COUNT, HIDDEN, DECIMALS, LATENT),
    lambda: (NESTED,),
    TYPES,
    default_attname="att{}".format,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class LatentGenerator(DeterministicGenerator):
    """The quantile of `marginal` at Φ(`score`), which follows `marginal` if `score` is standard normal."""

    marginal: AttributeGenerator
    score: RowValue
    marginal_parents: tuple[str, ...] = ()
    score_parents: tuple[str, ...] = ()

    def get_atoms(self) -> Array | None:
        return self.marginal.get_atoms()


def compile_attgen(node: Node, context: CompileContext) -> AttributeGenerator:
    """Return the generator of a column. Evaluate it with NumPy's floating-point warnings off."""
    context = replace(context, decimals=DECIMALS.read_optional(node))
    if LATENT.name not in node.attrs:
        return _compile_nested(node, context)
    marginal_context, score_context = (
        replace(context, dependencies=Dependencies()),
        replace(context, dependencies=Dependencies()),
    )
    marginal, score = compile_both(
        partial(_compile_nested, node, marginal_context), partial(score_context.compile_number, node, LATENT)
    )
    if marginal.is_deterministic:
        raise LATENT.create_error(
            node, "this attgen is deterministic, so latent has no effect; remove latent"
        )
    context.dependencies.merge(marginal_context.dependencies)
    context.dependencies.merge(score_context.dependencies)
    return replace(
        create_latent_generator(marginal, score),
        marginal_parents=tuple(marginal_context.dependencies.parents),
        score_parents=tuple(score_context.dependencies.parents),
    )


def create_latent_generator(marginal: AttributeGenerator, score: RowValue) -> LatentGenerator:
    compute = partial(_compute_latent_quantile, marginal, score)
    return LatentGenerator(compute, marginal.labels, marginal.is_integer, marginal=marginal, score=score)


def _compute_latent_quantile(marginal: AttributeGenerator, score: RowValue, rows: RowBatch) -> Array:
    z = np.broadcast_to(evaluate_row_value(score, rows), rows.size)
    quantiles = marginal.quantile(scipy.special.ndtr(z).clip(MIN_UNIFORM, MAX_UNIFORM), rows)
    if isinstance(marginal, NumericGenerator) and len(tail_indices := np.flatnonzero(abs(z) > 6)):
        # Φ(z) loses precision near 1, so use the probability of the nearer tail.
        distribution, tail_probabilities = (
            marginal.get_distribution(rows.select(tail_indices)),
            scipy.special.ndtr(-abs(z[tail_indices])),
        )
        quantiles[tail_indices] = np.where(
            z[tail_indices] > 0, distribution.isf(tail_probabilities), distribution.ppf(tail_probabilities)
        )
    return quantiles
