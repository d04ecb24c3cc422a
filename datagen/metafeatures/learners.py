"""Fast learners, cross-validated on the sample's folds. A score is accuracy, or R2 for a numeric target."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.neighbours import TIE_TOLERANCE, compute_loss
from datagen.metafeatures.sampling import FOLD_COUNT, Sample, draw_class_sample, draw_sample
from datagen.metafeatures.trees import compute_gains, sort_columns
from datagen.table import Array

RANDOM_TREE_COUNT = 64
RANDOM_TREE_DEPTH = 3
_RIDGE = 1e-6


@dataclass(frozen=True)
class StumpScores:
    best: float
    average: float
    worst: float
    best_columns: list[int]
    """The encoded column with the highest training gain in each fold."""


def _iter_folds(sample: Sample) -> Iterator[tuple[Array, Array]]:
    """Yield the masks of each fold's training and test rows."""
    require_applicable(
        sample.row_count >= FOLD_COUNT, f"there are fewer than {FOLD_COUNT} rows with a target"
    )
    for folds in sample.folds:
        for fold in np.unique(folds):
            yield folds != fold, folds == fold


def _score_leaves(sample: Sample, train: Array, test: Array) -> Array:
    """Return each leaf's contribution to the score.

    The last axis of `train` and `test` has a leaf's sums of `Sample.targets`, then its row count.
    """
    if sample.class_count:
        predicted = train[..., :-1].argmax(axis=-1)[..., None]
        return np.asarray(np.take_along_axis(test, predicted, axis=-1)[..., 0] / sample.folds.size)
    mean = train[..., 0] / np.maximum(train[..., 1], 1)
    return np.asarray((2 * mean * test[..., 0] - mean**2 * test[..., 1]) / sample.folds.size)


@memoize
def score_stumps(context: FeatureContext) -> StumpScores:
    sample, ranked = draw_sample(context), sort_columns(context)
    x, attribute_indices, column_indices = (
        sample.x[ranked.columns],
        sample.attribute_indices[ranked.columns],
        np.arange(len(sample.x)),
    )
    totals = np.column_stack((sample.targets, np.ones(sample.row_count)))
    scores, best_columns = np.zeros(3), []
    for train, test in _iter_folds(sample):
        train_indices = np.flatnonzero(train.take(ranked.rows)).reshape(len(x), -1)
        values = ranked.values.take(train_indices)
        gain = compute_gains(
            ranked.rows.take(train_indices),
            values,
            np.array([train_indices.shape[1]]),
            sample.y,
            sample.class_count,
        ).round(8)
        split_index = gain.argmax(axis=1)
        best_gain = gain[column_indices, split_index]
        threshold = (
            values[column_indices, split_index]
            + values[column_indices, np.minimum(split_index + 1, train_indices.shape[1] - 1)]
        ) / 2
        is_left = x <= np.where(best_gain < 0, np.inf, threshold)[:, None]
        fold_totals = np.hstack((totals * train[:, None], totals * test[:, None]))
        left_totals = is_left @ fold_totals
        column_scores = sum(
            _score_leaves(sample, *np.hsplit(side, 2))
            for side in (left_totals, fold_totals.sum(axis=0) - left_totals)
        )
        # Ties are broken by column index, because the gain ranking depends on the test rows.
        by_gain = np.lexsort((ranked.columns, -best_gain))
        attribute_columns = by_gain[np.sort(np.unique(attribute_indices[by_gain], return_index=True)[1])]
        attribute_scores = np.asarray(column_scores)[attribute_columns]
        scores += attribute_scores[0], attribute_scores.mean(), attribute_scores[-1]
        best_columns.append(int(ranked.columns[attribute_columns[0]]))
    return StumpScores(scores[0], scores[1], scores[2], best_columns)


def score_elite_nn(context: FeatureContext) -> float:
    """Score the nearest neighbour on the stump's attribute, averaging over equidistant neighbours."""
    sample, loss = draw_sample(context), 0.0
    for column, (train, test) in zip(score_stumps(context).best_columns, _iter_folds(sample), strict=True):
        by_value = np.flatnonzero(train)[np.argsort(sample.x[column, train])]
        train_values, test_values = sample.x[column, by_value], sample.x[column, test]
        above = train_values.searchsorted(test_values).clip(1, len(train_values) - 1)
        radius = (
            np.minimum(
                np.abs(train_values[above] - test_values), np.abs(train_values[above - 1] - test_values)
            )
            + TIE_TOLERANCE
        )
        start, stop = (
            train_values.searchsorted(test_values - radius),
            train_values.searchsorted(test_values + radius, "right"),
        )
        y, y_test = sample.y[by_value], sample.y[test]
        if sample.class_count:
            keys = np.sort(y * len(y) + np.arange(len(y)))
            correct_count = keys.searchsorted(y_test * len(y) + stop) - keys.searchsorted(
                y_test * len(y) + start
            )
            loss += (1 - correct_count / (stop - start)).sum()
        else:
            sums = np.cumsum([np.append(0, y), np.append(0, y**2)], axis=1)
            mean, square = (sums[:, stop] - sums[:, start]) / (stop - start)
            loss += (square - 2 * mean * y_test + y_test**2).sum()
    return 1 - loss / sample.folds.size


def score_random_trees(context: FeatureContext) -> float:
    sample, ranked = draw_sample(context), sort_columns(context)
    folds = [test for _, test in _iter_folds(sample)]
    leaves_per_tree = 2**RANDOM_TREE_DEPTH
    # NumPy guarantees only the raw bit stream to be stable across versions.
    column_uniforms, quantiles = (
        np.random.PCG64(0).random_raw((2, RANDOM_TREE_COUNT * leaves_per_tree)) / 2.0**64
    )
    columns = (column_uniforms * len(ranked.columns)).astype(np.intp)
    # A threshold at the maximum would send every row to the left child.
    thresholds = np.minimum(
        ranked.values[columns, (quantiles * sample.row_count).astype(np.intp)], 1 - TIE_TOLERANCE
    )
    is_right = sample.x[ranked.columns[columns]] > thresholds[:, None]
    tree_offsets = np.arange(RANDOM_TREE_COUNT)[:, None] * leaves_per_tree
    node = np.ones((RANDOM_TREE_COUNT, sample.row_count), np.intp)
    for _ in range(RANDOM_TREE_DEPTH):
        node = 2 * node + is_right.take(
            (tree_offsets + node) * sample.row_count + np.arange(sample.row_count)
        )
    leaf, leaf_count = tree_offsets + node - leaves_per_tree, RANDOM_TREE_COUNT * leaves_per_tree
    sums = np.zeros((len(folds), leaf_count, sample.targets.shape[1] + 1))
    for totals, test in zip(sums, folds, strict=True):
        test_leaves, y = leaf[:, test].ravel(), np.tile(sample.y[test], RANDOM_TREE_COUNT)
        if sample.class_count:
            totals[:, :-1] = np.bincount(
                test_leaves * sample.class_count + y, None, leaf_count * sample.class_count
            ).reshape(leaf_count, -1)
        else:
            totals[:, 0] = np.bincount(test_leaves, y, leaf_count)
        totals[:, -1] = np.bincount(test_leaves, minlength=leaf_count)
    return float(
        _score_leaves(sample, sums.sum(axis=0) / len(sample.folds) - sums, sums).sum() / RANDOM_TREE_COUNT
    )


def score_naive_bayes(context: FeatureContext) -> float:
    sample = draw_class_sample(context)
    x, correct_count = sample.standardised[sample.is_numeric].T, 0
    label_counts = np.array([codes.max() + 1 for codes in sample.codes], np.intp)
    indicators = np.zeros((sample.row_count, label_counts.sum()))
    for codes, start in zip(sample.codes, np.cumsum(label_counts) - label_counts, strict=True):
        indicators[np.arange(sample.row_count), start + codes] = 1
    for train, test in _iter_folds(sample):
        class_indicators = sample.targets[train].T
        class_counts = class_indicators.sum(axis=1, keepdims=True)
        mean = class_indicators @ x[train] / np.maximum(class_counts, 1)
        variance = (
            class_indicators @ (x[train] - mean[sample.y[train]]) ** 2 / np.maximum(class_counts, 1) + 1e-9
        )
        likelihoods = (class_indicators @ indicators[train] + 1) / (
            class_counts + np.repeat(label_counts, label_counts)
        )
        log_posterior = x[test] @ (mean / variance).T - x[test] ** 2 @ (0.5 / variance).T
        log_posterior += np.log(class_counts[:, 0]) - 0.5 * (mean**2 / variance + np.log(variance)).sum(
            axis=1
        )
        log_posterior += indicators[test] @ np.log(likelihoods).T
        correct_count += int((log_posterior.argmax(axis=1) == sample.y[test]).sum())
    return correct_count / sample.folds.size


def score_linear_model(context: FeatureContext) -> float:
    """Score linear discriminant analysis, or least squares for a numeric target."""
    sample, loss = draw_sample(context), 0.0
    x = sample.standardised.T
    if x.shape[1] > sample.row_count:
        # Project onto the row space, which preserves inner products.
        variances, axes = np.linalg.eigh(x @ x.T)
        x = axes * np.sqrt(np.maximum(variances, 0))
    total_scatter = x.T @ x + _RIDGE * sample.row_count * np.eye(x.shape[1])
    for train, test in _iter_folds(sample):
        scatter, targets = total_scatter - x[test].T @ x[test], sample.targets[train]
        if sample.class_count:
            class_counts = targets.sum(axis=0)
            means = x[train].T @ targets / np.maximum(class_counts, 1)
            weights = np.linalg.solve(scatter - (means * class_counts) @ means.T, means) * train.sum()
            predicted = (x[test] @ weights - (means * weights).sum(axis=0) / 2 + np.log(class_counts)).argmax(
                axis=1
            )
        else:
            train_mean, y = x[train].mean(axis=0), sample.y[train]
            weights = np.linalg.solve(
                scatter - train.sum() * np.outer(train_mean, train_mean), (y - y.mean()) @ x[train]
            )
            predicted = (x[test] - train_mean) @ weights + y.mean()
        loss += compute_loss(sample, predicted, sample.y[test]).sum()
    return 1 - loss / sample.folds.size


_MAX_NEWTON_STEPS = 100


def fit_svm(signed_rows: Array) -> Array:
    """Fit a linear SVM with squared hinge loss and C = 1 by Newton's method, and return its weights.

    Each of `signed_rows` ends in a 1 and is multiplied by its class's sign. The objective is that of
    scikit-learn's LinearSVC, whose solver is far slower on wide, nearly separable data.
    """
    weights = np.zeros(signed_rows.shape[1])
    for _ in range(_MAX_NEWTON_STEPS):
        slack = 1 - signed_rows @ weights
        support_rows = signed_rows[slack > 0]
        if len(support_rows) < len(weights):
            newton_weights = support_rows.T @ np.linalg.solve(
                support_rows @ support_rows.T + np.eye(len(support_rows)) / 2, np.ones(len(support_rows))
            )
        else:
            newton_weights = np.linalg.solve(
                support_rows.T @ support_rows + np.eye(len(weights)) / 2, support_rows.sum(axis=0)
            )
        step = newton_weights - weights
        if np.abs(step).max() < 1e-9:
            break
        weights += _search_step_length(weights, step, slack, signed_rows @ step) * step
    return weights


def _search_step_length(weights: Array, step: Array, slack: Array, margin_change: Array) -> float:
    """Return the step length that minimises the loss, which is piecewise quadratic along `step`."""
    length = 1.0
    for _ in range(_MAX_NEWTON_STEPS):
        is_support = slack > length * margin_change
        slope = 2 * margin_change[is_support] @ slack[is_support] - weights @ step
        length, previous_length = (
            slope / (step @ step + 2 * margin_change[is_support] @ margin_change[is_support]),
            length,
        )
        if length == previous_length:
            break
    return length
