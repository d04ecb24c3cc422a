"""Root finding for calibration, and rounding of the calibrated values."""

import math
from collections.abc import Callable

import numpy as np

from datagen.table import Array


def find_root_increasing(
    function: Callable[[float], float],
    start: float,
    step: float,
    bounds: tuple[float, float],
    tolerance: float,
) -> float:
    """Return an x at which the increasing `function` is within `tolerance` of 0, else the nearest bound.

    Bracketing proceeds outward from `start`, so that `function` can warm-start from its previous call, and
    the last call is at the result. Importing scipy.optimize would take longer than an entire calibration.
    """
    x, y = start, function(start)
    other_x, other_y = x, y
    while abs(y) > tolerance and y * other_y > 0:
        if (next_x := min(max(x - math.copysign(step, y), bounds[0]), bounds[1])) == x:
            return x
        other_x, other_y, x, y = x, y, next_x, function(next_x)
        step = max(step, min(2 * step, 1))
    for _ in range(60):
        if abs(y) <= tolerance:
            break
        # Regula falsi, with the Illinois modification against a stationary endpoint.
        secant_x = x - y * (x - other_x) / (y - other_y)
        secant_y = function(secant_x)
        other_x, other_y = (x, y) if secant_y * y < 0 else (other_x, other_y / 2)
        x, y = secant_x, secant_y
    return x


def round_significant(values: Array | float, digits: int = 4) -> Array:
    """Round `values` to `digits` significant digits."""
    return np.array([float(f"{value:.{digits}g}") for value in np.ravel(values)]).reshape(np.shape(values))


def round_to_precision(values: Array | float, precision: float) -> Array:
    """Round `values` to the fewest decimals that guarantee an error below `precision`."""
    decimals = math.ceil(-math.log10(precision))
    return np.array([round(float(value), decimals) for value in np.ravel(values)]).reshape(np.shape(values))


def find_shortest_decimal(low: float, high: float) -> float:
    """Return the number with the fewest digits in the interval [low, high)."""
    midpoint = low / 2 + high / 2
    for digits in range(17):
        for candidate in (0.0, float(f"{midpoint:.{digits}e}"), float(f"{low:.{digits}e}")):
            if low <= candidate < high:
                return candidate
    return low
