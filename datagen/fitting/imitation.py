"""A `<dataset>` that imitates a table, in a given amount of detail."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from datagen.fitting.conditionals import fit_conditional
from datagen.fitting.constraints import Variable, create_unique_name, find_constraints
from datagen.fitting.copula import Link, compute_normal_scores, fit_links
from datagen.fitting.formulas import find_formulas
from datagen.fitting.joint_columns import find_joint_columns
from datagen.fitting.marginals import (
    Groups,
    Marginal,
    create_attgen,
    create_label_transition,
    fit_distribution,
    fit_marginal,
    prepend_attributes,
)
from datagen.fitting.missingness import fit_missing_elements
from datagen.fitting.subclasses import Partition, find_subclasses
from datagen.fitting.support import EMPTY_SUPPORT, detect_support
from datagen.spec.nodes import Node
from datagen.spec.syntax import quote_name
from datagen.table import Array, Column, Table

_MAX_COPULA_CELLS = 4_000_000
_MIN_COPULA_ROWS = 20
_MAX_COPULAS = 30


@dataclass(frozen=True)
class Detail:
    """The hyperparameters of a fitted spec."""

    significance_level: float = 0.05
    """The significance level at which classes get separate distributions."""
    link_penalty: float = 1.0
    """Scales the significance threshold of copula links. Below 1, weaker dependencies are kept."""
    copula_by_class: bool = False
    label_noise: float = 0.0
    """The fraction of rows whose classes are swapped before fitting, which shrinks class differences."""
    partition: Partition | None = None
    """If set, attributes depend on a hidden subclass instead of the class."""


def get_class_column(table: Table) -> Column | None:
    target = None if table.target is None else table.get_column(table.target)
    return target if target and target.labels is not None else None


class SpecFitter:
    """Fits specs to one table, and caches what does not depend on the `Detail`.

    For example, `SpecFitter(table).fit_spec(Detail(label_noise=0.1))` returns a `<dataset>` element.
    """

    def __init__(self, table: Table, reserved_names: Sequence[str] = ()) -> None:
        """Analyse `table`. No hidden attribute gets one of `reserved_names`."""
        self._row_count = table.row_count
        self._unfiltered_classes = classes = get_class_column(table)
        self.table = table.take(np.flatnonzero(~classes.missing_mask)) if classes else table
        self._classes = get_class_column(self.table)
        self._attributes = [column for column in self.table.columns if column is not self._classes]
        self._formulas = find_formulas(self.table)
        sampled_columns = [column for column in self.table.columns if column.name not in self._formulas]
        self._names = {*reserved_names, *(column.name for column in table.columns)}
        joints = find_joint_columns(replace(self.table, columns=tuple(sampled_columns)), self._names)
        self._joint_columns = [joint.variable.column for joint in joints]
        self._attributes += self._joint_columns
        self._constraints = find_constraints(sampled_columns, table.target, reserved_names, joints)
        self._supports = {
            column.name: detect_support(
                column.values[~column.missing_mask], self._constraints.cuts.get(column.name)
            )
            for column in self._attributes
            if column.labels is None
        }
        self._indicators = self._select_indicators()
        self._conditionals = {
            column.name: self._fit_conditional(column)
            for column in (*self._attributes, *(indicator.column for indicator in self._indicators.values()))
            if column.name in self._constraints.dependencies
        }
        self._missingness = self._fit_missingness()
        # At random, since a file's rows may cycle through the classes.
        self._copula_rows = np.random.default_rng(0).permutation(self.table.row_count)[
            : _MAX_COPULA_CELLS // len(table.columns)
        ]
        self._marginal_cache: dict[Detail, tuple[list[Node], list[Node], Array]] = {}

    def fit_spec(self, detail: Detail) -> Node:
        """Return the `<dataset>`. It has no name, so that its data is not named after the original."""
        key = Detail(
            significance_level=detail.significance_level,
            label_noise=detail.label_noise,
            partition=detail.partition,
        )
        if key not in self._marginal_cache:
            self._marginal_cache[key] = self._fit_marginals(key)
        class_nodes, attribute_nodes, scores = self._marginal_cache[key]
        classes = self._classes
        codes = classes.values[self._copula_rows] if classes else np.zeros(len(self._copula_rows), np.intp)
        groups = _group_for_copulas(codes, len(classes.labels or ()) if classes else 1, detail)
        networks = [fit_links(scores[:, np.isin(codes, group)], detail.link_penalty) for group in groups]
        latent = _name_latent_scores(networks, self._names)
        elements = class_nodes + [
            node.with_attrs(latent=latent.get(index)) for index, node in enumerate(attribute_nodes)
        ]
        for index, name in latent.items():
            children = [_create_latent_attgen(network[index], latent) for network in networks]
            is_by_class = children.count(children[0]) < len(children)
            node = (
                create_label_transition(classes, groups, children) if classes and is_by_class else children[0]
            )
            elements.append(prepend_attributes(node, attname=name, hidden=True))
        return Node("dataset", {}, (*elements, *self._missingness)).with_attrs(
            rows=self._row_count, target=self.table.target
        )

    def _select_indicators(self) -> dict[str, Variable]:
        """Return the missingness indicators that take part in a dependency, by their column's name."""
        dependencies = self._constraints.dependencies
        parent_names = {dependency.parent.name for dependency in dependencies.values()}
        return {
            name: indicator
            for name, indicator in self._constraints.indicators.items()
            if indicator.name in dependencies or {name, indicator.name} & parent_names
        }

    def _fit_conditional(self, column: Column) -> Marginal:
        dependency = self._constraints.dependencies[column.name]
        parent = dependency.parent
        classes = None if parent.name == self.table.target else self._classes
        support = self._supports.get(column.name, EMPTY_SUPPORT)
        return fit_conditional(column, support, dependency, self._indicators.get(parent.name), classes)

    def _fit_missingness(self) -> list[Node]:
        elements = []
        for column in self._attributes:
            if indicator := self._indicators.get(column.name):
                marginal = self._conditionals.get(indicator.name) or fit_marginal(
                    indicator.column, EMPTY_SUPPORT, self._classes
                )
                condition = f"{quote_name(indicator.name)} == 'missing'"
                elements.append(self._name_attgen(marginal.node, indicator.column).with_attrs(hidden=True))
                elements.append(
                    Node("missing", {}).with_attrs(attributes=[column.name], rate=1, where=condition)
                )
            else:
                elements += fit_missing_elements(column, self._classes)
        return elements + (
            fit_missing_elements(self._unfiltered_classes, None) if self._unfiltered_classes else []
        )

    def _fit_marginals(self, detail: Detail) -> tuple[list[Node], list[Node], Array]:
        """Return the attgens of the class and subclass, those of the attributes, and their normal scores."""
        table = _swap_labels(self.table, detail.label_noise) if detail.label_noise else self.table
        parent = classes = get_class_column(table)
        class_nodes = []
        if classes:
            counts = np.bincount(classes.values, minlength=len(classes.labels or ()))
            class_nodes.append(
                self._name_attgen(create_attgen(type="fixedprob", weights=counts, exact=True), classes)
            )
        if classes and detail.partition:
            parent = find_subclasses(table, detail.partition, create_unique_name("subclass", self._names))
            groups = [[code] for code in range(len(counts))]
            children = [
                fit_distribution(parent.values[classes.values == code], parent, EMPTY_SUPPORT)
                for (code,) in groups
            ]
            class_nodes.append(
                self._name_attgen(create_label_transition(classes, groups, children), parent).with_attrs(
                    hidden=True
                )
            )
        rows = self._copula_rows
        attribute_nodes, scores = [], np.zeros((len(self._attributes), len(rows)))
        for index, column in enumerate(self._attributes):
            if column.name in self._formulas:
                attribute_nodes.append(self._name_attgen(self._formulas[column.name], column))
                continue
            support = self._supports.get(column.name, EMPTY_SUPPORT)
            marginal = self._conditionals.get(column.name) or fit_marginal(
                column, support, parent, detail.significance_level
            )
            attribute_nodes.append(self._name_attgen(marginal.node, column))
            scores[index] = compute_normal_scores(
                replace(column, values=column.values[rows]), marginal.strata[rows]
            )
        return class_nodes, attribute_nodes, scores

    def _name_attgen(self, node: Node, column: Column) -> Node:
        if "values" in node.attrs:
            # It lists a subset of the labels, and the column must declare all of them.
            node = create_attgen(node, type="combi")
        decimals = self._supports.get(column.name, EMPTY_SUPPORT).decimals
        return prepend_attributes(
            node,
            attname=column.name,
            type=node.attrs["type"],
            values=column.labels,
            decimals=decimals,
            hidden=column in self._joint_columns or None,
        )


def _swap_labels(table: Table, fraction: float) -> Table:
    target = table.get_column(table.target or "")
    rows = np.random.default_rng(1).permutation(table.row_count)[: round(fraction * table.row_count)]
    codes = target.values.copy()
    codes[rows] = np.roll(codes[rows], 1)
    swapped = replace(target, values=codes)
    return replace(table, columns=tuple(swapped if column is target else column for column in table.columns))


def _group_for_copulas(codes: Array, class_count: int, detail: Detail) -> Groups:
    """Return a group per large class and one for the rest, which takes the smallest large one if needed."""
    sizes = np.bincount(codes, minlength=class_count)
    ranked = np.argsort(-sizes, kind="stable").tolist()
    separate_count = (
        min(int((sizes >= _MIN_COPULA_ROWS).sum()), _MAX_COPULAS) if detail.copula_by_class else 0
    )
    if separate_count and sizes[ranked[separate_count:]].sum() < _MIN_COPULA_ROWS:
        separate_count -= 1
    return sorted([*([code] for code in ranked[:separate_count]), sorted(ranked[separate_count:])])


def _name_latent_scores(networks: list[list[Link]], names: set[str]) -> dict[int, str]:
    """Return the latent score's name for each attribute that takes part in a dependency, by index."""
    prefix = "z"
    while any(re.fullmatch(rf"{prefix}\d+", name) for name in names):
        prefix += "z"
    linked = {
        index
        for network in networks
        for child, link in enumerate(network)
        if link.weights
        for index in (child, *link.weights)
    }
    return {index: f"{prefix}{index + 1}" for index in sorted(linked)}


def _create_latent_attgen(link: Link, names: dict[int, str]) -> Node:
    if not link.weights:
        return create_attgen(type="normal")
    terms = " + ".join(f"{weight} * {names[parent]}" for parent, weight in link.weights.items())
    return create_attgen(type="normal", mean=terms.replace("+ -", "- "), stddev=round(link.noise, 3))
