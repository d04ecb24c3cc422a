"""Parameter constraints of the project's estimators. scikit-learn's mechanism for them is private."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any


@dataclass(frozen=True)
class Interval:
    """The finite numbers from `minimum` to `maximum` that a parameter accepts."""

    minimum: float
    maximum: float = math.inf
    is_integer: bool = False
    excludes_minimum: bool = False
    allows_none: bool = False

    def __contains__(self, value: Any) -> bool:
        if value is None:
            return self.allows_none
        if not isinstance(value, Integral if self.is_integer else Real):
            return False
        number: Any = value
        if number == math.inf or (self.excludes_minimum and number == self.minimum):
            return False
        return bool(self.minimum <= number <= self.maximum)

    def __str__(self) -> str:
        opening, closing = "(" if self.excludes_minimum else "[", ")" if self.maximum == math.inf else "]"
        kind = "an integer" if self.is_integer else "a number"
        return f"{kind} in the range {opening}{self.minimum}, {self.maximum}{closing}"


def validate_parameters(estimator: Any) -> None:
    """Raise `ValueError` if a parameter of `estimator` violates the constraints that its class declares."""
    # A subclass inherits constraints that need not apply to it.
    declarations = vars(type(estimator))
    for name, interval in declarations.get("PARAMETER_INTERVALS", {}).items():
        if (value := getattr(estimator, name)) not in interval:
            raise ValueError(f"the '{name}' parameter must be {interval}, not {value!r}")
    # Private, hence optional: without it, scikit-learn reports the same error when the run fits.
    if "_parameter_constraints" in declarations and hasattr(estimator, "_validate_params"):
        estimator._validate_params()
