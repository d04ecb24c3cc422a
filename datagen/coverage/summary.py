"""Formats a `Coverage` as tables and lines of text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple

from datagen.coverage.covering import Coverage
from datagen.coverage.evenness import Evenness
from datagen.coverage.gaps import Span
from datagen.errors import format_list

Section = str | tuple[Sequence[str], list[Sequence[object]]]
"""A line, or a table's header and rows."""


_SCORE_MEANINGS = {
    "coverage": "the share of reference datasets with a suite dataset nearby; 1 is best",
    "converse": "the share of suite datasets with a reference dataset nearby; 1 is best",
    "AUC": "how well a classifier separates the two sets; .5 is best",
}
_VERDICT_NOTE = (
    "Nearby: within the distance to the fifth nearest of its own set.\n"
    "Good: coverage and converse >= .9, and AUC <= .75. Fair: >= .7, and <= .9."
)
_RANGE_NOTE = (
    "Inside: the share of the reference within the suite's range.\n"
    "Difference: the Kolmogorov-Smirnov distance, from 0 to 1; * is significant."
)


def format_sections(coverage: Coverage, has_full_lists: bool = False) -> Iterator[Section]:
    """Yield the sections. Long lists of names are truncated unless `has_full_lists` is set."""
    format_names: Callable[[Sequence[str]], str] = ", ".join if has_full_lists else format_list
    if coverage.evenness:
        yield from _format_evenness(len(coverage.suite), coverage.evenness)
    if not coverage.scores or not coverage.reference:
        return
    yield f"{len(coverage.suite)} datasets against {len(coverage.reference)}: {coverage.scores.verdict}"
    baseline_texts = (
        [f"{score:.2f}" for score in astuple(coverage.baseline)] if coverage.baseline else ["-"] * 3
    )
    entries = zip(_SCORE_MEANINGS, astuple(coverage.scores), baseline_texts, strict=True)
    yield (
        ("", "suite", "half of the reference", "meaning"),
        [
            (name, f"{value:.2f}", baseline_text, _SCORE_MEANINGS[name])
            for name, value, baseline_text in entries
        ],
    )
    yield _VERDICT_NOTE
    if (expected := coverage.expected_coverage) and expected < 0.95:
        yield f"The suite is small: as many datasets like the reference's would cover {expected:.2f}."
    yield (
        ("feature", "suite: min median max", "reference: min median max", "inside", "difference"),
        [
            (
                item.feature,
                _format_span(item.suite),
                _format_span(item.reference),
                f"{item.inside:.0%}",
                f"{item.difference:.2f}" + " *" * item.gives_away,
            )
            for item in coverage.ranges
        ],
    )
    yield _RANGE_NOTE
    yield (
        f"Gives the suite away (*): {format_names(coverage.giveaways) or 'no feature by itself'}\n"
        f"Left empty: {format_names(coverage.empty) or 'no reference dataset'}"
    )
    if coverage.regions:
        yield (
            ("empty region", "holds"),
            [
                (item.rule, format_list(item.datasets, len(item.datasets) if has_full_lists else 4))
                for item in coverage.regions
            ],
        )


def _format_span(span: Span | None) -> str:
    return "no value" if span is None else " ".join(f"{value:<8.3g}" for value in astuple(span)).rstrip()


def _format_evenness(dataset_count: int, evenness: Evenness) -> Iterator[Section]:
    pairs = "" if evenness.pairs is None else f", and {evenness.pairs:.2f} over pairs of features"
    yield f"{dataset_count} datasets: evenness {evenness.mean:.2f}{pairs}"
    yield (
        ("feature", "from", "to", "evenness", "outside", "datasets in equal parts"),
        [
            (
                histogram.feature,
                f"{histogram.low:.4g}",
                f"{histogram.high:.4g}",
                f"{histogram.evenness:.2f}",
                histogram.outside,
                " ".join(map(str, histogram.counts)),
            )
            for histogram in evenness.features
        ],
    )
    yield "Evenness: 1 if equal parts of the range hold equally many datasets, and near 0 if one holds all."
