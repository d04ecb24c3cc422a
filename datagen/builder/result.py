"""The progress and the result of a build."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from datagen.errors import DatagenError

Progress = Callable[[int, int], None]
"""Receives the completed count and the total count: of rows for a dataset, of datasets for a suite."""


@dataclass(frozen=True)
class BuildResult:
    """The outcome of a build that ran to its end, though some datasets of a suite may have failed."""

    path: Path
    """The data file, or the suite's directory."""
    summary: str | None
    """The line for standard output. None if the data went to a stream."""
    notes: tuple[str, ...] = ()
    """Warnings about unused factors and unlisted files."""
    error: DatagenError | None = None

    def raise_if_failed(self) -> None:
        """Raise the error that names the failed datasets, if any."""
        if self.error is not None:
            raise self.error
