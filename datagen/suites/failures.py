"""Failures of a suite's cells, grouped by diagnostic."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from datagen.errors import DatagenError, Diagnostic
from datagen.suites.cells import CellPlan

T = TypeVar("T")


@dataclass(frozen=True)
class CellFailure:
    name: str
    diagnostics: tuple[Diagnostic, ...]


def run_catching_errors(function: Callable[[CellPlan], T], cell: CellPlan) -> T | CellFailure:
    """Return `function(cell)`, or a `CellFailure` if it raises."""
    try:
        return function(cell)
    except DatagenError as error:
        return CellFailure(cell.name, error.diagnostics)
    except Exception as error:
        # Even a MemoryError must not abort the other cells.
        return _create_failure(cell, f"{type(error).__name__}: {error}")


def create_crash_failure(cell: CellPlan) -> CellFailure:
    """Return the failure of a cell whose worker process terminated."""
    return _create_failure(cell, "the worker process for this dataset died; it may have run out of memory")


def _create_failure(cell: CellPlan, message: str) -> CellFailure:
    return CellFailure(cell.name, (Diagnostic(message, cell.template.node.location),))


def combine_failures(
    error_type: type[DatagenError], failures: Iterable[CellFailure], summary: str, max_names: int = 3
) -> DatagenError:
    """Return one error with each distinct diagnostic, the cells that it affects, and `summary`."""
    names_by_diagnostic: dict[Diagnostic, list[str]] = {}
    for failure in sorted(failures, key=lambda failure: failure.name):
        for diagnostic in failure.diagnostics:
            names_by_diagnostic.setdefault(diagnostic, []).append(failure.name)
    error = error_type(summary)
    grouped = (
        Diagnostic(f"{diagnostic.message} (in {_format_names(names, max_names)})", diagnostic.location)
        for diagnostic, names in names_by_diagnostic.items()
    )
    error.diagnostics = (*grouped, *error.diagnostics)
    return error


def _format_names(names: list[str], max_names: int) -> str:
    # Not format_list, which truncates items: cell names often differ only in their suffix.
    return ", ".join(names[:max_names]) + (
        f" and {len(names) - max_names} more" if len(names) > max_names else ""
    )
