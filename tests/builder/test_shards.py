import json
from pathlib import Path

import pandas as pd
import pytest

import datagen
from datagen.engine.model import DatasetModel

SPEC = """<dataset name="big" rows="5003">
  <attgen attname="x" type="normal" mean="row / 1000"/>
  <attgen attname="c" type="fixedprob" values="a;b;c" exact="true"/>
</dataset>"""


@pytest.fixture
def spec(cli, monkeypatch):
    monkeypatch.setattr(DatasetModel, "block_size", 1024)
    Path("big.xml").write_text(SPEC)
    return "big.xml"


@pytest.mark.parametrize("extension", ["arff", "csv", "csv.gz"])
@pytest.mark.parametrize("shard_count", [3, 7])
def test_text_shards_concatenate_to_the_unsharded_file(cli, spec, extension, shard_count):
    cli("build", spec, "-o", f"whole.{extension}")
    shard_paths = [Path(f"parts/{number}.{extension}") for number in range(1, shard_count + 1)]
    for number, shard_path in enumerate(shard_paths, 1):
        assert cli("build", spec, "--shard", f"{number}/{shard_count}", "-o", shard_path).status == 0
    assert (
        b"".join(shard_path.read_bytes() for shard_path in shard_paths)
        == Path(f"whole.{extension}").read_bytes()
    )
    assert (
        sum(json.loads(Path(f"{shard_path}.json").read_text())["rows"] for shard_path in shard_paths) == 5003
    )
    assert datagen.verify("parts", rebuild=True).faults == ()


def test_parquet_shards_hold_the_rows_and_sort_in_order(cli, spec):
    for number in range(1, 12):
        cli("build", spec, "--shard", f"{number}/11", "--format", "parquet")
    shard_paths = sorted(Path("generated").glob("big.*-of-11.parquet"))
    assert pd.concat(map(datagen.read, shard_paths), ignore_index=True).equals(datagen.load(spec).sample())


def test_piped_shards_concatenate_to_the_unsharded_output(cli, spec):
    concatenated = "".join(cli("build", spec, "--shard", f"{n}/2", "-o", "-").out for n in (1, 2))
    assert concatenated == cli("build", spec, "-o", "-").out


def test_a_missing_shard_fails_verification(cli, spec):
    for number in (1, 3):
        cli("build", spec, "--shard", f"{number}/3")
    assert "of the 3 parts of 'big', only these are here: 1, 3" in cli("verify", "generated").err
    assert cli("verify", "generated/big.3-of-3.arff.json").status == 0


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "a/b", "1/0", ""])
def test_an_invalid_shard_is_refused(cli, spec, shard):
    result = cli("build", spec, "--shard", shard)
    assert result.status == 2
    assert "write I/N" in result.err


def test_shards_of_two_seeds_fail_verification(cli, spec):
    for number in (1, 2):
        cli("build", spec, "--shard", f"{number}/2", "--seed", number)
    assert "only these share a spec, seed, sample and size: 1" in cli("verify", "generated").err
