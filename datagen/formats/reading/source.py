"""A data file on disk: its bytes, its format and its manifest."""

import codecs
import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from datagen.errors import DatagenError, SourceLocation
from datagen.files import decode_utf8
from datagen.formats.manifest import Manifest, read_adjacent_manifest

_FORMAT_BY_SUFFIX = {".arff": "arff", ".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".pq": "parquet"}
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
_UNSUPPORTED_SUFFIXES = (".xml", ".json", ".jsonl", ".zip", ".bz2", ".xz", ".zst", ".db", ".sqlite")
ENCODING_HINT = "pass its encoding, such as --encoding cp1252 or --encoding utf-16, or save it as UTF-8"
_REQUIRED_MANIFEST_KEYS = frozenset({"sha256", "target", "attributes"})


@dataclass(frozen=True)
class DataFile:
    """A data file to read, which may be gzip-compressed."""

    path: Path
    encoding: str | None = None
    """The text encoding, if it is not UTF-8. `open` transcodes from it."""

    @property
    def name(self) -> str:
        return _strip_gzip_suffix(self.path).stem

    def get_location(self, line: int = 0) -> SourceLocation:
        return SourceLocation(str(self.path), line)

    def detect_format(self) -> str:
        """Return "arff", "csv" or "parquet", from the extension."""
        suffix = _strip_gzip_suffix(self.path).suffix.lower()
        if suffix in _WORKBOOK_SUFFIXES:
            raise DatagenError("this is a workbook; save its sheet as CSV")
        if suffix in _UNSUPPORTED_SUFFIXES:
            raise DatagenError(f"a {suffix} file is not a dataset; pass an ARFF, CSV or Parquet file")
        if suffix == ".dat":  # KEEL's extension for ARFF, which delimited files also use.
            with self.open() as file:
                return (
                    "arff"
                    if normalize_text(file.read(256)).lstrip().lower().startswith(b"@relation")
                    else "csv"
                )
        return _FORMAT_BY_SUFFIX.get(suffix, "csv")

    @contextmanager
    def open(self) -> Iterator[io.BufferedIOBase]:
        """Open the decompressed content, as UTF-8 if it is text."""
        try:
            with (
                gzip.open(self.path)
                if _strip_gzip_suffix(self.path) != self.path
                else self.path.open("rb") as file
            ):
                is_parquet = _FORMAT_BY_SUFFIX.get(_strip_gzip_suffix(self.path).suffix.lower()) == "parquet"
                yield (
                    file
                    if self.encoding is None or is_parquet
                    else self._transcode(file.read(), self.encoding)
                )
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DatagenError(f"this is not a complete gzip file: {error}", self.get_location()) from error
        except OSError as error:
            raise DatagenError(f"cannot read this file: {error.strerror}", self.get_location()) from error

    def _transcode(self, data: bytes, encoding: str) -> io.BytesIO:
        try:
            return io.BytesIO(data.decode(encoding).encode())
        except LookupError as error:
            raise DatagenError(
                f"encoding='{encoding}' is not a text encoding; use a name such as cp1252, latin-1 or utf-16"
            ) from error
        except ValueError as error:
            raise DatagenError(
                f"this file is not {encoding} text: {error}; pass its encoding in --encoding",
                self.get_location(),
            ) from error

    @cached_property
    def manifest(self) -> Manifest | None:
        """The file's manifest, unless the file has changed since it was written."""
        if self.stored_manifest is None:
            return None
        with DataFile(self.path).open(), self.path.open("rb") as file:
            is_unchanged = hashlib.file_digest(file, "sha256").hexdigest() == self.stored_manifest.sha256
        return self.stored_manifest if is_unchanged else None

    @cached_property
    def stored_manifest(self) -> Manifest | None:
        """The manifest beside the file, whether or not the file has changed."""
        manifest = read_adjacent_manifest(self.path)
        return manifest if manifest and _REQUIRED_MANIFEST_KEYS.isdisjoint(manifest.invalid_keys) else None


def decode_text(data: bytes, source: DataFile, first_line: int) -> str:
    """Decode `data`, which starts at `first_line` of `source`, as UTF-8."""
    return decode_utf8(data, source.path, first_line, ENCODING_HINT)


def normalize_text(data: bytes) -> bytes:
    """Return `data` without a byte-order mark, and with line feeds if it has only carriage returns."""
    data = data.removeprefix(codecs.BOM_UTF8)
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def find_data_files(path: Path) -> list[Path]:
    """Return `path`, or if it is a directory its data files, except an index and truth files."""
    if not path.is_dir():
        return [path]
    names = {file: _strip_gzip_suffix(file).name.lower() for file in sorted(path.iterdir()) if file.is_file()}
    data_paths = [
        file
        for file, name in names.items()
        if Path(name).suffix in _FORMAT_BY_SUFFIX
        and name not in ("index.csv", "index.tsv", "sources.tsv")
        and not name.endswith(".truth.csv")
        and not name.startswith(".")
    ]
    if not data_paths:
        raise DatagenError("this directory holds no ARFF, CSV or Parquet file", SourceLocation(str(path)))
    return data_paths


def _strip_gzip_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path
