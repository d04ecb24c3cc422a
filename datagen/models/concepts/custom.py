"""The base class of a user's concept, and its conversion to a concept type."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from datagen.attgens.context import CompileContext, Labels, UnresolvedDependency
from datagen.attgens.families.base import check_plugin_class, get_parameter_declarations
from datagen.attgens.rows import RowBatch
from datagen.models.concepts import outcomes
from datagen.models.concepts.protocol import INPUTS, ConceptFunction, ConceptType, Design, get_dimension
from datagen.plugins import Plugin
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node
from datagen.table import Array

_RESERVED_NAMES = (
    *(
        "type",
        "attname",
        "count",
        "hidden",
        "classes",
        "values",
        "task",
        "inputs",
        "relevant",
        "where",
        "weight",
    ),
    *(field.name for field in (*outcomes.DECLARED_FIELDS, *outcomes.EXPLICIT_FIELDS)),
)


class Concept(ABC):
    """A user's concept type: a frozen dataclass whose fields are numeric XML attributes.

    Examples
    --------
    >>> @datagen.register_concept("ring")  # doctest: +SKIP
    ... @dataclass(frozen=True)
    ... class Ring(datagen.Concept):
    ...     radius: float = 1.0
    ...
    ...     def compute_scores(self, inputs, class_count):
    ...         distance = np.linalg.norm(inputs, axis=1)
    ...         return np.column_stack([self.radius - distance, distance - self.radius])
    """

    example: ClassVar[str] = ""
    """The XML attributes of an example, for `check_concept`."""

    @abstractmethod
    def compute_scores(self, inputs: Array, class_count: int | None) -> Array:
        """Return the scores (rows x classes), or in regression, where `class_count` is None, a value per row.

        `inputs` is rows x inputs; a nominal input is its label's index. The highest score gives the class.
        A row's scores must depend only on that row.
        """

    @classmethod
    def draw_parameters(cls, rng: np.random.Generator) -> Mapping[str, float]:
        """Return random values of fields, used where the spec omits them. The expanded spec records them."""
        return {}


def adapt_plugin(plugin: Plugin) -> ConceptType:
    """Return the concept type of a registered `Concept` class or `ConceptType`."""
    concept_type = plugin.definition
    if not isinstance(concept_type, ConceptType):
        check_plugin_class(plugin, Concept, _RESERVED_NAMES)
        concept_type = _create_concept_type(plugin)

    def compile_guarded(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
        guarded_compile = plugin.guard(concept_type.compile, node.location, propagate=UnresolvedDependency)
        function = guarded_compile(node, labels, context)
        predict_classes = function.predict_classes and plugin.guard(function.predict_classes, node.location)
        compute_scores = plugin.guard(function.compute_scores, node.location)
        return replace(function, compute_scores=compute_scores, predict_classes=predict_classes)

    def generate_guarded(node: Node, design: Design) -> Node:
        assert concept_type.generate
        return plugin.guard(concept_type.generate, node.location, UnresolvedDependency)(node, design)

    return replace(
        concept_type,
        name=plugin.name,
        child_tags=tuple(element.tag for element in concept_type.child_elements),
        compile=compile_guarded,
        generate=generate_guarded if concept_type.generate else None,
    )


def _create_concept_type(plugin: Plugin) -> ConceptType:
    concept_class, declarations = plugin.definition, get_parameter_declarations(plugin.definition)
    fields = tuple(Field(name, item.domain, item.doc, item.default) for name, item in declarations.items())
    is_random = concept_class.draw_parameters.__func__ is not vars(Concept)["draw_parameters"].__func__

    def read_parameter(field: Field[float], node: Node) -> float:
        implicit_default = declarations[field.name].implicit_default
        return field.read(node) if implicit_default is None or field.name in node.attrs else implicit_default

    def compile_class(node: Node, labels: Labels | None, context: CompileContext) -> ConceptFunction:
        names = list(context.add_parents(context.resolve_attributes(node, INPUTS)))
        parameters = {field.name: read_parameter(field, node) for field in fields}
        compute = _create_score_function(plugin, concept_class(**parameters), node, names, labels)
        return ConceptFunction(
            compute, {name: value for name, value in parameters.items() if np.isfinite(value)}
        )

    def generate(node: Node, design: Design) -> Node:
        seed = int(design.create_stream("parameters").draw_uniform(0, 2**53))
        drawn = concept_class.draw_parameters(np.random.default_rng(seed))
        if unknown_names := drawn.keys() - declarations.keys():
            raise plugin.create_error(f"drew '{min(unknown_names)}', which is not its field", node.location)
        # Explicit inputs keep their order, which gives the columns of `inputs` their meaning.
        keeps_inputs = INPUTS.name in node.attrs and "relevant" not in node.attrs
        # A default becomes explicit too, so that the expanded spec draws nothing again.
        values = {field.name: field.default for field in fields} | dict(drawn)
        omitted = {name: value for name, value in values.items() if name not in node.attrs}
        return node.with_attrs(**omitted, **({} if keeps_inputs else {INPUTS.name: design.sorted_names}))

    def is_explicit(node: Node) -> bool:
        has_parameters = not is_random or all(field.name in node.attrs for field in fields)
        return has_parameters and "relevant" not in node.attrs

    return ConceptType(
        plugin.name,
        concept_class.__doc__,
        fields,
        f'<concept type="{plugin.name}" {concept_class.example}/>',
        compile=compile_class,
        generate=generate,
        is_explicit=is_explicit,
        has_ordered_inputs=True,
    )


def _create_score_function(
    plugin: Plugin, concept: Any, node: Node, names: list[str], labels: Labels | None
) -> Callable[[RowBatch], Array]:
    def compute_scores(rows: RowBatch) -> Array:
        if not rows.size:
            return np.empty((get_dimension(labels), 0))
        inputs = np.array([rows[name] for name in names], dtype=np.float64).T
        scores = np.array(concept.compute_scores(inputs, len(labels) if labels else None), dtype=np.float64)
        expected_shape = (rows.size, len(labels)) if labels else (rows.size,)
        if scores.shape != expected_shape:
            message = f"returned scores of shape {scores.shape}; return the shape {expected_shape}"
            raise plugin.create_error(message, node.location)
        scores = np.ascontiguousarray(scores.reshape(rows.size, -1).T)
        message = f"the plugin concept '{plugin.name}' returned a score that is not finite; keep it in range"
        rows.require(np.isfinite(scores).all(axis=0), lambda _: message, node.location)
        return scores

    return compute_scores
