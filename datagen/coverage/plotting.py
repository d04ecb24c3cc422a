"""The map: datasets on the two principal components of the reference, or on two chosen features."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from lxml import etree
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from datagen.coverage.gaps import Neighbour, find_neighbours
from datagen.coverage.points import Points
from datagen.coverage.space import NEIGHBOUR_COUNT, FeatureSpace
from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.files import stage_files
from datagen.spec.literals import format_value
from datagen.table import Array

if TYPE_CHECKING:
    from datagen.coverage.covering import Coverage

_MAX_LABELS = 200
_LABEL_FONT_SIZE = 6.5
_SUITE_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#6b4c9a", "#8c6d31", "#b8bec6")
_SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"


@dataclass(frozen=True)
class MapPoint:
    """A dataset on the map, with its nearest datasets in the other set, or in the suite if it is alone."""

    name: str
    kind: str
    """`suite`, `reference` or `reference, left empty`."""
    x: float
    y: float
    neighbours: tuple[Neighbour, ...]

    def format_neighbours(self) -> str:
        return ", ".join(f"{neighbour.name} ({neighbour.distance:.2f})" for neighbour in self.neighbours)


@dataclass(frozen=True)
class Tooltip:
    """The text for a position in a figure. `x` and `y` are fractions of its size, from the top left."""

    x: float
    y: float
    text: str


def list_map_points(coverage: "Coverage") -> list[MapPoint]:
    """Return the suite's datasets, then those of the reference."""
    suite, reference = coverage.suite, coverage.reference or coverage.suite
    suite_coordinates, reference_coordinates, _ = project_points(coverage)
    measured = [
        name
        for name, values in zip(reference.features, reference.values.T, strict=True)
        if not np.isnan(values).all()
    ]
    suite, reference = suite.select_features(measured), reference.select_features(measured)
    space = FeatureSpace.fit_unit_invariant(reference.values)
    sets = [
        ("suite", suite, suite_coordinates, reference),
        ("reference", reference, reference_coordinates, suite),
    ]
    return [
        MapPoint(
            name,
            kind + ", left empty" * (points is reference and name in coverage.empty),
            x,
            y,
            tuple(neighbours),
        )
        for kind, points, coordinates, candidates in sets[: 2 if coverage.reference else 1]
        for name, (x, y), neighbours in zip(
            points.names,
            coordinates.tolist(),
            find_neighbours(points, candidates, space, NEIGHBOUR_COUNT),
            strict=True,
        )
    ]


def draw_map(coverage: "Coverage", color: str | None = None) -> Figure:
    """Draw the map. `color` is a parameter or meta-feature by which to colour the suite's datasets."""
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(9, 7), layout="constrained")
        axes = figure.add_subplot()
        suite_coordinates, reference_coordinates, titles = project_points(coverage)
        _draw_suite(axes, coverage.suite, suite_coordinates, color)
        labels = list(zip(coverage.suite.names, suite_coordinates, strict=True))
        if reference := coverage.reference:
            is_empty = np.isin(reference.names, coverage.empty)
            label = "reference, covered" if coverage.scores else "reference"
            x, y = reference_coordinates[~is_empty].T
            axes.scatter(x, y, s=30, facecolors="none", edgecolors="0.25", label=label)
            positions = dict(zip(reference.names, reference_coordinates, strict=True))
            if coverage.scores:
                x, y = reference_coordinates[is_empty].T
                axes.scatter(x, y, s=36, marker="x", color="#d55e00", label="reference, left empty")
                labels = [(name, positions[name]) for name in dict.fromkeys([*coverage.empty, *positions])]
            else:
                nearest = [
                    neighbour.name
                    for point in list_map_points(coverage)[: len(coverage.suite)]
                    for neighbour in point.neighbours
                ]
                x, y = np.array([positions[name] for name in nearest]).reshape(-1, 2).T
                axes.scatter(x, y, s=30, color="#d55e00", label="the nearest, by all features")
                labels += [(name, positions[name]) for name in dict.fromkeys([*nearest, *positions])]
        if scores := coverage.scores:
            axes.set_title(
                f"coverage {scores.coverage:.2f}, converse {scores.converse:.2f}, AUC {scores.auc:.2f}"
            )
        elif coverage.evenness:
            axes.set_title(f"evenness {coverage.evenness.mean:.2f}")
        axes.set(xlabel=titles[0], ylabel=titles[1])
        axes.margins(0.07)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
        # The layout is frozen, since labels and tooltips are positioned for it.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        _draw_labels(axes, labels[:_MAX_LABELS], np.vstack([suite_coordinates, reference_coordinates]))
    return figure


def _draw_suite(axes: Axes, suite: Points, coordinates: Array, color: str | None) -> None:
    x, y = coordinates.T
    if color is None:
        is_few = len(suite) <= NEIGHBOUR_COUNT
        label = "this data" if is_few else f"suite ({len(suite)})"
        size, marker = (150, "*") if is_few else (22, "o")
        axes.scatter(x, y, size, _SUITE_COLOURS[0], marker=marker, alpha=0.7, lw=0, label=label, zorder=2)
        return
    values = _get_colour_values(suite, color)
    texts = np.array(["none" if value is None else format_value(value) for value in values])
    levels = list(dict.fromkeys(texts.tolist()))
    if len(levels) <= len(_SUITE_COLOURS):
        for level, colour in zip(levels, _SUITE_COLOURS, strict=False):
            label = f"{color} = {truncate_text(level)}"
            axes.scatter(x[texts == level], y[texts == level], 22, colour, alpha=0.8, lw=0, label=label)
    elif all(value is None or isinstance(value, int | float) for value in values):
        colour_map = matplotlib.colormaps["viridis"].with_extremes(bad=_SUITE_COLOURS[-1])
        numbers, label = np.array(values, float), f"suite ({len(suite)})"
        points = axes.scatter(x, y, 22, numbers, cmap=colour_map, lw=0, plotnonfinite=True, label=label)
        axes.figure.colorbar(points, label=color, shrink=0.6)
    else:
        raise DatagenError(
            f"color '{truncate_text(color)}' has {len(levels)} labels; "
            f"choose a factor with at most {len(_SUITE_COLOURS)}"
        )


def _get_colour_values(suite: Points, name: str) -> list[object]:
    if any(name in params for params in suite.params):
        return [params.get(name) for params in suite.params]
    if name in suite.features:
        return list(suite.values[:, suite.features.index(name)].tolist())
    choices = [*dict.fromkeys(key for params in suite.params for key in params), *suite.features]
    raise DatagenError(
        f"color '{truncate_text(name)}' is no parameter or meta-feature; {format_suggestion(name, choices)}"
    )


def _draw_labels(axes: Axes, labels: Sequence[tuple[str, Array]], coordinates: Array) -> None:
    """Draw each of `labels` beside its point, if it covers no other label or point there."""
    scale = 72 / axes.figure.dpi
    point_positions = axes.transData.transform(coordinates) * scale
    boxes = np.hstack([point_positions - 2, point_positions + 2])
    frame = np.array(axes.bbox.extents) * scale
    for name, position in labels:
        text = truncate_text("".join(filter(str.isprintable, name)))
        size = np.array([0.6 * len(text), 1.1]) * _LABEL_FONT_SIZE
        anchor = axes.transData.transform(position) * scale
        for side in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)):
            offset = np.array(side) * (size / 2 + (3 if all(side) else 4))
            low, high = anchor + offset - size / 2, anchor + offset + size / 2
            is_inside = (low >= frame[:2]).all() and (high <= frame[2:]).all()
            if is_inside and not ((low < boxes[:, 2:]) & (high > boxes[:, :2])).all(axis=1).any():
                boxes = np.vstack([boxes, [*low, *high]])
                axes.annotate(
                    text,
                    tuple(position),
                    tuple(offset - np.array([side[0] * size[0] / 2, 0])),
                    textcoords="offset points",
                    fontsize=_LABEL_FONT_SIZE,
                    ha=("center", "left", "right")[side[0]],
                    va="center",
                )
                break


def create_tooltips(figure: Figure, points: Sequence[MapPoint]) -> list[Tooltip]:
    """Return the name and neighbours of each of `points`, at its position in the map `figure`."""
    transform = figure.axes[0].transData + figure.transFigure.inverted()
    positions = transform.transform([(point.x, point.y) for point in points]).tolist()
    return [
        Tooltip(x, 1 - y, f"{point.name} ({point.kind})\nNearest: {point.format_neighbours()}")
        for point, (x, y) in zip(points, positions, strict=True)
        if np.isfinite(x + y)
    ]


def save_map(coverage: "Coverage", path: str | os.PathLike[str], color: str | None = None) -> None:
    """Write the map to `path`. In an SVG file, each point has a tooltip."""
    figure, figure_format, buffer = draw_map(coverage, color), Path(path).suffix[1:].lower(), io.BytesIO()
    figure.savefig(buffer, format=figure_format, dpi=150)
    content = buffer.getvalue()
    if figure_format == "svg":
        root = etree.fromstring(content)
        for tooltip in create_tooltips(figure, list_map_points(coverage)):
            position = {"cx": f"{tooltip.x:.2%}", "cy": f"{tooltip.y:.2%}", "r": "3", "fill-opacity": "0"}
            circle = etree.SubElement(root, f"{_SVG_NAMESPACE}circle", position)
            title = etree.SubElement(circle, f"{_SVG_NAMESPACE}title")
            title.text = "".join(character if character.isprintable() else " " for character in tooltip.text)
        content = etree.tostring(root, xml_declaration=True, encoding="utf-8")
    with stage_files() as staged, staged.open(Path(path)) as file:
        file.write(content)


def project_points(coverage: "Coverage") -> tuple[Array, Array, list[str]]:
    """Return the 2-D coordinates of the suite and of the reference, and the axis titles."""
    suite, reference = coverage.suite, coverage.reference or coverage.suite
    if len(suite.features) == 2:
        return suite.values, reference.values, list(suite.features)
    if len(suite.features) == 1:
        suite_coordinates, reference_coordinates = (
            np.sort(item.values[:, 0]).searchsorted(item.values[:, 0]) / len(item)
            for item in (suite, reference)
        )
        titles = [suite.features[0], "share of datasets below"]
        return (
            np.column_stack([suite.values, suite_coordinates]),
            np.column_stack([reference.values, reference_coordinates]),
            titles,
        )
    space = FeatureSpace.fit_unit_invariant(reference.values)
    suite_coordinates, reference_coordinates = (
        space.transform(suite.values),
        space.transform(reference.values),
    )
    center = reference_coordinates.mean(axis=0)
    variances, directions = np.linalg.eigh(
        (reference_coordinates - center).T @ (reference_coordinates - center)
    )
    axes, titles = [], []
    for rank in (-1, -2):
        leading = np.argsort(-abs(directions[:, rank]))[:3]
        axes.append(directions[:, rank] * np.sign(directions[leading[0], rank]))
        terms = "  ".join(f"{'+' if axes[-1][item] > 0 else '-'}{suite.features[item]}" for item in leading)
        titles.append(
            f"component {-rank}: {terms}  ({variances[rank] / (variances.sum() or 1):.0%} of the variance)"
        )
    return (
        (suite_coordinates - center) @ np.array(axes).T,
        (reference_coordinates - center) @ np.array(axes).T,
        titles,
    )
