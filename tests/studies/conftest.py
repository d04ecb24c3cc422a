from itertools import count

import pytest

from datagen.expdb import open_database, records
from datagen.runs import AlgorithmProperties, DatasetDescription, FoldScore, Outcome, compute_key


@pytest.fixture
def store_runs(tmp_path):
    """A function that stores synthetic runs, each a dict of `create_result`'s arguments, in a new file."""
    file_numbers = count()

    def create_result(dataset, algorithm="tree", accuracy=None, settings=None, data=None, **options):
        changed, chain = settings or {}, options.get("preprocess", "none")
        shape = {"classes": 2, "rows": options.get("rows"), "params": data or {}}
        origin = {"origin": "file"} | options.get("dataset_fields", {})
        record = records.DatasetRecord(dataset, dataset, task="classification", **shape, **origin)
        properties = AlgorithmProperties(**options.get("properties", {}))
        version = options.get("version", "1")
        learner = records.AlgorithmRecord(
            algorithm + version, algorithm, version, "classification", properties=properties
        )
        method, test = options.get("method", "cv"), options.get("test")
        run = records.RunRecord(
            record,
            records.SetupRecord(compute_key(learner.key, changed), learner, changed, changed),
            records.PreprocessingRecord(chain, chain),
            records.EvaluationRecord(compute_key(method, test), method, {"test": test}),
            seed=options.get("seed", 0),
            label=options.get("label"),
        )
        folds = [
            FoldScore(0, fold, 90, 10, {"accuracy": fold_accuracy})
            for fold, fold_accuracy in enumerate(options.get("folds", ()))
        ]
        folds += options.get("fold_scores", [])
        scores = {"accuracy": accuracy, **options.get("scores", {})}
        outcome_fields = {"scores": scores, "folds": folds, "measures": options.get("measures", ())}
        return run, Outcome(
            options.get("status", "done"), converged=options.get("converged"), **outcome_fields
        )

    def create_database(runs, features=None):
        path, results = tmp_path / f"planted{next(file_numbers)}.db", [create_result(**run) for run in runs]
        with open_database(path, create=True) as database:
            database.store_results("planted", None, results)
            datasets = {run.dataset.name: run.dataset for run, _ in results}
            database.store_descriptions(
                [
                    (datasets[name], DatasetDescription(metafeatures=values))
                    for name, values in (features or {}).items()
                ]
            )
        return path

    return create_database
