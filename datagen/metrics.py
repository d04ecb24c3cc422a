"""The registry of metrics. A metric scores all folds of a run in one pass; an undefined score is NaN."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np

from datagen.errors import truncate_text
from datagen.plugins import Plugin, Registry
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION
from datagen.table import Array


@dataclass(frozen=True, eq=False)
class FoldPredictions:
    """One fitted model's predictions for its test rows. Classes are indices."""

    actual: Array
    predicted: Array
    probabilities: Array | None = None
    confidences: Array | None = None
    """The values that rank the rows for each class: the probabilities, or else the decision function."""
    prior: Array | None = None
    """The class frequencies of the training rows."""


@dataclass(frozen=True, eq=False)
class _Ranking:
    """One class's rows, sorted by fold and then by ascending confidence, in groups of equal confidence."""

    fold_indices: Array
    """The fold of each group."""
    lower_counts: Array
    """The rows of its fold that have a lower confidence."""
    row_counts: Array
    positive_counts: Array


class ConcatenatedFolds:
    """The concatenated rows of all folds, with the statistics that several metrics share."""

    def __init__(self, folds: Sequence[FoldPredictions], class_count: int = 0) -> None:
        self.folds, self.class_count = folds, class_count
        self.sizes = np.array([len(fold.actual) for fold in folds])
        self.fold_indices = np.repeat(np.arange(len(folds)), self.sizes)
        self.actual = np.concatenate([fold.actual for fold in folds])
        self.predicted = np.concatenate([fold.predicted for fold in folds])

    def sum(self, values: Array) -> Array:
        return np.bincount(self.fold_indices, values, len(self.sizes))

    def mean(self, values: Array) -> Array:
        return np.asarray(self.sum(values) / self.sizes)

    @cached_property
    def probabilities(self) -> Array | None:
        return _concatenate_optional([fold.probabilities for fold in self.folds])

    @cached_property
    def true_class_probabilities(self) -> Array:
        """Without probabilities, 1 for a correct prediction and 0 for a wrong one."""
        return np.concatenate(
            [
                np.asarray(fold.actual == fold.predicted, float)
                if fold.probabilities is None
                else fold.probabilities[np.arange(len(fold.actual)), fold.actual]
                for fold in self.folds
            ]
        )

    @cached_property
    def true_positives(self) -> Array:
        return self._sum_by_class(self.actual, self.actual == self.predicted)

    @cached_property
    def actual_counts(self) -> Array:
        return self._sum_by_class(self.actual)

    @cached_property
    def predicted_counts(self) -> Array:
        return self._sum_by_class(self.predicted)

    def average_ratios(self, numerators: Array, denominators: Array) -> Array:
        """Return each fold's mean ratio over the classes that are present or predicted; 0 / 0 counts as 0."""
        class_counts = (self.actual_counts + self.predicted_counts > 0).sum(axis=1)
        return np.asarray((numerators / np.maximum(denominators, 1)).sum(axis=1) / class_counts)

    def average_rankings(self, score_ranking: Callable[[_Ranking, Array], Array]) -> Array:
        """Return each fold's mean of `score_ranking(ranking, positive_counts)` over the classes."""
        if not self._rankings:
            return np.full(len(self.sizes), np.nan)
        scores = [
            score_ranking(ranking, self.actual_counts[:, code]) for code, ranking in self._rankings.items()
        ]
        return np.asarray(np.nansum(scores, axis=0) / np.isfinite(scores).sum(axis=0))

    @cached_property
    def _rankings(self) -> dict[int, _Ranking]:
        """The one-vs-rest ranking of each class that is present; of two classes, only the second's."""
        confidences = _concatenate_optional([fold.confidences for fold in self.folds])
        if confidences is None:
            return {}
        fold_starts = np.cumsum(self.sizes) - self.sizes
        rankings = {}
        for code in (
            (1,) if self.class_count == 2 else np.flatnonzero(self.actual_counts.any(axis=0)).tolist()
        ):
            order = np.lexsort((confidences[:, code], self.fold_indices))
            sorted_confidences = confidences[order, code]
            is_start = np.empty(len(order), bool)
            is_start[1:] = sorted_confidences[1:] != sorted_confidences[:-1]
            is_start[fold_starts] = True
            starts = np.flatnonzero(is_start)
            fold_indices = self.fold_indices[starts]
            rankings[code] = _Ranking(
                fold_indices,
                starts - fold_starts[fold_indices],
                np.diff(starts, append=len(order)),
                np.add.reduceat(self.actual[order] == code, starts, dtype=np.int64),
            )
        return rankings

    def _sum_by_class(self, codes: Array, weights: Array | None = None) -> Array:
        cells = self.fold_indices * self.class_count + codes
        return np.bincount(cells, weights, len(self.sizes) * self.class_count).reshape(-1, self.class_count)


@dataclass(frozen=True, eq=False)
class Metric:
    compute: Callable[[ConcatenatedFolds], Array]
    """Returns the score of each fold."""
    tasks: tuple[str, ...] = (CLASSIFICATION,)
    maximize: bool = True


def count_pairs(first: Array, second: Array) -> Array:
    """Return a row of (first, second, count) for each pair of codes that occurs."""
    width = int(second.max()) + 1
    pairs = first * width + second
    if (first.max() + 1) * width > 16 * len(pairs):
        present_pairs, counts = np.unique(pairs, return_counts=True)
    else:
        all_counts = np.bincount(pairs)
        present_pairs = all_counts.nonzero()[0]
        counts = all_counts[present_pairs]
    return np.array((present_pairs // width, present_pairs % width, counts)).T


def _concatenate_optional(arrays: Sequence[Array | None]) -> Array | None:
    present = [array for array in arrays if array is not None]
    return np.concatenate(present) if len(present) == len(arrays) else None


def _compute_accuracy(folds: ConcatenatedFolds) -> Array:
    return folds.mean(folds.actual == folds.predicted)


def _compute_balanced_accuracy(folds: ConcatenatedFolds) -> Array:
    recalls = folds.true_positives / np.maximum(folds.actual_counts, 1)
    return np.asarray(recalls.sum(axis=1) / (folds.actual_counts > 0).sum(axis=1))


def _compute_precision(folds: ConcatenatedFolds) -> Array:
    return folds.average_ratios(folds.true_positives, folds.predicted_counts)


def _compute_recall(folds: ConcatenatedFolds) -> Array:
    return folds.average_ratios(folds.true_positives, folds.actual_counts)


def _compute_f1(folds: ConcatenatedFolds) -> Array:
    return folds.average_ratios(2 * folds.true_positives, folds.actual_counts + folds.predicted_counts)


def _compute_mcc(folds: ConcatenatedFolds) -> Array:
    """Return the Matthews correlation in Gorodkin's multiclass form; 0 if either side is constant."""
    actual, predicted = (counts.astype(float) for counts in (folds.actual_counts, folds.predicted_counts))
    squares = folds.sizes.astype(float) ** 2
    covariance = folds.true_positives.sum(axis=1) * folds.sizes - (actual * predicted).sum(axis=1)
    variance_product = (squares - (actual**2).sum(axis=1)) * (squares - (predicted**2).sum(axis=1))
    return np.where(variance_product > 0, covariance / np.sqrt(variance_product), 0).clip(-1, 1)


def _compute_log_loss(folds: ConcatenatedFolds) -> Array:
    if folds.probabilities is None:
        return np.full(len(folds.sizes), np.nan)
    epsilon = np.finfo(float).eps
    return folds.mean(-np.log(folds.true_class_probabilities.clip(epsilon, 1 - epsilon)))


def _compute_brier_score(folds: ConcatenatedFolds) -> Array:
    if folds.probabilities is None:
        return np.full(len(folds.sizes), np.nan)
    errors = folds.probabilities.copy()
    errors[np.arange(len(errors)), folds.actual] -= 1
    return folds.mean(np.einsum("ij,ij->i", errors, errors)) / (2 if folds.class_count == 2 else 1)


def _compute_information_score(folds: ConcatenatedFolds) -> Array:
    """Return Kononenko and Bratko's information score: the bits gained or lost for the true class."""
    prior = _concatenate_optional(
        [None if fold.prior is None else fold.prior[fold.actual] for fold in folds.folds]
    )
    if prior is None:
        return np.full(len(folds.sizes), np.nan)
    probabilities = folds.true_class_probabilities
    bits = np.where(
        probabilities > prior, np.log2(probabilities / prior), np.log2((1 - prior) / (1 - probabilities))
    )
    return folds.mean(np.where(probabilities == prior, 0, bits))


def _compute_auc(folds: ConcatenatedFolds) -> Array:
    """Return the Mann-Whitney U statistic divided by its maximum."""

    def score_ranking(ranking: _Ranking, positive_counts: Array) -> Array:
        mean_ranks = ranking.lower_counts + (ranking.row_counts + 1) / 2
        rank_sums = np.bincount(ranking.fold_indices, mean_ranks * ranking.positive_counts)
        pair_counts = positive_counts * (folds.sizes - positive_counts)
        u_statistics = rank_sums - positive_counts * (positive_counts + 1) / 2
        return np.where(pair_counts > 0, u_statistics / pair_counts, np.nan)

    return folds.average_rankings(score_ranking)


def _compute_average_precision(folds: ConcatenatedFolds) -> Array:
    """Return the mean, over the positive rows, of the precision at each one's confidence."""

    def score_ranking(ranking: _Ranking, positive_counts: Array) -> Array:
        preceding_positives = np.cumsum(ranking.positive_counts) - ranking.positive_counts
        true_positives = np.cumsum(positive_counts)[ranking.fold_indices] - preceding_positives
        precisions = true_positives / (folds.sizes[ranking.fold_indices] - ranking.lower_counts)
        return np.asarray(
            np.bincount(ranking.fold_indices, precisions * ranking.positive_counts) / positive_counts
        )

    return folds.average_rankings(score_ranking)


def _compute_rmse(folds: ConcatenatedFolds) -> Array:
    return np.sqrt(folds.mean((folds.predicted - folds.actual) ** 2))


def _compute_mae(folds: ConcatenatedFolds) -> Array:
    return folds.mean(abs(folds.predicted - folds.actual))


def _compute_r2(folds: ConcatenatedFolds) -> Array:
    variance = folds.mean((folds.actual - folds.mean(folds.actual)[folds.fold_indices]) ** 2)
    has_variance = np.array([np.ptp(fold.actual) > 0 for fold in folds.folds])
    return np.where(has_variance, 1 - folds.mean((folds.predicted - folds.actual) ** 2) / variance, np.nan)


def _compute_bcubed_f(classes: Array, clusters: Array) -> float:
    clusters = np.unique(clusters, return_inverse=True)[1]
    pair_classes, pair_clusters, pair_counts = count_pairs(classes, clusters).T
    precision = (pair_counts**2 / np.bincount(clusters)[pair_clusters]).sum() / len(classes)
    recall = (pair_counts**2 / np.bincount(classes)[pair_classes]).sum() / len(classes)
    return float(2 * precision * recall / (precision + recall))


def _compute_adjusted_rand(classes: Array, clusters: Array) -> float:
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(classes, clusters))


def _apply_to_each_fold(
    function: Callable[[Array, Array], float], needs_probabilities: bool = False
) -> Callable[[ConcatenatedFolds], Array]:
    """Convert `function(y_true, y_pred)` to `Metric.compute`. It gets copies of the shared arrays."""

    def compute(folds: ConcatenatedFolds) -> Array:
        pairs = (
            (fold.actual, fold.probabilities if needs_probabilities else fold.predicted)
            for fold in folds.folds
        )
        return np.array(
            [np.nan if output is None else function(y.copy(), output.copy()) for y, output in pairs]
        )

    return compute


def _adapt_plugin(plugin: Plugin) -> Metric:
    if not callable(plugin.definition):
        raise plugin.create_error("must be a function f(y_true, y_pred)")
    function, needs_probabilities = (
        plugin.guard(plugin.definition),
        bool(plugin.options["needs_probabilities"]),
    )

    def score_fold(y_true: Array, y_pred: Array) -> float:
        if not isinstance(score := function(y_true, y_pred), Real | np.bool_):
            raise plugin.create_error(f"must return one number, not {truncate_text(repr(score))}")
        return float(score)

    return Metric(
        _apply_to_each_fold(score_fold, needs_probabilities),
        (CLASSIFICATION,) if needs_probabilities else (CLASSIFICATION, REGRESSION, CLUSTERING),
        bool(plugin.options["maximize"]),
    )


METRICS = Registry(
    "metric",
    {
        "accuracy": Metric(_compute_accuracy),
        "balanced_accuracy": Metric(_compute_balanced_accuracy),
        "precision": Metric(_compute_precision),
        "recall": Metric(_compute_recall),
        "f1": Metric(_compute_f1),
        "mcc": Metric(_compute_mcc),
        "auc": Metric(_compute_auc),
        "average_precision": Metric(_compute_average_precision),
        "log_loss": Metric(_compute_log_loss, maximize=False),
        "brier_score": Metric(_compute_brier_score, maximize=False),
        "information_score": Metric(_compute_information_score),
        "rmse": Metric(_compute_rmse, (REGRESSION,), maximize=False),
        "mae": Metric(_compute_mae, (REGRESSION,), maximize=False),
        "r2": Metric(_compute_r2, (REGRESSION,)),
        "bcubed_f": Metric(_apply_to_each_fold(_compute_bcubed_f), (CLUSTERING,)),
        "adjusted_rand": Metric(_apply_to_each_fold(_compute_adjusted_rand), (CLUSTERING,)),
    },
    _adapt_plugin,
)


def list_builtin_metrics(task: str) -> list[str]:
    """Return the names of the scores that every run of `task` stores."""
    return [name for name, metric in METRICS.builtins.items() if task in metric.tasks]


@np.errstate(divide="ignore", invalid="ignore")
def compute_scores(
    names: Sequence[str], predictions: Sequence[FoldPredictions], class_count: int = 0
) -> dict[str, Array]:
    """Return each fold's score for the metrics `names`. `class_count` is 0 except in classification."""
    folds = ConcatenatedFolds(predictions, class_count)
    return {name: METRICS.require(name).compute(folds) for name in names}


def compute_clustering_scores(classes: Array, clusters: Array, names: Sequence[str] = ()) -> dict[str, float]:
    """Return the built-in scores of one clustering, and those of the metrics `names`."""
    scores = compute_scores([*list_builtin_metrics(CLUSTERING), *names], [FoldPredictions(classes, clusters)])
    return {name: float(values[0]) for name, values in scores.items()}
