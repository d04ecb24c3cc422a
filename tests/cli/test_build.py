import hashlib
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import datagen
from tests.specs import format_dataset

SPEC = format_dataset(
    '<param name="m" value="1"/>',
    '<attgen attname="y" type="fixedprob" values="a;b"/>',
    '<attgen attname="h" type="normal" hidden="true"/>',
    '<attgen attname="x" type="normal" mean="${m} * (y == \'a\')"/>',
    name="demo",
    target="y",
)
LATE_ERROR_SPEC = format_dataset('<attgen attname="f" type="formula" expr="1 / (row - 70000)"/>', rows=80_000)


@pytest.fixture
def build_process(tmp_path):
    """A function that starts `datagen build` on SPEC in a subprocess."""
    (tmp_path / "a.xml").write_text(SPEC)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

    def start_process(*arguments, python=(), **options):
        command = [sys.executable, *python, "-m", "datagen", "build", "a.xml", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes | options)

    return start_process


def test_default_path_and_manifest(cli):
    Path("a.xml").write_text(SPEC)
    result = cli("build", "a.xml", "--set", "m=2", "--rows", 50, "--seed", 3, "--sample", 4)
    assert result.status == 0
    assert result.out == f"{Path('generated/demo.arff')}\n"
    assert result.err == ""
    data, manifest = (
        Path("generated/demo.arff").read_bytes(),
        json.loads(Path("generated/demo.arff.json").read_text()),
    )
    expected = {"file": "demo.arff", "rows": 50, "seed": 3, "sample": 4, "params": {"m": 2}, "spec": SPEC}
    assert manifest | expected == manifest
    assert manifest["sha256"] == hashlib.sha256(data).hexdigest()
    assert [(attribute["name"], attribute["role"]) for attribute in manifest["attributes"]] == [
        ("x", "relevant"),
        ("y", "target"),
    ]
    assert datagen.build(manifest["expanded"], "again.arff", rows=50, sample=4).read_bytes() == data


def test_pipe_file_and_python_agree(cli):
    Path("a.xml").write_text(SPEC)
    cli("build", "a.xml", "-o", "out/a.csv")
    assert cli("build", "a.xml", "-o", "-", "--format", "csv").out == Path("out/a.csv").read_text()
    frame = pd.read_csv("out/a.csv", float_precision="round_trip")
    assert frame.equals(datagen.load("a.xml").sample().astype({"y": str}))
    cli("expand", "a.xml", "-o", "b.xml")
    assert cli("expand", "a.xml").out == Path("b.xml").read_text() == datagen.load(SPEC).expanded
    assert "Bayes error: 0.30" in cli("check", "b.xml").out


@pytest.mark.parametrize(
    "arguments",
    [
        ("build", "none.xml"),
        ("build", "a.xml", "--rows", "-1"),
        ("build", "a.xml", "--jobs", "0"),
        ("build", "a.xml", "--set", "m"),
        ("build", "a.xml", "--format", "xlsx"),
        ("build", "a.xml", "-o", "a.txt"),
        ("build", "a.xml", "-o", "a.csv", "--format", "arff"),
        ("build", "a.xml", "-o", "a.xml/b.csv"),
        ("build", "a.xml", "-o", "-", "--truth"),
        ("build", "a.xml", "-o", "a.xml", "--format", "csv"),
        ("expand", "a.xml", "-o", "a.xml"),
        ("check", "none.xml"),
    ],
)
def test_a_bad_option_exits_2_and_writes_nothing(cli, arguments):
    Path("a.xml").write_text(SPEC)
    result = cli(*arguments)
    assert result.status == 2
    assert result.out == ""
    assert result.err.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["a.xml"]
    assert Path("a.xml").read_text() == SPEC


@pytest.mark.parametrize("output", ["a.arff", "a.parquet", "-"])
def test_a_sampling_error_keeps_the_existing_file(cli, output):
    Path("a.xml").write_text(LATE_ERROR_SPEC)
    Path(output).write_text("earlier")
    result = cli("build", "a.xml", "-o", output)
    assert result.status == 2
    assert result.out == ""
    assert "a.xml:2: attribute 'f': in row 70000" in result.err
    assert Path(output).read_text() == "earlier"
    assert len(list(Path().iterdir())) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "signal_number"),
    [
        ("a.csv", signal.SIGINT),
        ("a.csv", signal.SIGTERM),
        ("a.csv", signal.SIGKILL),
        ("a.parquet", signal.SIGINT),
    ],
)
def test_a_signal_keeps_the_existing_file(build_process, tmp_path, name, signal_number):
    (tmp_path / name).write_text("earlier")
    process = build_process("-o", name, "--rows", 10**8)
    while not any(path.stat().st_size for path in tmp_path.glob(".*.part")) and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(signal_number)
    assert b"Traceback" not in process.communicate(timeout=20)[1]
    assert process.returncode != 0
    assert (tmp_path / name).read_text() == "earlier"
    assert signal_number == signal.SIGKILL or len(list(tmp_path.iterdir())) == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_full_disk_keeps_the_existing_file(build_process, tmp_path, name):
    (tmp_path / name).write_text("earlier")
    limit = (resource.RLIMIT_FSIZE, (10**5, 10**5))
    process = build_process("-o", name, "--rows", 10**5, preexec_fn=lambda: resource.setrlimit(*limit))
    assert process.communicate()[1].decode().startswith(f"{name}: cannot write")
    assert process.returncode == 2
    assert (tmp_path / name).read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_closed_pipe_exits_without_an_error(build_process):
    with build_process("-o", "-", "--rows", 10**12) as process:
        assert process.stdout.readline() == b"@relation demo\n"
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait(20) == 0


def test_progress_shows_on_a_terminal(build_process):
    primary_fd, secondary_fd = pty.openpty()
    build_process(stderr=secondary_fd).communicate()
    assert b"demo" in os.read(primary_fd, 10_000)


def test_build_imports_no_slow_library(build_process):
    imported = {
        line.split("|")[-1].strip()
        for line in build_process(python=("-X", "importtime")).communicate()[1].decode().splitlines()
    }
    assert "polars" in imported
    assert not imported & {
        "pandas",
        "sklearn",
        "pgmpy",
        "scipy.stats",
        "rich",
        "sqlalchemy",
    }


def test_a_shard_does_not_replace_another(cli):
    Path("a.xml").write_text(SPEC)
    statuses = [
        cli("build", "a.xml", "--shard", shard, "-o", "a.csv").status for shard in ("1/2", "1/2", "2/2")
    ]
    assert statuses == [0, 0, 2]
