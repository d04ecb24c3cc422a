"""One dataset of a suite, before it is compiled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from datagen.engine.dataset import CompiledDataset
from datagen.goals.loading import load_document
from datagen.spec.literals import parse_scalar
from datagen.spec.nodes import Node, to_xml
from datagen.spec.reader import Document
from datagen.streams import StreamKey


@dataclass(frozen=True)
class DatasetTemplate:
    """A `<dataset>` element of a suite, with its templates not yet substituted."""

    name: str
    node: Node = field(repr=False)
    settings: Mapping[str, str] = field(default_factory=dict)
    """The parameters specific to this template: from `<repeat>`, or overrides of its own."""
    key: StreamKey = ()
    """The template's contribution to the seeds of its datasets."""

    @cached_property
    def reads_files(self) -> bool:
        return any("file" in node.attrs for node in self.node.walk())


@dataclass(frozen=True)
class CellPlan:
    """An uncompiled dataset of a suite, cheap to create and to pickle.

    Cells with the same `seed` are paired: they differ only in their factors.
    """

    name: str
    template: DatasetTemplate = field(repr=False)
    settings: Mapping[str, str]
    """The suite's parameters, as text."""
    point: int
    """The design point's number, from 1."""
    replicate: int
    seed: int
    suite_seed: int | None = None
    """None in a `list` design, where each dataset has its own seed."""

    @property
    def params(self) -> dict[str, int | float | str]:
        """The suite's parameters, with numeric values parsed."""
        return {name: parse_scalar(text) for name, text in self.settings.items()}

    def create_document(self) -> Document:
        """Return the template as a standalone spec with this cell's name, seed and parameters."""
        template = self.template.node
        settings = {**self.template.settings, **self.settings}
        params = [
            Node("param", {"name": name, "value": text.replace("${", "$${")}, (), template.location)
            for name, text in settings.items()
        ]
        other_children = [
            child
            for child in template.children
            if child.tag != "param" or child.attrs.get("name") not in settings
        ]
        attrs = {"name": "", **template.attrs} | {"name": self.name, "seed": str(self.seed)}
        root = Node(template.tag, attrs, (*params, *other_children), template.location)
        # The manifest keeps this text, so `verify` can detect shards of different suite seeds.
        seed_comment = "" if self.suite_seed is None else f"<!-- The suite's seed is {self.suite_seed}. -->\n"
        return Document(root, to_xml(root, keep_templates=True) + seed_comment, self.name)

    def load(self) -> CompiledDataset:
        """Compile the cell, solving its goals if it has any."""
        return load_document(self.create_document())
