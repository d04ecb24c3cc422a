"""Worst-case imputation of failed, crashed and timed-out runs, for studies and exports.

The view `shared_accuracy` and the queries in `canned_queries.py` apply the same rule in SQL.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from datagen.errors import DatagenError
from datagen.expdb.measures import RUNTIME, Definitions, MeasureDefinition, MeasureScale, get_builtin_scale
from datagen.runs import CLASSIFICATION

_CHANCE_LEVELS = {"r2": 0.0, "information_score": 0.0}


def impute_failures(
    table: pd.DataFrame, measure: str, imported: Definitions, higher_is_better: bool | None = None
) -> tuple[pd.DataFrame, MeasureScale]:
    """Return `table` with imputed values of `measure` for its failed runs, and the measure's scale.

    `table` has a row per run, with `value`, `is_failed`, `evaluation_id`, `task` and `learner`.
    A failure's `value` is the scale's worst bound, or else the worst value or cutoff of its evaluation.
    The new column `rank_value` puts a failure further from every finished run than any two of those are
    from each other. A run above the runtime cutoff in `imported` is a failure too.
    """
    definitions = {
        evaluation_id: imported[evaluation_id][measure]
        for evaluation_id in table["evaluation_id"].unique()
        if measure in imported.get(evaluation_id, ())
    }
    scale = _get_scale(table, measure, list(definitions.values()), higher_is_better)
    cutoffs = {
        evaluation_id: definition.cutoff_time
        for evaluation_id, definition in definitions.items()
        if definition.type == RUNTIME and definition.cutoff_time and not scale.maximize
    }
    return _impute_worst_values(table, measure, scale, cutoffs), scale


def _get_scale(
    table: pd.DataFrame, name: str, definitions: list[MeasureDefinition], higher_is_better: bool | None
) -> MeasureScale:
    """The direction is `higher_is_better`, or else the imported one, or else the built-in one."""
    tasks = table.loc[table["value"].notna(), "task"]
    scale = get_builtin_scale(name, bool((tasks == CLASSIFICATION).all()))
    if definitions and not table["value"].dropna().between(scale.low, scale.high).all():
        # An imported measure can have a built-in name and another range, such as accuracy in percent.
        scale = MeasureScale(scale.maximize)
    if higher_is_better is not None:
        return replace(scale, maximize=higher_is_better)
    directions = {definition.maximize for definition in definitions} - {None}
    if len(directions) > 1:
        raise DatagenError(
            f"one scenario maximises '{name}' and another minimises it; choose an --experiment"
        )
    return replace(scale, maximize=directions.pop()) if directions else scale


def _impute_worst_values(
    table: pd.DataFrame, measure: str, scale: MeasureScale, cutoffs: Mapping[int, float]
) -> pd.DataFrame:
    cutoff = table["evaluation_id"].map(cutoffs).astype(float)
    is_failed = table["is_failed"] | (table["value"] > cutoff)
    if not is_failed.any():
        return table.assign(rank_value=table["value"])
    has_value = table["value"].notna() & ~table["is_failed"]
    context = [table["evaluation_id"], table["task"].fillna("")]
    learner = [*context, table["learner"]]
    # A regression has no accuracy, and a learner without probabilities no log loss, whether or not it fails.
    is_applicable = has_value.groupby(context).transform("any") & (
        has_value.groupby(learner).transform("any") | is_failed.groupby(learner).transform("all")
    )
    is_imputed = is_failed & is_applicable
    values = table["value"].mask(is_failed)
    if not is_imputed.any():
        return table.assign(value=values, rank_value=values)
    sign = get_direction(measure, scale)
    bound = sign * (scale.low if sign > 0 else scale.high)
    limit = bound if np.isfinite(bound) else sign * _CHANCE_LEVELS.get(measure, np.nan)
    signed_values = (sign * table["value"]).groupby(context)
    worst_value = np.fmin(np.fmin(signed_values.transform("min"), sign * cutoff), limit)
    value_range = signed_values.transform("max") - worst_value
    failure_rank_value = worst_value - value_range - 1e-6 * np.where(worst_value == 0, 1, abs(worst_value))
    return table.assign(
        is_failed=is_failed,
        value=values.mask(is_imputed, sign * worst_value),
        rank_value=values.mask(is_imputed, sign * failure_rank_value),
    )


def get_direction(measure: str, scale: MeasureScale) -> int:
    """Return 1 if `measure` is maximised and -1 if it is minimised; raise if that is unknown."""
    if scale.maximize is None:
        raise DatagenError(
            f"it is not known which way '{measure}' is better; give --higher-is-better or --lower-is-better"
        )
    return 1 if scale.maximize else -1
