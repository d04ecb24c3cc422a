"""`<goal>` declarations, and their evaluation on pilot samples."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from datagen.engine.dataset import CompiledDataset
from datagen.engine.elements import GOAL, GOAL_FEATURE, GOAL_TOLERANCE, GOAL_VALUE, HORIZON
from datagen.engine.loading import load_dataset
from datagen.errors import DatagenError, Diagnostics, format_suggestion
from datagen.metafeatures import describe_table, select_features
from datagen.spec.limits import Limit
from datagen.spec.nodes import Node
from datagen.spec.reader import Document
from datagen.table import Array
from datagen.truth.clean import get_clean_truth
from datagen.truth.summary import get_truth, round_statistic

TRUTH_PREFIX = "truth."
# These are only bounds wherever `Truth.is_lower_bound` is set.
_ESTIMATED_STATISTICS = ("bayes_error", "r2", "noise_variance", "auc", "log_loss")
_TRUTH_FEATURES = [
    TRUTH_PREFIX + name
    for name in (
        *_ESTIMATED_STATISTICS,
        "bayes_error_low",
        "bayes_error_high",
        "clean_bayes_error",
        "concept_variation",
    )
]


_REQUIRED_TARGETS = {
    "auc": "a nominal target with two or more classes",
    "log_loss": "a nominal target",
    "concept_variation": "a classification <concept> as the target",
}


@dataclass(frozen=True)
class Goal:
    feature: str
    value: float
    declared_tolerance: float | None
    node: Node = field(compare=False)

    def get_tolerance(self, std: float = 0.0) -> float:
        """Return the declared tolerance, or the default for the feature's between-sample `std`."""
        return self.declared_tolerance or max(0.02 * abs(self.value) or 0.01, 2 * std)


def read_goals(root: Node, diagnostics: Diagnostics) -> list[Goal]:
    """Return the goals of `root`, an unrolled `<dataset>`."""
    goals: dict[str, Goal] = {}
    for node in root.find_children(GOAL.tag):
        with diagnostics.collect(node.location):
            feature = GOAL_FEATURE.read(node)
            with GOAL_FEATURE.locate_errors(node):
                _check_feature(feature)
            if feature in goals:
                raise GOAL_FEATURE.create_error(node, "another goal has this feature; remove one")
            goals[feature] = Goal(feature, GOAL_VALUE.read(node), GOAL_TOLERANCE.read_optional(node), node)
    return list(goals.values())


def _check_feature(name: str) -> None:
    if name.startswith(TRUTH_PREFIX) or TRUTH_PREFIX + name in _TRUTH_FEATURES:
        if name not in _TRUTH_FEATURES:
            raise DatagenError(f"unknown truth statistic; {format_suggestion(name, _TRUTH_FEATURES)}")
    elif (names := [feature.name for feature in select_features(name)]) != [name]:
        raise DatagenError(f"a goal requires a single feature; specify one, such as '{names[0]}'")


PILOT_CELL_LIMIT = Limit(20_000_000, "cells in a pilot sample")
_DATASET_CACHE_SIZE = 4

Assignment = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class GoalEvaluator:
    """Measures the goals' features on pilot samples, which are independent of all generated data.

    A sample index uses the same uniform numbers under every assignment (common random numbers), so a
    feature varies smoothly with the parameters.
    """

    document: Document
    overrides: Mapping[str, str]
    seed: int
    goals: Sequence[Goal]
    horizon: int | None
    _dataset_cache: dict[Assignment, CompiledDataset] = field(default_factory=dict)
    _measurement_cache: dict[tuple[Assignment, int], list[float]] = field(default_factory=dict)

    def get_dataset(self, assignment: Assignment) -> CompiledDataset:
        if assignment not in self._dataset_cache:
            if len(self._dataset_cache) == _DATASET_CACHE_SIZE:
                del self._dataset_cache[next(iter(self._dataset_cache))]
            overrides = {**self.overrides, **dict(assignment)}
            self._dataset_cache[assignment] = load_dataset(self.document, Diagnostics(), overrides, self.seed)
        return self._dataset_cache[assignment]

    def get_row_count(self, assignment: Assignment) -> int:
        return self.horizon or max(self.get_dataset(assignment).rows, 1)

    def measure_features(self, assignment: Assignment, sample_indices: Iterable[int]) -> Array:
        """Return the feature values, with a row per sample index and a column per goal."""
        measurements = []
        for sample_index in sample_indices:
            if (assignment, sample_index) not in self._measurement_cache:
                self._measurement_cache[assignment, sample_index] = self._measure_sample(
                    assignment, sample_index
                )
            measurements.append(self._measurement_cache[assignment, sample_index])
        return np.array(measurements, dtype=float)

    def _measure_sample(self, assignment: Assignment, sample_index: int) -> list[float]:
        dataset, row_count = self.get_dataset(assignment), self.get_row_count(assignment)
        values: dict[str, float | None] = {}
        reasons: dict[str, str] = {}
        if features := [goal.feature for goal in self.goals if not goal.feature.startswith(TRUTH_PREFIX)]:
            if row_count * len(dataset.model.graph) > PILOT_CELL_LIMIT.maximum:
                raise DatagenError(
                    f"goals cannot be solved at {row_count:,} rows, as the limit is "
                    f"{PILOT_CELL_LIMIT.maximum:,} {PILOT_CELL_LIMIT.unit}; "
                    f'solve them at a smaller size, such as {HORIZON.name}="10000"',
                    self.document.root.location,
                )
            table = dataset.model.create_table(
                dataset.model.draw_block(("goal", self.seed, sample_index), 0, row_count, row_count)
            )
            description = describe_table(table, features, shuffled=True)
            values, reasons = description.values, description.reasons
        measurements = []
        for goal in self.goals:
            if goal.feature.startswith(TRUTH_PREFIX):
                value, reason = _measure_truth(goal, dataset, row_count)
            else:
                value, reason = values[goal.feature], reasons.get(goal.feature)
            if value is None:
                raise GOAL_FEATURE.create_error(goal.node, f"undefined for this dataset: {reason}")
            measurements.append(value)
        return measurements


def _measure_truth(goal: Goal, dataset: CompiledDataset, row_count: int) -> tuple[float | None, str | None]:
    """Return the statistic that `goal` names, and the reason if it is undefined. Refuse a mere bound."""
    name = goal.feature.removeprefix(TRUTH_PREFIX)
    if name == "clean_bayes_error" and dataset.target is not None:
        clean = get_clean_truth(dataset.model, dataset.seed, row_count)
        return clean.risk and round_statistic(clean.risk), clean.reason
    truth = get_truth(dataset, row_count)
    if (value := getattr(truth, name)) is not None and truth.is_lower_bound and name in _ESTIMATED_STATISTICS:
        raise GOAL_FEATURE.create_error(
            goal.node,
            f"only a bound is known for this dataset ({truth.reason}); "
            f"aim at {TRUTH_PREFIX}clean_bayes_error, or raise the dataset's tolerance",
        )
    requirement = _REQUIRED_TARGETS.get(name, "a numeric target")
    return value, truth.reason or f"it requires {requirement}"
