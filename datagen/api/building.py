"""The build that `datagen.build`, `Spec.build` and `Suite.build` share."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datagen.builder.build import run_build
from datagen.builder.options import BuildOptions
from datagen.builder.result import Progress
from datagen.engine.dataset import CompiledDataset

if TYPE_CHECKING:
    from datagen.suites.plan import SuitePlan


def build_or_raise(
    source: "CompiledDataset | SuitePlan",
    output: str | os.PathLike[str] | None,
    progress: Progress | None = None,
    **options: Any,
) -> Path:
    """Build `source` with the `BuildOptions` in `options`, warn of its notes, and return its path."""
    result = run_build(source, output, BuildOptions(**options), progress)
    if result.notes:
        warnings.warn("\n".join(result.notes), stacklevel=3)
    result.raise_if_failed()
    return result.path
