"""Read a scenario of ASlib, the Algorithm Selection Library, as finished runs."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from datagen.errors import DatagenError, SourceLocation, add_location, truncate_text
from datagen.expdb import records, schema
from datagen.expdb.measures import SCORE_ALIASES, parse_measure_definitions
from datagen.expdb.records import DatasetRecord, RunRecord, SetupRecord
from datagen.formats.reading import read_table
from datagen.runs import (
    CRASHED,
    DONE,
    FAILED,
    SKIPPED,
    TIMEOUT,
    DatasetDescription,
    Measure,
    Outcome,
    compute_key,
)
from datagen.table import Column

_STATUSES = {
    "ok": DONE,
    "timeout": TIMEOUT,
    "memout": CRASHED,
    "crash": CRASHED,
    "not_applicable": SKIPPED,
}
_KEY_COLUMNS = ("instance_id", "repetition")
Row = dict[str, Any]


@dataclass(frozen=True)
class Scenario:
    """An ASlib scenario as records. `description` is the text of its `description.txt`."""

    name: str
    description: str
    datasets: list[tuple[DatasetRecord, DatasetDescription]]
    results: list[tuple[RunRecord, Outcome]]


def read_scenario(directory: Path) -> Scenario:
    """Return the ASlib scenario in `directory`; raise `DatagenError` if a file is missing or invalid."""
    text, description = _read_description(directory / "description.txt")
    scenario = str(description["scenario_id"])
    runs_path = directory / "algorithm_runs.arff"
    rows = _read_rows(runs_path, "algorithm", "runstatus")
    # The hash makes a scenario that is imported again with other values a new evaluation.
    options = {"scenario": scenario, "sha256": hashlib.sha256(runs_path.read_bytes()).hexdigest()}
    with add_location(SourceLocation(str(directory / "description.txt"))):
        definitions = parse_measure_definitions(description)
    evaluation = records.EvaluationRecord(
        compute_key("aslib", options), "aslib", options | {"directory": str(directory.resolve())}, definitions
    )
    fold_rows = _read_rows(directory / "cv.arff", "fold") if (directory / "cv.arff").exists() else []
    folds = {row["instance_id"]: {"cv_fold": row["fold"]} for row in fold_rows if row["repetition"] == 1}
    datasets = {
        name: DatasetRecord(
            compute_key("aslib", scenario, name), name, "aslib", suite=scenario, params=folds.get(name, {})
        )
        for name in dict.fromkeys(row["instance_id"] for row in rows)
    }
    setups = {
        name: _create_setup(scenario, name, description)
        for name in dict.fromkeys(row["algorithm"] for row in rows)
    }
    results = {}
    for row in rows:
        components = (
            datasets[row["instance_id"]],
            setups[row["algorithm"]],
            records.NO_PREPROCESSING,
            evaluation,
        )
        run = RunRecord(*components, seed=int(row["repetition"]), portable=False)
        if run.key in results:
            message = (
                f"{row['algorithm']} is listed twice for {row['instance_id']}; give each its own repetition"
            )
            raise DatagenError(message, SourceLocation(str(runs_path)))
        results[run.key] = run, _create_outcome(row, runs_path)
    features = _read_features(directory / "feature_values.arff")
    descriptions = [
        (record, DatasetDescription(metafeatures=features[name])) for name, record in datasets.items()
    ]
    return Scenario(scenario, text, descriptions, list(results.values()))


def _read_description(path: Path) -> tuple[str, dict[str, Any]]:
    """Return the text of the `description.txt` at `path`, and its parsed content."""
    try:
        text = path.read_text("utf-8")
        description = yaml.safe_load(text)
    except OSError as error:
        raise DatagenError(
            f"an ASlib scenario needs this file: {error.strerror}", SourceLocation(str(path))
        ) from error
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise DatagenError(
            f"this is not YAML: {' '.join(str(error).split())}", SourceLocation(str(path))
        ) from error
    if not isinstance(description, dict) or "scenario_id" not in description:
        raise DatagenError("an ASlib description needs a scenario_id; add one", SourceLocation(str(path)))
    return text, description


def _read_rows(path: Path, *required_columns: str) -> list[Row]:
    """Return the rows of the ARFF file `path`; the key columns and `required_columns` must be complete."""
    columns = {column.name: column for column in read_table(path, False).columns}
    for name in (*_KEY_COLUMNS, *required_columns):
        if name not in columns or columns[name].missing_mask.any():
            raise DatagenError(
                f"ASlib needs a value of '{name}' in every row of this file", SourceLocation(str(path))
            )
    if columns["repetition"].labels is not None:
        raise DatagenError("'repetition' must be numeric", SourceLocation(str(path)))
    cells = [_decode_column(column, name in ("instance_id", "algorithm")) for name, column in columns.items()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _decode_column(column: Column, as_text: bool) -> list[Any]:
    if column.labels is not None:
        labels = (*column.labels, None)
        return [labels[code] for code in column.values.tolist()]
    numbers = [None if number != number else number for number in column.values.tolist()]
    return [repr(number).removesuffix(".0") for number in numbers] if as_text else numbers


def _create_setup(scenario: str, name: str, description: dict[str, Any]) -> SetupRecord:
    metainfo = description.get("metainfo_algorithms")
    metainfo_by_name = (
        {str(key): entry for key, entry in metainfo.items()} if isinstance(metainfo, dict) else {}
    )
    info = metainfo_by_name[name] if isinstance(metainfo_by_name.get(name), dict) else {}
    algorithm = records.AlgorithmRecord(
        compute_key("aslib", scenario, name), name, str(info.get("version", ""))
    )
    settings = {"configuration": str(info["configuration"])} if info.get("configuration") else {}
    return SetupRecord(algorithm.key, algorithm, settings)


def _create_outcome(row: Row, path: Path) -> Outcome:
    status = _STATUSES.get(row["runstatus"], FAILED)
    scores, measures = {}, []
    for name, value in row.items():
        if name in (*_KEY_COLUMNS, "algorithm", "runstatus") or value is None:
            continue
        if isinstance(value, str):
            raise DatagenError(
                f"the measure '{name}' must be numeric, not '{truncate_text(value)}'",
                SourceLocation(str(path)),
            )
        if status == DONE and (score_name := SCORE_ALIASES.get(name, name)) in schema.SCORES:
            scores[score_name] = value
        else:
            measures.append(Measure(name, value))
    error = None if status == DONE else row["runstatus"]
    return Outcome(status, error, scores=scores, measures=tuple(measures))


def _read_features(path: Path) -> dict[str, dict[str, float | None]]:
    """Return each instance's features, averaged over its repetitions."""
    repetitions = defaultdict(list)
    for row in _read_rows(path):
        repetitions[row["instance_id"]].append(row)
    features: dict[str, dict[str, float | None]] = defaultdict(dict)
    for instance, rows in repetitions.items():
        for name in (name for name in rows[0] if name not in _KEY_COLUMNS):
            values = [row[name] for row in rows if isinstance(row[name], float)]
            features[instance][name] = fmean(values) if values else None
    return features
