"""Encoding of a design matrix as a learner's input. An encoder is fitted on the training rows only.

It replaces scikit-learn's imputer, scaler and one-hot encoder, whose checks cost more than a small fit.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.scaling import ROUNDING_ONLY, SCALINGS, AnyScaling
from datagen.table import Array

MAX_INDICATORS = 100
ENCODINGS = {
    "onehot": "The numeric attributes, a missing value replaced by the median; then a 0/1 column for each "
    f"label of each nominal attribute (at most its {MAX_INDICATORS} most frequent), "
    "all 0 for a missing value.",
    "scaled": "As `onehot`, with the numeric attributes standardised. One that is constant in the training "
    "rows is 0 in all rows.",
    "grid": "As `onehot`, with each numeric attribute measured from its median distinct value, in units of "
    "the smallest gap between its values. Trees compute in float32, which would merge close dates or tiny "
    "values.",
    "scaled_grid": "As `grid`, then standardised and rounded to 8 decimals, so that rounding errors do not "
    "depend on the unit. In clustering after `scale`, `minmax`, `quantile` or `pca`, it only rounds.",
    "codes": "As `onehot`, but a nominal attribute is one column that holds its label's index; "
    "a missing value takes the most frequent label.",
    "frame": "A pandas DataFrame with categoricals, and with its missing values.",
    "raw": "A column for each attribute, in order. A nominal one holds its label's index, and a missing "
    "value is NaN. Weka's learners take it by default, and receive the labels too.",
}


@dataclass(frozen=True, eq=False)
class Encoder:
    name: str
    numeric_indices: list[int]
    nominal_indices: list[int]
    medians: Array
    label_counts: list[Array]
    """The frequency in the training rows of each label of each nominal attribute."""
    scaling: AnyScaling | None = None

    @property
    def cardinalities(self) -> list[int]:
        """The label count of each column of the `codes` encoding; 0 for a numeric column."""
        return [0] * len(self.numeric_indices) + [len(counts) for counts in self.label_counts]

    def encode_numeric(self, matrix: DesignMatrix) -> Array:
        numbers = np.take(matrix.x, self.numeric_indices, axis=1)
        np.copyto(numbers, self.medians, where=np.isnan(numbers))
        return self.scaling.transform(numbers) if self.scaling else numbers

    def encode_nominal(self, matrix: DesignMatrix) -> Array:
        codes = np.take(matrix.x, self.nominal_indices, axis=1)
        np.copyto(codes, np.array([counts.argmax() for counts in self.label_counts]), where=np.isnan(codes))
        return codes

    def __call__(self, matrix: DesignMatrix) -> Any:
        if self.name == "frame":
            return matrix.drop_target().to_table().to_pandas()
        if self.name == "raw":
            return matrix.x.copy()
        if not self.nominal_indices:
            return self.encode_numeric(matrix)
        if self.name == "codes":
            return np.hstack([self.encode_numeric(matrix), self.encode_nominal(matrix)])
        frequent_codes = [
            np.sort(np.argsort(-counts, kind="stable")[:MAX_INDICATORS]) for counts in self.label_counts
        ]
        indicators = (
            matrix.x[:, index, None] == codes
            for index, codes in zip(self.nominal_indices, frequent_codes, strict=True)
        )
        return np.hstack([self.encode_numeric(matrix), *indicators])


def fit_encoder(name: str, train: DesignMatrix, is_scaled: bool = False) -> Encoder:
    """Fit the encoding `name` to `train`. `is_scaled` means that a preprocessing step chose the scale."""
    numeric_indices, nominal_indices = (
        train.get_column_indices(nominal=False),
        train.get_column_indices(nominal=True),
    )
    counts = [
        _count_labels(train.x[:, index], len(train.inputs[index].labels or ())) for index in nominal_indices
    ]
    encoder = Encoder(
        name,
        numeric_indices,
        nominal_indices,
        compute_medians(np.take(train.x, numeric_indices, axis=1)),
        counts,
    )
    if is_scaled and name == "scaled_grid" and train.target is None:
        return replace(encoder, scaling=ROUNDING_ONLY)
    return (
        replace(encoder, scaling=SCALINGS[name](encoder.encode_numeric(train)))
        if name in SCALINGS
        else encoder
    )


def compute_medians(numbers: Array) -> Array:
    """Return each column's median, or 0 if all its values are NaN. Several times faster than nanmedian."""
    sorted_values = np.sort(numbers, axis=0)
    value_counts = len(numbers) - np.isnan(sorted_values).sum(axis=0)
    columns = np.arange(numbers.shape[1])
    medians: Array = (
        sorted_values[(value_counts - 1) // 2, columns] + sorted_values[value_counts // 2, columns]
    ) / 2
    medians[value_counts == 0] = 0
    return medians


def _count_labels(codes: Array, label_count: int) -> Array:
    return np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=max(label_count, 1))
