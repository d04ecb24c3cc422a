"""The options with which a file or DataFrame is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from datagen.errors import DatagenError, format_list, format_suggestion
from datagen.runs import CLASSIFICATION, REGRESSION

Target = str | Literal[False] | None
"""A column name, None for the default target, or False for no target."""

TASKS = (CLASSIFICATION, REGRESSION)


@dataclass(frozen=True)
class ReadOptions:
    """The user's overrides. `nominal`, `ignore` and `keep` also accept one name or None."""

    target: Target = None
    task: str | None = None
    nominal: Sequence[str] = ()
    """Columns to read as labels."""
    decimal: str | None = None
    """The decimal mark of a CSV file."""
    encoding: str | None = None
    """The text encoding of a CSV or ARFF file; UTF-8 by default."""
    ignore: Sequence[str] = ()
    """Columns to exclude from the inputs."""
    keep: Sequence[str] = ()
    """Columns that are inputs even if they are detected as identifiers."""
    header: bool | None = None
    """Whether the first row of a CSV file holds names; by default it is inferred."""

    def __post_init__(self) -> None:
        for field_name in ("nominal", "ignore", "keep"):
            names = getattr(self, field_name)
            names = () if names is None else [names] if np.isscalar(names) else names
            object.__setattr__(self, field_name, tuple(map(str, names)))
        target: object = self.target
        if target is not None and not np.isscalar(target):
            raise DatagenError("target is a column's name, not its values; add them to the data as a column")
        if self.target is not None and self.target is not False:
            object.__setattr__(self, "target", str(self.target))
        if self.task is not None and self.task not in TASKS:
            raise DatagenError(f"there is no task '{self.task}'; {format_suggestion(self.task, TASKS)}")
        if self.decimal not in (None, ".", ","):
            raise DatagenError(f"decimal='{self.decimal}' is not a decimal mark; use '.' or ','")
        if self.header is not None and not isinstance(self.header, bool):
            raise DatagenError(f"header={self.header!r} is not a boolean; use True, False or None")
        if conflicts := [name for name in self.ignore if name in self.keep]:
            raise DatagenError(
                f"ignore and keep both name {format_list(conflicts)}; remove it from one of them"
            )
        if self.target in self.ignore:
            raise DatagenError(f"target='{self.target}' is also named in ignore; remove it from one of them")
