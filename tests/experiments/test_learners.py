import numpy as np
import pandas as pd
import pytest
from sklearn import compose, decomposition, ensemble, impute, linear_model, naive_bayes, neighbors, svm, tree
from sklearn import preprocessing as prep
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold, cross_validate, train_test_split
from sklearn.pipeline import make_pipeline

from datagen.errors import DatagenError
from datagen.experiments import evaluate, learner, step, train
from datagen.experiments.encoding import fit_encoder
from datagen.experiments.evaluation import evaluation
from datagen.experiments.evaluation.evaluator import FoldCache
from datagen.experiments.learners import LEARNERS
from datagen.experiments.preprocessing import STEPS
from datagen.experiments.sources import load_dataset

FAST_PARAMETERS = {
    "random_forest": {"n_estimators": 5},
    "extra_trees": {"n_estimators": 5},
    "boosting": {"max_iter": 10, "min_samples_leaf": 3},
    "mlp": {"max_iter": 30, "learning_rate_init": 0.02},
}
THREE_FOLDS = evaluation("cv", folds=3)


def create_sklearn_pipeline(estimator, is_scaled, *steps):
    numeric_pipeline = make_pipeline(
        impute.SimpleImputer(strategy="median"), prep.StandardScaler() if is_scaled else "passthrough"
    )
    label_encoder = prep.OneHotEncoder(
        categories=[["blue", "green", "red"]], handle_unknown="ignore", sparse_output=False
    )
    encoder = compose.make_column_transformer(
        (numeric_pipeline, ["a", "b", "c"]), (label_encoder, ["colour"])
    )
    return make_pipeline(encoder, *steps, estimator)


@pytest.mark.parametrize(
    ("name", "task"),
    [(name, task) for name in LEARNERS if name != "bayes" for task in LEARNERS[name].factories],
)
def test_every_learner_learns_from_mixed_data_reproducibly(name, task, mixed):
    algorithm = learner(name, **FAST_PARAMETERS.get(name, {}))
    if task == "clustering":
        centers = mixed["class"].map({"0": 0, "-1": 100, "yes": 200})
        blobs = mixed.assign(a=mixed.a + centers, b=centers, c=mixed.c + centers)[2:]
        data, method, score, min_score = blobs, "cluster", "adjusted_rand", 0.99
    elif task == "regression":
        data, method, score, min_score = mixed.assign(**{"class": mixed.a + 0.5}), THREE_FOLDS, "r2", 0.4
    else:
        data, method, score, min_score = mixed, THREE_FOLDS, "accuracy", 0.6
    first, second = (evaluate(data, algorithm, None, method, seed=1).scores[score] for _ in range(2))
    assert first == second
    assert (first < min_score) if name == "majority" else (first > min_score)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("algorithm", "preprocess", "reference_pipeline"),
    [
        ("tree", None, create_sklearn_pipeline(tree.DecisionTreeClassifier(random_state=3), False)),
        ("logistic", None, create_sklearn_pipeline(linear_model.LogisticRegression(), True)),
        ("knn", None, create_sklearn_pipeline(neighbors.KNeighborsClassifier(), True)),
        ("svm", None, create_sklearn_pipeline(svm.SVC(), True)),
        ("bagging", None, create_sklearn_pipeline(ensemble.BaggingClassifier(random_state=3), False)),
        (
            "knn",
            "pca",
            create_sklearn_pipeline(
                neighbors.KNeighborsClassifier(), True, decomposition.PCA(0.95), prep.StandardScaler()
            ),
        ),
        (
            "stump",
            [step("pca", n_components=2, encoding="onehot")],
            create_sklearn_pipeline(
                tree.DecisionTreeClassifier(max_depth=1, random_state=3), False, decomposition.PCA(2)
            ),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_scores_equal_scikit_learns_on_the_same_folds(algorithm, preprocess, reference_pipeline, mixed):
    scoring = {"accuracy": "accuracy", "f1": "f1_macro", "precision": "precision_macro"}
    folds = StratifiedKFold(3, shuffle=True, random_state=3)
    expected = cross_validate(
        reference_pipeline, mixed.iloc[:, :-1], mixed["class"], cv=folds, scoring=scoring
    )
    outcome = evaluate(mixed, algorithm, preprocess, THREE_FOLDS, seed=3)
    for name in scoring:
        assert [fold.scores[name] for fold in outcome.folds] == pytest.approx(expected[f"test_{name}"])
    assert sum(outcome.confusion.values()) == len(mixed)


def test_naive_bayes_is_gaussian_on_numbers_and_categorical_on_labels(numeric):
    x, y = numeric.iloc[:, :-1], numeric["class"].astype(str)
    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    expected = cross_validate(
        make_pipeline(prep.StandardScaler(), naive_bayes.GaussianNB()),
        x,
        y,
        cv=folds,
        scoring=["neg_log_loss", "roc_auc_ovr"],
    )
    scores = evaluate(numeric, "naive_bayes", None, evaluation("cv", folds=3, repeats=2)).scores
    assert scores["log_loss"] == pytest.approx(-expected["test_neg_log_loss"].mean())
    assert scores["auc"] == pytest.approx(expected["test_roc_auc_ovr"].mean())
    signs = (x > 0).astype(int)
    model = train(signs.map("v{}".format).assign(y=y), "naive_bayes")
    expected = naive_bayes.CategoricalNB().fit(signs, y).predict_proba(signs)
    assert model.predict_proba(signs.map("v{}".format)) == pytest.approx(expected)


def test_a_holdout_is_scikit_learns_split(numeric):
    outcome = evaluate(numeric, "tree", None, evaluation("holdout", share=0.2, predictions=True), seed=5)
    _, test = train_test_split(numeric, test_size=0.2, stratify=numeric["class"].astype(str), random_state=5)
    assert outcome.predictions[0].rows == list(test.index)
    assert outcome.predictions[0].actual == list(test["class"])


def test_new_rows_are_matched_by_name(mixed, tmp_path):
    model = train(mixed, "tree", "scale")
    assert list(model.predict(mixed[mixed.columns[::-1]][2:])) == list(mixed["class"][2:])
    test_frame = mixed[mixed["class"] == "yes"][["colour", "class", "c", "b", "a"]].copy()
    test_frame.iloc[0, 1] = "a new class"
    test_frame.to_csv(tmp_path / "test.csv", index=False)
    outcome = evaluate(mixed, "tree", None, evaluation("holdout", test=str(tmp_path / "test.csv")))
    assert outcome.confusion == {("yes", "yes"): len(test_frame) - 1, ("a new class", "yes"): 1}
    with pytest.raises(DatagenError, match="lack columns of the training data: a"):
        model.predict(mixed.drop(columns="a"))


def test_one_class_in_training_and_no_class_with_a_row_per_fold():
    rare_class_frame = pd.DataFrame({"x": np.arange(10.0), "y": ["a"] * 9 + ["b"]})
    assert evaluate(rare_class_frame, "logistic").scores["accuracy"] == pytest.approx(0.9)
    pairs = pd.DataFrame({"x": np.arange(12.0) // 2, "y": list("aabbccddeeff")})
    assert len(evaluate(pairs, "tree").folds) == 10


def test_rows_without_a_target_are_excluded(numeric):
    incomplete_frame = numeric.assign(**{"class": numeric["class"].where(numeric.index % 2 == 0)})
    outcome = evaluate(incomplete_frame, "stump", None, evaluation("cv", folds=2, predictions=True))
    assert sorted(row for fold in outcome.predictions for row in fold.rows) == list(range(0, 90, 2))


def test_indicator_columns_are_limited_to_the_100_most_frequent_labels():
    frame = pd.DataFrame({"town": [f"r{n // 4}" for n in range(500)], "flat": 0.1, "y": ["a", "b"] * 250})
    matrix = load_dataset(frame).matrix
    encoded = fit_encoder("scaled", matrix)(matrix)
    assert encoded.shape == (500, 101)
    assert abs(encoded[:, 0]).max() < 1e-12


@pytest.mark.parametrize("name", STEPS)
def test_every_step_works_on_mixed_data_and_leaves_random_labels_at_chance(name, mixed):
    assert evaluate(mixed, "stump", name, THREE_FOLDS).scores["accuracy"] > 0.4
    assert evaluate(mixed[["colour", "class"]], "naive_bayes", name, THREE_FOLDS).scores["accuracy"] > 0.3
    rng = np.random.default_rng(2)
    noise = (
        pd.DataFrame(rng.normal(size=(300, 6)))
        .add_prefix("x")
        .assign(y=rng.choice(["a", "a", "a", "b"], 300))
    )
    # Three standard errors. Resampling before splitting would give above .8.
    assert evaluate(noise, "tree", name, THREE_FOLDS).scores["balanced_accuracy"] == pytest.approx(
        0.5, abs=0.1
    )


def test_selection_among_many_attributes_does_not_see_the_test_rows():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(100, 2000))).add_prefix("x").assign(y=["a", "b"] * 50)
    assert evaluate(noise, "naive_bayes", step("select", k=30), THREE_FOLDS).scores["accuracy"] < 0.65


@pytest.mark.parametrize(("name", "class_size"), [("oversample", 30), ("smote", 30), ("undersample", 6)])
def test_resampling_balances_the_training_rows(name, class_size):
    frame = pd.DataFrame({"x": np.arange(36.0), "y": ["a"] * 30 + ["b"] * 6})
    model = train(frame, "tree", name)
    assert model.estimator.tree_.n_node_samples.tolist() == [2 * class_size, class_size, class_size]


@pytest.mark.parametrize(("name", "published"), [("iris", 0.796), ("ecoli", 0.465)])
def test_single_linkage_gives_the_published_bcubed_f(shared, name, published):
    outcome = evaluate(shared / f"data/natural/{name}.arff", "single_linkage", None, "cluster")
    assert outcome.scores["bcubed_f"] == pytest.approx(published, abs=0.001)


def test_the_map_orders_its_units_along_a_line():
    som = learner("som", n_clusters=7).create_estimator("clustering").fit(np.linspace(0, 1, 200)[:, None])
    assert abs(np.sign(np.diff(som.cluster_centers_[:, 0])).sum()) == 6


def test_cache_keys_distinguish_datasets(mixed, numeric):
    cache = FoldCache()
    evaluate(mixed, "tree", None, THREE_FOLDS, cache=cache)
    expected = evaluate(numeric, "tree", None, THREE_FOLDS).scores["accuracy"]
    assert evaluate(numeric, "tree", None, THREE_FOLDS, cache=cache).scores["accuracy"] == expected
