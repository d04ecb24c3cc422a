import json
import subprocess
import sys
from pathlib import Path

import pytest

import datagen
from datagen.formats.manifest import Manifest, get_manifest_path, read_manifest

SPEC = """<dataset name="a" rows="20">
  <attgen attname="x" type="normal"/><concept attname="y" type="linear"/><variant name="test"/>
</dataset>"""
FORMAT_1_FILE = Path(__file__).parents[1] / "builder/format1/built/s_k=3_r1.arff"


def test_a_format_1_manifest_keeps_its_keys_and_their_order():
    expected = json.loads(get_manifest_path(FORMAT_1_FILE).read_text())
    assert json.dumps(read_manifest(FORMAT_1_FILE).to_dict()) == json.dumps(expected)


def test_a_manifest_round_trips_byte_for_byte(tmp_path):
    path = datagen.build(SPEC, tmp_path, truth=True, shard="2/2")
    assert read_manifest(path).to_json() == get_manifest_path(path).read_text()


def test_the_nested_keys_are_stable(tmp_path):
    document = json.loads(
        get_manifest_path(datagen.build(SPEC, tmp_path, truth=True, shard="2/2")).read_text()
    )
    assert document["shard"] == {"part": "2/2", "first_row": 10, "whole_rows": 20}
    assert list(document["truth_file"]) == ["file", "sha256"]
    assert list(document["versions"]) == ["datagen", "python", "numpy", "scipy", "polars", "cpu"]


@pytest.mark.parametrize("key", ["rows", "attributes", "shard", "variant_files", "truth_file", "suite"])
@pytest.mark.parametrize("value", ["text", [1], {"key": 1}])
def test_a_key_of_the_wrong_type_is_reported(key, value):
    document = json.loads(get_manifest_path(FORMAT_1_FILE).read_text()) | {key: value}
    assert Manifest.from_json(json.dumps(document)).invalid_keys == (key,)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"file": "a.csv"}', "[" * 100_000], ids=len)
def test_a_foreign_file_is_not_a_manifest(tmp_path, text):
    (tmp_path / "a.csv.json").write_text(text)
    assert read_manifest(tmp_path / "a.csv") is None


def test_importing_the_manifest_does_not_import_polars():
    script = "import sys, datagen.formats.manifest; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
