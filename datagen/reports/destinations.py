"""The paths of a report and its figures. A derived name never replaces the files of another report."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from datagen.ownership import check_output, compute_source_id, read_signature

_DEFAULT_DIRECTORY = Path("generated")


def select_report_path(name: str, source_key: str, force: bool) -> Path:
    """Return generated/NAME.html, or NAME-2.html and so on if that is the report of another source."""
    stem = re.sub(r"[^\w.=+-]+", "-", name).strip(".-")[:60] or "report"
    candidates = ([_DEFAULT_DIRECTORY / f"{numbered_stem}.html"] for numbered_stem in _iter_stems(stem))
    return _select_paths(candidates, source_key, force)[0]


def select_figure_paths(
    directory: Path, file_names: Sequence[str], report_path: Path, force: bool
) -> list[Path]:
    """Return the figures' paths. They start with the report's stem if another report has one of the names."""

    def iter_candidates() -> Iterator[list[Path]]:
        yield [directory / name for name in file_names]
        for stem in _iter_stems(report_path.stem[:60]):
            yield [directory / f"{stem}-{name}" for name in file_names]

    return _select_paths(iter_candidates(), get_figure_source_key(directory, report_path), force)


def get_figure_source_key(directory: Path, report_path: Path) -> str:
    """Return the report's path relative to its figures, which survives moving both."""
    return get_relative_path(report_path, directory)


def get_relative_path(path: Path, start: Path) -> str:
    """Return `path` relative to the directory `start`, or absolute if they are on different drives."""
    try:
        return os.path.relpath(path.resolve(), start.resolve())
    except ValueError:
        return str(path.resolve())


def _iter_stems(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def _select_paths(candidates: Iterator[list[Path]], source_key: str, force: bool) -> list[Path]:
    """Return the first candidate in which no file is signed by another source, if it may be overwritten."""
    accepted_ids = (None, compute_source_id(source_key))
    paths = next(paths for paths in candidates if all(read_signature(path) in accepted_ids for path in paths))
    for path in paths:
        check_output(path, derived=True, force=force)
    return paths
