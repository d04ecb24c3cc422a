"""The interface that concept types implement, and the fields and functions that they share."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.nominal import get_label_indices
from datagen.attgens.rows import RowBatch
from datagen.models.pilot import Pilot, compute_winsorized_moments
from datagen.spec import values
from datagen.spec.declarations import Element, ElementType, Field
from datagen.spec.nodes import Node
from datagen.streams import RandomStream, StreamKey
from datagen.table import Array, get_code_dtype

INPUTS = Field(
    "inputs",
    values.parse_name_patterns,
    "Names or patterns. Default: every written attribute that does not depend on it.",
)
RELEVANT = Field(
    "relevant", values.create_integer_parser(1), "The number of inputs that it uses, chosen at random."
)
COMPLEXITY = Field(
    "complexity",
    values.UNIT_INTERVAL,
    "Scales the size of any random concept from 0 to 1, so that `type` can be a factor. "
    "See [complexity](../how-to/compose-a-spec.md#make-the-concepts-type-a-factor).",
)
VALUE = Field("value", str, "The class's label; in regression, a number.", required=True)
IF = Field("if", values.parse_row_expression, "A condition on attributes.")


@dataclass(frozen=True)
class ConceptFunction:
    """A compiled concept, before its offsets and temperature are applied."""

    compute_scores: Callable[[RowBatch], Array]
    """Returns the scores (classes x rows); in regression, the values (1 x rows)."""
    description: Mapping[str, Any] = field(default_factory=dict)
    predict_classes: Callable[[RowBatch], Array] | None = None
    """Returns the class codes directly, if the scores are one-hot."""


def get_dimension(labels: Labels | None) -> int:
    """Return the number of labels, or 1 for a numeric attribute (`labels` is None)."""
    return len(labels) if labels else 1


def create_class_function(
    predict_classes: Callable[[RowBatch], Array], labels: Labels, description: Mapping[str, Any]
) -> ConceptFunction:
    class_codes = np.arange(len(labels))[:, None]
    return ConceptFunction(
        lambda rows: (predict_classes(rows) == class_codes).astype(np.float64), description, predict_classes
    )


def create_piecewise_function(
    find_cell: Callable[[RowBatch], Array],
    outcomes: Array,
    labels: Labels | None,
    description: Mapping[str, Any],
) -> ConceptFunction:
    """Return a piecewise-constant function: `outcomes` indexed by the result of `find_cell`."""
    if labels is None:
        return ConceptFunction(lambda rows: outcomes.take(find_cell(rows))[None], description)
    return create_class_function(lambda rows: outcomes.take(find_cell(rows)), labels, description)


def read_outcomes(nodes: Sequence[Node], labels: Labels | None) -> Array:
    """Return each node's `value` as a class code, or in regression as a number."""
    if labels is not None:
        return np.array(
            [get_label_indices(labels, [VALUE.read(node)], node)[0] for node in nodes],
            get_code_dtype(len(labels)),
        )
    numbers = []
    for node in nodes:
        with VALUE.locate_errors(node):
            numbers.append(values.parse_number(VALUE.read(node)))
    return np.array(numbers)


@dataclass(frozen=True)
class Design:
    """The inputs, pilot sample and targets from which a random concept is generated."""

    inputs: Mapping[str, Labels | None]
    """In a random order that is independent of the column order."""
    pilot: Pilot
    labels: Labels | None
    proportions: Array
    """The target class proportions."""
    key: StreamKey
    must_use_all: bool
    use_counts: Counter[str] = field(default_factory=Counter)
    column_cache: dict[str, Array] = field(default_factory=dict)

    @property
    def sorted_names(self) -> list[str]:
        """The input names in natural order (x2 before x10), so that moving a column reorders no sum."""
        return sorted(
            self.inputs, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(9), name), name)
        )

    def create_stream(self, *key_suffix: str | int) -> RandomStream:
        return RandomStream(*self.key, *key_suffix)

    def get_column(self, name: str) -> Array:
        if name not in self.column_cache:
            if sum(map(len, self.column_cache.values())) > 2**25:
                self.column_cache.clear()
            self.column_cache[name] = self.pilot.sample_column(name)
        return self.column_cache[name]

    @cached_property
    def subsample(self) -> RowBatch:
        """A subsample of all inputs, large enough to estimate their scales."""
        names = list(self.inputs)
        columns = self.pilot.resize(self.pilot.chunk_size).sample_columns(names)
        if len(columns[names[0]]) < 1000 or not all(map(np.ptp, columns.values())):
            columns = self.pilot.resize(self.pilot.default_size).sample_columns(names)
        return RowBatch(
            len(columns[names[0]]),
            lambda name: columns[str(name)].astype(np.intp if self.inputs[str(name)] else float, copy=False),
        )

    def estimate_moments(self, name: str) -> tuple[float, float]:
        mean, std = compute_winsorized_moments(self.subsample[name])
        return mean, std or 1.0

    def order_inputs(self, stream: RandomStream) -> list[str]:
        """Return the input names in random order, with the unused ones first."""
        names = list(self.inputs)
        shuffled = [names[index] for index in stream.draw_permutation(len(names))]
        return sorted(shuffled, key=lambda name: name in self.use_counts)


def read_complexity(node: Node, size_field: Field[Any]) -> float | None:
    """Return the `complexity` of `node`, which replaces `size_field`; None if it has none."""
    if COMPLEXITY.name in node.attrs and size_field.name in node.attrs:
        raise COMPLEXITY.create_error(node, f"{size_field.name} sets the size too; keep one of the two")
    return COMPLEXITY.read_optional(node)


def scale_inputs(node: Node, design: Design, min_count: int, max_count: int) -> Design:
    """Return `design` with `min_count` to `max_count` of its inputs, by the `complexity` of `node`."""
    if design.must_use_all or (complexity := COMPLEXITY.read_optional(node)) is None:
        return design
    count = round(min_count + complexity * max(min(max_count, len(design.inputs)) - min_count, 0))
    return replace(design, inputs=dict(list(design.inputs.items())[:count]))


@dataclass(frozen=True, eq=False, kw_only=True)
class ConceptType(ElementType):
    compile: Callable[[Node, Labels | None, CompileContext], ConceptFunction]
    """Takes the explicit form, and the class labels (None in regression)."""
    child_elements: tuple[Element, ...] = ()
    """The child elements of the explicit form."""
    generate: Callable[[Node, Design], Node] | None = None
    generation_fields: tuple[Field[Any], ...] = ()
    """The fields that only apply to `generate`."""
    is_explicit: Callable[[Node], bool] = lambda node: bool(node.children)
    has_ordered_inputs: bool = False
    """Whether the explicit form's numbers follow the order of `inputs`."""
