"""Evaluation of the selected meta-features on a table."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from datagen.formats.reading import LearningProblem, ResolvedTable
from datagen.metafeatures.context import FeatureContext, NotApplicableError, memoize, require_applicable
from datagen.metafeatures.declarations import Feature, Measure
from datagen.metafeatures.groups import DEFAULT_GROUPS
from datagen.metafeatures.selection import PLUGIN_GROUP, Names, SelectedFeature, select_features, split_names
from datagen.table import Array, Table

if TYPE_CHECKING:
    import pandas as pd

_NO_VALUE_REASON = "the values are constant, missing or outside this measure's domain"


@dataclass(frozen=True)
class Description:
    name: str
    target: str | None
    task: str
    """classification, regression or unlabelled."""
    values: dict[str, float | None] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    """The reason for each value that is None."""
    problem: LearningProblem | None = None

    def to_pandas(self) -> "pd.Series[float]":
        import pandas as pd

        series: pd.Series[float] = pd.Series(self.values, dtype=float, name=self.name)
        series.attrs.update(target=self.target, task=self.task, reasons=self.reasons)
        if self.problem:
            series.attrs["problem"] = self.problem.to_dict()
        return series


def describe_problem(
    resolved: ResolvedTable, features: Names = None, *, groups: Names = None, summaries: Names = None
) -> Description:
    """Call `describe_table`, by default with the plugins too, and record the learning problem."""
    if not (split_names(features) or split_names(groups)):
        groups = (*DEFAULT_GROUPS, PLUGIN_GROUP)
    description = describe_table(resolved.table, features, groups=groups, summaries=summaries)
    return replace(description, problem=resolved.problem)


def describe_table(
    table: Table,
    features: Names = None,
    *,
    groups: Names = None,
    summaries: Names = None,
    shuffled: bool = False,
) -> Description:
    """Compute `features` and the members of `groups` for `table`; by default, the default groups.

    A value depends neither on the other selected features nor on the order of rows and columns. With
    `shuffled`, meant for rows that are independent draws, samples are the first rows instead. That is faster,
    and makes a feature vary smoothly with a generator's parameters.
    """
    selection = select_features(features, groups, summaries)
    context = FeatureContext.from_table(table, shuffled)
    target = context.target
    task = "unlabelled" if target is None else "regression" if target.labels is None else "classification"
    description = Description(table.name, table.target, task)
    with np.errstate(all="ignore"):
        for selected in selection:
            try:
                values, reason = _evaluate_feature(selected, context), _NO_VALUE_REASON
            except NotApplicableError as error:
                values, reason = {selected.name: math.nan}, str(error)
            for name, value in values.items():
                description.values[name] = _to_json_number(value)
                if not math.isfinite(value):
                    description.reasons[name] = reason
    return description


def _evaluate_feature(selected: SelectedFeature, context: FeatureContext) -> dict[str, float]:
    if isinstance(selected.member, Feature):
        return {selected.name: selected.member.compute(context)}
    if selected.summary:
        return {selected.name: selected.summary(_compute_finite_values(context, selected.member))}
    measure_values = selected.member.compute(context)
    names = (
        measure_values.get_names() if measure_values.get_names else range(1, len(measure_values.values) + 1)
    )
    return {
        f"{selected.name}[{name}]": value
        for name, value in zip(names, measure_values.values.tolist(), strict=True)
    }


@memoize
def _compute_finite_values(context: FeatureContext, measure: Measure) -> Array:
    values = measure.compute(context).values
    finite = np.sort(values[np.isfinite(values)])
    require_applicable(len(finite), _NO_VALUE_REASON)
    return finite


def _to_json_number(value: float) -> float | None:
    if isinstance(value, int | np.integer):
        return int(value)
    return float(value) + 0.0 if math.isfinite(value) else None
