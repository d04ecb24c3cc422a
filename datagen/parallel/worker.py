"""A worker process for calls that may hang or crash. It can be killed at any time, and restarts on demand."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any, TypeVar

from datagen.errors import DatagenError
from datagen.parallel.plugin_transfer import PluginBundle, bundle_plugins
from datagen.parallel.start_methods import (
    HAS_FORK_SERVER,
    PRELOAD_MODULE,
    configure_worker_process,
    start_fork_server,
)

T = TypeVar("T")

_START_LOCK = threading.Lock()


class WorkerError(Exception):
    """The call raised an exception, or the process died. A `DatagenError` is kept as `__cause__`."""


class Worker:
    """Runs `function(*bound_arguments, *arguments)` in a child process that exits with its parent.

    `bound_arguments` are sent once per process, so they can be large and can cache state between calls.
    """

    def __init__(self, *bound_arguments: object) -> None:
        self._bound_arguments = bound_arguments
        self._process: Any = None
        self._connection: Any = None

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.is_alive()

    @property
    def wait_handles(self) -> list[Any]:
        """The handles for `multiprocessing.connection.wait`: one is ready after a message or an exit."""
        return [self._connection, self._process.sentinel]

    def start(self) -> None:
        """Start the process, unless it has been started and not stopped."""
        if self._process is not None:
            return
        context: Any = multiprocessing.get_context("forkserver" if HAS_FORK_SERVER else "spawn")
        connection, child_connection = context.Pipe()
        arguments = (bundle_plugins(), child_connection, self._bound_arguments)
        process = context.Process(target=_serve, args=arguments, daemon=True)
        with child_connection, _START_LOCK, _hide_main_module():
            start_fork_server()
            process.start()
        self._process, self._connection = process, connection

    def stop(self) -> None:
        """Kill the process, if there is one."""
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()
            self._connection.close()

    def call(self, timeout: float | None, function: Callable[..., T], *arguments: Any) -> T:
        """Return the result of `function`, or raise `WorkerError`.

        After `timeout` seconds, start-up included, kill the process and raise `TimeoutError`.
        """
        if timeout is not None and timeout <= 0:
            raise TimeoutError
        start_time = time.monotonic()
        try:
            self.submit(_Call(function), *arguments)
            if not self.poll(None if timeout is None else max(start_time + timeout - time.monotonic(), 0)):
                raise TimeoutError
            error_message, result = self.receive()
        except BaseException as error:
            self.stop()
            if isinstance(error, EOFError | ConnectionError):
                raise WorkerError("its process died, perhaps for lack of memory") from error
            raise
        if error_message:
            raise WorkerError(error_message) from result
        return result  # type: ignore[no-any-return]

    def submit(self, function: Callable[..., Iterable[object]], *arguments: Any) -> None:
        """Start the generator `function` without waiting. Each value that it yields is one message."""
        self.start()
        self._connection.send((bundle_plugins(), function, arguments))

    def poll(self, timeout: float | None = 0) -> bool:
        """Return whether `receive` will not block, after waiting at most `timeout` seconds for that."""
        return bool(self._connection.poll(timeout))

    def receive(self) -> Any:
        """Return the next message. Raise `EOFError` or `ConnectionError` if the process has exited."""
        return self._connection.recv()

    def wait_for_exit(self, timeout: float | None = None) -> int | None:
        """Return the exit code, or None if the process is still alive after `timeout` seconds."""
        self._process.join(timeout)
        return self._process.exitcode  # type: ignore[no-any-return]


class _Call:
    """Adapts a function to a generator of one message: (None, result) or (error message, cause)."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def __call__(self, *arguments: object) -> Iterator[tuple[str | None, object]]:
        try:
            result = self._function(*arguments)
        except Exception as error:
            # Other exceptions may not be picklable.
            cause = error if isinstance(error, DatagenError) else None
            yield f"{type(error).__name__}: {error}".partition("\n")[0], cause
        else:
            yield None, result


@contextmanager
def _hide_main_module() -> Iterator[None]:
    """Replace `__main__` with an empty module, so that the child does not run the user's script again."""
    main_module, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main_module


def _serve(plugins: PluginBundle | None, connection: Connection, bound_arguments: tuple[object, ...]) -> None:
    configure_worker_process()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if PRELOAD_MODULE not in sys.modules:
        from threadpoolctl import threadpool_limits

        # These libraries were imported before the environment limited them to one thread.
        threadpool_limits(1)
    # Standard output is reserved for results, so a learner's output goes to standard error.
    os.dup2(2, 1)
    try:
        while True:
            _, function, arguments = connection.recv()
            for message in function(*bound_arguments, *arguments):
                connection.send(message)
    except (EOFError, ConnectionError):
        os._exit(0)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
