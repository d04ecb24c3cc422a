"""The ARFF writer, with the quoting that Weka and liac-arff parse identically."""

import re

from datagen.errors import DatagenError, truncate_text
from datagen.formats.writing.text import TextWriter
from datagen.table import Column, Table

_UNQUOTED_TOKEN = re.compile(r"[A-Za-z0-9_.+-]+")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


class ArffWriter(TextWriter):
    missing_token = "?"

    def format_header(self, schema: Table) -> str:
        lines = [f"@relation {_quote_name(schema.name)}", ""]
        for column in schema.columns:
            attribute_type = (
                "numeric" if column.labels is None else "{" + ",".join(self.format_labels(column)) + "}"
            )
            lines.append(f"@attribute {_quote_name(column.name)} {attribute_type}")
        return "\n".join([*lines, "", "@data", ""])

    def format_labels(self, column: Column) -> list[str]:
        # liac-arff ends a quoted name at the line's last such quote, so labels must not contain one.
        name_quote = _quote_name(column.name)[0]
        quote = "'" if name_quote == '"' else '"'
        escapes = _ESCAPES | {quote: "\\" + quote}
        if name_quote in "'\"":
            escapes[name_quote] = f"\\{ord(name_quote):03o}"
        translation = str.maketrans(escapes)
        return [
            label if _UNQUOTED_TOKEN.fullmatch(label) else quote + label.translate(translation) + quote
            for label in column.labels or ()
        ]


def _quote_name(name: str) -> str:
    if _UNQUOTED_TOKEN.fullmatch(name):
        return name
    if not name or re.search(r"""[\\\n\r]|\A['"]|['"]\Z""", name) or ("'" in name and '"' in name):
        raise DatagenError(
            f"the name {truncate_text(name)!r} has no portable ARFF quoting; remove backslashes, "
            "line breaks, a quote at either end and mixed quotes, or write CSV or Parquet"
        )
    return f'"{name}"' if "'" in name else f"'{name}'"
