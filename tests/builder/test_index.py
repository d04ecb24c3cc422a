"""The suite, template and replicate of a built file."""

import json
import shutil
from pathlib import Path

import datagen
from datagen.builder.index import find_suite_membership
from datagen.formats.manifest import SuiteMembership, read_manifest

DATASET = '<dataset name="t_r7" rows="5"><attgen type="normal"/></dataset>'
SUITE = f'<suite name="s" replicates="2">{DATASET}</suite>'
FORMAT_1 = Path(__file__).with_name("format1")


def get_membership(path):
    return find_suite_membership(path, read_manifest(path))


def test_the_manifest_records_the_membership(tmp_path):
    path = datagen.build(SUITE, tmp_path, jobs=1) / "t_r7_r2.arff"
    (tmp_path / "index.csv").unlink()
    expected = {"name": "s", "template": "t_r7", "replicate": 2}
    assert json.loads(Path(f"{path}.json").read_text())["suite"] == expected
    assert get_membership(path) == SuiteMembership(**expected)


def test_a_format_1_membership_comes_from_the_index():
    assert get_membership(FORMAT_1 / "built/s_k=5_r1.arff") == SuiteMembership("built", None, 1)


def test_a_file_name_does_not_imply_a_membership(tmp_path):
    assert get_membership(datagen.build(DATASET, tmp_path)) is None


def test_a_format_1_suite_is_rebuilt_with_the_written_truth(cli, monkeypatch):
    monkeypatch.setattr("datagen.builder.cells.__version__", "0.1.0")
    shutil.copytree(FORMAT_1 / "built", "built", copy_function=shutil.copyfile)
    result = cli("build", FORMAT_1 / "suite.xml", "-o", "built", "--truth", "--jobs", 1)
    assert result.out == "built: 2 built, 0 up to date\n"
    assert read_manifest(Path("built/s_k=3_r1.arff")).format_version == 2
    assert Path("built/s_k=3_r1.arff").read_bytes() == (FORMAT_1 / "built/s_k=3_r1.arff").read_bytes()


def test_a_renamed_suite_is_rebuilt(tmp_path):
    datagen.build(SUITE, tmp_path, jobs=1)
    datagen.build(SUITE.replace('"s"', '"renamed"'), tmp_path, jobs=1)
    assert get_membership(tmp_path / "t_r7_r1.arff").name == "renamed"
