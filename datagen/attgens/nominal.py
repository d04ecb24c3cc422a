"""Nominal attributes: `fixedprob`, and the labels that the other nominal types share."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from datagen.attgens.context import AttgenType, CompileContext, Labels, compile_all
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.lookup import count_below
from datagen.attgens.probabilities import Probabilities, TableProbabilities, create_probabilities
from datagen.attgens.rows import SHUFFLED, RowBatch, RowValue
from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.spec import limits, values
from datagen.spec.declarations import Field, format_element
from datagen.spec.nodes import Node
from datagen.spec.operations import Numbers
from datagen.table import Array

VALUES = Field(
    "values", values.parse_labels, "The labels. A nested attgen takes the enclosing one's, or some of them."
)
CARDINALITY = Field(
    "cardinality", values.create_integer_parser(1, limits.ITEMS), "The number of labels, named v1, v2, ..."
)
PROBABILITIES = Field(
    "probabilities", values.parse_row_expressions, "One for each label, summing to 1. Default: equal."
)
PROBS = Field("probs", values.parse_row_expressions, "Short for `probabilities`.")
WEIGHTS = Field(
    "weights", values.parse_row_expressions, "Instead of probabilities: a non-negative weight for each label."
)
EXACT = Field(
    "exact", values.parse_boolean, "On a column: exact counts (largest remainder), in random order.", "false"
)


@dataclass(frozen=True, eq=False)
class Categorical(AttributeGenerator):
    probabilities: Probabilities
    labels: Labels

    @property
    def is_fixed(self) -> bool:  # type: ignore[override]
        return isinstance(self.probabilities, TableProbabilities) and self.probabilities.branch is None

    def quantile(self, u: Array, rows: RowBatch) -> Array:
        return self.probabilities.select_codes(u, rows)

    def cdf(self, x: Array, rows: RowBatch) -> Array:
        return np.asarray(
            (self.probabilities.get_matrix(rows) * (np.arange(len(self.labels))[:, None] <= x)).sum(axis=0)
        )

    def log_probability(self, x: Array, rows: RowBatch, log_width: float = 0.0) -> Array:
        return np.asarray(np.log(self.probabilities.get_by_code(x, rows)))

    def compute_label_probabilities(self, rows: RowBatch) -> Array:
        return self.probabilities.get_matrix(rows)

    def compute_moments(self, rows: RowBatch) -> tuple[Numbers, Numbers]:
        probabilities, codes = self.probabilities.get_matrix(rows), np.arange(len(self.labels))
        mean = codes @ probabilities
        return mean, codes**2 @ probabilities - mean**2


class ExactCounts(Categorical):
    def draw(self, rows: RowBatch) -> Array:
        if rows.sample_size is None:
            return super().draw(rows)
        expected_counts = self.probabilities.get_matrix(rows)[:, 0] * rows.sample_size
        counts = np.floor(expected_counts).astype(np.int64)
        # Rounded, so that a tie goes to the earlier label regardless of floating-point error.
        by_remainder = np.argsort(np.round(counts - expected_counts, 9), kind="stable")
        counts[by_remainder[: rows.sample_size - counts.sum()]] += 1
        return count_below(np.cumsum(counts)[:-1] - 1, rows[SHUFFLED])


@lru_cache(maxsize=16)
def _index_labels(labels: Labels) -> dict[str, int]:
    return {label: index for index, label in enumerate(labels)}


def resolve_labels(
    declared_labels: Sequence[str], node: Node, context: CompileContext
) -> tuple[Labels, list[int]]:
    """Return the labels of the enclosing attribute, and the index of each of `declared_labels` in them."""
    if context.lower_bounds or context.upper_bounds or context.decimals is not None:
        raise node.create_error(
            f"{format_element(node)} is nominal here, so min, max and decimals cannot apply; remove them"
        )
    if context.labels is None or declared_labels is context.labels:
        return tuple(declared_labels), list(range(len(declared_labels)))
    return context.labels, get_label_indices(context.labels, declared_labels, node)


def get_label_indices(labels: Labels, requested_labels: Sequence[str], node: Node) -> list[int]:
    indices = _index_labels(labels)
    for label in requested_labels:
        if label not in indices:
            raise node.create_error(
                f"'{truncate_text(label)}' is not among the declared values; "
                f"{format_suggestion(label, labels)}"
            )
    return [indices[label] for label in requested_labels]


def _read_labels(node: Node, context: CompileContext, probability_count: int | None) -> Labels:
    labels, cardinality = VALUES.read_optional(node) or context.labels, CARDINALITY.read_optional(node)
    if labels is None:
        if cardinality is None:
            suggestion = f'cardinality="{probability_count or 2}"'
            raise node.create_error(
                f'{format_element(node)} has no labels; add values="a;b" or {suggestion}, '
                "here or on its parent element"
            )
        return tuple(f"v{number}" for number in range(1, cardinality + 1))
    if cardinality not in (None, len(labels)):
        raise CARDINALITY.create_error(node, f"there are {len(labels)} values; remove cardinality")
    return labels


def _compile_fixedprob(node: Node, context: CompileContext) -> Categorical:
    present_fields = [field for field in (PROBABILITIES, PROBS, WEIGHTS) if field.name in node.attrs]
    if len(present_fields) > 1:
        raise present_fields[1].create_error(node, f"{present_fields[0].name} is given too; keep one")
    source = present_fields[0] if present_fields else WEIGHTS
    trees = source.read_optional(node)
    declared_labels = _read_labels(node, context, len(trees) if trees else None)
    labels, indices = resolve_labels(declared_labels, node, context)
    trees = trees or (1.0,) * len(declared_labels)
    if len(trees) != len(declared_labels):
        raise source.create_error(
            node, f"there are {len(trees)} numbers for {len(declared_labels)} values; give one for each"
        )
    row_values: list[RowValue] = [0.0] * len(labels)
    compiled_values = compile_all(
        partial(context.compile_number, node, source, values.NON_NEGATIVE, tree) for tree in trees
    )
    for index, row_value in zip(indices, compiled_values, strict=True):
        row_values[index] = row_value
    with source.locate_errors(node):
        probabilities = create_probabilities(row_values, source is WEIGHTS, node.location)
    if not EXACT.read(node):
        return Categorical(probabilities, labels)
    if context.depth or not isinstance(probabilities, TableProbabilities) or "latent" in node.attrs:
        raise EXACT.create_error(
            node, "exact counts need a column of its own, constant probabilities and no latent"
        )
    return ExactCounts(probabilities, labels)


TYPES = (
    AttgenType(
        "fixedprob",
        "A nominal attribute with a probability for each label.",
        (VALUES, CARDINALITY, PROBABILITIES, PROBS, WEIGHTS, EXACT),
        '<attgen type="fixedprob" values="low;medium;high" probabilities=".7;.2;.1"/>',
        compile=_compile_fixedprob,
    ),
)


def estimate_table_cells(node: Node, inherited_count: int = 0) -> int:
    """Return the approximate number of probabilities in `node`, without compiling it."""
    count = max(inherited_count, node.attrs.get(VALUES.name, "").count(";") + 1)
    if CARDINALITY.name in node.attrs:
        with suppress(DatagenError):
            count = max(count, CARDINALITY.read(node))
    return sum(estimate_table_cells(child, count) for child in node.find_children("attgen")) or count
