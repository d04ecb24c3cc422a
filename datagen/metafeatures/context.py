"""The table being described, with a cache of the intermediate results that features share."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from datagen.parallel.threads import map_in_threads
from datagen.table import Column, Table

Item = TypeVar("Item")
Result = TypeVar("Result")
CachedFunction = TypeVar("CachedFunction", bound=Callable[..., Any])
_MIN_ROWS_FOR_THREADS = 100_000


class NotApplicableError(Exception):
    """A feature has no value for this data. The message is the reason."""


def require_applicable(condition: object, reason: str) -> None:
    """Raise `NotApplicableError(reason)` unless `condition` is true."""
    if not condition:
        raise NotApplicableError(reason)


@dataclass(frozen=True, eq=False)
class FeatureContext:
    inputs: tuple[Column, ...]
    target: Column | None
    row_count: int
    is_shuffled: bool
    """Whether the rows are in random order already, so that a prefix is an unbiased sample."""
    cache: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def from_table(cls, table: Table, shuffled: bool = False) -> "FeatureContext":
        inputs = tuple(_mask_infinite(column) for column in table.columns if column.name != table.target)
        target = None if table.target is None else _mask_infinite(table.get_column(table.target))
        return cls(inputs, target, table.row_count, shuffled)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.inputs if self.target is None else (*self.inputs, self.target)

    def require_inputs(self) -> tuple[Column, ...]:
        require_applicable(self.inputs, "there are no attributes besides the target")
        require_applicable(self.row_count, "there are no rows")
        return self.inputs

    def require_target(self) -> Column:
        if self.target is None:
            raise NotApplicableError("there is no target")
        require_applicable(not self.target.missing_mask.all(), "no row has a target value")
        return self.target

    def require_classes(self) -> Column:
        target = self.require_target()
        require_applicable(target.labels is not None, "the target is numeric")
        return target

    def require_numeric_target(self) -> Column:
        target = self.require_target()
        require_applicable(target.labels is None, "the target is nominal")
        return target

    def map_columns(self, function: Callable[[Item], Result], columns: Sequence[Item]) -> list[Result]:
        """Apply `function` to each of `columns`, on threads if the table has many rows."""
        jobs = 1 if self.row_count < _MIN_ROWS_FOR_THREADS else None
        return list(map_in_threads(np.errstate(all="ignore")(function), columns, jobs))


def memoize(function: CachedFunction) -> CachedFunction:
    """Cache the result or `NotApplicableError` of `function(context, ...)` in the context."""

    @wraps(function)
    def call_cached(context: FeatureContext, *arguments: Hashable) -> Any:
        key = (function, *arguments)
        if key not in context.cache:
            try:
                context.cache[key] = function(context, *arguments)
            except NotApplicableError as error:
                context.cache[key] = NotApplicableError(str(error))
        if isinstance(result := context.cache[key], NotApplicableError):
            raise NotApplicableError(str(result))
        return result

    return cast(CachedFunction, call_cached)


def _mask_infinite(column: Column) -> Column:
    """Return `column` with its infinite values replaced by NaN."""
    if column.labels is not None:
        return column
    values = column.values.astype(np.float64, copy=False)
    is_infinite = np.isinf(values)
    return replace(column, values=np.where(is_infinite, np.nan, values) if is_infinite.any() else values)
