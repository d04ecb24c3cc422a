import json

import numpy as np
import pytest
from scipy import stats
from sklearn.neighbors import NearestNeighbors

import datagen
from datagen.coverage.covering import compare_points, parse_features
from datagen.coverage.evenness import compute_evenness
from datagen.coverage.filling import fill_gaps
from datagen.coverage.gaps import compare_features
from datagen.coverage.points import Points, measure_datasets
from datagen.coverage.reference import DEFAULT_FEATURES, load_shipped_reference
from datagen.coverage.scores import compute_coverages, compute_expected_coverage
from datagen.coverage.space import FeatureSpace
from datagen.coverage.summary import format_sections

SUITE = """<suite name="s" design="lhs" size="8">
  <param name="shape" min="1" max="9"/>
  <dataset rows="150">
    <attgen attname="x" count="3" type="gamma" shape="${shape}"/>
    <concept type="formula" expr="x1 > x2"/>
    <variant name="test"/>
  </dataset>
</suite>"""


def create_points(values):
    return Points(
        tuple(f"d{index}" for index in range(len(values))), tuple("abcdefgh"[: values.shape[1]]), values
    )


def sample_normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


def test_coverage_is_the_published_definition():
    suite, reference = sample_normal(0, 60, 4) + 0.7, sample_normal(1, 60, 4)
    radii = NearestNeighbors(n_neighbors=5).fit(reference).kneighbors()[0][:, -1]
    nearest = NearestNeighbors(n_neighbors=1).fit(suite).kneighbors(reference)[0][:, 0]
    assert compute_coverages(suite, reference)[0] == (nearest <= radii).mean()
    assert compute_coverages(suite, reference) == compute_coverages(reference, suite)[::-1]


def test_coverage_under_the_null_is_independent_of_suite_size():
    # A point's five nearest neighbours are all from its own set with probability 1 / 32.
    for size in (150, 3000):
        assert compute_coverages(sample_normal(0, size, 3), sample_normal(1, 150, 3))[0] == pytest.approx(
            31 / 32, abs=0.03
        )


@pytest.mark.slow
def test_a_collapsed_suite_is_poor():
    coverage = compare_points(
        create_points(0.1 * sample_normal(0, 70, 8)), create_points(sample_normal(1, 70, 8))
    )
    assert coverage.scores.verdict == "poor"
    assert coverage.scores.converse < 0.1
    assert coverage.scores.auc > 0.95
    assert coverage.baseline.coverage > 0.9
    assert coverage.baseline.auc == pytest.approx(0.5, abs=0.15)


@pytest.mark.slow
def test_uncovered_datasets_and_regions_are_reported():
    suite, reference = sample_normal(0, 80, 3), sample_normal(1, 80, 3)
    reference[:30, 1] += 30
    coverage = compare_points(create_points(suite), create_points(reference))
    far = {f"d{index}" for index in range(30)}
    assert coverage.giveaways == ["b"]
    assert far <= set(coverage.empty)
    assert coverage.regions[0].rule.startswith("b > ")
    assert far <= set(coverage.regions[0].datasets)
    assert len(coverage.figure().axes[0].collections) == 3


def test_the_difference_is_kolmogorov_and_smirnovs():
    suite, reference = sample_normal(0, 50, 1).round(), sample_normal(1, 70, 1).round() + 1
    (feature_range,) = compare_features(create_points(suite), create_points(reference))
    assert feature_range.difference == pytest.approx(stats.ks_2samp(suite[:, 0], reference[:, 0]).statistic)


def test_feature_missing_only_in_the_suite_is_an_outlier():
    reference = create_points(sample_normal(1, 40, 2))
    incomplete = create_points(np.column_stack([sample_normal(0, 40), np.full(40, np.nan)]))
    space = FeatureSpace.fit_unit_invariant(reference.values)
    assert compute_coverages(space.transform(incomplete.values), space.transform(reference.values))[0] < 0.1


def test_evenness():
    line = (np.arange(200) + 0.5) / 200
    diagonal = compute_evenness(create_points(np.column_stack([line, line])), {})
    assert diagonal.mean == pytest.approx(1)
    assert diagonal.pairs == pytest.approx(0.1)
    assert compute_evenness(create_points(line[:, None]), {"a": (0, 2)}).mean == pytest.approx(0.5)


def test_the_shipped_reference_is_current(shared):
    shipped = load_shipped_reference(DEFAULT_FEATURES)
    files = sorted((shared / "data" / "natural").glob("*.arff"))
    assert shipped.names == tuple(file.stem for file in files)
    rows = [row for row, file in enumerate(files) if file.stat().st_size < 13_000]
    measured = measure_datasets([files[row] for row in rows], DEFAULT_FEATURES, jobs=1)
    assert measured.values == pytest.approx(shipped.values[rows], rel=1e-4, nan_ok=True)


@pytest.mark.slow
def test_command_accepts_a_spec_and_its_directory(cli, tmp_path):
    (tmp_path / "s.xml").write_text(SUITE)
    result = cli("cover", "s.xml", "--json", "--map", "map.png", "--min-coverage", ".95", "--jobs", 1)
    assert result.status == 1
    assert "coverage is" in result.err
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    output = json.loads(result.out)
    assert output["datasets"] == 8
    assert output["reference_datasets"] == 72
    assert output["verdict"] == "poor"
    assert cli("build", "s.xml", "-o", "built", "--jobs", 1).status == 0
    result = cli("cover", "built", "--against", "s.xml", "--min-coverage", 1, "--jobs", 1)
    assert result.status == 0
    assert result.out.startswith("8 datasets against 8")


def test_the_command_with_no_reference(cli, tmp_path):
    (tmp_path / "s.xml").write_text(SUITE)
    options = ("--no-reference", "--feature", "mean_mean=1:17", "--jobs", 1)
    assert "8 datasets: evenness 0.50" in cli("cover", "s.xml", *options, "--map", "m.svg").out
    assert cli("cover", "s.xml", *options, "--min-evenness", ".9").status == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fill", 3], "require each other"),
        (["--fill", 3, "-o", "s.xml"], "overwrite the suite"),
        (["--fill", 3, "-o", "real.xml", "--against", "real.xml"], "overwrite the reference"),
        (["--fill", 3, "-o", "real.arff"], "a spec, not data"),
        (["--map", "map.doc"], ".png"),
        (["--min-evenness", ".5"], "add --no-reference"),
        (["--no-reference", "--max-auc", ".5"], "use --min-evenness"),
        (["--no-reference", "--feature", "rows=0,5:1"], "with a point"),
        (["--feature", "class_entrop"], "class_entropy"),
        (["--feature", "rows=1:2"], "--no-reference"),
        (["--feature", "q13_skewness"], "--against"),
        (["--against", "nowhere"], "no file matches"),
        (["--set", "shape=-1"], "(in s"),
    ],
)
def test_refusals(cli, tmp_path, options, message):
    (tmp_path / "s.xml").write_text(SUITE)
    (tmp_path / "real.xml").write_text(SUITE)
    result = cli("cover", "s.xml", "--jobs", 1, *options)
    assert result.status == 2
    assert message in result.err
    assert not result.out


def test_regression_is_not_scored_against_classification():
    with pytest.raises(datagen.DatagenError, match="have no classes"):
        datagen.cover(SUITE.replace('"x1 > x2"', '"x1 + x2" task="regression"'), jobs=1)


def test_one_option_lists_several_features():
    assert parse_features(["a=0:1,b", "c"]) == (["a", "b", "c"], {"a": (0, 1)})


@pytest.mark.slow
def test_a_fill_builds_what_was_measured_and_covers_unseen_datasets():
    features = ("log_rows", "log_attributes", "nominal_share", "class_entropy")
    reference = load_shipped_reference(features)
    train_reference, test_reference = reference.take(range(0, 72, 2)), reference.take(range(1, 72, 2))
    sampled = measure_datasets(list(datagen.load(SUITE).with_size(36)), features, jobs=1)
    suite, space = sampled.take(range(30)), FeatureSpace.fit_unit_invariant(test_reference.values)
    added = fill_gaps(suite, train_reference, 6, 0, 1, None)
    rebuilt = measure_datasets(list(datagen.load(added.text)), features, jobs=1)
    assert rebuilt.names == added.points.names
    assert (rebuilt.values == added.points.values).all()
    assert added.scores == compare_points(suite.concat(rebuilt), train_reference).scores
    before, random, targeted = (
        compute_coverages(space.transform(points.values), space.transform(test_reference.values))[0]
        for points in (suite, sampled, suite.concat(rebuilt))
    )
    assert targeted - before > max(2 * (random - before), 0.4)


def test_a_seed_is_for_the_specs_among_the_sources(cli, tmp_path):
    (tmp_path / "s.xml").write_text(SUITE)
    (tmp_path / "a.csv").write_text("x,y\n1,p\n2,q\n3,p\n")
    options = ("--seed", 2, "--no-reference", "--feature", "rows", "--jobs", 1)
    assert cli("cover", "s.xml", "a.csv", *options).out.startswith("9 datasets")
    assert "apply to a spec" in cli("cover", "a.csv", *options).err


@pytest.mark.parametrize("size", [6, 20, 72, 200])
def test_coverage_under_the_null_matches_its_expectation(size):
    coverage_values = [
        compute_coverages(sample_normal(seed, size, 3), sample_normal(99 - seed, 150, 3), subsample_count=3)[
            0
        ]
        for seed in range(20)
    ]
    assert np.mean(coverage_values) == pytest.approx(compute_expected_coverage(size, 150), abs=0.03)


@pytest.mark.slow
def test_a_small_suite_covers_only_what_it_is_near():
    coverage = compare_points(create_points(sample_normal(0, 6, 4)), create_points(sample_normal(1, 72, 4)))
    assert coverage.scores.coverage == pytest.approx(1 - len(coverage.empty) / 72)
    assert coverage.scores.coverage < 0.5
    assert any("would cover 0.34" in line for line in format_sections(coverage))


def test_a_fill_never_overwrites_what_was_covered(tmp_path):
    paths = [tmp_path / name for name in ("suite.xml", "lone.xml", "real.xml")]
    single_dataset = '<dataset rows="20"><attgen type="normal"/></dataset>'
    for path, text in zip(paths, (SUITE, single_dataset, SUITE), strict=True):
        path.write_text(text)
    coverage = datagen.cover([datagen.load(paths[0]), paths[1]], paths[2], features="rows", jobs=1)
    for path in paths:
        with pytest.raises(datagen.DatagenError, match="would overwrite"):
            coverage.fill(1, path)


def test_directory_excludes_files_of_an_earlier_design(tmp_path):
    datagen.build(SUITE, tmp_path, jobs=1)
    with pytest.warns(UserWarning, match="does not list"):
        datagen.build(SUITE.replace('size="8"', 'size="3"'), tmp_path, format="csv", jobs=1)
    (tmp_path / "real.csv").write_text("x,y\n1,p\n2,q\n")
    coverage = datagen.cover(tmp_path, False, features="rows", jobs=1)
    assert coverage.suite.names == ("real", "s_p0001_r1", "s_p0002_r1", "s_p0003_r1")
