"""The records that the database stores and returns. They hold data only; most fields are column names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from datagen.runs import (
    CRASHED,
    DONE,
    FAILED,
    TIMEOUT,
    AlgorithmProperties,
    Outcome,
    Value,
    compute_key,
)

RESULT_STATUSES = (DONE, FAILED, TIMEOUT, CRASHED)
"""The statuses of runs that count in a comparison. All but `DONE` are failures."""


def get_utc_now() -> datetime:
    """Return the current time in UTC as a naive datetime, which both back ends store unchanged."""
    return datetime.now(UTC).replace(tzinfo=None)


@dataclass(frozen=True)
class DatasetRecord:
    """A dataset's identity and shape, and the file or spec that yields its rows."""

    key: str
    name: str
    origin: str
    """`spec`, `file`, `memory` or `aslib`."""
    task: str | None = None
    target: str | None = None
    classes: int | None = None
    rows: int | None = None
    attributes: int | None = None
    content_hash: str | None = None
    path: str | None = None
    reading: Mapping[str, Any] | None = None
    """The options with which the file is read."""
    spec: str | None = None
    seed: str | None = None
    """As text, since a suite's seeds need not fit a signed 64-bit column."""
    sample: int | None = None
    suite: str | None = None
    template: str | None = None
    replicate: int | None = None
    params: Mapping[str, Value] = field(default_factory=dict)
    problem: Mapping[str, Any] | None = None
    """`LearningProblem.to_dict()`. None for a spec, and for a dataset stored in format 1."""
    truth: Mapping[str, Any] | None = None
    """The truth in a built file's manifest. It is stored if the database has none for the dataset."""


@dataclass(frozen=True)
class AlgorithmRecord:
    """One version of a learner for one task."""

    key: str
    name: str
    version: str
    task: str | None = None
    source: str | None = None
    """A learner's name, `package.Name` or `file.py:Name`; None for an object or an imported score."""
    estimator: str | None = None
    encoding: str | None = None
    properties: AlgorithmProperties = field(default_factory=AlgorithmProperties)


@dataclass(frozen=True)
class SetupRecord:
    """An algorithm with a value for each parameter."""

    key: str
    algorithm: AlgorithmRecord
    settings: Mapping[str, Value] = field(default_factory=dict)
    changed: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that differ from the algorithm's defaults."""


@dataclass(frozen=True)
class PreprocessingRecord:
    """A chain of preprocessing steps."""

    key: str
    name: str
    steps: tuple[Mapping[str, Any], ...] = ()
    settings: Mapping[str, Value] = field(default_factory=dict)


NO_PREPROCESSING = PreprocessingRecord(compute_key("none"), "none")


@dataclass(frozen=True)
class EvaluationRecord:
    """An evaluation method with its options."""

    key: str
    method: str
    options: Mapping[str, Any] = field(default_factory=dict)
    measures: Mapping[str, Mapping[str, Any]] | None = None
    """The fields of a `MeasureDefinition` by measure name. Not part of the key."""


@dataclass(frozen=True)
class RunRecord:
    """One setup, with its preprocessing, evaluated on one dataset."""

    dataset: DatasetRecord
    setup: SetupRecord
    preprocessing: PreprocessingRecord
    evaluation: EvaluationRecord
    seed: int = 0
    timeout: float | None = None
    keep_predictions: bool = False
    portable: bool = True
    """False if the run needs an object that only the process that queued it holds."""
    label: str | None = None
    """The parameters as written in the experiment; None means the non-default parameters."""

    @property
    def key(self) -> str:
        return compute_key(
            self.dataset.key, self.setup.key, self.preprocessing.key, self.evaluation.key, self.seed
        )


@dataclass(frozen=True)
class Batch:
    """Runs on one dataset, by id. One worker executes them in sequence, so it prepares each fold once."""

    dataset_id: int
    dataset: DatasetRecord
    runs: Mapping[int, RunRecord]
    needs_description: bool


@dataclass(frozen=True)
class Trial:
    """One run of a search, `elapsed` seconds after the search started."""

    run: RunRecord
    outcome: Outcome
    elapsed: float
    objective: float | None = None
    state: str = "complete"


def format_parameters(parameters: Mapping[str, Any]) -> str:
    """Return `parameters` as `name=value, ...`, sorted by name."""
    return ", ".join(f"{name}={value}" for name, value in sorted(parameters.items()))
