from itertools import permutations

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import datagen
from datagen.experiments import evaluate
from datagen.experiments.design_matrix import Attribute, DesignMatrix
from datagen.experiments.evaluation import evaluation
from datagen.experiments.evaluation.biasvariance import decompose_error
from datagen.experiments.evaluation.test_sets import ReferenceSet

THRESHOLD = """<dataset rows="60">
  <attgen attname="x" type="normal"/>
  <concept attname="class" type="formula" expr="x > 0" values="z;-1"/>
  <noise attributes="class" rate=".1"/>{}
</dataset>"""


class TrueConcept(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        return self

    def predict(self, x):
        return (x[:, 0] <= 0).astype(int)


def compute_measures(data, algorithm, **options):
    outcome = evaluate(data, algorithm, evaluation=evaluation("biasvariance", **options))
    return {measure.name: measure for measure in outcome.measures}, outcome


def test_the_true_concept_has_the_noise_in_its_own_term():
    measures, outcome = compute_measures(THRESHOLD.format(""), TrueConcept(), repeats=3, test_rows=200)
    expected = {"noise": 0.09, "bias": 0.01, "variance": 0, "error": 0.1, "bayes_error": 0.1}
    assert {name: measures[name].value for name in expected} == pytest.approx(expected)
    assert outcome.details["truth"] == "exact"


def test_least_squares_on_linear_data_matches_the_closed_form():
    row_count, input_count, noise = 30, 4, 4.0
    spec = f"""<dataset rows="{row_count}" target="y">
      <attgen attname="x" count="{input_count}" type="normal"/>
      <attgen attname="y" type="normal" mean="1 + x1 - 2 * x2" stddev="2"/></dataset>"""
    measures, _ = compute_measures(spec, "linear", repeats=300, test_rows=2000)
    variance = noise * (1 / row_count + (1 + 1 / row_count) * input_count / (row_count - input_count - 2))
    assert measures["noise"].value == pytest.approx(noise)
    assert (
        abs(measures["variance"].value - variance) < 3 * measures["variance"].standard_error < 0.2 * variance
    )
    assert abs(measures["bias"].value) < 0.01
    assert measures["error"].value == pytest.approx(
        sum(measures[name].value for name in ("noise", "bias", "variance"))
    )


def create_reference_set(probabilities):
    row_count = len(probabilities)
    matrix = DesignMatrix(
        np.zeros((row_count, 1)),
        (),
        np.zeros(row_count, int),
        Attribute("c", tuple("abc")),
        np.arange(row_count),
    )
    return ReferenceSet(matrix, "exact", probabilities)


def test_few_models_give_unbiased_terms_and_calibrated_standard_errors():
    rng = np.random.default_rng(0)
    truth, prediction_probabilities = np.array([0.7, 0.2, 0.1]), np.array([0.4, 0.5, 0.1])
    # Each model predicts one class for all rows, so all variance is between models.
    trials = [
        decompose_error(
            np.tile(rng.choice(3, (8, 1), p=prediction_probabilities), 2),
            create_reference_set(np.tile(truth, (2, 1))),
        )
        for _ in range(1500)
    ]
    exact = {
        "error": 1 - truth @ prediction_probabilities,
        "bias": ((truth - prediction_probabilities) ** 2).sum() / 2,
    }
    for name, value in (
        exact | {"variance": (1 - prediction_probabilities @ prediction_probabilities) / 2}
    ).items():
        estimates = np.array(
            [
                (measure.value, measure.standard_error)
                for trial in trials
                for measure in trial
                if measure.name == name
            ]
        )
        assert estimates[:, 0].mean() == pytest.approx(value, abs=0.008)
        assert 0.9 < np.sqrt((estimates[:, 1] ** 2).mean()) / estimates[:, 0].std() < 1.4


def test_the_variance_is_half_the_disagreement_of_two_models():
    predicted = np.random.default_rng(1).integers(3, size=(5, 40))
    variance = decompose_error(predicted, create_reference_set(np.full((40, 3), 1 / 3)))[-1]
    assert variance.value == pytest.approx(np.mean([a != b for a, b in permutations(predicted, 2)]) / 2)


def test_a_lower_bound_is_marked():
    spec = THRESHOLD.format(
        '<attgen attname="u" type="formula" expr="x * x"/><missing attributes="x" rate=".9"/>'
    )
    assert compute_measures(spec, "stump", repeats=3, test_rows=100)[1].details["truth"] == "lower bound"


@pytest.mark.parametrize("mechanism", ["mcar", "mnar"])
def test_rows_without_a_target_do_not_shift_the_expected_error(mechanism):
    spec = THRESHOLD.format(f'<missing attributes="class" rate=".5" mechanism="{mechanism}"/>')
    measures, outcome = compute_measures(
        spec.replace('rate=".1"', 'rate=".3"'), "majority", repeats=3, test_rows=20000
    )
    assert measures["error"].value == pytest.approx(1 - outcome.scores["accuracy"], abs=0.015)


def test_under_drift_the_test_rows_span_the_training_rows():
    spec = """<dataset rows="100"><attgen attname="x" type="normal"/>
      <concept attname="class" type="formula" expr="row >= 80"/></dataset>"""
    measures, outcome = compute_measures(spec, "majority", repeats=3, test_rows=1000)
    assert outcome.scores["accuracy"] == pytest.approx(0.8)
    # The written posterior marginalises row by sampling.
    assert [measures[name].value for name in ("error", "bayes_error")] == pytest.approx([0.2, 0.2], abs=0.002)


def test_on_a_file_the_bias_includes_the_noise(mixed):
    frame = mixed.assign(**{"class": mixed["class"].mask(mixed.index.isin([5, 40]))})
    measures, outcome = compute_measures(frame, "tree", repeats=4)
    assert "noise" not in measures
    assert outcome.details["truth"] == "unknown"
    assert measures["train_rows"].value == 44
    assert measures["bias"].value + measures["variance"].value == pytest.approx(
        1 - outcome.scores["accuracy"]
    )
    assert measures["variance"].value > 0.05


@pytest.mark.parametrize(
    ("options", "message"), [({"repeats": 2}, "3 or more"), ({"test_rows": 10**7}, "the limit is")]
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(datagen.DatagenError, match=message):
        compute_measures(THRESHOLD.format(""), "tree", **options)
