"""A suite's datasets as arrays, in order, without files."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self, TypeVar

from datagen.builder.options import BuildOptions
from datagen.errors import DatagenError
from datagen.parallel.plugin_transfer import bundle_plugins
from datagen.parallel.processes import map_in_processes
from datagen.parallel.threads import get_core_count
from datagen.suites.cells import CellPlan
from datagen.suites.failures import CellFailure, combine_failures, create_crash_failure, run_catching_errors
from datagen.suites.plan import SuitePlan
from datagen.truth.arrays import Arrays, sample_arrays

T = TypeVar("T")
_TORCH_DATA_MODULE = "torch.utils.data"


def sample_cell(options: BuildOptions, cell: CellPlan) -> Arrays:
    return sample_arrays(cell.load(), options.rows, options.sample, options.truth)


def map_cells(
    function: Callable[[CellPlan], T], suite: SuitePlan, options: BuildOptions, positions: slice = slice(None)
) -> Iterator[T | CellFailure]:
    """Yield `function(cell)` in order, for the cells at `positions` of the shard in `options`."""
    shard = options.parsed_shard
    selected = range(shard.count_cells(len(suite)))[positions]
    return map_in_processes(
        partial(run_catching_errors, function),
        (suite[shard.get_cell_index(position)] for position in selected),
        len(selected),
        options.jobs or get_core_count(),
        create_crash_failure,
        is_ordered=True,
    )


class ArrayStream:
    """An iterator of `Arrays`, which PyTorch accepts as an `IterableDataset` and splits among its workers."""

    def __init__(self, suite: SuitePlan, options: BuildOptions) -> None:
        self._suite, self._options = suite, options
        self._creator_pid = os.getpid()
        # By process ID: a forked copy must neither advance nor close its parent's pool.
        self._results: dict[int, Iterator[Arrays | CellFailure]] = {}
        if (torch_data := sys.modules.get(_TORCH_DATA_MODULE)) is not None:
            torch_data.IterableDataset.register(ArrayStream)

    def __getstate__(self) -> dict[str, Any]:
        # Unpickling the bundle installs the plugins in a spawned worker.
        return {"_plugins": bundle_plugins(), **self.__dict__, "_results": {}}

    def __iter__(self) -> Self:
        if os.getpid() != self._creator_pid and _get_loader_worker() is not None:
            self._results.pop(os.getpid(), None)  # A persistent worker calls this once per epoch.
        return self

    def __next__(self) -> Arrays:
        if (pid := os.getpid()) not in self._results:
            sample = partial(sample_cell, self._options)
            self._results[pid] = map_cells(sample, self._suite, self._options, self._get_worker_positions())
        result = next(self._results[pid])
        if isinstance(result, CellFailure):
            raise combine_failures(DatagenError, [result], "this dataset of the suite failed")
        return result

    def _get_worker_positions(self) -> slice:
        worker = _get_loader_worker()
        # A shard that was chosen inside the worker is already that worker's part.
        if worker is None or (self._options.shard is not None and os.getpid() == self._creator_pid):
            return slice(None)
        return slice(worker.id, None, worker.num_workers)


def _get_loader_worker() -> Any:
    """Return PyTorch's `WorkerInfo` if this process is a `DataLoader` worker, else None."""
    torch_data = sys.modules.get(_TORCH_DATA_MODULE)
    return torch_data.get_worker_info() if torch_data else None
