import hashlib
import json

import pandas as pd
import pytest

import datagen
from datagen.errors import DatagenError

CLEAN = "size,count,kind\n1.5,1200,a\n,3,b\n-2.25,4,\n0.5,5,a\n"


@pytest.fixture
def read_csv(tmp_path):
    def read_text(text, **options):
        (tmp_path / "d.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return datagen.read(tmp_path / "d.csv", **options)

    return read_text


def get_cells(series):
    return [None if pd.isna(value) else value for value in series]


def test_the_clean_file(read_csv):
    frame = read_csv(CLEAN)
    assert {name: get_cells(frame[name]) for name in frame} == {
        "size": [1.5, None, -2.25, 0.5],
        "count": [1200, 3, 4, 5],
        "kind": ["a", "b", None, "a"],
    }
    assert frame.attrs["target"] == "kind"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace("1200", "$1 200").replace("-2.25", "(2.25)"),
        CLEAN.replace("1.5", '"1,5"').replace("-2.25", '"-2,25"').replace("0.5", '"0,5"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("a\n", "a\n,,\n"),
        CLEAN.replace("\n,", "\n?,").replace(",\n", ",?\n") + "\n\n",
        CLEAN.replace("\n,", "\nNA,").replace(",\n", ",NA\n"),
        CLEAN.replace(",a", ', "a"'),
        CLEAN.rstrip(),
        CLEAN.replace("-2.25", "2.25-"),
        "\ufeff" + CLEAN,
        "My data\n\n" + CLEAN,
        "My data,,\n,,\n" + CLEAN,
        "# one, two\n# three\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"size","count","kind"\n"1.5","1200","a"\n"","3","b"\n"-2.25","4",""\n"0.5","5","a"\n',
        ",size,count,kind\n0,1.5,1200,a\n1,,3,b\n2,-2.25,4,\n3,0.5,5,a\n",
    ],
)
def test_dialects_read_like_the_clean_file(read_csv, text):
    pd.testing.assert_frame_equal(read_csv(text), read_csv(CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CLEAN + "1,2,a,9\n", ":6: this row has 4 values"),
        (CLEAN + "\n1,2\n", ":7: this row has 2 values"),
        (CLEAN + '1,2,"a\n3,4,b\n', ":6: .*quotes"),
        (CLEAN + "\n7.5,1,a\n1.2.3,2,a\n", ":8: column 'size' holds numbers, but this row has '1.2.3'"),
        (CLEAN.replace("kind\n", "kind\nm,kg,\n"), ":2: this row holds units"),
        ("kind,n\na,1\nb,2\nTotal,3\n", ":4: this row holds totals"),
        (CLEAN + CLEAN, ":6: this row repeats the header"),
        (2 * ("\ufeff" + CLEAN), ":6: this row repeats the header"),
        ('n,size\n1,"3\\" nail"\n2,"4\\" nail"\n', ":2: .*quotes"),
        ("a,^b$\n1,x\n", ":1: .*rename"),
        ("n,y\n" + "".join(f"{i},a\nunknown,b\n" for i in range(20)), ":3: column 'n' holds numbers"),
        ("n,y\n" + "1,a\n2,b\n" * 60 + "l,a\n", ":122: column 'n' holds numbers"),
        ("a,b\n" + "x,2\n" * 300 + 'y,"', ":302: .*quotes"),
        ("a,a\n1,2\n", ":1: 2 columns are named 'a'"),
        ("a;b\n1,234;x\n2,500;y\n", ":2: '1,234' in column 'a' may be 1234 or 1.234"),
        ("d,b\n01/02/2024,x\n03/04/2024,y\n", ":2: the date '01/02/2024'"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        (CLEAN.replace("b", "é").encode("cp1252"), ":3: byte 0xe9 is not UTF-8.*--encoding cp1252"),
    ],
)
def test_an_invalid_or_ambiguous_file_is_rejected_with_the_cause(read_csv, text, message):
    with pytest.raises(DatagenError, match=message):
        read_csv(text)


def test_options_resolve_ambiguous_numbers(read_csv):
    text = "a;b\n1,234;x\n2,500;y\n"
    assert get_cells(read_csv(text, decimal=",")["a"]) == [1.234, 2.5]
    assert get_cells(read_csv(text, decimal=".")["a"]) == [1234, 2500]
    assert get_cells(read_csv(text, nominal=["a"])["a"]) == ["1,234", "2,500"]


def test_text_after_the_sampled_rows_of_a_numeric_column_is_detected(read_csv):
    text = "x,y\n" + "".join(f"{i}.5,a\n" for i in range(1500))
    assert read_csv(text + "NA,a\n")["x"].isna().sum() == 1
    with pytest.raises(DatagenError, match=r":1502: .*'oops'"):
        read_csv(text + "oops,a\n")


def test_a_file_without_a_header_keeps_its_first_row(read_csv):
    frame = read_csv("5.1,3,a\n4.9,2,a\n4.7,3,a\n")
    assert list(frame) == ["att1", "att2", "att3"]
    assert get_cells(frame["att1"]) == [5.1, 4.9, 4.7]
    assert list(read_csv("0,1,2\n5.1,3,1\n4.9,2,0\n")) == ["0", "1", "2"]
    assert list(read_csv("land,2019,2021\na,1.5,3\nb,2.5,4\nc,2,5\n")) == ["land", "2019", "2021"]
    assert len(read_csv("2,3,rare\n1,5,a\n4,2,a\n3,3,a\n")) == 4
    assert len(read_csv("low,big\nlow,small\nhigh,big\nlow,big\n")) == 4


@pytest.mark.parametrize("first", ["inf", "\N{MINUS SIGN}1.5", "(1.5)"])
def test_an_unusual_number_format_does_not_make_the_first_row_a_header(read_csv, first):
    assert list(read_csv(f"{first},2.5,a\n4.9,2.1,a\n4.7,3.2,a\n")) == ["att1", "att2", "att3"]


def test_a_separator_tie_is_broken_by_numeric_cells(read_csv):
    assert get_cells(read_csv("1.5,p;q\n2.5,p;r\n3.5,p;q\n")["att1"]) == [1.5, 2.5, 3.5]


@pytest.mark.parametrize("word", ["-", "None"])
def test_an_ordinary_label_survives_its_use_for_a_missing_number(read_csv, word):
    frame = read_csv(f"x,y\n1,{word}\n{word},+\n3,+\n")
    assert get_cells(frame["x"]) == [1, None, 3]
    assert get_cells(frame["y"]) == [word, "+", "+"]


def test_true_in_two_letter_cases_is_one_label(read_csv):
    assert get_cells(read_csv("n,ok\n1,true\n2,TRUE\n3,false\n")["ok"]) == ["true", "true", "false"]


def test_a_row_of_question_marks_is_a_row(read_csv):
    assert len(read_csv("x,y\n1,2\n?,?\n\n3,4\n")) == 3


def test_one_column(read_csv):
    assert get_cells(read_csv("x\n1.5\n2\n")["x"]) == [1.5, 2]
    assert get_cells(read_csv("x\n1,5\n2,25\n3,5\n")["x"]) == [1.5, 2.25, 3.5]


def test_labels_that_look_missing_or_numeric_stay_labels(read_csv):
    frame = read_csv("a,b,c\nNone,01,2\nmissing,1,3\nsome,1.0,5more\n")
    assert frame.to_numpy().T.tolist() == [
        ["None", "missing", "some"],
        ["01", "1", "1.0"],
        ["2", "3", "5more"],
    ]


@pytest.mark.parametrize("day", ["2024-01-31", "31/01/2024", "1/31/2024", "31.01.2024", "31 Jan 2024"])
def test_dates(read_csv, day):
    assert get_cells(read_csv(f"d,y\n{day},1\n,2\n")["d"]) == [pd.Timestamp("2024-01-31"), None]
    assert get_cells(read_csv(f"d,y\nNA,1\n{day},2\n")["d"]) == [None, pd.Timestamp("2024-01-31")]


def test_manifest_types_apply_while_the_column_names_match(read_csv, tmp_path):
    text = 'c,x\n1,2\n"",\n,\n?,3\n'
    attributes = [
        {"name": "c", "type": "nominal", "values": ["?", "1", ""]},
        {"name": "x", "type": "numeric"},
    ]
    manifest = {"sha256": hashlib.sha256(text.encode()).hexdigest(), "target": None, "attributes": attributes}
    (tmp_path / "d.csv.json").write_text(json.dumps(manifest))
    frame = read_csv(text)
    assert get_cells(frame["c"]) == ["1", "", None, "?"]
    assert frame.attrs["target"] is None
    edited = read_csv("c,x\n7,2\n")
    assert get_cells(edited["c"]) == ["7"]
    assert get_cells(read_csv("c,z\n7,2\n")["c"]) == [7]
