"""Executes batches in a worker process. Each stage is reported first, so a crash can be attributed to it."""

import random
import time
import traceback
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from datagen.errors import DatagenError
from datagen.expdb.records import Batch, RunRecord, get_utc_now
from datagen.experiments.dataset import LoadedDataset, UnavailableError
from datagen.experiments.evaluation import get_methods
from datagen.experiments.evaluation.evaluator import Evaluator, FoldCache
from datagen.experiments.output_capture import capture_output
from datagen.experiments.runner.datasets import check_plugin_versions, load_queued_dataset
from datagen.experiments.runner.identity import ComponentLoader
from datagen.experiments.runner.machine import measure_machine
from datagen.runs import DONE, FAILED, SKIPPED, DatasetDescription, Measure, Outcome, has_convergence_warning

PickledObjects = Mapping[str, bytes]
"""The pickled datasets, learners and chains that exist only in the queuing process, by key."""
DESCRIBING = "describing"


@dataclass(frozen=True)
class StageStarted:
    stage: int | str
    """A run's id, or DESCRIBING."""


@dataclass(frozen=True)
class RunFinished:
    run_id: int
    outcome: Outcome


@dataclass(frozen=True)
class DatasetDescribed:
    dataset_id: int
    description: DatasetDescription


StageResult = RunFinished | DatasetDescribed


def run_batch(batch: Batch, objects: PickledObjects) -> Iterator[StageStarted | StageResult]:
    """Yield the start and the result of each stage of `batch`. This runs in the worker process."""
    return _get_executor().execute(batch, objects)


@cache
def _get_executor() -> "_BatchExecutor":
    return _BatchExecutor()


class _BatchExecutor:
    """Caches the last dataset and its prepared folds, because consecutive batches often share them."""

    def __init__(self) -> None:
        self._data: LoadedDataset | None = None
        self._dataset_key: str | None = None
        self._fold_cache = FoldCache()
        self._rebuilder = ComponentLoader()

    def execute(self, batch: Batch, objects: PickledObjects) -> Iterator[StageStarted | StageResult]:
        try:
            if self._data is None or self._dataset_key != batch.dataset.key:
                self._data, self._fold_cache = None, FoldCache()
                self._data = load_queued_dataset(batch.dataset, objects.get(batch.dataset.key))
                self._dataset_key = batch.dataset.key
        except Exception as error:
            for run_id in batch.runs:
                yield RunFinished(
                    run_id,
                    replace(_create_failure_outcome(error), started=get_utc_now(), machine=measure_machine()),
                )
            return
        if batch.needs_description:
            yield StageStarted(DESCRIBING)
            yield DatasetDescribed(batch.dataset_id, self._data.describe())
        for run_id, run in batch.runs.items():
            yield StageStarted(run_id)
            yield RunFinished(run_id, self._execute_run(self._data, run, objects))

    def _execute_run(self, data: LoadedDataset, run: RunRecord, objects: PickledObjects) -> Outcome:
        start_timestamp, start_time = get_utc_now(), time.perf_counter()
        with capture_output() as output:
            try:
                outcome = self._evaluate(data, run, objects)
            except BaseException as error:
                outcome = _create_failure_outcome(error)
        return replace(
            output.add_to(outcome),
            started=start_timestamp,
            seconds=time.perf_counter() - start_time,
            machine=measure_machine(),
        )

    def _evaluate(self, data: LoadedDataset, run: RunRecord, objects: PickledObjects) -> Outcome:
        if run.evaluation.method not in get_methods():
            raise UnavailableError(
                f"this version of datagen has no evaluation method '{run.evaluation.method}'"
            )
        metric_versions = run.evaluation.options.get("metrics", {})
        check_plugin_versions({f"metric {name}": version for name, version in metric_versions.items()})
        learner, chain, task = self._rebuilder.load_components(run, objects)
        job = Evaluator(
            learner,
            chain,
            task,
            run.seed,
            run.keep_predictions,
            True,
            self._fold_cache,
            run.preprocessing.key,
        )
        if not learner.is_builtin or not all(step.is_builtin for step in chain.steps):
            # User-defined code may use the global random generators.
            random.seed(run.seed)
            np.random.seed(run.seed)  # noqa: NPY002
        outcome = get_methods()[run.evaluation.method].run(job, data, run.evaluation.options)
        if outcome.status != DONE:
            return outcome
        # Users' metrics have no database column, so they are stored as measures.
        return replace(
            outcome,
            scores={name: value for name, value in outcome.scores.items() if name not in metric_versions},
            measures=(*outcome.measures, *(Measure(name, outcome.scores[name]) for name in metric_versions)),
            converged=not has_convergence_warning(outcome.details),
        )


def _create_failure_outcome(error: BaseException) -> Outcome:
    if isinstance(error, DatagenError):
        return Outcome(SKIPPED if isinstance(error, UnavailableError) else FAILED, str(error))
    text = f"{type(error).__name__}: {error}"[:2000].encode(errors="replace").decode()
    return Outcome(FAILED, text, details={"traceback": "".join(traceback.format_tb(error.__traceback__, -8))})
