"""Solves for the latent correlation matrix of a declared Spearman matrix, or explains its infeasibility."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from datagen.errors import DatagenError, format_list
from datagen.models.copula.hermite import compute_spearman, solve_latent_correlation
from datagen.models.copula.ties import Ties, compute_spearman_bound
from datagen.table import Array

# Allows for a rounded matrix or bound, and is well within the documented accuracy of .01.
_TOLERANCE = 0.003


def calibrate_latent_correlation(marginals: Sequence[Ties], spearman: Array) -> Array | None:
    """Return the latent correlation matrix that yields `spearman`, or None if it is infeasible."""
    latent = solve_latent_correlation(marginals, spearman)
    if not _is_positive_semidefinite(latent):
        latent = _clip_eigenvalues(latent, 1e-6)
    residuals = abs(compute_spearman(marginals, latent) - spearman)
    return latent if residuals.max(initial=0) <= _TOLERANCE else None


def create_equicorrelation(spearman: float, size: int) -> Array:
    return np.where(np.eye(size), 1.0, spearman)


def find_nearest_feasible(marginals: Sequence[Ties], target: Array, decimals: int) -> Array:
    def round_matrix(spearman: Array) -> Array:
        return np.where(np.eye(len(target)), 1.0, spearman.round(decimals) + 0.0)

    spearman = round_matrix(target)
    latent, min_eigenvalue = solve_latent_correlation(marginals, target), 0.002
    # Rounding can make a boundary matrix infeasible again, so move progressively further into the interior.
    while calibrate_latent_correlation(marginals, spearman) is None:
        interior = _clip_eigenvalues(latent, min_eigenvalue) if min_eigenvalue < 100 else np.eye(len(target))
        achieved = compute_spearman(marginals, interior)
        spearman = round_matrix(
            achieved - np.sign(achieved) * np.minimum(min_eigenvalue, 0.4 * 10.0**-decimals)
        )
        min_eigenvalue *= 2
    return spearman


def create_infeasibility_error(
    marginals: Sequence[Ties], names: Sequence[str], spearman: Array
) -> DatagenError:
    """Return the error for an infeasible `spearman`, with the entry to change and its feasible range."""
    latent = solve_latent_correlation(marginals, spearman)
    residuals = abs(compute_spearman(marginals, latent) - spearman)
    first, last = divmod(int(residuals.argmax()), len(names))
    is_equicorrelated = np.ptp(spearman[np.triu_indices(len(names), 1)]) == 0
    equicorrelation_hint = (
        f"one number for all pairs can be {_format_equicorrelation_range(marginals)}"
        if is_equicorrelated
        else ""
    )
    if residuals[first, last] > _TOLERANCE:
        feasible_range = _format_range(
            *(compute_spearman_bound(marginals[first], marginals[last], sign) for sign in (-1, 1))
        )
        return DatagenError(
            f"{names[first]} and {names[last]} cannot have a correlation of {spearman[first, last]:g}: "
            f"with their ties, the reachable range is {feasible_range}"
            + (f"; {equicorrelation_hint}" if equicorrelation_hint and len(names) > 2 else "")
        )
    cause = "a Gaussian copula cannot give" if _is_positive_semidefinite(spearman) else "no data can have"
    if equicorrelation_hint:
        return DatagenError(
            f"{cause} this correlation between all of {len(names)} attributes; {equicorrelation_hint}"
        )
    first, last, bounds = _find_indefinite_block(latent)
    pair = (marginals[first], marginals[last])
    feasible_range = _format_range(
        *(compute_spearman(pair, create_equicorrelation(bound, 2))[0, 1] for bound in bounds)
    )
    return DatagenError(
        f"{cause} these correlations together: given the others among "
        f"{format_list(names[first : last + 1])}, the reachable range for {names[first]} and {names[last]} "
        f"is {feasible_range}, not {spearman[first, last]:g}"
    )


def _format_range(low: float, high: float) -> str:
    return f"from {round(low, 3) + 0.0:g} to {round(high, 3) + 0.0:g}"


def _is_positive_semidefinite(correlations: Array) -> bool:
    return bool(np.linalg.eigvalsh(correlations).min(initial=0) > -1e-10)


def _clip_eigenvalues(correlations: Array, min_eigenvalue: float) -> Array:
    """Clip the eigenvalues of `correlations` at `min_eigenvalue`, and restore the unit diagonal."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    clipped = (eigenvectors * np.maximum(eigenvalues, min_eigenvalue)) @ eigenvectors.T
    scale = np.sqrt(clipped.diagonal())
    return np.asarray(clipped / np.outer(scale, scale))


def _format_equicorrelation_range(marginals: Sequence[Ties]) -> str:
    def find_bound(sign: int) -> float:
        def is_infeasible(thousandths: int) -> bool:
            return (
                calibrate_latent_correlation(
                    marginals, create_equicorrelation(sign * thousandths / 1000, len(marginals))
                )
                is None
            )

        first_infeasible = bisect_left(range(1001), True, key=is_infeasible)
        # The tolerance only allows for rounding, so it is excluded from the reported range.
        return sign * (
            1.0 if first_infeasible > 1000 else max(first_infeasible / 1000 - _TOLERANCE - 0.001, 0)
        )

    return _format_range(find_bound(-1), find_bound(1))


def _find_indefinite_block(latent: Array) -> tuple[int, int, Array]:
    """Return the first and last index of a minimal indefinite block, and their feasible correlations."""
    last = bisect_left(
        range(len(latent)),
        True,
        key=lambda index: not _is_positive_semidefinite(latent[: index + 1, : index + 1]),
    )
    first = (
        bisect_left(
            range(last),
            True,
            key=lambda index: _is_positive_semidefinite(latent[index : last + 1, index : last + 1]),
        )
        - 1
    )
    interior = slice(first + 1, last)
    cross_correlations = latent[[first, last], interior]
    explained = (
        cross_correlations @ np.linalg.pinv(latent[interior, interior], hermitian=True) @ cross_correlations.T
    )
    half_width = np.sqrt(np.maximum(1 - explained.diagonal(), 0).prod())
    return first, last, np.clip(explained[0, 1] + np.array([-half_width, half_width]), -1, 1)
