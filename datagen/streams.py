"""Keyed streams of uniform random numbers, with random access to any offset."""

from hashlib import blake2b
from math import isqrt, prod
from typing import Any

import numpy as np
import scipy
from numpy.random import PCG64
from numpy.random.bit_generator import ISeedSequence

from datagen.table import Array

StreamKey = tuple[str | int, ...]
MIN_UNIFORM = 2.0**-54
_DISCARDED_BITS = np.uint64(64 - 53)


def hash_key(key: StreamKey, byte_count: int) -> bytes:
    """Return a `byte_count`-byte hash of `key`, the same in every process and Python version."""
    text = "".join([f"{len(part)}:{part}" for part in map(str, key)])
    return blake2b(text.encode(), digest_size=byte_count).digest()


class _HashSeedSequence(ISeedSequence):
    """Seeds directly from the key's hash: SeedSequence would mix it again, at five times the cost."""

    def __init__(self, key: StreamKey) -> None:
        self.key = key

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        word_type = np.dtype(dtype)
        return np.frombuffer(
            hash_key(self.key, n_words * word_type.itemsize), word_type.newbyteorder("<")
        ).astype(word_type)


def _create_bit_generator(key: StreamKey) -> PCG64:
    return PCG64(_HashSeedSequence(key))  # type: ignore[arg-type]


def generate_uniforms(key: StreamKey, start: int, count: int) -> Array:
    """Return numbers `start` to `start + count` of the stream `key`, each in the open interval (0, 1)."""
    bit_generator = _create_bit_generator(key)
    if start:
        bit_generator.advance(start)
    return _draw_uniforms(bit_generator, count)


def _draw_uniforms(bit_generator: PCG64, count: int) -> Array:
    # NumPy keeps the raw stream stable across releases, but not Generator.random, which this equals.
    words = bit_generator.random_raw(count)
    words >>= _DISCARDED_BITS
    numbers: Array = words.view(np.int64).astype(np.float64)
    numbers *= 2.0**-53
    return np.maximum(numbers, MIN_UNIFORM, out=numbers)


class RandomStream:
    """Sequential random draws from the stream `key`, for building a model.

    Every draw is a quantile of the uniform stream, because NumPy does not guarantee that its
    distributions are stable across releases. The key is seed material: changing it changes the data.
    """

    def __init__(self, *key: str | int) -> None:
        self._key = key
        self._bit_generator: PCG64 | None = None

    def _get_bit_generator(self) -> PCG64:
        # Lazy, because most templates never draw from their stream.
        if self._bit_generator is None:
            self._bit_generator = _create_bit_generator(self._key)
        return self._bit_generator

    def draw_uniforms(self, *shape: int) -> Array:
        return _draw_uniforms(self._get_bit_generator(), int(prod(shape))).reshape(shape)

    def draw_uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        uniform = (self._get_bit_generator().random_raw() >> int(_DISCARDED_BITS)) * 2.0**-53
        return low + (high - low) * max(uniform, MIN_UNIFORM)

    def draw_index(self, count: int) -> int:
        """Return a uniform integer in `range(count)`."""
        return int(self.draw_uniform() * count)

    def draw_normals(self, *shape: int) -> Array:
        return scipy.special.ndtri(self.draw_uniforms(*shape))

    def draw_permutation(self, count: int) -> Array:
        return np.argsort(self.draw_uniforms(count), kind="stable")

    def draw_dirichlet(self, concentration: Array) -> Array:
        # Gamma(a) is Gamma(a + 1) * U ** (1 / a); in logs, a tiny concentration does not underflow.
        gamma_uniforms, power_uniforms = self.draw_uniforms(len(concentration), 2).T
        log_weights = (
            np.log(scipy.special.gammaincinv(concentration + 1, gamma_uniforms))
            + np.log(power_uniforms) / concentration
        )
        weights: Array = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        return weights


def permute_indices(key: StreamKey, row_indices: Array, row_count: int) -> Array:
    """Return the image of `row_indices` under a random permutation of `range(row_count)`.

    The permutation is never materialised: a Feistel network permutes a square of at least `row_count`
    cells, and cycle walking repeats it for the indices that fall outside the range.
    """
    side = np.uint64(isqrt(max(row_count, 16) - 1) + 1)
    round_keys = np.frombuffer(hash_key(key, 64), "<u8")
    indices = row_indices.astype(np.uint64)
    pending = np.arange(len(row_indices))
    while len(pending):
        left, right = np.divmod(indices[pending], side)
        for round_key in round_keys:
            mixed = (right ^ round_key) * np.uint64(0xBF58476D1CE4E5B9)
            mixed ^= mixed >> np.uint64(29)
            mixed *= np.uint64(0x94D049BB133111EB)
            left += (mixed >> np.uint64(32)) * side >> np.uint64(32)
            left, right = right, np.minimum(left, left - side)
        permuted = left * side + right
        indices[pending] = permuted
        pending = pending[permuted >= row_count]
    return indices.astype(np.int64)
