"""Greedy ensemble selection (Caruana et al. 2004)."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from datagen.advice.candidates import Candidate
from datagen.metrics import FoldPredictions
from datagen.table import Array

MAX_VOTES = 12


def select_members(
    predictions_by_candidate: Mapping[Candidate, Sequence[FoldPredictions]],
    first: Candidate,
    class_count: int,
    seconds: Mapping[Candidate, float],
    time_limit: float,
) -> tuple[dict[Candidate, int], float]:
    """Return each member's vote count and the ensemble's validation score, starting from `first`.

    The members' `seconds` sum to at most `time_limit`. `class_count` is 0 for regression.
    """
    folds = predictions_by_candidate[first]
    actual = np.concatenate([fold.actual for fold in folds])
    starts = np.cumsum([0, *(len(fold.actual) for fold in folds)])[:-1]
    sizes = np.diff(starts, append=len(actual))
    variances = np.array([fold.actual.var() for fold in folds])
    soft_predictions = {
        candidate: np.concatenate([_get_soft_predictions(fold, class_count) for fold in candidate_folds])
        for candidate, candidate_folds in predictions_by_candidate.items()
    }

    def score_ensemble(mean: Array) -> tuple[float, float]:
        """Return the mean fold score, and the negative Brier score to break ties in accuracy."""
        if not class_count:
            errors = np.add.reduceat((mean - actual) ** 2, starts) / sizes
            return float(np.mean(1 - errors[variances > 0] / variances[variances > 0])), 0.0
        brier = (mean**2).sum() - 2 * mean[np.arange(len(actual)), actual].sum()
        return float(
            np.mean(np.add.reduceat(mean.argmax(axis=1) == actual, starts, dtype=int) / sizes)
        ), -brier

    votes, total = Counter([first]), soft_predictions[first]
    best_votes, best_score = dict(votes), score_ensemble(total)[0]
    for size in range(2, MAX_VOTES + 1):
        remaining_seconds = time_limit - sum(seconds[candidate] for candidate in votes)
        scores = {
            candidate: score_ensemble((total + soft_predictions[candidate]) / size)
            for candidate in soft_predictions
            if candidate in votes or seconds[candidate] <= remaining_seconds
        }
        selected = max(scores, key=scores.__getitem__)
        votes[selected] += 1
        total = total + soft_predictions[selected]
        if scores[selected][0] > best_score + 1e-12:
            best_votes, best_score = dict(votes), scores[selected][0]
    return best_votes, best_score


def _get_soft_predictions(fold: FoldPredictions, class_count: int) -> Array:
    if not class_count:
        return fold.predicted
    return np.eye(class_count)[fold.predicted] if fold.probabilities is None else fold.probabilities
