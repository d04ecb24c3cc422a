"""Selection of the dataset files in a directory."""

from pathlib import Path

from datagen.builder.index import read_index
from datagen.builder.paths import TRUTH_SUFFIX, split_name
from datagen.errors import DatagenError, SourceLocation
from datagen.formats.manifest import read_manifest
from datagen.formats.reading import find_data_files


def list_dataset_files(path: Path) -> list[Path]:
    """Return `path`, or its datasets if it is a directory.

    Variants, truth files and the files of a suite's previous design are not datasets of a directory.
    """
    files = find_data_files(path)
    if not path.is_dir():
        return files
    files = [file for file in files if not is_companion_file(file)]
    if not files:
        message = "this directory holds only variants, which are test sets; name a file to use one"
        raise DatagenError(message, SourceLocation(str(path)))
    try:
        indexed_names = {row["file"] for row in read_index(path)}
    except DatagenError:
        return files  # Not a suite's output directory.
    return [file for file in files if file.name in indexed_names or not read_manifest(file)]


def is_companion_file(path: Path) -> bool:
    """Return whether `path` is a variant or a truth file of a built dataset."""
    if path.name.endswith(TRUTH_SUFFIX):
        return True
    if manifest := read_manifest(path):
        return bool(manifest.variant)
    # A variant whose manifest was deleted is still listed by its base.
    stem, extension = split_name(path)
    base_stem = stem.rpartition(".")[0]
    base_manifest = read_manifest(path.with_name(base_stem + extension)) if base_stem else None
    return base_manifest is not None and path.name in base_manifest.variant_files
