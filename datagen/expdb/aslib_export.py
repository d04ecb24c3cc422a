"""Write one measure as a scenario of ASlib, the Algorithm Selection Library."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from sqlalchemy import Connection, Row, select, text

from datagen.errors import DatagenError, SourceLocation, format_suggestion
from datagen.expdb import schema
from datagen.expdb.measures import (
    RUNTIME,
    SCORE_ALIASES,
    SOLUTION_QUALITY,
    Definitions,
    MeasureDefinition,
    get_builtin_scale,
    read_measure_definitions,
)
from datagen.expdb.selection import build_results_query, create_column
from datagen.expdb.units import read_dataset_groups
from datagen.files import stage_files
from datagen.formats.writing.arff import ArffWriter
from datagen.ownership import add_signature, check_output
from datagen.runs import CRASHED, DONE, FAILED, TIMEOUT
from datagen.streams import RandomStream
from datagen.table import Column, Table

_ASLIB_STATUSES = ("ok", "timeout", "memout", "not_applicable", "crash", "other")
_FAILURE_STATUSES = {TIMEOUT: "timeout", CRASHED: "crash", FAILED: "crash"}
_FILE_NAMES = (
    "readme.txt",
    "description.txt",
    "algorithm_runs.arff",
    "feature_values.arff",
    "feature_runstatus.arff",
    "cv.arff",
)
_MAX_FOLD_COUNT = 10
_README = "Exported from a datagen experiment database.\n"
_ResultRow = Row[Any]


def export_scenario(
    connection: Connection,
    directory: Path,
    measure: str | None,
    experiment_ids: list[int] | None,
    inputs: Collection[str],
    force: bool,
) -> None:
    """Write `measure` for `experiment_ids` as a scenario in `directory`, overwriting none of `inputs`."""
    if directory.is_file():
        raise DatagenError(
            "an ASlib scenario is a directory, and this is a file", SourceLocation(str(directory))
        )
    for name in _FILE_NAMES:
        check_output(directory / name, inputs=inputs, derived=True, force=force)
    all_runs = connection.execute(text(build_results_query(experiment_ids))).all()
    definitions = read_measure_definitions(connection)
    measure, values = _select_measure(connection, all_runs, measure, definitions)
    # A failed run is a result, even if its algorithm or its dataset has no successful one.
    contexts = {(run.evaluation_id, run.task) for run in all_runs if run.run_id in values}
    results = [
        run
        for run in all_runs
        if run.run_id in values
        or (run.status in _FAILURE_STATUSES and (run.evaluation_id, run.task) in contexts)
    ]
    datasets = {run.dataset_id: run.dataset for run in results}
    algorithm_names = _name_algorithms(
        connection, [run for run in all_runs if run.dataset_id in datasets], results
    )
    cells: dict[tuple[str, str], list[tuple[float | None, str]]] = defaultdict(list)
    for run in all_runs:
        if run.run_id in algorithm_names:
            cells[run.dataset, algorithm_names[run.run_id]].append(
                (values.get(run.run_id), _get_run_status(run))
            )
    algorithms = {algorithm_names[run.run_id]: run for run in results}
    # ASlib requires every algorithm on every instance.
    rows = [
        (dataset, repetition, algorithm, *cell)
        for dataset, algorithm in product(datasets.values(), algorithms)
        for repetition, cell in enumerate(cells.get((dataset, algorithm), [(None, "not_applicable")]), 1)
    ]
    features = _read_features(connection, datasets)
    instances = {"instance_id": list(datasets.values()), "repetition": [1] * len(datasets)}
    feature_statuses = [
        "ok" if any(column[index] is not None for column in features.values()) else "other"
        for index in range(len(datasets))
    ]
    header = ("instance_id", "repetition", "algorithm", measure, "runstatus")
    definition = _define_measure(connection, measure, results, definitions)
    contents = (
        _README.encode(),
        _format_description(directory.resolve().name, measure, definition, algorithms, features).encode(),
        _encode_arff("algorithm_runs", dict(zip(header, zip(*rows, strict=True), strict=True)), "runstatus"),
        _encode_arff("feature_values", instances | features),
        _encode_arff("feature_runstatus", instances | {"ALL": feature_statuses}, "ALL"),
        _encode_arff("cv", instances | {"fold": _assign_folds(connection, datasets)}),
    )
    with stage_files() as staging_area:
        for name, content in zip(_FILE_NAMES, contents, strict=True):
            with staging_area.open(directory / name) as file:
                file.write(add_signature(content, Path(name).suffix))


def _get_run_status(run: _ResultRow) -> str:
    if run.method == "aslib" and run.error in _ASLIB_STATUSES:
        return str(run.error)
    return "ok" if run.status == DONE else _FAILURE_STATUSES.get(run.status, "not_applicable")


def _select_measure(
    connection: Connection, runs: Sequence[_ResultRow], measure: str | None, definitions: Definitions
) -> tuple[str, dict[int, float]]:
    """Return the measure, by default the first that the runs have, and its value by run id."""
    values: dict[str, dict[int, float]] = defaultdict(dict)
    run_ids, table = {run.run_id for run in runs}, schema.measures
    query = select(table.c.name, table.c.run_id, table.c.value).where(table.c.train_rows.is_(None))
    for name, run_id, value in connection.execute(query):
        if run_id in run_ids and value is not None:
            values[SCORE_ALIASES.get(name, name)][run_id] = value
    evaluation_ids = dict.fromkeys(run.evaluation_id for run in runs)
    declared_names = [name for evaluation_id in evaluation_ids for name in definitions.get(evaluation_id, ())]
    default_names = ["accuracy", "r2", "bcubed_f", *declared_names, *values]
    for name in [SCORE_ALIASES.get(measure, measure)] if measure else default_names:
        scores = {run.run_id: getattr(run, name) for run in runs} if name in schema.SCORES else {}
        scores = {run_id: score for run_id, score in scores.items() if score is not None}
        if scores or name in values:
            return name, values.get(name, {}) | scores
    measure = measure or "accuracy"
    fix = (
        "choose another --measure"
        if measure in schema.SCORES
        else format_suggestion(measure, [*schema.SCORES, *values])
    )
    raise DatagenError(f"no finished run has the measure '{measure}'; {fix}")


def _define_measure(
    connection: Connection, measure: str, runs: Sequence[_ResultRow], definitions: Definitions
) -> MeasureDefinition:
    """Return the definition that `runs` share. A cutoff on which they differ is undeclared."""
    default = MeasureDefinition(
        bool(get_builtin_scale(measure).maximize), RUNTIME if measure.endswith("time") else SOLUTION_QUALITY
    )
    query = select(schema.runs.c.id, schema.runs.c.timeout)
    timeouts = {run_id: timeout for run_id, timeout in connection.execute(query)}  # noqa: C416
    run_definitions = {
        definitions.get(run.evaluation_id, {}).get(measure)
        or replace(default, cutoff_time=timeouts[run.run_id])
        for run in runs
    }
    directions = {
        default.maximize if definition.maximize is None else definition.maximize
        for definition in run_definitions
    }
    types = {definition.type or default.type for definition in run_definitions}
    if len(directions) > 1 or len(types) > 1:
        raise DatagenError(
            f"the experiments differ in the direction or type of '{measure}'; select one with --experiment"
        )
    cutoffs = (
        {definition.cutoff_time for definition in run_definitions},
        {definition.cutoff_memory for definition in run_definitions},
    )
    return MeasureDefinition(
        directions.pop(), types.pop(), *(values.pop() if len(values) == 1 else None for values in cutoffs)
    )


def _name_algorithms(
    connection: Connection, runs: Sequence[_ResultRow], scored_runs: Sequence[_ResultRow]
) -> dict[int, str]:
    """Return algorithm names by run id. Runs with one name on one dataset differ only in their seed."""
    memberships = schema.experiment_runs
    query = select(memberships.c.run_id, memberships.c.label).where(memberships.c.label.contains("${"))
    data_dependent_labels = {run_id: label for run_id, label in connection.execute(query)}  # noqa: C416

    def format_name(run: _ResultRow) -> str:
        settings = data_dependent_labels.get(run.run_id, run.settings)
        chain = "" if run.preprocess == "none" else f"{run.preprocess};"
        return f"{chain}{run.algorithm}({settings})" if settings else f"{chain}{run.algorithm}"

    # An imported scenario or an experiment may differ from another only in version or evaluation.
    variants: dict[str, dict[tuple[Any, ...], int]] = defaultdict(dict)
    for run in scored_runs:
        numbers = variants[format_name(run)]
        numbers.setdefault((run.algorithm_id, run.evaluation_id), len(numbers) + 1)
    names = {}
    for run in runs:
        numbers = variants[name := format_name(run)]
        if number := numbers.get((run.algorithm_id, run.evaluation_id)):
            names[run.run_id] = name if len(numbers) == 1 else f"{name}#{number}"
    return names


def _read_features(connection: Connection, datasets: Mapping[int, str]) -> dict[str, Sequence[Any]]:
    """Return each meta-feature's values in the order of `datasets`, with None for a missing one."""
    values: dict[str, dict[int, float]] = defaultdict(dict)
    for dataset_id, name, value in connection.execute(select(schema.metafeatures)):
        if dataset_id in datasets and value is not None:
            values[name][dataset_id] = value
    return {name: [values[name].get(dataset_id) for dataset_id in datasets] for name in sorted(values)}


def _assign_folds(connection: Connection, datasets: Mapping[int, str]) -> list[int]:
    """Return each dataset's fold: the imported one, or else one of up to ten, grouped by unit."""
    table = schema.dataset_params
    query = select(table.c.dataset_id, table.c.value).where(table.c.name == "cv_fold", table.c.value > 0)
    imported_folds = {dataset_id: int(fold) for dataset_id, fold in connection.execute(query)}
    if imported_folds.keys() >= datasets.keys():
        return [imported_folds[dataset_id] for dataset_id in datasets]
    groups = read_dataset_groups(connection, datasets)
    units = dict.fromkeys(groups[dataset_id].unit for dataset_id in datasets)
    ranks = dict(zip(units, RandomStream("aslib folds").draw_permutation(len(units)).tolist(), strict=True))
    return [ranks[groups[dataset_id].unit] % _MAX_FOLD_COUNT + 1 for dataset_id in datasets]


def _format_cutoff(cutoff: float | None) -> float | str:
    if cutoff is None:
        return "?"
    return int(cutoff) if cutoff == int(cutoff) else cutoff


def _format_description(
    name: str,
    measure: str,
    definition: MeasureDefinition,
    algorithms: Mapping[str, _ResultRow],
    features: Mapping[str, Any],
) -> str:
    """Return the text of the scenario's `description.txt`."""
    description = {
        "scenario_id": name,
        "performance_measures": [measure],
        "maximize": [definition.maximize],
        "performance_type": [definition.type],
        "algorithm_cutoff_time": _format_cutoff(definition.cutoff_time),
        "algorithm_cutoff_memory": _format_cutoff(definition.cutoff_memory),
        **dict.fromkeys(("features_cutoff_time", "features_cutoff_memory"), "?"),
        "metainfo_algorithms": {
            label: {"configuration": run.settings, "deterministic": False, "version": run.version}
            for label, run in algorithms.items()
        },
        "features_deterministic": list(features),
        "features_stochastic": None,
        "number_of_feature_steps": 1,
        "feature_steps": {"ALL": {"provides": list(features)}},
        "default_steps": ["ALL"],
    }
    return yaml.safe_dump(description, sort_keys=False, allow_unicode=True)


class _AslibArffWriter(ArffWriter):
    """An ARFF writer that declares the identifier columns as strings, as ASlib requires."""

    def format_header(self, schema: Table) -> str:
        lines = super().format_header(schema).split("\n")
        for name in ("instance_id", "algorithm"):
            lines = [
                f"@attribute {name} string" if line.startswith(f"@attribute {name} ") else line
                for line in lines
            ]
        return "\n".join(lines)


def _encode_arff(
    relation: str, cells: Mapping[str, Sequence[Any]], status_column: str | None = None
) -> bytes:
    columns = (
        Column(name, np.array(list(map(_ASLIB_STATUSES.index, values))), _ASLIB_STATUSES)
        if name == status_column
        else create_column(name, values)
        for name, values in cells.items()
    )
    table, buffer = Table(tuple(columns), relation), BytesIO()
    writer = _AslibArffWriter(table, table.row_count)
    writer.write([writer.encode(table)], buffer.write)
    return buffer.getvalue()
