"""Summarise the diagnoses of many datasets by learner and factor level."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

_TERMS = ["error", "noise", "bias", "variance"]
_VERDICTS = ["representation", "computational_bias", "advice"]
_KEYS = ["learner", "task", "level"]
ALL_LEVELS = "all"
SUMMARY_NOTE = (
    "Each row has the means over its independent units, and the most frequent verdicts; `agreement` is the "
    "share of its runs with that representation. --runs lists every run."
)


def summarize_diagnoses(table: pd.DataFrame, factors: Mapping[str, "pd.Series[Any]"]) -> pd.DataFrame:
    """Return a row for each learner and task in `table`, then one for each level of each of `factors`."""
    pooled_level = pd.Series(ALL_LEVELS, table.index)
    summaries = [
        _summarize_levels(table.assign(level=levels, task=table["task"].fillna(""))).assign(factor=name)
        for name, levels in [(ALL_LEVELS, pooled_level), *factors.items()]
    ]
    summary = pd.concat(summaries, ignore_index=True).sort_values(["learner", "task"], kind="stable")
    summary.insert(2, "factor", summary.pop("factor"))
    return summary


def _summarize_levels(table: pd.DataFrame) -> pd.DataFrame:
    groups = table.groupby(_KEYS, observed=True)
    summary = groups.agg(
        datasets=("dataset_id", "nunique"), units=("unit", "nunique"), failed=("is_failed", "sum")
    )
    columns = [*_TERMS, "bayes_error"]
    units = table.groupby([*_KEYS, "unit"], observed=True)[columns].mean().groupby(_KEYS, observed=True)
    summary = summary.join(units.mean()).join(units[_TERMS].sem().add_suffix("_se"))
    for name in _VERDICTS:
        shares = groups[name].value_counts(normalize=True).sort_values(ascending=False, kind="stable")
        modes = shares.reset_index().drop_duplicates(_KEYS).set_index(_KEYS)
        summary[name] = modes[name]
        if name == "representation":
            summary["agreement"] = modes["proportion"]
    summary["truth"] = groups["truth"].max()  # The names sort from exact to unknown.
    return summary.reset_index().astype({"level": str})
