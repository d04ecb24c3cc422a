"""A suite as one HDF5 file, in the layout of the prior dumps of nanoTabPFN and TFM-Playground."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

import datagen
from datagen.builder.options import BuildOptions
from datagen.builder.result import BuildResult, Progress
from datagen.builder.streaming import map_cells, sample_cell
from datagen.errors import DatagenError, JobError, SourceLocation, format_install_hint
from datagen.files import open_anonymous
from datagen.ownership import check_output
from datagen.suites.cells import CellPlan
from datagen.suites.failures import CellFailure, combine_failures
from datagen.suites.plan import SuitePlan
from datagen.table import Array

_MAX_BATCH_SIZE = 128
_MAX_BATCH_CELLS = 2**21
_MAX_CHUNK_SHAPE = (1024, 32)
_VECTOR_CHUNK_SIZE = 4096
_MAX_REPORTED_FAILURES = 100
_MIN_ROWS = 2


@dataclass(frozen=True)
class _Record:
    """One dataset, as it is stored."""

    name: str
    tables: dict[str, Array]
    """The arrays whose first axis is the row, by HDF5 name."""
    class_count: int
    """0 in regression."""

    @property
    def row_count(self) -> int:
        return len(self.tables["X"])

    @property
    def problem_type(self) -> str:
        return "classification" if self.class_count else "regression"


def dump_suite(
    suite: SuitePlan, path: Path, options: BuildOptions, progress: Progress | None = None
) -> BuildResult:
    """Write the datasets of `suite` to `path`. A failed dataset is left out, and reported."""
    try:
        import h5py
    except ImportError:
        raise DatagenError(format_install_hint("an HDF5 file needs h5py", "h5py")) from None
    for name in ("format", "prune", "scheduler"):
        if getattr(options, name):
            raise DatagenError(f"--{name} does not apply to an HDF5 file; omit it", SourceLocation(str(path)))
    if options.rows is not None:
        suite.check_rows_override(options.rows)
    if not (cell_count := options.parsed_shard.count_cells(len(suite))):
        raise DatagenError(f"shard {options.shard} has none of the {len(suite):,} datasets; use fewer shards")
    if path.is_file():
        check_output(path, inputs=suite.input_files, force=options.force)
    failures: list[CellFailure] = []

    def iter_records() -> Iterator[tuple[int, _Record]]:
        for position, result in enumerate(map_cells(partial(_create_record, options), suite, options)):
            if not isinstance(result, CellFailure):
                yield options.parsed_shard.get_cell_index(position), result
            elif len(failures) < _MAX_REPORTED_FAILURES:
                failures.append(result)
            if len(failures) == position + 1 == min(cell_count, _MAX_REPORTED_FAILURES):
                raise combine_failures(DatagenError, failures, f"the first {len(failures)} datasets failed")
            if progress:
                progress(position + 1, cell_count)

    with open_anonymous(path) as stream, h5py.File(stream, "w") as file:
        writer = _DumpWriter(file)
        for batch in _split_batches(iter_records()):
            writer.append(batch)
        writer.write_summary(options.context_rows)
        file.attrs.update(
            datagen=datagen.__version__, suite=suite.name, seed=str(suite.seed), sample=str(options.sample)
        )
        shape = " x ".join(f"{length:,}" for length in file["X"].shape[1:])
    summary, error = f"{path}: {writer.record_count:,} datasets of up to {shape}", None
    if failures:
        message = f"{cell_count - writer.record_count:,} of {cell_count:,} datasets failed, and are left out"
        error = combine_failures(JobError, failures, message)
    return BuildResult(path, summary, tuple(writer.iter_notes()), error)


def _create_record(options: BuildOptions, cell: CellPlan) -> _Record:
    arrays = sample_cell(options, cell)
    location = cell.template.node.location
    if arrays.y is None:
        raise DatagenError("an HDF5 file needs a target; add a <concept>, or set target", location)
    y = arrays.y.astype(np.float32)
    if arrays.class_names:
        y[y < 0] = np.nan
    truth = {"probabilities": arrays.probabilities, "mean": arrays.mean, "stddev": arrays.stddev}
    tables = {"X": arrays.X, "y": y} | {name: values for name, values in truth.items() if values is not None}
    if not options.keep_missing:
        if (is_unlabelled := np.isnan(y)).any():
            tables = {name: values[~is_unlabelled] for name, values in tables.items()}
        _impute_missing(tables["X"], arrays.is_nominal)
    min_row_count = options.context_rows + 1 if options.context_rows else _MIN_ROWS
    if (row_count := len(tables["X"])) < min_row_count:
        raise DatagenError(
            f"rows={row_count} is too few for {min_row_count - 1} context rows and a query row; "
            "raise rows, or lower --context-rows",
            location,
        )
    return _Record(arrays.name, tables, len(arrays.class_names or ()))


def _impute_missing(features: Array, is_nominal: Array) -> None:
    """Replace each NaN in place by its column's mean, or mode if it is nominal, or 0 if all are missing."""
    is_missing = np.isnan(features)
    for index in np.flatnonzero(is_missing.any(axis=0)):
        observed = features[~is_missing[:, index], index]
        if not len(observed):
            fill_value = 0.0
        elif is_nominal[index]:
            fill_value = float(np.bincount(observed.astype(np.intp)).argmax())
        else:
            fill_value = observed.mean(dtype=np.float64)
        features[is_missing[:, index], index] = fill_value


def _split_batches(records: Iterable[tuple[int, _Record]]) -> Iterator[list[tuple[int, _Record]]]:
    batch, cell_count = [], 0
    for index, record in records:
        batch.append((index, record))
        cell_count += record.tables["X"].size
        if len(batch) == _MAX_BATCH_SIZE or cell_count > _MAX_BATCH_CELLS:
            yield batch
            batch, cell_count = [], 0
    if batch:
        yield batch


@dataclass
class _DumpWriter:
    """Appends records to HDF5 datasets that grow along every axis, and read as 0 where unwritten."""

    file: Any
    record_count: int = 0
    problem_type: str | None = None
    max_class_count: int = 0
    row_counts: set[int] = field(default_factory=set)
    unknown_truth_count: int = 0

    def append(self, batch: Sequence[tuple[int, _Record]]) -> None:
        records = [record for _, record in batch]
        self.problem_type = self.problem_type or records[0].problem_type
        for record in records:
            if record.problem_type != self.problem_type:
                raise DatagenError(
                    f"'{record.name}' is {record.problem_type}, but the first is {self.problem_type}; "
                    "an HDF5 file holds one problem type, so split the suite"
                )
            self.max_class_count = max(self.max_class_count, record.class_count)
            self.row_counts.add(record.row_count)
            posterior = record.tables.get("probabilities", record.tables.get("mean"))
            self.unknown_truth_count += posterior is not None and bool(np.isnan(posterior).any())
        for name in records[0].tables:
            self._append_tables(name, [record.tables[name] for record in records])
        self._append_vector("index", [index for index, _ in batch])
        self._append_vector("num_features", [record.tables["X"].shape[1] for record in records])
        self._append_vector("num_datapoints", [record.row_count for record in records])
        self.record_count += len(records)

    def _append_tables(self, name: str, tables: Sequence[Array]) -> None:
        shape = np.max([table.shape for table in tables], axis=0).tolist()
        if name not in self.file:
            chunk_shape = (max(min(pair), 1) for pair in zip(shape, _MAX_CHUNK_SHAPE, strict=False))
            self.file.create_dataset(
                name, (0, *shape), "f4", chunks=(1, *chunk_shape), maxshape=(None,) * (1 + len(shape))
            )
        stored, start = self.file[name], self.record_count
        stored.resize((start + len(tables), *map(max, shape, stored.shape[1:])))
        for table_shape, group in groupby(tables, np.shape):
            block = np.array(list(group), np.float32)
            stored[start : start + len(block), *map(slice, table_shape)] = block
            start += len(block)

    def _append_vector(self, name: str, values: Sequence[int]) -> None:
        if name not in self.file:
            self.file.create_dataset(name, (0,), "i4", chunks=(_VECTOR_CHUNK_SIZE,), maxshape=(None,))
        self.file[name].resize((self.record_count + len(values),))
        self.file[name][self.record_count :] = values

    def write_summary(self, context_rows: int | None) -> None:
        # The loaders take a batch's split from its first dataset, so all datasets share one.
        split = context_rows or min(self.row_counts) * 2 // 3
        self.file.create_dataset("single_eval_pos", (self.record_count,), "i4", fillvalue=split)
        self.file["max_num_classes"] = np.array([self.max_class_count])
        self.file["problem_type"] = self.problem_type

    def iter_notes(self) -> Iterator[str]:
        if len(self.row_counts) > 1:
            yield (
                f"the datasets have {min(self.row_counts):,} to {max(self.row_counts):,} rows, so a loader "
                "must mask the padding by num_datapoints; for nanoTabPFN and TFM-Playground, "
                "give all the same rows, as with --set rows=150"
            )
        if self.unknown_truth_count:
            yield f"the truth of {self.unknown_truth_count:,} datasets cannot be derived, and is NaN"
