"""Expands a declared `<concept>` to its explicit, calibrated form."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from datagen.attgens.context import CompileContext, Labels
from datagen.attgens.rows import RowBatch
from datagen.errors import format_list
from datagen.models.concepts import calibration, combi, outcomes
from datagen.models.concepts.element import CHILD, TYPES, compile_function, is_drift, read_class_labels
from datagen.models.concepts.outcomes import BALANCE, BAYES_ERROR, OFFSETS, Candidate
from datagen.models.concepts.protocol import (
    COMPLEXITY,
    INPUTS,
    RELEVANT,
    ConceptFunction,
    Design,
    get_dimension,
)
from datagen.models.concepts.splits import find_split
from datagen.models.numerics import round_significant
from datagen.models.pilot import CHUNK_SIZE, Pilot, PilotCache
from datagen.spec.nodes import Node, to_xml
from datagen.streams import StreamKey, hash_key
from datagen.table import Array

_MAX_SEPARATE_INPUTS = 32
_HEAD_SIZE = 256
_expansion_cache = PilotCache[tuple[Node, list[str] | None]](16)


def expand_concept(
    node: Node, context: CompileContext, pilot: Pilot, get_default_inputs: Callable[[], list[str]]
) -> Node:
    """Return the explicit form of `node`. Paired cells that differ only after it share the result."""
    labels, symbols = read_class_labels(node, context), context.symbols
    key = ("concept", pilot.seed, context.column or "")
    default_inputs: list[str] | None = None

    def record_default_inputs() -> list[str]:
        nonlocal default_inputs
        return (default_inputs := get_default_inputs())

    def expand() -> Node:
        explicit = _Expander(context, labels, pilot, key, record_default_inputs).expand_and_calibrate(node)
        return explicit.with_attrs(classes=None, values=labels)

    if node.children and _is_explicit(node):
        return expand()
    cache_key = (
        pilot.get_state_key(),
        to_xml(node),
        node.location,
        symbols.target,
        tuple(symbols.hidden_by_name.items()),
    )
    if cached := _expansion_cache.get(cache_key):
        explicit, cached_inputs = cached
        # The call also defers this concept, as its expansion would.
        if cached_inputs is None or cached_inputs == get_default_inputs():
            return explicit
    explicit = expand()
    _expansion_cache.put(cache_key, (explicit, default_inputs))
    return explicit


def _is_explicit(node: Node) -> bool:
    if node.attrs.get("type") == "combi":
        has_regions = combi.get_mode(node) != "region" or any(
            combi.WHERE.name in child.attrs for child in node.children
        )
        return bool(node.children) and has_regions and all(map(_is_explicit, node.children))
    return TYPES[CHILD.type_field.read(node)].is_explicit(node)


@dataclass(frozen=True)
class _Expander:
    context: CompileContext
    labels: Labels | None
    pilot: Pilot
    key: StreamKey
    get_inputs: Callable[[], list[str]]
    must_use_all: bool = False
    balance: Array | None = None
    max_attempts: int = 12

    def expand_and_calibrate(self, node: Node) -> Node:
        """Return the explicit form of a top-level concept or drift stage, calibrated to its outcomes."""
        outcomes.check_fields(node, self.labels)
        balance = BALANCE.read_optional(node)
        expander = replace(self, pilot=outcomes.resize_pilot(self.pilot, balance), balance=balance)
        if is_drift(node):
            explicit = expander.restrict_inputs(node).expand_drift(node)
        elif self.labels is None:
            explicit, function, parents = next(expander.iter_structures(node))
            explicit = outcomes.calibrate_regression(explicit, function, parents, expander.pilot)
        elif _is_explicit(node) and balance is None and BAYES_ERROR.name not in node.attrs:
            explicit = next(expander.iter_structures(node))[0]
        else:
            explicit = outcomes.calibrate_classification(
                expander.select_candidate(node), balance, BAYES_ERROR.read_optional(node)
            )
        return explicit.with_attrs(**dict.fromkeys(field.name for field in outcomes.DECLARED_FIELDS))

    @property
    def proportions(self) -> Array:
        class_count = get_dimension(self.labels)
        return np.full(class_count, 1 / class_count) if self.balance is None else self.balance

    def select_candidate(self, node: Node) -> Candidate:
        """Return the candidate nearest to the class balance; with discrete inputs, not all can meet it."""
        is_fixed = _is_explicit(node) or OFFSETS.name in node.attrs or "bias" in node.attrs
        target_proportions = None if is_fixed and self.balance is None else self.proportions
        # The default balance is not guaranteed, so a small pilot suffices unless bayeserror is declared.
        is_approximate = self.balance is None and BAYES_ERROR.name not in node.attrs
        pilot = (
            self.pilot.resize(self.pilot.scale_row_count(2 * CHUNK_SIZE))
            if is_approximate and not self.pilot.conditions
            else self.pilot
        )
        best_candidates: list[tuple[float, Candidate]] = []
        for explicit, function, parents in replace(self, pilot=pilot).iter_structures(node):
            candidate = Candidate.from_pilot(
                explicit,
                function,
                parents,
                pilot,
                outcomes.read_offsets(node, self.labels),
                target_proportions,
            )
            if self.balance is None:
                deviation = (
                    0.0
                    if is_fixed
                    else 0.2 / max(float((candidate.proportions / self.proportions).min()), 1e-9)
                )
            else:
                deviation = candidate.compute_deviation(self.balance)
                if (
                    abs(candidate.proportions - self.balance).sum()
                    < (BAYES_ERROR.read_optional(node) or 0) / 2
                ):
                    deviation = 0.0
            best_candidates = sorted([*best_candidates, (deviation, candidate)], key=lambda pair: pair[0])[:1]
            if deviation <= 1:
                break
        candidate = best_candidates[0][1]
        if self.balance is None and not is_fixed and not candidate.proportions.all():
            nonempty_count = np.count_nonzero(candidate.proportions)
            fix = "use fewer classes, more inputs or a larger concept"
            raise node.create_error(
                f"this concept can produce at most {nonempty_count} of its "
                f"{len(candidate.proportions)} classes; {fix}"
            )
        return candidate

    def iter_structures(self, node: Node) -> Iterator[tuple[Node, ConceptFunction, tuple[str, ...]]]:
        """Yield explicit structures that use the declared number of inputs."""
        relevant_count, input_counts = RELEVANT.read_optional(node), set()
        for attempt in range(1 if _is_explicit(node) else self.max_attempts):
            explicit = self.expand_structure(node, attempt)
            function, parents = self.compile_structure(explicit)
            input_counts.add(len(parents))
            if relevant_count in (None, len(parents)):
                yield explicit, function, parents
        if relevant_count is not None and relevant_count not in input_counts:
            fix = f"it uses {max(input_counts)}; declare that many, or make the concept larger"
            raise RELEVANT.create_error(node, f"this concept cannot use exactly that many inputs: {fix}")

    def compile_structure(self, explicit: Node) -> tuple[ConceptFunction, tuple[str, ...]]:
        context = self.context.fork()
        return compile_function(explicit, self.labels, context), tuple(context.dependencies.parents)

    def resolve_inputs(self, node: Node) -> list[str]:
        return (
            self.context.resolve_attributes(node, INPUTS) if INPUTS.name in node.attrs else self.get_inputs()
        )

    def restrict_inputs(self, node: Node) -> "_Expander":
        """Return the expander restricted to the `inputs` and `relevant` count of `node`."""
        if not {INPUTS.name, RELEVANT.name} & set(node.attrs):
            return self
        if (relevant_count := RELEVANT.read_optional(node)) is None or _is_explicit(node):
            return replace(self, get_inputs=partial(self.resolve_inputs, node), must_use_all=False)
        names = self.resolve_inputs(node)
        self.context.fork().add_parents(names)
        selected = set(islice(self.iter_varying(self.shuffle_names(names), relevant_count), relevant_count))
        if len(selected) < relevant_count:
            raise RELEVANT.create_error(
                node, f"only {len(selected)} inputs vary, so the range is 1 to {len(selected)}"
            )
        return replace(
            self, get_inputs=lambda: [name for name in names if name in selected], must_use_all=True
        )

    def shuffle_names(self, names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: hash_key((*self.key, "input", name), 8))

    def iter_varying(self, names: list[str], expected_count: int) -> Iterator[str]:
        """Yield those of `names` that vary in the pilot. About `expected_count` will be consumed."""
        pilot, known_names = self.pilot.resize(self.pilot.default_size), set()
        if expected_count > _MAX_SEPARATE_INPUTS:
            # One short pass decides most inputs. A pass for each would resample their shared ancestors.
            head = pilot.sample_head(names[:expected_count], _HEAD_SIZE)
            known_names = {name for name in names[:expected_count] if _is_varying(head[name])}
        for name in names:
            if name in known_names or any(_is_varying(rows[name]) for rows in pilot.iter_chunks([name])):
                yield name

    def create_design(self, node: Node, attempt: int) -> Design:
        inputs = self.context.fork().add_parents(self.shuffle_names(self.get_inputs()))
        if not (inputs := {name: inputs[name] for name in self.iter_varying(list(inputs), len(inputs))}):
            raise node.create_error(
                "the concept has no input that varies; add an <attgen>, or name its inputs"
            )
        return Design(
            inputs, self.pilot, self.labels, self.proportions, (*self.key, attempt), self.must_use_all
        )

    def expand_structure(self, node: Node, attempt: int) -> Node:
        concept_type, expander = TYPES[CHILD.type_field.read(node)], self.restrict_inputs(node)
        if concept_type.name == "combi":
            return expander.expand_combi(node, attempt).with_attrs(inputs=None, relevant=None)
        cleared_fields = dict.fromkeys(
            [*(field.name for field in concept_type.generation_fields), RELEVANT.name]
        )
        if concept_type.generate and not concept_type.is_explicit(node):
            explicit = concept_type.generate(node, expander.create_design(node, attempt))
            return explicit.with_attrs(
                **cleared_fields, **({} if concept_type.has_ordered_inputs else {INPUTS.name: None})
            )
        for field in concept_type.generation_fields:
            if field.name in node.attrs:
                raise field.create_error(
                    node, "this is only valid for a random concept, but this one is explicit; remove it"
                )
        if concept_type.has_ordered_inputs:
            return node.with_attrs(inputs=expander.get_inputs(), relevant=None)
        if INPUTS.name in node.attrs and (
            undeclared := set(self.compile_structure(node)[1]) - set(expander.get_inputs())
        ):
            raise INPUTS.create_error(
                node, f"the concept also uses {format_list(sorted(undeclared))}; add that, or remove inputs"
            )
        return node.with_attrs(inputs=None, relevant=None)

    def derive_expander(self, *key_suffix: str | int) -> "_Expander":
        return replace(self, key=(*self.key, *key_suffix))

    def expand_combi(self, node: Node, attempt: int) -> Node:
        mode = combi.get_stationary_mode(node)
        is_explicit = _is_explicit(node)
        node = _complete_children(node, 2).with_attrs(mode=mode)
        if (
            mode == "region"
            and not is_explicit
            and not any(combi.WHERE.name in child.attrs for child in node.children)
        ):
            node = self.generate_regions(node, attempt)
        context = self.context.fork()
        conditions = combi.compile_region_conditions(node, context) if mode == "region" else []
        remaining_pilot, children = self.pilot, []
        for index, child in enumerate(node.children):
            for field in (*outcomes.DECLARED_FIELDS, outcomes.TEMPERATURE, outcomes.STDDEV):
                if field.name in child.attrs:
                    raise field.create_error(
                        child, f"a {mode} has one outcome for all its children; move it to the combi"
                    )
            outcomes.check_fields(child, self.labels)
            pilot = remaining_pilot
            if index < len(conditions):
                pilot = remaining_pilot.filter_rows(conditions[index], context.dependencies.parents)
                remaining_pilot = remaining_pilot.filter_rows(
                    partial(_negate_condition, conditions[index]), context.dependencies.parents
                )
            children.append(
                replace(self.derive_expander(index, attempt), pilot=pilot, max_attempts=2).expand_child(
                    child, mode
                )
            )
        return node.with_children(children)

    def expand_child(self, node: Node, mode: str) -> Node:
        """Expand a child of a blend or region. A random child is balanced, and in a blend also scaled."""
        if _is_explicit(node):
            return next(self.iter_structures(node))[0]
        if self.pilot.resize(self.pilot.default_size).count_rows() < 100:
            raise node.create_error(
                "too few pilot rows are in this child's region; "
                "widen its where, make the child explicit, or lower the dataset's tolerance"
            )
        if self.labels is None:
            explicit, function, parents = next(self.iter_structures(node))
        else:
            candidate = self.select_candidate(node)
            explicit = candidate.node.with_attrs(
                offsets=candidate.offsets if candidate.offsets.any() else None
            )
            function, parents = candidate.function, candidate.parents
        if mode != "blend":
            return explicit
        scale = calibration.compute_score_scale(
            self.pilot.resize(self.pilot.chunk_size).map_chunks(function.compute_scores, parents)
        )
        return explicit.with_attrs(weight=round_significant(combi.WEIGHT.read(node) / scale))

    def generate_regions(self, node: Node, attempt: int) -> Node:
        design = self.create_design(node, attempt)
        remaining, children = np.arange(design.pilot.count_rows()), list(node.children)
        for index, child in enumerate(children[:-1]):
            stream, fraction = design.create_stream("region", index), 1 / (len(children) - index)
            splits = (
                find_split(name, design.inputs[name], design.get_column(name)[remaining], fraction, stream)
                for name in design.order_inputs(stream)
            )
            if (split := next(filter(None, splits), None)) is None:
                raise node.create_error(
                    f"the inputs cannot be split into {len(children)} regions; the range is 1 to {index + 1}"
                )
            children[index], remaining = child.with_attrs(where=split.expression), remaining[~split.mask]
        return node.with_children(children)

    def expand_drift(self, node: Node) -> Node:
        start, stop = self.pilot.row_range
        centres = combi.AT.read_optional(node)
        node = _complete_children(node, 2 if centres is None else len(centres) + 1)
        children = node.children
        if len(children) < 2:
            raise node.create_error("drift needs two or more child concepts; add one")
        if centres is None:
            centres = np.round(np.linspace(start, stop, len(children) + 1)[1:-1])
        node = node.with_attrs(mode="drift", at=centres, inputs=None, relevant=None)
        boundaries = [start, *(row for row, _ in combi.read_transitions(node)), stop]
        inherited_attrs = {
            field.name: node.attrs.get(field.name)
            for field in (*outcomes.DECLARED_FIELDS, *outcomes.EXPLICIT_FIELDS)
        }
        stages = []
        for index, child in enumerate(children):
            stage = replace(
                self.derive_expander(index),
                pilot=replace(self.pilot, row_range=(boundaries[index], boundaries[index + 1])),
            )
            stages.append(stage.expand_and_calibrate(child.with_attrs(**inherited_attrs | dict(child.attrs))))
        return node.with_children(stages).with_attrs(**dict.fromkeys(inherited_attrs))


def _is_varying(values: Array) -> bool:
    return bool(len(values)) and bool((values != values[0]).any())


def _negate_condition(condition: Callable[[RowBatch], Array], rows: RowBatch) -> Array:
    return ~condition(rows)


def _complete_children(node: Node, default_count: int) -> Node:
    """Return the combi `node` with default children if it has none, and its `complexity` moved to them."""
    children = node.children or [
        node.derive_node("concept", type=("linear", "tree")[index % 2]) for index in range(default_count)
    ]
    if (complexity := node.attrs.get(COMPLEXITY.name)) is None:
        return node.with_children(children)
    if all(map(_is_explicit, children)):
        raise COMPLEXITY.create_error(node, "this combi has no random child to scale; remove it")
    return node.with_attrs(complexity=None).with_children(
        child
        if _is_explicit(child) or COMPLEXITY.name in child.attrs
        else child.with_attrs(complexity=complexity)
        for child in children
    )
