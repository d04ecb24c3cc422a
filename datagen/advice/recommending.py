"""Ranks learners, and pairs of a step and a learner, for new data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from datagen.advice import reasons
from datagen.advice.candidates import NO_PREPROCESSING, find_applicable_steps
from datagen.advice.forecast import Forecast, Forecaster, predict_seconds
from datagen.advice.inputs import validate_input
from datagen.advice.meta_dataset import MetaDataset
from datagen.advice.profile import MAX_ROWS, compute_profile, measure_features
from datagen.advice.recommendation import RankingEntry, Recommendation, Strategy
from datagen.advice.shipped import load_shipped_meta_dataset
from datagen.advice.similarity import find_outlying_features, is_far_from_known
from datagen.advice.strategies import StepForecast, forecast_steps
from datagen.errors import DatagenError, format_list
from datagen.expdb.records import format_parameters
from datagen.experiments.evaluation.fitting import limit_to_one_thread
from datagen.formats.reading import ReadOptions, Target, load_problem
from datagen.table import Array

INTERVAL_QUANTILES = (0.05, 0.95)
TIE_PROBABILITY = 0.25
"""A candidate ties with the best if it scores at least as high with this probability."""


def recommend(
    data: object,
    target: Target = None,
    *,
    db: Any = None,
    experiment: str | None = None,
    time_weight: float = 0.0,
    task: str | None = None,
    nominal: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> Recommendation:
    """Rank learners and preprocessing steps for a dataset.

    Parameters
    ----------
    data : path, DataFrame, (X, y) or Spec
        A dataset with at least 10 rows.
    target : str or False, optional
        The target column. False ranks clustering algorithms.
    db : Database, path or URL, optional
        A database whose runs replace the shipped tables.
    experiment : str, optional
        The one experiment of `db` to use.
    time_weight : float
        The exponent of the time ratio in A3R, from 0 to 1, such as 0.02.
    task, nominal, decimal, encoding, header, ignore, keep
        As in `describe`.

    Returns
    -------
    Recommendation
        The ranking and its explanations. `problem` has the target, the task and the ignored columns.

    Examples
    --------
    >>> datagen.recommend("iris.arff").to_pandas().head(3)  # doctest: +SKIP
    """
    if not 0 <= time_weight <= 1:
        raise DatagenError(f"the time weight is {time_weight}; give a number from 0 to 1, such as 0.02")
    if experiment is not None and db is None:
        raise DatagenError("--experiment requires a database; give --db too")
    options = ReadOptions(target, task, nominal, decimal, encoding, ignore, keep, header)
    resolved = load_problem(data, options)
    table = resolved.table
    examples = validate_input(table, data)
    with limit_to_one_thread():
        if db is None:
            meta_dataset = load_shipped_meta_dataset(examples.task)
            values, steps = compute_profile(examples), find_applicable_steps(examples)
            candidate_indices = [
                index for index, item in enumerate(meta_dataset.candidates) if not item.params
            ]
        else:
            from datagen.advice.stored import ensure_open, load_stored_meta_dataset

            with ensure_open(db) as database:
                meta_dataset = load_stored_meta_dataset(database, examples.task, experiment)
            values = measure_features(table, meta_dataset.feature_names) if meta_dataset.feature_names else {}
            meta_dataset = meta_dataset.select_features(np.isfinite(meta_dataset.to_vector(values)))
            steps = list(dict.fromkeys(item.step for item in meta_dataset.effects))
            candidate_indices = list(range(len(meta_dataset.candidates)))
        features = meta_dataset.to_vector(values)
        seconds = predict_seconds(
            meta_dataset, meta_dataset.to_vector(values | {"log_rows": math.log(len(examples))})
        )
        recommendation = create_recommendation(
            meta_dataset, features, candidate_indices, steps, seconds, time_weight
        )
    notes = recommendation.notes
    if recommendation.nearest and recommendation.nearest[0].distance < 0.005:
        notes.append(
            f"This looks like the known dataset {recommendation.nearest[0].dataset}, "
            "whose scores are training data."
        )
    if db is None and len(examples) > MAX_ROWS:
        notes.append(
            f"The scores are for a sample of {MAX_ROWS:,} rows. With all, flexible learners gain most."
        )
    return replace(recommendation, dataset=table.name, target=table.target, problem=resolved.problem)


def create_recommendation(
    meta_dataset: MetaDataset,
    features: Array,
    candidate_indices: Sequence[int],
    steps: Sequence[str],
    seconds: Array,
    time_weight: float = 0.0,
) -> Recommendation:
    """Return the recommendation for `features`, among the candidates at `candidate_indices`."""
    if time_weight and np.isnan(seconds[candidate_indices]).any():
        raise DatagenError("the stored runs have no times, which --time-weight requires; remove it")
    model = Forecaster.fit(meta_dataset)
    forecast = model.predict(features)
    by_score = sorted(candidate_indices, key=lambda index: -forecast.scores[index])
    # A3R's time factor, relative to the candidate with the best expected score.
    time_factors: Array = (seconds / seconds[by_score[0]]) ** time_weight
    a3r_values = list(map(_compute_a3r, forecast.scores.tolist(), time_factors.tolist()))
    order = sorted(by_score, key=lambda index: -a3r_values[index])
    step_forecasts = forecast_steps(model, features, forecast, steps)
    unfamiliar = is_far_from_known(meta_dataset, features) or bool(
        find_outlying_features(meta_dataset, features)
    )
    return Recommendation(
        "",
        None,
        meta_dataset.task,
        meta_dataset.measure,
        len(meta_dataset),
        list(
            _create_ranking(
                meta_dataset, forecast, order, by_score[0], seconds, time_factors if time_weight else None
            )
        ),
        _rank_strategies(meta_dataset, forecast, step_forecasts, order, time_factors),
        [
            change
            for step in step_forecasts
            for change in reasons.find_largest_changes(meta_dataset, features, step)
        ],
        list(reasons.find_neighbours(meta_dataset, features, by_score)) if len(features) else [],
        list(reasons.find_deciding_features(model, features, by_score)),
        unfamiliar,
        [*meta_dataset.notes, *_create_warnings(meta_dataset, features, unfamiliar)],
    )


def _compute_a3r(score: float, time_factor: float) -> float:
    """Return the unnormalised A3R. A negative `score` is multiplied, since division would reward slowness."""
    return score / time_factor if score > 0 else score * time_factor


def _create_ranking(
    meta_dataset: MetaDataset,
    forecast: Forecast,
    order: list[int],
    best_index: int,
    seconds: Array,
    time_factors: Array | None,
) -> Iterator[RankingEntry]:
    low, high = map(forecast.quantile, INTERVAL_QUANTILES)
    tie_probabilities = forecast.weights @ (forecast.scenarios >= forecast.scenarios[:, [best_index]] - 1e-9)
    floor = 0 if meta_dataset.measure == "accuracy" else -1
    for index in order:
        candidate, score = meta_dataset.candidates[index], float(forecast.scores[index])
        a3r = (
            None
            if time_factors is None
            else _compute_a3r(score, time_factors[index]) / max(abs(forecast.scores[best_index]), 1e-9)
        )
        # A constant prediction has an out-of-sample R² of at most 0.
        ceiling = 0.0 if (candidate.algorithm, meta_dataset.measure) == ("majority", "r2") else 1.0
        score = min(score, ceiling)
        yield RankingEntry(
            candidate.algorithm,
            format_parameters(dict(candidate.params)),
            candidate.preprocess,
            expected=max(score, floor),
            low=float(max(min(low[index], score), floor)),
            high=float(max(min(high[index], ceiling), score, floor)),
            ties_with_best=bool(tie_probabilities[index] >= TIE_PROBABILITY),
            seconds=float(seconds[index]) if np.isfinite(seconds[index]) else None,
            a3r=None if a3r is None else float(a3r),
        )


def _rank_strategies(
    meta_dataset: MetaDataset,
    forecast: Forecast,
    step_forecasts: list[StepForecast],
    order: list[int],
    time_factors: Array,
) -> list[Strategy]:
    entries = []
    for index in order:
        candidate = meta_dataset.candidates[index]
        gains = {candidate.preprocess: 0.0} | {step.step: float(step.gains[index]) for step in step_forecasts}
        for step, gain in gains.items():
            if not math.isnan(score := float(forecast.scores[index]) + gain):
                strategy = Strategy(
                    step, candidate.algorithm, format_parameters(dict(candidate.params)), score, gain
                )
                entries.append(
                    (-_compute_a3r(score, time_factors[index]), step != NO_PREPROCESSING, strategy)
                )
    return [strategy for *_, strategy in sorted(entries, key=lambda entry: entry[:2])]


def _create_warnings(meta_dataset: MetaDataset, features: Array, unfamiliar: bool) -> Iterator[str]:
    if not len(features):
        yield "The known datasets have no meta-feature that this one has, so this is their average ranking."
    if unfamiliar:
        outlying_features = find_outlying_features(meta_dataset, features)
        detail = f", above all in {format_list(outlying_features, 4)}" if outlying_features else ""
        yield f"This data is unlike anything known{detail}. Trust a search more than this ranking."
