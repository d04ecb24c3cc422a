"""Wherever the CSV reader infers something, the result is correct or the error names the cause."""

import pytest

from datagen.errors import DatagenError
from datagen.formats.reading.delimited import read_columns
from datagen.formats.reading.source import DataFile

MEASUREMENTS = "5.1,3.5,1.4,0.2\n4.9,3.0,1.4,0.2\n6.2,2.9,4.3,1.3\n5.9,3.0,5.1,1.8\n"
NEAR_2000 = "A,1990,2030,p\nB,2025,1985,q\nC,2001,2010,p\nD,1970,2050,q\n"


@pytest.fixture
def read_csv(tmp_path):
    def read_values(text, file_name="d.csv", nominal=(), decimal=None, header=None):
        (tmp_path / file_name).write_bytes(text.encode())
        columns = read_columns(DataFile(tmp_path / file_name), nominal, decimal, header)
        return {
            column.name: [
                None if is_missing else value if column.labels is None else column.labels[value]
                for value, is_missing in zip(column.values.tolist(), column.missing_mask, strict=True)
            ]
            for column in columns
        }

    return read_values


def format_column(values, separator=","):
    return f"x{separator}y\n" + "".join(f"{value}{separator}a\n" for value in values)


@pytest.mark.parametrize(
    "text",
    [
        '25.4   8   3891.\t"make a"\n19.5   4   ?\t"b"\n',
        '25.4 8 3891 "make a"\r\n\r\n19.5 4 ? b\r\n',
        '  25.4  8 3891  "make a" \n  19.5  4    ?  b\n',
        '# two cars\n25.4 8 3891 "make a"\n19.5 4 ? b\n',
        '25,4 8 3891 "make a"\n19,5 4 ? b\n',
        '25.4\t8\t3891\t"make a"\n19.5\t\t4\t?\tb\n',
        'Cars\natt1 att2 att3 att4\n25.4 8 3891 "make a"\n19.5 4 ? b\n',
        'att1 att2 att3\tatt4\n25.4 8 3891\t"make a"\n19.5 4 ?\tb\n',
    ],
)
def test_whitespace_separates_values(read_csv, text):
    expected = {"att1": [25.4, 19.5], "att2": [8, 4], "att3": [3891, None], "att4": ["make a", "b"]}
    assert read_csv(text) == expected


@pytest.mark.parametrize(
    ("text", "column_count"),
    [
        ("name\nAda Byron\nAlan Turing\n", 1),
        ("x\n1 200\n2 300\n", 1),
        ("home town\nNew York\nOslo\nSan Jose\n", 1),
        ("1 200\ta\n2 300\tb\n3 400\ta\n", 2),
        ("31 Jan 2024\t1.5\n14 Feb 2024\t2.5\n", 2),
        ("vector\tclass\n1 2 3\ta\n4 5 6\tb\n", 2),
        ("Room 1\t5\nRoom 2\t7\n", 2),
        ("1, 5, 2\n3, 4, 8\n", 3),
        ("1 , 5 , 2\n3 , 4 , 8\n", 3),
    ],
)
def test_spaces_inside_cells_do_not_separate_values(read_csv, text, column_count):
    assert len(read_csv(text)) == column_count


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("ending", [".|1000", ". | checked twice", "."])
def test_c45_comments_are_removed(read_csv, newline, ending):
    text = f"| title\nM,f,ill.|7\nF,f,well{ending}\nM,t,ill.|9\nM,f,ill.|10\n".replace("\n", newline)
    assert read_csv(text, "d.data")["att3"] == ["ill", "well", "ill", "ill"]


def test_a_separator_line_overrides_c45_comments(read_csv):
    assert read_csv("sep=|\nByron, A.|36\nTuring, A.|41\n")["att2"] == [36, 41]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.5 2 3\ta\n4.5 5 6\tb c\n7.5 8 9\td\n", ":2: this row has 5 values"),
        ("52,M,well.|1000\n86,F,ill.|1001\n", r":1: .*'well\.\|1000'.*extension \.data"),
        (format_column(["980 €", "1.250 €"], ";"), ":3: '1.250 €' .* 1.25 or 1250; .*--decimal"),
        (format_column(["980 €", "1.250 €"]), ":3: .*--decimal"),
        (format_column(["980", "1.250"], ";"), ":3: .*--decimal"),
        (format_column(["980", "1.250"], "\t"), ":3: .*--decimal"),
        (format_column(["50%", "25"]), ":3: column 'x' has '25' in this row but '50%'"),
        (format_column(["$5", "6", "€7"]), ":4: .*one unit"),
        (format_column(["12/25/65", "1/2/70"]), ":2: the date '12/25/65' .* two-digit year"),
        (format_column(["25-Dec-65"]), ":2: .* two-digit year"),
        (format_column(["25.12.65 10:30"]), ":2: .* two-digit year"),
        (format_column(["2024-01-31", "unknown", "2024-02-01"]), ":3: the date 'unknown'"),
        (format_column(["unknown", "2024-01-31", "2024-02-01"]), ":2: the date 'unknown'"),
        (format_column(["2024-01-31", "2024-02-30", "2024-02-01"]), ":3: the date '2024-02-30'"),
        (format_column(["2024-01-31", "2024-02-01", "25/12/2024"]), ":4: the date '25/12/2024'"),
        (format_column([1, 2, "1O", 3]), ":4: column 'x' holds numbers, but this row has '1O'"),
        (format_column([1, 2, 3] * 5 + ["1O", "l"]), ":17: .*'1O'"),
        (format_column(["DE", "NA", "US"]), ":3: 'NA' .* may be a label or a missing value"),
        (format_column(["null", "alternative"]), ":2: 'null' .*--nominal"),
        ("n,x,y\n1,2,a\n2,3,b\nSource: Eurostat,,\n", ":4: .*only 'Source: Eurostat'"),
        ("c,x,y\nA,2,a\nB,3,b\n,,\nProvisional,,\nSource:,,Eurostat\n", ":5: .*only 'Provisional'"),
        ("c,x,y\nA,,\nB,3,b\nSource: Eurostat,,\n", ":4: .*footer"),
        ("1,2,3,4\n" + MEASUREMENTS, r":1: the first row \(1, 2, 3, 4\) .*--header or --no-header"),
        ("2019,2020\n1990,2030\n2025,1985\n2001,2010\n", ":1: .*--header"),
        ("country,2019,y\nA,1990,p\nB,2025,q\nC,2001,p\n", ":1: .*--header"),
    ],
)
def test_ambiguous_input_is_rejected_with_line_value_and_fix(read_csv, text, message):
    with pytest.raises(DatagenError, match=message):
        read_csv(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (format_column(["980 €", "1.250 €"], ";"), {"decimal": ","}, [980, 1250]),
        (format_column(["980", "1.250"], ";"), {"decimal": "."}, [980, 1.25]),
        ("x;y\n980;0.5\n1.250;2\n", {}, [980, 1.25]),
        ("x;y\n980;0,5\n1.250;2\n", {}, [980, 1250]),
        (format_column(["980", "1.250"]), {}, [980, 1.25]),
        (format_column(["2.500", "1.250"], "\t"), {}, [2.5, 1.25]),
        (format_column(["50%", "0", "", "25 %"]), {}, [0.5, 0, None, 0.25]),
        (format_column(["12/25/65"]), {"nominal": ["x"]}, ["12/25/65"]),
        (format_column(["1970-01-02", "1970-01-01 00:01"]), {}, [86_400_000, 60_000]),
        (format_column(["DE", "NA"]), {"nominal": ["x"]}, ["DE", "NA"]),
        (format_column([10**17, 10**17 + 1]), {}, [str(10**17), str(10**17 + 1)]),
        (format_column([1, "NA"]), {"nominal": ["x"]}, ["1", None]),
        (format_column([1, 2] * 30 + ["U"] * 4), {}, ["1", "2"] * 30 + ["U"] * 4),
        (format_column([2, 3, 4, "more"] * 2), {}, ["2", "3", "4", "more"] * 2),
        ("x,y,z\nA,1,a\nB,2,b\nC,?,?\n", {}, ["A", "B", "C"]),
        ("x,y,z\nA,,\nB,2,b\nC,,\n", {}, ["A", "B", "C"]),
    ],
)
def test_an_option_or_evidence_in_the_file_resolves_the_ambiguity(read_csv, text, options, expected):
    assert read_csv(text, **options)["x"] == expected


@pytest.mark.parametrize("marker", ["NA", "N/A", "NaN", "<NA>", "NULL"])
def test_a_missing_marker_in_the_target_is_not_a_class(read_csv, marker):
    assert read_csv(f"x,y\n1,yes\n2,{marker}\n3,no\n")["y"] == ["yes", None, "no"]


def test_years_among_other_names_are_a_header(read_csv):
    assert list(read_csv("country,2019,2020,y\n" + NEAR_2000)) == ["country", "2019", "2020", "y"]


@pytest.mark.parametrize("text", ["E,2019,2020,p\n" + NEAR_2000, "$5,2024-01-31\n$6,2024-02-01\n"])
def test_a_first_row_like_the_others_is_data(read_csv, text):
    assert len(read_csv(text)["att1"]) == text.count("\n")


def test_header_true_reads_the_first_row_as_names(read_csv):
    assert list(read_csv("1,2,3,4\n" + MEASUREMENTS, header=True)) == ["1", "2", "3", "4"]


def test_header_false_reads_the_first_row_as_data(read_csv):
    assert read_csv("1,2,3,4\n" + MEASUREMENTS, header=False)["att2"][0] == 2
