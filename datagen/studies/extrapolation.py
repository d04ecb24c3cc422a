"""Interpolate and extrapolate a learning curve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datagen.table import Array

_EXPONENTS = np.geomspace(0.05, 2, 48)[:, None]
MIN_POINT_COUNT = 3


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """The mean `errors` at increasing training `sizes`."""

    sizes: Array
    errors: Array
    min_error: float = 0.0
    """The lower bound of extrapolated errors."""

    @cached_property
    def _power_law(self) -> tuple[float, float]:
        """The parameters of `error = last_error - drop * (1 - (size / last_size) ** -exponent)`.

        The least-squares fit passes through the last point, and weights large sizes, which follow it best.
        """
        relative_sizes = self.sizes / self.sizes[-1]
        basis, excess_errors = relative_sizes**-_EXPONENTS - 1, self.errors - self.errors[-1]
        weights = relative_sizes**1.5
        drops = ((basis * excess_errors) @ weights / (basis**2 @ weights)).clip(
            0, max(self.errors[-1] - self.min_error, 0)
        )
        best_index = ((drops[:, None] * basis - excess_errors) ** 2 @ weights).argmin()
        return float(drops[best_index]), float(_EXPONENTS[best_index, 0])

    def predict(self, sizes: Array) -> Array:
        """Return the error at `sizes`. Extrapolation needs `MIN_POINT_COUNT` points, or gives NaN."""
        interpolated = np.interp(np.log(sizes), np.log(self.sizes), self.errors, np.nan, np.nan)
        if len(self.sizes) < MIN_POINT_COUNT:
            return np.asarray(interpolated)
        drop, exponent = self._power_law
        extrapolated = self.errors[-1] - drop * (1 - (sizes / self.sizes[-1]) ** -exponent)
        return np.where(sizes > self.sizes[-1], extrapolated, interpolated)

    def compute_held_out_error(self, size_ratio: float) -> tuple[float, float]:
        """Return the absolute error at the last size of a fit to sizes about `size_ratio` times smaller.

        The second result is the actual ratio. Both are NaN if there are too few points.
        """
        if len(self.sizes) <= MIN_POINT_COUNT:
            return np.nan, np.nan
        point_count = max(
            int(abs(np.log(self.sizes[:-1] * size_ratio / self.sizes[-1])).argmin()) + 1, MIN_POINT_COUNT
        )
        truncated_curve = LearningCurve(self.sizes[:point_count], self.errors[:point_count], self.min_error)
        absolute_error = abs(truncated_curve.predict(self.sizes[-1:])[0] - self.errors[-1])
        return float(absolute_error), float(self.sizes[-1] / self.sizes[point_count - 1])


def predict_training_seconds(sizes: Array, measured_sizes: Array, seconds: Array) -> Array:
    """Return training times at `sizes`, extrapolated with the last log-log slope, clipped to [1, 3]."""
    log_measured_sizes, log_seconds = np.log(measured_sizes), np.log(np.maximum(seconds, 1e-9))
    slope = (
        np.clip((log_seconds[-1] - log_seconds[-2]) / (log_measured_sizes[-1] - log_measured_sizes[-2]), 1, 3)
        if len(log_measured_sizes) > 1
        else 1
    )
    log_sizes = np.log(sizes)
    return np.asarray(
        np.exp(
            np.interp(log_sizes, log_measured_sizes, log_seconds)
            + slope * np.maximum(log_sizes - log_measured_sizes[-1], 0)
        )
    )
