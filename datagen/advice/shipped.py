"""Loads the meta-dataset that is installed with the package."""

import csv
import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from datagen.advice.candidates import Candidate, freeze_params
from datagen.advice.meta_dataset import MetaDataset, StepEffect
from datagen.table import Array

TABLES_DIRECTORY = Path(__file__).parent / "tables"


@cache
def load_shipped_meta_dataset(task: str, directory: Path = TABLES_DIRECTORY) -> MetaDataset:
    """Return the meta-dataset for `task` from the CSV tables in `directory`."""

    def read_rows(name: str) -> list[dict[str, str]]:
        with (directory / task / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    features, scores, gain_rows = read_rows("features"), read_rows("scores"), read_rows("gains")
    feature_names, headings = list(features[0])[1:], list(scores[0])[1:]
    datasets = np.array([row["dataset"] for row in features], object)
    changes = zip(
        gain_rows,
        _parse_numbers(read_rows("shifts"), feature_names),
        _parse_numbers(gain_rows, headings),
        strict=True,
    )
    return MetaDataset(
        task,
        datasets,
        np.isin(datasets, [row["dataset"] for row in read_rows("credit")]),
        tuple(feature_names),
        _parse_numbers(features, feature_names),
        tuple(map(_parse_candidate, headings)),
        _parse_numbers(scores, headings, "-inf"),
        _parse_numbers(read_rows("seconds"), headings),
        tuple(StepEffect(row["dataset"], row["step"], shifts, gains) for row, shifts, gains in changes),
    )


def _parse_numbers(rows: Sequence[Mapping[str, str]], names: Sequence[str], default: str = "nan") -> Array:
    return np.array([[float(row.get(name) or default) for name in names] for row in rows])


def _parse_candidate(heading: str) -> Candidate:
    algorithm, _, params = heading.partition(" ")
    return Candidate(algorithm, freeze_params(json.loads(params or "{}")))
