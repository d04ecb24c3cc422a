"""Generates a random network: its graph, node types and link functions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from datagen.models.bayesnet.links import Link, ParentNode, create_link
from datagen.models.bayesnet.mechanisms import (
    ChildNode,
    create_lognormal_node,
    create_multimodal_node,
    create_nominal_node,
    create_normal_node,
)
from datagen.spec import limits, values
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node, to_xml
from datagen.streams import RandomStream, StreamKey

ATTRIBUTES = Field(
    "attributes", values.create_integer_parser(0, 10_000), "The number of nodes: at most 10,000."
)
EDGES = Field(
    "edges",
    values.create_integer_parser(0, 100_000),
    "The exact number of edges. Default: one per attribute, if possible.",
)
MAXPARENTS = Field(
    "maxparents", values.create_integer_parser(0, 100), "The maximum number of parents of a node.", "3"
)
NUMERIC = Field("numeric", values.UNIT_INTERVAL, "The fraction of numeric attributes. They come first.", ".5")
CARDINALITY = Field(
    "cardinality",
    values.create_list_parser(values.create_integer_parser(2, 100)),
    "A nominal attribute's number of labels, from 2 to 100; or a list, from which each draws its own.",
    "3",
)
STRENGTH = Field(
    "strength", values.UNIT_INTERVAL, "From 0 (independent) to 1 (nearly determined by the parents).", ".7"
)
NONLINEAR = Field(
    "nonlinear", values.UNIT_INTERVAL, "The fraction of numeric parents' links that are nonlinear.", ".3"
)
SKEWED = Field(
    "skewed", values.UNIT_INTERVAL, "The fraction of the numeric attributes that are lognormal.", "0"
)
MULTIMODAL = Field(
    "multimodal",
    values.UNIT_INTERVAL,
    "The fraction of the numeric attributes that have two or three modes.",
    "0",
)
PREFIX = Field("prefix", str, "The attributes are named with this prefix and a number from 1.", "x")

RANDOM_FIELDS = (
    *(ATTRIBUTES, EDGES, MAXPARENTS, NUMERIC, CARDINALITY),
    *(STRENGTH, NONLINEAR, SKEWED, MULTIMODAL, PREFIX),
)

Mechanism = Callable[[ChildNode], tuple[Node, ParentNode]]
# The explained variance at strength 1. The residual noise ensures that every attribute has a density.
_MAX_EXPLAINED_VARIANCE = 0.99


def generate_network(node: Node, seed: int) -> list[Node]:
    if (node_count := ATTRIBUTES.read_optional(node)) is None:
        raise node.create_error(
            '<bayesnet> needs attributes="10" for a random network, or file="network.bif"'
        )
    prefix, explained_variance = PREFIX.read(node), STRENGTH.read(node) * _MAX_EXPLAINED_VARIANCE
    key = ("bayesnet", seed, prefix)
    numeric_count = _round_fraction(NUMERIC.read(node), node_count)
    mechanisms = _choose_mechanisms(node, key, node_count, numeric_count)
    graph = _generate_graph(node, key, node_count)
    numeric_edges = [
        (parent, child) for child, parents in graph.items() for parent in parents if parent < numeric_count
    ]
    numeric_edges.sort(key=lambda edge: RandomStream(*key, "curved", *edge).draw_uniform())
    nonlinear_edges = set(numeric_edges[: _round_fraction(NONLINEAR.read(node), len(numeric_edges))])
    attgens: dict[int, Node] = {}
    parent_nodes: dict[int, ParentNode] = {}
    character_count = element_count = 0
    for child, parents in graph.items():
        links: list[Link] = [
            create_link(
                parent_nodes[parent],
                (parent, child) in nonlinear_edges,
                RandomStream(*key, "link", parent, child),
            )
            for parent in parents
        ]
        stream = RandomStream(*key, "node", child)
        attgens[child], parent_nodes[child] = mechanisms[child](
            ChildNode(node, f"{prefix}{child + 1}", links, explained_variance, stream)
        )
        character_count += len(to_xml(attgens[child]))
        element_count += 1 + len(attgens[child].children)
        limits.ELEMENTS.check(element_count, node.location)
        limits.SPEC_BYTES.check(character_count, node.location)
    return [attgens[index] for index in range(node_count)]


def _round_fraction(fraction: float, total: int) -> int:
    return int(fraction * total + 0.5)


def _choose_mechanisms(node: Node, key: StreamKey, node_count: int, numeric_count: int) -> list[Mechanism]:
    skewed_fraction, multimodal_fraction = SKEWED.read(node), MULTIMODAL.read(node)
    if skewed_fraction + multimodal_fraction > 1 + 1e-9:
        raise node.create_error(
            f"skewed and multimodal sum to {skewed_fraction + multimodal_fraction:g}; make the sum at most 1"
        )
    ranks = RandomStream(*key, "shapes").draw_permutation(numeric_count).argsort()
    numeric_mechanisms: list[Mechanism] = [
        create_lognormal_node
        if rank < _round_fraction(skewed_fraction, numeric_count)
        else create_multimodal_node
        if rank >= numeric_count - _round_fraction(multimodal_fraction, numeric_count)
        else create_normal_node
        for rank in ranks
    ]
    cardinalities = CARDINALITY.read(node)
    uniforms = RandomStream(*key, "cardinality").draw_uniforms(node_count)[numeric_count:]
    return numeric_mechanisms + [
        partial(create_nominal_node, cardinalities[int(uniform * len(cardinalities))]) for uniform in uniforms
    ]


def _generate_graph(node: Node, key: StreamKey, node_count: int) -> dict[int, list[int]]:
    """Return each node's parents, in a topological order that is independent of the node indices."""
    max_parents = MAXPARENTS.read(node)
    # Each edge fills one of a node's parent slots, so a larger edge count yields a superset of the edges.
    slots = np.repeat(np.arange(node_count), np.minimum(np.arange(node_count), max_parents))
    if (edge_count := EDGES.read_optional(node)) is None:
        edge_count = min(node_count, len(slots))
    if edge_count > len(slots):
        fix = "lower edges, or raise " + ("maxparents" if max_parents < node_count - 1 else "attributes")
        raise EDGES.create_error(
            node,
            f"{node_count} attributes with at most {max_parents} parents each "
            f"have at most {len(slots)} edges; {fix}",
        )
    in_degrees = np.bincount(
        slots[RandomStream(*key, "slots").draw_permutation(len(slots))[:edge_count]], minlength=node_count
    )
    order = RandomStream(*key, "order").draw_permutation(node_count).tolist()
    graph = {}
    for index, child in enumerate(order):
        stream, parents = RandomStream(*key, "parents", child), set[int]()
        while len(parents) < in_degrees[index]:
            parents.add(order[stream.draw_index(index)])
        graph[child] = sorted(parents)
    return graph
