"""Compilation of an unrolled `<dataset>` to its model and its explicit elements."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from datagen.attgens.context import CompileContext, SymbolTable, UnresolvedDependency
from datagen.attgens.element import ATTNAME, HIDDEN, compile_attgen
from datagen.attgens.graph import Attribute, collect_ancestors
from datagen.attgens.nominal import estimate_table_cells
from datagen.engine.elements import CORRUPTIONS, TARGET, VARIANT
from datagen.engine.model import DatasetModel, DriftCalibration, OutputColumn
from datagen.engine.ordering import compile_topologically
from datagen.errors import Diagnostics, format_suggestion, truncate_text
from datagen.models.concepts.element import CONCEPT, compile_concept, is_drift, read_class_labels
from datagen.models.concepts.expansion import expand_concept
from datagen.models.concepts.outcomes import DECLARED_FIELDS
from datagen.models.corruption.base import ATTRIBUTES, WHERE
from datagen.models.corruption.missing import MISSING, RATE
from datagen.models.pilot import DEFAULT_TOLERANCE, TOLERANCE, Pilot
from datagen.models.source import ROW_INDEX, SOURCE, compile_source
from datagen.models.structures import STRUCTURES
from datagen.spec import limits
from datagen.spec.nodes import Node
from datagen.spec.templating import INVALID_TAG, UnrolledSpec


@dataclass(frozen=True)
class CompileResult:
    model: DatasetModel
    columns: Mapping[str, Node]
    corruptions: tuple[Node, ...]


def compile_dataset(
    unrolled: UnrolledSpec,
    name: str,
    horizon: int,
    diagnostics: Diagnostics,
    base: DatasetModel | None = None,
) -> CompileResult:
    """Compile `unrolled`; raise all `diagnostics`, including earlier ones, if there are any.

    For a variant, `base` is the model on which its noise is scaled.
    """
    columns = collect_columns(unrolled, diagnostics)
    hidden_by_name = dict.fromkeys(columns, False)
    for column, node in columns.items():
        with diagnostics.collect():
            hidden_by_name[column] = HIDDEN.read(node)
    if not diagnostics.entries and all(hidden_by_name.values()):
        diagnostics.add(
            "the dataset has no column to write; add an <attgen> that is not hidden", unrolled.root.location
        )
    symbols = SymbolTable(
        hidden_by_name, _resolve_target(unrolled.root, columns, hidden_by_name, diagnostics), unrolled.params
    )
    tolerance = DEFAULT_TOLERANCE
    with diagnostics.collect():
        tolerance = TOLERANCE.read(unrolled.root)
    compiler = _Compiler(columns, symbols, unrolled.seed, horizon, tolerance, diagnostics)
    with np.errstate(all="ignore"):
        compile_topologically(
            {column_name: node for column_name, node in columns.items() if _is_valid(node)},
            compiler.compile_column,
            diagnostics,
        )
        pilot = compiler.pilot
        if base is not None:
            added = {
                column_name: attribute
                for column_name, attribute in compiler.graph.items()
                if column_name not in base.graph
            }
            pilot = Pilot({**base.graph, **added}, pilot.seed, pilot.row_range, tolerance)
        for node in filter(_is_valid, unrolled.root.find_children(*CORRUPTIONS)):
            with diagnostics.collect(node.location):
                compiler.compile_corruption(node, pilot)
    diagnostics.raise_if_any()
    output_names = sorted(
        (column_name for column_name in columns if not hidden_by_name[column_name]),
        key=lambda column_name: column_name == symbols.target,
    )
    outputs = tuple(compiler.outputs[column_name] for column_name in output_names)
    model = DatasetModel(
        name,
        compiler.graph,
        outputs,
        symbols.target,
        compiler.concepts,
        compiler.has_row_checks,
        tuple(compiler.drift_calibrations),
    )
    return CompileResult(
        model,
        {column_name: compiler.graph[column_name].node for column_name in columns},
        tuple(compiler.corruptions),
    )


class _Compiler:
    def __init__(
        self,
        columns: Mapping[str, Node],
        symbols: SymbolTable,
        seed: int,
        horizon: int,
        tolerance: float,
        diagnostics: Diagnostics,
    ) -> None:
        self._columns = columns
        self.symbols = symbols
        self._diagnostics = diagnostics
        self.graph: dict[str, Attribute] = {}
        self.pilot = Pilot(self.graph, seed, (0, horizon), tolerance)
        self.outputs: dict[str, OutputColumn] = {}
        self.concepts: dict[str, Mapping[str, Any]] = {}
        self.corruptions: list[Node] = []
        self.has_row_checks = False
        self.drift_calibrations: list[DriftCalibration] = []
        self._deferred_concepts: set[str] = set()
        self._step_counts: Counter[str] = Counter()
        self._missing_nodes: dict[str, list[Node]] = {}

    def compile_column(self, node: Node) -> None:
        name = node.attrs[ATTNAME.name]
        context, declared_node, mask_generator = CompileContext(self.symbols, name), node, None
        if node.tag == CONCEPT.tag:
            node = expand_concept(
                node, context.fork(), self.pilot, partial(self._find_independent_attributes, name)
            )
            generator, self.concepts[name] = compile_concept(node, read_class_labels(node, context), context)
        elif node.tag == SOURCE.tag:
            generator, mask_generator = compile_source(node, context, self._columns)
        else:
            generator = compile_attgen(node, context)
        dependencies = context.dependencies
        attribute = Attribute(
            name,
            generator,
            node,
            tuple(dependencies.parents),
            self.symbols.hidden_by_name[name],
            dependencies.uses_row,
        )
        self.graph[name], self.outputs[name] = attribute, OutputColumn(attribute, attribute)
        if mask_generator is not None:
            mask = Attribute(f"{name}\0absent", mask_generator, node, (ROW_INDEX,))
            self.graph[mask.name], self.outputs[name] = mask, OutputColumn(attribute, attribute, (mask,))
        self.symbols.labels[name] = generator.labels
        self.has_row_checks |= dependencies.has_expressions
        if node.tag == CONCEPT.tag:
            self._record_drift_calibration(
                attribute, declared_node, [field.name for field in DECLARED_FIELDS]
            )

    def _record_drift_calibration(self, attribute: Attribute, node: Node, field_names: list[str]) -> None:
        """Record the first of `field_names` that `node` declares, if `attribute` drifts with `row`."""
        declarations = [
            DriftCalibration(f'{name}="{truncate_text(element.attrs[name])}"', element.location)
            for element in node.walk()
            for name in field_names
            if name in element.attrs
        ]
        if not declarations:
            return
        has_drift = attribute.uses_row
        if has_drift and node.tag == CONCEPT.tag and is_drift(attribute.node):
            # Each stage is calibrated separately, and the last one holds for all later rows.
            texts = (text for element in attribute.node.walk() for text in element.attrs.values())
            has_drift = any(re.search(r"\brow\b", text) for text in texts)
        if has_drift or any(
            ancestor.uses_row for ancestor in collect_ancestors(self.graph, attribute.parents)
        ):
            self.drift_calibrations.append(declarations[0])

    def _find_independent_attributes(self, concept: str) -> list[str]:
        """Return the visible attributes that do not depend on `concept`.

        The first call defers `concept` until nothing else can be compiled; the graph then holds only those.
        """
        if concept not in self._deferred_concepts:
            self._deferred_concepts.add(concept)
            raise UnresolvedDependency(())
        if self._diagnostics.entries:
            # Some inputs may be invalid, and calibrating on the others would add spurious errors.
            raise UnresolvedDependency(["\0never"])
        hidden_by_name = self.symbols.hidden_by_name
        return [
            name
            for name in hidden_by_name
            if name in self.graph and not hidden_by_name[name] and name != self.symbols.target
        ]

    def compile_corruption(self, node: Node, pilot: Pilot) -> None:
        corruption = CORRUPTIONS[node.tag]
        try:
            for step in corruption.expand(node, CompileContext(self.symbols), pilot):
                (name,) = ATTRIBUTES.read(step)
                if corruption is MISSING and RATE.read_optional(node) != 0:
                    self._check_no_overlap(node, name, pilot)
                self._add_step(step, name)
                # Under mar and mnar, the expansion replaces the rate by a calibrated probability.
                if corruption is MISSING and RATE.name not in step.attrs and self.outputs[name].masks:
                    self._record_drift_calibration(self.outputs[name].masks[-1], node, [RATE.name])
        except UnresolvedDependency:
            pass  # The dependency is invalid, and has its own diagnostic.

    def _check_no_overlap(self, node: Node, name: str, pilot: Pilot) -> None:
        """Raise if an earlier `<missing>` covers `name` in some of the same rows.

        A declared rate would not hold in those rows.
        """
        for earlier_node in self._missing_nodes.setdefault(name, []):
            context, overlap = CompileContext(self.symbols), pilot.resize(pilot.chunk_size)
            for missing_node in (earlier_node, node):
                if WHERE.name in missing_node.attrs:
                    overlap = overlap.filter_rows(
                        context.compile_condition(missing_node, WHERE), context.dependencies.parents
                    )
            if RATE.name in {*earlier_node.attrs, *node.attrs} and overlap.count_rows():
                hint = "keep one, or give each its own rows with where"
                raise node.create_error(
                    f"line {earlier_node.location.line} already leaves '{name}' out in some of these "
                    f"rows; {hint}"
                )
        self._missing_nodes[name].append(node)

    def _add_step(self, step: Node, name: str) -> None:
        context, output, corruption = CompileContext(self.symbols), self.outputs[name], CORRUPTIONS[step.tag]
        generator = corruption.compile(step, output.clean, output.noisy, context)
        self.corruptions.append(step)
        stream_name = f"{name}\0{'outliers' if 'outliers' in step.attrs else step.tag}"
        self._step_counts[stream_name] += 1
        if generator is None:
            return
        parents = (*(() if corruption is MISSING else (output.noisy.name,)), *context.dependencies.parents)
        attribute = Attribute(
            f"{stream_name}{self._step_counts[stream_name]}",
            generator,
            step,
            tuple(dict.fromkeys(parents)),
            False,
            context.dependencies.uses_row,
        )
        self.graph[attribute.name] = attribute
        self.has_row_checks |= context.dependencies.has_expressions
        corrupted_output = (
            replace(output, masks=(*output.masks, attribute))
            if corruption is MISSING
            else replace(output, noisy=attribute)
        )
        self.outputs[name] = corrupted_output


def _is_valid(node: Node) -> bool:
    return all(descendant.tag != INVALID_TAG for descendant in node.walk())


def collect_columns(unrolled: UnrolledSpec, diagnostics: Diagnostics) -> dict[str, Node]:
    """Return the `<attgen>`s and `<concept>`s by name, with the multi-column elements expanded."""
    elements = [node for node in unrolled.root.children if node.tag not in (*CORRUPTIONS, VARIANT.tag)]
    expansion_errors = Diagnostics()
    if any(ATTNAME.name not in element.attrs and not _is_valid(element) for element in elements):
        expansion_errors.entries |= diagnostics.entries
    expansions = _expand_structures(elements, unrolled.seed, expansion_errors)
    columns: dict[str, Node] = {}
    cell_count = 0
    for index, element in enumerate(elements):
        for node in expansions.get(index, [element]):
            if (name := node.attrs.get(ATTNAME.name)) is None:
                continue
            if name in columns:
                hint = f"line {columns[name].location.line} has it too; give each attribute its own attname"
                diagnostics.add(f'attname="{truncate_text(name)}" is used twice: {hint}', node.location)
            columns.setdefault(name, node)
            limits.TABLE_CELLS.check(cell_count := cell_count + estimate_table_cells(node), node.location)
        limits.COLUMNS.check(len(columns), element.location)
    if expansion_errors.entries:
        # Without its columns, every reference to one would be a spurious error.
        diagnostics.entries |= expansion_errors.entries
        diagnostics.raise_if_any()
    return columns


def _expand_structures(
    elements: Sequence[Node], seed: int, diagnostics: Diagnostics
) -> dict[int, Sequence[Node]]:
    """Return the columns of each valid multi-column element, by its index in `elements`."""
    columns = {node.attrs[ATTNAME.name]: node for node in elements if ATTNAME.name in node.attrs}
    expansions: dict[int, Sequence[Node]] = {}
    for structure in STRUCTURES:
        for index, element in enumerate(elements):
            if element.tag == structure.element.tag and _is_valid(element):
                with diagnostics.collect(element.location), np.errstate(all="ignore"):
                    expansions[index] = structure.expand(element, seed, columns)
                    columns |= {node.attrs[ATTNAME.name]: node for node in expansions[index]}
                limits.COLUMNS.check(len(columns), element.location)
    return expansions


def _resolve_target(
    root: Node, columns: Mapping[str, Node], hidden_by_name: Mapping[str, bool], diagnostics: Diagnostics
) -> str | None:
    if (target := TARGET.read_optional(root)) is None:
        return next(
            (
                name
                for name in reversed(list(columns))
                if columns[name].tag == CONCEPT.tag and not hidden_by_name[name]
            ),
            None,
        )
    with diagnostics.collect():
        if target not in hidden_by_name:
            raise TARGET.create_error(
                root, f"there is no such attribute; {format_suggestion(target, hidden_by_name)}"
            )
        if hidden_by_name[target]:
            raise TARGET.create_error(root, "it is hidden, so it would not be written; remove hidden")
    return target
