"""The bias-variance decomposition of the error, from many models' predictions for the same rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from datagen.experiments.dataset import DatasetInfo, LoadedDataset
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.evaluation.cv import fit_folds
from datagen.experiments.evaluation.evaluator import Evaluator, FitResult
from datagen.experiments.evaluation.method import EvaluationMethod, Options
from datagen.experiments.evaluation.splits import check_fold_count
from datagen.experiments.evaluation.test_sets import (
    ReferenceSet,
    check_size,
    compute_variance_of_mean,
    generate_training_set,
    get_reference_set,
    measure_mean,
)
from datagen.runs import Measure, Outcome
from datagen.spec import values
from datagen.spec.declarations import Field
from datagen.table import Array


def decompose_error(predicted: Array, reference: ReferenceSet) -> list[Measure]:
    """Return the error, noise, bias and variance of `predicted`, of shape (3 or more models, test rows).

    The variance is half the mean loss between two different models, which is the estimate with the
    small-sample correction. The bias is the remainder, so it is unbiased too, and can be slightly negative.
    """
    model_count = len(predicted)
    losses = reference.compute_losses(predicted)
    disagreement = (
        _compute_disagreement(predicted)
        if reference.matrix.classes
        else _compute_squared_distances(predicted)
    )
    error_by_model, error_by_row = losses.mean(axis=1), losses.mean(axis=0)
    variance_by_row = disagreement.mean(axis=0)
    # Jackknife pseudo-values, up to a constant: omitting a model removes all pairs that contain it.
    variance_by_model = 2 * (model_count - 1) / (model_count - 2) * disagreement.mean(axis=1)

    def measure_term(name: str, by_row: Array, by_model: Array) -> Measure:
        sampling_variance = compute_variance_of_mean(by_row) + compute_variance_of_mean(by_model)
        return Measure(name, float(by_row.mean()), float(np.sqrt(sampling_variance)))

    return [
        measure_term("error", error_by_row, error_by_model),
        *([] if reference.distribution is None else [measure_mean("noise", reference.noise)]),
        measure_term(
            "bias", error_by_row - reference.noise - variance_by_row, error_by_model - variance_by_model
        ),
        measure_term("variance", variance_by_row, variance_by_model),
    ]


def _compute_disagreement(predicted: Array) -> Array:
    """Return, for each prediction, half the fraction of the other models that differ from it."""
    model_count, row_count = predicted.shape
    cells = predicted + (int(predicted.max()) + 1) * np.arange(row_count)
    return np.asarray((model_count - np.bincount(cells.ravel())[cells]) / (2 * (model_count - 1)))


def _compute_squared_distances(predicted: Array) -> Array:
    """Return, for each prediction, half its mean squared distance from those of the other models."""
    squares = (predicted - predicted.mean(axis=0)) ** 2
    return np.asarray((squares + squares.mean(axis=0)) * len(predicted) / (2 * (len(predicted) - 1)))


REPEATS = Field(
    "repeats", values.create_integer_parser(3, 10_000), "How many models predict each test row.", "20"
)
TEST_ROWS = Field(
    "test_rows", values.create_integer_parser(10), "On a spec, the size of the test sample.", "5000"
)
FOLDS = Field("folds", values.create_integer_parser(2, 100_000), "On a file, the folds of each repeat.", "2")


def _check_dataset(dataset: DatasetInfo, options: Options) -> None:
    if not dataset.is_generated:
        check_fold_count(dataset.row_count, options["folds"])
    test_row_count = options["test_rows"] if dataset.is_generated else dataset.row_count
    check_size(dataset, test_row_count, test_row_count * options["repeats"])


def evaluate_bias_variance(evaluator: Evaluator, dataset: LoadedDataset, options: Options) -> Outcome:
    fits, predicted, reference = (_fit_on_samples if dataset.info.is_generated else _fit_on_folds)(
        evaluator, dataset, options
    )
    train_size = Measure("train_rows", float(np.mean([fit.train_row_count for fit in fits])))
    return replace(
        evaluator.compute_outcome(fits, len(fits) // options["repeats"]),
        measures=(*decompose_error(predicted, reference), *reference.compute_bounds(), train_size),
        details={"truth": reference.truth},
    )


def _fit_on_samples(
    evaluator: Evaluator, dataset: LoadedDataset, options: Options
) -> tuple[list[FitResult], Array, ReferenceSet]:
    reference = get_reference_set(evaluator, dataset, options["test_rows"])

    def load_split(sample_index: int) -> tuple[DesignMatrix, DesignMatrix]:
        return generate_training_set(
            evaluator, dataset, sample_index, dataset.table.row_count
        ), reference.matrix

    fits = [
        evaluator.fit_and_predict(
            ("biasvariance", dataset, options["test_rows"], sample_index),
            partial(load_split, sample_index),
            is_first=sample_index == 0,
        )
        for sample_index in range(options["repeats"])
    ]
    return fits, np.array([fit.predictions.predicted for fit in fits]), reference


def _fit_on_folds(
    evaluator: Evaluator, dataset: LoadedDataset, options: Options
) -> tuple[list[FitResult], Array, ReferenceSet]:
    """Predict every row once in each repeat of a cross-validation."""
    matrix, fold_count = dataset.matrix, options["folds"]
    # Stratification would underestimate the variance.
    fits = fit_folds(evaluator, dataset, fold_count, options["repeats"], stratify=False)
    predicted = np.empty((options["repeats"], len(matrix)), fits[0].predictions.predicted.dtype)
    for index, fit in enumerate(fits):
        predicted[index // fold_count, np.searchsorted(matrix.row_indices, fit.row_indices)] = (
            fit.predictions.predicted
        )
    return fits, predicted, ReferenceSet(matrix)


METHOD = EvaluationMethod(
    "biasvariance",
    "Splits the expected error into noise, bias and variance: on a spec from independent samples and the "
    "truth, and on a file from repeated cross-validation, where the noise is inside the bias.",
    (REPEATS, TEST_ROWS, FOLDS),
    evaluate_bias_variance,
    _check_dataset,
    spec_only_fields=(TEST_ROWS,),
    file_only_fields=(FOLDS,),
)
