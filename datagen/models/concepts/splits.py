"""Binary splits on one input that select a target fraction of the rows."""

from dataclasses import dataclass

import numpy as np

from datagen.attgens.context import Labels
from datagen.models.numerics import find_shortest_decimal
from datagen.spec.literals import format_value
from datagen.spec.syntax import quote_name, quote_text
from datagen.streams import RandomStream
from datagen.table import Array


@dataclass(frozen=True)
class Split:
    name: str
    expression: str
    mask: Array

    @property
    def fraction(self) -> float:
        return np.count_nonzero(self.mask) / len(self.mask)


def find_split(
    name: str,
    labels: Labels | None,
    values: Array,
    fraction: float,
    stream: RandomStream,
    selects_above: bool = True,
) -> Split | None:
    """Return a split whose fraction is as near to `fraction` as ties allow; None if `values` is constant."""
    if len(values) < 2:
        return None
    if labels is not None:
        return _find_subset_split(name, labels, values, fraction, stream)
    threshold = find_threshold(np.sort(values), 1 - fraction if selects_above else fraction)
    return None if threshold is None else create_threshold_split(name, values, threshold, selects_above)


def create_threshold_split(name: str, values: Array, threshold: float, selects_above: bool) -> Split:
    return Split(
        name,
        f"{quote_name(name)} {'>' if selects_above else '<='} {format_value(threshold)}",
        (values > threshold) == selects_above,
    )


def find_threshold(sorted_values: Array, fraction_below: float) -> float | None:
    row_count = len(sorted_values)
    if sorted_values[0] == sorted_values[-1]:
        return None
    target_count = min(max(round(fraction_below * row_count), 1), row_count - 1)
    # Allowing a .1% error in the count permits a threshold with fewer digits.
    slack = min(target_count, row_count - target_count) // 1000
    low, high = sorted_values[target_count - 1 - slack], sorted_values[target_count + slack]
    if low == high:
        boundaries = (
            int(np.searchsorted(sorted_values, low, "left")),
            int(np.searchsorted(sorted_values, low, "right")),
        )
        nearest_boundary = min(
            (boundary for boundary in boundaries if 0 < boundary < row_count),
            key=lambda boundary: abs(boundary - target_count),
        )
        low, high = sorted_values[nearest_boundary - 1], sorted_values[nearest_boundary]
    return find_shortest_decimal(float(low), float(high))


def _find_subset_split(
    name: str, labels: Labels, codes: Array, fraction: float, stream: RandomStream
) -> Split | None:
    counts = np.bincount(codes, minlength=len(labels))
    present_codes = [code for code in stream.draw_permutation(len(labels)).tolist() if counts[code]]
    if len(present_codes) < 2:
        return None
    remaining_count = fraction * len(codes)
    selected_codes: list[int] = []
    for code in present_codes:
        if counts[code] < 2 * remaining_count and len(selected_codes) < len(present_codes) - 1:
            selected_codes.append(code)
            remaining_count -= counts[code]
    selected_codes = sorted(selected_codes) or [min(present_codes, key=lambda code: counts[code])]
    quoted_labels = [quote_text(labels[code]) for code in selected_codes]
    condition = f"== {quoted_labels[0]}" if len(quoted_labels) == 1 else f"in ({', '.join(quoted_labels)})"
    is_selected = np.zeros(len(labels), bool)
    is_selected[selected_codes] = True
    return Split(name, f"{quote_name(name)} {condition}", is_selected.take(codes))


def rebalance_leaves(codes: Array, sizes: Array, proportions: Array) -> Array:
    """Return the leaves' class `codes`, greedily reassigned where ties made them miss `proportions`."""
    # With an empty leaf per class, a reassignment is a special case of a swap.
    codes, masses = (
        np.append(codes, np.arange(len(proportions))),
        np.append(sizes / sizes.sum(), 0 * proportions),
    )
    while len(codes) < 1000:
        residuals = np.bincount(codes, masses) - proportions
        if (abs(residuals) < np.minimum(0.002, proportions / 30)).all():
            break
        mass_differences = masses[:, None] - masses
        scale = 1 / proportions[codes]
        scaled_residuals = (residuals[codes] * scale)[:, None]
        gain = (
            2 * mass_differences * (scaled_residuals - scaled_residuals.T)
            - mass_differences**2 * (scale[:, None] + scale)
        ) * (codes[:, None] != codes)
        first, second = np.unravel_index(gain.argmax(), gain.shape)
        if gain[first, second] < 1e-7:
            break
        codes[[first, second]] = codes[[second, first]]
        codes[len(sizes) :] = np.arange(len(proportions))
    return codes[: len(sizes)]
