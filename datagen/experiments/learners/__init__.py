"""Built-in learners and users' estimators."""

from dataclasses import replace
from typing import Any

from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.experiments.components import infer_tasks, load_user_estimator, resolve_component
from datagen.experiments.encoding import ENCODINGS
from datagen.experiments.learners.builtin import LEARNERS, Learner
from datagen.experiments.learners.weka import PACKAGE_PREFIX, create_weka_learner
from datagen.experiments.tuning import Tuning
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION, AlgorithmProperties

__all__ = ["LEARNERS", "Learner", "learner", "list_learner_names", "set_cluster_count"]


def learner(
    source: Any,
    /,
    *,
    label: str | None = None,
    encoding: str | None = None,
    properties: AlgorithmProperties | None = None,
    tuning: Tuning | None = None,
    **params: Any,
) -> Learner:
    """Return a learner with the given parameters.

    Parameters
    ----------
    source : str or estimator
        A built-in learner's name, `package.Name`, `file.py:Name`, a scikit-learn estimator, or a Weka class
        such as `weka.classifiers.trees.J48`.
    label : str, optional
        Its name in the results.
    encoding : str, optional
        The encoding of its input, such as "scaled".
    properties : AlgorithmProperties, optional
        Its general properties.
    tuning : Tuning, optional
        The result of `tune`: parameters to select inside each training fold.
    **params
        Parameters of the estimator. A Weka learner takes flags (`M=5`), or `options="-M 5"`.

    Returns
    -------
    Learner
        An argument for `run`, `evaluate` or `train`.

    Examples
    --------
    ``learner("tree", max_depth=3)``
    """
    base = resolve_component(source, LEARNERS, _create_user_learner, "learner")
    if encoding is not None and encoding not in ENCODINGS:
        raise DatagenError(
            f"there is no encoding '{truncate_text(encoding)}'; {format_suggestion(encoding, ENCODINGS)}"
        )
    if label in LEARNERS and label != base.builtin_name:
        raise DatagenError(f"'{label}' is the name of a built-in learner; use another label")
    if tuning is not None and not isinstance(tuning, Tuning):
        raise DatagenError(f"tuning={truncate_text(repr(tuning))} is invalid; pass the result of tune(...)")
    overrides = {"name": label, "encoding": encoding, "properties": properties, "tuning": tuning}
    return replace(base, **{key: value for key, value in overrides.items() if value}).with_params(**params)  # type: ignore[arg-type]


def list_learner_names(task: str) -> list[str]:
    """Return the built-in learners that can be fitted to any data of `task`."""
    return [name for name, builtin in LEARNERS.items() if task in builtin.factories and not builtin.is_oracle]


def set_cluster_count(learner: Learner, class_count: int | None) -> Learner:
    """Return `learner` with `n_clusters=class_count`, unless its cluster count is specified."""
    if learner.is_object or learner.params.keys() & {"n_clusters", "distance_threshold"}:
        return learner
    has_cluster_count = "n_clusters" in learner.create_estimator(CLUSTERING).get_params()
    return learner.with_params(n_clusters=class_count) if has_cluster_count else learner


def _create_user_learner(source: Any) -> Learner:
    if isinstance(source, str) and source.startswith(PACKAGE_PREFIX) and ":" not in source:
        return create_weka_learner(source)
    estimator = load_user_estimator(source)
    # The tasks of a wrapper such as GridSearchCV depend on its arguments, so they are checked with those.
    tasks = (
        [CLASSIFICATION, REGRESSION, CLUSTERING]
        if estimator.instance is None
        else infer_tasks(estimator.instance, estimator.name)
    )
    factories, reference = dict.fromkeys(tasks, estimator.factory), estimator.reference
    return Learner(estimator.name, "", factories, source=reference, is_object=reference is None)
