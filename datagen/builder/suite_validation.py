"""Validating a suite and estimating its size, without building it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError, check_integer_option
from datagen.parallel.processes import map_in_processes
from datagen.parallel.threads import get_core_count
from datagen.suites.cells import CellPlan
from datagen.suites.failures import CellFailure, combine_failures, create_crash_failure, run_catching_errors
from datagen.suites.plan import SuitePlan

_SAMPLE_ROW_COUNT = 500
# The size of a manifest: a constant besides its two specs, and a term per attribute.
_MANIFEST_BYTES, _ATTRIBUTE_BYTES = 1000, 110


@dataclass(frozen=True)
class SuiteValidation:
    """The count and sizes of a suite's valid datasets, and the failures of the others."""

    valid_count: int
    rows: tuple[int, int]
    """The minimum and maximum row count."""
    columns: tuple[int, int]
    """The minimum and maximum column count."""
    arff_bytes: int
    failures: Sequence[CellFailure]

    def raise_if_invalid(self) -> None:
        """Raise a `DatagenError` that names each invalid dataset, if any."""
        if self.failures:
            summary = (
                f"{len(self.failures):,} of {self.valid_count + len(self.failures):,} datasets are invalid"
            )
            raise combine_failures(DatagenError, self.failures, summary, max_names=len(self.failures))


def validate_suite(suite: SuitePlan, jobs: int | None = None) -> SuiteValidation:
    """Compile every dataset and sample its first rows. Replicates count, since each draws its own model."""
    worker_count = get_core_count() if jobs is None else check_integer_option("jobs", jobs, 1)
    valid_count, byte_count, failures = 0, 0, []
    row_counts: set[int] = set()
    column_counts: set[int] = set()
    for result in map_in_processes(
        partial(run_catching_errors, _measure_cell), suite, len(suite), worker_count, create_crash_failure
    ):
        if isinstance(result, CellFailure):
            failures.append(result)
            continue
        valid_count, byte_count = valid_count + 1, byte_count + result[2]
        row_counts.add(result[0])
        column_counts.add(result[1])
    return SuiteValidation(
        valid_count, _get_min_max(row_counts), _get_min_max(column_counts), byte_count, failures
    )


def _get_min_max(numbers: set[int]) -> tuple[int, int]:
    return min(numbers, default=0), max(numbers, default=0)


def _measure_cell(cell: CellPlan) -> tuple[int, int, int]:
    """Return the row count, the column count and the estimated ARFF size in bytes."""
    dataset = cell.load()
    byte_count = sum(_estimate_arff_bytes(dataset, variant) for variant in (None, *dataset.variants))
    return dataset.rows, len(dataset.model.outputs), byte_count


def _estimate_arff_bytes(base: CompiledDataset, variant: str | None) -> int:
    from datagen.builder.output_file import OutputFile
    from datagen.formats.writing import FileType

    dataset = base.variants[variant] if variant else base
    sample_row_count = min(dataset.rows, _SAMPLE_ROW_COUNT)
    output_file = OutputFile(base, variant, FileType("arff"), dataset.rows, row_range=range(sample_row_count))
    header_chunks: list[bytes] = []
    output_file.writer.write((), header_chunks.append)
    if dataset.model.has_row_checks:
        dataset.sample_block(0, min(dataset.rows, dataset.model.block_size), dataset.rows)
    data_bytes = sum(map(len, output_file.encode_block(0))) * dataset.rows // max(sample_row_count, 1)
    manifest_bytes = (
        _MANIFEST_BYTES + _ATTRIBUTE_BYTES * len(dataset.model.graph) + len(dataset.text + dataset.expanded)
    )
    return sum(map(len, header_chunks)) + data_bytes + manifest_bytes
