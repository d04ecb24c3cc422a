"""Tasks on a Dask cluster. Results return to the client, so the machines need no shared file system."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from datagen.errors import DatagenError, JobError, format_install_hint, truncate_text
from datagen.parallel.plugin_transfer import PluginBundle, bundle_plugins
from datagen.plugins import load_entry_points
from datagen.versions import get_versions

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 10
_MAX_PENDING_TASKS = 4096
_OUTPUT_AFFECTING_PACKAGES = ("datagen", "numpy", "scipy", "polars")
_CONNECTION_LOST_MESSAGE = "the Dask scheduler or its workers were lost; run the command again"


@contextmanager
def connect_cluster(address: str, jobs: int | None) -> Iterator["Cluster"]:
    """Connect to the scheduler at `address`. The client does not become Dask's default client."""
    try:
        from distributed import Client
    except ImportError:
        raise DatagenError(format_install_hint("--scheduler needs Dask", "dask[distributed]")) from None
    if not address.strip():
        raise DatagenError("the scheduler's address is empty; give it as tcp://HOST:PORT")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise DatagenError(
            f"cannot reach a Dask scheduler at '{truncate_text(address)}': {error}; "
            "start one with `dask scheduler`, and give its address as tcp://HOST:PORT"
        ) from error
    try:
        if not client.nthreads():  # type: ignore[no-untyped-call]
            logging.getLogger("datagen").warning("waiting for a worker; start one: dask worker %s", address)
        # A worker that loaded its own entry points could have another version of a plugin.
        load_entry_points()
        yield Cluster(client, jobs)
    finally:
        client.close()  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Cluster:
    client: Any
    jobs: int | None = None

    def get_thread_count(self) -> int:
        with self._translate_errors():
            return self.jobs or max(sum(self.client.nthreads().values()), 1)

    def submit(self, function: Callable[[], Any]) -> Any:
        """Return the future of `function()`. It fails on a worker whose library versions differ."""
        # A callable object, because Dask would search a function's arguments for tasks.
        with self._translate_errors():
            task = _Task(bundle_plugins(), function, get_versions())
            return self.client.submit(task, key=f"datagen-{os.urandom(12).hex()}")

    def get_result(self, future: Any, on_crash: Callable[[], R]) -> R:
        """Return the future's result, or `on_crash()` if Dask gave up after it killed several workers."""
        from distributed import KilledWorker

        with self._translate_errors():
            try:
                return future.result()  # type: ignore[no-any-return]
            except KilledWorker:
                return on_crash()
            finally:
                future.release()

    def map(self, function: Callable[[T], R], items: Iterable[T], on_crash: Callable[[T], R]) -> Iterator[R]:
        """Yield `function(item)` in order, with a bounded number of tasks submitted in advance."""
        remaining_items, pending = iter(items), deque[tuple[T, Any]]()
        while True:
            # Queried on each iteration, because workers can join and leave.
            free_slot_count = (self.jobs or min(3 * self.get_thread_count(), _MAX_PENDING_TASKS)) - len(
                pending
            )
            pending += (
                (item, self.submit(partial(function, item)))
                for item in islice(remaining_items, max(free_slot_count, 0))
            )
            if not pending:
                return
            item, future = pending.popleft()
            yield self.get_result(future, partial(on_crash, item))

    def check_connected(self) -> None:
        if self.client.status != "running":
            raise JobError(_CONNECTION_LOST_MESSAGE)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except DatagenError:
            raise
        except (CancelledError, OSError) as error:
            raise JobError(_CONNECTION_LOST_MESSAGE) from error
        except Exception as error:
            self.check_connected()
            raise JobError(
                f"a Dask worker could not do its task: {type(error).__name__}: {error}; "
                "install the same datagen on the scheduler and on every worker"
            ) from error


@dataclass(eq=False)
class _Task:
    plugins: PluginBundle | None
    function: Callable[[], Any]
    versions: Mapping[str, str]

    def __call__(self) -> Any:
        for name in _OUTPUT_AFFECTING_PACKAGES:
            if (worker_version := get_versions()[name]) != self.versions[name]:
                raise JobError(
                    f"a Dask worker has {name} {worker_version}, but this machine has {self.versions[name]}, "
                    "so their data could differ; install the same version on both"
                )
        if self.plugins:
            self.plugins.install()
        return self.function()
