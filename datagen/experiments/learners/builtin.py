"""The built-in learners. Parameters are scikit-learn's, and so are defaults unless given here."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from datagen.errors import DatagenError, format_list
from datagen.experiments.components import Component, EstimatorFactory, create_factory, is_json_value
from datagen.experiments.tuning import Tuning
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION, AlgorithmProperties

PROPERTIES = {
    "model_type": "The kind of model, such as `tree` or `linear`.",
    "linear_separability": "It relies on the classes being linearly separable.",
    "conditional_independence": "It relies on the attributes being independent given the class.",
    "fragmentation": "It splits the data into ever smaller parts.",
    "summation": "It sums the evidence of all attributes.",
    "fine_grained": "It handles concepts with many small regions.",
    "local_relevance": "It handles attributes that matter only in part of the space.",
}
ORACLE_NAME = "bayes"
# Their predictions are equivariant under affine transformations of the target.
_TARGET_EQUIVARIANT = ("majority", "linear", "ridge", "knn")
_FIRST_REVISION = (*_TARGET_EQUIVARIANT, "logistic")


@dataclass(frozen=True, eq=False)
class Learner(Component):
    encoding: str = "onehot"
    properties: AlgorithmProperties = AlgorithmProperties()  # noqa: RUF009
    builtin_name: str | None = None
    """Its name in `LEARNERS`, which a label does not change."""
    predicts_argmax: bool = False
    """Whether `predict` is the argmax of `predict_proba`, so that one call gives both."""
    tuning: Tuning | None = None

    @property
    def is_portable(self) -> bool:
        domains = self.tuning.space.values() if self.tuning else ()
        tuned_values = (value for domain in domains if isinstance(domain, tuple) for value in domain)
        return super().is_portable and all(map(is_json_value, tuned_values))

    def list_candidates(self, seed: int) -> list["Learner"]:
        """Return an untuned learner for each candidate of its `tuning`."""
        assert self.tuning
        if fixed_names := sorted(self.params.keys() & self.tuning.space.keys()):
            raise DatagenError(f"{format_list(fixed_names)} is both set and tuned; remove one of the two")
        untuned = replace(self, tuning=None)
        return [untuned.with_params(**params) for params in self.tuning.list_candidates(seed)]

    @property
    def is_oracle(self) -> bool:
        """Whether it predicts with the true posterior instead of being fitted."""
        return self.builtin_name == ORACLE_NAME

    def should_scale_target(self, task: str) -> bool:
        """Return whether the estimator is fitted to the standardised target in `task`."""
        return (
            task == REGRESSION
            and self.is_builtin
            and self.builtin_name not in (*_TARGET_EQUIVARIANT, ORACLE_NAME)
        )

    @property
    def ignores_constant_columns(self) -> bool:
        """Whether its predictions are independent of a column that is constant in the training rows."""
        if self.tuning:
            return False
        if self.builtin_name == "knn":
            return bool(self.params.get("weights", "uniform") == "uniform")
        return self.is_builtin and self.builtin_name not in ("svm", "mlp", "stacking")

    @property
    def revision(self) -> int:
        return 2 if self.is_builtin and self.builtin_name not in _FIRST_REVISION else 1


def _create_properties(model_type: str, *true_names: str) -> AlgorithmProperties:
    return AlgorithmProperties(
        model_type, *(property_field.name in true_names for property_field in fields(AlgorithmProperties)[1:])
    )


def _create_supervised_factories(class_prefix: str, **defaults: Any) -> dict[str, EstimatorFactory]:
    return {
        CLASSIFICATION: create_factory(f"sklearn.{class_prefix}Classifier", **defaults),
        REGRESSION: create_factory(f"sklearn.{class_prefix}Regressor", **defaults),
    }


def _create_stacking_estimator(task: str) -> Any:
    from sklearn import ensemble, linear_model, naive_bayes

    base_estimators = [(name, LEARNERS[name].factories[task]()) for name in ("tree", "knn")]
    if task == REGRESSION:
        return ensemble.StackingRegressor(
            [*base_estimators, ("linear", linear_model.Ridge())], linear_model.RidgeCV()
        )
    # Each base estimator must accept an inner fold with a single class, which logistic regression does not.
    return ensemble.StackingClassifier(
        [*base_estimators, ("bayes", naive_bayes.GaussianNB())], linear_model.LogisticRegression()
    )


def _create_linkage_learner(name: str) -> Learner:
    agglomerative = create_factory("sklearn.cluster.AgglomerativeClustering", linkage=name)
    doc = f"Agglomerative clustering by {name} linkage."
    return Learner(
        f"{name}_linkage", doc, {CLUSTERING: agglomerative}, "scaled_grid", AlgorithmProperties("hierarchy")
    )


_TREE_PROPERTY_NAMES = ("fragmentation", "local_relevance")
_FOREST_PROPERTIES = _create_properties("ensemble", *_TREE_PROPERTY_NAMES, "fine_grained")
_LINEAR_PROPERTIES = _create_properties("linear", "linear_separability", "summation")
_PACKAGE = "datagen.experiments.learners"

_DEFINITIONS = (
    Learner(
        "majority",
        "The most frequent class, or the mean.",
        _create_supervised_factories("dummy.Dummy"),
        properties=_create_properties("constant"),
    ),
    Learner(
        "stump",
        "A decision tree with one split.",
        _create_supervised_factories("tree.DecisionTree", max_depth=1),
        "grid",
        _create_properties("tree", "linear_separability"),
    ),
    Learner(
        "tree",
        "An unpruned CART tree.",
        _create_supervised_factories("tree.DecisionTree"),
        "grid",
        _create_properties("tree", *_TREE_PROPERTY_NAMES, "fine_grained"),
    ),
    Learner(
        "random_forest",
        "A random forest.",
        _create_supervised_factories("ensemble.RandomForest"),
        "grid",
        _FOREST_PROPERTIES,
    ),
    Learner(
        "extra_trees",
        "Extremely randomised trees.",
        _create_supervised_factories("ensemble.ExtraTrees"),
        "grid",
        _FOREST_PROPERTIES,
    ),
    Learner(
        "boosting",
        "Gradient-boosted trees on binned attributes, without early stopping.",
        # Early stopping needs a stratified validation split, which fails on a class with one row.
        _create_supervised_factories("ensemble.HistGradientBoosting", early_stopping=False),
        "grid",
        replace(_FOREST_PROPERTIES, summation=True),
    ),
    Learner(
        "bagging",
        "Bagged trees.",
        _create_supervised_factories("ensemble.Bagging"),
        "grid",
        _FOREST_PROPERTIES,
    ),
    Learner(
        "stacking",
        "A linear model over the cross-validated predictions of `tree`, `knn`, and `bayes` or `linear`.",
        {task: partial(_create_stacking_estimator, task) for task in (CLASSIFICATION, REGRESSION)},
        "scaled_grid",
        replace(_FOREST_PROPERTIES, summation=True),
    ),
    Learner(
        "naive_bayes",
        "Naive Bayes: `GaussianNB` on the standardised numeric attributes and `CategoricalNB` on the "
        "nominal ones.",
        {CLASSIFICATION: create_factory(f"{_PACKAGE}.naive_bayes.NaiveBayes")},
        "codes",
        _create_properties("probabilistic", "conditional_independence", "summation"),
    ),
    Learner(
        "logistic",
        "Logistic regression with an L2 penalty.",
        {CLASSIFICATION: create_factory("sklearn.linear_model.LogisticRegression")},
        "scaled",
        _LINEAR_PROPERTIES,
    ),
    Learner(
        "lda",
        "Linear discriminant analysis.",
        {CLASSIFICATION: create_factory("sklearn.discriminant_analysis.LinearDiscriminantAnalysis")},
        "scaled_grid",
        _LINEAR_PROPERTIES,
    ),
    Learner(
        "linear",
        "Least squares.",
        {REGRESSION: create_factory("sklearn.linear_model.LinearRegression")},
        "scaled",
        _LINEAR_PROPERTIES,
    ),
    Learner(
        "ridge",
        "Least squares with an L2 penalty.",
        {REGRESSION: create_factory("sklearn.linear_model.Ridge")},
        "scaled",
        _LINEAR_PROPERTIES,
    ),
    Learner(
        "knn",
        "Nearest neighbours.",
        _create_supervised_factories("neighbors.KNeighbors"),
        "scaled",
        _create_properties("instance", "summation", "fine_grained"),
    ),
    Learner(
        "svm",
        "A support vector machine with a Gaussian kernel. It gives no probabilities, so no log loss.",
        {CLASSIFICATION: create_factory("sklearn.svm.SVC"), REGRESSION: create_factory("sklearn.svm.SVR")},
        "scaled",
        _create_properties("kernel", "summation", "fine_grained"),
    ),
    Learner(
        "mlp",
        "A multilayer perceptron.",
        _create_supervised_factories("neural_network.MLP"),
        "scaled",
        _create_properties("neural", "summation", "fine_grained", "local_relevance"),
    ),
    Learner(
        ORACLE_NAME,
        "The true posterior given the written cells, on generated data. It ignores preprocessing.",
        dict.fromkeys((CLASSIFICATION, REGRESSION), create_factory(f"{_PACKAGE}.bayes.BayesOracle")),
        properties=AlgorithmProperties("oracle"),
    ),
    Learner(
        "kmeans",
        "k-means, the best of 10 starts.",
        {CLUSTERING: create_factory("sklearn.cluster.KMeans", n_init=10)},
        "scaled_grid",
        AlgorithmProperties("centroid"),
    ),
    *map(_create_linkage_learner, ("single", "complete", "average")),
    Learner(
        "som",
        "A self-organising map with a unit for each cluster.",
        {CLUSTERING: create_factory(f"{_PACKAGE}.som.SelfOrganisingMap")},
        "scaled_grid",
        AlgorithmProperties("neural"),
    ),
)
# With some parameters, the prediction of `majority` and `svm` is not the most probable class.
LEARNERS = {
    entry.name: replace(entry, builtin_name=entry.name, predicts_argmax=entry.name not in ("majority", "svm"))
    for entry in _DEFINITIONS
}
