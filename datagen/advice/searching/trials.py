"""A search trial, and the protocol of the objects that propose candidates."""

from dataclasses import dataclass
from typing import Protocol

from datagen.advice.candidates import Candidate

COMPLETE, PRUNED, TIMEOUT, FAILED = "complete", "pruned", "timeout", "failed"


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    state: str
    elapsed: float
    """Seconds from the start of the search to the end of this trial."""
    folds: int = 0
    """The number of completed folds."""
    score: float | None = None
    """The mean over those folds."""
    objective: float | None = None
    """The score, or with `need` the weighted sum. Only a complete trial has one."""
    error: str | None = None


class Proposer(Protocol):
    def ask(self) -> Candidate | None:
        """Return the next candidate, or None if there are no more."""

    def tell(self, trial: Trial) -> None:
        """Record `trial`, which another proposer may have requested."""
