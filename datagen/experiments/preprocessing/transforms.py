"""Fitting a step on training rows, and transforming other rows with it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datagen.errors import DatagenError
from datagen.experiments.design_matrix import Attribute, DesignMatrix
from datagen.experiments.encoding import ENCODINGS, Encoder, fit_encoder
from datagen.experiments.preprocessing.builtin import Step
from datagen.table import Array

MAX_CONSTRUCTED_CELLS = 500_000_000
Transform = Callable[[DesignMatrix], DesignMatrix]


def fit_step(step: Step, estimator: Any, train: DesignMatrix) -> tuple[DesignMatrix, Transform]:
    """Return the transformed training rows, and the transform for test rows, which ignores their target."""
    # MinMaxScaler does not scale a range below 2e-15, and clustering does not scale again after it.
    scaling = "scaled" if step.builtin_name == "minmax" and train.target is None else step.scaling
    encoder = fit_encoder(step.input_kind if step.input_kind in ENCODINGS else scaling or "onehot", train)
    fitted = _FittedStep(step, None, encoder)
    x, y = fitted.encode_input(train), None if train.target is None else train.y.copy()
    if hasattr(estimator, "fit_resample"):
        x, y = estimator.fit_resample(x, y)
        resampled = replace(train, y=np.asarray(y), row_indices=np.full(len(y), -1))
        return fitted.decode_output(resampled, x), fitted
    if not x.shape[1]:
        return fitted(train), fitted
    if step.builtin_name == "construct":
        _check_size(len(x), estimator.fit(x).n_output_features_)
    # A target encoder cross-fits only in fit_transform.
    transformed = (
        estimator.fit_transform(x, y)
        if hasattr(estimator, "fit_transform")
        else estimator.fit(x, y).transform(x)
    )
    fitted = replace(fitted, estimator=estimator)
    return fitted.decode_output(train, transformed), fitted


@dataclass(frozen=True, eq=False)
class _FittedStep:
    step: Step
    estimator: Any
    encoder: Encoder

    def __call__(self, matrix: DesignMatrix) -> DesignMatrix:
        x = self.encode_input(matrix)
        return self.decode_output(matrix, x if self.estimator is None else self.estimator.transform(x))

    def encode_input(self, matrix: DesignMatrix) -> Any:
        if self.step.input_kind == "rows":
            return matrix.x
        if self.step.input_kind == "numeric":
            numbers = np.take(matrix.x, self.encoder.numeric_indices, axis=1)
            return self.encoder.scaling.transform(numbers) if self.encoder.scaling else numbers
        return (
            self.encoder.encode_numeric(matrix) if self.step.input_kind == "filled" else self.encoder(matrix)
        )

    def decode_output(self, matrix: DesignMatrix, transformed: Any) -> DesignMatrix:
        x: Array = np.asarray(
            transformed.toarray() if hasattr(transformed, "toarray") else transformed, float
        )
        if x.ndim != 2 or len(x) != len(matrix):
            raise DatagenError(f"{self.step.name} returned shape {x.shape} for {len(matrix)} rows")
        if self.step.input_kind == "rows":
            return replace(matrix, x=x)
        is_numeric_only = self.step.input_kind in ("numeric", "filled")
        names = [f"{self.step.name}_{number}" for number in range(1, x.shape[1] + 1)]
        if is_numeric_only and x.shape[1] == len(self.encoder.numeric_indices):
            names = [matrix.inputs[index].name for index in self.encoder.numeric_indices]
        inputs = list(map(Attribute, names))
        if self.step.outputs_labels and self.estimator and self.estimator.encode == "ordinal":
            bins = (tuple(map(str, range(count))) for count in self.estimator.n_bins_)
            inputs = list(map(Attribute, names, bins))
        if is_numeric_only and (nominal_indices := self.encoder.nominal_indices):
            x = np.hstack(
                [
                    x,
                    self.encoder.encode_nominal(matrix)
                    if self.step.imputes_labels
                    else matrix.x[:, nominal_indices],
                ]
            )
            inputs += [matrix.inputs[index] for index in nominal_indices]
        return replace(matrix, x=x, inputs=tuple(inputs))


def _check_size(row_count: int, column_count: int) -> None:
    if row_count * column_count > MAX_CONSTRUCTED_CELLS:
        raise DatagenError(
            f"construct would create {row_count:,} rows of {column_count:,} columns, and the limit is "
            f"{MAX_CONSTRUCTED_CELLS:,} cells; put select or pca before it"
        )
