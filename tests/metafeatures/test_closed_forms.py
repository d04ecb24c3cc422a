"""On generated data, features converge to the closed forms that the spec implies."""

import numpy as np
import pytest
from scipy import stats

import datagen


def describe_spec(body, target="", row_count=200_000, **options):
    spec = datagen.load(f'<dataset name="d" rows="{row_count}" {target}>{body}</dataset>')
    return datagen.describe(spec.sample(), **options)


def test_moments_of_a_gamma_distribution():
    features = describe_spec('<attgen attname="x" count="4" type="gamma" shape="4" scale="3"/>')
    expected = {"mean_mean": 12, "mean_stddev": 6, "mean_skewness": 1, "mean_kurtosis": 4.5}
    assert features[list(expected)].to_dict() == pytest.approx(expected, rel=0.015)
    assert features["mean_abs_correlation"] < 0.005


def test_correlation_and_regression():
    body = '<attgen attname="x" count="2" type="normal"/><attgen attname="y" type="normal" mean="x1 + x2"/>'
    features = describe_spec(body, 'target="y"')
    assert features["mean_abs_target_correlation"] == pytest.approx(3**-0.5, abs=0.005)
    assert features["first_canonical_correlation"] == pytest.approx((2 / 3) ** 0.5, abs=0.01)
    assert features["linear_regression"] == pytest.approx(2 / 3, abs=0.035)
    assert describe_spec(body)["first_component_share"] == pytest.approx((1 + (2 / 3) ** 0.5) / 3, abs=0.005)


def test_information_of_a_noisy_copy():
    body = """
      <attgen attname="y" type="fixedprob" values="a;b" probabilities=".5;.5"/>
      <attgen attname="x" type="transition" parent="y" values="p;q">
        <attgen type="fixedprob" probabilities=".9;.1"/><attgen type="fixedprob" probabilities=".1;.9"/>
      </attgen>"""
    features, information = describe_spec(body, 'target="y"'), 1 - stats.entropy([0.9, 0.1], base=2)
    expected = {
        "class_entropy": 1,
        "mean_mutual_information": information,
        "equivalent_attributes": 1 / information,
        "noise_to_signal": 1 / information - 1,
        "mean_class_concentration": 0.64,
    }
    assert features[list(expected)].to_dict() == pytest.approx(expected, rel=0.015)


def test_landmarkers_of_two_normal_classes():
    body = """
      <attgen attname="y" type="fixedprob" values="a;b"/>
      <attgen attname="x" count="2" type="normal" mean="where(y == 'a', 0, 2)"/>"""
    features = describe_spec(body, 'target="y"', row_count=20_000, groups=["landmarking", "complexity"])
    bayes_accuracy = stats.norm.cdf(np.sqrt(2))
    expected = {
        "stump": stats.norm.cdf(1),
        "naive_bayes": bayes_accuracy,
        "linear_discriminant": bayes_accuracy,
        "f1": 1 / 2,
        "f1v": 1 / 9,
    }
    # Three standard errors of an accuracy on the 2,000 rows sampled.
    assert features[list(expected)].to_dict() == pytest.approx(expected, abs=0.025)
