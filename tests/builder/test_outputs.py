"""Which files a build replaces, keeps and removes."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import datagen
from datagen.builder.cells import CellBuilder
from datagen.builder.options import BuildOptions
from datagen.builder.suite_cluster import _build_in_memory, _store_files
from datagen.resolver.directories import list_dataset_files

COLUMNS = '<attgen attname="x" type="normal"/><concept attname="y" type="linear"/>'
WITHOUT_VARIANT = f'<dataset name="a" rows="20">{COLUMNS}</dataset>'
WITH_VARIANT = f'<dataset name="a" rows="20">{COLUMNS}<variant name="test"/></dataset>'
SUITE = f'<suite name="s"><param name="k" values="1;2"/>{WITH_VARIANT}</suite>'
OUTPUT_NAMES = ["a.arff", "a.arff.json", "a.truth.csv", "a.test.arff", "a.test.arff.json", "a.test.truth.csv"]
SUITE_NAMES = [name.replace("a.", "a_k=2_r1.", 1) for name in OUTPUT_NAMES]
# Written by version 0.1.0, whose manifests have no checksum, with `datagen build suite.xml --truth`.
FORMAT_1 = Path(__file__).with_name("format1")

pytestmark = pytest.mark.filterwarnings("ignore:no template uses the factor")


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def modify_file(path):
    text = path.read_text()
    path.write_text(
        json.dumps(json.loads(text) | {"target": "x"}) if path.suffix == ".json" else text + "1\n"
    )


def get_truth_bytes(data_path):
    manifest = json.loads(Path(f"{data_path}.json").read_text())
    return data_path.with_name(manifest["truth_file"]["file"]).read_bytes()


@pytest.mark.parametrize(
    ("spec", "name"), [*((WITH_VARIANT, n) for n in OUTPUT_NAMES), *((SUITE, n) for n in SUITE_NAMES)]
)
@pytest.mark.parametrize("is_foreign", [True, False])
def test_a_derived_name_replaces_no_foreign_or_modified_file(tmp_path, spec, name, is_foreign):
    if is_foreign:
        (tmp_path / name).write_text("real data")
    else:
        datagen.build(spec, tmp_path, truth=True, jobs=1)
        modify_file(tmp_path / name)
    expected = read_files(tmp_path)
    with pytest.raises(datagen.DatagenError, match=f"would overwrite {name}.*--force"):
        datagen.build(spec, tmp_path, truth=True, seed=2, jobs=1)
    assert read_files(tmp_path) == expected
    datagen.build(spec, tmp_path, truth=True, seed=2, jobs=1, force=True)
    assert (tmp_path / name).read_bytes() != expected[name]


def test_an_explicit_path_replaces_a_foreign_file(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    assert datagen.build(WITHOUT_VARIANT, tmp_path / "a.csv").read_text().startswith("x,y\n")


@pytest.mark.parametrize("command", [["expand"], ["build", "--format", "csv"]])
@pytest.mark.parametrize("output", ["k.db", "a.xml"])
def test_an_explicit_path_replaces_an_input_or_database_only_with_force(cli, command, output):
    Path("a.xml").write_text(WITHOUT_VARIANT)
    with closing(sqlite3.connect("k.db")) as connection:
        connection.execute("create table t (x)")
    expected = read_files(".")
    assert cli(*command, "a.xml", "-o", output).status == 2
    assert read_files(".") == expected
    assert cli(*command, "a.xml", "-o", output, "--force").status == 0


@pytest.mark.parametrize("names", [("a.arff", "a.csv"), ("a.csv", "a.csv.gz"), ("a.dat", "a.txt")])
def test_two_formats_under_two_seeds_keep_their_truth(tmp_path, names):
    file_format = "csv" if names[0] == "a.dat" else None
    first = datagen.build(WITHOUT_VARIANT, tmp_path / names[0], format=file_format, truth=True, seed=1)
    expected = get_truth_bytes(first)
    second = datagen.build(WITHOUT_VARIANT, tmp_path / names[1], format=file_format, truth=True, seed=2)
    assert get_truth_bytes(first) == expected
    assert get_truth_bytes(second) != expected
    assert datagen.verify(tmp_path, rebuild=True, jobs=1).ok


@pytest.mark.parametrize("with_truth", [True, False])
def test_a_shared_truth_file_survives_a_rebuild_of_one_format(tmp_path, with_truth):
    for name in ("a.arff", "a.csv"):
        datagen.build(WITHOUT_VARIANT, tmp_path / name, truth=True)
    assert [path.name for path in tmp_path.glob("*.truth.csv")] == ["a.truth.csv"]
    datagen.build(WITHOUT_VARIANT, tmp_path / "a.arff", truth=with_truth, seed=2)
    assert datagen.verify(tmp_path, jobs=1).ok


def test_a_removed_variant_is_deleted_with_its_manifest_and_truth(tmp_path):
    datagen.build(WITH_VARIANT, tmp_path, truth=True)
    datagen.build(WITHOUT_VARIANT, tmp_path, seed=2)
    assert set(read_files(tmp_path)) == {"a.arff", "a.arff.json"}


def test_a_modified_stale_variant_is_kept(tmp_path):
    datagen.build(WITH_VARIANT, tmp_path)
    modify_file(tmp_path / "a.test.arff")
    datagen.build(WITHOUT_VARIANT, tmp_path, seed=2)
    assert (tmp_path / "a.test.arff").exists()


@pytest.fixture
def stale_variant_directory(tmp_path):
    datagen.build(WITH_VARIANT, f"{tmp_path}/old/")
    datagen.build(WITHOUT_VARIANT, f"{tmp_path}/new/", seed=2)
    for path in (tmp_path / "old").glob("a.test.*"):
        shutil.copy(path, tmp_path / "new")
    return tmp_path / "new"


@pytest.mark.parametrize("name", [".", "a.arff", "a.test.arff.json"])
def test_verify_fails_on_a_variant_of_another_build(stale_variant_directory, name):
    (error,) = datagen.verify(stale_variant_directory / name, jobs=1).faults
    assert "from another build than a.arff" in error.message


def test_a_variant_that_no_manifest_lists_is_deleted(stale_variant_directory):
    datagen.build(WITHOUT_VARIANT, stale_variant_directory)
    assert set(read_files(stale_variant_directory)) == {"a.arff", "a.arff.json"}


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_variant_is_not_a_dataset_of_its_directory(tmp_path, has_manifest):
    datagen.build(WITH_VARIANT, tmp_path, truth=True)
    if not has_manifest:
        (tmp_path / "a.test.arff.json").unlink()
    assert list_dataset_files(tmp_path) == [tmp_path / "a.arff"]


@pytest.mark.filterwarnings("ignore:.*does not list")
def test_files_from_a_cluster_worker_are_stored_as_a_local_build_stores_them(tmp_path):
    suite = SUITE.replace('<variant name="test"/>', "")
    for name in ("local", "cluster"):
        datagen.build(SUITE, tmp_path / name, truth=True, jobs=1)
        datagen.build(SUITE, tmp_path / name, truth=True, jobs=1, format="csv")
    datagen.build(suite, tmp_path / "local", truth=True, jobs=1, format="csv", seed=2)
    builder = CellBuilder("s", tmp_path / "cluster", BuildOptions("csv", truth=True))
    for cell in datagen.load(suite, seed=2):
        _store_files(_build_in_memory(builder, cell), builder, cell)
    assert read_files(tmp_path / "cluster") == read_files(tmp_path / "local")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(",2,", ",3,"),
        lambda text: text + "a note\n",
        lambda text: text.replace(",k,", ",note,k,").replace(".arff,", ".arff,good,"),
        lambda text: "".join(text.splitlines(keepends=True)[:-1]),
    ],
)
def test_a_modified_index_is_overwritten_only_with_force(tmp_path, edit):
    index_path = datagen.build(SUITE, tmp_path, jobs=1) / "index.csv"
    original = index_path.read_text()
    index_path.write_text(edit(original))
    with pytest.raises(datagen.DatagenError, match=r"would overwrite index\.csv"):
        datagen.build(SUITE, tmp_path, jobs=1)
    datagen.build(SUITE, tmp_path, jobs=1, force=True)
    assert index_path.read_text() == original


def test_format_1_files_verify():
    assert datagen.verify(FORMAT_1 / "built", rebuild=True, jobs=1).faults == ()


def test_format_1_files_are_replaced_without_force(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "built", tmp_path / "built", copy_function=shutil.copyfile)
    options = {"params": {"k": "3;5;7"}, "seed": 2, "truth": True, "jobs": 1}
    datagen.build(FORMAT_1 / "suite.xml", directory, **options)
    expected_directory = datagen.build(FORMAT_1 / "suite.xml", tmp_path / "expected", **options)
    assert read_files(directory) == read_files(expected_directory)


def test_a_modified_example_is_overwritten_only_with_force(cli):
    path = datagen.examples("specs") / "first.xml"
    original = path.read_text()
    path.write_text("edited")
    assert cli("examples").status == 2
    cli("examples", "--force")
    assert path.read_text() == original
