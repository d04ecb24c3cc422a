"""The search space: learners, preprocessing steps and their hyperparameters."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from datagen.advice.candidates import NO_PREPROCESSING, Candidate, find_applicable_steps, freeze_params
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.learners import list_learner_names
from datagen.experiments.preprocessing import chain
from datagen.runs import CLASSIFICATION


@dataclass(frozen=True)
class LogRange:
    """A log-uniform range. It is an integer range if `low` is an int."""

    low: float
    high: float
    default: float
    """The value nearest to the learner's default, which may be non-numeric."""

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    @property
    def levels(self) -> tuple[float, ...]:
        return tuple(
            dict.fromkeys(
                self.quantize(self.low * (self.high / self.low) ** position) for position in (0.1, 0.5, 0.9)
            )
        )

    def quantize(self, value: float) -> float:
        """Clip `value` to the range, and round it to an integer or to three significant digits."""
        value = min(max(value, self.low), self.high)
        return round(value) if isinstance(self.low, int) else float(f"{value:.3g}")

    def find_nearest(self, value: Any) -> float:
        is_number = isinstance(value, int | float) and math.isfinite(value)
        return self.quantize(value if is_number else self.default)


@dataclass(frozen=True)
class Choice:
    levels: tuple[Any, ...]

    def __str__(self) -> str:
        return " or ".join(map(str, self.levels))

    def find_nearest(self, value: Any) -> Any:
        return value if value in self.levels else self.levels[0]


Dimension = LogRange | Choice
ValueSelector = Callable[[str, Dimension], Any]
"""Returns a value for a dimension, given its name."""

_FOREST_DIMENSIONS: dict[str, Dimension] = {
    "max_features": LogRange(0.05, 1.0, 0.3),
    "min_samples_leaf": LogRange(1, 16, 1),
}
_SELECTION_DIMENSIONS: dict[str, Dimension] = {"percentile": LogRange(10, 90, 50)}
DIMENSIONS: dict[str, Mapping[str, Dimension]] = {
    "tree": {"max_depth": LogRange(2, 32, 32), "min_samples_leaf": LogRange(1, 40, 1)},
    "random_forest": _FOREST_DIMENSIONS,
    "extra_trees": _FOREST_DIMENSIONS,
    "boosting": {
        "learning_rate": LogRange(0.02, 0.4, 0.1),
        "max_leaf_nodes": LogRange(3, 63, 31),
        "min_samples_leaf": LogRange(2, 50, 20),
        "max_features": LogRange(0.2, 1.0, 1.0),
    },
    "bagging": {"n_estimators": LogRange(10, 100, 10), "max_features": LogRange(0.3, 1.0, 1.0)},
    "naive_bayes": {"var_smoothing": LogRange(1e-9, 0.1, 1e-9), "alpha": LogRange(0.05, 5.0, 1.0)},
    "logistic": {"C": LogRange(0.003, 300.0, 1.0)},
    "lda": {"solver": Choice(("lsqr",)), "shrinkage": LogRange(0.001, 1.0, 0.001)},
    "ridge": {"alpha": LogRange(0.01, 1000.0, 1.0)},
    "knn": {
        "n_neighbors": LogRange(1, 30, 5),
        "weights": Choice(("uniform", "distance")),
        "p": Choice((2, 1)),
    },
    "svm": {"C": LogRange(0.1, 1000.0, 1.0), "gamma": LogRange(0.0003, 1.0, 0.05)},
    "mlp": {
        "hidden_layer_sizes": LogRange(16, 256, 100),
        "alpha": LogRange(1e-5, 3.0, 1e-4),
        "learning_rate_init": LogRange(0.0005, 0.03, 0.001),
    },
    "discretize": {"n_bins": LogRange(2, 12, 5)},
    "scale;pca": {"n_components": LogRange(0.6, 0.99, 0.95)},
    "select": _SELECTION_DIMENSIONS,
    "select_mi": _SELECTION_DIMENSIONS,
}


@dataclass(frozen=True)
class SearchSpace:
    algorithms: tuple[str, ...]
    steps: tuple[str, ...]

    @classmethod
    def from_examples(cls, examples: DesignMatrix) -> "SearchSpace":
        # A scikit-learn pipeline does not support resampling steps.
        steps = [name for name in find_applicable_steps(examples) if not _is_resampling(name)]
        return cls(
            tuple(name for name in list_learner_names(examples.task) if name != "majority"),
            (NO_PREPROCESSING, *steps),
        )

    def __contains__(self, candidate: Candidate) -> bool:
        return candidate.algorithm in self.algorithms and candidate.preprocess in self.steps

    @property
    def dimensions(self) -> dict[str, Dimension]:
        """Every dimension that `create_candidate` can request, by name."""
        return {"algorithm": Choice(self.algorithms), "step": Choice(self.steps)} | {
            f"{component}.{name}": dimension
            for component in (*self.algorithms, *self.steps)
            for name, dimension in DIMENSIONS.get(component, {}).items()
        }

    def create_candidate(self, select_value: ValueSelector) -> Candidate:
        algorithm, step = (
            select_value("algorithm", Choice(self.algorithms)),
            select_value("step", Choice(self.steps)),
        )
        params, step_params = (
            freeze_params(
                {
                    name: select_value(f"{component}.{name}", dimension)
                    for name, dimension in DIMENSIONS.get(component, {}).items()
                }
            )
            for component in (algorithm, step)
        )
        return Candidate(algorithm, params, step, step_params)


def encode_candidate(candidate: Candidate) -> dict[str, Any]:
    """Return the in-range values nearest to the parameters of `candidate`, by dimension name."""
    point: dict[str, Any] = {"algorithm": candidate.algorithm, "step": candidate.preprocess}
    for component, params in (
        (candidate.algorithm, candidate.params),
        (candidate.preprocess, candidate.step_params),
    ):
        for name, dimension in DIMENSIONS.get(component, {}).items():
            point[f"{component}.{name}"] = dimension.find_nearest(dict(params).get(name))
    return point


def _is_resampling(name: str) -> bool:
    return any(set(step.factories) == {CLASSIFICATION} for step in chain(name).steps)
