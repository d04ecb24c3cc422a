"""The files of a suite's directory that its index does not list: leftovers, markers and temporary files."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from datagen.builder.index import INDEX_FILE_NAME
from datagen.builder.outputs import remove_data_file, remove_truth_file
from datagen.builder.shards import Shard
from datagen.files import write_text
from datagen.formats.manifest import read_manifest

UNFINISHED_MARKER_PREFIX = ".unfinished-"
"""Starts the name of a file that exists while datasets of a previous spec remain to be replaced."""
_TEMPORARY_NAME = re.compile(r"\.(.+)\.[0-9a-f]{8}\.part")


def iter_file_names(directory: Path) -> Iterator[str]:
    """Yield the names of the files in `directory`; none if it does not exist."""
    with suppress(FileNotFoundError), os.scandir(directory) as entries:
        yield from (entry.name for entry in entries if not entry.is_dir())


def find_unlisted_files(directory: Path, listed_names: Collection[str]) -> list[str]:
    """Return the files that belong to no data file in `listed_names`. A data file represents its manifest."""
    names = {name for name in iter_file_names(directory) if not name.startswith(".")} - {INDEX_FILE_NAME}
    unlisted_names = {name for name in names if name.removesuffix(".json") not in listed_names}
    # Only the manifests distinguish a variant or a truth file from a foreign file.
    for name in _find_companion_files(directory, listed_names if unlisted_names else ()):
        unlisted_names -= {name, f"{name}.json"}
    return sorted(
        name for name in unlisted_names if not (name.endswith(".json") and name[:-5] in unlisted_names)
    )


def prune_files(directory: Path, unlisted_names: Iterable[str], listed_names: Collection[str]) -> list[str]:
    """Remove the unmodified datasets in `unlisted_names`, with manifests and truth; return their names."""
    # A dataset's files in two formats share one truth file.
    names_in_use = _find_companion_files(directory, listed_names)
    removed_names = []
    for name in unlisted_names:
        path = directory / name
        if path.suffix == ".json" and not path.with_suffix("").exists():
            path = path.with_suffix("")
        if (manifest := read_manifest(path)) and remove_data_file(path, manifest):
            removed_names.append(name)
            if manifest.truth_file and manifest.truth_file.file not in names_in_use:
                remove_truth_file(path, manifest)
    return removed_names


def _find_companion_files(directory: Path, names: Iterable[str], is_base: bool = True) -> set[str]:
    """Return the names of the variants and truth files of the data files `names`."""
    companion_names: set[str] = set()
    for manifest in filter(None, (read_manifest(directory / name) for name in names)):
        if manifest.truth_file:
            companion_names.add(manifest.truth_file.file)
        if is_base:
            companion_names.update(manifest.variant_files)
            companion_names |= _find_companion_files(directory, manifest.variant_files, is_base=False)
    return companion_names


def write_unfinished_marker(directory: Path, shard: Shard) -> None:
    """Mark `directory` as holding stale datasets of `shard`, so that `verify` fails."""
    text = "Some datasets in this directory may be out of date, until a build of them succeeds.\n"
    write_text(directory / f"{UNFINISHED_MARKER_PREFIX}{shard.file_label}", text)


def remove_unfinished_markers(directory: Path, shard: Shard | None = None) -> None:
    """Remove the marker of `shard`, or by default every marker."""
    label_pattern = shard.file_label if shard else r"\d+-of-\d+"
    pattern = re.compile(re.escape(UNFINISHED_MARKER_PREFIX) + label_pattern)
    for name in list(filter(pattern.fullmatch, iter_file_names(directory))):
        (directory / name).unlink(missing_ok=True)


def find_temporary_files(directory: Path) -> dict[str, int]:
    """Return the modification time of each temporary file of a killed or running build, by name."""
    modification_times = {}
    for name in filter(_TEMPORARY_NAME.fullmatch, iter_file_names(directory)):
        with suppress(OSError):
            modification_times[name] = (directory / name).stat().st_mtime_ns
    return modification_times


def remove_temporary_files(
    directory: Path, previous_files: Mapping[str, int], listed_names: Iterable[str]
) -> None:
    """Remove the temporary files of `listed_names` that are unchanged since `previous_files`."""
    if not previous_files:
        return
    prefixes = (*(f".{Path(name).stem[:50]}" for name in listed_names), f".{INDEX_FILE_NAME}")
    for name, _ in previous_files.items() & find_temporary_files(directory).items():
        if name.startswith(prefixes):
            (directory / name).unlink(missing_ok=True)
