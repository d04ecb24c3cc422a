import importlib
import inspect

import numpy as np
import pandas as pd
import pytest

from datagen.advice.candidates import Candidate
from datagen.advice.searching.code import format_code
from datagen.advice.searching.pipelines import create_model
from datagen.advice.searching.space import DIMENSIONS, SearchSpace, encode_candidate
from datagen.experiments import train
from datagen.experiments.constraints import validate_parameters
from datagen.experiments.design_matrix import create_design_matrix
from datagen.formats.reading import read_table

pytestmark = pytest.mark.filterwarnings("ignore")
STEPS = (
    "none",
    "impute",
    "impute_knn",
    "minmax",
    "quantile",
    "discretize",
    "scale;pca",
    "select",
    "construct",
)


def build_from_code(members, frame):
    namespace = {}
    exec(format_code(create_model(members, create_design_matrix(read_table(frame)), ["day"], 0)), namespace)
    return namespace["pipeline"]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("algorithm", ["logistic", "naive_bayes"])
def test_printed_code_predicts_as_the_runner_does(mixed, algorithm, step):
    # The runner gives a missing label no column of its own.
    frame = mixed if step.startswith("impute") else mixed.dropna(subset="colour")
    train_frame, test_frame = frame[:110], frame[110:].drop(columns="class")
    pipeline = build_from_code({Candidate(algorithm, preprocess=step): 1}, train_frame).fit(
        train_frame, train_frame["class"]
    )
    expected = train(train_frame, algorithm, step).predict_proba(test_frame)
    np.testing.assert_allclose(pipeline.predict_proba(test_frame), expected, atol=2e-3)


@pytest.mark.parametrize("algorithm", ["tree", "svm", "ridge"])
@pytest.mark.parametrize("step", ["none", "quantile", "construct"])
def test_printed_regression_code_is_unit_invariant_and_equals_the_runner(algorithm, step):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 2)), columns=["a", "b"]).assign(c=np.arange(80) // 70 * 1.0)
    frame["y"] = frame.a * frame.b + frame.a + rng.normal(size=80) / 4
    expected = train(frame[:60], algorithm, step).predict(frame[60:])
    converted = frame * [1e-12, 1e3, 1e3, 1e6] + [0, 1.7e12, 0, 1e9]
    pipeline = build_from_code({Candidate(algorithm, preprocess=step): 1}, converted[:60])
    predicted = pipeline.fit(converted[:60], converted.y[:60]).predict(converted[60:])
    np.testing.assert_allclose((predicted - 1e9) / 1e6, expected, atol=2e-3)


def test_ensemble_averages_members_and_accepts_unseen_labels(mixed):
    svm, bayes = Candidate("svm"), Candidate("naive_bayes")
    test_frame = mixed[:20].assign(colour="unheard of")
    ensemble, first, second = (
        build_from_code(members, mixed).fit(mixed, mixed["class"])
        for members in ({svm: 1, bayes: 3}, {svm: 1}, {bayes: 1})
    )
    expected = ((first.predict(test_frame) == "yes") + 3 * second.predict_proba(test_frame)[:, 1]) / 4
    np.testing.assert_allclose(ensemble.predict_proba(test_frame)[:, 1], expected)


def test_every_learner_can_be_printed_at_both_ends_of_its_ranges(mixed, linear):
    for frame in (mixed, linear):
        examples = create_design_matrix(read_table(frame))
        for algorithm in SearchSpace.from_examples(examples).algorithms:
            for end in (0, -1):
                candidate = SearchSpace((algorithm,), ("none",)).create_candidate(
                    lambda _, dimension, index=end: dimension.levels[index]
                )
                assert len(encode_candidate(candidate)) == 2 + len(DIMENSIONS.get(algorithm, ()))
                estimator = build_from_code({candidate: 1}, frame)[-1]
                estimator = getattr(estimator, "regressor", estimator)
                validate_parameters(estimator)
                assert dict(candidate.params).items() <= estimator.get_params().items()


@pytest.mark.parametrize(
    ("module", "name", "parameters"),
    [
        ("datagen.advice.estimators", "as_numbers", {"frame"}),
        ("datagen.advice.estimators", "MixedNaiveBayes", {"nominal", "var_smoothing", "alpha"}),
        ("datagen.advice.estimators", "Votes", {"estimator"}),
        (
            "datagen.experiments.preprocessing.selection",
            "Select",
            {"task", "by_information", "k", "percentile"},
        ),
        ("datagen.experiments.scalers", "ColumnScaler", {"encoding"}),
        ("datagen.experiments.scalers", "ScaledKNNImputer", {"keep_empty_features"}),
        ("datagen.experiments.scalers", "ScaledTargetRegressor", {"regressor"}),
    ],
)
def test_names_in_saved_code_stay_importable(module, name, parameters):
    component = getattr(importlib.import_module(module), name)
    assert component.__module__ == module
    assert parameters <= set(inspect.signature(component).parameters)
