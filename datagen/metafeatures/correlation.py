"""Covariances and correlations of the numeric attributes, over all rows."""

from dataclasses import dataclass

import numpy as np

from datagen.metafeatures.canonical_order import compute_order
from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.declarations import MeasureValues
from datagen.metafeatures.marginals import compute_marginals
from datagen.table import Array

MAX_ATTRIBUTES = 1_000
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True)
class Covariation:
    names: list[str]
    stddev: Array
    correlation: Array
    """Pairwise-complete Pearson correlations."""
    covariance: Array
    imputed_correlation: Array
    """The correlations after mean imputation, which form a positive semi-definite matrix."""

    def extract_pairs(self, matrix: Array) -> MeasureValues:
        require_applicable(len(self.names) > 1, "fewer than two numeric attributes vary")
        first, second = np.triu_indices(len(self.names), 1)
        names = self.names
        return MeasureValues(
            matrix[first, second], lambda: map("{}, {}".format, *np.array(names)[[first, second]])
        )


@memoize
def select_varying_attributes(context: FeatureContext) -> list[int]:
    """Return the indices of the non-constant numeric attributes, at most `MAX_ATTRIBUTES`."""
    input_marginals = compute_marginals(context)
    indices = [
        index for index in range(len(context.require_inputs())) if 0 < input_marginals[index].stddev < np.inf
    ]
    require_applicable(indices, "no numeric attribute varies")
    if len(indices) > MAX_ATTRIBUTES:
        varying_indices = set(indices)
        indices = sorted(
            [index for index in compute_order(context).inputs if index in varying_indices][:MAX_ATTRIBUTES]
        )
    return indices


@memoize
def compute_input_covariation(context: FeatureContext) -> Covariation:
    return _compute_covariation(context, select_varying_attributes(context))


def compute_target_correlations(context: FeatureContext) -> MeasureValues:
    context.require_numeric_target()
    require_applicable(compute_marginals(context)[-1].stddev > 0, "the target has only one value")
    covariation = _compute_covariation(context, [*select_varying_attributes(context), len(context.inputs)])
    return MeasureValues(covariation.correlation[-1, :-1], lambda: covariation.names[:-1])


def _compute_covariation(context: FeatureContext, indices: list[int]) -> Covariation:
    all_columns, all_marginals = context.columns, compute_marginals(context)
    columns, column_marginals = (
        [all_columns[index] for index in indices],
        [all_marginals[index] for index in indices],
    )
    mean, stddev = np.array(
        [[marginal.mean for marginal in column_marginals], [marginal.stddev for marginal in column_marginals]]
    )
    incomplete_columns = np.flatnonzero(
        [marginal.value_count < context.row_count for marginal in column_marginals]
    )
    column_count = len(columns)
    # At [i, j]: totals of column i over the rows in which column j is missing.
    products, excluded_counts, excluded_sums, excluded_squares = np.zeros((4, column_count, column_count))
    block_rows = max(_BLOCK_CELLS // column_count, 256)
    for start in range(0, context.row_count, block_rows):
        block = np.array([column.values[start : start + block_rows] for column in columns])
        block -= mean[:, None]
        block /= stddev[:, None]
        if len(incomplete_columns):
            is_missing = np.isnan(block)
            block[is_missing] = 0
            missing_indicators = is_missing[incomplete_columns].T.astype(float)
            excluded_counts[:, incomplete_columns] += ~is_missing @ missing_indicators
            excluded_sums[:, incomplete_columns] += block @ missing_indicators
            excluded_squares[:, incomplete_columns] += block**2 @ missing_indicators
        products += block @ block.T
    sums_of_squares = np.diag(products)
    pair_counts = np.array([marginal.value_count for marginal in column_marginals])[:, None] - excluded_counts
    centred_products = products - excluded_sums * excluded_sums.T / pair_counts
    centred_squares = sums_of_squares[:, None] - excluded_squares - excluded_sums**2 / pair_counts
    centred_squares[centred_squares < 1e-10 * sums_of_squares[:, None]] = np.nan
    return Covariation(
        [column.name for column in columns],
        stddev,
        np.clip(centred_products / np.sqrt(centred_squares * centred_squares.T), -1, 1),
        np.where(pair_counts > 1, centred_products / (pair_counts - 1), np.nan) * np.outer(stddev, stddev),
        products / np.sqrt(np.outer(sums_of_squares, sums_of_squares)),
    )
