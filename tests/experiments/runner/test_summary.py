import json

import numpy as np
import pandas as pd

import datagen


def make_frame():
    values = np.random.default_rng(0).normal(size=(60, 2))
    labels = np.where(values[:, 0] > 0, "p", "q")
    return pd.DataFrame({"Id": range(1, 61), "a": values[:, 0], "b": values[:, 1], "outcome": labels})


def test_run_reports_the_problem_and_non_convergence(cli, tmp_path):
    make_frame().to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "e.xml").write_text(
        '<experiment><data files="data.csv"/><algorithm name="tree"/><evaluation method="holdout"/>'
        '<algorithm name="mlp"><param name="max_iter" value="1"/></algorithm></experiment>'
    )
    output = cli("run", "e.xml", "--jobs", 1).out
    assert "data: target 'outcome', classification" in output
    assert "ignored 'Id'" in output
    assert "1 runs did not converge: mlp (1)" in output
    report = json.loads(cli("run", "e.xml", "--jobs", 1, "--json").out)
    assert report["not_converged"] == 1
    assert report["problems"][0]["target"] == "outcome"
    assert list(datagen.db.status().not_converged) == [1]
    results = datagen.db.query("SELECT algorithm, target, ignored, converged FROM results ORDER BY 1")
    assert results.to_numpy().tolist() == [["mlp", "outcome", "Id", 0], ["tree", "outcome", "Id", 1]]


def test_python_run_takes_reading_options(tmp_path):
    results = datagen.run(
        db=tmp_path / "a.db", data=make_frame(), algorithms="tree", jobs=1, target="a", ignore="b", keep="Id"
    )
    assert list(results.loc[0, ["target", "task", "ignored"]]) == ["a", "regression", "b"]
