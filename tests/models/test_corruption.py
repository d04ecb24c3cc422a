import json
import re
from pathlib import Path

import pandas as pd
import pytest

from tests.specs import format_dataset, get_error_message, sample_dataset

COLUMNS = (
    '<attgen attname="x" count="2" type="gamma" shape="4" scale="500"/>'
    '<attgen attname="age" type="normal" mean="50" stddev="4" decimals="0"/>'
    '<attgen attname="c" type="fixedprob" values="a;b"/><attgen '
    'attname="d" type="fixedprob" cardinality="4"/>'
)
ROW_COUNT = 200_000


@pytest.fixture(scope="module")
def clean_frame():
    return sample_dataset(COLUMNS, rows=ROW_COUNT)


def test_flips_match_the_rate_and_are_nested(clean_frame):
    low, high = (
        sample_dataset(COLUMNS, f'<noise attributes="c;d" rate="{rate}"/>', rows=ROW_COUNT) != clean_frame
        for rate in (0.1, 0.2)
    )
    assert low.mean().tolist() == pytest.approx([0, 0, 0, 0.1, 0.1], abs=0.003)
    assert (high >= low).all().all()


def test_flips_by_matrix(clean_frame):
    noisy = sample_dataset(COLUMNS, '<noise attributes="c" matrix=".9 .1; .3 .7"/>', rows=ROW_COUNT)
    assert pd.crosstab(clean_frame.c, noisy.c, normalize="index").b.tolist() == pytest.approx(
        [0.1, 0.7], abs=0.005
    )


@pytest.mark.parametrize("stddev", [0.05, 0.8])
def test_gaussian_noise_is_in_the_attributes_own_units_even_when_rounded(clean_frame, stddev):
    noisy = sample_dataset(COLUMNS, f'<noise attributes="x1;age" stddev="{stddev}"/>', rows=ROW_COUNT)
    for name in ("x1", "age"):
        assert (noisy[name] - clean_frame[name]).std() / clean_frame[name].std() == pytest.approx(
            stddev, rel=0.02
        )
    assert (noisy.age % 1 == 0).all()


def test_outliers_are_restricted_by_where(clean_frame):
    noisy = sample_dataset(
        COLUMNS, '<noise attributes="x1" outliers=".02" where="c == \'a\'"/>', rows=ROW_COUNT
    )
    changed = noisy.x1 != clean_frame.x1
    assert changed.groupby(clean_frame.c).mean().tolist() == pytest.approx([0.02, 0], abs=0.002)
    assert ((noisy.x1[changed] - 2000).abs() / 1000).between(5, 10).all()


def test_missingness_is_independent_across_columns():
    missing = sample_dataset(COLUMNS, '<missing attributes="x1;c" rate=".2"/>', rows=ROW_COUNT).isna()
    assert (missing.x1 & missing.c).mean() == pytest.approx(0.04, abs=0.002)


@pytest.mark.parametrize("where", ["", 'where="age > 55"'])
@pytest.mark.parametrize(
    ("mechanism", "cause"), [('"mar" cause="x2"', "x2"), ('"mar" cause="d"', "d"), ('"mnar"', "x1")]
)
def test_the_rate_holds_under_every_mechanism(clean_frame, mechanism, cause, where):
    frame = sample_dataset(
        COLUMNS, f'<missing attributes="x1" rate=".05" mechanism={mechanism} {where}/>', rows=ROW_COUNT
    )
    is_selected = clean_frame.age > (55 if where else 0)
    missing = frame.x1.isna()
    assert missing[is_selected].mean() == pytest.approx(0.05, abs=0.005)
    assert not missing[~is_selected].any()
    assert (
        missing[is_selected].corr(clean_frame[cause].cat.codes if cause == "d" else clean_frame[cause]) > 0.15
    )
    assert frame.x1.dropna().equals(clean_frame.x1[~missing])


def test_class_shares_include_label_noise(cli):
    elements = '<concept type="linear" balance=".99;.01"/>', '<noise attributes="class" rate=".1"/>'
    Path("a.xml").write_text(format_dataset(COLUMNS, *elements))
    cli("build", "a.xml", "-o", "a.csv")
    proportions = json.loads(Path("a.csv.json").read_text())["truth"]["class_shares"]
    assert [round(proportion, 3) for proportion in proportions.values()] == [0.892, 0.108]
    assert re.search(r"\.892.*\.108", cli("check", "a.xml").out)


@pytest.mark.parametrize(
    ("element", "expected_message"),
    [
        ('<noise attributes="x1" rate=".1"/>', "use stddev or outliers"),
        ('<noise attributes="c" stddev=".1"/>', "use rate or matrix"),
        ('<noise attributes="x1" stddev=".1" rate=".1"/>', "applies to none"),
        ('<noise attributes="c"/>', "does nothing"),
        ('<noise attributes="d" matrix="1 0; 0 1"/>', "4 rows of 4"),
        ('<noise attributes="c" matrix=".9 .2; 0 1"/>', "1.1"),
        ('<noise attributes="z*" rate=".1"/>', "no attribute matches"),
        ('<missing attributes="c" rate=".1" cause="age"/>', "would be ignored"),
        ('<missing attributes="c" rate=".1" mechanism="mar"/>', "needs cause"),
        ('<missing attributes="c" rate=".1" mechanism="mar" cause="c"/>', "mnar"),
        ('<missing attributes="c" rate=".1"/><missing attributes="*" rate=".1"/>', "already"),
        (
            '<missing attributes="c" rate=".1"/><missing attributes="c" rate=".1" where="age > 50"/>',
            "already",
        ),
    ],
)
def test_invalid_corruptions_are_rejected(element, expected_message):
    message = get_error_message(COLUMNS, element)
    assert message.startswith("<text>:3: ")
    assert expected_message in message
