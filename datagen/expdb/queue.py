"""The `runs` table as a priority queue that several processes share."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlalchemy import ColumnElement, Connection, Row, bindparam, exists, func, select, update

from datagen.expdb import liveness, schema
from datagen.expdb.connection import Connector
from datagen.expdb.outcomes import store_description, store_outcomes
from datagen.expdb.record_mapping import (
    RecordReader,
    RecordWriter,
    create_record,
    insert_rows,
    iter_chunks,
    read_ids_by_key,
)
from datagen.expdb.records import Batch, DatasetRecord, RunRecord, format_parameters, get_utc_now
from datagen.expdb.superseding import IS_CURRENT
from datagen.runs import DONE, ERROR_STATUSES, QUEUED, RUNNING, SKIPPED, TIMEOUT, DatasetDescription, Outcome

runs, memberships = schema.runs, schema.experiment_runs
_REQUEUED_VALUES = {"status": QUEUED, "runner": None, "started": None, "error": None, "converged": None}


def enqueue_runs(
    connection: Connection,
    experiment_id: int,
    requests: Sequence[RunRecord],
    priority: int = 0,
    retry: bool = False,
) -> dict[str, int]:
    """Queue the `requests` that are new or must be repeated, and return every run's id by its key."""
    writer = RecordWriter(connection)
    requests_by_key = {request.key: request for request in requests}
    rows = {
        key: writer.create_run_row(request) | {"priority": priority}
        for key, request in requests_by_key.items()
    }
    changes, existing_keys = [], set()
    for key_chunk in iter_chunks(list(requests_by_key)):
        for stored_run in connection.execute(select(runs).where(runs.c.key.in_(key_chunk))):
            existing_keys.add(stored_run.key)
            if _should_requeue(stored_run, requests_by_key[stored_run.key], retry):
                row = rows[stored_run.key] | _REQUEUED_VALUES | {"run_id": stored_run.id}
                row["keep_predictions"] |= stored_run.keep_predictions
                row["priority"] = (
                    max(priority, stored_run.priority) if stored_run.status == QUEUED else priority
                )
                changes.append(row)
    if changes:
        connection.execute(update(runs).where(runs.c.id == bindparam("run_id")), changes)
    insert_rows(
        connection, runs, [row | {"status": QUEUED} for key, row in rows.items() if key not in existing_keys]
    )
    run_ids = read_ids_by_key(connection, runs, list(requests_by_key))
    labels = {
        run_ids[key]: format_parameters(run.setup.changed) if run.label is None else run.label
        for key, run in requests_by_key.items()
    }
    _add_memberships(connection, experiment_id, labels)
    return run_ids


def _add_memberships(connection: Connection, experiment_id: int, labels: Mapping[int, str]) -> None:
    query = select(memberships.c.run_id).where(memberships.c.experiment_id == experiment_id)
    member_ids = {
        run_id
        for id_chunk in iter_chunks(list(labels))
        for run_id in connection.scalars(query.where(memberships.c.run_id.in_(id_chunk)))
    }
    rows = [
        {"experiment_id": experiment_id, "run_id": run_id, "label": labels[run_id]}
        for run_id in labels
        if run_id not in member_ids
    ]
    insert_rows(connection, memberships, rows)


def _should_requeue(stored_run: Row[tuple[object, ...]], request: RunRecord, retry: bool) -> bool:
    """Return whether `stored_run` must be queued with the options of `request`."""
    if stored_run.status == DONE:
        return request.keep_predictions and not stored_run.keep_predictions
    if (
        stored_run.status == TIMEOUT
        and stored_run.timeout
        and (request.timeout or float("inf")) > stored_run.timeout
    ):
        return True
    return stored_run.status in (QUEUED, SKIPPED) or (retry and stored_run.status in ERROR_STATUSES)


def recover_runs(connector: Connector) -> None:
    """Requeue the runs of terminated runners."""
    with connector.begin_read() as connection:
        runner_ids = connection.scalars(
            select(runs.c.runner).where(runs.c.status == RUNNING).distinct()
        ).all()
        dead_runner_ids = [
            runner_id
            for runner_id in runner_ids
            if not liveness.is_alive(connection, connector.address, runner_id)
        ]
    for runner_id in dead_runner_ids:
        Runner(connector, runner_id).release_runs()
        liveness.remove_lock_file(connector.address, runner_id)


class Runner:
    """One process's client of the queue: it claims runs, and stores their outcomes."""

    def __init__(
        self, connector: Connector, runner_id: int, experiment_ids: Collection[int] | None = None
    ) -> None:
        self._connector = connector
        self._runner_id = runner_id
        self._reader = RecordReader()
        self._is_held = (runs.c.status == RUNNING) & (runs.c.runner == runner_id)
        self._is_in_scope: ColumnElement[bool] = runs.c.portable & IS_CURRENT
        if experiment_ids is not None:
            self._is_in_scope = exists().where(
                memberships.c.run_id == runs.c.id, memberships.c.experiment_id.in_(experiment_ids)
            )

    def claim_batch(self, max_batch_size: int) -> Batch | None:
        """Claim the next run, and others with its dataset and priority: `max_batch_size` at most."""
        return next(iter(self.claim_batches(max_batch_size, 1, max_batch_size)), None)

    def claim_batches(self, max_batch_size: int, max_batch_count: int, target_run_count: int) -> list[Batch]:
        """Claim up to `max_batch_count` batches in one commit, stopping at `target_run_count` runs."""
        batches: list[Batch] = []
        with self._connector.begin_write() as connection:
            while batch := self._claim_batch(connection, max_batch_size):
                batches.append(batch)
                target_run_count -= len(batch.runs)
                if len(batches) >= max_batch_count or target_run_count <= 0:
                    break
        return batches

    def _claim_batch(self, connection: Connection, max_batch_size: int) -> Batch | None:
        queued_query = select(runs).where(runs.c.status == QUEUED, self._is_in_scope)
        head = connection.execute(queued_query.order_by(runs.c.priority.desc(), runs.c.id).limit(1)).first()
        if head is None:
            return None
        # `+ 0` makes the planner use the index on dataset_id, not the one on priority or id.
        batch_query = queued_query.where(
            runs.c.dataset_id == head.dataset_id, runs.c.priority + 0 == head.priority
        )
        rows = connection.execute(batch_query.order_by(runs.c.id + 0).limit(max_batch_size)).mappings().all()
        # If this runner already holds a batch on the dataset, that batch describes it.
        has_held_batch = connection.scalar(
            select(exists().where(self._is_held, runs.c.dataset_id == head.dataset_id))
        )
        claim_statement = update(runs).where(runs.c.id.in_([row["id"] for row in rows]))
        connection.execute(
            claim_statement.values(status=RUNNING, runner=self._runner_id, started=get_utc_now())
        )
        dataset_row = (
            connection.execute(select(schema.datasets).filter_by(id=head.dataset_id)).mappings().one()
        )
        dataset = create_record(DatasetRecord, dataset_row)
        records = {row["id"]: self._reader.read_run(connection, row, dataset) for row in rows}
        return Batch(
            head.dataset_id,
            dataset,
            records,
            needs_description=not (dataset_row["described"] or has_held_batch),
        )

    def finish_runs(
        self, outcomes: Mapping[int, Outcome], descriptions: Mapping[int, DatasetDescription]
    ) -> None:
        """Store `outcomes` by run id, if this runner still holds them, and `descriptions` by dataset id."""
        with self._connector.begin_write() as connection:
            for dataset_id, description in descriptions.items():
                store_description(connection, dataset_id, description)
            held_ids = set(connection.scalars(select(runs.c.id).where(self._is_held)))
            store_outcomes(
                connection, {run_id: outcome for run_id, outcome in outcomes.items() if run_id in held_ids}
            )

    def release_runs(self) -> None:
        """Requeue all runs that this runner holds."""
        with self._connector.begin_write() as connection:
            connection.execute(update(runs).where(self._is_held).values(_REQUEUED_VALUES))

    def count_unfinished(self) -> int:
        """Return the number of runs in scope that are queued, or running in any process."""
        query = select(func.count()).where(runs.c.status.in_((QUEUED, RUNNING)), self._is_in_scope)
        with self._connector.begin_read() as connection:
            return connection.execute(query).scalar_one()

    def recover_runs(self) -> None:
        """Requeue the runs of terminated runners, and clear the record cache."""
        self._reader = RecordReader()
        recover_runs(self._connector)


@contextmanager
def open_runner(connector: Connector, experiment_ids: Collection[int] | None = None) -> Iterator[Runner]:
    """Yield a `Runner` of `experiment_ids`, or of all portable runs; on exit, requeue its unfinished runs."""
    with liveness.hold_runner_lock(connector) as runner_id:
        runner = Runner(connector, runner_id, experiment_ids)
        try:
            yield runner
        finally:
            runner.release_runs()
