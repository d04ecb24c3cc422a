"""Evaluates candidates on fixed train/test splits."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from datagen.advice.candidates import MEASURES, Candidate
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.evaluation.evaluator import Evaluator, FitResult, FoldCache
from datagen.experiments.evaluation.splits import Split, assign_folds
from datagen.runs import Outcome
from datagen.table import Array


@dataclass(frozen=True, eq=False)
class Validation:
    examples: DesignMatrix
    splits: Sequence[Split]
    seed: int = 0
    fold_cache: FoldCache = field(default_factory=FoldCache)

    def fit(self, candidate: Candidate, fold: int) -> FitResult:
        train, test = self.splits[fold]
        with warnings.catch_warnings(action="ignore"):
            return self._create_job(candidate).fit_and_predict(
                fold, lambda: (self.examples.take(train), self.examples.take(test))
            )

    def aggregate_fits(self, candidate: Candidate, fits: Sequence[FitResult]) -> Outcome:
        return self._create_job(candidate).compute_outcome(fits, len(self.splits))

    def score(self, candidate: Candidate) -> float:
        """Return the task's measure over all folds, or NaN if `candidate` cannot be fitted."""
        try:
            fits = [self.fit(candidate, fold) for fold in range(len(self.splits))]
        except (ValueError, IndexError, np.linalg.LinAlgError):
            return np.nan
        score = self.aggregate_fits(candidate, fits).scores[MEASURES[self.examples.task]]
        return np.nan if score is None else score

    def _create_job(self, candidate: Candidate) -> Evaluator:
        job = Evaluator(
            candidate.learner, candidate.chain, self.examples.task, self.seed, cache=self.fold_cache
        )
        return replace(job, chain_key=(candidate.preprocess, candidate.step_params))


def create_cross_validation(
    examples: DesignMatrix, fold_count: int, min_test_rows: int, seed: int = 0
) -> Validation:
    """Return the first folds of a cross-validation that together test at least `min_test_rows` rows."""
    fold_count = min(fold_count, len(examples))
    row_folds = assign_folds(examples.y, fold_count, 1, seed, bool(examples.classes))[0]
    used_fold_count = min(fold_count, -(-min_test_rows * fold_count // len(examples)))
    splits = [
        (np.flatnonzero(row_folds != fold), np.flatnonzero(row_folds == fold))
        for fold in range(used_fold_count)
    ]
    return Validation(examples, splits, seed)


def subsample(
    examples: DesignMatrix, max_rows: int, max_attributes: int | None = None, seed: int = 0
) -> DesignMatrix:
    """Return a random subsample of at most `max_rows` and `max_attributes`, in the original order."""

    def sample_indices(count: int, sample_size: int) -> Array:
        return np.sort(np.random.default_rng(seed).choice(count, sample_size, replace=False))

    if len(examples) > max_rows:
        examples = examples.take(sample_indices(len(examples), max_rows))
    if max_attributes and len(examples.inputs) > max_attributes:
        column_indices = sample_indices(len(examples.inputs), max_attributes)
        examples = replace(
            examples,
            x=examples.x[:, column_indices],
            inputs=tuple(examples.inputs[index] for index in column_indices),
        )
    return examples
