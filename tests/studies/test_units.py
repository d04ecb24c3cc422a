import pytest

import datagen
from datagen.studies.run_table import open_runs

DATASET = """<dataset rows="30"><param name="drawn" value="${uniform(1, 2)}"/>
<attgen attname="x" type="normal" mean="${m}" stddev="${drawn}"/><concept type="formula" expr="x > 0"/>
</dataset>"""
SPECS = {
    "grid": f'<suite replicates="2"><param name="m" values="0;.1;.2"/>{DATASET}</suite>',
    "sampled": f'<suite design="lhs" size="3" replicates="2"><param name="m" values="0"/>{DATASET}</suite>',
    "single": DATASET.replace("<param", '<param name="m" value="0"/><param'),
}
SPECS["same_seed"] = SPECS["single"].replace('value="0"', 'value=".1"')
SPECS["single"], SPECS["same_seed"], SPECS["other_seed"] = (
    SPECS[name].replace("<dataset", f'<dataset seed="{seed}"')
    for name, seed in (("single", 1), ("same_seed", 1), ("same_seed", 2))
)


@pytest.mark.parametrize(
    ("data", "problems", "units"),
    [
        ('<data spec="grid.xml"/><data spec="grid.xml" sample="1"/>', 3, 2),
        ('<data spec="grid.xml" set="m=0"/>', 1, 2),
        ('<data files="built"/>', 3, 2),
        ('<data spec="sampled.xml"/><data spec="sampled.xml" rows="40"/>', 6, 3),
        ('<data spec="single.xml"/><data spec="single.xml" sample="1"/>', 1, 2),
        ('<data spec="single.xml"/><data spec="single.xml" set="m=.1"/>', 2, 1),
        ('<data files="wing_r*.csv"/>', 2, 2),
        ('<data spec="single.xml"/><data spec="same_seed.xml"/>', 2, 1),
        ('<data spec="single.xml"/><data spec="other_seed.xml"/>', 2, 2),
        ('<data files="wing_r*.csv;copy.csv"/>', 3, 2),
    ],
)
def test_problems_and_units(tmp_path, data, problems, units):
    for name, text in SPECS.items():
        (tmp_path / f"{name}.xml").write_text(text)
    if "built" in data:
        datagen.build(tmp_path / "grid.xml", tmp_path / "built", jobs=1)
    for sample in (1, 2):
        datagen.load(SPECS["single"]).sample(sample=sample).to_csv(
            tmp_path / f"wing_r{sample}.csv", index=False
        )
    (tmp_path / "copy.csv").write_bytes((tmp_path / "wing_r1.csv").read_bytes())
    method = '<algorithm name="majority"/><evaluation method="holdout"/>'
    (tmp_path / "e.xml").write_text(f"<experiment>{data}{method}</experiment>")
    datagen.run(tmp_path / "e.xml", tmp_path / "e.db", jobs=1)
    with open_runs(tmp_path / "e.db", None, None) as runs:
        assert (runs.table["problem"].nunique(), runs.table["unit"].nunique()) == (problems, units)
