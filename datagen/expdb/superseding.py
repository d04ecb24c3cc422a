"""Mark the runs that an edited experiment supersedes. No run is deleted."""

import os
from collections.abc import Callable, Hashable
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, select, update

from datagen.errors import DatagenError, SourceLocation
from datagen.expdb import schema
from datagen.expdb.record_mapping import add_key_suffix, iter_chunks, remove_key_suffix
from datagen.expdb.records import get_utc_now
from datagen.runs import compute_key

runs, memberships, experiments = schema.runs, schema.experiment_runs, schema.experiments
IS_CURRENT = exists().where(memberships.c.run_id == runs.c.id, ~memberships.c.superseded).correlate(runs)

Lineage = tuple[Hashable, Hashable] | None
"""A run component's identity across edits, and its version. None for an in-memory object or table."""


def _get_dataset_lineage(row: Row[Any]) -> Lineage:
    return ((row.path, remove_key_suffix(row.name, row.key), row.target), row.key) if row.path else None


def _get_setup_lineage(row: Row[Any]) -> Lineage:
    return ((row.source, row.name, row.task), row.version) if row.source else None


def _get_preprocessing_lineage(row: Row[Any]) -> Lineage:
    sources = tuple(step["source"] for step in row.steps or ())
    return ((sources, row.name), tuple(step["version"] for step in row.steps or ())) if all(sources) else None


def _get_evaluation_lineage(row: Row[Any]) -> Lineage:
    """The versions of an evaluation differ in the content of its test file, or in its metrics' code."""
    options = dict(row.options or {})
    metrics = options.pop("metrics", None)
    if "path" in options:
        return options["path"], compute_key(options["sha256"], metrics)
    return (compute_key(row.method, options, sorted(metrics)), compute_key(metrics)) if metrics else None


_SETUPS = select(schema.setups.c.id, *schema.algorithms.c["source", "name", "task", "version"])
_COMPONENTS: dict[str, tuple[Select[Any], Callable[[Row[Any]], Lineage]]] = {
    "dataset_id": (select(*schema.datasets.c["id", "key", "name", "path", "target"]), _get_dataset_lineage),
    "setup_id": (_SETUPS.join_from(schema.setups, schema.algorithms), _get_setup_lineage),
    "preprocessing_id": (select(schema.preprocessings), _get_preprocessing_lineage),
    "evaluation_id": (select(schema.evaluations), _get_evaluation_lineage),
}


def mark_latest_version(connection: Connection, experiment_id: int, path: str | None) -> None:
    """Make the runs of `experiment_id` current, and supersede those that it replaces in other versions.

    It replaces all runs of a version with another spec, or with the same spec and arguments. Other versions
    keep their runs, except those on an earlier version of a dataset, of code or of a test file. `path` is the
    spec's file; replacing the runs of another file's experiment raises `DatagenError`.
    """
    versions = select(*experiments.c["id", "name", "spec", "arguments", "path"])
    latest = connection.execute(versions.where(experiments.c.id == experiment_id)).one()
    has_same_name = experiments.c.name == latest.name
    connection.execute(update(experiments).where(has_same_name).values(updated=get_utc_now()))
    _set_superseded(connection, False, memberships.c.experiment_id == experiment_id)
    if path:
        _update_moved_paths(connection, experiment_id, has_same_name, path)
    other_versions = connection.execute(
        versions.where(has_same_name, experiments.c.id != experiment_id)
    ).all()
    for version in other_versions:
        is_same_call = latest.arguments is not None and latest.arguments == version.arguments
        # A spec from a file never supersedes one without a file, such as an imported scenario's.
        is_comparable = latest.spec and version.spec and bool(path) == bool(version.path)
        if is_comparable and (is_same_call or latest.spec != version.spec):
            if version.path != path:
                raise DatagenError(
                    f"in this database the name '{latest.name}' belongs to {version.path}, whose results "
                    'this would supersede; give this experiment another name="...", '
                    "which repeats no finished run",
                    SourceLocation(str(path)),
                )
            _set_superseded(connection, True, memberships.c.experiment_id == version.id)
    if other_versions:
        is_any_version = memberships.c.experiment_id.in_(select(experiments.c.id).where(has_same_name))
        for foreign_key in _COMPONENTS:
            for id_chunk in iter_chunks(
                _find_replaced_ids(connection, foreign_key, experiment_id, is_any_version)
            ):
                uses_replaced_component = memberships.c.run_id.in_(
                    select(runs.c.id).where(runs.c[foreign_key].in_(id_chunk))
                )
                _set_superseded(connection, True, is_any_version & uses_replaced_component)
        _reassign_dataset_names(connection, experiment_id)


def _update_moved_paths(
    connection: Connection, experiment_id: int, has_same_name: ColumnElement[bool], path: str
) -> None:
    """Record `path` for each version whose file no longer exists and that shares a run with this one."""
    run_ids = select(memberships.c.run_id).where(memberships.c.experiment_id == experiment_id).correlate(None)
    path_query = (
        select(experiments.c.path).join(memberships).where(has_same_name, memberships.c.run_id.in_(run_ids))
    )
    for old_path in connection.scalars(path_query.distinct()).all():
        if old_path and not os.path.exists(old_path):  # noqa: PTH110 - Path raises without directory permission
            connection.execute(
                update(experiments).where(has_same_name, experiments.c.path == old_path).values(path=path)
            )


def _set_superseded(connection: Connection, superseded: bool, condition: ColumnElement[bool]) -> None:
    statement = update(memberships).where(condition, memberships.c.superseded != superseded)
    connection.execute(statement.values(superseded=superseded))


def _read_components(
    connection: Connection, foreign_key: str, condition: ColumnElement[bool]
) -> list[Row[Any]]:
    query = _COMPONENTS[foreign_key][0]
    used_ids = select(runs.c[foreign_key]).join(memberships).where(condition, ~memberships.c.superseded)
    return list(connection.execute(query.where(query.selected_columns.id.in_(used_ids))))


def _find_replaced_ids(
    connection: Connection, foreign_key: str, experiment_id: int, is_any_version: ColumnElement[bool]
) -> list[int]:
    """Return the ids in `foreign_key` of components of which `experiment_id` uses another version."""
    get_lineage = _COMPONENTS[foreign_key][1]
    current_lineages = set(
        filter(
            None,
            map(
                get_lineage,
                _read_components(connection, foreign_key, memberships.c.experiment_id == experiment_id),
            ),
        )
    )
    identities = {identity for identity, _ in current_lineages}
    candidates = (
        (row.id, get_lineage(row)) for row in _read_components(connection, foreign_key, is_any_version)
    )
    return [
        component_id
        for component_id, lineage in candidates
        if lineage and lineage[0] in identities and lineage not in current_lineages
    ]


def _reassign_dataset_names(connection: Connection, experiment_id: int) -> None:
    """Give each edited dataset its unsuffixed name, if no current run uses the version that has it."""
    datasets = schema.datasets
    in_use = exists().where(runs.c.dataset_id == datasets.c.id, IS_CURRENT)
    for row in _read_components(connection, "dataset_id", memberships.c.experiment_id == experiment_id):
        if (name := remove_key_suffix(row.name, row.key)) == row.name:
            continue
        if old_key := connection.scalar(select(datasets.c.key).where(datasets.c.name == name, ~in_use)):
            for key, new_name in ((old_key, add_key_suffix(name, old_key)), (row.key, name)):
                connection.execute(update(datasets).where(datasets.c.key == key).values(name=new_name))
