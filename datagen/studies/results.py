"""Create and format a study's result: a DataFrame with its notes in `attrs`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from datagen.errors import format_list


def create_result(
    table: pd.DataFrame, notes: Iterable[str], display_columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Return `table` with `notes` and `display_columns`, by default all columns, in its `attrs`."""
    table = table.reset_index(drop=True)
    table.attrs = {
        "notes": list(notes),
        "display_columns": list(table.columns if display_columns is None else display_columns),
    }
    return table


def to_json_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return the rows of `table` as JSON objects; NaN and infinity become None."""
    is_finite = table.notna() & ~table.isin([np.inf, -np.inf])
    return table.astype(object).where(is_finite, None).to_dict("records")


def format_rows(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """Return the header and the formatted cells of the display columns that are not empty."""
    display_columns = [
        name for name in table.attrs.get("display_columns", table.columns) if table[name].notna().any()
    ]
    rows = to_json_records(table[display_columns])
    return display_columns, [[format_cell(row[name]) for name in display_columns] for row in rows]


def format_cell(value: object) -> str:
    """Return `value` as display text: 3 significant digits, `yes` or `no`, or `-` if it is missing."""
    if value is None or value != value:
        return "-"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.3g}"
    return str(value)


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun` in singular or plural, such as "1,200 runs"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def describe_failures(table: pd.DataFrame, treatment: str) -> list[str]:
    """Return a note on the failed runs of `table` that ends in `treatment`, or no note if there are none."""
    if not table["is_failed"].any():
        return []
    return [f"{count_by_learner(table, table['is_failed'], 'failed, crashed or timed out')} {treatment}"]


def count_by_learner(table: pd.DataFrame, mask: "pd.Series[bool]", predicate: str) -> str:
    """Return a sentence such as "3 of 8 runs did not converge (mlp: 3)." for the rows in `mask`."""
    counts = table.loc[mask, "learner"].value_counts()
    learners = format_list((f"{learner}: {count:,}" for learner, count in counts.items()), 5)
    return f"{mask.sum():,} of {format_count(len(table), 'run')} {predicate} ({learners})."
