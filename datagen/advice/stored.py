"""Builds a meta-dataset from the runs in an experiment database."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from datagen.advice.candidates import MEASURES, NO_PREPROCESSING, Candidate, freeze_params
from datagen.advice.meta_dataset import MetaDataset, StepEffect
from datagen.errors import DatagenError, format_list
from datagen.expdb import Database, open_database
from datagen.expdb.selection import build_results_query, find_experiment_ids
from datagen.metafeatures import get_feature_names
from datagen.runs import DONE, ERROR_STATUSES, REGRESSION, SKIPPED
from datagen.table import Array

MIN_DATASETS = 3
SEARCH_METHOD = "search"
# A curve's score is at its last size, which `progressive` makes differ between algorithms.
_COMPARABLE_METHODS = ("cv", "holdout", "cluster", "aslib", "biasvariance")


@dataclass(frozen=True)
class StoredRun:
    dataset_id: int
    candidate: Candidate
    """Its `preprocess` is the chain's stored name."""
    score: float
    """-inf for a failed run."""
    seconds: float
    evaluation_id: int
    preprocessing_id: int


@contextmanager
def ensure_open(db: Any, create: bool = False) -> Iterator[Database]:
    """Yield `db` if it is a `Database`; otherwise open that path or URL, and close it on exit."""
    if isinstance(db, Database):
        yield db
        return
    with open_database(db, create) as database:
        yield database


def load_runs(
    database: Database, task: str, experiment: str | None = None, include_searches: bool = False
) -> list[StoredRun]:
    """Return the comparable runs of `task`; with `include_searches`, complete search trials too."""
    with database.connector.begin_read() as connection:
        subquery = build_results_query(find_experiment_ids(connection, experiment))
    rows = database.connector.query(
        f"SELECT r.dataset_id, r.algorithm, u.changed, r.preprocess, r.{MEASURES[task]}, r.fit_time, "
        "r.predict_time, r.evaluation_id, r.preprocessing_id, r.status, r.method, r.task "
        f"FROM ({subquery}) r JOIN setups u ON u.id = r.setup_id "
        "WHERE r.run_id NOT IN (SELECT run_id FROM trials WHERE state <> 'complete') ORDER BY r.run_id"
    )[1]
    runs, methods = [], (*_COMPARABLE_METHODS, SEARCH_METHOD) if include_searches else _COMPARABLE_METHODS
    for (
        dataset_id,
        name,
        changed_params,
        steps,
        score,
        fit_time,
        predict_time,
        evaluation_id,
        preprocessing_id,
        status,
        method,
        run_task,
    ) in rows:
        failed = status in ERROR_STATUSES and status != SKIPPED
        if (
            method in methods
            and run_task in (task, None)
            and (failed or (status == DONE and score is not None))
        ):
            params = dict(
                json.loads(changed_params) if isinstance(changed_params, str) else changed_params or {}
            )
            # `n_clusters` equals each dataset's class count, so it does not identify a candidate.
            params.pop("n_clusters", None)
            seconds = np.nan if fit_time is None else fit_time + (predict_time or 0)
            candidate = Candidate(name, freeze_params(params), steps)
            runs.append(
                StoredRun(
                    dataset_id,
                    candidate,
                    -np.inf if failed else score,
                    seconds,
                    evaluation_id,
                    preprocessing_id,
                )
            )
    return _select_main_evaluations(runs)


def load_stored_meta_dataset(database: Database, task: str, experiment: str | None = None) -> MetaDataset:
    """Return the meta-dataset of the candidates that ran on mostly the same datasets."""
    all_runs = load_runs(database, task, experiment)
    runs = [run for run in all_runs if run.candidate.preprocess == NO_PREPROCESSING] or all_runs
    meta_dataset = _select_comparable(create_meta_dataset(database, task, runs)) if runs else None
    if meta_dataset is None or len(meta_dataset) < MIN_DATASETS or len(meta_dataset.candidates) < 2:
        raise DatagenError(
            f"advice on {task} needs the {MEASURES[task]} of 2 or more algorithms on the same "
            f"{MIN_DATASETS} or more datasets, but in {database.connector.address.display_name} "
            f"{_explain_missing_runs(database, task, experiment, runs)}, or omit --db"
        )
    # Otherwise a failure would tie with the worst successful run, which is the best one if it is alone.
    meta_dataset = replace(
        meta_dataset,
        scores=np.where(np.isneginf(meta_dataset.scores), _get_failure_score(task), meta_dataset.scores),
    )
    omitted = sorted(
        {run.candidate.algorithm for run in runs}
        - {candidate.algorithm for candidate in meta_dataset.candidates}
    )
    note = (
        f"Omitted, since they ran on too few of the same datasets: {format_list(omitted)}. Try --experiment."
    )
    effects = tuple(_load_step_effects(database, meta_dataset, all_runs))
    return replace(meta_dataset, effects=effects, notes=(note,) if omitted else ())


def _get_failure_score(task: str) -> float:
    """Return the lowest score that advice distinguishes: an R2 of -1, or 0 for the other measures."""
    return -1.0 if task == REGRESSION else 0.0


def _explain_missing_runs(
    database: Database, task: str, experiment: str | None, runs: list[StoredRun]
) -> str:
    """Return why `runs`, the usable runs of `task`, do not suffice for advice, and the fix."""
    if any(run.score > -np.inf for run in runs):
        algorithm_counts = Counter(
            dataset for dataset, _ in {(run.dataset_id, run.candidate) for run in runs}
        )
        shared_count = sum(count > 1 for count in algorithm_counts.values())
        return (
            f"the usable runs cover {len({run.candidate for run in runs})} algorithm(s) and "
            f"{len(algorithm_counts)} dataset(s), of which {shared_count} "
            "have 2 or more algorithms; run more algorithms on the same datasets"
        )
    if runs:
        return f"all {len(runs)} {task} runs failed; see the column `error` of `results`"
    with database.connector.begin_read() as connection:
        query = build_results_query(find_experiment_ids(connection, experiment), "task, method, status")
    rows = set(database.connector.query(query)[1])
    if not rows:
        return "there are no runs; run an experiment first"
    if not (task_rows := [(method, status) for run_task, method, status in rows if run_task in (task, None)]):
        stored_tasks = sorted({row[0] for row in rows})
        return f"all runs are for {format_list(stored_tasks)}; run an experiment on {task} data"
    if not (methods := {method for method, status in task_rows if status == DONE}):
        return f"no {task} run has finished; finish them with `datagen run`"
    if methods.isdisjoint(_COMPARABLE_METHODS):
        return (
            f"all finished {task} runs have the method {format_list(sorted(methods))}, whose scores are not "
            "comparable between algorithms; run an experiment with cv, holdout or biasvariance"
        )
    return f"no finished run has the measure {MEASURES[task]}; run an experiment on {task} data"


def create_meta_dataset(database: Database, task: str, runs: list[StoredRun]) -> MetaDataset:
    """Return the meta-dataset of all `runs`, with the stored features that `describe` can compute."""
    row_indices = {
        dataset: index for index, dataset in enumerate(dict.fromkeys(run.dataset_id for run in runs))
    }
    column_indices = {
        candidate: index for index, candidate in enumerate(dict.fromkeys(run.candidate for run in runs))
    }
    scores, seconds = np.full((2, len(row_indices), len(column_indices)), np.nan)
    for (dataset, candidate), (score, run_seconds) in _average_runs(runs, task).items():
        (
            scores[row_indices[dataset], column_indices[candidate]],
            seconds[row_indices[dataset], column_indices[candidate]],
        ) = score, run_seconds
    feature_indices = {name: index for index, name in enumerate(get_feature_names("all"))}
    features = np.full((len(row_indices), len(feature_indices)), np.nan)
    for dataset, name, value in database.connector.query("SELECT dataset_id, name, value FROM metafeatures")[
        1
    ]:
        if dataset in row_indices and name in feature_indices and value is not None:
            features[row_indices[dataset], feature_indices[name]] = value
    names_and_origins = _load_dataset_names(database)
    meta_dataset = MetaDataset(
        task,
        np.array([names_and_origins[dataset][0] for dataset in row_indices], object),
        np.array([names_and_origins[dataset][1] != "spec" for dataset in row_indices], bool),
        tuple(feature_indices),
        features,
        tuple(column_indices),
        scores,
        seconds,
    )
    return meta_dataset.take(np.isfinite(scores).any(axis=1)).drop_empty_features()


def _load_dataset_names(database: Database) -> dict[int, tuple[str, str]]:
    """Return the unique name and the origin of each dataset, by id."""
    rows = database.connector.query("SELECT id, name, origin FROM datasets")[1]
    name_counts = Counter(name for _, name, _ in rows)
    return {
        dataset_id: (f"{name} #{dataset_id}" if name_counts[name] > 1 else name, origin)
        for dataset_id, name, origin in rows
    }


def _select_main_evaluations(runs: list[StoredRun]) -> list[StoredRun]:
    """Keep each dataset's evaluation with the most runs, since scores from different folds differ."""
    counts = Counter((run.dataset_id, run.evaluation_id) for run in runs)
    evaluation_by_dataset = dict(pair for pair, _ in reversed(counts.most_common()))
    return [run for run in runs if evaluation_by_dataset[run.dataset_id] == run.evaluation_id]


def _average_runs(runs: Iterable[StoredRun], task: str) -> dict[tuple[int, Candidate], tuple[float, float]]:
    """Return the mean score and seconds over seeds and versions; -inf only if all runs failed."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.dataset_id, run.candidate].append(run)
    means = {}
    for key, group in groups.items():
        if successes := [run for run in group if run.score > -np.inf]:
            scores = [run.score for run in successes]
            scores += [min(_get_failure_score(task), *scores)] * (len(group) - len(successes))
            means[key] = fmean(scores), fmean(run.seconds for run in successes)
        else:
            means[key] = -np.inf, fmean(run.seconds for run in group)
    return means


def _select_comparable(meta_dataset: MetaDataset) -> MetaDataset | None:
    """Keep the candidates that ran on at least half of the most frequent candidate's datasets."""
    has_run = ~np.isnan(meta_dataset.scores)
    if not len(meta_dataset := meta_dataset.take(has_run.sum(axis=1) > 1)):
        return None
    has_run = ~np.isnan(meta_dataset.scores)
    with_most_frequent = has_run[has_run[:, has_run.sum(axis=0).argmax()]]
    mask = with_most_frequent.mean(axis=0) >= 0.5
    candidates = tuple(
        candidate for candidate, is_selected in zip(meta_dataset.candidates, mask, strict=True) if is_selected
    )
    meta_dataset = replace(
        meta_dataset,
        candidates=candidates,
        scores=meta_dataset.scores[:, mask],
        seconds=meta_dataset.seconds[:, mask],
    )
    meta_dataset = meta_dataset.take(
        (has_run[:, mask].sum(axis=1) > 1) & np.isfinite(meta_dataset.scores).any(axis=1)
    )
    return meta_dataset.drop_empty_features()


def _load_step_effects(
    database: Database, meta_dataset: MetaDataset, runs: list[StoredRun]
) -> Iterator[StepEffect]:
    names, datasets = _load_dataset_names(database), set(meta_dataset.datasets)
    scores = {
        key: max(score, -1)
        for key, (score, _) in _average_runs(runs, meta_dataset.task).items()
        if score > -np.inf
    }
    stages: dict[tuple[int, int], dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    query = (
        "SELECT dataset_id, preprocessing_id, step, name, value FROM step_features WHERE value IS NOT NULL"
    )
    for dataset, chain, stage, name, value in database.connector.query(query)[1]:
        stages[dataset, chain][stage][name] = value

    def get_scores(dataset: int, step: str) -> Array:
        keys = ((dataset, replace(candidate, preprocess=step)) for candidate in meta_dataset.candidates)
        return np.array([scores.get(key, np.nan) for key in keys])

    if any(candidate.preprocess != NO_PREPROCESSING for candidate in meta_dataset.candidates):
        return
    for (dataset, step), chain in {
        (run.dataset_id, run.candidate.preprocess): run.preprocessing_id for run in runs
    }.items():
        if step != NO_PREPROCESSING and names[dataset][0] in datasets:
            stage_features = stages[dataset, chain]
            shifts = meta_dataset.to_vector(
                stage_features[max(stage_features, default=0)]
            ) - meta_dataset.to_vector(stage_features[0])
            yield StepEffect(
                names[dataset][0],
                step,
                shifts,
                get_scores(dataset, step) - get_scores(dataset, NO_PREPROCESSING),
            )
