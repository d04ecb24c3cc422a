"""Predictions of what preprocessing does, on real datasets that are left out an eighth at a time."""

import numpy as np

from benchmarks.advising.common import exclude_families, format_interval
from datagen.advice.candidates import MEASURES
from datagen.advice.forecast import Forecaster
from datagen.advice.shipped import load_shipped_meta_dataset
from datagen.advice.strategies import forecast_steps
from datagen.cli.terminal import print_table

_FOLD_COUNT = 8


def main():
    for task in MEASURES:
        meta_dataset, rows = load_shipped_meta_dataset(task), []
        names = list(dict.fromkeys(effect.dataset for effect in meta_dataset.effects))
        for fold in range(_FOLD_COUNT):
            model = Forecaster.fit(exclude_families(meta_dataset, *names[fold::_FOLD_COUNT]))
            rows += [_compute_errors(meta_dataset, model, name) for name in names[fold::_FOLD_COUNT]]
        print(f"\n{task}: steps on {len(rows)} real datasets")
        print_table(
            ("", ""), [(name, format_interval(np.mean, [row[name] for row in rows])) for name in rows[0]]
        )


def _compute_errors(meta_dataset, model, name):
    features = meta_dataset.features[list(meta_dataset.datasets).index(name)]
    true_effects = [effect for effect in meta_dataset.effects if effect.dataset == name]
    steps = forecast_steps(model, features, model.predict(features), [effect.step for effect in true_effects])
    points = model.meta_dataset.space.transform
    true_points = np.array([points(features + np.nan_to_num(effect.shifts)) for effect in true_effects])
    gains, predicted = (
        np.array([effect.gains for effect in true_effects]),
        np.array([effect.gains for effect in steps]),
    )
    mean_gains = np.ma.stack(
        [
            np.ma.masked_invalid([e.gains for e in model.meta_dataset.effects if e.step == effect.step]).mean(
                axis=0
            )
            for effect in true_effects
        ]
    ).filled(np.nan)
    measured = np.isfinite(gains) & np.isfinite(predicted)

    def compute_advised_gain(advice):
        """The mean gain when each learner takes the step that is advised for it, if any is."""
        advice, learners = np.where(measured, advice, -np.inf), np.flatnonzero(measured.any(axis=0))
        best = advice.argmax(axis=0)[learners]
        return np.where(advice[best, learners] > 0, gains[best, learners], 0).mean()

    return {
        "error in features, predicted": abs(
            np.array([points(effect.features) for effect in steps]) - true_points
        ).mean(),
        "error in features, assuming no change": abs(points(features) - true_points).mean(),
        "error in gain, predicted": abs(predicted - gains)[measured].mean(),
        "error in gain, assuming the pair's usual one": abs(mean_gains - gains)[measured].mean(),
        "error in gain, assuming none": abs(gains)[measured].mean(),
        "gain from the advised step": compute_advised_gain(predicted),
        "gain from the usually best step": compute_advised_gain(mean_gains),
    }
