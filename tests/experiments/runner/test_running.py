import json
import sys

import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import datagen
from datagen.experiments import evaluate, learner
from datagen.experiments.evaluation import evaluation
from datagen.metafeatures import get_feature_names

CV = '<evaluation method="cv" folds="3"/>'
USER_CODE = """
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from {helper} import SIGN

class Threshold(ClassifierMixin, BaseEstimator):
    def __init__(self, cut=0.0):
        self.cut = cut
    def fit(self, x, y):
        x[:] = 0
        self.classes_ = np.unique(y)
        return self
    def predict(self, x):
        return np.where(SIGN * x[:, 0] {compare} self.cut, 2, 0)

class Negate(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        return self
    def transform(self, x):
        return -x

class Plain:
    pass
"""


@pytest.fixture
def query(cli):
    return lambda sql: [tuple(row.values()) for row in json.loads(cli("db", "query", sql, "--json").out)]


def test_all_combinations_are_run_once_and_stored_with_their_settings(cli, experiment, query, mixed):
    path = experiment(
        '<algorithm name="tree"><param name="min_samples_leaf" values="1;5;25"/></algorithm>'
        '<algorithm name="logistic"><param name="C" value="1"/></algorithm>'
        '<preprocess name="none"/>'
        '<preprocess name="scale;pca"><param name="pca.n_components" value="2"/></preprocess>'
        '<evaluation method="cv" folds="3" predictions="true"/>'
    )
    assert cli("run", path).out.endswith("\n8 runs in generated/experiments.db: 8 done; 8 were run now\n")
    assert cli("run", path).out.endswith("8 done; 0 were run now\n")
    expected = evaluate(mixed, learner("tree", min_samples_leaf=5), None, evaluation("cv", folds=3), seed=3)
    assert query(
        "select dataset, accuracy from results where settings = 'min_samples_leaf=5' and preprocess = 'none'"
    ) == [("mixed", expected.scores["accuracy"])]
    assert query("select distinct value from settings where name = 'random_state'") == [(3,)]
    assert query("select distinct text from settings where name = 'splitter' and is_default") == [("best",)]
    assert query("select name, encoding, fragmentation from algorithms") == [
        ("tree", "grid", 1),
        ("logistic", "scaled", 0),
    ]
    assert query("select count(*), count(distinct row_index || '/' || fold) from predictions") == [
        (8 * 90, 90)
    ]
    assert query("select count(*) from results where speed > 0 and fit_time > 0 and model_size > 0") == [(8,)]
    assert query("select count(*) > 50 from metafeatures") == [(1,)]
    assert query("select step, value from step_features where name = 'attributes'") == [
        (0, 4),
        (1, 4),
        (2, 2),
    ]


def test_a_setting_that_is_drawn_twice_is_run_once(cli, experiment):
    body = (
        '<algorithm name="tree" size="5"><param name="max_depth" min="1" max="3" integer="true"/></algorithm>'
    )
    assert cli("run", experiment(body), "--queue").out.endswith(": 3 queued; 0 were run now\n")


def test_ranges_are_sampled_and_a_setting_may_depend_on_the_data(cli, experiment, query):
    path = experiment(
        '<algorithm name="tree" size="4"><param name="max_depth" min="1" max="4" integer="true"/>'
        '<param name="ccp_alpha" min="1e-6" max="1e-2" scale="log"/></algorithm>'
        '<algorithm name="knn"><param name="n_neighbors" value="${2 * data.classes}"/></algorithm>'
        '<algorithm name="mlp"><param name="hidden_layer_sizes" values="4,2;3"/></algorithm>'
    )
    assert cli("run", path, "--queue").out.endswith("7 queued; 0 were run now\n")

    def query_values(name):
        return [
            value
            for (value,) in query(
                f"select value from settings where name = '{name}' and not is_default order by 1"
            )
        ]

    assert query_values("max_depth") == [1, 2, 3, 4]
    assert [f"{value:e}"[-1] for value in query_values("ccp_alpha")] == list("6543")
    assert query_values("n_neighbors") == [6]
    assert {"n_neighbors=${2 * data.classes}", "hidden_layer_sizes=(4, 2)"} < {
        label for (label,) in query("select label from experiment_runs")
    }


def test_files_with_one_stem_and_edited_files_are_distinct_datasets(cli, experiment, query, mixed, tmp_path):
    (tmp_path / "other").mkdir()
    mixed[:60].to_csv(tmp_path / "other/mixed.csv", index=False)
    path = experiment(f'<algorithm name="stump"/>{CV}', '<data files="**/*.csv"/>')
    cli("run", path, "--queue")
    mixed[:30].to_csv(tmp_path / "other/mixed.csv", index=False)
    assert "has changed since the run was queued" in cli("run").err
    assert cli("run", path).status == 0
    assert query("select rows, status from all_results order by 1") == [
        (30, "done"),
        (60, "skipped"),
        (90, "done"),
    ]
    assert query("select count(distinct dataset) from all_results") == [(3,)]
    assert query("select rows from results order by 1") == [(30,), (90,)]


def test_edited_code_never_gets_old_scores(cli, experiment, query, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    path = experiment(
        '<algorithm class="own.py:Threshold" name="mine" model_type="rule" summation="false">'
        f'<param name="cut" values="0;.1"/></algorithm><algorithm name="stump"/>{CV}'
    )
    for compare, sign in ((">", "1"), ("<", "1"), ("<", "-1.0")):
        (tmp_path / "own.py").write_text(USER_CODE.format(compare=compare, helper="own_helper"))
        (tmp_path / "own_helper.py").write_text(f"SIGN = {sign}")
        assert cli("run", path, "--jobs", 1).status == 0
    original, inverted, inverted_twice = query(
        "select accuracy from all_results where algorithm = 'mine' and settings = 'cut=0' order by run_id"
    )
    assert query("select accuracy from results where settings = 'cut=0'") == [inverted_twice]
    assert original == inverted_twice > (0.7,) > inverted
    assert query("select distinct model_type, summation from algorithms where name = 'mine'") == [("rule", 0)]
    # It shares its folds with a learner that overwrites its input.
    assert query("select accuracy > .7 from results where algorithm = 'stump'") == [(1,)]


def test_a_class_is_never_loaded_to_read_or_import_a_database(cli, experiment, query, tmp_path):
    (tmp_path / "own.py").write_text(
        USER_CODE.format(compare="<", helper="os").replace("import SIGN", "import P_NOWAIT as SIGN")
    )
    path = experiment(f'<algorithm class="own.py:Threshold"/><preprocess class="own.py:Negate"/>{CV}')
    assert cli("run", path).status == 0
    (tmp_path / "own.py").write_text("open('loaded', 'w')")
    assert query("select algorithm, preprocess, accuracy > .7 from results") == [("Threshold", "Negate", 1)]
    assert cli("db", "import", "generated/experiments.db", "--db", "copy.db").out == "1 runs added\n"
    assert cli("run", "--db", "copy.db").status == 0
    assert not (tmp_path / "loaded").exists()


def test_python_takes_objects_and_frames(numeric, tmp_path):
    def run_with_factor(factor):
        scaled = make_pipeline(FunctionTransformer(lambda x: x * [1, 1, 1, factor]), KNeighborsClassifier())
        algorithms = [scaled, KNeighborsClassifier(1), KNeighborsClassifier(9), "stump"]
        method = evaluation("cv", folds=3)
        return datagen.run(data=numeric, algorithms=algorithms, evaluation=method, db=tmp_path / "r.db")

    first, repeated, changed = run_with_factor(0), run_with_factor(0), run_with_factor(100)
    pd.testing.assert_frame_equal(first, repeated)
    assert list(first.status) == ["done"] * 4
    assert list(first.settings[1:]) == ["n_neighbors=1", "n_neighbors=9", ""]
    assert set(changed.run_id) - set(first.run_id) == {5}
    assert changed.version.iloc[-1] != first.version[0]
    assert changed.accuracy.iloc[-1] < first.accuracy[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<algorithm name="tre"/>', "did you mean 'tree'?"),
        (
            '<algorithm name="tree"><param name="max_dept" value="2"/></algorithm>',
            "did you mean 'max_depth'?",
        ),
        ('<algorithm name="tree"><param name="max_depth" value="1,5"/></algorithm>', "must be an int"),
        ('<algorithm name="tree"><param name="max_depth" min="3"/></algorithm>', "both min and max"),
        ('<algorithm name="tree"><param name="max_depth" value="${data.flip}"/></algorithm>', "no data.flip"),
        ('<algorithm name="tree" size="5"/>', "has a range"),
        ('<algorithm name="kmeans"/>', "kmeans supports clustering, not classification"),
        ('<algorithm class="collections.Counter"/>', "not a scikit-learn estimator"),
        ('<algorithm class="sklearn.decomposition.PCA"/>', "needs fit and predict"),
        ('<algorithm class="absent.py:Name"/>', "cannot load"),
        ('<algorithm class="sklearn.svm.SVC" label="tree"/>', "name of a built-in"),
        ('<algorithm name="tree"/><preprocess name="scale;pcaa"/>', "did you mean 'pca'?"),
        (
            '<algorithm name="tree"/><preprocess name="scale;pca"><param name="k" value="1"/></preprocess>',
            "one step",
        ),
        ('<algorithm name="tree"/><evaluation method="holdout" folds="3"/>', "does not take folds"),
        ('<algorithm name="tree"/><evaluation method="cv" folds="1"/>', "2 or more"),
        ('<algorithm name="tree"/><data files="*.arff"/>', "no file matches"),
        ('<algorithm name="tree"/><data files="mixed.csv" rows="5"/>', "does not apply to files"),
    ],
)
def test_an_error_is_reported_at_its_line_before_anything_is_stored(cli, experiment, body, message, tmp_path):
    result = cli("run", experiment(body))
    assert result.status == 2
    assert "experiment.xml:3: " in result.err
    assert message in result.err
    assert not (tmp_path / "generated").exists()


def test_too_few_rows_and_a_missing_test_set_are_rejected(cli, experiment):
    assert (
        "90 rows cannot be split into 91 folds"
        in cli("run", experiment('<algorithm name="tree"/><evaluation folds="91"/>')).err
    )
    result = cli("run", experiment('<algorithm name="tree"/><evaluation method="holdout" test="t.csv"/>'))
    assert "neither a file nor a variant" in result.err


@pytest.mark.parametrize("queue", [False, True])
def test_each_data_element_stores_its_metafeature_groups(experiment, numeric, tmp_path, queue):
    numeric.to_csv(tmp_path / "numeric.csv", index=False)
    data = '<data files="mixed.csv"/><data files="numeric.csv" metafeatures="default;concept"/>'
    path = experiment('<algorithm name="stump"/><evaluation folds="2"/>', data)
    datagen.run(path, tmp_path / "e.db", jobs=1, queue=queue)
    datagen.run(db=tmp_path / "e.db", jobs=1)
    with datagen.open_database(tmp_path / "e.db") as database:
        stored = database.query(
            "SELECT d.name AS dataset, m.name FROM metafeatures m JOIN datasets d ON d.id = m.dataset_id"
        )
    names = stored.groupby("dataset").name.agg(set)
    assert names["numeric"] - names["mixed"] == set(get_feature_names("concept"))


def test_an_unknown_metafeature_group_is_refused_with_its_line(experiment, tmp_path):
    path = experiment('<algorithm name="stump"/>', '<data files="mixed.csv" metafeatures="concpet"/>')
    with pytest.raises(datagen.DatagenError, match=r"xml:2: .*concpet"):
        datagen.run(path, tmp_path / "e.db")


def test_data_may_be_an_xy_pair(numeric, tmp_path):
    pair = numeric[list("abcd")].to_numpy(), numeric["class"]
    results = datagen.run(data=pair, algorithms="stump", db=tmp_path / "e.db", jobs=1)
    assert results[["status", "attributes"]].to_numpy().tolist() == [["done", 4]]
