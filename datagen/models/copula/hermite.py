"""Converts between the correlation of two latent normals and the Spearman correlation of their attributes.

A mid-rank is a function of its normal. With the normalised Hermite coefficients a and b of two mid-ranks,
Mehler's formula gives spearman(r) = sum(a[k] * b[k] * r ** k). The omitted coefficients bound the error.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy

from datagen.models.copula.ties import Ties, compute_spearman_bound
from datagen.table import Array

# Only tied pairs with a latent correlation near ±1 need the longer series.
_SERIES_LENGTHS = (32, 256, 2048, 16384)
_PRECISION = 2e-4
_BATCH_CELL_COUNT = 2**18

CorrelationMap = Callable[[Array], Array]
"""Maps a batch of pairs' latent correlations to their Spearman correlations."""


def compute_spearman(marginals: Sequence[Ties], latent: Array) -> Array:
    def apply_map(correlation_map: CorrelationMap, correlation: Array) -> tuple[Array, Array]:
        return correlation_map(correlation), correlation

    def solve_at_bound(first: Ties, second: Ties, correlation: float) -> float | None:
        return compute_spearman_bound(first, second, correlation) if abs(correlation) == 1 else None

    return _convert_pairs(marginals, latent, apply_map, solve_at_bound)


def solve_latent_correlation(marginals: Sequence[Ties], spearman: Array) -> Array:
    """Return the pairwise latent correlations; ±1 where `spearman` is infeasible."""

    def invert_map(correlation_map: CorrelationMap, target: Array) -> tuple[Array, Array]:
        # Bisect the angle, because the correlation of tied ranks is steep near ±1.
        angle = np.zeros(len(target))
        for exponent in range(2, 26):
            angle += np.sign(target - correlation_map(np.sin(angle))) * np.pi / 2**exponent
        latent = np.where(abs(target) == 1, target, np.sin(angle))
        return latent, latent

    def solve_at_bound(first: Ties, second: Ties, target: float) -> float | None:
        sign = float(np.sign(target))
        return sign if abs(target) >= abs(compute_spearman_bound(first, second, sign)) - 1e-9 else None

    return _convert_pairs(marginals, spearman, invert_map, solve_at_bound)


def _convert_pairs(
    marginals: Sequence[Ties],
    matrix: Array,
    solve: Callable[[CorrelationMap, Array], tuple[Array, Array]],
    solve_at_bound: Callable[[Ties, Ties, float], float | None],
) -> Array:
    """Convert each pair's entry of `matrix`.

    `solve` returns the results and their latent correlations. `solve_at_bound` returns the exact result where
    the latent correlation is ±1, and None elsewhere.
    """
    index_by_ties = {ties: index for index, ties in enumerate(dict.fromkeys(marginals))}
    unique_ties, marginal_indices = (
        list(index_by_ties),
        np.array([index_by_ties[ties] for ties in marginals], np.intp),
    )
    upper = np.triu_indices(len(marginals), 1)
    # Encoding each case as a complex number deduplicates them with a one-dimensional sort.
    cases, case_indices = np.unique(
        marginal_indices[upper[0]] * len(unique_ties) + marginal_indices[upper[1]] + 1j * matrix[upper],
        return_inverse=True,
    )
    (first, second), entries = np.divmod(cases.real.astype(np.intp), max(len(unique_ties), 1)), cases.imag
    solutions, pending = np.zeros(len(cases)), np.flatnonzero(entries)
    for length in _SERIES_LENGTHS:
        if not len(pending):
            break
        coefficients, required_indices = (
            np.zeros((len(unique_ties), length)),
            np.union1d(first[pending], second[pending]),
        )
        coefficients[required_indices] = _compute_coefficients(
            [unique_ties[index] for index in required_indices], length
        )
        truncation_norms = np.sqrt(np.maximum(1 - (coefficients**2).sum(axis=1), 0))
        unconverged: list[int] = []
        for batch in np.array_split(pending, len(pending) * length // _BATCH_CELL_COUNT + 1):
            products, signs = (
                coefficients[first[batch]] * coefficients[second[batch]],
                np.sign(entries[batch]),
            )
            correlation_map: CorrelationMap = partial(_evaluate_series, products)
            if length == _SERIES_LENGTHS[-1]:
                pairs = zip(first[batch], second[batch], signs, strict=True)
                bounds = np.array(
                    [
                        compute_spearman_bound(unique_ties[first_index], unique_ties[second_index], sign)
                        for first_index, second_index, sign in pairs
                    ]
                )
                correlation_map = partial(
                    _evaluate_series_with_tail, products, bounds - correlation_map(signs)
                )
            solutions[batch], latent = solve(correlation_map, entries[batch])
            error = truncation_norms[first[batch]] * truncation_norms[second[batch]] * abs(latent) ** length
            for case in batch[error > _PRECISION].tolist():
                exact = solve_at_bound(unique_ties[first[case]], unique_ties[second[case]], entries[case])
                if exact is None:
                    unconverged.append(case)
                else:
                    solutions[case] = exact
        pending = np.array(unconverged, np.intp)
    converted = np.eye(len(marginals))
    converted[upper] = converted[upper[::-1]] = solutions[case_indices]
    return converted


def _evaluate_series(products: Array, latent: Array) -> Array:
    powers = np.cumprod(np.broadcast_to(latent[:, None], products.shape), axis=1)
    return np.asarray(np.einsum("ij,ij->i", powers, products))


def _evaluate_series_with_tail(products: Array, tail: Array, latent: Array) -> Array:
    """Add the truncated terms, which sum to `tail` at ±1. Coinciding jumps make them decay as k ** -1.5."""
    decay = products.shape[1] * (1 - abs(latent))
    tail_fraction = np.exp(-decay) - np.sqrt(np.pi * decay) * scipy.special.erfc(np.sqrt(decay))
    return np.asarray(_evaluate_series(products, latent) + tail * tail_fraction)


def _compute_coefficients(unique_ties: Sequence[Ties], length: int) -> Array:
    """Return Hermite coefficients 1 to `length` of each standardised mid-rank, in closed form.

    Integrating by parts, coefficient n + 1 is the integral of h_n φ with respect to the mid-rank, divided by
    sqrt(n + 1). The mid-rank increases by half a tie's mass at each of its edges, and by φ dz outside ties.
    """
    edges = np.concatenate([ties.edges for ties in unique_ties])
    marginal_indices = np.repeat(np.arange(len(unique_ties)), [len(ties.edges) for ties in unique_ties])
    z = scipy.special.ndtri(edges).clip(-30, 30)
    density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    jumps, sides = np.repeat(edges[1::2] - edges[::2], 2) / 2, np.resize([-1.0, 1.0], len(edges))

    def sum_by_marginal(terms: Array) -> Array:
        return np.bincount(marginal_indices, terms, len(unique_ties))

    coefficients = np.empty((length, len(unique_ties)))
    smooth = (1 - sum_by_marginal(sides * scipy.special.ndtr(z * np.sqrt(2)))) / (2 * np.sqrt(np.pi))
    previous_smooth, hermite, previous_hermite = np.zeros(len(unique_ties)), density, np.zeros(len(z))
    signed_density = sides * density
    for n in range(length):
        root, next_root = n**0.5, (n + 1) ** 0.5
        coefficients[n] = (smooth + sum_by_marginal(jumps * hermite)) / next_root
        boundary = sum_by_marginal(signed_density * hermite)
        smooth, previous_smooth = (boundary - root * previous_smooth) / (2 * next_root), smooth
        hermite, previous_hermite = (z * hermite - root * previous_hermite) / next_root, hermite
    scales = [0.0 if ties.is_constant else ties.variance**-0.5 for ties in unique_ties]
    return np.asarray((coefficients * scales).T)
