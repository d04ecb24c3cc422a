"""Building the missing and stale datasets of a suite."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from datagen.builder import suite_directory
from datagen.builder.cells import CellBuilder, CellState
from datagen.builder.index import check_index_output, read_index, write_index
from datagen.builder.options import BuildOptions
from datagen.builder.paths import DEFAULT_DIRECTORY, STANDARD_OUTPUT
from datagen.builder.result import BuildResult, Progress
from datagen.builder.shards import Shard
from datagen.errors import DatagenError, Diagnostics, JobError, SourceLocation
from datagen.parallel.processes import map_in_processes
from datagen.parallel.threads import get_core_count
from datagen.suites.cells import CellPlan
from datagen.suites.failures import CellFailure, combine_failures, create_crash_failure, run_catching_errors
from datagen.suites.plan import SuitePlan

_STATE_BATCH_SIZE = 500
_MAX_REPORTED_CONFLICTS = 20


def build_suite(
    suite: SuitePlan, output: Path | None, options: BuildOptions, progress: Progress | None = None
) -> BuildResult:
    """Bring the directory `output` up to date. A failed dataset does not stop the others."""
    directory = DEFAULT_DIRECTORY / suite.name if output is None else output
    _check_directory(directory)
    suite.check_listable()
    suite.check_name_collisions()  # A larger size has new names.
    builder, shard = CellBuilder(suite.name, directory, options), options.parsed_shard
    if options.rows is not None:
        suite.check_rows_override(options.rows)
        _check_horizons(suite, options.rows)
    if not options.force:
        check_index_output(suite, directory, builder.format)
    temporary_files = suite_directory.find_temporary_files(directory)
    pending_indices, current_count, has_stale = _find_pending_cells(suite, builder)
    _check_outputs(suite, pending_indices, builder)
    if has_stale:
        suite_directory.write_unfinished_marker(directory, shard)
    built_count, failures = 0, []
    for completed_count, failure in enumerate(_build_cells(suite, pending_indices, builder), 1):
        if failure:
            failures.append(failure)
        elif (built_count := built_count + 1) == 1:
            # Only after a success, so that a spec with an error in every dataset keeps the previous index.
            write_index(suite, directory, builder.format)
        if progress:
            progress(completed_count, len(pending_indices))
    if failures and not built_count + current_count:
        return _create_result(suite, directory, 0, 0, failures)
    if not built_count:
        write_index(suite, directory, builder.format)
    listed_names = {row["file"] for row in read_index(directory)}
    if not failures and shard.count > 1:
        # Other markers and temporary files may belong to a concurrent shard.
        suite_directory.remove_unfinished_markers(directory, shard)
        _mark_other_shards(suite, builder)
    elif not failures:
        suite_directory.remove_unfinished_markers(directory)
        suite_directory.remove_temporary_files(directory, temporary_files, listed_names)
    unlisted_names, removed_count = suite_directory.find_unlisted_files(directory, listed_names), 0
    if unlisted_names and options.prune and not failures:
        removed_count = len(suite_directory.prune_files(directory, unlisted_names, listed_names))
    remaining_names = [name for name in unlisted_names if (directory / name).exists()]
    return _create_result(
        suite, directory, built_count, current_count, failures, remaining_names, removed_count
    )


def _create_result(
    suite: SuitePlan,
    directory: Path,
    built_count: int,
    current_count: int,
    failures: Sequence[CellFailure],
    unlisted_names: Sequence[str] = (),
    removed_count: int = 0,
) -> BuildResult:
    summary = f"{directory}: {built_count:,} built, {current_count:,} up to date"
    for label, count in (("failed", len(failures)), ("removed", removed_count)):
        summary += f", {count:,} {label}" if count else ""
    notes = [
        f"no template uses the factor '{name}'; write ${{{name}}} in one" for name in suite.unused_factors
    ]
    notes += (f"{directory / name}: the suite does not list this file" for name in unlisted_names)
    if unlisted_names:
        notes.append("--prune removes those that datagen wrote, unless they were modified")
    error = None
    if failures:
        success_count = built_count + current_count
        message = (
            f"{len(failures):,} of {success_count + len(failures):,} datasets failed; "
            "any existing files of those are out of date"
        )
        # If every dataset fails, the cause is the spec or the directory: a usage error.
        error = combine_failures(JobError if success_count else DatagenError, failures, message)
    return BuildResult(directory, summary, tuple(notes), error)


def _check_directory(path: Path) -> None:
    has_data_suffix = path.suffix.lower() in (".arff", ".csv", ".parquet", ".gz")
    if not path.is_dir() and (has_data_suffix or path == STANDARD_OUTPUT or path.exists()):
        raise DatagenError(
            "the output of a suite must be a directory; name one, and choose the format with --format, "
            "or name FILE.h5",
            SourceLocation(str(path)),
        )


def _check_horizons(suite: SuitePlan, row_count: int) -> None:
    """Raise `DatagenError` if `row_count` exceeds the horizon of a template's first dataset."""
    cell_count = len(suite) // len(suite.templates)
    for index, template in enumerate(suite.templates):
        texts = (text for node in template.node.walk() for text in node.attrs.values())
        if any(re.search(r"\b(row|drift)\b", text) for text in texts):
            dataset = run_catching_errors(CellPlan.load, suite[index * cell_count])
            if not isinstance(dataset, CellFailure):
                dataset.resolve_row_count(row_count)


def _check_outputs(suite: SuitePlan, indices: Sequence[int], builder: CellBuilder) -> None:
    """Raise one `DatagenError` for the files of the cells at `indices` that must not be overwritten."""
    if builder.options.force or not any(suite_directory.iter_file_names(builder.directory)):
        return
    diagnostics = Diagnostics()
    for index in indices:
        with diagnostics.collect():
            builder.check_outputs(suite[index])
        if len(diagnostics.entries) >= _MAX_REPORTED_CONFLICTS:
            break
    diagnostics.raise_if_any()


def _mark_other_shards(suite: SuitePlan, builder: CellBuilder) -> None:
    """Keep a marker while the directory holds other shards' datasets of another spec, seed or size."""
    directory, shard = builder.directory, builder.options.parsed_shard
    file_names = set(suite_directory.iter_file_names(directory))
    builder = replace(builder, options=replace(builder.options, truth=False))

    def has_stale_cells() -> bool:
        other_cells = (cell for index, cell in enumerate(suite) if not shard.contains_cell(index))
        built_cells = (cell for cell in other_cells if builder.get_file_name(cell) in file_names)
        return any(builder.get_state(cell) is CellState.STALE for cell in built_cells)

    if has_stale_cells():
        suite_directory.write_unfinished_marker(directory, Shard(0, shard.count))
        # The last concurrent shard may have finished just before the marker was written.
        if has_stale_cells():
            return
    suite_directory.remove_unfinished_markers(directory)


def _find_pending_cells(suite: SuitePlan, builder: CellBuilder) -> tuple[Sequence[int], int, bool]:
    """Return the indices of the cells to build, the count of current cells, and whether any is stale."""
    shard, indices = builder.options.parsed_shard, range(len(suite))
    if not builder.directory.is_dir():
        return array("i", filter(shard.contains_cell, indices)), 0, False
    pending_indices, current_count, has_stale = array("i"), 0, False
    starts = indices[::_STATE_BATCH_SIZE]
    batches = (
        [(index, suite[index]) for index in indices[start:][:_STATE_BATCH_SIZE] if shard.contains_cell(index)]
        for start in starts
    )
    worker_count = builder.options.jobs or get_core_count()
    for states in map_in_processes(
        partial(_get_states, builder), batches, len(starts), worker_count, _assume_stale
    ):
        pending_indices.extend(index for index, state in states if state is not CellState.CURRENT)
        current_count += sum(state is CellState.CURRENT for _, state in states)
        has_stale |= any(state is CellState.STALE for _, state in states)
    return array("i", sorted(pending_indices)), current_count, has_stale


def _get_states(builder: CellBuilder, cells: list[tuple[int, CellPlan]]) -> list[tuple[int, CellState]]:
    return [(index, builder.get_state(cell)) for index, cell in cells]


def _assume_stale(cells: list[tuple[int, CellPlan]]) -> list[tuple[int, CellState]]:
    return [(index, CellState.STALE) for index, _ in cells]


def _build_cells(
    suite: SuitePlan, indices: Sequence[int], builder: CellBuilder
) -> Iterator[CellFailure | None]:
    """Build the cells at `indices`, and yield the failure of each, or None for a success."""
    # Ordered by replicate, so that an interrupted build has complete designs and keeps paired cells together.
    order = np.argsort(np.asarray(indices) % suite.replicates, kind="stable")
    cells = (suite[indices[position]] for position in order)
    options, cell_count = builder.options, len(indices)
    if options.scheduler is not None and cell_count:
        from datagen.builder.suite_cluster import build_on_cluster

        return build_on_cluster(cells, cell_count, builder)
    worker_count = options.jobs or get_core_count()
    thread_count = options.jobs if cell_count == 1 else max(worker_count // max(cell_count, 1), 1)
    build_cell = partial(builder.build, thread_count=thread_count)
    return map_in_processes(
        partial(run_catching_errors, build_cell), cells, cell_count, worker_count, create_crash_failure
    )
