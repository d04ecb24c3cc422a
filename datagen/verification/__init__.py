"""Checks that files match their manifests, and that their data matches its declarations."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from datagen.builder.result import Progress
from datagen.builder.shards import parse_shard
from datagen.errors import DatagenError, Diagnostic, SourceLocation, check_integer_option
from datagen.parallel.processes import map_in_processes
from datagen.parallel.threads import get_core_count
from datagen.verification.result import Verification
from datagen.verification.targets import Target, TargetCollector

FALSE_ALARM_RATE = 0.001


def verify(
    *paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    rebuild: bool = False,
    shard: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Verification:
    """Check built files against their manifests, and their data against its declarations.

    Correct data fails with a probability of at most 0.001, over all the files together.

    Parameters
    ----------
    *paths : path or sequence of paths
        Manifests, data files, or directories of them.
    rebuild : bool
        Also regenerate each file from its manifest, and compare the bytes.
    shard : str, optional
        `I/N`: verify only that shard of a suite.
    jobs : int, optional
        The number of worker processes; by default one per core.
    progress : callable, optional
        Called with the number of verified datasets and their total.

    Returns
    -------
    Verification
        True if every check passed. `faults` lists the failed checks.

    Examples
    --------
    >>> result = datagen.verify("generated", rebuild=True)
    >>> result.raise_if_failed()
    """
    flat_paths = [
        path for item in paths for path in ([item] if isinstance(item, str | os.PathLike) else item)
    ]
    if not flat_paths:
        raise DatagenError("there is nothing to verify; pass a manifest or a suite's directory")
    worker_count = get_core_count() if jobs is None else check_integer_option("jobs", jobs, 1)
    collector = TargetCollector(parse_shard(shard))
    for path in flat_paths:
        collector.add(Path(path))
    target_count = len(collector.targets)
    verify_target = partial(_verify_target, FALSE_ALARM_RATE / max(collector.dataset_count, 1), rebuild)
    file_count, errors, notes = 0, collector.errors, collector.notes
    results = map_in_processes(
        verify_target, collector.targets, target_count, worker_count, _report_worker_death
    )
    for completed_count, result in enumerate(results, 1):
        file_count += result.files
        errors += result.faults
        notes += result.notes
        if progress:
            progress(completed_count, target_count)
    errors = sorted(
        errors or collector.consistency_errors, key=lambda error: error.location or SourceLocation("")
    )
    return Verification(file_count, tuple(errors), tuple(sorted(notes)))


def _verify_target(alpha: float, rebuild: bool, target: Target) -> Verification:
    # Deferred: this imports Polars, after which workers cannot be forked.
    from datagen.verification.dataset import verify_dataset

    return verify_dataset(target.path, target.index_row, alpha, rebuild)


def _report_worker_death(target: Target) -> Verification:
    message = "the process that verified this file died; it may have run out of memory"
    return Verification(1, (Diagnostic(message, SourceLocation(str(target.path))),))
