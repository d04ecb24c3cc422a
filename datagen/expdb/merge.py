"""Import another database's finished runs. Rows are only copied: no code is executed or queued."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from sqlalchemy import Connection, Table, bindparam, select, update

from datagen.expdb import schema
from datagen.expdb.address import Address
from datagen.expdb.connection import Connector
from datagen.expdb.outcomes import delete_child_rows
from datagen.expdb.record_mapping import Row, find_unused_name, insert_rows, read_ids_by_key
from datagen.expdb.records import RESULT_STATUSES
from datagen.expdb.truth import store_truth
from datagen.expdb.upgrade import open_snapshot
from datagen.runs import DONE

runs = schema.runs
_PAGE_SIZE = 5000
_OPTIONAL_COLUMNS = ("problem", "ignored", "measures")
_TRUTH_COLUMNS = ("truth", "bayes_error", "is_lower_bound", "clean_bayes_error", "is_truth_outdated")


def merge_database(target: Connector, source: Address) -> int:
    """Copy the finished runs of `source` to `target` in one transaction; return the number added."""
    if source.path and not source.path.is_file():
        raise source.create_error("there is no such database or ASlib directory")
    # A snapshot leaves the source's format unchanged, and holds no lock on it during the import.
    with (
        closing(open_snapshot(source)) as snapshot,
        snapshot.begin_read() as reader,
        target.begin_write() as writer,
    ):
        copier = _TableCopier(reader, writer)
        for table in schema.metadata.sorted_tables:
            if table is runs:
                copier.copy_runs()
            elif "key" in table.c:
                copier.copy_keyed_table(table)
            else:
                copier.copy_child_table(table)
        return len(copier.added_run_ids)


class _TableCopier:
    """Copies tables from a source to a target connection, translating foreign keys."""

    def __init__(self, source: Connection, target: Connection) -> None:
        self._source, self._target = source, target
        self._id_maps: dict[str, dict[int, int]] = {}
        """The target id of each source id, by foreign key column."""
        self.added_run_ids: set[int] = set()
        self._newer_experiment_ids: set[int] = set()
        """Experiments that are newer in the source, whose `superseded` flags are therefore copied."""

    def copy_keyed_table(self, table: Table) -> None:
        """Copy the rows of `table` whose `key` is new, and complete the existing ones."""
        for page in self._iter_pages(table):
            existing_ids = read_ids_by_key(self._target, table, [row["key"] for row in page])
            for row in page:
                if row["key"] not in existing_ids:
                    if table is schema.datasets:
                        row["name"] = find_unused_name(self._target, row["name"], row["key"])
                    insert_rows(self._target, table, [_omit_columns(row, "id")])
                elif table is schema.datasets and row["described"]:
                    update_undescribed = update(table).where(table.c.key == row["key"], ~table.c.described)
                    description = _omit_columns(
                        row, "id", "name", "path", *_OPTIONAL_COLUMNS, *_TRUTH_COLUMNS
                    )
                    self._target.execute(update_undescribed.values(description))
                elif table is schema.experiments:
                    update_older = update(table).where(
                        table.c.key == row["key"], table.c.updated < row["updated"]
                    )
                    if self._target.execute(update_older.values(updated=row["updated"])).rowcount:
                        self._newer_experiment_ids.add(existing_ids[row["key"]])
                if row["key"] in existing_ids:
                    self._fill_null_columns(table, row)
                    if table is schema.datasets:
                        store_truth(self._target, existing_ids[row["key"]], row["truth"])
            self._map_ids(table, page)

    def _fill_null_columns(self, table: Table, row: Row) -> None:
        """Copy the values that a row migrated from format 1 lacks."""
        for name in _OPTIONAL_COLUMNS:
            if row.get(name) is not None:
                statement = update(table).where(table.c.key == row["key"], table.c[name].is_(None))
                self._target.execute(statement.values({name: row[name]}))

    def copy_runs(self) -> None:
        """Copy finished runs that are new, or that are done in the source but not in the target."""
        is_finished = runs.c.status.in_(RESULT_STATUSES) | (runs.c.error == "not_applicable")
        for page in self._iter_pages(runs, is_finished):
            query = select(runs.c.key, runs.c.id, runs.c.status)
            existing_runs = {
                run.key: run
                for run in self._target.execute(query.where(runs.c.key.in_(row["key"] for row in page)))
            }
            new_rows = [row for row in page if row["key"] not in existing_runs]
            newly_done_rows = [
                row
                for row in page
                if row["key"] in existing_runs and row["status"] == DONE != existing_runs[row["key"]].status
            ]
            insert_rows(self._target, runs, [_omit_columns(row, "id") for row in new_rows])
            if newly_done_rows:
                changes = [
                    _omit_columns(row, "id") | {"run_id": existing_runs[row["key"]].id}
                    for row in newly_done_rows
                ]
                self._target.execute(update(runs).where(runs.c.id == bindparam("run_id")), changes)
                delete_child_rows(self._target, [change["run_id"] for change in changes])
            self._map_ids(runs, page)
            self.added_run_ids.update(
                self._id_maps["run_id"][row["id"]] for row in (*new_rows, *newly_done_rows)
            )

    def copy_child_table(self, table: Table) -> None:
        """Copy the child rows of added runs, or for any other `table` the rows with a new primary key."""
        key_columns = list(table.primary_key)
        for page in self._iter_pages(table):
            if table in schema.RUN_CHILD_TABLES:
                new_rows = [row for row in page if row["run_id"] in self.added_run_ids]
            else:
                key_conditions = [column.in_({row[column.name] for row in page}) for column in key_columns]
                existing_keys = set(
                    map(tuple, self._target.execute(select(*key_columns).where(*key_conditions)))
                )
                new_rows = [
                    row
                    for row in page
                    if tuple(row[column.name] for column in key_columns) not in existing_keys
                ]
            insert_rows(self._target, table, new_rows)
            if table is schema.experiment_runs:
                self._copy_superseded(
                    [row for row in page if row["experiment_id"] in self._newer_experiment_ids]
                )

    def _copy_superseded(self, rows: list[Row]) -> None:
        if rows:
            statement = update(schema.experiment_runs).filter_by(
                experiment_id=bindparam("target_experiment"), run_id=bindparam("target_run")
            )
            self._target.execute(
                statement,
                [
                    {
                        "target_experiment": row["experiment_id"],
                        "target_run": row["run_id"],
                        "superseded": row["superseded"],
                    }
                    for row in rows
                ],
            )

    def _iter_pages(self, table: Table, *conditions: Any) -> Iterator[list[Row]]:
        """Yield pages of source rows with target foreign keys, omitting rows whose parent was not copied."""
        foreign_keys = [column.name for column in table.c if column.foreign_keys]
        query = select(table).where(*conditions).order_by(*table.primary_key)
        for page in (
            self._source.execute(query.execution_options(yield_per=_PAGE_SIZE)).mappings().partitions()
        ):
            yield [
                {**row, **{name: row[name] and self._id_maps[name][row[name]] for name in foreign_keys}}
                for row in page
                if all(row[name] is None or row[name] in self._id_maps.get(name, ()) for name in foreign_keys)
            ]

    def _map_ids(self, table: Table, page: list[Row]) -> None:
        target_ids = read_ids_by_key(self._target, table, [row["key"] for row in page])
        id_map = self._id_maps.setdefault(f"{table.name.removesuffix('s')}_id", {})
        id_map.update((row["id"], target_ids[row["key"]]) for row in page)


def _omit_columns(row: Mapping[str, Any], *names: str) -> Row:
    return {name: value for name, value in row.items() if name not in names}
