"""Weighted completions of the unknown values of a batch of rows.

Arrays have up to three axes: the rows, the enumerated states and the particles. A value is stored for each
particle only in the rows where it differs between particles, so a nearly complete row is cheap.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from datagen.attgens.rows import ROW, ArrayKey, RowBatch
from datagen.table import Array
from datagen.truth.sampling_plan import ROW_VARIABLE, SamplingPlan

# Finite, so that evidence which no particle can explain is ignored instead of leaving no weight.
LOG_IMPOSSIBLE = -1e5

Shape = tuple[int, int, int]


@dataclass
class Values:
    """The values of one attribute."""

    base: Array
    """Rows x states. Where the value varies, it is a central one, which no random number affects."""
    is_varying: Array
    particles: Array = field(default_factory=lambda: np.empty((0, 1, 1)))
    """Varying rows x states x particles."""

    def expand(self, indices: Array, shape: Shape, uses_particles: bool) -> Array:
        """Return the values of the rows at `indices`, broadcast to `shape` and flattened."""
        is_varying = self.is_varying[indices]
        if not (uses_particles and is_varying.any()):
            return np.broadcast_to(self.base[indices, :, None], shape).ravel()
        if is_varying.all() and len(indices) == len(self.particles):
            return np.broadcast_to(self.particles, shape).ravel()
        expanded = np.empty(shape, self.base.dtype)
        expanded[~is_varying] = self.base[indices[~is_varying], :, None]
        expanded[is_varying] = self.particles[(np.cumsum(self.is_varying) - 1)[indices[is_varying]]]
        return expanded.ravel()


class ParticleSet:
    """The values and log weights of `particle_count` particles for each row and state."""

    def __init__(self, plan: SamplingPlan, row_count: int, particle_count: int) -> None:
        self.plan, self.row_count, self.particle_count = plan, row_count, particle_count
        self.values: dict[str, Values] = {}
        self.is_known: dict[str, Array] = {}
        """By variable or likelihood key: the rows in which its value is written or enumerated."""
        self.base_log_weights = np.zeros((row_count, plan.state_count))
        self.log_weights = np.zeros((row_count, plan.state_count, particle_count))
        self.has_particle_weights = np.zeros(row_count, bool)
        self.is_rejected = np.zeros(self.log_weights.shape, bool)
        """The particles that cannot yield the row's cells."""
        self.cost = 0
        """The number of values computed so far: a measure of time that is the same on every machine."""
        for name, codes in plan.states.items():
            self.set_known(name, np.broadcast_to(codes, (row_count, len(codes))), np.ones(row_count, bool))

    def set_known(self, name: str, values: Array, is_known: Array) -> None:
        self.values[name], self.is_known[name] = Values(values, np.zeros(self.row_count, bool)), is_known

    def find_known_rows(self, names: Iterable[str]) -> Array:
        """Return the mask of the rows in which all `names` are known."""
        mask = np.ones(self.row_count, bool)
        for name in names:
            mask &= self.is_known.get(name, False)
        return mask

    def find_varying_rows(self, names: Iterable[str]) -> Array:
        """Return the mask of the rows in which any of `names` differs between particles."""
        mask = np.zeros(self.row_count, bool)
        for name in names:
            mask |= self.values[name].is_varying
        return mask

    def count_states(self, names: Iterable[str]) -> int:
        """Return the length of the state axis that `names` need."""
        return max((self.values[name].base.shape[1] for name in names if name in self.values), default=1)

    def create_rows(
        self, indices: Array, shape: Shape, uses_particles: bool, overrides: Mapping[str, Array] | None = None
    ) -> RowBatch:
        """Return a flat batch for `shape`. Deterministic attributes without values yet are computed."""
        size = shape[0] * shape[1] * shape[2]
        self.cost += size
        return RowBatch(size, _Fetcher(self, indices, shape, uses_particles, dict(overrides or {})))

    def iter_row_groups(self, mask: Array, names: Iterable[str]) -> Iterator[tuple[Array, Shape, bool]]:
        """Yield the indices and shape of the rows of `mask` where `names` are constant, then of the rest."""
        names = list(names)
        is_varying, state_count = self.find_varying_rows(names), self.count_states(names)
        for uses_particles in (False, True):
            if len(indices := np.flatnonzero(mask & (is_varying == uses_particles))):
                particle_count = self.particle_count if uses_particles else 1
                yield indices, (len(indices), state_count, particle_count), uses_particles

    def add_log_weights(self, indices: Array, log_weights: Array, uses_particles: bool) -> None:
        log_weights = np.fmax(log_weights, LOG_IMPOSSIBLE)
        # A density is infinite at a pole.
        np.minimum(log_weights, -LOG_IMPOSSIBLE, out=log_weights)
        if not uses_particles:
            self.base_log_weights[indices] += log_weights[..., 0]
            return
        self.log_weights[slice(None) if len(indices) == self.row_count else indices] += log_weights
        self.has_particle_weights[indices] = True


@dataclass(frozen=True)
class _Fetcher:
    """Supplies the arrays of a flat batch. It holds no reference to the batch, which avoids a cycle."""

    particles: ParticleSet
    indices: Array
    shape: Shape
    uses_particles: bool
    arrays: dict[str, Array]

    def __call__(self, key: ArrayKey) -> Array:
        particles, size = self.particles, self.shape[0] * self.shape[1] * self.shape[2]
        if key == ROW:
            has_row = ROW_VARIABLE in self.arrays or ROW_VARIABLE in particles.values
            return np.floor(self(ROW_VARIABLE)) if has_row else np.zeros(size)
        assert isinstance(key, str)
        if key not in self.arrays:
            self.arrays[key] = (
                particles.values[key].expand(self.indices, self.shape, self.uses_particles)
                if key in particles.values
                else particles.plan.attributes[key].generator.draw(RowBatch(size, self))
            )
        return self.arrays[key]
