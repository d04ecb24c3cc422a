"""A compiled `<dataset>`, from which any rows can be sampled."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from datagen.attgens.graph import Block
from datagen.engine.model import DatasetModel
from datagen.errors import DatagenError, check_integer_option
from datagen.models.source import get_row_index
from datagen.parallel.threads import map_in_threads
from datagen.plugins import Plugin
from datagen.spec import limits
from datagen.spec.nodes import Node, to_xml
from datagen.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class CompiledDataset:
    """A dataset's model with its size, seed, parameters and variants."""

    model: DatasetModel
    rows: int
    seed: int
    params: Mapping[str, str]
    text: str
    """The source text of the spec."""
    expanded_root: Node
    variant: str | None = None
    overrides_rows: bool = False
    """It is a variant that declares its own `rows`."""
    variants: Mapping[str, "CompiledDataset"] = field(default_factory=dict)
    max_rows: int | None = None
    """The largest sample that the calibration covers, if a declared figure depends on `row`."""
    input_files: Mapping[Path, str] = field(default_factory=dict)
    """A description of each file that the spec was loaded from, by absolute path."""
    plugins: tuple[Plugin, ...] = ()
    """The plugins that the spec names, as registered when it was loaded."""
    is_paired: bool = False
    """It is a variant that uses the random streams of its base."""

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def target(self) -> str | None:
        return self.model.target

    @cached_property
    def expanded(self) -> str:
        """The explicit spec, which builds the same rows and needs no other file but that of a `<source>`."""
        return to_xml(self.expanded_root)

    def resolve_row_count(self, rows: int | None) -> int:
        """Return `rows`, or the spec's if it is None, validated against the limit and horizon."""
        count = self.rows if rows is None else check_integer_option("rows", rows)
        limits.ROWS.check(count)
        if row_index := get_row_index(self.model.graph):
            row_index.check_row_count(count)
        if self.max_rows is not None and count > self.max_rows:
            calibration = self.model.drift_calibrations[0]
            raise DatagenError(
                f"rows={count} exceeds the horizon of {self.max_rows} rows: {calibration.declaration} is "
                f"calibrated on attributes that drift with row, and would not hold; "
                f'set horizon="{count}" on <dataset>, or request at most {self.max_rows} rows',
                calibration.location,
            )
        return count

    def sample_block(self, start: int, stop: int, sample_size: int, sample: int = 0) -> Block:
        """Return rows `start` to `stop` of sample number `sample`, of `sample_size` rows."""
        stream_name = "" if self.is_paired else self.variant or ""
        key = ("sample", self.seed, check_integer_option("sample", sample), stream_name)
        return self.model.draw_block(key, start, stop - start, sample_size)

    def sample_table(self, rows: int | None = None, sample: int = 0, jobs: int | None = None) -> Table:
        """Return sample number `sample`, of `rows` rows, generated on `jobs` threads."""
        row_count = self.resolve_row_count(rows)
        return self.sample_range(self.model.create_table, range(row_count), row_count, sample, jobs)

    def sample_range(
        self,
        to_table: Callable[[Block], Table],
        row_range: range,
        sample_size: int,
        sample: int,
        jobs: int | None,
    ) -> Table:
        """Return the rows in `row_range` as one table; `to_table` converts each block."""
        block_size = min(8 * self.model.block_size, 32768)
        if len(row_range) <= block_size:
            return to_table(self.sample_block(row_range.start, row_range.stop, sample_size, sample))
        empty_table = to_table(self.sample_block(0, 0, sample_size, sample))
        try:
            columns = [
                replace(column, values=np.empty(len(row_range), column.values.dtype))
                for column in empty_table.columns
            ]
        except MemoryError:
            raise DatagenError(
                f"rows={len(row_range)} do not fit in memory; use batches() or build()"
            ) from None

        def fill_block(start: int) -> None:
            block_table = to_table(
                self.sample_block(start, min(start + block_size, row_range.stop), sample_size, sample)
            )
            for column, block_column in zip(columns, block_table.columns, strict=True):
                column.values[start - row_range.start :][:block_size] = block_column.values

        for _ in map_in_threads(
            fill_block,
            row_range[::block_size],
            None if jobs is None else check_integer_option("jobs", jobs, 1),
        ):
            pass
        return replace(empty_table, columns=tuple(columns))
