"""Run keys are stored. If one changes, every finished experiment that uses it is queued again."""

import pytest
import sklearn

from datagen import code_versions
from datagen.experiments import components
from datagen.experiments.evaluation import evaluation
from datagen.experiments.learners import LEARNERS
from datagen.experiments.preprocessing import STEPS, chain
from datagen.experiments.runner.identity import (
    create_evaluation_record,
    create_preprocessing_record,
    create_setup_record,
)
from datagen.experiments.runner.reading import read_experiment
from datagen.experiments.runner.running import prepare_runs

SKLEARN_VERSION = "1.9"
LEARNER_KEYS = {
    "majority": ["b50a29a8", "9c89d633"],
    "stump": ["66d7e98c", "fd54ee10"],
    "tree": ["16ed8ab7", "d1a60b3d"],
    "random_forest": ["2871ff1d", "31f0956a"],
    "extra_trees": ["b26c7932", "9b27e9a4"],
    "boosting": ["f10b4be9", "600777ce"],
    "bagging": ["b3ba58d3", "a17532da"],
    "stacking": ["8cc7b651", "5a40b0b7"],
    "bayes": ["50322127", "ed8a21e8"],
    "naive_bayes": ["756a56d3"],
    "logistic": ["cc4f128a"],
    "lda": ["e16f3962"],
    "linear": ["5d6e640e"],
    "ridge": ["3e256f03"],
    "knn": ["3744334f", "8c23fc66"],
    "svm": ["9e0748d0", "9bfef729"],
    "mlp": ["dc53d59e", "4a4a1afa"],
    "kmeans": ["3dba0b39"],
    "single_linkage": ["df6f004c"],
    "complete_linkage": ["6a2a2a3d"],
    "average_linkage": ["429ce9a7"],
    "som": ["d3810594"],
}
STEP_KEYS = {
    "rotate": ["ed916b8c", "ed916b8c", "ed916b8c"],
    "impute": ["26af9841", "26af9841", "26af9841"],
    "impute_knn": ["b379060c", "b379060c", "b379060c"],
    "scale": ["89d4ecff", "89d4ecff", "89d4ecff"],
    "minmax": ["cc0520d9", "cc0520d9", "cc0520d9"],
    "quantile": ["6bc42ecc", "6bc42ecc", "6bc42ecc"],
    "discretize": ["e4f31dde", "e4f31dde", "e4f31dde"],
    "pca": ["eb7096b5", "eb7096b5", "eb7096b5"],
    "select": ["e0657d9c", "79ece93d"],
    "select_mi": ["35c72375", "42f0234e"],
    "construct": ["828720ce", "828720ce", "828720ce"],
    "oversample": ["c7e32fc1"],
    "undersample": ["10301fe0"],
    "smote": ["9e4ad946"],
}
EVALUATION_KEYS = {
    "cv": "78d52e00",
    "holdout": "534fcbec",
    "cluster": "e77e6038",
    "biasvariance": "72a2231a",
    "curve": "30b15c7f",
}
DATASET_SPEC = """<dataset name="d" rows="30" seed="1"><param name="width" value="2"/>
  <attgen attname="x" type="normal" count="${width}"/><concept type="linear"/></dataset>"""
EXPERIMENT_SPEC = """<experiment seed="5">
  <data spec="d.xml" set="width=3" rows="40" sample="2"/><data files="f.csv"/>
  <algorithm name="tree" size="3">
    <param name="ccp_alpha" min="1e-4" max=".1" scale="log"/>
    <param name="min_impurity_decrease" min="0" max=".3"/>
    <param name="max_depth" min="1" max="3" integer="true" scale="log"/>
    <param name="min_samples_leaf" min=".5" max="20.5" integer="true"/>
  </algorithm>
  <evaluation folds="2"/>
</experiment>"""

requires_pinned_sklearn = pytest.mark.skipif(
    not sklearn.__version__.startswith(f"{SKLEARN_VERSION}."),
    reason="keys include scikit-learn's default parameters, which differ between its versions",
)


@pytest.fixture(autouse=True)
def fixed_versions(monkeypatch):
    monkeypatch.setattr(code_versions, "get_package_version", code_versions.get_package_version.__wrapped__)
    monkeypatch.setattr(components, "__version__", "0")
    monkeypatch.setattr(sklearn, "__version__", f"{SKLEARN_VERSION}.0")


@pytest.fixture
def planned_runs(tmp_path):
    (tmp_path / "d.xml").write_text(DATASET_SPEC)
    (tmp_path / "f.csv").write_text("a,class\n1.5,x\n2.5,y\n0.5,x\n2.5,y\n")
    (tmp_path / "e.xml").write_text(EXPERIMENT_SPEC)
    return prepare_runs(read_experiment(tmp_path / "e.xml", {}), 1).runs


@requires_pinned_sklearn
def test_learner_keys_are_stable():
    keys = {
        name: [create_setup_record(learner, task, 0).key[:8] for task in learner.factories]
        for name, learner in LEARNERS.items()
    }
    assert keys == LEARNER_KEYS


@requires_pinned_sklearn
def test_step_keys_are_stable():
    keys = {
        name: [create_preprocessing_record(chain(name), task, 0).key[:8] for task in step.factories]
        for name, step in STEPS.items()
    }
    assert keys == STEP_KEYS


def test_evaluation_keys_are_stable():
    assert {
        name: create_evaluation_record(evaluation(name)).key[:8] for name in EVALUATION_KEYS
    } == EVALUATION_KEYS


def test_dataset_keys_are_stable(planned_runs):
    assert {run.dataset.name: run.dataset.key[:8] for run in planned_runs} == {
        "d_width=3_rows=40_sample=2": "83c2cb90",
        "f": "30d45bba",
    }


def test_sampled_settings_are_stable(planned_runs):
    assert [tuple(run.setup.changed.values()) for run in planned_runs[:3]] == [
        (0.0102369, 0.0953794, 1, 7),
        (0.00324621, 0.142059, 3),
        (0.000477663, 0.218364, 2, 17),
    ]
