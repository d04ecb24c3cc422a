"""Writing one dataset: to a stream, or to files with its variants, truth and manifests."""

import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from datagen.builder.manifest import create_manifest
from datagen.builder.options import DEFAULT_FORMAT, BuildOptions
from datagen.builder.output_file import Encoder, OutputFile
from datagen.builder.outputs import DatasetOutputs, stage_manifest
from datagen.builder.paths import (
    DEFAULT_DIRECTORY,
    STANDARD_OUTPUT,
    TRUTH_SUFFIX,
    find_related_files,
    get_variant_path,
)
from datagen.builder.result import BuildResult, Progress
from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError, SourceLocation
from datagen.files import Staging, is_stream, stage_files
from datagen.formats.manifest import Manifest, ShardEntry, SuiteMembership, TruthFileEntry, read_manifest
from datagen.formats.writing import resolve_file_type
from datagen.ownership import seal_file

_VALIDATION_ROW_COUNT = 2**20
_logger = logging.getLogger("datagen")


def build_dataset(
    dataset: CompiledDataset, output: Path | None, options: BuildOptions, progress: Progress | None = None
) -> BuildResult:
    """Write `dataset` to `output`: a file, a directory, a stream, or None for the default directory."""
    if options.scheduler is None:
        encoder = partial(OutputFile.encode_blocks, jobs=options.jobs)
        return _write_output(dataset, output, options, encoder, progress)
    from datagen.builder.dataset_cluster import encode_on_cluster
    from datagen.parallel.cluster import connect_cluster

    with connect_cluster(options.scheduler, options.jobs) as cluster:
        return _write_output(dataset, output, options, partial(encode_on_cluster, cluster), progress)


def _write_output(
    dataset: CompiledDataset,
    output: Path | None,
    options: BuildOptions,
    encoder: Encoder,
    progress: Progress | None,
) -> BuildResult:
    if progress:
        encoder = partial(_encode_with_progress, encoder, progress)
    if output is not None and (output == STANDARD_OUTPUT or is_stream(output)):
        _write_stream(dataset, output, options, encoder)
        return BuildResult(output, None)
    is_derived = output is None or output.is_dir()
    if output is None or is_derived:
        shard = options.parsed_shard
        stem = dataset.name if shard.count == 1 else f"{dataset.name}.{shard.file_label}"
        output = (output or DEFAULT_DIRECTORY) / f"{stem}.{options.format or DEFAULT_FORMAT}"
    outputs = DatasetOutputs(
        output, is_derived, options.force, dataset.input_files, find_related_files(output)
    )
    truth_file = write_dataset_files(dataset, outputs, options, encoder).truth_file
    if options.truth and truth_file and truth_file.file == output.name + TRUTH_SUFFIX and output.suffix:
        _logger.warning(
            "%s: its truth file is %s, since the default name was in use", output, truth_file.file
        )
    return BuildResult(output, str(output))


def write_dataset_files(
    dataset: CompiledDataset,
    outputs: DatasetOutputs,
    options: BuildOptions,
    encoder: Encoder,
    suite: SuiteMembership | None = None,
) -> Manifest:
    """Replace the files of `outputs` atomically, and return the manifest of the base dataset."""
    base_path, row_count = outputs.base_path, dataset.resolve_row_count(options.rows)
    base_file = OutputFile(
        dataset, None, resolve_file_type(base_path, options.format), row_count, options.sample
    )
    variant_files = {
        get_variant_path(base_path, name): replace(
            base_file,
            variant=name,
            row_count=variant.resolve_row_count(None if variant.overrides_rows else row_count),
        )
        for name, variant in dataset.variants.items()
    }
    plans = [_plan_file(outputs, path, variant_file, options) for path, variant_file in variant_files.items()]
    base_plan = _plan_file(outputs, base_path, base_file, options)
    variant_names = tuple(path.name for path in variant_files)
    base_manifest = replace(base_plan.manifest, variant_files=variant_names, suite=suite)
    # The base's manifest is renamed last, so a killed build never looks complete.
    plans.append(replace(base_plan, manifest=base_manifest))
    previous = outputs.read_previous_manifests()
    with stage_files() as staged:
        current = {plan.path: plan.stage(staged, encoder, previous.get(plan.path)) for plan in plans}
    outputs.remove_stale_files(previous, current)
    return current[base_path]


@dataclass(frozen=True)
class _FilePlan:
    """A data file with its manifest and optional truth file, checked but not yet written."""

    path: Path
    data_file: OutputFile
    manifest: Manifest
    truth_path: Path | None = None

    def stage(self, staged: Staging, encoder: Encoder, previous: Manifest | None) -> Manifest:
        """Stage the files and return the complete manifest. `previous` is the manifest that it replaces."""
        manifest = replace(self.manifest, sha256=_stage_file(staged, self.path, self.data_file, encoder))
        if self.truth_path:
            sha256 = _stage_file(staged, self.truth_path, self.data_file.to_truth_file(), encoder)
            manifest = replace(manifest, truth_file=TruthFileEntry(self.truth_path.name, sha256))
        return stage_manifest(staged, self.path, manifest, previous)


def _plan_file(
    outputs: DatasetOutputs, path: Path, unsharded_file: OutputFile, options: BuildOptions
) -> _FilePlan:
    """Return the plan for `path`, or raise `DatagenError` if a file cannot or must not be written."""
    shard = options.parsed_shard
    data_file, shard_entry = unsharded_file.select_shard(shard), None
    if shard.count > 1:
        previous = read_manifest(path) if path.exists() and not outputs.force else None
        if previous and previous.shard and previous.shard.part != str(shard):
            message = f"this file holds shard {previous.shard.part}; give each shard its own file"
            raise DatagenError(message, SourceLocation(str(path)))
        shard_entry = ShardEntry(str(shard), data_file.row_range.start, data_file.row_count)
    outputs.check_data_path(path)
    # Creating a writer validates the names and labels, before any file is written.
    _ = data_file.writer
    if options.truth:
        _ = data_file.to_truth_file().writer
    manifest = create_manifest(
        data_file.dataset,
        path.name,
        data_file.file_type.format,
        len(data_file.row_range),
        data_file.sample,
        shard_entry,
    )
    truth_path = outputs.select_truth_path(path, manifest) if options.truth else None
    return _FilePlan(path, data_file, manifest, truth_path)


def _stage_file(staged: Staging, path: Path, output_file: OutputFile, encoder: Encoder) -> str:
    with staged.open(path) as file:
        sha256 = output_file.write(encoder, file.write)
        seal_file(file, sha256)
    return sha256


def _encode_with_progress(encoder: Encoder, progress: Progress, output_file: OutputFile) -> Iterator[Any]:
    row_range = output_file.row_range
    for start, encoded_block in zip(output_file.block_starts, encoder(output_file), strict=True):
        yield encoded_block
        progress(output_file.get_block_stop(start) - row_range.start, len(row_range))


def _write_stream(dataset: CompiledDataset, output: Path, options: BuildOptions, encoder: Encoder) -> None:
    if options.truth:
        raise DatagenError("--truth writes a second file, so the output cannot be a pipe; pass -o FILE")
    stream_type = resolve_file_type(output if output.suffix else None, options.format)
    data_file = OutputFile(
        dataset, None, stream_type, dataset.resolve_row_count(options.rows), options.sample
    )
    data_file = data_file.select_shard(options.parsed_shard)
    writer, model = data_file.writer, dataset.model
    # A write to a pipe cannot be rolled back, so the first rows are validated before it.
    for start in data_file.block_starts[
        : _VALIDATION_ROW_COUNT // model.block_size if model.has_row_checks else 1
    ]:
        dataset.sample_block(start, data_file.get_block_stop(start), data_file.row_count, data_file.sample)
    if output != STANDARD_OUTPUT:
        with stage_files() as staged, staged.open(output) as file:
            writer.write(encoder(data_file), file.write, data_file.has_header)
        return
    sys.stdout.flush()
    try:
        # Buffered regardless of PYTHONUNBUFFERED, since a raw write may be partial.
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            writer.write(encoder(data_file), file.write, data_file.has_header)
    except BrokenPipeError:
        pass
    except OSError as error:
        raise DatagenError(f"cannot write to standard output: {error.strerror}") from error
