"""Learn rules that predict the best learner, and validate them on held-out units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from datagen.errors import DatagenError, format_suggestion
from datagen.expdb import Database
from datagen.expdb.address import DatabaseLocation
from datagen.streams import RandomStream
from datagen.studies.conditions import create_conditions
from datagen.studies.performance_matrix import PerformanceMatrix, create_performance_matrix
from datagen.studies.results import create_result, format_count
from datagen.studies.rule_learners import RULE_LEARNERS, Cases, Rule, find_first_matches
from datagen.studies.run_table import RunTable, open_runs
from datagen.studies.statistics import (
    ADD_UNITS_HINT,
    TOO_FEW_UNITS,
    check_alpha,
    compute_wilcoxon_p_value,
    get_min_unit_count,
    is_shift_positive,
)
from datagen.studies.variables import PROPERTIES
from datagen.table import Array

_FOLD_COUNT = 5
_MAX_CASE_COUNT = 5000
_TRUTH_NAMES = ("auc", "log_loss", "r2", "concept_variation", "relevant")


@dataclass(frozen=True)
class _Validation:
    """Held-out accuracies, as means over units, and the one-sided p-value of the rules' advantage."""

    accuracy: float
    default_accuracy: float
    p_value: float


def mine(
    db: DatabaseLocation | Database | RunTable | None = None,
    *,
    model: str = "tree",
    properties: bool = False,
    measure: str | None = None,
    where: str | None = None,
    experiment: str | None = None,
    depth: int = 3,
    margin: float = 0.0,
    metafeatures: bool = True,
    higher_is_better: bool | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Learn rules that predict the best learner from a dataset's parameters and meta-features.

    Unless the rules beat the default rule significantly on held-out units, only that rule is returned.

    Parameters
    ----------
    db : str, path or Database, optional
        The experiment database; by default, that of `open_database`.
    model : {"tree", "rules", "associations"}
        The form of the rules.
    properties : bool
        Whether to predict instead if an algorithm wins, from its general and measured properties too.
    measure : str, optional
        A score or measure; by default, the standard one for the most frequent task.
    where : str, optional
        An expression that selects runs.
    experiment : str, optional
        The name of one experiment; by default, all.
    depth : int
        The maximum number of conditions in a rule, from 1 to 6.
    margin : float
        A learner within this distance of the best score also wins.
    metafeatures : bool
        Whether conditions may use meta-features.
    higher_is_better : bool, optional
        The direction of `measure`; by default, its declared direction.
    alpha : float
        The significance level of the test against the default rule.

    Returns
    -------
    pandas.DataFrame
        One row per leaf or rule: `if`, `then`, `support`, `confidence`, `lift` and `held_out_accuracy`.

    Examples
    --------
    >>> datagen.study.mine("results.db", model="rules", margin=0.01)  # doctest: +SKIP
    """
    check_alpha(alpha)
    if model not in RULE_LEARNERS:
        raise DatagenError(f"there is no model '{model}'; {format_suggestion(model, RULE_LEARNERS)}")
    if not 1 <= depth <= 6 or not margin >= 0:
        raise DatagenError(f"depth={depth} must be from 1 to 6, and margin={margin} must be 0 or more")
    with open_runs(db, experiment, where) as runs:
        matrix = create_performance_matrix(runs, measure, higher_is_better)
        is_measured = properties and _read_profiles(runs, matrix.runs.table).notna().any(axis=None)
        competitor = "learner" if is_measured else "algorithm"
        table, is_correct = _label_winners(matrix, competitor if properties else None, margin)
        notes = list(matrix.notes)
        if len(table) > _MAX_CASE_COUNT:
            notes.append(f"The rules use a sample of {_MAX_CASE_COUNT:,} of the {len(table):,} cases.")
            sample_indexes = np.sort(RandomStream("mine").draw_permutation(len(table))[:_MAX_CASE_COUNT])
            table, is_correct = table.iloc[sample_indexes], is_correct.iloc[sample_indexes]
        cases = _create_cases(
            runs, table.reset_index(drop=True), is_correct.to_numpy(np.float32), properties, metafeatures
        )
    units = pd.factorize(table["unit"])[0]
    unit_count, min_unit_count = int(units.max()) + 1, get_min_unit_count(alpha, 1)
    clusters = table.groupby(["unit", competitor] if properties else ["unit"]).ngroup().to_numpy()
    cases = replace(cases, weights=cases.weights * _compute_cluster_weights(cases.weights, clusters))
    rules = RULE_LEARNERS[model](cases, depth)
    validation = _cross_validate(cases, units, lambda train: RULE_LEARNERS[model](train, depth))
    accuracy, default_accuracy = validation.accuracy, validation.default_accuracy
    beats_default = len(rules) > 1 and validation.p_value < alpha and accuracy > default_accuracy
    if beats_default:
        verdict = (
            f"On held-out units the rules are correct in {accuracy:.1%} of cases, and the default rule in "
            f"{default_accuracy:.1%} (p = {validation.p_value:.3g})."
        )
    else:
        rules, accuracy = [Rule((), cases.majority_class)], default_accuracy
        verdict = "Rules were tried against the default rule on held-out units. They do not beat it."
    if unit_count < min_unit_count:
        verdict = (
            f"There are {TOO_FEW_UNITS}: rules need {min_unit_count}, and datasets that share a seed are "
            f"one unit; {ADD_UNITS_HINT}. Only the default rule is shown."
        )
    heading = (
        f"Who is best by {matrix.measure}, in {format_count(len(table), 'case')} from "
        f"{format_count(unit_count, 'independent unit')}."
        + " The first matching rule applies."
        * (model == "rules")
    )
    result = _tabulate_rules(rules, cases, list(is_correct.columns), model == "rules")
    summary: dict[str, Any] = {
        "held_out_accuracy": accuracy,
        "default_accuracy": default_accuracy,
        "beats_default": beats_default,
        "units": unit_count,
        "measure": matrix.measure,
    }
    return create_result(result.assign(**summary), [heading, verdict, *notes], list(result.columns))


def _label_winners(
    matrix: PerformanceMatrix, competitor: str | None, margin: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one representative run per case, and the mask of each case's correct classes.

    A case is a dataset, or with `competitor`, a dataset and one value of that column.
    """
    best_scores = matrix.rank_scores.max(axis=1)
    wins = matrix.rank_scores.ge(best_scores - margin - 1e-11 * best_scores.abs(), axis=0)
    # No margin makes a failure a win, unless every learner failed.
    wins &= (matrix.failure_rates < 1).mask((matrix.failure_rates == 1).all(axis=1), True, axis=0)
    if competitor is None:
        return matrix.datasets, wins
    # Settings do not change an algorithm's declared properties, so by those it competes with its best.
    runs = matrix.runs.table.drop_duplicates(["dataset_id", "learner"]).set_index(["dataset_id", "learner"])
    outcomes = runs.join(pd.DataFrame({"won": wins.stack()}), how="inner").reset_index()
    outcomes["won"] = outcomes.groupby(["dataset_id", competitor])["won"].transform("any")
    table = outcomes.drop_duplicates(["dataset_id", competitor])
    return table, pd.DataFrame({"wins": table["won"], "loses": ~table["won"]})


def _read_profiles(runs: RunTable, table: pd.DataFrame) -> pd.DataFrame:
    """Return the measured properties of the setup of each run in `table`."""
    return runs.variables.read_table("profile").reindex(table["setup_id"]).set_axis(table.index)


def _create_cases(
    runs: RunTable, table: pd.DataFrame, is_correct: Array, properties: bool, metafeatures: bool
) -> Cases:
    def get_dataset_variables(prefix: str) -> pd.DataFrame:
        return runs.variables.read_table(prefix).reindex(table["dataset_id"]).set_axis(table.index)

    no_columns = table[[]]
    parameters = get_dataset_variables("data").drop(columns="data.cv_fold", errors="ignore")
    parameters = parameters.join(table[["rows", "attributes", "classes"]].astype(float))
    metafeature_table = no_columns
    if metafeatures:
        truth = get_dataset_variables("truth").filter([f"truth.{name}" for name in _TRUTH_NAMES])
        metafeature_table = get_dataset_variables("meta").join(
            [table[["bayes_error"]].astype(float), truth, get_dataset_variables("concept")]
        )
    property_table = no_columns.assign(
        **{name: runs.variables.get_values(table, name) for name in PROPERTIES if properties}
    )
    if properties:
        property_table = property_table.join(_read_profiles(runs, table))
    if properties and property_table.isna().all(axis=None):
        raise DatagenError(
            "these algorithms have no known properties; declare them on each <algorithm>, "
            "or measure them with `datagen study profile`"
        )
    conditions = create_conditions(parameters, metafeature_table, property_table)
    weights = is_correct / is_correct.sum(axis=1, keepdims=True)
    return Cases(conditions, conditions.indicators, is_correct, weights)


def _compute_cluster_weights(class_weights: Array, clusters: Array) -> Array:
    """Return each case's inverse design effect (Kish): a cluster whose cases all agree has weight 1."""
    sizes, total_variance = np.bincount(clusters)[clusters], class_weights.var(axis=0).sum()
    within_variance = pd.DataFrame(class_weights).groupby(clusters).var().mean().sum()
    intraclass_correlation = np.clip(1 - within_variance / total_variance, 0, 1) if total_variance else 1
    return np.asarray(1 / (1 + (sizes[:, None] - 1) * intraclass_correlation), np.float32)


def _cross_validate(cases: Cases, units: Array, learn: Callable[[Cases], list[Rule]]) -> _Validation:
    if not units.any():
        return _Validation(np.nan, np.nan, np.nan)
    folds = (RandomStream("mine", "folds").draw_permutation(units.max() + 1) % _FOLD_COUNT)[units]
    rule_hits, default_hits = np.zeros((2, len(units)))
    for fold in np.unique(folds):
        is_test = folds == fold
        train, test = cases.take(~is_test), cases.take(is_test)
        rules = learn(train)
        predictions = np.array([rule.prediction for rule in rules])[find_first_matches(rules, test)]
        rule_hits[is_test] = test.is_correct[np.arange(len(predictions)), predictions]
        default_hits[is_test] = test.is_correct[:, train.majority_class]
    # Between equal learners a held-out default rule is worse than chance, so the test is against the
    # majority class of all units.
    accuracies, default_accuracies, gains = (
        np.bincount(units, hits) / np.bincount(units)
        for hits in (rule_hits, default_hits, rule_hits - cases.is_correct[:, cases.majority_class])
    )
    p_value = compute_wilcoxon_p_value(gains) / 2 if is_shift_positive(gains) else 1.0
    return _Validation(float(accuracies.mean()), float(default_accuracies.mean()), p_value)


def _tabulate_rules(
    rules: list[Rule], cases: Cases, class_names: list[str], is_ordered: bool
) -> pd.DataFrame:
    first_matches, rows = find_first_matches(rules, cases), []
    for index, rule in enumerate(rules):
        mask = (
            first_matches == index
            if is_ordered or not rule.conditions
            else cases.match_conditions(rule.conditions)
        )
        if mask.any():
            is_correct = cases.is_correct[:, rule.prediction].astype(float)
            text = cases.conditions.format_conjunction(rule.conditions) if len(rules) > 1 else "always"
            confidence = is_correct[mask].mean()
            rows.append(
                (
                    text,
                    class_names[rule.prediction],
                    mask.sum(),
                    mask.mean(),
                    confidence,
                    confidence / is_correct.mean(),
                )
            )
    return pd.DataFrame(rows, columns=["if", "then", "cases", "support", "confidence", "lift"])
