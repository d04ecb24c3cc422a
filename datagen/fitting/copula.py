"""A Gaussian copula within the classes, written as a sparse network of hidden normal scores."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from datagen.table import Array, Column

_MAX_PARENTS = 6
# An attribute's parents are selected from this many attributes with the highest correlation.
_CANDIDATE_COUNT = 40
_MIN_VARIANCE = 1e-4
_MIN_CORRELATION = 0.08


@dataclass(frozen=True)
class Link:
    """A standard normal score: a weighted sum of other scores, by index, plus Gaussian noise."""

    weights: dict[int, float]
    noise: float


def compute_normal_scores(column: Column, strata: Array) -> Array:
    """Return each cell's expected normal score in its stratum, given its rank and ties; 0 if missing."""
    scores = np.zeros(len(strata))
    is_present = ~column.missing_mask
    for stratum in np.unique(strata):
        rows = np.flatnonzero(is_present & (strata == stratum))
        _, ranks, counts = np.unique(column.values[rows], return_inverse=True, return_counts=True)
        if len(counts) < 2:
            continue
        edges = special.ndtri(np.append(0, counts.cumsum()) / max(len(rows), 1))
        density = np.exp(-(edges**2) / 2) / math.sqrt(2 * math.pi)
        scores[rows] = (-np.diff(density) * len(rows) / counts)[ranks]
    return scores


def fit_links(scores: Array, penalty: float) -> list[Link]:
    """Regress each row of `scores` on a few earlier rows. `penalty` scales the significance threshold."""
    row_count = scores.shape[1]
    scores = scores - scores.mean(axis=1, keepdims=True)
    covariance = scores @ scores.T / row_count
    # Ties and missing values reduce a score's variance, and attenuate its correlations accordingly.
    variances = np.maximum(np.diag(covariance), 1e-9)
    observed = covariance / np.sqrt(np.outer(variances, variances))
    latent = _disattenuate(observed, np.sqrt(np.outer(variances, variances)))
    implied = np.eye(len(scores))
    links = []
    for child in range(len(scores)):
        parents = _select_parents(observed, child, row_count / penalty)
        parent_correlation = latent[np.ix_(parents, parents)]
        # The ridge bounds the weights where disattenuation has made the matrix indefinite.
        ridge = max(0.002, -2 * np.linalg.eigvalsh(latent[np.ix_([*parents, child], [*parents, child])])[0])
        weights = np.linalg.solve(parent_correlation + ridge * np.eye(len(parents)), latent[parents, child])
        if parents:
            explained = min(
                float(weights @ (2 * latent[parents, child] - parent_correlation @ weights)),
                1 - _MIN_VARIANCE,
            )
            # The sum's variance depends on the network's implied correlations, not the observed ones.
            variance = weights @ implied[np.ix_(parents, parents)] @ weights
            weights = (weights * math.sqrt(max(explained, 0.0) / float(variance))).round(3)
        implied[child, :child] = implied[:child, child] = weights @ implied[parents, :child]
        noise = math.sqrt(max(1 - float(weights @ implied[parents, child]), _MIN_VARIANCE))
        links.append(
            Link(
                {
                    parent: weight
                    for parent, weight in sorted(zip(parents, weights.tolist(), strict=True))
                    if weight
                },
                noise,
            )
        )
    return links


def _disattenuate(correlation: Array, reliability: Array) -> Array:
    """Divide a weak `correlation` by `reliability`, while keeping a perfect correlation at 1."""
    factor = 1 / np.maximum(reliability, 0.25)
    return np.asarray(correlation * factor / np.sqrt(1 + correlation**2 * (factor**2 - 1)))


def _select_parents(correlation: Array, child: int, effective_row_count: float) -> list[int]:
    """Return the parents of `child`, by forward selection on partial correlation."""
    candidates = np.argsort(-abs(correlation[child, :child]), kind="stable")[:_CANDIDATE_COUNT]
    members = [*candidates, child]
    residual = correlation[np.ix_(members, members)]
    # 2 log(n) approximates the maximum of n independent chi-squared statistics.
    min_gain = max((3 + 2 * math.log(max(child, 1))) / effective_row_count, _MIN_CORRELATION**2)
    parents: list[int] = []
    while len(parents) < min(_MAX_PARENTS, len(candidates)) and residual[-1, -1] > _MIN_VARIANCE:
        variances = np.diag(residual)[:-1]
        gains = np.where(
            variances > 0.02, residual[-1, :-1] ** 2 / np.maximum(variances, 0.02) / residual[-1, -1], 0
        )
        if gains[best := int(gains.argmax())] < min_gain:
            break
        parents.append(int(candidates[best]))
        residual = residual - np.outer(residual[best], residual[best]) / residual[best, best]
    return parents
