from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import datagen


@pytest.fixture
def directory(cli):
    Path("data").mkdir()
    generator = np.random.default_rng(0)
    for number in range(3):
        columns = {"Id": range(60), "x": generator.normal(size=60), f"z{number}": generator.normal(size=60)}
        pd.DataFrame(columns | {"class": ["a", "b"] * 30}).to_csv(f"data/{number}.csv", index=False)
    return "data"


@pytest.mark.parametrize(
    ("options", "expected"), [({}, [2, 2, 2]), ({"keep": ["Id"]}, [3, 3, 3]), ({"ignore": ["z1"]}, [2, 1, 2])]
)
def test_cover_measures_the_resolved_inputs(directory, options, expected):
    coverage = datagen.cover(directory, False, features=["attributes"], jobs=1, **options)
    assert coverage.suite.values[:, 0].tolist() == expected


def test_cover_prints_each_decision(cli, directory):
    result = cli("cover", directory, "--no-reference", "--feature", "attributes", "-j", 1)
    assert result.err.count("ignored 'Id'") == 3


def test_a_column_that_no_file_has_is_refused(directory):
    with pytest.raises(datagen.DatagenError, match="no data file has the column 'w'"):
        datagen.cover(directory, False, features=["attributes"], ignore=["w"], jobs=1)
