"""The truth where jointly normal scores connect the target to the other attributes."""

import numpy as np
import pytest
from scipy import stats

from datagen.truth.clean import get_clean_inference
from tests.specs import load_dataset

Y = '<attgen attname="y" type="fixedprob" values="a;b"/>'
SKEWED = '<attgen attname="x" count="3" type="gamma" shape="2"/>'
SCORES = (
    '<attgen attname="z1" type="normal" hidden="true"/>',
    '<attgen attname="z2" type="normal" hidden="true" mean=".6 * z1" stddev=".8"/>',
)


def format_copula(*members, spearman=0.5):
    return f'<copula spearman="{spearman}">{"".join(members)}</copula>'


def format_shifted_attgen(name, score, shift, extra=""):
    branches = f'<attgen type="normal"/><attgen type="normal" mean="{shift}"/>'
    return (
        f'<attgen attname="{name}" type="transition" parent="y" latent="{score}" {extra}>{branches}</attgen>'
    )


def assert_calibrated(spec, row_count=40_000):
    """Assert that in each quintile of P(a), the frequency of label a matches the mean probability."""
    predicted, observed = (
        spec.sample_truth(row_count).p_a.to_numpy(),
        (spec.sample(row_count).y == "a").to_numpy(),
    )
    for quintile in np.array_split(np.argsort(predicted), 5):
        std = np.sqrt((predicted[quintile] * (1 - predicted[quintile])).sum())
        assert abs((observed[quintile] - predicted[quintile]).sum()) < 4 * std + 1


@pytest.mark.parametrize("is_target_first", [True, False])
def test_a_numeric_member_has_the_multiple_correlation(is_target_first):
    y = '<attgen attname="y" type="normal" stddev="2"/>'
    truth = load_dataset(format_copula(*((y, SKEWED) if is_target_first else (SKEWED, y))), target="y").truth
    r = 2 * np.sin(np.pi * 0.5 / 6)
    assert truth.noise_variance == pytest.approx(4 * (1 - 3 * r**2 / (1 + 2 * r)), rel=1e-3)
    assert not truth.is_lower_bound


def test_a_nominal_member_has_sheppards_error():
    x = '<attgen attname="x" type="exponential" latent="z1"/>'
    spec = load_dataset(*SCORES, x, Y.replace("/>", ' latent="z2"/>'), target="y")
    assert spec.truth.bayes_error == pytest.approx(np.arccos(0.6) / np.pi, abs=0.002)
    assert not spec.truth.is_lower_bound


def test_classes_that_share_a_copula_have_fishers_error():
    spec = load_dataset(
        Y, *SCORES, format_shifted_attgen("u", "z1", 1), format_shifted_attgen("v", "z2", -0.5), target="y"
    )
    shift = np.array([1, -0.5])
    distance = np.sqrt(shift @ np.linalg.solve([[1, 0.6], [0.6, 1]], shift))
    assert spec.truth.bayes_error == pytest.approx(stats.norm.cdf(-distance / 2), abs=0.002)
    assert not spec.truth.is_lower_bound


def test_a_copula_for_each_class_gives_the_ratio_of_densities():
    branches = '<attgen type="normal" mean=".6 * z1" stddev=".8"/><attgen type="normal" mean="1" stddev="2"/>'
    second_score = f'<attgen attname="z2" type="transition" parent="y" hidden="true">{branches}</attgen>'
    spec = load_dataset(
        Y,
        SCORES[0],
        second_score,
        format_shifted_attgen("u", "z1", 1),
        format_shifted_attgen("v", "z2", 0),
        target="y",
    )
    features = spec.sample(500)[["u", "v"]]
    density_a = stats.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]]).pdf(features)
    density_b = stats.multivariate_normal([1, 1], [[1, 0], [0, 4]]).pdf(features)
    assert spec.sample_truth(500).p_a.to_numpy() == pytest.approx(
        density_a / (density_a + density_b), abs=1e-4
    )


TIED = '<attgen attname="k" type="poisson" mean="2"/>'
NOISE = '<noise attributes="y" rate=".1"/>'


@pytest.mark.slow
@pytest.mark.parametrize(
    "elements",
    [
        [format_copula(Y, SKEWED, TIED), NOISE],
        [format_copula(SKEWED, Y), '<missing attributes="x2" rate=".1"/>'],
        [
            Y,
            *SCORES,
            format_shifted_attgen("u", "z1", 1),
            format_shifted_attgen("v", "z2", 0, 'decimals="0"'),
            NOISE,
        ],
    ],
)
def test_tied_and_missing_members_are_marginalised(elements):
    spec = load_dataset(*elements, target="y")
    assert not spec.truth.is_lower_bound
    assert spec.truth.bayes_error > spec.truth.clean_bayes_error > 0.2
    assert_calibrated(spec)


@pytest.mark.parametrize("score", ["z1 * z2", "min(z2, 3)", "z1"])
def test_scores_that_are_not_jointly_normal_are_conditioned_on(score):
    spec = load_dataset(
        Y, *SCORES, format_shifted_attgen("u", "z1", 1), format_shifted_attgen("v", score, 0), target="y"
    )
    assert get_clean_inference(spec).conditioned_on.startswith("z1")


def test_a_rows_truth_does_not_depend_on_the_other_rows():
    spec = load_dataset(
        Y,
        *SCORES,
        format_shifted_attgen("u", "z1", 1),
        format_shifted_attgen("v", "z2", 0, 'decimals="1"'),
        target="y",
    )
    assert spec.sample_truth(3).equals(spec.sample_truth(3000).head(3))
