"""Distributions and linear structure."""

from collections.abc import Callable
from operator import attrgetter

import numpy as np

from datagen.metafeatures import contingency, correlation, discriminant
from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.correlation import compute_input_covariation
from datagen.metafeatures.declarations import (
    ALI,
    CASTIELLO,
    DATAGEN,
    ENGELS,
    FEURER,
    KALOUSIS,
    LINDNER,
    RIVOLLI,
    SALAMA,
    STATLOG,
    Feature,
    Group,
    Measure,
    MeasureValues,
)
from datagen.metafeatures.discriminant import compute_canonical_correlations, compute_canonical_roots
from datagen.metafeatures.marginals import Marginal, compute_target_marginal, map_attributes
from datagen.metafeatures.sampling import LINEAR_SAMPLE_ROWS, MAX_LABELS
from datagen.table import Array

_CHI_SQUARED_2_AT_95 = 5.991464547107979


def _declare_numeric_measure(
    name: str, subject: str, source: str, get_value: Callable[[Marginal], float] | None = None
) -> Measure:
    definition = f"Each numeric attribute's {subject}"
    return Measure(
        name, definition, source, lambda context: map_attributes(context, get_value or attrgetter(name))
    )


def _compute_share(
    context: FeatureContext, get_value: Callable[[Marginal], float], predicate: Callable[[Array], Array]
) -> float:
    values = map_attributes(context, get_value).values
    require_applicable(not np.isnan(values).all(), "no numeric attribute varies")
    return float(predicate(values[~np.isnan(values)]).mean())


def _compute_jarque_bera(marginal: Marginal) -> float:
    return marginal.value_count / 6 * (marginal.skewness**2 + (marginal.kurtosis - 3) ** 2 / 4)


def _compute_sparsity(marginal: Marginal) -> float:
    return (
        (marginal.value_count / marginal.distinct_count - 1) / (marginal.value_count - 1)
        if marginal.value_count > 1
        else np.nan
    )


def _compute_abs_correlations(context: FeatureContext) -> MeasureValues:
    return compute_input_covariation(context).extract_pairs(
        np.abs(compute_input_covariation(context).correlation)
    )


def _compute_correlated_share(context: FeatureContext) -> float:
    values = _compute_abs_correlations(context).values
    require_applicable(not np.isnan(values).all(), "no two numeric attributes vary in the same rows")
    return float((values[~np.isnan(values)] >= 0.5 - 1e-12).mean())


def _compute_abs_target_correlations(context: FeatureContext) -> MeasureValues:
    correlations = correlation.compute_target_correlations(context)
    return MeasureValues(np.abs(correlations.values), correlations.get_names)


def _compute_eigenvalues(context: FeatureContext) -> MeasureValues:
    covariation = compute_input_covariation(context)
    covariance = covariation.imputed_correlation * np.outer(covariation.stddev, covariation.stddev)
    require_applicable(np.isfinite(covariance).all(), "the numbers are too large to compute with")
    return MeasureValues(np.maximum(np.linalg.eigvalsh(covariance)[::-1], 0))


@memoize
def _compute_component_shares(context: FeatureContext) -> Array:
    variances = np.linalg.eigvalsh(compute_input_covariation(context).imputed_correlation)[::-1]
    return np.asarray(variances / variances.sum())


def _count_components_95(context: FeatureContext) -> int:
    return int((np.cumsum(_compute_component_shares(context)) < 0.95 - 1e-12).sum()) + 1


def _require_numeric_target_marginal(context: FeatureContext) -> Marginal:
    context.require_numeric_target()
    require_applicable(compute_target_marginal(context).distinct_count > 1, "the target has only one value")
    return compute_target_marginal(context)


GROUP = Group(
    "statistical",
    "Single attributes and correlations use all rows, each pair the rows where both are known. Constant "
    "attributes have no shape or correlation, and are left out of those. Beyond "
    f"{correlation.MAX_ATTRIBUTES:,} numeric attributes, correlations and components use that many. The "
    f"canonical measures, `sd_ratio` and `gravity` use a sample of {LINEAR_SAMPLE_ROWS:,} rows. So do "
    f"concentrations between attributes, for up to {contingency.MAX_PAIRED_ATTRIBUTES} attributes of "
    f"{MAX_LABELS} labels each, the rarest pooled.",
    (
        Measure(
            "abs_correlation",
            "The absolute Pearson correlation of each pair of numeric attributes",
            STATLOG,
            _compute_abs_correlations,
        ),
        Feature(
            "correlated_share", "The share of those pairs at .5 or more", SALAMA, _compute_correlated_share
        ),
        Measure(
            "abs_covariance",
            "The absolute covariance of each pair, divided by n - 1",
            CASTIELLO,
            lambda context: compute_input_covariation(context).extract_pairs(
                np.abs(compute_input_covariation(context).covariance)
            ),
        ),
        _declare_numeric_measure("skewness", "signed skewness, from moments divided by n", STATLOG),
        _declare_numeric_measure(
            "abs_skewness", "absolute skewness", STATLOG, lambda marginal: abs(marginal.skewness)
        ),
        _declare_numeric_measure(
            "kurtosis", "kurtosis, from moments divided by n; 3 for a normal distribution", STATLOG
        ),
        _declare_numeric_measure("mean", "mean", ENGELS),
        _declare_numeric_measure("median", "median", ENGELS),
        _declare_numeric_measure("trimmed_mean", "mean without its lowest and highest fifth", ENGELS),
        _declare_numeric_measure("geometric_mean", "geometric mean, if it has no negative value", ALI),
        _declare_numeric_measure("harmonic_mean", "harmonic mean, if it has no negative value", ALI),
        _declare_numeric_measure("minimum", "smallest value", ENGELS),
        _declare_numeric_measure("maximum", "largest value", ENGELS),
        _declare_numeric_measure(
            "range", "maximum minus its minimum", ALI, lambda marginal: marginal.maximum - marginal.minimum
        ),
        _declare_numeric_measure("stddev", "standard deviation, divided by n - 1", ENGELS),
        _declare_numeric_measure(
            "variance",
            "variance, divided by n - 1",
            CASTIELLO,
            lambda marginal: marginal.stddev * marginal.stddev,
        ),
        _declare_numeric_measure("interquartile_range", "third quartile minus its first", RIVOLLI),
        _declare_numeric_measure("median_deviation", "median absolute deviation, times 1.4826", ALI),
        _declare_numeric_measure(
            "outlier_share", "share of values over 1.5 interquartile ranges outside the quartiles", RIVOLLI
        ),
        Feature(
            "with_outliers_share",
            "The share of numeric attributes with such an outlier",
            RIVOLLI,
            lambda context: _compute_share(context, attrgetter("outlier_share"), lambda shares: shares > 0),
        ),
        Feature(
            "normal_share",
            "The share of numeric attributes that pass Jarque and Bera's normality test at 5%",
            RIVOLLI,
            lambda context: _compute_share(
                context, _compute_jarque_bera, lambda statistic: statistic < _CHI_SQUARED_2_AT_95
            ),
        ),
        Measure(
            "sparsity",
            "(n / distinct values - 1) / (n - 1) for each attribute",
            SALAMA,
            lambda context: map_attributes(context, _compute_sparsity, numeric_only=False),
        ),
        Measure(
            "eigenvalue",
            "Each eigenvalue of the numeric attributes' covariance matrix",
            ALI,
            _compute_eigenvalues,
        ),
        Feature(
            "first_component_share",
            "The first principal component's share of the standardised variance",
            FEURER,
            lambda context: _compute_component_shares(context)[0],
        ),
        Feature(
            "components_95",
            "The number of principal components that hold 95% of that variance",
            FEURER,
            _count_components_95,
        ),
        Feature(
            "components_95_share",
            "That number over the number of components",
            FEURER,
            lambda context: _count_components_95(context) / len(_compute_component_shares(context)),
        ),
        Measure(
            "canonical_correlation",
            "Each canonical correlation between the attributes and the target",
            STATLOG,
            lambda context: MeasureValues(compute_canonical_correlations(context)),
        ),
        Feature(
            "first_canonical_correlation",
            "The largest of them",
            STATLOG,
            lambda context: compute_canonical_correlations(context)[0],
        ),
        Feature(
            "discriminant_functions",
            "The number of them",
            LINDNER,
            lambda context: len(compute_canonical_correlations(context)),
        ),
        Feature(
            "wilks_lambda",
            "The product of 1 - r² over them",
            LINDNER,
            lambda context: np.prod(1 - compute_canonical_correlations(context) ** 2),
        ),
        Feature(
            "pillai_trace",
            "The sum of r²",
            "Pillai 1955",
            lambda context: (compute_canonical_correlations(context) ** 2).sum(),
        ),
        Feature(
            "lawley_hotelling_trace",
            "The sum of r² / (1 - r²)",
            "Lawley 1938",
            lambda context: compute_canonical_roots(context).sum(),
        ),
        Feature(
            "roy_root",
            "The largest r² / (1 - r²)",
            "Roy 1953",
            lambda context: compute_canonical_roots(context)[0],
        ),
        Feature(
            "sd_ratio",
            "How far the classes' covariances differ, from Box's M; 1 if they are equal",
            STATLOG,
            discriminant.compute_sd_ratio,
        ),
        Feature(
            "gravity",
            "The distance between the largest and the smallest class's numeric means",
            ALI,
            discriminant.compute_gravity,
        ),
        Measure(
            "concentration",
            "Goodman and Kruskal's tau for each ordered pair of nominal attributes",
            KALOUSIS,
            lambda context: contingency.compute_concentrations(context, True),
        ),
        Measure(
            "binned_concentration",
            "The same for all attributes, numeric ones binned",
            KALOUSIS,
            lambda context: contingency.compute_concentrations(context, False),
        ),
        Measure(
            "class_concentration",
            "The same from each attribute to the target",
            KALOUSIS,
            lambda context: contingency.get_target_associations(context, "concentration"),
        ),
        Measure(
            "abs_target_correlation",
            "Each numeric attribute's absolute correlation with a numeric target",
            DATAGEN,
            _compute_abs_target_correlations,
        ),
        Feature(
            "target_skewness",
            "A numeric target's skewness",
            DATAGEN,
            lambda context: _require_numeric_target_marginal(context).skewness,
        ),
        Feature(
            "target_kurtosis",
            "A numeric target's kurtosis",
            DATAGEN,
            lambda context: _require_numeric_target_marginal(context).kurtosis,
        ),
        Feature(
            "target_outlier_share",
            "A numeric target's share of outliers",
            DATAGEN,
            lambda context: _require_numeric_target_marginal(context).outlier_share,
        ),
    ),
)
