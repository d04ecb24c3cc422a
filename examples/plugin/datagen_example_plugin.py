"""One datagen plugin of each kind."""

from dataclasses import dataclass

import numpy as np
from scipy import special

import datagen
from datagen.spec.values import POSITIVE

__version__ = "1.0.0"


@datagen.register_function("atan2")
def compute_angle(y, x):
    """The angle of the point (x, y), in radians."""
    return np.arctan2(y, x)


@datagen.register_distribution("levy")
@dataclass(frozen=True)
class Levy(datagen.ContinuousDistribution):
    """The Lévy distribution, whose mean is infinite."""

    example = 'scale="2"'
    scale: float = datagen.declare_parameter("The scale.", POSITIVE, "1")

    def ppf(self, u):
        return self.scale / (2 * special.erfcinv(u) ** 2)

    def isf(self, q):
        return self.scale / (2 * special.erfinv(q) ** 2)

    def cdf(self, x):
        return special.erfc(np.sqrt(self.scale / (2 * np.maximum(x, 0))))

    def sf(self, x):
        return special.erf(np.sqrt(self.scale / (2 * np.maximum(x, 0))))

    def logpdf(self, x):
        log_density = 0.5 * np.log(self.scale / (2 * np.pi)) - self.scale / (2 * x) - 1.5 * np.log(x)
        return np.where(x > 0, log_density, -np.inf)

    def compute_moments(self):
        return np.inf, np.inf


@datagen.register_concept("spiral")
@dataclass(frozen=True)
class Spiral(datagen.Concept):
    """One spiral arm for each class, in the plane of the first and the last input."""

    example = 'relevant="2" turns="0.5"'
    turns: float = datagen.declare_parameter("The turns per unit of radius.", POSITIVE, "0.25")
    phase: float = 0.0

    @classmethod
    def draw_parameters(cls, rng):
        return {"phase": rng.uniform(0, 2 * np.pi)}

    def compute_scores(self, inputs, class_count):
        x, y = inputs[:, 0], inputs[:, -1]
        angle = np.arctan2(y, x) - 2 * np.pi * self.turns * np.hypot(x, y) + self.phase
        if class_count is None:
            return np.cos(angle)
        return np.cos(angle[:, None] - 2 * np.pi * np.arange(class_count) / class_count)


@datagen.register_metafeature("positive_share")
def compute_positive_share(frame, target):
    """The share of the numeric inputs' cells that are positive."""
    inputs = frame.drop(columns=target or []).select_dtypes("number")
    return (inputs.to_numpy() > 0).mean() if inputs.size else None


@datagen.register_metric("worst_recall")
def compute_worst_recall(y_true, y_pred):
    """The lowest recall of any class."""
    return min((y_pred[y_true == label] == label).mean() for label in np.unique(y_true))
