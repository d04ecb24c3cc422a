"""Selects the inference method: marginalise hidden attributes if feasible, else condition on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from datagen.attgens.graph import Attribute, collect_ancestors
from datagen.attgens.rows import RowBatch, create_dummy_rows
from datagen.engine.model import DatasetModel
from datagen.errors import format_list
from datagen.table import Array
from datagen.truth.factor_graph import FactorGraph, build_factor_graph
from datagen.truth.gaussian_copula import marginalize_latent_normals
from datagen.truth.posterior import Posterior

# Successive grids are not nested, so a shared discretisation error cannot fake convergence.
_GRID_SIZES = (12, 18, 28, 42, 64, 96, 144, 216, 324, 486, 730, 1094, 1640, 2460, 3690)
_ABSOLUTE_TOLERANCE = 0.003
_RELATIVE_TOLERANCE = 0.08
_MAX_ENUMERATED_STATES = 2**16


@dataclass(frozen=True)
class Inference:
    posterior: Posterior
    conditioned_on: str | None = None
    """Describes the unobserved values that the posterior is conditioned on."""
    reads_scores: bool = False
    """The posterior reads latent scores from the sampled hidden attributes, so it needs generated rows."""


def iter_inference_methods(
    model: DatasetModel, factor_graph: FactorGraph, validation_rows: RowBatch
) -> Iterator[Inference]:
    """Yield the methods that succeed on `validation_rows`, in order of increasing conditioning."""
    yield from map(Inference, _iter_converged_posteriors(factor_graph, validation_rows))
    if marginalized := marginalize_latent_normals(model, factor_graph, validation_rows):
        description = f"scores of {format_list(marginalized.tied_names)}" if marginalized.tied_names else None
        yield from (
            Inference(posterior, description, reads_scores=True)
            for posterior in _iter_converged_posteriors(marginalized.factor_graph, validation_rows)
        )
    hidden = [name for name in factor_graph.variables if model.graph[name].is_hidden]
    continuous = [name for name in hidden if name in factor_graph.continuous]
    for conditioned_on in filter(None, dict.fromkeys((tuple(continuous), tuple(hidden)))):
        for posterior in _iter_converged_posteriors(
            build_factor_graph(model, conditioned_on), validation_rows
        ):
            yield Inference(posterior, format_list(conditioned_on))


def _iter_converged_posteriors(factor_graph: FactorGraph, validation_rows: RowBatch) -> Iterator[Posterior]:
    """Yield posteriors on increasingly fine grids, each of which agrees with its two predecessors."""
    if not factor_graph.continuous:
        yield from (posterior for posterior in [Posterior(factor_graph)] if posterior.is_feasible)
        return
    has_dirac_factor = any(
        factor.attribute.generator.is_deterministic
        and factor.attribute.generator.get_atoms() is None
        and not factor.attribute.generator.is_integer
        and set(factor.scope) & set(factor_graph.continuous)
        for factor in factor_graph.factors
    )
    if has_dirac_factor or not Posterior(factor_graph, _GRID_SIZES[2]).is_feasible:
        return
    estimates: list[Array] = []
    for grid_size in _GRID_SIZES:
        if not (posterior := Posterior(factor_graph, grid_size)).is_feasible:
            return
        estimates.append(posterior(validation_rows))
        has_converged = len(estimates) > 2 and all(
            _are_close(factor_graph, estimates[-1], previous) for previous in estimates[-3:-1]
        )
        if has_converged and posterior.covers_likelihoods(validation_rows):
            yield posterior
            del estimates[:-1]


def _are_close(factor_graph: FactorGraph, estimate: Array, previous: Array) -> bool:
    if factor_graph.target.labels is not None:
        differences = abs(estimate - previous).mean(axis=1)
        # Without a test relative to p(1 - p), a rare class or a small error would converge on any grid.
        bernoulli_variances = (estimate * (1 - estimate)).mean(axis=1)
        return bool(
            differences.sum() / 2 <= _ABSOLUTE_TOLERANCE
            and (differences <= _RELATIVE_TOLERANCE * bernoulli_variances + 1e-9).all()
        )
    with np.errstate(all="ignore"):
        std, previous_std = np.sqrt(estimate[1]), np.sqrt(previous[1])
        return bool(
            (abs(estimate[0] - previous[0]) + abs(std - previous_std)).mean()
            <= _ABSOLUTE_TOLERANCE * std.mean()
        )


def is_calibrated(probabilities: Array, codes: Array) -> bool:
    """Return whether the sampled `codes` are consistent with `probabilities`.

    A grid can miss a narrow class region or a sharply peaked likelihood.
    """
    predicted = np.vstack([probabilities, probabilities.max(axis=0)])
    observed = np.vstack(
        [codes == np.arange(len(probabilities))[:, None], codes == probabilities.argmax(axis=0)]
    )
    residuals, variance = (observed - predicted).sum(axis=1), (predicted * (1 - predicted)).sum(axis=1)
    is_possible = (np.take_along_axis(probabilities, codes[None], 0) > 1e-9).all()
    return bool(is_possible and (abs(residuals) <= 4.5 * np.sqrt(abs(variance)) + 2).all())


def enumerate_states(model: DatasetModel, names: Sequence[str]) -> tuple[RowBatch, Array] | None:
    """Return every joint state of `names` and their ancestors, with its probability; None if too many."""
    attributes = collect_ancestors(model.graph, names)
    if any(attribute.uses_row for attribute in attributes):
        return None
    supports = [
        (attribute, None if attribute.generator.is_deterministic else attribute.generator.get_atoms())
        for attribute in attributes
    ]
    if any(atoms is None and not attribute.generator.is_deterministic for attribute, atoms in supports):
        return None
    rows, weights = create_dummy_rows(1), np.ones(1)
    with np.errstate(all="ignore"):
        for attribute, atoms in supports:
            if atoms is None:
                rows.arrays[attribute.name] = attribute.generator.draw(rows)
            elif rows.size * len(atoms) > 4 * _MAX_ENUMERATED_STATES:
                return None
            else:
                rows, weights = _expand_states(rows, weights, attribute, atoms)
    return (rows, weights / weights.sum()) if rows.size <= _MAX_ENUMERATED_STATES else None


def _expand_states(
    rows: RowBatch, weights: Array, attribute: Attribute, atoms: Array
) -> tuple[RowBatch, Array]:
    source_indices = np.repeat(np.arange(rows.size), len(atoms))
    values = np.tile(atoms, rows.size)
    weights = weights[source_indices] * np.exp(
        attribute.generator.log_probability(values, rows.select(source_indices))
    )
    nonzero_indices = np.flatnonzero(weights)
    expanded = create_dummy_rows(len(nonzero_indices))
    expanded.arrays = {name: column[source_indices[nonzero_indices]] for name, column in rows.arrays.items()}
    expanded.arrays[attribute.name] = values[nonzero_indices]
    return expanded, weights[nonzero_indices]
