"""A tree concept as a figure, and a rule concept as a table."""

from itertools import count

import numpy as np
from matplotlib.figure import Figure

from datagen.reports.page import Chart, Part, TextTable
from datagen.reports.plotting import COLOURS, FOREGROUND, estimate_text_width, wrap_label
from datagen.spec.nodes import Node

_MAX_LEAVES = 64
_MAX_DEPTH = 7
_MAX_DRAWN_CONCEPTS = 6
_LINE_HEIGHT = 0.14
_EDGE_LENGTH = 0.5


def create_concept_parts(concept: Node, index: int) -> list[Part]:
    """Return the trees and rule lists in the explicit `concept`, which is number `index` of its spec."""
    parts: list[Part] = []
    nodes = [node for node in concept.walk() if node.tag == "concept" and node.find_children("split", "rule")]
    for number, node in enumerate(nodes[:_MAX_DRAWN_CONCEPTS], 1):
        subject = concept.attrs.get("attname", "the concept")
        subject = subject if node is concept else f"part {number} of {subject}"
        subject += f", where {node.attrs['where']}" if "where" in node.attrs else ""
        is_modified = any(
            name in attrs
            for name in ("offsets", "temperature", "stddev")
            for attrs in (node.attrs, concept.attrs)
        )
        note = " The values are those before the offsets, temperature or stddev in the XML." * is_modified
        if rules := node.find_children("rule"):
            rows = [
                (
                    "otherwise" if "if" not in rule.attrs else "else if" if position else "if",
                    rule.attrs.get("if", ""),
                    rule.attrs["value"],
                )
                for position, rule in enumerate(rules)
            ]
            parts += [f"The rules of {subject}.{note}", TextTable(("", "condition", "then"), rows)]
        else:
            figure = _plot_tree(node.find_children("split")[0])
            caption = f"The tree of {subject}, from its root on the left.{note}"
            parts.append(Chart(f"tree-{index}-{number}", caption, figure))
    return parts


def _plot_tree(root: Node) -> Figure:
    """Plot a row per leaf and a column per depth. A subtree beyond the limits is one box."""
    layers = [[root]]
    leaf_count = 1
    while len(layers) <= _MAX_DEPTH:
        children = [child for node in layers[-1] for child in node.children]
        if not children or (leaf_count := leaf_count + len(children) // 2) > _MAX_LEAVES:
            break
        layers.append(children)

    def format_node(node: Node, depth: int) -> str:
        if node.tag == "leaf":
            return wrap_label(node.attrs["value"], 30)
        if depth == len(layers) - 1:
            return f"{sum(descendant.tag == 'leaf' for descendant in node.walk()):,} more leaves"
        return wrap_label(node.attrs["if"], 30)

    texts = [[format_node(node, depth) for node in layer] for depth, layer in enumerate(layers)]
    starts = np.cumsum([0.1, *(estimate_text_width(layer) + _EDGE_LENGTH for layer in texts)])
    row_height = 0.1 + _LINE_HEIGHT * max(text.count("\n") + 1 for layer in texts for text in layer)
    values = sorted({node.attrs["value"] for node in root.walk() if node.tag == "leaf"})
    colours = dict(zip(values, COLOURS, strict=False)) if len(values) <= len(COLOURS) else {}
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    row_indexes = count()

    def draw_node(node: Node, depth: int) -> float:
        """Draw the subtree of `node`, and return the row of its root."""
        children = node.children if depth < len(layers) - 1 else ()
        rows = [draw_node(child, depth + 1) for child in children]
        row = sum(rows) / len(rows) if rows else next(row_indexes)
        for child_row, answer in zip(rows, ("yes", "no"), strict=False):
            end = starts[depth + 1]
            x, y = [starts[depth], end - 0.36, end - 0.36, end], [row, row, child_row, child_row]
            axes.plot(x, y, color=FOREGROUND, linewidth=0.7)
            axes.text(end - 0.2, child_row, answer, fontsize=6.5, ha="center", va="bottom")
        colour = colours.get(node.attrs.get("value", ""))
        box = {
            "boxstyle": "round,pad=.25",
            "fc": "white",
            "ec": colour or FOREGROUND,
            "lw": 1.8 if colour else 0.7,
        }
        axes.text(starts[depth], row, format_node(node, depth), va="center", bbox=box)
        return row

    draw_node(root, 0)
    row_count = next(row_indexes)
    axes.set(xlim=(0, starts[-1] - 0.3), ylim=(row_count - 0.3, -0.7))
    figure.set_size_inches(starts[-1] - 0.3, row_height * (row_count + 0.4))
    return figure
