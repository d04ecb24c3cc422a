"""The direction and range of built-in measures, and the definitions of imported ones."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, select

from datagen.errors import DatagenError, truncate_text
from datagen.expdb import schema

RUNTIME, SOLUTION_QUALITY = "runtime", "solution_quality"
SCORE_ALIASES = {"predictive_accuracy": "accuracy", "acc": "accuracy", "area_under_roc_curve": "auc"}
"""The column of `scores` for each ASlib measure that has another name there."""
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False, "?": None, "none": None}


@dataclass(frozen=True)
class MeasureScale:
    """Whether a measure is maximised (None if unknown), and the bounds of its values."""

    maximize: bool | None = None
    low: float = -math.inf
    high: float = math.inf


_PROPORTIONS = (
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "auc",
    "average_precision",
    "bcubed_f",
)
_ERROR_TERMS = ("error", "noise", "bias", "variance")
_CURVE_MEASURES = ("dips", "largest_dip", "point_variance", "plateau_rows")
_SCALES = {
    **dict.fromkeys((*schema.SCORES, "seconds", *_CURVE_MEASURES), MeasureScale(False, 0)),
    **dict.fromkeys(_ERROR_TERMS, MeasureScale(False)),
    **dict.fromkeys(_PROPORTIONS, MeasureScale(True, 0, 1)),
    "information_score": MeasureScale(True),
    "mcc": MeasureScale(True, -1, 1),
    "r2": MeasureScale(True, high=1),
    "adjusted_rand": MeasureScale(True, -0.5, 1),
}


def get_builtin_scale(name: str, is_classification: bool = False) -> MeasureScale:
    """Return the scale of the measure `name`. With `is_classification`, an error is a rate, so at most 1.

    Example: `get_builtin_scale("auc").maximize` is True; for an unknown name it is None.
    """
    if is_classification and name in (*_ERROR_TERMS, "bayes_error", "baseline_error"):
        return MeasureScale(False, 0, 1)
    return _SCALES.get(name, MeasureScale())


@dataclass(frozen=True)
class MeasureDefinition:
    """What an ASlib scenario declares about one measure. None means undeclared."""

    maximize: bool | None = None
    type: str | None = None
    """`runtime` or `solution_quality`."""
    cutoff_time: float | None = None
    cutoff_memory: float | None = None


Definitions = Mapping[int, Mapping[str, MeasureDefinition]]
"""The definitions of imported measures, by evaluation id and stored measure name."""


def read_measure_definitions(connection: Connection) -> Definitions:
    """Return the definitions of all imported evaluations.

    Example: `read_measure_definitions(connection)[evaluation_id]["runtime"].cutoff_time`.
    """
    query = select(*schema.evaluations.c["id", "measures"]).where(schema.evaluations.c.measures.is_not(None))
    return {
        evaluation_id: {name: MeasureDefinition(**fields) for name, fields in measures.items()}
        for evaluation_id, measures in connection.execute(query)
    }


def parse_measure_definitions(description: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the value of `evaluations.measures` for `description`, a parsed ASlib `description.txt`."""
    names, directions, types = (
        _to_list(description.get(key)) for key in ("performance_measures", "maximize", "performance_type")
    )
    for key, values in (("maximize", directions), ("performance_type", types)):
        if len(values) not in (0, 1, len(names)):
            raise DatagenError(
                f"{key} has {len(values)} values for {len(names)} performance_measures; list one per measure"
            )
    definitions = {}
    for index, name in enumerate(map(str, names)):
        direction, measure_type = (
            values[index % len(values)] if values else None for values in (directions, types)
        )
        if str(direction).lower() not in _BOOLEANS:
            raise DatagenError(f"maximize must be true or false, not '{truncate_text(str(direction))}'")
        definition = MeasureDefinition(
            _BOOLEANS[str(direction).lower()],
            None if measure_type in (None, "?") else str(measure_type),
            _parse_cutoff(description, "algorithm_cutoff_time"),
            _parse_cutoff(description, "algorithm_cutoff_memory"),
        )
        definitions[SCORE_ALIASES.get(name, name)] = asdict(definition)
    return definitions


def _to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _parse_cutoff(description: Mapping[str, Any], key: str) -> float | None:
    """Return the cutoff under `key`. ASlib writes `?` for none."""
    try:
        cutoff = float(description.get(key, "?"))
    except (TypeError, ValueError):
        return None
    return cutoff if math.isfinite(cutoff) else None
