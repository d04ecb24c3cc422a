"""The `<copula>` element, and the attgens that it expands to."""

from collections.abc import Iterator, Sequence

import numpy as np

from datagen.attgens.element import ATTGEN, ATTNAME, LATENT
from datagen.errors import DatagenError
from datagen.models.copula.calibration import (
    calibrate_latent_correlation,
    create_equicorrelation,
    create_infeasibility_error,
)
from datagen.models.copula.ties import compute_member_ties
from datagen.spec import values
from datagen.spec.declarations import Element, Field
from datagen.spec.limits import Limit
from datagen.spec.literals import NUMBER, format_value
from datagen.spec.nodes import Node
from datagen.spec.syntax import quote_name
from datagen.table import Array

MEMBER_LIMIT = Limit(1000, "attributes in a copula")
_CORRELATION = values.Domain(lambda x: abs(x) <= 1, "from -1 to 1")
_DECIMALS = 6
_REUSE_WINDOW = 32


def _parse_correlations(text: str) -> float | Array:
    if ";" not in text and not all(map(NUMBER.fullmatch, text.split()[1:] or [""])):
        return _CORRELATION(text)
    matrix = values.parse_matrix(text)
    if matrix.shape[0] != matrix.shape[1]:
        raise DatagenError('give one number, or a square matrix with ; between its rows: "1 .6; .6 1"')
    _CORRELATION.validate(matrix.flat[abs(matrix).argmax()].round(9))
    if (abs(matrix.diagonal() - 1) > 1e-9).any():
        raise DatagenError("an attribute's correlation with itself is 1; set every diagonal entry to 1")
    for row, column in np.argwhere(abs(matrix - matrix.T) > 1e-9)[:1]:
        raise DatagenError(
            f"row {row + 1} has {format_value(matrix[row, column])} in column {column + 1}, "
            f"but row {column + 1} has {format_value(matrix[column, row])} in column {row + 1}; "
            "make the matrix symmetric"
        )
    return matrix.clip(-1, 1)


SPEARMAN = Field(
    "spearman",
    _parse_correlations,
    "The rank correlation of the data, ties included: one number for all pairs, or a matrix (`1 .6; .6 1`).",
    required=True,
)
COPULA = Element(
    "copula",
    f"Correlates up to {MEMBER_LIMIT.maximum:,} attgens and keeps their distributions. Nominal ones count as "
    "ordered by their `values`. A member cannot depend on other attributes or on `row`.",
    (SPEARMAN,),
    lambda: (ATTGEN,),
)


def expand_copula(node: Node, seed: int) -> list[Node]:
    """Return the hidden normals of the copula, followed by its members with their `latent` scores."""
    members, spearman = node.children, SPEARMAN.read(node)
    MEMBER_LIMIT.check(len(members), node.location)
    for member in members:
        if LATENT.name in member.attrs:
            raise LATENT.create_error(member, "the <copula> sets this; remove it, or move the attgen out")
    if not isinstance(spearman, np.ndarray):
        spearman = create_equicorrelation(spearman, len(members))
    if len(spearman) != len(members):
        raise SPEARMAN.create_error(
            node, f"this has {len(spearman)} rows for {len(members)} attributes; give a row for each"
        )
    marginals, names = compute_member_ties(members), [ATTNAME.read(member) for member in members]
    with SPEARMAN.locate_errors(node):
        if (latent := calibrate_latent_correlation(marginals, spearman)) is None:
            raise create_infeasibility_error(marginals, names, spearman)
    auxiliaries = [
        node.derive_node("attgen", attname=f"_z_{name}", type="normal", hidden=True) for name in names
    ]
    coupled_members = []
    for member, ties, (score, partial_sums) in zip(
        members, marginals, _iter_score_expressions(node, names, latent), strict=True
    ):
        auxiliaries += partial_sums
        coupled_members.append(member if ties.is_constant else member.with_attrs(latent=score))
    return auxiliaries + coupled_members


def _compute_loadings(latent: Array) -> Array:
    """Return the rounded Cholesky factor of `latent`. Unlike LAPACK's, it allows correlations of ±1."""
    factor = np.zeros_like(latent)
    for index in range(len(latent)):
        residual = latent[index:, index] - (factor[index:, :index] * factor[index, :index]).sum(axis=1)
        if residual[0] > 1e-9:
            factor[index:, index] = residual / np.sqrt(residual[0])
    return factor.round(_DECIMALS)


def _iter_score_expressions(
    node: Node, names: Sequence[str], latent: Array
) -> Iterator[tuple[str, list[Node]]]:
    """Yield each member's standard normal score expression, and the auxiliary attgens that it needs.

    Members with equal loadings on all earlier members share a partial sum. It is named and reused, so an
    equicorrelated copula needs only a few terms per member. A common factor would be as compact, but the
    values would change discontinuously when a small parameter change required the general form.
    """
    loadings = _compute_loadings(latent)
    normals = [quote_name(f"_z_{name}") for name in names]
    sources = [
        next(
            (
                earlier
                for earlier in range(index - 1, max(index - _REUSE_WINDOW, 2), -1)
                if np.array_equal(row[:earlier], loadings[earlier, :earlier]) and row[:earlier].any()
            ),
            0,
        )
        for index, row in enumerate(loadings)
    ]
    reused = set(sources) - {0}

    def format_sum(index: int, start: int, stop: int) -> str:
        indexed_loadings = enumerate(loadings[index, start:stop].tolist(), start)
        prefix = [quote_name(f"_sum_{names[start]}")] if start else []
        signed_terms = [
            f"{'-' if loading < 0 else '+'} {format_value(abs(loading))} * {normals[column]}"
            for column, loading in indexed_loadings
            if loading
        ]
        return " ".join(prefix + signed_terms).removeprefix("+ ")

    for index, source in enumerate(sources):
        if index in reused:
            attrs = {"attname": f"_sum_{names[index]}", "type": "formula", "hidden": True}
            yield (
                format_sum(index, index, index + 1),
                [node.derive_node("attgen", **attrs, expr=format_sum(index, source, index))],
            )
        else:
            yield format_sum(index, source, index + 1), []
