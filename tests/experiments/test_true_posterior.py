import numpy as np
import pytest
from scipy.special import entr

import datagen
from datagen.experiments.evaluation import evaluation
from datagen.experiments.standalone import evaluate
from tests.specs import load_dataset

COIN = (
    '<attgen attname="b" type="binomial" trials="1" p=".5"/>',
    '<attgen attname="y" type="fixedprob" values="yes;no" weights="1 + 3 * b;4 - 3 * b"/>',
)
NOISY_SIGN = (
    '<attgen attname="x" type="normal"/>',
    '<attgen attname="y" type="formula" expr="x > 0" values="no;above"/>',
    '<noise attributes="x" stddev="1"/>',
    '<variant name="test"/>',
)
NOISY_LINE = (NOISY_SIGN[0], '<attgen attname="y" type="normal" mean="2 * x"/>', NOISY_SIGN[2])
NAMES = ("excess_error", "kl_divergence", "calibration_error")
EVALUATIONS = [
    ("cv", {}),
    ("holdout", {}),
    ("holdout", {"test": "test"}),
    ("biasvariance", {"repeats": 3, "test_rows": 1000}),
    ("curve", {"repeats": 2, "sizes": [20, 40], "test_rows": 1000}),
]


@pytest.fixture(scope="module")
def noisy_sign():
    return load_dataset(*NOISY_SIGN, target="y", rows=3000)


@pytest.mark.parametrize(("method", "options"), EVALUATIONS)
def test_bayes_attains_the_written_bayes_error(method, options, noisy_sign):
    scores = evaluate(noisy_sign, "bayes", "scale", evaluation(method, **options)).scores
    assert scores["accuracy"] == pytest.approx(0.75, abs=0.04)
    assert [scores[name] for name in NAMES] == pytest.approx([0, 0, 0], abs=1e-12)


def test_the_class_shares_have_the_closed_form_scores():
    scores = evaluate(load_dataset(*COIN, target="y", rows=6000), "majority", None, "holdout").scores
    expected = [0.3, np.log(2) - entr([0.2, 0.8]).sum(), 0]
    assert [scores[name] for name in NAMES] == pytest.approx(expected, abs=0.04)


def test_the_excess_error_of_the_mean_is_the_explained_variance():
    scores = evaluate(load_dataset(*NOISY_LINE, target="y", rows=2000), "majority").scores
    assert scores["excess_error"] == pytest.approx(2, abs=0.2)


def test_the_decomposition_uses_the_written_posterior(noisy_sign):
    outcome = evaluate(noisy_sign, "bayes", None, evaluation("biasvariance", repeats=3, test_rows=2000))
    measures = {measure.name: measure.value for measure in outcome.measures}
    # The posterior is uniform on (0, 1), so the noise is the mean of p(1 - p).
    assert [measures["bayes_error"], measures["noise"]] == pytest.approx([1 / 4, 1 / 6], abs=0.01)
    assert outcome.details["truth"] == "exact"


def test_a_built_file_is_scored_as_its_spec_is(tmp_path):
    spec = load_dataset(*COIN, target="y")
    path = spec.build(tmp_path / "coin.csv")
    assert evaluate(path, "bayes").scores["kl_divergence"] == pytest.approx(0)


def test_data_without_a_spec_has_no_posterior():
    frame = load_dataset(*COIN, target="y").sample()
    assert "excess_error" not in evaluate(frame, "majority").scores
    with pytest.raises(datagen.DatagenError, match="true posterior"):
        evaluate(frame, "bayes")


def test_a_bound_is_marked_and_nothing_is_scored_against_it():
    spec = load_dataset(
        '<attgen attname="h" type="normal" hidden="true"/>',
        '<attgen attname="x" type="formula" expr="h * h"/>',
        '<attgen attname="y" type="formula" expr="h > 0" values="no;yes"/>',
        target="y",
        rows=100,
    )
    outcome = evaluate(spec, "majority", None, evaluation("biasvariance", repeats=3, test_rows=100))
    assert outcome.details["truth"] == "lower bound"
    assert "excess_error" not in outcome.scores
    with pytest.raises(datagen.DatagenError, match="true posterior"):
        evaluate(spec, "bayes")
    with pytest.raises(datagen.DatagenError, match="not known well enough"):
        spec.truth.score(spec.truth)
