"""Conversion of dataset sources to database records, and of records to loaded datasets."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from datagen.builder.index import find_suite_membership
from datagen.engine.loading import load_expanded
from datagen.errors import DatagenError, Diagnostics, SourceLocation
from datagen.expdb.records import DatasetRecord
from datagen.experiments.dataset import (
    DatasetInfo,
    LoadedDataset,
    UnavailableError,
    generate_dataset,
    read_manifest_truth,
)
from datagen.experiments.design_matrix import compute_content_hash, create_design_matrix
from datagen.experiments.sources import DataSource, SpecSource
from datagen.formats.manifest import read_manifest
from datagen.formats.reading import LearningProblem, ReadOptions, apply_problem, load_table
from datagen.ownership import is_unchanged
from datagen.parallel.processes import map_in_processes
from datagen.plugins import find_changed_plugins, find_used_plugins
from datagen.runs import CLASSIFICATION, REGRESSION, compute_key
from datagen.spec.literals import parse_scalar
from datagen.table import Table

Progress = Callable[[int, int], None]
MAX_DIAGNOSTICS = 20
"""Limits the repetition of an error that every dataset of a suite has."""
_STORED_READ_OPTIONS = ("nominal", "decimal", "encoding", "header", "ignore")


@dataclass(frozen=True, eq=False)
class PlannedDataset:
    record: DatasetRecord
    location: SourceLocation | None = None
    table: Table | None = None
    """The rows of in-memory data, which cannot be loaded from `record`."""


def create_dataset_record(dataset: LoadedDataset) -> DatasetRecord:
    """Return the record of a loaded file or DataFrame."""
    assert dataset.problem
    info, digest = dataset.info, compute_content_hash(dataset.matrix)
    options = {name: getattr(dataset.read_options, name) for name in _STORED_READ_OPTIONS}
    record = DatasetRecord(
        compute_key(dataset.table.name, digest),
        dataset.table.name,
        "file" if dataset.path else "memory",
        task=info.task,
        target=dataset.table.target,
        classes=info.class_count,
        rows=info.row_count,
        attributes=info.attribute_count,
        content_hash=digest,
        path=str(dataset.path.resolve()) if dataset.path else None,
        reading={name: value for name, value in options.items() if value not in (None, ())},
        problem=dataset.problem.to_dict(),
        truth=read_manifest_truth(dataset.path, dataset.matrix) if dataset.path else None,
    )
    if dataset.path is None:
        return record
    column_names = {*(column.name for column in dataset.table.columns), *dataset.problem.ignored}
    return _add_provenance(record, dataset.path, column_names)


def _add_provenance(record: DatasetRecord, path: Path, column_names: set[str]) -> DatasetRecord:
    """Add the manifest's seed, parameters and suite, so that studies treat a built suite as its spec."""
    manifest = read_manifest(path)
    if not manifest or column_names != set(manifest.labels):
        return record
    # An edited file still shares its random numbers with the other files of its seed.
    record = replace(record, seed=str(manifest.seed), sample=manifest.sample)
    if not is_unchanged(path, manifest.sha256):
        return record
    if suite := find_suite_membership(path, manifest):
        record = replace(record, suite=suite.name, template=suite.template, replicate=suite.replicate)
    return replace(record, params=manifest.params)


def _create_generated_record(source: SpecSource) -> DatasetRecord:
    spec = source.compile_spec()
    assert spec.target
    schema, row_count = spec.model.schema, spec.resolve_row_count(source.row_count)
    labels = schema.get_column(spec.target).labels
    params = {name: parse_scalar(text) for name, text in spec.params.items()}
    plugins = find_used_plugins(spec.expanded)
    return DatasetRecord(
        compute_key(spec.expanded, row_count, source.sample, params, spec.variant, *filter(None, [plugins])),
        spec.name + source.name_suffix,
        "spec",
        task=CLASSIFICATION if labels else REGRESSION,
        target=spec.target,
        classes=len(labels) if labels else None,
        rows=row_count,
        attributes=len(schema.columns) - 1,
        path=source.path,
        reading={"plugins": plugins} if plugins else None,
        spec=spec.expanded,
        seed=str(spec.seed),
        sample=source.sample,
        suite=source.suite,
        template=source.template,
        replicate=source.replicate,
        params=params,
    )


def get_dataset_info(record: DatasetRecord) -> DatasetInfo:
    load = partial(load_queued_dataset, record) if record.path or record.spec else None
    return DatasetInfo(
        record.task or "", record.rows or 0, record.attributes or 0, record.classes, record.spec, load
    )


def check_plugin_versions(versions: Mapping[str, str]) -> None:
    """Raise `UnavailableError` unless this process has the plugin `versions`, by label, that were queued."""
    if labels := find_changed_plugins(versions):
        raise UnavailableError(
            f"the plugin {labels[0]} is absent or has changed since the run was queued; "
            "install it or pass --plugin FILE.py, and run the experiment again"
        )


def load_queued_dataset(record: DatasetRecord, pickled_table: bytes | None = None) -> LoadedDataset:
    """Load a queued dataset, or raise `UnavailableError` if its file is absent or has changed."""
    if record.spec is not None:
        check_plugin_versions((record.reading or {}).get("plugins", {}))
        return generate_dataset(load_expanded(record.spec), record.rows, record.sample or 0)
    options = ReadOptions(record.target, **(record.reading or {}))
    # A record without a problem is of format 1, which ignored no column.
    problem = LearningProblem(**(record.problem or {"target": record.target, "task": record.task}))
    if pickled_table is not None:
        table = pickle.loads(pickled_table)
        return LoadedDataset(table, create_design_matrix(table), read_options=options, problem=problem)
    if record.path is None:
        raise UnavailableError(f"the rows of {record.name} are not in the database")
    try:
        table = apply_problem(load_table(record.path, options), problem)
        matrix = create_design_matrix(table)
    except DatagenError as error:
        raise UnavailableError(str(error)) from error
    if compute_content_hash(matrix) != record.content_hash:
        raise UnavailableError("this file has changed since the run was queued", SourceLocation(record.path))
    return LoadedDataset(table, matrix, path=Path(record.path), read_options=options, problem=problem)


def plan_datasets(sources: Sequence[DataSource], jobs: int, progress: Progress) -> list[PlannedDataset]:
    """Read every file and compile every spec, so that all their errors are reported before any run starts."""
    diagnostics, datasets = Diagnostics(), {}
    results = map_in_processes(_plan_dataset, enumerate(sources), len(sources), jobs, _report_crash)
    for done_count, (index, result) in enumerate(results, 1):
        if isinstance(result, PlannedDataset):
            datasets[index] = result
        else:
            diagnostics.entries |= result.entries
        if len(diagnostics.entries) >= MAX_DIAGNOSTICS:
            break
        progress(done_count, len(sources))
    diagnostics.raise_if_any()
    return [datasets[index] for index in range(len(sources))]


def _plan_dataset(indexed_source: tuple[int, DataSource]) -> tuple[int, PlannedDataset | Diagnostics]:
    (index, source), diagnostics = indexed_source, Diagnostics()
    with diagnostics.collect(source.location):
        if isinstance(source, SpecSource):
            return index, PlannedDataset(_create_generated_record(source), source.location)
        dataset = source.load()
        table = None if dataset.path else dataset.table
        return index, PlannedDataset(create_dataset_record(dataset), source.location, table)
    return index, diagnostics


def _report_crash(indexed_source: tuple[int, DataSource]) -> tuple[int, PlannedDataset | Diagnostics]:
    (index, source), diagnostics = indexed_source, Diagnostics()
    diagnostics.add("the process that read this data died; it may have run out of memory", source.location)
    return index, diagnostics
