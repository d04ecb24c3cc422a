"""Adjust the effect of one factor of a sampled design for the others: the analysis of covariance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from datagen.studies.least_squares import find_independent_columns, fit_clustered
from datagen.studies.statistics import Contrast
from datagen.table import Array

_ASSOCIATION_P_VALUE = 1e-4
LabelledContrast = tuple[dict[str, Any], Contrast]


def select_covariates(table: pd.DataFrame, candidates: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the `candidates` to adjust `table["level"]` for, and the names of those associated with it.

    Sampled factors are independent, so one that the levels predict is derived from the factor or sampled
    with it, and adjusting for it would remove part of the effect. The selection never uses the response.
    """
    is_first = ~table.duplicated(["unit", "level"])
    levels, points = _encode_columns(table.loc[is_first, ["level"]]), candidates[is_first]
    design, selected_names, associated_names = np.ones((len(points), 1)), [], []
    for name in points.columns[points.notna().all()]:
        columns = _encode_columns(points[[name]])
        # At least half of the degrees of freedom remain for the standard errors.
        if 2 * (design.shape[1] + levels.shape[1] + columns.shape[1]) > len(points):
            continue
        if _compute_association_p_value(columns, design, levels) < _ASSOCIATION_P_VALUE:
            associated_names.append(name)
        else:
            selected_names.append(name)
            design = np.hstack([design, columns])
    return candidates[selected_names], tuple(associated_names)


def adjust_contrasts(
    contrasts: Sequence[LabelledContrast], table: pd.DataFrame, covariates: pd.DataFrame
) -> list[LabelledContrast]:
    """Return `contrasts` of the levels in `table`, estimated again by least squares with `covariates`.

    They stay unadjusted where `table` has fewer than two units for each coefficient.
    """
    if not contrasts:
        return []
    levels = [labels["level"] for labels, _ in contrasts]
    table = table[table["level"].isin([contrasts[0][0]["baseline"], *levels])]
    indicators = (table["level"].to_numpy()[:, None] == np.array(levels, object)).astype(float)
    columns = np.column_stack([table["value"], indicators, _encode_columns(covariates.loc[table.index])])
    # Removing block means from every column is equivalent to a coefficient for each block.
    frame = pd.DataFrame(columns, table.index)
    residuals = frame - frame.groupby(table["block"]).transform("mean")
    cells = residuals.groupby([table["unit"], table["level"]], observed=True).mean()
    design = np.column_stack([np.ones(len(cells)), cells.to_numpy()[:, 1:]])
    design[:, abs(design).max(axis=0) <= 1e-12 * np.r_[1, abs(columns[:, 1:]).max(axis=0)]] = 0
    indexes, units = find_independent_columns(design), cells.index.get_level_values("unit").to_numpy()
    if indexes[: len(levels) + 1] != list(range(len(levels) + 1)) or 2 * len(indexes) > len(set(units)):
        return list(contrasts)
    intercept, *estimates = fit_clustered(design[:, indexes], cells[0].to_numpy(), units).coefficients
    effects = np.array([estimate.difference for estimate in estimates[: len(levels)]])
    baseline_mean = table["value"].mean() + intercept.difference - indicators.mean(axis=0) @ effects
    return [
        (
            labels | {"mean": baseline_mean + estimate.difference},
            replace(estimate, unit_count=unadjusted.unit_count),
        )
        for (labels, unadjusted), estimate in zip(contrasts, estimates, strict=False)
    ]


def _encode_columns(variables: pd.DataFrame) -> Array:
    """Return numbers as they are, and an indicator for each label but the first."""
    labelled = {name: str for name in variables if not pd.api.types.is_numeric_dtype(variables[name])}
    return pd.get_dummies(variables.astype(labelled), drop_first=True).to_numpy(float)


def _compute_association_p_value(columns: Array, design: Array, levels: Array) -> float:
    """Return the smallest p-value of the F-tests that `levels` predict one of `columns`, given `design`."""
    squares, ranks = [], []
    for predictors in (design, np.hstack([design, levels])):
        coefficients, _, rank, _ = np.linalg.lstsq(predictors, columns)
        squares.append(((columns - predictors @ coefficients) ** 2).sum(axis=0) + 1e-20 * (columns**2).sum())
        ranks.append(rank)
    added_rank, residual_rank = ranks[1] - ranks[0], len(columns) - ranks[1]
    if not added_rank or not columns.any():
        return 1.0
    statistics = np.maximum(squares[0] - squares[1], 0) / added_rank / (squares[1] / residual_rank)
    return float(special.fdtrc(added_rank, residual_rank, statistics).min())
