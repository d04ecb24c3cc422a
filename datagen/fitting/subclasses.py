"""Partitions of each class into subclasses, which model rules and clusters that one copula cannot."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np

from datagen.fitting.groups import MIN_GROUP_ROWS
from datagen.fitting.scoring import encode_table
from datagen.table import Array, Column, Table

_MAX_TRAINING_ROWS = 5_000
_MIN_MEAN_CLUSTER_ROWS = 12


@dataclass(frozen=True)
class Partition:
    """Subclasses are the leaves of a decision tree, or k-means clusters; about `size` of them in all."""

    method: Literal["tree", "clusters"]
    size: int


def find_subclasses(table: Table, partition: Partition, name: str) -> Column:
    """Return a nominal column `name` with the subclass of each row of `table`, whose classes are all known.

    A subclass lies within one class, and has `MIN_GROUP_ROWS` or more rows unless it is the whole class.
    Its label is the class's label and a number, such as `positive.3`.
    """
    data = encode_table(table)
    assign_cells = _assign_leaves if partition.method == "tree" else _assign_clusters
    cells = assign_cells(data.features, data.classes, partition.size)
    codes = np.zeros(table.row_count, np.intp)
    labels: list[str] = []
    for code, label in enumerate(table.get_column(table.target or "").labels or ()):
        if len(rows := np.flatnonzero(data.classes == code)):
            indices = _merge_small_cells(cells[rows])
            codes[rows] = len(labels) + indices
            labels += [f"{label}.{index + 1}" for index in range(indices.max() + 1)]
    return Column(name, codes, tuple(labels))


def _merge_small_cells(cells: Array) -> Array:
    """Pool the smallest cells until each has `MIN_GROUP_ROWS` rows, and renumber the cells from 0."""
    _, indices, counts = np.unique(cells, return_inverse=True, return_counts=True)
    is_pooled = counts < MIN_GROUP_ROWS
    if 0 < counts[is_pooled].sum() < MIN_GROUP_ROWS:
        is_pooled[np.where(is_pooled, np.inf, counts).argmin()] = True
    return np.unique(np.where(is_pooled[indices], len(counts), indices), return_inverse=True)[1]


def _assign_leaves(features: Array, classes: Array, leaf_count: int) -> Array:
    from sklearn.tree import DecisionTreeClassifier

    rows = np.random.default_rng(0).permutation(len(classes))[:_MAX_TRAINING_ROWS]
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=leaf_count, min_samples_leaf=3, random_state=0
    )
    return np.asarray(tree.fit(features[rows], classes[rows]).apply(features))


def _assign_clusters(features: Array, classes: Array, cluster_count: int) -> Array:
    from scipy.cluster.vq import kmeans2, vq

    clusters = np.zeros(len(classes), np.intp)
    generator = np.random.default_rng(0)
    for code in np.unique(classes):
        rows = np.flatnonzero(classes == code)
        count = min(round(cluster_count * len(rows) / len(classes)), len(rows) // _MIN_MEAN_CLUSTER_ROWS)
        if count > 1:
            sample = features[generator.permutation(rows)[:_MAX_TRAINING_ROWS]]
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "One of the clusters is empty")
                centroids, _ = kmeans2(sample, sample[:count], minit="matrix")
            clusters[rows] = vq(features[rows], centroids)[0]
    return clusters
