"""Groups the classes that share one distribution of an attribute.

One distribution per class would lengthen the spec, and would turn sampling noise into real differences,
which makes the copy easier to classify than the original.
"""

import numpy as np
from scipy import special

from datagen.table import Array

MIN_GROUP_ROWS = 5
"""The minimum sample for a distribution, since a smaller one would nearly be reproduced."""
MAX_GROUPS = 12


def group_classes(
    codes: Array, classes: Array, class_count: int, significance_level: float = 0.05
) -> list[list[int]]:
    """Merge the most similar classes until all groups differ at `significance_level`.

    `codes` are the attribute's non-missing values, as bin indices or label codes.
    """
    code_count = int(codes.max(initial=0)) + 1
    counts = (
        np.bincount(classes * code_count + codes, minlength=class_count * code_count)
        .reshape(class_count, code_count)
        .astype(float)
    )
    groups = [[code] for code in range(class_count)]
    is_active = np.ones(class_count, bool)
    ratios = np.array([_compute_g_ratios(row, counts, significance_level) for row in counts])
    np.fill_diagonal(ratios, np.inf)
    for group_count in range(class_count, 1, -1):
        is_small = is_active & (counts.sum(axis=1) < MIN_GROUP_ROWS)
        choices = np.where(is_small[:, None], ratios, np.inf) if is_small.any() else ratios
        first, second = np.unravel_index(choices.argmin(), ratios.shape)
        if not is_small.any() and group_count <= MAX_GROUPS and ratios[first, second] > 1:
            break
        groups[first] += groups[second]
        counts[first] += counts[second]
        is_active[second] = False
        ratios[first] = ratios[:, first] = np.where(
            is_active, _compute_g_ratios(counts[first], counts, significance_level), np.inf
        )
        ratios[second] = ratios[:, second] = ratios[first, first] = np.inf
    return sorted(sorted(group) for group, active in zip(groups, is_active, strict=True) if active)


def _compute_g_ratios(counts: Array, other_counts: Array, significance_level: float) -> Array:
    """Return the G statistic between `counts` and each row of `other_counts`, over its critical value."""
    pooled = counts + other_counts
    statistic = 2 * (
        _compute_log_likelihood(counts)
        + _compute_log_likelihood(other_counts)
        - _compute_log_likelihood(pooled)
    )
    degrees_of_freedom = np.maximum(np.count_nonzero(pooled, axis=-1) - 1, 1)
    return np.asarray(
        statistic / special.chdtri(np.arange(1, len(counts) + 1), significance_level)[degrees_of_freedom - 1]
    )


def _compute_log_likelihood(counts: Array) -> Array:
    total = counts.sum(axis=-1)
    return np.asarray(special.xlogy(counts, counts).sum(axis=-1) - special.xlogy(total, total))
