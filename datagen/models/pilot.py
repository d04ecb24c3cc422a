"""The pilot sample on which a model is calibrated. It is independent of all generated data."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from datagen.attgens.graph import Attribute, Block, Graph, find_ancestor_names
from datagen.attgens.rows import ROW, RowBatch
from datagen.plugins import get_revision
from datagen.spec.declarations import Field
from datagen.spec.nodes import to_xml
from datagen.spec.values import Domain
from datagen.streams import StreamKey, hash_key
from datagen.table import Array

DEFAULT_TOLERANCE = 0.01
TOLERANCE = Field(
    "tolerance",
    Domain(lambda x: 0.001 <= x <= 0.1, "from .001 to .1"),
    "The maximum error of a declared or reported figure, such as `balance` or the Bayes error. "
    "It sizes the pilot samples: .04 needs a sixteenth of the rows, and gives other data.",
    ".01",
)
DEFAULT_PILOT_ROWS = 65536
"""At this size, a proportion has a standard error of at most .002, a fifth of the default tolerance."""
MAX_PILOT_ROWS = 2**22
CHUNK_SIZE = 8192
_CACHE_CAPACITY = 1024
_INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2

T = TypeVar("T")
Condition = Callable[[RowBatch], Array]


class PilotCache(Generic[T]):
    """An LRU cache of pilot results, shared by a model's calibration, its truth and its paired cells."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        return self._entries.get(key)

    def put(self, key: Hashable, value: T) -> None:
        with self._lock:
            self._entries[key] = value
            self._entries.move_to_end(key)
            if len(self._entries) > self._capacity:
                self._entries.popitem(last=False)


_chunk_cache = PilotCache[Array](_CACHE_CAPACITY)


@lru_cache(maxsize=16)
def _compute_row_numbers(start: int, size: int, low: float, high: float) -> Array:
    return np.floor(low + max(high - low, 0) * (np.arange(start, start + size) * _INVERSE_GOLDEN_RATIO % 1))


class _Signature(NamedTuple):
    """Identifies an attribute together with all attributes compiled before it. Orders topologically."""

    graph_index: int
    digest: str
    uses_row: bool


@dataclass(frozen=True)
class Pilot:
    graph: Graph
    seed: int
    row_range: tuple[float, float]
    """`row` is distributed uniformly over this range."""
    tolerance: float = DEFAULT_TOLERANCE
    requested_size: int | None = None
    """None selects `default_size`."""
    conditions: tuple[Condition, ...] = ()
    condition_names: tuple[str, ...] = ()
    _signatures: dict[str, _Signature] = field(default_factory=dict)

    @property
    def tolerance_ratio(self) -> float:
        """The factor by which `tolerance` scales every permitted error; 1 by default."""
        return self.tolerance / DEFAULT_TOLERANCE

    def scale_row_count(self, row_count: float) -> int:
        """Return the rows that `tolerance` needs where the default tolerance needs `row_count`."""
        return min(round(row_count / self.tolerance_ratio**2), MAX_PILOT_ROWS)

    @property
    def default_size(self) -> int:
        return self.scale_row_count(DEFAULT_PILOT_ROWS)

    @property
    def size(self) -> int:
        """The row count before `conditions`. Sampling rounds it up to whole chunks."""
        return self.default_size if self.requested_size is None else self.requested_size

    @property
    def chunk_size(self) -> int:
        return min(self.default_size, CHUNK_SIZE)

    def resize(self, size: float) -> "Pilot":
        return replace(self, requested_size=int(min(size, MAX_PILOT_ROWS)))

    def filter_rows(self, condition: Condition, names: Iterable[str]) -> "Pilot":
        """Return the pilot restricted to the rows that satisfy `condition`, which reads `names`."""
        condition_names = (*self.condition_names, *names)
        return replace(self, conditions=(*self.conditions, condition), condition_names=condition_names)

    def iter_chunks(self, names: Iterable[str]) -> Iterator[RowBatch]:
        attributes = self._collect_attributes(names)
        for start in range(0, self.size, self.chunk_size):
            yield self._sample_rows(start, self.chunk_size, attributes)

    def sample_head(self, names: Iterable[str], size: int) -> RowBatch:
        """Return those of the first `size` rows that meet the conditions."""
        return self._sample_rows(0, size, self._collect_attributes(names))

    def _collect_attributes(self, names: Iterable[str]) -> list[Attribute]:
        # Sorting by index avoids a scan of the graph, which is quadratic when done for each input.
        ancestor_names = find_ancestor_names(self.graph, (*names, *self.condition_names))
        return [self.graph[name] for name in sorted(ancestor_names, key=self._get_signature)]

    def _sample_rows(self, start: int, size: int, attributes: list[Attribute]) -> RowBatch:
        rows: RowBatch = self._sample_block(start, size, attributes)
        for condition in self.conditions:
            rows = rows.select(np.flatnonzero(condition(rows)))
        return rows

    def _sample_block(self, start: int, size: int, attributes: list[Attribute]) -> Block:
        block = Block(("pilot", self.seed), start, size)
        block.arrays[ROW] = _compute_row_numbers(start, size, *self.row_range)
        # The later chunks of a large pass would only evict its first chunks.
        should_cache = (start // size + 1) * len(attributes) <= _CACHE_CAPACITY
        keys = {
            attribute.name: (start, size, *self.get_column_key(attribute.name)) for attribute in attributes
        }
        block.arrays |= {
            name: cached for name, key in keys.items() if (cached := _chunk_cache.get(key)) is not None
        }
        block.draw(attributes)
        for name, key in keys.items() if should_cache else ():
            _chunk_cache.put(key, block[name])
        return block

    def get_state_key(self) -> Hashable:
        """Return a key that identifies all rows of the current graph. It ignores `conditions`."""
        digest = self._get_signature(next(reversed(list(self.graph)))).digest if self.graph else ""
        return digest, self.seed, self.row_range, self.tolerance, self.size, get_revision()

    def get_column_key(self, name: str) -> StreamKey:
        """Return a key that identifies the chunks of column `name`. It ignores `conditions`."""
        signature = self._get_signature(name)
        return self.seed, self.chunk_size, signature.digest, str(self.row_range) if signature.uses_row else ""

    def _get_signature(self, name: str) -> _Signature:
        if name not in self._signatures:
            _, digest, uses_row = next(
                reversed(self._signatures.values()), _Signature(0, str(get_revision()), False)
            )
            for attribute in islice(self.graph.values(), len(self._signatures), None):
                digest = hash_key(
                    (digest, attribute.name, to_xml(attribute.node), *attribute.parents), 16
                ).hex()
                uses_row |= attribute.uses_row
                self._signatures[attribute.name] = _Signature(len(self._signatures), digest, uses_row)
        return self._signatures[name]

    def map_chunks(self, compute: Callable[[RowBatch], Array], names: Iterable[str]) -> Array:
        """Apply `compute`, which reads `names`, to each chunk, and concatenate along the last axis."""
        # Unlike a comprehension, map() releases each chunk before it samples the next.
        return np.concatenate(list(map(compute, self.iter_chunks(names))), axis=-1)

    def sample_column(self, name: str) -> Array:
        return self.map_chunks(lambda rows: rows[name], [name])

    def sample_columns(self, names: Sequence[str]) -> dict[str, Array]:
        """Return the columns `names`, in one pass. They may be cached, so do not modify them."""
        chunks = list(self.iter_chunks(names))
        if len(chunks) == 1:
            return {name: chunks[0][name] for name in names}
        return {name: np.concatenate([rows[name] for rows in chunks]) for name in names}

    def count_rows(self) -> int:
        return sum(rows.size for rows in self.iter_chunks(()))


def compute_winsorized_moments(values: Array) -> tuple[float, float]:
    """Return the mean and standard deviation, winsorised at .5% so that no outlier sets the scale."""
    sorted_values = np.sort(values)
    tail_count = len(values) // 200
    winsorized = (
        sorted_values.clip(sorted_values[tail_count], sorted_values[-1 - tail_count])
        if sorted_values[tail_count] < sorted_values[-1 - tail_count]
        else sorted_values
    )
    # Scaling first prevents overflow and underflow of the squares.
    scale = float(winsorized[-1] - winsorized[0])
    return (
        (float(winsorized.mean()), float((winsorized / scale).std()) * scale)
        if scale
        else (float(winsorized[0]), 0.0)
    )
