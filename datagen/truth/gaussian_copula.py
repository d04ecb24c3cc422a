"""Marginalises jointly normal `latent` scores in closed form, where grid quadrature is infeasible.

A continuous value determines its score. A tied or nominal value only bounds it, so inference conditions on
the score itself, and the Bayes error is a lower bound.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from datagen.attgens.element import LatentGenerator, create_latent_generator
from datagen.attgens.families.continuous import Normal
from datagen.attgens.families.truncation import MAX_UNIFORM
from datagen.attgens.generator import AttributeGenerator, DeterministicGenerator
from datagen.attgens.graph import Attribute
from datagen.attgens.nominal import Categorical
from datagen.attgens.numeric_generator import NumericGenerator
from datagen.attgens.probabilities import RowProbabilities
from datagen.attgens.rows import ArrayKey, RowBatch, RowError, evaluate_row_value
from datagen.engine.model import DatasetModel
from datagen.streams import MIN_UNIFORM, RandomStream
from datagen.table import Array
from datagen.truth.factor_graph import FactorGraph, build_factor_graph
from datagen.truth.posterior import LOG_WIDTH

_PROBE_COUNT = 256
_PROBE_RADIUS = 5.0
_LINEARITY_TOLERANCE = 1e-6
_MIN_VARIANCE = 1e-9


@dataclass(frozen=True)
class MultivariateNormal:
    mean: Array
    covariance: Array


@dataclass(frozen=True)
class LatentScores:
    members: Mapping[str, LatentGenerator]
    sources: tuple[str, ...]
    """The hidden attributes that the scores are computed from. No other attribute depends on them."""
    distributions: tuple[MultivariateNormal, ...]
    """The joint distribution of the scores: one in total, or one per class."""

    def evaluate_scores(self, rows: RowBatch) -> Array:
        return _evaluate_scores(self.members, rows)


def _evaluate_scores(members: Mapping[str, LatentGenerator], rows: RowBatch) -> Array:
    return np.array(
        [np.broadcast_to(evaluate_row_value(member.score, rows), rows.size) for member in members.values()]
    )


def find_latent_scores(factor_graph: FactorGraph, target: Attribute) -> LatentScores | None:
    """Return the distribution of the scores that affect the clean `target`, if they are jointly normal."""
    involved = {factor.attribute.name: factor.attribute for factor in factor_graph.factors} | {
        target.name: target
    }
    members = {
        name: attribute.generator
        for name, attribute in involved.items()
        if isinstance(attribute.generator, LatentGenerator)
    }
    score_parents = {parent for member in members.values() for parent in member.score_parents}
    sources = {
        attribute.name: attribute
        for attribute in factor_graph.get_unobserved_ancestors(score_parents)
        if attribute.name != target.name
    }
    if not sources or not all(source.is_hidden and source.labels is None for source in sources.values()):
        return None
    for attribute in (*involved.values(), *factor_graph.unobserved.values()):
        parents = members[attribute.name].marginal_parents if attribute.name in members else attribute.parents
        if (attribute.name not in sources and sources.keys() & parents) or (
            attribute.name in members and attribute.is_hidden
        ):
            return None
    external_parents = score_parents.union(*(source.parents for source in sources.values())) - sources.keys()
    is_class_conditional = external_parents == {target.name} and target.labels and target.name not in members
    uses_row = any(
        attribute.uses_row for attribute in (*sources.values(), *(involved[name] for name in members))
    )
    if uses_row or (external_parents and not is_class_conditional):
        return None
    class_conditions: list[dict[ArrayKey, int]] = [
        {target.name: code} for code in range(len(target.labels or ()))
    ]
    distributions = [
        _estimate_joint_normal(sources, members, condition)
        for condition in (class_conditions if external_parents else [{}])
    ]
    return (
        LatentScores(members, tuple(sources), tuple(filter(None, distributions)))
        if all(distributions)
        else None
    )


def _estimate_joint_normal(
    sources: Mapping[str, Attribute],
    members: Mapping[str, LatentGenerator],
    condition: Mapping[ArrayKey, int],
) -> MultivariateNormal | None:
    """Estimate the loadings by perturbing each source, then test linearity at random points."""
    stochastic_names = [name for name, source in sources.items() if not source.generator.is_deterministic]
    probes = _PROBE_RADIUS * (
        2 * RandomStream("probes").draw_uniforms(len(stochastic_names), _PROBE_COUNT) - 1
    )
    shocks = np.hstack([np.zeros((len(stochastic_names), 1)), np.eye(len(stochastic_names)), probes])
    point_count = shocks.shape[1]
    rows = RowBatch(point_count, lambda slot: np.full(point_count, condition.get(slot, 0), np.int16))
    uniforms = dict(zip(stochastic_names, scipy.special.ndtr(shocks), strict=True))
    try:
        with np.errstate(all="ignore"):
            for name, source in sources.items():
                rows.arrays[name] = source.generator.quantile(uniforms.get(name, shocks[0]), rows)
            scores = _evaluate_scores(members, rows)
    except RowError:
        return None
    mean = scores[:, :1]
    loadings = scores[:, 1 : len(stochastic_names) + 1] - mean
    if not (abs(mean + loadings @ shocks - scores) < _LINEARITY_TOLERANCE).all():
        return None
    covariance = loadings @ loadings.T
    return (
        MultivariateNormal(mean[:, 0], covariance)
        if np.linalg.eigvalsh(covariance)[0] > _MIN_VARIANCE
        else None
    )


_CONDITIONAL_MEAN: ArrayKey = ("expected score",)
_NEGLIGIBLE_WEIGHT = 1e-5


@dataclass(frozen=True)
class MarginalizedGraph:
    factor_graph: FactorGraph
    tied_names: tuple[str, ...]
    """The attributes whose scores are conditioned on, although their values do not determine them."""


def marginalize_latent_normals(
    model: DatasetModel, factor_graph: FactorGraph, validation_rows: RowBatch
) -> MarginalizedGraph | None:
    """Return `factor_graph` without its latent normals, or None if the scores are not jointly normal."""
    target = model.outputs[-1].clean
    if (scores := find_latent_scores(factor_graph, target)) is None:
        return None
    graph = {name: attribute for name, attribute in model.graph.items() if name not in scores.sources}
    for name, member in scores.members.items():
        graph[name] = replace(graph[name], generator=member.marginal, parents=member.marginal_parents)
    # The auxiliary attribute that replaces all sources reuses the first one's name and location.
    auxiliary = model.graph[scores.sources[0]]
    other_members = {name: member for name, member in scores.members.items() if name != target.name}
    if target.name not in scores.members:
        updated_attributes, augment_rows, evidence = _add_density_factor(scores, target, auxiliary)
        graph |= updated_attributes
    elif any(factor_graph.unobserved.keys() & member.marginal_parents for member in other_members.values()):
        return None
    else:
        updated_attributes, augment_rows, evidence = _condition_target_score(scores, target, auxiliary)
        graph = {auxiliary.name: auxiliary} | graph | updated_attributes
    output = model.outputs[-1]
    output = replace(output, clean=graph[target.name], noisy=graph[output.noisy.name])
    model = replace(model, graph=graph, outputs=(*model.outputs[:-1], output))
    marginalized = build_factor_graph(model, () if target.name in scores.members else [auxiliary.name])
    with np.errstate(all="ignore"):
        tied_names = tuple(
            name
            for name in evidence
            if _compute_point_mass(other_members[name].marginal, validation_rows[name], validation_rows).any()
        )
    return MarginalizedGraph(replace(marginalized, augment_rows=augment_rows), tied_names)


class _GraphUpdate(NamedTuple):
    attributes: dict[str, Attribute]
    """The attributes to add to the graph, or to replace in it."""
    augment: Callable[[RowBatch], RowBatch]
    """Adds the auxiliary values that those attributes read."""
    evidence: list[str]
    """The members whose scores the posterior depends on."""


def _condition_target_score(scores: LatentScores, target: Attribute, auxiliary: Attribute) -> _GraphUpdate:
    """Replace the target's score with its conditional normal, given the other members' scores."""
    (normal,) = scores.distributions
    member, target_index = scores.members[target.name], list(scores.members).index(target.name)
    precision = np.linalg.inv(normal.covariance)[target_index]
    weights, conditional_std = -precision / precision[target_index], precision[target_index] ** -0.5
    weights[target_index] = 0
    # Rounded loadings leave a small non-zero weight on conditionally independent scores.
    weights[abs(weights) < _NEGLIGIBLE_WEIGHT] = 0
    evidence = [name for name, weight in zip(scores.members, weights, strict=True) if weight]

    def augment_rows(rows: RowBatch) -> RowBatch:
        values = scores.evaluate_scores(rows)
        conditional_mean = normal.mean[target_index] + _compute_weighted_sum(
            weights, values - normal.mean[:, None]
        )
        return rows.with_values(
            {
                _CONDITIONAL_MEAN: conditional_mean,
                auxiliary.name: (values[target_index] - conditional_mean) / conditional_std,
            }
        )

    def compute_probabilities(rows: RowBatch) -> Array:
        thresholds = scipy.special.ndtri(
            np.cumsum(member.marginal.compute_label_probabilities(rows)[:-1], axis=0).clip(0, 1)
        )
        cumulative = scipy.special.ndtr((thresholds - rows[_CONDITIONAL_MEAN]) / conditional_std)
        return np.asarray(np.diff(cumulative, axis=0, prepend=0, append=1))

    parents = (*member.marginal_parents, *evidence)
    if target.labels:
        conditional_target = replace(
            target,
            generator=Categorical(RowProbabilities(compute_probabilities), target.labels),
            parents=parents,
        )
        return _GraphUpdate({target.name: conditional_target}, augment_rows, evidence)
    generator = create_latent_generator(
        member.marginal, lambda rows: rows[_CONDITIONAL_MEAN] + conditional_std * rows[auxiliary.name]
    )
    standard_normal = NumericGenerator(Normal, (0.0, 1.0), auxiliary.node.location)
    updated_attributes = {
        auxiliary.name: replace(auxiliary, generator=standard_normal, parents=()),
        target.name: replace(target, generator=generator, parents=(*parents, auxiliary.name)),
    }
    return _GraphUpdate(updated_attributes, augment_rows, evidence)


def _add_density_factor(scores: LatentScores, target: Attribute, auxiliary: Attribute) -> _GraphUpdate:
    """Treat the members as independent, and add a factor for their copula density."""

    def augment_rows(rows: RowBatch) -> RowBatch:
        offsets: dict[ArrayKey, Array] = {}
        for (name, member), score in zip(scores.members.items(), scores.evaluate_scores(rows), strict=True):
            mass_above = member.marginal.cdf(rows[name], rows) - scipy.special.ndtr(score)
            mass = _compute_point_mass(member.marginal, rows[name], rows)
            offsets["depth", name] = np.where(mass > 0, mass_above / mass, 0).clip(0, 1)
        return rows.with_values(offsets)

    parents = [name for key, member in scores.members.items() for name in (key, *member.marginal_parents)]
    parents += [target.name] * (len(scores.distributions) > 1)
    whitening_matrices = [
        np.linalg.inv(np.linalg.cholesky(distribution.covariance)) for distribution in scores.distributions
    ]
    density = _DensityFactor(partial(_compute_log_density, scores, whitening_matrices, target.name))
    factor = replace(auxiliary, generator=density, parents=tuple(dict.fromkeys(parents)))
    return _GraphUpdate({auxiliary.name: factor}, augment_rows, list(scores.members))


@dataclass(frozen=True, eq=False)
class _DensityFactor(DeterministicGenerator):
    """A factor that is not an attribute: `compute` returns its log density."""

    is_deterministic = False

    def log_probability(self, x: Array, rows: RowBatch, log_width: float = 0.0) -> Array:
        return self.compute(rows)


def _compute_log_density(
    scores: LatentScores, whitening_matrices: list[Array], target: str, rows: RowBatch
) -> Array:
    values = _compute_implied_scores(scores.members, rows)
    log_density = _compute_weighted_sum(np.full(len(values), 0.5), values**2)
    codes = rows[target] if len(whitening_matrices) > 1 else np.zeros(rows.size, np.int8)
    for code, indices in rows.group_by_code(codes, len(whitening_matrices)):
        centred = values[:, indices] - scores.distributions[code].mean[:, None]
        squares = (_compute_weighted_sum(weights, centred) ** 2 for weights in whitening_matrices[code])
        log_density[indices] += np.log(whitening_matrices[code].diagonal()).sum() - sum(squares) / 2
    return log_density


def _compute_implied_scores(members: Mapping[str, LatentGenerator], rows: RowBatch) -> Array:
    """Return the scores that yield the members' values, at the observed offset within each point mass."""
    cdf_values = [
        member.marginal.cdf(rows[name], rows)
        - rows["depth", name] * _compute_point_mass(member.marginal, rows[name], rows)
        for name, member in members.items()
    ]
    return np.asarray(scipy.special.ndtri(np.clip(cdf_values, MIN_UNIFORM, MAX_UNIFORM)))


def _compute_point_mass(marginal: AttributeGenerator, values: Array, rows: RowBatch) -> Array:
    return np.asarray(np.exp(marginal.log_probability(values, rows, LOG_WIDTH)))


def _compute_weighted_sum(weights: Array, vectors: Array) -> Array:
    """Return `weights @ vectors`, summed in an order that is independent of the row count."""
    return sum(
        (weights[index] * vectors[index] for index in np.flatnonzero(abs(weights) > 1e-12)),
        np.zeros(vectors.shape[1]),
    )
