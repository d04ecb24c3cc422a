"""A pool of local worker processes, each monitored for timeouts and crashes."""

import signal
import time
from dataclasses import replace
from multiprocessing.connection import wait
from typing import Any

from datagen.code_versions import has_user_code
from datagen.expdb.records import Batch, get_utc_now
from datagen.experiments.runner.batch_executor import (
    DESCRIBING,
    DatasetDescribed,
    PickledObjects,
    RunFinished,
    StageResult,
    StageStarted,
    run_batch,
)
from datagen.experiments.runner.machine import measure_machine
from datagen.parallel.worker import Worker
from datagen.runs import CRASHED, TIMEOUT, DatasetDescription, Outcome


class _BatchMonitor:
    """Tracks one worker's batch. After a crash or timeout, a new process runs the remaining runs."""

    def __init__(self) -> None:
        self.batch: Batch | None = None
        """The unfinished part of the batch."""
        self._objects: PickledObjects = {}
        self._code_versions: set[str] = set()
        self._worker = Worker()
        self._stage: int | str | None = None
        self._stage_start = (get_utc_now(), time.monotonic())

    @property
    def wait_handles(self) -> list[Any]:
        return self._worker.wait_handles

    @property
    def remaining_seconds(self) -> float:
        run = self.batch.runs.get(self._stage) if self.batch and isinstance(self._stage, int) else None
        return self._stage_start[1] + run.timeout - time.monotonic() if run and run.timeout else float("inf")

    def start_batch(self, batch: Batch, objects: PickledObjects) -> None:
        code_versions = _get_user_code_versions(batch)
        # A process that has imported a user's module would not load a new version of it.
        if not self._worker.is_alive or (self._code_versions and code_versions - self._code_versions):
            self.stop()
            self._code_versions = set()
            self._worker.start()
        self._code_versions |= code_versions
        self.batch, self._objects, self._stage = batch, objects, None
        try:
            self._worker.submit(run_batch, batch, objects)
        except ConnectionError:
            self._worker.wait_for_exit()

    def collect(self) -> list[StageResult]:
        """Return the received results, and a failed result if the worker crashed or timed out."""
        results: list[StageResult] = []
        is_alive = self._worker.is_alive
        try:
            while self.batch and self._worker.poll():
                results += self._handle_message(self._worker.receive())
        except (EOFError, OSError):
            is_alive = False
        if self.batch and not is_alive:
            exit_code = self._worker.wait_for_exit(1)
            results += self._handle_failure(CRASHED, f"the worker process {_format_exit_code(exit_code)}")
        elif self.batch and self.remaining_seconds <= 0:
            results += self._handle_failure(
                TIMEOUT, f"stopped after {self.batch.runs[int(self._stage or 0)].timeout:g} s"
            )
        return results

    def stop(self) -> None:
        self._worker.stop()

    def _handle_message(self, message: StageStarted | StageResult) -> list[StageResult]:
        if isinstance(message, StageStarted):
            self._stage, self._stage_start = message.stage, (get_utc_now(), time.monotonic())
            return []
        assert self.batch
        self._stage = None
        if isinstance(message, DatasetDescribed):
            self.batch = replace(self.batch, needs_description=False)
        else:
            remaining_runs = {
                run_id: run for run_id, run in self.batch.runs.items() if run_id != message.run_id
            }
            self.batch = replace(self.batch, runs=remaining_runs) if remaining_runs else None
        return [message]

    def _handle_failure(self, status: str, cause: str) -> list[StageResult]:
        assert self.batch
        self.stop()
        outcome = Outcome(
            status, cause, self._stage_start[0], time.monotonic() - self._stage_start[1], measure_machine()
        )
        if self._stage == DESCRIBING:
            results: list[StageResult] = [
                DatasetDescribed(self.batch.dataset_id, DatasetDescription(error=cause))
            ]
        elif isinstance(self._stage, int):
            results = [RunFinished(self._stage, outcome)]
        else:
            outcome = replace(
                outcome, error=f"{cause} while it loaded the data", started=get_utc_now(), seconds=None
            )
            results = [RunFinished(run_id, outcome) for run_id in self.batch.runs]
        for result in results:
            self._handle_message(result)
        if self.batch:
            self.start_batch(self.batch, self._objects)
        return results


class LocalPool:
    def __init__(self, jobs: int) -> None:
        self.slot_count = jobs
        self._monitors = [_BatchMonitor() for _ in range(jobs)]

    @property
    def busy_count(self) -> int:
        return sum(monitor.batch is not None for monitor in self._monitors)

    def submit(self, batch: Batch, objects: PickledObjects) -> None:
        next(monitor for monitor in self._monitors if monitor.batch is None).start_batch(batch, objects)

    def collect(self, timeout: float) -> list[StageResult]:
        """Return the results that are available after waiting at most `timeout` seconds."""
        busy_monitors = [monitor for monitor in self._monitors if monitor.batch]
        wait_seconds = max(0, min([timeout, *(monitor.remaining_seconds for monitor in busy_monitors)]))
        ready_handles = set(
            wait([handle for monitor in busy_monitors for handle in monitor.wait_handles], wait_seconds)
        )
        ready_monitors = (
            monitor
            for monitor in busy_monitors
            if ready_handles.intersection(monitor.wait_handles) or monitor.remaining_seconds <= 0
        )
        return [result for monitor in ready_monitors for result in monitor.collect()]

    def close(self) -> None:
        for monitor in self._monitors:
            monitor.stop()


def _get_user_code_versions(batch: Batch) -> set[str]:
    """Return the versions of user-defined code that `batch` needs."""
    versions = {run.setup.algorithm.version for run in batch.runs.values()}
    versions.update(step["version"] for run in batch.runs.values() for step in run.preprocessing.steps)
    return set(filter(has_user_code, versions))


def _format_exit_code(exit_code: int | None) -> str:
    if exit_code is not None and -exit_code in signal.valid_signals():
        hint = ", perhaps for lack of memory" if -exit_code == getattr(signal, "SIGKILL", None) else ""
        return f"was ended by signal {-exit_code} ({signal.strsignal(-exit_code)}){hint}"
    return f"exited with status {exit_code}"
