"""The evaluator, which fits one learner and chain on training rows and scores it on test rows."""

import time
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from datagen.errors import DatagenError
from datagen.experiments.components import is_json_value, to_stored_value
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.encoding import Encoder, fit_encoder
from datagen.experiments.evaluation import fitting
from datagen.experiments.evaluation.splits import assign_folds
from datagen.experiments.learners import Learner
from datagen.experiments.preprocessing import Chain
from datagen.experiments.preprocessing.transforms import fit_step
from datagen.experiments.true_posterior import TruePosterior
from datagen.metafeatures import describe_table
from datagen.metrics import METRICS, FoldPredictions, compute_scores, count_pairs, list_builtin_metrics
from datagen.runs import FoldScore, Outcome, Predictions
from datagen.table import Array
from datagen.truth.scoring import score_against_posterior


@dataclass(frozen=True)
class Timing:
    """A wall-clock time and a CPU time, in seconds."""

    wall: float = 0.0
    cpu: float = 0.0

    @classmethod
    def now(cls) -> "Timing":
        return cls(time.perf_counter(), time.process_time())

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(self.wall + other.wall, self.cpu + other.cpu)

    def __sub__(self, other: "Timing") -> "Timing":
        return Timing(self.wall - other.wall, self.cpu - other.cpu)

    def to_scores(self, stage: str) -> dict[str, float]:
        return {f"{stage}_time": self.wall, f"{stage}_cpu_time": self.cpu}


T = TypeVar("T")
SplitLoader = Callable[[], tuple[DesignMatrix, DesignMatrix]]
"""Returns the training rows and the test rows."""


class FoldCache:
    """A cache of the splits and prepared folds that runs share, of at most `max_bytes`.

    It never evicts: every run iterates over its folds in the same order, so the oldest entry is needed next.
    """

    def __init__(self, max_bytes: int = 1 << 29) -> None:
        self._max_bytes = self._free_bytes = max_bytes
        self._entries: dict[Hashable, Any] = {}

    def clear(self) -> None:
        self._free_bytes, self._entries = self._max_bytes, {}

    def get_or_create(self, key: Hashable, create: Callable[[], T]) -> T:
        if key in self._entries:
            return self._entries[key]  # type: ignore[no-any-return]
        value = create()
        if (byte_count := getattr(value, "nbytes", 0)) <= self._free_bytes:
            self._free_bytes -= byte_count
            self._entries[key] = value
        return value


@dataclass(frozen=True, eq=False)
class _PreprocessedFold:
    train: DesignMatrix
    test: DesignMatrix
    prior: Array | None
    train_row_count: int
    """The row count before resampling. `prior` is also computed before resampling."""
    timing: Timing
    step_features: tuple[Mapping[str, float | None], ...]

    @property
    def nbytes(self) -> int:
        return self.train.nbytes + self.test.nbytes


@dataclass(frozen=True, eq=False)
class PreparedFold:
    preprocessed: _PreprocessedFold
    encoder: Encoder
    train_x: Any
    test_x: Any
    timing: Timing

    @property
    def nbytes(self) -> int:
        return int(8 * (self.train_x.size + self.test_x.size)) + self.preprocessed.nbytes


@dataclass(frozen=True, eq=False)
class FitResult:
    """One fitted model's predictions for its test rows, with its times and model size."""

    predictions: FoldPredictions
    classes: tuple[str, ...] | None
    row_indices: Array
    train_row_count: int
    costs: Mapping[str, float]
    step_features: tuple[Mapping[str, float | None], ...]
    tuned: Mapping[str, Any] | None = None
    """The parameter values that tuning selected."""
    posterior: TruePosterior | None = None
    """That of the table which `row_indices` refer to."""


@dataclass(frozen=True, eq=False)
class Evaluator:
    """One learner and preprocessing chain, with the settings of a run. It holds no dataset."""

    learner: Learner
    chain: Chain
    task: str
    seed: int = 0
    keep_predictions: bool = False
    describe_steps: bool = False
    cache: FoldCache = field(default_factory=FoldCache)
    chain_key: Hashable = None
    """Identifies the chain in cache keys, so that equal chains share folds. By default, the chain itself."""
    metric_names: tuple[str, ...] = ()
    """Users' metrics, which are computed beside the built-in scores."""

    @cached_property
    def prototype(self) -> Any:
        return self.learner.create_validated_estimator(self.task, self.seed)

    def fit_and_predict(
        self, split_key: Hashable, load_split: SplitLoader, is_first: bool = False
    ) -> FitResult:
        """Fit on the training rows and predict the test rows.

        `split_key` must identify the rows among all those cached for this seed: they are loaded and prepared
        once for all learners. The meta-features around each step are computed only if `is_first`.
        """
        from sklearn import config_context

        if self.learner.tuning:
            return self._tune_and_predict(split_key, load_split, is_first)
        prototype, prepared = self.prototype, self.prepare_fold(split_key, load_split, is_first)
        train, test = prepared.preprocessed.train, prepared.preprocessed.test
        start_time = fit_end_time = Timing.now()
        if self.learner.is_oracle:
            estimator, output = prototype, _predict_with_posterior(test)
        else:
            with config_context(skip_parameter_validation=self.learner.is_builtin or None):
                estimator = fitting.fit_estimator(
                    self.learner, prototype, prepared.encoder, prepared.train_x, train
                )
                fit_end_time = Timing.now()
                output = fitting.predict_with_estimator(
                    self.learner, estimator, prepared.test_x, len(test.classes or ())
                )
        costs = {
            **(fit_end_time - start_time).to_scores("fit"),
            **(Timing.now() - fit_end_time).to_scores("predict"),
            **prepared.timing.to_scores("preprocess"),
            "model_size": fitting.measure_model_size(estimator),
        }
        predictions = FoldPredictions(
            test.y, output.predicted, output.probabilities, output.confidences, prepared.preprocessed.prior
        )
        return FitResult(
            predictions,
            test.classes,
            test.row_indices,
            prepared.preprocessed.train_row_count,
            costs,
            prepared.preprocessed.step_features,
            posterior=test.posterior,
        )

    def prepare_fold(
        self, split_key: Hashable, load_split: SplitLoader, is_first: bool = False
    ) -> PreparedFold:
        """Return the preprocessed and encoded rows of a split, from the cache if possible."""
        key = (split_key, self.seed, self.task, self.chain if self.chain_key is None else self.chain_key)

        def encode() -> PreparedFold:
            preprocessed = self.cache.get_or_create(
                key, lambda: self._preprocess(*load_split(), is_first and self.describe_steps)
            )
            start_time = Timing.now()
            encoder = fit_encoder(self.learner.encoding, preprocessed.train, self.chain.scales_inputs)
            matrices = encoder(preprocessed.train), encoder(preprocessed.test)
            for matrix in matrices:
                if isinstance(matrix, np.ndarray):
                    matrix.flags.writeable = False
            return PreparedFold(
                preprocessed, encoder, *matrices, preprocessed.timing + Timing.now() - start_time
            )

        return self.cache.get_or_create((key, self.learner.encoding), encode)

    def compute_outcome(self, fits: Sequence[FitResult], folds_per_repeat: int = 1) -> Outcome:
        """Return the scores of each fit, and their means."""
        classes = fits[0].classes
        fold_predictions = [fit.predictions for fit in fits]
        metric_names = [*list_builtin_metrics(self.task), *self.metric_names]
        columns = compute_scores(metric_names, fold_predictions, len(classes or ()))
        columns |= _compute_posterior_scores(fits)
        columns |= {name: np.array([fit.costs[name] for fit in fits]) for name in fits[0].costs}
        table = np.array(list(columns.values()))
        counts = np.isfinite(table).sum(axis=1)
        means = np.where(counts, np.nansum(table, axis=1) / np.maximum(counts, 1), np.nan)
        folds, predictions = [], []
        confusion: dict[tuple[str, str], int] = {}
        for index, (fit, scores) in enumerate(zip(fits, table.T.tolist(), strict=True)):
            repeat_and_fold = divmod(index, folds_per_repeat)
            pairs = (
                count_pairs(fit.predictions.actual, fit.predictions.predicted).tolist() if classes else None
            )
            for actual, predicted, count in pairs or ():
                labels = (classes or ())[actual], (classes or ())[predicted]
                confusion[labels] = confusion.get(labels, 0) + count
            scores_by_name = dict(zip(columns, scores, strict=True))
            metrics = {name: scores_by_name.pop(name) for name in self.metric_names}
            row_counts = fit.train_row_count, len(fit.row_indices)
            folds.append(
                FoldScore(*repeat_and_fold, *row_counts, scores_by_name, pairs, fit.tuned, metrics or None)
            )
            if self.keep_predictions:
                predictions.append(_create_predictions(*repeat_and_fold, fit))
        return Outcome(
            scores=dict(zip(columns, means.tolist(), strict=True)),
            folds=tuple(folds),
            confusion=confusion,
            predictions=tuple(predictions),
            step_features=fits[0].step_features,
        )

    def select_learner(self, train: DesignMatrix) -> Learner:
        """Return the tuning candidate with the best cross-validated score on `train`; the first, in a tie.

        `train` is not yet preprocessed: a step that saw an inner test fold would bias the selection.
        """
        assert self.learner.tuning
        name = self.learner.tuning.get_metric_name(self.task)
        fold_count = min(self.learner.tuning.fold_count, max(len(train), 2))
        (assignment,) = assign_folds(train.y, fold_count, 1, self.seed, bool(train.classes))

        def load_split(fold: int) -> tuple[DesignMatrix, DesignMatrix]:
            return train.take(assignment != fold), train.take(assignment == fold)

        self._candidates[0].cache.clear()
        scores, errors = np.full(len(self._candidates), np.nan), []
        for index, candidate in enumerate(self._candidates):
            try:
                # A rejected candidate's ConvergenceWarning says nothing about the run's scores.
                with warnings.catch_warnings(action="ignore"):
                    fits = [
                        candidate.fit_and_predict(fold, partial(load_split, fold))
                        for fold in range(fold_count)
                    ]
            except ValueError as error:
                # For example, more neighbours than rows.
                errors.append(error)
                continue
            values = compute_scores([name], [fit.predictions for fit in fits], len(train.classes or ()))[name]
            if not np.isnan(values).all():
                scores[index] = np.nanmean(values)
        if len(errors) == len(scores):
            raise errors[0]
        if errors:
            warnings.warn(f"tuning skipped {len(errors)} candidates that raised: {errors[0]}", stacklevel=1)
        if np.isnan(scores).all():
            raise DatagenError(
                f"no tuning candidate of {self.learner.name} has a {name}; choose another metric"
            )
        best_index = np.nanargmax(scores if METRICS[name].maximize else -scores)
        return self._candidates[best_index].learner

    @cached_property
    def _candidates(self) -> list["Evaluator"]:
        """An evaluator for each tuning candidate. They share one cache, of the current inner folds."""
        cache = FoldCache()
        return [
            replace(self, learner=learner, cache=cache) for learner in self.learner.list_candidates(self.seed)
        ]

    def _tune_and_predict(self, split_key: Hashable, load_split: SplitLoader, is_first: bool) -> FitResult:
        assert self.learner.tuning
        train, test = load_split()
        start_time = Timing.now()
        learner = self.select_learner(train)
        tuning_costs = (Timing.now() - start_time).to_scores("fit")
        fit = replace(self, learner=learner).fit_and_predict(split_key, lambda: (train, test), is_first)
        values = {name: learner.params[name] for name in self.learner.tuning.space}
        return replace(
            fit,
            costs={name: cost + tuning_costs.get(name, 0) for name, cost in fit.costs.items()},
            tuned={
                name: value if is_json_value(value) else to_stored_value(value)
                for name, value in values.items()
            },
        )

    def _preprocess(self, train: DesignMatrix, test: DesignMatrix, describe: bool) -> _PreprocessedFold:
        prior = np.bincount(train.y, minlength=len(test.classes)) / len(train) if test.classes else None
        train_row_count, timing = len(train), Timing()
        step_features = [describe_table(train.to_table()).values] if describe and self.chain.steps else []
        for step in self.chain.steps:
            start_time = Timing.now()
            train, transform = fit_step(step, step.create_validated_estimator(self.task, self.seed), train)
            test = transform(test)
            timing += Timing.now() - start_time
            if describe:
                step_features.append(describe_table(train.to_table()).values)
        return _PreprocessedFold(train, test, prior, train_row_count, timing, tuple(step_features))


def _predict_with_posterior(test: DesignMatrix) -> fitting.ModelOutput:
    if test.posterior is None or test.posterior.all_rows is None:
        raise DatagenError(
            "bayes needs the true posterior, which is not known for these rows; use it on a spec, or an "
            "unchanged built file, whose Bayes error is more than a lower bound"
        )
    posterior = test.posterior.all_rows[test.row_indices]
    if not test.classes:
        return fitting.ModelOutput(posterior[:, 0])
    return fitting.ModelOutput(posterior.argmax(axis=1), posterior, posterior)


def _compute_posterior_scores(fits: Sequence[FitResult]) -> dict[str, Array]:
    """Return each fit's scores against the true posterior; none if that is unknown."""
    posteriors, predicted, probabilities = [], [], []
    for fit in fits:
        if not (selection := fit.posterior and fit.posterior.select_scored_rows(fit.row_indices)):
            return {}
        positions, posterior = selection
        posteriors.append(posterior)
        predicted.append(fit.predictions.predicted[positions])
        if fit.predictions.probabilities is not None:
            probabilities.append(fit.predictions.probabilities[positions])
    return score_against_posterior(
        np.concatenate(posteriors),
        bool(fits[0].classes),
        np.concatenate(predicted),
        np.concatenate(probabilities) if len(probabilities) == len(fits) else None,
        np.repeat(np.arange(len(fits)), list(map(len, posteriors))),
        len(fits),
    )


def _create_predictions(repeat: int, fold: int, fit: FitResult) -> Predictions:
    actual, predicted, probabilities = (
        fit.predictions.actual,
        fit.predictions.predicted,
        fit.predictions.probabilities,
    )
    if fit.classes:
        labels = np.array(fit.classes, object)
        actual, predicted = labels[actual], labels[predicted]
    probability_rows = None if probabilities is None else probabilities.tolist()
    return Predictions(
        repeat, fold, fit.row_indices.tolist(), actual.tolist(), predicted.tolist(), probability_rows
    )
