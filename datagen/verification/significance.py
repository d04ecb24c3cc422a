"""P-values that are valid at any row count, so that the family-wise error rate is bounded."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from datagen.table import Array


@dataclass(frozen=True)
class HypothesisResults:
    """The p-values of tests of one kind, and the message for the test at an index."""

    subject: str
    p_values: Array
    format_message: Callable[[int], str]


def find_rejections(results: Iterable[HypothesisResults], alpha: float) -> list[str]:
    """Return, per subject, the message of its first test that is rejected at Bonferroni-corrected `alpha`."""
    nonempty_results = [result for result in results if result.p_values.size]
    threshold = alpha / max(sum(result.p_values.size for result in nonempty_results), 1)
    messages: dict[str, str] = {}
    for result in nonempty_results:
        # argmin selects a NaN, which is then rejected.
        min_index = int(result.p_values.argmin())
        if not (p_value := result.p_values.flat[min_index]) >= threshold:
            messages.setdefault(result.subject, f"{result.format_message(min_index)} (p = {p_value:.1g})")
    return list(messages.values())


def compute_normal_p_values(total: ArrayLike, variance: ArrayLike) -> Array:
    """Return two-sided p-values for weighted sums of standard normals that are independent of the weights."""
    return np.atleast_1d(2 * special.ndtr(-np.abs(total) / np.sqrt(np.maximum(variance, 1e-300))))


def compute_chi_squared_p_values(total: ArrayLike, count: ArrayLike) -> Array:
    """Return two-sided p-values for sums of `count` squared standard normals."""
    degrees, squares = np.atleast_1d(count), np.atleast_1d(total)
    tail_probabilities = np.minimum(special.chdtr(degrees, squares), special.chdtrc(degrees, squares))
    return np.where(degrees > 0, 2 * tail_probabilities, 1.0)


def compute_binomial_p_values(
    successes: ArrayLike, row_count: int, probability: ArrayLike, tolerance: ArrayLike = 0.0
) -> Array:
    """Return two-sided binomial p-values, for any probability within `tolerance` of `probability`.

    The probability may vary by row around that mean, which only makes the tails lighter (Hoeffding, 1956).
    """
    count = np.atleast_1d(successes).astype(float)
    low, high = (
        np.clip(np.subtract(probability, tolerance), 0, 1),
        np.clip(np.add(probability, tolerance), 0, 1),
    )
    upper_tail = special.betainc(np.maximum(count, 1), row_count - count + 1, high)
    lower_tail = special.betainc(np.maximum(row_count - count, 1), count + 1, 1 - low)
    return np.where(
        count >= row_count * high + 1,
        2 * upper_tail,
        np.where(count <= row_count * low - 1, 2 * lower_tail, 1.0),
    )


def compute_dkw_bound(distance: float, row_count: int) -> Array:
    """Return the Dvoretzky-Kiefer-Wolfowitz-Massart bound for a distance between CDFs."""
    return np.atleast_1d(2 * np.exp(-2 * row_count * distance**2))


def compute_bernstein_bound(excess: Array, row_count: int, variance: float, max_deviation: float) -> Array:
    """Return Bernstein's bound for a mean of terms within `max_deviation` of their expectation."""
    deviation = np.maximum(excess, 0)
    return np.asarray(
        2 * np.exp(-row_count * deviation**2 / (2 * variance + 2 * max_deviation * deviation / 3))
    )
