"""The report section that compares datasets with a reference collection."""

from typing import Any

import numpy as np

from datagen.coverage.covering import Coverage, compare_points
from datagen.coverage.plotting import create_tooltips, draw_map, list_map_points
from datagen.coverage.points import Points, measure_datasets
from datagen.coverage.reference import DEFAULT_FEATURES, load_shipped_reference
from datagen.coverage.scores import MIN_DATASETS
from datagen.coverage.summary import format_sections
from datagen.errors import DatagenError
from datagen.reports.page import Chart, Part, TextTable
from datagen.resolver.datasets import resolve_datasets
from datagen.studies.results import format_cell

_DISTANCE_NOTE = (
    "Every dataset, with its position on the map and its nearest datasets in the other set. A distance is "
    "over all the meta-features, each in standard deviations of the reference, so near points on the map "
    "may be distant."
)


def create_coverage_parts(points: Points, against: object, color: str | None = None) -> list[Part]:
    """Return the coverage section for `points`, which hold `DEFAULT_FEATURES`. `against` is as in `cover`."""
    if against is None:
        if np.isnan(points.select_features(["classes"]).values).all():
            return ["The default reference has only classification datasets. For other data, give --against."]
        reference, reference_name = load_shipped_reference(DEFAULT_FEATURES), "real classification datasets"
    elif len(reference_datasets := list(resolve_datasets(against))) < MIN_DATASETS:
        raise DatagenError(f"--against needs at least {MIN_DATASETS} datasets, not {len(reference_datasets)}")
    else:
        reference, reference_name = measure_datasets(reference_datasets, DEFAULT_FEATURES), "other datasets"
    feature_names = [
        reference.features[index] for index in np.flatnonzero(~np.isnan(reference.values).all(axis=0))
    ]
    points, reference = points.select_features(feature_names), reference.select_features(feature_names)
    caption = (
        f"Among {len(reference)} {reference_name}, "
        f"on two principal components of {len(feature_names)} meta-features. "
        "Point at a dataset for its name and neighbours; the table below lists all."
    )
    coverage = (
        compare_points(points, reference) if len(points) >= MIN_DATASETS else Coverage(points, reference)
    )
    figure, map_points = draw_map(coverage, color), list_map_points(coverage)
    rows = [
        (point.name, point.kind, f"{point.x:.2f}", f"{point.y:.2f}", point.format_neighbours())
        for point in map_points
    ]
    return [
        Chart("coverage", caption, figure, create_tooltips(figure, map_points)),
        *(part for section in format_sections(coverage, True) for part in _convert_section(section)),
        *(
            f"Nearest to {point.name}, with distances: {point.format_neighbours()}."
            for point in map_points[: 0 if coverage.scores else len(points)]
        ),
        _DISTANCE_NOTE,
        TextTable(("dataset", "set", "x", "y", "nearest (distance)"), rows),
    ]


def _convert_section(section: Any) -> list[Part]:
    if isinstance(section, str):
        return list(section.split("\n"))
    return [TextTable(section[0], [list(map(format_cell, row)) for row in section[1]])]
