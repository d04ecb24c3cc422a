"""Evaluation and training in the calling process, without a database."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from datagen.errors import DatagenError
from datagen.experiments.dataset import LoadedDataset
from datagen.experiments.design_matrix import DesignMatrix, load_inputs
from datagen.experiments.encoding import Encoder, fit_encoder
from datagen.experiments.evaluation import Evaluation, fitting
from datagen.experiments.evaluation import evaluation as create_evaluation
from datagen.experiments.evaluation.evaluator import Evaluator, FoldCache
from datagen.experiments.learners import Learner, learner, set_cluster_count
from datagen.experiments.output_capture import CapturedOutput, capture_output
from datagen.experiments.preprocessing import chain
from datagen.experiments.preprocessing.transforms import Transform, fit_step
from datagen.experiments.sources import load_dataset
from datagen.formats.reading import ReadOptions
from datagen.runs import CLUSTERING, Outcome
from datagen.table import Array


def evaluate(
    data: Any,
    algorithm: Any,
    preprocess: Any = None,
    evaluation: str | Evaluation = "cv",
    seed: int = 0,
    cache: FoldCache | None = None,
) -> Outcome:
    """Evaluate one learner on one dataset, as the runner does.

    Parameters
    ----------
    data : path, spec or DataFrame
    algorithm : name, estimator or `learner(...)`
    preprocess : text such as "scale;pca", transformer, `step(...)` or list, optional
    evaluation : method name or `evaluation(...)`
    seed : int
        Seeds the folds and every `random_state` that is unset.
    cache : FoldCache, optional
        Calls with the same cache, `load_dataset(...)` and `chain(...)` prepare each fold only once.

    Returns
    -------
    Outcome
        `scores` has the mean of each score, and `folds` the scores of each fold.

    Examples
    --------
    ``evaluate("iris.arff", "tree").scores["accuracy"]``
    """
    dataset: LoadedDataset = load_dataset(data)
    resolved_evaluation, resolved_learner, steps = (
        create_evaluation(evaluation),
        learner(algorithm),
        chain(preprocess),
    )
    info = dataset.info
    resolved_evaluation.check_options_apply([info])
    resolved_evaluation.method.check(info, resolved_evaluation.options)
    task = resolved_evaluation.method.task or dataset.matrix.task
    if task == CLUSTERING:
        resolved_learner = set_cluster_count(resolved_learner, info.class_count)
    evaluator = Evaluator(
        resolved_learner,
        steps,
        task,
        seed,
        resolved_evaluation.keep_predictions,
        cache=cache or FoldCache(),
        chain_key=steps.steps,
    )
    capture = nullcontext(CapturedOutput()) if resolved_learner.is_builtin else capture_output()
    with fitting.limit_to_one_thread(), capture as output:
        outcome = resolved_evaluation.method.run(evaluator, dataset, resolved_evaluation.options)
    return output.add_to(outcome)


@dataclass(frozen=True, eq=False)
class Model:
    """A learner fitted with its preprocessing. New rows are matched to the training rows' columns by name."""

    learner: Learner
    estimator: Any
    transforms: tuple[Transform, ...]
    encoder: Encoder
    layout: DesignMatrix

    @property
    def classes(self) -> tuple[str, ...] | None:
        return self.layout.classes

    def _predict_all(self, rows: Any) -> fitting.ModelOutput:
        matrix = rows if isinstance(rows, DesignMatrix) else load_inputs(rows, self.layout, ReadOptions())
        for transform in self.transforms:
            matrix = transform(matrix)
        with fitting.limit_to_one_thread():
            return fitting.predict_with_estimator(
                self.learner, self.estimator, self.encoder(matrix), len(self.classes or ())
            )

    def predict(self, rows: Any) -> Array:
        """Return the predicted label or value for each row of a file or DataFrame."""
        predicted = self._predict_all(rows).predicted
        return np.array(self.classes, object).take(predicted) if self.classes else predicted

    def predict_proba(self, rows: Any) -> Array:
        """Return the class probabilities of each row, with a column for each of `classes`."""
        if (probabilities := self._predict_all(rows).probabilities) is None:
            raise DatagenError(f"{self.learner.name} does not predict probabilities for this task or setting")
        return probabilities


def train(data: Any, algorithm: Any, preprocess: Any = None, seed: int = 0) -> Model:
    """Fit a learner and its preprocessing on all rows.

    Parameters
    ----------
    data : path, spec, DataFrame or DesignMatrix
    algorithm : name, estimator or `learner(...)`
    preprocess : text such as "scale;pca", transformer, `step(...)` or list, optional
    seed : int
        Seeds every `random_state` that is unset.

    Returns
    -------
    Model
        Has `predict`, `predict_proba` and `classes`.

    Examples
    --------
    ``train(frame, "logistic", "scale").predict(frame.head())``
    """
    matrix = data if isinstance(data, DesignMatrix) else load_dataset(data).matrix
    resolved_learner, layout, transforms = learner(algorithm), matrix.take(np.arange(0)), []
    steps = chain(preprocess)
    if resolved_learner.tuning:
        with fitting.limit_to_one_thread():
            resolved_learner = Evaluator(resolved_learner, steps, matrix.task, seed).select_learner(matrix)
    for step in steps.steps:
        matrix, transform = fit_step(step, step.create_validated_estimator(matrix.task, seed), matrix)
        transforms.append(transform)
    encoder = fit_encoder(resolved_learner.encoding, matrix)
    prototype = resolved_learner.create_validated_estimator(matrix.task, seed)
    with fitting.limit_to_one_thread():
        estimator = fitting.fit_estimator(resolved_learner, prototype, encoder, encoder(matrix), matrix)
    return Model(resolved_learner, estimator, tuple(transforms), encoder, layout)
