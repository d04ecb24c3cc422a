"""Fits a spec that imitates a real dataset."""

import os
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from datagen.errors import DatagenError, SourceLocation, add_location, truncate_text
from datagen.files import write_text
from datagen.fitting.groups import MIN_GROUP_ROWS
from datagen.fitting.identifiers import insert_identifiers
from datagen.fitting.imitation import SpecFitter
from datagen.fitting.selection import select_best_spec
from datagen.formats.manifest import get_manifest_path
from datagen.formats.reading import LearningProblem, ReadOptions, Target, load_table
from datagen.formats.reading.problem import SPECIFIED, resolve_problem
from datagen.ownership import check_output, check_spec_output
from datagen.spec.limits import CLASSES, Limit
from datagen.spec.nodes import to_xml
from datagen.table import Column, Table

ATTRIBUTE_LIMIT = Limit(5_000, "attributes in data to fit")
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
NOTICE = (
    "The spec is fitted to real data. It holds distributions and no rows, but it is no privacy guarantee: "
    "labels, counts and extreme values can show through."
)
_DATE_NOTICE = " Its dates are numbers: milliseconds since 1970, in UTC."


@dataclass(frozen=True)
class FitResult:
    """The spec's XML text, and the learning problem that it was fitted to."""

    text: str
    problem: LearningProblem


def fit(
    data: object,
    output: str | os.PathLike[str] | None = None,
    *,
    target: Target = None,
    task: str | None = None,
    nominal: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    header: bool | None = None,
    force: bool = False,
) -> str:
    """Fit a spec whose data imitates a dataset. The spec is no privacy guarantee.

    Parameters
    ----------
    data : path, DataFrame, (X, y) or Spec
        A dataset with at least 10 rows.
    output : path, optional
        The file to write the spec to.
    target, task, nominal, decimal, encoding, ignore, keep, header
        As in `describe`. The spec's comment records the resulting target, task and ignored columns.
    force : bool
        Whether `output` may overwrite an input or a database.

    Returns
    -------
    str
        The spec's XML text.

    Examples
    --------
    >>> datagen.load(datagen.fit("iris.arff")).sample()  # doctest: +SKIP
    """
    options = ReadOptions(target, task, nominal, decimal, encoding, ignore, keep, header)
    return fit_dataset(data, output, options, force).text


def fit_dataset(
    data: object, output: str | os.PathLike[str] | None, options: ReadOptions, force: bool
) -> FitResult:
    """Return the spec that `fit` returns, together with the resolved learning problem."""
    source = Path(data) if isinstance(data, str | os.PathLike) else None
    if output is not None:
        inputs = (
            {source: "the data itself", get_manifest_path(source): "the data's manifest"} if source else {}
        )
        check_output(Path(output), inputs=inputs, force=force)
        check_spec_output(output)
    full_table = load_table(data, options)
    with add_location(SourceLocation(str(source or full_table.name))):
        resolved = resolve_problem(full_table, options)
        table, problem = resolved.table, resolved.problem
        identifiers = [
            column for column in resolved.ignored_columns if problem.ignored[column.name] != SPECIFIED
        ]
        _validate_table(table)
        _validate_text([*table.columns, *(replace(column, labels=None) for column in identifiers)])
        column_names = [column.name for column in full_table.columns]
        dataset = select_best_spec(SpecFitter(table, column_names))
        dataset = insert_identifiers(dataset, identifiers, column_names)
    notice = NOTICE + _DATE_NOTICE * any(column.is_date for column in table.columns)
    text = _format_comment(notice, f"Fitted with {problem.format_summary()}.") + to_xml(dataset)
    if output is not None:
        write_text(Path(output), text)
    return FitResult(text, problem)


def _format_comment(*paragraphs: str) -> str:
    text = "\n".join(textwrap.fill(paragraph, 100, break_on_hyphens=False) for paragraph in paragraphs)
    # XML forbids two consecutive hyphens in a comment.
    text = re.sub("-(?=-)", "- ", text.replace("--keep NAME", "the option keep"))
    return f"<!--\n{textwrap.indent(text, '  ')}\n-->\n"


def _validate_text(columns: Sequence[Column]) -> None:
    for column in columns:
        for text in filter(_INVALID_XML_CHARACTER.search, (column.name, *(column.labels or ()))):
            raise DatagenError(
                f"{truncate_text(text)!r} in the column {truncate_text(column.name)!r} "
                "has a control character, which XML cannot hold; remove it"
            )


def _validate_table(table: Table) -> None:
    ATTRIBUTE_LIMIT.check(len(table.columns))
    for column in table.columns:
        if column.labels is None and np.isinf(column.values).any():
            raise DatagenError(f"'{truncate_text(column.name)}' has infinite values; replace or remove them")
    row_count = table.row_count
    if table.target is not None and (target := table.get_column(table.target)).labels is not None:
        if len(target.labels) > CLASSES.maximum:
            raise DatagenError(
                f"the target '{truncate_text(target.name)}' has {len(target.labels):,} labels, "
                "too many to be classes; name another with --target, or use --no-target"
            )
        row_count -= int(target.missing_mask.sum())
    if row_count < 2 * MIN_GROUP_ROWS:
        raise DatagenError(
            f"there are {row_count} usable rows, which a spec would nearly reproduce; "
            f"give at least {2 * MIN_GROUP_ROWS}"
        )
