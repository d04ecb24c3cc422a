"""All statistical tests of rows against their model, at one family-wise significance level."""

from collections.abc import Iterator, Sequence

import numpy as np

from datagen.attgens.graph import Attribute, Block
from datagen.attgens.rows import ROW
from datagen.engine.model import DatasetModel
from datagen.verification.calibration import CalibrationTest
from datagen.verification.dependence import CorrelationTest, IndependenceTest
from datagen.verification.distributions import GoodnessOfFitTest
from datagen.verification.significance import HypothesisResults, find_rejections

# These limits keep the cost linear in the file's size.
_MAX_CORRELATION_GROUP_SIZE = 128
_MAX_PARENTS = 8
_MAX_PARENT_LABELS = 256


class ConformanceTests:
    """Accumulates the test statistics block by block, in constant memory."""

    def __init__(self, model: DatasetModel, calibration_tests: Sequence[CalibrationTest]) -> None:
        mask_names = {mask.name for output in model.outputs for mask in output.masks}

        def format_title(attribute: Attribute) -> str:
            prefix = "the state of " if attribute.name in mask_names else "the noisy "
            return f"{prefix * (attribute.name != attribute.display_name)}'{attribute.display_name}'"

        random_attributes = [
            attribute for attribute in model.graph.values() if not attribute.generator.is_deterministic
        ]
        self._fit_tests = [
            GoodnessOfFitTest(attribute, attribute.generator, format_title(attribute))
            for attribute in random_attributes
        ]
        starts = range(0, len(random_attributes), _MAX_CORRELATION_GROUP_SIZE)
        self._correlation_tests = [
            CorrelationTest(self._fit_tests[start : start + _MAX_CORRELATION_GROUP_SIZE]) for start in starts
        ]
        self._independence_tests = {
            fit_test.attribute.name: [
                *(
                    IndependenceTest(fit_test, parent.name, format_title(parent), len(parent.labels or ()))
                    for parent in map(model.graph.__getitem__, fit_test.attribute.parents[:_MAX_PARENTS])
                    if len(parent.labels or ()) <= _MAX_PARENT_LABELS
                ),
                IndependenceTest(fit_test, ROW, "the row's number"),
            ]
            for fit_test in self._fit_tests
        }
        self._calibration_tests = calibration_tests
        self._row_count = 0

    def add(self, block: Block) -> None:
        """Update every test with `block`."""
        self._row_count += block.size
        for correlation_test in self._correlation_tests:
            scores = np.array([fit_test.add(block) for fit_test in correlation_test.fit_tests])
            correlation_test.add(scores)
            for fit_test, attribute_scores in zip(correlation_test.fit_tests, scores, strict=True):
                for independence_test in self._independence_tests[fit_test.attribute.name]:
                    independence_test.add(block, attribute_scores)
        for calibration_test in self._calibration_tests:
            calibration_test.add(block)

    def find_rejections(self, total_row_count: int, alpha: float) -> list[str]:
        """Return a message per rejection. A correct sampler has any with probability at most `alpha`."""
        return (
            find_rejections(self._compute_results(self._row_count == total_row_count), alpha)
            if self._row_count
            else []
        )

    def find_untested_attributes(self) -> list[str]:
        """Return the attributes whose distributions floats cannot resolve."""
        return [fit_test.title for fit_test in self._fit_tests if fit_test.is_unresolved]

    def _compute_results(self, is_complete_sample: bool) -> Iterator[HypothesisResults]:
        for fit_test in self._fit_tests:
            yield from fit_test.compute_results(is_complete_sample)
            for independence_test in self._independence_tests[fit_test.attribute.name]:
                yield from independence_test.compute_results()
        for correlation_test in self._correlation_tests:
            yield from correlation_test.compute_results()
        for calibration_test in self._calibration_tests:
            yield from calibration_test.compute_results()
