import numpy as np
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import datagen
from datagen.errors import DatagenError
from datagen.experiments import evaluate, learner, train
from datagen.experiments.evaluation import evaluation
from datagen.experiments.runner.identity import create_setup_record

FOLDS = RepeatedStratifiedKFold(n_splits=2, n_repeats=1, random_state=3)
KEYWORD_LEARNER = """
import os
from sklearn.base import BaseEstimator, ClassifierMixin

class Constant(ClassifierMixin, BaseEstimator):
    def __init__(self, **kwargs):
        self.kwargs = kwargs
    def fit(self, x, y):
        print("python output")
        os.write(2, b"native output")
        return self
    def predict(self, x):
        return [self.kwargs["label_index"]] * len(x)
"""


@pytest.fixture
def run_on_numeric(experiment, numeric, tmp_path):
    numeric.to_csv(tmp_path / "numeric.csv", index=False)
    return lambda body: datagen.run(
        experiment(f'{body}<evaluation folds="2"/>', '<data files="numeric.csv"/>'), tmp_path / "e.db", jobs=1
    )


def compute_accuracy(estimator, frame):
    y = np.unique(frame["class"].astype(str), return_inverse=True)[1]
    return cross_val_score(estimator, frame[list("abcd")].to_numpy(), y, cv=FOLDS).mean()


def test_wrappers_equal_their_python_counterparts(run_on_numeric, numeric):
    results = run_on_numeric(
        """<algorithm class="sklearn.model_selection.GridSearchCV">
          <param name="estimator" value="sklearn.svm.SVC()"/>
          <param name="estimator__gamma" value="auto"/>
          <param name="param_grid" value="{'C': [0.01, 10]}"/>
          <param name="cv" value="2"/>
        </algorithm>
        <algorithm class="sklearn.ensemble.VotingClassifier">
          <param name="estimators"
            value="sklearn.naive_bayes.GaussianNB(),sklearn.neighbors.KNeighborsClassifier()"/>
          <param name="kneighborsclassifier__n_neighbors" value="1"/>
        </algorithm>""".replace("\n", "")
    )
    estimators = (
        GridSearchCV(SVC(gamma="auto"), {"C": [0.01, 10]}, cv=2),
        VotingClassifier([("a", GaussianNB()), ("b", KNeighborsClassifier(1))]),
    )
    assert results.accuracy.tolist() == pytest.approx(
        [compute_accuracy(item, numeric) for item in estimators]
    )


def test_a_builtin_learner_and_a_step_take_an_estimator(run_on_numeric):
    results = run_on_numeric(
        '<algorithm name="bagging"><param name="estimator" value="sklearn.naive_bayes.GaussianNB()"/>'
        "</algorithm>"
        '<preprocess class="sklearn.feature_selection.RFE">'
        '<param name="estimator" value="sklearn.tree.DecisionTreeClassifier()"/></preprocess>'
    )
    assert results.status.tolist() == ["done"]


def test_keywords_that_get_params_omits_distinguish_runs_and_output_is_stored(run_on_numeric, tmp_path):
    (tmp_path / "constant.py").write_text(KEYWORD_LEARNER)
    results = run_on_numeric(
        '<algorithm class="constant.py:Constant"><param name="label_index" values="0;1"/></algorithm>'
    )
    assert results.accuracy.nunique() == 2
    with datagen.open_database(tmp_path / "e.db") as database:
        assert "python output\\nnative output" in str(database.query("SELECT details FROM runs").details[0])


def test_evaluate_prints_nothing(numeric, tmp_path, capfd):
    (tmp_path / "constant.py").write_text(KEYWORD_LEARNER)
    outcome = evaluate(numeric, learner(f"{tmp_path}/constant.py:Constant", label_index=0))
    print("restored")
    assert tuple(capfd.readouterr()) == ("restored\n", "")
    assert outcome.details["output"].endswith("native output")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"estimator": "sklearn.svm.SVC()"}, "needs a value for param_grid"),
        ({"estimator": "sklearn.svm.SVR()", "param_grid": {}}, "supports regression, not classification"),
        ({"estimator": "sklearn.svm.SVZ()", "param_grid": {}}, "no class 'SVZ'"),
        (
            {"estimator": "sklearn.svm.SVC()", "param_grid": {}, "estimator__D": 1},
            "no parameter 'estimator__D'",
        ),
    ],
)
def test_invalid_arguments_are_refused(params, message):
    with pytest.raises(DatagenError, match=message):
        create_setup_record(learner("sklearn.model_selection.GridSearchCV", **params), "classification", 0)


@pytest.mark.slow
def test_lightgbm_and_xgboost_equal_their_own_results(run_on_numeric, numeric):
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    results = run_on_numeric(
        '<algorithm class="lightgbm.LGBMClassifier"><param name="verbose" value="-1"/>'
        '<param name="min_data_in_leaf" value="2"/><param name="n_estimators" value="5"/></algorithm>'
        '<algorithm class="xgboost.XGBClassifier"><param name="eta" value=".9"/>'
        '<param name="n_estimators" value="5"/></algorithm>'
    )
    options = {"n_estimators": 5, "random_state": 3, "n_jobs": 1}
    estimators = LGBMClassifier(verbose=-1, min_data_in_leaf=2, **options), XGBClassifier(eta=0.9, **options)
    assert results.accuracy.tolist() == pytest.approx(
        [compute_accuracy(item, numeric) for item in estimators]
    )


def test_xgboost_fits_rows_that_lack_a_class(numeric):
    frame = numeric[numeric["class"] != "y"]
    model = train(frame, learner("xgboost.XGBClassifier", n_estimators=20, n_jobs=1))
    assert model.classes == ("x", "y", "z")
    assert model.predict(frame).tolist() == frame["class"].tolist()
    assert not model.predict_proba(frame)[:, 1].any()


def test_rotation_preserves_distances_and_so_nearest_neighbours(numeric):
    holdout = evaluation("holdout", predictions=True)
    rotated = evaluate(numeric, learner("knn", encoding="onehot"), "rotate", holdout)
    assert rotated.predictions == evaluate(numeric, "knn", None, holdout).predictions


def test_rotation_removes_the_advantage_of_axis_parallel_splits(numeric):
    frame = numeric.assign(**{"class": np.where(numeric.a > 0, "p", "n")})
    assert evaluate(frame, "stump").scores["accuracy"] > 0.95
    assert (
        np.mean([evaluate(frame, "stump", "rotate", seed=seed).scores["accuracy"] for seed in range(3)])
        < 0.85
    )
