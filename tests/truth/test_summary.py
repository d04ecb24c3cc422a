"""The truth against closed forms."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import stats

import datagen
from datagen.truth.summary import Truth
from tests.specs import load_dataset, random_elements

CLASSIC_DIRECTORY = Path(__file__).parents[2] / "specs/classic"
Y = '<attgen attname="y" type="fixedprob" values="a;b"/>'
X = '<attgen attname="x" type="normal"/>'
H = '<attgen attname="h" type="normal" hidden="true"/>'
PHI = stats.norm.cdf


def format_child(attrs):
    return attrs if attrs.startswith("<") else f"<attgen {attrs}/>"


def format_class_conditional(first, second, column='attname="x"'):
    return (
        f'<attgen {column} type="transition" parent="y">{format_child(first)}{format_child(second)}</attgen>'
    )


def format_formula_concept(expr, extra=""):
    return f'<concept attname="y" type="formula" expr="{expr}" {extra}/>'


def format_zero_inflated(probability):
    mass = f'<attgen weight="{probability}" type="constant" value="0"/>'
    return f'<attgen type="combi">{mass}<attgen weight="{1 - probability}" type="normal"/></attgen>'


CLOSED_FORMS = {
    "two normals": ([Y, format_class_conditional('type="normal"', 'type="normal" mean="2"')], PHI(-1)),
    "point masses": (
        [Y, format_class_conditional(format_zero_inflated(0.25), format_zero_inflated(0.75))],
        0.25,
    ),
    "rounded": (
        [
            Y,
            format_class_conditional(
                'type="normal" stddev=".1"', 'type="normal" stddev=".3"', 'attname="x" decimals="0"'
            ),
        ],
        0.5 - PHI(-0.5 / 0.3) + PHI(-5),
    ),
    "counts against a density": (
        [Y, format_class_conditional('type="poisson" mean="2"', 'type="gamma" shape="2"')],
        0,
    ),
    "truncated": ([Y, format_class_conditional('type="normal" min="0"', 'type="normal"')], 0.25),
    "1,000 attributes": (
        [Y, format_class_conditional('type="normal"', 'type="normal" mean=".2"', 'attname="x" count="1000"')],
        PHI(-0.1 * 1000**0.5),
    ),
    "hidden cause": ([X, H, format_formula_concept("x + h > 0")], 0.25),
    "hidden nuisance": (
        [Y, H, format_class_conditional('type="normal" mean="h"', 'type="normal" mean="h + 2"')],
        PHI(-(0.5**0.5)),
    ),
    "hidden label": (
        [
            '<attgen attname="h" type="fixedprob" values="u;v" probs=".8;.2" hidden="true"/>',
            X,
            format_formula_concept("(x > 0) != (h == 'v')"),
        ],
        0.2,
    ),
    "hidden concept": (
        [
            X,
            '<concept attname="h" type="linear" hidden="true" balance=".5;.5"/>',
            '<attgen attname="y" type="transition" parent="h" '
            'values="a;b"><attgen type="fixedprob" probs=".9;.1"/>'
            '<attgen type="fixedprob" probs=".3;.7"/></attgen>',
        ],
        0.2,
    ),
    "label noise by region": (
        [X, format_formula_concept("x > 0"), '<noise attributes="y" rate=".2" where="x > 1"/>'],
        0.2 * PHI(-1),
    ),
    "missing by class": ([Y, X, '<missing attributes="x" rate=".4" where="y == \'a\'"/>'], 0.3),
    "outliers by class": ([Y, X, '<noise attributes="x" outliers=".4" where="y == \'a\'"/>'], 0.3),
}


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_bayes_error(name):
    elements, expected = CLOSED_FORMS[name]
    truth = load_dataset(*elements, target="y").truth
    assert truth.standard_error <= 0.001
    assert not truth.is_lower_bound
    assert truth.bayes_error == pytest.approx(expected, abs=0.003)


@pytest.mark.slow
def test_the_posterior_is_the_closed_form():
    spec = load_dataset(*CLOSED_FORMS["hidden cause"][0])
    assert abs(spec.sample_truth().p_c2 - PHI(spec.sample().x)).max() < 0.005
    spec = load_dataset(*CLOSED_FORMS["two normals"][0], '<noise attributes="y" rate=".1"/>', target="y")
    assert spec.sample_truth().p_b.tolist() == pytest.approx(
        (0.1 + 0.8 / (1 + np.exp(2 - 2 * spec.sample().x))).tolist()
    )


@settings(max_examples=15)
@given(random_elements().filter(lambda elements: "latent" not in "".join(elements)))
def test_the_target_follows_its_clean_posterior(elements):
    spec = load_dataset(
        *elements[:2], *(element for element in elements[2:] if "attgen" in element), target="x1", rows=4000
    )
    y, truth = spec.sample().x1, spec.sample_truth()
    if len((clean_columns := truth.filter(regex="^clean_")).columns):
        truth = clean_columns.rename(columns=lambda name: name.removeprefix("clean_"))
    if spec.truth.clean_bayes_error is None:
        assert spec.truth.reason or spec.truth.bayes_error is not None
    elif y.dtype == "category":
        probabilities = truth.filter(regex="^p_").to_numpy()
        residuals = probabilities[np.arange(len(y)), y.cat.codes] - (probabilities**2).sum(axis=1)
        assert abs(residuals.mean()) <= 4 * residuals.std() / len(y) ** 0.5 + 1e-9
    else:
        residuals = (y - truth["mean"]) ** 2 - truth.stddev**2
        assert abs(residuals.mean()) <= 5 * residuals.std() / len(y) ** 0.5 + 1e-9


@pytest.mark.parametrize(
    ("elements", "variance"),
    [
        ([X, '<attgen attname="y" type="gamma" shape="2" scale="exp(x / 4)"/>'], 2 * np.exp(1 / 8)),
        ([X, H, format_formula_concept("x + 2 * h", 'task="regression" stddev="1"')], 5),
        (
            [
                X,
                format_formula_concept("x", 'task="regression" stddev="1"'),
                '<noise attributes="y" stddev="2" scale="1"/>',
            ],
            5,
        ),
        (['<attgen attname="y" type="normal"/>', '<attgen attname="x" type="normal" mean="y"/>'], 0.5),
    ],
)
def test_noise_variance(elements, variance):
    truth = load_dataset(*elements, target="y").truth
    assert truth.noise_variance == pytest.approx(variance, rel=0.005)
    assert not truth.is_lower_bound


@pytest.mark.slow
def test_lower_bound_is_flagged_with_a_reason():
    """No particle hits the point mass at h, so the upper bound stays high."""
    truth = load_dataset(
        H,
        '<attgen attname="x" type="combi"><attgen type="formula" expr="h"/><attgen type="normal"/></attgen>',
        format_formula_concept("h > 0"),
    ).truth
    assert truth.is_lower_bound
    assert "the hidden h" in truth.reason
    assert truth.bayes_error == truth.bayes_error_low
    assert truth.bayes_error_low <= 0.25 <= truth.bayes_error_high


@pytest.mark.parametrize(
    "elements",
    [
        ['<attgen attname="y" type="normal"/>', '<attgen attname="x" type="formula" expr="y ** 2"/>'],
        ['<attgen attname="y" type="student" df="2"/>'],
        ['<attgen attname="y" type="student" df="2"/>', '<noise attributes="y" stddev="1" scale="1"/>'],
    ],
)
def test_underivable_truth_is_null_with_a_reason(elements):
    spec = load_dataset(*elements, target="y")
    assert spec.truth.bayes_error is None
    assert spec.truth.reason
    assert spec.sample_truth().stddev.isna().all()


def test_roles():
    truth = load_dataset(
        '<attgen attname="cause" type="normal"/><attgen attname="x" type="normal" mean="cause + shared"/>',
        '<attgen attname="shared" type="normal"/><attgen attname="copy" type="formula" expr="2 * x"/>',
        '<attgen attname="apart" type="normal"/><attgen attname="mate" type="normal"/>',
        '<attgen attname="effect" type="normal" mean="mate + position(y)"/>',
        format_class_conditional('type="normal"', 'type="normal"', 'attname="alike"'),
        format_formula_concept("x > 0", 'bayeserror=".1"'),
        '<missing attributes="apart;copy" rate=".5"/>',
    ).truth
    assert truth.relevant == ("x", "mate", "effect")
    assert not truth.is_lower_bound
    assert [name for name, role in sorted(truth.roles.items()) if role == "irrelevant"] == ["alike", "apart"]
    assert [name for name, role in sorted(truth.roles.items()) if role == "redundant"] == [
        "cause",
        "copy",
        "shared",
    ]


def test_the_truth_file_and_manifest(tmp_path):
    corruptions = '<noise attributes="y" rate=".1"/><missing attributes="x" rate=".5"/>'
    spec = load_dataset(X, H, format_formula_concept("x > 0"), corruptions)
    spec.build(tmp_path / "a.arff", truth=True)
    truth = pd.read_csv(tmp_path / "a.truth.csv")
    assert list(truth) == ["y", "p_c1", "p_c2", "x", "h", "clean_p_c1", "clean_p_c2"]
    assert ((truth.x > 0) == (truth.y == "c2")).all()
    assert truth.clean_p_c2.tolist() == pytest.approx(np.where(truth.x > 0, 0.9, 0.1))
    is_missing = spec.sample().x.isna()
    assert truth.p_c2.tolist() == pytest.approx(np.where(is_missing, 0.5, truth.clean_p_c2))
    stored_truth = json.loads((tmp_path / "a.arff.json").read_text())["truth"]
    expected = {
        "clean_bayes_error": 0.1,
        "is_lower_bound": False,
        "relevant": ["x"],
        "concept": {"type": "formula", "attributes": ["x"]},
    }
    assert stored_truth | expected == stored_truth
    assert stored_truth["bayes_error"] == pytest.approx(0.3, abs=0.004)
    spec.build(tmp_path / "a.arff", sample=1)
    assert not (tmp_path / "a.truth.csv").exists()


@pytest.mark.parametrize(
    ("name", "error", "tolerance"),
    [("led7", 0.26, 5e-5), ("led24", 0.26, 5e-5), ("twonorm", 0.02275, 0.001), ("waveform", 0.135, 0.005),
     ("friedman1", 1, 1e-9), ("sea", 0.158, 0.003), ("hyperplane", 0.188, 0.003)],
)  # fmt: skip
def test_classic_bayes_errors(name, error, tolerance):
    truth = datagen.load(CLASSIC_DIRECTORY / f"{name}.xml").truth
    assert truth.bayes_error == pytest.approx(error, abs=tolerance)
    assert not truth.is_lower_bound


def test_monks_class_counts():
    """Of the 432 instances, 216, 142 and 228 are positive."""
    proportions = [
        datagen.load(CLASSIC_DIRECTORY / "monks.xml", {"problem": problem_number}).truth.class_shares["1"]
        for problem_number in (1, 2, 3)
    ]
    assert proportions == pytest.approx([216 / 432, 142 / 432, 0.05 + 0.9 * 228 / 432])


@pytest.mark.parametrize("function", range(1, 11))
def test_agrawal_functions(function):
    frame = datagen.load(CLASSIC_DIRECTORY / "agrawal.xml", {"function": function}).sample()
    age_band, level = (frame.age >= 40).astype(int) + (frame.age >= 60), frame.elevel.cat.codes.astype(int)
    income = 2 * (frame.salary + frame.commission) / 3

    def is_within(column, centres, half_width=25):
        return (column / 1000 - np.choose(age_band, centres)).abs() <= half_width

    salary_matches = is_within(frame.salary, [75, 100, 50])
    level_matches = level.between(np.choose(age_band, [0, 1, 2]), np.choose(age_band, [1, 3, 4]))
    expected = [
        age_band != 1,
        salary_matches,
        level_matches,
        np.where(level_matches, is_within(frame.salary, [50, 75, 75]), salary_matches),
        np.where(
            salary_matches,
            is_within(frame.loan, [200, 300, 400], 100),
            is_within(frame.loan, [300, 400, 200], 100),
        ),
        is_within(frame.salary + frame.commission, [75, 100, 50]),
        income - frame.loan / 5 > 20_000,
        income - 5000 * level > 20_000,
        income - 5000 * level - frame.loan / 5 > 10_000,
        income - 5000 * level + frame.hvalue * (frame.hyears - 20).clip(0) / 50 > 10_000,
    ]
    assert ((frame["class"] == "groupA") == expected[function - 1]).all()


@pytest.mark.parametrize(
    ("name", "file", "unit"),
    [
        ("led7", "led7digit", 1),
        ("twonorm", "twonorm", 1),
        ("ringnorm", "ringnorm", 1000),
        ("waveform", "waveform5000", 1),
    ],
)
def test_classics_match_the_published_data(shared, name, file, unit):
    """Compare each attribute's mean and standard deviation in each class."""
    generated = datagen.load(CLASSIC_DIRECTORY / f"{name}.xml").sample(100_000)
    published = datagen.read(shared / f"data/artificial/{file}.arff")
    generated, published = (
        (frame.iloc[:, : generated.shape[1] - 1].astype(float) / scale).groupby(frame.iloc[:, -1].cat.codes)
        for frame, scale in ((generated, 1), (published, unit))
    )
    standard_errors = generated.std().to_numpy() / np.sqrt(published.size().to_numpy())[:, None]
    assert abs((generated.mean().to_numpy() - published.mean().to_numpy()) / standard_errors).max() < 4.5
    assert np.median(published.std().to_numpy() / generated.std().to_numpy()) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("stddev", [0.1, 0.03, 0.01, 0.003])
def test_a_precisely_measured_hidden_attribute(stddev):
    truth = load_dataset(
        H, f'<attgen attname="x" type="normal" mean="h" stddev="{stddev}"/>', format_formula_concept("h > 0")
    ).truth
    exact = pytest.approx(np.arctan(stddev) / np.pi, abs=4 * truth.standard_error)
    assert truth.bayes_error == exact


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expr", "probability"), [("h > 3", PHI(-3)), ("abs(h - .3) &lt; .003", PHI(0.303) - PHI(0.297))]
)
def test_a_rare_class_of_a_hidden_attribute(expr, probability):
    truth = load_dataset(
        H, '<attgen attname="x" type="normal" mean="h"/>', format_formula_concept(expr)
    ).truth
    assert truth.class_shares["c2"] == pytest.approx(probability, rel=0.3)


def test_values_on_a_densitys_pole_are_a_mass():
    spec = load_dataset(
        Y,
        format_class_conditional('type="beta" alpha=".05" beta=".05"', 'type="beta" alpha=".05" beta=".15"'),
        target="y",
        rows=50_000,
    )
    at_pole = spec.sample().x == 1
    assert spec.sample_truth().p_a[at_pole].mean() == pytest.approx(
        (spec.sample().y[at_pole] == "a").mean(), abs=0.01
    )


def test_rows_with_a_missing_target_are_excluded():
    truth = load_dataset(Y, X, '<missing attributes="y" rate=".5" where="y == \'b\'"/>', target="y").truth
    assert (truth.bayes_error, truth.class_shares["b"]) == pytest.approx((1 / 3, 1 / 3))


def test_truth_field_names_are_the_stored_json_keys():
    assert [field.name for field in fields(Truth) if field.repr] == [
        *("bayes_error", "standard_error", "is_lower_bound", "reason", "class_shares"),
        *("noise_variance", "r2", "relevant", "concept", "bayes_error_low", "bayes_error_high"),
        *("clean_bayes_error", "auc", "log_loss", "concept_variation"),
    ]
