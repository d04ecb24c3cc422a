import csv
import gzip

import arff as liac
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import datagen
from datagen.errors import DatagenError
from datagen.formats.reading import arff, arff_rows, read_table

HEADER = "@relation r\n@attribute x numeric\n@attribute c {p,q}\n@data\n"


@pytest.fixture
def read_rows(tmp_path):
    def read_text(text, name="d.arff"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        frame = datagen.read(tmp_path / name).astype(object)
        return frame.where(frame.notna(), None).to_numpy().tolist()

    return read_text


@pytest.mark.slow
def test_every_public_file_reads_as_in_weka(shared):
    with (shared / "data/weka-reads.tsv").open() as file:
        expected = list(csv.DictReader(file, delimiter="\t"))
    assert len(expected) > 100
    for weka in expected:
        path = shared / "data" / weka["file"]
        if weka["kind"] != "plain":
            with pytest.raises(
                DatagenError, match="relational" if weka["kind"] == "relational" else r":\d+: "
            ):
                read_table(path)
            continue
        table = read_table(path)
        missing = sum(int(column.missing_mask.sum()) for column in table.columns)
        shape = [int(weka[key]) for key in ("rows", "attributes", "missing_cells")]
        assert [table.row_count, len(table.columns), missing] == shape, path
        total = sum(np.nansum(c.values) for c in table.columns if c.labels is None and not c.is_date)
        assert total == pytest.approx(float(weka["sum_of_numeric_cells"]), rel=1e-9, abs=1e-9), path


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "1,p\n?,q\n",
        HEADER + "1,p,\n?,q,\n",
        HEADER + "1 p\n? q",
        HEADER + "1\tp\n?\tq\n",
        HEADER + " 1 , 'p' % why?\n\n% note\n ? ,\"q\"\n%\n",
        HEADER + "'1',p\nNaN,q\n",
        HEADER + "{0 1}\n{0 ?, 1 'q'}\n",
        HEADER + "1,p\n{0 ?,1 q}\n",
        HEADER.rstrip() + " 1,p\n?,q\n",
        (HEADER + "1,p\n?,q\n").replace("\n", "\r\n"),
        (HEADER + "1,p\n?,q\n").replace("\n", "\r"),
        "\ufeff" + HEADER + "1,p\n?,q\n",
        b"% caf\xe9\n" + HEADER.encode() + b"1,p\n% caf\xe9\n\n?,q\n",
        "@RELATION r\n@ATTRIBUTE x integer [1,10]\n@attribute c{ p,\n q } % note\n@DATA\n1,p\n?,q\n",
    ],
)
def test_syntax_variants_give_the_same_rows(read_rows, text):
    assert read_rows(text) == [[1, "p"], [None, "q"]]


def test_gzip(read_rows):
    compressed = gzip.compress((HEADER + "1,p\n").encode())
    assert read_rows(compressed, "d.arff.gz") == [[1, "p"]]
    with pytest.raises(DatagenError, match="gzip file"):
        read_rows(compressed[:-9], "d.arff.gz")


def test_quoted_question_mark_and_empty_text_are_labels(read_rows):
    text = "@relation r\n@attribute c {'?','','a,b','\\047'}\n@data\n'?'\n?\n''\n"
    assert read_rows(text) == [["?"], [None], [""]]
    assert read_rows(text + "'a,b'\n\"'\"") == [["?"], [None], [""], ["a,b"], ["'"]]


def test_dates_and_strings(read_rows):
    text = (
        "@relation r\n@attribute a date\n@attribute b date 'dd MMM yy HH:mm z'\n@attribute s string\n@data\n"
        "2001-04-03T12:12:12,'31 Jan 99 00:01 +0430','x\\ny'\n?,'01 Feb 04 10:00 UTC',?\n"
    )
    assert read_rows(text) == [
        [pd.Timestamp("2001-04-03 12:12:12"), pd.Timestamp("1999-01-30 19:31"), "x\ny"],
        [None, pd.Timestamp("2004-02-01 10:00"), None],
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,p,3", "3 values, but 2 attributes"),
        ("1", "1 values, but 2 attributes"),
        ("1,,p", "empty value"),
        (",p", "empty value"),
        ("1,p,{2}", "instance weight"),
        ("{0 1},{2}", "instance weight"),
        ("1,z", "'z' is not a declared label of 'c'"),
        ("one,p", "'x' needs a number, not 'one'"),
        ("1,'p", "never closed"),
        ("{2 1}", "'2' is not an attribute index"),
        ("{1 p,0 1}", "must increase"),
        ("{0 1", "a sparse row is written"),
        ("{0}", "a sparse row is written"),
    ],
)
def test_an_invalid_row_is_rejected_with_its_line(read_rows, row, message):
    with pytest.raises(DatagenError, match=rf"d\.arff:6: .*{message}"):
        read_rows(f"{HEADER}?,p\n{row}\n2,q\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "declares no|no @data"),
        ("a,b\n1,2\n", ":1: expected @relation"),
        ("@attribute a real\n", "no @data"),
        ("@attribute a real\n@attribute a real\n@data\n", ":2: two attributes"),
        ("@attribute a real {2}\n@data\n", "attribute weight"),
        ("@attribute a relational\n@attribute b real\n@end a\n@data\n", ":1: .*relational"),
        ("@attribute a {p,q\n@data\n", "must end with"),
        ("@attribute a date\n@data\n2001\n", ":3: 'a' needs a date"),
        (b"@attribute a string\n@data\ncaf\xe9\n", ":3: byte 0xe9 is not UTF-8"),
    ],
)
def test_an_invalid_file_is_rejected(read_rows, text, message):
    with pytest.raises(DatagenError, match=message):
        read_rows(text)


def test_blocks_are_concatenated_and_keep_line_numbers(read_rows, monkeypatch):
    monkeypatch.setattr(arff, "BLOCK_BYTES", 64)
    text = "@relation r\n@attribute x real\n@attribute s string\n@data\n"
    text += "".join(f"{i},s{i % 150}\n" if i % 50 else f"{{0 {i},1 s{i % 150}}}\n" for i in range(200))
    assert read_rows(text) == [[i, f"s{i % 150}"] for i in range(200)]
    with pytest.raises(DatagenError, match=":205: "):
        read_rows(text + "x,y\n")


def test_a_sparse_file_over_the_cell_limit_is_rejected(read_rows, monkeypatch):
    monkeypatch.setattr(arff_rows, "MAX_CELLS", 5)
    with pytest.raises(DatagenError, match="more than 5 cells"):
        read_rows(HEADER + "{}\n{}\n{}\n")


@given(
    st.lists(
        st.tuples(
            st.none() | st.floats(allow_nan=False, allow_infinity=False),
            st.none() | st.text("ab ,'\"\\%\n\té", min_size=1, max_size=4),
        ),
        min_size=1,
        max_size=6,
    )
)
def test_reads_what_liac_arff_writes(tmp_path_factory, written):
    path = tmp_path_factory.mktemp("arff") / "d.arff"
    document = {"relation": "r", "attributes": [("x", "REAL"), ("s", "STRING")], "data": written}
    path.write_text(liac.dumps(document), encoding="utf-8")
    x, s = read_table(path).columns
    np.testing.assert_array_equal(x.values, np.array([row[0] for row in written], float))
    assert [None if code < 0 else s.labels[code] for code in s.values] == [row[1] for row in written]


@pytest.mark.parametrize("year_offset", [-70, -1, 10])
def test_a_two_digit_year_is_within_80_years_before_and_20_after_today(tmp_path, year_offset):
    year = pd.Timestamp.now().year + year_offset
    (tmp_path / "a.arff").write_text(f"@attribute d date MM/dd/yy\n@data\n12/25/{year % 100:02}\n?\n")
    assert datagen.read(tmp_path / "a.arff")["d"][0] == pd.Timestamp(year, 12, 25)
