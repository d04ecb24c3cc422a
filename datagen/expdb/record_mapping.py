"""Conversion between records and table rows. Each record is stored once, under its key."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from numbers import Real
from typing import Any, TypeVar

from sqlalchemy import Connection, RowMapping, Table, insert, select, update

from datagen.expdb import schema
from datagen.expdb.records import (
    AlgorithmRecord,
    DatasetRecord,
    EvaluationRecord,
    PreprocessingRecord,
    RunRecord,
    SetupRecord,
    format_parameters,
    get_utc_now,
)
from datagen.expdb.truth import store_truth
from datagen.runs import AlgorithmProperties, Machine, Value, compute_key

T = TypeVar("T")
Row = dict[str, Any]


def iter_chunks(items: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Yield slices of `items` with at most `size` elements, to bound the parameters of an IN clause."""
    return (items[start : start + size] for start in range(0, len(items), size))


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert `rows`, which may be empty, into `table`."""
    if rows:
        connection.execute(insert(table), rows)


def read_ids_by_key(connection: Connection, table: Table, keys: Sequence[str]) -> dict[str, int]:
    """Return the id of each of `keys` that `table` contains."""
    query = select(table.c.key, table.c.id)
    return {
        key: row_id
        for key_chunk in iter_chunks(keys)
        for key, row_id in connection.execute(query.where(table.c.key.in_(key_chunk)))
    }


def to_finite_float(value: float | None) -> float | None:
    """Return `value` as a float, or None if it is None, NaN or infinite."""
    return None if value is None or not math.isfinite(value) else float(value)


def find_unused_name(connection: Connection, name: str, key: str) -> str:
    """Return `name`, suffixed with `key` if it is taken, so that grouping by name never merges datasets."""
    existing_id = connection.scalar(select(schema.datasets.c.id).where(schema.datasets.c.name == name))
    return name if existing_id is None else add_key_suffix(name, key)


def add_key_suffix(name: str, key: str) -> str:
    """Return `name` with a suffix derived from `key`."""
    return f"{name}~{key[:8]}"


def remove_key_suffix(name: str, key: str) -> str:
    """Return `name` without the suffix that `add_key_suffix` appends."""
    return name.removesuffix(add_key_suffix("", key))


class RecordWriter:
    """Inserts new records within one transaction, and caches their ids."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._ids: dict[tuple[str, str], int] = {}

    def create_run_row(self, run: RunRecord) -> Row:
        """Return the `runs` row of `run`, after storing the records that it refers to."""
        return {
            "key": run.key,
            "dataset_id": self.store_dataset(run.dataset),
            "setup_id": self.store_setup(run.setup),
            "preprocessing_id": self.store_preprocessing(run.preprocessing),
            "evaluation_id": self.store_evaluation(run.evaluation),
            "seed": run.seed,
            "timeout": run.timeout,
            "keep_predictions": run.keep_predictions,
            "portable": run.portable,
        }

    def store_experiment(
        self,
        name: str,
        spec: str | None,
        runs_key: str = "",
        arguments: str | None = None,
        path: str | None = None,
    ) -> int:
        """Return the id of an experiment version, inserting it if it is new."""
        key = compute_key(name, spec, runs_key, arguments)
        row = {"key": key, "name": name, "spec": spec, "arguments": arguments, "path": path}
        return self._find_id(schema.experiments, key) or self._insert_row(
            schema.experiments, row | dict.fromkeys(("created", "updated"), get_utc_now())
        )

    def store_dataset(self, record: DatasetRecord) -> int:
        ignored = ";".join(record.problem["ignored"]) if record.problem else None
        mutable_values = {
            "path": record.path,
            "reading": record.reading,
            "problem": record.problem,
            "ignored": ignored,
        }
        is_first_use = (schema.datasets.name, record.key) not in self._ids
        dataset_id = self._find_id(schema.datasets, record.key, **mutable_values)
        if dataset_id is None:
            row = _get_column_values(record, schema.datasets) | mutable_values
            row |= {"name": find_unused_name(self._connection, record.name, record.key), "truth": None}
            dataset_id = self._insert_row(schema.datasets, row)
            insert_rows(
                self._connection,
                schema.dataset_params,
                _create_pair_rows(record.params, dataset_id=dataset_id),
            )
        if is_first_use:
            store_truth(self._connection, dataset_id, record.truth)
        return dataset_id

    def store_algorithm(self, record: AlgorithmRecord) -> int:
        return self._find_id(schema.algorithms, record.key, source=record.source) or self._insert_row(
            schema.algorithms, _get_column_values(record, schema.algorithms) | asdict(record.properties)
        )

    def store_setup(self, record: SetupRecord) -> int:
        algorithm_id = self.store_algorithm(record.algorithm)
        if existing_id := self._find_id(schema.setups, record.key):
            return existing_id
        row = _get_column_values(record, schema.setups)
        setup_id = self._insert_row(
            schema.setups, row | {"algorithm_id": algorithm_id, "label": format_parameters(record.changed)}
        )
        pairs = _create_pair_rows(record.settings, setup_id=setup_id)
        setting_rows = [pair | {"is_default": pair["name"] not in record.changed} for pair in pairs]
        insert_rows(self._connection, schema.settings, setting_rows)
        return setup_id

    def store_preprocessing(self, record: PreprocessingRecord) -> int:
        if existing_id := self._find_id(schema.preprocessings, record.key, steps=list(record.steps)):
            return existing_id
        preprocessing_id = self._insert_row(
            schema.preprocessings, _get_column_values(record, schema.preprocessings)
        )
        pairs = _create_pair_rows(record.settings, preprocessing_id=preprocessing_id)
        insert_rows(self._connection, schema.preprocessing_settings, pairs)
        return preprocessing_id

    def store_evaluation(self, record: EvaluationRecord) -> int:
        mutable_values = {
            "options": record.options,
            "measures": record.measures,
            "test": record.options.get("test"),
        }
        return self._find_id(schema.evaluations, record.key, **mutable_values) or self._insert_row(
            schema.evaluations, _get_column_values(record, schema.evaluations) | mutable_values
        )

    def store_machine(self, machine: Machine) -> int:
        key = compute_key(machine.name, machine.platform, machine.cpus)
        return self._find_id(schema.machines, key) or self._insert_row(
            schema.machines, asdict(machine) | {"key": key}
        )

    def _find_id(self, table: Table, key: str, **mutable_values: object) -> int | None:
        """Return the id of `key` in `table`, or None, and update its `mutable_values`, such as paths."""
        if (table.name, key) not in self._ids:
            columns = (table.c[name] for name in mutable_values)
            row = self._connection.execute(select(table.c.id, *columns).where(table.c.key == key)).first()
            if row is None:
                return None
            stored_values = row._mapping
            if changed_values := {
                name: value
                for name, value in mutable_values.items()
                if value not in (None, stored_values[name])
            }:
                self._connection.execute(update(table).where(table.c.id == row.id).values(changed_values))
            self._ids[table.name, key] = row.id
        return self._ids[table.name, key]

    def _insert_row(self, table: Table, row: Row) -> int:
        row_id: int = self._connection.execute(insert(table).returning(table.c.id), row).scalar_one()
        self._ids[table.name, row["key"]] = row_id
        return row_id


class RecordReader:
    """Reads stored runs as records that suffice to execute them; name-value pairs are omitted."""

    def __init__(self) -> None:
        self._row_cache: dict[tuple[str, int], RowMapping] = {}

    def read_run(self, connection: Connection, run: RowMapping, dataset: DatasetRecord) -> RunRecord:
        setup = self._read_row(connection, schema.setups, run["setup_id"])
        algorithm = self._read_row(connection, schema.algorithms, setup["algorithm_id"])
        preprocessing = self._read_row(connection, schema.preprocessings, run["preprocessing_id"])
        return create_record(
            RunRecord,
            run,
            dataset=dataset,
            setup=create_record(
                SetupRecord,
                setup,
                algorithm=create_record(
                    AlgorithmRecord, algorithm, properties=create_record(AlgorithmProperties, algorithm)
                ),
            ),
            preprocessing=create_record(
                PreprocessingRecord, preprocessing, steps=tuple(preprocessing["steps"])
            ),
            evaluation=create_record(
                EvaluationRecord, self._read_row(connection, schema.evaluations, run["evaluation_id"])
            ),
        )

    def _read_row(self, connection: Connection, table: Table, row_id: int) -> RowMapping:
        if (table.name, row_id) not in self._row_cache:
            result = connection.execute(select(table).where(table.c.id == row_id))
            self._row_cache[table.name, row_id] = result.mappings().one()
        return self._row_cache[table.name, row_id]


def create_record(record_type: type[T], row: RowMapping, **overrides: object) -> T:
    """Return a `record_type` with the fields that `row` has as columns, and `overrides`."""
    names: Iterable[str] = (field.name for field in fields(record_type))  # type: ignore[arg-type]
    return record_type(**{name: row[name] for name in names if name in row} | overrides)


def _get_column_values(record: Any, table: Table) -> Row:
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name in table.c}


def _create_pair_rows(values: Mapping[str, Value], **foreign_key: int) -> list[Row]:
    """Return name-value rows. `text` holds every value; `value` holds numbers, for numeric comparison."""
    return [
        {
            **foreign_key,
            "name": name,
            "value": to_finite_float(float(value)) if isinstance(value, Real) else None,
            "text": None if value is None else str(value),
        }
        for name, value in values.items()
    ]
