"""Experiments, descriptions and advice use the decided problem, and never train on a test file."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import datagen
from datagen import DatagenError
from datagen.experiments import evaluate, train
from datagen.experiments.evaluation import evaluation
from datagen.experiments.runner.datasets import create_dataset_record, load_queued_dataset
from datagen.experiments.runner.reading import read_experiment
from datagen.experiments.runner.running import prepare_runs
from datagen.experiments.sources import load_dataset, resolve_sources
from datagen.formats.reading import ReadOptions

SPEC = """<dataset name="a" rows="60">
  <attgen attname="x" count="2" type="normal"/><concept type="linear" bayeserror=".2"/>
  <variant name="later" rows="40"/>
</dataset>"""


@pytest.fixture(autouse=True)
def noise(tmp_path, monkeypatch):
    """Pure noise, sorted by class, with a row number."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)).round(3), columns=["a", "b"])
    frame.insert(0, "Id", range(1, 301))
    frame["class"] = np.repeat(["x", "y"], 150)
    frame.to_csv("noise.csv", index=False)
    return frame


def parse_experiment(data, test=None):
    holdout = f'<evaluation method="holdout" test="{test}"/>' if test else ""
    Path("e.xml").write_text(f'<experiment><data {data}/><algorithm name="tree"/>{holdout}</experiment>')
    return read_experiment("e.xml", {})


def load_file(path, **options):
    return resolve_sources(path, ReadOptions(**options))[0].load()


def test_sorted_noise_scores_at_chance_unless_the_id_is_kept():
    # Three standard errors of an accuracy of .5 on 300 rows.
    assert evaluate("noise.csv", "tree").scores["accuracy"] == pytest.approx(0.5, abs=0.087)
    assert evaluate(load_file("noise.csv", keep="Id"), "tree").scores["accuracy"] > 0.98


def test_a_model_predicts_rows_with_or_without_the_id(noise):
    model = train("noise.csv", "tree")
    assert model.predict(noise).tolist() == model.predict(noise[["a", "b"]]).tolist()


def test_describe_returns_the_problem():
    assert datagen.describe("noise.csv", groups="simple").attrs["problem"]["ignored"] == {"Id": "identifier"}
    problems = datagen.describe(["noise.csv"], groups="simple", ignore="a", keep="Id").attrs["problems"]
    assert problems["noise.csv"]["ignored"] == {"a": "specified"}


@pytest.mark.slow
def test_recommend_expects_chance_and_returns_the_problem():
    advice = json.loads(json.dumps(datagen.recommend("noise.csv").to_dict()))
    assert advice["ranking"][0]["expected"] < 0.65
    assert advice["problem"]["ignored"] == {"Id": "identifier"}


@pytest.mark.slow
def test_search_scores_at_chance_and_returns_the_problem():
    result = datagen.search("noise.csv", budget=6)
    assert result.score < 0.7
    assert result.to_dict()["problem"]["ignored"] == {"Id": "identifier"}


@pytest.mark.parametrize(
    ("attributes", "expected"), [("", ["a", "b"]), ('keep="Id" ignore="a" encoding="cp1252"', ["Id", "b"])]
)
def test_a_queued_file_is_reread_with_its_stored_decision(noise, attributes, expected):
    if attributes:
        noise.replace("x", "é").to_csv("noise.csv", index=False, encoding="cp1252")
    record = create_dataset_record(parse_experiment(f'files="noise.csv" {attributes}').sources[0].load())
    assert [attribute.name for attribute in load_queued_dataset(record).matrix.inputs] == expected


def test_a_record_without_a_problem_is_reread_with_all_columns():
    record = replace(create_dataset_record(load_file("noise.csv", keep="Id")), problem=None)
    assert len(load_queued_dataset(record).matrix.inputs) == 3


def test_the_identity_of_a_dataset_follows_its_inputs(noise):
    key = create_dataset_record(load_file("noise.csv")).key
    assert create_dataset_record(load_file("noise.csv", keep="Id")).key != key
    assert create_dataset_record(load_file("noise.csv", ignore="Id", target="class")).key == key
    noise.drop(columns="Id").to_csv("noise.csv", index=False)
    assert create_dataset_record(load_file("noise.csv")).key == key


@pytest.mark.parametrize("labels", [{"x": "x.", "y": "y."}, {"x": "X"}, {"x": 0, "y": 1}, {"y": "yes"}])
def test_a_test_file_with_other_labels_is_rejected_before_queueing(noise, labels):
    noise.replace({"class": labels}).to_csv("other.csv", index=False)
    with pytest.raises(DatagenError, match=r"other\.csv.*training labels are 'x', 'y'"):
        prepare_runs(parse_experiment('files="noise.csv"', "other.csv"), jobs=1)


def test_a_test_file_may_have_a_rare_new_class(noise):
    noise.loc[0, "class"] = "z"
    noise.to_csv("other.csv", index=False)
    assert load_dataset("noise.csv").load_test_file(Path("other.csv")).classes == ("x", "y", "z")


@pytest.mark.parametrize("pattern", ["*.csv", ".", "noise.csv;other.csv"])
def test_the_holdout_file_is_not_trained_on(noise, pattern):
    noise.to_csv("other.csv", index=False)
    sources = parse_experiment(f'files="{pattern}"', "other.csv").sources
    assert [source.data.name for source in sources] == ["noise.csv"]


def test_a_pattern_that_matches_only_the_holdout_file_is_rejected():
    with pytest.raises(DatagenError, match="all data files are test files"):
        parse_experiment('files="*.csv"', "noise.csv")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.csv", "a.test.csv"], ["a.csv"]),
        (["a.csv", "a_test.csv"], ["a.csv"]),
        (["aTest.csv", "aTrain.csv"], ["aTrain.csv"]),
        (["a_testing.csv", "a_training.csv"], ["a_training.csv"]),
        (["a_train.csv", "a_test.csv"], ["a_train.csv"]),
        (["train.csv", "test.csv"], ["train.csv"]),
        (["blood.csv", "blood-test.csv"], ["blood-test.csv", "blood.csv"]),
        (["a.test.csv"], ["a.test.csv"]),
    ],
)
def test_a_directory_excludes_test_splits(names, expected):
    Path("data").mkdir()
    for name in names:
        Path("data", name).touch()
    assert [source.data.name for source in resolve_sources("data")] == expected


def test_a_directory_excludes_variants():
    datagen.build(SPEC, "data/a.arff")
    assert [source.data.name for source in resolve_sources("data")] == ["a.arff"]


def test_a_built_file_has_the_bayes_error_of_its_manifest():
    datagen.build(SPEC, "a.csv")
    expected = json.loads(Path("a.csv.json").read_text())["truth"]["bayes_error"]
    assert create_dataset_record(load_dataset("a.csv")).truth["bayes_error"] == expected
    outcome = evaluate("a.csv", "tree", evaluation=evaluation("holdout", test="a.later.csv"))
    assert outcome.measures[0].value == pytest.approx(0.2, abs=0.01)


def test_the_manifest_truth_is_not_used_for_another_problem_or_other_rows():
    path = datagen.build(SPEC, "a.csv")
    assert create_dataset_record(load_file("a.csv", ignore="x1")).truth is None
    assert create_dataset_record(load_file("a.csv", target="x1")).truth is None
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:40]))
    assert create_dataset_record(load_dataset("a.csv")).truth is None


def test_a_built_file_keeps_its_seed_when_saved_again():
    path = datagen.build(SPEC, "a.csv", seed=7)
    assert create_dataset_record(load_dataset("a.csv")).seed == "7"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert create_dataset_record(load_dataset("a.csv")).seed == "7"


@pytest.mark.parametrize(("header", "row_count"), [("true", 20), ("false", 21)])
def test_a_queued_file_is_reread_with_its_header_option(header, row_count):
    Path("a.csv").write_text("".join(f"{index}.5,{index % 2}\n" for index in range(21)))
    record = create_dataset_record(parse_experiment(f'files="a.csv" header="{header}"').sources[0].load())
    assert len(load_queued_dataset(record).matrix) == row_count


def test_an_ignored_column_need_not_parse(noise):
    noise["a"] = [*noise["a"][:-1], "1O"]
    noise.to_csv("noise.csv", index=False)
    assert (
        len(load_queued_dataset(create_dataset_record(load_file("noise.csv", ignore="a"))).matrix.inputs) == 1
    )


def test_rows_cannot_override_a_factor_of_a_suite():
    Path("s.xml").write_text(
        '<suite><param name="n" values="20;40"/><dataset rows="${n}">'
        '<attgen attname="x" type="normal"/><concept type="linear"/></dataset></suite>'
    )
    with pytest.raises(DatagenError, match="set"):
        parse_experiment('spec="s.xml" rows="50"')


def test_a_rerun_stores_the_truth_that_the_database_lacks(tmp_path):
    spec = datagen.load(SPEC)
    spec.build("a.csv")
    arguments = {"data": "a.csv", "algorithms": "majority", "db": tmp_path / "r.db", "jobs": 1}
    datagen.run(**arguments)
    with closing(sqlite3.connect(tmp_path / "r.db")) as connection, connection:
        connection.execute("UPDATE datasets SET truth = NULL, bayes_error = NULL")
    assert datagen.run(**arguments).bayes_error.tolist() == pytest.approx([spec.truth.bayes_error])
