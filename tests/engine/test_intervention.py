import pickle

import numpy as np
import pytest
from scipy.special import expit

import datagen
from datagen.experiments.dataset import generate_dataset
from tests.specs import get_error_message, load_dataset

CONFOUNDED = (
    '<param name="effect" value="2"/>',
    '<attgen attname="u" type="normal" hidden="true"/>',
    '<attgen attname="x" type="normal" mean="u" decimals="1"/>',
    '<attgen attname="t" type="binomial" trials="1" p="sigmoid(x)"/>',
    '<attgen attname="y" type="normal" mean="x + ${effect} * t"/>',
)
CALIBRATED = (
    '<attgen attname="x" count="2" type="normal"/>',
    '<concept attname="t" type="linear" inputs="x1" values="0;1" bayeserror=".3"/>',
    '<concept attname="y" type="linear" inputs="x1;x2;t" balance=".7;.3" bayeserror=".2"/>',
    '<noise attributes="x1" stddev=".5"/>',
    '<missing attributes="x2" rate=".2" mechanism="mar" cause="x1"/>',
)
TREATED = '<variant name="treated" paired="true"><attgen attname="t" type="constant" value="1"/></variant>'


def test_individual_effects_equal_the_coefficient():
    spec = load_dataset(*CONFOUNDED, target="y")
    treated, untreated = (spec.intervene({"t": value}).sample() for value in (1, 0))
    assert (treated["y"] - untreated["y"]).to_numpy() == pytest.approx(2)
    assert treated["x"].equals(spec.sample()["x"])


def test_rows_that_already_had_the_value_are_unchanged():
    spec = load_dataset(*CALIBRATED)
    observed, treated = spec.sample(), spec.intervene({"t": 1}).sample()
    is_treated = observed["t"] == "1"
    assert treated[is_treated].equals(observed[is_treated])
    assert not treated["y"].equals(observed["y"])


def test_descendants_follow_their_mechanism():
    treated = load_dataset(*CONFOUNDED, target="y", rows=20000).intervene({"x": 1}).sample()
    assert treated["t"].mean() == pytest.approx(expit(1), abs=0.01)


def test_noise_keeps_its_scale_and_its_random_numbers():
    spec = load_dataset(*CALIBRATED)
    noise = spec.sample()["x1"] - spec.sample_truth()["x1"]
    assert (spec.intervene({"x1": 3}).sample()["x1"] - 3).to_numpy() == pytest.approx(noise.to_numpy())


def test_a_hidden_attribute_stays_hidden():
    frame = load_dataset(*CONFOUNDED, target="y").intervene({"u": 10}).sample()
    assert list(frame) == ["x", "t", "y"]
    assert frame["x"].mean() == pytest.approx(10, abs=0.15)


def test_a_paired_variant_equals_the_intervention():
    spec = load_dataset(*CALIBRATED, TREATED)
    expected = spec.intervene({"t": "1"}).sample(sample=3)
    assert spec.variants["treated"].sample(sample=3).equals(expected)
    assert datagen.load(spec.expanded).variants["treated"].sample(sample=3).equals(expected)


def test_a_paired_variant_can_set_a_parameter():
    spec = load_dataset(*CONFOUNDED, '<variant name="v" paired="true" set="effect=3"/>', target="y")
    observed = spec.sample()
    assert np.allclose(spec.variants["v"].sample()["y"] - observed["y"], observed["t"])


def test_an_unpaired_variant_cannot_replace_a_concept():
    assert 'add paired="true"' in get_error_message(*CALIBRATED, TREATED.replace(' paired="true"', ""))


def test_a_holdout_on_a_paired_variant_tests_on_other_individuals():
    dataset = generate_dataset(load_dataset(*CALIBRATED, TREATED), None, 0)
    assert not np.isin(dataset.generate_variant("treated").x[:, 0], dataset.matrix.x[:, 0]).any()


def test_variants_have_the_same_intervention():
    spec = load_dataset(*CONFOUNDED, '<variant name="test" set="effect=3"/>', target="y")
    frame = spec.intervene({"t": 1}).variants["test"].sample()
    assert frame.equals(spec.variants["test"].intervene({"t": 1}).sample())
    assert np.allclose(frame["y"] - spec.variants["test"].intervene({"t": 0}).sample()["y"], 3)


def test_an_intervened_spec_builds_and_verifies(tmp_path):
    spec = load_dataset('<param name="mechanism" value="1"/>', *CALIBRATED, name="trial").intervene({"t": 1})
    assert spec.name == "trial_do_t=1"
    assert datagen.verify(spec.build(tmp_path / "treated.csv")).ok


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "sets no attribute"),
        ({"z": 1}, "there is no attribute 'z'"),
        ({"x": "high"}, "pass a finite number"),
        ({"x": np.nan}, "pass a finite number"),
        ({"x": 0.25}, 'decimals="1"'),
        ({"c": "z"}, "not one of its labels"),
    ],
)
def test_invalid_values_are_refused(values, message):
    spec = load_dataset(*CONFOUNDED, '<attgen attname="c" type="fixedprob" values="a;b"/>')
    with pytest.raises(datagen.DatagenError, match=message):
        spec.intervene(values)


@pytest.mark.parametrize(
    "select",
    [lambda spec: spec, lambda spec: spec.variants["treated"], lambda spec: spec.intervene({"x": 1})],
    ids=["base", "variant", "intervention"],
)
def test_a_spec_survives_pickling(select):
    spec = select(load_dataset(*CONFOUNDED, TREATED, target="y"))
    restored = pickle.loads(pickle.dumps(spec))
    assert restored.sample().equals(spec.sample())
    assert (restored.name, restored.params, restored.text) == (spec.name, spec.params, spec.text)
    assert [variant.sample().to_dict() for variant in restored.variants.values()] == [
        variant.sample().to_dict() for variant in spec.variants.values()
    ]


def test_the_horizon_survives_pickling_and_intervention():
    spec = load_dataset(
        '<attgen attname="x" count="2" type="normal" mean="row / 1000"/>',
        '<concept type="linear" balance=".5;.5"/>',
    )
    with pytest.raises(datagen.DatagenError, match="exceeds the horizon"):
        pickle.loads(pickle.dumps(spec.intervene({"x1": 0}))).sample(2000)
