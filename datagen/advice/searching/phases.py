"""The phases of a search: a baseline, the warm start, and the sampler."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from datagen.advice.candidates import Candidate
from datagen.advice.meta_dataset import MetaDataset
from datagen.advice.searching.samplers import EvolutionarySampler, FoldPruner, GridSampler, OptunaSampler
from datagen.advice.searching.search_data import SearchData
from datagen.advice.searching.session import Session
from datagen.advice.searching.space import SearchSpace
from datagen.advice.searching.warm_start import ActiveTesting, Gains, Prior
from datagen.parallel.worker import WorkerError

METHODS = ("bayesian", "hyperband", "random", "grid", "evolutionary")
_WARM_START_FRACTION = 0.5


def run_search(
    session: Session,
    method: str,
    meta_dataset: MetaDataset | None,
    seed: int,
    initial_candidates: Sequence[Candidate] = (),
) -> None:
    """Search until the deadline. Without `meta_dataset` there is no warm start.

    `initial_candidates` are the best runs in the user's database.
    """
    validation = session.search_data.validation
    space = SearchSpace.from_examples(validation.examples)
    # Start with a fast learner, so that even a short budget gives a result.
    session.evaluate(Candidate("logistic" if validation.examples.classes else "ridge"))
    prior = _run_warm_start(session, space, meta_dataset) if meta_dataset else None
    if method == "evolutionary":
        # A need may favour simple models, which are rarely among the most accurate runs.
        simple_candidates = (
            [Candidate("stump"), Candidate("tree", (("max_depth", 3),))] if session.need else []
        )
        session.run_proposer(
            EvolutionarySampler(
                space,
                seed,
                [*initial_candidates, *simple_candidates, *(prior.initial_candidates if prior else ())],
            )
        )
        return
    for candidate in initial_candidates:
        if candidate in space and session.remaining_seconds > 0:
            session.evaluate(candidate)
    pruner = FoldPruner(len(validation.splits)) if method in ("bayesian", "hyperband") else None
    session.run_proposer(
        GridSampler(space, seed) if method == "grid" else OptunaSampler(space, seed, method == "bayesian"),
        pruner,
    )


def _run_warm_start(session: Session, space: SearchSpace, meta_dataset: MetaDataset) -> Prior | None:
    """Evaluate the recommended candidates. If meta-feature extraction times out, use the mean ranking."""
    for selected in (
        meta_dataset,
        meta_dataset.select_features(np.zeros(len(meta_dataset.feature_names), bool)),
    ):
        with suppress(TimeoutError, WorkerError):
            prior = session.worker.call(
                session.remaining_seconds * _WARM_START_FRACTION, SearchData.compute_prior, selected
            )
            break
    else:
        return None

    def request_gains() -> Gains:
        try:
            return session.worker.call(
                session.remaining_seconds * _WARM_START_FRACTION, SearchData.compute_gains, selected, prior
            )
        except (TimeoutError, WorkerError):
            return {}

    session.run_proposer(
        ActiveTesting(prior, space, request_gains),
        until=session.deadline - session.remaining_seconds * (1 - _WARM_START_FRACTION),
    )
    return prior
