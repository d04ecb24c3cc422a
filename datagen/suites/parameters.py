"""A suite's parameters that have a `value`: constants, and functions of the factors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from datagen.errors import DatagenError
from datagen.spec.nodes import Node
from datagen.spec.parameters import Scope, substitute_attribute
from datagen.spec.ranges import VALUE
from datagen.streams import RandomStream


@dataclass(frozen=True)
class SuiteParameters:
    names: tuple[str, ...]
    """All parameters, including factors, in document order."""
    value_nodes: Mapping[str, Node]
    seed: int | None

    def create_scope(self, point: Mapping[str, str] | None = None) -> Scope:
        """Return the scope at the design point `point`. Without one, reading a factor raises."""
        scope = Scope(point or {})
        for name in self.names:
            if name in self.value_nodes:
                scope.declare(name, partial(self._evaluate, name, scope))
            elif point is None:
                scope.declare(name, partial(_raise_factor_error, name))
        return scope

    def evaluate_at(self, point: Mapping[str, str]) -> dict[str, str]:
        scope = self.create_scope(point)
        return {name: scope.get_text(name) or "" for name in self.names}

    def substitute(self, node: Node, scope: Scope, *key: str, attribute_name: str | None = None) -> Node:
        """Return `node` with templates substituted in all XML attributes, or in `attribute_name`.

        A random draw has the same value in every cell.
        """
        for name, text in node.attrs.items():
            if "${" in text and attribute_name in (None, name):
                stream = None if self.seed is None else RandomStream("suite", self.seed, node.tag, *key, name)
                node = substitute_attribute(node, name, scope, stream)
        return node

    def _evaluate(self, name: str, scope: Scope) -> str:
        return VALUE.read(self.substitute(self.value_nodes[name], scope, name))


def _raise_factor_error(name: str) -> NoReturn:
    raise DatagenError(f"the factor '{name}' differs between datasets, so only a template can use it")
