"""The features of a dataset in the shipped tables: meta-features, and the scores of fast probe learners."""

import math
from collections.abc import Sequence

from datagen.advice.candidates import Candidate, freeze_params
from datagen.advice.validation import create_cross_validation, subsample
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.learners import LEARNERS
from datagen.metafeatures import describe_table
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION
from datagen.table import Table

Features = dict[str, float]
MAX_ROWS = 5_000
PROBE_PREFIX = "probe_"
PROBE_FOLDS, PROBE_TEST_ROWS = 5, 1_000
_MAX_PROBE_ROWS, _MIN_PROBE_ROWS, _MAX_PROBE_CELLS = 2_000, 200, 640_000
# Differs from the seed of the shipped scores, so that the probes do not share their folds' sampling error.
_PROBE_SEED = 1

_SHAPE_FEATURES = (
    "log_rows",
    "log_attributes",
    "attributes_per_row",
    "nominal_share",
    "binary_share",
    "missing_share",
)
_DISTRIBUTION_FEATURES = (
    "mean_distinct_share",
    "mean_abs_correlation",
    "mean_abs_skewness",
    "mean_kurtosis",
    "mean_outlier_share",
    "first_component_share",
    "components_95_share",
    "mean_attribute_entropy",
)
_TARGET_FEATURES = (
    "mean_mutual_information",
    "max_mutual_information",
    "max_importance",
    "tree_depth",
    "stump",
    "one_nn",
)
FEATURES = {
    CLASSIFICATION: (
        *(*_SHAPE_FEATURES, *_DISTRIBUTION_FEATURES, *_TARGET_FEATURES),
        *("classes", "class_entropy", "majority_share", "minority_share", "nodes_per_row"),
        *("naive_bayes", "linear_discriminant"),
    ),
    REGRESSION: (
        *(*_SHAPE_FEATURES, *_DISTRIBUTION_FEATURES, *_TARGET_FEATURES),
        *("target_skewness", "target_kurtosis", "max_abs_target_correlation", "linear_regression"),
    ),
    CLUSTERING: (*_SHAPE_FEATURES, *_DISTRIBUTION_FEATURES, "min_kurtosis", "normal_share"),
}

_SMALL_FOREST = freeze_params({"n_estimators": 16})
_PROBES = (
    *map(Candidate, ("majority", "stump", "naive_bayes", "logistic", "lda", "ridge", "knn", "svm", "tree")),
    Candidate("random_forest", _SMALL_FOREST),
    Candidate("extra_trees", _SMALL_FOREST),
)


def compute_profile(examples: DesignMatrix) -> Features:
    sample = subsample(examples, MAX_ROWS)
    return compute_meta_features(sample) | score_probes(sample)


def compute_meta_features(examples: DesignMatrix) -> Features:
    return measure_features(examples.to_table(), FEATURES[examples.task])


def measure_features(table: Table, names: Sequence[str]) -> Features:
    values = describe_table(table, names).values
    return {name: math.nan if value is None else value for name, value in values.items()}


def score_probes(examples: DesignMatrix) -> Features:
    """Return the cross-validated score of each probe on a subsample of `examples`."""
    if examples.task == CLUSTERING:
        return {}
    # Subsample rows and never attributes, because a single attribute may carry all the signal.
    row_count = min(max(_MAX_PROBE_CELLS // len(examples.inputs), _MIN_PROBE_ROWS), _MAX_PROBE_ROWS)
    sample = subsample(examples, row_count, seed=_PROBE_SEED)
    validation = create_cross_validation(sample, PROBE_FOLDS, PROBE_TEST_ROWS, _PROBE_SEED)
    return {
        PROBE_PREFIX + probe.algorithm: validation.score(probe)
        for probe in _PROBES
        if examples.task in LEARNERS[probe.algorithm].factories
    }
