from pathlib import Path

import datagen

EXPERIMENT = (
    '<experiment><data files="{}" target="c"/><algorithm name="stump"/><evaluation folds="2"/></experiment>'
)


def test_commands_ignore_files_of_a_previous_design(cli, grid):
    cli("build", grid, "-o", "s", "--format", "csv")
    cli("build", grid, "-o", "s", "--format", "csv", "--set", "n=60")
    assert len(list(Path("s").glob("grid*.csv"))) == 12
    assert list(datagen.describe("s", features="rows", jobs=1).rows) == [60] * 4
    assert datagen.verify(["s"], jobs=1).files == 4
    for files in ("s", "s/*.csv"):
        Path("e.xml").write_text(EXPERIMENT.format(files))
        assert "4 datasets" in cli("check", "e.xml").out
