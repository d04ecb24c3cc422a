"""Computes the meta-features of many files in parallel."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from datagen.errors import DatagenError, SourceLocation
from datagen.formats.reading import ResolvedTable, load_problem
from datagen.metafeatures.description import Description, describe_problem
from datagen.parallel.processes import map_in_processes
from datagen.parallel.threads import get_core_count

# About what one core describes in the second that the workers need for their imports.
_MIN_PARALLEL_BYTES = 4_000_000
_OVERHEAD_BYTES_PER_FILE = 100_000

_IndexedResult = tuple[int, Description | DatagenError]


def describe_files(
    paths: Sequence[Path],
    read: Callable[[Path], ResolvedTable] = load_problem,
    describe: Callable[[ResolvedTable], Description] = describe_problem,
    jobs: int | None = None,
) -> Iterator[Description | DatagenError]:
    """Yield each file's description or error in the order of `paths`. An error does not stop the others."""
    if jobs is None:
        byte_count = sum(_OVERHEAD_BYTES_PER_FILE + path.stat().st_size for path in paths if path.is_file())
        jobs = 1 if byte_count < _MIN_PARALLEL_BYTES else get_core_count()
    describe_file = partial(_describe_file, read, describe)
    results = map_in_processes(
        describe_file, enumerate(paths), len(paths), jobs, _report_crash, is_expensive=True
    )
    completed: dict[int, Description | DatagenError] = {}
    next_index = 0
    for index, result in results:
        completed[index] = result
        while next_index in completed:
            yield completed.pop(next_index)
            next_index += 1


def _describe_file(
    read: Callable[[Path], ResolvedTable],
    describe: Callable[[ResolvedTable], Description],
    item: tuple[int, Path],
) -> _IndexedResult:
    index, path = item
    try:
        return index, describe(read(path))
    except DatagenError as error:
        return index, error


def _report_crash(item: tuple[int, Path]) -> _IndexedResult:
    index, path = item
    message = "the process that described this file died; it may have run out of memory"
    return index, DatagenError(message, SourceLocation(str(path)))
