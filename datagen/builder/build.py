"""The entry point of every build."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from datagen.builder.options import BuildOptions
from datagen.builder.result import BuildResult, Progress
from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError, SourceLocation

if TYPE_CHECKING:
    from datagen.suites.plan import SuitePlan

_HDF5_SUFFIXES = (".h5", ".hdf5")


def run_build(
    source: "CompiledDataset | SuitePlan",
    output: str | os.PathLike[str] | None,
    options: BuildOptions,
    progress: Progress | None = None,
) -> BuildResult:
    """Build a dataset, or what a suite lacks. A trailing `/` makes `output` a directory."""
    path = None if output is None else Path(output)
    is_directory = output is not None and os.fspath(output).endswith("/")
    # Deferred imports: a dataset needs Polars and no suite code, and a suite forks before Polars loads.
    if path and path.suffix.lower() in _HDF5_SUFFIXES and not is_directory and not path.is_dir():
        if isinstance(source, CompiledDataset):
            raise DatagenError(
                "an HDF5 file holds a suite, and this spec is one dataset; put it in <suite replicates=...>",
                SourceLocation(str(path)),
            )
        from datagen.builder.hdf5 import dump_suite

        return dump_suite(source, path, options, progress)
    if options.context_rows or options.keep_missing:
        raise DatagenError("--context-rows and --keep-missing apply only to -o FILE.h5; omit them")
    if isinstance(source, CompiledDataset):
        from datagen.builder.dataset import build_dataset

        if options.prune:
            raise DatagenError("--prune applies only to a suite, and this spec is one dataset; omit it")
        source.resolve_row_count(options.rows)  # A refused build creates no directory.
        if path and is_directory:
            _create_directory(path)
        return build_dataset(source, path, options, progress)
    from datagen.builder.suite import build_suite

    if path and is_directory and path.suffix:
        _create_directory(path)
    return build_suite(source, path, options, progress)


def _create_directory(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DatagenError(
            f"cannot create this directory: {error.strerror}", SourceLocation(str(path))
        ) from error
