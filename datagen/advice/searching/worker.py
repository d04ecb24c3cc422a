"""The worker and clock of a search. Tests and benchmarks substitute a simulated one."""

import time
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from datagen.parallel import worker

T = TypeVar("T")


class TimedWorker(Protocol):
    def get_time(self) -> float: ...

    def call(self, timeout: float, function: Callable[..., T], /, *arguments: Any) -> T:
        """Return `function(problem, *arguments)`, or raise `TimeoutError` or `WorkerError`."""


class SearchWorker(worker.Worker):
    def get_time(self) -> float:
        return time.monotonic()
