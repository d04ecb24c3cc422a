"""How worker processes are started, and the import rule that follows from it.

`fork` starts a worker in milliseconds, but is safe only while the process has one thread. Importing Polars
starts threads; so do a progress bar, OpenMP, and OpenBLAS unless `OPENBLAS_NUM_THREADS=1`, which the command
line sets. Hence:

- The process pool forks if `can_fork()`. Otherwise it starts new interpreters, with the same results but
  about a second later. **Code that runs before the pool starts must not import Polars or start a thread,** so
  it imports the modules that need Polars inside functions. `tests/parallel/test_start_methods.py` checks
  this for each command that depends on it.
- A `Worker` can be started at any time, so it is forked by the fork server: a separate, idle
  process that has imported scikit-learn but not Polars. Where there is no fork server, it is spawned.
"""

import multiprocessing
import os
import signal
from pathlib import Path

from datagen.memory import retain_freed_memory

HAS_FORK_SERVER = "forkserver" in multiprocessing.get_all_start_methods()
PRELOAD_MODULE = "datagen.experiments.runner.preload"
"""Imported by the fork server only."""
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "POLARS_MAX_THREADS",
        "LOKY_MAX_CPU_COUNT",
    ),
    "1",
)


def can_fork() -> bool:
    """Return whether this process is known to have one thread. Native threads count too."""
    task_directory = Path("/proc/self/task")
    return task_directory.is_dir() and len(list(task_directory.iterdir())) == 1


def start_fork_server() -> None:
    """Start the fork server without waiting for it, so that its imports overlap the caller's work."""
    if HAS_FORK_SERVER:
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload([PRELOAD_MODULE])
        forkserver.ensure_running()


def configure_worker_process() -> None:
    """Ignore SIGINT, which the parent handles, and limit libraries imported later to one thread."""
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    retain_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
