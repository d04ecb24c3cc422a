"""The settings of `<natural>`, and their distributions among real datasets."""

import math
from dataclasses import dataclass
from typing import TypeVar

from datagen.spec import limits, values
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node
from datagen.streams import RandomStream

T = TypeVar("T")


def _create_range(low: float, high: float) -> values.Domain:
    return values.Domain(lambda x: (x >= low) & (x <= high), f"from {low:g} to {high:g}")


ATTRIBUTES = Field("attributes", values.create_integer_parser(0, limits.COLUMNS), "The number of columns.")
NOMINAL = Field("nominal", values.UNIT_INTERVAL, "The share of nominal columns.")
SKEW = Field("skew", _create_range(0, 3), "The typical standard deviation of a skewed column's logarithm.")
CORRELATION = Field(
    "correlation",
    values.UNIT_INTERVAL,
    "The typical correlation of a column with the one that it follows. At 0, no column follows or is derived "
    "from another, so the columns are independent given the class and the mode.",
)
PRECISION = Field(
    "precision", _create_range(1, 1e6), "The typical number of rounding steps in one standard deviation."
)
SPARSE = Field("sparse", values.UNIT_INTERVAL, "The probability that a numeric column is mostly zeros.")
SEPARATION = Field(
    "separation",
    _create_range(0, 100),
    "The typical effect of the class and the mode on one column, in standard deviations. At 0, and with no "
    "`interaction`, the columns are independent of both.",
)
MODES = Field(
    "modes",
    values.create_integer_parser(1, 64),
    "The number of clusters in each class, or without `parent` in all.",
)
INTERACTION = Field(
    "interaction",
    values.UNIT_INTERVAL,
    "The probability that the correlation of a column differs between classes and modes.",
)
FIELDS = (ATTRIBUTES, NOMINAL, SKEW, CORRELATION, PRECISION, SPARSE, SEPARATION, MODES, INTERACTION)


@dataclass(frozen=True)
class Settings:
    """The values of `FIELDS`, and the drawn properties that have no XML attribute."""

    attribute_count: int
    nominal_count: int
    skew: float
    correlation: float
    precision: float
    separation: float
    mode_count: int
    mode_scale: float
    """The standard deviation of a mode's effect, relative to that of a class."""
    hub_count: int
    """The number of columns that others follow."""
    heterogeneity: float
    """How much the columns differ: near 0 for the channels of one instrument."""
    rarity: float
    """The mean log odds of a nominal column's first label."""
    interaction_probability: float
    sparse_probability: float
    derived_probability: float
    constant_probability: float
    bounded_probability: float
    binary_probability: float


def interpolate(u: float, low: float, high: float) -> float:
    """Return the quantile at `u` of the uniform distribution from `low` to `high`."""
    return low + (high - low) * u


def interpolate_log(u: float, low: float, high: float) -> float:
    """Return the quantile at `u` of the log-uniform distribution from `low` to `high`."""
    return low * math.pow(high / low, u)


def _compute_logit(u: float) -> float:
    """Return the logit of `u`, after scaling it to the range .02 to .98."""
    probability = interpolate(u, 0.02, 0.98)
    return math.log(probability / (1 - probability))


def _compute_sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


def draw_settings(node: Node, class_count: int, stream: RandomStream) -> Settings:
    """Return the settings of `node`; `class_count` is 1 if it has no parent.

    Each setting has its own uniform number, so declaring one does not change the draws of the others.
    """

    def read_setting(field: Field[T], drawn_value: T) -> T:
        return field.read(node) if field.name in node.attrs else drawn_value

    u_skew, u_precision, *uniforms = stream.draw_uniforms(32).tolist()
    draw = iter(uniforms).__next__
    nominal = read_setting(NOMINAL, min(0.04 + 2.6 * (u - 0.5), 1) if (u := draw()) > 0.5 else 0)
    count = read_setting(
        ATTRIBUTES, round(2.3 + 14 * math.exp(0.72 * _compute_logit(draw())) * (1 - 0.2 * nominal))
    )
    skew = read_setting(SKEW, 1.6 * _compute_sigmoid(0.8 * _compute_logit(u_skew) - 0.85))
    correlation = read_setting(
        CORRELATION,
        _compute_sigmoid(0.25 + 0.7 * u_precision - 0.6 * nominal + 0.75 * _compute_logit(draw())),
    )
    separation = math.exp(0.33 * _compute_logit(draw())) * math.sqrt(max(class_count, 2) / 2)
    mode_counts = (1, 2, 2, 3) if class_count > 12 else (1, 2, 3, 3, 4, 4, 5, 6)
    return Settings(
        attribute_count=count,
        nominal_count=math.ceil(nominal * count - 0.2),
        skew=skew,
        correlation=correlation,
        precision=read_setting(
            PRECISION, 1.3 + 27 * math.exp(1.9 * _compute_logit(u_precision)) * (1 - 0.75 * nominal)
        ),
        separation=read_setting(SEPARATION, 1.2 * separation * (1.25 - 0.6 * u_skew)),
        mode_count=read_setting(MODES, mode_counts[int(draw() * len(mode_counts))]),
        mode_scale=interpolate(draw(), 0.5, 2.1),
        hub_count=math.ceil(min(count, 40) * interpolate(draw(), 0.1, 0.9) * (1.08 - correlation)),
        heterogeneity=1.45 * draw() + 0.3 * (nominal > 0),
        rarity=max(math.log(count / 9), 0) * interpolate(draw(), 0.5, 1.8),
        interaction_probability=read_setting(INTERACTION, max(interpolate(draw(), -0.15, 0.6), 0)),
        sparse_probability=read_setting(
            SPARSE,
            max(interpolate(draw(), -1.6, 0.95) + min(count / 300, 0.4), 0) ** 2 * min(0.3 + skew, 1.2),
        ),
        derived_probability=(interpolate(draw(), -0.25, 0.35) + 0.35 * (correlation - 0.6))
        * (correlation > 0),
        constant_probability=interpolate(draw(), -0.3, 0.16),
        bounded_probability=min(interpolate(draw(), 0.1, 1) * max(1.25 - skew, 0.45) ** 2, 0.95),
        binary_probability=interpolate(draw(), -0.1, 0.6) + count / 90,
    )
