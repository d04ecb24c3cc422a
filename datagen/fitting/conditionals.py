"""The distribution of a column that has an exact dependency, as a `transition` on its parent."""

from dataclasses import replace

import numpy as np

from datagen.fitting.constraints import Dependency, Variable
from datagen.fitting.marginals import (
    Marginal,
    create_attgen,
    create_label_transition,
    fit_distribution,
    fit_marginal,
)
from datagen.fitting.support import Support, compute_midpoints
from datagen.spec.nodes import Node
from datagen.table import Array, Column


def fit_conditional(
    column: Column,
    support: Support,
    dependency: Dependency,
    parent_indicator: Variable | None,
    classes: Column | None,
) -> Marginal:
    """Return the distribution of `column` in each branch of `dependency`, by class where `classes` differ.

    Rows whose parent is missing, according to `parent_indicator`, form one more branch.
    """
    parent = dependency.parent
    row_branches = np.where(parent.codes < 0, -1, dependency.branches[parent.codes])
    strata = np.zeros(len(row_branches), np.intp)
    # For a branch in which the column is always missing, so the value is never written.
    placeholder = fit_distribution(np.sort(column.values[~column.missing_mask])[:1], column, support)
    nodes: dict[int, Node] = {}
    for branch in np.unique(row_branches).tolist():
        rows = np.flatnonzero(row_branches == branch)
        subset = replace(column, values=column.values[rows])
        marginal = fit_marginal(subset, support, classes and replace(classes, values=classes.values[rows]))
        nodes[branch] = placeholder if subset.missing_mask.all() else marginal.node
        strata[rows] = strata.max() + 1 + marginal.strata
    node = _create_transition(parent, dependency.branches, nodes)
    if parent_indicator is not None:
        node = create_label_transition(parent_indicator.column, [[0], [1]], [node, nodes[-1]])
    return Marginal(node, strata)


def _create_transition(parent: Variable, branches: Array, nodes: dict[int, Node]) -> Node:
    if not np.diff(branches).any():
        return nodes[branches[0]]
    if parent.column.labels is None:
        boundaries = np.flatnonzero(np.diff(branches))
        children = [nodes[branch] for branch in branches[np.append(boundaries, -1)]]
        cuts = compute_midpoints(parent.distinct)[boundaries]
        return create_attgen(*children, type="transition", parent=[parent.name], cuts=cuts)
    # A transition must cover labels that are declared but never occur.
    label_branches = np.full(len(parent.column.labels), branches[0])
    label_branches[parent.distinct] = branches
    used_branches = np.unique(branches)
    groups = [np.flatnonzero(label_branches == branch).tolist() for branch in used_branches]
    return create_label_transition(parent.column, groups, [nodes[branch] for branch in used_branches])
