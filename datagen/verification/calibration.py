"""Tests of the statistics that the original spec declares, and to which its expanded form was calibrated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

import numpy as np

from datagen.attgens.element import ATTNAME, LatentGenerator
from datagen.attgens.graph import Attribute, Block
from datagen.attgens.rows import RowBatch
from datagen.engine.elements import ROOT
from datagen.engine.model import DatasetModel
from datagen.errors import Diagnostics
from datagen.formats.manifest import Manifest
from datagen.models.concepts.outcomes import R2, STDDEV
from datagen.models.copula.element import SPEARMAN
from datagen.spec import values
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node
from datagen.spec.reader import read_document
from datagen.spec.templating import unroll
from datagen.table import Array
from datagen.verification import significance
from datagen.verification.distributions import (
    GoodnessOfFitTest,
    ProbabilityTransform,
    compute_label_probabilities,
)
from datagen.verification.r2 import R2Test
from datagen.verification.significance import HypothesisResults

_CALIBRATION_KEYWORDS = ("<copula", "balance", "bayeserror", "mechanism", "r2")
_GRID_SIZE = 4096


@dataclass
class ProportionTest:
    """Tests declared proportions of rows."""

    subject: str
    titles: Sequence[str]
    declared_proportions: Array
    count_successes: Callable[[Block], Array | int]
    tolerance: float
    """The permitted error of a calibration on a pilot sample, which a large file would otherwise detect."""
    success_counts: Array | int = 0
    row_count: int = 0

    def add(self, block: Block) -> None:
        self.success_counts, self.row_count = (
            self.success_counts + self.count_successes(block),
            self.row_count + block.size,
        )

    def compute_results(self) -> Iterator[HypothesisResults]:
        observed = np.atleast_1d(self.success_counts) / self.row_count
        yield HypothesisResults(
            self.subject,
            significance.compute_binomial_p_values(
                self.success_counts, self.row_count, self.declared_proportions, self.tolerance
            ),
            lambda index: (
                f"{self.titles[index]} is {observed[index]:.4g}, "
                f"not the declared {self.declared_proportions[index]:.4g}"
            ),
        )


@dataclass
class CopulaTest:
    """Tests a copula's marginal distributions and Spearman correlations."""

    marginal_tests: Sequence[GoodnessOfFitTest]
    """The tests of the marginal distributions."""
    declared_correlations: Array
    tolerance: float
    products: Array | float = 0.0

    def add(self, block: Block) -> None:
        ranks = []
        for fit_test in self.marginal_tests:
            fit_test.add(block)
            transform = ProbabilityTransform.from_values(
                fit_test.generator, block[fit_test.attribute.name], block
            )
            ranks.append(transform.cdf - transform.mass / 2 - 0.5)
        self.products = self.products + np.array(ranks) @ np.array(ranks).T

    def compute_results(self) -> Iterator[HypothesisResults]:
        for fit_test in self.marginal_tests:
            yield from fit_test.compute_results(is_complete_sample=False)
        row_count, rank_stddevs = (
            self.marginal_tests[0].row_count,
            np.array([_compute_rank_stddev(fit_test) for fit_test in self.marginal_tests]),
        )
        first, second = np.nonzero(np.triu(np.outer(rank_stddevs, rank_stddevs), 1))
        scale = rank_stddevs[first] * rank_stddevs[second]
        observed, declared = (
            np.asarray(self.products)[first, second] / row_count / scale,
            self.declared_correlations[first, second],
        )
        # A product of two centred ranks is within ±1/4, with a variance of at most 1/80.
        p_values = significance.compute_bernstein_bound(
            (abs(observed - declared) - self.tolerance) * scale, row_count, 1 / 80, 0.5
        )
        yield HypothesisResults(
            f"copula of {self.marginal_tests[0].title}",
            p_values,
            lambda index: (
                f"{self.marginal_tests[first[index]].title} and {self.marginal_tests[second[index]].title} "
                f"have a Spearman correlation of {observed[index]:.3g}, "
                f"not the declared {declared[index]:.3g}"
            ),
        )


def _compute_rank_stddev(fit_test: GoodnessOfFitTest) -> float:
    """Return the standard deviation of the mid-ranks, which ties reduce. 0 excludes the attribute."""
    placeholder_rows = RowBatch(_GRID_SIZE, lambda _: np.zeros(_GRID_SIZE))
    quantiles = fit_test.generator.quantile((np.arange(_GRID_SIZE) + 0.5) / _GRID_SIZE, placeholder_rows)
    tie_correction = 1 - np.mean(
        ProbabilityTransform.from_values(fit_test.generator, quantiles, placeholder_rows).mass ** 2
    )
    # The grid cannot resolve a nearly constant attribute.
    return 0.0 if fit_test.is_unresolved or tie_correction < 0.2 else float(np.sqrt(tie_correction / 12))


CalibrationTest = ProportionTest | CopulaTest | R2Test


def create_calibration_tests(manifest: Manifest, model: DatasetModel) -> Iterator[CalibrationTest]:
    """Yield a test for each calibrated statistic in the manifest's original spec."""
    if manifest.variant or not any(keyword in manifest.spec for keyword in _CALIBRATION_KEYWORDS):
        return
    root = read_document(manifest.spec, (ROOT,), Diagnostics()).root
    settings = {name: format_value(value) for name, value in manifest.params.items()}
    unrolled_root = unroll(root, ROOT, Diagnostics(), settings, manifest.seed).root
    for node in unrolled_root.find_children("copula"):
        yield from _create_copula_tests(node, model)
    # Under drift, a share is calibrated over the horizon and need not hold in other rows.
    if not any(attribute.uses_row for attribute in model.graph.values()):
        for node in unrolled_root.find_children("concept"):
            yield from _create_concept_tests(node, model.graph[node.attrs[ATTNAME.name]], model.tolerance)
        yield from _create_missing_rate_tests(unrolled_root.find_children("missing"), model)


def _create_copula_tests(node: Node, model: DatasetModel) -> Iterator[CopulaTest]:
    attributes = [model.graph[ATTNAME.read(member)] for member in node.children]
    declared = np.broadcast_to(SPEARMAN.read(node), (len(attributes),) * 2)
    fit_tests = {
        index: GoodnessOfFitTest(attribute, attribute.generator.marginal, f"'{attribute.name}'")
        for index, attribute in enumerate(attributes)
        if isinstance(attribute.generator, LatentGenerator)
    }
    if fit_tests:
        yield CopulaTest(
            list(fit_tests.values()), declared[np.ix_(list(fit_tests), list(fit_tests))], model.tolerance
        )


def _create_concept_tests(node: Node, concept: Attribute, tolerance: float) -> Iterator[CalibrationTest]:
    name, labels = concept.name, concept.labels
    if labels and "balance" in node.attrs:
        balance = np.array(values.create_list_parser(values.parse_number)(node.attrs["balance"]))
        titles = [f"before noise, the share of '{label}' in '{name}'" for label in labels]
        count_labels = partial(_count_labels, concept)
        yield ProportionTest(name, titles, balance / balance.sum(), count_labels, tolerance)
    if labels and "bayeserror" in node.attrs:
        declared = np.array([values.parse_number(node.attrs["bayeserror"])])
        title = f"before noise, the error of the best classifier of '{name}'"
        yield ProportionTest(name, [title], declared, partial(_count_bayes_errors, concept), tolerance)
    if (r2 := R2.read_optional(node) or 1) < 1 and (stddev := STDDEV.read(concept.node)):
        yield R2Test(concept, stddev, r2, tolerance)


def _count_labels(attribute: Attribute, block: Block) -> Array:
    return np.bincount(block[attribute.name], minlength=len(attribute.labels or ()))


def _count_bayes_errors(concept: Attribute, block: Block) -> int:
    return int(
        (compute_label_probabilities(concept.generator, block).argmax(axis=0) != block[concept.name]).sum()
    )


def _create_missing_rate_tests(nodes: Sequence[Node], model: DatasetModel) -> Iterator[ProportionTest]:
    for output in (output for output in model.outputs if len(output.masks) == 1):
        matching_nodes = [
            node
            for node in nodes
            if any(
                output.name == pattern or fnmatchcase(output.name, pattern)
                for pattern in values.parse_name_patterns(node.attrs["attributes"])
            )
        ]
        if (
            len(matching_nodes) == 1
            and "rate" in matching_nodes[0].attrs
            and "where" not in matching_nodes[0].attrs
        ):
            rate = values.parse_number(matching_nodes[0].attrs["rate"])
            titles = [f"the share of {state} cells in '{output.name}'" for state in ("known", "missing")]
            mask = output.masks[0]
            yield ProportionTest(
                mask.name, titles, np.array([1 - rate, rate]), partial(_count_labels, mask), model.tolerance
            )
