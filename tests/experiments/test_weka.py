import csv
import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import datagen
from datagen.errors import DatagenError
from datagen.experiments import learner
from datagen.experiments.learners import weka

J48 = "weka.classifiers.trees.J48"
# Neither list of labels is sorted, and Weka breaks ties by their order.
HEADER = (
    "@relation r\n@attribute a numeric\n@attribute colour {red,blue,green}\n"
    "@attribute class {yes,no,maybe}\n@data\n"
)


@pytest.fixture
def arff_rows(tmp_path):
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(150):
        a, colour = round(rng.normal(), 3), rng.choice(["red", "blue", "green"])
        label = "yes" if (a > 0) == (colour == "red") else "no"
        cells = ["?" if rng.random() < 0.1 else str(cell) for cell in (a, colour)]
        rows.append(",".join([*cells, rng.choice(["yes", "no", "maybe"]) if rng.random() < 0.5 else label]))
    (tmp_path / "rows.arff").write_text(HEADER + "\n".join(rows))
    return np.array(rows)


def run_python(code, directory):
    """Run `code` in another process, since a JVM cannot be stopped."""
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_options_round_trip():
    tokens = ["-B", "a -K 1", "-B", "b", "-U", "-W", J48, "-depth", "-1", "--", "-C", "0.1"]
    flags = weka.parse_options(tokens)
    assert flags == {"B": "a -K 1", "B#2": "b", "U": True, "W": J48, "depth": -1, "W.C": 0.1}
    assert weka.parse_options(weka.format_options(flags)) == flags


@pytest.mark.slow
def test_j48_predicts_as_wekas_command_line_does(experiment, arff_rows, tmp_path):
    path = experiment(
        f'<algorithm weka="{J48}" options="-U"><param name="M" value="3"/></algorithm>'
        '<evaluation folds="2" predictions="true"/>',
        '<data files="rows.arff"/>',
    )
    results = datagen.run(path, tmp_path / "e.db", jobs=1)
    assert results[["algorithm", "settings", "status"]].to_numpy().tolist() == [
        ["J48", "M=3, U=True", "done"]
    ]
    with datagen.open_database(tmp_path / "e.db") as database:
        predictions = database.query("SELECT * FROM predictions ORDER BY row_index")
        assert database.query("SELECT value FROM settings WHERE name = 'M'").value.tolist() == [3]
    class_path = Path(find_spec("weka").origin).parent / "lib" / "*"
    for _, fold in predictions.groupby("fold"):
        (tmp_path / "train.arff").write_text(HEADER + "\n".join(np.delete(arff_rows, fold.row_index)))
        (tmp_path / "test.arff").write_text(HEADER + "\n".join(arff_rows[fold.row_index]))
        output = subprocess.check_output(
            [
                *(
                    "java",
                    "-Dweka.packageManager.loadPackages=false",
                    "-cp",
                    class_path,
                    J48,
                    "-U",
                    "-M",
                    "3",
                ),
                *("-t", "train.arff", "-T", "test.arff"),
                *("-classifications", "weka.classifiers.evaluation.output.prediction.CSV"),
            ],
            cwd=tmp_path,
            text=True,
        )
        rows = [row for row in csv.reader(output.splitlines()) if row and row[0].isdigit()]
        assert fold.predicted.tolist() == [row[2].partition(":")[2] for row in rows]


@pytest.mark.slow
def test_a_timeout_stops_the_jvm(experiment, tmp_path):
    path = experiment(
        '<algorithm weka="weka.classifiers.functions.MultilayerPerceptron" options="-N 2000000000"/>'
        '<evaluation folds="2" timeout="2"/>'
    )
    assert datagen.run(path, tmp_path / "e.db", jobs=1).status.tolist() == ["timeout"]


@pytest.mark.slow
def test_invalid_learners_are_refused_with_their_lines(experiment, tmp_path):
    path = experiment(
        f'<algorithm weka="{J48}" options="-nosuch 1"/>\n<algorithm weka="{J48}x"/>\n'
        '<algorithm weka="weka.classifiers.functions.LinearRegression"/>'
    )
    with pytest.raises(
        DatagenError, match=r"(?s)xml:3: .*-nosuch.*xml:4: .*J48x.*xml:5: .*not support classif"
    ):
        datagen.run(path, tmp_path / "e.db")


@pytest.mark.slow
def test_a_regressor_is_fitted_and_pickled(tmp_path):
    completed = run_python(
        "import pickle, pandas as pd; from datagen.experiments import train\n"
        "frame = pd.DataFrame({'x': [i / 7 for i in range(30)]}).eval('y = 2 * x + 1')\n"
        "model = pickle.loads(pickle.dumps(train(frame, 'weka.classifiers.functions.LinearRegression')))\n"
        "print(model.predict(pd.DataFrame({'x': [10.5]}))[0].round(4))",
        tmp_path,
    )
    assert completed.stdout == "22.0\n", completed.stderr
    assert "ARPACK" not in completed.stderr


def test_a_missing_extra_names_what_to_install(monkeypatch):
    monkeypatch.setattr(weka, "find_spec", lambda name: None)
    with pytest.raises(DatagenError, match=r"pip install 'datagen\[weka\]'"):
        learner(J48)


def test_a_missing_jvm_names_what_to_install(monkeypatch):
    import jpype

    def fail_to_start(*arguments, **keywords):
        raise jpype.JVMNotFoundException("No JVM shared library file (libjvm.so) found.")

    monkeypatch.setattr(jpype, "startJVM", fail_to_start)
    with pytest.raises(DatagenError, match="install a Java runtime"):
        learner(J48).create_validated_estimator("classification")


def test_a_learner_pickles_without_a_jvm():
    assert pickle.loads(pickle.dumps(learner(J48, options="-M 5"))).params == {"M": 5}
