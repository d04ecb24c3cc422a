"""Runs calls that need scikit-learn in a process that has imported it, since the import takes a second."""

import sys
from collections.abc import Callable
from typing import TypeVar

from datagen.errors import DatagenError
from datagen.parallel.worker import Worker, WorkerError

T = TypeVar("T")


class Delegate:
    def __init__(self) -> None:
        self._worker = Worker()

    def call(self, function: Callable[..., T], *arguments: object, isolate: bool = False) -> T:
        """Return the result of `function`. With `isolate`, it never runs in this process."""
        if "sklearn" in sys.modules and not isolate:
            return function(*arguments)
        try:
            return self._worker.call(None, function, *arguments)
        except WorkerError as error:
            if isinstance(error.__cause__, DatagenError):
                raise error.__cause__ from None
            raise

    def close(self) -> None:
        self._worker.stop()
