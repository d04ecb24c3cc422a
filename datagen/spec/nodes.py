"""A spec's XML elements as immutable values with source locations."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from datagen.errors import DatagenError, SourceLocation
from datagen.spec.literals import format_value

_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
)


@dataclass(frozen=True)
class Node:
    """An XML element.

    Parameters
    ----------
    tag
        The element's name.
    attrs
        Its XML attributes, as strings.
    children
        Its child elements.
    location
        The file and line for error messages. Equality ignores it.

    Examples
    --------
    >>> Node("attgen", {"type": "normal", "mean": "3"}).attrs["mean"]
    '3'
    """

    tag: str
    attrs: Mapping[str, str]
    children: tuple["Node", ...] = ()
    location: SourceLocation = field(default=SourceLocation("<text>"), compare=False)

    def create_error(self, message: str) -> DatagenError:
        return DatagenError(message, self.location)

    def find_children(self, *tags: str) -> tuple["Node", ...]:
        return tuple(child for child in self.children if child.tag in tags)

    def walk(self) -> Iterator["Node"]:
        """Yield this node and its descendants, in document order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def resolve_path(self, path_text: str) -> Path:
        """Return `path_text` resolved against the directory of this node's spec file."""
        return Path(self.location.file).parent / path_text

    def with_attrs(self, **attrs: object) -> "Node":
        """Return a copy with `attrs` set; a value of None removes the XML attribute."""
        merged = {**self.attrs, **attrs}
        return replace(
            self, attrs={name: format_value(value) for name, value in merged.items() if value is not None}
        )

    def with_children(self, children: Iterable["Node"]) -> "Node":
        return replace(self, children=tuple(children))

    def derive_node(self, tag: str, children: Iterable["Node"] = (), /, **attrs: object) -> "Node":
        """Return a new element with this node's location, so that its errors point to the source."""
        return Node(tag, {}, tuple(children), self.location).with_attrs(**attrs)


def to_xml(node: Node, keep_templates: bool = False) -> str:
    """Return `node` as XML text. `${` is escaped unless `keep_templates` is true."""
    return "".join(_iter_xml_lines(node, "", keep_templates))


def _iter_xml_lines(node: Node, indent: str, keep_templates: bool) -> Iterator[str]:
    attrs = "".join(f' {name}="{text.translate(_ESCAPES)}"' for name, text in node.attrs.items())
    start_tag = f"{indent}<{node.tag}{attrs if keep_templates else attrs.replace('${', '$${')}"
    if not node.children:
        yield f"{start_tag}/>\n"
        return
    yield f"{start_tag}>\n"
    for child in node.children:
        yield from _iter_xml_lines(child, indent + "  ", keep_templates)
    yield f"{indent}</{node.tag}>\n"
