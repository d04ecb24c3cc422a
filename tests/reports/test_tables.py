import csv
import io

import pandas as pd
import pytest
from lxml import html
from markdown_it import MarkdownIt

from datagen.errors import DatagenError
from datagen.reports.tables import format_table
from datagen.studies.results import create_result


@pytest.mark.parametrize("name", ["a|b", "<b>x</b>", "*a* _b_ c_d", "[a](b)", "`a` \\ &amp;", "~~a~~ $x$"])
def test_a_name_renders_as_itself_in_markdown(name):
    rendered = MarkdownIt("js-default", {"html": True}).render(format_table(pd.DataFrame({name: [name]})))
    assert [cell.text for cell in html.fromstring(rendered).iter("th", "td")] == [name, name]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("a_b & 5% #{$}", r"a\_b \& 5\% \#\{\$\}"),
        ("\\input{x}", r"\textbackslash{}input\{x\}"),
        ("[a]<b", r"{[}a{]}\textless{}b"),
        ("a--b\nc", "a-{}-b c"),
        (-1.234e-7, r"$-1.23 \times 10^{-7}$"),
        (12345.0, "$12{,}345$"),
    ],
)
def test_a_latex_cell_is_escaped(value, expected):
    assert format_table(pd.DataFrame({"x": [value]}), "latex").splitlines()[4] == expected + r" \\"


def test_csv_has_every_column_at_full_precision_and_no_formula():
    table = pd.DataFrame({"=name": ["=A1", "a\rb", 'c\r\n"d'], "value": [-1 / 3, None, 1]})
    text = format_table(create_result(table, [], ["=name"]), "csv")
    assert list(csv.reader(io.StringIO(text, newline=""))) == [
        ["'=name", "value"],
        ["'=A1", repr(-1 / 3)],
        ["a\rb", ""],
        ['c\r\n"d', "1.0"],
    ]


def test_selected_columns_are_all_shown():
    table = create_result(pd.DataFrame({"a": [1], "b": [2], "c": [3]}), [], ["a", "b"])
    assert format_table(table[["c", "a"]]).splitlines()[0] == "| c | a |"


def test_an_unknown_format_is_refused():
    with pytest.raises(DatagenError, match="did you mean 'latex'"):
        format_table(pd.DataFrame(), "latx")
