"""Counts and shares."""

import math

import numpy as np

from datagen.metafeatures.context import FeatureContext, require_applicable
from datagen.metafeatures.declarations import (
    CASTIELLO,
    DATAGEN,
    FEURER,
    KALOUSIS,
    LINDNER,
    STATLOG,
    Feature,
    Group,
    Measure,
    MeasureValues,
)
from datagen.metafeatures.marginals import (
    compute_target_marginal,
    get_class_counts,
    get_input_marginals,
    map_attributes,
)


def _count_rows(context: FeatureContext) -> int:
    require_applicable(context.row_count, "there are no rows")
    return context.row_count


def _count_attributes(context: FeatureContext) -> int:
    require_applicable(context.inputs, "there are no attributes besides the target")
    return len(context.inputs)


def _count_nominal(context: FeatureContext) -> int:
    return sum(column.labels is not None for column in context.inputs)


def _count_numeric(context: FeatureContext) -> int:
    return len(context.inputs) - _count_nominal(context)


def _count_binary(context: FeatureContext) -> int:
    return sum(marginal.distinct_count == 2 for marginal in get_input_marginals(context))


def _compute_missing_share(context: FeatureContext) -> float:
    return sum(int(column.missing_mask.sum()) for column in context.require_inputs()) / (
        context.row_count * len(context.inputs)
    )


def count_incomplete_rows(context: FeatureContext, with_target: bool = False) -> int:
    is_incomplete = np.zeros(context.row_count, bool)
    for column in context.columns if with_target else context.require_inputs():
        is_incomplete |= column.missing_mask
    return int(is_incomplete.sum())


def _compute_class_shares(context: FeatureContext) -> MeasureValues:
    labels, counts = context.require_classes().labels or (), compute_target_marginal(context).counts
    return MeasureValues(
        counts[counts > 0] / counts.sum(), lambda: (labels[code] for code in np.flatnonzero(counts))
    )


def _count_labels(context: FeatureContext) -> MeasureValues:
    label_counts = {
        column.name: marginal.distinct_count
        for column, marginal in zip(context.inputs, get_input_marginals(context), strict=True)
        if marginal.bin_edges is None
    }
    require_applicable(label_counts, "there are no nominal attributes")
    return MeasureValues(np.array(list(label_counts.values()), float), label_counts.keys)


GROUP = Group(
    "simple",
    "Counts and shares, over all rows. An attribute is any column but the target.",
    (
        Feature("rows", "The number of rows", STATLOG, lambda context: context.row_count),
        Feature("attributes", "The number of attributes", STATLOG, lambda context: len(context.inputs)),
        Feature(
            "log_rows",
            "The natural logarithm of `rows`",
            FEURER,
            lambda context: math.log(_count_rows(context)),
        ),
        Feature(
            "log_attributes",
            "The natural logarithm of `attributes`",
            FEURER,
            lambda context: math.log(_count_attributes(context)),
        ),
        Feature(
            "rows_per_attribute",
            "`rows` / `attributes`",
            KALOUSIS,
            lambda context: context.row_count / _count_attributes(context),
        ),
        Feature(
            "attributes_per_row",
            "`attributes` / `rows`",
            KALOUSIS,
            lambda context: len(context.inputs) / _count_rows(context),
        ),
        Feature("numeric_attributes", "The number of numeric attributes", CASTIELLO, _count_numeric),
        Feature("nominal_attributes", "The number of nominal attributes", CASTIELLO, _count_nominal),
        Feature(
            "binary_attributes",
            "The number of attributes of either type with two values",
            STATLOG,
            _count_binary,
        ),
        Feature(
            "numeric_share",
            "The share of attributes that are numeric",
            FEURER,
            lambda context: _count_numeric(context) / _count_attributes(context),
        ),
        Feature(
            "nominal_share",
            "The share of attributes that are nominal",
            FEURER,
            lambda context: _count_nominal(context) / _count_attributes(context),
        ),
        Feature(
            "binary_share",
            "The share of attributes with two values",
            STATLOG,
            lambda context: _count_binary(context) / _count_attributes(context),
        ),
        Feature(
            "constant_share",
            "The share of attributes with fewer than two values",
            DATAGEN,
            lambda context: (
                sum(marginal.distinct_count < 2 for marginal in get_input_marginals(context))
                / len(context.inputs)
            ),
        ),
        Feature(
            "missing_share",
            "The share of the attributes' cells that are missing",
            LINDNER,
            _compute_missing_share,
        ),
        Feature(
            "incomplete_share",
            "The share of rows that miss an attribute",
            LINDNER,
            lambda context: count_incomplete_rows(context) / context.row_count,
        ),
        Feature(
            "classes",
            "The number of classes that occur",
            STATLOG,
            lambda context: len(get_class_counts(context)),
        ),
        Feature(
            "majority_share",
            "The largest class's share",
            LINDNER,
            lambda context: _compute_class_shares(context).values.max(),
        ),
        Feature(
            "minority_share",
            "The smallest class's share",
            LINDNER,
            lambda context: _compute_class_shares(context).values.min(),
        ),
        Measure(
            "class_share", "Each class's share of the rows with a target", LINDNER, _compute_class_shares
        ),
        Measure("labels", "The number of labels that occur in each nominal attribute", FEURER, _count_labels),
        Measure(
            "distinct_share",
            "Each attribute's distinct values over its known cells",
            DATAGEN,
            lambda context: map_attributes(
                context,
                lambda marginal: marginal.distinct_count / (marginal.value_count or np.nan),
                numeric_only=False,
            ),
        ),
    ),
)
