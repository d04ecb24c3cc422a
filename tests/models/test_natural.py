import numpy as np
import pytest

import datagen
from tests.specs import get_error_message, load_dataset, sample_dataset

CLASS = '<attgen attname="class" type="fixedprob" values="a;b;c"/>'


@pytest.mark.parametrize("seed", range(4))
def test_the_columns_have_the_declared_names_and_nominal_share(seed):
    frame = sample_dataset('<natural attributes="20" nominal=".25" prefix="my; col"/>', seed=seed, rows=50)
    assert list(frame) == [f"my; col{number}" for number in range(1, 21)]
    assert frame.select_dtypes("category").shape[1] == 5


def test_the_expanded_spec_has_only_attgens_and_builds_the_same_rows():
    spec = load_dataset('<natural attributes="30" nominal=".3" sparse=".3" parent="class"/>', CLASS)
    assert {node.tag for node in spec.expanded_root.children} == {"attgen"}
    assert datagen.load(spec.expanded).sample().equals(spec.sample())


def test_correlation_is_controlled():
    def compute_correlation(correlation):
        frame = sample_dataset(
            f'<natural attributes="3" nominal="0" modes="1" precision="1000" correlation="{correlation}"/>',
            rows=5000,
        )
        return abs(np.triu(frame.corr("spearman"), 1)).max()

    assert compute_correlation(0) < 0.05
    assert compute_correlation(0.99) > 0.85


@pytest.mark.parametrize("seed", [2, 3])
def test_zero_correlation_gives_no_derived_columns(seed):
    natural = '<natural attributes="10" nominal="0" correlation="0" separation="0" interaction="0"/>'
    frame = sample_dataset(natural, seed=seed, rows=5000)
    assert np.nanmax(abs(np.triu(frame.corr("spearman"), 1))) < 0.05


def test_zero_attributes_give_no_columns():
    assert list(sample_dataset(CLASS, '<natural attributes="0" parent="class"/>')) == ["class"]


@pytest.mark.parametrize(("setting", "low", "high"), [("skew", 0.05, 1.5), ("precision", 2, 1000)])
def test_marginal_settings_are_monotonic(setting, low, high):
    def measure(value):
        frame = sample_dataset(f'<natural attributes="30" nominal="0" sparse="0" {setting}="{value}"/>')
        return (frame.skew().abs() if setting == "skew" else frame.nunique()).mean()

    assert measure(high) > 2 * measure(low)


def test_without_separation_or_interaction_the_class_is_unpredictable():
    natural = '<natural attributes="6" parent="class" separation="0" interaction="0"/>'
    assert load_dataset(CLASS, natural, target="class").truth.bayes_error == pytest.approx(2 / 3)


def test_the_posterior_has_the_error_that_the_truth_reports():
    natural = '<natural attributes="6" nominal=".5" parent="class" modes="3" interaction=".5"/>'
    spec = load_dataset(CLASS, natural, target="class", rows=20_000)
    predicted = spec.sample_truth()[["p_a", "p_b", "p_c"]].to_numpy().argmax(axis=1)
    assert not spec.truth.is_lower_bound
    assert np.mean(predicted != spec.sample()["class"].cat.codes) == pytest.approx(
        spec.truth.bayes_error, abs=0.012
    )


def test_a_concept_can_be_on_top_or_the_parent():
    spec = load_dataset(
        '<natural attributes="4"/>',
        '<concept type="tree" classes="3" inputs="x*"/>',
        '<natural attributes="2" prefix="z" parent="class"/>',
    )
    assert list(spec.sample()) == ["x1", "x2", "x3", "x4", "z1", "z2", "class"]


@pytest.mark.parametrize(
    "attrs", ['correlation="1"', 'skew="0"', 'skew="3" precision="1"', 'separation="100"', 'precision="1e6"']
)
def test_extreme_settings_give_valid_data(attrs):
    for seed in range(3):
        frame = sample_dataset(
            CLASS, f'<natural attributes="25" parent="class" nominal=".3" {attrs}/>', seed=seed
        )
        assert frame.notna().all(axis=None)


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ('nominal="1.5"', "from 0 to 1"),
        ('attributes="-1"', "0 or more"),
        ('prefix="age"', "choose another prefix"),
        ('parent="clas"', "no such attribute"),
        ('parent="age1"', "must be nominal"),
    ],
)
def test_an_impossible_setting_is_a_located_error(attrs, expected):
    message = get_error_message(CLASS, '<attgen attname="age1" type="normal"/>', f"<natural {attrs}/>")
    assert message.startswith(f"<text>:4: {attrs}")
    assert expected in message
