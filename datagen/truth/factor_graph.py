"""The factor graph of the target's posterior, and the attribute roles that follow from it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

from datagen.attgens.graph import Attribute, collect_ancestors
from datagen.attgens.rows import RowBatch
from datagen.engine.model import DatasetModel
from datagen.table import Array

_MAX_ATOMS = 256

Scope = tuple[str, ...]


@dataclass(frozen=True)
class Factor:
    """One attribute's probability given its parents, as a function of the variables in `scope`."""

    attribute: Attribute
    scope: Scope


@dataclass(frozen=True)
class FactorGraph:
    """The unobserved attributes that affect the target, and the factors that connect them.

    A discrete unobserved attribute is a variable over its atoms. A continuous one is a variable over a grid
    of its uniform number. A deterministic function of unobserved attributes is computed on demand instead.
    """

    target: Attribute
    unobserved: Mapping[str, Attribute]
    atoms: Mapping[str, Array]
    continuous: tuple[str, ...]
    factors: tuple[Factor, ...]
    query_scope: Scope
    """The variables that the target's value, or else its distribution, depends on."""
    uses_moments: bool
    """The target is numeric and has no observed descendant, so its generator's moments suffice."""
    augment_rows: Callable[[RowBatch], RowBatch] = lambda rows: rows
    """Adds the auxiliary values that the factors read but the model does not sample."""

    def get_unobserved_ancestors(self, names: Iterable[str]) -> list[Attribute]:
        """Return the unobserved attributes needed to evaluate `names`, in topological order."""
        visited, unvisited = set(), list(names)
        while unvisited:
            if (name := unvisited.pop()) in self.unobserved and name not in visited:
                visited.add(name)
                unvisited += () if name in self.atoms else self.unobserved[name].parents
        return [attribute for name, attribute in self.unobserved.items() if name in visited]

    @property
    def variables(self) -> list[str]:
        return [*self.atoms, *self.continuous]

    def get_evidence(self, ignored: Collection[str] = ()) -> set[str]:
        """Return the observed attributes that the posterior depends on, skipping the `ignored` factors."""
        attributes = [factor.attribute for factor in self.factors if factor.attribute.name not in ignored] + [
            self.target
        ]
        attributes += self.get_unobserved_ancestors(
            parent for attribute in list(attributes) for parent in attribute.parents
        )
        return {
            name
            for attribute in attributes
            for name in (attribute.name, *attribute.parents)
            if name not in self.unobserved
        }


def build_factor_graph(model: DatasetModel, conditioned_on: Collection[str] = ()) -> FactorGraph:
    """Return the factor graph for the target of `model`.

    The clean values and corruptions of all other written attributes are observed, as are the hidden
    attributes in `conditioned_on`.
    """
    output = model.outputs[-1]
    target, masks = output.noisy, {mask.name for mask in output.masks}
    is_observed = {
        name: name in conditioned_on
        or name in masks
        or not (attribute.is_hidden or attribute.display_name == output.name)
        for name, attribute in model.graph.items()
    }
    attributes = collect_ancestors(
        model.graph, [target.name, *(name for name, observed in is_observed.items() if observed)]
    )
    uses_moments = target.labels is None and not any(
        target.name in attribute.parents for attribute in attributes
    )
    unobserved: dict[str, Attribute] = {}
    atoms: dict[str, Array] = {}
    scopes: dict[str, set[str]] = {}
    factors = []
    for attribute in attributes:
        parent_scope = set[str]().union(*(scopes.get(parent, ()) for parent in attribute.parents))
        is_derived = (
            attribute.generator.is_deterministic
            and attribute.is_hidden
            and not any(name in unobserved for name in attribute.parents)
        )
        if is_observed[attribute.name] or is_derived:
            factors += [Factor(attribute, tuple(sorted(parent_scope)))] if parent_scope else []
            continue
        unobserved[attribute.name] = attribute
        if attribute is target and uses_moments:
            scopes[attribute.name] = parent_scope
        elif (values := _get_discrete_support(attribute)) is not None:
            atoms[attribute.name], scopes[attribute.name] = values, {attribute.name}
            factors.append(Factor(attribute, tuple(sorted(parent_scope | {attribute.name}))))
        else:
            scopes[attribute.name] = (
                parent_scope if attribute.generator.is_deterministic else parent_scope | {attribute.name}
            )
    connected = _find_connected_variables(scopes[target.name], factors)
    return FactorGraph(
        target,
        unobserved,
        {name: values for name, values in atoms.items() if name in connected},
        tuple(name for name in unobserved if name in connected and name not in atoms),
        tuple(factor for factor in factors if factor.scope[0] in connected),
        tuple(sorted(scopes[target.name])),
        uses_moments,
    )


def _get_discrete_support(attribute: Attribute) -> Array | None:
    """Return the attribute's atoms if it is a discrete variable, else None."""
    if attribute.labels is None and attribute.generator.is_deterministic:
        return None
    values = attribute.generator.get_atoms()
    return values if values is not None and (attribute.labels or len(values) <= _MAX_ATOMS) else None


def _find_connected_variables(start: set[str], factors: list[Factor]) -> set[str]:
    """Return the variables that `factors` connect to those in `start`."""
    factors_by_variable: dict[str, list[int]] = {}
    for index, factor in enumerate(factors):
        for name in factor.scope:
            factors_by_variable.setdefault(name, []).append(index)
    connected, unvisited = set(start), list(start)
    scopes = dict(enumerate(factor.scope for factor in factors))
    while unvisited:
        for index in factors_by_variable.get(unvisited.pop(), ()):
            discovered = set(scopes.pop(index, ())) - connected
            connected |= discovered
            unvisited += discovered
    return connected


def find_informative_attributes(
    model: DatasetModel, factor_graph: FactorGraph, uninformative: Collection[str]
) -> set[str]:
    """Return the attributes that the posterior depends on, including the parents of hidden ones."""
    visited, unvisited = set(), list(factor_graph.get_evidence(uninformative))
    while unvisited:
        if (name := unvisited.pop()) not in visited:
            visited.add(name)
            unvisited += model.graph[name].parents if model.graph[name].is_hidden else ()
    return visited


def compute_roles(
    model: DatasetModel, factor_graph: FactorGraph, uninformative: Collection[str]
) -> dict[str, str]:
    """Return each attribute's role: `target`, `relevant`, `redundant` or `irrelevant`.

    The posterior depends on a relevant attribute. A redundant one only shares an ancestor with the target or
    with a relevant attribute.
    """
    relevant = find_informative_attributes(
        model, factor_graph, uninformative
    ) | factor_graph.unobserved.keys() & {
        *factor_graph.variables,
        *_get_unobserved_inputs(factor_graph),
    }

    def get_causes(name: str) -> list[str]:
        attribute = model.graph[name]
        parents = [
            parent
            for parent in attribute.parents
            if name not in uninformative or parent not in factor_graph.unobserved
        ]
        return [*parents, *["\0row"] * attribute.uses_row]

    related = {factor_graph.target.name, *relevant}
    for name in reversed(list(model.graph)):
        related.update(get_causes(name) if name in related else ())
    for name in model.graph:
        related.update([name] if related.intersection(get_causes(name)) else ())
    titles = {model.graph[name].display_name for name in relevant}
    roles = {
        name: "relevant" if name in titles else "redundant" if name in related else "irrelevant"
        for name, attribute in model.graph.items()
        if name == attribute.display_name
    }
    return roles | {factor_graph.target.display_name: "target"}


def _get_unobserved_inputs(factor_graph: FactorGraph) -> list[str]:
    return [
        attribute.name for attribute in factor_graph.get_unobserved_ancestors(factor_graph.target.parents)
    ]
