"""The contract that no built-in learner or step depends on the unit or origin of a column or the target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from datagen.experiments import evaluate, learner, step, train
from datagen.experiments.evaluation import evaluation
from datagen.experiments.learners import LEARNERS
from datagen.experiments.preprocessing import STEPS

pytestmark = pytest.mark.filterwarnings("ignore")
FAST_PARAMETERS = {
    "random_forest": {"n_estimators": 5},
    "extra_trees": {"n_estimators": 5},
    "boosting": {"max_iter": 10, "min_samples_leaf": 3},
    "mlp": {"max_iter": 30, "learning_rate_init": 0.02},
}
SCORE_NAMES = {
    "classification": ("accuracy", "auc"),
    "regression": ("r2",),
    "clustering": ("adjusted_rand", "bcubed_f"),
}
# (factor, offset) for each input column, and then for a numeric target.
CONVERSIONS = {
    "tiny": [(1e-12, 0), (1e-9, 0), (1e-20, 0), (1e-10, 0), (1e-12, 0)],
    "large": [(1e40, 0), (1e6, 0), (1e3, 0), (1e9, 0), (1e9, 0)],
    "offset": [(1e3, 1.7e12), (1.8, 32), (0.1, 1e7), (1e3, 1.7e12), (1e3, -1e11)],
}
TWO_FOLDS = evaluation("cv", folds=2)


def make_frame(task, conversion=None):
    """Continuous, incomplete, integer, almost constant and nominal columns, and a target for `task`."""
    rng, row_count = np.random.default_rng(0), 120
    frame = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["continuous", "incomplete"])
    frame["integer"] = rng.integers(60, size=row_count).astype(float)
    # Constant in the training rows of one fold.
    frame["sparse"] = (np.arange(row_count) == 7).astype(float)
    frame["nominal"] = rng.choice(["a", "b", "c"], row_count)
    signal = frame.continuous + frame.incomplete + frame.integer / 15 + rng.normal(size=row_count) / 2
    frame.loc[::9, "incomplete"] = np.nan
    frame["target"] = signal if task == "regression" else np.where(signal > 2.6, "high", "low")
    for name, (factor, offset) in zip(frame.select_dtypes("number"), conversion or (), strict=False):
        frame[name] = frame[name] * factor + offset
    return frame


def compute_scores(task, name, preprocess=None, conversion=None):
    method = "cluster" if task == "clustering" else TWO_FOLDS
    algorithm = learner(name, **FAST_PARAMETERS.get(name, {}))
    scores = evaluate(make_frame(task, conversion), algorithm, preprocess, method).scores
    return [scores[score_name] for score_name in SCORE_NAMES[task]]


def assert_invariant(task, name, preprocess=None):
    expected = pytest.approx(compute_scores(task, name, preprocess), abs=1e-4)
    actual = {key: compute_scores(task, name, preprocess, value) for key, value in CONVERSIONS.items()}
    assert actual == dict.fromkeys(CONVERSIONS, expected)


@pytest.mark.parametrize(
    ("name", "task"),
    [(name, task) for name in LEARNERS if name != "bayes" for task in LEARNERS[name].factories],
)
def test_learner_scores_are_unit_invariant(name, task):
    assert_invariant(task, name)


@pytest.mark.parametrize(("name", "task"), [(name, task) for name in STEPS for task in STEPS[name].factories])
def test_step_scores_are_unit_invariant(name, task):
    for learner_name in {"classification": ("svm", "tree"), "regression": ("ridge",)}.get(task, ("som",)):
        assert_invariant(task, learner_name, name)


@pytest.mark.parametrize("name", ["complete_linkage", "average_linkage"])
def test_ties_between_distances_are_unit_invariant(name):
    frame = pd.DataFrame(np.random.default_rng(0).integers(6, size=(150, 3)) * 1.0, columns=["a", "b", "c"])
    labels = np.where(frame.a + frame.b > 5, "high", "low")
    original, converted = (
        evaluate(inputs.assign(target=labels), name, None, "cluster").scores["adjusted_rand"]
        for inputs in (frame, frame * [1.8, 1e-9, 0.3] + [32, 0, -1e4])
    )
    assert converted == original


@pytest.mark.parametrize("factor", [1, 0.3, 1.8, 1e-9])
def test_lda_ignores_a_column_that_is_constant_within_each_class(factor):
    labels = np.array(["a", "b"] * 50 + ["c"])
    x = np.random.default_rng(0).normal(size=101) + 8 * (labels == "b")
    frame = pd.DataFrame({"x": x, "flag": np.where(labels == "c", 1.0, 0.48) * factor, "y": labels})
    assert list(train(frame, "lda").predict(frame)[:100]) == list(labels[:100])


def test_an_irrelevant_date_does_not_reduce_naive_bayes_accuracy():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(365, size=200), "D")
    frame = pd.DataFrame({"day": days, "x": rng.normal(size=200) + [0, 6] * 100, "y": ["a", "b"] * 100})
    assert evaluate(frame, "naive_bayes").scores["accuracy"] > 0.97


def test_an_outlier_does_not_merge_the_other_values_for_a_tree():
    frame = pd.DataFrame({"x": [*np.arange(40.0) % 20, 1e15], "y": ["a", "b"] * 20 + ["a"]})
    assert list(train(frame, "tree").predict(frame)) == list(frame.y)


@pytest.mark.parametrize("name", ["tree", "svm"])
def test_a_constant_target_is_predicted(name):
    frame = pd.DataFrame({"x": np.arange(20.0) % 7, "y": 2.5})
    assert train(frame, name).predict(frame) == pytest.approx(2.5)


def test_a_poisson_criterion_receives_a_positive_target():
    frame = pd.DataFrame({"x": np.arange(20.0) % 7}).assign(y=lambda rows: rows.x * 1.5 + 0.25)
    assert train(frame, learner("tree", criterion="poisson")).predict(frame) == pytest.approx(frame.y)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "expected"), [("svm", 0.78), ("mlp", 0.91)])
def test_r2_on_cpu(shared, name, expected):
    assert evaluate(shared / "data/regression/cpu.arff", name).scores["r2"] == pytest.approx(
        expected, abs=0.03
    )


@pytest.mark.parametrize(
    ("name", "published", "unscaled"),
    [
        ("kmeans", 0.937, 0.60),
        ("single_linkage", 0.517, 0.53),
        ("complete_linkage", 0.744, 0.60),
        ("average_linkage", 0.510, 0.67),
    ],
)
def test_bcubed_f_on_wine(name, published, unscaled):
    frame = load_wine(as_frame=True).frame.assign(target=lambda rows: rows.target.map("c{}".format))
    default, raw = (
        evaluate(frame, learner(name, encoding=encoding), None, "cluster").scores["bcubed_f"]
        for encoding in (None, "onehot")
    )
    assert default == pytest.approx(published, abs=0.001)
    assert raw == pytest.approx(unscaled, abs=0.005)


@pytest.mark.parametrize("preprocess", ["minmax", "pca"])
def test_clustering_keeps_the_scale_that_a_step_chose(preprocess):
    frame = load_wine(as_frame=True).frame.assign(target=lambda rows: rows.target.map("c{}".format))
    default, unscaled = (
        evaluate(frame, learner("complete_linkage", encoding=encoding), preprocess, "cluster").scores[
            "bcubed_f"
        ]
        for encoding in (None, "onehot")
    )
    assert default == unscaled


def test_pca_takes_unscaled_inputs_on_request():
    frame = make_frame("classification", [(1e6, 0)])
    assert train(frame, "knn", step("pca", encoding="onehot")).estimator.n_features_in_ == 1
