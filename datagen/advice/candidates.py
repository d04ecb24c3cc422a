"""A pipeline configuration: a preprocessing step, a learner and their parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from datagen.expdb.records import format_parameters
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.learners import Learner, learner
from datagen.experiments.preprocessing import Chain, chain
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION

Params = tuple[tuple[str, Any], ...]
NO_PREPROCESSING = "none"
MEASURES = {CLASSIFICATION: "accuracy", REGRESSION: "r2", CLUSTERING: "adjusted_rand"}
MAX_CONSTRUCTION_INPUTS = 20


@dataclass(frozen=True)
class Candidate:
    algorithm: str
    params: Params = ()
    preprocess: str = NO_PREPROCESSING
    step_params: Params = ()
    """The parameters of the last step of `preprocess`."""

    def __str__(self) -> str:
        learner_text = _format_call(self.algorithm, self.params)
        if self.preprocess == NO_PREPROCESSING:
            return learner_text
        return f"{_format_call(self.preprocess, self.step_params)} > {learner_text}"

    @property
    def learner(self) -> Learner:
        return learner(self.algorithm, **dict(self.params))

    @property
    def chain(self) -> Chain:
        steps = chain(self.preprocess).steps
        return Chain(
            (*steps[:-1], *(last_step.with_params(**dict(self.step_params)) for last_step in steps[-1:]))
        )


def freeze_params(params: Mapping[str, Any]) -> Params:
    """Return `params` as sorted, hashable pairs. Lists, as JSON decodes tuples, become tuples."""
    return tuple(sorted((name, _freeze_value(value)) for name, value in params.items()))


def _freeze_value(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_freeze_value, value))
    return str(value) if isinstance(value, dict) else value


def find_applicable_steps(examples: DesignMatrix) -> list[str]:
    """Return the preprocessing steps that can change a learner's predictions on `examples`.

    `scale` is excluded, because the built-in learners scale their inputs.
    """
    numeric_indices = examples.get_column_indices(nominal=False)
    is_supervised, has_several_inputs = examples.task != CLUSTERING, len(examples.inputs) > 2
    class_counts = np.unique(examples.y, return_counts=True)[1] if examples.classes else np.ones(1)
    conditions = {
        ("impute",): np.isnan(examples.x).any(),
        ("impute_knn",): np.isnan(examples.x[:, numeric_indices]).any(),
        ("minmax", "quantile", "discretize"): numeric_indices,
        ("scale;pca",): has_several_inputs,
        ("select", "select_mi"): is_supervised and has_several_inputs,
        ("construct",): is_supervised and 0 < len(numeric_indices) <= MAX_CONSTRUCTION_INPUTS,
        ("oversample", "undersample", "smote"): class_counts.max() > 1.5 * class_counts.min(),
    }
    return [name for names, is_applicable in conditions.items() if is_applicable for name in names]


def _format_call(name: str, params: Params) -> str:
    return f"{name}({format_parameters(dict(params))})" if params else name
