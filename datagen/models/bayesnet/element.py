"""The `<bayesnet>` element."""

from datagen.attgens.context import CompileContext, SymbolTable
from datagen.attgens.element import ATTNAME
from datagen.models.bayesnet.random_network import RANDOM_FIELDS, generate_network
from datagen.spec import values
from datagen.spec.declarations import Element, Field
from datagen.spec.nodes import Node

FILE = Field("file", str, "Instead of a random network: a BIF or XMLBIF file, with its own names and states.")
HIDDEN = Field("hidden", values.parse_name_patterns, "The nodes that are not written: names and patterns.")

BAYESNET = Element(
    "bayesnet",
    "A Bayesian network: from a `file`, or a random one with `attributes` nodes. "
    "A random network's column order and scales are independent of its graph.",
    (FILE, *RANDOM_FIELDS, HIDDEN),
)


def expand_bayesnet(node: Node, seed: int) -> list[Node]:
    """Return an `<attgen>` for each node of the network that `node` declares."""
    attgens = _expand_network_file(node) if FILE.name in node.attrs else generate_network(node, seed)
    if HIDDEN.name not in node.attrs:
        return attgens
    symbol_table = SymbolTable({ATTNAME.read(attgen): False for attgen in attgens})
    hidden = set(CompileContext(symbol_table).resolve_attributes(node, HIDDEN))
    return [
        attgen.with_attrs(hidden=True) if ATTNAME.read(attgen) in hidden else attgen for attgen in attgens
    ]


def _expand_network_file(node: Node) -> list[Node]:
    # Imported on demand: compiling the parser's regular expressions would slow start-up.
    from datagen.models.bayesnet.reading import read_network

    for field in RANDOM_FIELDS:
        if field.name in node.attrs:
            raise field.create_error(
                node, "this is only valid for a random network; remove it, or remove file"
            )
    with FILE.locate_errors(node):
        return [variable.to_attgen(node) for variable in read_network(node.resolve_path(FILE.read(node)))]
