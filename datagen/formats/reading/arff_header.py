"""ARFF's tokens and attribute declarations."""

import re
from collections import Counter
from dataclasses import dataclass, field

from datagen.errors import DatagenError, add_location, format_suggestion, truncate_text
from datagen.formats.reading.source import DataFile, decode_text

# These patterns are valid in both Python's and Polars' regex syntax.
QUOTED_TOKEN = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
BARE_TOKEN = r"""[^\x00-\x20,{}%'"][^\x00-\x20,{}%]*"""
_TOKEN = re.compile(rf"""{QUOTED_TOKEN}|{BARE_TOKEN}|%.*|[{{}}'"]""".encode())
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_CONTROL_CHARACTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_KINDS = {"numeric": "numeric", "real": "numeric", "integer": "numeric", "string": "string", "date": "date"}


@dataclass(frozen=True)
class ArffAttribute:
    name: str
    kind: str
    codes: dict[str, int] = field(default_factory=dict)
    """The code of each label. For a string attribute, labels are added as rows are read."""
    date_format: str = "yyyy-MM-dd'T'HH:mm:ss"


def unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return _ESCAPE.sub(_unescape, token[1:-1]) if "\\" in token else token[1:-1]


def _unescape(match: re.Match[str]) -> str:
    escaped = match[1]
    return chr(int(escaped, 8)) if escaped[0] in "01234567" else _CONTROL_CHARACTERS.get(escaped, escaped)


def _split_declarations(header: bytes, source: DataFile) -> list[tuple[int, list[str]]]:
    """Return each declaration's line number and tokens. Comments may be in any encoding."""
    declarations: list[tuple[int, list[str]]] = []
    for line_number, line in enumerate(header.split(b"\n"), 1):
        tokens = [
            decode_text(token, source, line_number) for token in _TOKEN.findall(line) if token[:1] != b"%"
        ]
        if tokens and tokens[0][0] != "@" and declarations:
            declarations[-1][1].extend(tokens)  # A declaration may run over several lines.
        elif tokens:
            declarations.append((line_number, tokens))
    return declarations


def parse_roles(header: bytes, source: DataFile) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """Return the names in KEEL's `@inputs` (None if absent) and `@outputs`."""
    declared_names = {attribute.name for attribute in parse_header(header, source)}
    roles: dict[str, tuple[str, ...]] = {}
    for line_number, (keyword, *tokens) in _split_declarations(header, source):
        role = keyword.lower().removesuffix("s")
        if role not in ("@input", "@output"):
            continue
        for name in map(unquote, tokens):
            if name not in declared_names:
                raise DatagenError(
                    f"{keyword} names '{truncate_text(name)}', which is not a declared attribute; "
                    + format_suggestion(name, sorted(declared_names)),
                    source.get_location(line_number),
                )
            roles[role] = (*roles.get(role, ()), name)
    return roles.get("@input"), roles.get("@output", ())


def parse_header(header: bytes, source: DataFile) -> list[ArffAttribute]:
    """Return the attributes declared in the text before `@data`."""
    attributes: dict[str, ArffAttribute] = {}
    for line_number, (keyword, *tokens) in _split_declarations(header, source):
        with add_location(source.get_location(line_number)):
            if keyword.lower() == "@attribute":
                attribute = _parse_attribute(tokens)
                if attributes.setdefault(attribute.name, attribute) is not attribute:
                    raise DatagenError(f"two attributes are named '{attribute.name}'; rename one")
            elif keyword.lower() not in ("@relation", "@inputs", "@input", "@outputs", "@output"):
                raise DatagenError(f"expected @relation, @attribute or @data, not '{truncate_text(keyword)}'")
    if not attributes:
        raise DatagenError("this file declares no @attribute", source.get_location())
    return list(attributes.values())


def _parse_attribute(tokens: list[str]) -> ArffAttribute:
    if "'" in tokens or '"' in tokens:
        raise DatagenError("a quote in this declaration is never closed")
    if len(tokens) < 2:
        raise DatagenError("an @attribute needs a name and a type")
    name, kind, arguments = unquote(tokens[0]), tokens[1].lower().partition("[")[0], tokens[2:]
    if kind == "relational":
        raise DatagenError(f"'{name}' is a relational attribute, which is not supported; flatten it first")
    if kind != "{" and kind not in _KINDS:
        hint = "quote a name that holds spaces" if arguments else format_suggestion(kind, _KINDS)
        raise DatagenError(f"attribute '{name}' has the unknown type '{truncate_text(tokens[1])}'; {hint}")
    if "{" in arguments:
        raise DatagenError(f"'{name}' has an attribute weight, which is not supported; remove it")
    if kind == "date" and arguments:
        return ArffAttribute(name, "date", date_format=" ".join(map(unquote, arguments)))
    if kind != "{":
        return ArffAttribute(name, _KINDS[kind])
    if "}" not in arguments or arguments.index("}") != len(arguments) - 1:
        raise DatagenError(f"the labels of '{name}' must end with }}")
    labels = [unquote(token) for token in arguments[:-1]]
    for label, count in Counter(labels).items():
        if count > 1:
            raise DatagenError(
                f"attribute '{name}' lists the label '{label}' twice; list it once, and quote labels "
                "that hold spaces"
            )
    return ArffAttribute(name, "nominal", {label: code for code, label in enumerate(labels)})
