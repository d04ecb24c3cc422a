"""The target, task and inputs that are decided for a file or DataFrame."""

import numpy as np
import pandas as pd
import pytest

import datagen
from datagen import DatagenError
from datagen.formats.reading import ReadOptions, load_problem

ROW_COUNT = 200
RNG = np.random.default_rng(0)
X = RNG.normal(size=ROW_COUNT).round(3)
LABELS = np.repeat(["a", "b"], ROW_COUNT // 2)
ROW_NUMBERS = np.arange(ROW_COUNT)
DISTINCT_INTEGERS = RNG.choice(100_000, ROW_COUNT, replace=False)
UNIQUE_TEXT = [f"name{number}" for number in DISTINCT_INTEGERS]
SPEC = """<dataset name="built" rows="60" target="y">
  <attgen attname="id" type="uniform" min="0" max="1000000" decimals="0"/>
  <attgen attname="y" type="poisson" mean="2"/>
  <attgen attname="code" type="fixedprob" values="3;1;2"/>
</dataset>"""


def resolve_problem(data, **options):
    data = pd.DataFrame(data) if isinstance(data, dict) else data
    return load_problem(data, ReadOptions(**options)).problem


@pytest.fixture
def write_csv(tmp_path):
    def write_columns(columns, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "data.csv", index=False, **options)
        return tmp_path / "data.csv"

    return write_columns


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("Id", ROW_NUMBERS + 1, "identifier"),
        ("PassengerId", DISTINCT_INTEGERS, "identifier"),
        ("patient_id", ROW_NUMBERS // 4, "identifier"),
        ("ID_visit", [f"v{number}" for number in ROW_NUMBERS // 4], "identifier"),
        ("serial no.", DISTINCT_INTEGERS, "identifier"),
        ("Unnamed: 0", ROW_NUMBERS, "row number"),
        ("v1", ROW_NUMBERS + 1001, "row number"),
        ("v1", RNG.permutation(ROW_COUNT), "row number"),
        ("v1", RNG.choice(250, ROW_COUNT, replace=False), "row number"),
        ("owner", UNIQUE_TEXT, "identifier"),
    ],
)
def test_identifiers_are_ignored(name, values, reason):
    assert resolve_problem({name: values, "x": X, "y": LABELS}).ignored == {name: reason}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", DISTINCT_INTEGERS),
        ("income", np.sort(DISTINCT_INTEGERS)),
        ("acid", DISTINCT_INTEGERS),
        ("price_index", DISTINCT_INTEGERS),
        ("id", np.sort(X)),
        ("year", ROW_NUMBERS + 1820),
        ("finishRank", RNG.permutation(ROW_COUNT) + 1),
        ("wavelength", ROW_NUMBERS * 5 + 400),
        ("store_id", ROW_NUMBERS % 8),
        ("city", [f"c{number % 50}" for number in ROW_NUMBERS]),
        ("created", pd.date_range("2020-01-01", periods=ROW_COUNT)),
    ],
)
def test_measurements_and_categories_are_inputs(name, values):
    assert resolve_problem({name: values, "x": X, "y": LABELS}).ignored == {}


def test_the_only_input_is_not_detected_as_a_row_number():
    assert resolve_problem({"x": ROW_NUMBERS, "y": X}).ignored == {}


def test_ignore_and_keep_override_detection():
    frame = pd.DataFrame({"Id": ROW_NUMBERS, "x": X, "y": LABELS, "note": LABELS})
    resolved = load_problem(frame, ReadOptions(ignore=["x", "note"], keep="Id"))
    assert [column.name for column in resolved.table.columns] == ["Id", "y"]
    assert resolved.problem.target == "y"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": "Idd"}, "did you mean 'Id'"),
        ({"keep": "xx"}, "no column is named 'xx'"),
        ({"ignore": "x", "keep": "x"}, "ignore and keep both name x"),
        ({"ignore": "y", "target": "y"}, "also named in ignore"),
        ({"ignore": ["Id", "x", "y"]}, "every column"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(DatagenError, match=message):
        resolve_problem({"Id": ROW_NUMBERS, "x": X, "y": LABELS}, **options)


@pytest.mark.parametrize("name", ["class", "Label", "TARGET"])
def test_a_conventional_name_selects_the_target(write_csv, name):
    assert resolve_problem(write_csv({name: LABELS, "x": X})).target == name


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"class": LABELS, "label": LABELS, "x": X}, "any of class, label"),
        ({"x": X, "y": LABELS, "Id": ROW_NUMBERS}, "'Id', holds identifiers"),
        ({"x": X, "comment": UNIQUE_TEXT}, "200 labels in 200 rows"),
    ],
)
def test_an_ambiguous_or_unique_target_is_rejected(columns, message):
    with pytest.raises(DatagenError, match=f"{message}.*--target"):
        resolve_problem(columns)


@pytest.mark.parametrize(
    ("columns", "candidates"),
    [
        ([LABELS, X, X], "'att1'.*'att3'"),
        ([ROW_NUMBERS % 3 + 1, X, DISTINCT_INTEGERS], "'att1'.*'att3'"),
        ([DISTINCT_INTEGERS, LABELS, X, X], "'att2'.*'att4'"),
        ([LABELS, ["y", "n"] * 100, ["n", "y"] * 100], "'att1'.*'att3'"),
    ],
)
def test_a_headerless_file_with_a_leading_class_is_rejected(write_csv, columns, candidates):
    path = write_csv(dict(enumerate(columns)), header=False)
    for data in (path, datagen.read(path)):
        with pytest.raises(DatagenError, match=f"{candidates}.*--target"):
            resolve_problem(data)


@pytest.mark.parametrize("first", [X, ROW_NUMBERS % 5])
def test_a_headerless_file_with_a_trailing_class_is_accepted(write_csv, first):
    assert resolve_problem(write_csv({0: first, 1: X, 2: LABELS}, header=False)).target == "att3"


@pytest.mark.parametrize("suffix", ["arff", "dat"])
def test_keel_declares_the_target_and_the_inputs(tmp_path, suffix):
    path = tmp_path / f"keel.{suffix}"
    path.write_text(
        "@relation r\n@attribute kind {a,b}\n@attribute class real\n@attribute z real\n"
        "@inputs class\n@outputs kind\n@data\na,1.5,2.5\nb,2.5,1.5\n"
    )
    for data in (path, datagen.read(path)):
        assert resolve_problem(data).target == "kind"
        assert resolve_problem(data).ignored == {"z": "not in @inputs"}
    assert resolve_problem(path, keep="z").ignored == {}


@pytest.mark.parametrize("index_names", [["key"], ["key", "x"]])
def test_a_parquet_index_is_no_column(tmp_path, index_names):
    frame = pd.DataFrame({"key": DISTINCT_INTEGERS, "x": X, "z": X, "y": LABELS}).set_index(index_names)
    frame.to_parquet(tmp_path / "data.parquet")
    assert list(datagen.read(tmp_path / "data.parquet")) == list(frame)


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", ROW_NUMBERS % 3, "classification"),
        ("y", ROW_NUMBERS % 20 + 1, "classification"),
        ("class", ROW_NUMBERS // 2 * 7, "regression"),
        ("y", X, "regression"),
    ],
)
def test_the_task_follows_from_the_target_values(name, values, task):
    assert resolve_problem({"x": X, name: values}).task == task


@pytest.mark.parametrize(
    ("name", "values"),
    [("y", np.minimum(ROW_NUMBERS, 23)), ("class", ROW_NUMBERS % 12 * 110), ("y", RNG.poisson(5, ROW_COUNT))],
)
def test_integers_that_fit_both_tasks_are_rejected(name, values):
    with pytest.raises(DatagenError, match="--task"):
        resolve_problem({"x": X, name: values})
    assert resolve_problem({"x": X, name: values}, task="regression").task == "regression"


def test_attrs_of_a_renamed_target_are_ignored(write_csv):
    frame = datagen.read(write_csv({"x": X, "class": LABELS}))
    assert resolve_problem(frame.rename(columns={"class": "species"})).target == "species"


def test_a_class_added_to_unlabelled_data_is_the_target(write_csv):
    assert resolve_problem(datagen.read(write_csv({"x": X}), target=False).assign(y=LABELS)).target == "y"


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize(("target", "value"), [("y", 2), ("code", "1")])
def test_attrs_of_a_recoded_target_are_ignored(dtype, target, value):
    frame = datagen.load(SPEC.replace('target="y"', f'target="{target}"')).sample()
    frame[target] = (frame[target] == value).astype(dtype)
    assert resolve_problem(frame).task == "classification"


def test_concatenated_samples_keep_their_declarations():
    spec = datagen.load(SPEC)
    problem = resolve_problem(pd.concat([spec.sample(10), spec.sample(200)]))
    assert problem.target == "y"
    assert problem.task == "regression"


def test_a_sample_keeps_its_declarations_and_generated_attributes():
    frame = datagen.load(SPEC).sample().iloc[5:].assign(row_id=range(55))
    assert resolve_problem(frame).task == "regression"
    assert resolve_problem(frame).ignored == {"row_id": "identifier"}


@pytest.mark.parametrize(("old", "new"), [(b"\n", b"\r\n"), (b",", b";")])
def test_a_manifest_applies_while_the_column_names_match(tmp_path, old, new):
    path = datagen.build(SPEC, tmp_path / "built.csv")
    expected_frame, expected_problem = datagen.read(path), resolve_problem(path)
    path.write_bytes(path.read_bytes().replace(old, new))
    pd.testing.assert_frame_equal(datagen.read(path), expected_frame)
    assert resolve_problem(path) == expected_problem
    assert expected_problem.ignored == {}


def test_a_manifest_of_other_columns_is_ignored(tmp_path):
    path = datagen.build(SPEC, tmp_path / "built.csv")
    path.write_text("code,z\n1,2.5\n2,3.5\n")
    assert datagen.read(path)["code"].tolist() == [1, 2]
    assert resolve_problem(path).target == "z"


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "utf-16"])
@pytest.mark.parametrize(
    ("name", "header"),
    [("a.csv", "x,y\n"), ("a.arff", "@relation r\n@attribute x real\n@attribute y {é,ü}\n@data\n")],
)
def test_encoding_transcodes_text_files(tmp_path, encoding, name, header):
    (tmp_path / name).write_text(header + "1.5,é\n2.5,ü\n", encoding=encoding)
    assert datagen.read(tmp_path / name, encoding=encoding)["y"].tolist() == ["é", "ü"]
    with pytest.raises(DatagenError, match="--encoding"):
        datagen.read(tmp_path / name)


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("nonsense", "not a text encoding"), ("hex", "not a text"), ("ascii", "not ascii")],
)
def test_an_invalid_encoding_is_rejected(write_csv, encoding, message):
    with pytest.raises(DatagenError, match=message):
        datagen.read(write_csv({"é": X, "y": LABELS}), encoding=encoding)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", np.r_[:60, :140]),
        ("index", np.minimum(ROW_NUMBERS, 198)),
        ("SUBJID", np.sort(DISTINCT_INTEGERS)),
        ("Sample code number", DISTINCT_INTEGERS),
        ("S.No.", DISTINCT_INTEGERS),
        ("subject_id", ROW_NUMBERS // 20),
    ],
)
def test_a_key_in_sorted_rows_is_ignored(name, values):
    assert list(resolve_problem({name: values, "x": X, "class": LABELS}).ignored) == [name]


@pytest.mark.parametrize(
    ("values", "target", "name", "cause"),
    [
        (ROW_NUMBERS, np.sin(ROW_NUMBERS / 30), "x1", "counts the rows"),
        (ROW_NUMBERS % 25, np.where(ROW_NUMBERS % 25 < 12, "a", "b"), "store_id", "repeated values"),
        (10 * ROW_NUMBERS, LABELS, "rec", "sorted and distinct"),
        (np.sort(DISTINCT_INTEGERS), LABELS, "accession", "sorted and distinct"),
        ([f"{number / 10} kg" for number in DISTINCT_INTEGERS], LABELS, "weight", "the unit 'kg'"),
    ],
)
def test_a_column_that_may_be_a_key_or_an_input_is_refused(values, target, name, cause):
    data = {name: values, "x": X, "target": target}
    with pytest.raises(DatagenError, match=f"'{name}' .*{cause}.*--keep.*--ignore"):
        resolve_problem(data)
    assert not resolve_problem(data, keep=[name]).ignored


def test_a_counter_in_rows_sorted_by_a_numeric_target_is_ignored():
    assert list(resolve_problem({"n": ROW_NUMBERS, "x": X, "target": np.sort(X)}).ignored) == ["n"]


def test_a_sorted_measurement_that_is_independent_of_the_target_is_an_input():
    labels = np.random.default_rng(1).permutation(LABELS)
    assert not resolve_problem({"income": np.sort(DISTINCT_INTEGERS), "x": X, "class": labels}).ignored


@pytest.mark.parametrize("codes", [65 + ROW_NUMBERS % 26, 100 + ROW_NUMBERS % 12 * 10])
def test_balanced_codes_from_any_origin_need_a_task(codes):
    with pytest.raises(DatagenError, match="--task"):
        resolve_problem({"x": X, "letter": codes})


def test_a_likely_class_before_a_numeric_last_column_needs_a_target():
    with pytest.raises(DatagenError, match=r"'diagnosis' or the last column.*--target"):
        resolve_problem({"diagnosis": LABELS, "x": X})
