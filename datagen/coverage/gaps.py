"""Where a suite differs from the reference: by feature, by dataset and by region."""

import math
from dataclasses import dataclass

import numpy as np

from datagen.coverage.points import Points
from datagen.coverage.space import FeatureSpace, compute_distances, compute_radii
from datagen.table import Array

_MAX_REGIONS = 6
_MAX_CONDITIONS = 1500
# The shipped reference is rounded, so a dataset is not at distance 0 from its own entry.
_IDENTITY_DISTANCE = 0.01


@dataclass(frozen=True)
class Span:
    min: float
    median: float
    max: float


@dataclass(frozen=True)
class FeatureRange:
    feature: str
    suite: Span | None
    """None if no dataset has a value."""
    reference: Span | None
    inside: float
    """The fraction of the reference's values within the suite's range."""
    difference: float
    """The Kolmogorov-Smirnov distance between the two distributions, from 0 to 1."""
    gives_away: bool
    """Whether `difference` is significant at 5%, with a Bonferroni correction over the features."""


@dataclass(frozen=True)
class Region:
    """A region that contains reference datasets but no suite dataset."""

    rule: str
    datasets: tuple[str, ...]


def compute_span(values: Array) -> Span | None:
    present = values[~np.isnan(values)]
    return Span(*np.quantile(present, [0, 0.5, 1]).tolist()) if len(present) else None


def compare_features(suite: Points, reference: Points) -> list[FeatureRange]:
    from scipy.stats import ks_2samp

    ranges = []
    for name, *columns in zip(suite.features, suite.values.T, reference.values.T, strict=True):
        suite_values, reference_values = (np.sort(column[~np.isnan(column)]) for column in columns)
        if not len(suite_values):
            ranges.append(FeatureRange(name, None, compute_span(reference_values), 0.0, 1.0, True))
            continue
        difference = float(ks_2samp(suite_values, reference_values, method="asymp").statistic)
        critical = math.sqrt(
            math.log(2 * len(suite.features) / 0.05) / 2 * (1 / len(suite_values) + 1 / len(reference_values))
        )
        # The shipped reference is rounded.
        tolerance = 1e-5 * abs(reference_values)
        inside = float(
            (
                (reference_values + tolerance >= suite_values[0])
                & (reference_values - tolerance <= suite_values[-1])
            ).mean()
        )
        ranges.append(
            FeatureRange(
                name,
                compute_span(suite_values),
                compute_span(reference_values),
                inside,
                difference,
                difference > critical,
            )
        )
    return ranges


def compute_relative_distances(suite: Array, reference: Array) -> Array:
    """Return each reference dataset's distance to `suite` over its radius; above 1 it is uncovered."""
    nearest = compute_distances(reference, suite).min(axis=1)
    return np.asarray(nearest / np.maximum(compute_radii(reference, len(suite)), 1e-9))


@dataclass(frozen=True)
class Neighbour:
    name: str
    distance: float
    """The Euclidean distance over all standardised features."""


def find_neighbours(
    points: Points, candidates: Points, space: FeatureSpace, count: int
) -> list[list[Neighbour]]:
    """Return the `count` nearest `candidates` of each of `points`, other than that dataset itself.

    A candidate is the same dataset if it has the same features, or is the nearest and has the same name.
    """
    candidate_coordinates, neighbours = space.transform(candidates.values), []
    for name, coordinates in zip(points.names, space.transform(points.values), strict=True):
        distances = compute_distances(coordinates[None], candidate_coordinates)[0]
        order = distances.argsort(kind="stable")
        is_same = distances[order] < _IDENTITY_DISTANCE
        is_same[0] |= candidates.names[order[0]] == name
        neighbours.append(
            [Neighbour(candidates.names[index], float(distances[index])) for index in order[~is_same][:count]]
        )
    return neighbours


def find_empty_regions(suite: Points, reference: Points, is_empty: Array) -> list[Region]:
    """Return rules of one or two conditions that match the most uncovered datasets and no suite dataset."""
    texts, suite_matches, reference_matches = _create_conditions(suite, reference)
    if not texts:
        return []
    excludes_suite = suite_matches @ suite_matches.T == 0
    regions: list[Region] = []
    remaining = is_empty.copy()
    while len(regions) < _MAX_REGIONS:
        # One condition paired with itself wins a tie.
        counts = excludes_suite * (
            reference_matches[:, remaining] @ reference_matches[:, remaining].T + np.eye(len(texts)) / 2
        )
        first, second = np.unravel_index(counts.argmax(), counts.shape)
        if counts[first, second] < 2:
            break
        is_inside = remaining & (reference_matches[first] * reference_matches[second] > 0)
        rule = " and ".join(dict.fromkeys([texts[first], texts[second]]))
        regions.append(Region(rule, tuple(reference.names[row] for row in np.flatnonzero(is_inside))))
        remaining &= ~is_inside
    return regions


def _create_conditions(suite: Points, reference: Points) -> tuple[list[str], Array, Array]:
    """Return the conditions' texts, and a 0/1 matrix (conditions x datasets) for each of the two sets."""
    texts, masks = [], []
    all_values = np.vstack([suite.values, reference.values])
    probabilities = np.linspace(0, 1, int(np.clip(_MAX_CONDITIONS // (2 * len(suite.features)), 2, 11)))
    for name, values in zip(suite.features, all_values.T, strict=True):
        cuts = {
            _round_directed(cut, up=False)
            for cut in np.nanquantile(values[len(suite) :], probabilities[1:-1])
        }
        if span := compute_span(values[: len(suite)]):
            cuts |= {_round_directed(span.min, up=False), _round_directed(span.max, up=True)}
        for cut in sorted(cuts):
            texts += [f"{name} < {cut:g}", f"{name} > {cut:g}"]
            masks += [values < cut, values > cut]
    matches = np.array(masks, dtype=np.float32).reshape(len(texts), len(all_values))
    return texts, matches[:, : len(suite)], matches[:, len(suite) :]


def _round_directed(value: float, up: bool) -> float:
    """Round `value` up or down to three significant digits."""
    unit = 10.0 ** (math.floor(math.log10(abs(value) or 1)) - 2)
    return float(f"{(math.ceil if up else math.floor)(round(value / unit, 6)) * unit:.3g}")
