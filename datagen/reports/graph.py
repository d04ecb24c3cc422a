"""The figure of a spec's dependency graph, in topological layers."""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Patch

from datagen.engine.dataset import CompiledDataset
from datagen.reports.page import Chart
from datagen.reports.plotting import FOREGROUND, add_legend, estimate_text_width, format_label
from datagen.table import Array
from datagen.truth.summary import get_truth

_MAX_NODES = 40
_MAX_EDGES = 150
_ROLE_COLOURS = {"target": "#f3c969", "relevant": "#9fd0ee", "redundant": "#a9dfc9", "irrelevant": "#e3e6ea"}


@dataclass(frozen=True)
class _Node:
    names: tuple[str, ...]
    parents: tuple[str, ...]

    @property
    def text(self) -> str:
        others = len(self.names) - 1
        return format_label(self.names[0], 18) + f" and {others:,} more" * bool(others)


def plot_dependency_graph(spec: CompiledDataset) -> Chart:
    parents = {
        name: attribute.parents
        for name, attribute in spec.model.graph.items()
        if name == attribute.display_name
    }
    all_nodes = _create_nodes(spec, parents)
    nodes = _select_nearest_nodes(all_nodes, spec.target)
    layers = _assign_layers(nodes)
    layer_width = estimate_text_width(node.text for node in nodes.values()) + 0.9
    max_layer_size = max(map(len, layers))
    width, height = max(layer_width * len(layers), 5.5), 0.4 * max_layer_size + 0.3
    figure = Figure((width, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    positions = {
        name: (layer_width * (x + 0.5), 0.1 + 0.4 * max_layer_size * (1 - (y + 0.5) / len(layer)))
        for x, layer in enumerate(layers)
        for y, name in enumerate(layer)
    }
    half_widths = {name: estimate_text_width([node.text]) / 2 + 0.08 for name, node in nodes.items()}
    edges = [(parent, name) for name, node in nodes.items() for parent in node.parents if parent in nodes]
    for parent, name in edges[-_MAX_EDGES:]:
        (x, y), (to_x, to_y) = positions[parent], positions[name]
        ends = (x + half_widths[parent], y), (to_x - half_widths[name], to_y)
        obstacles = [
            (*positions[other], half_widths[other]) for other in nodes if x < positions[other][0] < to_x
        ]
        curvature = _select_curvature(np.array(ends), np.array(obstacles).reshape(-1, 3), height)
        arrow = FancyArrowPatch(
            *ends,
            connectionstyle=f"arc3,rad={curvature}",
            shrinkA=0,
            shrinkB=0,
            arrowstyle="-|>",
            mutation_scale=8,
            linewidth=0.7,
            color="#56606e",
        )
        axes.add_artist(arrow)
    for name, node in nodes.items():
        fill = _ROLE_COLOURS.get(get_truth(spec).roles.get(name, ""), "white")
        box_style = {"boxstyle": "round,pad=.35", "fc": fill, "ec": FOREGROUND, "lw": 0.7}
        box_style["ls"] = "--" if spec.model.graph[name].is_hidden else "-"
        axes.text(*positions[name], node.text, ha="center", va="center", bbox=box_style)
    handles = {
        role: Patch(color=fill)
        for role, fill in _ROLE_COLOURS.items()
        if role in get_truth(spec).roles.values()
    }
    if any(spec.model.graph[name].is_hidden for name in nodes):
        handles["hidden"] = Patch(fc="white", ec=FOREGROUND, ls="--")
    if handles:
        add_legend(figure, handles.values(), handles)
    caption = "Arrows run from an attribute to those that depend on it."
    caption += " Attributes with the same parents, children and role share a box." * (
        len(all_nodes) < len(parents)
    )
    if len(nodes) < len(all_nodes) or len(edges) > _MAX_EDGES:
        caption += f" This is the part around {spec.target or 'the last attribute'}; the table lists all."
    return Chart("graph", caption, figure)


def _create_nodes(spec: CompiledDataset, parents: Mapping[str, tuple[str, ...]]) -> dict[str, _Node]:
    """Return the nodes by first attribute, parents first. A large graph merges equivalent attributes."""
    children = defaultdict(set)
    for name, parent_names in parents.items():
        for parent in parent_names:
            children[parent].add(name)
    groups = defaultdict(list)
    for name, parent_names in parents.items():
        group_key = (
            frozenset(parent_names),
            frozenset(children[name]),
            get_truth(spec).roles.get(name),
            spec.model.graph[name].is_hidden,
        )
        groups[group_key if len(parents) > _MAX_NODES // 2 else name].append(name)
    representatives = {name: names[0] for names in groups.values() for name in names}
    return {
        names[0]: _Node(
            tuple(names),
            tuple(dict.fromkeys(representatives[parent_name] for parent_name in parents[names[0]])),
        )
        for names in groups.values()
    }


def _select_nearest_nodes(nodes: dict[str, _Node], target: str | None) -> dict[str, _Node]:
    """Return up to `_MAX_NODES` nodes, by breadth-first search from `target`."""
    if len(nodes) <= _MAX_NODES:
        return nodes
    neighbours = {name: list(node.parents) for name, node in nodes.items()}
    for name, node in nodes.items():
        for parent in node.parents:
            neighbours[parent].append(name)
    selected: set[str] = set()
    queue, remaining = deque([target] if target in nodes else []), list(nodes)
    while len(selected) < _MAX_NODES:
        if (name := queue.popleft() if queue else remaining.pop()) not in selected:
            selected.add(name)
            queue += neighbours[name]
    return {name: node for name, node in nodes.items() if name in selected}


def _assign_layers(nodes: Mapping[str, _Node]) -> list[list[str]]:
    """Assign nodes to layers after their parents, ordered by the parents' mean height to reduce crossings."""
    depths: dict[str, int] = {}
    for name, node in nodes.items():
        depths[name] = max((depths[parent] + 1 for parent in node.parents if parent in nodes), default=0)
    layers = [[name for name in nodes if depths[name] == depth] for depth in range(max(depths.values()) + 1)]
    heights: dict[str, float] = {}

    def compute_barycentre(name: str) -> float:
        parent_heights = [heights[parent] for parent in nodes[name].parents if parent in heights]
        return sum(parent_heights) / max(len(parent_heights), 1)

    for layer in layers:
        layer.sort(key=compute_barycentre)
        heights |= {name: (index + 0.5) / len(layer) for index, name in enumerate(layer)}
    return layers


def _select_curvature(ends: Array, boxes: Array, height: float) -> float:
    """Return the least curvature at which an arrow avoids `boxes`, whose rows are (x, y, half width)."""
    (start, stop), t = ends, np.linspace(0, 1, 60)[:, None]
    normal = np.array([stop[1] - start[1], start[0] - stop[0]])

    def count_collisions(curvature: float) -> int:
        path = start + t * (stop - start) + 2 * t * (1 - t) * curvature * normal
        offsets = abs(path[:, None] - boxes[:, :2])
        is_inside = (offsets[..., 0] < boxes[:, 2] + 0.03) & (offsets[..., 1] < 0.14)
        return int(is_inside.sum() + (abs(path[:, 1] - height / 2) > height / 2).sum())

    return min(
        (float(sign * step / 8 / np.hypot(*normal)) for step in range(12) for sign in (1, -1)),
        key=count_collisions,
    )
