import pytest

import datagen
from tests.specs import format_dataset, get_error_message, load_dataset, sample_dataset

X = '<attgen attname="x" type="normal"/>'
WIDTH = '<param name="width" value="3"/>'


@pytest.mark.parametrize(
    ("condition", "expected"),
    [("width > 2", "xy"), ("width > 3", "x"), ("${width} == 3", "xy"), ("width", "xy"), ("false", "x")],
)
def test_an_element_is_kept_only_where_its_condition_holds(condition, expected):
    frame = sample_dataset(WIDTH, X, f'<attgen attname="y" type="normal" if="{condition}"/>')
    assert list(frame) == list(expected)


def test_a_true_condition_changes_no_draw():
    attgen = '<attgen attname="y" type="normal" mean="${{uniform(0, 9)}}" {}/>'
    assert load_dataset(attgen.format('if="true"')).expanded == load_dataset(attgen.format("")).expanded


def test_the_templates_of_an_omitted_element_are_not_evaluated():
    assert list(sample_dataset(X, '<attgen type="normal" mean="${1 / 0}" if="false"/>')) == ["x"]


def test_parameters_with_exclusive_conditions_share_a_name():
    text = format_dataset(
        '<param name="value" value="1" if="kind == \'a\'"/>',
        '<param name="value" value="2" if="kind != \'a\'"/>',
        '<param name="kind" value="a"/>',
        '<attgen attname="x" type="constant" value="${value}"/>',
    )
    assert [datagen.load(text, {"kind": kind}).sample().x[0] for kind in "ab"] == [1, 2]


def test_a_random_condition_is_drawn_for_each_copy():
    frame = sample_dataset(
        '<repeat count="200"><attgen type="normal" if=".25 > uniform(0, 1)"/></repeat>', rows=1
    )
    assert 30 < frame.shape[1] < 70


def test_a_pattern_whose_attributes_are_omitted_is_skipped():
    frame = sample_dataset(
        X, '<attgen attname="j1" type="normal" if="0"/>', '<missing attributes="j*" rate=".5"/>'
    )
    assert list(frame) == ["x"]


def test_a_suite_applies_conditions_to_templates_and_inside_them():
    suite = datagen.load(
        f"""<suite>{WIDTH}<param name="extra" values="0;1"/>
          <dataset name="a" if="width > 2">{X}<attgen attname="y" type="normal" if="extra"/></dataset>
          <dataset name="b" if="width > 3">{X}</dataset>
        </suite>"""
    )
    assert [list(cell.sample()) for cell in suite] == [["x"], ["x", "y"]]


@pytest.mark.parametrize(
    ("condition", "expected"), [("widht > 2", "there is no parameter 'widht'"), ("'a'", "not true or false")]
)
def test_an_invalid_condition_is_a_located_error(condition, expected):
    message = get_error_message(WIDTH, f'<attgen type="normal" if="{condition}"/>')
    assert message.startswith(f'<text>:3: if="{condition}"')
    assert expected in message


def test_the_root_takes_no_condition():
    assert "root element cannot be left out" in get_error_message(X, **{"if": "true"})
