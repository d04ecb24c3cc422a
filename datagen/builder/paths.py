"""The file names of a dataset's variants and truth files."""

import glob
from pathlib import Path

from datagen.formats.manifest import Manifest

DEFAULT_DIRECTORY = Path("generated")
STANDARD_OUTPUT = Path("-")
TRUTH_SUFFIX = ".truth.csv"


def split_name(path: Path) -> tuple[str, str]:
    """Return the stem, and the extension with any `.gz`."""
    stem = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return stem, path.name[len(stem) :]


def get_variant_path(base_path: Path, variant_name: str) -> Path:
    """Return the path of a variant of the dataset at `base_path`."""
    stem, extension = split_name(base_path)
    return base_path.with_name(f"{stem}.{variant_name}{extension}")


def get_base_path(path: Path, manifest: Manifest | None) -> Path | None:
    """Return the path of the base dataset if `manifest`, that of `path`, is a variant's."""
    stem, extension = split_name(path)
    if manifest is None or not manifest.variant or not stem.endswith(f".{manifest.variant}"):
        return None
    return path.with_name(stem.removesuffix(f".{manifest.variant}") + extension)


def get_truth_path(path: Path, manifest: Manifest | None) -> Path | None:
    """Return the truth file that `manifest`, that of `path`, lists."""
    return path.with_name(manifest.truth_file.file) if manifest and manifest.truth_file else None


def find_related_files(path: Path) -> list[Path]:
    """Return the data files in the directory of `path` that have a manifest and start with its stem."""
    manifest_paths = path.parent.glob(f"{glob.escape(split_name(path)[0])}.*json")
    return sorted(manifest_path.with_suffix("") for manifest_path in manifest_paths)
