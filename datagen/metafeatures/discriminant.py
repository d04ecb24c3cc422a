"""Canonical correlations and other measures of linear separability."""

import numpy as np

from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.sampling import LINEAR_SAMPLE_ROWS, Sample, draw_sample
from datagen.table import Array

_MIN_VARIANCE = 1e-10


@memoize
def compute_canonical_correlations(context: FeatureContext) -> Array:
    sample = draw_sample(context, LINEAR_SAMPLE_ROWS)
    reason = "there are too few rows for so many attributes and classes"
    require_applicable(len(sample.x) + max(sample.class_count, 2) <= sample.row_count, reason)
    variances, axes = np.linalg.eigh(sample.standardised @ sample.standardised.T)
    is_nonzero = variances > _MIN_VARIANCE * variances[-1]
    if sample.class_count:
        cross_products = _sum_by_class(sample, sample.standardised) / np.sqrt(np.bincount(sample.y))
    else:
        cross_products = sample.standardised @ sample.targets / np.sqrt(sample.row_count)
    whitened = axes[:, is_nonzero].T @ cross_products / np.sqrt(variances[is_nonzero])[:, None]
    return np.minimum(np.linalg.svd(whitened, compute_uv=False)[: max(sample.class_count - 1, 1)], 1)


def compute_canonical_roots(context: FeatureContext) -> Array:
    """Return the ratio of between-class to within-class variance along each canonical axis."""
    squares = compute_canonical_correlations(context) ** 2
    require_applicable(squares[0] < 1 - 1e-9, "a linear function of the attributes gives the target exactly")
    return np.asarray(squares / (1 - squares))


def compute_sd_ratio(context: FeatureContext) -> float:
    sample = _draw_numeric_class_sample(context)
    x, class_counts = sample.standardised[sample.is_numeric], np.bincount(sample.y)
    column_count, degrees_of_freedom, pooled_dof = (
        len(x),
        class_counts - 1,
        sample.row_count - sample.class_count,
    )
    reason = "a class has a singular covariance matrix"
    require_applicable(class_counts.min() > column_count, reason)
    pooled, log_determinants = np.zeros((column_count, column_count)), []
    for label in range(sample.class_count):
        covariance = np.atleast_2d(np.cov(x[:, sample.y == label]))
        variances = np.linalg.eigvalsh(covariance)
        require_applicable(variances[0] > _MIN_VARIANCE, reason)
        log_determinants.append(np.log(variances).sum())
        pooled += covariance * degrees_of_freedom[label] / pooled_dof
    scale = (2 * column_count**2 + 3 * column_count - 1) / (6 * (column_count + 1) * (sample.class_count - 1))
    correction = 1 - scale * ((1 / degrees_of_freedom).sum() - 1 / pooled_dof)
    box_m = correction * (pooled_dof * np.linalg.slogdet(pooled)[1] - degrees_of_freedom @ log_determinants)
    return float(np.exp(box_m / (column_count * pooled_dof)))


def compute_gravity(context: FeatureContext) -> float:
    sample = _draw_numeric_class_sample(context)
    mean_difference = sample.x[:, sample.y == 0].mean(axis=1) - sample.x[
        :, sample.y == sample.class_count - 1
    ].mean(axis=1)
    return float(np.linalg.norm((mean_difference * sample.ranges)[sample.is_numeric]))


def compute_fisher_ratios(sample: Sample) -> Array:
    """Return each encoded column's ratio of between-class to within-class sum of squares."""
    between = (_sum_by_class(sample, sample.standardised) ** 2 / np.bincount(sample.y)).sum(axis=1)
    return np.asarray(between / np.maximum(sample.row_count - between, 0))


def _sum_by_class(sample: Sample, columns: Array) -> Array:
    return np.array([np.bincount(sample.y, column) for column in columns])


def _draw_numeric_class_sample(context: FeatureContext) -> Sample:
    context.require_classes()
    sample = draw_sample(context, LINEAR_SAMPLE_ROWS)
    require_applicable(sample.is_numeric.any(), "no numeric attribute varies")
    return sample
