"""The target's posterior given the written cells: exact where they determine the clean one, else sampled."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from datagen.attgens.graph import Block
from datagen.attgens.rows import ROW, ArrayKey, RowBatch, RowError
from datagen.engine.dataset import CompiledDataset
from datagen.engine.model import DatasetModel
from datagen.errors import format_list
from datagen.models.pilot import DEFAULT_TOLERANCE
from datagen.table import Array
from datagen.truth.clean import get_clean_inference, get_factor_graph
from datagen.truth.factor_graph import find_informative_attributes
from datagen.truth.importance_sampling import (
    WrittenRows,
    compute_max_particle_count,
    estimate_posterior,
    find_missing_cells,
    mix_seeds,
)
from datagen.truth.inference import Inference
from datagen.truth.sampling_plan import SamplingPlan, create_sampling_plan

DEFAULT_PARTICLE_COUNT = 256
# Enough for a finite log loss, and too little to affect a divergence from the posterior.
_SMOOTHING = 1e-4
_RETRY_FACTOR = 16
_MAX_PATTERN_FACTOR, _PATTERN_BUDGET = 256, 1024


def describe_unwritten_evidence(model: DatasetModel) -> str | None:
    """Return the values that the clean posterior reads and the file lacks, apart from hidden attributes."""
    key = "unwritten evidence"
    if key not in model.cache:
        factor_graph = get_factor_graph(model)
        names = find_informative_attributes(model, factor_graph, ())
        corrupted = [
            output.name
            for output in model.outputs[:-1]
            if (output.is_corrupted and output.name in names)
            or (len(output.masks) > 1 and any(mask.name in names for mask in output.masks))
        ]
        attributes = [factor.attribute for factor in factor_graph.factors] + [factor_graph.target]
        attributes += factor_graph.get_unobserved_ancestors(
            [parent for attribute in attributes for parent in attribute.parents]
        )
        attributes += [model.graph[name] for name in names if model.graph[name].is_hidden]
        descriptions = [f"the clean values of {format_list(corrupted)}"] if corrupted else []
        descriptions += ["row"] * any(attribute.uses_row for attribute in attributes)
        model.cache[key] = " and ".join(descriptions) or None
    description: str | None = model.cache[key]
    return description


def get_exact_inference(dataset: CompiledDataset) -> Inference | None:
    """Return the clean inference method if it reads only written cells, so that no sampling is needed."""
    if describe_unwritten_evidence(dataset.model):
        return None
    inference = get_clean_inference(dataset)
    return inference if inference and not inference.conditioned_on else None


def get_sampling_plan(model: DatasetModel, row_span: int, is_general: bool = False) -> SamplingPlan:
    """Return the cached plan for generated rows; with `is_general`, for rows that may lack any cell."""
    uses_row = any(attribute.uses_row for attribute in model.graph.values())
    key = (SamplingPlan, row_span if uses_row else 0, is_general)
    if key not in model.cache:
        complete_names = [output.name for output in model.outputs if not (is_general or output.masks)]
        with np.errstate(all="ignore"):
            model.cache[key] = create_sampling_plan(model, row_span, complete_names)
    plan: SamplingPlan = model.cache[key]
    return plan


def compute_block_posterior(
    dataset: CompiledDataset, block: Block, particle_count: int | None = None
) -> Array:
    """Return `compute_written_posterior` of the rows of `block`, a block of `dataset`."""
    if inference := get_exact_inference(dataset):
        return inference.posterior(block)
    cells = {output.name: output.create_column(block).values for output in dataset.model.outputs}
    return compute_written_posterior(
        dataset, cells, block.size, particle_count=particle_count, row_span=block.sample_size
    )


def compute_written_posterior(
    dataset: CompiledDataset,
    cells: Mapping[str, Array],
    row_count: int,
    *,
    absent: Mapping[str, Array] | None = None,
    particle_count: int | None = None,
    seeds: Array | None = None,
    row_span: int | None = None,
) -> Array:
    """Return the posterior of the written target of any rows. A row's result is independent of the others.

    Parameters
    ----------
    dataset : CompiledDataset
        It must have a target.
    cells : mapping of column name to array
        Numbers with NaN, or label codes with `MISSING_CODE`. A column that is not here is marginalised.
        Of the target's column only the missingness is read; without it, the rows count as labelled.
    row_count : int
        The length of the arrays.
    absent : mapping of column name to boolean array, optional
        The cells that are marginalised without their missingness being evidence.
    particle_count : int, optional
        The completions of each row. Default: 256 at the default tolerance.
    seeds : array of uint64, optional
        Rows with equal seeds use common random numbers. Default: a hash of each row's cells.
    row_span : int, optional
        `row` is uniform over this many rows. Default: the dataset's.

    Returns
    -------
    ndarray
        Classes x rows; for a numeric target, the means and the variances. NaN if it cannot be derived.
    """
    model = dataset.model
    target, absent = model.outputs[-1].noisy, absent or {}
    posterior = np.full((len(target.labels or ("mean", "variance")), row_count), np.nan)
    if not row_count or not (target.labels or get_clean_inference(dataset)):
        return posterior
    rows = WrittenRows(cells, np.zeros(row_count, np.uint64) if seeds is None else seeds, absent)
    is_complete, has_evidence = _find_complete_rows(model, rows)
    inference = get_exact_inference(dataset)
    particle_count = particle_count or round(DEFAULT_PARTICLE_COUNT * DEFAULT_TOLERANCE / model.tolerance)
    try:
        if inference and not inference.reads_scores and len(indices := np.flatnonzero(has_evidence)):
            posterior[:, indices] = inference.posterior(_create_batch(model, rows.select(indices)))
        # The exact posterior of a row that the model cannot generate is NaN too.
        is_pending = np.isnan(posterior).all(axis=0)
        for is_general in (False, True):
            if len(indices := np.flatnonzero(is_pending & (is_complete != is_general))):
                plan = get_sampling_plan(model, row_span or dataset.rows, is_general)
                if not plan.failure_reason:
                    sample = _sample_with_hashed_seeds if seeds is None else _sample_posterior
                    posterior[:, indices] = sample(plan, rows.select(indices), particle_count)
    except RowError:
        posterior[:] = np.nan
    return posterior


def _find_complete_rows(model: DatasetModel, rows: WrittenRows) -> tuple[Array, Array]:
    """Return the rows that have every cell that is never missing, and those with all the clean evidence."""
    is_complete, has_evidence = np.ones((2, len(rows.seeds)), bool)
    evidence = {
        model.graph[name].display_name
        for name in find_informative_attributes(model, get_factor_graph(model), ())
    }
    for output in model.outputs[:-1]:
        is_unknown = rows.absent.get(output.name, np.False_) | (output.name not in rows.cells)
        if not output.masks:
            is_unknown = is_unknown | find_missing_cells(rows.cells.get(output.name, np.zeros(1)))
            is_complete &= ~is_unknown
        if output.name in evidence:
            has_evidence &= ~is_unknown
    return is_complete, has_evidence


def _sample_posterior(plan: SamplingPlan, rows: WrittenRows, particle_count: int) -> Array:
    """Return the sampled posterior; NaN in the rows whose cells no particle explains, even after a retry."""
    estimate = estimate_posterior(plan, rows, particle_count, _SMOOTHING)
    posterior = np.where(estimate.is_unresolved, np.nan, estimate.values)
    retry_count = min(_RETRY_FACTOR * particle_count, compute_max_particle_count(plan))
    indices = np.flatnonzero(estimate.is_unresolved & ~estimate.is_unreachable)
    if len(indices) and retry_count > particle_count:
        retry = estimate_posterior(plan, rows.select(indices), retry_count, _SMOOTHING)
        posterior[:, indices] = np.where(retry.is_unresolved, np.nan, retry.values)
    return posterior


def _sample_with_hashed_seeds(plan: SamplingPlan, rows: WrittenRows, particle_count: int) -> Array:
    """Return `_sample_posterior`, with each row seeded by its cells.

    Equal rows share their sampling error, which then does not average out. A row without a number is
    therefore evaluated once, with more particles the fewer such rows are possible.
    """
    seeds, has_number, pattern_count = (
        np.zeros(len(rows.seeds), np.uint64),
        np.zeros(len(rows.seeds), bool),
        1,
    )
    for output in plan.outputs:
        is_target, values = output.name == plan.query.display_name, rows.cells.get(output.name)
        if output.clean.labels and not is_target:
            pattern_count *= len(output.clean.labels) + bool(output.masks)
        if values is None:
            continue
        is_present, is_missing = ~rows.absent.get(output.name, np.False_), find_missing_cells(values)
        if output.masks:
            seeds += (is_present & is_missing) * mix_seeds(np.zeros(1, np.uint64), output.name, "missing")
        if not is_target:
            # Single precision, so that a difference in the last digits does not change the random numbers.
            with np.errstate(over="ignore"):
                bits = (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)
            seeds += (is_present & ~is_missing) * mix_seeds(bits, output.name)
            has_number |= is_present & ~is_missing & (output.clean.labels is None)
    rows = replace(rows, seeds=seeds)
    posterior = np.empty((len(plan.query.labels or ("mean", "variance")), len(seeds)))
    posterior[:, has_number] = _sample_posterior(
        plan, rows.select(np.flatnonzero(has_number)), particle_count
    )
    indices = np.flatnonzero(~has_number)
    _, first_indices, inverse = np.unique(seeds[indices], return_index=True, return_inverse=True)
    factor = min(_PATTERN_BUDGET // pattern_count, _MAX_PATTERN_FACTOR)
    pattern_particle_count = max(
        min(factor * particle_count, compute_max_particle_count(plan)), particle_count
    )
    patterns = rows.select(indices[first_indices])
    posterior[:, indices] = _sample_posterior(plan, patterns, pattern_particle_count)[:, inverse]
    return posterior


def _create_batch(model: DatasetModel, rows: WrittenRows) -> RowBatch:
    """Return a batch of the cells of `rows`, their missingness, and the attributes that they determine."""
    size = len(rows.seeds)

    def fetch(key: ArrayKey) -> Array:
        if key == ROW:
            return np.zeros(size)
        attribute = model.graph[str(key)]
        values = rows.cells.get(attribute.display_name, np.zeros(size))
        if attribute.name != attribute.display_name:
            return find_missing_cells(values).astype(np.int8)
        return attribute.generator.draw(RowBatch(size, fetch)) if attribute.is_hidden else values

    return RowBatch(size, fetch)
