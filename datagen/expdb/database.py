"""An open experiment database."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import Connection, func, insert, select

from datagen.errors import DatagenError
from datagen.expdb import queue, schema
from datagen.expdb.address import DatabaseLocation, parse_address
from datagen.expdb.connection import Connector
from datagen.expdb.outcomes import store_description, store_outcomes
from datagen.expdb.record_mapping import RecordWriter, iter_chunks, to_finite_float
from datagen.expdb.records import DatasetRecord, RunRecord, Trial
from datagen.expdb.selection import build_results_query, find_experiment_ids, restrict_results
from datagen.expdb.superseding import mark_latest_version
from datagen.expdb.upgrade import open_connector
from datagen.runs import DONE, SKIPPED, STATUSES, DatasetDescription, Outcome, compute_key

if TYPE_CHECKING:
    import pandas as pd

runs, memberships, experiments = schema.runs, schema.experiment_runs, schema.experiments


class Database:
    """An open experiment database, as returned by `open_database`. Use it as a context manager."""

    def __init__(self, connector: Connector) -> None:
        self.connector = connector

    def __repr__(self) -> str:
        return f"Database({self.connector.address.display_name!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close all connections, and delete the temporary copy if there is one."""
        self.connector.close()

    def query(self, sql: str, experiment: str | None = None) -> "pd.DataFrame":
        """Run one read-only SELECT statement.

        Parameters
        ----------
        sql : str
            The statement, in the dialect of the database.
        experiment : str, optional
            Restricts the views of current runs to the experiment with this name.

        Returns
        -------
        pandas.DataFrame
            The selected rows.

        Examples
        --------
        >>> database.query("SELECT algorithm, accuracy FROM results")  # doctest: +SKIP
        """
        import pandas as pd

        names, rows = self.connector.query(self._restrict_query(sql, experiment))
        return pd.DataFrame.from_records(list(map(tuple, rows)), columns=names, coerce_float=True)

    def query_json_rows(self, sql: str, experiment: str | None = None) -> tuple[list[str], list[list[Any]]]:
        """Return the unique column names and the rows of `sql`, as JSON values on either back end."""
        names, rows = self.connector.query(self._restrict_query(sql, experiment))
        unique_names = [
            f"{name}_{index + 1}" if name in names[:index] else name for index, name in enumerate(names)
        ]
        return unique_names, [list(map(_to_json_value, row)) for row in rows]

    def _restrict_query(self, sql: str, experiment: str | None) -> str:
        if experiment is None:
            return sql
        with self.connector.begin_read() as connection:
            dialect = connection.dialect
            schema_name = dialect.identifier_preparer.quote(dialect.default_schema_name or "main")
            return restrict_results(sql, find_experiment_ids(connection, experiment) or (), schema_name)

    def results(self, experiment: str | None = None) -> "pd.DataFrame":
        """Return the view `results`.

        Parameters
        ----------
        experiment : str, optional
            The name of one experiment; by default, all.

        Returns
        -------
        pandas.DataFrame
            One row per current run, ordered by `run_id`.

        Examples
        --------
        >>> database.results("pruning")[["algorithm", "accuracy"]]  # doctest: +SKIP
        """
        with self.connector.begin_read() as connection:
            return self.query(build_results_query(find_experiment_ids(connection, experiment)))

    def get_status(self) -> list[dict[str, Any]]:
        """Return each experiment's run counts: total, by status, superseded and not converged."""
        with self.connector.begin_read() as connection:
            names = connection.scalars(select(experiments.c.name).order_by(experiments.c.id))
            return [
                {"experiment": name, **_count_runs(connection, name)} for name in dict.fromkeys(names.all())
            ]

    def count_superseded(self, experiment_id: int) -> int:
        """Return the number of superseded runs in all versions of the experiment `experiment_id`."""
        with self.connector.begin_read() as connection:
            name = connection.execute(select(experiments.c.name).filter_by(id=experiment_id)).scalar_one()
            return _count_runs(connection, name)["superseded"]

    def export(
        self,
        path: DatabaseLocation,
        format: str | None = None,
        measure: str | None = None,
        experiment: str | None = None,
        force: bool = False,
    ) -> None:
        """Write the results as `csv`, `parquet` or `arff`, or one measure as an `aslib` scenario's directory.

        Unless `force` is true, no experiment's input, database or modified scenario file is overwritten.
        """
        from datagen.expdb.export import export_results

        export_results(self.connector, Path(path), format, measure, experiment, force)

    def import_from(self, source: DatabaseLocation) -> int:
        """Import the finished runs of `source`, an ASlib directory or a database; return the number added."""
        if os.path.isdir(source):  # noqa: PTH112 - Path's error would display a long URL
            from datagen.expdb.aslib_import import read_scenario

            scenario = read_scenario(Path(source))
            self.store_descriptions(scenario.datasets)
            return self.store_results(scenario.name, scenario.description, scenario.results)
        from datagen.expdb.merge import merge_database

        return merge_database(self.connector, parse_address(source))

    def enqueue(
        self,
        name: str,
        spec: str | None,
        requests: Sequence[RunRecord],
        priority: int = 0,
        retry: bool = False,
        arguments: str | None = None,
        path: str | None = None,
    ) -> int:
        """Store `requests` as the latest version of the experiment `name`, and return that version's id.

        Finished runs are not queued again. `arguments` are the overrides of `spec`, or None if anything else
        was changed too. `path` is the spec's file.
        """
        with self.connector.begin_write() as connection:
            # The same spec yields other runs after a file that it references changes.
            runs_key = compute_key(sorted(request.key for request in requests))
            experiment_id = RecordWriter(connection).store_experiment(name, spec, runs_key, arguments, path)
            queue.enqueue_runs(connection, experiment_id, requests, priority, retry)
            mark_latest_version(connection, experiment_id, path)
            return experiment_id

    def open_runner(self, experiment_id: int | None = None) -> AbstractContextManager[queue.Runner]:
        """Return a context manager for a `Runner` of `experiment_id`, or of all portable runs."""
        return queue.open_runner(self.connector, None if experiment_id is None else [experiment_id])

    def store_results(self, name: str, spec: str | None, results: Sequence[tuple[RunRecord, Outcome]]) -> int:
        """Store `results` of runs executed elsewhere in the experiment `name`; return the number added."""
        with self.connector.begin_write() as connection:
            return _store_results(connection, RecordWriter(connection).store_experiment(name, spec), results)[
                1
            ]

    def store_trials(self, name: str, spec: str | None, trials: Sequence[Trial]) -> None:
        """Append `trials` to the search `name`. `spec` is any text that identifies the search."""
        with self.connector.begin_write() as connection:
            experiment_id = RecordWriter(connection).store_experiment(name, spec)
            run_ids, _ = _store_results(
                connection, experiment_id, [(trial.run, trial.outcome) for trial in trials]
            )
            count_query = select(func.count()).where(schema.trials.c.experiment_id == experiment_id)
            for number, trial in enumerate(trials, connection.execute(count_query).scalar_one()):
                row = {"experiment_id": experiment_id, "number": number, "run_id": run_ids[trial.run.key]}
                trial_values = {"elapsed": trial.elapsed, "objective": trial.objective, "state": trial.state}
                connection.execute(insert(schema.trials), row | trial_values)

    def store_descriptions(self, descriptions: Sequence[tuple[DatasetRecord, DatasetDescription]]) -> None:
        """Store each dataset in `descriptions` with its meta-features and truth."""
        with self.connector.begin_write() as connection:
            writer = RecordWriter(connection)
            for dataset, description in descriptions:
                store_description(connection, writer.store_dataset(dataset), description)


def open_database(location: DatabaseLocation | None = None, create: bool = False) -> Database:
    """Open an experiment database.

    An older format is upgraded (as a temporary copy, if the database is read-only), and runs whose process
    has terminated are requeued.

    Parameters
    ----------
    location : str or path, optional
        A SQLite file or a PostgreSQL URL; by default `$DATAGEN_DB`, or else `generated/experiments.db`.
    create : bool
        Whether to create a SQLite file that does not exist.

    Returns
    -------
    Database
        The open database, which is also a context manager.

    Examples
    --------
    >>> with open_database("results.db") as database:  # doctest: +SKIP
    ...     results = database.results()
    """
    database = Database(open_connector(parse_address(location), create))
    # Recovery needs write access; opening does not.
    with suppress(DatagenError, OSError):
        queue.recover_runs(database.connector)
    return database


def _to_json_value(value: Any) -> Any:
    if isinstance(value, float | Decimal):
        return to_finite_float(float(value))
    if isinstance(value, dict | list):
        return json.dumps(value, default=str)
    return value if value is None or isinstance(value, int | str) else str(value)


def _count_runs(connection: Connection, name: str) -> dict[str, int]:
    version_ids = select(experiments.c.id).where(experiments.c.name == name)
    run_ids = select(memberships.c.run_id).where(memberships.c.experiment_id.in_(version_ids))
    is_current = runs.c.id.in_(run_ids.where(~memberships.c.superseded))
    query = select(runs.c.status, func.count()).where(is_current).group_by(runs.c.status)
    status_counts: Mapping[str, int] = {status: count for status, count in connection.execute(query)}  # noqa: C416
    current_count, total_query = (
        sum(status_counts.values()),
        select(func.count()).where(runs.c.id.in_(run_ids)),
    )
    counts = {status: status_counts.get(status, 0) for status in STATUSES}
    not_converged = select(func.count()).where(is_current, ~runs.c.converged)
    return {
        "runs": current_count,
        **counts,
        "superseded": connection.execute(total_query).scalar_one() - current_count,
        "not_converged": connection.execute(not_converged).scalar_one(),
    }


def _store_results(
    connection: Connection, experiment_id: int, results: Sequence[tuple[RunRecord, Outcome]]
) -> tuple[dict[str, int], int]:
    """Store `results`; return run ids by key, and the number of new outcomes. A done run is unchanged."""
    outcomes = {run.key: outcome for run, outcome in results}
    unchanged_count = 0
    for key_chunk in iter_chunks(list(outcomes)):
        for key, status in connection.execute(
            select(runs.c.key, runs.c.status).where(runs.c.key.in_(key_chunk))
        ):
            if status == outcomes[key].status == SKIPPED:
                unchanged_count += 1  # `enqueue` requeues it, so it must be stored again.
            elif status in (DONE, outcomes[key].status):
                del outcomes[key]
    run_ids = queue.enqueue_runs(connection, experiment_id, [run for run, _ in results])
    store_outcomes(connection, {run_ids[key]: outcome for key, outcome in outcomes.items()})
    return run_ids, len(outcomes) - unchanged_count
