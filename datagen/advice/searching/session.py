"""Evaluates candidates until the deadline, keeping the best one fitted and scored at all times."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from datagen.advice.candidates import MEASURES, Candidate
from datagen.advice.searching import ensemble
from datagen.advice.searching.need import Need
from datagen.advice.searching.samplers import FoldPruner
from datagen.advice.searching.search_data import FinalModel, SearchData
from datagen.advice.searching.trials import COMPLETE, FAILED, PRUNED, TIMEOUT, Proposer, Trial
from datagen.advice.searching.worker import TimedWorker
from datagen.experiments.evaluation.evaluator import FitResult
from datagen.parallel.worker import WorkerError
from datagen.runs import Outcome

MAX_TRIAL_FRACTION = 1 / 3
"""The maximum fraction of the budget for one trial."""
_ENSEMBLE_POOL_SIZE = 25
_MAX_REPEATS = 200


@dataclass(eq=False)
class Session:
    search_data: SearchData
    worker: TimedWorker
    started: float
    deadline: float
    need: Need | None = None
    on_trial: Callable[[Trial, Outcome | None], object] = lambda trial, outcome: None
    trials: dict[Candidate, Trial] = field(default_factory=dict)
    best: tuple[Trial, FinalModel] | None = None
    fits: dict[Candidate, list[FitResult]] = field(default_factory=dict)
    """The fold results of the best complete trials."""

    @property
    def remaining_seconds(self) -> float:
        return self.deadline - self.worker.get_time()

    def run_proposer(
        self, proposer: Proposer, pruner: FoldPruner | None = None, until: float = math.inf
    ) -> None:
        """Report all earlier trials to `proposer`, then evaluate its candidates until the time `until`."""
        for trial in self.trials.values():
            proposer.tell(trial)
        repeat_count = 0
        while self.worker.get_time() < min(self.deadline, until) and repeat_count < _MAX_REPEATS:
            if (candidate := proposer.ask()) is None:
                return
            repeat_count = repeat_count + 1 if candidate in self.trials else 0
            proposer.tell(self.evaluate(candidate, pruner))

    def evaluate(self, candidate: Candidate, pruner: FoldPruner | None = None) -> Trial:
        if candidate in self.trials:
            return self.trials[candidate]
        fits: list[FitResult] = []
        try:
            state, error = self._cross_validate(candidate, fits, pruner), None
        except TimeoutError:
            state, error = TIMEOUT, None
        except WorkerError as failure:
            state, error = FAILED, str(failure)
        trial = Trial(candidate, state, self.worker.get_time() - self.started, len(fits), error=error)
        outcome = self.search_data.validation.aggregate_fits(candidate, fits) if fits else None
        if outcome and math.isfinite(objective := self._compute_objective(candidate, outcome)):
            trial = replace(
                trial, score=self._get_score(outcome), objective=objective if state == COMPLETE else None
            )
        elif state == COMPLETE:
            trial = replace(trial, state=FAILED, error="no fold has a score")
        self.trials[candidate] = trial
        if trial.objective is not None:
            self._update_best(trial, fits)
        self.on_trial(self.trials[candidate], outcome)
        return self.trials[candidate]

    def fit_ensemble(self) -> None:
        """Replace `best` by an ensemble, if one has a higher validation score and is fitted in time."""
        if not self.best or self.best[0].candidate not in self.fits:
            return
        trial = self.best[0]
        predictions = {candidate: [fit.predictions for fit in fits] for candidate, fits in self.fits.items()}
        # The final fit has more rows than a fold, and includes the pipeline's encoding.
        seconds = {candidate: 2 * fits[0].costs["fit_time"] + 0.05 for candidate, fits in self.fits.items()}
        class_count = len(self.search_data.train.classes or ())
        members, score = ensemble.select_members(
            predictions, trial.candidate, class_count, seconds, self.remaining_seconds * 0.7
        )
        if len(members) > 1:
            with suppress(TimeoutError, WorkerError):
                self.best = (
                    replace(trial, score=score),
                    self.worker.call(self.remaining_seconds, SearchData.fit_final_model, members),
                )

    def _cross_validate(self, candidate: Candidate, fits: list[FitResult], pruner: FoldPruner | None) -> str:
        fold_count, start_time = len(self.search_data.validation.splits), self.worker.get_time()
        time_limit = (
            min(self.remaining_seconds, (self.deadline - self.started) * MAX_TRIAL_FRACTION)
            if self.best
            else self.remaining_seconds
        )
        should_stop = pruner.start_trial() if pruner else None
        for fold in range(fold_count):
            # Folds take about equally long, so a slow first fold implies that the trial would time out.
            cumulative_limit = time_limit * min((fold + 2) / fold_count, 1) if self.best else time_limit
            fits.append(
                self.worker.call(
                    start_time + cumulative_limit - self.worker.get_time(), SearchData.fit, candidate, fold
                )
            )
            if should_stop and len(fits) < fold_count:
                value = self._compute_objective(
                    candidate, self.search_data.validation.aggregate_fits(candidate, fits)
                )
                if math.isfinite(value) and should_stop(len(fits), value):
                    return PRUNED
        return COMPLETE

    def _update_best(self, trial: Trial, fits: list[FitResult]) -> None:
        self.fits[trial.candidate] = fits
        if len(self.fits) > _ENSEMBLE_POOL_SIZE:
            del self.fits[min(self.fits, key=lambda candidate: self.trials[candidate].objective or 0)]
        if self.best and (trial.objective or 0) <= (self.best[0].objective or 0):
            return
        try:
            self.best = (
                trial,
                self.worker.call(self.remaining_seconds, SearchData.fit_final_model, {trial.candidate: 1}),
            )
        except (TimeoutError, WorkerError) as error:
            state = TIMEOUT if isinstance(error, TimeoutError) else FAILED
            self.trials[trial.candidate] = replace(
                trial, state=state, objective=None, error=str(error) or None
            )
            self.fits.pop(trial.candidate, None)

    def _get_score(self, outcome: Outcome) -> float:
        score = outcome.scores[MEASURES[self.search_data.train.task]]
        return math.nan if score is None else score

    def _compute_objective(self, candidate: Candidate, outcome: Outcome) -> float:
        score, train = self._get_score(outcome), self.search_data.train
        if not self.need:
            return score
        baseline = np.bincount(train.y).max() / len(train) if train.classes else 0
        seconds = sum(outcome.scores[f"{part}_time"] or 0 for part in ("preprocess", "fit", "predict"))
        gain = (score - baseline) / (1 - baseline)
        return self.need.compute_utility(candidate, gain, seconds, outcome.scores["model_size"] or 0)
