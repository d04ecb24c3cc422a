"""The dependency graph of compiled attributes, and sampling of blocks of rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.rows import ROW, SHUFFLED, ArrayKey, RowBatch, RowError
from datagen.errors import Diagnostic
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node
from datagen.streams import StreamKey, generate_uniforms, permute_indices
from datagen.table import Array


@dataclass(frozen=True, eq=False)
class Attribute:
    name: str
    """Also part of the keys of its random streams."""
    generator: AttributeGenerator
    node: Node
    """The explicit element that it was compiled from."""
    parents: tuple[str, ...] = ()
    is_hidden: bool = False
    uses_row: bool = False

    @property
    def labels(self) -> tuple[str, ...] | None:
        return self.generator.labels

    @property
    def display_name(self) -> str:
        """The name in the spec, without the NUL-separated suffix of a corruption step."""
        return self.name.partition("\0")[0]


Graph = Mapping[str, Attribute]
"""Attributes by name, in topological order."""


def collect_ancestors(graph: Graph, names: Iterable[str]) -> list[Attribute]:
    """Return the attributes `names` and their ancestors, in topological order."""
    ancestor_names = find_ancestor_names(graph, names)
    return [attribute for name, attribute in graph.items() if name in ancestor_names]


def find_ancestor_names(graph: Graph, names: Iterable[str]) -> set[str]:
    """Return `names` and the names of their ancestors, in time independent of the rest of `graph`."""
    visited = set(names)
    pending = list(visited)
    while pending:
        new_parents = set(graph[pending.pop()].parents) - visited
        visited |= new_parents
        pending += new_parents
    return visited


class Block(RowBatch):
    """Consecutive rows of the sample identified by `key`."""

    def __init__(self, key: StreamKey, start: int, size: int, sample_size: int | None = None) -> None:
        def fetch_row_numbers(array_key: ArrayKey) -> Array:
            if array_key != ROW:
                raise KeyError(array_key)
            return np.arange(start, start + size, dtype=np.float64)

        super().__init__(size, fetch_row_numbers, sample_size)
        self.key, self.start = key, start

    def draw(self, attributes: Iterable[Attribute]) -> "Block":
        """Sample those of `attributes` that the block lacks. They must be in topological order."""
        with np.errstate(all="ignore"):
            for attribute in attributes:
                if attribute.name not in self.arrays:
                    self.arrays[attribute.name] = self._draw_attribute(attribute)
        return self

    def _draw_attribute(self, attribute: Attribute) -> Array:
        def fetch(array_key: ArrayKey) -> Array:
            if isinstance(array_key, str) or array_key == ROW:
                return self[array_key]
            stream_key = (*self.key, attribute.name, *array_key)
            if array_key[:1] == SHUFFLED:
                # A second item of the key is the size of a population that is larger than the sample.
                population_size = int(array_key[1]) if array_key[1:] else self.sample_size or 0
                return permute_indices(
                    stream_key, np.arange(self.start, self.start + self.size), population_size
                )
            return generate_uniforms(stream_key, self.start, self.size)

        try:
            values = attribute.generator.draw(RowBatch(self.size, fetch, self.sample_size))
            if attribute.labels is None:
                self.require(
                    np.isfinite(values),
                    lambda i: (
                        f"the value is {format_value(values[i])}; use less extreme parameters, "
                        "or set min and max"
                    ),
                    attribute.node.location,
                )
        except RowError as error:
            (diagnostic,) = error.diagnostics
            error.diagnostics = (
                Diagnostic(
                    f"attribute '{attribute.display_name}': {diagnostic.message}", diagnostic.location
                ),
            )
            raise
        return values
