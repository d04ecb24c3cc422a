"""A file's rows as values of the model's attributes, with the hidden and clean values resampled."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from datagen.attgens.graph import Block
from datagen.builder.output_file import OutputFile
from datagen.engine.model import OutputColumn
from datagen.table import Array, Column, Table

# Far above the rounding differences between CPUs or libraries, and far below any statistical effect.
_RELATIVE_TOLERANCE = 1e-9


def is_close(stored: Array, sampled: Array) -> Array:
    """Return a mask of the values that are equal except for a float's last digits."""
    is_equal: Array = stored == sampled
    if sampled.dtype.kind != "f" or is_equal.all():
        return is_equal
    # A sum that cancels keeps the error of its terms, whose magnitude is about the column's.
    scale = np.maximum(abs(sampled), np.median(np.nan_to_num(abs(sampled))))
    is_within_tolerance: Array = abs(stored - sampled) <= _RELATIVE_TOLERANCE * scale
    return np.asarray(is_within_tolerance | (np.isnan(stored) & np.isnan(sampled)))


@dataclass
class Replay:
    """Converts the tables of one file, in order, into blocks of its model."""

    output_file: OutputFile
    row_count: int = 0
    mismatch_counts: Counter[str] = field(default_factory=Counter)
    """By attribute: the count of cells that differ from the value their parents determine."""

    def iter_blocks(self, table: Table) -> Iterator[Block]:
        """Yield the blocks of `table`. Each attribute is sampled given its parents' stored values."""
        output_file, model = self.output_file, self.output_file.dataset.model
        for offset in range(0, table.row_count, model.block_size):
            chunk = table.take(slice(offset, offset + model.block_size))
            start = output_file.row_range.start + self.row_count
            self.row_count += chunk.row_count
            if self.row_count > len(output_file.row_range):
                continue
            key = output_file.dataset.sample_block(0, 0, output_file.row_count, output_file.sample).key
            block = Block(key, start, chunk.row_count, output_file.row_count)
            output_columns = list(zip(model.outputs, chunk.columns, strict=True))
            stored_columns = {output.noisy.name: column for output, column in output_columns}
            masked_columns = {
                output.masks[-1].name: (output, column) for output, column in output_columns if output.masks
            }
            for output, column in output_columns:
                self.mismatch_counts[output.name] += 0 if output.masks else int(column.missing_mask.sum())
            for attribute in model.graph.values():
                sampled = block.draw([attribute])[attribute.name]
                if attribute.name in masked_columns:
                    block.arrays[attribute.name] = self._read_last_mask(
                        block, *masked_columns[attribute.name]
                    )
                elif (stored_column := stored_columns.get(attribute.name)) is not None:
                    is_different = ~(stored_column.missing_mask | is_close(stored_column.values, sampled))
                    block.arrays[attribute.name] = np.where(
                        is_different, stored_column.values, sampled
                    ).astype(sampled.dtype)
                    if attribute.generator.is_deterministic:
                        self.mismatch_counts[attribute.display_name] += int(is_different.sum())
            yield block

    def _read_last_mask(self, block: Block, output: OutputColumn, column: Column) -> Array:
        """Return the last missingness mask of `output`, read from the file where no earlier mask applies."""
        *earlier_masks, last_mask = (block[mask.name] for mask in output.masks)
        is_already_masked = np.any(earlier_masks, axis=0) if earlier_masks else np.zeros(block.size, bool)
        self.mismatch_counts[output.name] += int((is_already_masked & ~column.missing_mask).sum())
        return np.where(is_already_masked, last_mask, column.missing_mask).astype(last_mask.dtype)
