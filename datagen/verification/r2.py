"""The test of a declared `r2`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from datagen.attgens.graph import Attribute, Block
from datagen.models.pilot import MAX_PILOT_ROWS
from datagen.verification import significance
from datagen.verification.significance import HypothesisResults

# Calibration reaches this fraction of the tolerance as its standard error, or else refuses the spec.
_RELATIVE_STANDARD_ERROR = 0.2
_MAX_TERM = 10


@dataclass
class R2Test:
    """Tests a regression's signal variance against its noise variance, which another test checks.

    Half the squared difference of two rows has the signal variance as its expectation, so no mean is needed.
    """

    concept: Attribute
    stddev: float
    declared_r2: float
    tolerance: float
    pair_count: int = 0
    term_sum: float = 0.0
    clipped_term_sum: float = 0.0

    def _compute_signal_to_noise(self, shift: float) -> float:
        r2 = max(self.declared_r2 + shift, 0)
        return r2 / (1 - r2) if r2 < 1 else np.inf

    def add(self, block: Block) -> None:
        signal = self.concept.generator.quantile(np.full(block.size, 0.5), block) / self.stddev
        terms = (signal[1::2] - signal[:-1:2]) ** 2 / 2
        self.pair_count += len(terms)
        self.term_sum += float(terms.sum())
        self.clipped_term_sum += float(
            np.minimum(terms / self._compute_signal_to_noise(self.tolerance), _MAX_TERM).sum()
        )

    def compute_results(self) -> Iterator[HypothesisResults]:
        if not self.pair_count:
            return
        signal_to_noise, min_signal_to_noise = (
            self.term_sum / self.pair_count,
            self._compute_signal_to_noise(-self.tolerance),
        )
        upper_tail = significance.compute_bernstein_bound(
            np.array([self.clipped_term_sum / self.pair_count - 1]), self.pair_count, _MAX_TERM, _MAX_TERM
        )
        # Maurer's bound (2003) on a sum of non-negative terms, at the heaviest tails that calibration allows.
        kurtosis = (
            1
            + MAX_PILOT_ROWS
            * (_RELATIVE_STANDARD_ERROR * self.tolerance / (self.declared_r2 * (1 - self.declared_r2))) ** 2
        )
        relative_deficit = (
            1 - signal_to_noise / min_signal_to_noise if signal_to_noise < min_signal_to_noise else 0.0
        )
        lower_tail = 2 * np.exp(-self.pair_count * relative_deficit**2 / (kurtosis + 3))
        yield HypothesisResults(
            self.concept.name,
            np.minimum(upper_tail, lower_tail),
            lambda _: (
                f"before noise, the r2 of '{self.concept.name}' is "
                f"{signal_to_noise / (1 + signal_to_noise):.3g}, not the declared {self.declared_r2:.3g}"
            ),
        )
