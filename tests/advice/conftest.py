import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def mixed():
    """Return numbers, labels, a date and missing values. The class depends on `a` and `colour`."""
    rng, row_count = np.random.default_rng(0), 160
    frame = pd.DataFrame(rng.normal(size=(row_count, 3)) * [1, 50, 0.1], columns=["a", "b", 'it\'s "c"\n'])
    frame["colour"] = pd.Categorical(rng.choice(["red", "green", "blue"], row_count))
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=row_count), "D")
    signal = frame["a"] + 1.5 * (frame["colour"] == "red") + rng.normal(0, 0.3, row_count)
    frame["class"] = pd.Categorical(np.where(signal > 1, "yes", "no"))
    frame.loc[::17, "b"] = np.nan
    frame.loc[5::31, "colour"] = np.nan
    return frame


@pytest.fixture(scope="session")
def linear():
    """Return a frame whose numeric target is linear in the inputs, with an R² of 0.9."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(200, 9)), columns=list("abcdefghi"))
    return frame.assign(y=100 * (frame.sum(axis=1) + rng.normal(size=200)))
