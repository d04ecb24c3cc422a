"""The interface of the format writers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from datagen.table import Table

Sink = Callable[[bytes], object]


class ByteStream:
    """A file-like adapter of a sink. Polars passes it bytes uncopied, and has no descriptor to bypass it."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink

    def write(self, data: bytes) -> int:
        self._sink(data)
        return len(data)

    def flush(self) -> None:
        pass


class Writer(ABC):
    """Writes one format. The constructor raises `DatagenError` for columns that it cannot hold."""

    @abstractmethod
    def encode(self, block: Table) -> Any:
        """Return the encoded form of `block`. This is the expensive step, and is thread-safe."""

    @abstractmethod
    def write(self, encoded_blocks: Iterable[Any], sink: Sink, has_header: bool = True) -> None: ...
