"""Proposal distributions for one unknown attribute, each close to its posterior given its own evidence.

A proposal transforms uniform numbers, and can be inverted, so that a row's true value can be a particle.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import scipy

from datagen.attgens.element import LatentGenerator
from datagen.attgens.families.truncation import MAX_UNIFORM
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.probabilities import sum_in_order
from datagen.attgens.rows import RowBatch
from datagen.streams import MIN_UNIFORM
from datagen.table import Array
from datagen.truth.particles import LOG_IMPOSSIBLE, ParticleSet, Shape
from datagen.truth.posterior import LOG_WIDTH
from datagen.truth.sampling_plan import Constraint, Step, round_like

_PRIOR_EDGES = np.array([0, *map(NormalDist().cdf, np.linspace(-3.5, 3.5, 11)), 1])
_NOISE_SCORES = np.array([-4.5, -3.5, *np.linspace(-2.75, 2.75, 16), 3.5, 4.5])
_REFINEMENT_QUANTILES = (np.arange(8) + 0.5) / 8
_REFINEMENT_COUNT = 3
_PRIOR_WEIGHT = 0.01
_EDGE_MARGIN = 1e-12


@dataclass(frozen=True)
class TrueValues:
    """The true completion of the rows of a proposal."""

    rows: RowBatch
    values: Array
    states: Array
    """The index of each row's true state."""
    jitter: Array
    """Uniform numbers that select a position within a point mass."""

    def select_state(self, array: Array) -> Array:
        """Return the entries of `array`, which is rows x states, at the true states."""
        return np.asarray(array[np.arange(len(array)), self.states % array.shape[1]])


@dataclass
class Proposal(ABC):
    particles: ParticleSet
    step: Step
    indices: Array
    state_count: int

    is_constant = False
    """All particles get the same value."""

    @property
    def generator(self) -> AttributeGenerator:
        return self.step.attribute.generator

    def create_rows(self, width: int, uses_particles: bool, values: Array | None = None) -> RowBatch:
        """Return the proposal's rows, in which the attribute has `values` if they are given."""
        shape = self.get_shape(width)
        overrides = (
            {} if values is None else {self.step.attribute.name: np.broadcast_to(values, shape).ravel()}
        )
        return self.particles.create_rows(self.indices, shape, uses_particles, overrides)

    def get_shape(self, width: int) -> Shape:
        return len(self.indices), self.state_count, width

    def compute_quantiles(self, uniforms: Array, uses_particles: bool) -> Array:
        width = uniforms.shape[-1]
        flat_uniforms = (
            np.broadcast_to(uniforms, self.get_shape(width)).ravel().clip(MIN_UNIFORM, MAX_UNIFORM)
        )
        values = self.generator.quantile(flat_uniforms, self.create_rows(width, uses_particles))
        return values.reshape(self.get_shape(width))

    def compute_prior_uniforms(self, truth: TrueValues) -> Array:
        """Return the probability integral transform of the true values."""
        mass = np.exp(self.generator.log_probability(truth.values, truth.rows, LOG_WIDTH))
        return np.asarray(self.generator.cdf(truth.values, truth.rows) - truth.jitter * mass)

    def compute_guide_likelihoods(self, values: Array) -> Array:
        """Return the log likelihood of `values`, which are rows x states x any width, under the guides."""
        particles, name = self.particles, self.step.attribute.name
        values = np.broadcast_to(values, self.get_shape(values.shape[-1]))
        total = np.zeros(values.shape)
        for guide in self.step.guides:
            is_usable = particles.find_known_rows(guide.inputs - {name} | {guide.key})[self.indices]
            if is_usable.any():
                selected = values[is_usable]
                shape = (len(selected), *self.get_shape(values.shape[-1])[1:])
                rows = particles.create_rows(self.indices[is_usable], shape, False, {name: selected.ravel()})
                log_likelihood = np.fmin(np.fmax(guide.compute(rows), LOG_IMPOSSIBLE), -LOG_IMPOSSIBLE)
                total[is_usable] += log_likelihood.reshape(shape)
        return total

    @abstractmethod
    def sample(self, uniforms: Array, uses_particles: bool) -> tuple[Array, Array | None]:
        """Return the values at `uniforms` (rows x 1 x width), and log(prior / proposal) unless it is 0."""

    @abstractmethod
    def invert(self, truth: TrueValues) -> Array:
        """Return the uniform number at which each row samples its true value."""


class _PriorProposal(Proposal):
    def sample(self, uniforms: Array, uses_particles: bool) -> tuple[Array, Array | None]:
        return self.compute_quantiles(uniforms, uses_particles), None

    def invert(self, truth: TrueValues) -> Array:
        return self.compute_prior_uniforms(truth)


class _NominalProposal(Proposal):
    """The exact posterior given the parents and the guides."""

    @cached_property
    def _log_likelihoods(self) -> Array:
        """Labels x rows x states."""
        codes = np.arange(len(self.generator.labels or ()))
        return np.moveaxis(self.compute_guide_likelihoods(codes[None, None]), -1, 0)

    def _compute_posterior(self, prior: Array, log_likelihoods: Array) -> tuple[Array, Array]:
        """Return the cumulative probabilities and the log of the normalising constant."""
        log_joint = np.log(prior) + log_likelihoods
        maximum = log_joint.max(axis=0)
        joint = np.exp(log_joint - maximum)
        total = sum_in_order(joint)
        return np.cumsum(joint, axis=0) / total, maximum + np.log(total)

    def sample(self, uniforms: Array, uses_particles: bool) -> tuple[Array, Array | None]:
        has_varying_parents = uses_particles and self.particles.find_varying_rows(self.step.inputs).any()
        width = uniforms.shape[-1] if has_varying_parents else 1
        rows, label_count = self.create_rows(width, uses_particles), len(self._log_likelihoods)
        prior = np.broadcast_to(self.generator.compute_label_probabilities(rows), (label_count, rows.size))
        cumulative, log_total = self._compute_posterior(
            prior.reshape(label_count, *self.get_shape(width)), self._log_likelihoods[..., None]
        )
        codes = np.zeros(self.get_shape(uniforms.shape[-1]), np.intp)
        for edge in cumulative[:-1]:
            codes += uniforms > edge
        if not self.step.guides:
            return codes, None
        return codes, log_total - np.take_along_axis(np.moveaxis(self._log_likelihoods, 0, -1), codes, -1)

    def invert(self, truth: TrueValues) -> Array:
        cumulative, _ = self._compute_posterior(
            self.generator.compute_label_probabilities(truth.rows),
            truth.select_state(np.moveaxis(self._log_likelihoods, 0, -1)).T,
        )
        edges, columns = np.vstack([np.zeros(truth.rows.size), cumulative]), np.arange(truth.rows.size)
        codes = truth.values.astype(np.intp)
        low, high = edges[codes, columns], edges[codes + 1, columns]
        return np.asarray(low + truth.jitter * (high - low))


class _ConjugateProposal(Proposal):
    """The exact posterior of a normal attribute given its parents and its noisy cell."""

    def _compute_posterior(self, mean: Array, variance: Array, cells: Array) -> tuple[Array, Array]:
        assert self.step.noise
        gain = variance / (variance + self.step.noise.std**2)
        return mean + gain * (cells - mean), np.sqrt(gain) * self.step.noise.std

    def sample(self, uniforms: Array, uses_particles: bool) -> tuple[Array, Array | None]:
        assert self.step.noise
        has_varying_parents = uses_particles and self.particles.find_varying_rows(self.step.inputs).any()
        width = uniforms.shape[-1] if has_varying_parents else 1
        rows = self.create_rows(width, uses_particles)
        prior_mean, prior_variance, cells = (
            np.broadcast_to(numbers, rows.size).reshape(self.get_shape(width))
            for numbers in (*self.generator.compute_moments(rows), rows[self.step.noise.key])
        )
        mean, std = self._compute_posterior(prior_mean, prior_variance, cells)
        # The weight includes the cell's likelihood, and so is its marginal density, free of the value.
        variance = prior_variance + self.step.noise.std**2
        log_marginal = LOG_WIDTH - ((cells - prior_mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2
        return mean + std * scipy.special.ndtri(uniforms), log_marginal

    def invert(self, truth: TrueValues) -> Array:
        assert self.step.noise
        prior_mean, prior_variance = map(np.asarray, self.generator.compute_moments(truth.rows))
        mean, std = self._compute_posterior(prior_mean, prior_variance, truth.rows[self.step.noise.key])
        return np.asarray(scipy.special.ndtr((truth.values - mean) / std))


@dataclass(frozen=True)
class _Histogram:
    """A piecewise constant density on (0, 1) for each row and state."""

    edges: Array
    cumulative: Array
    log_integral: Array
    """The log of the integral of the likelihood that it approximates."""

    @classmethod
    def from_likelihoods(cls, edges: Array, log_likelihoods: Array) -> "_Histogram":
        widths = np.diff(edges)
        log_masses = np.logaddexp(log_likelihoods[..., 1:], log_likelihoods[..., :-1]) + np.log(widths / 2)
        maximum = log_masses.max(axis=-1, keepdims=True)
        masses = np.exp(log_masses - maximum)
        total = masses.sum(axis=-1, keepdims=True)
        cumulative = np.zeros(edges.shape)
        np.cumsum(
            (1 - _PRIOR_WEIGHT) * masses / total + _PRIOR_WEIGHT * widths, axis=-1, out=cumulative[..., 1:]
        )
        return cls(edges, cumulative, maximum + np.log(total))

    def compute_quantiles(self, uniforms: Array) -> tuple[Array, Array]:
        """Return the quantiles, and the reciprocal of the density there."""
        return _interpolate(uniforms, self.cumulative, self.edges)


def _interpolate(points: Array, source: Array, destination: Array) -> tuple[Array, Array]:
    """Map `points` through one piecewise linear function per row; return the values and the slopes."""
    knot_count = source.shape[-1]
    starts = np.arange(0, source.size, knot_count).reshape(*source.shape[:-1], 1)
    positions = starts + np.zeros(points.shape[-1], np.intp)
    remaining = knot_count - 1
    while remaining > 1:  # A binary search in every row at once.
        half = remaining // 2
        positions += half * (source.take(positions + half) <= points)
        remaining -= half
    slopes = np.nan_to_num(np.diff(destination, append=0) / np.diff(source, append=0), posinf=0).take(
        positions
    )
    return destination.take(positions) + slopes * (points - source.take(positions)), slopes


class _HistogramProposal(Proposal):
    """The prior, reweighted by a histogram of the guides' likelihood over its uniform number.

    If noise can leave the value unchanged, the written value is a second component.
    """

    def _evaluate_edges(self, edges: Array) -> Array:
        uniforms = edges.clip(_EDGE_MARGIN, 1 - _EDGE_MARGIN)
        values = self.compute_quantiles(uniforms, False)
        log_likelihoods = self.compute_guide_likelihoods(values)
        if self.step.noise and self.step.noise.can_copy:
            # The point mass at the written value belongs to the other component.
            log_likelihoods[values == self._cells] = LOG_IMPOSSIBLE
        return log_likelihoods

    @cached_property
    def _cells(self) -> Array:
        """The noisy cells as rows x 1 x 1; NaN where they are missing."""
        assert self.step.noise
        key = self.step.noise.key
        cells = np.where(self.particles.is_known[key], self.particles.values[key].base[:, 0], np.nan)
        return cells[self.indices, None, None]

    @cached_property
    def _histogram(self) -> _Histogram:
        noise, name = self.step.noise, self.step.attribute.display_name
        edges = np.broadcast_to(_PRIOR_EDGES, self.get_shape(len(_PRIOR_EDGES)))
        if noise and noise.std:
            shape = self.get_shape(len(_NOISE_SCORES))
            points = np.broadcast_to(np.nan_to_num(self._cells) + noise.std * _NOISE_SCORES, shape)
            noise_edges = self.generator.cdf(points.ravel(), self.create_rows(shape[-1], False)).reshape(
                shape
            )
            edges = np.sort(np.concatenate([edges, noise_edges.clip(0, 1)], axis=-1))
        log_likelihoods = self._evaluate_edges(edges)
        has_other_guides = any(guide.key.partition("\0")[0] != name for guide in self.step.guides)
        for _ in range(_REFINEMENT_COUNT * has_other_guides):
            added, _ = _Histogram.from_likelihoods(edges, log_likelihoods).compute_quantiles(
                _REFINEMENT_QUANTILES
            )
            edges = np.concatenate([edges, added.clip(0, 1)], axis=-1)
            log_likelihoods = np.concatenate([log_likelihoods, self._evaluate_edges(added)], axis=-1)
            order = np.argsort(edges, kind="stable")
            edges, log_likelihoods = (
                np.take_along_axis(array, order, -1) for array in (edges, log_likelihoods)
            )
        return _Histogram.from_likelihoods(edges, log_likelihoods)

    def _compute_copy_prior(self, width: int, uses_particles: bool) -> Array:
        shape = self.get_shape(width)
        cells = np.broadcast_to(np.nan_to_num(self._cells), shape).ravel()
        log_prior = self.generator.log_probability(cells, self.create_rows(width, uses_particles), LOG_WIDTH)
        return np.where(np.isnan(self._cells), -np.inf, log_prior.reshape(shape))

    @cached_property
    def _copy_probability(self) -> Array:
        """Of the component at the written value, as rows x states x 1."""
        assert self.step.noise
        key, log_prior = self.step.noise.key, self._compute_copy_prior(1, False)
        # Other attributes may be undefined at a value outside the support.
        values = np.where(log_prior > -np.inf, self._cells, self.compute_quantiles(np.full(1, 0.5), False))
        log_odds = log_prior + self.compute_guide_likelihoods(values) - self._histogram.log_integral
        probability = scipy.special.expit(log_odds)
        is_guided = any(guide.key == key for guide in self.step.guides)
        is_uncertain = ~self.particles.find_known_rows(
            name
            for guide in self.step.guides
            if guide.key == key
            for name in guide.inputs - {self.step.attribute.name}
        )
        is_uncertain |= self.particles.find_varying_rows(self.step.inputs) & (not self.generator.is_fixed)
        margin = np.where(is_uncertain[self.indices, None, None], 0.02, 1e-6) if is_guided else 0.5
        is_possible = ~np.isnan(self._cells) & ((log_prior > -np.inf) | (not self.generator.is_fixed))
        return np.where(is_possible, probability.clip(margin, 1 - margin), 0.0)

    def sample(self, uniforms: Array, uses_particles: bool) -> tuple[Array, Array | None]:
        if not (self.step.noise and self.step.noise.can_copy):
            prior_uniforms, ratios = self._histogram.compute_quantiles(uniforms)
            return self.compute_quantiles(prior_uniforms, uses_particles), np.log(ratios)
        probability = self._copy_probability
        prior_uniforms, ratios = self._histogram.compute_quantiles(
            np.maximum((uniforms - probability) / (1 - probability), 0)
        )
        values, is_copy = self.compute_quantiles(prior_uniforms, uses_particles), uniforms < probability
        log_prior = self._compute_copy_prior(uniforms.shape[-1], uses_particles)
        # The first component alone accounts for the written value.
        is_duplicate = (values == self._cells) & (probability > 0)
        log_ratios = np.where(is_duplicate, -np.inf, np.log(ratios / (1 - probability)))
        return (
            np.where(is_copy & (log_prior > -np.inf), self._cells, values),
            np.where(is_copy, log_prior - np.log(probability), log_ratios),
        )

    def invert(self, truth: TrueValues) -> Array:
        edges, cumulative = map(truth.select_state, (self._histogram.edges, self._histogram.cumulative))
        uniforms = _interpolate(self.compute_prior_uniforms(truth)[:, None], edges, cumulative)[0][:, 0]
        if not (self.step.noise and self.step.noise.can_copy):
            return uniforms
        probability = truth.select_state(self._copy_probability)[:, 0]
        is_copy = truth.values == self._cells[:, 0, 0]
        return np.where(is_copy, truth.jitter * probability, probability + (1 - probability) * uniforms)


@dataclass
class _ConstrainedProposal(Proposal):
    """The prior, restricted to the point or interval that yields a written deterministic attribute."""

    constraint: Constraint
    is_constant: bool = False

    def _solve(self, targets: list[Array], width: int, uses_particles: bool) -> tuple[list[Array], Array]:
        """Return the values at which the constraint equals `targets`, and its slope."""
        intercept, at_one = (
            self.constraint.evaluate(self.create_rows(width, uses_particles, np.full(1, probe)))
            for probe in (0.0, 1.0)
        )
        return [(target - intercept) / (at_one - intercept) for target in targets], at_one - intercept

    def sample(self, uniforms: Array, uses_particles: bool) -> tuple[Array, Array | None]:
        attribute, width = self.constraint.attribute, uniforms.shape[-1]
        rows, shape = self.create_rows(width, uses_particles), self.get_shape(width)
        if isinstance(attribute.generator, LatentGenerator):
            return self._sample_score(attribute.generator.marginal, rows, uniforms, uses_particles)
        (values,), slope = self._solve([rows[attribute.name]], width, uses_particles)
        values = round_like(self.step.attribute, np.nan_to_num(values))
        log_prior = self.generator.log_probability(values, rows, LOG_WIDTH)
        log_ratios = np.where(log_prior < LOG_WIDTH / 2, log_prior - np.log(abs(slope)), log_prior).reshape(
            shape
        )
        if (is_impossible := ~(log_ratios > -np.inf)).any():
            values = np.where(
                is_impossible.ravel(), self.compute_quantiles(uniforms, uses_particles).ravel(), values
            )
        return values.reshape(shape), log_ratios

    def _sample_score(
        self, marginal: AttributeGenerator, rows: RowBatch, uniforms: Array, uses_particles: bool
    ) -> tuple[Array, Array]:
        width = uniforms.shape[-1]
        shape = self.get_shape(width)
        # The marginal's parents rarely differ between particles.
        marginal_width = width if uses_particles and self._has_varying_marginal else 1
        scores, log_marginal = compute_score_bounds(
            marginal, self.constraint.attribute.name, self.create_rows(marginal_width, uses_particles)
        )
        low_score, high_score, log_marginal = (
            np.broadcast_to(array.reshape(self.get_shape(marginal_width)), shape).ravel()
            for array in (*scores, log_marginal)
        )
        bounds, slope = self._solve([low_score, high_score], width, uses_particles)
        values, log_ratios = bounds[1].copy(), np.empty(rows.size)
        is_interval = log_marginal > LOG_WIDTH / 2
        if not is_interval.all():
            log_density = self.generator.log_probability(values, rows) - np.log(abs(slope))
            log_ratios = log_density + log_marginal + (high_score**2 + np.log(2 * np.pi)) / 2
        if is_interval.any():
            low, high = (self.generator.cdf(bound, rows) for bound in bounds)
            prior_uniforms = (low + (high - low) * np.broadcast_to(uniforms, shape).ravel()).reshape(shape)
            values = np.where(
                is_interval, self.compute_quantiles(prior_uniforms, uses_particles).ravel(), values
            )
            log_ratios = np.where(is_interval, np.log(abs(high - low)), log_ratios)
        return values.reshape(shape), log_ratios.reshape(shape)

    @property
    def _has_varying_marginal(self) -> bool:
        generator, values = self.constraint.attribute.generator, self.particles.values
        assert isinstance(generator, LatentGenerator)
        return self.constraint.attribute.uses_row or any(
            name not in values or values[name].is_varying.any() for name in generator.marginal_parents
        )

    def invert(self, truth: TrueValues) -> Array:
        attribute = self.constraint.attribute
        if not isinstance(attribute.generator, LatentGenerator):
            return truth.jitter
        scores, _ = compute_score_bounds(attribute.generator.marginal, attribute.name, truth.rows)
        name, true_score = self.step.attribute.name, self.constraint.evaluate(truth.rows)
        shifted = _replace_value(self.particles, truth.rows, name, truth.values + 1)
        slope = self.constraint.evaluate(shifted) - true_score
        low, high = (
            self.generator.cdf(truth.values + (score - true_score) / slope, truth.rows) for score in scores
        )
        position = (self.generator.cdf(truth.values, truth.rows) - low) / (high - low)
        return np.where((position >= 0) & (position <= 1), position, truth.jitter)


def _replace_value(particles: ParticleSet, rows: RowBatch, name: str, values: Array) -> RowBatch:
    """Return `rows` with `values` for `name`, and the deterministic attributes after it recomputed."""
    attributes = particles.plan.attributes

    def fetch(key: str | tuple[str | int, ...]) -> Array:
        if key == name:
            return values
        if (
            isinstance(key, str)
            and key not in particles.values
            and attributes[key].generator.is_deterministic
        ):
            return attributes[key].generator.draw(RowBatch(rows.size, fetch))
        return rows[key]

    return RowBatch(rows.size, fetch)


def compute_score_bounds(marginal: AttributeGenerator, name: str, rows: RowBatch) -> tuple[Array, Array]:
    """Return the lowest and highest latent scores that yield the cells `name`, and their log probability."""
    log_marginal = marginal.log_probability(rows[name], rows, LOG_WIDTH)
    high = marginal.cdf(rows[name], rows)
    bounds = np.clip([high - np.exp(log_marginal), high], MIN_UNIFORM, MAX_UNIFORM)
    return scipy.special.ndtri(bounds), log_marginal


def iter_proposals(particles: ParticleSet, step: Step, mask: Array) -> Iterator[tuple[Proposal, str | None]]:
    """Yield proposals that partition the rows of `mask`, each with the likelihood in its weight."""
    name, noise = step.attribute.name, step.noise
    inputs = step.inputs.union(
        *(guide.inputs - {name} | {guide.key} for guide in step.guides),
        *(constraint.inputs for constraint in step.constraints),
    )
    state_count, remaining = particles.count_states(inputs), mask.copy()

    def take_rows(condition: Array | bool) -> Array:
        indices = np.flatnonzero(remaining & condition)
        remaining[indices] = False
        return indices

    for constraint in step.constraints:
        attribute = constraint.attribute
        is_solvable = particles.find_known_rows(constraint.later_inputs | {attribute.name})
        is_constant = ~particles.find_varying_rows(step.inputs | constraint.inputs)
        included_key = None
        if isinstance(attribute.generator, LatentGenerator):
            included_key, indices = attribute.name, np.flatnonzero(is_solvable & is_constant & remaining)
            rows = particles.create_rows(indices, (len(indices), state_count, 1), False)
            log_marginal = attribute.generator.marginal.log_probability(rows[attribute.name], rows, LOG_WIDTH)
            is_constant[indices] = (log_marginal.reshape(-1, state_count) < LOG_WIDTH / 2).all(axis=1)
        for is_point in (True, False):
            if len(indices := take_rows(is_solvable & (is_constant == is_point))):
                yield (
                    _ConstrainedProposal(particles, step, indices, state_count, constraint, is_point),
                    included_key,
                )
    if step.attribute.labels:
        yield _NominalProposal(particles, step, take_rows(True), state_count), None
        return
    has_cell = particles.find_known_rows([noise.key]) if noise else np.zeros(len(mask), bool)
    has_guide, has_other_column = has_cell.copy(), np.zeros(len(mask), bool)
    for guide in step.guides:
        is_usable = particles.find_known_rows(guide.inputs - {name} | {guide.key})
        has_guide |= is_usable
        has_other_column |= is_usable & (guide.key.partition("\0")[0] != step.attribute.display_name)
    if noise and noise.is_conjugate and len(indices := take_rows(has_cell & ~has_other_column)):
        yield _ConjugateProposal(particles, step, indices, state_count), noise.key
    if len(indices := take_rows(has_guide)):
        yield _HistogramProposal(particles, step, indices, state_count), None
    if len(indices := take_rows(True)):
        yield _PriorProposal(particles, step, indices, state_count), None
