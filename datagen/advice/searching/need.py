"""The `--need` option: a weighted objective over accuracy, time, size and interpretability."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields

from datagen.advice.candidates import Candidate
from datagen.errors import DatagenError, format_suggestion, truncate_text

# Interpretability from 0 to 1, by learner. These are conventions, not measurements.
INTERPRETABILITY = {
    "stump": 1.0,
    "tree": 1.0,
    **dict.fromkeys(("logistic", "linear", "ridge", "lda"), 0.8),
    "naive_bayes": 0.7,
    "knn": 0.4,
    **dict.fromkeys(("random_forest", "extra_trees", "bagging", "boosting"), 0.1),
}
UNINTERPRETABLE_STEPS = ("scale;pca", "construct")
_SECONDS_RANGE, _BYTES_RANGE, _TREE_BYTES_RANGE = (1e-3, 100.0), (1e3, 1e9), (2e3, 2e5)


@dataclass(frozen=True)
class Need:
    """The weight of each criterion. Field names are the names in `--need`."""

    accuracy: float = 0.0
    time: float = 0.0
    size: float = 0.0
    interpretability: float = 0.0

    def compute_utility(self, candidate: Candidate, gain: float, seconds: float, size: float) -> float:
        """Return the weighted mean of the criteria. `gain` is the relative reduction of baseline error."""
        interpretability = INTERPRETABILITY.get(candidate.algorithm, 0.0)
        if candidate.algorithm == "tree":
            interpretability *= _score_cost(size, *_TREE_BYTES_RANGE)
        if candidate.preprocess in UNINTERPRETABLE_STEPS:
            interpretability /= 2
        criteria = (
            gain,
            _score_cost(seconds, *_SECONDS_RANGE),
            _score_cost(size, *_BYTES_RANGE),
            interpretability,
        )
        return float(
            sum(weight * criterion for weight, criterion in zip(astuple(self), criteria, strict=True))
            / sum(astuple(self))
        )


def parse_need(option: str | Mapping[str, float]) -> Need:
    """Parse a mapping, or text such as `accuracy=1,time=.5`. Accuracy and a bare name default to 1."""
    if isinstance(option, str):
        parts = (part.partition("=") for part in option.replace(";", ",").split(",") if part.strip())
        pairs: list[tuple[str, str | float]] = [
            (name.strip(), text if separator else 1) for name, separator, text in parts
        ]
    else:
        pairs = list(option.items())
    names, weights = [field.name for field in fields(Need)], {}
    for name, weight in pairs:
        if name not in names:
            raise DatagenError(f"there is no need '{truncate_text(name)}'; {format_suggestion(name, names)}")
        if name in weights:
            raise DatagenError(f"the need '{name}' is given twice; keep one")
        try:
            weights[name] = float(weight)
        except (TypeError, ValueError):
            weights[name] = math.nan
        if not 0 <= weights[name] < math.inf:
            raise DatagenError(
                f"the need {name}={truncate_text(str(weight))} is invalid; give a finite, non-negative weight"
            )
    need = Need(**{"accuracy": 1.0} | weights)
    if not any(astuple(need)):
        raise DatagenError("every need has weight 0; give one a positive weight")
    return need


def _score_cost(value: float, low: float, high: float) -> float:
    """Return 1 up to `low` and 0 from `high`, interpolating on a log scale between them."""
    return 1 - min(math.log(max(value / low, 1)) / math.log(high / low), 1)
