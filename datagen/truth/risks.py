"""Expected losses and scores of a posterior, which is classes x rows, or a row of means and of variances."""

import numpy as np

from datagen.table import Array

_MIN_PROBABILITY = 1e-300
_MAX_RANKED_VALUES = 2**15
_MIN_RANKED_ROWS = 2**11


def compute_risks(posterior: Array, is_nominal: bool) -> Array:
    """Return each row's minimum expected error: 0-1 loss for a nominal target, else squared error."""
    return np.asarray(1 - posterior.max(axis=0) if is_nominal else posterior[1])


def compute_regrets(posterior: Array, estimate: Array, is_nominal: bool) -> Array:
    """Return each row's expected error of predicting with `estimate`, less that of `posterior`."""
    if not is_nominal:
        return np.asarray((estimate[0] - posterior[0]) ** 2)
    return np.asarray(
        posterior.max(axis=0) - np.take_along_axis(posterior, estimate.argmax(axis=0)[None], 0)[0]
    )


def compute_cross_entropies(posterior: Array, estimate: Array) -> Array:
    """Return each row's expected log loss of `estimate`, in nats."""
    return np.asarray(-(posterior * np.log(np.maximum(estimate, _MIN_PROBABILITY))).sum(axis=0))


def compute_expected_auc(posterior: Array, scores: Array, weights: Array) -> float | None:
    """Return the expected one-vs-rest AUC of `scores`, averaged over the classes that occur."""
    areas = []
    class_count = len(posterior)
    for probabilities, class_scores in zip(posterior, scores, strict=True):
        # Rounded, so that floating-point error does not break a tie.
        _, ranks = np.unique(class_scores.round(12), return_inverse=True)
        positives, negatives = (
            np.bincount(ranks, weights * mass) for mass in (probabilities, 1 - probabilities)
        )
        if min(positives.sum(), negatives.sum()) > 1e-12:
            areas.append(
                positives @ (np.cumsum(negatives) - negatives / 2) / positives.sum() / negatives.sum()
            )
        if class_count == 2:  # Both classes have the same area.
            break
    return float(np.mean(areas)) if areas else None


def select_ranked_rows(posterior: Array) -> slice:
    """Return the leading rows of a sample that suffice for its AUC, which sorts them once per class."""
    minority_share = max(float(posterior.sum(axis=1).min()), 1e-9) / posterior.shape[1]
    row_count = max(_MAX_RANKED_VALUES // len(posterior), _MIN_RANKED_ROWS)
    return slice(int(max(row_count, 200 / minority_share if len(posterior) == 2 else 0)))
