"""Store run outcomes and dataset descriptions."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from sqlalchemy import Connection, Table, bindparam, delete, select, update

from datagen.expdb import schema
from datagen.expdb.record_mapping import (
    RecordWriter,
    Row,
    insert_rows,
    iter_chunks,
    to_finite_float,
)
from datagen.expdb.truth import store_truth
from datagen.runs import DONE, EXACT, LOWER_BOUND, DatasetDescription, Outcome, Predictions

runs = schema.runs


def store_description(connection: Connection, dataset_id: int, description: DatasetDescription) -> None:
    """Store `description` for `dataset_id`, unless the dataset is already described."""
    store_truth(connection, dataset_id, description.truth)
    values = {"described": True, "error": description.error, "labels": description.labels}
    if description.content_hash:
        values["content_hash"] = description.content_hash
    is_undescribed = (schema.datasets.c.id == dataset_id) & ~schema.datasets.c.described
    if connection.execute(update(schema.datasets).where(is_undescribed).values(values)).rowcount:
        _add_metafeatures(connection, dataset_id, description.metafeatures)


def extend_description(connection: Connection, dataset_id: int, description: DatasetDescription) -> None:
    """Store the meta-features of `description` in place of any of the same names, and a newer truth."""
    features = schema.metafeatures
    is_replaced = features.c.name.in_(list(description.metafeatures))
    connection.execute(delete(features).where(features.c.dataset_id == dataset_id, is_replaced))
    store_truth(connection, dataset_id, description.truth)
    _add_metafeatures(connection, dataset_id, description.metafeatures)


def _add_metafeatures(connection: Connection, dataset_id: int, values: Mapping[str, float | None]) -> None:
    stored_names = set(
        connection.scalars(select(schema.metafeatures.c.name).filter_by(dataset_id=dataset_id))
    )
    new_values = {name: value for name, value in values.items() if name not in stored_names}
    insert_rows(connection, schema.metafeatures, _create_feature_rows(new_values, dataset_id=dataset_id))


def store_outcomes(connection: Connection, outcomes: Mapping[int, Outcome]) -> None:
    """Store `outcomes` by run id, replacing any earlier outcome."""
    if not outcomes:
        return
    writer = RecordWriter(connection)
    run_rows = [
        {
            "run_id": run_id,
            "status": outcome.status,
            "error": outcome.error and outcome.error.replace("\0", ""),
            "started": outcome.started,
            "seconds": outcome.seconds,
            "machine_id": outcome.machine and writer.store_machine(outcome.machine),
            "details": outcome.details or None,
            "converged": outcome.converged,
            "is_lower_bound": {EXACT: False, LOWER_BOUND: True}.get(outcome.details.get("truth", "")),
            "runner": None,
        }
        for run_id, outcome in outcomes.items()
    ]
    connection.execute(update(runs).where(runs.c.id == bindparam("run_id")), run_rows)
    delete_child_rows(connection, list(outcomes))
    child_rows = [
        _create_child_rows(run_id, outcome)
        for run_id, outcome in outcomes.items()
        if outcome.status == DONE or outcome.measures
    ]
    for table in schema.RUN_CHILD_TABLES:
        insert_rows(connection, table, [row for rows_by_table in child_rows for row in rows_by_table[table]])
    for run_id, outcome in outcomes.items():
        if outcome.step_features:
            _store_step_features(connection, run_id, outcome.step_features)


def delete_child_rows(connection: Connection, run_ids: Sequence[int]) -> None:
    """Delete the rows of `run_ids` from all of `schema.RUN_CHILD_TABLES`."""
    for id_chunk in iter_chunks(run_ids):
        if scored_ids := connection.scalars(
            select(schema.scores.c.run_id).where(schema.scores.c.run_id.in_(id_chunk))
        ).all():
            for table in schema.RUN_CHILD_TABLES:
                connection.execute(delete(table).where(table.c.run_id.in_(scored_ids)))


def _create_child_rows(run_id: int, outcome: Outcome) -> dict[Table, list[Row]]:
    return {
        schema.scores: [{"run_id": run_id, **_create_score_values(outcome.scores)}],
        schema.fold_scores: [
            {"run_id": run_id, **vars(fold), **_create_score_values(fold.scores)}
            | {
                "metrics": fold.metrics
                and {name: to_finite_float(value) for name, value in fold.metrics.items()}
            }
            for fold in outcome.folds
        ],
        schema.confusion: [
            {"run_id": run_id, "actual": actual, "predicted": predicted, "count": count}
            for (actual, predicted), count in outcome.confusion.items()
        ],
        schema.measures: [
            asdict(measure)
            | {
                "run_id": run_id,
                "value": to_finite_float(measure.value),
                "standard_error": to_finite_float(measure.standard_error),
            }
            for measure in outcome.measures
        ],
        schema.predictions: [
            row for fold in outcome.predictions for row in _create_prediction_rows(run_id, fold)
        ],
    }


def _create_score_values(scores: Mapping[str, float | None]) -> Row:
    if unknown_names := scores.keys() - schema.SCORES.keys():
        raise KeyError(f"{sorted(unknown_names)} have no column; store them as measures")
    return {name: to_finite_float(scores.get(name)) for name in schema.SCORES}


def _create_prediction_rows(run_id: int, fold: Predictions) -> list[Row]:
    fold_values = {"run_id": run_id, "repeat": fold.repeat, "fold": fold.fold}
    fold_values |= dict.fromkeys(("actual", "predicted", "actual_value", "predicted_value"))  # type: ignore[arg-type]
    suffix = "" if fold.actual and isinstance(fold.actual[0], str) else "_value"
    return [
        {
            **fold_values,
            "row_index": row_index,
            f"actual{suffix}": fold.actual[index],
            f"predicted{suffix}": fold.predicted[index],
            "probabilities": fold.probabilities and fold.probabilities[index],
        }
        for index, row_index in enumerate(fold.rows)
    ]


def _store_step_features(
    connection: Connection, run_id: int, steps: Sequence[Mapping[str, float | None]]
) -> None:
    result = connection.execute(select(runs.c.dataset_id, runs.c.preprocessing_id).where(runs.c.id == run_id))
    foreign_keys = result.one()._asdict()
    if connection.execute(select(schema.step_features).filter_by(**foreign_keys).limit(1)).first() is None:
        rows = [
            row
            for step, features in enumerate(steps)
            for row in _create_feature_rows(features, step=step, **foreign_keys)
        ]
        insert_rows(connection, schema.step_features, rows)


def _create_feature_rows(values: Mapping[str, float | None], **foreign_keys: int) -> list[Row]:
    return [{**foreign_keys, "name": name, "value": to_finite_float(value)} for name, value in values.items()]
