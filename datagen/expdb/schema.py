"""The tables of the current format. A change here needs a revision in `migrations/versions`."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

FORMAT = "2"
VERSION_TABLE = "datagen_format"

_FORMAT_1_SCORES = {
    "accuracy": "proportion of rows classified correctly",
    "balanced_accuracy": "mean recall of the classes present",
    "precision": "mean over the classes; 0 for a class never predicted",
    "recall": "mean over the classes present or predicted",
    "f1": "mean over the classes present or predicted",
    "auc": "area under the ROC curve; the one-vs-rest mean for several classes",
    "log_loss": "in nats; null for a learner without probabilities",
    "information_score": "Kononenko and Bratko's, in bits per row, relative to the training class priors",
    "rmse": "root mean squared error of a regression",
    "mae": "mean absolute error of a regression",
    "r2": "proportion of the variance that a regression explains",
    "bcubed_f": "of a clustering: the harmonic mean of mean precision and mean recall",
    "adjusted_rand": "of a clustering",
    "fit_time": "seconds to fit the learner",
    "predict_time": "seconds to predict the test rows",
    "preprocess_time": "seconds to preprocess and encode the rows",
    "fit_cpu_time": "CPU seconds of `fit_time`, which barely depends on the machine's load",
    "predict_cpu_time": "CPU seconds of `predict_time`",
    "preprocess_cpu_time": "CPU seconds of `preprocess_time`",
    "model_size": "bytes of the pickled model",
}
_FORMAT_2_SCORES = {
    "mcc": "Matthews correlation coefficient; 0 if only one class is predicted or present",
    "average_precision": "of the last class; the one-vs-rest mean for several classes",
    "brier_score": "mean squared error of the probabilities, summed over the classes and halved for two; "
    "null for a learner without probabilities",
    "excess_error": "on generated data: the expected error minus that of the true posterior on the same test "
    "rows; in regression, in squared error",
    "kl_divergence": "on generated data: the mean Kullback-Leibler divergence of the predicted probabilities "
    "from the true posterior, in nats",
    "calibration_error": "on generated data: the expected calibration error in 15 bins, with the true "
    "posterior in place of the labels",
}
SCORES = _FORMAT_1_SCORES | _FORMAT_2_SCORES

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)
JSON_TYPE = JSON(none_as_null=True)


def _define_columns(column_type: Any, names: str, **options: Any) -> list[Column[Any]]:
    return [Column(name, column_type, **options) for name in names.split()]


def _define_foreign_key(parent: str, **options: Any) -> Column[int]:
    return Column(f"{parent}_id", Integer, ForeignKey(f"{parent}s.id"), **options)


def _define_table(name: str, description: str, *schema_items: Any) -> Table:
    return Table(name, metadata, *schema_items, info={"about": description})


def _define_keyed_table(name: str, description: str, *schema_items: Any) -> Table:
    """Define a table whose rows have a `key`, equal in every database, and a local `id`."""
    identity_columns = (
        Column("id", Integer, primary_key=True),
        Column("key", Text, nullable=False, unique=True),
    )
    return _define_table(name, description, *identity_columns, *schema_items)


def _define_pair_table(name: str, description: str, parent: str, *schema_items: Any) -> Table:
    pair_columns = Column("name", Text, primary_key=True), Column("value", Double)
    return _define_table(
        name, description, _define_foreign_key(parent, primary_key=True), *pair_columns, *schema_items
    )


datasets = _define_keyed_table(
    "datasets",
    "A dataset, with the file, or the explicit spec and seeds, that yield its rows, and its truth. "
    "`problem` holds a file's target, task and ignored columns, each with its reason. "
    "`is_truth_outdated` marks a truth of format 1, which is that of the clean values.",
    Column("name", Text, nullable=False, unique=True),
    *_define_columns(Text, "origin task target"),
    *_define_columns(BigInteger, "classes rows attributes"),
    *_define_columns(Text, "content_hash path spec seed"),
    Column("sample", BigInteger),
    *_define_columns(Text, "suite template"),
    Column("replicate", Integer),
    Column("bayes_error", Double),
    Column("is_lower_bound", Boolean),
    *_define_columns(JSON_TYPE, "truth labels reading"),
    Column("described", Boolean, nullable=False, default=False),
    Column("error", Text),
    Column("problem", JSON_TYPE),
    Column("ignored", Text),
    Column("clean_bayes_error", Double),
    Column("is_truth_outdated", Boolean),
)
truth_values = _define_pair_table(
    "truth_values",
    "The figures of a dataset's truth. A list is stored as its length.",
    "dataset",
    Column("text", Text),
)
concept_values = _define_pair_table(
    "concept_values", "The type and sizes of a dataset's true concept.", "dataset", Column("text", Text)
)
dataset_params = _define_pair_table(
    "dataset_params", "A dataset's suite parameters.", "dataset", Column("text", Text)
)
metafeatures = _define_pair_table(
    "metafeatures", "A dataset's meta-features.", "dataset", Index(None, "name")
)

algorithms = _define_keyed_table(
    "algorithms",
    "One version of a learner for one task, with its input encoding and general properties.",
    *_define_columns(Text, "name version", nullable=False),
    *_define_columns(Text, "task source estimator encoding model_type"),
    *_define_columns(Boolean, "linear_separability conditional_independence fragmentation summation"),
    *_define_columns(Boolean, "fine_grained local_relevance"),
)
setups = _define_keyed_table(
    "setups",
    "An algorithm with a value for each parameter. `label` and `changed` hold those that are not defaults.",
    _define_foreign_key("algorithm", nullable=False),
    Column("label", Text, nullable=False),
    Column("changed", JSON_TYPE),
)
settings = _define_pair_table(
    "settings",
    "Every parameter of a setup, defaults included.",
    "setup",
    Column("text", Text),
    Column("is_default", Boolean, nullable=False),
    Index(None, "name"),
)
setup_profiles = _define_pair_table(
    "setup_profiles", "A setup's measured properties, as `study profile` last stored them.", "setup"
)

preprocessings = _define_keyed_table(
    "preprocessings",
    "A chain of preprocessing steps.",
    Column("name", Text, nullable=False),
    Column("steps", JSON_TYPE),
)
preprocessing_settings = _define_pair_table(
    "preprocessing_settings",
    "Every parameter of a chain, as `step.parameter`.",
    "preprocessing",
    Column("text", Text),
)
step_features = _define_table(
    "step_features",
    "Meta-features of a first training fold before preprocessing (`step` 0) and after each step.",
    _define_foreign_key("dataset", primary_key=True),
    _define_foreign_key("preprocessing", primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Double),
)

evaluations = _define_keyed_table(
    "evaluations",
    "An evaluation method with its options. `measures` holds each imported measure's direction, type and "
    "cutoffs.",
    Column("method", Text, nullable=False),
    Column("options", JSON_TYPE),
    Column("test", Text),
    Column("measures", JSON_TYPE),
)
machines = _define_keyed_table(
    "machines",
    "A machine that executed runs. A time multiplied by `speed` is comparable between machines.",
    *_define_columns(Text, "name platform"),
    Column("cpus", Integer),
    Column("speed", Double),
)
experiments = _define_keyed_table(
    "experiments",
    "One version of an experiment: its spec as written, the `--set` that it was run with, and its file.",
    Column("name", Text, nullable=False),
    *_define_columns(Text, "spec arguments path"),
    *_define_columns(DateTime, "created updated"),
)

runs = _define_keyed_table(
    "runs",
    "One setup evaluated on one dataset, and its queue state. Times are UTC. "
    "`is_lower_bound` applies to the `bayes_error` among its `measures`.",
    _define_foreign_key("dataset", nullable=False),
    _define_foreign_key("setup", nullable=False, index=True),
    _define_foreign_key("preprocessing", nullable=False),
    _define_foreign_key("evaluation", nullable=False),
    *_define_columns(BigInteger, "seed priority", nullable=False),
    Column("status", Text, nullable=False),
    Column("timeout", Double),
    *_define_columns(Boolean, "keep_predictions portable", nullable=False),
    Column("runner", Integer),
    _define_foreign_key("machine"),
    Column("started", DateTime),
    Column("seconds", Double),
    Column("error", Text),
    Column("details", JSON_TYPE),
    *_define_columns(Boolean, "converged is_lower_bound"),
)
Index("ix_runs_queue", runs.c.status, runs.c.priority.desc(), runs.c.id)
Index("ix_runs_dataset", runs.c.dataset_id, runs.c.status)
experiment_runs = _define_table(
    "experiment_runs",
    "The runs that an experiment requested, with their parameters as written. Experiments share runs.",
    _define_foreign_key("experiment", primary_key=True),
    _define_foreign_key("run", primary_key=True, index=True),
    Column("label", Text),
    Column("superseded", Boolean, nullable=False, default=False),
)

scores = _define_table(
    "scores",
    "A finished run's scores: the means over its folds.",
    _define_foreign_key("run", primary_key=True),
    *_define_columns(Double, " ".join(SCORES)),
)
fold_scores = _define_table(
    "fold_scores",
    "The scores of each fitted model. `confusion` lists [actual, predicted, count], by index in `labels`. "
    "`tuned` holds the parameter values that `<tune>` chose, and `metrics` the users' own metrics.",
    _define_foreign_key("run", nullable=False, index=True),
    *_define_columns(BigInteger, "repeat fold train_rows test_rows"),
    *_define_columns(Double, " ".join(SCORES)),
    *_define_columns(JSON_TYPE, "confusion tuned metrics"),
)
confusion = _define_table(
    "confusion",
    "A run's confusion counts, summed over its folds. Zeros are omitted.",
    _define_foreign_key("run", nullable=False, index=True),
    *_define_columns(Text, "actual predicted"),
    Column("count", BigInteger),
)
measures = _define_table(
    "measures",
    "Any other measure, for one training size or, where `train_rows` is null, for the entire run.",
    _define_foreign_key("run", nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("train_rows", BigInteger),
    *_define_columns(Double, "value standard_error"),
)
predictions = _define_table(
    "predictions",
    "Each test row's prediction, on request: labels, or values in a regression. Rows count from 0.",
    _define_foreign_key("run", nullable=False, index=True),
    *_define_columns(BigInteger, "repeat fold row_index"),
    *_define_columns(Text, "actual predicted"),
    *_define_columns(Double, "actual_value predicted_value"),
    Column("probabilities", JSON_TYPE),
)
trials = _define_table(
    "trials",
    "The runs of a search in the order tried. The search itself is an experiment.",
    _define_foreign_key("experiment", primary_key=True),
    Column("number", Integer, primary_key=True),
    _define_foreign_key("run", nullable=False),
    *_define_columns(Double, "elapsed objective"),
    Column("state", Text),
)

PAIR_TABLES = {
    "param": (settings, "setup_id"),
    "profile": (setup_profiles, "setup_id"),
    "step": (preprocessing_settings, "preprocessing_id"),
    "data": (dataset_params, "dataset_id"),
    "meta": (metafeatures, "dataset_id"),
    "truth": (truth_values, "dataset_id"),
    "concept": (concept_values, "dataset_id"),
    "measure": (measures, "run_id"),
}
"""Each table of name-value pairs with its foreign key, by its prefix in exports and studies."""
RUN_CHILD_TABLES = (scores, fold_scores, confusion, measures, predictions)

VIEWS = ("results", "all_results", "experiment_results", "shared_accuracy")
_IS_CURRENT = "EXISTS (SELECT 1 FROM experiment_runs x WHERE x.run_id = r.id AND NOT x.superseded)"
_MEMBERSHIPS = "experiment_runs x JOIN experiments n ON n.id = x.experiment_id"
_SHARED_ACCURACY = """
        WITH cells AS (
            SELECT experiment, algorithm, settings, preprocess, dataset, dataset_id, evaluation_id,
                max(algorithm_id) AS algorithm_id, avg(coalesce(accuracy, 0)) AS accuracy,
                max(bayes_error) AS bayes_error, count(*) - count(accuracy) AS failed_runs
            FROM experiment_results WHERE status IN ('done', 'failed', 'timeout', 'crashed')
            AND (dataset_id, evaluation_id) IN
                (SELECT dataset_id, evaluation_id FROM results WHERE accuracy IS NOT NULL)
            GROUP BY 1, 2, 3, 4, 5, 6, 7
        ), learner_counts AS (
            SELECT experiment, count(*) AS learner_count
            FROM (SELECT DISTINCT experiment, algorithm, settings, preprocess FROM cells) learners GROUP BY 1
        )
        SELECT experiment, algorithm, settings, preprocess, dataset,
            CAST(accuracy AS DOUBLE PRECISION) AS accuracy,
            CAST(bayes_error AS DOUBLE PRECISION) AS bayes_error, CAST(failed_runs AS INTEGER) AS failed_runs,
            dataset_id, CAST(algorithm_id AS INTEGER) AS algorithm_id, evaluation_id
        FROM (SELECT *, count(*) OVER (PARTITION BY experiment, dataset_id, evaluation_id) AS learner_count
            FROM cells) counted JOIN learner_counts USING (experiment, learner_count)"""


def build_view_queries(dialect: str) -> dict[str, str]:
    """Return the SELECT statement of each of `VIEWS` for `dialect`, `sqlite` or `postgresql`.

    Every computed column needs a CAST: without one it has no affinity in SQLite, and never compares
    as a number with the text parameters that Datasette binds. New columns go last, since PostgreSQL
    replaces a view in place only then.
    """
    concatenate = "group_concat" if dialect == "sqlite" else "string_agg"
    all_results = f"""
        SELECT r.id AS run_id, d.name AS dataset, a.name AS algorithm, u.label AS settings,
            p.name AS preprocess, e.method, e.test, r.status, r.started, r.seconds,
            {", ".join(f's."{name}"' for name in _FORMAT_1_SCORES)},
            a.task, d."rows", d.attributes, d.classes, d.suite, d.replicate,
            CAST(CASE WHEN e.test IS NULL THEN d.bayes_error ELSE
            (SELECT max(value) FROM measures WHERE run_id = r.id AND name = 'bayes_error')
            END AS DOUBLE PRECISION) AS bayes_error,
            a.version, r.seed, r.priority, m.name AS machine, m.speed, r.error,
            r.dataset_id, u.algorithm_id, r.setup_id, r.preprocessing_id, r.evaluation_id,
            d.target, d.ignored, r.converged,
            CAST((SELECT {concatenate}(name, ';') FROM (SELECT DISTINCT n.name FROM {_MEMBERSHIPS}
            WHERE x.run_id = r.id AND NOT x.superseded ORDER BY n.name) names) AS TEXT) AS experiments,
            CAST(CASE WHEN e.test IS NULL THEN d.is_lower_bound ELSE r.is_lower_bound END AS BOOLEAN)
            AS is_lower_bound,
            CAST(CASE WHEN e.test IS NULL THEN d.clean_bayes_error END AS DOUBLE PRECISION)
            AS clean_bayes_error,
            {", ".join(f"s.{name}" for name in _FORMAT_2_SCORES)}
        FROM runs r
        JOIN datasets d ON d.id = r.dataset_id
        JOIN setups u ON u.id = r.setup_id
        JOIN algorithms a ON a.id = u.algorithm_id
        JOIN preprocessings p ON p.id = r.preprocessing_id
        JOIN evaluations e ON e.id = r.evaluation_id
        LEFT JOIN machines m ON m.id = r.machine_id
        LEFT JOIN scores s ON s.run_id = r.id"""
    experiment_results = f"""
        SELECT membership.experiment, all_results.*
        FROM (SELECT DISTINCT n.name AS experiment, x.run_id FROM {_MEMBERSHIPS} WHERE NOT x.superseded)
        membership JOIN all_results ON all_results.run_id = membership.run_id"""
    queries = (f"{all_results}\nWHERE {_IS_CURRENT}", all_results, experiment_results, _SHARED_ACCURACY)
    return dict(zip(VIEWS, queries, strict=True))
