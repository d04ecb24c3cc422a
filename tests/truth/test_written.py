"""The truth of the written data against closed forms."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

import datagen
from datagen.errors import DatagenError
from datagen.ownership import compute_file_sha256
from datagen.truth import importance_sampling
from datagen.truth.written import compute_written_posterior
from tests.specs import load_dataset, random_elements

PHI = stats.norm.cdf
X = '<attgen attname="x" type="normal"/>'
Y = '<attgen attname="y" type="fixedprob" values="a;b"/>'
NOISE = '<noise attributes="x*" stddev=".5"/>'
MISSING = '<missing attributes="x*" rate=".2"/>'


def format_concept(expr, extra=""):
    return f'<concept attname="y" type="formula" expr="{expr}" {extra}/>'


def format_linear(count, *corruptions, extra=""):
    attributes = f'<attgen attname="x" count="{count}" type="normal" {extra}/>'
    return [attributes, format_concept("sum('x*') > 0"), *corruptions]


def compute_linear_error(count, noise_std, missing_rate):
    """Return the mean of arccos(correlation) / pi over the number of known attributes."""
    known = np.arange(count + 1)
    errors = np.arccos(np.sqrt(known / count / (1 + noise_std**2))) / np.pi
    return stats.binom.pmf(known, count, 1 - missing_rate) @ errors


THRESHOLD = format_concept("x > 0")
PROXY = [
    X,
    '<attgen attname="proxy" type="normal" mean="x" stddev=".3"/>',
    THRESHOLD,
    '<missing attributes="x" rate=".9"/>',
]
CLASS_CONDITIONAL = [
    Y,
    '<attgen attname="x" count="6" type="transition" parent="y">'
    '<attgen type="normal"/><attgen type="normal" mean="1"/></attgen>',
    '<noise attributes="x*" stddev="1" scale="1"/>',
    MISSING,
]
COPULA_CORRELATION = 2 * np.sin(0.6 * np.pi / 6)
CLOSED_FORMS = {
    "noise and missing cells": (format_linear(4, NOISE, MISSING), compute_linear_error(4, 0.5, 0.2)),
    "rounded noise": (format_linear(2, NOISE, extra='decimals="2"'), compute_linear_error(2, 0.5, 0)),
    "outliers": (format_linear(3, '<noise attributes="x*" outliers=".2"/>'), compute_linear_error(3, 0, 0.2)),
    "noise and outliers": (
        [X, THRESHOLD, '<noise attributes="x" stddev=".5" outliers=".2"/>'],
        compute_linear_error(1, 0.5, 0.2),
    ),
    "noise in a region": (
        [
            X,
            '<attgen attname="z" type="normal"/>',
            THRESHOLD,
            '<noise attributes="x" stddev="1" where="z > 0"/>',
        ],
        0.125,
    ),
    "missing not at random": (
        [X, THRESHOLD, '<missing attributes="x" probability="where(x > 0, .6, .2)"/>'],
        0.1,
    ),
    "missing at random": (
        [
            X,
            '<attgen attname="z" type="normal"/>',
            THRESHOLD,
            '<missing attributes="x" rate="1"/>',
            '<missing attributes="z" probability="where(x > 0, .9, .3)"/>',
        ],
        0.2,
    ),
    "two mechanisms in one column": (
        [
            X,
            Y,
            '<missing attributes="x" rate=".6" where="y == \'a\'"/>',
            '<missing attributes="x" rate=".2" where="y == \'b\'"/>',
        ],
        0.3,
    ),
    "noisy parity": (
        [
            '<attgen attname="x" count="5" type="fixedprob" values="0;1"/>',
            '<concept attname="y" type="parity" inputs="x*"/>',
            '<noise attributes="x*" rate=".1"/>',
        ],
        (1 - 0.8**5) / 2,
    ),
    "proxy": (PROXY, 0.9 * np.arctan(0.3) / np.pi),
    "hidden sums": (
        [
            '<attgen attname="h" count="6" type="normal" hidden="true"/>',
            '<attgen attname="x" type="formula" expr="h1 + h2 + h3"/>',
            format_concept("sum('h*') > 0"),
        ],
        0.25,
    ),
    "a missing term of a written sum": (
        [
            '<attgen attname="x" count="2" type="normal" decimals="3"/>',
            '<attgen attname="total" type="formula" decimals="6" expr="x1 + 2 * x2"/>',
            format_concept("x1 > 0"),
            '<missing attributes="x*" rate=".1"/>',
        ],
        0.01 * np.arctan(2) / np.pi,
    ),
    "class-conditional": (
        CLASS_CONDITIONAL,
        stats.binom.pmf(np.arange(7), 6, 0.8) @ PHI(-0.5 * np.sqrt(np.arange(7) / 2)),
    ),
    "a missing copula member": (
        [
            f'<copula spearman=".6">{X}<attgen attname="z" type="gamma" shape="2"/></copula>',
            THRESHOLD,
            '<missing attributes="x" rate=".5"/>',
        ],
        0.5 * np.arccos(COPULA_CORRELATION) / np.pi,
    ),
    "a binary copula member": (
        [
            '<attgen attname="z" count="2" type="normal" hidden="true"/>',
            '<attgen attname="x" type="fixedprob" values="u;v" latent=".6 * z1 + .8 * z2"/>',
            '<attgen attname="y" type="fixedprob" values="a;b" latent="z1"/>',
        ],
        np.arccos(0.6) / np.pi,
    ),
    "drift": ([X, format_concept("(x > 0) != (row > 299)")], 0.3),
}
TWO_CORRUPTED_INPUTS = format_linear(2, NOISE, MISSING)


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_bayes_error(name):
    elements, expected = CLOSED_FORMS[name]
    truth = load_dataset(*elements, target="y", rows=1000, tolerance=0.02).truth
    assert not truth.is_lower_bound
    assert truth.bayes_error_low - 1e-4 <= expected <= truth.bayes_error_high + 1e-4
    assert truth.bayes_error == pytest.approx(expected, abs=0.01)


@pytest.mark.slow
def test_25_noisy_and_partly_missing_attributes():
    truth = load_dataset(*format_linear(25, NOISE, MISSING)).truth
    assert not truth.is_lower_bound
    assert truth.bayes_error == pytest.approx(compute_linear_error(25, 0.5, 0.2), abs=0.004)


def test_regression():
    concept = format_concept("sum('x*')", 'task="regression" stddev="1"')
    truth = load_dataset('<attgen attname="x" count="4" type="normal"/>', concept, NOISE, MISSING).truth
    variance = 1 + 4 * (0.2 + 0.8 * 0.2)
    assert truth.noise_variance == pytest.approx(variance, rel=0.01)
    assert truth.r2 == pytest.approx(1 - variance / 5, abs=0.01)
    assert truth.clean_bayes_error == pytest.approx(1)


@pytest.mark.slow
def test_the_interval_holds_the_bayes_error():
    """Three misses in 40 have a probability below 1% at 99% confidence."""
    expected = compute_linear_error(2, 0.5, 0.2)
    truths = [load_dataset(*TWO_CORRUPTED_INPUTS, seed=seed, tolerance=0.04).truth for seed in range(40)]
    assert sum(not truth.bayes_error_low <= expected <= truth.bayes_error_high for truth in truths) < 3
    assert np.std([truth.bayes_error for truth in truths]) == pytest.approx(
        truths[0].standard_error, rel=0.35
    )


@pytest.mark.parametrize("corruption", ["", '<noise attributes="x" stddev="1" scale="1"/>'])
def test_auc_and_log_loss(corruption):
    transition = '<attgen type="normal"/><attgen type="normal" mean="2"/>'
    x = f'<attgen attname="x" type="transition" parent="y">{transition}</attgen>'
    truth, distance = load_dataset(Y, x, corruption, target="y").truth, 2**0.5 if corruption else 2
    assert truth.auc == pytest.approx(PHI(distance / 2**0.5), abs=0.005)
    expected_loss = stats.norm(distance**2 / 2, distance).expect(lambda log_odds: np.logaddexp(0, -log_odds))
    assert truth.log_loss == pytest.approx(expected_loss, abs=0.005)


def test_an_uninformative_posterior_has_an_auc_of_one_half():
    truth = load_dataset('<attgen attname="y" type="fixedprob" cardinality="3"/>', X, target="y").truth
    assert truth.auc == pytest.approx(0.5)
    assert truth.log_loss == pytest.approx(np.log(3))


@pytest.mark.parametrize(
    ("concept", "expected"),
    [
        ('<concept type="parity" inputs="x*"/>', 1),
        (format_concept("x1 == '1' and x2 == '1' and x3 == '1'"), 0.25),
    ],
)
def test_concept_variation(concept, expected):
    truth = load_dataset('<attgen attname="x" count="3" type="fixedprob" values="0;1"/>', concept).truth
    assert truth.concept_variation == pytest.approx(expected, abs=0.015)


def test_each_rows_posterior_is_the_closed_form():
    spec = load_dataset(*format_linear(4, NOISE, MISSING), rows=500)
    cells = spec.sample().drop(columns="y")
    expected = PHI(0.8 * cells.sum(axis=1) / np.sqrt(4 - 0.8 * cells.count(axis=1)))
    errors = spec.sample_truth().p_c2 - expected
    assert errors.std() < 0.02
    assert abs(errors.mean()) < 0.003


@pytest.mark.parametrize("name", ["noise and outliers", "missing not at random", "proxy", "hidden sums"])
def test_the_posterior_is_calibrated_on_fresh_labels(name):
    spec = load_dataset(*CLOSED_FORMS[name][0], target="y", rows=3000)
    predicted, observed = spec.sample_truth().iloc[:, 2].to_numpy(), spec.sample().y.cat.codes.to_numpy()
    for quintile in np.array_split(np.argsort(predicted), 5):
        std = np.sqrt((predicted[quintile] * (1 - predicted[quintile])).sum())
        assert abs((observed[quintile] - predicted[quintile]).sum()) < 4 * std + 1


@pytest.mark.parametrize(
    "name", ["noise and outliers", "proxy", "class-conditional", "a missing copula member"]
)
def test_a_rows_posterior_does_not_depend_on_the_batch(name, monkeypatch):
    spec = load_dataset(*CLOSED_FORMS[name][0], target="y", rows=200)
    expected = spec.sample_truth().head(20)
    monkeypatch.setattr(importance_sampling, "_BATCH_PARTICLE_COUNT", 1)
    assert spec.sample_truth(20).equals(expected)


def test_the_truth_file_does_not_depend_on_jobs(tmp_path):
    spec = load_dataset(X, THRESHOLD, '<missing attributes="x" rate=".01"/>', rows=70_000, tolerance=0.1)
    for jobs in (1, 2):
        spec.build(tmp_path / f"{jobs}.csv", truth=True, jobs=jobs)
    assert (tmp_path / "1.truth.csv").read_bytes() == (tmp_path / "2.truth.csv").read_bytes()


def test_each_rows_truth_does_not_need_the_statistics(monkeypatch):
    monkeypatch.setattr("datagen.truth.clean._compute_statistics", None)
    assert load_dataset(*TWO_CORRUPTED_INPUTS).sample_truth(5).p_c1.notna().all()


def test_an_absent_cell_is_no_evidence_but_a_missing_one_is():
    spec = load_dataset(*CLOSED_FORMS["missing not at random"][0])
    cells, absent = {"x": np.array([np.nan, np.nan, 1.0])}, {"x": np.array([False, True, True])}
    assert compute_written_posterior(spec, cells, 3, absent=absent)[1] == pytest.approx(
        [0.75, 0.5, 0.5], abs=0.02
    )


def test_a_clean_spec_marginalises_an_unexpected_missing_cell():
    cells = {"x1": np.array([1.0, 1.0]), "x2": np.array([np.nan, -2.0])}
    posterior = compute_written_posterior(load_dataset(*format_linear(2)), cells, 2)
    assert posterior[1] == pytest.approx([PHI(1), 0], abs=0.005)


def test_a_proxy_of_a_missing_cause_is_relevant():
    assert load_dataset(*PROXY, tolerance=0.1).truth.relevant == ("x", "proxy")
    assert load_dataset(*PROXY[:-1]).truth.relevant == ("x",)


def test_the_active_concept_labelled_the_row():
    children = '<concept type="formula" expr="x > 0"/><concept type="formula" expr="0 > x"/>'
    concept = f'<concept attname="y" type="combi" mode="drift" at="100" width="100">{children}</concept>'
    spec = load_dataset(X, concept, rows=200)
    frame = spec.sample()
    assert (((frame.x > 0) == (frame.y == "c2")) == (spec.sample_truth().active_concept == 1)).all()


def test_a_goal_sets_the_noise():
    spec = load_dataset(
        '<param name="noise" min=".1" max="3"/>',
        X,
        THRESHOLD,
        '<noise attributes="x" stddev="${noise}"/>',
        '<goal feature="truth.bayes_error" value=".25"/>',
        tolerance=0.03,
    )
    assert np.arctan(float(spec.params["noise"])) / np.pi == pytest.approx(0.25, abs=0.015)


def test_a_goal_on_a_bound_is_refused():
    with pytest.raises(DatagenError, match="only a bound is known"):
        load_dataset(
            '<param name="cut" values="0;.1"/>',
            '<attgen attname="h" type="normal" hidden="true"/>',
            '<attgen attname="x" type="formula" expr="h * h"/>',
            format_concept("h > ${cut}"),
            '<goal feature="truth.bayes_error" value="0"/>',
            tolerance=0.1,
        )


def rewrite_manifest(path, **values):
    document = json.loads(path.read_text()) | values
    del document["checksum"]
    path.write_text(json.dumps(document))


def test_verify_recomputes_the_bayes_error(tmp_path):
    load_dataset(*TWO_CORRUPTED_INPUTS, rows=50, tolerance=0.05).build(tmp_path / "a.csv", truth=True)
    assert not datagen.verify(tmp_path / "a.csv", rebuild=True).faults
    rewrite_manifest(tmp_path / "a.csv.json", truth={"bayes_error": 0.0})
    (error,) = datagen.verify(tmp_path / "a.csv", rebuild=True).faults
    assert "a Bayes error of 0," in error.message


def test_a_format_1_manifest_has_the_clean_truth(tmp_path):
    load_dataset(*TWO_CORRUPTED_INPUTS, rows=50, tolerance=0.05).build(tmp_path / "a.csv", truth=True)
    truth_path = tmp_path / "a.truth.csv"
    columns = pd.read_csv(truth_path, dtype=str)[["y", "clean_p_c1", "clean_p_c2", "x1", "x2"]]
    columns.set_axis(["y", "p_c1", "p_c2", "x1", "x2"], axis=1).to_csv(truth_path, index=False)
    truth_file = {"file": truth_path.name, "sha256": compute_file_sha256(truth_path)}
    rewrite_manifest(
        tmp_path / "a.csv.json", format_version=1, truth={"bayes_error": 0.0}, truth_file=truth_file
    )
    assert not datagen.verify(tmp_path / "a.csv", rebuild=True).faults


@pytest.mark.slow
@settings(max_examples=10)
@given(random_elements(), st.sampled_from(["x1", "y"]))
def test_the_error_on_fresh_labels_is_within_the_interval(elements, target):
    assume(f'attname="{target}"' in "".join(elements))
    spec = load_dataset(*elements, target=target, rows=1500, tolerance=0.05)
    truth, labels = spec.truth, spec.sample()[target]
    if truth.bayes_error is None:
        assert truth.reason
        return
    rows = spec.sample_truth()[labels.notna()]
    labels = labels.dropna()
    assume(rows.filter(regex="^(p_|mean$)").notna().all(axis=None))
    if labels.dtype == "category":
        losses = rows.filter(regex="^p_").to_numpy().argmax(axis=1) != labels.cat.codes
    else:
        losses = (labels - rows["mean"]) ** 2
    margin = 5 * losses.std() / len(losses) ** 0.5 + 0.005
    assert losses.mean() >= truth.bayes_error_low - margin
    assert truth.is_lower_bound or losses.mean() <= truth.bayes_error_high + margin


EXPONENTIAL = '<attgen attname="q" type="formula" expr="exp(x)"/>'
HIDDEN_X = '<attgen attname="x" type="normal" hidden="true"/>'


def test_a_non_linear_formula_of_an_absent_cell_is_not_ignored():
    truth = load_dataset(X, EXPONENTIAL, THRESHOLD).truth
    probabilities = truth.predict_proba(pd.DataFrame({"x": [np.nan, 1, np.nan], "q": [np.e, np.e, np.nan]}))
    assert probabilities.c2.tolist() == pytest.approx([np.nan, 1, 0.5], abs=1e-3, nan_ok=True)
    assert truth.compute_importance(rows=50).shapley.isna().all()


@pytest.mark.parametrize(
    "column",
    [
        EXPONENTIAL,
        '<attgen attname="q" type="combi"><attgen type="formula" expr="x"/><attgen type="normal"/></attgen>',
    ],
)
def test_a_posterior_that_no_particle_reaches_is_empty(column):
    rows = load_dataset(HIDDEN_X, column, THRESHOLD).sample_truth(20)
    assert rows.p_c1.isna().all()
    assert rows.clean_p_c1.notna().all()


def test_equal_rows_resolve_a_rare_event():
    concept = format_concept("1000 * (x > 3)", 'task="regression" stddev="1"')
    spec = load_dataset(X, concept, '<missing attributes="x" rate=".5"/>', rows=20, tolerance=0.03)
    row = spec.sample_truth()[spec.sample().x.isna()].iloc[0]
    assert row["mean"] == pytest.approx(1000 * PHI(-3), rel=0.04)
    assert row.stddev == pytest.approx(1000 * (PHI(-3) * PHI(3)) ** 0.5, rel=0.02)
    assert spec.truth.r2 == pytest.approx(0.5, abs=0.03)


def test_a_certain_posterior_has_no_divergence_from_the_sampled_one():
    branches = '<attgen type="uniform" min="-3" max="-2"/><attgen type="uniform" min="2" max="3"/>'
    x, noise = (
        f'<attgen attname="x" type="combi">{branches}</attgen>',
        '<noise attributes="x" stddev=".1" scale="1"/>',
    )
    scores = load_dataset(x, THRESHOLD, noise, tolerance=0.04).truth.score(
        lambda frame: (frame.x > 0) * 1.0, 200
    )
    assert scores.kl_divergence < 1e-4


def test_tied_posteriors():
    bits = '<attgen attname="b" count="2" type="fixedprob" values="f;t"/>'
    spec = load_dataset(bits, format_concept("b1 != b2"), '<noise attributes="b*" rate=".1"/>', rows=20)
    assert spec.truth.auc == pytest.approx(0.82, abs=0.005)
    assert spec.sample_truth()[["p_c1", "p_c2"]].max(axis=1).tolist() == pytest.approx([0.82] * 20, abs=0.003)


def test_a_costly_mixture_gives_a_bound_and_no_posterior():
    spec = datagen.load("""<dataset rows="20">
      <attgen attname="x" type="normal"/>
      <attgen attname="m" latent="x" type="combi">
        <attgen weight="1" type="normal"/><attgen weight="sigmoid(x)" type="gamma" shape="2"/>
      </attgen>
      <concept type="formula" expr="x > 0" values="n;p"/>
      <noise attributes="x" stddev=".5"/>
    </dataset>""")
    assert spec.truth.is_lower_bound
    assert "too costly" in spec.truth.reason
    assert spec.sample_truth()["p_p"].isna().all()
