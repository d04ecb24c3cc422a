"""The experiments behind the shipped tables, and the size limits that bound their cost."""

import time
import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from datagen.advice.candidates import NO_PREPROCESSING, Candidate, find_applicable_steps, freeze_params
from datagen.advice.profile import MAX_ROWS, Features, compute_meta_features
from datagen.advice.validation import Validation, create_cross_validation, subsample
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.encoding import fit_encoder
from datagen.experiments.learners import list_learner_names
from datagen.experiments.preprocessing import chain
from datagen.experiments.preprocessing.transforms import fit_step
from datagen.metrics import compute_clustering_scores
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION

Row = dict[str, Any]
MAX_ATTRIBUTES, MAX_CLASSES = 320, 30
FOLD_COUNT, MIN_TEST_ROWS = 5, 1_000
STEP_ROWS, STEP_ATTRIBUTES, STEP_FOLDS = 400, 100, 3
CLUSTER_ROWS = 1_000
SLOW_LEARNERS = ("random_forest", "extra_trees", "boosting", "bagging", "stacking", "mlp")

_COMMON_SETTINGS: list[tuple[str, dict[str, Any]]] = [
    ("svm", {"C": 10.0}),
    ("svm", {"C": 100.0, "gamma": 0.005}),
    ("knn", {"n_neighbors": 1, "p": 1}),
    ("knn", {"n_neighbors": 15, "p": 1, "weights": "distance"}),
    ("tree", {"max_depth": 3}),
    ("tree", {"min_samples_leaf": 8}),
]
_SETTINGS_BY_TASK = {
    CLASSIFICATION: [
        *_COMMON_SETTINGS,
        ("logistic", {"C": 0.05}),
        ("logistic", {"C": 20.0}),
        ("lda", {"solver": "lsqr", "shrinkage": 0.3}),
    ],
    REGRESSION: [*_COMMON_SETTINGS, ("ridge", {"alpha": 30.0})],
}


def apply_size_limits(examples: DesignMatrix) -> DesignMatrix:
    if examples.classes:
        frequent_classes = np.argsort(-np.bincount(examples.y), kind="stable")[:MAX_CLASSES]
        examples = examples.take(np.isin(examples.y, frequent_classes))
    return subsample(examples, MAX_ROWS, MAX_ATTRIBUTES)


def evaluate_learners(examples: DesignMatrix, test_row_count: int = 0) -> list[Row]:
    """Evaluate every named learner, and fast ones with other parameters.

    If `test_row_count` is positive, that many last rows are the test set; otherwise cross-validate.
    """
    if test_row_count:
        indices = np.arange(len(examples))
        validation = Validation(examples, [(indices[:-test_row_count], indices[-test_row_count:])])
    else:
        validation = create_cross_validation(examples, FOLD_COUNT, MIN_TEST_ROWS)
    settings = [
        *((name, {}) for name in list_learner_names(examples.task)),
        *_SETTINGS_BY_TASK[examples.task],
    ]
    rows = []
    for name, params in settings:
        started = time.process_time()
        score = validation.score(Candidate(name, freeze_params(params)))
        seconds = (time.process_time() - started) / len(validation.splits)
        rows.append({"algorithm": name, "params": params, "score": score, "seconds": seconds})
    return rows


def measure_step_gains(name: str, examples: DesignMatrix) -> list[Row]:
    """Return the scores with and without each step, for the fast learners and one slow learner."""
    sample = subsample(examples, STEP_ROWS, STEP_ATTRIBUTES)
    validation = create_cross_validation(sample, STEP_FOLDS, STEP_ROWS)
    fast_learners = [
        algorithm
        for algorithm in list_learner_names(sample.task)
        if algorithm not in (*SLOW_LEARNERS, "majority", "stump")
    ]
    learners = [*fast_learners, SLOW_LEARNERS[zlib.crc32(name.encode()) % len(SLOW_LEARNERS)]]
    return _compare_steps(
        sample, learners, lambda algorithm, step: validation.score(Candidate(algorithm, preprocess=step))
    )


def evaluate_clusterers(examples: DesignMatrix) -> list[Row]:
    rows = []
    for name in list_learner_names(CLUSTERING):
        started = time.process_time()
        score = _score_clusterer(examples, name, NO_PREPROCESSING)
        rows.append(
            {"algorithm": name, "params": {}, "score": score, "seconds": time.process_time() - started}
        )
    return rows


def measure_cluster_gains(examples: DesignMatrix) -> list[Row]:
    sample = subsample(examples, STEP_ROWS, STEP_ATTRIBUTES)
    return _compare_steps(
        sample.drop_target(),
        list_learner_names(CLUSTERING),
        lambda algorithm, step: _score_clusterer(sample, algorithm, step),
    )


def measure_step_shifts(examples: DesignMatrix) -> dict[str, Features]:
    """Return the change in the meta-features under each applicable step."""
    sample = subsample(examples, STEP_ROWS, STEP_ATTRIBUTES)
    before = compute_meta_features(sample)
    features_by_step = {
        step: compute_meta_features(_apply_steps(step, sample)) for step in find_applicable_steps(sample)
    }
    return {
        step: {name: after[name] - before[name] for name in before}
        for step, after in features_by_step.items()
    }


def _apply_steps(steps: str, examples: DesignMatrix) -> DesignMatrix:
    with warnings.catch_warnings(action="ignore"):
        for step in chain(steps).steps:
            examples = fit_step(step, step.create_validated_estimator(examples.task), examples)[0]
    return examples


def _compare_steps(
    sample: DesignMatrix, learners: list[str], score: Callable[[str, str], float]
) -> list[Row]:
    base_scores = {algorithm: score(algorithm, NO_PREPROCESSING) for algorithm in learners}
    return [
        {
            "algorithm": algorithm,
            "preprocess": step,
            "before": base_scores[algorithm],
            "after": score(algorithm, step),
        }
        for step in find_applicable_steps(sample)
        for algorithm in learners
    ]


def _score_clusterer(examples: DesignMatrix, name: str, steps: str) -> float:
    """Return the adjusted Rand index of the clusterer `name`, with one cluster per class."""
    clusterer = Candidate(name, freeze_params({"n_clusters": len(np.unique(examples.y))})).learner
    inputs = _apply_steps(steps, examples.drop_target())
    with warnings.catch_warnings(action="ignore"):
        encoder = fit_encoder(clusterer.encoding, inputs, chain(steps).scales_inputs)
        clusters = clusterer.create_validated_estimator(CLUSTERING).fit_predict(encoder(inputs))
    return compute_clustering_scores(examples.y, np.asarray(clusters))["adjusted_rand"]
