"""Entropies and association measures of labels, and of numbers in equal-frequency bins."""

from dataclasses import dataclass

import numpy as np

from datagen.metafeatures.canonical_order import compute_order
from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.declarations import MeasureValues
from datagen.metafeatures.marginals import compute_marginals, compute_target_marginal, discretize
from datagen.metafeatures.sampling import LINEAR_SAMPLE_ROWS, MAX_LABELS, rank_codes
from datagen.table import Array

MAX_PAIRED_ATTRIBUTES = 20


@dataclass(frozen=True)
class Association:
    """The association of an attribute with the target, over the rows where neither is missing."""

    joint_entropy: float = np.nan
    mutual_information: float = np.nan
    concentration: float = np.nan


def compute_entropy(counts: Array) -> float:
    counts = counts[counts > 0]
    if len(counts) < 2:
        return 0.0 if len(counts) else np.nan
    probabilities = counts / counts.sum()
    return float(-probabilities @ np.log2(probabilities))


@memoize
def compute_associations(context: FeatureContext) -> list[Association]:
    inputs, input_marginals = context.require_inputs(), compute_marginals(context)
    target = discretize(context.require_target().values, compute_target_marginal(context)).astype(np.intp) + 1
    width = len(compute_target_marginal(context).counts) + 1

    def compute_association(index: int) -> Association:
        cells = (
            discretize(inputs[index].values, input_marginals[index]).astype(np.intp) + 1
        ) * width + target
        if len(input_marginals[index].counts) * width > 8 * context.row_count + 4096:
            cells, counts = np.unique(cells, return_counts=True)
        else:
            counts = np.bincount(cells)
            cells = np.flatnonzero(counts)
            counts = counts[cells]
        value_codes, label_codes = np.divmod(cells, width)
        is_known = (value_codes > 0) & (label_codes > 0)
        if not is_known.any():
            return Association()
        value_codes, label_codes, joint = (
            value_codes[is_known],
            label_codes[is_known],
            counts[is_known] / counts[is_known].sum(),
        )
        value_marginal, label_marginal = np.bincount(value_codes, joint), np.bincount(label_codes, joint)
        information = float(
            joint @ np.log2(joint / (value_marginal[value_codes] * label_marginal[label_codes]))
        )
        chance_agreement = label_marginal @ label_marginal
        tau = (joint @ (joint / value_marginal[value_codes]) - chance_agreement) / (1 - chance_agreement)
        return Association(
            compute_entropy(joint),
            information if information > 1e-14 else 0.0,
            max(tau, 0) if np.count_nonzero(label_marginal) > 1 else np.nan,
        )

    return context.map_columns(compute_association, range(len(inputs)))


def get_target_associations(context: FeatureContext, field: str) -> MeasureValues:
    """Return the `Association` field named `field` for each attribute."""
    values = np.array([getattr(association, field) for association in compute_associations(context)])
    return MeasureValues(values, lambda: (column.name for column in context.inputs))


@memoize
def compute_concentrations(context: FeatureContext, nominal_only: bool) -> MeasureValues:
    """Return Goodman and Kruskal's tau for each ordered pair, from one product of indicator matrices."""
    inputs, input_marginals = context.require_inputs(), compute_marginals(context)
    usable = {
        input_index
        for input_index, column in enumerate(inputs)
        if input_marginals[input_index].distinct_count > 1 and (column.labels or not nominal_only)
    }
    require_applicable(len(usable) > 1, f"fewer than two {'nominal ' * nominal_only}attributes vary")
    if len(usable) == len(inputs) and nominal_only:
        return compute_concentrations(context, False)
    selected = sorted(
        [input_index for input_index in compute_order(context).inputs if input_index in usable][
            :MAX_PAIRED_ATTRIBUTES
        ]
    )
    rows = compute_order(context).rows[:LINEAR_SAMPLE_ROWS]
    blocks = []
    for index in selected:
        codes = discretize(inputs[index].values[rows], input_marginals[index])
        is_known = codes >= 0
        if len(input_marginals[index].counts) > MAX_LABELS:
            codes = codes.astype(np.intp)
            codes[is_known] = np.minimum(rank_codes(codes[is_known])[0], MAX_LABELS - 1)
        blocks.append(codes == np.arange(max(codes.max(), 0) + 1, dtype=codes.dtype)[:, None])
    starts = np.cumsum([0, *map(len, blocks)])[:-1]
    indicators = np.concatenate(blocks, dtype=np.float32)
    counts = (indicators @ indicators.T).astype(float)
    margins = np.add.reduceat(counts, starts, axis=1)
    totals = np.add.reduceat(margins, starts)
    explained = np.add.reduceat(np.add.reduceat(counts**2, starts, axis=1) / np.maximum(margins, 1), starts)
    chance_agreement = np.add.reduceat(margins**2, starts).T / totals**2
    tau = np.where(
        chance_agreement < 1, (explained / totals - chance_agreement) / (1 - chance_agreement), np.nan
    )
    names = [inputs[index].name for index in selected]
    return MeasureValues(
        np.maximum(tau[~np.eye(len(selected), dtype=bool)], 0),
        lambda: (f"{first}, {second}" for first in names for second in names if first != second),
    )
