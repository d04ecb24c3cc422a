"""The data of a search, and the expensive operations on it, which run in the worker process."""

import math
import pickle
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from datagen.advice.candidates import Candidate
from datagen.advice.forecast import Forecaster
from datagen.advice.meta_dataset import MetaDataset
from datagen.advice.profile import compute_profile, measure_features
from datagen.advice.searching.space import SearchSpace
from datagen.advice.searching.warm_start import Gains, Prior, create_prior, find_best_nearby, predict_gains
from datagen.advice.validation import Validation, create_cross_validation, subsample
from datagen.errors import DatagenError
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.evaluation.evaluator import FitResult
from datagen.experiments.evaluation.splits import create_random_splits
from datagen.runs import DatasetDescription
from datagen.table import Array

FOLD_COUNT, MIN_FOLDS = 5, 3
MIN_ROW_LIMIT, ROWS_PER_SECOND, MAX_HOLDOUT_ROWS = 4_000, 200, 20_000
_MIN_TEST_ROWS = 3_000


@dataclass(frozen=True)
class FinalModel:
    """A model fitted on all training rows, and its held-out score with a 95% confidence interval."""

    members: Mapping[Candidate, int]
    score: float
    low: float
    high: float
    code: str
    pickled: bytes


@dataclass(frozen=True, eq=False)
class SearchData:
    validation: Validation
    held_out: DesignMatrix
    date_columns: tuple[str, ...] = ()

    @classmethod
    def from_examples(
        cls,
        examples: DesignMatrix,
        holdout: float,
        budget: float,
        seed: int,
        date_columns: tuple[str, ...] = (),
    ) -> "SearchData":
        train, test = map(
            np.sort, create_random_splits(examples.y, holdout, 1, seed, bool(examples.classes))[0]
        )
        if len(test) < 2 or len(train) < FOLD_COUNT or not np.ptp(examples.y[train]):
            raise DatagenError(
                f"a holdout of {holdout:g} leaves {len(train)} rows to search and {len(test)} to score, "
                "which is too few; change --holdout"
            )
        training_sample = subsample(
            examples.take(train), max(MIN_ROW_LIMIT, int(ROWS_PER_SECOND * budget)), seed=seed
        )
        min_test_rows = max(_MIN_TEST_ROWS, len(training_sample) * MIN_FOLDS // FOLD_COUNT)
        held_out = subsample(
            examples.take(test), min(MAX_HOLDOUT_ROWS, max(len(training_sample), MIN_ROW_LIMIT)), seed=seed
        )
        return cls(
            create_cross_validation(training_sample, FOLD_COUNT, min_test_rows, seed), held_out, date_columns
        )

    @property
    def train(self) -> DesignMatrix:
        return self.validation.examples

    def fit(self, candidate: Candidate, fold: int) -> FitResult:
        return self.validation.fit(candidate, fold)

    def compute_prior(self, meta_dataset: MetaDataset) -> Prior:
        return create_prior(
            self._get_forecaster(meta_dataset),
            meta_dataset.to_vector(compute_profile(self.train) if meta_dataset.feature_names else {}),
        )

    def compute_gains(self, meta_dataset: MetaDataset, prior: Prior) -> Gains:
        return predict_gains(
            self._get_forecaster(meta_dataset), prior, SearchSpace.from_examples(self.train).steps
        )

    def _get_forecaster(self, meta_dataset: MetaDataset) -> Forecaster:
        return self.validation.fold_cache.get_or_create(
            ("forecaster", meta_dataset.feature_names), lambda: Forecaster.fit(meta_dataset)
        )

    def find_initial_candidates(self, meta_dataset: MetaDataset) -> list[Candidate]:
        return find_best_nearby(
            meta_dataset,
            meta_dataset.to_vector(measure_features(self.train.to_table(), meta_dataset.feature_names)),
        )

    def describe(self) -> DatasetDescription:
        from datagen.experiments.sources import load_dataset

        return load_dataset(self.train.to_table()).describe()

    def fit_final_model(self, members: Mapping[Candidate, int]) -> FinalModel:
        """Fit and score the same pipeline object whose source code is returned."""
        from datagen.advice.searching.code import format_code
        from datagen.advice.searching.pipelines import create_model

        model = create_model(members, self.train, self.date_columns, self.validation.seed)
        code = format_code(model)
        x, test_x = (
            examples.drop_target().to_table().to_pandas() for examples in (self.train, self.held_out)
        )
        with warnings.catch_warnings(action="ignore"):
            predicted = model.fit(x, _decode_targets(self.train)).predict(test_x)
        score = _score_accuracy if self.train.classes else _score_r2
        return FinalModel(
            members, *score(_decode_targets(self.held_out), predicted), code, pickle.dumps(model)
        )


def _decode_targets(examples: DesignMatrix) -> Array:
    return np.array(examples.classes, object)[examples.y] if examples.classes else examples.y


def _score_accuracy(actual: Array, predicted: Array) -> tuple[float, float, float]:
    """Return the accuracy and its 95% Wilson interval."""
    from scipy.stats import binomtest

    result = binomtest(int((actual == predicted).sum()), len(actual))
    low, high = result.proportion_ci(method="wilson")
    return float(result.statistic), float(low), float(high)


def _score_r2(actual: Array, predicted: Array) -> tuple[float, float, float]:
    """Return R² and its 95% bootstrap interval; all NaN if `actual` is constant."""

    def compute_r2(rows: Array) -> float:
        if not np.ptp(actual[rows]):
            return math.nan
        return float(1 - ((actual - predicted)[rows] ** 2).mean() / actual[rows].var())

    rng, row_count = np.random.default_rng(0), len(actual)
    with warnings.catch_warnings(action="ignore"):
        low, high = np.nanquantile(
            [compute_r2(rng.integers(row_count, size=row_count)) for _ in range(400)], [0.025, 0.975]
        )
    return compute_r2(np.arange(row_count)), float(low), float(high)
