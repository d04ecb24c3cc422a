"""Derivative-free least squares on the unit cube, for a few expensive, noisy residuals.

Takes Gauss-Newton steps in a trust region. The Jacobian is estimated by finite differences with a large
step, which averages over sampling noise, and is then refined by Broyden updates. SciPy's `least_squares`
recomputes the differences at every step, and supports neither invalid points nor discrete axes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy

from datagen.streams import RandomStream
from datagen.table import Array

CONVERGENCE_THRESHOLD = 0.25
"""As a fraction of the tolerance; the remainder allows for sampling variation."""
_MAX_STEPS = 30
_MAX_RESTARTS = 3
_MAX_NEIGHBOUR_LEVELS = 12


@dataclass
class TrustRegionOptimizer:
    compute_residuals: Callable[[Array], Array | None]
    """Returns the residuals in units of tolerance, or None at an invalid point."""
    level_counts: Sequence[int]
    """The number of values on each axis; 0 for a continuous axis."""
    evaluations: list[tuple[float, Array]] = field(default_factory=list)

    @property
    def best_point(self) -> Array:
        return min(self.evaluations, key=lambda pair: pair[0])[1]

    @property
    def max_residual(self) -> float:
        """The largest absolute residual at the best point."""
        residuals = self.compute_residuals(self.best_point)
        return math.inf if residuals is None else float(abs(residuals).max())

    def minimize_globally(self, stream: RandomStream) -> None:
        """Minimise from the cube's centre, then restart from the best points of a Latin hypercube."""
        self.minimize_locally(np.full(len(self.level_counts), 0.5))
        if self.max_residual <= 2 * CONVERGENCE_THRESHOLD or not self.level_counts:
            return
        point_count = 6 + 4 * len(self.level_counts)
        start_points = np.array(
            [(stream.draw_permutation(point_count) + 0.5) / point_count for _ in self.level_counts]
        ).T
        for start in sorted(start_points, key=lambda point: _compute_cost(self._evaluate_point(point)))[
            :_MAX_RESTARTS
        ]:
            self.minimize_locally(start)
            if self.max_residual <= 2 * CONVERGENCE_THRESHOLD:
                return

    def minimize_locally(self, point: Array, radius: float = 0.4) -> None:
        """Minimise locally from `point`, with an initial trust region of `radius`."""
        residuals, jacobian = self._evaluate_point(point), None
        for _ in range(_MAX_STEPS if self.level_counts else 0):
            if residuals is None or abs(residuals).max() <= CONVERGENCE_THRESHOLD:
                return
            is_new_jacobian = jacobian is None
            if jacobian is None:
                jacobian = self._estimate_jacobian(point, residuals, radius / 3)
            step = _compute_step(
                jacobian, residuals, np.maximum(-point, -radius), np.minimum(1 - point, radius)
            )
            predicted_reduction = _compute_cost(residuals) - _compute_cost(residuals + jacobian @ step)
            new_residuals = (
                self._evaluate_point(point + step)
                if predicted_reduction > 0.01 * _compute_cost(residuals)
                else None
            )
            if new_residuals is not None:
                jacobian = jacobian + np.outer(new_residuals - residuals - jacobian @ step, step) / (
                    step @ step
                )
            if _compute_cost(new_residuals) < 0.98 * _compute_cost(residuals):
                point, residuals = point + step, new_residuals
            elif not is_new_jacobian:
                jacobian = None
            elif (neighbour := self._find_discrete_neighbour(point, residuals)) is not None:
                point, residuals, jacobian = neighbour, self._evaluate_point(neighbour), None
            elif predicted_reduction <= 0.01 * _compute_cost(residuals) or radius < 0.002:
                return
            else:
                radius = min(radius, float(abs(step).max())) / 2
                jacobian = None if new_residuals is None else jacobian

    def _evaluate_point(self, point: Array) -> Array | None:
        residuals = self.compute_residuals(point)
        self.evaluations.append((_compute_cost(residuals), point))
        return residuals

    def _estimate_jacobian(self, point: Array, residuals: Array, step_size: float) -> Array:
        jacobian = np.zeros((len(residuals), len(point)))
        for axis, level_count in enumerate(self.level_counts):
            inward_delta = math.copysign(
                max(step_size, 1 / level_count if level_count else 0.002), 0.5 - point[axis]
            )
            for delta in (inward_delta, -inward_delta):
                if (
                    new_residuals := self._evaluate_point(
                        _replace_coordinate(point, axis, point[axis] + delta)
                    )
                ) is not None:
                    jacobian[:, axis] = (new_residuals - residuals) / delta
                    break
        return jacobian

    def _find_discrete_neighbour(self, point: Array, residuals: Array) -> Array | None:
        """Return a better point that differs on one discrete axis, whose values may be unordered."""
        neighbours = []
        for axis, level_count in enumerate(self.level_counts):
            current_level, half_width = int(point[axis] * level_count), _MAX_NEIGHBOUR_LEVELS // 2
            nearby_levels = (
                range(level_count)
                if level_count <= _MAX_NEIGHBOUR_LEVELS
                else range(current_level - half_width, current_level + half_width)
            )
            neighbours += [
                _replace_coordinate(point, axis, (level + 0.5) / level_count) for level in nearby_levels
            ]
        costs = [_compute_cost(self._evaluate_point(neighbour)) for neighbour in neighbours]
        return (
            neighbours[int(np.argmin(costs))]
            if neighbours and min(costs) < 0.98 * _compute_cost(residuals)
            else None
        )


def _compute_cost(residuals: Array | None) -> float:
    return math.inf if residuals is None else float(residuals @ residuals)


def _replace_coordinate(point: Array, axis: int, coordinate: float) -> Array:
    return np.where(np.arange(len(point)) == axis, min(max(coordinate, 0), 1), point)


def _compute_step(jacobian: Array, residuals: Array, low: Array, high: Array) -> Array:
    """Return the damped Gauss-Newton step between the bounds `low` and `high`."""
    damping = np.eye(len(low)) * 0.5
    system = np.vstack([jacobian, damping]), np.append(-residuals, np.zeros(len(low)))
    return np.asarray(scipy.optimize.lsq_linear(*system, bounds=(low, high), method="bvls").x)
