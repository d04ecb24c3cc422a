"""`<copula>`: a Gaussian copula, calibrated so that the data has the declared Spearman correlations."""

from collections.abc import Sequence

from datagen.models.copula.calibration import find_nearest_feasible
from datagen.models.copula.ties import compute_member_ties, compute_spearman_bound
from datagen.spec.nodes import Node
from datagen.table import Array

__all__ = ["reachable_spearman", "spearman_range"]


def spearman_range(first: Node, second: Node) -> tuple[float, float]:
    """Return the range of Spearman correlations that two attributes can have, given their ties.

    Parameters
    ----------
    first, second : Node
        `<attgen>` elements that depend on no other attribute.

    Returns
    -------
    tuple of float
        The minimum and the maximum correlation.

    Examples
    --------
    >>> rare = Node("attgen", {"type": "binomial", "trials": "1", "p": ".1"})
    >>> common = Node("attgen", {"type": "binomial", "trials": "1", "p": ".3"})
    >>> [round(bound, 3) for bound in spearman_range(rare, common)]
    [-0.218, 0.509]
    """
    first_ties, second_ties = compute_member_ties((first, second))
    return compute_spearman_bound(first_ties, second_ties, -1), compute_spearman_bound(
        first_ties, second_ties, 1
    )


def reachable_spearman(members: Sequence[Node], target: Array, decimals: int = 2) -> Array:
    """Return a Spearman matrix near `target` that a `<copula>` of `members` accepts.

    Parameters
    ----------
    members : sequence of Node
        `<attgen>` elements that depend on no other attribute.
    target : ndarray
        The target correlations: a symmetric matrix with a row per member.
    decimals : int
        The number of decimals to round the result to.

    Returns
    -------
    ndarray
        A feasible matrix; `target` itself, rounded, if that is feasible.

    Examples
    --------
    >>> import numpy as np
    >>> rare = Node("attgen", {"type": "binomial", "trials": "1", "p": ".1"})
    >>> common = Node("attgen", {"type": "binomial", "trials": "1", "p": ".3"})
    >>> float(reachable_spearman([rare, common], np.array([[1, 0.9], [0.9, 1]]))[0, 1])
    0.51
    """
    return find_nearest_feasible(compute_member_ties(members), target, decimals)
