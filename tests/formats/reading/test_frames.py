import numpy as np
import pandas as pd
import polars as pl
import pytest

import datagen
from datagen.errors import DatagenError
from datagen.formats.reading import find_data_files, read_table

FRAME = pd.DataFrame(
    {
        "count": pd.array([1, None, 3], "Int64"),
        "day": pd.to_datetime(["1970-01-02", None, "1970-01-01"]),
        "text": ["b", None, "a"],
        "kind": pd.Categorical(["y", "x", None], ["x", "y"]),
    },
    index=[7, 3, 5],
)


@pytest.mark.parametrize("source_type", ["pandas", "polars", "parquet"])
def test_each_type_of_column(source_type, tmp_path):
    FRAME.to_parquet(tmp_path / "d.parquet")
    data = {"pandas": FRAME, "polars": pl.from_pandas(FRAME), "parquet": tmp_path / "d.parquet"}[source_type]
    table = read_table(data)
    count, day, text, kind = table.columns
    np.testing.assert_array_equal(count.values, [1, np.nan, 3])
    np.testing.assert_array_equal(day.values, [86_400_000, np.nan, 0])
    assert text.labels == ("a", "b")
    assert text.values.tolist() == [1, -1, 0]
    assert kind.labels == ("x", "y")
    assert kind.values.tolist() == [1, 0, -1]
    assert table.target == "kind"
    assert table.to_pandas()["day"].tolist() == FRAME["day"].tolist()


def test_target_precedence_is_argument_then_attrs_then_last_column():
    frame = read_table(FRAME, "text").to_pandas()
    assert read_table(frame).target == "text"
    assert read_table(frame, "count").target == "count"
    assert read_table(frame, False).target is None
    assert read_table(frame.drop(columns="text")).target is None
    with pytest.raises(DatagenError, match="did you mean 'kind'"):
        read_table(frame, "Kind")
    with pytest.raises(DatagenError, match="not its values"):
        read_table(frame, frame["kind"])


@pytest.mark.parametrize(
    ("values", "task", "class_count"),
    [
        ([0, 1] * 9, None, 2),
        ([0, 1] * 9, "regression", 0),
        (list(range(1, 27)) * 5, None, 26),
        (list(range(30)), None, 0),
        ([0.5, 1.5] * 9, None, 0),
        ([0.5, 1.5] * 9, "classification", 2),
    ],
)
def test_a_target_of_numbers_may_hold_class_codes(values, task, class_count):
    assert len(read_table(pd.DataFrame({"y": values}), task=task).get_column("y").labels or ()) == class_count


def test_a_target_declared_numeric_stays_numeric(tmp_path):
    (tmp_path / "d.arff").write_text("@relation r\n@attribute y real\n@data\n" + "0\n1\n" * 9)
    assert read_table(tmp_path / "d.arff").get_column("y").labels is None
    assert read_table(datagen.read(tmp_path / "d.arff")).get_column("y").labels is None


@pytest.mark.parametrize(
    ("name", "message"),
    [("d.parquet", "not a complete Parquet file"), ("d.xlsx", "workbook"), ("absent.csv", "cannot read")],
)
def test_files_that_cannot_be_read(tmp_path, name, message):
    for file_name in ("d.parquet", "d.xlsx"):
        (tmp_path / file_name).write_text("not this format")
    with pytest.raises(DatagenError, match=f"{name}: .*{message}"):
        datagen.read(tmp_path / name)


def test_nested_columns_are_rejected():
    for frame in (pd.DataFrame({"a": [[1], [2]]}), pl.DataFrame({"a": [[1], [2]]})):
        with pytest.raises(DatagenError, match="column 'a'"):
            read_table(frame)


def test_a_directory_resolves_to_its_data_files(tmp_path):
    for name in ("b.arff.gz", "a.CSV", "a.CSV.json", "a.truth.csv", "index.csv", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in find_data_files(tmp_path)] == ["a.CSV", "b.arff.gz"]
