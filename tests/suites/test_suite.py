import pickle
from collections import Counter

import numpy as np
import pytest
from scipy.stats import qmc

import datagen
from datagen.errors import DatagenError

TEMPLATE = '<dataset rows="30"><attgen attname="x" type="normal" mean="${a}"/></dataset>'


def load_suite(factors, attributes="", templates=TEMPLATE, **options):
    return datagen.load(f'<suite name="s" {attributes}>\n{factors}\n{templates}</suite>', **options)


def get_factor_values(loaded_suite, name):
    return np.array([cell.params[name] for cell in loaded_suite])


def test_a_factorial_design_has_every_combination_in_every_replicate():
    loaded_suite = load_suite(
        '<param name="a" values="0;.5"/><param name="b" values="p;q;r"/>', 'replicates="2"'
    )
    combinations = [(cell.params["a"], cell.params["b"], cell.replicate) for cell in loaded_suite]
    assert combinations == [(a, b, r) for a in (0, 0.5) for b in "pqr" for r in (1, 2)]
    assert [loaded_suite[i] for i in range(len(loaded_suite))] == list(loaded_suite)
    assert loaded_suite[-1].name == "s_a=.5_b=r_r2"


def test_factorial_cells_are_paired_and_replicates_are_not():
    first, second_replicate, shifted, _ = load_suite('<param name="a" values="0;10"/>', 'replicates="2"')
    assert first.seed == shifted.seed
    assert first.seed != second_replicate.seed
    np.testing.assert_allclose(shifted.sample()["x"] - first.sample()["x"], 10)
    assert not np.isin(first.sample()["x"], second_replicate.sample()["x"]).any()


def test_extending_a_suite_changes_no_dataset():
    small = load_suite('<param name="a" values="1;2"/>')
    large = load_suite('<param name="a" values="0;1;2"/>', 'replicates="3"', TEMPLATE * 2)
    documents = {cell.name: cell.create_document().text for cell in large}
    assert len(documents) == 18
    assert all(documents[cell.name] == cell.create_document().text for cell in small)


def test_a_cell_pickles_and_is_a_standalone_spec():
    cell = load_suite('<param name="a" values="3"/><param name="label" value="$${x}"/>')[0]
    assert pickle.loads(pickle.dumps(cell)).sample().equals(cell.sample())
    standalone = datagen.load(cell.create_document().text)
    assert standalone.sample().equals(cell.sample())
    assert standalone.params == {"a": "3", "label": "${x}"}


@pytest.mark.parametrize("design", ["lhs", "sobol"])
def test_each_stratum_of_each_factor_has_one_point(design):
    loaded_suite = load_suite(
        '<param name="a" min="-1" max="3"/><param name="b" min=".001" max="10" scale="log"/>'
        '<param name="c" min="1" max="8" integer="true"/><param name="d" values="p;q;r;s"/>',
        f'design="{design}" size="64"',
    )
    unit_points = np.c_[
        (get_factor_values(loaded_suite, "a") + 1) / 4,
        (np.log10(get_factor_values(loaded_suite, "b")) + 3) / 4,
    ]
    assert (np.sort(np.floor(unit_points * 64), axis=0) == np.arange(64)[:, None]).all()
    assert Counter(get_factor_values(loaded_suite, "c")) == dict.fromkeys(range(1, 9), 8)
    assert Counter(get_factor_values(loaded_suite, "d")) == dict.fromkeys("pqrs", 16)
    assert len({cell.seed for cell in loaded_suite}) == 64


def test_sobol_discrepancy_matches_scipy():
    params = "".join(f'<param name="{name}" min="0" max="1"/>' for name in "abcd")
    points = load_suite(params, 'design="sobol" size="256"').design.unit_points.T
    reference_discrepancies = [qmc.discrepancy(qmc.Sobol(4, rng=seed).random(256)) for seed in range(10)]
    assert qmc.discrepancy(points) < 1.2 * max(reference_discrepancies)


@pytest.mark.parametrize("design", ["sobol", "random"])
def test_a_larger_design_starts_with_the_smaller(design):
    small = load_suite('<param name="a" min="0" max="1"/>', f'design="{design}" size="5"')
    assert small.with_size(12)[:5] == list(small)


@pytest.mark.parametrize(
    ("attributes", "levels"),
    [
        ('min="0" max="1" levels="5"', [0, 0.25, 0.5, 0.75, 1]),
        ('min="10" max="10000" scale="log" integer="true" levels="4"', [10, 100, 1000, 10000]),
        ('min="1" max="3" integer="true" levels="5"', [1, 2, 3]),
        ('min="-1" max="2" integer="true"', [-1, 0, 1, 2]),
    ],
)
def test_a_range_in_a_factorial_design(attributes, levels):
    assert get_factor_values(load_suite(f'<param name="a" {attributes}/>'), "a").tolist() == levels


def test_constants_functions_and_overrides():
    params = (
        '<param name="top" value="2"/><param name="k" values="1;${top}"/><param name="a" value="${3*k}"/>'
    )
    assert get_factor_values(load_suite(params, 'replicates="${top}"'), "a").tolist() == [3, 3, 6, 6]
    assert get_factor_values(load_suite(params, params={"top": 5}), "a").tolist() == [3, 15]
    assert get_factor_values(load_suite(params, params={"k": [2, 4, 6]}), "a").tolist() == [6, 12, 18]


def test_a_factor_or_an_override_replaces_a_templates_own_parameter():
    template = TEMPLATE.replace("<attgen", '<param name="a" value="1"/><attgen')
    assert load_suite('<param name="a" values="7"/>', templates=template)[0].load().params == {"a": "7"}
    assert load_suite("", templates=template, params={"a": 8})[0].load().params == {"a": "8"}


def test_repeated_templates_are_different_models():
    template = TEMPLATE.replace("<dataset", '<dataset name="t${a}"')
    loaded_suite = load_suite("", templates=f'<repeat count="3" as="a">{template}</repeat>')
    assert [cell.name for cell in loaded_suite] == ["t1_r1", "t2_r1", "t3_r1"]
    assert len({cell.seed for cell in loaded_suite}) == 3


def test_any_levels_give_distinct_plain_file_names():
    levels = ["a", "A", "../a", "..-a", "é", "è", "x" * 300, "x" * 301]
    params = "".join(f'<param name="{name * 30}" values="{";".join(levels)}"/>' for name in "bcd")
    names = [cell.name for cell in load_suite(params + '<param name="a" value="0"/>')]
    assert len({name.casefold() for name in names}) == 8**3
    assert all(len(name) <= 120 and "/" not in name for name in names)


@pytest.mark.parametrize(
    ("params", "attributes", "message"),
    [
        ('<param name="a" min="0" max="1"/>', "", ":2: a factorial design cannot cover a range"),
        ('<param name="a" values="1;2"/>', 'design="lhs"', ':1: <suite> needs size="..."'),
        ('<param name="a" values="1;2"/>', 'size="3"', 'design="factorial" has no size'),
        ('<param name="a" values="1;1"/>', "", ":2: values=\"1;1\": '1' is listed twice"),
        ('<param name="a" values="1" min="0"/>', "", "values is given too"),
        ('<param name="a"/>', "", "needs value="),
        ('<param name="a" min="2" max="1" levels="2"/>', "", "swap them"),
        ('<param name="a" min="0" max="1" scale="log" levels="2"/>', "", "needs a range above 0"),
        ('<param name="a" min=".5" max="3" integer="true"/>', "", "must be an integer"),
        ('<param name="file" values="1"/>', "", "index has a column of that name"),
        ('<param name="a" values="1"/>' * 2, "", "declared twice"),
        ('<param name="a" values="1;2"/>', 'replicates="${a}"', "differs between datasets"),
        ('<param name="a" values="1;2"/>', 'replicates="1000000"', "1,000,000 datasets in a suite"),
        (TEMPLATE.replace("<dataset", '<dataset name="S"'), "", "both build"),
    ],
)
def test_a_bad_suite_is_refused(params, attributes, message):
    with pytest.raises(DatagenError) as caught:
        load_suite(params, attributes)
    assert message in str(caught.value)
