"""The summary of one invocation of the runner."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from datagen.errors import JobError, format_list, truncate_text
from datagen.expdb import Database
from datagen.expdb.records import RunRecord
from datagen.expdb.selection import build_results_query
from datagen.formats.reading import LearningProblem
from datagen.runs import ERROR_STATUSES, STATUSES

_MAX_ERRORS_SHOWN = 5


@dataclass(frozen=True)
class RunSummary:
    experiment_id: int | None
    """The experiment's id. If None, the whole queue was processed, and only the runs executed now count."""
    database: str
    counts: Mapping[str, int]
    executed_count: int
    errors: Mapping[tuple[str, str, str], Sequence[str]]
    """The dataset names, by algorithm, status and error."""
    superseded_count: int = 0
    not_converged: Mapping[str, int] = field(default_factory=dict)
    """The number of runs that did not converge, by algorithm."""
    problems: Sequence[tuple[str, LearningProblem]] = ()
    """The name and learning problem of each data file or DataFrame."""
    description_errors: Mapping[str, str] = field(default_factory=dict)
    """The error of each dataset, by name, whose requested meta-features could not be stored."""

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `datagen run --json` prints."""
        return {
            "database": self.database,
            "runs": sum(self.counts.values()),
            **{status: self.counts.get(status, 0) for status in STATUSES},
            "run_now": self.executed_count,
            "superseded": self.superseded_count,
            "not_converged": sum(self.not_converged.values()),
            "problems": [{"dataset": name, **problem.to_dict()} for name, problem in self.problems],
        }

    def __str__(self) -> str:
        counts = ", ".join(f"{self.counts[status]} {status}" for status in STATUSES if status in self.counts)
        total = sum(self.counts.values())
        line = f"{total} runs in {self.database}: {counts or 'none was queued'}; "
        line += f"{self.executed_count} were run now"
        if self.superseded_count:
            line += (
                f"\n{self.superseded_count} runs of earlier versions are superseded; `all_results` keeps them"
            )
        if self.not_converged:
            algorithms = format_list(f"{name} ({count})" for name, count in self.not_converged.items())
            line += (
                f"\n{sum(self.not_converged.values())} runs did not converge: {algorithms}; "
                "their scores may be too low. See `converged` in `results`, and raise max_iter"
            )
        return line

    def raise_on_errors(self) -> None:
        lines = [
            f"{algorithm} on {datasets[0]}{f' and {len(datasets) - 1} more' if datasets[1:] else ''}: "
            f"{status}: {truncate_text(' '.join(error.split()), 300)}"
            for (algorithm, status, error), datasets in list(self.errors.items())[:_MAX_ERRORS_SHOWN]
        ]
        if lines:
            lines.append("see `error` in `results` for all errors; --retry runs them again")
        if lines := lines + self.format_description_errors():
            raise JobError("\n".join(lines))

    def format_description_errors(self) -> list[str]:
        errors = list(self.description_errors.items())[:_MAX_ERRORS_SHOWN]
        return [f"cannot store the meta-features of {name}: {error}" for name, error in errors]


def summarise_runs(database: Database, experiment_id: int | None, executed_ids: Sequence[int]) -> RunSummary:
    columns = "run_id, dataset, algorithm, status, error, converged"
    experiment_ids = None if experiment_id is None else [experiment_id]
    _, rows = database.connector.query(build_results_query(experiment_ids, columns, superseded=True))
    executed = set(executed_ids)
    rows = [row for row in rows if experiment_id is not None or row[0] in executed]
    errors: dict[tuple[str, str, str], list[str]] = {}
    for _, dataset, algorithm, status, error, _ in rows:
        if status in ERROR_STATUSES:
            errors.setdefault((algorithm, status, error or ""), []).append(dataset)
    counts = Counter(row[3] for row in rows)
    superseded_count = 0 if experiment_id is None else database.count_superseded(experiment_id)
    not_converged = Counter(row[2] for row in rows if row[5] is not None and not row[5])
    location = database.connector.address.display_name
    return RunSummary(experiment_id, location, counts, len(executed), errors, superseded_count, not_converged)


def collect_problems(runs: Iterable[RunRecord]) -> list[tuple[str, LearningProblem]]:
    """Return the name and learning problem of each file or DataFrame among the datasets of `runs`."""
    datasets = {run.dataset.key: run.dataset for run in runs}.values()
    return [(dataset.name, LearningProblem(**dataset.problem)) for dataset in datasets if dataset.problem]


def format_problems(problems: Sequence[tuple[str, LearningProblem]]) -> list[str]:
    """Return one line for each distinct problem, with the names of the datasets that have it."""
    names_by_summary: dict[str, list[str]] = {}
    for name, problem in problems:
        names_by_summary.setdefault(problem.format_summary(), []).append(name)
    return [f"{format_list(names)}: {summary}" for summary, names in names_by_summary.items()]
