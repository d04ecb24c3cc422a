"""Independent training and test samples of a dataset's spec, with the target's true distribution."""

from dataclasses import dataclass, replace

import numpy as np

from datagen.experiments.dataset import CELL_LIMIT, DatasetInfo, LoadedDataset, add_spec_posterior
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.evaluation.evaluator import Evaluator
from datagen.runs import EXACT, LOWER_BOUND, UNKNOWN, Measure, compute_key
from datagen.spec.limits import Limit
from datagen.streams import RandomStream
from datagen.table import Array
from datagen.truth.summary import get_truth

PREDICTION_LIMIT = Limit(50_000_000, "predictions in one run")


@dataclass(frozen=True, eq=False)
class ReferenceSet:
    """Test rows with their target's distribution. If that is unknown, the observed value is used."""

    matrix: DesignMatrix
    truth: str = UNKNOWN
    distribution: Array | None = None
    """A column for each class, or the mean and the variance."""

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes + (0 if self.distribution is None else self.distribution.nbytes)

    def compute_losses(self, predicted: Array) -> Array:
        """Return the expected 0-1 or squared loss of `predicted`, whose last axis is the rows."""
        y, distribution = self.matrix.y, self.distribution
        if distribution is None:
            return np.asarray(predicted != y if self.matrix.classes else (predicted - y) ** 2, float)
        if self.matrix.classes:
            return np.asarray(1 - distribution[np.arange(len(y)), predicted])
        return np.asarray((predicted - distribution[:, 0]) ** 2 + distribution[:, 1])

    @property
    def noise(self) -> Array:
        if (distribution := self.distribution) is None:
            return np.zeros(len(self.matrix))
        return np.asarray(
            (1 - (distribution**2).sum(axis=1)) / 2 if self.matrix.classes else distribution[:, 1]
        )

    @property
    def baseline_error(self) -> float:
        """The error of the best constant prediction."""
        y, distribution = self.matrix.y, self.distribution
        if not self.matrix.classes:
            return float(
                y.var() if distribution is None else distribution[:, 0].var() + distribution[:, 1].mean()
            )
        return float(
            1 - (np.bincount(y) / len(y) if distribution is None else distribution.mean(axis=0)).max()
        )

    def compute_bounds(self) -> list[Measure]:
        """Return the baseline error and, if it is known, the Bayes error on these rows."""
        measures = [Measure("baseline_error", self.baseline_error)]
        if (distribution := self.distribution) is not None:
            measures.append(
                measure_mean(
                    "bayes_error", 1 - distribution.max(axis=1) if self.matrix.classes else distribution[:, 1]
                )
            )
        return measures


def measure_mean(name: str, values: Array) -> Measure:
    return Measure(name, float(values.mean()), float(np.sqrt(compute_variance_of_mean(values))))


def compute_variance_of_mean(values: Array) -> float:
    return float(values.var(ddof=1) / len(values)) if len(values) > 1 else np.nan


def check_size(dataset: DatasetInfo, row_count: int, prediction_count: int) -> None:
    CELL_LIMIT.check(row_count * (dataset.attribute_count + 1))
    PREDICTION_LIMIT.check(prediction_count)


def generate_training_set(
    evaluator: Evaluator, dataset: LoadedDataset, sample_index: int, row_count: int
) -> DesignMatrix:
    """Return an independent training sample. Every prefix of it is also a valid sample."""
    return _generate_rows(evaluator, dataset, f"train {sample_index}", row_count, False)[0]


def get_reference_set(evaluator: Evaluator, dataset: LoadedDataset, row_count: int) -> ReferenceSet:
    def create_reference_set() -> ReferenceSet:
        assert dataset.spec
        truth = get_truth(dataset.spec, dataset.table.row_count)
        # Where the written posterior is not known, the clean one still bounds the noise from below.
        matrix, clean_distribution = _generate_rows(
            evaluator, dataset, "test", row_count, truth.is_lower_bound
        )
        if clean_distribution is not None and np.isfinite(clean_distribution).all():
            return ReferenceSet(matrix, LOWER_BOUND, clean_distribution)
        matrix = replace(matrix, row_indices=np.arange(len(matrix)))
        matrix = add_spec_posterior(
            matrix, matrix.to_table(), dataset.spec, dataset.table.row_count, scores_all_rows=True
        )
        distribution = matrix.posterior.all_rows if matrix.posterior else None
        return ReferenceSet(matrix) if distribution is None else ReferenceSet(matrix, EXACT, distribution)

    return evaluator.cache.get_or_create(
        ("reference", dataset, evaluator.seed, row_count), create_reference_set
    )


def _generate_rows(
    evaluator: Evaluator, dataset: LoadedDataset, purpose: str, row_count: int, with_clean_posterior: bool
) -> tuple[DesignMatrix, Array | None]:
    assert dataset.spec
    # Under drift the distribution depends on the row count, so full-size samples are pooled and shuffled.
    has_drift = any(attribute.uses_row for attribute in dataset.spec.model.graph.values())
    part_row_count = dataset.table.row_count if has_drift else row_count
    # Not keyed by the dataset, so that the cells of a suite stay paired.
    keys = (
        compute_key(purpose, part, evaluator.seed, dataset.sample)
        for part in range(-(-row_count // part_row_count))
    )
    parts = {
        sample: dataset.generate_sample(part_row_count, sample)
        for sample in (int(key[:15], 16) for key in keys)
    }
    x, y = (np.concatenate([getattr(part, name) for part in parts.values()]) for name in "xy")
    selected_rows = (
        RandomStream("fresh", evaluator.seed, purpose).draw_permutation(len(y))[:row_count]
        if has_drift
        else slice(None)
    )
    matrix = replace(dataset.matrix, x=x, y=y, row_indices=np.arange(len(y))).take(selected_rows)
    if not with_clean_posterior:
        return matrix, None
    truth = np.vstack(
        [dataset.compute_clean_posterior(part, part_row_count, sample) for sample, part in parts.items()]
    )[selected_rows]
    return matrix, truth if matrix.classes else truth ** [1, 2]
