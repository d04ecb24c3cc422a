"""Serialises a network as BIF or XMLBIF."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, product

from lxml import etree

from datagen.models.bayesnet.variable import Variable
from datagen.spec.literals import format_value

# The identifiers that both pgmpy and pyAgrum accept. pyAgrum rejects quotes and non-integer numeric states.
_IDENTIFIER = re.compile(r"(?:[A-Za-z_]|\d+[A-DF-Za-df-z_])[\w.%-]*", re.ASCII)
_INTEGER = re.compile(r"-?\d+", re.ASCII)
_KEYWORDS = ("network", "variable", "probability", "property", "type", "discrete", "table", "default")
_SYMBOL_NAMES = str.maketrans({"<": "lt_", ">": "gt_", "=": "eq_", "+": "_plus"})


def create_bif_identifiers(texts: Sequence[str], are_states: bool) -> dict[str, str]:
    """Return a distinct BIF identifier for each of `texts`: the text itself where it is valid."""

    def is_identifier(text: str) -> bool:
        return (
            bool(_IDENTIFIER.fullmatch(text) or (are_states and _INTEGER.fullmatch(text)))
            and text not in _KEYWORDS
        )

    # pgmpy compares variable names case-insensitively.
    fold_case = str if are_states else str.lower
    valid_texts = {fold_case(text): text for text in reversed(texts) if is_identifier(text)}
    identifiers, used = {}, set(valid_texts)
    for text in texts:
        identifiers[text] = text
        if valid_texts.get(fold_case(text)) != text:
            stem = re.sub(r"[^\w.-]", "_", text.translate(_SYMBOL_NAMES), flags=re.ASCII)
            stem = stem if _IDENTIFIER.fullmatch(stem) and stem not in _KEYWORDS else f"_{stem}"
            candidates = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
            identifiers[text] = next(
                identifier for identifier in candidates if fold_case(identifier) not in used
            )
            used.add(fold_case(identifiers[text]))
    return identifiers


def format_bif(title: str, variables: Sequence[Variable]) -> tuple[str, list[str]]:
    """Return the BIF text, and a message for each name or state that was renamed."""
    names = create_bif_identifiers([variable.name for variable in variables], are_states=False)
    states = {
        variable.name: create_bif_identifiers(variable.states, are_states=True) for variable in variables
    }

    def iter_lines() -> Iterator[str]:
        # pgmpy parses either keyword, anywhere in the title, as the start of a block.
        escaped_title = re.sub("variable|probability", lambda match: match[0].title(), title)
        yield f"network {create_bif_identifiers([escaped_title], are_states=False)[escaped_title]} {{\n}}"
        for name, identifiers in states.items():
            state_list = ", ".join(identifiers.values())
            yield f"variable {names[name]} {{\n  type discrete [ {len(identifiers)} ] {{ {state_list} }};\n}}"
        for variable in variables:
            parent_list = ", ".join(names[parent] for parent in variable.parents)
            yield f"probability ( {names[variable.name]}{' | ' if parent_list else ''}{parent_list} ) {{"
            combinations = product(*(states[parent].values() for parent in variable.parents))
            for combination, row in zip(combinations, variable.table.tolist(), strict=True):
                row_key = f"({', '.join(combination)})" if combination else "table"
                yield f"  {row_key} {', '.join(map(repr, row))};"
            yield "}"

    renamed = [
        f"attribute {name!r} is written as {identifier}"
        for name, identifier in names.items()
        if name != identifier
    ]
    renamed += [
        f"label {state!r} of {name!r} is written as {identifier}"
        for name, identifiers in states.items()
        for state, identifier in identifiers.items()
        if state != identifier
    ]
    return "\n".join(iter_lines()) + "\n", renamed


def format_xmlbif(title: str, variables: Sequence[Variable]) -> str:
    def add_elements(parent: object, tag: str, *texts: str) -> None:
        for text in texts:
            etree.SubElement(parent, tag).text = text

    root = etree.Element("BIF", VERSION="0.3")
    network = etree.SubElement(root, "NETWORK")
    add_elements(network, "NAME", title)
    for variable in variables:
        declaration = etree.SubElement(network, "VARIABLE", TYPE="nature")
        add_elements(declaration, "NAME", variable.name)
        add_elements(declaration, "OUTCOME", *variable.states)
    for variable in variables:
        definition = etree.SubElement(network, "DEFINITION")
        add_elements(definition, "FOR", variable.name)
        add_elements(definition, "GIVEN", *variable.parents)
        add_elements(definition, "TABLE", " ".join(map(format_value, variable.table.ravel().tolist())))
    return str(etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True).decode())
