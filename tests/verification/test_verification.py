import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import datagen
from datagen.attgens import graph, nominal
from datagen.attgens.element import TYPES
from datagen.attgens.families.continuous import Normal
from datagen.builder.manifest import create_manifest
from datagen.models.copula import element as copula
from datagen.verification import reading, significance
from datagen.verification.calibration import create_calibration_tests
from datagen.verification.conformance import ConformanceTests

OUTPUT_DIRECTORY = Path("generated/grid")
FIRST_FILE = OUTPUT_DIRECTORY / "grid_n=50_sd=1_r1.arff"
MIXED_SPEC = """<dataset name="mixed" rows="4000">
  <attgen attname="x" type="normal" mean="5" stddev="2"/>
  <attgen attname="c" type="fixedprob" values='a,b;"q";two&#10;lines' probabilities=".6;.3;.1"/>
  <attgen attname="y" type="normal" mean="x + (c == 'a,b')" decimals="1"/>
  <attgen attname="e" type="fixedprob" values="p;q" exact="true"/>
  <attgen attname="z" type="combi">
    <attgen type="constant" value="0"/><attgen type="gamma" shape="2" scale="1"/>
  </attgen>
  <attgen attname="h" type="poisson" mean="3" hidden="true"/>
  <attgen attname="f" type="formula" expr="h * x"/>
  <copula spearman=".5">
    <attgen attname="g" type="lognormal"/><attgen attname="k" type="poisson" mean="1"/>
  </copula>
</dataset>"""


def edit_manifest(data_path, **changes):
    path = Path(f"{data_path}.json")
    document = json.loads(path.read_text()) | {"sha256": hashlib.sha256(data_path.read_bytes()).hexdigest()}
    path.write_text(json.dumps(document | changes))
    return document


def get_error_messages(*paths, **options):
    return "\n".join(map(str, datagen.verify(*paths, **options).faults))


def test_a_correct_suite_passes(cli, grid):
    cli("build", grid)
    for path in (OUTPUT_DIRECTORY, OUTPUT_DIRECTORY.parent, OUTPUT_DIRECTORY / "index.csv"):
        assert cli("verify", path, "--rebuild").out == "8 files verified: ok\n"
    assert datagen.verify(f"{FIRST_FILE}.json").files == 1


@pytest.mark.parametrize("name", ["d.arff", "d.csv", "d.parquet", "d.arff.gz", "d.csv.gz"])
def test_every_format_passes_in_small_chunks(tmp_path, monkeypatch, name):
    monkeypatch.setattr(reading, "_CHUNK_BYTES", 50_000)
    assert get_error_messages(datagen.build(MIXED_SPEC, tmp_path / name, sample=2), rebuild=True) == ""


@pytest.mark.parametrize("kind", TYPES)
def test_every_type_passes(tmp_path, kind):
    spec = f'<dataset rows="3000"><attgen attname="x" type="normal"/>{TYPES[kind].example}</dataset>'
    result = datagen.verify(datagen.build(spec, tmp_path / "d.arff"))
    assert result.faults == ()
    assert result.notes == ()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: FIRST_FILE.write_bytes(FIRST_FILE.read_bytes().replace(b",a\n", b",b\n", 1)), "has changed"),
        (lambda: FIRST_FILE.unlink(), "this file is missing"),
        (lambda: [FIRST_FILE.unlink(), Path(f"{FIRST_FILE}.json").unlink()], "this file is missing"),
        (lambda: Path(f"{FIRST_FILE}.json").unlink(), "its manifest is missing"),
        (lambda: Path(f"{FIRST_FILE}.json").write_text("{"), "its manifest is damaged"),
        (lambda: edit_manifest(FIRST_FILE, rows=49), "it has 50 rows, not 49"),
        (lambda: edit_manifest(FIRST_FILE, rows="many"), "its manifest is damaged"),
        (lambda: edit_manifest(FIRST_FILE, params={"n": 50, "sd": 2}), "the index says sd=1"),
    ],
)
def test_a_corrupt_file_or_manifest_fails(cli, grid, damage, message):
    cli("build", grid)
    damage()
    result = cli("verify", OUTPUT_DIRECTORY)
    assert result.status == 1
    assert result.out == "8 files verified: 1 fault\n"
    assert result.err.startswith(f"{FIRST_FILE}: ")
    assert message in result.err


def test_a_partly_rebuilt_directory_fails_until_it_is_rebuilt(cli, grid):
    cli("build", grid)
    valid_spec = grid.read_text()
    grid.write_text(valid_spec.replace("${sd}", "${sd - 1}"))
    assert cli("build", grid).status == 1
    assert "may be out of date" in get_error_messages(OUTPUT_DIRECTORY)
    grid.write_text(valid_spec)
    cli("build", grid)
    assert datagen.verify(OUTPUT_DIRECTORY)


@pytest.mark.parametrize(
    ("options", "shares", "cause"),
    [
        ((), ".7;.3", None),
        ((), ".6;.4", "suite's spec"),
        (("--seed", 5), ".7;.3", "suite's spec"),
        (("--sample", 1), ".7;.3", "--sample"),
        (("--rows", 50), ".7;.3", "--rows"),
    ],
)
def test_merged_shards_must_have_the_same_settings(cli, grid, options, shares, cause):
    grid.write_text(grid.read_text().replace('rows="${n}"', 'rows="100"'))
    cli("build", grid, "--shard", "1/2", "-o", "all", "--jobs", 1)
    grid.write_text(grid.read_text().replace(".7;.3", shares))
    cli("build", grid, "--shard", "2/2", "-o", "other", "--jobs", 1, *options)
    shutil.copytree("other", "all", dirs_exist_ok=True)
    error_text = get_error_messages("all", jobs=1)
    assert f"differ in their {cause};" in error_text if cause else not error_text


def test_the_templates_of_a_repeat_may_differ(tmp_path):
    template = '<dataset name="t${i}" rows="5"><attgen type="normal" mean="${i + k}"/></dataset>'
    suite = f'<suite><param name="k" values="1;2"/><repeat as="i" count="2">{template}</repeat></suite>'
    assert get_error_messages(datagen.build(suite, tmp_path, jobs=1), jobs=1) == ""


def test_the_datasets_of_a_list_may_differ(cli, grid):
    cli("expand", grid, "-o", "list.xml")
    assert not get_error_messages(datagen.build("list.xml", "all", jobs=1), jobs=1)


def test_a_variant_of_another_build_fails(tmp_path):
    spec = '<dataset rows="9" seed="{}"><attgen type="normal"/><variant name="test"/></dataset>'
    for seed in "12":
        datagen.load(spec.format(seed)).build(tmp_path / seed / "a.csv")
    for path in (tmp_path / "2").glob("a.test.*"):
        shutil.copy(path, tmp_path / "1")
    assert "a.test.csv: this is from another build than a.csv" in get_error_messages(tmp_path / "1")


def test_a_shard_verifies_alone_only_as_a_shard(cli, grid):
    cli("build", grid, "--shard", "2/3")
    assert cli("verify", OUTPUT_DIRECTORY, "--shard", "2/3").status == 0
    assert cli("verify", OUTPUT_DIRECTORY).status == 1


def test_a_path_without_a_manifest_is_a_usage_error(cli, grid):
    assert [cli("verify", path).status for path in (".", "nothing", grid)] == [2, 2, 2]


def patch_result(monkeypatch, owner, name, transform):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: transform(original(*arguments)))


SAMPLER_DEFECTS = {
    "mean": lambda patch: patch_result(patch, Normal, "ppf", lambda x: x + 0.25),
    "stddev": lambda patch: patch_result(
        patch, graph, "generate_uniforms", lambda u: stats.norm.cdf(stats.norm.ppf(u) * 1.1)
    ),
    "shape": lambda patch: patch_result(
        patch, graph, "generate_uniforms", lambda u: stats.norm.cdf((u - 0.5) * 12**0.5)
    ),
    "probabilities": lambda patch: patch_result(
        patch, nominal.Categorical, "quantile", lambda x: np.minimum(x, 1)
    ),
    "one stream": lambda patch: patch.setattr(
        graph, "generate_uniforms", lambda _, start, size: np.random.default_rng(0).random(size)
    ),
    "sorted rows": lambda patch: patch_result(patch, graph, "generate_uniforms", np.sort),
    "inexact counts": lambda patch: patch.delattr(nominal.ExactCounts, "draw"),
    "calibration": lambda patch: patch_result(
        patch, copula, "calibrate_latent_correlation", lambda latent: latent**3
    ),
}


@pytest.mark.parametrize("defect", SAMPLER_DEFECTS)
@pytest.mark.parametrize("is_verifier_defective", [False, True])
def test_a_wrong_sampler_fails_though_its_hashes_match(tmp_path, monkeypatch, defect, is_verifier_defective):
    SAMPLER_DEFECTS[defect](monkeypatch)
    path = datagen.build(MIXED_SPEC, tmp_path / "d.csv")
    if not is_verifier_defective:
        monkeypatch.undo()
    assert "(p = " in get_error_messages(path)


def test_a_wrong_slope_fails(tmp_path):
    spec = """<dataset rows="2000">
      <attgen attname="x" type="normal"/><attgen type="normal" mean="{} * x"/>
    </dataset>"""
    path = datagen.build(spec.format(0.2), tmp_path / "d.arff")
    edit_manifest(path, expanded=datagen.load(spec.format(0)).expanded)
    assert "does not depend on 'x' as declared" in get_error_messages(path)


def test_rebuilding_finds_one_cell_but_allows_last_digits_from_another_library(tmp_path):
    spec = '<dataset rows="100"><attgen type="normal"/></dataset>'
    path = datagen.build(spec, tmp_path / "d.csv")
    header, first, *rest = path.read_text().splitlines(keepends=True)
    for factor, is_allowed in ((1 + 1e-14, True), (1 + 1e-6, False)):
        path.write_text("".join([header, f"{float(first) * factor!r}\n", *rest]))
        local_versions = edit_manifest(datagen.build(spec, tmp_path / "other.csv"))["versions"]
        edit_manifest(path, versions=local_versions)
        assert datagen.verify(path)
        assert "different bytes" in get_error_messages(path, rebuild=True)
        edit_manifest(path, versions=local_versions | {"numpy": "0.1"})
        assert datagen.verify(path, rebuild=True).ok is is_allowed


def test_a_distribution_finer_than_floats_is_skipped_with_a_note(tmp_path):
    spec = '<dataset rows="3000"><attgen type="beta" alpha=".01" beta=".01"/></dataset>'
    result = datagen.verify(datagen.build(spec, tmp_path / "d.arff"))
    assert result.ok
    assert "not tested" in result.notes[0]


def test_excess_mass_at_a_pole_of_the_density_fails(tmp_path):
    spec = '<dataset rows="3000"><attgen type="gamma" shape=".5" scale="1"/></dataset>'
    path = datagen.build(spec, tmp_path / "d.csv")
    frame = datagen.read(path)
    frame.where(frame > 0.01, 0.0).to_csv(path, index=False)
    edit_manifest(path)
    assert "(p = " in get_error_messages(path)


@pytest.mark.slow
def test_the_false_positive_rate_is_at_most_alpha():
    """Use a level high enough to count rejections; the same bound holds at any level."""
    spec = datagen.load(MIXED_SPEC)
    manifest = create_manifest(spec, "d.arff", "arff", spec.rows, 0, None)
    rejection_count, alpha, trial_count = 0, 0.2, 300
    for sample in range(trial_count):
        tests = ConformanceTests(spec.model, list(create_calibration_tests(manifest, spec.model)))
        row_count = (3, 30, 300)[sample % 3]
        block = spec.sample_block(0, row_count, row_count, sample)
        with np.errstate(all="ignore"):
            tests.add(block)
            rejection_count += bool(tests.find_rejections(row_count, alpha))
    assert 0 < rejection_count <= alpha * trial_count


def test_alpha_is_divided_among_the_datasets_of_a_suite(cli, grid, monkeypatch):
    from datagen.verification import conformance

    alphas = []
    monkeypatch.setattr(conformance, "find_rejections", lambda _, alpha: alphas.append(alpha) or [])
    cli("build", grid)
    for number in (1, 2):
        datagen.verify(OUTPUT_DIRECTORY, shard=f"{number}/2", jobs=1)
    assert sum(alphas) == pytest.approx(0.001)


def test_p_values_match_scipy():
    assert significance.compute_binomial_p_values([2, 30], 100, 0.15) == pytest.approx(
        [2 * stats.binom.cdf(2, 100, 0.15), 2 * stats.binom.sf(29, 100, 0.15)]
    )
    assert significance.compute_chi_squared_p_values(160, 100) == pytest.approx(2 * stats.chi2.sf(160, 100))
    assert significance.compute_normal_p_values(-12, 9) == pytest.approx(2 * stats.norm.cdf(-4))
    assert significance.compute_dkw_bound(0.1, 500) >= stats.kstwo.sf(0.1, 500)


CONCEPT_SPEC = """<dataset name="d" rows="20000">
  <param name="shift" value="0"/>
  <attgen attname="x" count="3" type="normal" mean="${shift}"/>
  <concept attname="class" type="linear" classes="2" balance=".7;.3" bayeserror=".1"/>
  <noise attributes="class" rate=".1"/>
  <noise attributes="x1" stddev=".5" outliers=".01"/>
  <missing attributes="x2" rate=".2" mechanism="mar" cause="x3"/>
  <missing attributes="class" rate="0.1"/>
  <missing attributes="x1" rate=".1" where="x3 > 0"/>
  <missing attributes="x1" rate=".3" mechanism="mnar" where="0 > x3"/>
  <variant name="test" set="shift=2" rows="500"/>
</dataset>"""


@pytest.mark.slow
def test_a_concept_with_noise_missing_values_a_variant_and_truth_passes(tmp_path):
    path = datagen.build(CONCEPT_SPEC, tmp_path / "d.arff", truth=True)
    result = datagen.verify(tmp_path, rebuild=True)
    assert result.files == 2
    assert result.faults == ()
    assert result.notes == ()
    (tmp_path / "d.truth.csv").write_text("changed")
    (tmp_path / "d.test.arff").unlink()
    assert "d.truth.csv has changed" in get_error_messages(path)
    assert "d.test.arff: this file is missing" in get_error_messages(path)


@pytest.mark.parametrize(
    ("declared", "built", "message"),
    [
        ('"class" rate=".1"', '"class" rate=".05"', "the noisy 'class'"),
        ('stddev=".5"', 'stddev=".6"', "the noisy 'x1'"),
        ('rate="0.1"', 'rate=".13"', "the state of 'class'"),
    ],
)
def test_a_wrong_noise_or_missing_rate_fails(tmp_path, declared, built, message):
    path = datagen.build(CONCEPT_SPEC.replace(declared, built), tmp_path / "d.csv")
    edit_manifest(path, spec=CONCEPT_SPEC, expanded=datagen.load(CONCEPT_SPEC).expanded)
    assert message in get_error_messages(path)


@pytest.mark.parametrize(
    ("declared", "built"), [(".7;.3", ".65;.35"), ('error=".1"', 'error=".14"'), ('".2"', '".25"')]
)
def test_a_wrong_calibration_fails(tmp_path, declared, built):
    path = datagen.build(CONCEPT_SPEC.replace(declared, built), tmp_path / "d.csv")
    edit_manifest(path, spec=CONCEPT_SPEC)
    assert "not the declared" in get_error_messages(path)


@pytest.mark.parametrize(("built", "rows"), [(".5", 1), (".5", 40_001), (".6", 4000), (".2", 40_000)])
def test_a_declared_r2(tmp_path, built, rows):
    spec = """<dataset><attgen attname="x" count="2" type="normal" mean="1e6"/>
      <concept type="linear" task="regression" r2="{}"/><noise attributes="class" stddev="1"/></dataset>"""
    path = datagen.build(spec.format(built), tmp_path / "d.parquet", rows=rows)
    edit_manifest(path, spec=spec.format(".5"))
    error_text = get_error_messages(path)
    assert error_text == "" if built == ".5" else "the r2 of 'class' is" in error_text
