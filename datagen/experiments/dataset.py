"""A loaded dataset, and the properties of a dataset that are known before it is loaded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from datagen.engine.dataset import CompiledDataset
from datagen.engine.loading import load_expanded
from datagen.errors import DatagenError, SourceLocation, add_location
from datagen.experiments.design_matrix import (
    DesignMatrix,
    compute_content_hash,
    create_design_matrix,
    load_matching_table,
)
from datagen.experiments.holdout_files import check_test_labels
from datagen.experiments.true_posterior import TruePosterior, set_drift_span
from datagen.formats.manifest import read_manifest
from datagen.formats.reading import LearningProblem, ReadOptions, apply_problem
from datagen.metafeatures import describe_table
from datagen.models.source import has_source
from datagen.ownership import is_unchanged
from datagen.runs import CLASSIFICATION, DatasetDescription, compute_key
from datagen.spec.limits import Limit
from datagen.table import Array, Table
from datagen.truth.summary import Truth, get_truth
from datagen.truth.table import sample_truth_table

CELL_LIMIT = Limit(1_000_000_000, "cells in a dataset that is learnt from")


class UnavailableError(DatagenError):
    """This process lacks the file or the code version that a run was queued with. Another may have it."""


@dataclass(frozen=True, eq=False)
class DatasetInfo:
    """The properties against which an evaluation is validated before any learner is fitted."""

    task: str
    row_count: int
    attribute_count: int
    class_count: int | None
    expanded_spec: str | None
    """The explicit spec of a generated dataset; None for a file or DataFrame."""
    load: Callable[[], "LoadedDataset"] | None
    """None if this process cannot load the rows."""

    @property
    def is_generated(self) -> bool:
        """Whether independent samples can be drawn. Those of a `<source>` share rows."""
        return self.expanded_spec is not None and not has_source(self.expanded_spec)


@dataclass(frozen=True, eq=False)
class LoadedDataset:
    """A dataset's rows and their origin. It hashes by identity, so it can be part of a cache key."""

    table: Table
    matrix: DesignMatrix
    spec: CompiledDataset | None = None
    """The spec that generated the rows; None for a file or DataFrame."""
    sample: int = 0
    """The number of the spec's sample."""
    path: Path | None = None
    """The data file; None for a spec or DataFrame."""
    read_options: ReadOptions = field(default_factory=ReadOptions)
    problem: LearningProblem | None = None

    @property
    def info(self) -> DatasetInfo:
        matrix, class_count = self.matrix, None
        if matrix.classes:
            class_count = len(matrix.classes if self.spec else np.unique(matrix.y))
        return DatasetInfo(
            matrix.task,
            self.table.row_count if self.spec else len(matrix),
            len(matrix.inputs),
            class_count,
            self.spec.expanded if self.spec else None,
            lambda: self,
        )

    @cached_property
    def scored_matrix(self) -> DesignMatrix:
        """`matrix`, with the true posterior if a spec generated the rows. Test rows are taken from it."""
        if self.spec:
            return add_spec_posterior(self.matrix, self.table, self.spec, self.table.row_count)
        return _add_file_posterior(self.matrix, self.table, self.path) if self.path else self.matrix

    def load_test_file(self, path: Path) -> DesignMatrix:
        """Load a test file with this dataset's columns and classes, or raise if its labels do not match."""
        options = replace(self.read_options, target=self.table.target, task=None, keep=())
        table = load_matching_table(path, self.matrix, options)
        with add_location(SourceLocation(str(path))):
            table = apply_problem(table, LearningProblem(self.table.target, self.matrix.task))
            check_test_labels(table, self.matrix)
            return _add_file_posterior(create_design_matrix(table, self.matrix), table, path)

    def generate_variant(self, name: str) -> DesignMatrix:
        """Generate the rows of the spec's variant `name`, with this dataset's label codes."""
        variant, row_count = self._get_variant(name)
        # The same sample of a paired variant holds the training rows' individuals, which would leak.
        sample = int(compute_key("paired test", self.sample)[:15], 16) if variant.is_paired else self.sample
        table = variant.sample_table(row_count, sample, jobs=1)
        return add_spec_posterior(create_design_matrix(table, self.matrix), table, variant, row_count)

    def compute_variant_truth(self, name: str) -> Truth:
        return get_truth(*self._get_variant(name))

    def _get_variant(self, name: str) -> tuple[CompiledDataset, int]:
        assert self.spec
        variant = self.spec.variants[name]
        return variant, variant.resolve_row_count(None if variant.overrides_rows else self.table.row_count)

    def generate_sample(self, row_count: int, sample: int) -> DesignMatrix:
        """Generate the spec's independent sample number `sample`, with this dataset's label codes."""
        assert self.spec
        return create_design_matrix(self.spec.sample_table(row_count, sample, jobs=1), self.matrix)

    def compute_clean_posterior(self, matrix: DesignMatrix, row_count: int, sample: int) -> Array:
        """Return a generated sample's P(y|x) by class, or the target's mean and std, given the clean values.

        It is NaN where it cannot be derived.
        """
        assert self.spec
        names = [f"p_{label}" for label in matrix.classes] if matrix.classes else ["mean", "stddev"]
        truth_table = sample_truth_table(self.spec, row_count, sample, jobs=1)
        frame = truth_table.to_pandas()
        # The table has the clean columns only where they differ from the written ones.
        clean_names = [f"clean_{name}" if f"clean_{name}" in frame else name for name in names]
        return frame[clean_names].to_numpy()[matrix.row_indices]

    def describe(self) -> DatasetDescription:
        """Return the content hash, the meta-features and, for generated data, the truth."""
        description = DatasetDescription(compute_content_hash(self.matrix), labels=self.matrix.classes)
        try:
            if self.spec:
                truth = get_truth(self.spec, self.table.row_count)
                values = {entry.name: getattr(truth, entry.name) for entry in fields(truth) if entry.repr}
                description = replace(description, truth=values)
            return replace(description, metafeatures=describe_table(self.table).values)
        except Exception as error:
            # The runs do not depend on the description.
            return replace(description, error=f"{type(error).__name__}: {error}")


def generate_dataset(spec: CompiledDataset, row_count: int | None, sample: int) -> LoadedDataset:
    table = spec.sample_table(row_count, sample, jobs=1)
    return LoadedDataset(table, create_design_matrix(table), spec, sample)


def add_spec_posterior(
    matrix: DesignMatrix, table: Table, spec: CompiledDataset, sample_size: int, scores_all_rows: bool = False
) -> DesignMatrix:
    """Return `matrix` with the posterior of `table`, whose rows come from samples of `sample_size` rows."""

    def load_spec() -> CompiledDataset | None:
        truth = get_truth(spec, sample_size)
        return (
            None if truth.bayes_error is None or truth.is_lower_bound else set_drift_span(spec, sample_size)
        )

    return replace(matrix, posterior=TruePosterior(table, matrix.classes, load_spec, scores_all_rows))


def _add_file_posterior(matrix: DesignMatrix, table: Table, path: Path) -> DesignMatrix:
    return replace(
        matrix, posterior=TruePosterior(table, matrix.classes, partial(_load_manifest_spec, path, matrix))
    )


def _load_manifest_spec(path: Path, matrix: DesignMatrix) -> CompiledDataset | None:
    """Return the spec of a built, unchanged file, if `matrix` is its problem and its Bayes error is known."""
    truth = read_manifest_truth(path, matrix)
    if not truth or truth.get("bayes_error") is None or truth.get("is_lower_bound"):
        return None
    manifest = read_manifest(path)
    assert manifest
    if any((manifest.labels[entry.name] is None) != (entry.labels is None) for entry in matrix.inputs):
        return None
    try:
        spec = load_expanded(manifest.expanded)
    except DatagenError:
        return None  # For example, it uses a plugin that is not installed. The other scores need no spec.
    row_count = manifest.shard.whole_rows if manifest.shard else manifest.rows
    return set_drift_span(spec.variants.get(manifest.variant or "", spec), row_count)


def read_manifest_truth(path: Path, matrix: DesignMatrix) -> Mapping[str, Any] | None:
    """Return the truth of a built, unchanged file, if `matrix` has the manifest's target and inputs."""
    manifest = read_manifest(path)
    if not manifest or matrix.target is None or not is_unchanged(path, manifest.sha256):
        return None
    is_same_problem = (
        manifest.target == matrix.target.name
        and set(manifest.labels) == {attribute.name for attribute in (*matrix.inputs, matrix.target)}
        and (manifest.labels[matrix.target.name] is not None) == (matrix.task == CLASSIFICATION)
    )
    return manifest.truth if is_same_problem and manifest.truth else None
