"""Cross-validation."""

from functools import partial

from datagen.experiments.dataset import LoadedDataset
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.evaluation.evaluator import Evaluator, FitResult
from datagen.experiments.evaluation.method import (
    REPEATS,
    STRATIFY,
    EvaluationMethod,
    Options,
    should_stratify,
)
from datagen.experiments.evaluation.splits import assign_folds, check_fold_count
from datagen.runs import Outcome
from datagen.spec import values
from datagen.spec.declarations import Field

FOLDS = Field("folds", values.create_integer_parser(2, 100_000), "The number of folds.", "10")


def cross_validate(evaluator: Evaluator, dataset: LoadedDataset, options: Options) -> Outcome:
    fold_count = options["folds"]
    return evaluator.compute_outcome(
        fit_folds(evaluator, dataset, fold_count, options["repeats"], should_stratify(dataset, options)),
        fold_count,
    )


def fit_folds(
    evaluator: Evaluator, dataset: LoadedDataset, fold_count: int, repeat_count: int, stratify: bool
) -> list[FitResult]:
    matrix, design = dataset.scored_matrix, (fold_count, repeat_count, evaluator.seed, stratify)
    assignments = evaluator.cache.get_or_create(
        ("cv", dataset, design), lambda: assign_folds(matrix.y, *design)
    )

    def load_split(repeat: int, fold: int) -> tuple[DesignMatrix, DesignMatrix]:
        is_test_row = assignments[repeat] == fold
        return matrix.take(~is_test_row), matrix.take(is_test_row)

    return [
        evaluator.fit_and_predict(
            ("cv", dataset, design, repeat, fold),
            partial(load_split, repeat, fold),
            is_first=repeat == fold == 0,
        )
        for repeat in range(repeat_count)
        for fold in range(fold_count)
    ]


METHOD = EvaluationMethod(
    "cv",
    "Cross-validation. A score is the mean over the folds that have it.",
    (FOLDS, REPEATS, STRATIFY),
    cross_validate,
    check=lambda dataset, options: check_fold_count(dataset.row_count, options["folds"]),
)
