"""The insertion of another spec's elements for `<include>`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from datagen.spec import limits
from datagen.spec.declarations import CONDITION, INCLUDE_FILE, PARAM, PARAM_NAME
from datagen.spec.nodes import Node


@dataclass
class IncludeStack:
    """The files that are being read, outermost first, and the totals over all files read so far."""

    paths: list[Path]
    file_count: int = field(default=0, init=False)
    byte_count: int = field(default=0, init=False)

    def push(self, include: Node) -> Path:
        """Return the path that `include` names; raise if it is missing, in a cycle or beyond a limit."""
        if "${" in (path_text := INCLUDE_FILE.read(include)):
            raise INCLUDE_FILE.create_error(
                include,
                'files are included before parameters are known; write one <include if="..."> for each',
            )
        if not (path := include.resolve_path(path_text)).is_file():
            raise INCLUDE_FILE.create_error(
                include, f"there is no file {path.absolute()}; paths are relative to the spec"
            )
        if (resolved_path := path.resolve()) in self.paths:
            cycle = [*self.paths[self.paths.index(resolved_path) :], resolved_path]
            names = " -> ".join(cycle_path.name for cycle_path in cycle)
            raise INCLUDE_FILE.create_error(
                include, f"specs include each other in a cycle: {names}; remove one"
            )
        self.file_count += 1
        self.byte_count += path.stat().st_size
        limits.INCLUDES.check(self.file_count, include.location)
        limits.SPEC_BYTES.check(self.byte_count, include.location)
        self.paths.append(resolved_path)
        return path


def select_included_nodes(include: Node, included_root: Node, overridden_names: Sequence[str]) -> list[Node]:
    """Return the nodes that replace `include`. The including element declares `overridden_names` itself."""
    nodes = [
        node
        for node in included_root.children
        if node.tag != PARAM.tag or node.attrs.get(PARAM_NAME.name) not in overridden_names
    ]
    if (condition := include.attrs.get(CONDITION.name)) is None:
        return nodes
    return [include.derive_node("repeat", nodes, count=1, **{CONDITION.name: condition})]
