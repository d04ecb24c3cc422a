"""Tests that attributes depend on each other as declared, and in no other way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from datagen.attgens.graph import Block
from datagen.attgens.rows import ROW, ArrayKey
from datagen.table import Array
from datagen.verification import significance
from datagen.verification.distributions import GoodnessOfFitTest
from datagen.verification.significance import HypothesisResults


@dataclass
class IndependenceTest:
    """Tests that an attribute's normal scores are independent of one parent, or of the row number."""

    fit_test: GoodnessOfFitTest
    parent: ArrayKey
    title: str
    label_count: int = 0
    median: float = 0.0
    scale: float = 0.0
    sums: Array | float = 0.0
    """The sums of weights times scores, of squared weights, and per label of squared scores."""

    def add(self, block: Block, scores: Array) -> None:
        parent_values = block[self.parent]
        if self.label_count:
            block_sums = np.array(
                [
                    np.bincount(parent_values, label_weights, self.label_count)
                    for label_weights in (scores, None, scores**2)
                ]
            )
        else:
            if not self.scale:
                self.median = float(np.sort(parent_values[:256])[min(len(parent_values), 256) // 2])
                self.scale = float(abs(parent_values[:256] - self.median).mean()) or 1.0
            weights = (parent_values - self.median) / self.scale
            if self.parent != ROW:
                # Clipped, so that a heavy tail cannot dominate the statistic.
                weights = np.nan_to_num(weights).clip(-3, 3)
            block_sums = np.array([[weights @ scores], [weights @ weights]])
        self.sums = self.sums + block_sums

    def compute_results(self) -> Iterator[HypothesisResults]:
        if self.fit_test.is_unresolved or not isinstance(self.sums, np.ndarray):
            return
        p_values = significance.compute_normal_p_values(self.sums[0], self.sums[1])
        if self.label_count:
            p_values = np.r_[p_values, significance.compute_chi_squared_p_values(self.sums[2], self.sums[1])]
        message = f"{self.fit_test.title} does not depend on {self.title} as declared"
        yield HypothesisResults(self.fit_test.attribute.name, p_values, lambda _: message)


@dataclass
class CorrelationTest:
    """Tests that the normal scores of attributes, in topological order, are uncorrelated."""

    fit_tests: Sequence[GoodnessOfFitTest]
    products: Array | float = 0.0

    def add(self, scores: Array) -> None:
        self.products = self.products + scores @ scores.T

    def compute_results(self) -> Iterator[HypothesisResults]:
        if not isinstance(products := self.products, np.ndarray):
            return
        is_testable = np.array([not fit_test.is_unresolved for fit_test in self.fit_tests])
        first_indices, second_indices = np.nonzero(np.triu(np.outer(is_testable, is_testable), 1))

        def format_message(index: int) -> str:
            first, second = first_indices[index], second_indices[index]
            correlation = products[first, second] / np.sqrt(products[first, first] * products[second, second])
            titles = f"{self.fit_tests[first].title} and {self.fit_tests[second].title}"
            return f"{titles} have a correlation of {correlation:.3g} beyond what is declared"

        p_values = significance.compute_normal_p_values(
            products[first_indices, second_indices], products[first_indices, first_indices]
        )
        yield HypothesisResults(f"pairs from {self.fit_tests[0].title}", p_values, format_message)
