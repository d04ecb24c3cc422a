"""The process pool, for many small tasks that hold the GIL. See `start_methods` for how it starts."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from datagen.parallel.plugin_transfer import PluginBundle, bundle_plugins
from datagen.parallel.start_methods import SINGLE_THREAD_ENVIRONMENT, can_fork, configure_worker_process

T = TypeVar("T")
R = TypeVar("R")

_MAX_BATCH_SIZE = 32
# About twice the start-up time of a new interpreter.
_MIN_SECONDS_TO_SPAWN = 1.5


def map_in_processes(
    function: Callable[[T], R],
    items: Iterable[T],
    item_count: int,
    jobs: int,
    on_crash: Callable[[T], R],
    *,
    is_expensive: bool = False,
    is_ordered: bool = False,
) -> Iterator[R]:
    """Yield `function(item)` for `item_count` items, using up to `jobs` processes.

    Results are in completion order, or with `is_ordered` in the order of `items`.
    `on_crash(item)` replaces the result of an item that kills its process. If the pool cannot fork, items
    run in this process until their timing justifies new interpreters; `is_expensive` skips that measurement.
    """
    pending_items = iter(items)
    if min(jobs, item_count) <= 1 or multiprocessing.current_process().daemon:
        yield from map(function, pending_items)
        return
    done_count = 0
    if not is_expensive and not can_fork():
        start_time = time.monotonic()
        for done_count, item in enumerate(pending_items, 1):
            yield function(item)
            # The first item's time includes imports, so a short measurement would overestimate.
            elapsed = time.monotonic() - start_time
            if elapsed > 0.3 and elapsed / done_count * (item_count - done_count) > _MIN_SECONDS_TO_SPAWN:
                break
        else:
            return
    batches = _split_batches(pending_items, item_count - done_count, jobs)
    while interrupted_items := (
        yield from _map_until_crash(function, batches, min(jobs, item_count), is_ordered)
    ):
        # Retry one item at a time, to identify which of them kills its process.
        single_batches = ([item] for item in interrupted_items)
        while crashed_items := (yield from _map_until_crash(function, single_batches, 1)):
            yield from map(on_crash, crashed_items)


def _split_batches(items: Iterator[T], remaining_count: int, jobs: int) -> Iterator[list[T]]:
    """Yield batches of decreasing size, so that the processes finish at about the same time."""
    while batch := list(islice(items, max(min(remaining_count // (jobs * 6), _MAX_BATCH_SIZE), 1))):
        remaining_count -= len(batch)
        yield batch


def _map_until_crash(
    function: Callable[[T], R], batches: Iterator[list[T]], jobs: int, is_ordered: bool = False
) -> Generator[R, None, list[T]]:
    """Yield results. If a process dies, return the items that were submitted but not completed."""
    running: dict[Future[list[R]], list[T]] = {}
    interrupted_items: list[T] = []
    max_running = 2 * jobs if jobs > 1 else 1
    with _open_pool(jobs) as pool:
        while True:
            for batch in islice(batches, 0 if interrupted_items else max_running - len(running)):
                try:
                    running[pool.submit(_run_batch, function, batch)] = batch
                except BrokenExecutor as error:
                    failed_future: Future[list[R]] = Future()
                    failed_future.set_exception(error)
                    running[failed_future] = batch
            if not running:
                return interrupted_items
            awaited = [next(iter(running))] if is_ordered else running
            for future in wait(awaited, return_when=FIRST_COMPLETED).done:
                batch = running.pop(future)
                if isinstance(future.exception(), BrokenExecutor) or (is_ordered and interrupted_items):
                    interrupted_items += batch
                else:
                    yield from future.result()


@contextmanager
def _open_pool(jobs: int) -> Iterator[Executor]:
    pool: Executor
    if can_fork():
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _initialize, (os.getpid(),))
    else:
        # Unlike the standard library's spawned processes, loky's do not run the user's script again.
        from joblib.externals import loky

        pool = loky.ProcessPoolExecutor(
            jobs,
            initializer=_initialize,
            initargs=(os.getpid(), bundle_plugins()),
            env=SINGLE_THREAD_ENVIRONMENT,
        )
    try:
        yield pool
    except BaseException:
        # Not all new children: while a stream is suspended, its consumer may start processes of its own.
        for process in list(vars(pool)["_processes"].values()):
            process.terminate()
        raise
    finally:
        pool.shutdown()


def _initialize(parent_pid: int, plugins: PluginBundle | None = None) -> None:
    """Configure a worker. Unpickling `plugins` has installed them; a forked worker inherits them."""
    configure_worker_process()
    signal.signal(signal.SIGTERM, _handle_sigterm)

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def _handle_sigterm(*_: object) -> None:
    # Raise SystemExit, so that partial files are removed. A second signal must not interrupt the cleanup.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    exit_timer = threading.Timer(2, os._exit, [1])
    exit_timer.daemon = True
    exit_timer.start()
    sys.exit(1)


def _run_batch(function: Callable[[T], R], items: list[T]) -> list[R]:
    try:
        return list(map(function, items))
    except SystemExit:
        # The executor would catch it and continue with the next batch.
        os._exit(1)
