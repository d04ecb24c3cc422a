"""An ordered map on threads. NumPy, Polars and zlib release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# More threads would outpace the single writer, and each keeps a block in memory.
_MAX_THREAD_COUNT = 8


def get_core_count() -> int:
    """Return the number of CPU cores available to this process."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(function: Callable[[T], R], items: Sequence[T], jobs: int | None = None) -> Iterator[R]:
    """Yield `function(item)` in order. Only one result per thread is buffered, which bounds memory."""
    thread_count = min(jobs or min(get_core_count(), _MAX_THREAD_COUNT), len(items))
    if thread_count <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(thread_count)
    try:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
