"""The partition of a build among machines."""

import re
from dataclasses import dataclass

from datagen.errors import DatagenError, truncate_text


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`, numbered from 1."""

    number: int = 1
    count: int = 1

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    @property
    def file_label(self) -> str:
        """`I-of-N`, zero-padded so that file names sort in row order."""
        return f"{self.number:0{len(str(self.count))}}-of-{self.count}"

    def get_row_range(self, row_count: int, alignment: int = 1) -> range:
        """Return this shard's consecutive rows of `row_count`, starting at a multiple of `alignment`."""
        unit_count = -(-row_count // alignment)
        start, stop = (
            min(unit_count * number // self.count * alignment, row_count)
            for number in (self.number - 1, self.number)
        )
        return range(start, stop)

    def contains_cell(self, index: int) -> bool:
        """Return whether this shard builds the suite's dataset at `index`."""
        # Round-robin with an offset that grows each round; otherwise one shard could get every large level.
        return sum(divmod(index, self.count)) % self.count == self.number - 1

    def get_cell_index(self, position: int) -> int:
        """Return the index in the suite of this shard's dataset at the 0-based `position`."""
        return position * self.count + (self.number - 1 - position) % self.count

    def count_cells(self, suite_size: int) -> int:
        """Return how many of a suite's `suite_size` datasets this shard builds."""
        round_count = suite_size // self.count
        return round_count + (self.get_cell_index(round_count) < suite_size)


def parse_shard(text: str | None) -> Shard:
    """Return the shard that `text` names as `I/N`. None is the only shard of one."""
    if text is None:
        return Shard()
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", str(text))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise DatagenError(
            f"invalid shard '{truncate_text(str(text))}'; write I/N with I from 1 to N, as in 2/8"
        )
    return Shard(int(match[1]), int(match[2]))
