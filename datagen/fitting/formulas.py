"""Exact linear relations between continuous columns, such as total = net + tax."""

from collections.abc import Iterator

import numpy as np

from datagen.fitting.marginals import create_attgen
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node
from datagen.spec.syntax import quote_name
from datagen.table import Array, Column, Table

_MAX_SAMPLE_ROWS = 1_000
_MAX_TERMS = 6
# A sum of discrete columns, such as one-hot indicators, would take values that the data does not have.
_MIN_DISTINCT_FRACTION = 0.2
_TOLERANCE = 1e-7


def find_formulas(table: Table) -> dict[str, Node]:
    """Return a `formula` attgen, by column name, for each column that is a linear function of others.

    No term is itself a formula or the target. For example, net, tax and total give `net + tax` for total.
    """
    columns = [
        column
        for column in table.columns
        if column.labels is None and not column.missing_mask.any() and np.ptp(column.values) > 0
    ]
    formulas: dict[str, Node] = {}
    term_names: set[str] = set()
    for members, coefficients in find_relations(columns, table.row_count, _MAX_TERMS):
        # The member with the only coefficient of its sign is a sum, so it cannot turn negative.
        sign_counts = [np.count_nonzero(np.sign(coefficients) == sign) for sign in np.sign(coefficients)]
        index = max(range(len(members)), key=lambda i: (members[i].name == table.target, -sign_counts[i], i))
        child, terms = members[index], members[:index] + members[index + 1 :]
        is_continuous = len(np.unique(child.values)) > _MIN_DISTINCT_FRACTION * min(
            table.row_count, _MAX_SAMPLE_ROWS
        )
        if (
            not is_continuous
            or child.name in term_names
            or any(member.name in formulas for member in members)
        ):
            continue
        if expression := _format_expression(
            child, terms, np.delete(coefficients, index) / -coefficients[index]
        ):
            formulas[child.name] = create_attgen(type="formula", expr=expression)
            term_names.update(term.name for term in terms)
    return formulas


def find_relations(
    columns: list[Column], row_count: int, max_terms: int
) -> Iterator[tuple[list[Column], Array]]:
    """Yield columns and coefficients whose weighted sum is constant in a sample of rows."""
    rows = np.random.default_rng(0).permutation(row_count)[:_MAX_SAMPLE_ROWS]
    basis_columns: list[Column] = []
    basis, standardised = np.empty((len(rows), 0)), np.empty((len(rows), 0))
    scales: list[float] = []
    for column in columns:
        centered = column.values[rows] - column.values[rows].mean()
        if not (scale := float(np.abs(centered).max())):
            continue
        residual = centered / scale
        for _ in range(2):  # Gram-Schmidt is numerically stable only when repeated.
            residual = residual - basis @ (residual @ basis)
        if np.abs(residual).max() < _TOLERANCE:
            weights = np.linalg.solve(basis.T @ standardised, basis.T @ centered / scale)
            if len(indices := np.flatnonzero(abs(weights) > _TOLERANCE)) <= max_terms:
                members = [*(basis_columns[index] for index in indices), column]
                yield members, np.append((weights * scale / scales)[indices], -1)
        # With as many columns as rows, every further column would be in the span by chance.
        elif len(basis_columns) < min(len(rows) // 2, 200):
            basis_columns.append(column)
            scales.append(scale)
            basis = np.column_stack([basis, residual / np.linalg.norm(residual)])
            standardised = np.column_stack([standardised, centered / scale])


def _format_expression(child: Column, terms: list[Column], weights: Array) -> str | None:
    """Return the expression for `child` with rounded `weights`, or None unless it holds in all rows."""
    rounded = [float(f"{weight:.10g}") for weight in weights]
    offsets = child.values - np.dot(rounded, [term.values for term in terms])
    tolerance = _TOLERANCE * np.ptp(child.values)
    if np.ptp(offsets) > tolerance:
        return None
    parts = [
        ("" if weight == 1 else f"{format_value(weight)} * ") + quote_name(term.name)
        for weight, term in zip(rounded, terms, strict=True)
    ]
    if abs(offset := np.median(offsets)) > tolerance:
        parts.append(format_value(float(f"{offset:.13g}")))
    return " + ".join(parts)
