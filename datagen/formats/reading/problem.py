"""The learning problem of a table: its target, its task and its inputs."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from datagen.errors import DatagenError, format_list, truncate_text
from datagen.formats.reading.identifiers import (
    IDENTIFIER,
    describe_ambiguity,
    detect_identifier,
    has_unique_labels,
)
from datagen.formats.reading.options import ReadOptions
from datagen.runs import CLASSIFICATION, REGRESSION
from datagen.table import MISSING_CODE, Column, Table, classify_integers, get_code_dtype

SPECIFIED, DECLARED, BY_NAME, LAST_COLUMN = "specified", "declared", "by name", "last column"
UNDECLARED_INPUT = "not in @inputs"

MAX_CLASS_CODES = 10
_MAX_AMBIGUOUS_CODES = 200
_MAX_CANDIDATE_LABELS = 100
_TARGET_NAMES = ("class", "label", "target")
_LIKELY_TARGET_NAME = re.compile(
    r"y|labels|classes|outcome|diagnosis|species|(class|target)[\W_]?(label|name|var\w*)"
)


@dataclass(frozen=True)
class LearningProblem:
    """A dataset's target, task and ignored columns, with reasons. The first two are None if unlabelled."""

    target: str | None
    task: str | None
    target_reason: str = DECLARED
    task_reason: str = DECLARED
    ignored: Mapping[str, str] = field(default_factory=dict)
    """The reason for each column that is not an input."""

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values, from which `LearningProblem(**values)` restores this object."""
        return asdict(self)

    def format_summary(self) -> str:
        """Return one line: `target 'y', regression (last column; non-integer values); ignored 'Id' ...`."""
        summary = "no target" if self.target is None else f"target {self.target!r}, {self.task}"
        reasons = [
            text for text in (self.target_reason, self.task_reason) if text not in (SPECIFIED, DECLARED)
        ]
        if reasons:
            summary += f" ({'; '.join(reasons)})"
        if self.ignored:
            columns = format_list(
                f"{truncate_text(name, 36)!r} ({reason})" for name, reason in self.ignored.items()
            )
            summary += f"; ignored {columns}"
        if set(self.ignored.values()) - {SPECIFIED}:
            summary += "; --keep NAME makes one an input"
        return summary


@dataclass(frozen=True, eq=False)
class ResolvedTable:
    table: Table
    """The inputs and the target, which is nominal exactly if the task is classification."""
    problem: LearningProblem
    ignored_columns: tuple[Column, ...] = ()


def resolve_problem(table: Table, options: ReadOptions) -> ResolvedTable:
    """Decide the target, the task and the inputs of `table`, or raise where that would be a guess."""
    for name in (*options.ignore, *options.keep):
        table.get_column(name)
    target, target_reason = select_target(table, options)
    if target is None and options.task:
        raise DatagenError(f"{options.task} needs a target, and this data has none; name one")
    task, task_reason = (None, DECLARED) if target is None else _select_task(table, target, options.task)
    typed_table = apply_problem(table, LearningProblem(target, task))
    ignored = _select_ignored(typed_table.get_column(target) if target else None, table, options)
    problem = LearningProblem(target, task, target_reason, task_reason, ignored)
    resolved = apply_problem(table, problem)
    if target in table.imported and has_unique_labels(column := resolved.get_column(target)):
        raise DatagenError(
            f"the target '{truncate_text(target)}' has {len(column.labels or ()):,} labels "
            f"in {table.row_count:,} rows, too many to be classes; "
            "name another with --target, or use --no-target"
        )
    if not resolved.columns:
        raise DatagenError(f"all columns are ignored: {format_list(ignored)}; name an input in --keep")
    return ResolvedTable(
        resolved, problem, tuple(candidate for candidate in table.columns if candidate.name in ignored)
    )


def apply_problem(table: Table, problem: LearningProblem) -> Table:
    """Return `table` with a decision applied. Nothing is inferred, so a stored decision is reproduced."""
    if problem.target is not None:
        is_nominal = table.get_column(problem.target).labels is not None
        if problem.task == REGRESSION and is_nominal:
            raise DatagenError(f"regression needs a numeric target, but '{problem.target}' is nominal")
        if problem.task == CLASSIFICATION:
            table = convert_to_nominal(table, [problem.target])
    columns = tuple(column for column in table.columns if column.name not in problem.ignored)
    return Table(columns, table.name, problem.target)


def select_target(table: Table, options: ReadOptions) -> tuple[str | None, str]:
    """Return the target's name, or None, and the reason for it."""
    if options.target is not None:
        return None if options.target is False else table.get_column(options.target).name, SPECIFIED
    if table.has_declared_target and table.target not in options.ignore:
        return table.target, DECLARED
    columns = [column for column in table.columns if column.name not in options.ignore]
    if not columns:
        raise DatagenError("ignore names every column; remove at least one name")
    if outputs := [column.name for column in columns if column.name in table.outputs]:
        if len(outputs) > 1:
            raise DatagenError(f"@outputs declares {format_list(outputs)}; select one with --target")
        return outputs[0], DECLARED
    last = columns[-1]
    conventional_names = [column.name for column in columns if column.name.strip().lower() in _TARGET_NAMES]
    if last.name in conventional_names or len(conventional_names) == 1:
        return conventional_names[-1], BY_NAME
    if conventional_names:
        raise DatagenError(
            f"the target could be any of {format_list(conventional_names)}; select one with --target"
        )
    if last.labels is None and last.name in table.imported and (kind := detect_identifier(last)):
        raise DatagenError(
            f"the last column, '{truncate_text(last.name)}', holds {kind}s; name the target with --target, "
            "or use --no-target"
        )
    if not table.has_header and (candidate := _find_leading_class_column(columns)):
        raise DatagenError(
            f"the columns have no names, and the target could be '{candidate.name}' "
            f"({_count_distinct(candidate):,} distinct values) or the last column, '{last.name}' "
            f"({_count_distinct(last):,}); select one with --target, or use --no-target"
        )
    if not table.has_declared_types and not _is_class_like(last):
        for column in columns[:-1]:
            if _LIKELY_TARGET_NAME.fullmatch(column.name.strip().lower()) and _is_class_like(column):
                raise DatagenError(
                    f"the target could be '{column.name}' or the last column, '{truncate_text(last.name)}'; "
                    "select one with --target, or use --no-target"
                )
    return last.name, LAST_COLUMN


def convert_to_nominal(table: Table, names: Collection[str]) -> Table:
    """Return `table` with the numeric columns among `names` converted to labels."""
    selected = {table.get_column(name).name for name in names}
    columns = (
        _to_labels(column) if column.name in selected and column.labels is None else column
        for column in table.columns
    )
    return replace(table, columns=tuple(columns))


def _find_leading_class_column(columns: Sequence[Column]) -> Column | None:
    """Return the first column, or the one after a leading key, if it is as likely a target as the last."""
    if len(columns) > 2 and not _is_class_like(columns[0]) and _is_key_like(columns[0]):
        columns = columns[1:]
    first, last = columns[0], columns[-1]
    if first is last or not _is_class_like(first):
        return None
    # A class column usually has a unique label set, whereas inputs often share one.
    middle_labels = {column.labels for column in columns[1:-1]}
    if last.labels is not None and last.labels not in middle_labels and _is_class_like(last):
        if first.labels is None:
            return first if _count_distinct(first) < _count_distinct(last) else None
        return None if first.labels in middle_labels else first
    return first


def _is_key_like(column: Column) -> bool:
    return bool(classify_integers(column.values)) and _count_distinct(column) > 0.9 * len(column.values)


def _is_class_like(column: Column) -> bool:
    distinct_count = _count_distinct(column)
    if column.labels is None:
        return distinct_count > 1 and _infer_task(column)[0] != REGRESSION
    return 1 < distinct_count <= min(_MAX_CANDIDATE_LABELS, len(column.values) / 2)


def _count_distinct(column: Column) -> int:
    return len(np.unique(column.values[~column.missing_mask]))


def _select_task(table: Table, target: str, task: str | None) -> tuple[str, str]:
    column = table.get_column(target)
    if task is not None:
        return task, SPECIFIED
    if column.labels is not None:
        return CLASSIFICATION, DECLARED
    if table.has_declared_types:
        return REGRESSION, DECLARED
    task, reason = _infer_task(column)
    if task is None:
        raise DatagenError(
            f"the target '{truncate_text(target)}' has {reason}, which could be class codes or quantities; "
            "pass --task classification or --task regression"
        )
    return task, reason


def _infer_task(column: Column) -> tuple[str | None, str]:
    """Return the task that a numeric target's values imply, or None if they fit both, and the evidence."""
    values = column.values[~column.missing_mask]
    if column.is_date or not len(values) or (values != np.round(values)).any():
        return REGRESSION, "dates" if column.is_date else "non-integer values"
    codes, counts = np.unique(values, return_counts=True)
    reason = f"{len(codes):,} distinct integers in {len(values):,} rows"
    if len(codes) <= MAX_CLASS_CODES:
        return CLASSIFICATION if len(values) >= 2 * len(codes) else REGRESSION, reason
    span = codes[-1] - codes[0] + 1
    is_enumeration = codes[0] in (0, 1) and span <= 1.5 * len(codes)
    # Counts and ages also form a range, but have low frequencies at its ends.
    is_balanced = np.ptp(np.diff(codes)) == 0 and counts.min() >= max(5, counts.max() / 3)
    if is_enumeration and is_balanced:
        return CLASSIFICATION, reason
    has_class_name = column.name.strip().lower() in ("class", "label")
    could_be_codes = has_class_name or (
        (is_enumeration or is_balanced) and len(codes) <= _MAX_AMBIGUOUS_CODES
    )
    return None if could_be_codes and len(values) >= 3 * len(codes) else REGRESSION, reason


def _select_ignored(target: Column | None, table: Table, options: ReadOptions) -> dict[str, str]:
    ignored = {}
    inputs = [column for column in table.columns if target is None or column.name != target.name]
    for column in inputs:
        if column.name in options.ignore:
            ignored[column.name] = SPECIFIED
        elif column.name in options.keep:
            continue
        elif column.name in table.excluded or column.name in table.outputs:
            ignored[column.name] = UNDECLARED_INPUT
        elif column.name in table.imported:
            kind = detect_identifier(column)
            # In a table of x and f(x), the only input is a variable even if it counts the rows.
            if len(inputs) == 1 and kind != IDENTIFIER:
                continue
            if ambiguity := describe_ambiguity(column, kind, target):
                raise DatagenError(
                    f"the column '{truncate_text(column.name)}' {ambiguity}; "
                    "name it in --keep to use it as it is, or in --ignore to exclude it"
                )
            if kind:
                ignored[column.name] = kind
    return ignored


def _to_labels(column: Column) -> Column:
    is_known = ~column.missing_mask
    numbers, inverse = np.unique(column.values[is_known] + 0.0, return_inverse=True)
    codes = np.full(len(is_known), MISSING_CODE, get_code_dtype(len(numbers)))
    codes[is_known] = inverse
    return Column(column.name, codes, tuple(repr(number).removesuffix(".0") for number in numbers.tolist()))
