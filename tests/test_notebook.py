import pytest
from lxml import html

import datagen
from datagen import E
from datagen.notebook import MAX_ROWS, format_html

MARKUP = "<b onclick='x'>&amp;$1$"


def get_cell_texts(value):
    return [cell.text_content() for cell in html.fromstring(value._repr_html_()).iter("td")]


@pytest.fixture
def spec():
    return datagen.load(
        E.dataset(
            E.attgen(attname=MARKUP, type="fixedprob", values=["<i>", "b"]),
            E.attgen(attname="x", type="normal"),
            E.concept(type="tree", bayeserror=0.1),
            rows=77,
        )
    )


def test_a_spec_lists_its_attributes_as_text(spec):
    assert {"77", MARKUP, "<i>, b", "attgen normal", "concept tree"} <= set(get_cell_texts(spec))


def test_a_check_lists_the_attributes_as_text(spec):
    assert MARKUP in get_cell_texts(datagen.check(spec))


def test_the_truth_shows_the_bayes_error(spec):
    assert f"{spec.truth.bayes_error:.4g}" in get_cell_texts(spec.truth)


def test_a_verification_shows_its_status(spec, tmp_path):
    assert "True" in get_cell_texts(datagen.verify(spec.build(tmp_path / "data.csv")))


def test_a_suite_lists_its_datasets(grid):
    suite = datagen.load(grid)
    assert {cell.name for cell in suite} <= set(get_cell_texts(suite))


def test_a_coverage_shows_its_dataset_count(grid):
    assert "8" in get_cell_texts(datagen.cover(grid, against=False, jobs=1))


def test_titles_and_keys_stay_text():
    page = html.fromstring(format_html(MARKUP, {MARKUP: 1, MARKUP * 2: [{MARKUP: MARKUP}]}))
    assert page.xpath("//*[@onclick]") == []


def test_a_long_list_is_truncated():
    page = html.fromstring(format_html("", {"items": [{"index": index} for index in range(1000)]}))
    assert len(page.xpath("//td")) == MAX_ROWS
    assert f"first {MAX_ROWS} of 1,000" in page.text_content()
