"""The values that describe a run: its task, status, key and outcome.

Evaluation returns them and `expdb` stores them, so this module is below both.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

Value = bool | int | float | str | None

QUEUED, RUNNING, DONE = "queued", "running", "done"
FAILED, TIMEOUT, CRASHED, SKIPPED = "failed", "timeout", "crashed", "skipped"
ERROR_STATUSES = (FAILED, TIMEOUT, CRASHED, SKIPPED)
STATUSES = (QUEUED, RUNNING, DONE, *ERROR_STATUSES)

CLASSIFICATION, REGRESSION, CLUSTERING = "classification", "regression", "clustering"

EXACT, LOWER_BOUND, UNKNOWN = "exact", "lower bound", "unknown"
"""The `truth` in the details of a decomposition or a curve."""


def compute_key(*parts: object) -> str:
    """Return a hash of the JSON values `parts`, which identifies them in every database."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class DatasetDescription:
    """The properties of a dataset that are computed from its rows."""

    content_hash: str | None = None
    metafeatures: Mapping[str, float | None] = field(default_factory=dict)
    truth: Mapping[str, Any] | None = None
    labels: tuple[str, ...] | None = None
    """The classes, in the order of stored probabilities."""
    error: str | None = None


@dataclass(frozen=True)
class AlgorithmProperties:
    """An algorithm's general properties. None means unknown."""

    model_type: str | None = None
    linear_separability: bool | None = None
    conditional_independence: bool | None = None
    fragmentation: bool | None = None
    summation: bool | None = None
    fine_grained: bool | None = None
    local_relevance: bool | None = None


@dataclass(frozen=True)
class Machine:
    name: str
    platform: str
    cpus: int
    speed: float


@dataclass(frozen=True)
class FoldScore:
    """One fitted model's scores. A learning curve has one for each training size too."""

    repeat: int
    fold: int
    train_rows: int
    test_rows: int
    scores: Mapping[str, float | None]
    confusion: list[list[int]] | None = None
    tuned: Mapping[str, Any] | None = None
    """The parameter values that tuning chose on this fold's training rows."""
    metrics: Mapping[str, float | None] | None = None
    """The values of users' metrics, which have no database column."""


@dataclass(frozen=True)
class Measure:
    """A value without a database column of its own, for the whole run or for one training size."""

    name: str
    value: float | None
    standard_error: float | None = None
    train_rows: int | None = None


@dataclass(frozen=True)
class Predictions:
    """One fold's rows. `actual` and `predicted` hold labels, or numbers in a regression."""

    repeat: int
    fold: int
    rows: list[int]
    actual: list[Any]
    predicted: list[Any]
    probabilities: list[list[float]] | None = None


@dataclass(frozen=True)
class Outcome:
    """The status, scores and predictions of one run."""

    status: str = DONE
    error: str | None = None
    started: datetime | None = None
    seconds: float | None = None
    machine: Machine | None = None
    scores: Mapping[str, float | None] = field(default_factory=dict)
    folds: tuple[FoldScore, ...] = ()
    confusion: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """Counts by actual and predicted label."""
    measures: tuple[Measure, ...] = ()
    predictions: tuple[Predictions, ...] = ()
    step_features: tuple[Mapping[str, float | None], ...] = ()
    """Meta-features before the first preprocessing step, and after each."""
    details: Mapping[str, Any] = field(default_factory=dict)
    converged: bool | None = None
    """False if any fit issued a `ConvergenceWarning`; None if unknown."""


def has_convergence_warning(details: Mapping[str, Any]) -> bool:
    """Return whether a run's `details` list a `ConvergenceWarning`."""
    return any(warning.startswith("ConvergenceWarning:") for warning in details.get("warnings", ()))
