"""Scores of predictions against the true posterior, which have no label noise."""

import numpy as np

from datagen.table import Array

_BIN_COUNT = 15
_MIN_PROBABILITY = float(np.finfo(float).eps)


def compute_cross_entropies(posterior: Array, probabilities: Array) -> Array:
    """Return each row's expected log loss in nats. Both arguments have a column for each class."""
    return np.asarray(-(posterior * np.log(np.maximum(probabilities, _MIN_PROBABILITY))).sum(axis=-1))


@np.errstate(invalid="ignore")
def score_against_posterior(
    posterior: Array,
    is_nominal: bool,
    predicted: Array,
    probabilities: Array | None,
    group_indices: Array,
    group_count: int,
) -> dict[str, Array]:
    """Return `excess_error`, `kl_divergence` and `calibration_error`, for each group of rows.

    `posterior` has a row for each row: the class probabilities, or the mean and variance. The last two scores
    need `probabilities`. A group without rows gets NaN.
    """
    sizes = np.bincount(group_indices, minlength=group_count)

    def average(values: Array) -> Array:
        return np.asarray(np.bincount(group_indices, values, group_count) / sizes)

    if not is_nominal:
        return {"excess_error": average((predicted - posterior[:, 0]) ** 2)}
    regrets = posterior.max(axis=1) - posterior[np.arange(len(posterior)), predicted]
    if probabilities is None:
        return {"excess_error": average(regrets)}
    divergences = compute_cross_entropies(posterior, probabilities) - compute_cross_entropies(
        posterior, posterior
    )
    class_count = posterior.shape[1]
    bins = np.clip((probabilities * _BIN_COUNT).astype(np.intp), 0, _BIN_COUNT - 1)
    cell_indices = (group_indices[:, None] * class_count + np.arange(class_count)) * _BIN_COUNT + bins
    residuals = np.bincount(
        cell_indices.ravel(), (probabilities - posterior).ravel(), group_count * class_count * _BIN_COUNT
    )
    return {
        "excess_error": average(regrets),
        "kl_divergence": average(np.maximum(divergences, 0)),
        # Halved, so that for two classes it is the error of either one's probability.
        "calibration_error": abs(residuals).reshape(group_count, -1).sum(axis=1) / (2 * sizes),
    }
