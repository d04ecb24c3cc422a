"""Confidence intervals and hypothesis tests.

They use `scipy.special` only: importing `scipy.stats` would add about 0.7 s to the 1.1 s of CPU time that
a study needs to start. The unit tests compare them with `scipy.stats`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from datagen.errors import DatagenError
from datagen.table import Array

_MAX_EXACT_SAMPLE_SIZE = 50
DEFAULT_ALPHA = 0.05
TOO_FEW_UNITS = "too few units to tell"
ADD_UNITS_HINT = "add replicates, or datasets with other seeds"


def check_alpha(alpha: float) -> None:
    """Raise `DatagenError` unless 0 < `alpha` < 1."""
    if not 0 < alpha < 1:
        raise DatagenError(f"alpha={alpha} must be above 0 and below 1, as in 0.05")


@dataclass(frozen=True)
class Contrast:
    """An estimated difference of means, with Student's t distribution."""

    difference: float
    standard_error: float
    degrees_of_freedom: float
    unit_count: int

    def compute_margin(self, alpha: float) -> float:
        """Return the half-width of the two-sided confidence interval at the level `alpha`."""
        return float(special.stdtrit(self.degrees_of_freedom, 1 - alpha / 2) * self.standard_error)

    @property
    def p_value(self) -> float:
        if self.standard_error == 0:
            # A few discrete scores can agree by chance, so constant differences get the sign test.
            return 1.0 if self.difference == 0 else 2 * 0.5 ** (self.degrees_of_freedom + 1)
        return float(2 * special.stdtr(self.degrees_of_freedom, -abs(self.difference) / self.standard_error))


def compute_contrast(level: "pd.Series[Any]", baseline: "pd.Series[Any]") -> Contrast:
    """Return the mean of `level` minus that of `baseline`. Both are indexed by independent unit.

    If they have the same units this is the paired t-test, and if they share none, Welch's t-test.
    """
    difference, unit_count = float(level.mean() - baseline.mean()), len(level.index.union(baseline.index))
    if min(len(level), len(baseline)) < 2:
        return Contrast(difference, np.nan, np.nan, unit_count)
    scaled_residuals = [
        (side - side.mean()) / np.sqrt(len(side) * (len(side) - 1)) for side in (level, baseline)
    ]
    variance = float((scaled_residuals[0].sub(scaled_residuals[1], fill_value=0) ** 2).sum())
    degrees_of_freedom = min(len(level), len(baseline)) - 1.0
    tolerance = 1e-12 * max(level.abs().max(), baseline.abs().max())
    if np.sqrt(variance) <= tolerance:
        return Contrast(
            difference if abs(difference) > tolerance else 0.0, 0.0, degrees_of_freedom, unit_count
        )
    if unit_count == len(level) + len(baseline):
        degrees_of_freedom = variance**2 / sum(
            (residuals**2).sum() ** 2 / (len(residuals) - 1) for residuals in scaled_residuals
        )
    return Contrast(difference, float(np.sqrt(variance)), degrees_of_freedom, unit_count)


def compute_friedman_p_value(ranks: Array) -> float:
    """Return the tie-corrected p-value of Friedman's test. `ranks` has each unit's ranks or mean ranks."""
    unit_count, learner_count = ranks.shape
    centred_ranks = ranks - (learner_count + 1) / 2
    if not (sum_of_squares := (centred_ranks**2).sum()) or unit_count < 2:
        return 1.0
    return float(
        special.chdtrc(
            learner_count - 1, (learner_count - 1) * (centred_ranks.sum(axis=0) ** 2).sum() / sum_of_squares
        )
    )


def compute_wilcoxon_p_value(differences: Array) -> float:
    """Return Wilcoxon's two-sided p-value, dropping zeros. It is exact for up to 50, even with ties."""
    differences = differences[differences != 0]
    _, inverse, tie_counts = np.unique(abs(differences), return_inverse=True, return_counts=True)
    doubled_ranks = (2 * np.cumsum(tie_counts) - tie_counts + 1)[inverse]
    total_rank_sum, positive_rank_sum = int(doubled_ranks.sum()), int(doubled_ranks[differences > 0].sum())
    if len(differences) > _MAX_EXACT_SAMPLE_SIZE:
        return float(
            2
            * special.ndtr(-abs(2 * positive_rank_sum - total_rank_sum) / np.sqrt((doubled_ranks**2.0).sum()))
        )
    probabilities = np.zeros(min(positive_rank_sum, total_rank_sum - positive_rank_sum) + 1)
    probabilities[0] = 0.5 ** len(differences)
    for rank in doubled_ranks.tolist():
        probabilities[rank:] = probabilities[rank:] + probabilities[:-rank]
    return min(1.0, float(2 * probabilities.sum()))


def is_shift_positive(differences: Array) -> bool:
    """Return whether the positive differences have the larger rank sum in Wilcoxon's test."""
    nonzero = differences[differences != 0]
    return bool((pd.Series(abs(nonzero)).rank() * np.sign(nonzero)).sum() > 0)


def get_min_unit_count(alpha: float, tail_count: int) -> int:
    """Return the fewest units with which Wilcoxon's test can reject, if `tail_count` tails share `alpha`."""
    return int(np.floor(np.log2(tail_count / alpha))) + 1


def get_critical_value(tail_probability: float, degrees_of_freedom: Any) -> Any:
    """Return Student's upper quantile, but at least 2. NaN `degrees_of_freedom` give the normal quantile."""
    return np.maximum(special.stdtrit(np.nan_to_num(degrees_of_freedom, nan=1e9), 1 - tail_probability), 2)


def adjust_holm(p_values: Array, test_count: int) -> Array:
    """Return Holm-adjusted `p_values`. They are conservative if the family's `test_count` is larger."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * (test_count - np.arange(len(order))))
    return np.minimum(adjusted, 1)
