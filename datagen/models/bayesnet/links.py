"""A node's linear predictor: the sum of its parents' effects, as an expression and as pilot values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from datagen.spec.literals import format_value
from datagen.spec.syntax import quote_name, quote_text
from datagen.streams import RandomStream
from datagen.table import Array

PILOT_ROWS = 1000
# Each is applied to a standardised value times its factor. None is superlinear, so a chain cannot diverge.
_NONLINEARITIES: tuple[tuple[str, Callable[[Array], Array], float], ...] = (
    ("tanh", np.tanh, 2.0),
    ("abs", np.abs, 1.0),
    ("sin", np.sin, 1.5),
    ("cos", np.cos, 1.5),
)


@dataclass(frozen=True)
class AffineExpression:
    """A constant plus a weighted sum of expressions."""

    constant: float
    terms: tuple[tuple[float, str], ...] = ()

    def scale_by(self, factor: float, offset: float = 0.0) -> "AffineExpression":
        return AffineExpression(
            self.constant * factor + offset, tuple((weight * factor, text) for weight, text in self.terms)
        )

    def __str__(self) -> str:
        parts = [f"{weight:.4g} * {text}" for weight, text in self.terms]
        if (constant := round(self.constant, 4)) or not parts:
            parts.append(format_value(constant))
        return parts[0] + "".join(f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in parts[1:])


@dataclass(frozen=True, eq=False)
class ParentNode:
    """A generated node, as an input to its children."""

    name: str
    pilot_values: Array
    """The label codes, or the standardised values."""
    standardized: AffineExpression = AffineExpression(0.0)
    """A numeric node's expression, scaled to a mean near 0 and a standard deviation near 1."""
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Link:
    parent: ParentNode
    effect: AffineExpression
    pilot_values: Array
    label_effects: Array | None = None
    """A nominal parent's effect for each of its labels."""


def create_link(parent: ParentNode, is_nonlinear: bool, stream: RandomStream) -> Link:
    """Return the effect of `parent`, with a random sign and a variance comparable to other parents'."""
    weight, label_effects = stream.draw_uniform(0.7, 1) * (-1) ** stream.draw_index(2), None
    if parent.labels:
        label_effects = stream.draw_permutation(len(parent.labels)).astype(np.float64)
        indicators = (f"({quote_name(parent.name)} == {quote_text(label)})" for label in parent.labels)
        effect = AffineExpression(
            0.0, tuple(term for term in zip(label_effects.tolist(), indicators, strict=True) if term[0])
        )
        pilot_values = label_effects[parent.pilot_values]
    elif is_nonlinear:
        name, function, factor = _NONLINEARITIES[stream.draw_index(len(_NONLINEARITIES))]
        shift = stream.draw_uniform(-0.5, 0.5)
        effect = AffineExpression(0.0, ((1.0, f"{name}({parent.standardized.scale_by(factor, shift)})"),))
        pilot_values = function(parent.pilot_values * factor + shift)
    else:
        effect, pilot_values = parent.standardized, parent.pilot_values
    weight /= max(float(pilot_values.std()), 0.2)
    return Link(
        parent,
        effect.scale_by(weight),
        pilot_values * weight,
        None if label_effects is None else label_effects * weight,
    )


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """The sum of the links, times `factor`, plus `offset`."""

    links: Sequence[Link]
    factor: float = 0.0
    offset: float = 0.0

    def scale_by(self, factor: float) -> "LinearPredictor":
        return LinearPredictor(self.links, self.factor * factor, self.offset * factor)

    @property
    def pilot_values(self) -> Array:
        return np.asarray(
            sum((link.pilot_values for link in self.links), np.zeros(PILOT_ROWS)) * self.factor + self.offset
        )

    @property
    def expression(self) -> AffineExpression:
        effects = [link.effect for link in self.links]
        total = AffineExpression(
            sum(effect.constant for effect in effects),
            tuple(term for effect in effects for term in effect.terms),
        )
        return total.scale_by(self.factor, self.offset)

    def compute_table(self) -> Array:
        """Return the value for each combination of nominal parents' labels, the last varying fastest."""
        total = np.zeros(1)
        for link in self.links:
            total = np.add.outer(total, np.asarray(link.label_effects)).ravel()
        return total * self.factor + self.offset


def create_standardized_predictor(links: Sequence[Link]) -> LinearPredictor:
    if not links:
        return LinearPredictor(links)
    total = LinearPredictor(links, 1.0).pilot_values
    # The lower bound avoids amplifying the residual of correlated parents that nearly cancel.
    std = max(float(total.std()), 0.3 * len(links) ** 0.5)
    return LinearPredictor(links, 1 / std, -float(total.mean()) / std)
