"""The built-in preprocessing steps."""

from dataclasses import dataclass, replace
from typing import Any

from datagen.experiments.components import Component, EstimatorFactory, create_factory
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION

ALL_TASKS = (CLASSIFICATION, REGRESSION, CLUSTERING)
INPUT_KINDS = {
    "numeric": "the numeric attributes, with their missing values",
    "filled": "the numeric attributes, a missing value replaced by the median",
    "onehot": "the `onehot` encoding",
    "scaled": "the `scaled` encoding",
    "rows": "unencoded rows",
}


@dataclass(frozen=True, eq=False)
class Step(Component):
    input_kind: str = "onehot"
    """A key of `INPUT_KINDS`, or an encoding. Nominal attributes bypass a step with numeric input."""
    imputes_labels: bool = False
    outputs_labels: bool = False
    builtin_name: str | None = None
    scaling: str | None = None
    """The encoding whose scaling applies to a `numeric` or `filled` input."""
    follows_scaling_step: bool = False
    """Set on a `pca` whose input the previous step has scaled."""

    @property
    def revision(self) -> int:
        return 1 if self.follows_scaling_step else _REVISIONS.get(self.builtin_name or "", 1)


def _create_factories(path: str, **defaults: Any) -> dict[str, EstimatorFactory]:
    return dict.fromkeys(ALL_TASKS, create_factory(f"sklearn.{path}", **defaults))


def _create_resampler_factories(name: str) -> dict[str, EstimatorFactory]:
    return {CLASSIFICATION: create_factory(f"datagen.experiments.preprocessing.resampling.{name}")}


def _create_selector_factory(task: str, by_information: bool) -> EstimatorFactory:
    return create_factory(
        "datagen.experiments.preprocessing.selection.Select", task=task, by_information=by_information
    )


_SUPERVISED_TASKS = (CLASSIFICATION, REGRESSION)
_DEFINITIONS = (
    Step(
        "impute",
        "Replaces a missing number by the mean, and a missing label by the most frequent.",
        _create_factories("impute.SimpleImputer", keep_empty_features=True),
        "numeric",
        imputes_labels=True,
    ),
    Step(
        "impute_knn",
        "Replaces a missing number by the mean of the nearest rows, by standardised distance, and a missing "
        "label by the most frequent.",
        dict.fromkeys(
            ALL_TASKS,
            create_factory("datagen.experiments.scalers.ScaledKNNImputer", keep_empty_features=True),
        ),
        "numeric",
        imputes_labels=True,
    ),
    Step("scale", "Standardises.", _create_factories("preprocessing.StandardScaler"), "numeric"),
    Step(
        "minmax",
        "Scales to the range from 0 to 1.",
        _create_factories("preprocessing.MinMaxScaler"),
        "numeric",
    ),
    Step(
        "quantile",
        "Maps each attribute to a normal distribution by its ranks.",
        _create_factories("preprocessing.QuantileTransformer", output_distribution="normal"),
        "numeric",
        scaling="grid",
    ),
    Step(
        "discretize",
        "Makes each numeric attribute nominal, in `n_bins` bins of equal frequency.",
        _create_factories("preprocessing.KBinsDiscretizer", encode="ordinal"),
        "filled",
        outputs_labels=True,
        scaling="grid",
    ),
    Step(
        "pca",
        "Principal components, by default those that hold 95% of the variance. Directly after `scale`, "
        '`minmax` or `quantile`, or with `encoding="onehot"`, it does not standardise.',
        _create_factories("decomposition.PCA", n_components=0.95),
        "scaled",
    ),
    Step(
        "rotate",
        "Standardises the numeric attributes, and applies a random rotation, the same in all folds.",
        dict.fromkeys(ALL_TASKS, create_factory("datagen.experiments.preprocessing.rotation.RandomRotation")),
        "filled",
        scaling="scaled",
    ),
    Step(
        "select",
        "Keeps the `k` columns, or else the `percentile`, with the highest F statistic.",
        {task: _create_selector_factory(task, by_information=False) for task in _SUPERVISED_TASKS},
    ),
    Step(
        "select_mi",
        "As `select`, by mutual information.",
        {task: _create_selector_factory(task, by_information=True) for task in _SUPERVISED_TASKS},
    ),
    Step(
        "construct",
        "Standardises the numeric attributes, and adds their squares and products.",
        _create_factories("preprocessing.PolynomialFeatures", include_bias=False),
        "filled",
        scaling="scaled",
    ),
    Step(
        "oversample",
        "Repeats rows until the classes are equal.",
        _create_resampler_factories("Oversample"),
        "rows",
    ),
    Step(
        "undersample",
        "Drops rows until the classes are equal.",
        _create_resampler_factories("Undersample"),
        "rows",
    ),
    Step(
        "smote",
        "Adds rows between neighbours of one class, by standardised distance, until the classes are equal.",
        _create_resampler_factories("Smote"),
    ),
)
_REVISIONS = dict.fromkeys(
    ("impute_knn", "quantile", "discretize", "pca", "select", "select_mi", "construct", "smote"), 2
)
STEPS = {step.name: replace(step, builtin_name=step.name) for step in _DEFINITIONS}
