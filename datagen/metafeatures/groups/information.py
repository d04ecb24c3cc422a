"""Entropy and mutual information, in bits."""

import math

import numpy as np

from datagen.metafeatures.context import FeatureContext, require_applicable
from datagen.metafeatures.contingency import compute_entropy, get_target_associations
from datagen.metafeatures.declarations import CASTIELLO, STATLOG, Feature, Group, Measure, MeasureValues
from datagen.metafeatures.marginals import (
    BIN_COUNT,
    compute_target_marginal,
    get_class_counts,
    map_attributes,
)


def _compute_class_balance(context: FeatureContext) -> float:
    counts = get_class_counts(context)
    require_applicable(len(counts) > 1, "there is only one class")
    return compute_entropy(counts) / math.log2(len(counts))


def _compute_attribute_entropies(context: FeatureContext) -> MeasureValues:
    return map_attributes(context, lambda marginal: compute_entropy(marginal.counts), numeric_only=False)


def average_information(information: MeasureValues) -> float:
    """Return the mean mutual information, which must be positive because features divide by it."""
    require_applicable(np.nansum(information.values) > 0, "no attribute has information about the target")
    return float(np.nanmean(information.values))


def _compute_mean_information(context: FeatureContext) -> float:
    return average_information(get_target_associations(context, "mutual_information"))


def _compute_noise_to_signal(context: FeatureContext) -> float:
    mean_information = _compute_mean_information(context)
    return float(np.nanmean(_compute_attribute_entropies(context).values) / mean_information - 1)


GROUP = Group(
    "information",
    "In bits, over all rows where the cells concerned are known. A numeric attribute or target with more "
    f"than {BIN_COUNT} values is put into {BIN_COUNT} equal-frequency bins, whatever the number of rows. "
    "These are plug-in estimates, so mutual information is slightly positive even for an unrelated "
    "attribute.",
    (
        Feature(
            "class_entropy",
            "The entropy of the class",
            STATLOG,
            lambda context: compute_entropy(get_class_counts(context)),
        ),
        Feature(
            "normalised_class_entropy",
            "That over its largest possible value",
            CASTIELLO,
            _compute_class_balance,
        ),
        Measure("attribute_entropy", "Each attribute's entropy", STATLOG, _compute_attribute_entropies),
        Measure(
            "joint_entropy",
            "The entropy of each attribute and the target together",
            STATLOG,
            lambda context: get_target_associations(context, "joint_entropy"),
        ),
        Measure(
            "mutual_information",
            "Each attribute's mutual information with the target",
            STATLOG,
            lambda context: get_target_associations(context, "mutual_information"),
        ),
        Feature(
            "noise_to_signal",
            "Mean attribute entropy over mean mutual information, minus 1",
            STATLOG,
            _compute_noise_to_signal,
        ),
        Feature(
            "equivalent_attributes",
            "The target's entropy over mean mutual information",
            STATLOG,
            lambda context: (
                compute_entropy(compute_target_marginal(context).counts) / _compute_mean_information(context)
            ),
        ),
    ),
)
