import json

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier

import datagen
from datagen.errors import DatagenError
from datagen.experiments import evaluate, learner, step, train, tune
from datagen.experiments.evaluation import evaluation
from datagen.experiments.tuning import extract_tuning

THREE_FOLDS = evaluation("cv", folds=3)


def test_scores_and_values_equal_a_nested_grid_search(numeric):
    grid = {"n_neighbors": [1, 5, 15], "p": [1, 2]}
    outcome = evaluate(numeric, learner("knn", encoding="onehot", tuning=tune(grid)), evaluation=THREE_FOLDS)
    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=1, random_state=0)
    expected = cross_validate(
        GridSearchCV(KNeighborsClassifier(), grid, cv=folds),
        numeric[list("abcd")],
        numeric["class"].astype(str),
        cv=folds,
        return_estimator=True,
    )
    assert [fold.scores["accuracy"] for fold in outcome.folds] == pytest.approx(expected["test_score"])
    assert [fold.tuned for fold in outcome.folds] == [search.best_params_ for search in expected["estimator"]]


@pytest.mark.slow
def test_accuracy_stays_at_chance_on_random_labels():
    """The best of the 30 candidates on the test folds themselves would score about .64."""
    accuracies = []
    tuned = learner("stump", splitter="random", tuning=tune({"random_state": range(30)}, folds=2))
    for seed in range(10):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(60, 30))).add_prefix("x").assign(y=list("ab") * 30)
        accuracies.append(evaluate(frame, tuned, evaluation=evaluation("cv", folds=2)).scores["accuracy"])
    assert np.mean(accuracies) == pytest.approx(0.5, abs=3 * np.sqrt(0.25 / 600))


def test_preprocessing_is_fitted_inside_the_inner_folds():
    """Oversampling before the inner split would put copies of test rows in training, and select k=1."""
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200), "y": ["a"] * 160 + ["b"] * 40})
    tuned = learner("knn", tuning=tune({"n_neighbors": [1, 25]}, metric="log_loss"))
    model = train(frame, tuned, step("oversample"))
    assert model.estimator.n_neighbors == 25


def test_a_regression_minimises_rmse(numeric):
    frame = numeric[list("bcd")].assign(y=numeric.b + numeric.a / 10)
    assert train(frame, learner("ridge", tuning=tune({"alpha": [1e4, 0.1, 100.0]}))).estimator.alpha == 0.1


def test_a_candidate_that_raises_is_skipped_with_a_warning(numeric):
    outcome = evaluate(
        numeric, learner("knn", tuning=tune({"n_neighbors": [500, 3]})), evaluation=THREE_FOLDS
    )
    assert outcome.folds[0].tuned == {"n_neighbors": 3}
    assert "tuning skipped 1 candidates" in outcome.details["warnings"][0]


def test_the_budget_bounds_the_candidates():
    assert len(tune({"a": range(7), "b": range(7)}).list_candidates(0)) == 49
    assert (
        len({repr(point) for point in tune({"a": range(3), "b": range(3)}, budget=8).list_candidates(0)}) == 8
    )
    candidates = tune(
        {"C": {"min": 1, "max": 1e4, "scale": "log"}, "k": ["x", "y"]}, budget=4
    ).list_candidates(0)
    assert sorted(int(np.log10(point["C"])) for point in candidates) == [0, 1, 2, 3]
    assert sorted(point["k"] for point in candidates) == list("xxyy")


def test_the_stored_form_restores_the_candidates():
    tuning = tune({"sizes": [(4, 2), 8], "k": {"min": 1, "max": 50, "integer": True, "scale": "log"}})
    restored, params = extract_tuning(json.loads(json.dumps({"metric": "cosine", **tuning.to_parameters()})))
    assert restored.list_candidates(1) == tuning.list_candidates(1)
    assert params == {"metric": "cosine"}


def test_the_runner_stores_the_values_of_each_fold(experiment, tmp_path):
    path = experiment(
        '<algorithm name="tree"/><algorithm name="tree"><param name="criterion" value="entropy"/>'
        '<tune folds="2" budget="3"><param name="max_depth" min="1" max="3" integer="true"/></tune>'
        '</algorithm><evaluation folds="2"/>'
    )
    results = datagen.run(path, tmp_path / "e.db", jobs=1)
    assert results.status.tolist() == ["done", "done"]
    assert "tuned.max_depth=1.0 to 3.0 integer" in results.settings[1]
    with datagen.open_database(tmp_path / "e.db") as database:
        stored = database.query("SELECT tuned FROM fold_scores WHERE tuned IS NOT NULL").tuned
    assert [json.loads(text)["max_depth"] in (1, 2, 3) for text in stored] == [True, True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<tune/>", "no parameter to tune"),
        ('<tune><param name="depth" values="1;2"/></tune>', "no parameter 'depth'"),
        ('<tune><param name="max_depth" values="1;-2"/></tune>', "must be an int"),
        (
            '<tune metric="rmse"><param name="max_depth" values="1;2"/></tune>',
            "does not apply to classification",
        ),
        ('<tune metric="acuracy"><param name="max_depth" values="1;2"/></tune>', "no metric 'acuracy'"),
        (
            '<param name="max_depth" value="1"/><tune><param name="max_depth" value="2"/></tune>',
            "set and tuned",
        ),
        ('<tune><param name="max_depth" value="2"/></tune><tune/>', "takes one <tune>"),
    ],
)
def test_an_invalid_tuning_is_refused_with_its_line(experiment, tmp_path, content, message):
    with pytest.raises(DatagenError, match=f"experiment.xml:3: .*{message}"):
        datagen.run(experiment(f'<algorithm name="tree">{content}</algorithm>'), tmp_path / "e.db")
