"""The CSV writer (RFC 4180). Labels are written exactly as declared."""

import re

from datagen.errors import DatagenError, truncate_text
from datagen.formats.writing.text import TextWriter
from datagen.spec.literals import UNSIGNED_NUMBER
from datagen.table import Column, Table

_NEEDS_QUOTES = re.compile(r'[,"\r\n]|\A\s|\s\Z|\A\Z')
_FORMULA = re.compile(rf"\s*(?:[=@]|[+-](?!{UNSIGNED_NUMBER}%?\s*\Z)).*\w", re.DOTALL)


def is_formula(text: str) -> bool:
    """Return whether a spreadsheet would evaluate `text` as a formula."""
    return bool(_FORMULA.match(text))


def escape_formula(text: str) -> str:
    """Return `text` with a leading quote if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if is_formula(text) else text


class CsvWriter(TextWriter):
    def __init__(self, schema: Table, row_count: int, gzip: bool = False) -> None:
        # Most readers skip a blank line, which would lose the row.
        is_single_column = len(schema.columns) == 1 and "" not in (schema.columns[0].labels or ())
        self.missing_token = '""' if is_single_column else ""
        super().__init__(schema, row_count, gzip)

    def format_header(self, schema: Table) -> str:
        return ",".join(_quote_cell(column.name) for column in schema.columns) + "\n"

    def format_labels(self, column: Column) -> list[str]:
        return [_quote_cell(label) for label in column.labels or ()]


def _quote_cell(text: str) -> str:
    if is_formula(text):
        raise DatagenError(
            f"a spreadsheet would run {truncate_text(text)!r} as a formula, so it cannot be written as CSV; "
            "rename it, or write ARFF or Parquet"
        )
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
