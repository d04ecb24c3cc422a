"""The `<source>` element: columns that come from the rows of a data file.

It expands to one hidden attribute, the index of a row in the file, and to one column for each of the file's,
which is a function of that index.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from datagen.attgens.context import CompileContext
from datagen.attgens.element import ATTNAME, HIDDEN
from datagen.attgens.generator import AttributeGenerator, DeterministicGenerator
from datagen.attgens.graph import Graph
from datagen.attgens.rows import SHUFFLED, RowBatch
from datagen.errors import DatagenError, SourceLocation
from datagen.models.concepts.element import CONCEPT
from datagen.spec import values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node
from datagen.spec.operations import Numbers
from datagen.table import Array, Column, Table

if TYPE_CHECKING:
    from datagen.formats.reading import ReadOptions

ROW_INDEX = "_source_row"
"""The name of the hidden attribute. The population that the file's rows come from is unknown."""

FILE = Field("file", str, "An ARFF, CSV or Parquet file.")
TARGET = Field(
    "target", str, "The file's target. Default: that of its [learning problem](learning-problem.md)."
)
AS = Field("as", ATTNAME.parse, "Renames the file's target, so that one spec fits any file.")
TASK = Field("task", values.Choice(("classification", "regression")), "As `--task`.")
NOMINAL = Field("nominal", values.parse_labels, "Columns to read as labels.")
IGNORE = Field("ignore", values.parse_labels, "Columns to leave out.")
KEEP = Field("keep", values.parse_labels, "Columns to keep, although they look like identifiers.")
DECIMAL = Field("decimal", values.Choice((".", ",")), "The decimal mark of a CSV file.")
ENCODING = Field("encoding", str, "The text encoding, if it is not UTF-8.")
HEADER = Field("header", values.parse_boolean, "Whether the first row of a CSV file holds names.")
SHA256 = Field("sha256", str.strip, "The file's hash. A file with another is refused.")
COLUMN = Field("column", str, "In an expanded spec: the one column of the file that this element is.")
_EXPLICIT_FIELDS = (
    COLUMN,
    Field(ATTNAME.name, ATTNAME.parse, "In an expanded spec: the attribute's name."),
    Field(HIDDEN.name, HIDDEN.parse, "In an expanded spec: the attribute is not written."),
)

SOURCE = Element(
    "source",
    "The columns of a data file. Each sample takes its rows in a random order, without replacement; `rows` "
    "defaults to all of them. If the dataset has another target, such as a concept, the file's is hidden.",
    (FILE, TARGET, AS, TASK, NOMINAL, IGNORE, KEEP, DECIMAL, ENCODING, HEADER, SHA256, *_EXPLICIT_FIELDS),
)


@dataclass(frozen=True, eq=False)
class RowIndexGenerator(AttributeGenerator):
    """A uniform index into `table`: without replacement in a sample, and with replacement in a pilot."""

    table: Table
    location: SourceLocation
    is_integer = True

    def check_row_count(self, row_count: int) -> None:
        """Raise `DatagenError` if the file has fewer than `row_count` rows."""
        if row_count > self.table.row_count:
            raise DatagenError(
                f"rows={row_count} exceeds the {self.table.row_count:,} rows of the source, which are drawn "
                "without replacement; request fewer, or leave rows out",
                self.location,
            )

    def draw(self, rows: RowBatch) -> Array:
        if rows.sample_size is None:
            return super().draw(rows)
        self.check_row_count(rows.sample_size)
        return rows[(*SHUFFLED, self.table.row_count)].astype(np.float64)

    def quantile(self, u: Array, rows: RowBatch) -> Array:
        return np.asarray(np.minimum(np.floor(u * self.table.row_count), self.table.row_count - 1))

    def cdf(self, x: Array, rows: RowBatch) -> Array:
        return np.asarray(np.clip((np.floor(x) + 1) / self.table.row_count, 0, 1))

    def log_probability(self, x: Array, rows: RowBatch, log_width: float = 0.0) -> Array:
        return np.full(rows.size, -np.log(self.table.row_count))

    def compute_moments(self, rows: RowBatch) -> tuple[Numbers, Numbers]:
        return (self.table.row_count - 1) / 2, (self.table.row_count**2 - 1) / 12


def get_row_index(graph: Graph) -> RowIndexGenerator | None:
    """Return the generator of the source's row index, or None if `graph` has no source."""
    generator = graph[ROW_INDEX].generator if ROW_INDEX in graph else None
    return generator if isinstance(generator, RowIndexGenerator) else None


def has_source(expanded: str) -> bool:
    """Return whether the explicit spec `expanded` takes its rows from a file, so that samples overlap."""
    return f"<{SOURCE.tag} " in expanded


def expand_source(root: Node) -> Node:
    """Return the `<dataset>` `root` with an explicit source, and its defaults for `rows` and `target`."""
    sources = [node for node in root.find_children(SOURCE.tag) if COLUMN.name not in node.attrs]
    if len(sources) > 1:
        raise sources[1].create_error("a dataset takes one <source>; join the files, or use a suite")
    if not sources or ATTNAME.name in (node := sources[0]).attrs:
        return root
    other_columns = {
        child.attrs[ATTNAME.name]: child for child in root.children if ATTNAME.name in child.attrs
    }
    concept_names = [
        name for name, child in other_columns.items() if child.tag == CONCEPT.tag and not HIDDEN.read(child)
    ]
    target = root.attrs.get("target", concept_names[-1] if concept_names else None)
    index_node = node.with_attrs(**{AS.name: None})
    if not {TARGET.name, AS.name} & node.attrs.keys() and target is not None and target not in other_columns:
        index_node = index_node.with_attrs(target=target if _has_column(node, target) else None)
    table, sha256 = _load_source(index_node)
    path = node.resolve_path(FILE.read(node)).resolve()
    nodes = [index_node.with_attrs(attname=ROW_INDEX, hidden=True, file=str(path), sha256=sha256)]
    for column in table.columns:
        name, is_replaced = column.name, False
        if name == table.target:
            name = AS.read_optional(node) or name
            target = name if target is None else target
            if name == target and name in other_columns:
                continue
            is_replaced = name != target
        nodes.append(
            node.derive_node(SOURCE.tag, attname=name, column=column.name, hidden=is_replaced or None)
        )
    children = (new_child for child in root.children for new_child in (nodes if child is node else [child]))
    return root.with_children(children).with_attrs(
        target=target, rows=root.attrs.get("rows", table.row_count)
    )


def get_source_column(node: Node, columns: Mapping[str, Node]) -> Column:
    """Return the file's column for the explicit `node`. `columns` are the dataset's attributes, by name."""
    if ROW_INDEX not in columns:
        raise node.create_error('column="..." is only valid in an expanded spec; write <source file="..."/>')
    with COLUMN.locate_errors(node):
        return _load_source(columns[ROW_INDEX])[0].get_column(COLUMN.read(node))


def compile_source(
    node: Node, context: CompileContext, columns: Mapping[str, Node]
) -> tuple[AttributeGenerator, AttributeGenerator | None]:
    """Return the generator of the explicit `node`, and that of its mask if the file has missing cells.

    A missing cell stays missing in the output. Other attributes see the column's median, or its mode.
    """
    if node.attrs[ATTNAME.name] == ROW_INDEX:
        return RowIndexGenerator(_load_source(node)[0], node.location), None
    if ROW_INDEX in columns:
        context.add_parents([ROW_INDEX])
    column = get_source_column(node, columns)
    is_missing, labels = column.missing_mask, None if column.labels is None else column.labels or ("none",)
    if not is_missing.any():
        return _create_lookup(column.values, labels, column.is_integer), None
    observed, imputed = np.sort(column.values[~is_missing]), column.values.copy()
    if labels is None:
        imputed[is_missing] = observed[len(observed) // 2] if len(observed) else 0
    else:
        imputed[is_missing] = np.bincount(observed, minlength=1).argmax()
    mask = _create_lookup(is_missing.astype(np.int8), ("present", "missing"), False)
    return _create_lookup(imputed, labels, column.is_integer), mask


def _create_lookup(cells: Array, labels: tuple[str, ...] | None, is_integer: bool) -> DeterministicGenerator:
    return DeterministicGenerator(
        lambda rows: cells.take(rows[ROW_INDEX].astype(np.intp)), labels, is_integer
    )


def _has_column(node: Node, name: str) -> bool:
    from datagen.formats.reading import load_table

    with FILE.locate_errors(node):
        table = load_table(_get_existing_path(node), _read_options(node))
    return any(column.name == name for column in table.columns)


def _get_existing_path(node: Node) -> Path:
    if not (path := node.resolve_path(FILE.read(node))).is_file():
        raise FILE.create_error(node, f"there is no file {path.absolute()}; paths are relative to the spec")
    return path


def _read_options(node: Node) -> "ReadOptions":
    # Imported on demand: the readers would slow start-up.
    from datagen.formats.reading import ReadOptions

    fields: tuple[Field[Any], ...] = (TARGET, TASK, NOMINAL, IGNORE, KEEP, DECIMAL, ENCODING, HEADER)
    return ReadOptions(**{field.name: field.read(node) for field in fields if field.name in node.attrs})


def _load_source(node: Node) -> tuple[Table, str]:
    """Return the learning problem in the file of `node`, and the file's SHA-256 hash."""
    path = _get_existing_path(node).resolve()
    try:
        status = path.stat()
        table, sha256 = _read_file(path, (status.st_ctime_ns, status.st_size), _read_options(node))
    except DatagenError as error:
        raise FILE.create_error(node, str(error)) from error
    if SHA256.read_optional(node) not in (None, sha256):
        raise SHA256.create_error(
            node, f"{path} has changed; restore it, or build from the original spec again"
        )
    if not table.row_count:
        raise FILE.create_error(node, "this file has no rows; name another")
    return table, sha256


@lru_cache(maxsize=2)
def _read_file(path: Path, file_version: tuple[int, int], options: "ReadOptions") -> tuple[Table, str]:
    from datagen.formats.reading import load_problem

    table = load_problem(path, options).table
    with path.open("rb") as file:
        return table, hashlib.file_digest(file, "sha256").hexdigest()
