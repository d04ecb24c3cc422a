"""Add the learning problem, convergence, the test set, imported measures, scores and the written truth."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa
import yaml
from alembic import op

from datagen.errors import DatagenError
from datagen.expdb.measures import parse_measure_definitions
from datagen.expdb.truth import may_differ_from_written_truth
from datagen.runs import EXACT, LOWER_BOUND, has_convergence_warning

revision = "2"
down_revision = "1"

_JSON = sa.JSON(none_as_null=True)
_evaluations = sa.table(
    "evaluations",
    *map(sa.column, ("id", "method", "test")),
    sa.column("options", _JSON),
    sa.column("measures", _JSON),
)
_runs = sa.table(
    "runs",
    *map(sa.column, ("id", "status", "evaluation_id", "dataset_id")),
    sa.column("is_lower_bound", sa.Boolean),
    sa.column("details", _JSON),
    sa.column("converged", sa.Boolean),
)
_datasets = sa.table(
    "datasets",
    *map(sa.column, ("id", "spec", "truth", "bayes_error", "clean_bayes_error")),
    *(sa.column(name, sa.Boolean) for name in ("is_lower_bound", "is_truth_outdated")),
)
_SCORES = ("mcc", "average_precision", "brier_score", "excess_error", "kl_divergence", "calibration_error")
_DESCRIPTIONS = sa.text(
    "SELECT spec FROM experiments WHERE spec IS NOT NULL AND id IN (SELECT x.experiment_id "
    "FROM experiment_runs x JOIN runs r ON r.id = x.run_id WHERE r.evaluation_id = :evaluation_id) "
    "ORDER BY id"
)


def upgrade() -> None:
    op.add_column("datasets", sa.Column("problem", _JSON))
    op.add_column("datasets", sa.Column("ignored", sa.Text))
    op.add_column("evaluations", sa.Column("test", sa.Text))
    op.add_column("evaluations", sa.Column("measures", _JSON))
    op.add_column("runs", sa.Column("converged", sa.Boolean))
    op.add_column("runs", sa.Column("is_lower_bound", sa.Boolean))
    op.add_column("datasets", sa.Column("clean_bayes_error", sa.Double))
    op.add_column("datasets", sa.Column("is_truth_outdated", sa.Boolean))
    for table in ("scores", "fold_scores"):
        for name in _SCORES:
            op.add_column(table, sa.Column(name, sa.Double))
    for name in ("tuned", "metrics"):
        op.add_column("fold_scores", sa.Column(name, _JSON))
    for table in ("truth_values", "concept_values"):
        op.create_table(
            table,
            sa.Column("dataset_id", sa.Integer, sa.ForeignKey("datasets.id", name=f"fk_{table}_dataset_id")),
            sa.Column("name", sa.Text),
            sa.Column("value", sa.Double),
            sa.Column("text", sa.Text),
            sa.PrimaryKeyConstraint("dataset_id", "name", name=f"pk_{table}"),
        )
    op.create_table(
        "setup_profiles",
        sa.Column("setup_id", sa.Integer, sa.ForeignKey("setups.id", name="fk_setup_profiles_setup_id")),
        sa.Column("name", sa.Text),
        sa.Column("value", sa.Double),
        sa.PrimaryKeyConstraint("setup_id", "name", name="pk_setup_profiles"),
    )
    _mark_clean_truths(op.get_bind())
    _backfill_evaluations(op.get_bind())
    _backfill_convergence(op.get_bind())


def _mark_clean_truths(connection: sa.Connection) -> None:
    """A format 1 figure is that of the clean values: a lower bound wherever the written data may differ."""
    connection.execute(
        sa.update(_datasets)
        .where(_datasets.c.truth.is_not(None))
        .values(clean_bayes_error=_datasets.c.bayes_error, is_truth_outdated=True)
    )
    bounded_ids = {
        row.id
        for row in connection.execute(sa.select(_datasets.c.id, _datasets.c.spec))
        if may_differ_from_written_truth(row.spec)
    }
    if bounded_ids:
        statement = sa.update(_datasets).where(
            _datasets.c.id == sa.bindparam("dataset_id"), _datasets.c.bayes_error.is_not(None)
        )
        connection.execute(
            statement.values(is_lower_bound=True), [{"dataset_id": dataset_id} for dataset_id in bounded_ids]
        )
    query = sa.select(_runs.c.id, _runs.c.dataset_id, _runs.c.details).where(_runs.c.details.is_not(None))
    rows = [
        {
            "run_id": row.id,
            "is_lower_bound": row.details["truth"] == LOWER_BOUND or row.dataset_id in bounded_ids,
        }
        for row in connection.execute(query)
        if row.details.get("truth") in (EXACT, LOWER_BOUND)
    ]
    if rows:
        connection.execute(sa.update(_runs).where(_runs.c.id == sa.bindparam("run_id")), rows)


def _backfill_evaluations(connection: sa.Connection) -> None:
    for row in connection.execute(sa.select(_evaluations)).all():
        measures = _recover_measure_definitions(connection, row.id) if row.method == "aslib" else None
        statement = sa.update(_evaluations).where(_evaluations.c.id == row.id)
        connection.execute(statement.values(test=(row.options or {}).get("test"), measures=measures))


def _recover_measure_definitions(connection: sa.Connection, evaluation_id: int) -> dict[str, Any] | None:
    """Parse the unvalidated `description.txt` that format 1 stores as the experiment's spec."""
    definitions = None
    for spec in connection.scalars(_DESCRIPTIONS, {"evaluation_id": evaluation_id}).all():
        with suppress(DatagenError, yaml.YAMLError):
            if isinstance(description := yaml.safe_load(spec), dict):
                definitions = parse_measure_definitions(description)
    return definitions


def _backfill_convergence(connection: sa.Connection) -> None:
    fitting_evaluation_ids = sa.select(_evaluations.c.id).where(
        _evaluations.c.method.not_in(("aslib", "search"))
    )
    is_done = _runs.c.status == "done"
    connection.execute(
        sa.update(_runs)
        .where(is_done, _runs.c.evaluation_id.in_(fitting_evaluation_ids))
        .values(converged=True)
    )
    query = sa.select(_runs.c.id, _runs.c.details).where(is_done, _runs.c.details.is_not(None))
    rows = [{"run_id": row.id} for row in connection.execute(query) if has_convergence_warning(row.details)]
    if rows:
        statement = sa.update(_runs).where(_runs.c.id == sa.bindparam("run_id"))
        connection.execute(statement.values(converged=False), rows)
