"""The target's posterior given the written cells, by importance sampling of each row's unknown values.

Each attribute's uniform numbers are a Latin hypercube column under a random shift, which is derived from the
row's seed. With the true completion as a random one of the particles, the weighted average is the exact
posterior given the cells and the particles, so its risk is a lower bound of the Bayes risk. Without it, the
average is a function of the cells alone, so the risk of predicting with it is an upper bound.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from datagen.attgens.families.truncation import MAX_UNIFORM
from datagen.attgens.probabilities import sum_in_order
from datagen.attgens.rows import ROW, RowBatch
from datagen.streams import MIN_UNIFORM, RandomStream, hash_key
from datagen.table import MISSING_CODE, Array
from datagen.truth.particles import LOG_IMPOSSIBLE, ParticleSet, Values
from datagen.truth.proposals import Proposal, TrueValues, iter_proposals
from datagen.truth.sampling_plan import ROW_VARIABLE, SamplingPlan, Step

_BATCH_PARTICLE_COUNT = 2**17
_MAX_STORED_VALUES = 2**24
_MAX_STATE_DIVISOR = 8
_MAX_REJECTED_WEIGHT = 1e-6


@dataclass(frozen=True)
class WrittenRows:
    """Rows as a learner sees them."""

    cells: Mapping[str, Array]
    """By column: numbers with NaN, or codes with `MISSING_CODE`. A column that is not here is absent."""
    seeds: Array
    """A 64-bit seed for each row."""
    absent: Mapping[str, Array] = field(default_factory=dict)
    """By column: the rows in which the cell was not looked at, so that its missingness is no evidence."""

    def select(self, indices: Array) -> "WrittenRows":
        return WrittenRows(
            {name: values[indices] for name, values in self.cells.items()},
            self.seeds[indices],
            {name: mask[indices] for name, mask in self.absent.items()},
        )


@dataclass(frozen=True)
class Estimate:
    values: Array
    """The class probabilities (classes x rows); for a numeric target, the mean and variance."""
    cost: int
    """The number of values computed."""
    is_unresolved: Array
    """The rows whose cells no particle explains. Their `values` ignore those cells, and are no posterior."""
    is_unreachable: Array
    """Those of them that more particles would not resolve."""


def mix_seeds(seeds: Array, *key: str | int) -> Array:
    """Return a 64-bit hash of each of `seeds` with `key`, by the SplitMix64 finaliser."""
    mixed = seeds + np.frombuffer(hash_key(key, 8), "<u8")
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def find_missing_cells(values: Array) -> Array:
    return np.asarray(np.isnan(values) if values.dtype.kind == "f" else values == MISSING_CODE)


def _draw_uniforms(seeds: Array, *key: str | int) -> Array:
    return np.asarray(((mix_seeds(seeds, *key) >> np.uint64(12)) + 0.5) * 2.0**-52)


@lru_cache(maxsize=1024)
def _get_offsets(name: str, count: int) -> Array:
    return RandomStream("particles", name, count).draw_permutation(count) / count


def estimate_posterior(
    plan: SamplingPlan,
    rows: WrittenRows,
    particle_count: int,
    smoothing: float,
    true_rows: RowBatch | None = None,
) -> Estimate:
    """Return the posterior of `rows`. With `true_rows`, their values are one of the particles.

    The fraction `smoothing` of one particle is spread over all labels, so that the log loss is finite.
    """
    count_per_state = max(particle_count // min(plan.state_count, _MAX_STATE_DIVISOR), 1)
    label_count = len(plan.query.labels or ("mean", "variance"))
    max_particles = min(_BATCH_PARTICLE_COUNT, _MAX_STORED_VALUES // (len(plan.steps) + 4 * label_count))
    batch_size = max(max_particles // (count_per_state * plan.state_count), 1)
    values, cost = np.empty((label_count, len(rows.seeds))), 0
    is_unresolved, is_unreachable = np.zeros((2, len(rows.seeds)), bool)
    with np.errstate(all="ignore"):
        for start in range(0, len(rows.seeds), batch_size):
            indices = np.arange(start, min(start + batch_size, len(rows.seeds)))
            sampler = _Sampler(
                plan, rows.select(indices), count_per_state, true_rows and true_rows.select(indices)
            )
            values[:, indices] = sampler.compute_posterior(smoothing)
            is_unresolved[indices], is_unreachable[indices] = sampler.is_unresolved, sampler.is_unreachable
            cost += sampler.particles.cost
    return Estimate(values, cost, is_unresolved | is_unreachable, is_unreachable)


def compute_max_particle_count(plan: SamplingPlan) -> int:
    """Return the largest particle count at which one row fits in the memory of a batch."""
    value_count = len(plan.steps) + 4 * len(plan.query.labels or ("mean", "variance"))
    return _MAX_STORED_VALUES // (value_count * -(-plan.state_count // _MAX_STATE_DIVISOR))


class _Sampler:
    def __init__(
        self, plan: SamplingPlan, rows: WrittenRows, particle_count: int, true_rows: RowBatch | None
    ) -> None:
        self.plan, self.seeds, self.true_rows = plan, rows.seeds, true_rows
        self.particles = ParticleSet(plan, len(rows.seeds), particle_count)
        self.is_weighed: dict[str, Array] = {}
        """By likelihood key: the rows in which a proposal's weight has included it."""
        self.is_unresolved, self.is_unreachable = np.zeros((2, len(rows.seeds)), bool)
        self._set_cells(rows)
        self.true_states = np.zeros(len(self.seeds), np.intp)
        self.true_particles = (_draw_uniforms(self.seeds, "true particle") * particle_count).astype(np.intp)
        if true_rows is not None:
            true_rows.arrays[ROW_VARIABLE] = true_rows[ROW] + _draw_uniforms(self.seeds, "true row")
            matches = [true_rows[name][:, None] == codes for name, codes in plan.states.items()]
            self.true_states += np.all(matches, axis=0).argmax(axis=1) if matches else 0

    def _set_cells(self, rows: WrittenRows) -> None:
        size = len(rows.seeds)
        for output in self.plan.outputs:
            is_target = output.name == self.plan.query.display_name
            is_present = np.full(size, is_target or output.name in rows.cells)
            is_present &= ~rows.absent.get(output.name, np.False_)
            cells = rows.cells.get(output.name, np.zeros(size))
            is_missing = find_missing_cells(cells)
            if output.masks:
                self.particles.set_known(output.masks[-1].name, is_missing[:, None], is_present)
            if not is_target:
                values = np.where(is_missing, 0, cells).astype(np.intp if output.clean.labels else np.float64)
                self.particles.set_known(output.noisy.name, values[:, None], is_present & ~is_missing)

    def compute_posterior(self, smoothing: float) -> Array:
        particles, plan = self.particles, self.plan
        for step in plan.steps:
            self._sample_attribute(step)
        for likelihood in plan.likelihoods:
            mask = particles.is_known[likelihood.key] & ~self.is_weighed.get(likelihood.key, np.False_)
            names = [*likelihood.inputs, *[likelihood.key] * (likelihood.key in plan.states)]
            state_count = particles.count_states([*names, likelihood.key])
            for indices, (row_count, _, width), uses_particles in particles.iter_row_groups(mask, names):
                shape = (row_count, state_count, width)
                log_likelihood = likelihood.compute(particles.create_rows(indices, shape, uses_particles))
                particles.add_log_weights(indices, log_likelihood.reshape(shape), uses_particles)
                if uses_particles and not likelihood.is_mask:
                    is_rejected = self._reject_particles(indices, log_likelihood.reshape(shape))
                    self.is_unreachable[indices] |= likelihood.has_formula_branch or (
                        likelihood.is_formula and is_rejected.all(axis=(1, 2))
                    )
        return self._average_query(smoothing)

    def _reject_particles(self, indices: Array, log_weights: Array) -> Array:
        """Mark the particles whose `log_weights` are impossible, and return their mask."""
        if (is_rejected := ~(log_weights > LOG_IMPOSSIBLE)).any():
            self.particles.is_rejected[indices] |= is_rejected
        return is_rejected

    def _sample_attribute(self, step: Step) -> None:
        particles, attribute = self.particles, step.attribute
        is_unknown = ~particles.find_known_rows([attribute.name])
        if not is_unknown.any():
            return
        bases: list[tuple[Array, Array]] = []
        samples: list[tuple[Array, Array]] = []
        if attribute.generator.is_deterministic:
            indices, state_count = np.flatnonzero(is_unknown), particles.count_states(step.inputs)
            varying_indices = np.flatnonzero(is_unknown & particles.find_varying_rows(step.inputs))
            for results, selected, width in (
                (bases, indices, 1),
                (samples, varying_indices, particles.particle_count),
            ):
                shape = (len(selected), state_count, width)
                if len(selected):
                    values = attribute.generator.draw(
                        particles.create_rows(selected, shape, results is samples)
                    )
                    results.append((selected, values.reshape(shape)))
        else:
            for proposal, included_key in iter_proposals(particles, step, is_unknown):
                indices = proposal.indices
                values, log_ratios = proposal.sample(np.full((len(indices), 1, 1), 0.5), False)
                bases.append((indices, values))
                if not proposal.is_constant:
                    values, log_ratios = proposal.sample(self._draw_particle_uniforms(proposal), True)
                    if self.true_rows is not None:
                        # The inverse has rounding error, and a point mass needs the exact value.
                        states = self.true_states[indices] % values.shape[1]
                        position = np.arange(len(indices)), states, self.true_particles[indices]
                        values[position] = self.true_rows[attribute.name][indices]
                    samples.append((indices, values))
                if log_ratios is not None:
                    # Decided by the plan and not by the batch, since it changes the order of the sum.
                    is_shared = log_ratios.shape[-1] == 1 and step.inputs <= self.plan.states.keys()
                    particles.add_log_weights(indices, log_ratios, not (proposal.is_constant or is_shared))
                    if step.constraints and not proposal.is_constant:
                        self._reject_particles(indices, log_ratios)
                if included_key:
                    self.is_weighed.setdefault(included_key, np.zeros(particles.row_count, bool))[indices] = (
                        True
                    )
        particles.values[attribute.name] = self._merge_values(step, bases, samples)

    def _draw_particle_uniforms(self, proposal: Proposal) -> Array:
        name, indices = proposal.step.attribute.name, proposal.indices
        offsets = _get_offsets(name, self.particles.particle_count)
        shifts = _draw_uniforms(self.seeds[indices], name)
        if self.true_rows is not None:
            rows = self.true_rows.select(indices)
            true_uniforms = proposal.invert(TrueValues(rows, rows[name], self.true_states[indices], shifts))
            shifts = true_uniforms.clip(1e-13, 1 - 1e-13) - offsets[self.true_particles[indices]]
        uniforms = shifts[:, None, None] + offsets
        uniforms -= np.floor(uniforms)
        return np.asarray(uniforms.clip(MIN_UNIFORM, MAX_UNIFORM, out=uniforms))

    def _merge_values(
        self, step: Step, bases: list[tuple[Array, Array]], samples: list[tuple[Array, Array]]
    ) -> Values:
        """Return the known values of the attribute, completed by `bases` and `samples` (indices, values)."""
        particles, state_count = self.particles, bases[0][1].shape[1]
        dtype = np.intp if step.attribute.labels else np.float64
        base = np.zeros((particles.row_count, state_count), dtype)
        if known := particles.values.get(step.attribute.name):
            base[:] = known.base
        is_varying = np.zeros(particles.row_count, bool)
        for indices, values in bases:
            base[indices] = values[..., 0]
        for indices, _ in samples:
            is_varying[indices] = True
        if len(samples) == 1:
            return Values(base, is_varying, samples[0][1].astype(dtype, copy=False))
        merged = np.empty((is_varying.sum(), state_count, particles.particle_count), dtype)
        for indices, values in samples:
            merged[(np.cumsum(is_varying) - 1)[indices]] = values
        return Values(base, is_varying, merged)

    def _average_query(self, smoothing: float) -> Array:
        particles, plan = self.particles, self.plan
        labels = plan.query.labels
        is_varying = particles.has_particle_weights | particles.find_varying_rows(plan.query_inputs)
        posterior = np.empty((len(labels or ("mean", "variance")), particles.row_count))
        for uses_particles in (False, True):
            if not len(indices := np.flatnonzero(is_varying == uses_particles)):
                continue
            log_weights = particles.base_log_weights[indices, :, None]
            if uses_particles:
                log_weights = log_weights + particles.log_weights[indices]
            shape = (len(indices), plan.state_count, log_weights.shape[-1])
            log_weights = log_weights.reshape(len(indices), -1)
            weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
            weights /= weights.sum(axis=1, keepdims=True)
            average = self._average_rows(particles.create_rows(indices, shape, uses_particles), weights)
            if uses_particles and (is_rejected := particles.is_rejected[indices]).any():
                rejected_weights = (weights * is_rejected.reshape(weights.shape)).sum(axis=1)
                self.is_unresolved[indices] = rejected_weights > _MAX_REJECTED_WEIGHT
            if labels and uses_particles:
                average += smoothing / weights.shape[1] * (1 / len(labels) - average)
            posterior[:, indices] = average
        if plan.label_transition is None:
            return posterior
        return np.asarray(sum_in_order(plan.label_transition.T[:, :, None] * posterior[:, None]))

    def _average_rows(self, rows: RowBatch, weights: Array) -> Array:
        query = self.plan.query
        is_sampled = query.name in self.plan.query_inputs

        def average(values: Array | float) -> Array:
            return np.asarray(
                (np.broadcast_to(values, rows.size).reshape(weights.shape) * weights).sum(axis=1)
            )

        if query.labels and (is_sampled or query.generator.is_deterministic):
            label_count, row_count = len(query.labels), len(weights)
            bins = rows[query.name].reshape(weights.shape) + label_count * np.arange(row_count)[:, None]
            return (
                np.bincount(bins.ravel(), weights.ravel(), label_count * row_count).reshape(-1, label_count).T
            )
        if query.labels:
            return np.array([average(values) for values in query.generator.compute_label_probabilities(rows)])
        means, variances = (rows[query.name], 0.0) if is_sampled else query.generator.compute_moments(rows)
        mean = average(means)
        return np.array([mean, average(variances + (means - np.repeat(mean, weights.shape[1])) ** 2)])
