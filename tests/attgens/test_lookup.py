import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from datagen.attgens.lookup import count_below


@given(st.integers(0, 300), st.integers(1, 5))
def test_count_below_matches_searchsorted(width, table_count):
    rng = np.random.default_rng(width)
    edges, x = np.sort(rng.integers(0, 50, (table_count, width))), rng.integers(-1, 51, 200)
    table_rows = rng.integers(0, table_count, 200)
    assert count_below(edges[0], x).tolist() == np.searchsorted(edges[0], x).tolist()
    assert count_below(edges, x, table_rows).tolist() == [
        np.searchsorted(edges[table_row], value) for table_row, value in zip(table_rows, x, strict=True)
    ]
