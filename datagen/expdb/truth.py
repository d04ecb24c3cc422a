"""Store a dataset's truth, and keep a figure of the clean values apart from that of the written data."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from datagen.expdb import schema

_UNFLAGGED_INFORMATION = re.compile(r"\brow\b|drift|decimals")


def may_differ_from_written_truth(spec: str | None) -> bool:
    """Return whether a format 1 figure that is marked exact may use information absent from the data.

    Format 1 marked noise, missing values and hidden attributes, but not the row number or rounding.
    The test is conservative: a false positive only labels an exact figure a lower bound.
    """
    return spec is None or bool(_UNFLAGGED_INFORMATION.search(spec))


def store_truth(connection: Connection, dataset_id: int, truth: Mapping[str, Any] | None) -> None:
    """Store `truth` for `dataset_id`, if the dataset has none, or has a format 1 truth that it replaces."""
    if not truth:
        return
    datasets = schema.datasets
    is_outdated = "clean_bayes_error" not in truth
    is_replaceable: ColumnElement[bool] = datasets.c.truth.is_(None)
    if not is_outdated:
        is_replaceable |= datasets.c.is_truth_outdated
    is_dataset = datasets.c.id == dataset_id
    if (
        dataset := connection.execute(select(datasets.c.spec).where(is_dataset, is_replaceable)).first()
    ) is None:
        return
    values = {name: truth.get(name) for name in ("bayes_error", "is_lower_bound", "clean_bayes_error")}
    if is_outdated and values["bayes_error"] is not None:
        values["clean_bayes_error"] = values["bayes_error"]
        values["is_lower_bound"] = values["is_lower_bound"] or may_differ_from_written_truth(dataset.spec)
    connection.execute(
        update(datasets).where(is_dataset).values(truth=truth, is_truth_outdated=is_outdated, **values)
    )
    statistics = {name: value for name, value in truth.items() if name not in ("concept", "reason")}
    for table, entries in (
        (schema.truth_values, {} if is_outdated else statistics),
        (schema.concept_values, truth.get("concept") or {}),
    ):
        connection.execute(delete(table).where(table.c.dataset_id == dataset_id))
        if rows := [{"dataset_id": dataset_id, **row} for row in _iter_pairs(entries)]:
            connection.execute(insert(table), rows)


def _iter_pairs(entries: Mapping[str, Any], prefix: str = "") -> Iterator[dict[str, Any]]:
    """Yield a name-value row for each scalar, with dotted names for nested ones. A list yields its length."""
    for key, value in entries.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _iter_pairs(value, f"{name}.")
        elif isinstance(value, str):
            yield {"name": name, "value": None, "text": value}
        elif value is not None:
            number = float(len(value) if isinstance(value, list | tuple) else value)
            if math.isfinite(number):
                yield {"name": name, "value": number, "text": f"{number:.10g}"}
