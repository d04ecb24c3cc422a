"""Moves runs from the database's queue to a pool, and their outcomes back."""

import time
from collections import deque
from collections.abc import Callable
from typing import Protocol

from datagen.expdb.queue import Runner
from datagen.expdb.records import Batch
from datagen.experiments.runner.batch_executor import (
    DatasetDescribed,
    PickledObjects,
    RunFinished,
    StageResult,
)

MAX_BATCH_SIZE = 50
_SAVE_SECONDS = 1
_POLL_SECONDS = 1
_PROGRESS_SECONDS = 0.25
_PREFETCH_SECONDS = 1
_MAX_PREFETCH_COUNT = 32


class Pool(Protocol):
    @property
    def slot_count(self) -> int: ...
    @property
    def busy_count(self) -> int: ...
    def submit(self, batch: Batch, objects: PickledObjects) -> None: ...
    def collect(self, timeout: float) -> list[StageResult]: ...
    def close(self) -> None: ...


class BatchPrefetcher:
    """Claims as many batches per commit as finished recently, since each commit waits for the disk."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._batches: deque[Batch] = deque()
        self._completion_times: deque[float] = deque(maxlen=_MAX_PREFETCH_COUNT)

    def record_completions(self, batch_count: int) -> None:
        self._completion_times.extend([time.monotonic()] * batch_count)

    def get_batch(self, target_run_count: int) -> Batch | None:
        """Return the next batch, or None if none is queued. A claim stops at `target_run_count` runs."""
        if not self._batches:
            window_start = time.monotonic() - _PREFETCH_SECONDS
            batch_count = max(1, sum(timestamp > window_start for timestamp in self._completion_times))
            batch_size = min(target_run_count, MAX_BATCH_SIZE)
            self._batches.extend(self._runner.claim_batches(batch_size, batch_count, target_run_count))
        return self._batches.popleft() if self._batches else None


def process_queue(
    runner: Runner, pool: Pool, objects: PickledObjects, watch: bool, progress: Callable[[int, int], None]
) -> list[int]:
    """Execute queued runs, and return the ids of those that this process finished.

    It returns when no run in the runner's scope is unfinished in any process. With `watch` it never returns.
    """
    finished_ids: list[int] = []
    unsaved: list[StageResult] = []
    remaining_count = total_count = 0
    next_poll_time = next_save_time = 0.0
    is_drained = False
    prefetcher = BatchPrefetcher(runner)

    def save_results() -> None:
        if unsaved:
            outcomes = {
                result.run_id: result.outcome for result in unsaved if isinstance(result, RunFinished)
            }
            descriptions = {
                result.dataset_id: result.description
                for result in unsaved
                if isinstance(result, DatasetDescribed)
            }
            runner.finish_runs(outcomes, descriptions)
            finished_ids.extend(outcomes)
            unsaved.clear()

    try:
        while True:
            if (poll_start_time := time.monotonic()) >= next_poll_time:
                save_results()
                runner.recover_runs()
                remaining_count, is_drained = runner.count_unfinished(), False
                total_count = max(total_count, remaining_count + len(finished_ids))
                if not (remaining_count or watch or pool.busy_count):
                    return finished_ids
                # Counting a long queue is slow, so polling is limited to 5% of the time.
                next_poll_time = time.monotonic() + max(
                    _POLL_SECONDS, 20 * (time.monotonic() - poll_start_time)
                )
            while not is_drained and pool.busy_count < pool.slot_count:
                # Batches shrink towards the end, so that the workers finish at about the same time.
                batch = prefetcher.get_batch(max(remaining_count // (2 * pool.slot_count), 1))
                if is_drained := batch is None:
                    break
                pool.submit(batch, _select_required_objects(batch, objects))
            busy_count = pool.busy_count
            results = pool.collect(_PROGRESS_SECONDS)
            prefetcher.record_completions(busy_count - pool.busy_count)
            unsaved += results
            remaining_count -= sum(isinstance(result, RunFinished) for result in results)
            progress(total_count - remaining_count, total_count)
            if results and not pool.busy_count and (is_drained or remaining_count <= 0):
                next_poll_time = 0
            if time.monotonic() >= next_save_time:
                save_results()
                next_save_time = time.monotonic() + _SAVE_SECONDS
    finally:
        save_results()


def _select_required_objects(batch: Batch, objects: PickledObjects) -> PickledObjects:
    keys = {key for run in batch.runs.values() for key in (run.setup.key, run.preprocessing.key)}
    return {key: objects[key] for key in (*keys, batch.dataset.key) if key in objects}
