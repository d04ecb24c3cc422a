"""A suite's `index.csv`, which has one row per dataset."""

import csv
import hashlib
import io
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from datagen.errors import DatagenError, SourceLocation
from datagen.files import stage_files
from datagen.formats.manifest import Manifest, SuiteMembership, read_manifest
from datagen.ownership import check_output, compute_file_sha256, is_owned, seal_file
from datagen.spec.literals import NUMBER, parse_scalar

if TYPE_CHECKING:
    from datagen.suites.plan import SuitePlan

INDEX_FILE_NAME = "index.csv"


def _iter_index_rows(suite: "SuitePlan", format: str) -> Iterator[list[str]]:
    """Yield the header, and then one row per dataset."""
    is_list = suite.method == "list"
    names = (
        dict.fromkeys(name for cell in suite for name in cell.settings) if is_list else suite.parameters.names
    )
    has_templates = len(suite.templates) > 1 and not is_list
    yield ["file", *(["template"] if has_templates else []), *names, "replicate"]
    for cell in suite:
        template = [cell.template.name] if has_templates else []
        values = (cell.settings.get(name, "") for name in names)
        yield [f"{cell.name}.{format}", *template, *values, str(cell.replicate)]


def _escape_value(text: str) -> str:
    if text[:1].isalnum() or NUMBER.fullmatch(text):
        return text
    # Deferred: this imports Polars, after which workers cannot be forked.
    from datagen.formats.writing.csv import escape_formula

    return escape_formula(text)


def _encode_rows(rows: Iterable[list[str]]) -> Iterator[bytes]:
    rows = iter(rows)
    while chunk := list(islice(rows, 1000)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(_escape_value, row) for row in chunk)
        yield text.getvalue().encode()


def _hash_rows(rows: Iterable[list[str]]) -> str:
    digest = hashlib.sha256()
    for chunk in _encode_rows(rows):
        digest.update(chunk)
    return digest.hexdigest()


def write_index(suite: "SuitePlan", directory: Path, format: str) -> None:
    """Write the index of `suite`, unless the file already has that content."""
    previous_sha256 = compute_file_sha256(directory / INDEX_FILE_NAME)
    if previous_sha256 and previous_sha256 == _hash_rows(_iter_index_rows(suite, format)):
        return
    digest = hashlib.sha256()
    with stage_files() as staged, staged.open(directory / INDEX_FILE_NAME) as file:
        for chunk in _encode_rows(_iter_index_rows(suite, format)):
            digest.update(chunk)
            file.write(chunk)
        seal_file(file, digest.hexdigest())


def check_index_output(suite: "SuitePlan", output_directory: Path, format: str) -> None:
    """Raise `DatagenError` if writing the index would overwrite a modified or foreign file."""
    path = output_directory / INDEX_FILE_NAME
    if (
        not path.exists()
        or is_owned(path)
        or compute_file_sha256(path) == _hash_rows(_iter_index_rows(suite, format))
    ):
        return
    # A copied index has no seal, so it is compared with the manifests.
    rows = list(read_index(output_directory))
    unlisted_names = {f"{cell.name}.{format}" for cell in suite} - {row["file"] for row in rows}
    has_deleted_rows = any(row["file"].endswith(format) for row in rows) and any(
        read_manifest(output_directory / name) for name in unlisted_names
    )
    is_consistent = (
        rows and not has_deleted_rows and all(_matches_manifest(output_directory, row) for row in rows)
    )
    expected_sha256 = (
        _hash_rows([list(rows[0]), *(list(row.values()) for row in rows)]) if is_consistent else None
    )
    check_output(path, derived=True, sha256=expected_sha256)


def _matches_manifest(directory: Path, row: dict[str, str]) -> bool:
    if None in row or not row["replicate"].isdecimal() or not Path(row["file"]).name:
        return False
    manifest = read_manifest(directory / row["file"])
    if manifest is None:
        return True  # The dataset belongs to another shard.
    params = manifest.params
    return all(
        not text or (name in params and matches_index_value(params[name], text))
        for name, text in row.items()
        if name not in ("file", "template", "replicate")
    )


def matches_index_value(value: object, text: str) -> bool:
    """Return whether the index's `text` is the parameter `value`, possibly with a formula escape."""
    return value == parse_scalar(text) or f"'{value}" == text


def read_index(directory: Path) -> Iterator[dict[str, str]]:
    """Yield the rows of the directory's index, or raise `DatagenError` if it is missing or foreign."""
    path = directory / INDEX_FILE_NAME
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, restval="")
            header = rows.fieldnames or [""]
            if (header[0], header[-1]) != ("file", "replicate"):
                raise DatagenError(
                    "this is not a suite's index, whose columns run from file to replicate; "
                    "move it, or use another directory",
                    SourceLocation(str(path)),
                )
            yield from rows
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise DatagenError(f"cannot read this index: {error}", SourceLocation(str(path))) from error


def find_suite_membership(data_path: Path, manifest: Manifest) -> SuiteMembership | None:
    """Return the suite, template and replicate of `data_path`, or None if it is in no suite.

    If `manifest` lacks them, they come from the index beside the file, with the directory's name.
    """
    if manifest.suite is not None:
        return manifest.suite
    directory = data_path.resolve().parent
    try:
        status = (directory / INDEX_FILE_NAME).stat()
    except OSError:
        return None
    return _read_memberships(directory, (status.st_mtime_ns, status.st_size)).get(data_path.name)


@lru_cache(maxsize=8)
def _read_memberships(directory: Path, _cache_key: tuple[int, int]) -> dict[str, SuiteMembership]:
    try:
        return {
            row["file"]: SuiteMembership(directory.name, row.get("template"), int(row["replicate"]))
            for row in read_index(directory)
            if row["replicate"].isdecimal()
        }
    except DatagenError:
        return {}
