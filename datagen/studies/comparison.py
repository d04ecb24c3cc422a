"""Compare learners over independent units with rank tests, following Demšar (2006)."""

from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from datagen.expdb import Database
from datagen.expdb.address import DatabaseLocation
from datagen.studies.performance_matrix import create_performance_matrix
from datagen.studies.results import create_result, format_count
from datagen.studies.run_table import RunTable, open_runs
from datagen.studies.statistics import (
    ADD_UNITS_HINT,
    TOO_FEW_UNITS,
    adjust_holm,
    check_alpha,
    compute_friedman_p_value,
    compute_wilcoxon_p_value,
    get_min_unit_count,
    is_shift_positive,
)

_MAX_ALL_PAIRS_LEARNER_COUNT = 100


def compare(
    db: DatabaseLocation | Database | RunTable | None = None,
    *,
    measure: str | None = None,
    where: str | None = None,
    experiment: str | None = None,
    alpha: float = 0.05,
    pairs: bool = False,
    higher_is_better: bool | None = None,
) -> pd.DataFrame:
    """Rank the learners, and test which of them differ.

    Scores and ranks are averaged within each independent unit. Each pair of learners is tested over the units
    by the Wilcoxon signed-rank test with Holm's correction.

    Parameters
    ----------
    db : str, path or Database, optional
        The experiment database; by default, that of `open_database`.
    measure : str, optional
        A score or measure; by default, the standard one for the most frequent task.
    where : str, optional
        An expression that selects runs.
    experiment : str, optional
        The name of one experiment; by default, all.
    alpha : float
        The family-wise error rate.
    pairs : bool
        Whether to return one row per pair of learners.
    higher_is_better : bool, optional
        The direction of `measure`; by default, its declared direction.

    Returns
    -------
    pandas.DataFrame
        One row per learner, the best first and the others by `mean_rank`. `ties_with_best` is a bool, or
        "too few units to tell" if no pair could differ at `alpha`.

    Examples
    --------
    >>> datagen.study.compare("results.db", where="flip > 0")  # doctest: +SKIP
    """
    check_alpha(alpha)
    with open_runs(db, experiment, where) as runs:
        matrix = create_performance_matrix(runs, measure, higher_is_better)
    keys = [matrix.datasets[name].to_numpy() for name in ("unit", "problem")]
    problem_scores = matrix.rank_scores.groupby(keys).mean()
    ranks = _rank_rows(problem_scores).groupby(level=0).mean()
    means = matrix.sign * matrix.scores.groupby(keys).mean().groupby(level=0).mean().mean()
    sort_keys = pd.DataFrame({"rank": ranks.mean().round(11), "loss": -matrix.sign * means})
    rank_order = sort_keys.sort_values(["rank", "loss"]).index
    friedman_p = compute_friedman_p_value(ranks.to_numpy())
    order, tests = _select_best(problem_scores.groupby(level=0).mean()[rank_order], means, alpha)
    unit_count, problem_count, pair_count = (
        len(ranks),
        matrix.datasets["problem"].nunique(),
        comb(len(order), 2),
    )
    notes = [
        f"By {matrix.measure}, on {format_count(unit_count, 'independent unit')} "
        f"({format_count(problem_count, 'problem')}, {format_count(len(matrix.scores), 'dataset')}). "
        f"Friedman's test: p = {friedman_p:.3g}.",
        f"P-values are of Wilcoxon's signed-rank test over units, corrected by Holm's method for "
        f"{format_count(pair_count, 'pair')}; the level is {alpha:g}.",
        *matrix.notes,
    ]
    if order[0] != rank_order[0]:
        notes.append(
            f"{rank_order[0]} has the best mean rank but is not first: it wins narrowly and loses widely, "
            "and is significantly worse than another learner."
        )
    min_unit_count = get_min_unit_count(alpha, 2 * pair_count)
    if unit_count < min_unit_count:
        notes.append(
            f"There are {TOO_FEW_UNITS}: a difference needs {min_unit_count}, and datasets that share "
            f"a seed are one unit; {ADD_UNITS_HINT}."
        )
    if len(order) > _MAX_ALL_PAIRS_LEARNER_COUNT:
        notes.append(
            f"With over {_MAX_ALL_PAIRS_LEARNER_COUNT} learners, only the pairs with the best are tested."
        )
    if pairs:
        return create_result(tests.drop(columns="is_ahead"), notes)
    tests_with_best = tests[tests["learner"] == order[0]].set_index("other").reindex(order)
    is_worse = tests_with_best["differs"].eq(True) & tests_with_best["is_ahead"].eq(True)
    table = pd.DataFrame(
        {
            "learner": order,
            "mean_rank": ranks.mean(),
            "mean": means,
            "wins": ranks.round(11).eq(ranks.round(11).min(axis=1), axis=0).sum(),
            "failed": matrix.runs.table.groupby("learner")["is_failed"].sum(),
            "p_value": tests_with_best["p_value"],
            "ties_with_best": ~is_worse if unit_count >= min_unit_count else TOO_FEW_UNITS,
        },
        index=order,
    )
    display_columns = [name for name in table.columns if name != "failed" or table["failed"].any()]
    summary: dict[str, Any] = {"measure": matrix.measure, "problems": problem_count, "units": unit_count}
    return create_result(table.assign(**summary, friedman_p=friedman_p), notes, display_columns)


def _select_best(
    unit_scores: pd.DataFrame, means: "pd.Series[float]", alpha: float
) -> tuple["pd.Index[str]", pd.DataFrame]:
    """Return the learners, first the earliest that none beats significantly, and the tests of their pairs."""
    learners = unit_scores.columns
    for best in (*learners, learners[0]):  # If each is beaten by another, the mean rank decides.
        order = learners.drop(best).insert(0, best)
        tests = _test_pairs(unit_scores[order], means)
        tests["differs"] = tests["p_value"] < alpha
        if not (tests["learner"].eq(best) & tests["differs"] & ~tests["is_ahead"]).any():
            break
    return order, tests


def _rank_rows(scores: pd.DataFrame) -> pd.DataFrame:
    # Means of equal scores can differ in the last bit, which must not break their tie.
    magnitudes = scores.abs().max(axis=1).replace(0, 1)
    return scores.div(magnitudes, axis=0).round(11).rank(axis=1, ascending=False)


def _test_pairs(unit_scores: pd.DataFrame, means: "pd.Series[float]") -> pd.DataFrame:
    names = list(unit_scores.columns)
    values, ranks = unit_scores.to_numpy().T, _rank_rows(unit_scores).to_numpy().T
    learner_count, rows = len(names), []
    index_pairs = (
        combinations(range(learner_count), 2)
        if learner_count <= _MAX_ALL_PAIRS_LEARNER_COUNT
        else ((0, index) for index in range(1, learner_count))
    )
    for first, second in index_pairs:
        # Single precision removes rounding error, so that equal differences tie.
        differences = np.where(ranks[first] == ranks[second], 0, values[first] - values[second]).astype(
            np.float32
        )
        difference = means[names[first]] - means[names[second]]
        counts = (differences > 0).sum(), (differences < 0).sum()
        is_ahead = first == 0 and is_shift_positive(differences)
        rows.append(
            (
                names[first],
                names[second],
                difference,
                *counts,
                compute_wilcoxon_p_value(differences),
                is_ahead,
            )
        )
    columns = ["learner", "other", "difference", "wins", "losses", "p_value", "is_ahead"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(p_value=adjust_holm(table["p_value"].to_numpy(), comb(learner_count, 2)))
