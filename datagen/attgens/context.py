"""The compile context of a generator: name resolution, dependencies and inherited settings."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.rows import ROW, RowBatch, RowValue, create_empty_rows
from datagen.errors import DatagenError, Diagnostics, format_suggestion, truncate_text
from datagen.spec.declarations import ElementType, Field
from datagen.spec.expressions import collect_arithmetic_names, evaluate, substitute_names
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node
from datagen.spec.operations import CONSTANTS, NominalValues, Value, to_boolean, to_number
from datagen.spec.syntax import ExpressionTree, Name
from datagen.spec.values import FINITE, Domain
from datagen.table import Array

T = TypeVar("T")
U = TypeVar("U")
Labels = tuple[str, ...]


class UnresolvedDependency(Exception):
    """An element refers to the attributes `names`, which are not compiled yet."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(names)


@dataclass
class SymbolTable:
    """A dataset's attributes: all their names, and the labels of those compiled so far."""

    hidden_by_name: Mapping[str, bool] = field(default_factory=dict)
    """In column order."""
    target: str | None = None
    params: Iterable[str] = ()
    labels: dict[str, Labels | None] = field(default_factory=dict)
    _hints: dict[str, str] = field(default_factory=dict)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.hidden_by_name)}

    def get_index(self, name: str) -> int:
        return self._indices[name]

    def match_pattern(self, pattern: str, excluded: str | None = None) -> list[str]:
        """Return the names that match `pattern`. A wildcard skips the target and `excluded`."""
        if pattern in self.hidden_by_name:
            return [pattern]
        if not re.search(r"[*?]", pattern):
            raise self.create_unknown_name_error(pattern)
        is_match = re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match
        names = [
            name
            for name in filter(is_match, self.hidden_by_name)
            # Auxiliary attributes added by an expansion must not match the user's patterns.
            if name not in (self.target, excluded)
            and not (self.hidden_by_name[name] and name[0] == "_" != pattern[0])
        ]
        if not names:
            raise DatagenError(
                f"no attribute matches '{truncate_text(pattern)}'; a pattern never matches the target"
            )
        return names

    def create_unknown_name_error(self, name: str) -> DatagenError:
        if name.lower() in ("nan", "inf", "infinity"):
            return DatagenError(f"{name} is not allowed; give a finite number, or leave the value out")
        # With a large count, one typo causes thousands of errors, and each suggestion searches all the names.
        if name not in self._hints and len(self._hints) < 50:
            is_parameter = name in self.params
            self._hints[name] = (
                f"for the parameter, write ${{{name}}}"
                if is_parameter
                else format_suggestion(name, self.hidden_by_name)
            )
        hint = self._hints.get(name, "check its spelling")
        return DatagenError(f"there is no attribute '{truncate_text(name)}'; {hint}")


@dataclass
class Dependencies:
    """The dependencies of one column, collected while it is compiled."""

    parents: dict[str, None] = field(default_factory=dict)
    uses_row: bool = False
    has_expressions: bool = False

    def merge(self, other: "Dependencies") -> None:
        self.parents |= other.parents
        self.uses_row |= other.uses_row
        self.has_expressions |= other.has_expressions


@dataclass(frozen=True, eq=False)
class BoundExpression:
    """An expression whose names are resolved to attributes."""

    tree: ExpressionTree
    labels: Mapping[str, Labels | None]
    is_variable: bool
    locate_errors: Callable[[], AbstractContextManager[None]] = nullcontext
    is_arithmetic: bool = False
    """It is numeric for certain, so it needs no type check."""

    def __call__(self, rows: RowBatch) -> Value:
        try:
            return evaluate(self.tree, partial(self._lookup, rows))
        except DatagenError:  # A plugin function can fail on any row.
            with self.locate_errors():
                raise

    def _lookup(self, rows: RowBatch, name: str) -> Value:
        if name not in self.labels:
            return rows[ROW]
        labels = self.labels[name]
        return rows[name] if labels is None else NominalValues(rows[name], labels, name)


@dataclass(frozen=True)
class CompileContext:
    """The symbols, dependencies and inherited settings for compiling one element."""

    symbols: SymbolTable = field(default_factory=SymbolTable)
    column: str | None = None
    dependencies: Dependencies = field(default_factory=Dependencies)
    labels: Labels | None = None
    """The labels of the enclosing attgen."""
    decimals: int | None = None
    lower_bounds: tuple[RowValue, ...] = ()
    upper_bounds: tuple[RowValue, ...] = ()
    depth: int = 0

    def add_parents(self, names: Iterable[str]) -> dict[str, Labels | None]:
        """Record `names` as parents of the column, and return their labels."""
        parents = dict.fromkeys(names)
        if unresolved := [name for name in parents if name not in self.symbols.labels]:
            raise UnresolvedDependency(unresolved)
        self.dependencies.parents |= parents
        return {name: self.symbols.labels[name] for name in parents}

    def resolve_attributes(self, node: Node, source: Field[Labels]) -> list[str]:
        """Return the attribute names that the name patterns in the field `source` match."""
        patterns = source.read(node)
        with source.locate_errors(node):
            return list(
                dict.fromkeys(
                    name for pattern in patterns for name in self.symbols.match_pattern(pattern, self.column)
                )
            )

    def bind_expression(
        self, node: Node, source: Field[Any], tree: ExpressionTree | None = None
    ) -> BoundExpression:
        """Bind the expression in `source`, or `tree`, and type-check it on an empty batch."""
        tree = source.read(node) if tree is None else tree
        referenced: list[str] = []
        if collect_arithmetic_names(tree, referenced) and self._are_numeric_attributes(referenced):
            self.dependencies.has_expressions = True
            locate_errors = partial(source.locate_errors, node)
            return BoundExpression(
                tree, self.add_parents(referenced), True, locate_errors, is_arithmetic=True
            )
        referenced.clear()

        def resolve_name(name: str) -> ExpressionTree:
            if name in self.symbols.hidden_by_name or name == "row":
                referenced.append(name)
                return Name(name)
            if name in CONSTANTS:
                return CONSTANTS[name]
            raise self.symbols.create_unknown_name_error(name)

        with source.locate_errors(node):
            tree = substitute_names(
                tree, resolve_name, lambda pattern: self.symbols.match_pattern(pattern, self.column)
            )
            labels = self.add_parents(name for name in referenced if name in self.symbols.hidden_by_name)
            expression = BoundExpression(tree, labels, bool(referenced), partial(source.locate_errors, node))
            expression(create_empty_rows())
        self.dependencies.uses_row |= "row" in referenced and "row" not in labels
        self.dependencies.has_expressions |= expression.is_variable
        return expression

    def _are_numeric_attributes(self, names: list[str]) -> bool:
        """Return whether there are `names`, and each is an attribute not known to be nominal."""
        symbols = self.symbols
        return bool(names) and all(
            name in symbols.hidden_by_name and symbols.labels.get(name) is None for name in names
        )

    def compile_number(
        self, node: Node, source: Field[Any], domain: Domain = FINITE, tree: ExpressionTree | None = None
    ) -> RowValue:
        """Return the number in `source`, validated against `domain`: now if constant, else per row."""
        tree = source.read(node) if tree is None else tree
        if isinstance(tree, float) and domain.contains(tree):
            return tree
        expression = self.bind_expression(node, source, tree)
        if not expression.is_arithmetic:
            with source.locate_errors(node):
                empty_result = to_number(expression(create_empty_rows()))
                if not expression.is_variable:
                    return domain.validate(float(empty_result))

        def evaluate_rows(rows: RowBatch) -> Array:
            values: Array = to_number(expression(rows))
            if np.ndim(values) == 0:
                values = np.full(rows.size, values)
            rows.require(
                domain.contains(values),
                lambda i: (
                    f"{source.format_attribute(node)} is {format_value(values[i])}, "
                    f"but must be {domain.description}; keep it in range with max(), min() or where()"
                ),
                node.location,
            )
            return values

        return evaluate_rows

    def compile_condition(self, node: Node, source: Field[ExpressionTree]) -> Callable[[RowBatch], Array]:
        """Return a function that evaluates the condition in `source` to a boolean mask."""
        expression = self.bind_expression(node, source)
        with source.locate_errors(node):
            to_boolean(expression(create_empty_rows()))
        undefined_message = (
            f"{source.format_attribute(node)} is undefined; guard its log, sqrt or division with 'and'"
        )

        def compute_mask(rows: RowBatch) -> Array:
            mask = to_boolean(expression(rows))
            if mask.dtype != np.bool_:
                rows.require(~np.isnan(mask), lambda _: undefined_message, node.location)
                mask = mask != 0
            return np.asarray(mask) if mask.ndim else np.full(rows.size, mask)

        return compute_mask

    def fork(self) -> "CompileContext":
        """Return a copy whose dependencies are recorded separately from the column's."""
        return replace(self, dependencies=Dependencies())


def compile_all(steps: Iterable[Callable[[], T]]) -> list[T]:
    """Return the result of each of `steps`, or raise all their errors together."""
    results, diagnostics, unresolved = [], Diagnostics(), list[str]()
    for step in steps:
        try:
            results.append(step())
        except UnresolvedDependency as dependency:
            unresolved += dependency.names
        except DatagenError as error:
            diagnostics.entries |= dict.fromkeys(error.diagnostics)
    diagnostics.raise_if_any()
    if unresolved:
        raise UnresolvedDependency(unresolved)
    return results


def compile_both(first: Callable[[], T], second: Callable[[], U]) -> tuple[T, U]:
    steps: list[Callable[[], Any]] = [first, second]
    first_result, second_result = compile_all(steps)
    return first_result, second_result


@dataclass(frozen=True, eq=False, kw_only=True)
class AttgenType(ElementType):
    compile: Callable[[Node, CompileContext], AttributeGenerator]
