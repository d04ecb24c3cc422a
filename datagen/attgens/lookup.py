"""Table lookups for sampling: branchless search, and interpolation of slow quantile functions."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from datagen.table import Array, get_code_dtype


def count_below(edges: Array, x: Array, table_rows: Array | None = None) -> Array:
    """Return the number of sorted `edges` below each `x`.

    With `table_rows`, `edges` is a matrix and each `x` uses its own row. The search is branchless: on
    random input, np.searchsorted mispredicts half its branches.
    """
    width = edges.shape[-1]
    if width <= (48 if table_rows is None else 6):
        counts = np.zeros(len(x), np.int8)
        for edge in edges.T:
            counts += (x > (edge if table_rows is None else edge.take(table_rows))).view(np.int8)
        return counts
    flat_edges = edges.reshape(-1)
    offset = 0 if table_rows is None else table_rows * width
    index = np.zeros(len(x), np.intp) + offset
    while width > 1:
        half = width // 2
        index += (x > flat_edges[half - 1 :].take(index)) * half
        width -= half
    index += x > flat_edges.take(index)
    return (index - offset).astype(get_code_dtype(edges.shape[-1] + 1))


_MAX_LOGIT = 10.0  # Covers all but 1 value in 10,000.
_DEGREE = 7
_TOLERANCE = 1e-9
_CHEBYSHEV_NODES = chebyshev.chebpts1(_DEGREE + 1) / 2
_INVERSE_VANDERMONDE = np.linalg.inv(np.vander(_CHEBYSHEV_NODES))


class QuantileTable:
    """A piecewise polynomial approximation of a quantile function, in logit(u).

    Each piece is compared with `exact` at its endpoints, where the error is largest. A piece whose error
    exceeds 1e-9 of its range, for example across a discontinuity, falls back to `exact`.
    """

    def __init__(self, exact: Callable[[Array], Array]) -> None:
        self._exact = exact
        uncovered = np.inf
        for piece_count in (40, 320, 2560):
            previous_uncovered, uncovered = uncovered, self._fit(piece_count)
            if uncovered < 0.02 or uncovered >= previous_uncovered:
                break

    def _fit(self, piece_count: int) -> float:
        """Fit `piece_count` pieces, and return the probability that falls back to `exact`."""
        self._scale = piece_count / (2 * _MAX_LOGIT)
        self._offset = piece_count / 2 + 1

        def to_uniform(position: Array) -> Array:
            return np.asarray(1 / (1 + np.exp(_MAX_LOGIT - position / self._scale)))

        edges = to_uniform(np.arange(piece_count + 1.0))
        with np.errstate(all="ignore"):
            quantiles = self._exact(
                np.append(edges, to_uniform(np.arange(piece_count) + 0.5 + _CHEBYSHEV_NODES[:, None]))
            )
            edge_values, node_values = (
                quantiles[: piece_count + 1],
                quantiles[piece_count + 1 :].reshape(-1, piece_count),
            )
            # Fitting the offset from the left endpoint keeps a point mass exact.
            coefficients = (_INVERSE_VANDERMONDE[:, :, None] * (node_values - edge_values[:-1])).sum(axis=1)
            coefficients[-1] += edge_values[:-1]
            error = sum(
                abs(np.polyval(coefficients, x) - expected)
                for x, expected in ((-0.5, edge_values[:-1]), (0.5, edge_values[1:]))
            )
            is_accurate = error <= _TOLERANCE * np.diff(edge_values) + 1e-14 * abs(edge_values[1:]) + 1e-300
        coefficients[:, ~is_accurate] = np.nan
        self._coefficients = np.pad(coefficients, ((0, 0), (1, 1)), constant_values=np.nan)
        self._range = (
            (edge_values[0], edge_values[-1]) if np.isfinite(edge_values).all() else (-np.inf, np.inf)
        )
        return float(np.diff(edges)[~is_accurate].sum())

    def __call__(self, u: Array) -> Array:
        position = np.log(u / (1 - u))
        position *= self._scale
        position += self._offset
        piece_index = position.astype(np.intp)
        position -= piece_index
        position -= 0.5
        values: Array = self._coefficients[0].take(piece_index, mode="clip")
        for row in self._coefficients[1:]:
            values *= position
            values += row.take(piece_index, mode="clip")
        values.clip(*self._range, out=values)
        if len(uncovered_indices := np.flatnonzero(np.isnan(values))):
            values[uncovered_indices] = self._exact(u[uncovered_indices])
        return values
