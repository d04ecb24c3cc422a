"""Distances from a new dataset to the known ones, and outlier detection."""

import numpy as np

from datagen.advice.meta_dataset import MetaDataset
from datagen.coverage.space import compute_distances
from datagen.table import Array

_FAMILIAR_QUANTILE, _MIN_REAL_DATASETS = 0.99, 10


def compute_rms_distances(meta_dataset: MetaDataset, features: Array) -> Array:
    """Return the root mean square distance from each row of `features` to each known dataset."""
    transform = meta_dataset.space.transform
    euclidean = compute_distances(transform(np.atleast_2d(features)), transform(meta_dataset.features))
    return np.asarray(euclidean / np.sqrt(max(len(meta_dataset.feature_names), 1)))


def is_far_from_known(meta_dataset: MetaDataset, features: Array) -> bool:
    """Return whether the nearest-neighbour distance of `features` exceeds that of 99% of known datasets."""
    # Generated datasets are denser than real ones, and would make most data an outlier.
    real = meta_dataset.features[meta_dataset.is_real | (meta_dataset.is_real.sum() < _MIN_REAL_DATASETS)]
    sample = real[:: max(len(real) // 500, 1)]
    neighbour_distances = np.partition(compute_rms_distances(meta_dataset, sample), 1, axis=1)[:, 1]
    threshold = np.quantile(neighbour_distances, _FAMILIAR_QUANTILE)
    return bool(compute_rms_distances(meta_dataset, features).min() > threshold)


def find_outlying_features(meta_dataset: MetaDataset, features: Array) -> list[str]:
    """Return the features more than one standard deviation outside the known range, farthest first."""
    point, known_points = (
        meta_dataset.space.transform(features),
        meta_dataset.space.transform(meta_dataset.features),
    )
    excess = np.maximum(point - known_points.max(axis=0), known_points.min(axis=0) - point)
    return [meta_dataset.feature_names[index] for index in np.argsort(-excess) if excess[index] > 1]
