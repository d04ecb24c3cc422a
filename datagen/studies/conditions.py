"""Binary conditions on cases: the candidate splits of trees and rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from datagen.studies.expressions import format_level
from datagen.studies.variables import PROPERTIES
from datagen.table import Array

_MAX_THRESHOLD_COUNT = 7
_MAX_LABEL_COUNT = 24


@dataclass(frozen=True, eq=False)
class Conditions:
    """Candidate conditions, in complementary pairs: condition `index ^ 1` negates condition `index`."""

    texts: list[str]
    indicators: Array
    """0 or 1, with a row for each case and a column for each condition."""
    costs: Array
    """Each condition's MDL cost in nats: 1 + log(number of candidates of its kind)."""
    is_learner_property: Array

    def format_conjunction(self, indexes: Sequence[int]) -> str:
        """Return the conjunction of `indexes` as text, omitting conditions that a later one implies."""

        def implies(later: int, earlier: int) -> bool:
            is_same_variable = self.texts[later].split()[0] == self.texts[earlier].split()[0] != "not"
            return is_same_variable and bool((self.indicators[:, later] <= self.indicators[:, earlier]).all())

        required_indexes = (
            index
            for position, index in enumerate(indexes)
            if not any(implies(later, index) for later in indexes[position + 1 :])
        )
        return " and ".join(self.texts[index] for index in required_indexes) or "otherwise"


def create_conditions(
    parameters: pd.DataFrame, metafeatures: pd.DataFrame, properties: pd.DataFrame
) -> Conditions:
    """Return the conditions on all columns of three aligned tables, keeping the first of equivalent ones."""
    texts: list[str] = []
    columns, costs, is_property, seen_keys = [], [], [], set()
    for table in (parameters, properties, metafeatures):
        previous_count = len(texts)
        for name in table.columns:
            for text, negated_text, mask in _iter_splits(
                name, table[name], table is properties and name in PROPERTIES
            ):
                key = np.packbits(mask ^ mask[0]).tobytes()
                if key not in seen_keys and mask.any() and not mask.all():
                    seen_keys.add(key)
                    texts += [text, negated_text]
                    columns += [mask, ~mask]
        added_count = len(texts) - previous_count
        costs += [1 + np.log(max(added_count, 1))] * added_count
        is_property += [table is properties] * added_count
    mask = np.array(columns, np.float32).reshape(len(texts), len(parameters)).T
    return Conditions(texts, np.ascontiguousarray(mask), np.array(costs), np.array(is_property, bool))


def _iter_splits(name: str, values: "pd.Series[Any]", is_property: bool) -> Iterator[tuple[str, str, Array]]:
    """Yield the text, the negated text and the mask of each candidate split of `values`."""
    if not pd.api.types.is_numeric_dtype(values):
        labels = {
            label: repr(format_level(label)) for label in values.value_counts().index[:_MAX_LABEL_COUNT]
        }
        is_binary = len(labels) == 2 and not values.hasnans
        for label, label_text in labels.items():
            other_label = next(text for text in labels.values() if text != label_text) if is_binary else None
            negated_text = f"{name} == {other_label}" if other_label else f"{name} != {label_text}"
            yield f"{name} == {label_text}", negated_text, (values == label).to_numpy()
        return
    numbers = values.to_numpy(float)
    sorted_values = np.sort(numbers[~np.isnan(numbers)])
    missing_suffix = " (or unknown)" * (len(sorted_values) < len(numbers))
    if is_property:
        yield name, f"not {name}{missing_suffix}", numbers == 1
        return
    distinct = np.unique(sorted_values)
    lower_values = distinct[:-1]
    if len(lower_values) > _MAX_THRESHOLD_COUNT:
        lower_values = np.intersect1d(
            lower_values,
            sorted_values[
                len(sorted_values) * np.arange(1, _MAX_THRESHOLD_COUNT + 1) // (_MAX_THRESHOLD_COUNT + 1)
            ],
        )
    for low in lower_values:
        threshold = _format_threshold(low, distinct[np.searchsorted(distinct, low) + 1])
        yield f"{name} > {threshold}", f"{name} <= {threshold}{missing_suffix}", numbers > float(threshold)


def _format_threshold(low: float, high: float) -> str:
    """Return a number in [`low`, `high`) with few significant digits, as text."""
    candidates = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    return repr(
        next((threshold for threshold in candidates if low <= threshold < high), float(low))
    ).removesuffix(".0")
