"""The separately cached measurements of each dataset."""

from collections.abc import Callable
from typing import Any

from datagen.advice.profile import compute_profile
from datagen.advice.rebuild import scoring
from datagen.advice.rebuild.sources import Source
from datagen.runs import CLUSTERING


def _evaluate_candidates(source: Source) -> Any:
    if source.task == CLUSTERING:
        return scoring.evaluate_clusterers(source.all_rows)
    return scoring.evaluate_learners(source.all_rows, source.test_row_count)


def _measure_gains(source: Source) -> Any:
    if source.task == CLUSTERING:
        return scoring.measure_cluster_gains(source.all_rows)
    return scoring.measure_step_gains(source.name, source.training_data)


STAGES: dict[str, Callable[[Source], Any]] = {
    "runs": _evaluate_candidates,
    "profile": lambda source: compute_profile(source.training_data),
    "gains": _measure_gains,
    "shifts": lambda source: scoring.measure_step_shifts(source.training_data),
}


def get_stage_names(source: Source) -> list[str]:
    """Return the stages for `source`. Steps are measured on real data only, for its scales and NaNs."""
    return list(STAGES) if source.credit else ["runs", "profile"]
