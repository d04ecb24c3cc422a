"""Resolution of any data argument to the datasets that it denotes."""

import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError
from datagen.formats.reading.frames import is_xy_pair
from datagen.resolver.directories import list_dataset_files
from datagen.resolver.loading import get_spec_path, is_xml_text, resolve_spec
from datagen.spec.building import is_element
from datagen.suites.cells import CellPlan
from datagen.suites.plan import SuitePlan


def is_spec(source: object) -> bool:
    """Return whether `source` is an XML path, XML text, an element, or a loaded spec, suite or cell."""
    return (
        isinstance(source, CompiledDataset | SuitePlan | CellPlan)
        or is_xml_text(source)
        or is_element(source)
        or get_spec_path(source) is not None
    )


def resolve_datasets(
    source: object, params: Mapping[str, object] | None = None, seed: int | None = None
) -> Iterator[object]:
    """Yield each dataset of a spec, suite, file, directory, pattern or DataFrame, or of a list of those.

    Each item is a `CompiledDataset`, a `CellPlan`, the `Path` of a data file, or the in-memory data itself.
    `params` and `seed` override those of every spec, and are an error if `source` has no spec.
    """
    sources = list(_flatten(source))
    if (params or seed is not None) and not any(map(is_spec, sources)):
        raise DatagenError("--set and --seed apply to a spec, not to data; remove them")
    for item in sources:
        if is_spec(item):
            spec = resolve_spec(item, params, seed)
            yield from spec if isinstance(spec, SuitePlan) else [spec]
        elif isinstance(item, str | os.PathLike):
            yield from resolve_files(item)
        else:
            yield item


def resolve_files(pattern: str | os.PathLike[str], base_directory: Path = Path()) -> list[Path]:
    """Return the data files that a path, directory or glob pattern denotes, relative to `base_directory`.

    An existing path is never treated as a pattern.
    """
    relative_path = Path(pattern).expanduser()
    if (path := base_directory / relative_path).exists():
        return list_dataset_files(path)
    names = glob.glob(str(relative_path), root_dir=base_directory, recursive=True)  # noqa: PTH207
    if not (matches := sorted(file for name in names if (file := base_directory / name).is_file())):
        raise DatagenError(f"no file matches {path}; check the path")
    # `suite/*` also matches manifests and the index.
    dataset_files: set[Path] = set()
    for directory in {file.parent for file in matches}:
        with suppress(DatagenError):
            dataset_files.update(list_dataset_files(directory))
    return [file for file in matches if file in dataset_files] or matches


def _flatten(source: object) -> Iterator[object]:
    if isinstance(source, list | tuple) and not is_xy_pair(source):
        for item in source:
            yield from _flatten(item)
    else:
        yield source
