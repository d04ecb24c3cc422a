"""Baseline ranking methods. Each returns a merit for every candidate of `meta_dataset`."""

from itertools import combinations

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier

from datagen.advice.forecast import Forecaster
from datagen.advice.profile import PROBE_PREFIX
from datagen.advice.similarity import compute_rms_distances

NEIGHBOUR_COUNT = 5


def rank_by_forecast(meta_dataset, features):
    return Forecaster.fit(meta_dataset).predict(features).scores


def rank_by_average(meta_dataset, features=None):
    return rankdata(meta_dataset.imputed_scores, axis=1).mean(axis=0)


def rank_by_distance(meta_dataset, distances):
    return rank_by_average(meta_dataset.take(np.argsort(distances, kind="stable")[:NEIGHBOUR_COUNT]))


def rank_by_neighbours(meta_dataset, features):
    return rank_by_distance(meta_dataset, compute_rms_distances(meta_dataset, features)[0])


def rank_by_forest(meta_dataset, features):
    space, scores = meta_dataset.space, meta_dataset.imputed_scores
    return _predict_with_forest(
        space.transform(meta_dataset.features),
        scores - scores.max(axis=1, keepdims=True),
        space.transform(features),
    )


def rank_by_meta_rules(meta_dataset, features):
    """Rank with a forest on pairwise rules' predictions (Sun and Pfahringer)."""
    space, scores = meta_dataset.space, meta_dataset.imputed_scores
    points = space.transform(np.vstack([meta_dataset.features, features])).astype(np.float32)
    rule_predictions = []
    for first, second in combinations(scores.T, 2):
        rule = DecisionTreeClassifier(max_depth=2, min_samples_leaf=5, random_state=0)
        rule.fit(points[:-1], first > second, check_input=False)
        rule_predictions.append(rule.predict(points, check_input=False))
    points = np.column_stack([points, *rule_predictions])
    return _predict_with_forest(points[:-1], rankdata(scores, axis=1), points[-1])


def rank_by_curves(meta_dataset, curves, curve):
    """Rank by the final scores of the nearest partial curves, shifted (Leite and Brazdil)."""
    squared_distances = ((curves - curve) ** 2).sum(axis=1)
    nearest = np.argsort(squared_distances, axis=0, kind="stable")[:NEIGHBOUR_COUNT]
    return curve[-1] + np.take_along_axis(meta_dataset.imputed_scores - curves[:, -1], nearest, axis=0).mean(
        axis=0
    )


def rank_by_probes(meta_dataset, features):
    """Return the probes' scores, with no model."""
    by_name = dict(zip(meta_dataset.feature_names, np.nan_to_num(features), strict=True))
    return np.array(
        [by_name.get(PROBE_PREFIX + candidate.algorithm, -1) for candidate in meta_dataset.candidates]
    )


def _predict_with_forest(points, targets, point):
    forest = RandomForestRegressor(60, min_samples_leaf=2, max_features=1 / 3, random_state=0)
    return forest.fit(points, targets).predict(point[None])[0]
