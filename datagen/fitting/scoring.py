"""The accuracies of a decision tree, naive Bayes and 1-NN, by which a copy is compared with its original."""

from dataclasses import dataclass

import numpy as np

from datagen.table import Array, Table

_MAX_LABELS = 32


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """Standardised numbers and one-hot labels, with a row per example, and the class codes."""

    features: Array
    classes: Array


def encode_table(table: Table) -> EncodedTable:
    """Encode the rows of `table` that have a class. Missing numbers are imputed with the mean."""
    target = table.get_column(table.target or "")
    rows = np.flatnonzero(~target.missing_mask)
    blocks = [np.zeros((len(rows), 1))]
    for column in table.columns:
        values = column.values[rows]
        if column is target:
            continue
        if column.labels is not None:
            distinct, counts = np.unique(values, return_counts=True)
            blocks.append(values[:, None] == distinct[np.argsort(-counts, kind="stable")[:_MAX_LABELS]])
        elif len(present := values[~np.isnan(values)]) and present.min() < present.max():
            scale = np.abs(present).max()
            centered = np.nan_to_num(values / scale - (present / scale).mean())
            blocks.append(centered[:, None] / centered.std())
    return EncodedTable(
        np.hstack(blocks[1:] or blocks, dtype=np.float32), target.values[rows].astype(np.intp)
    )


def score_learners(data: EncodedTable, train_rows: Array, test_rows: Array) -> Array:
    """Return the accuracies on `test_rows` of an unpruned tree, Gaussian naive Bayes and 1-NN."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    train, test, classes = data.features[train_rows], data.features[test_rows], data.classes[train_rows]
    with config_context(skip_parameter_validation=True):
        tree = DecisionTreeClassifier(random_state=0).fit(train, classes, check_input=False)
    nearest = ((train**2).sum(axis=1) / 2 - test @ train.T).argmin(axis=1)
    predictions = (
        tree.predict(test, check_input=False),
        _predict_naive_bayes(train.astype(float), classes, test.astype(float)),
        classes[nearest],
    )
    return np.asarray((np.array(predictions) == data.classes[test_rows]).mean(axis=1))


def _predict_naive_bayes(train: Array, classes: Array, test: Array) -> Array:
    """Predict as scikit-learn's `GaussianNB` does, without its validation, which dominates on small data."""
    labels, codes, counts = np.unique(classes, return_inverse=True, return_counts=True)
    weights = (codes == np.arange(len(labels))[:, None]) / counts[:, None]
    mean = weights @ train
    variance = weights @ (train - mean[codes]) ** 2 + 1e-9 * (train.var(axis=0).max() or 1)
    log_joint = test @ (mean / variance).T - test**2 @ (0.5 / variance).T
    log_joint += np.log(counts) - 0.5 * (mean**2 / variance + np.log(variance)).sum(axis=1)
    return np.asarray(labels[log_joint.argmax(axis=1)])
