"""The result of `search`. Public field names are JSON keys."""

import math
import pickle
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from datagen.advice.candidates import Candidate
from datagen.advice.searching.trials import Trial
from datagen.experiments.design_matrix import DesignMatrix, load_inputs
from datagen.formats.reading import LearningProblem, ReadOptions
from datagen.notebook import format_html
from datagen.table import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The best pipeline, its held-out score, and all trials."""

    dataset: str
    target: str
    task: str
    measure: str
    method: str
    members: dict[Candidate, int]
    """The vote count of each ensemble member, or the single best candidate."""
    score: float
    """The score on the held-out rows, which had no influence on the search."""
    low: float
    high: float
    """`low` and `high` bound a 95% confidence interval."""
    validation_score: float
    """The score that the search maximised, which is optimistically biased."""
    train_rows: int
    holdout_rows: int
    seconds: float
    interrupted: bool
    notes: list[str]
    code: str
    problem: LearningProblem
    trials: list[Trial] = field(repr=False)
    _pickled: bytes = field(repr=False)
    _schema: DesignMatrix = field(repr=False)
    _options: ReadOptions = field(repr=False)

    @cached_property
    def pipeline(self) -> Any:
        """The pipeline that `code` constructs, fitted on the training rows."""
        return pickle.loads(self._pickled)

    def predict(self, rows: object) -> Array:
        """Predict the target with `pipeline`.

        Parameters
        ----------
        rows : path or DataFrame
            The inputs. Columns are matched by name.

        Returns
        -------
        ndarray
            One label or number per row.

        Examples
        --------
        >>> datagen.search("train.csv", budget=10).predict("test.csv")  # doctest: +SKIP
        """
        examples = load_inputs(rows, self._schema, self._options)
        return self.pipeline.predict(examples.to_table().to_pandas())  # type: ignore[no-any-return]

    def _repr_html_(self) -> str:
        values = self.to_dict() | {"code": None, "problem": self.problem.format_summary()}
        return format_html("SearchResult", values)

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `search --json`."""
        public_fields = {
            name: None if isinstance(value, float) and math.isnan(value) else value
            for name, value in vars(self).items()
            if not name.startswith("_") and name != "pipeline"
        }
        members = [
            _serialize_candidate(candidate) | {"votes": votes} for candidate, votes in self.members.items()
        ]
        return public_fields | {
            "problem": self.problem.to_dict(),
            "members": members,
            "trials": list(map(_serialize_trial, self.trials)),
        }

    def to_pandas(self) -> "pd.DataFrame":
        """Return `trials` as a DataFrame with one row per trial."""
        import pandas as pd

        return pd.DataFrame(map(_serialize_trial, self.trials))


def _serialize_candidate(candidate: Candidate) -> dict[str, Any]:
    return vars(candidate) | {"params": dict(candidate.params), "step_params": dict(candidate.step_params)}


def _serialize_trial(trial: Trial) -> dict[str, Any]:
    return _serialize_candidate(trial.candidate) | {
        name: value for name, value in vars(trial).items() if name != "candidate"
    }
