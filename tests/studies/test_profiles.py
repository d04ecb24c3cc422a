from pathlib import Path

import numpy as np
import pytest

import datagen

SPECS = Path(__file__).parents[2] / "specs"


@pytest.fixture(scope="module")
def suite():
    return (SPECS / "profile-data.xml").read_text().replace('replicates="5"', 'replicates="2"')


@pytest.mark.slow
def test_the_shipped_experiment_reproduces_known_sensitivities(suite, tmp_path):
    (tmp_path / "profile-data.xml").write_text(suite.replace("tree;linear", "linear").replace("6400", "2400"))
    (experiment := tmp_path / "profile.xml").write_text((SPECS / "profile.xml").read_text())
    datagen.run(experiment, tmp_path / "p.db", algorithms=["tree", "knn", "logistic"], jobs=1)
    result = datagen.study.profile(tmp_path / "p.db").set_index("learner")
    assert result.monotone["tree"] == pytest.approx(1, abs=0.02)
    assert result.monotone["logistic"] < 0.9
    assert result.irrelevant.idxmin() == "knn"
    assert result.label_noise.idxmin() == "tree"
    assert (result[["attribute_noise", "missing", "outliers", "imbalance"]] < 1).all(axis=None)
    assert np.isfinite(result.filter(like="_by_")).all(axis=None)


def test_a_stress_changes_nothing_else(suite):
    cells = {
        cell.params["stress"]: cell
        for cell in datagen.load(suite)
        if cell.replicate == 1 and cell.params["kind"] == "tree"
    }
    clean = cells["none"].sample()
    for stress in ("irrelevant", "missing", "outliers", "monotone", "attribute_noise", "more_rows"):
        assert cells[stress].sample()["class"][:400].equals(clean["class"])
    assert np.allclose(np.log(cells["monotone"].sample().x1) / 2, clean.x1)
    assert cells["label_noise"].load().variants["test"].truth.bayes_error == 0


def test_scaling_exponents_use_cpu_time(store_runs):
    runs = [
        {
            "dataset": f"d_stress={stress}_r1",
            "dataset_fields": {"suite": "d", "replicate": 1, "seed": "1"},
            "data": {"stress": stress},
            "rows": row_count,
            "scores": {
                "balanced_accuracy": 0.9,
                "fit_time": 1 / row_count,
                "fit_cpu_time": row_count**2 / 1e6,
            },
        }
        for stress, row_count in {"none": 400, "more_rows": 1600, "many_rows": 6400}.items()
    ]
    assert datagen.study.profile(store_runs(runs)).fit_by_rows[0] == pytest.approx(2)
