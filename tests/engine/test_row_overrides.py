"""Row counts that would contradict a spec's declarations."""

import pytest

import datagen
from tests.specs import format_dataset, load_dataset

DRIFTING = '<attgen attname="x" type="normal" mean="row / 500"/>'
STATIONARY = '<attgen attname="z" type="normal"/>'
BALANCED = '<concept attname="y" type="linear" balance=".5;.5"/>'


@pytest.mark.parametrize(
    "element",
    [
        BALANCED,
        '<concept type="linear" bayeserror=".2"/>',
        '<concept type="linear" task="regression" r2=".5"/>',
        '<missing attributes="z" mechanism="mar" cause="x" rate=".2"/>',
    ],
)
def test_rows_beyond_the_horizon_of_a_calibration_are_refused(element):
    with pytest.raises(datagen.DatagenError, match='horizon="1001"'):
        load_dataset(DRIFTING, STATIONARY, element).sample(1001)


def test_every_entry_point_refuses_rows_beyond_the_horizon(tmp_path):
    text = format_dataset(DRIFTING, BALANCED)
    spec = datagen.load(text)
    for call in (
        lambda: spec.sample_truth(2000),
        lambda: spec.batches(10, 2000),
        lambda: datagen.build(spec, f"{tmp_path}/out/", rows=2000),
        lambda: datagen.build(f"<suite>{text}</suite>", f"{tmp_path}/out/", rows=2000),
        lambda: load_dataset(DRIFTING, BALANCED, '<variant name="test" rows="2000"/>').build(tmp_path),
    ):
        with pytest.raises(datagen.DatagenError, match="horizon"):
            call()
    assert not list(tmp_path.iterdir())


def test_a_prefix_is_allowed():
    spec = load_dataset(DRIFTING, BALANCED)
    assert spec.sample(100).equals(spec.sample().head(100))


@pytest.mark.parametrize(
    ("elements", "attributes"),
    [
        ([DRIFTING, BALANCED], {"horizon": 20000}),
        ([DRIFTING, STATIONARY, BALANCED.replace("type=", 'inputs="z" type=')], {}),
        ([STATIONARY, '<concept attname="y" type="combi" mode="drift" balance=".5;.5"/>'], {}),
    ],
)
def test_more_rows_are_allowed_where_the_balance_holds(elements, attributes):
    proportions = load_dataset(*elements, **attributes).sample(20000)["y"].value_counts(normalize=True)
    assert proportions.iloc[0] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("suite_param", "template_param", "rows_expression"),
    [
        ("", "", "${n}"),
        ("", "", "${2 * n}"),
        ('<param name="m" value="${n + 1}"/>', "", "${m}"),
        ("", '<param name="m" value="${n + 1}"/>', "${m}"),
    ],
)
def test_rows_are_refused_where_a_factor_sets_them(tmp_path, suite_param, template_param, rows_expression):
    template = format_dataset(template_param, STATIONARY, rows=rows_expression)
    suite = f'<suite><param name="n" values="100;400"/>{suite_param}{template}</suite>'
    with pytest.raises(datagen.DatagenError, match="--set n="):
        datagen.build(suite, tmp_path, rows=50)


def test_rows_are_refused_for_the_expansion_of_such_a_suite(tmp_path):
    suite = f'<suite><param name="n" values="100;400"/>{format_dataset(STATIONARY, rows="${n}")}</suite>'
    with pytest.raises(datagen.DatagenError, match="--set n="):
        datagen.build(datagen.expand(suite), tmp_path, rows=50)
