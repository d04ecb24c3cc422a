"""Split gains, and unpruned binary trees that are grown together, one level at a time.

Editing one cell can flip a near tie at the root of a greedy tree, and so change its whole shape. Each tree
here perturbs the gains differently, so the trees have different near ties and their mean shape is stable.
Bootstrapping is no alternative: no resampling is invariant to both label names and an edited cell.
"""

from dataclasses import dataclass

import numpy as np

from datagen.metafeatures.context import FeatureContext, memoize
from datagen.metafeatures.sampling import draw_sample
from datagen.table import Array, get_code_dtype


@dataclass(frozen=True)
class SortedColumns:
    """The sample's encoded columns, each sorted ascending, in descending order of their best gain."""

    columns: Array
    rows: Array
    values: Array


@memoize
def sort_columns(context: FeatureContext) -> SortedColumns:
    sample = draw_sample(context)
    rows = np.argsort(sample.x, axis=1)
    values = np.take_along_axis(sample.x, rows, axis=1)
    best_gains = (
        compute_gains(rows, values, np.array([sample.row_count]), sample.y, sample.class_count)
        .max(axis=1)
        .round(8)
    )
    columns = np.argsort(-best_gains, kind="stable")
    return SortedColumns(columns, rows[columns], values[columns])


def compute_gains(rows: Array, values: Array, node_sizes: Array, y: Array, class_count: int) -> Array:
    """Return the decrease in squared error or Gini impurity of a split after each position; -1 if invalid.

    For each encoded column, `rows` lists the rows node by node, each node's in the order of `values`.
    """
    node = np.repeat(np.arange(len(node_sizes)), node_sizes)
    size = node_sizes[node]
    left_count = np.arange(1, len(node) + 1) - (np.cumsum(node_sizes) - node_sizes)[node]
    node_rows = rows[0]
    if not class_count:
        residual = np.zeros(len(y))
        residual[node_rows] = y[node_rows] - (np.bincount(node, y[node_rows]) / node_sizes)[node]
        gain = residual.take(rows).cumsum(axis=1) ** 2
    elif class_count == 2:
        # An integer cumulative sum is several times faster.
        totals = np.bincount(node, y[node_rows])
        expected = (np.cumsum(totals) - totals)[node] + left_count * (totals / node_sizes)[node]
        gain = (y.astype(np.int32).take(rows).cumsum(axis=1, dtype=np.int32) - expected) ** 2
    else:
        # The sum over classes of (count on the left - its expectation) squared, without a class axis.
        cells, cell, counts = np.unique(
            y[node_rows] * len(node_sizes) + node, return_inverse=True, return_counts=True
        )
        class_sizes = np.zeros(len(y), np.int32)
        class_sizes[node_rows] = counts[cell]
        class_ranks = np.arange(len(node)) - np.repeat(np.cumsum(counts) - counts, counts)
        by_class = np.argsort(y.astype(get_code_dtype(class_count)).take(rows), axis=1, kind="stable")
        steps, increments = np.empty(rows.shape, np.int32), (2 * class_ranks + 1).astype(np.int32)
        for column_steps, indices in zip(steps, by_class, strict=True):
            column_steps[indices] = increments
        squares = np.bincount(cells % len(node_sizes), counts**2)
        previous_squares, left_fraction = (np.cumsum(squares) - squares)[node], left_count / size
        gain = class_sizes.take(rows).cumsum(axis=1, dtype=np.int32) * (-2 * left_fraction)
        gain += steps.cumsum(axis=1, dtype=np.int32)
        gain += (2 * left_fraction - 1) * previous_squares + left_fraction**2 * squares[node]
    gain *= size / np.maximum(left_count * (size - left_count), 1)
    is_invalid = np.empty(gain.shape, bool)
    np.equal(values[:, 1:], values[:, :-1], out=is_invalid[:, :-1])
    is_invalid[:, left_count == size] = True
    # Arithmetic is several times faster than a masked store.
    gain *= ~is_invalid
    gain -= is_invalid
    return np.asarray(gain)


TREE_COUNT = 32
TREE_ROWS = 500
MAX_COLUMNS = 40
PERTURBATION = 0.8
_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Forest:
    tree_count: int
    row_count: int
    """The row count of each tree."""
    split_tree: Array
    split_depth: Array
    split_attribute: Array
    split_gain: Array
    leaf_tree: Array
    leaf_depth: Array
    leaf_row_counts: Array
    leaf_votes: Array
    """Each leaf's majority class, one-hot encoded. Tied classes share the weight."""


@memoize
def grow_default_forest(context: FeatureContext) -> Forest:
    return grow_forest(context, TREE_COUNT, TREE_ROWS, PERTURBATION)


def grow_forest(context: FeatureContext, tree_count: int, max_rows: int, perturbation: float) -> Forest:
    sample, ranked = draw_sample(context), sort_columns(context)
    attribute_indices, row_count = sample.attribute_indices[ranked.columns], min(sample.row_count, max_rows)
    rows, values, y = _create_roots(context, tree_count, row_count)
    node_sizes, row_leaves = np.full(tree_count, row_count), np.zeros(len(y), np.intp)
    splits, leaves = [], []
    depth = leaf_count = 0
    while len(node_sizes):
        starts, node = np.cumsum(node_sizes) - node_sizes, np.repeat(np.arange(len(node_sizes)), node_sizes)
        position, tree = np.arange(len(node)), rows[0] // row_count
        column_weights, position_bias = _draw_perturbations(len(rows), tree_count, depth, perturbation)
        gain = compute_gains(rows, values, node_sizes, y, sample.class_count)
        weighted_gain = column_weights.take(tree, axis=1)
        weighted_gain *= gain
        weighted_gain *= 1 + position_bias[tree] * ((position - starts[node] + 1) / node_sizes[node] - 0.5)
        column, split_index = _find_best_splits(weighted_gain, starts, node)
        is_split = (gain[column, split_index] > -0.5) & _is_impure(y[rows[0]], starts)
        split_fields = (
            tree[starts],
            np.full(len(node_sizes), depth),
            attribute_indices[column],
            np.maximum(gain[column, split_index], 0),
        )
        splits.append([part[is_split] for part in split_fields])

        node_rows = rows[column[node], position]
        is_child_start = (position == starts[node]) | ((position == split_index[node] + 1) & is_split[node])
        child, child_starts = np.cumsum(is_child_start) - 1, np.flatnonzero(is_child_start)
        child_sizes, is_parent_split = np.bincount(child), is_split[node[child_starts]]
        is_leaf = ~(_is_impure(y[node_rows], child_starts) & is_parent_split)
        leaves.append((tree[child_starts[is_leaf]], depth + is_parent_split[is_leaf], child_sizes[is_leaf]))
        row_leaves[node_rows] = leaf_count + np.cumsum(is_leaf)[child] - 1
        leaf_count += int(is_leaf.sum())

        # The next level lists the left children, then the right ones, so nothing is sorted again.
        side = np.where(is_leaf, -1, child_starts > starts[node[child_starts]]).astype(np.int8)
        row_sides = np.empty(len(y), np.int8)
        row_sides[node_rows] = side[child]
        sides = row_sides.take(rows)
        next_indices = np.hstack(
            [np.flatnonzero(sides == child_side).reshape(len(rows), -1) for child_side in (0, 1)]
        )
        node_sizes, depth = np.append(child_sizes[side == 0], child_sizes[side == 1]), depth + 1
        rows, values = rows.take(next_indices), values.take(next_indices)
    class_count = max(sample.class_count, 1)
    votes = np.bincount(
        row_leaves * class_count + (y if sample.class_count else 0), minlength=leaf_count * class_count
    )
    votes = votes.reshape(-1, class_count)
    is_majority = votes == votes.max(axis=1, keepdims=True)
    parts = [np.concatenate(part) for levels in (splits, leaves) for part in zip(*levels, strict=True)]
    parts.append(is_majority / is_majority.sum(axis=1, keepdims=True))
    return Forest(tree_count, row_count, *parts)


def _create_roots(context: FeatureContext, tree_count: int, row_count: int) -> tuple[Array, Array, Array]:
    """Return the trees' sorted rows, value ranks and targets, concatenated. Each uses a window of rows."""
    sample, ranked = draw_sample(context), sort_columns(context)
    is_new_value = np.diff(ranked.values[:MAX_COLUMNS], axis=1, prepend=0) > 0
    ranks = is_new_value.cumsum(axis=1, dtype=np.int16)
    rows, values, y = [], [], []
    for tree in range(tree_count):
        offset = tree * sample.row_count // tree_count
        window_index = ((np.arange(sample.row_count) - offset) % sample.row_count).take(
            ranked.rows[:MAX_COLUMNS]
        )
        selected = np.flatnonzero(window_index < row_count).reshape(len(window_index), row_count)
        rows.append(window_index.take(selected) + tree * row_count)
        values.append(ranks.take(selected))
        y.append(np.roll(sample.y, -offset)[:row_count])
    return np.hstack(rows), np.hstack(values), np.concatenate(y)


def _draw_perturbations(
    column_count: int, tree_count: int, depth: int, perturbation: float
) -> tuple[Array, Array]:
    """Return each tree's gain weight for each encoded column, and its bias towards high thresholds."""
    # NumPy guarantees only the raw bit stream to be stable across versions.
    noise = perturbation * (np.random.PCG64(depth).random_raw((column_count + 1, tree_count)) / 2.0**63 - 1)
    return np.exp(noise[1:]), noise[0]


def _find_best_splits(gain: Array, starts: Array, node: Array) -> tuple[Array, Array]:
    """Return the column and position of each node's best split. Ties go to the best column at the root."""
    position_gains, width = gain.max(axis=0), len(node)
    node_gains = np.maximum.reduceat(position_gains, starts)
    min_gain = (node_gains - _TIE_TOLERANCE * np.abs(node_gains) - _TIE_TOLERANCE**2)[node]
    candidates = np.flatnonzero(position_gains >= min_gain)
    choice = np.full(width, gain.size)
    choice[candidates] = (gain[:, candidates] >= min_gain[candidates]).argmax(axis=0) * width + candidates
    return np.divmod(np.minimum.reduceat(choice, starts), width)


def _is_impure(y: Array, starts: Array) -> Array:
    """Return whether each node has more than one target value."""
    return np.asarray(np.maximum.reduceat(y, starts) > np.minimum.reduceat(y, starts))
