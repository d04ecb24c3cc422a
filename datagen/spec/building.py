"""Specs as lxml elements: the builder `E`, and the conversion of an element to XML text."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

from lxml import etree

from datagen.errors import DatagenError
from datagen.spec.literals import format_value, join_list


class ElementBuilder:
    """Builds lxml elements as `lxml.builder.E` does, but takes numbers, booleans and lists.

    A positional argument is a child, an iterable of children, or a mapping of XML attributes. A keyword is
    an XML attribute, without its trailing underscore (`if_`, `as_`). None is omitted, a list of lists is a
    matrix, and a mapping is `name=value;...`. A child that already has a parent is copied, not moved.

    Examples
    --------
    >>> from datagen import E
    >>> datagen.load(E.dataset(E.attgen(attname="x", type="normal", count=3), rows=100)).sample().shape
    (100, 3)
    """

    def __getattr__(self, tag: str) -> Callable[..., Any]:
        if tag.startswith("_"):  # Notebooks and `copy` probe for special methods.
            raise AttributeError(tag)
        return partial(self, tag)

    def __call__(self, tag: str, /, *children: object, **attributes: object) -> Any:
        element = etree.Element(tag)
        for child in (*_flatten_children(tag, children), attributes):
            if not isinstance(child, Mapping):
                element.append(child if child.getparent() is None else deepcopy(child))
                continue
            for name, value in child.items():
                try:
                    if value is not None:
                        element.set(name.removesuffix("_"), _format_attribute(value))
                except ValueError as error:
                    raise DatagenError(f"<{tag}> cannot take {name}={value!r:.60}: {error}") from error
        return element


E = ElementBuilder()


def _flatten_children(tag: str, children: Iterable[object]) -> Iterator[Any]:
    for child in children:
        if etree.iselement(child) or isinstance(child, Mapping):
            yield child
        elif isinstance(child, Iterable) and not isinstance(child, str | bytes):
            yield from _flatten_children(tag, child)
        elif child is not None:
            raise DatagenError(
                f"<{tag}> cannot hold {child!r:.60}; pass child elements by position, and values as keywords"
            )


def _format_attribute(value: object) -> str:
    if isinstance(value, Mapping):
        return join_list(f"{name}={format_value(item)}" for name, item in value.items())
    if isinstance(value, set | frozenset):
        raise ValueError("a set has no reproducible order; pass a list")
    if isinstance(value, list | tuple) and value and all(map(_is_row, value)):
        return "; ".join(" ".join(map(format_value, row)) for row in value)
    return format_value(value)


def _is_row(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def is_element(source: object) -> bool:
    """Return whether `source` is an lxml element or element tree."""
    return isinstance(source, etree._Element | etree._ElementTree)


def normalize_source(source: Any) -> str | os.PathLike[str]:
    """Return a path or XML text unchanged, and an lxml element as XML text with one element per line."""
    if isinstance(source, str | os.PathLike):
        return source
    if not is_element(source):
        source_type = type(source)
        name = f"{source_type.__module__}.{source_type.__name__}".removeprefix("builtins.")
        raise DatagenError(f"expected a spec's path, its XML text or an lxml element, not {name}")
    return str(etree.tostring(source, encoding="unicode", pretty_print=True, with_tail=False))
