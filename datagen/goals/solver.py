"""Solves for the values of a dataset's free parameters at which its samples meet the goals."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from datagen.engine.elements import GOAL, GOAL_TOLERANCE, GOAL_VALUE, HORIZON, ROOT, VARIANT
from datagen.errors import DatagenError, Diagnostics, format_list
from datagen.goals.evaluation import Assignment, Goal, GoalEvaluator, read_goals
from datagen.goals.optimizer import TrustRegionOptimizer
from datagen.goals.parameters import read_free_parameters, reject_free_parameters
from datagen.spec.ranges import Interval, Levels, Range
from datagen.spec.reader import Document
from datagen.spec.templating import unroll
from datagen.streams import RandomStream
from datagen.table import Array

_MAX_SAMPLES = 32
# The initial search uses about this many rows in total, in at most `_MAX_INITIAL_SAMPLES` samples.
_INITIAL_ROW_COUNT, _MAX_INITIAL_SAMPLES = 1500, 4
_STD_SAMPLE_COUNT = 6
# At a larger ratio of standard deviation to tolerance, most samples miss a goal that their mean meets.
_MAX_STD_RATIO = 1.5
_SENSITIVITY_ATTEMPTS = 12


def solve_goals(
    document: Document, diagnostics: Diagnostics, overrides: Mapping[str, str], seed: int | None
) -> dict[str, str]:
    """Return each free parameter's value. New errors are raised together with those in `diagnostics`."""
    root = document.root
    ranges = read_free_parameters(root, diagnostics, overrides, seed)
    if not any(node.tag == GOAL.tag for node in root.walk()):
        reject_free_parameters(root, ranges, "there is no <goal> to solve it for; add one", diagnostics)
    diagnostics.raise_if_any()
    at_midpoint, at_lower_bound = (
        unroll(
            root,
            ROOT,
            collector,
            {**overrides, **{name: value_range.get_value(fraction) for name, value_range in ranges.items()}},
            seed,
        )
        for collector, fraction in ((diagnostics, 0.5), (Diagnostics(), 0.0))
    )
    goals = read_goals(at_midpoint.root, diagnostics)
    for goal, lower_bound_goal in zip(goals, read_goals(at_lower_bound.root, Diagnostics()), strict=False):
        if goal != lower_bound_goal:
            diagnostics.add("this goal depends on a free parameter; give it fixed values", goal.node.location)
    diagnostics.raise_if_any()
    if not goals:
        reject_free_parameters(root, ranges, "there is no <goal> to solve it for; add one", diagnostics)
        diagnostics.raise_if_any()
        return {}
    base_document = replace(
        document, root=root.with_children(node for node in root.children if node.tag != VARIANT.tag)
    )
    solver = _Solver(
        GoalEvaluator(
            base_document, overrides, at_midpoint.seed, goals, HORIZON.read_optional(at_midpoint.root)
        ),
        ranges,
    )
    solution = solver.find_solution()
    if solution.max_residual > 1 and any(
        isinstance(value_range, Interval) for value_range in ranges.values()
    ):
        solution = min(
            solution,
            replace(solver, uses_asinh_scale=True).find_solution(),
            key=lambda candidate: candidate.max_residual,
        )
    solver.check_solution(solution, diagnostics)
    unused_names = [name for name in ranges if not solver.affects_any_goal(name, solution.assignment)]
    reject_free_parameters(root, unused_names, "no goal depends on it; add one that does", diagnostics)
    diagnostics.raise_if_any()
    return dict(solution.assignment)


@dataclass(frozen=True)
class _Solution:
    assignment: Assignment
    means: Array
    stds: Array
    max_residual: float
    """The largest absolute residual of any goal, in units of its tolerance."""


@dataclass(frozen=True)
class _Solver:
    evaluator: GoalEvaluator
    ranges: Mapping[str, Range]
    uses_asinh_scale: bool = False
    """Search on an asinh scale: the fallback for a range much wider than its feasible interval."""
    errors: dict[Assignment, DatagenError] = field(default_factory=dict)

    @property
    def goals(self) -> Sequence[Goal]:
        return self.evaluator.goals

    def get_assignment(self, point: Array) -> Assignment:
        # Rounding keeps the values short, and independent of CPU-specific floating-point error.
        coordinates = zip(
            self.ranges.items(), point.round(9 if self.uses_asinh_scale else 5).tolist(), strict=True
        )
        return tuple(
            (
                name,
                value_range.get_value(
                    _map_asinh_fraction(value_range, fraction) if self.uses_asinh_scale else fraction
                ),
            )
            for (name, value_range), fraction in coordinates
        )

    def compute_residuals(self, sample_count: int | None, tolerances: Array, point: Array) -> Array | None:
        """Return the scaled residuals, averaged over `sample_count` samples (None: the initial count)."""
        if (assignment := self.get_assignment(point)) in self.errors:
            return None
        try:
            count = sample_count or min(
                math.ceil(_INITIAL_ROW_COUNT / self.evaluator.get_row_count(assignment)), _MAX_INITIAL_SAMPLES
            )
            means = self.evaluator.measure_features(assignment, range(count)).mean(axis=0)
        except DatagenError as error:
            self.errors[assignment] = error
            return None
        return np.asarray((means - [goal.value for goal in self.goals]) / tolerances)

    def get_tolerances(self, stds: Array) -> Array:
        return np.array([goal.get_tolerance(std) for goal, std in zip(self.goals, stds, strict=True)])

    def find_solution(self) -> _Solution:
        level_counts = list(map(_count_levels, self.ranges.values()))
        optimizer = TrustRegionOptimizer(
            partial(self.compute_residuals, None, self.get_tolerances(np.zeros(len(self.goals)))),
            level_counts,
        )
        optimizer.minimize_globally(RandomStream("goal", self.evaluator.seed))
        point = optimizer.best_point
        if math.isinf(optimizer.max_residual):
            raise next(iter(self.errors.values()))
        # The initial search overfits its few samples, so refine the result on more of them.
        stds = self.evaluator.measure_features(self.get_assignment(point), range(_STD_SAMPLE_COUNT)).std(
            axis=0, ddof=1
        )
        tolerances = self.get_tolerances(stds)
        sample_count = int(np.clip((5 * (stds / tolerances).max()) ** 2, _STD_SAMPLE_COUNT, _MAX_SAMPLES))
        optimizer = TrustRegionOptimizer(
            partial(self.compute_residuals, sample_count, tolerances), level_counts
        )
        if (residuals := optimizer.compute_residuals(point)) is not None and abs(residuals).max() < 8:
            optimizer.minimize_locally(point, radius=0.15)
            point = optimizer.best_point
        measurements = self.evaluator.measure_features(self.get_assignment(point), range(sample_count))
        means, stds = measurements.mean(axis=0), measurements.std(axis=0, ddof=1)
        absolute_residuals = abs(means - [goal.value for goal in self.goals]) / self.get_tolerances(stds)
        return _Solution(self.get_assignment(point), means, stds, float(absolute_residuals.max()))

    def affects_any_goal(self, name: str, assignment: Assignment) -> bool:
        """Return whether parameter `name` affects any goal on one pilot sample.

        Other assignments are tried too, because one parameter can disable another.
        """
        value_range, stream, baseline = (
            self.ranges[name],
            RandomStream("goal", "moves", name),
            dict(assignment),
        )
        if value_range.get_value(0) == value_range.get_value(1):
            return True
        was_compared = False
        for attempt in range(_SENSITIVITY_ATTEMPTS):
            fractions = (0, 1) if attempt == 1 else stream.draw_uniforms(2).tolist()
            measurements = []
            for text in dict.fromkeys([baseline[name], *map(value_range.get_value, fractions)]):
                with suppress(DatagenError):
                    measurements.append(
                        self.evaluator.measure_features(tuple((baseline | {name: text}).items()), [0])
                    )
                if measurements and not np.allclose(measurements[0], measurements[-1], rtol=1e-9, atol=1e-12):
                    return True
            was_compared |= len(measurements) > 1
            if attempt:
                # Half of the values lie on a bound, where a parameter often stops masking the others.
                point = (2 * stream.draw_uniforms(len(baseline)) - 0.5).clip(0, 1)
                baseline = dict(self.get_assignment(point))
        return not was_compared

    def check_solution(self, solution: _Solution, diagnostics: Diagnostics) -> None:
        """Add a diagnostic for each goal that `solution` misses, or whose variance is too large."""
        assignment = solution.assignment
        assignment_text = ", ".join(f"{name}={text}" for name, text in assignment)
        qualifier = " together with the other goals" * (len(self.goals) > 1)
        for goal, mean, std in zip(self.goals, solution.means, solution.stds, strict=True):
            tolerance = goal.get_tolerance(std)
            if abs(mean - goal.value) > tolerance:
                names_at_bound = [
                    name for name, text in assignment if text in map(self.ranges[name].get_value, (0, 1))
                ]
                fix = (
                    f"widen the range of {format_list(names_at_bound)}"
                    if names_at_bound
                    else "free another parameter"
                )
                message = (
                    f"{GOAL_VALUE.format_attribute(goal.node)}: {goal.feature} cannot reach this{qualifier}: "
                )
                message += (
                    f"the nearest value reached is {mean:.4g}, at {assignment_text}; {fix}, "
                    "allow a larger tolerance, or change the goal"
                    if assignment
                    else f'it is {mean:.4g}, and no parameter is free; add a <param name="..." min="..." '
                    'max="..."/> that affects it'
                )
                diagnostics.add(message, goal.node.location)
            elif std > _MAX_STD_RATIO * tolerance:
                diagnostics.add(
                    f"{GOAL_TOLERANCE.format_attribute(goal.node)}: most samples would miss this, "
                    f"since {goal.feature} has a standard deviation of {std:.2g} between samples of "
                    f"{self.evaluator.get_row_count(assignment):,} rows; "
                    f"use more rows, or a tolerance of {2 * std:.2g}",
                    goal.node.location,
                )


def _map_asinh_fraction(value_range: Range, fraction: float) -> float:
    """Map `fraction` on an asinh scale to the equivalent fraction of the linear range."""
    if (
        isinstance(value_range, Levels)
        or value_range.is_log
        or value_range.is_integer
        or value_range.low == value_range.high
        or fraction in (0, 1)
    ):
        return fraction
    value = math.sinh((1 - fraction) * math.asinh(value_range.low) + fraction * math.asinh(value_range.high))
    return (value - value_range.low) / (value_range.high - value_range.low)


def _count_levels(value_range: Range) -> int:
    if isinstance(value_range, Levels):
        return len(value_range.texts)
    return int(value_range.high - value_range.low) + 1 if value_range.is_integer else 0
