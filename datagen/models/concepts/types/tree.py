"""Decision trees."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.rows import RowBatch
from datagen.models.concepts.protocol import (
    COMPLEXITY,
    IF,
    VALUE,
    ConceptFunction,
    ConceptType,
    Design,
    create_piecewise_function,
    read_complexity,
    read_outcomes,
)
from datagen.models.concepts.splits import Split, find_split, rebalance_leaves
from datagen.models.numerics import find_root_increasing
from datagen.spec import values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.streams import RandomStream
from datagen.table import Array

DEPTH = Field(
    "depth",
    values.create_integer_parser(1, 14),
    "The number of splits from root to leaf. Default: 4, or what the classes and `relevant` need.",
)
LEAF = Element("leaf", "A terminal node of a tree.", (VALUE,))
SPLIT: Element = Element(
    "split",
    "A test in a tree. Rows that pass go to its first child, and the others to its second.",
    (IF,),
    lambda: (SPLIT, LEAF),
)

_CompiledNode = int | tuple[Callable[[RowBatch], Array], "_CompiledNode", "_CompiledNode"]


def _compile_tree(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
    leaves: list[Node] = []
    depths: list[int] = []

    def compile_subtree(subtree: Node, depth: int) -> _CompiledNode:
        if subtree.tag == LEAF.tag:
            leaves.append(subtree)
            depths.append(depth)
            return len(leaves) - 1
        if len(subtree.children) != 2:
            raise subtree.create_error(
                f"<split> has {len(subtree.children)} children; give it two, for true and then for false"
            )
        return (
            context.compile_condition(subtree, IF),
            compile_subtree(subtree.children[0], depth + 1),
            compile_subtree(subtree.children[1], depth + 1),
        )

    if len(node.children) != 1:
        raise node.create_error(
            f"a tree has one root, not {len(node.children)}; put the others inside a <split>"
        )
    root = compile_subtree(node.children[0], 0)

    def find_leaf(rows: RowBatch) -> Array:
        leaf_indices = np.empty(rows.size, np.intp)
        pending = [(root, np.arange(rows.size))]
        while pending:
            current, indices = pending.pop()
            if isinstance(current, int):
                leaf_indices[indices] = current
            elif len(indices):
                mask = current[0](rows if current is root else rows.select(indices))
                pending += (
                    (current[1], indices.take(np.flatnonzero(mask))),
                    (current[2], indices.take(np.flatnonzero(~mask))),
                )
        return leaf_indices

    return create_piecewise_function(
        find_leaf, read_outcomes(leaves, labels), labels, {"depth": max(depths), "leaves": len(leaves)}
    )


def _generate_tree(node: Node, design: Design) -> Node:
    class_count = len(design.proportions)
    min_depth = math.ceil(math.log2(max(class_count, len(design.inputs) + 1 if design.must_use_all else 2)))
    depth = DEPTH.read_optional(node) or max(4, min_depth, math.ceil(math.log2(class_count)) + 1)
    if (complexity := read_complexity(node, DEPTH)) is not None:
        depth = max(round(1 + 9 * complexity), min_depth)
    if depth < min_depth:
        capacity = f"{2**depth} classes and {2**depth - 1} relevant inputs"
        raise DEPTH.create_error(
            node, f"a tree of this depth supports at most {capacity}; use a depth from {min_depth}"
        )
    row_count = design.pilot.count_rows()
    builder = _TreeBuilder(node, design)
    root, _ = builder.build_subtree(np.arange(row_count), design.proportions * row_count, depth, "")
    if design.labels:
        codes, sizes = np.array(builder.leaves).T
        root = _relabel_leaves(
            root, (design.labels[code] for code in rebalance_leaves(codes, sizes, design.proportions))
        )
    return node.with_children([root])


def _relabel_leaves(subtree: Node, labels: Iterator[str]) -> Node:
    """Return `subtree` with `labels` on its leaves, pruning splits whose branches become equal."""
    if not subtree.children:
        return subtree.with_attrs(value=next(labels))
    true_branch, false_branch = (_relabel_leaves(child, labels) for child in subtree.children)
    return true_branch if true_branch == false_branch else subtree.with_children((true_branch, false_branch))


@dataclass(frozen=True)
class _TreeBuilder:
    """Assigns each subtree a quota of rows per class, so that the thresholds alone meet the balance."""

    node: Node
    design: Design
    leaves: list[tuple[int, int]] = field(default_factory=list)
    """The class code and row count of each leaf."""

    def build_subtree(self, indices: Array, quota: Array, depth: int, path: str) -> tuple[Node, Array]:
        """Return a subtree, and the number of rows that it assigns to each class."""
        stream = self.design.create_stream("node", path)
        labels = self.design.labels
        if depth == 0 or (labels and np.count_nonzero(quota) == 1):
            return self.create_leaf(indices, quota, stream)
        target_fraction = stream.draw_uniform(0.3, 0.7)
        log_odds = _sample_branch_log_odds(quota, 2 ** (depth - 1), stream) if labels else np.zeros(1)
        # No later split can compensate for the last split's error.
        is_last = depth == 1 and "t" not in path
        split = self.select_split(
            indices,
            float(_divide_quota(quota, log_odds, target_fraction).sum()) / len(indices),
            stream,
            is_last,
        )
        if split is None:
            return self.create_leaf(indices, quota, stream)
        self.design.use_counts[split.name] += 1
        true_indices, false_indices = indices[split.mask], indices[~split.mask]
        true_quota = _divide_quota(quota, log_odds, split.fraction)
        true_branch, true_counts = self.build_subtree(
            true_indices, true_quota * (len(true_indices) / true_quota.sum()), depth - 1, path + "t"
        )
        false_quota = np.where(
            log_odds < np.inf, np.maximum(quota - true_counts, (quota - true_quota) / 20), 0
        )
        false_branch, false_counts = self.build_subtree(
            false_indices, false_quota * (len(false_indices) / false_quota.sum()), depth - 1, path + "f"
        )
        return self.node.derive_node(
            "split", (true_branch, false_branch), **{IF.name: split.expression}
        ), true_counts + false_counts

    def select_split(
        self, indices: Array, fraction: float, stream: RandomStream, is_last: bool
    ) -> Split | None:
        splits: list[Split] = []
        for name in self.design.order_inputs(stream):
            if split := find_split(
                name, self.design.inputs[name], self.design.get_column(name).take(indices), fraction, stream
            ):
                splits.append(split)
                is_required = self.design.must_use_all and name not in self.design.use_counts
                if (
                    is_required
                    or abs(split.fraction - fraction) < (0.002 if is_last else 0.25)
                    or len(splits) == 10
                ):
                    break
        return min(splits, key=lambda split: abs(split.fraction - fraction), default=None)

    def create_leaf(self, indices: Array, quota: Array, stream: RandomStream) -> tuple[Node, Array]:
        code = int(quota.argmax())
        self.leaves.append((code, len(indices)))
        value = self.design.labels[code] if self.design.labels else round(float(stream.draw_normals(1)[0]), 3)
        return self.node.derive_node("leaf", value=value), (np.arange(len(quota)) == code) * len(indices)


def _sample_branch_log_odds(quota: Array, capacity: int, stream: RandomStream) -> Array:
    """Return each class's log-odds of the true branch; ±inf where `capacity` confines it to one branch."""
    log_odds = 0.7 * stream.draw_normals(len(quota))
    present_codes = [code for code in stream.draw_permutation(len(quota)) if quota[code] > 0]
    excess_count = max(len(present_codes) - capacity, 0)
    log_odds[present_codes[:excess_count]] = np.inf
    log_odds[present_codes[excess_count : 2 * excess_count]] = -np.inf
    return log_odds


def _divide_quota(quota: Array, log_odds: Array, fraction: float) -> Array:
    """Return the true branch's part of each class's `quota`, in total as near to `fraction` as possible."""

    def compute_true_quota(shift: float) -> Array:
        return np.asarray(quota / (1 + np.exp(-log_odds - shift)))

    if np.isinf(log_odds[quota > 0]).all():
        return compute_true_quota(0)
    total = quota.sum()
    return compute_true_quota(
        find_root_increasing(
            lambda shift: compute_true_quota(shift).sum() / total - fraction, 0, 2, (-4, 4), 1e-3
        )
    )


TYPE = ConceptType(
    "tree",
    "A decision tree: random, or explicit with `<split>` and `<leaf>`.",
    (DEPTH, COMPLEXITY),
    '<concept type="tree" depth="3"/>',
    child_elements=(SPLIT, LEAF),
    compile=_compile_tree,
    generate=_generate_tree,
    generation_fields=(DEPTH, COMPLEXITY),
)
