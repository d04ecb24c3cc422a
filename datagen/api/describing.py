"""The meta-features of one dataset or of many files."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from datagen import metafeatures
from datagen.errors import DatagenError, Diagnostics, check_integer_option
from datagen.formats.reading import ReadOptions, Target, load_problem
from datagen.metafeatures.description import Description
from datagen.resolver.directories import list_dataset_files

Names = str | Sequence[str] | None


def describe(
    data: object,
    target: Target = None,
    *,
    groups: Names = None,
    features: Names = None,
    summaries: Names = None,
    task: str | None = None,
    nominal: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Any:
    """Compute the meta-features of one dataset, or of each of several files.

    Parameters
    ----------
    data : DataFrame, array, (X, y), Spec, path or list of paths
        One dataset, a directory of data files, or a list of files and directories.
    target : str or False, optional
        The target column, or False for unlabelled data. By default it is inferred.
    groups, features : str or list of str, optional
        The groups and the individual features to compute. By default, the five default groups.
    summaries : str or list of str, optional
        The summaries of multi-valued measures. By default `mean` and `sd`.
    task : {"classification", "regression"}, optional
        The task for a numeric target. By default it is inferred.
    nominal, decimal, encoding, header
        The options of `read`.
    ignore, keep : list of str
        Columns to exclude from the inputs, and columns to include even if detected as identifiers.
    jobs : int, optional
        The number of processes for several files. The result does not depend on it.
    progress : callable, optional
        Called with (completed, total) after each of several files.

    Returns
    -------
    Series or DataFrame
        For one dataset, a Series: `attrs["reasons"]` explains each NaN, and `attrs["problem"]` is the
        learning problem. For a directory or list, one row per file, with `attrs["problems"]` by file.

    Examples
    --------
    >>> frame = datagen.load("specs/first.xml").sample()
    >>> features = datagen.describe(frame, groups="simple")
    """
    options = ReadOptions(target, task, nominal, decimal, encoding, ignore, keep, header)
    paths = [data] if isinstance(data, str | os.PathLike) and os.path.isdir(data) else data  # noqa: PTH112
    if not (
        isinstance(paths, list | tuple)
        and paths
        and all(isinstance(path, str | os.PathLike) for path in paths)
    ):
        resolved = load_problem(data, options)
        return metafeatures.describe_problem(
            resolved, features, groups=groups, summaries=summaries
        ).to_pandas()
    import pandas as pd

    diagnostics = Diagnostics()
    descriptions = describe_paths(
        paths,
        diagnostics,
        jobs,
        progress,
        groups=groups,
        features=features,
        summaries=summaries,
        options=options,
    )
    diagnostics.raise_if_any()
    frame = pd.DataFrame(
        [description.values for description in descriptions.values()],
        pd.Index(descriptions, name="file"),
        dtype=float,
    )
    frame.attrs["problems"] = {
        name: result.problem.to_dict() for name, result in descriptions.items() if result.problem
    }
    return frame


def describe_paths(
    paths: Iterable[str | os.PathLike[str]],
    diagnostics: Diagnostics,
    jobs: int | None,
    progress: Callable[[int, int], None] | None,
    *,
    groups: Names,
    features: Names,
    summaries: Names,
    options: ReadOptions,
) -> dict[str, Description]:
    """Return each file's description, keyed by its path as passed.

    The error of an unreadable file is added to `diagnostics`, and the other files are still described.
    """
    metafeatures.select_features(features, groups, summaries)
    files = {
        os.fspath(path) if file == Path(path) else str(file): file
        for path in paths
        for file in list_dataset_files(Path(path))
    }
    results = metafeatures.describe_files(
        list(files.values()),
        partial(load_problem, options=options),
        partial(metafeatures.describe_problem, features=features, groups=groups, summaries=summaries),
        None if jobs is None else check_integer_option("jobs", jobs, 1),
    )
    descriptions = {}
    for completed_count, (name, result) in enumerate(zip(files, results, strict=True), 1):
        with diagnostics.collect():
            if isinstance(result, DatagenError):
                raise result
            descriptions[name] = result
        if progress:
            progress(completed_count, len(files))
    return descriptions
