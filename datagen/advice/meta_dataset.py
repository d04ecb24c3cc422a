"""The training data for meta-learning: datasets, their meta-features and the candidates' scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from datagen.advice.candidates import MEASURES, Candidate
from datagen.coverage.space import FeatureSpace
from datagen.table import Array


@dataclass(frozen=True, eq=False)
class StepEffect:
    """The effect of one preprocessing step on one dataset. Unmeasured values are NaN."""

    dataset: str
    step: str
    shifts: Array
    """The change in each feature."""
    gains: Array
    """The change in each candidate's score."""


@dataclass(frozen=True, eq=False)
class MetaDataset:
    """Each array has one row per dataset. Unknown values are NaN."""

    task: str
    datasets: Array
    is_real: Array
    """False for a generated dataset."""
    feature_names: tuple[str, ...]
    features: Array
    candidates: tuple[Candidate, ...]
    scores: Array
    """Datasets x candidates; -inf for a failed run."""
    seconds: Array
    """Datasets x candidates: the time for one fit and prediction."""
    effects: tuple[StepEffect, ...] = ()
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    def __len__(self) -> int:
        return len(self.datasets)

    @property
    def measure(self) -> str:
        return MEASURES[self.task]

    @cached_property
    def space(self) -> FeatureSpace:
        return FeatureSpace.fit_native_units(self.features)

    @property
    def imputed_scores(self) -> Array:
        """`scores`, with failures as the row minimum and NaN imputed by dataset and candidate effects."""
        finite_scores = np.where(np.isfinite(self.scores), self.scores, np.nan)
        # R² is unbounded below, and any value under -1 indicates a failure.
        finite_scores = np.maximum(finite_scores, -1)
        scores = np.where(
            np.isneginf(self.scores), np.nanmin(finite_scores, axis=1, keepdims=True), finite_scores
        )
        candidate_effects = np.zeros(scores.shape[1])
        for _ in range(10):
            dataset_effects = np.nanmean(scores - candidate_effects, axis=1, keepdims=True)
            candidate_effects = np.nansum(scores - dataset_effects, axis=0) / np.maximum(
                np.isfinite(scores).sum(axis=0), 1
            )
        return np.where(np.isnan(scores), np.minimum(dataset_effects + candidate_effects, 1), scores)

    def to_vector(self, features: Mapping[str, float]) -> Array:
        """Return the values of `features` in the order of `feature_names`, with NaN for absent ones."""
        return np.array([features.get(name, np.nan) for name in self.feature_names], float)

    def take(self, rows: Array) -> "MetaDataset":
        dataset_names = set(self.datasets[rows])
        arrays = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        effects = tuple(effect for effect in self.effects if effect.dataset in dataset_names)
        return replace(self, effects=effects, **arrays)  # type: ignore[arg-type]

    def drop_empty_features(self) -> "MetaDataset":
        return self.select_features(np.asarray(np.isfinite(self.features).any(axis=0)))

    def select_features(self, mask: Array) -> "MetaDataset":
        return replace(
            self,
            feature_names=tuple(np.array(self.feature_names, object)[mask]),
            features=self.features[:, mask],
            effects=tuple(replace(effect, shifts=effect.shifts[mask]) for effect in self.effects),
        )
