"""Goodness-of-fit tests of one attribute against its distribution given its parents.

They use the randomised probability integral transform: each value is mapped to its CDF, and a point mass is
split at random. For a correct sampler the results are uniform, and independent of all earlier attributes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.graph import Attribute, Block
from datagen.attgens.nominal import ExactCounts
from datagen.attgens.rows import RowBatch
from datagen.streams import MIN_UNIFORM, generate_uniforms
from datagen.table import Array
from datagen.verification import significance
from datagen.verification.significance import HypothesisResults

_BIN_COUNT = 128
_MAX_CONDITIONAL_LABELS = 32
# With this width, a log-probability above half of it is a mass, and one below it a density.
_LOG_WIDTH = -2000.0
_MAX_MASS_PER_FLOAT = 1e-5


@dataclass(frozen=True)
class ProbabilityTransform:
    """The CDF and point mass of each value under its distribution."""

    cdf: Array
    mass: Array
    is_impossible: Array
    is_unresolved: Array
    """A continuous distribution has so much probability on this one float that the CDF is uninformative."""

    @staticmethod
    def from_values(generator: AttributeGenerator, values: Array, rows: RowBatch) -> "ProbabilityTransform":
        log_probabilities = generator.log_probability(values, rows, _LOG_WIDTH)
        cdf, is_mass = generator.cdf(values, rows), log_probabilities > _LOG_WIDTH / 2
        is_unresolved = ~is_mass & (
            log_probabilities - _LOG_WIDTH + np.log(np.spacing(abs(values * 1.0)))
            > np.log(_MAX_MASS_PER_FLOAT)
        )
        is_unresolved |= log_probabilities == np.inf
        if len(indices := np.flatnonzero(is_unresolved)):
            # A pole of the density may have little probability; repeated values there must then fail.
            lower_cdf, upper_cdf = (
                generator.cdf(np.nextafter(values[indices], direction), rows.select(indices))
                for direction in (-np.inf, np.inf)
            )
            is_unresolved[indices] = upper_cdf - lower_cdf > _MAX_MASS_PER_FLOAT
        return ProbabilityTransform(
            cdf,
            np.where(is_mass & (log_probabilities < np.inf), np.exp(log_probabilities), 0.0),
            ~(log_probabilities > -np.inf),
            is_unresolved,
        )


def compute_label_probabilities(generator: AttributeGenerator, rows: RowBatch) -> Array:
    """Return the probability of each label (axis 0) in each row (axis 1)."""
    codes = range(len(generator.labels or ()))
    return np.exp([generator.log_probability(np.full(rows.size, code), rows) for code in codes])


@dataclass
class GoodnessOfFitTest:
    """Accumulates the goodness-of-fit statistics of one attribute."""

    attribute: Attribute
    generator: AttributeGenerator
    title: str
    row_count: int = 0
    impossible_count: int = 0
    is_unresolved: bool = False
    histogram: Array = field(default_factory=lambda: np.zeros(_BIN_COUNT, np.int64))
    score_sum: float = 0.0
    squared_score_sum: float = 0.0
    label_counts: Array | int = 0
    expected_counts: Array | float = 0.0

    def add(self, block: Block) -> Array:
        """Update the statistics with `block`, and return its normal scores."""
        values, generator = block[self.attribute.name], self.generator
        transform = ProbabilityTransform.from_values(generator, values, block)
        levels = transform.cdf
        if transform.mass.any():
            # A dedicated stream makes the result deterministic for a file.
            mass_fractions = generate_uniforms(
                (*block.key, self.attribute.name, "verify"), block.start, block.size
            )
            levels = levels - mass_fractions * transform.mass
        levels = np.nan_to_num(levels).clip(MIN_UNIFORM, 1 - 2 * MIN_UNIFORM)
        scores: Array = special.ndtri(levels)
        self.row_count += block.size
        self.impossible_count += int(transform.is_impossible.sum())
        self.is_unresolved |= bool(transform.is_unresolved.any())
        self.histogram += np.bincount((levels * _BIN_COUNT).astype(np.intp), minlength=_BIN_COUNT)
        self.score_sum += scores.sum()
        self.squared_score_sum += scores @ scores
        if (labels := generator.labels) and (generator.is_fixed or len(labels) <= _MAX_CONDITIONAL_LABELS):
            self.label_counts = self.label_counts + np.bincount(values, minlength=len(labels))
            if generator.is_fixed:
                placeholder_rows = block.select(np.zeros(len(labels), np.intp))
                expected_counts = block.size * np.exp(
                    generator.log_probability(np.arange(len(labels)), placeholder_rows)
                )
            else:
                expected_counts = compute_label_probabilities(generator, block).sum(axis=1)
            self.expected_counts = self.expected_counts + expected_counts
        return scores

    def compute_results(self, is_complete_sample: bool) -> Iterator[HypothesisResults]:
        title, row_count, subject = self.title, self.row_count, self.attribute.name
        if self.is_unresolved:
            return
        if self.impossible_count:
            yield HypothesisResults(
                subject, np.zeros(1), lambda _: f"{title} is impossible in {self.impossible_count:,} rows"
            )
        if isinstance(counts := self.label_counts, np.ndarray):
            probabilities = np.divide(self.expected_counts, row_count)
            p_values = significance.compute_binomial_p_values(counts, row_count, probabilities)
            if is_complete_sample and isinstance(self.generator, ExactCounts):
                p_values = (abs(counts - self.expected_counts) < 1 + 1e-9 * row_count) * 1.0
            labels = self.generator.labels or ()
            yield HypothesisResults(
                subject,
                p_values,
                lambda index: (
                    f"{title} is '{labels[index]}' in {counts[index] / row_count:.4g} of the rows, "
                    f"not {probabilities[index]:.4g}"
                ),
            )
        yield HypothesisResults(
            subject,
            significance.compute_normal_p_values(self.score_sum, row_count),
            lambda _: (
                f"{title} has a mean that is off by {self.score_sum / row_count:+.3g} standard deviations"
            ),
        )
        yield HypothesisResults(
            subject,
            significance.compute_chi_squared_p_values(self.squared_score_sum, row_count),
            lambda _: (
                f"{title} has {np.sqrt(self.squared_score_sum / row_count):.3g} times "
                "the declared standard deviation"
            ),
        )
        ks_distance = float(
            abs(self.histogram.cumsum() / row_count - np.arange(1, _BIN_COUNT + 1) / _BIN_COUNT).max()
        )
        yield HypothesisResults(
            subject,
            significance.compute_dkw_bound(ks_distance, row_count),
            lambda _: f"{title} has another distribution than declared: the CDFs differ by {ks_distance:.3g}",
        )
