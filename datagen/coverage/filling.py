"""Generates datasets that cover a suite's gaps.

Candidates are drawn from a suite, by default the natural one: first at random, and then targeted at the
remaining gaps. They are selected greedily. The coverage objective is smoothed, so it prefers a dataset at the
center of several gaps, which also covers real datasets that are not in the reference.
"""

import math
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import special

from datagen.coverage.points import Points, Progress, measure_datasets
from datagen.coverage.scores import Scores, compute_scores
from datagen.coverage.space import FeatureSpace, compute_distances, compute_radii
from datagen.errors import DatagenError
from datagen.notebook import format_html
from datagen.resolver.loading import resolve_spec
from datagen.resources import get_resource_path
from datagen.spec.limits import Limit
from datagen.spec.literals import NUMBER, format_value
from datagen.spec.nodes import Node, to_xml
from datagen.spec.syntax import quote_text
from datagen.streams import RandomStream
from datagen.suites.cells import CellPlan
from datagen.suites.plan import SuitePlan
from datagen.table import Array

FILL_LIMIT = Limit(1000, "datasets in a fill")
_TARGETED_ROUNDS = 2
_SIGMOID_WIDTH = 0.08


@dataclass(frozen=True)
class Fill:
    text: str
    """The XML of a suite that lists the new datasets."""
    points: Points
    scores: Scores
    """The scores of the old and new datasets together, against the targeted reference."""

    def _repr_html_(self) -> str:
        return format_html("Fill", {"datasets": len(self.points), **vars(self.scores)})


def get_natural_suite_path() -> Path:
    return get_resource_path("specs/natural.xml")


def load_prior(
    source: object, output: str | os.PathLike[str] | None, params: Mapping[str, object] | None = None
) -> SuitePlan:
    """Return the suite `source`, after checking that a fill of its datasets can be written to `output`."""
    prior = resolve_spec(source, params)
    if not isinstance(prior, SuitePlan):
        raise DatagenError("vary needs a <suite>, whose factors it varies; put the <dataset> inside one")
    nodes = (node for template in prior.templates for node in template.node.walk() if "file" in node.attrs)
    for node in nodes if output is not None else ():
        directory = node.resolve_path("").resolve()
        if not Path(node.attrs["file"]).is_absolute() and directory != Path(output or "").resolve().parent:
            raise node.create_error(f"this path is relative to {directory}; write the fill to that directory")
    return prior


def fill_gaps(
    suite: Points,
    reference: Points,
    count: int,
    seed: int,
    jobs: int | None,
    progress: Progress | None,
    prior: SuitePlan | None = None,
) -> Fill:
    """Return `count` datasets for the gaps of `suite`, from `prior` or else from the natural suite."""
    # The natural suite's factors are only ranks, so its derived parameters are listed instead.
    listed_factors = () if prior is None else tuple(prior.design.factors)
    prior = load_prior(get_natural_suite_path(), None) if prior is None else prior
    space = FeatureSpace.fit_unit_invariant(reference.values)
    factors, reference_coordinates, suite_coordinates = (
        prior.design.factors,
        space.transform(reference.values),
        space.transform(suite.values),
    )
    objective = _CoverageObjective(
        reference_coordinates,
        compute_radii(reference_coordinates, len(suite) + count),
        suite_coordinates,
        count,
    )
    # The key includes the suite's size, so that a second fill draws different candidates.
    stream = RandomStream("fill", seed, len(suite))
    # The first quantile of a candidate selects its template, and the others its factors' values.
    quantiles = np.array(
        [(stream.draw_permutation(count + 30) + 0.5) / (count + 30) for _ in range(1 + len(factors))]
    ).T
    batch_size = count + 15
    total, cells, points = len(quantiles) + _TARGETED_ROUNDS * batch_size, list[CellPlan](), suite.take([])
    for round_number in range(1 + _TARGETED_ROUNDS):
        if round_number:
            coordinates = space.transform(points.values)
            quantiles = np.vstack(
                [
                    quantiles,
                    _propose_quantiles(
                        quantiles, coordinates, objective.propose_targets(coordinates, batch_size)
                    ),
                ]
            )
        for template_quantile, *row in quantiles[len(cells) :].round(4).tolist():
            point = {
                name: span.get_value(quantile)
                for (name, span), quantile in zip(factors.items(), row, strict=True)
            }
            settings = prior.parameters.evaluate_at(point)
            template = prior.templates[int(min(template_quantile, 0.9999) * len(prior.templates))]
            cells.append(CellPlan("candidate", template, settings, 1, 1, stream.draw_index(10**9)))
        previous_count = len(points)

        def report_progress(done_count: int, _: int, previous_count: int = previous_count) -> None:
            if progress:
                progress(previous_count + done_count, total)

        points = points.concat(
            measure_datasets(cells[previous_count:], suite.features, jobs, report_progress)
        )
    selected = objective.select_greedily(space.transform(points.values), count)[0]
    added = Points(
        tuple(f"fill-{index + 1}" for index in range(count)), suite.features, points.values[selected]
    )
    combined_scores = compute_scores(space.transform(suite.concat(added).values), reference_coordinates)
    return Fill(_format_suite([cells[index] for index in selected], listed_factors), added, combined_scores)


@dataclass(frozen=True)
class _CoverageObjective:
    reference: Array
    radii: Array
    suite: Array
    fill_count: int

    def compute_probabilities(self, points: Array) -> Array:
        """Return the probability that each of `points` (columns) covers each reference dataset (rows)."""
        ratios = compute_distances(self.reference, points) / np.maximum(self.radii, 1e-9)[:, None]
        # A suite larger than the reference is subsampled to its size when it is scored.
        sampling_fraction = min(len(self.reference) / (len(self.suite) + self.fill_count), 0.95)
        # The second term keeps a gradient where no point is within the radius.
        return np.asarray(
            sampling_fraction
            * (0.999 * special.expit((1 - ratios) / _SIGMOID_WIDTH) + 0.001 / (1 + ratios**2))
        )

    def select_greedily(self, candidates: Array, count: int) -> tuple[list[int], Array]:
        """Return the indices of `count` greedy choices, and each reference's chance of staying uncovered."""
        uncovered, probabilities = (
            (1 - self.compute_probabilities(self.suite)).prod(axis=1),
            self.compute_probabilities(candidates),
        )
        selected: list[int] = []
        for _ in range(count):
            gains = uncovered @ probabilities
            gains[selected] = -1
            selected.append(int(gains.argmax()))
            uncovered = uncovered * (1 - probabilities[:, selected[-1]])
        return selected, uncovered

    def propose_targets(self, candidates: Array, count: int) -> Array:
        """Return `count` target points: centroids of small groups of uncovered reference datasets."""
        uncovered = self.select_greedily(candidates, self.fill_count // 2)[1]
        weights = (
            special.softmax(
                -4 * (compute_distances(self.reference, self.reference) / self.radii.mean()) ** 2, axis=1
            )
            * uncovered
        )
        centroids = weights @ self.reference / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        target_count = min(math.ceil(count / 2), len(centroids), self.fill_count + 2)
        return np.asarray(centroids[np.resize(self.select_greedily(centroids, target_count)[0], count)])


def _propose_quantiles(quantiles: Array, coordinates: Array, targets: Array) -> Array:
    """Return, per target, the factor quantiles of a near candidate, corrected by ridge regression."""
    centered = coordinates - coordinates.mean(axis=0)
    ridge = 0.15 * len(coordinates) * np.eye(coordinates.shape[1])
    slopes = np.linalg.solve(centered.T @ centered + ridge, centered.T @ (quantiles - quantiles.mean(axis=0)))
    # A repeated target starts from its next nearest candidate.
    repeats = [int((targets[:row] == targets[row]).all(axis=1).sum()) % 4 for row in range(len(targets))]
    starts = np.argsort(compute_distances(targets, coordinates), axis=1)[np.arange(len(targets)), repeats]
    return np.asarray(np.clip(quantiles[starts] + (targets - coordinates[starts]) @ slopes, 0, 1))


def _format_suite(cells: Sequence[CellPlan], factor_names: Collection[str]) -> str:
    """Return a `list` suite of `cells`, with one `<repeat>` for each of their templates."""
    numbered_cells: dict[int, dict[int, CellPlan]] = {}
    for number, cell in enumerate(cells, 1):
        numbered_cells.setdefault(id(cell.template), {})[number] = cell
    repeats = tuple(_create_repeat(group, factor_names) for group in numbered_cells.values())
    comment = "<!-- Datasets aimed at the gaps of another suite. Each takes its item of every list. -->\n"
    return comment + to_xml(Node("suite", {"design": "list"}, repeats), keep_templates=True)


def _create_repeat(cells_by_number: Mapping[int, CellPlan], factor_names: Collection[str]) -> Node:
    """Return the cells' shared template, with a list of their values for each factor and used parameter."""
    cells = list(cells_by_number.values())
    template, settings = (
        cells[0].template.node,
        [{**cell.template.settings, **cell.settings} for cell in cells],
    )
    used_names = {*re.findall(r"\w+", to_xml(template, keep_templates=True)), *factor_names}
    counter_name = "number"
    while counter_name in used_names:
        counter_name += "_"

    def format_lookup(texts: Iterable[str]) -> str:
        # A number is quoted too if evaluating it would change its text, as for .10 or a 64-bit seed.
        items = (
            text if NUMBER.fullmatch(text) and format_value(float(text)) == text else quote_text(text)
            for text in texts
        )
        return f"${{item([{', '.join(items)}], {counter_name})}}"

    params = [
        Node("param", {"name": name, "value": format_lookup(values[name] for values in settings)})
        for name in settings[0]
        if name in used_names
    ]
    dataset = template.with_attrs(
        name=f"fill-{format_lookup(map(str, cells_by_number))}",
        seed=format_lookup(str(cell.seed) for cell in cells),
    )
    return Node("repeat", {"count": str(len(cells)), "as": counter_name}, (*params, dataset))
