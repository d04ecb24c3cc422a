"""Unrolling of `<param>`, `<repeat>`, `count`, `if` and `${...}` into literal elements.

A random draw is keyed by the name of its column or parameter and by its path inside that, not by
evaluation order. Adding an attribute therefore does not change the draws of the others.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from datagen.errors import DatagenError, Diagnostics, format_suggestion, truncate_text
from datagen.spec import limits, values
from datagen.spec.conditions import apply_condition
from datagen.spec.declarations import (
    CONDITION,
    PARAM_NAME,
    PARAM_VALUE,
    REPEAT_AS,
    REPEAT_COUNT,
    Element,
    Field,
)
from datagen.spec.nodes import Node
from datagen.spec.parameters import Scope, substitute_attribute
from datagen.streams import RandomStream, StreamKey

SEED = Field(
    "seed",
    values.create_integer_parser(0, 2**128),
    "Fixes the model: every random structure, weight and draw.",
    "0",
)
COUNT = Field(
    "count",
    values.create_integer_parser(0, limits.COLUMNS),
    "Independent copies, named x1, x2, ...; 0 is none.",
)
INVALID_TAG = "broken"
"""The tag of an element whose templates failed, so that references to it cause no further errors."""


@dataclass(frozen=True)
class UnrolledSpec:
    root: Node
    params: Mapping[str, str]
    seed: int


def unroll(
    root: Node,
    declaration: Element,
    diagnostics: Diagnostics,
    overrides: Mapping[str, str],
    seed: int | None = None,
    inherited: Mapping[str, str] | None = None,
) -> UnrolledSpec:
    """Return `root` with all templates, `<repeat>`s and `count`s expanded.

    `overrides` replace the root's own parameters. `inherited` are those of an enclosing suite.
    """
    declared_names = [node.attrs.get("name", "") for node in root.find_children("param")]
    for name in overrides:
        if name not in declared_names:
            hint = (
                format_suggestion(name, declared_names)
                if declared_names
                else f"declare it with <param> directly in <{root.tag}>"
            )
            diagnostics.add(
                f"cannot set '{truncate_text(name)}': there is no such parameter; {hint}", root.location
            )
    outer_scope = Scope(inherited or {})
    if seed is None:
        unseeded_unroller = _Unroller(diagnostics=Diagnostics(), seed=None)
        scope = unseeded_unroller.create_scope(root, _UnrollContext(outer_scope), overrides)
        seed = 0
        with diagnostics.collect(root.location):
            seed = SEED.read(unseeded_unroller.substitute(root, SEED.name, scope, ()))
    unroller = _Unroller(diagnostics, seed)
    context = _UnrollContext(outer_scope)
    context = replace(context, scope=unroller.create_scope(root, context, overrides))
    unrolled = unroller.unroll_element(root.with_attrs(seed=None), declaration, context, has_scope=True)
    params = {}
    for name in context.scope:
        with diagnostics.collect(root.location):
            params[name] = context.scope.get_text(name) or ""
    return UnrolledSpec(unrolled, params, seed)


@dataclass(frozen=True)
class _UnrollContext:
    scope: Scope
    key: StreamKey = ()
    copy_numbers: StreamKey = ()
    """The numbers of the enclosing `<repeat>` copies since `key`."""


@dataclass
class _Unroller:
    diagnostics: Diagnostics
    seed: int | None
    element_count: int = 0
    character_count: int = 0
    column_count: int = 0
    key_counts: Counter[StreamKey] = field(default_factory=Counter)

    def create_unique_key(self, *key: str | int) -> StreamKey:
        self.key_counts[key] += 1
        return (*key, self.key_counts[key])

    def substitute(self, node: Node, name: str, scope: Scope, key: StreamKey) -> Node:
        if "${" not in node.attrs.get(name, ""):
            return node
        stream = None if self.seed is None else RandomStream("template", self.seed, *key, name)
        return substitute_attribute(node, name, scope, stream)

    def apply_condition(self, node: Node, scope: Scope, context: _UnrollContext) -> Node | None:
        if CONDITION.name not in node.attrs:
            return node
        key = self.create_unique_key(*context.key, "if", node.attrs[CONDITION.name], *context.copy_numbers)
        return apply_condition(
            node, scope, None if self.seed is None else RandomStream("template", self.seed, *key)
        )

    def create_scope(
        self, node: Node, context: _UnrollContext, overrides: Mapping[str, str] | None = None
    ) -> Scope:
        if not (params := node.find_children("param")):
            return context.scope
        scope = Scope({}, context.scope)

        def resolve(param: Node, name: str, key: StreamKey) -> str:
            if overrides and name in overrides:
                return overrides[name]
            return PARAM_VALUE.read(self.substitute(param, PARAM_VALUE.name, scope, key))

        # A condition may use any unconditional parameter, and the conditional ones before it.
        for param in sorted(params, key=lambda param: CONDITION.name in param.attrs):
            with self.diagnostics.collect(param.location):
                if self.apply_condition(param, scope, context) is None:
                    continue
                name = PARAM_NAME.read(param)
                scope.declare(
                    name,
                    partial(
                        resolve,
                        param,
                        name,
                        self.create_unique_key(*context.key, "param", name, *context.copy_numbers),
                    ),
                )
        return scope

    def unroll_element(
        self, node: Node, declaration: Element, context: _UnrollContext, has_scope: bool = False
    ) -> Node:
        self.count_elements(node, 1)
        scope = context.scope if has_scope else self.create_scope(node, context)
        unrolled, template_errors = node, Diagnostics()
        for name in node.attrs:
            with template_errors.collect():
                unrolled = self.substitute(unrolled, name, scope, context.key)
        self.character_count += sum(map(len, unrolled.attrs.values()))
        limits.SPEC_BYTES.check(self.character_count, node.location)
        if node.children:
            unrolled = unrolled.with_children(
                self.unroll_children(node, declaration, _UnrollContext(scope, context.key))
            )
        self.diagnostics.entries |= template_errors.entries
        if template_errors.entries:
            return replace(unrolled, tag=INVALID_TAG)
        if unrolled.attrs is not node.attrs or node.find_children("repeat"):
            declaration.validate(unrolled, self.diagnostics)
        return unrolled

    def unroll_children(self, parent: Node, declaration: Element, context: _UnrollContext) -> Iterator[Node]:
        for child in parent.children:
            node: Node | None = child
            if child.tag != "param" and declaration.children_by_tag[child.tag].is_conditional:
                node = self.apply_condition(child, context.scope, context)
            if node is None:
                continue
            if node.tag == "repeat":
                yield from self.unroll_repeat(node, declaration, context)
            elif node.tag != "param":
                child_declaration = declaration.children_by_tag[node.tag]
                if child_declaration.default_attname:
                    yield from self.unroll_column(
                        node, child_declaration, child_declaration.default_attname, context
                    )
                else:
                    yield self.unroll_element(
                        node,
                        child_declaration,
                        _UnrollContext(context.scope, self.create_unique_key(*context.key, node.tag)),
                    )

    def unroll_repeat(self, node: Node, declaration: Element, context: _UnrollContext) -> Iterator[Node]:
        count, name = 0, None
        with self.diagnostics.collect():
            key = self.create_unique_key(
                *context.key, "repeat", node.attrs.get("count", ""), *context.copy_numbers
            )
            name, count = (
                REPEAT_AS.read_optional(node),
                REPEAT_COUNT.read(self.substitute(node, "count", context.scope, key)),
            )
        for number in self.iter_copy_numbers(node, count):
            copy_context = _UnrollContext(
                Scope({name: str(number)} if name else {}, context.scope),
                context.key,
                (*context.copy_numbers, number),
            )
            yield from self.unroll_children(
                node, declaration, replace(copy_context, scope=self.create_scope(node, copy_context))
            )

    def unroll_column(
        self,
        node: Node,
        declaration: Element,
        get_default_name: Callable[[int], str],
        context: _UnrollContext,
    ) -> Iterator[Node]:
        name_template = node.attrs.get("attname")
        key = self.create_unique_key(*context.key, "column", name_template or "", *context.copy_numbers)
        count: int | None = 0
        with self.diagnostics.collect():
            count = COUNT.read_optional(self.substitute(node, COUNT.name, context.scope, key))
        for index in self.iter_copy_numbers(node, 1 if count is None else count):
            self.column_count += 1
            limits.COLUMNS.check(self.column_count, node.location)
            scope = context.scope if count is None else Scope({"index": str(index)}, context.scope)
            name = get_default_name(self.column_count) if name_template is None else name_template
            with self.diagnostics.collect():
                if name_template is not None:
                    name = self.substitute(node, "attname", scope, (*key, index)).attrs["attname"]
            is_numbered = "index" in (name_template or "").partition("${")[2] or (
                name_template is None and name[-1].isdigit()
            )
            if count is not None and not is_numbered:
                name += str(index)
            attrs = {attr: text for attr, text in node.attrs.items() if attr not in ("attname", COUNT.name)}
            unrolled = self.unroll_element(
                replace(node, attrs=attrs), declaration, _UnrollContext(scope, ("column", name))
            )
            yield replace(unrolled, attrs={"attname": name, **unrolled.attrs})

    def iter_copy_numbers(self, node: Node, count: int) -> Iterator[int]:
        """Yield 1 to `count`; raise after the first copy if the projected total exceeds a limit."""
        for number in range(1, count + 1):
            initial_element_count, initial_column_count = self.element_count, self.column_count
            yield number
            self.count_elements(
                node, self.element_count == initial_element_count
            )  # An empty copy counts as one element.
            if number == 1 < count:
                descendants = (descendant for child in node.children for descendant in child.walk())
                # If a nested count is a template, or an element is conditional, later copies may be smaller.
                remaining_copies = (count - 1) / (
                    2
                    if any(
                        "${" in child.attrs.get("count", "") or CONDITION.name in child.attrs
                        for child in descendants
                    )
                    else 1
                )
                limits.ELEMENTS.check(
                    self.element_count + (self.element_count - initial_element_count) * remaining_copies,
                    node.location,
                )
                limits.COLUMNS.check(
                    self.column_count + (self.column_count - initial_column_count) * remaining_copies,
                    node.location,
                )

    def count_elements(self, node: Node, count: int) -> None:
        self.element_count += count
        limits.ELEMENTS.check(self.element_count, node.location)


def parse_settings(settings: list[str] | tuple[str, ...]) -> dict[str, str]:
    """Return the `name=value` items of `--set` as a dictionary."""
    for setting in settings:
        if "=" not in setting:
            raise DatagenError(f"cannot set '{truncate_text(setting)}'; write it as NAME=VALUE")
    return {
        name.strip(): value.strip() for name, _, value in (setting.partition("=") for setting in settings)
    }
