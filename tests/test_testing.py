"""The contract tests accept each built-in, and reject each kind of defect."""

from dataclasses import dataclass

import numpy as np
import pytest

import datagen
from datagen.attgens.families.continuous import Normal
from datagen.attgens.numeric import TYPES as DISTRIBUTION_TYPES
from datagen.models.concepts.element import TYPES as CONCEPT_TYPES
from datagen.plugins import get_plugins
from datagen.testing import check_concept, check_distribution


@pytest.mark.parametrize("name", [distribution.name for distribution in DISTRIBUTION_TYPES])
def test_builtin_distributions_meet_the_contract(name):
    check_distribution(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", CONCEPT_TYPES)
def test_builtin_concepts_meet_the_contract(name):
    check_concept(name)


@pytest.mark.parametrize(
    ("method_name", "method", "message"),
    [
        ("ppf", lambda self, u: Normal.ppf(self, u) + 0.1, "cdf must invert ppf"),
        ("sf", Normal.cdf, "sf"),
        ("isf", Normal.ppf, "isf"),
        ("logpdf", lambda self, x: Normal.logpdf(self, x) + 0.1, "logpdf"),
        ("compute_moments", lambda self: (self.mean + 1, self.stddev**2), "the mean is"),
        ("compute_moments", lambda self: (self.mean, self.stddev), "the variance is"),
        ("cdf", lambda self, x: Normal.cdf(self, x + np.ndim(self.mean)), "parameters that are arrays"),
    ],
)
def test_a_defective_distribution_is_rejected(method_name, method, message):
    defective = dataclass(frozen=True)(type("Defective", (Normal,), {method_name: method}))
    with pytest.raises(AssertionError, match=message):
        check_distribution(defective)
    assert get_plugins("distribution") == []


@pytest.mark.parametrize(
    ("compute_value", "message"),
    [
        (lambda x: x - x.mean(), "only on that row"),
        (lambda x: x + np.random.default_rng().normal(size=len(x)), "same seed"),
    ],
)
def test_a_defective_concept_is_rejected(compute_value, message):
    @dataclass(frozen=True)
    class Defective(datagen.Concept):
        def compute_scores(self, inputs, class_count):
            return compute_value(inputs[:, 0])

    with pytest.raises(AssertionError, match=message):
        check_concept(Defective, task="regression")
