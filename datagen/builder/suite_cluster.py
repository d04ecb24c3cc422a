"""Building the datasets of a suite on a Dask cluster. The client writes the files."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from datagen.builder.cells import CellBuilder
from datagen.builder.dataset_cluster import encode_on_cluster
from datagen.builder.output_file import OutputFile
from datagen.builder.outputs import stage_manifest
from datagen.files import Staging, stage_files
from datagen.formats.manifest import Manifest, get_manifest_path
from datagen.ownership import seal_file
from datagen.parallel.cluster import Cluster, connect_cluster
from datagen.suites.cells import CellPlan
from datagen.suites.failures import CellFailure, create_crash_failure, run_catching_errors

# About 40 MB of text. A larger dataset is partitioned among the workers by rows.
_MAX_VALUES_PER_DATASET = 2_000_000
_MAX_BATCH_SIZE = 16
_MAX_BATCH_BYTES = 2**23

FileContents = dict[str, bytes]
CellResult = tuple[CellPlan, FileContents | CellFailure | None]
"""None if the dataset is too large for one task, or reads a file that only the client has."""


def build_on_cluster(
    cells: Iterator[CellPlan], cell_count: int, builder: CellBuilder
) -> Iterator[CellFailure | None]:
    """Build `cells`, and yield the failure of each, or None for a success."""
    with connect_cluster(builder.options.scheduler or "", builder.options.jobs) as cluster:
        max_batch_size = min(cell_count // (cluster.get_thread_count() * 32), _MAX_BATCH_SIZE)
        # A batch is one dataset until the first results show the datasets' size.
        batch_size, max_dataset_bytes = 1, 1
        batches = iter(lambda: list(islice(cells, batch_size)), [])
        build_batch = partial(_build_batch, builder)

        def retry_batch(batch: list[CellPlan]) -> list[CellResult]:
            if len(batch) == 1:
                return [(batch[0], create_crash_failure(batch[0]))]
            return [result for (result,) in cluster.map(build_batch, ([cell] for cell in batch), retry_batch)]

        for results in cluster.map(build_batch, batches, retry_batch):
            for cell, files in results:
                if isinstance(files, CellFailure):
                    yield files
                elif files is None:
                    yield run_catching_errors(partial(_build_by_rows, cluster, builder), cell)
                else:
                    max_dataset_bytes = max(max_dataset_bytes, sum(map(len, files.values())))
                    batch_size = max(min(max_batch_size, _MAX_BATCH_BYTES // max_dataset_bytes), 1)
                    yield run_catching_errors(partial(_store_files, files, builder), cell)


def _build_batch(builder: CellBuilder, cells: list[CellPlan]) -> list[CellResult]:
    return [(cell, run_catching_errors(partial(_build_in_memory, builder), cell)) for cell in cells]


def _build_in_memory(builder: CellBuilder, cell: CellPlan) -> FileContents | None:
    if cell.template.reads_files:
        return None
    dataset = cell.load()
    row_count = dataset.resolve_row_count(builder.options.rows)
    total_row_count = row_count + sum(
        variant.rows if variant.overrides_rows else row_count for variant in dataset.variants.values()
    )
    if total_row_count * len(dataset.model.outputs) > _MAX_VALUES_PER_DATASET:
        return None
    with TemporaryDirectory() as directory:
        encoder = partial(OutputFile.encode_blocks, jobs=1)
        replace(builder, directory=Path(directory)).write_files(cell, dataset, encoder)
        return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def _store_files(files: FileContents, builder: CellBuilder, cell: CellPlan) -> None:
    """Write a worker's files under the overwrite policy, as a local build does."""
    outputs = builder.get_outputs(cell)
    base_path = outputs.base_path
    variant_names = Manifest.from_json(files[get_manifest_path(base_path).name]).variant_files
    previous, current = outputs.read_previous_manifests(), {}
    with stage_files() as staged:
        # The base's manifest is renamed last, as in any build.
        for path in (*map(base_path.with_name, variant_names), base_path):
            manifest = Manifest.from_json(files[get_manifest_path(path).name])
            outputs.check_data_path(path)
            _stage_sealed_file(staged, path, files[path.name])
            if truth_file := manifest.truth_file:
                truth_path = outputs.select_truth_path(path, manifest)
                _stage_sealed_file(staged, truth_path, files[truth_file.file])
                manifest = replace(manifest, truth_file=replace(truth_file, file=truth_path.name))
            current[path] = stage_manifest(staged, path, manifest, previous.get(path))
    outputs.remove_stale_files(previous, current)


def _stage_sealed_file(staged: Staging, path: Path, content: bytes) -> None:
    with staged.open(path) as file:
        file.write(content)
        seal_file(file, hashlib.sha256(content).hexdigest())


def _build_by_rows(cluster: Cluster, builder: CellBuilder, cell: CellPlan) -> None:
    builder.write_files(cell, cell.load(), partial(encode_on_cluster, cluster))
