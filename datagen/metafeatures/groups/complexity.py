"""Data complexity measures. Higher values mean that the classes are harder to separate."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from datagen.metafeatures import neighbours
from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.declarations import HO_BASU, LORENA, Feature, Group
from datagen.metafeatures.discriminant import compute_fisher_ratios
from datagen.metafeatures.learners import fit_svm
from datagen.metafeatures.sampling import SAMPLE_ROWS, draw_class_sample
from datagen.table import Array

MAX_CLASSES = 10


@memoize
def _split_class_pairs(context: FeatureContext) -> list[tuple[Array, Array]]:
    """Return the points of each pair of classes, without the columns that are constant in the pair."""
    sample = draw_class_sample(context)
    class_points = [sample.points[sample.y == label] for label in range(min(sample.class_count, MAX_CLASSES))]
    pairs = []
    for first, second in combinations(class_points, 2):
        is_varying = np.ptp(np.vstack((first, second)), axis=0) > 0
        if is_varying.any():
            pairs.append((first[:, is_varying], second[:, is_varying]))
    require_applicable(pairs, "no attribute varies among the largest classes")
    return pairs


def _average_over_pairs(measure: Callable[[Array, Array], float]) -> Callable[[FeatureContext], float]:
    return lambda context: float(np.mean([measure(*pair) for pair in _split_class_pairs(context)]))


def _compute_f1v(first: Array, second: Array) -> float:
    mean_difference = first.mean(axis=0) - second.mean(axis=0)
    centred = np.vstack((first - first.mean(axis=0), second - second.mean(axis=0)))
    _, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
    projection = axes @ mean_difference
    residual = mean_difference - projection @ axes
    # The 1e-12 regularises directions with zero within-class variance.
    ratio = (projection**2 / (singular_values**2 / len(centred) + 1e-12)).sum() + residual @ residual / 1e-12
    return float(1 / (1 + ratio))


def _compute_overlap(first: Array, second: Array) -> tuple[Array, Array]:
    return np.maximum(first.min(axis=0), second.min(axis=0)), np.minimum(
        first.max(axis=0), second.max(axis=0)
    )


def _compute_f2(first: Array, second: Array) -> float:
    low, high = _compute_overlap(first, second)
    return float(np.prod(np.maximum(high - low, 0) / np.ptp(np.vstack((first, second)), axis=0)))


def _select_overlapping_rows(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the rows in the overlap of the most discriminative column, without that column."""
    low, high = _compute_overlap(first, second)
    in_first, in_second = ((rows >= low) & (rows <= high) for rows in (first, second))
    best = (in_first.sum(axis=0) + in_second.sum(axis=0)).argmin()
    return np.delete(first[in_first[:, best]], best, 1), np.delete(second[in_second[:, best]], best, 1)


def _compute_f3(first: Array, second: Array) -> float:
    return sum(map(len, _select_overlapping_rows(first, second))) / (len(first) + len(second))


def _compute_f4(first: Array, second: Array) -> float:
    row_count = remaining_count = len(first) + len(second)
    while first.size and second.size:
        first, second = _select_overlapping_rows(first, second)
        remaining_count, previous_count = len(first) + len(second), remaining_count
        if remaining_count == previous_count:
            break
    return remaining_count / row_count if len(first) and len(second) else 0.0


@memoize
def _compute_linearity(context: FeatureContext) -> Array:
    """Return L1, L2 and L3."""
    results, repeats = [], range(len(draw_class_sample(context).orders))
    for first, second in _split_class_pairs(context):
        x, signs = np.vstack((first, second)), np.repeat([1, -1], [len(first), len(second)])
        mean, std = x.mean(axis=0), x.std(axis=0)
        rows, *interpolated = (
            signs[:, None] * np.column_stack(((points - mean) / std, np.ones(len(x))))
            for points in (
                x,
                *(
                    np.vstack(
                        [
                            neighbours.interpolate_points(class_points, repeat)
                            for class_points in (first, second)
                        ]
                    )
                    for repeat in repeats
                ),
            )
        )
        weights = fit_svm(rows)
        margin, interpolated_margin = (rows @ weights).round(9), (np.vstack(interpolated) @ weights).round(9)
        hinge_loss = np.maximum(1 - margin, 0).mean()
        results.append(
            (hinge_loss / (1 + hinge_loss), (margin <= 0).mean(), (interpolated_margin <= 0).mean())
        )
    return np.asarray(np.mean(results, axis=0))


GROUP = Group(
    "complexity",
    f"For classification, on a sample of {SAMPLE_ROWS:,} rows. Each lies between 0 and 1, and higher is "
    f"harder, as in {LORENA}. "
    f"`f1v` to `l3` are means over the pairs of the {MAX_CLASSES} largest classes. The linear "
    "classifier is a support vector machine with squared hinge loss and C = 1, on standardised attributes. "
    "`l3`, `n1` and `n4` are means of repeats wherever the landmarkers are.",
    (
        Feature(
            "f1",
            "1 / (1 + the largest Fisher ratio of one attribute)",
            HO_BASU,
            lambda context: 1 / (1 + compute_fisher_ratios(draw_class_sample(context)).max()),
        ),
        Feature(
            "f1v",
            "1 / (1 + the Fisher ratio along the best direction)",
            LORENA,
            _average_over_pairs(_compute_f1v),
        ),
        Feature(
            "f2",
            "The product over attributes of the share of the range where classes overlap",
            HO_BASU,
            _average_over_pairs(_compute_f2),
        ),
        Feature(
            "f3",
            "The share of rows in the overlap of the best attribute",
            HO_BASU,
            _average_over_pairs(_compute_f3),
        ),
        Feature(
            "f4",
            "The share left in the overlap after using every attribute in turn",
            LORENA,
            _average_over_pairs(_compute_f4),
        ),
        Feature(
            "l1",
            "s / (1 + s), where s is a linear classifier's mean hinge loss",
            HO_BASU,
            lambda context: _compute_linearity(context)[0],
        ),
        Feature(
            "l2", "That classifier's training error", HO_BASU, lambda context: _compute_linearity(context)[1]
        ),
        Feature(
            "l3",
            "Its error on points between two rows of one class",
            HO_BASU,
            lambda context: _compute_linearity(context)[2],
        ),
        Feature(
            "n1",
            "The share of rows that the minimum spanning tree joins to another class",
            HO_BASU,
            neighbours.compute_n1,
        ),
        Feature(
            "n2",
            "r / (1 + r), where r is the summed distance to the nearest row of the same class over that to "
            "the nearest of another",
            HO_BASU,
            neighbours.compute_n2,
        ),
        Feature("n3", "The leave-one-out error of the nearest neighbour", HO_BASU, neighbours.compute_n3),
        Feature("n4", "Its error on points between two rows of one class", HO_BASU, neighbours.compute_n4),
        Feature(
            "t1",
            "Balls per row needed to cover the rows, largest first, each reaching to another class",
            f"after {HO_BASU}",
            neighbours.compute_t1,
        ),
        Feature(
            "lsc",
            "1 - the mean share of rows nearer to a row than any of another class",
            LORENA,
            neighbours.compute_lsc,
        ),
    ),
)
