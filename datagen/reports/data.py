"""The reports on one dataset, and on a suite or directory of datasets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datagen.coverage.points import Points, measure_datasets
from datagen.coverage.reference import DEFAULT_FEATURES
from datagen.formats.reading import ReadOptions, ResolvedTable, from_frame
from datagen.metafeatures import DEFAULT_GROUPS, describe_table
from datagen.reports.coverage import create_coverage_parts
from datagen.reports.distributions import MAX_PANELS, plot_histograms, select_attributes, summarize_columns
from datagen.reports.page import MAX_TABLE_ROWS, Page, Part, create_key_value_table, create_table
from datagen.reports.scatter import plot_target
from datagen.resolver.datasets import resolve_datasets
from datagen.streams import RandomStream
from datagen.suites.plan import SuitePlan
from datagen.table import Column


def create_data_page(resolved: ResolvedTable, attributes: Sequence[str] | None, against: object) -> Page:
    table = resolved.table
    description = describe_table(table, DEFAULT_FEATURES, groups=DEFAULT_GROUPS)
    feature_values = np.array([[description.values[name] for name in DEFAULT_FEATURES]], float)
    columns = {column.name: column for column in table.columns}
    inputs = [name for name in columns if name != table.target]
    plotted_names = select_attributes([*([table.target] if table.target else []), *inputs], attributes)
    features = pd.DataFrame({"feature": list(description.values), "value": list(description.values.values())})
    features["reason if null"] = features["feature"].map(description.reasons)
    overview = {"rows": f"{table.row_count:,}", "columns": f"{len(columns):,}", "target": table.target}
    attribute_table = create_table(summarize_columns(table.columns[:MAX_TABLE_ROWS]))
    return Page(
        table.name,
        "a dataset",
        {
            "Overview": [
                create_key_value_table([*overview.items(), ("task", description.task)]),
                f"Learning problem: {resolved.problem.format_summary()}.",
            ],
            "Distributions": [
                *plot_histograms(
                    "distributions",
                    "The attributes.",
                    [columns[name] for name in plotted_names],
                    len(columns),
                ),
                *plot_target(table, inputs),
            ],
            "Attributes": [
                replace(attribute_table, omitted_row_count=len(columns) - len(attribute_table.rows))
            ],
            "Meta-features": [create_table(features)],
            "Coverage": create_coverage_parts(
                Points((table.name,), DEFAULT_FEATURES, feature_values), against
            ),
        },
    )


_MAX_DATASETS = 500


def create_collection_page(
    source: SuitePlan | Path,
    against: object,
    jobs: int | None,
    read_options: ReadOptions,
    color: str | None = None,
) -> Page:
    datasets: Any = source if isinstance(source, SuitePlan) else list(resolve_datasets(source))
    selected = [
        datasets[index]
        for index in np.sort(RandomStream("report").draw_permutation(len(datasets))[:_MAX_DATASETS]).tolist()
    ]
    points = measure_datasets(selected, DEFAULT_FEATURES, jobs, options=read_options)
    features = [Column(name, values) for name, values in zip(points.features, points.values.T, strict=True)]
    overview: dict[str, object] = {"datasets": f"{len(datasets):,}"}
    parameter_parts: list[Part] = []
    table = points.to_pandas().reset_index()
    if isinstance(source, SuitePlan):
        overview |= {"design": source.method, "replicates": source.replicates, "seed": source.seed}
        params = pd.DataFrame([cell.params for cell in selected])
        table = pd.concat(
            [table[["dataset"]], params.add_prefix("data."), table[list(points.features)]], axis=1
        )
        parameter_parts = _plot_parameters(params)
    sample_note = [f"This report uses a random sample of {len(selected)} datasets."] * (
        len(selected) < len(datasets)
    )
    overview_parts: list[Part] = [create_key_value_table(overview.items()), *sample_note]
    return Page(
        source.name if isinstance(source, SuitePlan) else source.resolve().name,
        "a suite" if isinstance(source, SuitePlan) else "a directory of datasets",
        {
            "Overview": overview_parts,
            "Parameters": parameter_parts,
            "Coverage": create_coverage_parts(points, against, color),
            "Meta-features": [
                *plot_histograms(
                    "meta-features", "Meta-features over the datasets.", features, len(features)
                ),
                create_table(
                    summarize_columns(features).drop(columns="type").rename(columns={"attribute": "feature"})
                ),
            ],
            "Datasets": [create_table(table)],
            "Learning problems": [create_key_value_table(points.decisions)] if points.decisions else [],
        },
    )


def _plot_parameters(params: pd.DataFrame) -> list[Part]:
    if params.empty:
        return []
    text_columns = params.select_dtypes(exclude="number").columns
    columns = from_frame(params.astype(dict.fromkeys(text_columns, str))).columns
    return plot_histograms("parameters", "The suite's parameters.", columns[:MAX_PANELS], len(columns))
