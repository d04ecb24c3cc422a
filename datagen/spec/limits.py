"""Upper limits on the size of a spec."""

from dataclasses import dataclass

from datagen.errors import DatagenError, SourceLocation


@dataclass(frozen=True)
class Limit:
    maximum: int
    unit: str

    def check(self, amount: float, location: SourceLocation | None = None) -> None:
        if amount > self.maximum:
            raise DatagenError(
                f"the limit is {self.maximum:,} {self.unit}; this needs {int(amount):,} or more", location
            )


SPEC_BYTES = Limit(50_000_000, "bytes in a spec, also once expanded")
NESTING = Limit(64, "levels of nested elements")
INCLUDES = Limit(1000, "included files")
ELEMENTS = Limit(500_000, "elements after count and repeat")
COLUMNS = Limit(50_000, "attributes")
ITEMS = Limit(100_000, "items in a list or labels of an attribute")
TABLE_CELLS = Limit(10_000_000, "cells in all probability tables")
EXPRESSION_LENGTH = Limit(200_000, "characters in an expression")
EXPRESSION_DEPTH = Limit(50, "levels in an expression, or in a chain of parameters")
CLASSES = Limit(256, "classes of a concept")
WEIGHTS = Limit(1_000_000, "weights or coordinates in a random concept")
DATASETS = Limit(1_000_000, "datasets in a suite")
ROWS = Limit(10**15, "rows")

ALL = tuple(value for value in list(globals().values()) if isinstance(value, Limit))
