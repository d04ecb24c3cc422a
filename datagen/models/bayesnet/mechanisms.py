"""The conditional distribution of each node type, given its linear predictor.

A node's standard deviation or label probabilities are drawn independently of the graph, then calibrated on
the pilot rows. They are therefore distributed alike for roots and leaves, and do not reveal the causal order.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from datagen.models.bayesnet.links import (
    PILOT_ROWS,
    AffineExpression,
    LinearPredictor,
    Link,
    ParentNode,
    create_standardized_predictor,
)
from datagen.models.bayesnet.variable import Variable
from datagen.models.numerics import round_significant
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node
from datagen.spec.syntax import quote_name
from datagen.streams import RandomStream
from datagen.table import Array

_LOGISTIC_STD = math.pi / math.sqrt(3)
_MAX_TABLE_CELLS = 4096
_MODE_GAP = 5.0  # In standard deviations of one mode.


@dataclass(frozen=True, eq=False)
class ChildNode:
    network: Node
    name: str
    links: Sequence[Link]
    explained_variance: float
    """The fraction of the node's variance that its parents explain, if it has any."""
    stream: RandomStream

    @cached_property
    def signal(self) -> LinearPredictor:
        return create_standardized_predictor(self.links).scale_by(math.sqrt(self.explained_variance))

    @property
    def noise_std(self) -> float:
        return math.sqrt(1 - self.explained_variance) if self.links else 1.0

    def create_attgen(self, *children: Node, **attrs: object) -> Node:
        return self.network.derive_node("attgen", children, attname=self.name, **attrs)

    def sample_marginal_std(self) -> float:
        return math.exp(self.stream.draw_uniform(math.log(0.5), math.log(10)))

    def sample_gaussian(self) -> tuple[AffineExpression, float, Array]:
        """Return a standardised normal's conditional mean, conditional std and pilot values."""
        signal = self.signal.pilot_values
        std = math.hypot(float(signal.std()), self.noise_std)
        pilot_values = (signal + self.noise_std * self.stream.draw_normals(PILOT_ROWS)) / std
        return self.signal.expression.scale_by(1 / std), self.noise_std / std, pilot_values


def create_normal_node(child: ChildNode) -> tuple[Node, ParentNode]:
    scale, (mean, conditional_std, pilot_values) = child.sample_marginal_std(), child.sample_gaussian()
    attgen = child.create_attgen(
        type="normal", mean=mean.scale_by(scale), stddev=round_significant(conditional_std * scale)
    )
    return attgen, ParentNode(
        child.name, pilot_values, AffineExpression(0.0, ((1 / scale, quote_name(child.name)),))
    )


def create_lognormal_node(child: ChildNode) -> tuple[Node, ParentNode]:
    scale, (mean, conditional_std, pilot_values) = child.sample_marginal_std(), child.sample_gaussian()
    sigma = child.stream.draw_uniform(0.5, 0.9)
    mu = math.log(scale) - (sigma**2 + math.log(math.expm1(sigma**2))) / 2
    attgen = child.create_attgen(
        type="lognormal", mu=mean.scale_by(sigma, mu), sigma=round_significant(conditional_std * sigma)
    )
    return attgen, ParentNode(
        child.name,
        pilot_values,
        AffineExpression(-mu / sigma, ((1 / sigma, f"log({quote_name(child.name)})"),)),
    )


def create_multimodal_node(child: ChildNode) -> tuple[Node, ParentNode]:
    """Return a normal mixture whose component and mean both depend on the linear predictor."""
    scale, (mean, conditional_std, component_values) = child.sample_marginal_std(), child.sample_gaussian()
    ordered_logit = _OrderedLogit.from_child(child, 2 + child.stream.draw_index(2))
    pilot_values = component_values + _MODE_GAP * ordered_logit.pilot_levels
    mixture_mean, std = float(pilot_values.mean()), float(pilot_values.std())
    unit = scale / std
    components = (
        child.network.derive_node(
            "attgen",
            probability=probability,
            type="normal",
            mean=mean.scale_by(unit, (_MODE_GAP * level - mixture_mean) * unit),
            stddev=round_significant(conditional_std * unit),
        )
        for level, probability in enumerate(ordered_logit.format_probabilities())
    )
    parent_node = ParentNode(
        child.name,
        (pilot_values - mixture_mean) / std,
        AffineExpression(0.0, ((1 / scale, quote_name(child.name)),)),
    )
    return child.create_attgen(*components, type="combi"), parent_node


def create_nominal_node(level_count: int, child: ChildNode) -> tuple[Node, ParentNode]:
    labels = tuple(f"v{number}" for number in range(1, level_count + 1))
    ordered_logit, level_by_code = (
        _OrderedLogit.from_child(child, level_count),
        child.stream.draw_permutation(level_count),
    )
    parents = [link.parent for link in child.links]
    if 0 < level_count * math.prod(len(parent.labels) for parent in parents) <= _MAX_TABLE_CELLS:
        table = round_significant(ordered_logit.compute_table()[:, level_by_code])
        attgen = Variable(child.name, labels, tuple(parent.name for parent in parents), table).to_attgen(
            child.network
        )
    else:
        probabilities = ordered_logit.format_probabilities()
        attgen = child.create_attgen(
            type="fixedprob", values=labels, probabilities=[probabilities[level] for level in level_by_code]
        )
    return attgen, ParentNode(child.name, level_by_code.argsort()[ordered_logit.pilot_levels], labels=labels)


@dataclass(frozen=True, eq=False)
class _OrderedLogit:
    """An ordered logit: the number of `thresholds` below the linear predictor plus logistic noise."""

    predictor: LinearPredictor
    thresholds: Array
    pilot_levels: Array

    @staticmethod
    def from_child(child: ChildNode, level_count: int) -> "_OrderedLogit":
        predictor = child.signal.scale_by(_LOGISTIC_STD / child.noise_std)
        uniforms = child.stream.draw_uniforms(PILOT_ROWS)
        latent_values = predictor.pilot_values + np.log(uniforms / (1 - uniforms))
        # A parent can determine a child only if their marginals match, so strength makes them more uniform.
        weights = np.exp(
            child.stream.draw_uniforms(level_count) * 1.5 * math.sqrt(1 - child.explained_variance)
        )
        boundaries = (np.cumsum(weights)[:-1] / weights.sum() * PILOT_ROWS).astype(np.intp)
        sorted_values = np.sort(latent_values)
        thresholds = (sorted_values[boundaries - 1] + sorted_values[boundaries]) / 2
        return _OrderedLogit(predictor, thresholds, np.searchsorted(thresholds, latent_values))

    def compute_table(self) -> Array:
        edges = (
            np.concatenate([[-np.inf], self.thresholds, [np.inf]]) - self.predictor.compute_table()[:, None]
        )
        return np.asarray(np.diff(1 / (1 + np.exp(-edges))))

    def format_probabilities(self) -> list[str]:
        if not self.predictor.links:
            return list(map(format_value, round_significant(self.compute_table()[0])))
        predictor = self.predictor.expression
        cumulative = [f"sigmoid({predictor.scale_by(-1, threshold)})" for threshold in self.thresholds]
        differences = [f"{upper} - {lower}" for lower, upper in pairwise(cumulative)]
        return [cumulative[0], *differences, f"sigmoid({predictor.scale_by(1, -self.thresholds[-1])})"]
