import numpy as np
import pandas as pd
import pytest
from scipy import stats

from datagen.studies.statistics import (
    adjust_holm,
    compute_contrast,
    compute_friedman_p_value,
    compute_wilcoxon_p_value,
)

RNG = np.random.default_rng(0)
FIRST, SECOND = pd.Series(RNG.normal(size=9)), pd.Series(RNG.normal(1, 3, size=9))


def test_a_contrast_is_the_paired_test_or_welchs():
    unpaired_sample = SECOND.set_axis(range(20, 29))[:6]
    for baseline, expected in (
        (SECOND, stats.ttest_rel(FIRST, SECOND)),
        (unpaired_sample, stats.ttest_ind(FIRST, unpaired_sample, equal_var=False)),
    ):
        actual = compute_contrast(FIRST, baseline)
        assert actual.p_value == pytest.approx(expected.pvalue)
        assert actual.difference + actual.compute_margin(0.05) == pytest.approx(
            expected.confidence_interval().high
        )


def test_constant_differences_get_the_sign_test():
    assert compute_contrast(pd.Series([0.8, 0.7]), pd.Series([0.7, 0.6])).p_value == 0.5


def test_friedman_with_ties():
    scores = np.random.default_rng(1).integers(4, size=(15, 4)) + np.array([0, 0, 1, 1])
    assert compute_friedman_p_value(stats.rankdata(scores, axis=1)) == pytest.approx(
        stats.friedmanchisquare(*scores.T).pvalue
    )


@pytest.mark.parametrize(("size", "decimals"), [(9, 0), (30, 9), (80, 1)])
def test_signed_rank(size, decimals):
    differences = np.random.default_rng(size).normal(0.6, 1.5, size).round(decimals)
    assert compute_wilcoxon_p_value(differences) == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_holm():
    assert adjust_holm(np.array([0.04, 0.01, 0.03, 0.005]), 4) == pytest.approx([0.06, 0.03, 0.06, 0.02])
