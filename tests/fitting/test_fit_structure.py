"""`fit` keeps gaps, exact dependencies and rules."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import datagen
from datagen.errors import DatagenError
from datagen.fitting.constraints import find_constraints
from datagen.fitting.scoring import EncodedTable, score_learners
from datagen.fitting.support import detect_support
from datagen.table import Column

ROW_COUNT = 1000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def create_copy(frame, target=False):
    return datagen.load(datagen.fit(frame, target=target)).sample(rows=10_000)


def collect_rows(frame, names):
    return set(frame[list(names)].astype(object).fillna("?").itertuples(index=False))


@pytest.mark.parametrize(
    "codes",
    [[-999] * 120, [-999], [9999] * 3, [-999, -99, -99, 999], [-5] * 27 + [-1] * 180, [-0.5] * 2 + [-9] * 50],
)
@pytest.mark.parametrize("decimals", [0, 2, 12])
def test_no_value_is_generated_between_codes_and_measurements(rng, codes, decimals):
    values = np.append(rng.uniform(20, 80, ROW_COUNT).round(decimals), codes)
    copy = create_copy(pd.DataFrame({"age": values}))["age"]
    assert set(copy[~copy.between(20, 80)]) == set(codes)
    assert copy.isin(codes).mean() == pytest.approx(len(codes) / len(values), abs=0.015)


@pytest.mark.parametrize("row_count", [40, ROW_COUNT])
@pytest.mark.parametrize(
    "terms", [[6, 12, 24, 36, 48, 60], [0.5, 1.25, 7.99, 19.99], [1, 2, 3, 5, 8, 9, 10, 12]]
)
def test_discrete_values_are_not_interpolated(rng, terms, row_count):
    frame = pd.DataFrame({"term": rng.choice(terms, row_count)})
    assert set(create_copy(frame)["term"]) == set(frame["term"])


def test_many_and_rare_discrete_values_are_not_interpolated(rng):
    frame = pd.DataFrame({"amount": 50 * np.minimum(rng.geometric(0.03, ROW_COUNT), 500)})
    assert set(create_copy(frame)["amount"]) <= set(frame["amount"])


def test_gap_between_continuous_ranges_holds_in_each_class(rng):
    is_high = rng.random(ROW_COUNT) < 0.4
    classes = np.where(is_high ^ (rng.random(ROW_COUNT) < 0.2), "a", "b")
    copy = create_copy(pd.DataFrame({"x": rng.random(ROW_COUNT) + 1.5 * is_high, "y": classes}), "y")
    assert not copy["x"].between(1, 1.5).any()


def test_uniform_samples_have_no_gaps(rng):
    assert sum(len(detect_support(rng.random(300)).cuts) > 0 for _ in range(100)) <= 5


@pytest.mark.parametrize("city_count", [6, 200])
@pytest.mark.parametrize("city_type", [str, float])
@pytest.mark.parametrize("country_type", [str, float])
def test_each_city_keeps_its_country(rng, city_count, city_type, country_type):
    cities = rng.integers(city_count, size=ROW_COUNT)
    countries = 10 * rng.permutation(np.arange(city_count) % (3 + city_count // 10))[cities]
    frame = pd.DataFrame({"country": countries.astype(country_type), "city": cities.astype(city_type)})
    nominal = [name for name in frame if frame[name].dtype != float]
    frame = frame.astype(dict.fromkeys(nominal, "category")).assign(x=rng.normal(size=ROW_COUNT))
    assert collect_rows(create_copy(frame), ["city", "country"]) <= collect_rows(frame, ["city", "country"])


def create_locations(rng):
    districts = rng.integers(60, size=ROW_COUNT)
    divisors = {"district": 1, "city": 3, "country": 12}
    frame = pd.DataFrame(
        {name: [f"{name}{code}" for code in districts // size] for name, size in divisors.items()}
    )
    return frame.assign(x=rng.normal(size=ROW_COUNT) + districts // 12, y=rng.choice(["a", "b"], ROW_COUNT))


@pytest.mark.parametrize("target", ["country", "city", "x", False])
def test_hierarchy_holds_for_any_target(rng, target):
    frame, names = create_locations(rng), ["district", "city", "country"]
    assert collect_rows(create_copy(frame, target), names) <= collect_rows(frame, names)


def test_coarse_column_keeps_its_correlations(rng):
    frame = create_locations(rng)
    means = [
        data.groupby("country", observed=True)["x"].mean().sort_index(key=lambda i: i.astype(str))
        for data in (frame, create_copy(frame))
    ]
    assert means[1].tolist() == pytest.approx(means[0].tolist(), abs=0.4)


@pytest.mark.parametrize(
    "pattern", ["city by country", "country by city", "jointly", "city at random", "nested"]
)
def test_dependencies_include_missingness(rng, pattern):
    frame, is_random = create_locations(rng).drop(columns="district"), rng.random(ROW_COUNT) < 0.3
    city_mask, country_mask = {
        "city by country": (frame["country"] == "country0", False),
        "country by city": (False, frame["city"].isin(["city0", "city7"])),
        "jointly": (is_random, is_random),
        "city at random": (is_random, False),
        "nested": (is_random, is_random & (frame["x"] > 1)),
    }[pattern]
    frame.loc[np.broadcast_to(city_mask, ROW_COUNT), "city"] = None
    frame.loc[np.broadcast_to(country_mask, ROW_COUNT), "country"] = None
    copy = create_copy(frame)
    assert collect_rows(copy, ["city", "country"]) <= collect_rows(frame, ["city", "country"])
    assert copy.isna().mean().tolist() == pytest.approx(frame.isna().mean().tolist(), abs=0.03)


def test_label_implies_missing_number(rng):
    frame = create_locations(rng)
    frame.loc[(frame["country"] == "country1") | (rng.random(ROW_COUNT) < 0.1), "x"] = np.nan
    copy = create_copy(frame)
    assert copy.loc[copy["country"] == "country1", "x"].isna().all()


def test_bands_of_a_continuous_column_hold(rng):
    ages = rng.uniform(0, 90, ROW_COUNT)
    copy = create_copy(pd.DataFrame({"age": ages, "band": np.where(ages < 18, "child", "adult")}))
    assert ((copy["age"] < 18) == (copy["band"] == "child")).all()


def test_duplicated_rows_are_not_reproduced(rng):
    frame = pd.DataFrame(rng.normal(size=(100, 4)).round(3), columns=list("abcd"))
    assert len(create_copy(pd.concat([frame] * 3)).merge(frame)) == 0


def test_independent_columns_have_no_dependencies(rng):
    def create_columns():
        for index, cardinality in enumerate([2, 2, 3, 5, 20, 50]):
            values = np.minimum(rng.geometric(1.5 / cardinality, 100), cardinality).astype(float)
            yield Column(f"x{index}", np.where(rng.random(100) < 0.1 * index, np.nan, values))

    assert sum(bool(find_constraints(list(create_columns()), None).dependencies) for _ in range(60)) <= 3


@pytest.mark.slow
def test_rules_survive_with_a_known_truth(rng):
    cells = rng.integers(2, size=(ROW_COUNT, 8))
    is_positive = np.where(cells[:, 0], cells[:, 1] == cells[:, 2], cells[:, 3] & cells[:, 4])
    frame = pd.DataFrame(np.where(cells, "x", "o")).add_prefix("c").assign(y=np.where(is_positive, "p", "n"))
    spec = datagen.load(datagen.fit(frame))
    copy = spec.sample()
    tree = DecisionTreeClassifier(random_state=0)
    assert cross_val_score(tree, copy.iloc[:, :-1] == "x", copy["y"]).mean() > 0.92
    assert spec.truth.bayes_error < 0.05


def test_scores_match_scikit_learn(rng):
    classes = rng.integers(3, size=300)
    features = (rng.normal(size=(300, 4)) + classes[:, None]).astype(np.float32)
    learners = DecisionTreeClassifier(random_state=0), GaussianNB(), KNeighborsClassifier(1)
    expected = [
        learner.fit(features[:200], classes[:200]).score(features[200:], classes[200:])
        for learner in learners
    ]
    scores = score_learners(EncodedTable(features, classes), np.arange(200), np.arange(200, 300))
    assert scores.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ('points="6;12" weights="3;1"', 'points="6;12" weights="1;3"', 0.25),
        ('quantiles="0;1;2;3" weights="1;0;1"', 'quantiles="0;3"', 1 / 3),
        ('quantiles="-9;-9;0;1" weights="1;0;4"', 'quantiles="0;1"', 0.4),
    ],
)
def test_weighted_empirical_has_the_closed_form_bayes_error(first, second, expected):
    spec = datagen.load(f"""<dataset target="y"><attgen attname="y" type="fixedprob" values="a;b"/>
      <attgen attname="x" type="transition" parent="y">
        <attgen type="empirical" {first}/><attgen type="empirical" {second}/>
      </attgen></dataset>""")
    assert spec.truth.bayes_error == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("", "exactly one of quantiles and points"),
        ('points="1;2" quantiles="1;2"', "exactly one of quantiles and points"),
        ('quantiles="1;2" weights="1;1"', "2 weights for 1 intervals"),
        ('points="1;2" weights="0;0"', "positive, finite sum"),
        ('points="1;2" weights="-1;2"', "non-negative"),
    ],
)
def test_invalid_empirical_is_refused(attributes, message):
    with pytest.raises(DatagenError, match=message):
        datagen.load(f'<dataset><attgen type="empirical" {attributes}/></dataset>')


@pytest.mark.parametrize("target", ["total", "y", False])
def test_linear_relations_hold(rng, target):
    net, tax, celsius = rng.gamma(2, 20, (3, 300)).round(2)
    frame = pd.DataFrame({"total": (net + tax).round(2), "net": net, "tax": tax, "c": celsius})
    copy = create_copy(frame.assign(f=1.8 * celsius + 32, y=rng.choice(["a", "b"], 300)), target)
    assert copy["total"].to_numpy() == pytest.approx(copy["net"] + copy["tax"])
    assert copy["f"].to_numpy() == pytest.approx(1.8 * copy["c"] + 32)
    assert copy["tax"].min() >= 0


@pytest.mark.slow
def test_random_classes_get_no_subclasses(rng):
    def create_noise():
        return pd.DataFrame(rng.normal(size=(200, 2))).add_prefix("x").assign(y=rng.choice(["a", "b"], 200))

    assert sum("subclass" in datagen.fit(create_noise()) for _ in range(10)) <= 1


@pytest.mark.parametrize(
    ("step", "offset", "count"), [(50, 0, 700), (0.25, 0, 400), (1, 0.99, 300), (7, 3, 10**5)]
)
def test_values_stay_on_their_grid(rng, step, offset, count):
    values = offset + step * rng.integers(count, size=ROW_COUNT)
    copy = create_copy(pd.DataFrame({"x": values}))["x"]
    indices = (copy - offset) / step
    assert np.allclose(indices, indices.round(), atol=1e-6, rtol=0)
    assert copy.median() == pytest.approx(np.median(values), rel=0.05)


@pytest.mark.parametrize("dtype", [int, bool])
@pytest.mark.parametrize("drop_first", [False, True])
def test_one_hot_columns_stay_exclusive(rng, dtype, drop_first):
    frame = pd.get_dummies(rng.choice(list("abcde"), ROW_COUNT), dtype=dtype, drop_first=drop_first)
    copy = create_copy(frame)
    assert list(copy) == list(frame)
    assert len(collect_rows(copy, frame)) == 5


def test_a_sum_of_discrete_columns_holds(rng):
    frame = pd.DataFrame(rng.integers(6, size=(ROW_COUNT, 2)), columns=["siblings", "parents"])
    copy = create_copy(frame.assign(family=frame.sum(axis=1) + 1))
    assert (copy.family == copy.siblings + copy.parents + 1).all()


def test_a_structural_zero_is_kept(rng):
    sex = rng.choice(["f", "m"], ROW_COUNT)
    frame = pd.DataFrame(
        {"sex": sex, "pregnant": np.where(sex == "f", rng.choice(["no", "yes"], ROW_COUNT), "no")}
    )
    assert collect_rows(create_copy(frame), frame) == collect_rows(frame, frame)


def test_independent_columns_get_no_joint_column(rng):
    assert "joint1" not in datagen.fit(pd.DataFrame(rng.integers(4, size=(ROW_COUNT, 30))), target=False)
