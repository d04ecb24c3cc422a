"""Experimental designs: the factor values at each point of a suite."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from datagen.spec.ranges import Levels, Range
from datagen.streams import RandomStream, StreamKey, generate_uniforms, permute_indices
from datagen.table import Array

_BITS = 30
_PAGE_SIZE = 1024
_MAX_CACHED_PAGES = 64
_MAX_STORED_PERMUTATION = 1_000_000
"""A larger Latin hypercube computes its permutations on demand. Changing this changes the data."""


@dataclass(frozen=True)
class FactorialDesign:
    """Every combination, with the last factor varying fastest."""

    factors: Mapping[str, Levels]

    @cached_property
    def size(self) -> int:
        return math.prod(len(levels.texts) for levels in self.factors.values())

    def get_point(self, index: int) -> dict[str, str]:
        """Return the factor values of the point at the 0-based `index`."""
        point = {}
        for name, levels in reversed(list(self.factors.items())):
            index, level_index = divmod(index, len(levels.texts))
            point[name] = levels.texts[level_index]
        return dict(reversed(point.items()))


@dataclass(frozen=True)
class SampledDesign:
    """Points sampled from the unit cube. A `sobol` or `random` design is a prefix of any larger one."""

    factors: Mapping[str, Range]
    method: str
    size: int
    seed: int
    _pages: dict[int, Array] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def unit_points(self) -> Array:
        """The coordinates of all points in the unit cube, as factors x points."""
        return np.hstack([self._get_page(start) for start in range(0, self.size, _PAGE_SIZE)])

    def get_point(self, index: int) -> dict[str, str]:
        """Return the factor values of the point at the 0-based `index`."""
        if not self.factors:
            return {}
        offset = index % _PAGE_SIZE
        coordinates = self._get_page(index - offset)[:, offset].tolist()
        return {
            name: factor_range.get_value(coordinate)
            for (name, factor_range), coordinate in zip(self.factors.items(), coordinates, strict=True)
        }

    def _get_page(self, start: int) -> Array:
        if (page := self._pages.get(start)) is None:
            if len(self._pages) >= _MAX_CACHED_PAGES:
                self._pages.clear()
            page = self._pages[start] = self._compute_page(start, min(_PAGE_SIZE, self.size - start))
        return page

    def _compute_page(self, start: int, count: int) -> Array:
        """Return the coordinates of `count` points from `start`, a multiple of `_PAGE_SIZE`."""
        # Not SciPy's own randomisation, whose numbers may change with a release of it or of NumPy.
        keys = self._stream_keys
        if self.method == "sobol":
            digits = _generate_sobol_page(len(keys), start)[:, :count]
            return np.array(list(map(_scramble, digits, (RandomStream(*key) for key in keys))))
        if self.method == "random":
            return np.array([generate_uniforms(key, start, count) for key in keys])
        if self.size <= _MAX_STORED_PERMUTATION:
            strata = self._permutations[:, start : start + count]
        else:
            indices = np.arange(start, start + count)
            strata = np.array([permute_indices(key, indices, self.size) for key in keys])
        jitter = np.array([generate_uniforms(key, self.size + start, count) for key in keys])
        return np.asarray((strata + jitter) / self.size)

    @property
    def _stream_keys(self) -> list[StreamKey]:
        return [("design", self.seed, name) for name in self.factors]

    @cached_property
    def _permutations(self) -> Array:
        return np.array([RandomStream(*key).draw_permutation(self.size) for key in self._stream_keys])


Design = FactorialDesign | SampledDesign


def _generate_sobol_page(dimension_count: int, start: int) -> Array:
    # A point's digits are linear, under XOR, in the bits of its index.
    digits = _generate_sobol_points(dimension_count, 0, _PAGE_SIZE)
    for bit in range(start.bit_length()):
        if start >> bit & 1:
            digits = digits ^ _generate_sobol_points(dimension_count, 1 << bit, 1)
    return digits


@lru_cache(maxsize=128)
def _generate_sobol_points(dimension_count: int, start: int, count: int) -> Array:
    from scipy.stats import qmc

    sampler = qmc.Sobol(dimension_count, scramble=False, bits=_BITS)
    if start:
        sampler.fast_forward(start)
    return np.asarray(sampler.random(count).T * 2**_BITS, np.int64)


def _scramble(digits: Array, stream: RandomStream) -> Array:
    """Apply a linear matrix scramble and a digital shift, which preserve the sequence's balance."""
    shift, *masks = (stream.draw_uniforms(_BITS + 1) * 2**_BITS).astype(np.int64).tolist()
    scrambled = np.full(len(digits), shift)
    for bit, mask in enumerate(masks):
        scrambled ^= (digits >> bit & 1) * (1 << bit | mask % (1 << bit))
    return np.asarray((scrambled + 0.5) / 2**_BITS)
