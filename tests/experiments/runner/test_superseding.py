import pandas as pd
import pytest

import datagen
from datagen.experiments import evaluate
from datagen.experiments.evaluation import evaluation
from datagen.studies.run_table import open_runs

DATA = """<dataset name="s" rows="60" target="y"><param name="g" value="{}"/>
  <attgen attname="y" type="fixedprob" values="z;a"/>
  <attgen attname="x" type="normal" mean="${{g}} * (y == 'a')"/>
  <variant name="t" set="g=0"/></dataset>"""
BODY = '<algorithm name="stump"/><algorithm name="majority"/><evaluation folds="2"/>'


@pytest.fixture
def data(tmp_path):
    def write_spec(class_distance):
        (path := tmp_path / "s.xml").write_text(DATA.format(class_distance))
        return path

    return write_spec


def read_results(path, view="results"):
    with datagen.open_database(path) as database:
        return database.query(f"select * from {view} order by run_id")


def test_an_edit_supersedes_old_runs_everywhere_and_undoing_it_restores_them(cli, experiment, data, tmp_path):
    path, db = experiment(BODY, '<data spec="s.xml"/>'), tmp_path / "generated/experiments.db"
    for class_distance, expected_ids, expected_output in (
        (2, [1, 2], "2 were"),
        (1, [3, 4], "2 were"),
        (2, [1, 2], "0 were"),
    ):
        data(class_distance)
        output = cli("run", path, "--jobs", 1).out
        assert expected_output in output
        cli("db", "export", "-o", "out.csv", "--experiment", "e")
        cli("db", "import", db, "--db", "all.db")
        for results in (read_results(db), pd.read_csv(tmp_path / "out.csv")):
            assert list(results.run_id) == expected_ids
            assert set(results.dataset) == {"s"}
        assert list(read_results(tmp_path / "all.db").run_id) == expected_ids
    assert "2 runs of earlier versions are superseded" in output
    assert len(read_results(db, "all_results")) == 4
    compared = datagen.study.compare(db).set_index("learner")
    assert compared["mean"]["stump"] == pytest.approx(read_results(db).accuracy[0])


def test_calls_with_other_arguments_accumulate_until_their_data_is_edited(experiment, data, tmp_path):
    path, db = experiment(BODY, '<data spec="s.xml"/>'), tmp_path / "r.db"
    data(2)
    datagen.run(path, db, queue=True)
    datagen.run(path, db, algorithms="knn", queue=True)
    assert list(read_results(db).algorithm) == ["stump", "majority", "knn"]
    data(1)
    datagen.run(path, db, algorithms="tree", queue=True)
    assert list(read_results(db).algorithm) == ["tree"]


def test_an_edited_test_file_supersedes_and_has_no_bayes_error(data, tmp_path):
    path, db = data(2), tmp_path / "r.db"
    for row_count in (20, 30):
        datagen.load(path).sample(row_count, 1).to_csv(tmp_path / "test.csv", index=False)
        method = evaluation("holdout", test=str(tmp_path / "test.csv"))
        datagen.run(data=path, algorithms="stump", evaluation=method, db=db, jobs=1)
    (run,) = read_results(db).itertuples()
    assert run.run_id == 2
    assert run.test == "test.csv"
    assert pd.isna(run.bayes_error)


def test_the_bayes_error_is_that_of_the_rows_tested_on(data, tmp_path):
    method = [evaluation("holdout"), evaluation("holdout", test="t")]
    results = datagen.run(data=data(2), algorithms="stump", evaluation=method, db=tmp_path / "r.db", jobs=1)
    assert list(results.bayes_error) == pytest.approx([0.1587, 0.5], abs=0.005)
    with open_runs(tmp_path / "r.db", None, "test == 't'") as runs:
        assert list(runs.get_values("bayes_error")) == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("method", "setting", "is_file_only"),
    [
        ("biasvariance", 'folds="2"', True),
        ("curve", 'folds="3"', True),
        ("curve", 'share=".3"', True),
        ("biasvariance", 'test_rows="50"', False),
        ("curve", 'test_rows="50"', False),
    ],
)
def test_an_option_that_no_dataset_uses_is_rejected(cli, experiment, data, method, setting, is_file_only):
    data(2)
    body = f'<algorithm name="stump"/><evaluation method="{method}" {setting}/>'
    spec, file = '<data spec="s.xml"/>', '<data files="mixed.csv"/>'
    result = cli("run", experiment(body, spec if is_file_only else file), "--queue")
    assert result.status == 2
    assert "experiment.xml:3: " in result.err
    assert setting in result.err
    assert cli("run", experiment(body, spec + file), "--queue").status == 0


def test_evaluate_rejects_an_unused_option(numeric):
    with pytest.raises(datagen.DatagenError, match="applies only to specs"):
        evaluate(numeric, "stump", evaluation=evaluation("curve", test_rows=50))


def test_the_number_of_clusters_is_shown_where_it_is_the_estimators_default(tmp_path):
    pd.DataFrame({"x": range(32), "y": list("abcdefgh") * 4}).to_csv(path := tmp_path / "d.csv", index=False)
    results = datagen.run(data=path, algorithms="som", evaluation="cluster", db=tmp_path / "r.db", jobs=1)
    assert results.status[0] == "done"
    assert results.settings[0] == "n_clusters=8"


def test_a_copy_of_a_spec_cannot_supersede_the_originals_runs(cli, experiment, tmp_path):
    path, copy = experiment(BODY), tmp_path / "copy.xml"
    copy.write_text(path.read_text())
    assert [cli("run", spec_path, "--queue").status for spec_path in (path.name, copy, path)] == [0, 0, 0]
    copy.write_text(path.read_text().replace("stump", "knn"))
    result = cli("run", copy, "--queue")
    assert result.status == 2
    assert f"belongs to {path}" in result.err
    assert list(read_results(tmp_path / "generated/experiments.db", "all_results").algorithm) == [
        "stump",
        "majority",
    ]
