"""Meta-features: numbers that describe a dataset."""

from datagen.formats.reading import load_problem
from datagen.metafeatures.description import Description, describe_problem, describe_table
from datagen.metafeatures.files import describe_files
from datagen.metafeatures.groups import DEFAULT_GROUPS, GROUPS
from datagen.metafeatures.raynaut import Signature, signature, signature_distance
from datagen.metafeatures.selection import get_feature_names, select_features

__all__ = [
    "DEFAULT_GROUPS",
    "GROUPS",
    "Description",
    "Signature",
    "describe_files",
    "describe_problem",
    "describe_table",
    "distance",
    "get_feature_names",
    "select_features",
    "signature",
    "signature_distance",
]


def distance(first: object, second: object) -> float:
    """Return Raynaut's distance between two datasets.

    Parameters
    ----------
    first, second : path, DataFrame or 2-D array
        The datasets. Each one's target and inputs are resolved as in `datagen.describe`.

    Returns
    -------
    float
        From 0, for equal signatures, to 1.

    Examples
    --------
    >>> distance("iris.arff", "wine.arff")  # doctest: +SKIP
    """
    return signature_distance(signature(load_problem(first).table), signature(load_problem(second).table))
