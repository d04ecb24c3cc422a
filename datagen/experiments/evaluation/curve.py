"""Learning curves: several series of nested training sets, each series with one test set."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from datagen.errors import DatagenError
from datagen.experiments.dataset import DatasetInfo, LoadedDataset
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.evaluation.evaluator import Evaluator, FitResult
from datagen.experiments.evaluation.holdout import OPEN_UNIT_INTERVAL
from datagen.experiments.evaluation.method import EvaluationMethod, Options
from datagen.experiments.evaluation.splits import (
    assign_folds,
    check_fold_count,
    check_test_fraction,
    create_random_splits,
)
from datagen.experiments.evaluation.test_sets import (
    ReferenceSet,
    check_size,
    compute_variance_of_mean,
    generate_training_set,
    get_reference_set,
)
from datagen.runs import Measure, Outcome
from datagen.spec import values
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node
from datagen.streams import RandomStream
from datagen.table import Array

_MIN_PLATEAU_RATIO = 4
_FIRST_SIZE = 16
_MIN_POINTS = 8


def compute_default_sizes(max_size: int) -> list[int]:
    """Return training sizes that are evenly spaced on a log scale, with a ratio of at most 2."""
    min_size = min(_FIRST_SIZE, max(max_size // 2, 1))
    point_count = max(_MIN_POINTS, int(np.ceil(np.log2(max_size / min_size))) + 1)
    return sorted(set(np.geomspace(min_size, max_size, point_count).round().astype(int).tolist()))


def find_plateau(sizes: Sequence[int], errors: Array, tolerance: float) -> int | None:
    """Return the first size that no larger size improves on by more than `tolerance`, or None.

    `errors` has a row per size and a column per series. An improvement is the mean difference plus one
    standard error. The curve must extend to four times the size, since any curve is locally flat.
    """
    for index, size in enumerate(sizes):
        if size * _MIN_PLATEAU_RATIO > sizes[-1]:
            break
        improvements = errors[index] - errors[index + 1 :]
        if (
            improvements.mean(axis=1) + improvements.std(axis=1, ddof=1) / np.sqrt(improvements.shape[1])
            <= tolerance
        ).all():
            return size
    return None


def measure_shape(errors: Array) -> list[Measure]:
    """Return Weiss and Battistin's measures of a curve: increases of the error, and variance per point."""
    increases = np.diff(errors.mean(axis=1))
    return [
        Measure("dips", int((increases > 1e-12 * errors.mean()).sum())),
        Measure("largest_dip", float(increases.max(initial=0))),
        Measure("point_variance", float(errors.var(axis=1, ddof=1).mean())),
    ]


SIZES = Field(
    "sizes",
    values.create_list_parser(values.create_integer_parser(2)),
    "The training sizes; by default 8 or more, from 16 rows to all. On a spec they may exceed its `rows`.",
)
REPEATS = Field(
    "repeats",
    values.create_integer_parser(1, 10_000),
    "How many samples or random splits (by default 10), or cross-validations (by default 1).",
)
TEST_ROWS = Field(
    "test_rows", values.create_integer_parser(10), "On a spec, the size of the test sample.", "5000"
)
FOLDS = Field(
    "folds", values.create_integer_parser(2, 100_000), "On a file, the number of folds; by default 10."
)
SHARE = Field(
    "share", OPEN_UNIT_INTERVAL, "On a file, use random splits that test on this share of the rows."
)
TOLERANCE = Field(
    "tolerance",
    values.POSITIVE,
    "The largest decrease in error on a plateau; in regression, as a share of the target's variance.",
    "0.01",
)
PROGRESSIVE = Field("progressive", values.parse_boolean, "Skip the sizes after a plateau is found.", "false")


@dataclass(frozen=True, eq=False)
class _CurveDesign:
    key: Hashable
    series_count: int
    series_per_repeat: int
    load_series: Callable[[int], tuple[DesignMatrix, ReferenceSet]]
    """Returns a series' training rows, of which each size uses a prefix, and its test rows."""
    reference: ReferenceSet
    test_train_ratio: float | None = None
    """The ratio of test rows to training rows for a file; None for a spec."""


def _resolve_options(node: Node, options: Options) -> Options:
    if options["folds"] and options["share"]:
        raise SHARE.create_error(node, "random splits have no folds; remove one")
    if options["sizes"] is not None and len(set(options["sizes"])) < 2:
        raise SIZES.create_error(node, "a curve needs two sizes or more, as in 50;100;200")
    return {**options, "sizes": options["sizes"] and sorted(set(options["sizes"]))}


def _select_sizes(dataset: DatasetInfo, options: Options) -> list[int]:
    row_count, requested_sizes = dataset.row_count, options["sizes"]
    if dataset.is_generated:
        return requested_sizes or compute_default_sizes(row_count)
    if options["share"]:
        max_size = row_count - check_test_fraction(row_count, options["share"])
    else:
        check_fold_count(row_count, fold_count := options["folds"] or 10)
        max_size = row_count + row_count // -fold_count
    if requested_sizes and requested_sizes[-1] > max_size:
        raise DatagenError(
            f"a training set has at most {max_size} rows here, not {requested_sizes[-1]}; use smaller sizes"
        )
    return requested_sizes or compute_default_sizes(max_size)


def _check_dataset(dataset: DatasetInfo, options: Options) -> None:
    max_size, repeat_count = _select_sizes(dataset, options)[-1], options["repeats"] or 10
    if repeat_count == 1 and (dataset.is_generated or options["share"]):
        raise DatagenError('repeats="1" gives no standard error; use 2 or more')
    if dataset.is_generated:
        check_size(dataset, max(max_size, options["test_rows"]), options["test_rows"] * repeat_count)


def _create_sample_design(
    evaluator: Evaluator, dataset: LoadedDataset, options: Options, max_size: int
) -> _CurveDesign:
    reference = get_reference_set(evaluator, dataset, options["test_rows"])
    key = ("curve", dataset, evaluator.seed, options["test_rows"], max_size)

    def load_series(series_index: int) -> tuple[DesignMatrix, ReferenceSet]:
        return evaluator.cache.get_or_create(
            (key, series_index), lambda: generate_training_set(evaluator, dataset, series_index, max_size)
        ), reference

    return _CurveDesign(key, options["repeats"] or 10, 1, load_series, reference)


def _create_file_design(evaluator: Evaluator, dataset: LoadedDataset, options: Options) -> _CurveDesign:
    matrix, test_fraction = dataset.scored_matrix, options["share"]
    fold_count, repeat_count = (
        1 if test_fraction else options["folds"] or 10,
        options["repeats"] or (10 if test_fraction else 1),
    )
    split_arguments = (repeat_count, evaluator.seed, bool(matrix.classes))
    if test_fraction:
        splits = create_random_splits(matrix.y, test_fraction, *split_arguments)
    else:
        splits = [
            (np.flatnonzero(assignments != fold), np.flatnonzero(assignments == fold))
            for assignments in assign_folds(matrix.y, fold_count, *split_arguments)
            for fold in range(fold_count)
        ]

    @cache
    def get_training_order(series_index: int) -> Array:
        train = splits[series_index][0]
        strata = matrix.y[train] if matrix.classes else np.zeros(len(train), np.intp)
        return np.asarray(
            train[_shuffle_stratified(strata, RandomStream("curve", evaluator.seed, series_index))]
        )

    def load_series(series_index: int) -> tuple[DesignMatrix, ReferenceSet]:
        return matrix.take(get_training_order(series_index)), ReferenceSet(
            matrix.take(splits[series_index][1])
        )

    test_train_ratio = len(splits[0][1]) / len(splits[0][0])
    return _CurveDesign(
        ("curve", dataset, test_fraction, fold_count, split_arguments),
        len(splits),
        fold_count,
        load_series,
        ReferenceSet(matrix),
        test_train_ratio,
    )


def _shuffle_stratified(strata: Array, stream: RandomStream) -> Array:
    """Return a random permutation in which every prefix has about the overall stratum frequencies."""
    shuffled = stream.draw_permutation(len(strata))
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    counts, grouped_strata = np.bincount(strata), strata[grouped]
    ranks = np.arange(len(strata)) - (np.cumsum(counts) - counts)[grouped_strata]
    return np.asarray(
        grouped[
            np.argsort((ranks + stream.draw_uniforms(len(counts))[grouped_strata]) / counts[grouped_strata])
        ]
    )


@dataclass(frozen=True, eq=False)
class _CurvePoint:
    size: int
    errors: Array
    standard_error: float
    outcome: Outcome

    def to_measures(self) -> list[Measure]:
        seconds = sum(self.outcome.scores[name] or 0 for name in ("fit_cpu_time", "preprocess_cpu_time"))
        return [
            Measure("error", float(self.errors.mean()), self.standard_error, self.size),
            Measure("error_stddev", float(self.errors.std(ddof=1)), None, self.size),
            Measure("train_seconds", seconds, None, self.size),
        ]


def _evaluate_point(evaluator: Evaluator, design: _CurveDesign, size: int, is_last: bool) -> _CurvePoint:
    def take_prefix(train: DesignMatrix, test: DesignMatrix) -> tuple[DesignMatrix, DesignMatrix]:
        return train.take(slice(size)), test

    fits: list[FitResult] = []
    losses = []
    for series_index in range(design.series_count):
        train, reference = design.load_series(series_index)
        load_split = partial(take_prefix, train, reference.matrix)
        fits.append(
            evaluator.fit_and_predict(
                (design.key, series_index, size), load_split, is_first=is_last and series_index == 0
            )
        )
        losses.append(reference.compute_losses(fits[-1].predictions.predicted))
    errors = np.array([series_losses.mean() for series_losses in losses])
    # More series do not reduce the sampling error of the test sample, or of the file (Nadeau and Bengio).
    if design.test_train_ratio is None:
        irreducible_variance = compute_variance_of_mean(np.mean(losses, axis=0))
    else:
        irreducible_variance = design.test_train_ratio * errors.var(ddof=1)
    standard_error = float(np.sqrt(compute_variance_of_mean(errors) + irreducible_variance))
    return _CurvePoint(
        size, errors, standard_error, evaluator.compute_outcome(fits, design.series_per_repeat)
    )


def evaluate_learning_curve(evaluator: Evaluator, dataset: LoadedDataset, options: Options) -> Outcome:
    sizes = _select_sizes(dataset.info, options)
    design = (
        _create_sample_design(evaluator, dataset, options, sizes[-1])
        if dataset.info.is_generated
        else _create_file_design(evaluator, dataset, options)
    )
    baseline = design.reference.baseline_error
    tolerance = options["tolerance"] * (1 if dataset.matrix.classes else baseline)
    points: list[_CurvePoint] = []
    for size in sizes:
        try:
            points.append(_evaluate_point(evaluator, design, size, size == sizes[-1]))
        except ValueError as error:
            # For example, more neighbours than rows. An error unrelated to the size recurs at the last size.
            if size == sizes[-1]:
                raise
            warnings.warn(f"the curve has no point at {size} rows: {error}", stacklevel=1)
            continue
        errors = np.array([point.errors for point in points])
        plateau_size = find_plateau([point.size for point in points], errors, tolerance)
        # A curve that is flat at the baseline, as on parity, may still fall at larger sizes.
        if options["progressive"] and plateau_size and errors[-1].mean() < baseline - 2 * tolerance:
            break
    curve_measures = (
        *design.reference.compute_bounds(),
        *measure_shape(errors),
        Measure("plateau_rows", plateau_size),
    )
    return replace(
        points[-1].outcome,
        folds=tuple(fold for point in points for fold in point.outcome.folds),
        measures=(*(measure for point in points for measure in point.to_measures()), *curve_measures),
        details={"truth": design.reference.truth},
    )


METHOD = EvaluationMethod(
    "curve",
    "A learning curve on nested training sets: on a spec from independent samples, and on a file from "
    "cross-validation or random splits. The run's scores and predictions are those of its largest size.",
    (SIZES, REPEATS, TEST_ROWS, FOLDS, SHARE, TOLERANCE, PROGRESSIVE),
    evaluate_learning_curve,
    _check_dataset,
    _resolve_options,
    spec_only_fields=(TEST_ROWS,),
    file_only_fields=(FOLDS, SHARE),
)
