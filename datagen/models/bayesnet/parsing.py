"""Parses BIF and XMLBIF files into variable declarations and table definitions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lxml import etree

from datagen.errors import DatagenError, Diagnostics, SourceLocation, add_location, truncate_text
from datagen.files import decode_utf8

_QUOTED_OR_IGNORED = re.compile(
    r'("[^"\n]*")|/\*.*?\*/|//[^\n]*|(?<![^\s;{])property\s(?![^(;]*\))(?:"[^"]*"|[^;{}"])*;', re.DOTALL
)
_BLOCK_START = re.compile(r"(?<=\})(?=\s*(?:variable\s|probability\s*\())")
_DECLARATION = re.compile(
    r"variable\s+([^{}]+?)\s*\{\s*type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*\{([^{}]+)\}\s*;\s*\}"
)
_DEFINITION = re.compile(r"probability\s*\(([^(){}]+)\)\s*\{([^{}]*)\}")
_ROW = re.compile(r"(?:\(([^)]+)\)|(table|default))([\d\s,.eE+-]+)")

TableRow = tuple[str | tuple[str, ...], Sequence[str]]
"""A key and its numbers. The key is the parents' states, `default`, `table` (BIF) or `rows` (XMLBIF).

A `table` is ordered by the variable's state first, and `rows` by the parents' states first.
"""


@dataclass(frozen=True)
class Declaration:
    name: str
    states: Sequence[str]
    location: SourceLocation


@dataclass(frozen=True)
class Definition:
    name: str
    parents: Sequence[str]
    rows: Sequence[TableRow]
    location: SourceLocation


def locate_variable_errors(name: str, location: SourceLocation) -> AbstractContextManager[None]:
    return add_location(location, f"variable '{truncate_text(name)}': ")


def parse_bif(content: bytes, path: Path, diagnostics: Diagnostics) -> Iterator[Declaration | Definition]:
    blocks = list(_iter_blocks(content, path, diagnostics))
    declarations = [(match, location) for match, location in blocks if match.re is _DECLARATION]
    for match, location in declarations:
        state_list = " ".join(match[3].split())
        states = [
            state.strip() for state in state_list.split("," if "," in state_list else None) if state.strip()
        ]
        if len(states) != int(match[2]):
            message = f"it lists {len(states)} states, not {match[2]}; correct one, or add commas"
            diagnostics.add(f"variable '{truncate_text(match[1])}': {message}", location)
        yield Declaration(match[1], states, location)
    names = {match[1] for match, _ in declarations}
    for match, location in blocks:
        if match.re is _DEFINITION:
            entries = [name.strip() for name in re.split(r"[|,]", match[1])]
            name, *parents = (
                token
                for entry in entries
                for token in ([entry] if entry in names else entry.split() or [entry])
            )
            with diagnostics.collect(), locate_variable_errors(name, location):
                rows = [_parse_row(text) for text in map(str.strip, match[2].split(";")) if text]
                yield Definition(name, parents, rows, location)


def _iter_blocks(
    content: bytes, path: Path, diagnostics: Diagnostics
) -> Iterator[tuple[re.Match[str], SourceLocation]]:
    """Yield each `variable` and `probability` block, without comments, properties or quotes."""
    text = decode_utf8(content, path).removeprefix("\ufeff")
    text = _QUOTED_OR_IGNORED.sub(lambda token: token[1] or " " + "\n" * token[0].count("\n"), text)
    text = re.sub(r'"(\s+)"', r",\1", text).replace('"', " ")
    line = 1
    for block in _BLOCK_START.split(text):
        stripped = block.strip()
        location = SourceLocation(str(path), line + block[: block.find(stripped)].count("\n"))
        line += block.count("\n")
        if match := _DECLARATION.fullmatch(stripped) or _DEFINITION.fullmatch(stripped):
            yield match, location
        elif not re.fullmatch(r"(network\b[^{}]*\{[^{}]*\})?", stripped):
            heading = truncate_text(" ".join(stripped.partition("{")[0].split()))
            diagnostics.add(f"cannot read '{heading}' as BIF; check its keywords, brackets and ;", location)


def _parse_row(text: str) -> TableRow:
    if not (match := _ROW.fullmatch(text)):
        raise DatagenError(
            f"cannot read '{truncate_text(' '.join(text.split()))}'; write a row as (yes, low) .2, .8;"
        )
    return match[2] or tuple(state.strip() for state in match[1].split(",")), match[3].replace(
        ",", " "
    ).split()


def parse_xmlbif(content: bytes, path: Path, diagnostics: Diagnostics) -> Iterator[Declaration | Definition]:
    parser = etree.XMLParser(
        resolve_entities="internal", no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        network = etree.fromstring(content, parser).find("NETWORK")
    except etree.XMLSyntaxError as error:
        raise DatagenError(
            f"not well-formed XML: {error.msg}", SourceLocation(str(path), error.lineno or 1)
        ) from None
    if network is None or network.xpath("VARIABLE[not(NAME)] | DEFINITION[not(FOR)]"):
        raise DatagenError(
            "this is not XMLBIF 0.3: that has a <NETWORK>, a <NAME> in each <VARIABLE>, "
            "and a <FOR> in each <DEFINITION>"
        )
    for element in network.iterfind("VARIABLE"):
        name, location = _get_texts(element, "NAME")[0], SourceLocation(str(path), element.sourceline)
        if (variable_type := element.get("TYPE", "nature")) != "nature":
            diagnostics.add(
                f"variable '{name}' has TYPE=\"{truncate_text(variable_type)}\"; only nature can be sampled",
                location,
            )
        yield Declaration(name, _get_texts(element, "OUTCOME"), location)
    for element in network.iterfind("DEFINITION"):
        rows = [("rows", table.split()) for table in _get_texts(element, "TABLE")]
        location = SourceLocation(str(path), element.sourceline)
        yield Definition(_get_texts(element, "FOR")[0], _get_texts(element, "GIVEN"), rows, location)


def _get_texts(element: Any, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.iterfind(tag)]
