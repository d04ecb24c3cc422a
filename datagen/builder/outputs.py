"""Which files of a dataset a build may replace or remove: `datagen.ownership`, applied to manifests."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from datagen.builder.paths import TRUTH_SUFFIX, get_base_path, get_truth_path, split_name
from datagen.errors import DatagenError, SourceLocation
from datagen.files import Staging
from datagen.formats.manifest import Manifest, get_manifest_path, read_manifest
from datagen.ownership import check_output, compute_file_sha256, create_overwrite_error

_EXTENSIONS = (".arff", ".csv", ".parquet", ".arff.gz", ".csv.gz")
_logger = logging.getLogger("datagen")


@dataclass(frozen=True)
class DatasetOutputs:
    """The output files of one dataset: its data and variants, each with a manifest and a truth file."""

    base_path: Path
    is_derived: bool = True
    """Whether datagen chose the name of `base_path`. All the other names are always derived."""
    force: bool = False
    inputs: Mapping[Path, str] = field(default_factory=dict)
    related_files: Collection[Path] = ()
    """From `find_related_files`. A suite omits it, since a directory scan per dataset is quadratic."""

    def check_data_path(self, path: Path) -> None:
        """Raise `DatagenError` if the data file `path` or its manifest must not be overwritten."""
        manifest, manifest_path = read_manifest(path), get_manifest_path(path)
        is_derived = self.is_derived or path != self.base_path
        sha256 = manifest.sha256 if manifest else None
        check_output(path, inputs=self.inputs, derived=is_derived, force=self.force, sha256=sha256)
        if manifest is None:
            check_output(manifest_path, inputs=self.inputs, derived=True, force=self.force)
        elif not self.force and manifest.is_modified:
            reason = f"{manifest_path.name}, which was modified after datagen wrote it"
            raise create_overwrite_error(manifest_path, reason)

    def select_truth_path(self, path: Path, new_manifest: Manifest | None) -> Path:
        """Return the truth path for the data file `path`, or raise if it must not be overwritten.

        That is STEM.truth.csv, unless another data file keeps a different truth there; then it is
        STEM.EXTENSION.truth.csv. `new_manifest` is None if the dataset is not compiled yet.
        """
        previous = read_manifest(path)
        previous_path = get_truth_path(path, previous)
        previous_sha256 = previous.truth_file.sha256 if previous and previous.truth_file else None
        qualified_path = path.with_name(path.name + TRUTH_SUFFIX)
        default_path = path.with_name(split_name(path)[0] + TRUTH_SUFFIX)
        candidates = [qualified_path] if previous_path == qualified_path else [default_path, qualified_path]
        for truth_path in candidates:
            referrers = self._find_truth_referrers(truth_path, path)
            if not referrers:
                sha256 = previous_sha256 if truth_path == previous_path else None
                check_output(truth_path, inputs=self.inputs, derived=True, force=self.force, sha256=sha256)
                return truth_path
            if new_manifest and all(
                _has_same_truth(new_manifest, manifest) and _find_unmodified_truth(data_path, manifest)
                for data_path, manifest in referrers.items()
            ):
                return truth_path
        if not self.force:
            raise create_overwrite_error(qualified_path, "the truth file of another dataset")
        return qualified_path

    def read_previous_manifests(self) -> dict[Path, Manifest]:
        """Return the manifest of the previous build's base and of each of its variants, by data path."""
        base_manifest = read_manifest(self.base_path)
        variant_names = base_manifest.variant_files if base_manifest else ()
        manifests = {self.base_path: base_manifest} if base_manifest else {}
        for path in {*map(self.base_path.with_name, variant_names), *self.related_files}:
            if (manifest := read_manifest(path)) and get_base_path(path, manifest) == self.base_path:
                manifests[path] = manifest
        return manifests

    def remove_stale_files(self, previous: Mapping[Path, Manifest], current: Mapping[Path, Manifest]) -> None:
        """Remove the unmodified variants and truth files of the `previous` build that `current` lacks."""
        for path, manifest in previous.items():
            if path not in current and not remove_data_file(path, manifest):
                _logger.warning("%s: stale variant not removed, because it was modified", path)
                continue
            truth_path = get_truth_path(path, manifest)
            if truth_path is None or truth_path == get_truth_path(path, current.get(path)):
                continue
            if not self._find_truth_referrers(truth_path, path):
                remove_truth_file(path, manifest)

    def _find_truth_referrers(self, truth_path: Path, excluded_path: Path) -> dict[Path, Manifest]:
        """Return the other data files whose manifests list the existing file `truth_path`."""
        if not truth_path.exists():
            return {}
        stem = truth_path.name.removesuffix(TRUTH_SUFFIX)
        paths = {truth_path.with_name(stem + extension) for extension in ("", *_EXTENSIONS)}
        return {
            path: manifest
            for path in {*paths, *self.related_files} - {excluded_path}
            if (manifest := read_manifest(path))
            and get_truth_path(path, manifest) == truth_path
            and path.exists()
        }


def stage_manifest(staged: Staging, path: Path, manifest: Manifest, previous: Manifest | None) -> Manifest:
    """Stage and return the manifest of `path`. It keeps the `previous` truth file of identical data."""
    if (
        previous
        and manifest.truth_file is None
        and (previous.sha256, previous.expanded) == (manifest.sha256, manifest.expanded)
        and _find_unmodified_truth(path, previous)
    ):
        manifest = replace(manifest, truth_file=previous.truth_file)
    staged.write_text(get_manifest_path(path), manifest.to_json())
    return manifest


def remove_data_file(path: Path, manifest: Manifest) -> bool:
    """Remove `path` and its manifest unless either was modified, and return whether they were removed."""
    # A deletion rests on the full hash, never on the seal.
    if manifest.is_modified or (path.exists() and compute_file_sha256(path) != manifest.sha256):
        return False
    _remove_file(path)
    _remove_file(get_manifest_path(path))
    return True


def remove_truth_file(path: Path, manifest: Manifest) -> None:
    """Remove the truth file of the data file `path`, unless it was modified."""
    if truth_path := _find_unmodified_truth(path, manifest):
        _remove_file(truth_path)


def _remove_file(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise DatagenError(
            f"cannot remove this stale file: {error.strerror}", SourceLocation(str(path))
        ) from error


def _find_unmodified_truth(path: Path, manifest: Manifest) -> Path | None:
    if manifest.truth_file is None:
        return None
    truth_path = path.with_name(manifest.truth_file.file)
    return truth_path if compute_file_sha256(truth_path) == manifest.truth_file.sha256 else None


def _has_same_truth(first: Manifest, second: Manifest) -> bool:
    return (
        first.is_same_build(second)
        and (first.variant, first.rows, first.shard) == (second.variant, second.rows, second.shard)
        and (first.versions, first.format_version) == (second.versions, second.format_version)
    )
