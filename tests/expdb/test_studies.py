from dataclasses import replace

from datagen import study
from datagen.runs import Measure, Outcome

TERMS = {
    "error": 0.3,
    "noise": 0.1,
    "bias": 0.02,
    "variance": 0.18,
    "bayes_error": 0.12,
    "baseline_error": 0.5,
}


def populate_database(database, create_run_record):
    measures = tuple(Measure(name, value, 0.001) for name, value in (TERMS | {"train_rows": 9}).items())
    results = []
    for dataset in range(6):
        for leaf in (1, 5):
            run = create_run_record(f"d{dataset}", leaf, params={"n": dataset})
            run = replace(run, evaluation=replace(run.evaluation, method="biasvariance"))
            scores = {"accuracy": 0.5 + leaf * (1 + dataset) / 100}
            results.append((run, Outcome(scores=scores, measures=measures, details={"truth": "exact"})))
    database.store_results("e", None, results)


def test_studies_run_on_both_back_ends(database, create_run_record):
    populate_database(database, create_run_record)
    assert list(study.compare(database, experiment="e").mean_rank) == [1, 2]
    assert list(study.effect("min_samples_leaf", database, where="n > 0").significant) == [True]
    assert list(study.mine(database, properties=False)["then"]) == ["tree(min_samples_leaf=5)"]
    result = study.diagnose(database)
    assert set(result.truth) == {"exact"}
    assert set(result.computational_bias) == {"too weak"}
