"""The report on an experiment database, with every study that applies to its runs."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import PurePosixPath

import pandas as pd

from datagen.errors import DatagenError
from datagen.expdb import Database, open_database
from datagen.expdb.address import DatabaseLocation
from datagen.reports import charts
from datagen.reports.factor_charts import plot_factors, plot_winners
from datagen.reports.findings import create_interaction_parts, describe_best, read_questions
from datagen.reports.page import MAX_TABLE_ROWS, Chart, Page, Part, create_key_value_table, create_table
from datagen.studies import compare, curves, diagnose, effect, mine, profile
from datagen.studies.performance_matrix import create_performance_matrix
from datagen.studies.run_table import RunTable, open_runs


def create_database_page(
    source: DatabaseLocation | Database | None,
    experiment: str | None = None,
    measure: str | None = None,
    where: str | None = None,
) -> Page:
    with (
        nullcontext(source) if isinstance(source, Database) else open_database(source) as database,
        open_runs(database, experiment, where) as runs,
    ):
        if measure:
            runs.select_measure(measure)
        table = runs.table
        overview = {
            "experiment": experiment,
            "filter": where,
            "finished runs": f"{(~table['is_failed']).sum():,}",
            "failed runs": f"{table['is_failed'].sum():,}" if table["is_failed"].any() else None,
            **{f"{name}s": f"{table[name].nunique():,}" for name in ("dataset", "problem", "learner")},
            "independent units": f"{table['unit'].nunique():,}",
            "evaluations": ", ".join(table["method"].unique()),
        }
        compute_ranks = cache(lambda: compare(runs, measure=measure))
        studies: dict[str, Callable[[], list[Part]]] = {
            "Answer": lambda: _create_answer_parts(runs, experiment, measure, compute_ranks),
            "Comparison": lambda: _create_comparison_parts(runs, measure, compute_ranks()),
            "Effects": lambda: _create_effect_parts(runs, measure),
            "Who wins where": lambda: _create_winner_parts(runs, measure),
            "Bias and variance": lambda: _create_study_parts(
                diagnose(runs, summarize=None), charts.plot_bias_variance
            ),
            "Learning curves": lambda: _create_curve_parts(runs),
            "Profiles": lambda: _create_study_parts(profile(runs), charts.plot_profile),
        }
        sections = {
            "Overview": [
                create_key_value_table(overview.items()),
                create_table(pd.DataFrame(database.get_status())),
            ]
        }
        return Page(
            experiment or PurePosixPath(database.connector.address.display_name).stem,
            "an experiment database",
            sections | {title: _run_study(study) for title, study in studies.items()},
        )


def _run_study(study: Callable[[], list[Part]]) -> list[Part]:
    try:
        return study()
    except DatagenError as error:
        return [f"Nothing to show: {error.diagnostics[0].message}."]


def _create_study_parts(
    table: pd.DataFrame, plot: Callable[[pd.DataFrame], Chart] | None = None
) -> list[Part]:
    return [*([plot(table)] if plot else []), create_table(table), *table.attrs["notes"]]


def _create_answer_parts(
    runs: RunTable, experiment: str | None, measure: str | None, compute_ranks: Callable[[], pd.DataFrame]
) -> list[Part]:
    parts = read_questions(runs, experiment)
    # The section of the comparison reports why there is none.
    with suppress(DatagenError):
        parts += describe_best(compute_ranks(), create_performance_matrix(runs, measure, None))
    return parts + _run_study(lambda: create_interaction_parts(runs, measure))


def _create_comparison_parts(runs: RunTable, measure: str | None, ranks: pd.DataFrame) -> list[Part]:
    pairs = compare(runs, measure=measure, pairs=True)
    return [charts.plot_critical_difference(ranks, pairs), *_create_study_parts(ranks)]


def _create_effect_parts(runs: RunTable, measure: str | None) -> list[Part]:
    parts = _create_study_parts(effect(None, runs, measure=measure), charts.plot_effects)
    return [plot_factors(runs, measure=measure), *parts]


def _create_winner_parts(runs: RunTable, measure: str | None) -> list[Part]:
    parts: list[Part] = []
    # Datasets that differ in fewer than two respects have no map.
    with suppress(DatagenError):
        parts.append(plot_winners(runs, measure=measure))
    return parts + _run_study(lambda: _create_study_parts(mine(runs, measure=measure)))


def _create_curve_parts(runs: RunTable) -> list[Part]:
    chart = charts.plot_curves(curves(runs, points=True))
    # Fits and crossing points are computed only for the datasets that the table can show.
    dataset_ids = runs.select_method("curve").table["dataset_id"].sort_values()
    last_id = dataset_ids.iloc[:MAX_TABLE_ROWS].max()
    parts = _create_study_parts(curves(runs.select_rows(runs.table["dataset_id"] <= last_id, "")))
    truncation_note = [
        f"{(dataset_ids > last_id).sum():,} more curves are left out; `datagen study curves` lists all."
    ]
    return [chart, *parts, *truncation_note * bool((dataset_ids > last_id).any())]
