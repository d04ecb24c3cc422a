"""A `Spec` and `(X, y)` are accepted wherever a DataFrame is."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import datagen
from datagen.formats.reading import load_problem
from tests.specs import load_dataset

SPEC = load_dataset('<attgen attname="x" count="3" type="normal"/>', '<concept type="linear"/>', rows=120)
FRAME = SPEC.sample()
X, Y = FRAME.drop(columns="class"), FRAME["class"]
SPEC_AND_PAIR = pytest.mark.parametrize("data", [SPEC, (X, Y)], ids=["spec", "pair"])


@SPEC_AND_PAIR
def test_describe(data):
    assert datagen.describe(data, groups="simple").equals(datagen.describe(FRAME, groups="simple"))


@pytest.mark.slow
@SPEC_AND_PAIR
def test_fit(data):
    assert datagen.fit(data) == datagen.fit(FRAME)


@pytest.mark.slow
@SPEC_AND_PAIR
def test_recommend(data):
    assert datagen.recommend(data).ranking == datagen.recommend(FRAME).ranking


@pytest.mark.parametrize(
    "pair",
    [
        (X.to_numpy(), Y.to_numpy()),
        (X.to_numpy().tolist(), Y.tolist()),
        (X, Y.cat.codes.to_numpy()[:, None]),
        (X, Y.to_frame()),
        (X, Y.set_axis(Y.index[::-1])),
        (sparse.csr_array(X.to_numpy()), Y.array),
        (pl.DataFrame(X.to_dict("list")), pl.Series(Y.tolist())),
    ],
    ids=["arrays", "lists", "column of codes", "frames", "other index", "sparse", "polars"],
)
def test_a_pair_gives_the_rows_by_position(pair):
    table = load_problem(pair).table
    target = table.get_column(table.target)
    assert np.array_equal(np.transpose([column.values for column in table.columns[:3]]), X)
    assert np.array_equal(np.array(target.labels)[target.values] == min(target.labels), Y == "c1")


@pytest.mark.parametrize(
    "concept", ['<concept type="linear"/>', '<concept type="formula" task="regression" expr="x > 0"/>', ""]
)
def test_sample_arrays_keep_their_types_and_missing_values(concept):
    spec = load_dataset(
        '<attgen attname="x" type="normal"/>',
        '<attgen attname="group" type="fixedprob" values="z;a;m"/>',
        concept,
        '<missing attributes="x;group" rate=".1"/>',
    )
    expected = datagen.describe(spec, groups="simple").to_dict()
    actual = datagen.describe(spec.sample_arrays(), groups="simple").to_dict()
    assert actual == pytest.approx(expected, nan_ok=True)


def test_y_is_the_target_whatever_the_names_of_the_inputs():
    x = pd.DataFrame(X.to_numpy(), columns=["class", "target", "label"])
    assert load_problem((x, Y.to_numpy())).problem.target == "target_"


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ((X, Y[:5]), "one row for each value of y"),
        ((X.x1, Y), "X has the shape"),
        ((FRAME, Y), "drop it from X"),
    ],
)
def test_an_inconsistent_pair_is_refused(pair, message):
    with pytest.raises(datagen.DatagenError, match=message):
        datagen.describe(pair)


@pytest.mark.slow
def test_run(tmp_path):
    results = datagen.run(data=(X, Y), algorithms="tree", db=tmp_path / "pair.db", jobs=1)
    expected = datagen.run(data=FRAME, algorithms="tree", db=tmp_path / "frame.db", jobs=1)
    assert results["accuracy"].tolist() == expected["accuracy"].tolist()
