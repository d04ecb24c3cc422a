"""A nominal node with its conditional probability table."""

from dataclasses import dataclass

from datagen.spec.nodes import Node
from datagen.table import Array


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table: Array
    """A row for each combination of the parents' states, the last varying fastest."""

    def to_attgen(self, source: Node) -> Node:
        rows = [
            source.derive_node("attgen", type="fixedprob", probabilities=row) for row in self.table.tolist()
        ]
        if not self.parents:
            return source.derive_node(
                "attgen", attname=self.name, type="fixedprob", values=self.states
            ).with_attrs(**rows[0].attrs)
        return source.derive_node(
            "attgen", rows, attname=self.name, type="transition", parent=self.parents, values=self.states
        )
