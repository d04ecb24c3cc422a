"""Least squares with standard errors that are robust to dependence within units.

statsmodels fits the model. Its cluster-robust covariance is too small with few or unequal clusters, so
this module applies Bell and McCaffrey's bias reduction (CR2), with Satterthwaite's degrees of freedom.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from datagen.studies.statistics import Contrast
from datagen.table import Array

_RANK_TOLERANCE = 1e-10
_LEVERAGE_TOLERANCE = 1e-7
_MAX_EXACT_CELL_COUNT = 2**24


@dataclass(frozen=True, eq=False)
class LinearFit:
    """Each coefficient's estimate, and the proportion of the variance that the model explains."""

    coefficients: list[Contrast]
    r2: float


def find_independent_columns(design: Array) -> list[int]:
    """Return the indexes of the columns of `design` that are no linear combination of earlier ones."""
    norms = np.linalg.norm(design, axis=0)
    scaled = design / np.where(norms == 0, 1, norms)
    gram, indexes = scaled.T @ scaled, []
    for index in range(len(gram)):
        if gram[index, index] > _RANK_TOLERANCE:
            indexes.append(index)
            gram[index:, index:] -= np.outer(gram[index:, index], gram[index, index:]) / gram[index, index]
    return indexes


def fit_clustered(design: Array, values: Array, units: Array) -> LinearFit:
    """Regress `values` on the independent columns `design`; rows with equal `units` may be dependent.

    A coefficient that depends on a direction that only one unit determines has a NaN standard error.

    Example: `fit_clustered(np.ones((4, 1)), np.arange(4.0), np.arange(4))` is the one-sample t-test.
    """
    # Imported here, since it would add about a second to the start of every study.
    from statsmodels.regression.linear_model import OLS

    norms = np.linalg.norm(design, axis=0)
    fit = OLS(values, design / norms, hasconst=True).fit(method="qr")
    basis, triangle = np.linalg.qr(design / norms)
    transform = np.linalg.inv(triangle)
    variances, degrees_of_freedom = _compute_cr2(basis, transform, fit.resid, units)
    tolerance = 1e-11 * abs(values).max() * np.linalg.norm(transform, axis=1) * np.sqrt(len(values))
    standard_errors = np.sqrt(variances)
    is_constant = standard_errors <= tolerance
    estimates = np.where(is_constant & (abs(fit.params) <= tolerance), 0, fit.params) / norms
    standard_errors = np.where(is_constant, 0, standard_errors) / norms
    unit_count = len(np.unique(units))
    return LinearFit(
        [
            Contrast(float(estimate), float(standard_error), float(degrees), unit_count)
            for estimate, standard_error, degrees in zip(
                estimates, standard_errors, degrees_of_freedom, strict=True
            )
        ],
        float(fit.rsquared) if np.ptp(values) else np.nan,
    )


def _compute_cr2(basis: Array, transform: Array, residuals: Array, units: Array) -> tuple[Array, Array]:
    """Return the variance and degrees of freedom of each coefficient in `transform @ basis.T @ values`."""
    unit_count, column_count = len(np.unique(units)), basis.shape[1]
    # The cross terms between units need unit_count * column_count ** 2 cells, and vanish with many units.
    has_cross_terms = unit_count * column_count**2 <= _MAX_EXACT_CELL_COUNT or unit_count <= 100
    variances, traces, squared_traces, undetermined = np.zeros((4, column_count))
    projections = []
    for row_indexes in _iter_unit_rows(units):
        left, singular_values, right = np.linalg.svd(basis[row_indexes], full_matrices=False)
        loadings = singular_values[:, :, None] * (right @ transform.T)
        complements = 1 - singular_values**2
        is_saturated = complements < _LEVERAGE_TOLERANCE
        undetermined += (loadings[is_saturated] ** 2).sum(axis=0)
        weights = loadings / np.sqrt(np.where(is_saturated, np.inf, complements))[:, :, None]
        rotated_residuals = np.einsum("unk,un->uk", left, residuals[row_indexes])
        variances += (np.einsum("ukj,uk->uj", weights, rotated_residuals) ** 2).sum(axis=0)
        diagonal = (loadings**2).sum(axis=1)
        traces += diagonal.sum(axis=0)
        squared_traces += (diagonal**2).sum(axis=0)
        if has_cross_terms:
            projections.append((weights * singular_values[:, :, None]).transpose(0, 2, 1) @ right)
    if has_cross_terms:
        for index, vectors in enumerate(np.concatenate(projections).transpose(1, 0, 2)):
            products = vectors @ vectors.T if unit_count < column_count else vectors.T @ vectors
            squared_traces[index] += (products**2).sum() - ((vectors**2).sum(axis=1) ** 2).sum()
    is_undetermined = undetermined > _LEVERAGE_TOLERANCE * traces
    degrees_of_freedom = np.minimum(traces**2 / squared_traces, unit_count - 1)
    return np.where(is_undetermined, np.nan, variances), np.where(is_undetermined, np.nan, degrees_of_freedom)


def _iter_unit_rows(units: Array) -> Iterator[Array]:
    """Yield matrices with the row indexes of one unit in each row, for batches of equally large units."""
    order = np.argsort(units, kind="stable")
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        row_indexes = order[starts[sizes == size, None] + np.arange(size)]
        yield from np.array_split(row_indexes, min(len(row_indexes), 1 + row_indexes.size // 8192))
