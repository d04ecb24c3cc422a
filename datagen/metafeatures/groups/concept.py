"""Variation of the target among nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from datagen.metafeatures.context import FeatureContext, memoize
from datagen.metafeatures.declarations import DATAGEN, VILALTA, Feature, Group, Measure, MeasureValues
from datagen.metafeatures.neighbours import compute_distances, compute_loss
from datagen.metafeatures.sampling import SAMPLE_ROWS, draw_sample
from datagen.table import Array

NEIGHBOUR_COUNT = 10


@dataclass(frozen=True)
class _Neighbourhoods:
    variation: Array
    distance: Array
    cohesion: Array


@memoize
def _compute_neighbourhoods(context: FeatureContext) -> _Neighbourhoods:
    sample, matrix = draw_sample(context), compute_distances(context)
    neighbour_count = min(NEIGHBOUR_COUNT, sample.row_count - 1)
    weights = 0.5 ** np.arange(neighbour_count)
    weights /= weights.sum()
    nearest = np.sort(np.partition(matrix, neighbour_count - 1, axis=1)[:, :neighbour_count], axis=1)
    row, neighbour = np.nonzero(matrix <= nearest[:, -1:])
    # Equidistant neighbours share the weights of their ranks.
    distance = matrix[row, neighbour]
    ranks = nearest[row] == distance[:, None]
    tie_group = row * neighbour_count + ranks.argmax(axis=1)
    weight = ranks @ weights / np.bincount(tie_group)[tie_group]
    variation = np.bincount(row, weight * compute_loss(sample, sample.y[row], sample.y[neighbour]))
    neighbour_distance, mean_distance = (
        nearest @ weights,
        matrix.sum(axis=1, where=np.isfinite(matrix)) / (sample.row_count - 1),
    )
    attribute_count = len(np.unique(sample.attribute_indices))
    return _Neighbourhoods(
        variation if sample.class_count else variation / 4,
        neighbour_distance / attribute_count**0.5,
        1 - neighbour_distance / mean_distance,
    )


def _compute_relative_variation(context: FeatureContext) -> float:
    sample = draw_sample(context)
    chance_variation = (
        1 - ((np.bincount(sample.y) / sample.row_count) ** 2).sum() if sample.class_count else 0.5
    )
    return float(
        _compute_neighbourhoods(context).variation.mean()
        / (chance_variation * sample.row_count / (sample.row_count - 1))
    )


GROUP = Group(
    "concept",
    f"On a sample of {SAMPLE_ROWS:,} rows. A row's {NEIGHBOUR_COUNT} nearest neighbours weigh 1/2, 1/4 and "
    "so on by rank. The published form weighs all rows by distance, which tells little once there are many "
    "attributes and all distances are alike. Two numeric targets differ by their squared difference over "
    "four times the variance, so unrelated ones give .5, as two equal classes do.",
    (
        Feature(
            "concept_variation",
            "The weighted share of a row's neighbours whose target differs, averaged over rows",
            VILALTA,
            lambda context: _compute_neighbourhoods(context).variation.mean(),
        ),
        Feature(
            "relative_concept_variation",
            "That over its value for shuffled targets",
            DATAGEN,
            _compute_relative_variation,
        ),
        Feature(
            "example_cohesion",
            "1 - a row's weighted distance to its neighbours over its mean distance to all rows, averaged "
            "over rows",
            VILALTA,
            lambda context: _compute_neighbourhoods(context).cohesion.mean(),
        ),
        Measure(
            "row_variation",
            "Each row's concept variation",
            VILALTA,
            lambda context: MeasureValues(_compute_neighbourhoods(context).variation),
        ),
        Measure(
            "neighbour_distance",
            "Each row's weighted distance to its neighbours, over the largest possible",
            VILALTA,
            lambda context: MeasureValues(_compute_neighbourhoods(context).distance),
        ),
    ),
)
