"""Predicts the effect of each preprocessing step on the meta-features, and then on each learner's score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from datagen.advice.forecast import Forecast, Forecaster, compute_scores, predict_out_of_bag
from datagen.table import Array

_TREE_COUNT = 40
# Positive, so that steps with a predicted gain keep their order.
_MIN_SHRINKAGE_FACTOR = 0.1
_MAX_TRAINING_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class StepForecast:
    step: str
    features: Array
    """The predicted features after the step."""
    gains: Array
    """The predicted gain of each candidate; NaN if it was never evaluated with the step."""


def forecast_steps(
    model: Forecaster,
    features: Array,
    base_forecast: Forecast,
    steps: Sequence[str],
    shrink_gains: bool = True,
) -> list[StepForecast]:
    """Return a forecast for each of `steps` that has known effects.

    `shrink_gains` multiplies positive gains by the fraction realised out of sample, which keeps their order.
    """
    from sklearn.ensemble import ExtraTreesRegressor

    space, meta_dataset = model.meta_dataset.space, model.meta_dataset
    effects = [item for item in meta_dataset.effects if np.isfinite(item.gains).any()]
    known_steps = list(dict.fromkeys(item.step for item in effects))
    if not (requested_steps := [step for step in steps if step in known_steps]):
        return []
    dataset_indices = {name: index for index, name in enumerate(meta_dataset.datasets)}
    rows = np.array([dataset_indices[item.dataset] for item in effects])
    # One row per known effect, then one per requested step on the new dataset.
    before = np.vstack([meta_dataset.features[rows], np.tile(features, (len(requested_steps), 1))])
    step_indicators = np.eye(len(known_steps))[
        [known_steps.index(step) for step in (*(item.step for item in effects), *requested_steps)]
    ]
    points, effect_count = space.transform(before), len(effects)

    shifts = np.zeros_like(points)
    after = before[:effect_count] + np.nan_to_num([item.shifts for item in effects])
    if points.size:
        observed_shifts = space.transform(after) - points[:effect_count]
        inputs = np.hstack([step_indicators, points])
        forest = ExtraTreesRegressor(
            _TREE_COUNT, min_samples_leaf=2, max_features=0.7, bootstrap=True, random_state=0
        )
        forest.fit(
            inputs[:effect_count],
            observed_shifts.squeeze(1) if observed_shifts.shape[1] == 1 else observed_shifts,
        )
        # Train the gain model on predicted shifts, because those are its inputs at prediction time.
        shifts[:effect_count] = predict_out_of_bag(forest, inputs[:effect_count])
        shifts[effect_count:] = forest.predict(inputs[effect_count:]).reshape(len(requested_steps), -1)

    expected = np.vstack(
        [
            compute_scores(model.out_of_sample_gaps)[rows],
            np.tile(base_forecast.scores, (len(requested_steps), 1)),
        ]
    )
    score_gaps = expected.max(axis=1, keepdims=True) - expected
    gains = np.array([item.gains for item in effects])
    is_evaluated = (
        step_indicators[effect_count:] @ (step_indicators[:effect_count].T @ np.isfinite(gains)) > 0
    )
    row, column = np.nonzero(np.vstack([np.isfinite(gains), is_evaluated]))
    algorithm_codes = np.unique([item.algorithm for item in meta_dataset.candidates], return_inverse=True)[1]
    inputs = np.hstack([step_indicators, shifts, points + shifts]).astype(np.float32)
    algorithm_indicators = np.eye(algorithm_codes.max() + 1)[algorithm_codes[column]]

    def create_pair_inputs(pair_indices: Array) -> Array:
        index = row[pair_indices], column[pair_indices]
        return np.column_stack(
            [inputs[index[0]], algorithm_indicators[pair_indices], expected[index], score_gaps[index]]
        )

    train_indices, test_indices = np.flatnonzero(row < effect_count), np.flatnonzero(row >= effect_count)
    train_indices = np.random.default_rng(0).permutation(train_indices)[:_MAX_TRAINING_ROWS]
    forest = ExtraTreesRegressor(
        _TREE_COUNT,
        min_samples_leaf=min(max(len(train_indices) // 40, 2), 25),
        max_features=0.5,
        random_state=0,
    )
    x, y = create_pair_inputs(train_indices), gains[row[train_indices], column[train_indices]]
    predicted = np.full(is_evaluated.shape, np.nan)
    predicted[is_evaluated] = forest.fit(x, y).predict(create_pair_inputs(test_indices))
    if shrink_gains:
        predicted[predicted > 0] *= _estimate_shrinkage_factor(forest, x, y, rows[row[train_indices]])
    features_after = space.translate(features, shifts[effect_count:])
    features_after = features_after.clip(
        np.fmin.reduce(np.vstack([before, after])), np.fmax.reduce(np.vstack([before, after]))
    )
    return list(
        map(StepForecast, requested_steps, features_after, np.minimum(predicted, 1 - base_forecast.scores))
    )


def _estimate_shrinkage_factor(forest: Any, x: Array, gains: Array, datasets: Array) -> float:
    """Return the ratio of actual to predicted positive gains, in two-fold validation over `datasets`."""
    is_odd = np.unique(datasets, return_inverse=True)[1] % 2 == 1
    if not is_odd.any():
        return 1.0
    predicted = np.empty(len(gains))
    for is_test in (is_odd, ~is_odd):
        predicted[is_test] = (
            forest.set_params(n_estimators=_TREE_COUNT // 2)
            .fit(x[~is_test], gains[~is_test])
            .predict(x[is_test])
        )
    is_positive = predicted > 0
    return (
        float(np.clip(gains[is_positive].sum() / predicted[is_positive].sum(), _MIN_SHRINKAGE_FACTOR, 1))
        if is_positive.any()
        else 1.0
    )
