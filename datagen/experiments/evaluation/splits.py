"""Training and test splits. They equal scikit-learn's for the same seed."""

import warnings

import numpy as np

from datagen.errors import DatagenError
from datagen.table import Array

Split = tuple[Array, Array]


def assign_folds(y: Array, fold_count: int, repeat_count: int, seed: int, stratify: bool) -> list[Array]:
    """Return, for each repeat, the index of each row's test fold."""
    from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

    check_fold_count(len(y), fold_count)
    # Stratification needs one class with a row per fold. Rarer classes are absent from some folds.
    splitter = RepeatedStratifiedKFold if stratify and np.bincount(y).max() >= fold_count else RepeatedKFold
    assignments = [np.empty(len(y), np.int32) for _ in range(repeat_count)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for index, (_, test) in enumerate(
            splitter(n_splits=fold_count, n_repeats=repeat_count, random_state=seed).split(y, y)
        ):
            assignments[index // fold_count][test] = index % fold_count
    return assignments


def create_random_splits(
    y: Array, test_fraction: float, repeat_count: int, seed: int, stratify: bool
) -> list[Split]:
    """Return training and test row indices for each repeat; `test_fraction` of the rows are test rows."""
    from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

    test_row_count = check_test_fraction(len(y), test_fraction)
    if stratify:
        counts = np.unique(y, return_counts=True)[1]
        stratify = counts.min() >= 2 and len(counts) <= min(test_row_count, len(y) - test_row_count)
    splitter = StratifiedShuffleSplit if stratify else ShuffleSplit
    return list(splitter(repeat_count, test_size=test_fraction, random_state=seed).split(y, y))


def check_fold_count(row_count: int, fold_count: int) -> None:
    if row_count < fold_count:
        raise DatagenError(f"{row_count} rows cannot be split into {fold_count} folds; use fewer folds")


def check_test_fraction(row_count: int, test_fraction: float) -> int:
    """Return the test row count, or raise if no training row remains."""
    if (test_row_count := int(np.ceil(test_fraction * row_count))) >= row_count:
        raise DatagenError(
            f"testing on {test_fraction:g} of {row_count} rows leaves none to train on; use a smaller share"
        )
    return test_row_count
