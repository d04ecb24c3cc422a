"""A pool of Dask workers. Only the submitting process accesses the database."""

import multiprocessing
import threading
import time
from contextlib import ExitStack
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from datagen.expdb.records import Batch
from datagen.experiments.runner.batch_executor import PickledObjects, RunFinished, StageResult
from datagen.experiments.runner.local_pool import LocalPool
from datagen.parallel.cluster import connect_cluster
from datagen.runs import CRASHED, Outcome

_thread_state = threading.local()


class ClusterPool:
    def __init__(self, address: str, jobs: int | None) -> None:
        self._stack = ExitStack()
        self._cluster = self._stack.enter_context(connect_cluster(address, jobs))
        self._pending: dict[Any, Batch] = {}
        self._completed: SimpleQueue[Any] = SimpleQueue()
        self._cached_thread_count = (0.0, 1)

    @property
    def slot_count(self) -> int:
        # Refreshed periodically, because workers can join and leave.
        if time.monotonic() > self._cached_thread_count[0]:
            self._cached_thread_count = (time.monotonic() + 2, self._cluster.get_thread_count())
        return self._cached_thread_count[1]

    @property
    def busy_count(self) -> int:
        return len(self._pending)

    def submit(self, batch: Batch, objects: PickledObjects) -> None:
        future = self._cluster.submit(partial(_run_in_child_process, batch, objects))
        self._pending[future] = batch
        future.add_done_callback(self._completed.put)

    def collect(self, timeout: float) -> list[StageResult]:
        try:
            future = self._completed.get(timeout=timeout)
        except Empty:
            self._cluster.check_connected()
            return []
        return self._cluster.get_result(future, partial(_create_crash_results, self._pending.pop(future)))

    def close(self) -> None:
        self._stack.close()


def _run_in_child_process(batch: Batch, objects: PickledObjects) -> list[StageResult]:
    """Run `batch` in a child process, so that a learner can neither block nor kill the Dask worker."""
    # Under a Dask nanny the worker is a daemon, which cannot have children. A `Worker` exits with its parent.
    multiprocessing.current_process().daemon = False
    if not hasattr(_thread_state, "pool"):
        _thread_state.pool = LocalPool(1)
    pool, results = _thread_state.pool, []
    pool.submit(batch, objects)
    while pool.busy_count:
        results += pool.collect(60)
    return results


def _create_crash_results(batch: Batch) -> list[StageResult]:
    outcome = Outcome(CRASHED, "every Dask worker that took this run was lost")
    return [RunFinished(run_id, outcome) for run_id in batch.runs]
