"""Completion of stored datasets' descriptions: further meta-feature groups, and the written truth."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields

from sqlalchemy import Connection, func, select

from datagen.errors import DatagenError
from datagen.expdb import Database, schema
from datagen.expdb.outcomes import extend_description
from datagen.expdb.record_mapping import create_record
from datagen.expdb.records import DatasetRecord
from datagen.experiments.runner.datasets import Progress, load_queued_dataset
from datagen.metafeatures import DEFAULT_GROUPS, describe_table, get_feature_names
from datagen.metafeatures.selection import PLUGIN_GROUP
from datagen.parallel.processes import map_in_processes
from datagen.parallel.threads import get_core_count
from datagen.runs import DatasetDescription
from datagen.truth.summary import get_truth


@dataclass(frozen=True)
class DescriptionUpdate:
    """The number of datasets that were updated, and the error of each other one by its name."""

    updated_count: int
    errors: Mapping[str, str]


@dataclass(frozen=True)
class _Task:
    dataset_id: int
    record: DatasetRecord
    groups: tuple[str, ...]
    needs_truth: bool
    pickled_table: bytes | None


def parse_groups(names: str | Sequence[str]) -> tuple[str, ...]:
    """Return the meta-feature groups in `names`, with `default` expanded; raise if one is unknown.

    Example: `parse_groups("concept;complexity")` is `("concept", "complexity")`.
    """
    parts = ";".join([names] if isinstance(names, str) else names).replace(",", ";").split(";")
    groups = [
        group
        for name in filter(None, map(str.strip, parts))
        for group in (DEFAULT_GROUPS if name == "default" else [name])
    ]
    get_feature_names(groups)
    return tuple(dict.fromkeys(groups))


def update_descriptions(
    database: Database,
    groups: str | Sequence[str] = (),
    dataset_keys: Collection[str] | None = None,
    jobs: int | None = None,
    tables: Mapping[str, bytes] | None = None,
    progress: Progress = lambda *_: None,
) -> DescriptionUpdate:
    """Store the meta-feature `groups` that datasets lack, and replace each generated one's format 1 truth.

    `dataset_keys` selects datasets; by default, all. `tables` holds the pickled rows of in-memory datasets by
    key. Each dataset is committed separately, so an interrupted call resumes where it stopped.
    """
    if jobs is not None and jobs < 1:
        raise DatagenError(f"jobs must be 1 or more, not {jobs}")
    with database.connector.begin_read() as connection:
        tasks = _list_tasks(connection, parse_groups(groups), dataset_keys, tables or {})
    names, errors = {task.dataset_id: task.record.name for task in tasks}, {}
    results = map_in_processes(_describe_dataset, tasks, len(tasks), jobs or get_core_count(), _report_crash)
    for done_count, (dataset_id, description) in enumerate(results, 1):
        if description.error:
            errors[names[dataset_id]] = description.error
        else:
            with database.connector.begin_write() as connection:
                extend_description(connection, dataset_id, description)
        progress(done_count, len(tasks))
    return DescriptionUpdate(len(tasks) - len(errors), dict(sorted(errors.items())))


def _list_tasks(
    connection: Connection,
    groups: Sequence[str],
    dataset_keys: Collection[str] | None,
    tables: Mapping[str, bytes],
) -> list[_Task]:
    datasets, features = schema.datasets, schema.metafeatures
    complete_ids: dict[str, set[int]] = {}
    for group in groups:
        names = get_feature_names(group)
        query = (
            select(features.c.dataset_id).where(features.c.name.in_(names)).group_by(features.c.dataset_id)
        )
        complete_ids[group] = set(connection.scalars(query.having(func.count() == len(names))))
    # A plugin's code may have changed, so its values are always computed again.
    complete_ids[PLUGIN_GROUP] = set()
    needs_truth = datasets.c.is_truth_outdated & datasets.c.spec.is_not(None)
    candidates = select(datasets, needs_truth.label("needs_truth")).order_by(datasets.c.id)
    selected_keys, tasks = None if dataset_keys is None else set(dataset_keys), []
    for row in connection.execute(
        candidates.where(datasets.c.origin != "aslib" if groups else needs_truth)
    ).mappings():
        missing_groups = tuple(group for group in groups if row["id"] not in complete_ids[group])
        if (missing_groups or row["needs_truth"]) and (selected_keys is None or row["key"] in selected_keys):
            record = create_record(DatasetRecord, row)
            tasks.append(
                _Task(row["id"], record, missing_groups, bool(row["needs_truth"]), tables.get(record.key))
            )
    return tasks


def _describe_dataset(task: _Task) -> tuple[int, DatasetDescription]:
    try:
        dataset, truth_values = load_queued_dataset(task.record, task.pickled_table), None
        if task.needs_truth and dataset.spec:
            truth = get_truth(dataset.spec, dataset.table.row_count)
            truth_values = {entry.name: getattr(truth, entry.name) for entry in fields(truth) if entry.repr}
        features = describe_table(dataset.table, groups=task.groups).values if task.groups else {}
    except Exception as error:
        # One dataset's failure must not prevent the description of the others.
        message = str(error) if isinstance(error, DatagenError) else f"{type(error).__name__}: {error}"
        return task.dataset_id, DatasetDescription(error=message)
    return task.dataset_id, DatasetDescription(metafeatures=features, truth=truth_values)


def _report_crash(task: _Task) -> tuple[int, DatasetDescription]:
    message = "the process that described this dataset died; it may have run out of memory"
    return task.dataset_id, DatasetDescription(error=message)
