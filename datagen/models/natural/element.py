"""The declaration and expansion of `<natural>`."""

from collections.abc import Mapping

from datagen.attgens.nominal import CARDINALITY, VALUES
from datagen.errors import format_suggestion
from datagen.models.concepts.element import CLASSES, CONCEPT, TASK
from datagen.models.concepts.outcomes import BALANCE
from datagen.models.natural.columns import ColumnBuilder
from datagen.models.natural.settings import ATTRIBUTES, FIELDS, draw_settings
from datagen.models.source import SOURCE, get_source_column
from datagen.spec import limits
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.streams import RandomStream

PREFIX = Field("prefix", str, "The columns are named by it and a number from 1.", "x")
PARENT = Field("parent", str.strip, "A nominal attribute, such as the class, that the columns depend on.")

NATURAL = Element(
    "natural",
    "Columns that resemble real ones: nominal, skewed, bounded, zero-inflated, derived or constant; rounded, "
    "correlated and clustered. Each setting that is not given is drawn as among real datasets.",
    (*FIELDS, PREFIX, PARENT),
)


def expand_natural(node: Node, seed: int, columns: Mapping[str, Node]) -> list[Node]:
    """Return the `<attgen>`s of `node`. `columns` are the dataset's other attributes, by name."""
    if ATTRIBUTES.read_optional(node) == 0:
        return []
    prefix, parent = PREFIX.read(node), PARENT.read_optional(node)
    if f"{prefix}1" in columns:
        raise PREFIX.create_error(node, f"there already is an attribute '{prefix}1'; choose another prefix")
    class_count = 1 if parent is None else _count_parent_labels(node, parent, columns)
    stream = RandomStream("natural", seed, prefix)
    settings = draw_settings(node, class_count, stream)
    limits.TABLE_CELLS.check(80 * class_count * settings.mode_count, node.location)
    return ColumnBuilder(node, settings, prefix, parent, class_count, stream).build_attgens()


def _count_parent_labels(node: Node, name: str, columns: Mapping[str, Node]) -> int:
    if (parent := columns.get(name)) is None:
        raise PARENT.create_error(node, f"there is no such attribute; {format_suggestion(name, columns)}")
    if parent.tag == SOURCE.tag and (source_labels := get_source_column(parent, columns).labels):
        return len(source_labels)
    if labels := VALUES.read_optional(parent):
        return len(labels)
    if cardinality := CARDINALITY.read_optional(parent):
        return cardinality
    if parent.tag == CONCEPT.tag and TASK.read(parent) == "classification":
        balance = BALANCE.read_optional(parent)
        return CLASSES.read_optional(parent) or (2 if balance is None else len(balance))
    raise PARENT.create_error(node, f"it must be nominal; list its labels in values=\"...\" on '{name}'")
