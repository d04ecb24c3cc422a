import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from datagen import streams


def test_uniforms_equal_numpys_doubles_from_the_same_state():
    key = (7, "x")
    expected = np.random.Generator(np.random.PCG64(streams._HashSeedSequence(key))).random(10_000)
    assert np.array_equal(streams.generate_uniforms(key, 100, 9_900), expected[100:])


@given(st.integers(1, 3000))
def test_the_shuffle_is_a_permutation(row_count):
    assert sorted(streams.permute_indices(("key",), np.arange(row_count), row_count)) == list(
        range(row_count)
    )
