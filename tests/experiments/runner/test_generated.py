import json
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

import datagen
from datagen.experiments import sources
from datagen.experiments.evaluation import evaluation
from datagen.experiments.runner.datasets import create_dataset_record

SUITE = """<suite name="s" design="factorial" replicates="2" seed="1">
  <param name="share" values=".5;.7"/>
  <dataset rows="40" target="class">
    <attgen attname="class" type="fixedprob" values="a;b" probabilities="${share};${1 - share}"/>
    <attgen attname="x" count="2" type="normal" mean="2 * (class == 'a')"/>
  </dataset>
</suite>"""


def test_a_suites_cells_share_their_folds_and_can_be_rebuilt(experiment, tmp_path):
    (tmp_path / "suite.xml").write_text(SUITE)
    path = experiment(
        '<algorithm name="tree"><param name="min_samples_leaf" value="${round(10 * data.share)}"/>'
        "</algorithm>"
        '<evaluation folds="4" predictions="true"/>',
        '<data spec="suite.xml"/>',
    )
    results = datagen.run(path, tmp_path / "r.db")
    assert list(results.dataset) == [cell.name for cell in datagen.load(SUITE)]
    assert list(zip(results.suite, results.replicate, strict=True)) == [("s", 1), ("s", 2)] * 2
    with datagen.open_database(tmp_path / "r.db") as database:
        assert len(database.query("select distinct row_index, fold from predictions")) == 40
        stored = database.query(
            "select spec, d.rows, sample, value, accuracy, content_hash from results "
            "join datasets d on id = dataset_id join dataset_params using (dataset_id)"
        )
    assert stored.content_hash.nunique() == 4
    for row in stored.itertuples():
        frame = datagen.load(row.spec).sample(row.rows, row.sample)
        tree = DecisionTreeClassifier(min_samples_leaf=round(10 * row.value), random_state=3)
        scores = cross_val_score(
            tree, frame[["x1", "x2"]], frame["class"], cv=KFold(4, shuffle=True, random_state=3)
        )
        assert row.accuracy == pytest.approx(scores.mean())
    assert [file.suffix for file in sorted(tmp_path.iterdir())] == [".xml", ".csv", ".db", ".xml"]


def test_a_built_file_has_the_content_hash_of_its_spec(tmp_path):
    cell = datagen.load(SUITE)[0]
    files = [cell.load().build(tmp_path / f"d.{format}") for format in ("arff", "csv", "parquet")]
    assert len({sources.load_dataset(source).describe().content_hash for source in (cell, *files)}) == 1


@pytest.mark.slow
def test_a_new_process_plans_the_same_runs_without_importing_scikit_learn(experiment, tmp_path):
    (tmp_path / "suite.xml").write_text(SUITE)
    path = experiment('<algorithm name="tree"/><preprocess name="scale"/>', '<data spec="suite.xml"/>')
    script = """
import sys
from datagen.cli.app import run_command
status = run_command(["run", sys.argv[1], "--db", sys.argv[2], "--jobs", "2", "--queue"])
print(status, "sklearn" in sys.modules)
"""
    command = [sys.executable, "-c", script, path, tmp_path / "r.db"]
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert subprocess.check_output(command, text=True, env=env, timeout=60).endswith("0 False\n")
    queued = datagen.run(path, tmp_path / "r.db", jobs=1, queue=True)
    assert list(queued.run_id) == [1, 2, 3, 4]


def test_an_error_in_a_data_spec_is_reported_at_its_line(cli, experiment, tmp_path):
    (tmp_path / "suite.xml").write_text(SUITE.replace(".5;.7", ".5;.6;1.7"))
    result = cli("run", experiment('<algorithm name="tree"/>', '<data spec="suite.xml"/>'))
    assert result.status == 2
    assert "suite.xml:4: " in result.err
    (tmp_path / "suite.xml").write_text(SUITE.replace('target="class"', ""))
    assert (
        "has no target" in cli("run", experiment('<algorithm name="tree"/>', '<data spec="suite.xml"/>')).err
    )


SHIFTED_SPEC = """<dataset name="d" rows="300" seed="2">
  <param name="shift" value="0"/>
  <attgen attname="x" type="uniform" min="${shift}" max="${shift + 2}"/>
  <concept attname="class" type="formula" expr="x > 1" values="z;a"/>
  <noise attributes="class" rate=".1"/>
  <variant name="far" set="shift=5" rows="1000"/>
</dataset>"""


def test_the_truth_is_stored_and_a_variant_is_a_test_set(tmp_path):
    method = evaluation("holdout", test="far")
    (run,) = datagen.run(
        data=SHIFTED_SPEC, algorithms="stump", evaluation=method, db=tmp_path / "r.db"
    ).itertuples()
    far = datagen.load(SHIFTED_SPEC).variants["far"].sample()
    assert run.accuracy == pytest.approx((far["class"] == "a").mean())
    assert run.bayes_error == pytest.approx(0.1)
    with datagen.open_database(tmp_path / "r.db") as database:
        (stored,) = database.query("select truth, labels, error from datasets").itertuples()
    assert json.loads(stored.truth)["relevant"] == ["x"]
    assert json.loads(stored.labels) == ["a", "z"]
    with pytest.raises(datagen.DatagenError, match="did you mean 'far'"):
        datagen.run(data=SHIFTED_SPEC, algorithms="stump", evaluation=evaluation("holdout", test="farr"))


def test_an_independent_sample_has_its_posterior():
    data = sources.load_dataset(SHIFTED_SPEC)
    sample = data.generate_sample(50, sample=4)
    assert not np.isin(sample.x, data.matrix.x).any()
    assert data.compute_clean_posterior(sample, 50, 4)[:, 0] == pytest.approx(
        np.where(sample.x[:, 0] > 1, 0.9, 0.1)
    )


@pytest.mark.slow
def test_the_published_experiment_queues_450_runs(cli, shared):
    assert cli("run", shared / "specs/leaf-size.xml", "--queue").out.startswith("450 runs")


def test_a_built_suites_files_keep_their_parameters_until_they_are_edited(tmp_path):
    file = next(datagen.load(SUITE).build(tmp_path / "s").glob("*.7_r1.arff"))
    assert create_dataset_record(sources.load_dataset(file)).params == {"share": 0.7}
    file.write_text(file.read_text() + "0,0,a\n")
    assert create_dataset_record(sources.load_dataset(file)).params == {}


def test_a_built_suite_keeps_its_name_and_replicate_in_any_directory(tmp_path):
    file = next(datagen.load(SUITE).build(tmp_path / "elsewhere").glob("*.7_r2.arff"))
    record = create_dataset_record(sources.load_dataset(file))
    assert record.suite == "s"
    assert record.replicate == 2
