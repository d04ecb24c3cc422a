"""Similarity scores between two sets of points."""

import math
from dataclasses import dataclass

import numpy as np

from datagen.coverage.space import NEIGHBOUR_COUNT, compute_distances, compute_radii, get_subsample_size
from datagen.table import Array

MIN_DATASETS = NEIGHBOUR_COUNT + 1
_SUBSAMPLE_COUNT = 100
_AUC_SPLIT_COUNT = 3
_FOLD_COUNT = 5
_TREE_COUNT = 60
_MAX_CLASSIFIER_ROWS = 1000


@dataclass(frozen=True)
class Scores:
    coverage: float
    """The fraction of reference datasets with a suite dataset within their 5-nearest-neighbour radius."""
    converse: float
    """Coverage with the sets swapped. It is low for a narrow or distant suite."""
    auc: float
    """The cross-validated AUC of a random forest that classifies the two sets; .5 is chance."""

    @property
    def verdict(self) -> str:
        """A grade from all three scores, since a suite collapsed to the centre still has high coverage."""
        minimum = min(self.coverage, self.converse)
        if minimum >= 0.9 and self.auc <= 0.75:
            return "good"
        return "fair" if minimum >= 0.7 and self.auc <= 0.9 else "poor"


def compute_coverages(
    suite: Array, reference: Array, subsample_count: int = _SUBSAMPLE_COUNT
) -> tuple[float, float]:
    """Return coverage and its converse, subsampling the larger set so that size gives no advantage."""
    size, rng = min(len(suite), len(reference)), np.random.default_rng(0)
    reference_size, results = get_subsample_size(len(reference), len(suite)), []
    for _ in range(
        1 if len(suite) == len(reference) else min(subsample_count, 1 + 10**7 // reference_size**2)
    ):
        suite_sample = suite[rng.permutation(len(suite))[:size]]
        reference_sample = reference[rng.permutation(len(reference))[:reference_size]]
        distances = compute_distances(reference_sample, suite_sample)
        covered = (
            distances.min(axis=1) <= compute_radii(reference_sample),
            distances[:size].min(axis=0) <= compute_radii(suite_sample),
        )
        results.append([mask.mean() for mask in covered])
    coverage, converse = np.mean(results, axis=0).tolist()
    return coverage, converse


def compute_expected_coverage(suite_size: int, reference_size: int) -> float:
    """Return the probability that not all 5 nearest neighbours are reference datasets, under the null."""
    other_count, size = get_subsample_size(reference_size, suite_size) - 1, min(suite_size, reference_size)
    return 1 - math.comb(other_count, NEIGHBOUR_COUNT) / math.comb(other_count + size, NEIGHBOUR_COUNT)


def compute_auc(suite: Array, reference: Array) -> float:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_score

    rng = np.random.default_rng(0)
    sets = [points[rng.permutation(len(points))[:_MAX_CLASSIFIER_ROWS]] for points in (suite, reference)]
    is_real = np.repeat([0, 1], list(map(len, sets)))
    forest = RandomForestClassifier(_TREE_COUNT, min_samples_leaf=2, class_weight="balanced", random_state=0)
    fold_scores = cross_val_score(
        forest, np.vstack(sets), is_real, cv=StratifiedKFold(_FOLD_COUNT), scoring="roc_auc"
    )
    return float(fold_scores.mean())


def compute_scores(suite: Array, reference: Array) -> Scores:
    return Scores(*compute_coverages(suite, reference), compute_auc(suite, reference))


def compute_baseline(reference: Array) -> Scores | None:
    """Return the scores of one half of `reference` against the other, or None if it is too small."""
    if len(reference) < 2 * MIN_DATASETS:
        return None
    rng = np.random.default_rng(0)
    halves = [np.array_split(rng.permutation(reference), 2) for _ in range(_SUBSAMPLE_COUNT // 5)]
    coverage, converse = np.mean(
        [compute_coverages(first, second, subsample_count=1) for first, second in halves], axis=0
    ).tolist()
    return Scores(
        coverage,
        converse,
        float(np.mean([compute_auc(first, second) for first, second in halves[:_AUC_SPLIT_COUNT]])),
    )
