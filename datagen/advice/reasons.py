"""Explanations of a recommendation."""

from collections.abc import Iterator, Sequence

import numpy as np

from datagen.advice.forecast import Forecaster
from datagen.advice.meta_dataset import MetaDataset
from datagen.advice.recommendation import Change, Neighbour, Reason
from datagen.advice.similarity import compute_rms_distances
from datagen.advice.strategies import StepForecast
from datagen.table import Array

_MAX_ENTRIES, _MAX_CHANGES, _MIN_SHIFT = 5, 3, 0.1


def find_neighbours(
    meta_dataset: MetaDataset, features: Array, ranked_indices: Sequence[int]
) -> Iterator[Neighbour]:
    """Yield the known datasets nearest to `features`, each with its best ranked candidate."""
    distances = compute_rms_distances(meta_dataset, features)[0]
    for index in np.argsort(distances, kind="stable")[:_MAX_ENTRIES]:
        scores = np.nan_to_num(meta_dataset.scores[index, ranked_indices], nan=-np.inf, neginf=-np.inf)
        if np.isfinite(scores.max()):
            best = str(meta_dataset.candidates[ranked_indices[int(scores.argmax())]])
            yield Neighbour(
                meta_dataset.datasets[index],
                float(distances[index]),
                not meta_dataset.is_real[index],
                best,
                float(scores.max()),
            )


def find_deciding_features(
    model: Forecaster, features: Array, ranked_indices: Sequence[int]
) -> Iterator[Reason]:
    """Yield the features that most separate the first candidate from the other with the best mean score."""
    meta_dataset, first = model.meta_dataset, ranked_indices[0]
    if not len(features):
        return
    competitor = max(ranked_indices[1:], key=meta_dataset.imputed_scores.mean(axis=0).__getitem__)
    contributions = np.where(np.isnan(features), 0, model.compute_contributions(features, first, competitor))
    for index in np.argsort(-abs(contributions), kind="stable")[:_MAX_ENTRIES]:
        if contributions[index]:
            favoured, disfavoured = (
                str(meta_dataset.candidates[candidate_index])
                for candidate_index in (first, competitor)[:: 1 if contributions[index] > 0 else -1]
            )
            typical = float(meta_dataset.space.medians[index])
            yield Reason(
                meta_dataset.feature_names[index], float(features[index]), typical, favoured, disfavoured
            )


def find_largest_changes(meta_dataset: MetaDataset, features: Array, step: StepForecast) -> Iterator[Change]:
    """Yield the largest predicted changes in `features` under a preprocessing step."""
    shifts = abs(meta_dataset.space.transform(step.features) - meta_dataset.space.transform(features))
    for index in np.argsort(-shifts, kind="stable")[:_MAX_CHANGES]:
        name, after = meta_dataset.feature_names[index], float(step.features[index])
        if name == "missing_share":
            # The value after a step is known exactly, so the prediction is not used.
            if features[index] and step.step.startswith("impute"):
                yield Change(step.step, name, float(features[index]), 0.0)
        elif shifts[index] > _MIN_SHIFT:
            yield Change(step.step, name, float(features[index]), after)
