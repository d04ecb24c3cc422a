"""Expansion of a suite to a `list` suite of explicit datasets, which builds the same files."""

from functools import partial

from datagen.errors import DatagenError
from datagen.parallel.processes import map_in_processes
from datagen.parallel.threads import get_core_count
from datagen.spec import limits
from datagen.spec.nodes import Node, to_xml
from datagen.suites.cells import CellPlan
from datagen.suites.failures import CellFailure, combine_failures, create_crash_failure, run_catching_errors
from datagen.suites.plan import SuitePlan


def expand_suite(suite: SuitePlan) -> str:
    """Return the XML text of the expanded `suite`. Cells are compiled in a process pool."""
    has_templates = len(suite.templates) > 1 and suite.method != "list"
    nodes_by_name: dict[str, Node] = {}
    failures, byte_count = [], 0
    expand = partial(run_catching_errors, partial(_expand_cell, has_templates))
    for result in map_in_processes(expand, suite, len(suite), get_core_count(), create_crash_failure):
        if isinstance(result, CellFailure):
            failures.append(result)
        else:
            nodes_by_name[result.attrs["name"]] = result
            byte_count += len(to_xml(result))
            limits.SPEC_BYTES.check(byte_count, result.location)
    if failures:
        raise combine_failures(
            DatagenError, failures, f"{len(failures):,} of {len(suite):,} datasets are invalid"
        )
    datasets = [nodes_by_name[cell.name] for cell in suite]
    return to_xml(Node("suite", {"name": suite.name, "design": "list"}, tuple(datasets)))


def _expand_cell(has_templates: bool, cell: CellPlan) -> Node:
    """Return the explicit `<dataset>` of `cell`, with its parameters kept for the suite's index."""
    expanded_root = cell.load().expanded_root
    template = {"template": cell.template.name} if has_templates else {}
    settings = {**template, **cell.settings, "replicate": str(cell.replicate)}
    declared_names = {node.attrs["name"] for node in expanded_root.find_children("param")}
    params = [
        expanded_root.derive_node("param", name=name, value=text)
        for name, text in settings.items()
        if name not in declared_names
    ]
    return expanded_root.with_children([*params, *expanded_root.children])
