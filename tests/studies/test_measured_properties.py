from itertools import product

import pytest

from datagen import study
from datagen.runs import Measure


def create_run(replicate, flip, leaf):
    """A large leaf trades variance for bias, and wins where labels are flipped."""
    variance = 0.08 if leaf == 1 else 0.02
    terms = {"error": flip + 0.1, "noise": flip, "bias": 0.1 - variance, "variance": variance}
    terms |= {"bayes_error": flip, "baseline_error": 0.5, "train_rows": 100}
    return {
        "dataset": f"s_flip={flip}_r{replicate}",
        "dataset_fields": {"suite": "s", "replicate": replicate, "seed": str(replicate)},
        "data": {"flip": flip},
        "settings": {"leaf": leaf},
        "accuracy": 0.8 - 10 * variance * (flip - 0.1) + replicate / 1000,
        "method": "biasvariance",
        "measures": [Measure(name, value, 0.001) for name, value in terms.items()],
    }


@pytest.fixture
def db(store_runs):
    return store_runs([create_run(*values) for values in product(range(1, 9), (0, 0.2), (1, 25))])


def test_shares_differ_by_setting(db):
    assert list(study.profile(db).variance_share) == pytest.approx([0.8, 0.2])


def test_stored_shares_explain_a_planted_interaction(db):
    study.profile(db)
    study.profile(db)
    assert study.regress("profile.variance_share * flip", db).estimate.iloc[-1] == pytest.approx(-1)
    assert study.mine(db, properties=True)["if"].str.contains("profile.").all()


def test_a_filtered_profile_is_not_stored(db):
    assert "Stored" not in " ".join(study.profile(db, where="flip == 0").attrs["notes"])


def test_diagnose_summarises_by_learner_and_factor(db):
    summary = study.diagnose(db, summarize=None)
    assert list(summary.level) == ["all", "0", "0.2"] * 2
    assert list(summary.error) == pytest.approx([0.2, 0.1, 0.3] * 2)
    assert list(summary.datasets) == [16, 8, 8] * 2
    assert list(summary.representation) == ["appropriate"] * 6
