"""The reference pages of the spec language, generated from its declarations."""

from collections.abc import Iterable, Iterator
from typing import Any

from datagen.reference.markdown import format_page, format_table
from datagen.spec import limits, values
from datagen.spec.declarations import Element, Field
from datagen.spec.operations import FUNCTIONS
from datagen.spec.parameters import LIST_FUNCTIONS, RANDOM_FUNCTIONS


def format_element_page(root: Element, documented_elsewhere: Iterable[Element] = ()) -> str:
    visited = set(documented_elsewhere) - {root}
    tags: set[str] = set()
    tags_with_kinds: set[str] = set()

    def format_sections(element: Element, parent: Element | None) -> Iterator[str]:
        if element in visited or (element.tag == "repeat" and "repeat" in tags):
            return
        visited.add(element)
        parent_suffix = f" inside `<{parent.tag}>`" if parent and element.tag in tags else ""
        tags.add(element.tag)
        yield f"{'##' if parent else '#'} `<{element.tag}>`{parent_suffix}"
        yield element.doc
        yield from _format_fields(element.fields)
        if element.children_by_tag and element.tag != "repeat":
            yield "Holds " + ", ".join(f"`<{tag}>`" for tag in element.children_by_tag) + "."
        if element.tag not in tags_with_kinds:
            for kind in element.types.values():
                tags_with_kinds.add(element.tag)
                yield f'### `<{element.tag} type="{kind.name}">`'
                yield kind.doc
                yield from _format_fields(kind.fields)
                yield f"```xml\n{kind.example}\n```"
        for child in element.children_by_tag.values():
            yield from format_sections(child, element)

    return format_page(format_sections(root, None))


def format_functions_page() -> str:
    groups = {"In any expression": FUNCTIONS, "Only in `${...}`": RANDOM_FUNCTIONS | LIST_FUNCTIONS}
    blocks = ["# Functions"]
    for title, functions in groups.items():
        rows = ((f"`{name}`", function.doc) for name, function in functions.items())
        blocks += [f"## {title}", format_table(("Function", "Returns"), rows)]
    return format_page(blocks)


def format_limits_page() -> str:
    table = format_table(("At most", "Of"), ((f"{limit.maximum:,}", limit.unit) for limit in limits.ALL))
    return format_page(["# Limits of a spec", "A spec that exceeds one of these is rejected.", table])


def _format_fields(fields: tuple[Field[Any], ...]) -> Iterator[str]:
    if fields:
        yield format_table(("Attribute", "Default", "Meaning"), map(_format_field_row, fields))


def _format_field_row(field: Field[Any]) -> tuple[str, str, str]:
    default = "required" if field.required else f"`{field.default}`" if field.default is not None else ""
    words = field.parse.options if isinstance(field.parse, values.Choice) else ()
    choices = f" One of {', '.join(f'`{word}`' for word in words)}." if words else ""
    return f"`{field.name}`", default, field.doc + choices
