"""The range of a `<param>`: a suite's factor, a dataset's free parameter or a hyperparameter."""

import math
from dataclasses import dataclass, replace

from datagen.errors import truncate_text
from datagen.spec import values
from datagen.spec.declarations import PARAM_NAME, PARAM_VALUE, Field
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node

VALUE = Field(PARAM_VALUE.name, str, "A fixed number, string or list.")
VALUES = Field("values", values.parse_labels, "The values that it may take. Inside one, write `\\;` for `;`.")
MIN = Field("min", values.FINITE, "Instead of `values`: the lower bound of a range.")
MAX = Field("max", values.FINITE, "The upper bound of the range.")
SCALE = Field(
    "scale", values.Choice(("linear", "log")), "The scale on which a range is sampled uniformly.", "linear"
)
INTEGER = Field("integer", values.parse_boolean, "Restricts a range to integers, bounds included.", "false")
FIELDS = (PARAM_NAME, VALUE, VALUES, MIN, MAX, SCALE, INTEGER)

# Relative to the interval's width. Further digits depend on the CPU's exp().
_SIGNIFICANT_DIGITS = 9


@dataclass(frozen=True)
class Levels:
    texts: tuple[str, ...]

    def get_value(self, fraction: float) -> str:
        """Return the level at `fraction`, from 0 to 1. Each level covers an equal interval."""
        return self.texts[min(int(fraction * len(self.texts)), len(self.texts) - 1)]


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    is_log: bool = False
    is_integer: bool = False

    def get_value(self, fraction: float) -> str:
        """Return the value at `fraction` of the interval, from 0 to 1, as text."""
        if self.is_integer:
            return format_value(min(math.floor(self._interpolate(self.high + 1, fraction)), int(self.high)))
        return format_value(self._interpolate(self.high, fraction))

    def create_grid(self, count: int) -> Levels:
        """Return `count` evenly spaced levels that include both bounds, without duplicates."""
        points = (self._interpolate(self.high, step / (count - 1), digits=6) for step in range(count))
        return Levels(tuple(dict.fromkeys(format_value(round(x) if self.is_integer else x) for x in points)))

    def _interpolate(self, high: float, fraction: float, digits: int = _SIGNIFICANT_DIGITS) -> float:
        if not 0 < fraction < 1 or high == self.low:
            return high if fraction >= 1 else self.low
        if self.is_log:
            log_ratio = math.log(high) - math.log(self.low)
            value = math.exp(math.log(self.low) + fraction * log_ratio)
            width = value * min(log_ratio, 1)
        else:
            value, width = self.low * (1 - fraction) + high * fraction, high / 2 - self.low / 2
        decimals = digits - 1 - math.floor(math.log10(max(width, math.ulp(value))))
        return min(max(round(value, max(decimals, 1) if self.is_integer else decimals), self.low), high)


Range = Levels | Interval


def read_range(node: Node) -> Range | None:
    """Return the range of a `<param>` whose templates are substituted, or None if it has a `value`."""
    present_fields = [field for field in FIELDS[1:] if field.name in node.attrs]
    if not present_fields:
        name = truncate_text(node.attrs.get(PARAM_NAME.name, ""))
        raise node.create_error(f'the parameter \'{name}\' needs value="...", values="a;b", or min and max')
    if present_fields[0] in (VALUE, VALUES):
        if len(present_fields) > 1:
            raise present_fields[1].create_error(node, f"{present_fields[0].name} is given too; remove one")
        return None if present_fields[0] is VALUE else Levels(VALUES.read(node))
    return read_interval(node)


def read_interval(node: Node, *, round_bounds: bool = False) -> Interval:
    """Return the interval of a `<param min max>`.

    With `integer="true"`, a fractional bound is an error, or with `round_bounds` is rounded inward.
    """
    interval = Interval(MIN.read(node), MAX.read(node), SCALE.read(node) == "log", INTEGER.read(node))
    if interval.low > interval.high:
        raise MIN.create_error(node, f"it is above {MAX.format_attribute(node)}; swap them")
    if interval.is_log and interval.low <= 0:
        raise MIN.create_error(node, 'scale="log" needs a range above 0')
    if interval.is_integer and round_bounds:
        low, high = math.ceil(interval.low), math.floor(interval.high)
        if low > high:
            raise MIN.create_error(
                node, f"no integer lies between it and {MAX.format_attribute(node)}; widen the range"
            )
        return replace(interval, low=float(low), high=float(high))
    for field, bound in ((MIN, interval.low), (MAX, interval.high)) if interval.is_integer else ():
        with field.locate_errors(node):
            values.INTEGER.validate(bound)
    return interval
