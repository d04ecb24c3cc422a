"""Parsing and validation of a spec file or XML text."""

import codecs
import os
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lxml import etree

from datagen.errors import DatagenError, Diagnostics, RootError, SourceLocation, format_suggestion
from datagen.plugins import get_plugins, get_revision, load_entry_points
from datagen.resources import get_resource_path
from datagen.spec import limits
from datagen.spec.declarations import CONDITION, INCLUDE, PARAM, PARAM_NAME, Element
from datagen.spec.includes import IncludeStack, select_included_nodes
from datagen.spec.nodes import Node, to_xml
from datagen.spec.xsd import generate_schema

Source = str | os.PathLike[str]
"""A path, or XML text."""

_SCHEMA_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_DECLARED_ENCODING = re.compile(r"""\A(<\?xml[^>]*encoding\s*=\s*["'])(?!(?i:utf-8))[\w.-]+""")
_ENCODING_HINT = (
    'declare its encoding, as in <?xml version="1.0" encoding="cp1252"?>, or save it with the encoding UTF-8'
)
_SYNTAX_HINTS = {
    "ERR_INVALID_ENCODING": _ENCODING_HINT,
    "ERR_UNSUPPORTED_ENCODING": _ENCODING_HINT,
    "ERR_LT_IN_ATTRIBUTE": "XML allows no bare < in a value: write &lt; or reverse the comparison",
    "ERR_NAME_REQUIRED": "XML allows no bare & in a value: write &amp; (in an expression, 'and')",
    "ERR_ENTITYREF_NO_NAME": "XML allows no bare & in a value: write &amp; (in an expression, 'and')",
    "ERR_ATTRIBUTE_NOT_STARTED": 'put the value in straight quotes: mean="1"',
    "ERR_TAG_NAME_MISMATCH": "close every element, with /> if it holds nothing",
    "ERR_RESOURCE_LIMIT": "keep each element's values under 10,000,000 bytes",
    "ERR_DOCUMENT_EMPTY": 'a spec is XML that starts like <dataset rows="100">',
}


@dataclass(frozen=True)
class Document:
    """A parsed spec and its source text, in both of which each `<include>` is replaced by its elements."""

    root: Node
    text: str
    stem: str
    """The default name, if the spec declares none."""


def read_document(source: Source, roots: tuple[Element, ...], diagnostics: Diagnostics) -> Document:
    """Parse and validate a spec whose root is one of `roots`.

    Recoverable errors are added to `diagnostics`; fatal ones are raised.
    """
    tree, spec_text, file_name, stem = _read_tree(source)
    by_tag = {root.tag: root for root in roots}
    if tree.tag not in by_tag:
        message = f"the root element cannot be <{tree.tag}> here; {format_suggestion(tree.tag, by_tag)}"
        raise RootError(message, SourceLocation(file_name, tree.sourceline), tree.tag)
    includes = IncludeStack([Path(file_name).resolve()])
    root = _convert_to_node(tree, by_tag[tree.tag], file_name, diagnostics, includes, depth=1)
    if CONDITION.name in root.attrs:
        raise CONDITION.create_error(root, "the root element cannot be left out; remove if")
    _validate_against_schema(tree, by_tag[tree.tag], file_name, diagnostics)
    return Document(root, to_xml(root, keep_templates=True) if includes.file_count else spec_text, stem)


def _read_tree(source: Source) -> tuple[Any, str, str, str]:
    """Return the XML tree of `source`, its text, its name in messages, and the default name of its root."""
    if isinstance(source, str) and (text := source.lstrip("\ufeff \t\r\n")).startswith("<"):
        # Blank lines are kept for the line numbers, but XML allows none before its declaration.
        content = (text if text.startswith("<?xml") else source).encode(errors="replace")
        file_name, stem, encoding = "<text>", "dataset", "utf-8"
    else:
        file_name, stem, encoding = os.fspath(source), Path(source).stem, None
        try:
            with Path(source).open("rb") as spec_file:
                content = spec_file.read(limits.SPEC_BYTES.maximum + 1)
        except OSError as error:
            raise DatagenError(
                f"cannot read this spec: {error.strerror}; check the path", SourceLocation(file_name)
            ) from error
    limits.SPEC_BYTES.check(len(content), SourceLocation(file_name, 1))
    tree = _parse_xml(content, file_name, encoding)
    spec_text = _decode_text(content, encoding or tree.getroottree().docinfo.encoding, file_name)
    if tree.getroottree().docinfo.doctype:
        message = "a spec cannot have a DOCTYPE or entities; remove it, and use <param> for repeated values"
        line_number = spec_text.count("\n", 0, max(spec_text.find("<!DOCTYPE"), 0)) + 1
        raise DatagenError(message, SourceLocation(file_name, line_number))
    limits.ELEMENTS.check(spec_text.count("<") / 2, SourceLocation(file_name, 1))
    return tree, spec_text, file_name, stem


def _decode_text(content: bytes, encoding: str, file_name: str) -> str:
    """Return the spec's text. Manifests store it as UTF-8, so its declaration is changed to match."""
    # For a file with a byte-order mark and no declaration, lxml reports UTF-8.
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else encoding
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise DatagenError(
            f"cannot decode this spec as {encoding}; save it as UTF-8", SourceLocation(file_name, 1)
        ) from error
    return _DECLARED_ENCODING.sub(r"\1UTF-8", text)


def _parse_xml(content: bytes, file_name: str, encoding: str | None) -> Any:
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True, encoding=encoding
    )
    try:
        return etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        first_error = next(iter(parser.error_log.filter_from_errors()), None)
        hint = _SYNTAX_HINTS.get(
            first_error.type_name if first_error else "ERR_DOCUMENT_EMPTY", "correct the XML there"
        )
        cause = first_error.message.strip() if first_error else "the file is empty"
        if "Excessive depth" in cause:
            limits.NESTING.check(256, SourceLocation(file_name, error.lineno or 1))
        raise DatagenError(
            f"not well-formed XML: {cause}; {hint}", SourceLocation(file_name, error.lineno or 1)
        ) from None


def _convert_to_node(
    element: Any,
    declaration: Element,
    file_name: str,
    diagnostics: Diagnostics,
    includes: IncludeStack,
    depth: int,
) -> Node:
    node = _convert_content(element, declaration, file_name, diagnostics, includes, depth)
    declaration.validate(node, diagnostics, skip_templates=True)
    return node


def _convert_content(
    element: Any,
    declaration: Element,
    file_name: str,
    diagnostics: Diagnostics,
    includes: IncludeStack,
    depth: int,
) -> Node:
    """Return `element` with its children validated against `declaration`, and its includes inserted."""
    location = SourceLocation(file_name, element.sourceline)
    limits.NESTING.check(depth, location)
    if declaration.types and element.get("type") not in iter(declaration.types):
        # A plugin of an entry point may declare the XML attributes and children of this type.
        load_entry_points()
    attrs = {name: text for name, text in element.items() if not name.startswith(_SCHEMA_INSTANCE)}
    children = []
    for child in element:
        if (child_declaration := declaration.children_by_tag.get(child.tag)) is None:
            hint = (
                format_suggestion(child.tag, declaration.children_by_tag)
                if declaration.children_by_tag
                else f"close <{declaration.tag}> with />"
            )
            diagnostics.add(
                f"<{declaration.tag}> cannot hold <{child.tag}>; {hint}",
                SourceLocation(file_name, child.sourceline),
            )
            continue
        node = _convert_to_node(child, child_declaration, file_name, diagnostics, includes, depth + 1)
        if child_declaration is not INCLUDE:
            children.append(node)
            continue
        tree, _, included_name, _ = _read_tree(includes.push(node))
        included_root = _convert_content(tree, declaration, included_name, diagnostics, includes, depth + 1)
        includes.paths.pop()
        declared_names = [param.get(PARAM_NAME.name) for param in element.iterfind(PARAM.tag)]
        children += select_included_nodes(node, included_root, declared_names)
        if tree.tag == element.tag and "target" in included_root.attrs and CONDITION.name not in node.attrs:
            attrs.setdefault("target", included_root.attrs["target"])
    return Node(element.tag, attrs, tuple(children), location)


def get_schema_path() -> Path:
    return get_resource_path("schemas/datagen.xsd")


@cache
def _load_schema_tree() -> Any:
    return etree.fromstring(get_schema_path().read_bytes())


@lru_cache(maxsize=8)
def _generate_schema_tree(root: Element, plugin_revision: int) -> Any:
    return etree.fromstring(generate_schema([root]).encode())


def _validate_against_schema(tree: Any, root: Element, file_name: str, diagnostics: Diagnostics) -> None:
    """Add XSD violations to `diagnostics`, except on lines that already have a diagnostic."""
    # A validator keeps its last errors, so threads cannot share one.
    has_plugin_types = get_plugins("distribution") or get_plugins("concept")
    schema = etree.XMLSchema(
        _generate_schema_tree(root, get_revision()) if has_plugin_types else _load_schema_tree()
    )
    reported_locations = {diagnostic.location for diagnostic in diagnostics.entries}
    if not schema.validate(tree):
        for error in schema.error_log:
            if (location := SourceLocation(file_name, error.line)) in reported_locations:
                continue
            if "Character content" in error.message:
                diagnostics.add(
                    "this element holds stray text; remove it, or put it in <!-- a comment -->", location
                )
            else:
                diagnostics.add(error.message, location)
