"""Select one evaluation per dataset, since scores of different evaluations must not be averaged."""

from collections.abc import Collection

import pandas as pd

from datagen.errors import format_list


def select_evaluations(
    table: pd.DataFrame, strata: Collection[str] = (), prefer_tests: bool = False
) -> pd.DataFrame:
    """Return the runs of each dataset's most common evaluation; `table` itself if that is all of them.

    Evaluations without a `test` take precedence, or with `prefer_tests` those with one. If `strata` contains
    `method` or `test`, a dataset keeps one evaluation for each of their values.
    """
    keys = ["dataset_id", *(name for name in ("method", "test") if name in strata)]
    cell_keys = ["dataset_id", "evaluation_id"]
    cells = table.drop_duplicates(cell_keys)[[*cell_keys, "method", "test"]]
    cells = cells.assign(
        is_deprioritised=(cells["test"] == "none") == prefer_tests,
        negative_count=-cells.groupby("evaluation_id")["test"].transform("size"),
    )
    selected_cells = cells.sort_values(
        ["is_deprioritised", "negative_count", "evaluation_id"]
    ).drop_duplicates(keys)
    if len(selected_cells) == len(cells):
        return table
    return table[
        pd.MultiIndex.from_frame(table[cell_keys]).isin(pd.MultiIndex.from_frame(selected_cells[cell_keys]))
    ]


def describe_selected_evaluations(selected_runs: pd.DataFrame) -> str:
    """Return the note that names the evaluation methods of `selected_runs`."""
    return (
        "Scores of different evaluations are not averaged: each dataset counts under one "
        f"({format_list(selected_runs['method'].unique())}). To choose another, filter by method or test."
    )
