"""`search`: validates its options and runs a session in a worker process."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from datagen.advice.candidates import MEASURES, Candidate
from datagen.advice.inputs import validate_input
from datagen.advice.searching.need import parse_need
from datagen.advice.searching.phases import METHODS, run_search
from datagen.advice.searching.result import SearchResult
from datagen.advice.searching.search_data import SearchData
from datagen.advice.searching.session import Session
from datagen.advice.searching.trials import Trial
from datagen.advice.searching.worker import SearchWorker
from datagen.advice.shipped import load_shipped_meta_dataset
from datagen.errors import DatagenError, JobError, format_suggestion, truncate_text
from datagen.formats.reading import ReadOptions, Target, load_problem
from datagen.parallel.start_methods import start_fork_server
from datagen.parallel.worker import WorkerError
from datagen.runs import Outcome

if TYPE_CHECKING:
    from datagen.advice.searching.recording import TrialRecorder

# Importing the libraries takes about two seconds, and cannot be interrupted.
MIN_SECONDS, MAX_SECONDS = 3, 1_000_000
_ENSEMBLE_FRACTION, _SHUTDOWN_FRACTION, _SHUTDOWN_SECONDS = 0.15, 0.15, 1.2


def search(
    data: object,
    target: Target = None,
    *,
    budget: float = 60.0,
    method: str | None = None,
    need: str | Mapping[str, float] | None = None,
    ensemble: bool = False,
    cold: bool = False,
    holdout: float = 0.25,
    seed: int = 0,
    db: Any = None,
    task: str | None = None,
    nominal: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    progress: Callable[[int, int], None] | None = None,
    started: float | None = None,
) -> SearchResult:
    """Search for the best pipeline until the time budget ends, or until Ctrl-C.

    Parameters
    ----------
    data : path, DataFrame, (X, y) or Spec
        A dataset with a target and at least 10 rows.
    budget : float
        The time limit in seconds, at least 3.
    method : {"bayesian", "hyperband", "random", "grid", "evolutionary"}, optional
        The sampler. The default is "bayesian", or "evolutionary" with `need`.
    need : str or mapping, optional
        The weights of accuracy, time, size and interpretability, such as "accuracy=1,time=.5".
    ensemble : bool
        Whether to combine the best trials by greedy ensemble selection.
    cold : bool
        Whether to skip the warm start from known datasets.
    holdout : float
        The fraction of rows reserved for the final score.
    seed : int
        The seed of the splits, the sampler and the learners.
    db : Database, path or URL, optional
        A database that stores the trials, and whose runs extend the warm start.
    target, task, nominal, decimal, encoding, header, ignore, keep
        As in `describe`.
    progress : callable, optional
        Called after each trial with the percentage of the budget used, and 100.
    started : float, optional
        The `time.monotonic()` value at which the budget starts. The default is now.

    Returns
    -------
    SearchResult
        The fitted pipeline, its source code, its held-out score and all trials.

    Examples
    --------
    >>> print(datagen.search("iris.arff", budget=10).code)  # doctest: +SKIP
    """
    started = time.monotonic() if started is None else started
    parsed_need = None if need is None else parse_need(need)
    method = method or ("evolutionary" if parsed_need else "bayesian")
    _validate_options(budget, method, holdout, seed)
    if parsed_need and ensemble:
        raise DatagenError(
            "--ensemble and --need are mutually exclusive, as ensembles maximise the score; give one of them"
        )
    start_fork_server()
    options = ReadOptions(target, task, nominal, decimal, encoding, ignore, keep, header)
    resolved = load_problem(data, options)
    table = resolved.table
    if table.target is None:
        raise DatagenError("search requires a target; name one with --target, or use `recommend`")
    examples = validate_input(table, data)
    search_data = SearchData.from_examples(
        examples, holdout, budget, seed, tuple(column.name for column in table.columns if column.is_date)
    )
    worker, interrupted = SearchWorker(search_data), False
    deadline = started + budget - min(budget * _SHUTDOWN_FRACTION, _SHUTDOWN_SECONDS)
    session = Session(
        search_data, worker, started, deadline - ensemble * budget * _ENSEMBLE_FRACTION, parsed_need
    )
    recorder: TrialRecorder | None = None

    def on_trial(trial: Trial, outcome: Outcome | None) -> None:
        if recorder:
            recorder.store_trial(trial, outcome)
        if progress:
            progress(round(100 * trial.elapsed / budget), 100)

    session.on_trial = on_trial
    with ExitStack() as stack:
        stack.callback(worker.stop)
        try:
            initial_candidates: list[Candidate] = []
            if db is not None:
                settings = {
                    "method": method,
                    "budget": budget,
                    "holdout": holdout,
                    "need": parsed_need and vars(parsed_need),
                }
                recorder, initial_candidates = _attach_database(
                    stack, db, session, table.name, settings, cold
                )
            run_search(
                session,
                method,
                None if cold else load_shipped_meta_dataset(examples.task),
                seed,
                initial_candidates,
            )
            if ensemble:
                session.deadline = deadline
                session.fit_ensemble()
        except KeyboardInterrupt:
            if not session.best:
                raise
            interrupted = True
    if not session.best:
        errors = [trial.error for trial in session.trials.values() if trial.error]
        reason = f"the first failed with {errors[0]}" if errors else "give a larger --budget"
        raise JobError(f"no trial finished in {budget:g} seconds; {reason}")
    trial, final_model = session.best
    train_row_count, unused_row_count = (
        len(search_data.train),
        len(examples) - len(search_data.train) - len(search_data.held_out),
    )
    notes = (
        [f"{unused_row_count:,} rows were unused, to meet the budget. Refit on all rows."]
        if unused_row_count
        else []
    )
    return SearchResult(
        table.name,
        table.target,
        examples.task,
        MEASURES[examples.task],
        method,
        dict(final_model.members),
        final_model.score,
        final_model.low,
        final_model.high,
        math.nan if trial.score is None else trial.score,
        train_row_count,
        len(search_data.held_out),
        time.monotonic() - started,
        interrupted,
        notes,
        final_model.code,
        resolved.problem,
        list(session.trials.values()),
        final_model.pickled,
        examples.take(np.arange(0)),
        options,
    )


def _validate_options(budget: float, method: str, holdout: float, seed: int) -> None:
    if not MIN_SECONDS <= budget <= MAX_SECONDS:
        raise DatagenError(f"the budget is {budget:g}; give from {MIN_SECONDS} to {MAX_SECONDS:,} seconds")
    if method not in METHODS:
        raise DatagenError(
            f"there is no method '{truncate_text(method)}'; {format_suggestion(method, METHODS)}"
        )
    if not 0 < holdout < 1:
        raise DatagenError(f"the holdout is {holdout:g}; give a fraction between 0 and 1, such as 0.25")
    if not 0 <= seed < 2**32:
        raise DatagenError(f"the seed is {seed}; give an integer from 0 to {2**32 - 1}")


def _attach_database(
    stack: ExitStack, db: Any, session: Session, name: str, settings: dict[str, Any], cold: bool
) -> "tuple[TrialRecorder, list[Candidate]]":
    """Open `db`, and return this search's recorder and the best stored runs on the nearest datasets."""
    from datagen.advice.searching.recording import TrialRecorder, load_best_runs
    from datagen.advice.stored import ensure_open

    database, initial_candidates = stack.enter_context(ensure_open(db, create=True)), []
    recorder = TrialRecorder(database, session.search_data, name, settings)
    best_runs = None if cold else load_best_runs(database, session.search_data.train.task)
    with suppress(TimeoutError, WorkerError):
        recorder.store_description(session.worker.call(session.remaining_seconds / 3, SearchData.describe))
        if best_runs:
            initial_candidates = session.worker.call(
                session.remaining_seconds / 3, SearchData.find_initial_candidates, best_runs
            )
    return recorder, initial_candidates
