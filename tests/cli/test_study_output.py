from pathlib import Path

import pytest

import datagen

SPEC = """<suite name="s" replicates="2" seed="1"><param name="flip" values="0;.2"/><dataset rows="40">
<attgen attname="x" count="2" type="normal"/><concept type="linear"/>
<noise attributes="class" rate="${flip}"/>
</dataset></suite>"""


@pytest.mark.slow
def test_a_study_writes_its_figure_and_only_its_table_to_stdout(cli):
    datagen.run(data=SPEC, algorithms=["stump", "naive_bayes"], evaluation="holdout", db="e.db", jobs=1)
    result = cli("study", "effect", "flip", "--db", "e.db", "--format", "csv", "--plot", "flip.pdf")
    assert [line.split(",")[0] for line in result.out.splitlines()] == ["factor", "data.flip"]
    assert Path("flip.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("options", [("--format", "tsv"), ("--format", "csv", "--json"), ("--axis", "flip")])
def test_invalid_output_options_are_refused(cli, options):
    assert options[0].lstrip("-") in cli("study", "mine", *options).err
