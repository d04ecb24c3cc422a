"""The registry of multi-column elements, which expand to plain `<attgen>`s."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from datagen.models.bayesnet.element import BAYESNET, expand_bayesnet
from datagen.models.copula.element import COPULA, expand_copula
from datagen.models.natural.element import NATURAL, expand_natural
from datagen.spec.declarations import Element
from datagen.spec.nodes import Node


@dataclass(frozen=True)
class Structure:
    element: Element
    expand: Callable[[Node, int, Mapping[str, Node]], Sequence[Node]]
    """Takes the element, with its templates evaluated; the model's seed; and the other columns, by name."""


STRUCTURES: tuple[Structure, ...] = (
    Structure(COPULA, lambda node, seed, _: expand_copula(node, seed)),
    Structure(BAYESNET, lambda node, seed, _: expand_bayesnet(node, seed)),
    Structure(NATURAL, expand_natural),
)
"""In the order of expansion: each receives the columns of those before it."""
