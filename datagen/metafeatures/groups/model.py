"""The shape of induced decision trees."""

import numpy as np

from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.declarations import (
    BENSUSAN,
    DATAGEN,
    FILCHENKOV,
    PENG,
    Feature,
    Group,
    Measure,
    MeasureValues,
)
from datagen.metafeatures.sampling import draw_class_sample
from datagen.metafeatures.trees import (
    MAX_COLUMNS,
    PERTURBATION,
    TREE_COUNT,
    TREE_ROWS,
    Forest,
    grow_default_forest,
)
from datagen.table import Array


def _count_per_tree(tree: Array, key: Array) -> Array:
    """Return the count of each key, with one row per tree."""
    width = int(key.max(initial=0)) + 1
    return np.bincount(tree * width + key, minlength=(tree.max(initial=0) + 1) * width).reshape(-1, width)


@memoize
def _require_forest(context: FeatureContext) -> Forest:
    require_applicable(
        len(grow_default_forest(context).split_tree),
        "no attribute splits the rows that the trees are grown on",
    )
    return grow_default_forest(context)


def _count_nodes(context: FeatureContext) -> float:
    return len(_require_forest(context).split_tree) / _require_forest(context).tree_count


def _count_nodes_per_level(context: FeatureContext) -> Array:
    return _count_per_tree(_require_forest(context).split_tree, _require_forest(context).split_depth)


def _get_leaf_depths(context: FeatureContext) -> Array:
    return _require_forest(context).leaf_depth


def _compute_balance(context: FeatureContext) -> float:
    return float(np.log2(_count_nodes(context) + 1) / _get_leaf_depths(context).mean())


def _compute_homogeneity(context: FeatureContext) -> MeasureValues:
    # Without the logarithm it doubles with each level, and the deepest leaf dominates every summary.
    tree, depths = _require_forest(context).leaf_tree, _get_leaf_depths(context)
    return MeasureValues(np.log2(np.bincount(tree)[tree] / depths) + depths)


def _compute_imbalance(context: FeatureContext) -> MeasureValues:
    leaf_counts = _count_per_tree(_require_forest(context).leaf_tree, _get_leaf_depths(context))
    depth_probabilities = (leaf_counts * 0.5 ** np.arange(leaf_counts.shape[1]))[leaf_counts > 0]
    return MeasureValues(depth_probabilities * 0.5**depth_probabilities)


def _compute_leaves_per_class(context: FeatureContext) -> MeasureValues:
    draw_class_sample(context)
    return MeasureValues(_require_forest(context).leaf_votes.mean(axis=0))


def _compute_importance(context: FeatureContext) -> MeasureValues:
    gains = np.bincount(
        _require_forest(context).split_attribute, _require_forest(context).split_gain, len(context.inputs)
    )
    require_applicable(gains.sum() > 0, "no split improves on the root")
    return MeasureValues(gains / gains.sum(), lambda: (column.name for column in context.inputs))


def _count_attribute_tests(context: FeatureContext) -> MeasureValues:
    test_counts = _count_per_tree(
        _require_forest(context).split_tree, _require_forest(context).split_attribute
    )
    used = np.argwhere(test_counts)
    return MeasureValues(
        test_counts[test_counts > 0],
        lambda: (f"{context.inputs[index].name}, tree {tree + 1}" for tree, index in used),
    )


GROUP = Group(
    "model",
    f"One changed cell can reshape a single tree, so these describe {TREE_COUNT} unpruned binary trees: "
    "a feature is their mean, and a measure has the values of them all. Each "
    f"is grown on up to {TREE_ROWS} rows of the sample, by Gini impurity or squared error, and may test the "
    f"{MAX_COLUMNS} numeric attributes or labels that split the sample best. The trees differ in fixed "
    f"weights on a cut's gain: a factor of up to {np.exp(PERTURBATION):.1f} either way for its attribute, "
    f"and up to {PERTURBATION / 2:.0%} for its position. The root has depth 0.",
    (
        Feature("tree_nodes", "The number of tests", PENG, _count_nodes),
        Feature("tree_leaves", "The number of leaves", PENG, lambda context: _count_nodes(context) + 1),
        Feature(
            "tree_depth",
            "The depth of the deepest leaf",
            PENG,
            lambda context: (
                np.count_nonzero(_count_nodes_per_level(context)) / _require_forest(context).tree_count
            ),
        ),
        Feature(
            "tree_width",
            "The most tests at one depth",
            PENG,
            lambda context: (
                _count_nodes_per_level(context).max(axis=1).sum() / _require_forest(context).tree_count
            ),
        ),
        Feature(
            "tree_balance",
            "log2(leaves) over the mean leaf depth; 1 for a full tree",
            DATAGEN,
            _compute_balance,
        ),
        Feature(
            "nodes_per_attribute",
            "Tests over attributes",
            BENSUSAN,
            lambda context: _count_nodes(context) / len(context.inputs),
        ),
        Feature(
            "nodes_per_row",
            "Tests over a tree's rows",
            BENSUSAN,
            lambda context: _count_nodes(context) / _require_forest(context).row_count,
        ),
        Measure(
            "leaf_depth", "Each leaf's depth", PENG, lambda context: MeasureValues(_get_leaf_depths(context))
        ),
        Measure(
            "node_depth",
            "The depth of each test and leaf",
            PENG,
            lambda context: MeasureValues(
                np.append(_require_forest(context).split_depth, _get_leaf_depths(context))
            ),
        ),
        Measure(
            "nodes_per_level",
            "The number of tests at each depth",
            PENG,
            lambda context: MeasureValues(
                _count_nodes_per_level(context)[_count_nodes_per_level(context) > 0]
            ),
        ),
        Measure(
            "leaf_share",
            "Each leaf's share of the rows",
            BENSUSAN,
            lambda context: MeasureValues(
                _require_forest(context).leaf_row_counts / _require_forest(context).row_count
            ),
        ),
        Measure(
            "tree_shape",
            "-p log2 p for each leaf, where p = 2^-depth",
            BENSUSAN,
            lambda context: MeasureValues(_get_leaf_depths(context) * 0.5 ** _get_leaf_depths(context)),
        ),
        Measure(
            "log_leaf_homogeneity",
            "log2 of the number of leaves over each leaf's `tree_shape`",
            BENSUSAN,
            _compute_homogeneity,
        ),
        Measure(
            "tree_imbalance",
            "s 2^-s for each depth with leaves, where s is the sum of their p",
            BENSUSAN,
            _compute_imbalance,
        ),
        Measure(
            "leaves_per_class",
            "Each class's share of the leaves, the largest class first",
            FILCHENKOV,
            _compute_leaves_per_class,
        ),
        Measure(
            "attribute_tests",
            "The number of tests of each attribute that is used",
            BENSUSAN,
            _count_attribute_tests,
        ),
        Measure(
            "importance", "Each attribute's share of the decrease in impurity", BENSUSAN, _compute_importance
        ),
    ),
)
