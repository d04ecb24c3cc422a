"""Encoding the blocks of one large file on a Dask cluster."""

from collections.abc import Iterator
from dataclasses import fields
from functools import lru_cache, partial
from typing import Any

from datagen.builder.output_file import OutputFile
from datagen.engine.loading import load_expanded
from datagen.errors import DatagenError, JobError
from datagen.parallel.cluster import Cluster
from datagen.plugins import get_revision

# About 0.1 s of work, against Dask's overhead of a few milliseconds per task.
_BLOCKS_PER_TASK = 2


def encode_on_cluster(cluster: Cluster, output_file: OutputFile) -> Iterator[Any]:
    """Yield the encoded blocks of `output_file` in order. Each worker compiles the expanded spec."""
    field_values = tuple(getattr(output_file, field.name) for field in fields(output_file)[1:])
    row_range, block_size = output_file.row_range, output_file.block_starts.step
    task_size = block_size * _BLOCKS_PER_TASK
    tasks = (
        range(start, min(start + task_size, row_range.stop), block_size) for start in row_range[::task_size]
    )
    encode = partial(_encode_blocks, output_file.base.expanded, field_values)
    for blocks in cluster.map(encode, tasks, _raise_worker_failure):
        # A failed task is rerun locally, where the error can name a line of the original spec.
        yield from map(output_file.encode_block, blocks) if isinstance(blocks, range) else blocks


@lru_cache(maxsize=2)
def _load_output_file(plugin_revision: int, expanded: str, field_values: tuple[Any, ...]) -> OutputFile:
    return OutputFile(load_expanded(expanded), *field_values)


def _encode_blocks(expanded: str, field_values: tuple[Any, ...], block_starts: range) -> list[Any] | range:
    """Return the encoded blocks, or `block_starts` if the client must encode them."""
    try:
        output_file = _load_output_file(get_revision(), expanded, field_values)
        if output_file.block_starts.step != block_starts.step:
            return block_starts
        return list(map(output_file.encode_block, block_starts))
    except DatagenError:
        return block_starts


def _raise_worker_failure(block_starts: range) -> list[Any] | range:
    raise JobError(
        f"every Dask worker that ran row {block_starts.start:,} died; give the workers more memory"
    )
