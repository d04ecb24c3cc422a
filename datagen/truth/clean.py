"""The posterior and the statistics given the clean values and `row`, by the exact methods."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from datagen.attgens.graph import collect_ancestors
from datagen.attgens.rows import RowBatch, RowError
from datagen.engine.dataset import CompiledDataset
from datagen.engine.model import DatasetModel
from datagen.models.pilot import Pilot
from datagen.table import Array
from datagen.truth.factor_graph import FactorGraph, build_factor_graph
from datagen.truth.inference import Inference, enumerate_states, is_calibrated, iter_inference_methods
from datagen.truth.posterior import MAX_STATES
from datagen.truth.risks import compute_risks
from datagen.truth.sampling_plan import SOURCE_TAG

TARGET_STANDARD_ERROR = 0.001
_MAX_ROWS = 2**19
_VALIDATION_ROW_COUNT = 512
_MIN_LABELLED_ROW_COUNT = 50
_COST_BUDGET = 2**25


@dataclass(frozen=True)
class CleanTruth:
    """The Bayes risk given the clean values. It is None if it cannot be derived; see `reason`."""

    risk: float | None = None
    standard_error: float = 0.0
    reason: str | None = None
    inference: Inference | None = None
    estimates: Array = field(default_factory=lambda: np.empty((0, 0)))
    """The posterior of the rows that `risk` averages over."""
    weights: Array = field(default_factory=lambda: np.empty(0))
    is_enumerated: bool = False
    """The rows are all possible ones, and not the first rows of the pilot."""
    uninformative: frozenset[str] = frozenset()
    """The attributes whose likelihood is the same for every value of the target."""
    can_sample: bool = True
    """The pilot has enough labelled rows, and every expression is valid in it."""


def create_labelled_pilot(model: DatasetModel, seed: int, row_count: int) -> Pilot:
    """Return the pilot of the rows that have a target. `row` spans `row_count` rows."""
    pilot = Pilot(model.graph, seed, (0, row_count), model.tolerance)
    masks = [mask.name for mask in model.outputs[-1].masks]
    return pilot.filter_rows(partial(_is_labelled, masks), masks) if masks else pilot


def get_factor_graph(model: DatasetModel) -> FactorGraph:
    """Return the cached factor graph of `model`, with no hidden attribute conditioned on."""
    if FactorGraph not in model.cache:
        model.cache[FactorGraph] = build_factor_graph(model)
    factor_graph: FactorGraph = model.cache[FactorGraph]
    return factor_graph


def get_clean_truth(model: DatasetModel, seed: int, row_count: int) -> CleanTruth:
    """Return the cached clean truth of the rows that have a target. `row` spans `row_count` rows."""
    key = (CleanTruth, seed, row_count)
    if key not in model.cache:
        try:
            model.cache[key] = _compute_clean_truth(model, create_labelled_pilot(model, seed, row_count))
        except RowError as error:
            model.cache[key] = CleanTruth(reason=describe_row_error(error), can_sample=False)
    truth: CleanTruth = model.cache[key]
    return truth


def describe_row_error(error: RowError) -> str:
    return f"an expression fails for values that the model can take: {error.diagnostics[0].message}"


def get_clean_inference(dataset: CompiledDataset) -> Inference | None:
    """Return the cached method for the clean posterior. Only a grid needs the statistics to validate it."""
    model, key = dataset.model, (Inference, dataset.seed, dataset.rows)
    if key not in model.cache:
        model.cache[key] = (
            _find_closed_form(model, create_labelled_pilot(model, dataset.seed, dataset.rows))
            or get_clean_truth(model, dataset.seed, dataset.rows).inference
        )
    inference: Inference | None = model.cache[key]
    return inference


def _find_closed_form(model: DatasetModel, pilot: Pilot) -> Inference | None:
    """Return the first inference method, if it uses no grid and is finite on the validation rows."""
    if model.outputs[-1].clean.node.tag == SOURCE_TAG:
        return None
    try:
        if (rows := _sample_validation_rows(model, pilot)) is None:
            return None
        inference = next(iter_inference_methods(model, get_factor_graph(model), rows), None)
        if inference is None or inference.posterior.factor_graph.continuous:
            return None
        return inference if np.isfinite(inference.posterior(rows)).all() else None
    except RowError:
        return None


def get_required_names(model: DatasetModel) -> list[str]:
    """Return the attributes that a row needs for any inference method."""
    factor_graph = get_factor_graph(model)
    return [
        *(mask.name for mask in model.outputs[-1].masks),
        *factor_graph.get_evidence(),
        *factor_graph.unobserved.keys() & {factor_graph.target.name, *factor_graph.variables},
    ]


def _sample_validation_rows(model: DatasetModel, pilot: Pilot) -> RowBatch | None:
    names = get_required_names(model)
    rows = (
        next(pilot.iter_chunks(names))
        if pilot.conditions
        else pilot.sample_head(names, _VALIDATION_ROW_COUNT)
    )
    if rows.size < _MIN_LABELLED_ROW_COUNT:
        return None
    return rows.select(np.arange(min(rows.size, _VALIDATION_ROW_COUNT)))


def _compute_clean_truth(model: DatasetModel, pilot: Pilot) -> CleanTruth:
    if model.outputs[-1].clean.node.tag == SOURCE_TAG:
        return CleanTruth(reason="the target comes from a file", can_sample=False)
    if (validation_rows := _sample_validation_rows(model, pilot)) is None:
        return CleanTruth(reason="nearly every label is missing", can_sample=False)
    factor_graph = get_factor_graph(model)
    for inference in iter_inference_methods(model, factor_graph, validation_rows):
        if truth := _compute_statistics(model, inference, pilot):
            is_original_graph = inference.posterior.factor_graph is factor_graph
            return replace(
                truth, uninformative=frozenset(inference.posterior.uninformative if is_original_graph else ())
            )
    return CleanTruth(
        reason="the target cannot be integrated out: a written attribute is an exact or very sharp function "
        f"of it, or its tails are too heavy, or it takes more than {MAX_STATES:,} states"
    )


def _compute_statistics(model: DatasetModel, inference: Inference, pilot: Pilot) -> CleanTruth | None:
    """Return the statistics under `inference`, or None if its posterior fails validation."""
    posterior, required_names = inference.posterior, get_required_names(model)
    labels = posterior.factor_graph.target.labels
    uses_row = any(attribute.uses_row for attribute in collect_ancestors(model.graph, required_names))
    enumeration = (
        None if uses_row else _enumerate_labelled_states(model, sorted(posterior.factor_graph.get_evidence()))
    )
    is_approximate = bool(posterior.factor_graph.continuous and labels)
    if enumeration and enumeration[0].size * posterior.cost < _COST_BUDGET and not is_approximate:
        estimates, weights, standard_error = posterior(enumeration[0]), enumeration[1], 0.0
    else:
        enumeration = None
        if posterior.factor_graph is get_factor_graph(model) and not posterior.factor_graph.continuous:
            # Sampling the target would evaluate its concept a second time.
            required_names = sorted(posterior.factor_graph.get_evidence())
        min_rows = pilot.default_size if posterior.cost < 200 else pilot.chunk_size
        batches: list[Array] = []
        # A variance estimate has an unbounded standard error, so a fixed cost budget limits its rows.
        max_rows = (
            max(pilot.scale_row_count(_MAX_ROWS), min_rows)
            if labels
            else min(max(_COST_BUDGET // posterior.cost, min_rows), 2 * pilot.default_size)
        )
        for chunk in pilot.resize(max_rows).iter_chunks(required_names):
            batches.append(posterior(chunk))
            if len(batches) * pilot.chunk_size >= min_rows:
                estimates = np.hstack(batches)
                with np.errstate(all="ignore"):
                    risks = compute_risks(estimates, bool(labels))
                    standard_error = float(risks.std()) / math.sqrt(estimates.shape[1])
                    scale = 1 if labels else estimates[0].var() + estimates[1].mean()
                if not standard_error > TARGET_STANDARD_ERROR * pilot.tolerance_ratio * scale:
                    break
        weights = np.full(estimates.shape[1], 1 / estimates.shape[1])
        evaluated_pilot = pilot.resize(len(batches) * pilot.chunk_size)
        if is_approximate and not is_calibrated(
            estimates, evaluated_pilot.sample_column(posterior.factor_graph.target.name)
        ):
            return None
    if labels is None and np.isposinf(estimates[1]).any():
        return CleanTruth(reason="the target's noise has no finite variance", inference=inference)
    if not np.isfinite(estimates).all():
        return None
    risk = float(compute_risks(estimates, bool(labels)) @ weights)
    standard_error = standard_error if standard_error > 1e-12 * risk else 0.0
    return CleanTruth(risk, standard_error, None, inference, estimates, weights, enumeration is not None)


def compute_class_probabilities(model: DatasetModel, pilot: Pilot, truth: CleanTruth) -> Array:
    """Return the class probabilities: by enumeration if feasible, else from `truth`, else by counting."""
    target = model.outputs[-1].noisy
    label_count = len(target.labels or ())
    if enumeration := _enumerate_labelled_states(model, [target.name]):
        return np.bincount(enumeration[0][target.name], enumeration[1], label_count)
    if truth.risk is not None:
        return np.asarray(truth.estimates @ truth.weights)
    codes = pilot.resize(pilot.scale_row_count(_MAX_ROWS)).sample_column(target.name)
    return np.bincount(codes, minlength=label_count) / len(codes)


def _is_labelled(masks: list[str], rows: RowBatch) -> Array:
    return np.asarray(sum((rows[mask] for mask in masks), np.zeros(rows.size)) == 0)


def _enumerate_labelled_states(model: DatasetModel, names: list[str]) -> tuple[RowBatch, Array] | None:
    masks = [mask.name for mask in model.outputs[-1].masks]
    if not (enumeration := enumerate_states(model, [*names, *masks])):
        return None
    rows, weights = enumeration
    labelled_indices = np.flatnonzero(_is_labelled(masks, rows))
    return rows.select(labelled_indices), weights[labelled_indices] / weights[labelled_indices].sum()
