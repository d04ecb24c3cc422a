"""Clustering, scored against the classes, which the algorithm does not receive."""

from copy import deepcopy

import numpy as np

from datagen.errors import DatagenError
from datagen.experiments.dataset import DatasetInfo, LoadedDataset
from datagen.experiments.evaluation.evaluator import Evaluator, Timing
from datagen.experiments.evaluation.fitting import measure_model_size
from datagen.experiments.evaluation.method import EvaluationMethod, Options
from datagen.metrics import compute_clustering_scores
from datagen.runs import CLASSIFICATION, CLUSTERING, FoldScore, Outcome, Predictions


def _check_dataset(dataset: DatasetInfo, options: Options) -> None:
    if dataset.task != CLASSIFICATION:
        raise DatagenError("clusters are scored against classes, so the data needs a nominal target")


def evaluate_clustering(evaluator: Evaluator, dataset: LoadedDataset, options: Options) -> Outcome:
    matrix = dataset.matrix
    unlabelled = matrix.drop_target()
    prepared = evaluator.prepare_fold(
        ("all", dataset), lambda: (unlabelled, unlabelled.take(slice(1))), is_first=True
    )
    estimator = deepcopy(evaluator.prototype)
    start_time = Timing.now()
    clusters = np.asarray(estimator.fit_predict(prepared.train_x.copy()))
    costs = {
        **(Timing.now() - start_time).to_scores("fit"),
        **prepared.timing.to_scores("preprocess"),
        "model_size": measure_model_size(estimator),
    }
    scores = compute_clustering_scores(matrix.y, clusters, evaluator.metric_names) | costs
    fold_scores = dict(scores)
    metrics = {name: fold_scores.pop(name) for name in evaluator.metric_names}
    predictions = []
    if evaluator.keep_predictions:
        labels = np.array(matrix.classes, object)[matrix.y].tolist()
        predictions.append(Predictions(0, 0, matrix.row_indices.tolist(), labels, list(map(str, clusters))))
    return Outcome(
        scores=scores,
        folds=(FoldScore(0, 0, len(matrix), len(matrix), fold_scores, metrics=metrics or None),),
        predictions=tuple(predictions),
        step_features=prepared.preprocessed.step_features,
    )


METHOD = EvaluationMethod(
    "cluster",
    "Clusters all rows without their target, and compares the clusters with the classes. "
    "`n_clusters` defaults to the number of classes.",
    (),
    evaluate_clustering,
    _check_dataset,
    task=CLUSTERING,
)
