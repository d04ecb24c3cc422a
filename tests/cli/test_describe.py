import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

DATA = "x,z,y\n" + "".join(f"{i}.5,{i * i % 7},{'ab'[i % 2]}\n" for i in range(20))


@pytest.fixture(autouse=True)
def data(tmp_path):
    (tmp_path / "d.csv").write_text(DATA)


def test_the_table_names_the_target_and_the_reason_for_each_null(cli):
    result = cli("describe", "d.csv")
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert result.status == 0
    assert lines[0] == "d.csv: target 'y', classification (last column)"
    assert {"rows 20", "class_entropy 1", "linear_regression - the target is nominal"} <= set(lines)


def test_json_is_keyed_by_the_file_as_given(cli):
    result = cli(
        "describe", "./d.csv", "--json", "--feature", "rows", "--feature", "classes", "--target", "x"
    )
    assert json.loads(result.out) == {"./d.csv": {"rows": 20, "classes": None}}
    assert result.err == "./d.csv: target 'x', regression (non-integer values)\n"


@pytest.mark.parametrize(
    ("options", "feature", "value"),
    [
        (["--no-target"], "attributes", 3),
        (["--target", "z"], "classes", 4),
        (["--target", "z", "--task", "regression"], "classes", None),
        (["--nominal", "z"], "nominal_attributes", 1),
        (["--group", "simple,openml"], "NumberOfFeatures", 3),
        (["--summary", "none"], "mean[x]", 10),
    ],
)
def test_options(cli, options, feature, value):
    assert json.loads(cli("describe", "d.csv", "--json", *options).out)["d.csv"][feature] == value


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_an_invalid_file_does_not_stop_the_others(cli, jobs):
    Path("bad.csv").write_text(DATA + "1,2\n")
    result = cli("describe", ".", "--json", "--jobs", jobs)
    assert result.status == 2
    assert "bad.csv:22: this row has 2 values" in result.err
    assert json.loads(result.out) == json.loads(cli("describe", "d.csv", "--json").out)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "Y"], "d.csv: no column is named 'Y'; did you mean 'y'?"),
        (["--group", "nope"], "there is no group 'nope'"),
        (["--task", "regression"], "'y' is nominal"),
        (["--target", "y", "--no-target"], "mutually exclusive"),
    ],
)
def test_bad_options(cli, options, message):
    result = cli("describe", "d.csv", *options)
    assert result.status == 2
    assert result.out == ""
    assert message in result.err


@pytest.mark.parametrize(
    "text", ["x,y\n1,é\n2,ü\n", "@relation r\n@attribute x real\n@attribute y {é,ü}\n@data\n1,é\n2,ü\n"]
)
def test_labels_outside_ascii_under_the_c_locale(tmp_path, text):
    path = tmp_path / ("u.arff" if text[0] == "@" else "u.csv")
    path.write_text(text, encoding="utf-8")
    options = ["--json", "--feature", "class_share", "--summary", "none"]
    output = subprocess.check_output(
        [sys.executable, "-m", "datagen", "describe", path, *options],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
    )
    assert json.loads(output)[str(path)] == {"class_share[é]": 0.5, "class_share[ü]": 0.5}


def test_reading_options_apply_and_ignored_columns_are_printed(cli):
    rows = "".join(f"{index},{index % 7},{index % 3},{'éa'[index % 2]}\n" for index in range(20))
    Path("e.csv").write_text("Id,x,z,y\n" + rows, encoding="cp1252")
    arguments = (
        "describe",
        "e.csv",
        "--group",
        "simple",
        "--encoding",
        "cp1252",
        "--header",
        "--ignore",
        "z",
    )
    assert "ignored 'Id' (identifier), 'z' (specified); --keep" in cli(*arguments).out
    assert "ignored 'z' (specified)\n" in cli(*arguments, "--keep", "Id").out
