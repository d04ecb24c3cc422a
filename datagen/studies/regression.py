"""Regress a measure on several factors and their interactions."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from datagen.errors import DatagenError, format_list, truncate_text
from datagen.expdb import Database
from datagen.expdb.address import DatabaseLocation
from datagen.spec import limits
from datagen.spec.limits import Limit
from datagen.studies.evaluation_selection import describe_selected_evaluations, select_evaluations
from datagen.studies.factors import MAX_LEVEL_COUNT, create_levels, list_designed_factors
from datagen.studies.least_squares import LinearFit, find_independent_columns, fit_clustered
from datagen.studies.results import create_result, format_count
from datagen.studies.run_table import RunTable, open_runs
from datagen.studies.statistics import ADD_UNITS_HINT, adjust_holm, check_alpha
from datagen.table import Array

if TYPE_CHECKING:
    from patsy import Term

_COEFFICIENT_LIMIT = Limit(1000, "coefficients in a regression")
_PRODUCT_LIMIT = Limit(12, "* signs in a formula")
_WRAPPED_FACTOR = re.compile(r"([CI])\((.*)\)", re.DOTALL)
_CELL_KEYS = ["unit", "dataset_id", "evaluation_id", "setup_id", "preprocessing_id"]
_DISPLAY_COLUMNS = ["term", "estimate", "low", "high", "p_value", "variance_share", "significant"]
_EXAMPLE = '"accuracy ~ algorithm * (flip + irrelevant)"'


def regress(
    formula: str | None = None,
    db: DatabaseLocation | Database | RunTable | None = None,
    *,
    measure: str | None = None,
    where: str | None = None,
    experiment: str | None = None,
    alpha: float = 0.05,
    higher_is_better: bool | None = None,
) -> pd.DataFrame:
    """Fit a linear model of a measure, with standard errors that are clustered by independent unit.

    Parameters
    ----------
    formula : str, optional
        `MEASURE ~ TERMS`, or the terms alone. By default, the learner crossed with each varied factor.
    db : str, path or Database, optional
        The experiment database; by default, that of `open_database`.
    measure : str, optional
        A measure or an expression, for a formula that has none; by default, the task's standard one.
    where : str, optional
        An expression that selects runs.
    experiment : str, optional
        The name of one experiment; by default, all.
    alpha : float
        The level of each confidence interval, and the family-wise error rate of `significant`.
    higher_is_better : bool, optional
        The direction of the measure, which determines the worst value, imputed for failed runs.

    Returns
    -------
    pandas.DataFrame
        One row per coefficient: `term`, `estimate`, the confidence interval `low` to `high`, `p_value` and
        `variance_share`. `source` is the formula's term that it belongs to.

    Examples
    --------
    >>> datagen.study.regress("accuracy ~ algorithm * (flip + log(rows))", "results.db")  # doctest: +SKIP
    """
    check_alpha(alpha)
    response, tilde, predictors = (part.strip() for part in (formula or "").rpartition("~"))
    if tilde and not predictors:
        raise DatagenError(
            f"the formula has no term after ~; write one such as {_EXAMPLE}, or omit it for the default"
        )
    if response and measure:
        raise DatagenError(f"the formula has the measure '{truncate_text(response)}'; omit --measure")
    with open_runs(db, experiment, where) as all_runs:
        runs, measure_name = all_runs.select_measure(response or measure, higher_is_better)
        notes = []
        if (selected := select_evaluations(runs.table, re.findall(r"\w+", predictors))) is not runs.table:
            runs = replace(runs, table=selected)
            notes.append(describe_selected_evaluations(selected))
        predictors = predictors or _create_default_formula(runs, notes)
        terms = _parse_terms(predictors)
        codes = sorted({factor.code for term in terms for factor in term.factors})
        variables = runs.table[[]].assign(**{code: _evaluate_factor(runs, code) for code in codes})
    is_complete = variables.notna().all(axis=1)
    if not is_complete.all():
        names = format_list(variables.columns[variables.isna().any()])
        runs = runs.select_rows(is_complete, f"no run has a value for each of {names}; remove some of them")
        notes.append(f"Left out: {format_count(int((~is_complete).sum()), 'run')} without {names}.")
    # Repeated runs on a dataset are averaged.
    cell_keys = [
        *(runs.table[key] for key in _CELL_KEYS),
        *(variables.loc[is_complete, code] for code in codes),
    ]
    cells = runs.table["value"].groupby(cell_keys, observed=True, sort=False)
    is_first = cells.cumcount() == 0
    values, units = cells.transform("mean")[is_first].to_numpy(), runs.table["unit"][is_first].to_numpy()
    variables = variables[is_complete][is_first]
    design, columns = _create_design(terms, variables)
    indexes = _select_columns(design, variables)
    sources = set(columns["source"])
    if empty_names := [term.name() for term in terms if term.name() not in sources]:
        notes.append(f"Left out, since a factor has only one level: {format_list(empty_names, 5)}.")
    if aliased_names := list(columns["term"].drop(indexes)):
        notes.append(f"Left out, since earlier terms determine them: {format_list(aliased_names, 5)}.")
    design, columns = design[:, indexes], columns.iloc[indexes].reset_index(drop=True)
    fit = fit_clustered(design, values, units)
    table = _tabulate_coefficients(fit, columns, alpha).assign(measure=measure_name)
    table.insert(6, "variance_share", _compute_variance_shares(design, values, list(columns["factors"])))
    notes = [*_describe_model(table, fit, f"{measure_name} ~ {predictors}", variables, alpha), *notes]
    notes += [*runs.describe_imputation(measure_name), *runs.notes]
    return create_result(table, notes, _DISPLAY_COLUMNS)


def _create_default_formula(runs: RunTable, notes: list[str]) -> str:
    """Return the learner crossed with the varied dataset factors. `notes` receives the omitted ones."""
    factors, omitted_names = [], []
    for name in list_designed_factors(runs):
        if not name.startswith("data."):
            continue
        values, short_name = runs.get_values(name), name.removeprefix("data.")
        has_many_labels = not pd.api.types.is_numeric_dtype(values) and values.nunique() > MAX_LEVEL_COUNT
        if values.hasnans or has_many_labels or not short_name.isidentifier():
            omitted_names.append(short_name)
        else:
            factors.append(runs.variables.shorten_name(runs.table, name))
    if omitted_names:
        notes.append(
            f"Not in the default formula, since some runs lack them or they have over {MAX_LEVEL_COUNT} "
            f"labels: {format_list(omitted_names, 5)}."
        )
    if runs.table["learner"].nunique() == 1:
        if not factors:
            raise DatagenError(f"no learner or factor varies; write a formula, such as {_EXAMPLE}")
        return " + ".join(factors)
    return f"learner * ({' + '.join(factors)})" if factors else "learner"


def _parse_terms(predictors: str) -> list["Term"]:
    """Return the terms of `predictors`. patsy only parses them: no factor is evaluated as Python."""
    from patsy import ModelDesc, PatsyError

    limits.EXPRESSION_LENGTH.check(len(predictors))
    # The number of terms doubles with each `*`.
    _PRODUCT_LIMIT.check(predictors.count("*"))
    try:
        return list(ModelDesc.from_formula(predictors).rhs_termlist)
    except PatsyError as error:
        raise DatagenError(
            f'formula "{truncate_text(predictors)}": {error.message}; write one such as {_EXAMPLE}'
        ) from None


def _evaluate_factor(runs: RunTable, code: str) -> "pd.Series[Any]":
    """Return the values of `code`, an expression: as numbers, or as categories if it is text or in `C()`."""
    wrapper = _WRAPPED_FACTOR.fullmatch(code)
    values = runs.evaluate_expression(wrapper[2] if wrapper else code, "term")
    if pd.api.types.is_numeric_dtype(values) and not (wrapper and wrapper[1] == "C"):
        return values.astype(float).replace([np.inf, -np.inf], np.nan)
    _COEFFICIENT_LIMIT.check(values.nunique())
    return create_levels(values, max_level_count=len(values))


def _create_design(terms: Sequence["Term"], variables: pd.DataFrame) -> tuple[Array, pd.DataFrame]:
    """Return the design matrix in treatment coding, and each column's `term`, `source` and `factors`."""
    from patsy import LookupFactor, ModelDesc, Term, build_design_matrices, incr_dbuilder

    if variables.columns.empty:
        raise DatagenError(f"the formula has no factor; write one such as {_EXAMPLE}")
    data = {
        code: values.cat.remove_unused_categories() if values.dtype == "category" else values
        for code, values in variables.items()
    }
    lookup_terms = [Term([LookupFactor(factor.code) for factor in term.factors]) for term in terms]
    widths = {code: values.nunique() if values.dtype == "category" else 2 for code, values in data.items()}
    _COEFFICIENT_LIMIT.check(
        sum(int(np.prod([widths[factor.code] - 1.0 for factor in term.factors])) for term in terms)
    )
    layout = incr_dbuilder(ModelDesc([], lookup_terms), lambda: iter([data]))
    _COEFFICIENT_LIMIT.check(len(layout.column_names))
    columns = pd.DataFrame(
        {"term": name, "source": term.name(), "factors": frozenset(term.factors)}
        for term, column_slice in layout.term_slices.items()
        for name in layout.column_names[column_slice]
    )
    return np.asarray(build_design_matrices([layout], data)[0]), columns


def _select_columns(design: Array, variables: pd.DataFrame) -> list[int]:
    """Return the indexes of the independent columns of `design`, which must span a constant and a factor."""
    if (variables.nunique() == 1).all():
        raise DatagenError(
            f"no factor of the formula varies in these runs: {format_list(variables.columns, 5)}; "
            "name one that does"
        )
    indexes = find_independent_columns(np.column_stack([design, np.ones(len(design))]))
    # R² and the variance shares are relative to the mean. The levels of a category can replace the intercept.
    if design.shape[1] in indexes:
        raise DatagenError("the formula has no intercept; remove its `- 1` or `0 +`")
    if len(indexes) == 1:
        raise DatagenError(f"the formula has no term to estimate; write one such as {_EXAMPLE}")
    return indexes


def _tabulate_coefficients(fit: LinearFit, columns: pd.DataFrame, alpha: float) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "term": name,
            "estimate": estimate.difference,
            "standard_error": estimate.standard_error,
            "low": estimate.difference - estimate.compute_margin(alpha),
            "high": estimate.difference + estimate.compute_margin(alpha),
            "p_value": estimate.p_value,
            "degrees_of_freedom": estimate.degrees_of_freedom,
            "source": source,
            "units": estimate.unit_count,
        }
        for name, source, estimate in zip(columns["term"], columns["source"], fit.coefficients, strict=True)
    )
    # With zero variance, a zero-width interval would contradict the sign test's p-value.
    table.loc[(table["standard_error"] == 0) & (table["estimate"] != 0), ["low", "high"]] = np.nan
    p_values = table.loc[columns["factors"].map(bool), "p_value"].dropna()
    adjusted = pd.Series(adjust_holm(p_values.to_numpy(), len(p_values)), p_values.index).reindex(table.index)
    return table.assign(
        adjusted_p_value=adjusted, significant=(adjusted < alpha).astype("boolean").mask(adjusted.isna())
    )


def _compute_variance_shares(design: Array, values: Array, column_factors: Sequence[frozenset[Any]]) -> Array:
    """Return each column's part of its term's type II sum of squares, over the total sum of squares."""
    shares = np.zeros(design.shape[1])
    if not np.ptp(values):
        return shares
    # Centring keeps the mean out of the shares, also in a formula without an intercept.
    centred, response = design - design.mean(axis=0), values - values.mean()
    norms = np.linalg.norm(centred, axis=0)
    centred /= np.where(norms == 0, 1, norms)
    gram, products = centred.T @ centred, centred.T @ response
    for factors in filter(None, dict.fromkeys(column_factors)):
        is_term = np.array([other == factors for other in column_factors])
        is_base = np.array([bool(other) and not factors <= other for other in column_factors])
        cross = gram[np.ix_(is_term, is_base)]
        projection = cross @ np.linalg.pinv(gram[np.ix_(is_base, is_base)], 1e-12, hermitian=True)
        eigenvalues, vectors = np.linalg.eigh(gram[np.ix_(is_term, is_term)] - projection @ cross.T)
        # The symmetric inverse square root divides the sum of squares regardless of the columns' order.
        inverse_root = vectors / np.sqrt(np.where(eigenvalues > 1e-10, eigenvalues, np.inf)) @ vectors.T
        shares[is_term] = (inverse_root @ (products[is_term] - projection @ products[is_base])) ** 2
    return np.asarray(shares / (response @ response))


def _describe_model(
    table: pd.DataFrame, fit: LinearFit, formula: str, variables: pd.DataFrame, alpha: float
) -> list[str]:
    shares = table[table["source"] != "Intercept"].groupby("source")["variance_share"].sum()
    share_texts = [f"{source} {share:.1%}" for source, share in shares.sort_values(ascending=False).items()]
    notes = [
        f"Least squares of {formula}, with standard errors clustered in "
        f"{format_count(fit.coefficients[0].unit_count, 'independent unit')}. Each interval has "
        f"{100 - 100 * alpha:g}% confidence; only `significant` is adjusted for all rows (Holm).",
    ]
    if not np.isnan(fit.r2):
        notes.append(f"The model explains {fit.r2:.1%} of the variance: {format_list(share_texts, 12)}.")
    baselines = [
        f"{code}={values.min()}"
        for code, values in variables.items()
        if values.dtype == "category" and values.nunique() > 1
    ]
    if baselines and (table["source"] == "Intercept").any():
        notes.append(f"[T.LEVEL] is the difference from the baseline level: {format_list(baselines)}.")
    if table["source"].str.contains(":").any():
        notes.append(
            "A term that is part of an interaction applies where the other factor is 0 or at its baseline."
        )
    if table["p_value"].isna().any():
        notes.append(f"A coefficient that depends on a single unit has no interval; {ADD_UNITS_HINT}.")
    return notes
