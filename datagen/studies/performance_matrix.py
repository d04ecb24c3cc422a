"""The matrix of scores by dataset and learner, over the datasets that all learners share."""

from dataclasses import dataclass, replace

import pandas as pd

from datagen.errors import format_list
from datagen.expdb.failures import get_direction
from datagen.studies.evaluation_selection import describe_selected_evaluations, select_evaluations
from datagen.studies.results import format_count
from datagen.studies.run_table import RunTable

_CELL_KEYS = ["dataset_id", "evaluation_id"]


@dataclass(frozen=True, eq=False)
class PerformanceMatrix:
    """The complete matrices of one measure, with notes on what was excluded."""

    scores: pd.DataFrame
    """A row for each `dataset_id` and a column for each learner, signed so that higher is better."""
    rank_scores: pd.DataFrame
    """As `scores`, but with failed runs below every finished one."""
    failure_rates: pd.DataFrame
    """The proportion of the runs behind each score that failed."""
    datasets: pd.DataFrame
    """One representative run per dataset, in the order of `scores`."""
    runs: RunTable
    measure: str
    sign: int
    notes: list[str]


def create_performance_matrix(
    all_runs: RunTable, measure: str | None, higher_is_better: bool | None
) -> PerformanceMatrix:
    """Return the matrices of `measure` in `all_runs`, without learners that lack most of the datasets."""
    runs, name = all_runs.select_measure(measure, higher_is_better)
    sign = get_direction(name, runs.scale)
    notes = []
    # Scores under different evaluations are not comparable. Repeated runs on a dataset are averaged.
    means = runs.table.groupby([*_CELL_KEYS, "learner"], sort=False)[
        ["value", "rank_value", "is_failed"]
    ].mean()
    cells = means["value"]
    coverage = cells.groupby("learner", sort=False).size().sort_values(ascending=False, kind="stable")
    frequent_learners = coverage.index[2 * coverage >= coverage.iloc[min(1, len(coverage) - 1)]]
    scores = cells[cells.index.get_level_values("learner").isin(frequent_learners)].unstack("learner")[
        frequent_learners
    ]
    shared_counts = scores.notna().cummin(axis=1).sum()
    if len(frequent_learners) < 2 or not shared_counts.iloc[1]:
        raise runs.database.connector.address.create_error(
            f"no two learners have '{name}' on the same dataset under the same evaluation; "
            "run more algorithms, or choose one --experiment"
        )
    learners = shared_counts.index[2 * shared_counts >= shared_counts.iloc[1]]
    complete_cells = scores[learners].dropna()
    candidates = runs.table.drop_duplicates(_CELL_KEYS).merge(complete_cells.index.to_frame(index=False))
    selected_runs = select_evaluations(candidates).sort_values("dataset_id")
    datasets = selected_runs.set_index("dataset_id", drop=False).rename_axis(index=None)
    index = pd.MultiIndex.from_frame(datasets[_CELL_KEYS])
    complete_scores, rank_scores, failure_rates = (
        means[column].unstack("learner").loc[index, learners].droplevel("evaluation_id") for column in means
    )
    if len(complete_scores) < len(complete_cells):
        notes.append(describe_selected_evaluations(datasets))
    if len(learners) < len(coverage):
        excluded_names = format_list(coverage.index.difference(learners), 5)
        notes.append(f"Left out, since they lack most of the others' datasets: {excluded_names}.")
    if unscored_learners := sorted(set(all_runs.table["learner"].unique()) - set(coverage.index)):
        notes.append(
            f"Left out, since they have no {name} that compares: {format_list(unscored_learners, 5)}."
        )
    if incomplete_count := runs.table["dataset_id"].nunique() - len(complete_scores):
        notes.append(
            f"Left out: {format_count(incomplete_count, 'dataset')} on which some learner has no {name}."
        )
    compared_runs = replace(
        runs, table=runs.table[runs.table["learner"].isin(learners)].merge(datasets[_CELL_KEYS])
    )
    notes = [*compared_runs.describe_imputation(name), *compared_runs.notes, *notes]
    return PerformanceMatrix(
        sign * complete_scores, sign * rank_scores, failure_rates, datasets, compared_runs, name, sign, notes
    )
