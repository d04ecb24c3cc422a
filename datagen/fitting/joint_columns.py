"""Dependencies among several discrete columns, such as a one-hot encoding, as one hidden column."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from datagen.fitting.constraints import JointVariable, Variable, create_unique_name
from datagen.fitting.formulas import find_relations
from datagen.fitting.groups import MIN_GROUP_ROWS
from datagen.table import Array, Column, Table

_MAX_CARDINALITY = 30
_MAX_INDICATOR_COUNT = 1_000
_MAX_COMBINATIONS = 200
_MAX_ROWS = 20_000
# Under independence, a cell that expects this many rows is empty with probability e**-20.
_MIN_EXPECTED_ROWS = 20
_MIN_EXPECTED_FRACTION = 0.02


def find_joint_columns(table: Table, reserved_names: Collection[str]) -> list[JointVariable]:
    """Return a nominal column of the observed combinations for each group of constrained discrete inputs.

    Inputs are linked by an exact linear relation, or by a pair of values that is absent beyond chance.
    """
    variables = [
        variable
        for variable in map(Variable, table.columns)
        if variable.name != table.target
        and 1 < variable.cardinality <= _MAX_CARDINALITY
        and not variable.column.missing_mask.any()
    ]
    if len(variables) < 2 or sum(variable.cardinality for variable in variables) > _MAX_INDICATOR_COUNT:
        return []
    relations = list(_iter_linear_relations(variables, table.row_count))
    names, grouped_indices = set(reserved_names), set[int]()
    columns: list[JointVariable] = []
    # If the exclusions join too many columns, the linear relations among them are still kept.
    for edges in (relations + _find_exclusions(variables), relations):
        for indices in _find_components(edges, len(variables)):
            members = [variables[index] for index in indices]
            codes = np.column_stack([member.codes for member in members])
            combinations, joint_codes = np.unique(codes, axis=0, return_inverse=True)
            # With few rows per combination, the spec would list the rows.
            max_count = min(_MAX_COMBINATIONS, table.row_count / MIN_GROUP_ROWS)
            has_key = len(combinations) == max(member.cardinality for member in members)
            if len(combinations) <= max_count and not has_key and grouped_indices.isdisjoint(indices):
                grouped_indices.update(indices)
                names.add(name := create_unique_name(f"joint{len(columns) + 1}", names))
                labels = tuple(f"c{code + 1}" for code in range(len(combinations)))
                joint = Variable(Column(name, joint_codes.astype(np.int16), labels))
                columns.append(JointVariable(joint, members, combinations))
    return columns


def _iter_linear_relations(variables: list[Variable], row_count: int) -> Iterator[tuple[int, int]]:
    index_by_name = {variable.name: index for index, variable in enumerate(variables)}
    # A column with two labels, such as true and false, is an indicator too.
    columns = [
        Column(variable.name, variable.column.values.astype(np.float64))
        for variable in variables
        if variable.column.labels is None or variable.cardinality == 2
    ]
    for members, _ in find_relations(columns, row_count, _MAX_COMBINATIONS):
        yield from ((index_by_name[members[0].name], index_by_name[member.name]) for member in members[1:])


def _find_exclusions(variables: list[Variable]) -> list[tuple[int, int]]:
    """Return the pairs of indices of `variables` whose contingency table has a structural zero."""
    owners = np.repeat(np.arange(len(variables)), [variable.cardinality for variable in variables])
    rows = np.random.default_rng(0).permutation(len(variables[0].codes))[:_MAX_ROWS]
    indicators = np.hstack(
        [np.eye(variable.cardinality, dtype=np.float32)[variable.codes[rows]] for variable in variables]
    )
    counts = indicators.T @ indicators
    expected_counts = np.outer(counts.diagonal(), counts.diagonal()) / len(rows)
    threshold = max(_MIN_EXPECTED_ROWS, _MIN_EXPECTED_FRACTION * len(rows))
    first, second = np.nonzero((counts == 0) & (expected_counts >= threshold))
    return list(zip(owners[first].tolist(), owners[second].tolist(), strict=True))


def _find_components(edges: list[tuple[int, int]], node_count: int) -> list[Array]:
    first, second = np.array(edges, np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(edges)), (first, second)), shape=(node_count, node_count))
    _, components = connected_components(graph, directed=False)
    return [np.flatnonzero(components == index) for index in np.flatnonzero(np.bincount(components) > 1)]
