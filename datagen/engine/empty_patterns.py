"""Removal of name patterns that match nothing only because a `count` is 0 or an `if` is false.

They are removed from the elements, not skipped in matching, so that the expanded spec is valid too.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache

from datagen.engine.compiler import collect_columns
from datagen.engine.elements import CORRUPTIONS
from datagen.errors import DatagenError, Diagnostics
from datagen.spec import values
from datagen.spec.nodes import Node
from datagen.spec.templating import UnrolledSpec

_NAME_LIST_FIELDS = ("attributes", "inputs", "parent", "cause")
_PLACEHOLDER = re.compile(r"\$\{([^}]*)\}")
_PATTERN_CALL = re.compile(r"""(\w+)\(((?:\s*(?:'[^']*'|"[^"]*"|\w+)\s*,?)+)\)""")
_ARGUMENT = re.compile(r"""'[^']*'|"[^"]*"|\w+""")


def remove_empty_patterns(template: Node, unrolled: UnrolledSpec) -> UnrolledSpec:
    """Return `unrolled` without the patterns whose only matches in `template` have zero copies."""

    @cache
    def get_omitted_names() -> set[str]:
        present_names = {node.attrs.get("attname") for node in unrolled.root.walk()}
        return set(_iter_first_copy_names(template, unrolled.params)) - present_names

    @cache
    def get_column_names() -> list[str]:
        return [
            name
            for name in collect_columns(unrolled, Diagnostics())
            if name != unrolled.root.attrs.get("target")
        ]

    def is_empty(pattern: str) -> bool:
        pattern = pattern.replace("[", "[[]")
        return (
            ("*" in pattern or "?" in pattern)
            and any(fnmatchcase(name, pattern) for name in get_omitted_names())
            and not any(fnmatchcase(name, pattern) for name in get_column_names())
        )

    if not any(map(_is_optional, template.walk())) or not get_omitted_names():
        return unrolled
    return replace(unrolled, root=_filter_node(unrolled.root, is_empty) or unrolled.root)


def _is_optional(node: Node) -> bool:
    return "count" in node.attrs or "if" in node.attrs


def _iter_first_copy_names(node: Node, params: Mapping[str, str], is_repeated: bool = False) -> Iterator[str]:
    """Yield the name that the first copy of each repeated attribute has, or would have."""
    name = node.attrs.get("attname")
    if name is not None and (is_repeated or _is_optional(node)):
        suffix = "1" if "count" in node.attrs and "${index}" not in name else ""
        yield _PLACEHOLDER.sub(lambda match: params.get(match[1].strip(), "1"), name) + suffix
    for child in node.children:
        yield from _iter_first_copy_names(child, params, is_repeated or _is_optional(node))


def _filter_node(node: Node, is_empty: Callable[[str], bool]) -> Node | None:
    """Return `node` without empty patterns, or None for a corruption that has no attribute left."""
    for field_name, text in node.attrs.items():
        if "*" not in text and "?" not in text:
            continue
        if field_name not in _NAME_LIST_FIELDS:
            filtered_text = _PATTERN_CALL.sub(lambda call: _filter_call(call, is_empty), text)
            node = replace(node, attrs={**node.attrs, field_name: filtered_text})
            continue
        try:
            patterns = values.parse_name_patterns(text)
        except DatagenError:
            continue  # The compiler reports it, with its line.
        remaining = [pattern for pattern in patterns if not is_empty(pattern)]
        if not remaining and field_name == "attributes" and node.tag in CORRUPTIONS:
            return None
        if 0 < len(remaining) < len(patterns):
            node = node.with_attrs(**{field_name: remaining})
    children = (_filter_node(child, is_empty) for child in node.children)
    return node.with_children([child for child in children if child is not None])


def _filter_call(call: re.Match[str], is_empty: Callable[[str], bool]) -> str:
    arguments = _ARGUMENT.findall(call[2])
    remaining = [text for text in arguments if text[0] not in "'\"" or not is_empty(text[1:-1])]
    if len(remaining) == len(arguments):
        return call[0]
    if not remaining:
        return "0" if call[1] == "sum" else call[0]
    return f"{call[1]}({', '.join(remaining)})"
