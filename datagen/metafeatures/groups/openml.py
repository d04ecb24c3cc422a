"""OpenML's data qualities that need no Weka learner."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.metafeatures.contingency import compute_entropy, get_target_associations
from datagen.metafeatures.declarations import OPENML, Feature, Group, MeasureValues
from datagen.metafeatures.groups.information import average_information
from datagen.metafeatures.groups.simple import count_incomplete_rows
from datagen.metafeatures.marginals import Marginal, compute_marginals, get_class_counts, get_input_marginals
from datagen.table import Array

ValueGetter = Callable[[FeatureContext], Array]
Statistics = Mapping[str, tuple[str, Callable[[Array], float]]]


def _create_quartile_function(number: int) -> Callable[[Array], float]:
    return lambda values: float(np.quantile(values, number / 4, method="weibull"))


_EXTREMES: Statistics = {"Mean": ("mean", np.mean), "Min": ("least", np.min), "Max": ("greatest", np.max)}
_QUARTILES: Statistics = {
    **_EXTREMES,
    **{
        f"Quartile{n}": (f"{word} quartile", _create_quartile_function(n))
        for n, word in enumerate(("first", "second", "third"), 1)
    },
}
_STDDEV = ("standard deviation", lambda values: float(np.std(values, ddof=1)) if len(values) > 1 else 0.0)


def _declare_family(
    suffix: str, subject: str, get_values: ValueGetter, statistics: Statistics = _QUARTILES
) -> Iterator[Feature]:
    def compute_statistic(statistic: Callable[[Array], float], context: FeatureContext) -> float:
        values = get_values(context)
        require_applicable(np.isfinite(values).any(), "no column has enough different values")
        return statistic(np.sort(values[np.isfinite(values)]))

    for prefix, (statistic_name, statistic) in statistics.items():
        yield Feature(
            prefix + suffix,
            f"The {statistic_name} of {subject}",
            OPENML,
            partial(compute_statistic, statistic),
        )


def _create_column_getter(get_value: Callable[[Marginal], float], is_numeric: bool = True) -> ValueGetter:
    def get_values(context: FeatureContext) -> Array:
        values = [
            get_value(marginal)
            for marginal in compute_marginals(context)
            if (marginal.bin_edges is not None) == is_numeric
        ]
        require_applicable(values, f"there are no {'numeric' if is_numeric else 'nominal'} columns")
        return np.array(values, float)

    return get_values


def _compute_skewness(marginal: Marginal) -> float:
    n = marginal.value_count
    return marginal.skewness * math.sqrt(n * (n - 1)) / (n - 2) if n > 2 else np.nan


def _compute_kurtosis(marginal: Marginal) -> float:
    n = marginal.value_count
    return ((n + 1) * (marginal.kurtosis - 3) + 6) * (n - 1) / ((n - 2) * (n - 3)) if n > 3 else np.nan


def _get_nominal_mask(context: FeatureContext) -> Array:
    context.require_classes()
    is_nominal = np.array([column.labels is not None for column in context.inputs], bool)
    require_applicable(is_nominal.any(), "there are no nominal attributes")
    return is_nominal


@memoize
def _compute_entropies(context: FeatureContext) -> Array:
    is_nominal = _get_nominal_mask(context)
    return np.asarray(
        np.array([compute_entropy(marginal.counts) for marginal in get_input_marginals(context)])[is_nominal]
    )


def _get_mutual_information(context: FeatureContext) -> Array:
    is_nominal = _get_nominal_mask(context)
    return np.asarray(get_target_associations(context, "mutual_information").values[is_nominal])


def _compute_noise_to_signal(context: FeatureContext) -> float:
    mean_information = average_information(MeasureValues(_get_mutual_information(context)))
    return float(np.nanmean(_compute_entropies(context)) / mean_information - 1)


def _compute_autocorrelation(context: FeatureContext) -> float:
    target = context.require_target()
    require_applicable(context.row_count > 1, "there is only one row")
    values = target.values
    changes = values[0] - values[-1] if target.labels is None else np.count_nonzero(np.diff(values))
    return float(1 - changes / (context.row_count - 1))


def _compute_cardinality(count: int, context: FeatureContext) -> float:
    require_applicable(len(context.columns) >= count, f"there are fewer than {count} columns")
    return math.prod(
        sorted(max(marginal.distinct_count, 1) for marginal in compute_marginals(context))[-count:]
    )


def _compute_ratio(numerator: float, denominator: float) -> float:
    require_applicable(denominator, "there are no rows")
    return numerator / denominator


def _declare_count_features(
    name: str,
    subject: str,
    get_count: Callable[[FeatureContext], int],
    get_total: Callable[[FeatureContext], int],
) -> list[Feature]:
    return [
        Feature(f"NumberOf{name}", f"The number of {subject}", OPENML, get_count),
        Feature(
            f"PercentageOf{name}",
            f"The percentage of {subject}",
            OPENML,
            lambda context: 100 * _compute_ratio(get_count(context), get_total(context)),
        ),
    ]


def _declare_class_size_features(
    name: str, adjective: str, select_count: Callable[[Array], float]
) -> list[Feature]:
    return [
        Feature(
            f"{name}ClassSize",
            f"The rows of the {adjective} class",
            OPENML,
            lambda context: select_count(get_class_counts(context)),
        ),
        Feature(
            f"{name}ClassPercentage",
            "That as a percentage of all rows",
            OPENML,
            lambda context: 100 * select_count(get_class_counts(context)) / context.row_count,
        ),
    ]


def _count_columns(context: FeatureContext) -> int:
    return len(context.columns)


_NOMINAL_VALUES = _create_column_getter(lambda marginal: marginal.distinct_count, is_numeric=False)

GROUP = Group(
    "openml",
    "Under OpenML's names and definitions, over all rows. The target counts as a column, except in "
    "entropies. Quartiles interpolate at (n + 1) p. Missing cells are left out of entropies, where OpenML "
    "counts them as the first label, and a string attribute counts as nominal.",
    (
        Feature("NumberOfInstances", "The number of rows", OPENML, lambda context: context.row_count),
        Feature("NumberOfFeatures", "The number of columns", OPENML, _count_columns),
        Feature(
            "NumberOfClasses",
            "The number of classes that occur",
            OPENML,
            lambda context: len(get_class_counts(context)),
        ),
        Feature(
            "Dimensionality",
            "Columns over rows",
            OPENML,
            lambda context: _compute_ratio(_count_columns(context), context.row_count),
        ),
        *_declare_count_features(
            "NumericFeatures",
            "numeric columns",
            lambda context: sum(column.labels is None for column in context.columns),
            _count_columns,
        ),
        *_declare_count_features(
            "SymbolicFeatures",
            "nominal columns",
            lambda context: sum(column.labels is not None for column in context.columns),
            _count_columns,
        ),
        *_declare_count_features(
            "BinaryFeatures",
            "columns that declare two labels",
            lambda context: sum(len(column.labels or ()) == 2 for column in context.columns),
            _count_columns,
        ),
        *_declare_count_features(
            "MissingValues",
            "missing cells",
            lambda context: sum(
                context.row_count - marginal.value_count for marginal in compute_marginals(context)
            ),
            lambda context: context.row_count * _count_columns(context),
        ),
        *_declare_count_features(
            "InstancesWithMissingValues",
            "rows with a missing cell",
            partial(count_incomplete_rows, with_target=True),
            lambda context: context.row_count,
        ),
        *_declare_class_size_features("Majority", "largest", np.max),
        *_declare_class_size_features("Minority", "smallest", np.min),
        Feature(
            "AutoCorrelation",
            "1 - the mean change of the target from one row to the next; depends on row order",
            OPENML,
            _compute_autocorrelation,
        ),
        Feature(
            "ClassEntropy",
            "The entropy of the class, in bits",
            OPENML,
            lambda context: compute_entropy(get_class_counts(context)),
        ),
        Feature(
            "EquivalentNumberOfAtts",
            "`ClassEntropy` over `MeanMutualInformation`",
            OPENML,
            lambda context: (
                compute_entropy(get_class_counts(context))
                / average_information(MeasureValues(_get_mutual_information(context)))
            ),
        ),
        Feature(
            "MeanNoiseToSignalRatio",
            "`MeanAttributeEntropy` over `MeanMutualInformation`, minus 1",
            OPENML,
            _compute_noise_to_signal,
        ),
        *_declare_family("AttributeEntropy", "the nominal attributes' entropies", _compute_entropies),
        *_declare_family(
            "MutualInformation",
            "the nominal attributes' information about the class",
            _get_mutual_information,
        ),
        *_declare_family(
            "MeansOfNumericAtts",
            "the numeric columns' means",
            _create_column_getter(lambda marginal: marginal.mean),
        ),
        *_declare_family(
            "StdDevOfNumericAtts",
            "their standard deviations, by n - 1",
            _create_column_getter(lambda marginal: 0 if marginal.value_count == 1 else marginal.stddev),
        ),
        *_declare_family(
            "SkewnessOfNumericAtts",
            "their bias-corrected skewnesses",
            _create_column_getter(_compute_skewness),
        ),
        *_declare_family(
            "KurtosisOfNumericAtts",
            "their bias-corrected excess kurtoses",
            _create_column_getter(_compute_kurtosis),
        ),
        *_declare_family(
            "NominalAttDistinctValues",
            "the nominal columns' numbers of values",
            _NOMINAL_VALUES,
            {**_EXTREMES, "Stdv": _STDDEV},
        ),
        *_declare_family(
            "CardinalityOfNominalAttributes",
            "the nominal columns' numbers of values",
            _NOMINAL_VALUES,
            {**_EXTREMES, "Stdev": _STDDEV},
        ),
        *_declare_family(
            "CardinalityOfNumericAttributes",
            "the numeric columns' numbers of values",
            _create_column_getter(lambda marginal: marginal.distinct_count),
            {**_EXTREMES, "Stdev": _STDDEV},
        ),
        *(
            Feature(
                f"CardinalityAt{word}",
                f"The product of the {count} largest numbers of values",
                OPENML,
                partial(_compute_cardinality, count),
            )
            for count, word in enumerate(("Two", "Three", "Four"), 2)
        ),
    ),
)
