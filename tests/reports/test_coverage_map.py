from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from lxml import etree

from datagen.coverage.covering import Coverage
from datagen.coverage.plotting import list_map_points
from datagen.coverage.reference import DEFAULT_FEATURES, load_shipped_reference
from datagen.errors import DatagenError


@pytest.fixture(scope="module")
def coverage():
    reference = load_shipped_reference(DEFAULT_FEATURES)
    params = tuple({"kind": "$a$" if index % 2 else "b", "size": index} for index in range(12))
    return Coverage(replace(reference.take(range(12)), params=params), reference)


def test_a_dataset_is_not_its_own_neighbour(coverage):
    renamed = replace(coverage.suite, names=tuple(f"copy {name}" for name in coverage.suite.names))
    for point in list_map_points(replace(coverage, suite=renamed))[:12]:
        assert point.name.removeprefix("copy ") not in [neighbour.name for neighbour in point.neighbours]


def test_neighbours_are_ordered_by_distance(coverage):
    distances = [neighbour.distance for neighbour in list_map_points(coverage)[0].neighbours]
    assert len(distances) == 5
    assert np.all(np.diff(distances) >= 0)


def test_every_point_of_an_svg_map_has_a_tooltip(coverage, tmp_path):
    coverage.save_map(tmp_path / "map.svg", color="size")
    titles = etree.parse(tmp_path / "map.svg").findall("{*}circle/{*}title")
    names = [title.text.partition(" (")[0] for title in titles]
    assert names == [*coverage.suite.names, *coverage.reference.names]


def test_levels_have_their_own_colours_and_labels_do_not_overlap(coverage):
    figure = coverage.figure("kind")
    assert [text.get_text() for text in figure.legends[0].texts][:2] == ["kind = b", "kind = $a$"]
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) > 30
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_an_unknown_colour_is_refused(coverage):
    with pytest.raises(DatagenError, match="did you mean 'kind'"):
        coverage.figure("knd")
