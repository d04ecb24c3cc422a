"""Dataset sources: picklable references to a file, a DataFrame or a spec, which any process can load."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from datagen.engine.dataset import CompiledDataset
from datagen.engine.loading import load_expanded
from datagen.errors import DatagenError, SourceLocation, add_location
from datagen.experiments.dataset import CELL_LIMIT, LoadedDataset, generate_dataset
from datagen.experiments.design_matrix import create_design_matrix
from datagen.experiments.holdout_files import drop_test_splits
from datagen.formats.reading import ReadOptions, load_problem
from datagen.resolver.datasets import is_spec, resolve_files
from datagen.resolver.loading import get_spec_path, resolve_spec
from datagen.suites.plan import SuitePlan


@dataclass(frozen=True, eq=False)
class TableSource:
    """A data file or in-memory data."""

    data: Any
    location: SourceLocation | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    is_expanded: bool = False
    """Whether the file was matched by a pattern or directory, rather than named explicitly."""

    def load(self) -> LoadedDataset:
        resolved = load_problem(self.data, self.options)
        table = resolved.table
        path = self.data if isinstance(self.data, Path) else None
        with add_location(SourceLocation(str(path or table.name))):
            if table.target is None:
                raise DatagenError("this data has no target to score against; name one")
            matrix = create_design_matrix(table)
        return LoadedDataset(table, matrix, path=path, read_options=self.options, problem=resolved.problem)


@dataclass(frozen=True, eq=False)
class SpecSource:
    """One dataset of a dataset spec or suite."""

    load_spec: Callable[[], CompiledDataset]
    location: SourceLocation | None = None
    row_count: int | None = None
    sample: int = 0
    name_suffix: str = ""
    """Lists the overrides, to distinguish the dataset from that of the unmodified spec."""
    path: str | None = None
    """The spec's file. An edited dataset supersedes the previous one with the same path."""
    suite: str | None = None
    template: str | None = None
    replicate: int | None = None

    def compile_spec(self) -> CompiledDataset:
        """Return the compiled spec, or raise if it has no target or exceeds the cell limit."""
        spec = self.load_spec()
        if spec.target is None:
            raise DatagenError(f"{spec.name} has no target to learn; add a <concept>, or name one in target")
        CELL_LIMIT.check(spec.resolve_row_count(self.row_count) * len(spec.model.schema.columns))
        return spec

    def load(self) -> LoadedDataset:
        return generate_dataset(self.compile_spec(), self.row_count, self.sample)


DataSource = TableSource | SpecSource


def resolve_sources(data: Any, options: ReadOptions | None = None) -> list[DataSource]:
    """Return a source for each dataset of a spec, file, directory, pattern or DataFrame."""
    options = options or ReadOptions()
    if is_spec(data):
        if options != ReadOptions():
            raise DatagenError(
                "target, task and the other reading options are for files and DataFrames, not specs"
            )
        return [*create_spec_sources(data)]
    if not isinstance(data, str | os.PathLike):
        return [TableSource(data, options=options)]
    return [*create_file_sources(Path(), os.fspath(data), options)]


def load_dataset(data: Any) -> LoadedDataset:
    """Load `data`, or raise if it denotes more than one dataset."""
    if isinstance(data, LoadedDataset):
        return data
    if len(sources := resolve_sources(data)) != 1:
        raise DatagenError(f"data denotes {len(sources)} datasets; pass exactly one")
    return sources[0].load()


def create_file_sources(
    directory: Path, pattern: str, options: ReadOptions, location: SourceLocation | None = None
) -> list[TableSource]:
    """Return a source for each training file that `pattern` matches, relative to `directory`."""
    literal_path = directory / Path(pattern).expanduser()
    paths = drop_test_splits(resolve_files(pattern, directory))
    return [TableSource(path, location, options, is_expanded=path != literal_path) for path in paths]


def create_spec_sources(
    spec: Any,
    location: SourceLocation | None = None,
    overrides: Mapping[str, str] | None = None,
    row_count: int | None = None,
    sample: int = 0,
) -> list[SpecSource]:
    """Return a source for each dataset of `spec`: a path, XML text, or a loaded spec, suite or cell."""
    loaded = resolve_spec(spec, overrides)
    if isinstance(loaded, SuitePlan) and row_count is not None:
        loaded.check_rows_override(row_count)
    factors = loaded.design.factors if isinstance(loaded, SuitePlan) else ()
    changes = {**(overrides or {}), "rows": row_count, "sample": sample or None}
    spec_path = get_spec_path(spec)
    create_source = partial(
        SpecSource,
        location=location,
        row_count=row_count,
        sample=sample,
        name_suffix="".join(
            f"_{name}={value}" for name, value in changes.items() if value is not None and name not in factors
        ),
        path=str(spec_path.resolve()) if spec_path else None,
    )
    if isinstance(loaded, CompiledDataset):
        if loaded.variant:
            raise DatagenError("a variant is a test set; name it in a holdout's test, or give its sample()")
        return [create_source(partial(_reload_spec, loaded.expanded, dict(loaded.params)))]
    suite, cells = (loaded.name, list(loaded)) if isinstance(loaded, SuitePlan) else (None, [loaded])
    return [
        create_source(cell.load, suite=suite, template=cell.template.name, replicate=cell.replicate)
        for cell in cells
    ]


def _reload_spec(expanded: str, params: Mapping[str, str]) -> CompiledDataset:
    return replace(load_expanded(expanded), params=params)
