"""The content of one output file, of which any thread or machine can encode any block."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from datagen.builder.shards import Shard
from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError, Diagnostics
from datagen.formats.manifest import FORMAT_VERSION
from datagen.formats.writing import FileType
from datagen.formats.writing.writer import Sink, Writer
from datagen.parallel.threads import map_in_threads
from datagen.table import Table
from datagen.truth.table import compute_truth_table


@dataclass(frozen=True, eq=False)
class OutputFile:
    """A row range of a dataset or of one of its variants, or their truth, in one file format."""

    base: CompiledDataset
    variant: str | None
    file_type: FileType
    row_count: int
    """Of the sample, which all shards share."""
    sample: int = 0
    is_truth: bool = False
    row_range: range = range(0)
    """The rows that this file holds."""
    has_header: bool = True
    format_version: int = FORMAT_VERSION
    """Of the manifest; it determines the columns of a truth file."""

    @property
    def dataset(self) -> CompiledDataset:
        return self.base if self.variant is None else self.base.variants[self.variant]

    @property
    def block_starts(self) -> range:
        """The first row of each block."""
        return self.row_range[:: self.dataset.model.block_size]

    def select_shard(self, shard: Shard) -> "OutputFile":
        """Return the file of `shard`. The text files of all shards concatenate to the unsharded file."""
        # Each block is one gzip member, so a compressed file is split only between blocks.
        alignment = self.dataset.model.block_size if self.file_type.gzip else 1
        row_range = shard.get_row_range(self.row_count, alignment)
        return replace(self, row_range=row_range, has_header=shard.number == 1)

    def to_truth_file(self) -> "OutputFile":
        """Return the truth file of the same rows."""
        return replace(self, file_type=FileType("csv"), is_truth=True)

    @cached_property
    def writer(self) -> Writer:
        """The format's writer. Raises `DatagenError` for a name or label that the format cannot hold."""
        dataset = self.dataset
        schema = self.sample_table(0, 0) if self.is_truth else dataset.model.schema
        try:
            return self.file_type.create_writer(schema, self.row_count)
        except DatagenError:
            # Retry each column alone, to report the source line of each invalid one.
            diagnostics = Diagnostics()
            for column in schema.columns:
                attribute = dataset.model.graph.get(column.name)
                with diagnostics.collect((attribute.node if attribute else dataset.expanded_root).location):
                    self.file_type.create_writer(replace(schema, columns=(column,)), 0)
            diagnostics.raise_if_any()
            raise

    def get_block_stop(self, start: int) -> int:
        """Return the exclusive end of the block that begins at row `start`."""
        return min(start + self.block_starts.step, self.row_range.stop)

    def sample_table(self, start: int, stop: int) -> Table:
        """Return rows `start` to `stop` of the data or the truth."""
        dataset = self.dataset
        block = dataset.sample_block(start, stop, self.row_count, self.sample)
        if self.is_truth:
            return compute_truth_table(dataset, block, is_format_1=self.format_version == 1)
        return dataset.model.create_table(block)

    def encode_block(self, start: int) -> Any:
        """Return the encoded block that begins at row `start`."""
        return self.writer.encode(self.sample_table(start, self.get_block_stop(start)))

    def encode_blocks(self, jobs: int | None = None) -> Iterator[Any]:
        """Yield the encoded blocks in order, using `jobs` threads."""
        return map_in_threads(self.encode_block, self.block_starts, jobs)

    def write(self, encoder: "Encoder", sink: Sink) -> str:
        """Pass the file's bytes to `sink`, and return their SHA-256."""
        digest = hashlib.sha256()

        def write_and_hash(data: bytes) -> None:
            digest.update(data)
            sink(data)

        self.writer.write(encoder(self), write_and_hash, self.has_header)
        return digest.hexdigest()


Encoder = Callable[[OutputFile], Iterator[Any]]
"""Yields the encoded blocks of a file in order."""
