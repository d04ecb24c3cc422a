"""Declarations of XML elements and attributes: the source of validation, the XSD and the reference."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

from datagen.errors import DatagenError, Diagnostics, add_location, format_suggestion, truncate_text
from datagen.plugins import PLUGIN_HINT, Registry, get_revision
from datagen.spec import limits, values
from datagen.spec.nodes import Node

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Field(Generic[T]):
    """The declaration of an XML attribute."""

    name: str
    parse: Callable[[str], T]
    doc: str
    default: str | None = None
    required: bool = False

    def read(self, node: Node) -> T:
        """Return the parsed value on `node`, or the default; raise `DatagenError` if there is neither."""
        text = node.attrs.get(self.name, self.default)
        if text is None:
            raise node.create_error(
                f'{format_element(node)} needs {self.name}="..."; {self.doc[0].lower()}{self.doc[1:]}'
            )
        try:
            return self.parse(text)
        except DatagenError:
            with self.locate_errors(node):
                raise

    def read_optional(self, node: Node) -> T | None:
        """Return the parsed value on `node`, or the default, or None if there is neither."""
        return self.read(node) if self.name in node.attrs or self.default is not None else None

    def format_attribute(self, node: Node) -> str:
        """Return `name="value"` for an error message."""
        return f'{self.name}="{truncate_text(node.attrs.get(self.name, self.default or ""))}"'

    def create_error(self, node: Node, message: str) -> DatagenError:
        return node.create_error(f"{self.format_attribute(node)}: {message}")

    def locate_errors(self, node: Node) -> Any:
        """Return a context manager that attributes errors without a location to this XML attribute."""
        return add_location(node.location, f"{self.format_attribute(node)}: ")


@dataclass(frozen=True, eq=False)
class ElementType:
    """One value of an element's `type`, with the XML attributes and child tags specific to it."""

    name: str
    doc: str
    fields: tuple[Field[Any], ...]
    example: str
    child_tags: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Element:
    """The declaration of an XML element."""

    tag: str
    doc: str
    fields: tuple[Field[Any], ...] = ()
    children: Callable[[], tuple["Element", ...]] = tuple
    """A function, so that an element can be its own child."""
    types: Mapping[str, ElementType] = field(default_factory=dict)
    default_attname: Callable[[int], str] | None = None
    """For an element that defines a column: maps its 1-based index to its default name."""

    @property
    def type_field(self) -> Field[str]:
        return _create_type_field(self, get_revision())

    @property
    def children_by_tag(self) -> dict[str, "Element"]:
        """The declarations of the permitted child elements, with `<param>`, `<repeat>` and `<include>`."""
        return _collect_children(self, get_revision())

    @cached_property
    def is_conditional(self) -> bool:
        """Whether `if` is `CONDITION`. A concept's rules and nodes have their own, over attributes."""
        return CONDITION.name not in self.get_fields(None)

    def get_fields(self, element_type: ElementType | None) -> dict[str, Field[Any]]:
        """Return the XML attributes of `element_type`, or of all types if it is None."""
        type_fields = [
            field
            for candidate in ([element_type] if element_type else self.types.values())
            for field in candidate.fields
        ]
        return {
            field.name: field
            for field in (*([self.type_field] if self.types else []), *self.fields, *type_fields)
        }

    def validate(self, node: Node, diagnostics: Diagnostics, skip_templates: bool = False) -> None:
        """Add the errors of `node` to `diagnostics`; `skip_templates` skips values that contain `${`."""
        element_type = self.types.get(node.attrs.get("type", ""))
        fields = self.get_fields(element_type)
        for name, text in node.attrs.items():
            if name not in fields and name != CONDITION.name:
                hint = format_suggestion(name, fields) if fields else "remove it"
                diagnostics.add(
                    f'{format_element(node)} does not take {name}="{truncate_text(text)}"; {hint}',
                    node.location,
                )
        if self.types and not element_type:
            fields = {field.name: field for field in (self.type_field, *self.fields)}
        for name, declaration in fields.items():
            value_text = node.attrs.get(name)
            if declaration.required if value_text is None else not (skip_templates and "${" in value_text):
                with diagnostics.collect():
                    declaration.read(node)
        for child in node.children if element_type else ():
            if element_type and child.tag not in (*element_type.child_tags, "param", "repeat"):
                hint = (
                    f"it holds <{'>, <'.join(element_type.child_tags)}>"
                    if element_type.child_tags
                    else "close it with />"
                )
                diagnostics.add(f"{format_element(node)} cannot hold <{child.tag}>; {hint}", child.location)


@dataclass(frozen=True)
class _TypeChoice(values.Choice):
    """The parser of a `type` that a plugin may define."""

    registry: Registry[Any]

    def __call__(self, text: str) -> str:
        if text not in self.registry:
            raise DatagenError(f"this is not known; {format_suggestion(text, self.registry)}; {PLUGIN_HINT}")
        return text


@lru_cache(maxsize=1024)
def _create_type_field(element: Element, plugin_revision: int) -> Field[str]:
    names = tuple(element.types)
    parse = _TypeChoice(names, element.types) if isinstance(element.types, Registry) else values.Choice(names)
    return Field("type", parse, f"The type: one of {', '.join(names)}.", required=True)


@lru_cache(maxsize=1024)
def _collect_children(element: Element, plugin_revision: int) -> dict[str, Element]:
    by_tag = {child.tag: child for child in element.children()}
    if by_tag:
        by_tag.setdefault(PARAM.tag, PARAM)
        by_tag["repeat"] = element if element.tag == "repeat" else _create_repeat_element(element)
        by_tag[INCLUDE.tag] = INCLUDE
    return by_tag


def format_element(node: Node) -> str:
    """Return the start tag of `node`, with only its `type`, for an error message."""
    return (
        f'<{node.tag} type="{truncate_text(node.attrs["type"])}">'
        if "type" in node.attrs
        else f"<{node.tag}>"
    )


def _parse_parameter_name(text: str) -> str:
    if not text.isidentifier():
        raise DatagenError("use letters, digits and _, and start with a letter")
    return text


CONDITION = Field("if", str, "Keeps the element only where this expression over parameters holds.")
PARAM_NAME = Field("name", _parse_parameter_name, "The name that `${...}` and `--set` use.", required=True)
PARAM_VALUE = Field("value", str, "A number, a string or a list.", required=True)
PARAM = Element(
    "param",
    "A parameter, for `${...}` in any XML attribute. `--set` overrides one that is directly in the root.",
    (PARAM_NAME, PARAM_VALUE),
)
INCLUDE_FILE = Field("file", str, "The other spec. It cannot use `${...}`.", required=True)
INCLUDE = Element(
    "include",
    "Inserts the elements in another spec's root. A `<param>` beside the `<include>` replaces the included "
    "one of that name. Of the root's XML attributes, only `target` is inherited.",
    (INCLUDE_FILE,),
)
REPEAT_COUNT = Field(
    "count",
    values.create_integer_parser(0, limits.ELEMENTS),
    "The number of copies; 0 omits the content.",
    required=True,
)
REPEAT_AS = Field("as", _parse_parameter_name, "The parameter that holds the copy's number, from 1.")


def _create_repeat_element(parent: Element) -> Element:
    doc = "Copies the elements inside it. A `<param>` inside is drawn once per copy."
    return Element("repeat", doc, (REPEAT_COUNT, REPEAT_AS), parent.children)
