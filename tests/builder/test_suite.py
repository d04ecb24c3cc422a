import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import datagen
from datagen.errors import JobError

OUTPUT_DIRECTORY = Path("generated/grid")
FIRST_FILE = OUTPUT_DIRECTORY / "grid_n=50_sd=1_r1.arff"
DATAGEN_COMMAND = [sys.executable, "-m", "datagen"]


@pytest.fixture(autouse=True)
def _python_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(datagen.__file__).parents[1]))


def get_change_times():
    return {path.name: path.stat().st_ctime_ns for path in OUTPUT_DIRECTORY.iterdir()}


def test_a_suite_builds_its_datasets_and_an_index(cli, grid):
    assert cli("build", grid).out == f"{OUTPUT_DIRECTORY}: 8 built, 0 up to date\n"
    index = pd.read_csv(OUTPUT_DIRECTORY / "index.csv")
    assert list(index.columns) == ["file", "n", "sd", "replicate"]
    for row, cell in zip(index.itertuples(), datagen.load(grid), strict=True):
        assert datagen.read(OUTPUT_DIRECTORY / row.file).equals(cell.sample())
        assert json.loads((OUTPUT_DIRECTORY / f"{row.file}.json").read_text())["params"] == {
            "n": row.n,
            "sd": row.sd,
        }
    assert len(list(OUTPUT_DIRECTORY.iterdir())) == 17


def test_a_second_build_modifies_nothing_even_in_a_copy(cli, grid):
    cli("build", grid, "-o", "first")
    shutil.copytree("first", OUTPUT_DIRECTORY, copy_function=shutil.copy)
    previous_times = get_change_times()
    assert "0 built, 8 up to date" in cli("build", grid).out
    assert "0 built, 8 up to date" in cli("build", grid, "-o", "first").out
    assert get_change_times() == previous_times


@pytest.mark.parametrize(
    "damage",
    [
        lambda: FIRST_FILE.unlink(),
        lambda: Path(f"{FIRST_FILE}.json").unlink(),
    ],
)
def test_only_missing_datasets_are_rebuilt(cli, grid, contents, damage):
    cli("build", grid)
    expected = contents(OUTPUT_DIRECTORY)
    damage()
    assert "1 built, 7 up to date" in cli("build", grid).out
    assert contents(OUTPUT_DIRECTORY) == expected


@pytest.mark.parametrize("change", [("--rows", 7), ("--sample", 1), ("--seed", 1)])
def test_an_option_that_changes_the_data_makes_it_stale(cli, grid, change):
    grid.write_text(grid.read_text().replace('rows="${n}"', 'rows="50"'))
    cli("build", grid)
    assert "8 built" in cli("build", grid, *change).out
    assert "0 built" in cli("build", grid, *change).out
    assert "8 built" in cli("build", grid).out


def test_an_incremental_build_equals_a_clean_build(cli, grid, contents):
    cli("build", grid)
    grid.write_text(grid.read_text().replace('"1;2"', '"3;1;2"').replace('replicates="2"', 'replicates="3"'))
    assert "10 built, 8 up to date" in cli("build", grid).out
    cli("build", grid, "-o", "clean")
    assert contents(OUTPUT_DIRECTORY) == contents("clean")
    grid.write_text(grid.read_text().replace(".7;.3", ".6;.4"))
    assert "18 built" in cli("build", grid).out


def test_unlisted_files_are_reported_and_only_unmodified_outputs_are_pruned(cli, grid):
    cli("build", grid)
    (OUTPUT_DIRECTORY / "notes.arff").write_text("mine")
    FIRST_FILE.write_text("edited")
    result = cli("build", grid, "--set", "sd=2")
    assert result.status == 0
    assert result.err.count("does not list") == 5
    assert len(list(OUTPUT_DIRECTORY.glob("*.arff"))) == 9
    result = cli("build", grid, "--set", "sd=2", "--prune")
    assert "3 removed" in result.out
    assert FIRST_FILE.read_text() == "edited"
    assert (OUTPUT_DIRECTORY / "notes.arff").read_text() == "mine"
    assert len(list(OUTPUT_DIRECTORY.glob("*.json"))) == 5


def test_a_foreign_index_is_not_overwritten(cli, grid):
    Path("index.csv").write_text("a,b\n1,2\n")
    assert cli("build", grid, "-o", ".").status == 2
    assert Path("index.csv").read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize(
    "options", [("-o", "x.csv"), ("-o", "-"), ("-o", "grid.xml"), ("--shard", "0/2"), ("--format", "xls")]
)
def test_an_invalid_option_builds_nothing(cli, grid, options):
    assert cli("build", grid, *options).status == 2
    assert list(Path().iterdir()) == [grid]


def test_a_failed_dataset_does_not_stop_the_others(cli, grid):
    result = cli("build", grid, "--set", "sd=-1;1")
    assert result.status == 1
    assert 'grid.xml:5: stddev="-1"' in result.err
    assert len(list(OUTPUT_DIRECTORY.glob("*.arff"))) == 4
    with pytest.raises(JobError, match="4 of 8 datasets failed"):
        datagen.build(grid, params={"sd": [-1, 1]})


def test_an_error_in_every_dataset_keeps_the_previous_build(cli, grid, contents):
    cli("build", grid)
    expected = contents(OUTPUT_DIRECTORY)
    assert cli("build", grid, "--set", "sd=-1").status == 2
    assert contents(OUTPUT_DIRECTORY) == expected


def test_check_shows_the_design_its_size_and_every_invalid_cell(cli, grid):
    result = cli("check", grid, "--set", "n=2000;5000")
    assert "1 template x 4 points x 2 replicates" in result.out
    assert not OUTPUT_DIRECTORY.exists()
    cli("build", grid, "--set", "n=2000;5000")
    estimated_megabytes = float(result.out.split("about ")[1].split(" MB")[0])
    assert estimated_megabytes == pytest.approx(
        sum(path.stat().st_size for path in OUTPUT_DIRECTORY.iterdir()) / 1e6, rel=0.07
    )
    result = cli("check", grid, "--set", "sd=-1;1")
    assert result.status == 2
    assert result.err.count("_sd=-1_") == 4


def test_an_expanded_suite_builds_the_same_data(cli, grid, contents):
    cli("expand", grid, "-o", "explicit.xml")
    assert "${" not in Path("explicit.xml").read_text()
    cli("build", grid)
    cli("build", "explicit.xml", "-o", "again")
    data = [
        {name: content for name, content in contents(directory).items() if not name.endswith(".json")}
        for directory in (OUTPUT_DIRECTORY, "again")
    ]
    assert data[0] == data[1]


def test_the_index_holds_no_formula(cli, grid):
    grid.write_text(grid.read_text().replace("<dataset", '<param name="note" values="=A1;-1"/><dataset'))
    assert "no template uses the factor 'note'" in cli("build", grid).err
    assert set(pd.read_csv(OUTPUT_DIRECTORY / "index.csv")["note"]) == {"'=A1", "-1"}


@pytest.mark.parametrize("shard_count", [3, 11])
def test_shards_partition_the_suite(cli, grid, contents, shard_count):
    cli("build", grid)
    merged, sizes = {}, []
    for number in range(1, shard_count + 1):
        cli("build", grid, "--shard", f"{number}/{shard_count}", "-o", f"shard{number}")
        shard_files = contents(f"shard{number}")
        assert shard_files["index.csv"] == (OUTPUT_DIRECTORY / "index.csv").read_bytes()
        sizes.append(len(shard_files) // 2)
        merged |= shard_files
    assert merged == contents(OUTPUT_DIRECTORY)
    assert sum(sizes) == 8
    assert max(sizes) - min(sizes) <= 1


@pytest.mark.slow
def test_a_killed_build_resumes_to_the_same_files(cli, grid, contents):
    grid.write_text(grid.read_text().replace('replicates="2"', 'replicates="60"'))
    process = subprocess.Popen([*DATAGEN_COMMAND, "build", grid, "--jobs", "2"], stdout=subprocess.PIPE)
    while not (OUTPUT_DIRECTORY / "index.csv").exists():
        assert process.poll() is None
        time.sleep(0.001)
    os.kill(process.pid, signal.SIGKILL)
    # The pipe closes when the last worker has ended too.
    process.communicate(timeout=20)
    (OUTPUT_DIRECTORY / f".{FIRST_FILE.name}.0123abcd.part").write_text("half")
    assert " 0 up to date" not in cli("build", grid, "--jobs", 1).out
    cli("build", grid, "-o", "clean", "--jobs", 1)
    assert contents(OUTPUT_DIRECTORY) == contents("clean")


COIN_NETWORK = """network coin {{ }}
variable side {{ type discrete [ 2 ] {{ heads, tails }}; }}
probability ( side ) {{ table {}; }}
"""


def test_a_modified_input_file_makes_a_dataset_stale(cli):
    Path("coin.bif").write_text(COIN_NETWORK.format("0.5, 0.5"))
    Path("s.xml").write_text('<suite replicates="2"><dataset><bayesnet file="coin.bif"/></dataset></suite>')
    assert "2 built" in cli("build", "s.xml").out
    assert "0 built" in cli("build", "s.xml").out
    Path("coin.bif").write_text(COIN_NETWORK.format("0.9, 0.1"))
    assert "2 built" in cli("build", "s.xml").out


def test_python_checks_and_tabulates_without_writing(grid):
    suite = datagen.load(grid)
    assert suite.check().rows == (50, 200)
    assert suite.check().columns == (3, 3)
    assert suite.design_table().groupby("seed")["replicate"].agg(list).sort_values().tolist() == [
        [1] * 4,
        [2] * 4,
    ]
    assert list(Path().iterdir()) == [grid]


def test_variants_and_truth_belong_to_their_dataset(cli, grid, contents):
    spec_without_variant = grid.read_text().replace("<dataset", '<dataset target="c"')
    grid.write_text(spec_without_variant.replace("</dataset>", '<variant name="test" set="sd=9"/></dataset>'))
    assert cli("build", grid).err == ""
    assert "8 built" in cli("build", grid, "--truth").out
    (OUTPUT_DIRECTORY / "grid_n=50_sd=1_r1.test.arff").unlink()
    result = cli("build", grid, "--truth")
    assert result.out == f"{OUTPUT_DIRECTORY}: 1 built, 7 up to date\n"
    assert result.err == ""
    cli("expand", grid, "-o", "explicit.xml")
    cli("build", "explicit.xml", "-o", "again")
    assert all(
        content == (OUTPUT_DIRECTORY / name).read_bytes()
        for name, content in contents("again").items()
        if "json" not in name
    )
    grid.write_text(spec_without_variant)
    cli("build", grid)
    cli("build", grid, "-o", "clean")
    assert contents(OUTPUT_DIRECTORY) == contents("clean")


def test_the_noise_study_is_paired_across_cells():
    suite = datagen.load(Path(__file__).parents[2] / "specs/noise-study.xml")
    assert len(suite) == 90
    cells = {(*cell.params.values(), cell.replicate): cell for cell in suite}
    clean, noisy = (cells[1600, flip, "tree", 1].sample() for flip in (0, 0.2))
    assert clean.drop(columns="class").equals(noisy.drop(columns="class"))
    assert (clean["class"] != noisy["class"]).mean() == pytest.approx(0.2, abs=0.04)
    assert cells[100, 0, "tree", 1].sample().equals(clean[:100])


def test_pruning_another_format_keeps_the_truth_that_both_share(cli, grid, contents):
    grid.write_text(grid.read_text().replace("<dataset ", '<dataset target="c" '))
    cli("build", grid, "--truth", "--format", "csv")
    assert "8 removed" in cli("build", grid, "--truth", "--prune").out
    cli("build", grid, "--truth", "-o", "clean")
    assert contents(OUTPUT_DIRECTORY) == contents("clean")


def test_a_foreign_file_with_a_dataset_name_is_not_overwritten(cli, grid, contents):
    OUTPUT_DIRECTORY.mkdir(parents=True)
    FIRST_FILE.write_text("mine")
    with pytest.raises(datagen.DatagenError, match=f"would overwrite {FIRST_FILE.name}"):
        datagen.load(grid).build()
    assert contents(OUTPUT_DIRECTORY) == {FIRST_FILE.name: b"mine"}
    assert "8 built" in cli("build", grid, "--force").out


def test_a_directory_with_shards_of_two_specs_does_not_verify(cli, grid):
    cli("build", grid)
    grid.write_text(grid.read_text().replace(".7;.3", ".6;.4"))
    cli("build", grid, "--shard", "1/2")
    assert "out of date" in str(datagen.verify(OUTPUT_DIRECTORY).faults)
    assert datagen.verify(OUTPUT_DIRECTORY, shard="1/2").ok
    cli("build", grid, "--shard", "2/2")
    assert datagen.verify(OUTPUT_DIRECTORY).ok
    assert len(list(OUTPUT_DIRECTORY.iterdir())) == 17


def test_a_parameter_does_not_replace_a_column_of_the_design_table(grid):
    grid.write_text(grid.read_text().replace('"sd"', '"seed"').replace("{sd}", "{seed}"))
    suite = datagen.load(grid)
    table = suite.design_table()
    assert table["seed"].tolist() == [cell.seed for cell in suite]
    assert set(table["param.seed"]) == {1, 2}
