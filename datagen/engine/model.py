"""The probability model of a compiled dataset."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from datagen.attgens.graph import Attribute, Block, Graph, collect_ancestors
from datagen.attgens.rows import RowBatch
from datagen.errors import SourceLocation
from datagen.models.pilot import DEFAULT_TOLERANCE
from datagen.streams import StreamKey
from datagen.table import MISSING_CODE, Column, Table


@dataclass(frozen=True)
class OutputColumn:
    """An output column. Its noise and missing-value masks are attributes of the graph too."""

    clean: Attribute
    noisy: Attribute
    """Its value after all noise: `clean`, if there is none."""
    masks: tuple[Attribute, ...] = ()
    """Each has code 1 in the rows where the cell is missing."""

    @property
    def name(self) -> str:
        return self.clean.name

    @property
    def is_corrupted(self) -> bool:
        return self.noisy is not self.clean or bool(self.masks)

    def create_column(self, rows: RowBatch) -> Column:
        values, labels = rows[self.noisy.name], self.clean.labels
        for mask in self.masks:
            values = values.copy()
            values[rows[mask.name].view(np.bool_)] = np.nan if labels is None else MISSING_CODE
        return Column(self.name, values, labels, self.noisy.generator.is_integer)


@dataclass(frozen=True)
class DriftCalibration:
    """A declared figure that depends on `row`, and so holds only over the horizon."""

    declaration: str
    location: SourceLocation


@dataclass(frozen=True, eq=False)
class DatasetModel:
    name: str
    graph: Graph
    outputs: tuple[OutputColumn, ...]
    target: str | None
    concepts: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """The JSON summary of each concept, by attribute name."""
    has_row_checks: bool = False
    """An expression is validated per row, so sampling may raise `RowError`."""
    drift_calibrations: tuple[DriftCalibration, ...] = ()
    tolerance: float = DEFAULT_TOLERANCE
    """The maximum error of a declared or reported figure."""

    @cached_property
    def cache(self) -> dict[Hashable, Any]:
        """Results that higher layers derive from this model, with the model's lifetime."""
        return {}

    @cached_property
    def _required_attributes(self) -> list[Attribute]:
        return collect_ancestors(
            self.graph,
            (attribute.name for output in self.outputs for attribute in (output.noisy, *output.masks)),
        )

    def draw_block(self, key: StreamKey, start: int, size: int, sample_size: int) -> Block:
        return Block(key, start, size, sample_size).draw(self._required_attributes)

    def create_table(self, rows: Block) -> Table:
        return Table(tuple(output.create_column(rows) for output in self.outputs), self.name, self.target)

    @cached_property
    def schema(self) -> Table:
        """The columns, with no rows."""
        columns = (
            Column(output.name, np.empty(0), output.clean.labels, output.noisy.generator.is_integer)
            for output in self.outputs
        )
        return Table(tuple(columns), self.name, self.target)

    @cached_property
    def block_size(self) -> int:
        """The rows per block: about 12 MB of arrays and text, to amortise the per-column overhead."""
        text_width = sum(max(map(len, output.clean.labels or ["x" * 20])) + 1 for output in self.outputs)
        return int(np.clip(12_000_000 // (text_width + 8 * len(self._required_attributes)), 1024, 32768))
