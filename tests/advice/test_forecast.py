from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from datagen.advice.candidates import Candidate
from datagen.advice.forecast import (
    Forecast,
    Forecaster,
    compute_gaps,
    compute_scores,
    predict_out_of_bag,
    predict_seconds,
)
from datagen.advice.meta_dataset import MetaDataset, StepEffect
from datagen.advice.recommending import create_recommendation
from datagen.advice.strategies import forecast_steps


@pytest.fixture(scope="module")
def meta_dataset():
    """Return data where `left` wins for low `key` and `right` for high. `twin` is a slow `left`."""
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.uniform(-1, 1, (120, 2)), rng.uniform(4, 9, 120)])
    key, rows = features[:, 0], np.exp(features[:, 2])
    means = np.column_stack([0.8 - 0.1 * key, 0.8 + 0.1 * key, 0.8 - 0.1 * key, 0.5 + 0 * key])
    names = np.array([f"d{index}" for index in range(120)], object)
    # Mirroring `key` swaps the two.
    effects = [
        StepEffect(
            name,
            "mirror",
            np.array([-2 * key_value, 0, 0]),
            np.array([0.2 * key_value, -0.2 * key_value, np.nan, 0]),
        )
        for name, key_value in zip(names, key, strict=True)
    ]
    return MetaDataset(
        "classification",
        names,
        np.ones(120, bool),
        ("key", "idle", "log_rows"),
        features,
        tuple(map(Candidate, ("left", "right", "twin", "poor"))),
        means + rng.normal(0, 0.01, means.shape),
        1e-4 * np.column_stack([rows, rows, rows**2, rows]),
        tuple(effects),
    )


def recommend_for(meta_dataset, features, time_weight=0.0):
    features = np.array(features, float)
    return create_recommendation(
        meta_dataset, features, range(4), [], predict_seconds(meta_dataset, features), time_weight
    )


def test_scores_round_trip_through_gaps():
    scores = np.random.default_rng(0).uniform(-1, 1, (20, 5))
    np.testing.assert_allclose(compute_scores(compute_gaps(scores)), scores, atol=1e-12)


def test_out_of_bag_is_scikit_learns():
    x, y = np.split(np.random.default_rng(0).normal(size=(40, 5)), [3], axis=1)
    forest = ExtraTreesRegressor(40, bootstrap=True, oob_score=True, random_state=0).fit(x, y)
    np.testing.assert_allclose(predict_out_of_bag(forest, x), forest.oob_prediction_)


def test_best_learner_and_deciding_feature_are_recovered(meta_dataset):
    advice = recommend_for(meta_dataset, [0.7, 0, 6])
    first = advice.ranking[0]
    assert first.algorithm == "right"
    assert advice.ranking[-1].algorithm == "poor"
    assert first.low < 0.87 < first.high
    assert first.high - first.low < 0.08
    assert [entry.algorithm for entry in advice.ranking if entry.ties_with_best] == ["right"]
    assert advice.reasons[0].feature == "key"
    assert advice.reasons[0].favours == "right"
    assert advice.nearest[0].best == "right"
    assert not advice.unfamiliar


def test_equal_learners_tie_until_time_counts(meta_dataset):
    advice = recommend_for(meta_dataset, [-0.7, 0, 6])
    assert {entry.algorithm for entry in advice.ranking if entry.ties_with_best} == {"left", "twin"}
    time_weighted = recommend_for(meta_dataset, [-0.7, 0, 6], time_weight=0.2).ranking
    assert time_weighted[0].algorithm == "left"
    assert time_weighted[-1].algorithm == "twin"
    left, twin = time_weighted[0], time_weighted[-1]
    a3r = (twin.expected / left.expected) / (twin.seconds / left.seconds) ** 0.2
    assert twin.a3r / left.a3r == pytest.approx(a3r)


def test_time_is_extrapolated_as_a_power(meta_dataset):
    seconds = predict_seconds(meta_dataset, np.array([0, 0, np.log(20_000)]))
    np.testing.assert_allclose(seconds[1:3], [2, 4e4], rtol=0.05)


def test_outlying_data_is_flagged_as_unfamiliar(meta_dataset):
    advice = recommend_for(meta_dataset, [0, 30, 6])
    assert advice.unfamiliar
    assert "unlike anything known, above all in idle" in advice.notes[0]


def test_a_steps_change_and_gain_are_predicted(meta_dataset):
    model, features = Forecaster.fit(meta_dataset), np.array([0.6, 0, 6])
    (step,) = forecast_steps(model, features, model.predict(features), ["mirror", "never tried"])
    # A forest shrinks towards the mean change, which is 0.
    assert 0.75 < (step.features[0] - 0.6) / -1.2 < 1.1
    np.testing.assert_allclose(step.gains, [0.12, -0.12, np.nan, 0], atol=0.03)


def test_missing_scores_are_imputed_additively_and_failures_rank_last(meta_dataset):
    full = np.add.outer([0.5, 0.7, 0.6], [0, 0.1, 0.2, 0.05])
    scores = full.copy()
    scores[0, 2] = np.nan
    subset = meta_dataset.take(np.arange(3))
    np.testing.assert_allclose(replace(subset, scores=scores).imputed_scores, full, atol=1e-4)
    scores[1, 2] = -np.inf
    assert replace(subset, scores=scores).imputed_scores[1, 2] == 0.7


def test_gains_from_noise_are_shrunk(meta_dataset):
    rng = np.random.default_rng(0)
    noise_effects = [
        replace(effect, gains=np.full(4, rng.normal(-0.01, 0.05))) for effect in meta_dataset.effects
    ]
    model = Forecaster.fit(replace(meta_dataset, effects=tuple(noise_effects)))
    features = meta_dataset.features[np.argmax([effect.gains[0] for effect in noise_effects])]
    raw_gains, shrunk_gains = (
        forecast_steps(model, features, model.predict(features), ["mirror"], shrink_gains)[0].gains
        for shrink_gains in (False, True)
    )
    assert 0 < shrunk_gains.max() < raw_gains.max() / 2


@pytest.mark.parametrize("dataset_count", [3, 8, 200])
def test_interval_has_nominal_coverage_for_any_dataset_count(dataset_count):
    errors = np.random.default_rng(0).normal(size=(dataset_count + 1, 4000))
    forecast = Forecast(np.zeros(4000), errors[1:], np.full(dataset_count, 1 / dataset_count))
    inside = (forecast.quantile(0.05) <= errors[0]) & (errors[0] <= forecast.quantile(0.95))
    assert inside.mean() == pytest.approx(0.9, abs=0.02)
