"""The share of the gap between the single and the virtual best that is closed on OPENML-WEKA-2017."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.advising import baselines
from benchmarks.advising.common import compute_loss, format_interval
from benchmarks.harness import SHARED
from datagen.advice.stored import load_stored_meta_dataset
from datagen.cli.terminal import print_table
from datagen.expdb import open_database
from datagen.runs import CLASSIFICATION

_FOLDS = "SELECT d.name, p.value FROM dataset_params p JOIN datasets d ON d.id = p.dataset_id"
_FEATURES = (
    "SELECT d.name AS dataset, m.name, m.value FROM metafeatures m JOIN datasets d ON d.id = m.dataset_id"
)


def main():
    with (
        tempfile.TemporaryDirectory() as directory,
        open_database(Path(directory) / "a.db", create=True) as database,
    ):
        database.import_from(SHARED / "data/metadata/OPENML-WEKA-2017")
        meta_dataset = load_stored_meta_dataset(database, CLASSIFICATION)
        folds = database.query(_FOLDS).set_index("name")["value"][meta_dataset.datasets].to_numpy()
        table = database.query(_FEATURES).pivot(index="dataset", columns="name", values="value")
    all_features = replace(
        meta_dataset, feature_names=tuple(table), features=table.loc[meta_dataset.datasets].to_numpy(float)
    )
    print(
        f"\nOPENML-WEKA-2017: {len(meta_dataset)} datasets, "
        f"{len(meta_dataset.candidates)} algorithms, its own 10 folds"
    )
    for variant, description in (
        (meta_dataset, "that we can measure on a new file"),
        (all_features, "of the scenario"),
    ):
        print(f"\nwith the {len(variant.feature_names)} features {description}")
        single_best_losses = _compute_losses(
            variant, folds, lambda train: lambda _: train.imputed_scores.mean(axis=0)
        )
        losses = {
            "single best": single_best_losses,
            "nearest neighbours": _compute_losses(
                variant, folds, lambda t: lambda f: baselines.rank_by_neighbours(t, f)
            ),
            "ours": _compute_losses(variant, folds, _fit_forecaster),
        }
        print_table(
            ("method", "accuracy lost", "share of the gap closed"),
            [
                (
                    n,
                    format_interval(np.mean, v),
                    format_interval(_compute_gap_closed, v, single_best_losses, digits=2),
                )
                for n, v in losses.items()
            ],
        )


def _fit_forecaster(train):
    model = baselines.Forecaster.fit(train)
    return lambda features: model.predict(features).scores


def _compute_losses(meta_dataset, folds, fit):
    scores, losses = meta_dataset.imputed_scores, np.empty(len(meta_dataset))
    for fold in np.unique(folds):
        merits = fit(meta_dataset.take(folds != fold))
        for index in np.flatnonzero(folds == fold):
            losses[index] = compute_loss(scores[index], merits(meta_dataset.features[index]), 1)
    return losses


def _compute_gap_closed(losses, single_best_losses):
    return 1 - losses.mean() / single_best_losses.mean()
