import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from datagen.metrics import FoldPredictions, compute_clustering_scores, compute_scores, list_builtin_metrics

CLASSIFICATION_SCORES = list_builtin_metrics("classification")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 10**6), st.integers(2, 5))
def test_classification_scores_equal_scikit_learns(seed, class_count):
    rng = np.random.default_rng(seed)
    folds = []
    for size in (3, 25, 8):
        weights = (
            rng.integers(0, 3, (size, class_count))
            + np.eye(class_count)[rng.integers(class_count, size=size)]
        )
        probabilities = weights / weights.sum(axis=1, keepdims=True)
        folds.append(
            FoldPredictions(
                rng.integers(class_count, size=size),
                probabilities.argmax(axis=1),
                probabilities,
                probabilities,
            )
        )
    scores = compute_scores(CLASSIFICATION_SCORES, folds, class_count)
    for index, fold in enumerate(folds):
        y, probabilities = fold.actual, fold.probabilities
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, fold.predicted, average="macro")
        scored_classes = [1] if class_count == 2 else set(y)
        expected = {
            "accuracy": metrics.accuracy_score(y, fold.predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, fold.predicted),
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "log_loss": metrics.log_loss(y, probabilities, labels=range(class_count)),
            "auc": np.mean([metrics.roc_auc_score(y == c, probabilities[:, c]) for c in scored_classes]),
            "mcc": metrics.matthews_corrcoef(y, fold.predicted),
            "brier_score": metrics.brier_score_loss(y, probabilities, labels=range(class_count)),
            "average_precision": np.mean(
                [
                    metrics.average_precision_score(y == c, probabilities[:, c]) if c in y else np.nan
                    for c in scored_classes
                ]
            ),
        }
        assert {name: scores[name][index] for name in expected} == pytest.approx(expected, nan_ok=True)


def test_information_score_equals_known_values():
    prior, y = np.array([0.25, 0.75]), np.array([0, 1, 1, 1])

    def score_probabilities(probabilities):
        return compute_scores(
            CLASSIFICATION_SCORES,
            [FoldPredictions(y, probabilities.argmax(axis=1), probabilities, probabilities, prior)],
            2,
        )

    entropy = -(prior * np.log2(prior)).sum()
    assert score_probabilities(np.eye(2)[y])["information_score"] == pytest.approx([entropy])
    assert score_probabilities(np.tile(prior, (4, 1)))["information_score"] == [0]
    # From .25 to .5 gains a bit; from .75 to .5 loses one.
    assert score_probabilities(np.full((4, 2), 0.5))["information_score"] == pytest.approx([(1 - 3) / 4])


def test_regression_scores_equal_scikit_learns_and_a_constant_has_no_r2():
    actual, predicted = np.random.default_rng(0).normal(1e6, 1, (2, 30))
    scores = compute_scores(
        list_builtin_metrics("regression"),
        [FoldPredictions(actual, predicted), FoldPredictions(np.ones(2), np.ones(2))],
    )
    assert scores["rmse"] == pytest.approx([metrics.root_mean_squared_error(actual, predicted), 0])
    assert scores["mae"] == pytest.approx([metrics.mean_absolute_error(actual, predicted), 0])
    assert scores["r2"] == pytest.approx([metrics.r2_score(actual, predicted), np.nan], nan_ok=True)


def test_bcubed_equals_its_definition():
    classes, clusters = np.random.default_rng(0).integers(0, 40, (2, 60))
    same_class, same_cluster = classes == classes[:, None], clusters == clusters[:, None]
    both = (same_class & same_cluster).sum(axis=1)
    precision, recall = (both / same_cluster.sum(axis=1)).mean(), (both / same_class.sum(axis=1)).mean()
    expected = 2 * precision * recall / (precision + recall)
    assert compute_clustering_scores(classes, clusters - 1)["bcubed_f"] == pytest.approx(expected)
