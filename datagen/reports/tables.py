"""A study's table as CSV, Markdown or LaTeX. Names are escaped, so that they remain text."""

import re
from collections.abc import Sequence

import pandas as pd

from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.formats.writing.csv import escape_formula
from datagen.studies.results import format_rows

TABLE_FORMATS = ("csv", "markdown", "latex")
# An underscore between two letters or digits is not emphasis.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # At the start of a row, these would be arguments of the previous row's line break.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def check_table_format(format: str) -> None:
    """Raise `DatagenError` unless `format` is one of `TABLE_FORMATS`."""
    if format not in TABLE_FORMATS:
        raise DatagenError(
            f"there is no table format '{truncate_text(format)}'; {format_suggestion(format, TABLE_FORMATS)}"
        )


def format_table(table: pd.DataFrame, format: str = "markdown") -> str:
    """Format the result of a study for a spreadsheet or a paper.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of a study, a selection of its rows and columns, or any other table. The index is omitted.
    format : {"csv", "markdown", "latex"}
        CSV has every column at full precision. The others have the columns that the command prints, with
        three significant digits. LaTeX needs the package `booktabs`.

    Returns
    -------
    str
        The table, ending in a line break.

    Examples
    --------
    >>> print(datagen.format_table(datagen.study.compare("results.db"), "latex"))  # doctest: +SKIP
    """
    check_table_format(format)
    if format == "csv":
        escaped = table.astype(object).map(_escape_csv_cell).rename(columns=_escape_csv_cell)
        # The csv module quotes only the line breaks that occur in its terminator.
        rows = escaped.to_csv(index=False, lineterminator="\r\n")
        return re.sub(r'("[^"]*")|\r\n', lambda match: match[1] or "\n", rows)
    table = table.copy(deep=False)
    if not set(table.attrs.get("display_columns", ())) <= set(table.columns):
        # The caller has selected the columns.
        table.attrs = {}
    header, cells = format_rows(table)
    is_numeric = [table[name].dtype.kind in "iuf" for name in header]
    format_markup = _format_markdown if format == "markdown" else _format_latex
    return "\n".join(format_markup([str(name) for name in header], cells, is_numeric)) + "\n"


def _escape_csv_cell(value: object) -> object:
    return escape_formula(value) if isinstance(value, str) else value


def _replace_control_characters(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _format_markdown(header: list[str], rows: list[list[str]], is_numeric: Sequence[bool]) -> list[str]:
    def format_row(cells: list[str]) -> str:
        escaped = (_MARKDOWN_SYNTAX.sub(r"\\\g<0>", _replace_control_characters(cell)) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    alignments = ["---:" if is_number else "---" for is_number in is_numeric]
    return [format_row(header), format_row(alignments), *map(format_row, rows)]


def _escape_latex(text: str) -> str:
    # Consecutive hyphens, commas and apostrophes would form ligatures.
    return re.sub(r"([-,'])(?=\1)", r"\1{}", _replace_control_characters(text).translate(_LATEX_ESCAPES))


def _format_latex_number(text: str) -> str:
    if text == "-":
        return "--"
    text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)
    return "$" + text.replace(",", "{,}").replace("inf", r"\infty") + "$"


def _format_latex(header: list[str], rows: list[list[str]], is_numeric: Sequence[bool]) -> list[str]:
    formatters = [_format_latex_number if is_number else _escape_latex for is_number in is_numeric]
    body = [[formatter(cell) for formatter, cell in zip(formatters, row, strict=True)] for row in rows]
    return [
        rf"\begin{{tabular}}{{{''.join('r' if is_number else 'l' for is_number in is_numeric)}}}",
        r"\toprule",
        " & ".join(map(_escape_latex, header)) + r" \\",
        r"\midrule",
        *(" & ".join(cells) + r" \\" for cells in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
