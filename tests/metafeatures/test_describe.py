"""Invariants of all features, on ordinary and on degenerate data."""

import json
import tracemalloc
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen import describe
from datagen.errors import DatagenError
from datagen.formats.reading import read_table
from datagen.metafeatures import (
    GROUPS,
    Signature,
    describe_table,
    distance,
    get_feature_names,
    signature,
    signature_distance,
)

pytestmark = pytest.mark.filterwarnings("error")


def create_mixed_frame(row_count=500, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, row_count, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(
        {
            "normal": rng.normal(y, 0.7),
            "skewed": rng.lognormal(y / 3, 0.5),
            "count": rng.poisson(2 + y).astype(float),
            "colour": np.array(["r", "g", "b", "k"])[(y + rng.binomial(3, 0.2, row_count)) % 4],
            "flag": np.where(rng.random(row_count) < 0.3 + 0.1 * y, "on", "off"),
            "y": np.array(["a", "-1", "0"])[y],
        }
    )


def permute_frame(frame, seed):
    """Return `frame` with its rows and columns permuted and its labels renamed."""
    rng = np.random.default_rng(seed)
    frame = frame.iloc[rng.permutation(len(frame)), rng.permutation(frame.shape[1])].astype(object)
    for name in frame:
        labels = [value for value in frame[name].unique() if isinstance(value, str)]
        if labels:
            frame[name] = frame[name].map(
                dict(zip(labels, map("v{}".format, rng.permutation(len(labels))), strict=True))
            )
    return frame


def create_factorial_frame():
    frame = pd.DataFrame(product("abc", repeat=5), columns=list("pqrst"))
    return frame.assign(y=np.where((frame == "a").sum(axis=1) > 1, "yes", "no"))


CASES = {
    "mixed": create_mixed_frame,
    "gaps": lambda: create_mixed_frame(200).mask(np.random.default_rng(0).random((200, 6)) < 0.1),
    "sampled": lambda: create_mixed_frame(2500).round(0),
    "symmetric": create_factorial_frame,
    "regression": lambda: create_mixed_frame(200).assign(y=lambda frame: frame["normal"] * frame["count"]),
    "tic-tac-toe": None,
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_order_and_label_names_do_not_matter(case, request):
    if CASES[case]:
        frame = CASES[case]()
    else:
        frame = datagen.read(request.getfixturevalue("shared") / f"data/natural/{case}.arff")
    first, second = (
        describe(data, frame.columns[-1], groups="all").drop("AutoCorrelation")
        for data in (frame, permute_frame(frame, 1))
    )
    pd.testing.assert_series_equal(first, second, rtol=1e-8, atol=1e-10, check_names=False)


def create_nominal_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("abc"), (500, 6)), columns=list("pqrstu"))
    return frame.assign(y=(frame["p"] == "a") ^ (frame["q"] == "b") ^ (rng.random(500) < 0.1)).astype(str)


@pytest.mark.parametrize(
    ("create_frame", "groups"),
    [
        (create_mixed_frame, "all"),
        (create_nominal_frame, [name for name in GROUPS if name != "model"]),
        pytest.param(
            create_nominal_frame,
            "model",
            marks=pytest.mark.xfail(strict=True, reason="trees still move more"),
        ),
    ],
)
def test_features_are_stable_under_one_missing_cell(create_frame, groups):
    before = describe(create_frame(), groups=groups)
    others = before.index.difference(before.filter(like="Missing").index)
    for column in create_frame():
        frame = create_frame()
        frame.loc[7, column] = None
        after = describe(frame, groups=groups)
        pd.testing.assert_series_equal(before[others], after[others], rtol=0.05, atol=0.02)


def test_attribute_entropy_does_not_grow_with_rows():
    small_entropy, large_entropy = (
        np.mean(
            [
                describe(create_mixed_frame(row_count, seed), features="mean_attribute_entropy")
                for seed in range(8)
            ]
        )
        for row_count in (125, 1000)
    )
    assert small_entropy == pytest.approx(large_entropy, abs=0.05)


def test_concept_variation_still_works_with_twenty_attributes():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((1000, 20)))
    simple, noise = (describe(x.assign(y=y), groups="concept") for y in (x[0] > 0.5, rng.random(1000) > 0.5))
    assert simple["concept_variation"] < 0.35
    assert noise["concept_variation"] == pytest.approx(0.5, abs=0.03)
    assert noise["relative_concept_variation"] == pytest.approx(1, abs=0.06)


def test_complexity_increases_and_landmarkers_decrease_with_class_overlap():
    rng = np.random.default_rng(0)
    y, noise = rng.random(400) < 0.5, rng.normal(size=(400, 3))
    separated, overlapping, identical = (
        describe(
            pd.DataFrame(noise + separation * y[:, None]).assign(y=y), groups=["complexity", "landmarking"]
        ).dropna()
        for separation in (3, 1, 0)
    )
    complexity, landmarkers = (
        get_feature_names("complexity"),
        separated.index.difference(get_feature_names("complexity")),
    )
    assert (separated[complexity] < overlapping[complexity]).all()
    assert (overlapping[complexity] < identical[complexity]).all()
    assert (separated[landmarkers] > overlapping[landmarkers]).all()
    assert (overlapping[landmarkers] > identical[landmarkers]).all()
    assert identical[landmarkers].between(0.42, 0.58).all()


def test_neighbour_measures_need_little_memory_on_a_large_table():
    x = np.random.default_rng(0).normal(size=(80, 67_000)).T
    table = read_table(pd.DataFrame(x).assign(y=x[:, 0] > 0))
    tracemalloc.start()
    features = describe_table(table, ["n1", "n2", "one_nn", "concept_variation"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not features.reasons
    assert peak < 3 * x.nbytes


def test_a_sample_of_sorted_repeated_rows_is_unbiased():
    rows = [("a", "yes")] * 8000 + [("a", "no")] * 2000 + [("b", "no")] * 10_000
    assert describe(pd.DataFrame(rows), features="stump")["stump"] == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("frame", "feature", "reason"),
    [
        (
            create_mixed_frame(30).assign(normal=1.0, skewed=2.0, count=3.0),
            "mean_abs_correlation",
            "no numeric attribute varies",
        ),
        (create_mixed_frame(30).assign(y="a"), "stump", "the target has only one value"),
        (create_mixed_frame(30).assign(y=None), "class_entropy", "no row has a target value"),
        (create_mixed_frame(30).assign(y=np.arange(30.0)), "class_entropy", "the target is numeric"),
        (create_mixed_frame(30)[["y"]], "mean_skewness", "there are no attributes besides the target"),
        (create_mixed_frame(30)[["flag", "y"]], "mean_skewness", "there are no numeric attributes"),
        (
            create_mixed_frame(30).assign(normal=np.nan, skewed=np.inf),
            "mean_abs_correlation",
            "fewer than two numeric",
        ),
        (create_mixed_frame(30).assign(normal=lambda f: f["normal"] * 1e200), "mean_eigenvalue", "too large"),
        (create_mixed_frame(1), "mean_skewness", "constant"),
        (create_mixed_frame(0), "log_rows", "there are no rows"),
        (
            pd.DataFrame(np.random.default_rng(0).random((8, 50))).assign(y=list("ab") * 4),
            "roy_root",
            "too few rows",
        ),
    ],
)
def test_an_inapplicable_feature_is_null_with_a_reason(frame, feature, reason):
    features = describe(frame, groups="all")
    assert features.index.tolist() == get_feature_names("all")
    assert set(features.attrs["reasons"]) == set(features.index[features.isna()])
    assert reason in features.attrs["reasons"][feature]


@st.composite
def draw_small_frame(draw):
    row_count = draw(st.integers(0, 12))
    kinds = st.sampled_from(
        [[0.0, 1.0], [-1.5, 0.0, 2.0, 1e9, np.nan], ["a", "b"], ["a", "b", "c", "d", None]]
    )
    columns = [
        draw(st.lists(st.sampled_from(draw(kinds)), min_size=row_count, max_size=row_count))
        for _ in range(draw(st.integers(1, 4)))
    ]
    return pd.DataFrame(dict(enumerate(columns)))


@given(draw_small_frame(), st.sampled_from([None, False]))
def test_no_small_table_crashes(frame, target):
    features = describe(frame, target, groups="all", summaries=["mean", "none"])
    assert set(features.attrs["reasons"]) == set(features.index[features.isna()])
    assert distance(frame, frame) == 0


def test_unlabelled_data():
    features = describe(create_mixed_frame(), target=False)
    assert features["attributes"] == 6
    assert features.attrs["task"] == "unlabelled"
    assert features.attrs["reasons"]["stump"] == "there is no target"
    assert features[["mean_skewness", "mean_attribute_entropy", "mean_concentration"]].notna().all()


def test_a_feature_is_independent_of_the_selection():
    table = read_table(create_mixed_frame(60))
    for name, value in describe_table(table, groups="all").values.items():
        assert describe_table(table, name).values == {name: value}


def test_features_of_shuffled_rows_are_continuous():
    frame = create_mixed_frame(3000)
    perturbed = frame.assign(normal=frame["normal"] + 1e-7 * frame["skewed"])
    first, second = (
        describe_table(read_table(data), groups="landmarking", shuffled=True) for data in (frame, perturbed)
    )
    assert first.values == pytest.approx(second.values, abs=1e-3)


@pytest.mark.parametrize(("factor", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_landmarkers_on_fixed_folds_ignore_a_columns_unit_and_origin(factor, offset):
    frame = CASES["regression"]()
    rescaled = frame.assign(normal=frame["normal"] * factor + offset)
    expected, actual = (
        describe_table(read_table(data), groups="landmarking", shuffled=True) for data in (frame, rescaled)
    )
    assert actual.values == pytest.approx(expected.values, abs=1e-6)


def test_summaries():
    frame = pd.DataFrame({"a": [0, 2], "b": [1, 3], "c": [10, 12], "y": ["p", "q"]})
    features = describe(frame, features=["mean", "q75_mean"], summaries=["none", "quantiles", "hist2"])
    assert features.to_dict() == {
        **{"mean[a]": 1, "mean[b]": 2, "mean[c]": 11},
        **{"min_mean": 1, "q25_mean": 1.5, "median_mean": 2, "q75_mean": 6.5, "max_mean": 11},
        **{"hist1of2_mean": 2 / 3, "hist2of2_mean": 1 / 3},
    }


@pytest.mark.parametrize(
    ("option", "fix"),
    [
        ({"features": "mean_skew"}, "mean_skewness"),
        ({"groups": "stats"}, "statistical"),
        ({"summaries": "meen"}, "mean"),
    ],
)
def test_an_unknown_name_is_rejected_with_a_suggestion(option, fix):
    with pytest.raises(DatagenError, match=fix):
        describe(create_mixed_frame(10), **option)


def test_distance():
    frame, resampled, other = create_mixed_frame(), create_mixed_frame(seed=1), create_factorial_frame()
    assert distance(frame, frame[["flag", "count", "skewed", "colour", "normal", "y"]]) == pytest.approx(
        0, abs=1e-9
    )
    assert distance(frame, other) == pytest.approx(distance(other, frame))
    assert (
        0
        < distance(frame, resampled)
        < distance(frame, resampled.drop(columns="normal"))
        < distance(frame, other)
        < 1
    )


def test_distance_pairs_similar_attributes_and_the_surplus_with_an_empty_one():
    first = Signature(np.array([0.2, np.nan]), np.array([[0.9, 0.9], [0.1, 0.1], [0.5, np.nan]]))
    second = Signature(np.array([0.6, np.nan]), np.array([[0.1, 0.3], [0.9, 0.9]]))
    assert signature_distance(first, second) == pytest.approx((0.2 + (0 + 0.1 + 0.5) / 3) / 2)


def test_a_signature_can_be_stored():
    original = signature(read_table(create_mixed_frame()))
    assert (
        signature_distance(
            original, Signature.from_json(json.loads(json.dumps(original.to_json(), allow_nan=False)))
        )
        == 0
    )
