"""The shipped reference: the meta-features of 72 real classification datasets, each with its credit.

`python -m datagen.coverage.reference DIRECTORY` builds the table from the data files and their `SOURCES.tsv`.
"""

import csv
import io
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from datagen.coverage.points import Points, measure_datasets
from datagen.errors import DatagenError
from datagen.files import write_text
from datagen.metafeatures import DEFAULT_GROUPS, get_feature_names
from datagen.resolver.datasets import resolve_datasets

TABLE_PATH = Path(__file__).with_name("reference.csv")
DEFAULT_FEATURES = (
    *("log_rows", "log_attributes", "classes", "nominal_share", "binary_share", "missing_share"),
    *("mean_abs_skewness", "median_kurtosis", "mean_outlier_share", "mean_distinct_share"),
    *("mean_abs_correlation", "max_abs_correlation", "first_component_share", "components_95_share"),
    *("normalised_class_entropy", "majority_share", "mean_attribute_entropy"),
    *("mean_mutual_information", "max_mutual_information"),
    *("stump", "naive_bayes", "one_nn", "linear_discriminant", "nodes_per_row"),
)
"""All are unit-invariant, and each group of measures has about the same weight."""


def load_shipped_reference(features: Sequence[str]) -> Points:
    with TABLE_PATH.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for name in features:
        if name not in rows[0]:
            raise DatagenError(
                f"the shipped reference has no '{name}'; choose a mean or sd, or give --against DIRECTORY"
            )
    values = np.array([[float(row[name] or "nan") for name in features] for row in rows])
    return Points(tuple(row["dataset"] for row in rows), tuple(features), values)


def format_reference_table(directory: Path) -> str:
    features = list(
        dict.fromkeys([*DEFAULT_FEATURES, *get_feature_names([*DEFAULT_GROUPS, "complexity", "concept"])])
    )
    with (directory / "SOURCES.tsv").open(encoding="utf-8", newline="") as file:
        sources = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        credit = {Path(row["file"]).stem: row["credit"] for row in sources}
    points = measure_datasets(list(resolve_datasets(directory)), features)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["dataset", "credit", *features])
    for name, values in zip(points.names, points.values, strict=True):
        writer.writerow(
            [name, credit[name], *("" if np.isnan(value) else f"{value:.6g}" for value in values)]
        )
    return text.getvalue()


if __name__ == "__main__":
    write_text(TABLE_PATH, format_reference_table(Path(sys.argv[1])))
