"""Raynaut's distance between datasets, which compares them attribute by attribute."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from datagen.metafeatures.context import FeatureContext, NotApplicableError
from datagen.metafeatures.contingency import Association, compute_associations, compute_entropy
from datagen.metafeatures.description import describe_table
from datagen.metafeatures.marginals import Marginal, compute_marginals
from datagen.table import Array, Table

MAX_ATTRIBUTES = 2_000


def _apply_softsign(value: float, scale: float) -> float:
    return value / (abs(value) + scale)


# Every property is put on a fixed scale of width 1, so that a distance depends on its two datasets alone.
DATASET_PROPERTY_SCALES: dict[str, Callable[[float], float]] = {
    "log_rows": lambda value: min(value / math.log(1e7), 1),
    "log_attributes": lambda value: min(value / math.log(1e4), 1),
    "class_entropy": lambda value: _apply_softsign(value, 2),
    **dict.fromkeys(("nominal_share", "missing_share", "majority_share", "mean_abs_correlation"), float),
    **dict.fromkeys(("stump", "one_nn", "naive_bayes", "linear_discriminant"), lambda value: max(value, 0)),
}


@dataclass(frozen=True, eq=False)
class Signature:
    """The properties of a dataset that `signature_distance` compares. NaN marks one that does not apply."""

    dataset: Array
    attributes: Array
    """A row of properties for each attribute."""

    def to_json(self) -> dict[str, Any]:
        """Return a dict of JSON values, with None for NaN, from which `from_json` restores the signature."""
        return {
            key: np.where(np.isnan(array), np.array(None), array).tolist()
            for key, array in vars(self).items()
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Signature":
        """Restore a signature from the result of `to_json`."""
        return cls(np.array(stored["dataset"], float), np.array(stored["attributes"], float))


def signature(table: Table) -> Signature:
    """Compute the properties of a dataset that `signature_distance` compares.

    Parameters
    ----------
    table : Table
        The inputs and the target, such as `load_problem(path).table`.

    Returns
    -------
    Signature
        The properties of the dataset and of up to 2,000 attributes.

    Examples
    --------
    >>> signature(load_problem("iris.arff").table).to_json()  # doctest: +SKIP
    """
    values = describe_table(table, list(DATASET_PROPERTY_SCALES)).values
    dataset_properties = [
        np.nan if (value := values[name]) is None else scale(value)
        for name, scale in DATASET_PROPERTY_SCALES.items()
    ]
    context = FeatureContext.from_table(table)
    target_associations = [Association()] * len(context.inputs)
    with np.errstate(all="ignore"):
        with suppress(NotApplicableError):
            target_associations = compute_associations(context)
        attribute_properties = np.array(
            [
                _compute_attribute_properties(*pair, context.row_count)
                for pair in zip(compute_marginals(context), target_associations, strict=False)
            ]
        )
    if len(attribute_properties) > MAX_ATTRIBUTES:
        attribute_properties = attribute_properties[
            np.lexsort(attribute_properties.round(9).T)[
                np.linspace(0, len(attribute_properties) - 1, MAX_ATTRIBUTES).astype(int)
            ]
        ]
    return Signature(np.array(dataset_properties), attribute_properties)


def _compute_attribute_properties(
    marginal: Marginal, association: Association, row_count: int
) -> list[float]:
    return [
        float(marginal.bin_edges is None),
        1 - marginal.value_count / max(row_count, 1),
        marginal.distinct_count / max(marginal.value_count, 1),
        marginal.counts.max() / max(marginal.value_count, 1),
        _apply_softsign(compute_entropy(marginal.counts), 2),
        _apply_softsign(association.mutual_information, 0.25),
        association.concentration,
        _apply_softsign(abs(marginal.skewness), 1),
        1 - 1 / marginal.kurtosis,
        2 * marginal.outlier_share,
    ]


def signature_distance(first: Signature, second: Signature) -> float:
    """Return Raynaut's distance between two datasets, given their signatures.

    Parameters
    ----------
    first, second : Signature
        Results of `signature` or `Signature.from_json`.

    Returns
    -------
    float
        From 0 to 1: the mean of the dataset-level difference and that of the matched attributes.

    Examples
    --------
    >>> signature_distance(signature(first_table), signature(second_table))  # doctest: +SKIP
    """
    from scipy.optimize import linear_sum_assignment

    larger, smaller = sorted((first.attributes, second.attributes), key=len, reverse=True)
    dataset_difference = float(_compute_difference(first.dataset, second.dataset))
    if not len(larger):
        return dataset_difference / 2
    unmatched_costs = _compute_difference(larger, np.full(larger.shape[1], np.nan))
    total = unmatched_costs.sum()
    if len(smaller):
        relative_costs = _compute_difference(larger[:, None], smaller[None]) - unmatched_costs[:, None]
        total += relative_costs[linear_sum_assignment(relative_costs)].sum()
    return float(dataset_difference + max(round(total / len(larger), 12), 0)) / 2


def _compute_difference(first: Array, second: Array) -> Array:
    """Return the mean absolute difference along the last axis. NaN differs by 1 from any number."""
    total = 0
    for first_values, second_values in zip(
        np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0), strict=True
    ):
        total += np.fmin(
            np.abs(first_values - second_values), ~(np.isnan(first_values) & np.isnan(second_values))
        )
    return np.asarray(total / first.shape[-1])
