"""The fast path for sparse rows, compared with the tokeniser."""

from pathlib import Path
from unittest.mock import patch

from hypothesis import example, given
from hypothesis import strategies as st

from datagen.errors import DatagenError
from datagen.formats.reading import arff_rows
from datagen.formats.reading.arff_header import parse_header
from datagen.formats.reading.arff_rows import parse_sparse_cells
from datagen.formats.reading.source import DataFile

HEADER = b"@relation r\n@attribute a numeric\n@attribute b {0,1}\n@attribute c string\n"
CELLS = [
    "0 1.5",
    "0 ?",
    "1 1",
    " 1 0",
    "2 é",
    "1 x",
    "3 1",
    "-1 0",
    "2",
    "2 ",
    "1 1 1",
    "",
    "2 'a,b'",
    "2 a}",
]


def parse_or_get_error(block):
    source = DataFile(Path("d.arff"))
    try:
        return repr(
            [
                column.tolist()
                for column in arff_rows.parse_rows(block, parse_header(HEADER, source), source, 5, 0)
            ]
        )
    except DatagenError as error:
        return str(error)


def test_unquoted_sparse_rows_use_the_fast_path():
    text, row, column, row_count = parse_sparse_cells(b"\r\n{0 1.5, 2 x}\r\n{}\r\n{1 ?}\r\n", 3)
    assert text.to_list() == ["1.5", "x", "?"]
    assert row.tolist() == [0, 0, 2]
    assert column.tolist() == [0, 2, 1]
    assert row_count == 3


@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=2), min_size=1, max_size=3))
@example([["0 1.5"], ["1 x"]])
@example([[]])
def test_the_fast_path_gives_the_tokenisers_values_and_errors(rows):
    block = "".join("\n{" + ",".join(cells) + "}" for cells in rows).encode()
    fast_result = parse_or_get_error(block)
    with patch.object(arff_rows, "parse_sparse_cells", return_value=None):
        assert fast_result == parse_or_get_error(block)
