import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import datagen
from datagen.errors import DatagenError
from datagen.fitting.groups import group_classes

SOURCE = """<dataset rows="3000" target="y">
  <attgen attname="y" type="fixedprob" values="no;it's \\; yes" probabilities=".7;.3"/>
  <attgen attname="a" type="normal" mean="2 * (y == 'no')"/>
  <attgen attname="z1" type="lognormal" mu=".8 * a" sigma=".4" decimals="2"/>
  <attgen attname="cost $${x}" type="combi">
    <attgen probability=".6" type="constant" value="0"/><attgen probability=".4" type="gamma" shape="3"/>
  </attgen>
  <attgen attname="tiny" type="normal" mean="1e-9" stddev="1e-10"/>
  <attgen attname="b" type="transition" parent="a" cuts="1.5" values="lo;&lt;hi&gt;">
    <attgen type="fixedprob" probabilities=".9;.1"/><attgen type="fixedprob" probabilities=".2;.8"/>
  </attgen>
  <missing attributes="tiny" rate=".4" where="y != 'no'"/>
</dataset>"""


@pytest.fixture(scope="module")
def pair():
    original = datagen.load(SOURCE).sample()
    return original, datagen.load(datagen.fit(original)).sample(rows=20_000)


def test_columns_and_marginals(pair):
    original, copy = pair
    assert copy.dtypes.equals(original.dtypes)
    for name in original.select_dtypes("number"):
        assert stats.ks_2samp(original[name].dropna(), copy[name].dropna()).statistic < 0.035
    assert (copy["cost ${x}"] == 0).mean() == pytest.approx(0.6, abs=0.02)
    assert (copy["y"] == "no").mean() == pytest.approx(0.7, abs=0.02)
    assert copy["z1"].round(2).equals(copy["z1"])


def test_dependencies_and_the_class(pair):
    def compute_correlations(frame):
        codes = frame.assign(b=frame["b"].cat.codes, y=frame["y"].cat.codes)
        return codes.corr("spearman").to_numpy()

    assert compute_correlations(pair[1]) == pytest.approx(compute_correlations(pair[0]), abs=0.07)


def test_missing_values_follow_the_class(pair):
    rates = pair[1]["tiny"].isna().groupby(pair[1]["y"]).mean()
    assert rates.tolist() == pytest.approx([0, 0.4], abs=0.04)


def test_no_row_and_no_identifier_is_copied():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 3)).round(4), columns=list("abc"))
    frame.loc[0] = [71.2345, 82.3456, 93.4567]
    frame["who"] = pd.Categorical([f"patient {index}" for index in range(60)])
    frame["y"] = pd.Categorical(["lone", *["p", "q"] * 29, "p"])
    text = datagen.fit(frame)
    assert "patient" not in text
    assert not re.search('when="lone(.1)?" type="(empirical|constant" value="[-0-9])', text)
    assert "71.2345" not in text
    assert datagen.load(text).sample(rows=5000).merge(frame, on=list("abc")).empty


@pytest.mark.parametrize("target", ["b", False])
def test_regression_and_unlabelled_data(target):
    rng = np.random.default_rng(0)
    a = rng.normal(size=1000)
    frame = pd.DataFrame({"a": a, "b": np.exp(a + rng.normal(size=1000)), "same": 3.0, "none": np.nan})
    spec = datagen.load(datagen.fit(frame, target=target))
    copy = spec.sample(rows=10_000)
    assert spec.target == (target or None)
    actual, expected = (data["a"].corr(data["b"], "spearman") for data in (copy, frame))
    assert actual == pytest.approx(expected, abs=0.03)
    assert (copy["same"] == 3).all()
    assert copy["none"].isna().all()


def test_classes_are_grouped_unless_they_differ():
    classes = np.repeat([0, 1, 2, 3], [200, 200, 200, 2])
    codes = np.concatenate([np.tile([0, 1], 200), np.tile([0, 1, 1, 1], 50), [1, 1]])
    assert group_classes(codes, classes, 4) == [[0, 1], [2, 3]]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["iris", "labor", "zoo", "analcatdata_braziltourism"])
def test_real_files_fit_and_build(cli, shared, name):
    path = shared / "data" / "natural" / f"{name}.arff"
    result = cli("fit", path, "-o", "like.xml")
    assert result.status == 0
    assert result.out == "like.xml\n"
    assert "no privacy guarantee" in result.err
    assert cli("build", "like.xml", "-o", "like.arff").status == 0
    assert datagen.read("like.arff").shape == datagen.read(path).shape


def test_refusals(cli, tmp_path):
    (tmp_path / "few.csv").write_text("a,y\n1,p\n2,q\n3,p\n")
    assert "few.csv: there are 3 usable rows" in cli("fit", "few.csv").err
    assert "the data itself" in cli("fit", "few.csv", "-o", "few.csv").err
    with pytest.raises(DatagenError, match="'who'"):
        datagen.fit(pd.DataFrame({"a": range(40), "who": [f"n{index}" for index in range(40)]}))


def test_a_sparse_column_keeps_its_decimals():
    values = np.concatenate([np.zeros(4000), np.arange(15) / 10 + 0.05]).round(2)
    copy = datagen.load(datagen.fit(pd.DataFrame({"a": values}), target=False)).sample(rows=50_000)["a"]
    assert copy[copy > 0].nunique() > 30
    assert (copy > 0).mean() == pytest.approx(15 / 4015, rel=0.25)


def test_no_extreme_is_written_with_all_its_digits():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(size=(100, 20))).add_prefix("x")
    text = datagen.fit(frame, target=False)
    assert not [value for value in (*frame.min(), *frame.max()) if repr(value) in text]
    copy = datagen.load(text).sample(rows=2000)
    assert (copy.min() >= frame.min()).all()
    assert (copy.max() <= frame.max()).all()


def test_the_spec_says_what_dates_become():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=30)})
    assert "milliseconds" in datagen.fit(frame, target=False)


@pytest.mark.parametrize("name", ["other.csv", "other.ARFF", "other.csv.gz"])
def test_a_data_file_is_not_replaced_by_a_spec(cli, tmp_path, name):
    pd.DataFrame({"a": range(30), "y": ["p", "q"] * 15}).to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / name).write_text("kept")
    assert "a spec, not data" in cli("fit", "data.csv", "-o", name).err
    assert (tmp_path / name).read_text() == "kept"


def test_small_values_of_a_skewed_column_stay_distinct():
    frame = pd.DataFrame({"a": np.random.default_rng(0).lognormal(0, 6, 3000)})
    copy = datagen.load(datagen.fit(frame, target=False)).sample(rows=20_000)
    assert stats.ks_2samp(frame["a"], copy["a"]).statistic < 0.05


def create_sorted_noise():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["a", "b"])
    frame.insert(0, "Id", np.arange(1, 401))
    return frame.assign(**{"class": np.repeat(["x", "y"], 200)})


def test_identifier_does_not_predict_the_class():
    spec = datagen.load(datagen.fit(create_sorted_noise()))
    assert spec.truth.bayes_error > 0.4
    assert spec.sample().columns.tolist() == ["Id", "a", "b", "class"]


def test_keep_and_ignore_override_the_inputs():
    spec = datagen.load(datagen.fit(create_sorted_noise(), keep=["Id"], ignore=["a"]))
    assert spec.truth.bayes_error < 0.01
    assert spec.sample().columns.tolist() == ["Id", "b", "class"]


def test_problem_is_printed_and_recorded(cli, tmp_path):
    create_sorted_noise().rename(columns={"a": "é---a"}).to_csv(
        tmp_path / "data.csv", index=False, encoding="cp1252"
    )
    result = cli("fit", "data.csv", "--encoding", "cp1252", "--ignore", "é---a")
    assert "target 'class', classification" in result.err
    assert "'Id'" in result.out.split("-->")[0]
    assert datagen.load(result.out).target == "class"


def test_database_is_replaced_only_with_force(cli, tmp_path):
    pd.DataFrame({"y": ["p", "q"] * 15}).to_csv(tmp_path / "data.csv", index=False)
    with closing(sqlite3.connect(tmp_path / "k.db")) as connection:
        connection.execute("create table runs (id)")
    assert cli("fit", "data.csv", "-o", "k.db").status == 2
    assert cli("fit", "data.csv", "-o", "k.db", "--force").status == 0
