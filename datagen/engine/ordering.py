"""Compilation of columns in topological order, with cycle detection."""

from collections import deque
from collections.abc import Callable, Mapping

from datagen.attgens.context import UnresolvedDependency
from datagen.errors import Diagnostics
from datagen.spec.nodes import Node


def compile_topologically(
    columns: Mapping[str, Node], compile_column: Callable[[Node], None], diagnostics: Diagnostics
) -> None:
    """Call `compile_column` on each of `columns`, retrying it once its dependencies are compiled.

    A column that raises `UnresolvedDependency` without names is deferred until no other is ready.
    A column that depends on an invalid one is skipped without a diagnostic.
    """
    ready = deque(columns)
    blocked: dict[str, set[str]] = {}
    dependents: dict[str, list[str]] = {}
    deferred: deque[str] = deque()
    while ready or deferred:
        name = (ready or deferred).popleft()
        try:
            with diagnostics.collect(columns[name].location):
                compile_column(columns[name])
                for dependent in dependents.pop(name, ()):
                    blocked[dependent].remove(name)
                    if not blocked[dependent]:
                        del blocked[dependent]
                        ready.append(dependent)
        except UnresolvedDependency as dependency:
            if not dependency.names:
                deferred.append(name)
                continue
            blocked[name] = set(dependency.names)
            for parent in blocked[name]:
                dependents.setdefault(parent, []).append(name)
    _report_cycles(blocked, columns, diagnostics)


def _report_cycles(
    blocked: Mapping[str, set[str]], columns: Mapping[str, Node], diagnostics: Diagnostics
) -> None:
    visited: set[str] = set()
    for name in blocked:
        path: list[str] = []
        while name in blocked and name not in visited:
            visited.add(name)
            path.append(name)
            name = min(blocked[name], key=lambda parent: (parent not in blocked, parent))
        if name in path:
            cycle = [*path[path.index(name) :], name]
            displayed_names = cycle if len(cycle) < 30 else [*cycle[:20], "...", name]
            message = (
                f"attributes depend on each other in a cycle: {' -> '.join(displayed_names)}; "
                "remove one of these links"
            )
            diagnostics.add(message, columns[name].location)
