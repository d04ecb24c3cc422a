"""Exact dependencies between columns, such as city -> country, and between columns and missingness."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from datagen.fitting.groups import MIN_GROUP_ROWS
from datagen.fitting.support import compute_midpoints
from datagen.table import Array, Column

INDICATOR_LABELS = ("present", "missing")
_SIGNIFICANCE_LEVEL = 0.001
_MAX_CARDINALITY = 3_000
_MAX_THRESHOLDS = 32
_MAX_SCREENING_ROWS = 2_048


@dataclass(frozen=True, eq=False)
class Variable:
    """A column, or the indicator of a column's missing values, with codes into its `distinct` values."""

    column: Column
    is_indicator: bool = False

    @cached_property
    def distinct(self) -> Array:
        return np.unique(self.column.values[~self.column.missing_mask])

    @cached_property
    def codes(self) -> Array:
        codes = np.searchsorted(self.distinct, self.column.values)
        return np.where(self.column.missing_mask, -1, codes).astype(np.int32)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def cardinality(self) -> int:
        return len(self.distinct)


@dataclass(frozen=True, eq=False)
class Dependency:
    """The child has one distribution per branch. `branches` maps each code of `parent` to its branch."""

    parent: Variable
    branches: Array


@dataclass(frozen=True, eq=False)
class JointVariable:
    """A hidden `variable` that determines its `members`. `combinations` has their codes, a row per label."""

    variable: Variable
    members: Sequence[Variable]
    combinations: Array


@dataclass(frozen=True)
class Constraints:
    """An acyclic set of dependencies, in which each variable has at most one parent."""

    dependencies: Mapping[str, Dependency]
    """Keyed by the child's name."""
    indicators: Mapping[str, Variable]
    """Keyed by the name of the column with missing values."""
    cuts: Mapping[str, Array]
    """For numeric columns, the cuts across which no value may be interpolated."""


def find_constraints(
    columns: Sequence[Column],
    target: str | None,
    reserved_names: Sequence[str] = (),
    joints: Sequence[JointVariable] = (),
) -> Constraints:
    """Return the dependencies that hold in all rows of `columns`, where chance does not explain that.

    A nominal `target` stays a root of the graph, and no indicator gets one of `reserved_names`.
    For example, city -> country gives `city` the parent
    `country`, with one branch for the cities of each country.
    """
    names = {*reserved_names, *(column.name for column in columns)}
    indicators = {}
    for column in columns:
        if column.missing_mask.any() and not column.missing_mask.all():
            names.add(name := create_unique_name(f"{column.name}_missing", names))
            indicator = Column(name, column.missing_mask.astype(np.int8), INDICATOR_LABELS)
            indicators[column.name] = Variable(indicator, is_indicator=True)
    variables = [
        variable for variable in (*map(Variable, columns), *indicators.values()) if variable.cardinality > 1
    ]
    graph = _DependencyGraph(indicators, target)
    for joint in joints:
        for member, codes in zip(joint.members, joint.combinations.T, strict=True):
            graph.add_dependency(member, Dependency(joint.variable, codes))
    if len(variables) > 1:
        # A Bonferroni correction over all ordered pairs, in nats.
        min_evidence = math.log(len(variables) ** 2 / _SIGNIFICANCE_LEVEL)
        functions = sorted(_find_functions(variables, min_evidence), key=_rank_function)
        for determinant, dependent, mapping in functions:
            graph.add_function(determinant, dependent, mapping)
        for _, child, dependency in sorted(
            _find_implications(variables, min_evidence), key=lambda implication: -implication[0]
        ):
            graph.add_dependency(child, dependency)
    return Constraints(graph.dependencies, indicators, graph.cuts)


def create_unique_name(name: str, existing_names: set[str]) -> str:
    """Return `name`, with underscores appended until it is not in `existing_names`."""
    while name in existing_names:
        name += "_"
    return name


_Function = tuple[Variable, Variable, Array]
"""The determinant, the dependent, and the dependent's code for each determinant code (-1: never seen)."""


def _rank_function(function: _Function) -> tuple[bool, int, int, bool]:
    """Order by values before indicators, then by the shortest step in a hierarchy, then numeric roots."""
    determinant, dependent, _ = function
    is_nominal = dependent.column.labels is not None
    return dependent.is_indicator, determinant.cardinality, -dependent.cardinality, is_nominal


class _DependencyGraph:
    def __init__(self, indicators: Mapping[str, Variable], target: str | None) -> None:
        self.indicators, self.target = indicators, target
        self.dependencies: dict[str, Dependency] = {}
        self.cuts: dict[str, Array] = {}

    def add_function(self, determinant: Variable, dependent: Variable, mapping: Array) -> None:
        """Enforce determinant -> dependent in either direction, if one is possible without a cycle."""
        forward = dependent, Dependency(determinant, _fill_unseen(mapping))
        # Sampling the coarse variable first keeps both in the copula, and keeps a numeric target's truth.
        reverse = determinant, Dependency(dependent, np.arange(dependent.cardinality))
        is_complete = not dependent.is_indicator and dependent.name not in self.indicators
        for child, dependency in (reverse, forward) if is_complete else (forward, reverse):
            if self.add_dependency(child, dependency):
                self._add_cuts(determinant, forward[1].branches)
                self._add_cuts(dependent, reverse[1].branches)
                self._constrain_missingness(child, dependency.parent)
                return

    def add_dependency(self, child: Variable, dependency: Dependency) -> bool:
        """Add `dependency` and return True, unless `child` has a parent or is an ancestor or the class."""
        is_class = child.name == self.target and child.column.labels is not None
        if (
            is_class
            or child.name in self.dependencies
            or child.name in self._find_ancestors(dependency.parent)
        ):
            return False
        self.dependencies[child.name] = dependency
        self._add_cuts(dependency.parent, dependency.branches)
        return True

    def _find_ancestors(self, variable: Variable) -> set[str]:
        ancestors, stack = set(), [variable]
        while stack:
            if (name := stack.pop().name) not in ancestors:
                ancestors.add(name)
                stack += [self.indicators[name]] if name in self.indicators else []
                stack += [self.dependencies[name].parent] if name in self.dependencies else []
        return ancestors

    def _add_cuts(self, variable: Variable, branches: Array) -> None:
        if variable.column.labels is None:
            cuts = compute_midpoints(variable.distinct)
            is_boundary = np.diff(branches) != 0
            # A dependent that changes this often treats the numbers as codes, so none is interpolated.
            if is_boundary.mean() <= 0.25:
                cuts = cuts[is_boundary]
            self.cuts[variable.name] = np.union1d(cuts, self.cuts.get(variable.name, ()))

    def _constrain_missingness(self, child: Variable, parent: Variable) -> None:
        """Keep `child` missing for the values of `parent` with which it was never observed."""
        if child.name in self.indicators:
            is_observed = np.isin(np.arange(parent.cardinality), parent.codes[child.codes >= 0])
            is_code = parent.cardinality <= len(parent.codes) / 2
            if is_code and (not is_observed.all() or parent.name in self.indicators):
                self.add_dependency(
                    self.indicators[child.name], Dependency(parent, is_observed.astype(np.intp))
                )


def _fill_unseen(mapping: Array) -> Array:
    """Replace each -1 by the previous code, or by the first one."""
    seen_indices = np.flatnonzero(mapping >= 0)
    previous = np.searchsorted(seen_indices, np.arange(len(mapping)), "right") - 1
    return np.asarray(mapping[seen_indices[np.maximum(previous, 0)]])


def _compute_information(codes: Array) -> float:
    """Return the negative log-likelihood of `codes` under their own frequencies, in nats."""
    counts = np.bincount(codes)
    return float(special.xlogy(len(codes), len(codes)) - special.xlogy(counts, counts).sum())


def _find_functions(variables: list[Variable], min_evidence: float) -> Iterator[_Function]:
    row_count = len(variables[0].codes)
    dependents = [
        variable
        for variable in variables
        if variable.cardinality <= min(_MAX_CARDINALITY, row_count / 1.5)
        and _compute_information(variable.codes[variable.codes >= 0]) > min_evidence
    ]
    if not dependents:
        return
    matrix = np.column_stack([variable.codes.astype(np.int16) for variable in dependents])
    cardinalities = np.array([variable.cardinality for variable in dependents])
    row_hashes = np.zeros(row_count, np.int64)
    for variable in variables:
        row_hashes = row_hashes * 1_000_003 + variable.codes
    distinct_row_count = len(np.unique(row_hashes))
    for determinant in variables:
        # In a table of duplicated rows every column is a key, and its functions would reproduce the rows.
        is_key = determinant.cardinality > max(distinct_row_count / 1.5, row_count / MIN_GROUP_ROWS)
        for index in _screen_dependents(determinant, matrix, cardinalities, is_key):
            if (dependent := dependents[index]) is not determinant:
                mapping = _verify_function(determinant, dependent, min_evidence, is_key)
                if mapping is not None:
                    yield determinant, dependent, mapping


def _screen_dependents(determinant: Variable, matrix: Array, cardinalities: Array, is_key: bool) -> Array:
    """Return the indices of the columns of `matrix` that a sample of rows does not rule out as dependents."""
    rows = np.flatnonzero(determinant.codes >= 0)
    rows = rows[np.argsort(determinant.codes[rows], kind="stable")]
    pairs = np.flatnonzero(np.diff(determinant.codes[rows]) == 0)
    pairs = np.random.default_rng(0).permutation(pairs)
    candidates = np.arange(matrix.shape[1])
    if is_key:
        if determinant.column.labels is not None:
            return candidates[:0]
        # Only a step function is possible, and its dependent changes rarely along the sorted rows.
        sample = matrix[rows[:: max(len(rows) // 256, 1)]]
        changes = (sample[1:] != sample[:-1]) & (sample[1:] >= 0) & (sample[:-1] >= 0)
        candidates = candidates[changes.sum(axis=0) <= np.minimum(2 * cardinalities, _MAX_THRESHOLDS)]
    for batch in np.split(pairs[:_MAX_SCREENING_ROWS], [32, 128, 512]):
        first, second = (matrix[np.ix_(rows[batch + offset], candidates)] for offset in (0, 1))
        candidates = candidates[((first == second) | (first < 0) | (second < 0)).all(axis=0)]
    return candidates


def _verify_function(
    determinant: Variable, dependent: Variable, min_evidence: float, is_key: bool
) -> Array | None:
    """Return the mapping of codes, if it holds in all complete rows with more than `min_evidence` nats."""
    is_complete = (determinant.codes >= 0) & (dependent.codes >= 0)
    inputs, outputs = determinant.codes[is_complete], dependent.codes[is_complete]
    mapping = np.full(determinant.cardinality, -1)
    mapping[inputs] = outputs
    if not len(inputs) or (mapping[inputs] != outputs).any():
        return None
    table = mapping[mapping >= 0]
    # The cost of the mapping in nats, as a lookup table or as a step function.
    cost = math.inf if is_key else -np.log(np.bincount(outputs)[table] / len(outputs)).sum()
    threshold_count = np.count_nonzero(np.diff(table))
    if determinant.column.labels is None and threshold_count <= _MAX_THRESHOLDS:
        cost = min(cost, (threshold_count + 1) * math.log(len(table) * dependent.cardinality))
    return mapping if _compute_information(outputs) - cost > min_evidence else None


def _find_implications(
    variables: list[Variable], min_evidence: float
) -> Iterator[tuple[float, Variable, Dependency]]:
    """Yield the evidence, indicator and dependency wherever some values of a variable imply missingness."""
    indicators = [variable for variable in variables if variable.is_indicator]
    if not indicators:
        return
    matrix = np.array([variable.codes for variable in indicators], bool)
    for parent in variables:
        rows = np.flatnonzero(parent.codes >= 0)
        if parent.cardinality > min(_MAX_CARDINALITY, len(rows) / MIN_GROUP_ROWS):
            continue
        counts = np.bincount(parent.codes[rows])
        masks = matrix[:, rows[np.argsort(parent.codes[rows], kind="stable")]]
        is_always_missing = np.logical_and.reduceat(masks, np.cumsum(counts) - counts, axis=1)
        rates = np.maximum(masks.mean(axis=1, keepdims=True), 1 / len(rows))
        evidence = is_always_missing * counts * -np.log(rates)
        is_significant = evidence > min_evidence + math.log(parent.cardinality)
        for index in np.flatnonzero(is_significant.any(axis=1)):
            dependency = Dependency(parent, is_always_missing[index].astype(np.intp))
            yield float(evidence[index].sum()), indicators[index], dependency
