"""The real and generated datasets behind the shipped tables."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from datagen.advice.profile import MAX_ROWS
from datagen.advice.rebuild.scoring import CLUSTER_ROWS, MIN_TEST_ROWS, apply_size_limits
from datagen.advice.validation import subsample
from datagen.errors import DatagenError, SourceLocation
from datagen.experiments.design_matrix import DesignMatrix, create_design_matrix
from datagen.formats.reading import load_problem
from datagen.resolver.loading import load_spec
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION
from datagen.suites.cells import CellPlan
from datagen.suites.plan import SuitePlan

_PACKAGE_DIRECTORY = Path(__file__).parent
_DATA_DIRECTORIES = {CLASSIFICATION: "natural", REGRESSION: "regression", CLUSTERING: "natural"}
_SUITES = {
    CLASSIFICATION: [
        (_PACKAGE_DIRECTORY / "concepts.xml", 64),
        (_PACKAGE_DIRECTORY / "natural.xml", 64),
    ],
    REGRESSION: [(_PACKAGE_DIRECTORY / "concepts.xml", 48)],
    CLUSTERING: [(_PACKAGE_DIRECTORY / "clusters.xml", 64)],
}


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    task: str
    read: Callable[[], DesignMatrix]
    credit: str | None = None
    """None for generated data."""
    test_row_count: int = 0
    """The number of last rows that are used only for testing."""

    @cached_property
    def all_rows(self) -> DesignMatrix:
        examples = apply_size_limits(self.read())
        return subsample(examples, CLUSTER_ROWS) if self.task == CLUSTERING else examples

    @property
    def training_data(self) -> DesignMatrix:
        """The data as `recommend` would receive it: without test rows, or for clustering without labels."""
        return (
            self.all_rows.drop_target()
            if self.task == CLUSTERING
            else self.all_rows.take(self._training_rows)
        )

    @property
    def _training_rows(self) -> slice:
        return slice(-self.test_row_count or None)


def list_real_sources(data_directory: Path, task: str) -> list[Source]:
    list_path = data_directory / _DATA_DIRECTORIES[task] / "SOURCES.tsv"
    if not list_path.is_file():
        raise DatagenError(
            "the dataset list is missing; create it with the columns file and credit",
            SourceLocation(str(list_path)),
        )
    with list_path.open(encoding="utf-8", newline="") as file:
        credits = {
            row["file"]: row["credit"] for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        }
    return [
        Source(Path(name).stem, task, partial(_read_examples, list_path.parent / name), credit)
        for name, credit in sorted(credits.items())
    ]


def iter_generated_sources(task: str) -> Iterator[Source]:
    test_row_count = 0 if task == CLUSTERING else MIN_TEST_ROWS
    for path, size in _SUITES[task]:
        suite = load_spec(path, {"task": task} if task == REGRESSION else None)
        assert isinstance(suite, SuitePlan)
        for cell in suite.with_size(size):
            yield Source(
                cell.name,
                task,
                partial(_generate_examples, cell, test_row_count),
                test_row_count=test_row_count,
            )


def _read_examples(path: Path) -> DesignMatrix:
    return create_design_matrix(load_problem(path).table)


def _generate_examples(cell: CellPlan, test_row_count: int) -> DesignMatrix:
    spec = cell.load()
    return create_design_matrix(spec.sample_table(min(spec.rows + test_row_count, MAX_ROWS), 0, jobs=1))
