"""Computes the meta-feature matrix of specs, data files and DataFrames."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from datagen.engine.dataset import CompiledDataset
from datagen.engine.loading import find_input_files
from datagen.errors import (
    DatagenError,
    Diagnostic,
    Diagnostics,
    SourceLocation,
    add_location,
    check_integer_option,
)
from datagen.formats.manifest import get_manifest_path
from datagen.formats.reading import ReadOptions, load_problem, load_table
from datagen.metafeatures import describe_table
from datagen.parallel.processes import map_in_processes
from datagen.parallel.threads import get_core_count
from datagen.suites.cells import CellPlan
from datagen.table import Array

if TYPE_CHECKING:
    import pandas as pd

Progress = Callable[[int, int], None]
_IndexedDataset = tuple[int, object]
_DEFAULT_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class _Measurement:
    values: list[float | None]
    decision: str | None = None
    """The summary of the learning problem, for a file or frame."""
    matched_names: frozenset[str] = frozenset()
    """The names in `ignore` and `keep` that are columns of this dataset."""


_IndexedResult = tuple[int, _Measurement | tuple[Diagnostic, ...]]


@dataclass(frozen=True)
class Points:
    names: tuple[str, ...]
    features: tuple[str, ...]
    values: Array
    """A row for each dataset, with NaN where a feature does not apply."""
    decisions: tuple[tuple[str, str], ...] = ()
    """The name and learning problem of each file or frame. Only `measure_datasets` sets it."""
    params: tuple[Mapping[str, object], ...] = ()
    """Each dataset's spec parameters, or empty if they are not known."""

    def __len__(self) -> int:
        return len(self.names)

    def take(self, rows: Iterable[int]) -> "Points":
        indices = list(rows)
        names = tuple(self.names[row] for row in indices)
        params = tuple(self.params[row] for row in indices) if self.params else ()
        return Points(names, self.features, self.values[indices], params=params)

    def select_features(self, features: Sequence[str]) -> "Points":
        values = self.values[:, list(map(self.features.index, features))]
        return Points(self.names, tuple(features), values, params=self.params)

    def concat(self, other: "Points") -> "Points":
        return Points(self.names + other.names, self.features, np.vstack([self.values, other.values]))

    def to_pandas(self) -> "pd.DataFrame":
        """Return `values` as a DataFrame with a row per dataset and a column per feature."""
        import pandas as pd

        return pd.DataFrame(self.values, pd.Index(self.names, name="dataset"), pd.Index(self.features))


def find_source_files(datasets: Iterable[object]) -> frozenset[Path]:
    """Return the data files, manifests, specs and network files that `datasets` are read from."""
    files: set[Path] = set()
    templates = {}
    for dataset in datasets:
        if isinstance(dataset, CellPlan):
            templates[id(dataset.template)] = dataset.template
        elif isinstance(dataset, CompiledDataset):
            files.update(dataset.input_files)
        elif isinstance(dataset, Path):
            files.update((dataset.absolute(), get_manifest_path(dataset.absolute())))
    return frozenset(files.union(*(find_input_files(template.node) for template in templates.values())))


def measure_datasets(
    datasets: Sequence[object],
    features: Sequence[str],
    jobs: int | None = None,
    progress: Progress | None = None,
    options: ReadOptions = _DEFAULT_OPTIONS,
) -> Points:
    """Return the `features` of all `datasets`. Any failure raises, as omitting one would bias the scores."""
    jobs = None if jobs is None else check_integer_option("jobs", jobs, 1)
    names = tuple(_get_name(dataset, index) for index, dataset in enumerate(datasets))
    values, diagnostics = np.empty((len(datasets), len(features))), Diagnostics()
    # A compiled spec cannot be sent to another process.
    worker_count = (
        1 if any(isinstance(dataset, CompiledDataset) for dataset in datasets) else jobs or get_core_count()
    )
    results = map_in_processes(
        partial(_measure_dataset, features, options),
        enumerate(datasets),
        len(datasets),
        worker_count,
        _create_crash_result,
    )
    decisions: dict[int, str] = {}
    unmatched_names = {*options.ignore, *options.keep}
    for done_count, (index, result) in enumerate(results, 1):
        if isinstance(result, _Measurement):
            values[index] = np.array(result.values, dtype=float)
            unmatched_names -= result.matched_names
            if result.decision:
                decisions[index] = result.decision
        else:
            suffix = "" if isinstance(datasets[index], Path) else f" (in {names[index]})"
            for diagnostic in result:
                if len(diagnostics.entries) < 20:
                    diagnostics.add(diagnostic.message + suffix, diagnostic.location)
        if progress:
            progress(done_count, len(datasets))
    diagnostics.raise_if_any()
    if unmatched_names:
        raise DatagenError(f"no data file has the column {min(unmatched_names)!r} named in ignore or keep")
    if not decisions and options != _DEFAULT_OPTIONS:
        raise DatagenError("target, task and the reading options apply to data files, not specs; remove them")
    problems = tuple((names[index], decisions[index]) for index in sorted(decisions))
    params = tuple(
        dataset.params if isinstance(dataset, CellPlan | CompiledDataset) else {} for dataset in datasets
    )
    return Points(names, tuple(features), values, problems, params)


def _get_name(dataset: object, index: int) -> str:
    if isinstance(dataset, Path):
        return dataset.stem
    return dataset.name if isinstance(dataset, CellPlan | CompiledDataset) else f"dataset {index + 1}"


def _measure_dataset(features: Sequence[str], options: ReadOptions, item: _IndexedDataset) -> _IndexedResult:
    index, dataset = item
    decision, matched_names = None, frozenset[str]()
    try:
        dataset = dataset.load() if isinstance(dataset, CellPlan) else dataset
        if isinstance(dataset, CompiledDataset):
            table = dataset.sample_table(jobs=1)
        else:
            table = load_table(dataset, options)
            # The datasets have different columns, so each name applies where it exists.
            column_names = {column.name for column in table.columns}
            ignore = [name for name in options.ignore if name in column_names]
            keep = [name for name in options.keep if name in column_names]
            with add_location(
                SourceLocation(str(dataset) if isinstance(dataset, Path) else _get_name(dataset, index))
            ):
                resolved = load_problem(table, replace(options, ignore=ignore, keep=keep))
            table, decision = resolved.table, resolved.problem.format_summary()
            matched_names = frozenset((*ignore, *keep))
        values = describe_table(table, features).values
    except DatagenError as error:
        return index, error.diagnostics
    return index, _Measurement([values[name] for name in features], decision, matched_names)


def _create_crash_result(item: _IndexedDataset) -> _IndexedResult:
    name = _get_name(item[1], item[0])
    return item[0], (Diagnostic(f"the process that measured {name} died; it may have run out of memory"),)
