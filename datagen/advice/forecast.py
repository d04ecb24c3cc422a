"""Predicts each candidate's score on a new dataset.

The regression targets are gaps: sqrt(best score - score) for each candidate, and sqrt(1 - best score).
The square root keeps poor learners from dominating the differences between good ones.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from datagen.advice.meta_dataset import MetaDataset
from datagen.advice.profile import PROBE_PREFIX
from datagen.table import Array

_TREE_COUNT = 250
_GENERATED_WEIGHT = 0.3
_RIDGE_PENALTY = 1.0
_SIZE_FEATURES = ("rows", "attributes", "classes", "NumberOfInstances", "NumberOfFeatures", "NumberOfClasses")


@dataclass(frozen=True, eq=False)
class Forecast:
    """The predicted score of each candidate, and an empirical distribution of the prediction error."""

    scores: Array
    scenarios: Array
    """Known datasets x candidates: the prediction plus that dataset's out-of-sample residuals."""
    weights: Array
    """The probability of each scenario."""

    def quantile(self, probability: float) -> Array:
        """Return the quantile at `probability` of each candidate's score."""
        quantiles: Array = np.quantile(
            self.scenarios, probability, 0, weights=self.weights, method="inverted_cdf"
        )
        scenario_count = len(self.scenarios)
        if (scenario_count + 1) * min(probability, 1 - probability) >= 1:
            return quantiles
        # With so few scenarios even the extremes give too narrow an interval, so use Student's t.
        margin = (
            special.stdtrit(scenario_count - 1, probability)
            * self.scenarios.std(axis=0, ddof=1)
            * (1 + 1 / scenario_count) ** 0.5
        )
        select_outer = np.minimum if probability < 0.5 else np.maximum
        return np.asarray(select_outer(quantiles, self.scenarios.mean(axis=0) + margin))


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A ridge regression on the probe scores, if any, and a forest on its residuals."""

    meta_dataset: MetaDataset
    slopes: Array
    forest: Any
    out_of_sample_gaps: Array
    """The out-of-sample prediction of each known dataset's gaps."""

    @classmethod
    def fit(cls, meta_dataset: MetaDataset) -> "Forecaster":
        from sklearn.ensemble import ExtraTreesRegressor

        gaps, weights = compute_gaps(meta_dataset.imputed_scores), _compute_dataset_weights(meta_dataset)
        probe_gaps = _compute_probe_gaps(meta_dataset, meta_dataset.features)
        penalty = np.diag([0, *[_RIDGE_PENALTY] * (probe_gaps.shape[1] - 1)])
        solver = np.linalg.solve((probe_gaps.T * weights) @ probe_gaps + penalty, probe_gaps.T * weights)
        slopes = (prior_slopes := _create_prior_slopes(meta_dataset)) + solver @ (
            gaps - probe_gaps @ prior_slopes
        )
        # Leave-one-out residuals, because in-sample ones underestimate the errors on new data.
        residuals = (gaps - probe_gaps @ slopes) / (1 - (probe_gaps * solver.T).sum(axis=1, keepdims=True))
        forest = ExtraTreesRegressor(
            _TREE_COUNT, min_samples_leaf=2, max_features=0.5, bootstrap=True, random_state=0
        )
        points = _create_forest_inputs(meta_dataset, meta_dataset.features)
        forest.fit(points, residuals, weights)
        return cls(meta_dataset, slopes, forest, gaps - residuals + predict_out_of_bag(forest, points))

    def predict(self, features: Array) -> Forecast:
        meta_dataset, row = self.meta_dataset, features[None]
        points = _create_forest_inputs(meta_dataset, np.vstack([row, meta_dataset.features]))
        gaps = _compute_probe_gaps(meta_dataset, row) @ self.slopes + self.forest.predict(points[:1])
        leaves = self.forest.apply(points)
        is_same_leaf = leaves[1:] == leaves[0]
        proximity = (is_same_leaf / is_same_leaf.sum(axis=0)).mean(axis=1)
        # Half of the weight is uniform, because a few neighbours would give too narrow an interval.
        weights = (proximity + 1 / len(meta_dataset)) * _compute_dataset_weights(meta_dataset)
        scenarios = compute_scores(gaps + compute_gaps(meta_dataset.imputed_scores) - self.out_of_sample_gaps)
        return Forecast(compute_scores(gaps)[0], scenarios, weights / weights.sum())

    def compute_contributions(self, features: Array, first: int, second: int) -> Array:
        """Return each feature's contribution to the lead of candidate `first` over candidate `second`."""
        meta_dataset, row = self.meta_dataset, features[None]
        point = _create_forest_inputs(meta_dataset, row).astype(np.float32)
        probes = _find_probe_columns(meta_dataset)
        feature_indices = np.concatenate([np.arange(len(features)), probes]).astype(int)
        contributions = np.zeros(len(features))
        for tree in (estimator.tree_ for estimator in self.forest.estimators_):
            path = tree.decision_path(point).indices
            lead = tree.value[path, second, 0] - tree.value[path, first, 0]
            np.add.at(
                contributions,
                feature_indices[tree.feature[path[:-1]]],
                np.diff(lead) / len(self.forest.estimators_),
            )
        centered_gaps = _compute_probe_gaps(meta_dataset, row)[0] - _compute_probe_gaps(
            meta_dataset, meta_dataset.features
        ).mean(axis=0)
        contributions[probes] += (centered_gaps * (self.slopes[:, second] - self.slopes[:, first]))[
            1 : 1 + len(probes)
        ]
        return contributions


def compute_gaps(scores: Array) -> Array:
    """Return the regression targets for `scores` (datasets x candidates); the last is the best's gap."""
    best = scores.max(axis=1, keepdims=True)
    return np.asarray(np.sqrt(np.hstack([best - scores, np.maximum(1 - best, 0)])))


def compute_scores(gaps: Array) -> Array:
    """Return the scores that have these `gaps`: the inverse of `compute_gaps`."""
    # Signed, so that candidates that are all predicted to win keep their order.
    squares = gaps[:, :-1] * abs(gaps[:, :-1])
    return np.asarray(
        1 - gaps[:, -1:].clip(0) ** 2 - squares + np.minimum(squares.min(axis=1, keepdims=True), 0)
    )


def predict_out_of_bag(forest: Any, points: Array) -> Array:
    """Return each training row's out-of-bag prediction, or 0 if it is in every bootstrap sample."""
    points = points.astype(np.float32)
    total, count = np.zeros((len(points), forest.n_outputs_)), np.zeros((len(points), 1))
    for tree, sample_indices in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        is_out_of_bag = np.bincount(sample_indices, minlength=len(points)) == 0
        total[is_out_of_bag] += tree.tree_.predict(points[is_out_of_bag])[:, :, 0]
        count[is_out_of_bag] += 1
    return np.asarray(total / np.maximum(count, 1))


def predict_seconds(meta_dataset: MetaDataset, features: Array) -> Array:
    """Return each candidate's run time by log-log regression on the dataset's size; NaN if unrecorded."""
    all_features = np.vstack([features, meta_dataset.features])
    columns = dict(zip(meta_dataset.feature_names, all_features.T, strict=True))
    log_sizes = [columns[name] for name in ("log_rows", "log_attributes") if name in columns]
    log_sizes += [
        np.log(columns[name].clip(1))
        for name in _SIZE_FEATURES
        if name in columns and f"log_{name}" not in columns
    ]
    sizes = np.nan_to_num(
        np.column_stack(
            [np.ones(len(all_features)), *(log_size - np.nanmean(log_size[1:]) for log_size in log_sizes)]
        )
    )
    # The penalty sets an exponent to 0 if all known datasets have the same size.
    penalty = np.diag([0, *[1.0] * len(log_sizes)])
    predictions = np.full(len(meta_dataset.candidates), np.nan)
    for index, seconds in enumerate(meta_dataset.seconds.T):
        if (is_timed := (seconds > 0) & np.isfinite(meta_dataset.scores[:, index])).any():
            x = sizes[1:][is_timed]
            predictions[index] = np.exp(
                sizes[0] @ np.linalg.solve(x.T @ x + penalty, x.T @ np.log(seconds[is_timed]))
            )
    return predictions


def _compute_dataset_weights(meta_dataset: MetaDataset) -> Array:
    return np.where(meta_dataset.is_real | (not meta_dataset.is_real.any()), 1, _GENERATED_WEIGHT)


def _find_probe_columns(meta_dataset: MetaDataset) -> Array:
    return np.flatnonzero([name.startswith(PROBE_PREFIX) for name in meta_dataset.feature_names])


def _create_prior_slopes(meta_dataset: MetaDataset) -> Array:
    """Return the ridge's prior mean: each learner's gap, and the best's, equals that of its probe."""
    probed_algorithms = [
        meta_dataset.feature_names[index].removeprefix(PROBE_PREFIX)
        for index in _find_probe_columns(meta_dataset)
    ]
    slopes = np.zeros(
        (len(probed_algorithms) + 1 + bool(probed_algorithms), len(meta_dataset.candidates) + 1)
    )
    if probed_algorithms:
        slopes[1:-1, :-1] = [
            [candidate.algorithm == name for candidate in meta_dataset.candidates]
            for name in probed_algorithms
        ]
        slopes[-1, -1] = 1
    return slopes


def _compute_probe_gaps(meta_dataset: MetaDataset, features: Array) -> Array:
    """Return an intercept column and the probes' gaps. A failed probe gets the lowest probe score."""
    ones, scores = np.ones((len(features), 1)), features[:, _find_probe_columns(meta_dataset)].clip(-1)
    if not scores.size:
        return ones
    worst = np.nan_to_num(np.fmin.reduce(scores, axis=1, keepdims=True))
    return np.hstack([ones, compute_gaps(np.where(np.isnan(scores), worst, scores))])


def _create_forest_inputs(meta_dataset: MetaDataset, features: Array) -> Array:
    """Return the standardised features and the probes' gaps, or one zero column if there are neither."""
    points = np.hstack(
        [meta_dataset.space.transform(features), _compute_probe_gaps(meta_dataset, features)[:, 1:-1]]
    )
    return points if points.size else np.zeros((len(features), 1))
