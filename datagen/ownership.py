"""The overwrite policy of every command that writes files.

A derived path, whose name datagen chose, replaces only an unmodified file that datagen wrote. An explicit
path replaces any file but an input or a database. `force` overrides both.

A file is recognised as unmodified output in three ways: the hash in its manifest, a signature inside it,
and, for a file that can have neither, a seal: a part of its hash in its modification time.
"""

import hashlib
import os
import re
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from datagen.errors import DatagenError, SourceLocation

_DATA_SUFFIXES = {".arff", ".csv", ".tsv", ".parquet", ".pq"}


def check_spec_output(output: str | os.PathLike[str]) -> None:
    """Refuse a data file's extension: `-o` names a data file in `build`, and XML would replace it."""
    if Path(str(output).lower().removesuffix(".gz")).suffix in _DATA_SUFFIXES:
        raise DatagenError(
            "this writes a spec, not data; name a .xml file, and then build it", SourceLocation(str(output))
        )


PathLike = str | os.PathLike[str]

_NANOSECONDS_PER_MILLISECOND = 1_000_000
_SQLITE_HEADER = b"SQLite format 3\0"
_SQLITE_JOURNAL_SUFFIX = re.compile(r"-(wal|shm|journal)$")
_SIGNATURE = re.compile(rb"datagen source=([0-9a-f]{16}) sha256=([0-9a-f]{64})")
_MARKUP_SUFFIXES = (".html", ".htm", ".svg")
_COMMENT_PREFIXES = {".arff": b"%", ".pdf": b"%", ".txt": b"#"}
_PNG_END_CHUNK_SIZE = 12
_MAX_SIGNED_SIZE = 2**30


def check_output(
    path: PathLike,
    *,
    inputs: Iterable[PathLike] = (),
    derived: bool = False,
    force: bool = False,
    sha256: str | None = None,
) -> None:
    """Raise `DatagenError` if the overwrite policy forbids writing `path`. Call it before any work.

    Args:
        path: The output file.
        inputs: The files that the command or its experiment reads. A mapping describes each for the error.
        derived: Whether datagen chose the file name, not the user.
        force: Permit any overwrite.
        sha256: The hash that a manifest records for `path`, if any.

    Example:
        check_output("iris.xml", inputs=["iris.arff"], force=False)
    """
    # Staging creates missing directories, after which `new/../a.xml` is `a.xml`.
    path = Path(path) if os.path.lexists(path) else Path(os.path.realpath(path))
    if force or not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        return
    input_path = next((candidate for candidate in inputs if _is_same_file(path, candidate)), None)
    if input_path is not None:
        description = inputs[input_path] if isinstance(inputs, Mapping) else "the data or spec"
        reason = f"{description}, an input of this command or of its experiment"
    elif is_database(path):
        reason = "a database"
    elif derived and not is_owned(path, sha256):
        cause = (
            "was modified after datagen wrote it"
            if sha256
            else "datagen did not write, or which was modified"
        )
        reason = f"{path.name}, which {cause}"
    else:
        return
    raise create_overwrite_error(path, reason)


def create_overwrite_error(path: Path, reason: str) -> DatagenError:
    """Return the error for a refused overwrite of `path`; `reason` is a noun phrase for the file."""
    return DatagenError(
        f"this would overwrite {reason}; choose another output path, or pass --force (force=True)",
        SourceLocation(str(path)),
    )


def is_owned(path: Path, sha256: str | None = None) -> bool:
    """Return whether datagen wrote `path` and it is unmodified. `sha256` is its manifest's hash, if any."""
    if (sha256 is not None and _has_seal(path, sha256)) or read_signature(path) is not None:
        return True
    # A valid seal also covers a build that was killed between renaming the data and its manifest.
    actual_sha256 = compute_file_sha256(path)
    return actual_sha256 is not None and (actual_sha256 == sha256 or _has_seal(path, actual_sha256))


def is_database(path: Path) -> bool:
    """Return whether `path` is a SQLite database or a journal file of one."""
    for candidate in {path, Path(_SQLITE_JOURNAL_SUFFIX.sub("", str(path)))}:
        with suppress(OSError):
            if candidate.is_file():
                with candidate.open("rb") as file:
                    if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                        return True
    return False


def _is_same_file(path: Path, other_path: PathLike) -> bool:
    try:
        return path.samefile(other_path)
    except (OSError, ValueError):
        return False


def compute_file_sha256(path: Path) -> str | None:
    """Return the hex digest of the file, or None if it is unreadable."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def seal_file(file: BinaryIO, sha256: str) -> None:
    """Store part of a finished file's hash in the sub-millisecond digits of its mtime, which a write resets.

    An index of sizes and mtimes would do the same, but would make the directories of two builds differ.
    """
    file.flush()
    now = time.time_ns()
    with suppress(OSError):
        os.utime(
            file.name,
            ns=(
                now,
                now
                - now % _NANOSECONDS_PER_MILLISECOND
                - _NANOSECONDS_PER_MILLISECOND
                + _compute_seal(sha256),
            ),
        )


def is_unchanged(path: Path, sha256: str) -> bool:
    """Return whether the file has this hash. It is read only if it has no seal, as after a copy."""
    return _has_seal(path, sha256) or compute_file_sha256(path) == sha256


def _compute_seal(sha256: str) -> int:
    return int(sha256[:12], 16) % (_NANOSECONDS_PER_MILLISECOND - 1) + 1


def _has_seal(path: Path, sha256: str) -> bool:
    try:
        return path.stat().st_mtime_ns % _NANOSECONDS_PER_MILLISECOND == _compute_seal(sha256)
    except (OSError, ValueError, TypeError):
        return False


def compute_source_id(source: str) -> str:
    """Return the identifier that a signature stores for the description `source`."""
    return hashlib.sha256(os.fsencode(source)).hexdigest()[:16]


def add_signature(content: bytes, suffix: str, source: str = "") -> bytes:
    """Return `content` with a comment that holds its hash, by which `check_output` recognises the file.

    Args:
        content: The complete file.
        suffix: Its format: .html, .htm, .svg, .pdf, .png, .arff, or .txt for YAML and plain text.
        source: A description of what the file was generated from. Only its hash is stored.

    Example:
        path.write_bytes(add_signature(content, path.suffix))
    """
    suffix = suffix.lower()
    signature = f"datagen source={compute_source_id(source)} sha256={hashlib.sha256(content).hexdigest()}"
    if suffix == ".pdf":
        offset = content.rindex(b"startxref")  # After every object, so that no byte offset changes.
    elif suffix == ".png":
        offset = len(content) - _PNG_END_CHUNK_SIZE
    else:
        offset = len(content) if suffix in _MARKUP_SUFFIXES else 0
    return content[:offset] + _format_comment(signature.encode(), suffix) + content[offset:]


def read_signature(path: Path) -> str | None:
    """Return the source identifier in the file's signature, or None if it is unsigned or modified."""
    suffix = path.suffix.lower()
    if suffix not in (*_MARKUP_SUFFIXES, *_COMMENT_PREFIXES, ".png"):
        return None
    try:
        content = path.read_bytes() if path.stat().st_size <= _MAX_SIGNED_SIZE else b""
    except OSError:
        return None
    for match in _SIGNATURE.finditer(content):
        unsigned_content = content.replace(_format_comment(match[0], suffix), b"", 1)
        if hashlib.sha256(unsigned_content).hexdigest() == match[2].decode():
            return match[1].decode()
    return None


def _format_comment(text: bytes, suffix: str) -> bytes:
    if suffix == ".png":
        chunk = b"tEXtComment\0" + text
        return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    if suffix in _MARKUP_SUFFIXES:
        return b"<!-- " + text + b" -->\n"
    return _COMMENT_PREFIXES[suffix] + b" " + text + b"\n"
