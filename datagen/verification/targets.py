"""Resolving a path to the data files to verify, and checking that a directory is complete."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from datagen.builder.index import INDEX_FILE_NAME, read_index
from datagen.builder.paths import find_related_files, get_base_path
from datagen.builder.shards import Shard, parse_shard
from datagen.builder.suite_directory import UNFINISHED_MARKER_PREFIX, find_unlisted_files, iter_file_names
from datagen.errors import DatagenError, Diagnostic, SourceLocation, format_list
from datagen.formats.manifest import Manifest, get_manifest_path, read_manifest
from datagen.verification.consistency import ConsistencyCheck

_DATA_FILE_NAME = re.compile(r"[^.].*\.(arff|csv|parquet)(\.gz)?", re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    """A base dataset to verify, with its row of a suite's index."""

    path: Path
    index_row: Mapping[str, str] = field(default_factory=dict)


@dataclass
class TargetCollector:
    """Accumulates the targets of paths, and the errors and notes that concern their directories."""

    shard: Shard
    targets: list[Target] = field(default_factory=list)
    skipped_count: int = 0
    """The datasets that other shards verify."""
    errors: list[Diagnostic] = field(default_factory=list)
    consistency_errors: list[Diagnostic] = field(default_factory=list)
    """Differences between a suite's datasets, which may be only a consequence of another error."""
    notes: list[str] = field(default_factory=list)

    @property
    def dataset_count(self) -> int:
        """The number of datasets in all shards."""
        return len(self.targets) + self.skipped_count

    def add(self, path: Path) -> None:
        """Add the datasets of `path`: a directory, an index, a manifest or a data file."""
        location, previous_count = SourceLocation(str(path)), self.dataset_count
        if path.is_dir():
            self._add_directory(path)
            if self.dataset_count == previous_count:
                raise DatagenError("this directory holds no manifest; pass one that datagen built", location)
        elif path.name == INDEX_FILE_NAME and _has_index(path.parent):
            self._add_suite(path.parent)
        elif path.suffix == ".json" and (path.exists() or path.with_suffix("").exists()):
            self._add_file(path.with_suffix(""))
        elif get_manifest_path(path).exists():
            self._add_file(path)
        else:
            cause = "this file has no manifest" if path.exists() else "there is no such file or directory"
            raise DatagenError(f"{cause}; pass a manifest (NAME.arff.json) or a suite's directory", location)

    def _add_file(self, path: Path) -> None:
        self.targets.append(Target(path))
        self.errors += _find_stale_variants(
            file for file in find_related_files(path) if get_base_path(file, read_manifest(file)) == path
        )
        self.errors += _find_stale_variants([path], compare_builds=True)

    def _add_directory(self, directory: Path) -> None:
        if _has_index(directory):
            self._add_suite(directory)
            return
        data_names = [name[:-5] for name in sorted(iter_file_names(directory)) if name.endswith(".json")]
        manifests = {name: manifest for name in data_names if (manifest := read_manifest(directory / name))}
        variant_names = {name for manifest in manifests.values() for name in manifest.variant_files}
        base_names = [
            name
            for name in data_names
            if name not in variant_names and (name in manifests or _DATA_FILE_NAME.fullmatch(name))
        ]
        self.targets += (Target(directory / name) for name in base_names)
        self.errors += _find_stale_variants(directory / name for name in base_names)
        foreign_names = filter(_DATA_FILE_NAME.fullmatch, find_unlisted_files(directory, set(base_names)))
        self.notes += (f"{directory / name}: not verified, as it has no manifest" for name in foreign_names)
        if self.shard.count == 1:
            self.errors += _find_missing_shards(directory, filter(None, map(manifests.get, base_names)))
        for subdirectory in sorted(directory.iterdir()):
            if (subdirectory / INDEX_FILE_NAME).is_file():
                self._add_directory(subdirectory)

    def _add_suite(self, directory: Path) -> None:
        listed_names, consistency = set(), ConsistencyCheck()
        for index, row in enumerate(read_index(directory)):
            name = row.pop("file")
            if name in listed_names or Path(name).name != name or not _DATA_FILE_NAME.fullmatch(name):
                cause = "is listed twice" if name in listed_names else "is not a data file in this directory"
                self.errors.append(
                    Diagnostic(
                        f"'{name}' {cause}", SourceLocation(str(directory / INDEX_FILE_NAME), index + 2)
                    )
                )
            elif self.shard.contains_cell(index):
                self.targets.append(Target(directory / name, row))
                if manifest := read_manifest(directory / name):
                    consistency.add(manifest, row)
            else:
                self.skipped_count += 1
            listed_names.add(name)
        self.consistency_errors += consistency.find_errors(directory)
        for name in sorted(iter_file_names(directory)):
            if name.startswith(UNFINISHED_MARKER_PREFIX) and (
                self.shard.count == 1 or name.endswith(f"-{self.shard.file_label}")
            ):
                message = (
                    "its last build failed, was interrupted or covered one shard, so some datasets may be "
                    "out of date; rebuild it"
                )
                self.errors.append(Diagnostic(message, SourceLocation(str(directory))))
        valid_names = {name for name in listed_names if name and Path(name).name == name}
        unlisted_paths = [directory / name for name in find_unlisted_files(directory, valid_names)]
        self.errors += _find_stale_variants(unlisted_paths)
        self.notes += (f"{path}: not verified, as the index does not list it" for path in unlisted_paths)


def _has_index(directory: Path) -> bool:
    # A dataset may be named `index.csv`; it then has a manifest.
    return (directory / INDEX_FILE_NAME).exists() and not get_manifest_path(
        directory / INDEX_FILE_NAME
    ).exists()


def _find_stale_variants(paths: Iterable[Path], compare_builds: bool = False) -> Iterator[Diagnostic]:
    """Yield an error for each variant that its base does not list, or optionally that is of another build."""
    for path in paths:
        manifest = read_manifest(path)
        base_path = get_base_path(path, manifest)
        if manifest is None or base_path is None or (base_manifest := read_manifest(base_path)) is None:
            continue
        is_listed = path.name in base_manifest.variant_files
        if not is_listed or (compare_builds and not manifest.is_same_build(base_manifest)):
            message = f"this variant is from another build than {base_path.name}; remove it, or rebuild both"
            yield Diagnostic(message, SourceLocation(str(path)))


def _find_missing_shards(directory: Path, manifests: Iterable[Manifest]) -> Iterator[Diagnostic]:
    """Yield an error for each sharded dataset of which `manifests` lack a shard."""
    shard_numbers: dict[tuple[str, int, object], set[int]] = {}
    for manifest in manifests:
        if manifest.shard:
            shard = parse_shard(manifest.shard.part)
            build_key = (manifest.expanded, manifest.sample, manifest.shard.whole_rows)
            shard_numbers.setdefault((manifest.name, shard.count, build_key), set()).add(shard.number)
    build_counts = Counter(key[:2] for key in shard_numbers)
    for (name, shard_count, _), numbers in shard_numbers.items():
        if len(numbers) < shard_count:
            state = (
                "are here" if build_counts[name, shard_count] == 1 else "share a spec, seed, sample and size"
            )
            message = f"of the {shard_count} parts of '{name}', only these {state}: "
            yield Diagnostic(message + format_list(map(str, sorted(numbers))), SourceLocation(str(directory)))
