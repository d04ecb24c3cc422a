"""The result of `recommend`. Field names are JSON keys."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from datagen.formats.reading import LearningProblem
from datagen.notebook import HtmlDisplay

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RankingEntry:
    """A candidate's entry in the ranking."""

    algorithm: str
    settings: str
    preprocess: str
    expected: float
    low: float
    high: float
    """`low` and `high` bound a 90% prediction interval."""
    ties_with_best: bool
    seconds: float | None
    """The time for one fit and prediction, on the machine that ran the known experiments."""
    a3r: float | None


@dataclass(frozen=True)
class Strategy:
    """A pair of a preprocessing step and a learner."""

    preprocess: str
    algorithm: str
    settings: str
    expected: float
    gain: float
    """The change in score relative to the same learner without the step."""


@dataclass(frozen=True)
class Change:
    """A meta-feature's value before a step, and its predicted value after it."""

    preprocess: str
    feature: str
    before: float
    after: float


@dataclass(frozen=True)
class Neighbour:
    """A similar known dataset, and its best candidate."""

    dataset: str
    distance: float
    generated: bool
    best: str
    score: float


@dataclass(frozen=True)
class Reason:
    """A feature that favours one candidate over another."""

    feature: str
    value: float
    typical: float
    favours: str
    over: str


@dataclass(frozen=True)
class Recommendation(HtmlDisplay):
    """A ranking of learners and strategies, with explanations."""

    dataset: str
    target: str | None
    task: str
    measure: str
    known_datasets: int
    ranking: list[RankingEntry]
    strategies: list[Strategy]
    changes: list[Change]
    nearest: list[Neighbour]
    reasons: list[Reason]
    unfamiliar: bool
    notes: list[str]
    problem: LearningProblem | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `recommend --json`."""
        return asdict(self)

    def to_pandas(self) -> "pd.DataFrame":
        """Return `ranking` as a DataFrame with one row per candidate."""
        import pandas as pd

        return pd.DataFrame(map(asdict, self.ranking))
