from xml.etree import ElementTree

import numpy as np
import pytest
from lxml import builder, etree

import datagen
from datagen import E

TEXT = '<dataset rows="50"><attgen attname="x" type="normal" count="3"/><concept type="tree"/></dataset>'


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, "3"),
        (np.float64(0.1), "0.1"),
        (False, "false"),
        ([0.7, 0.3], "0.7;0.3"),
        (["a;b", "c"], "a\\;b;c"),
        ([[0.9, 0.1], [0.2, 0.8]], "0.9 0.1; 0.2 0.8"),
        ({"shift": 2, "flip": 0}, "shift=2;flip=0"),
        ('x < "a"', 'x < "a"'),
        (None, None),
    ],
)
def test_attribute_values_are_formatted(value, expected):
    assert E.attgen(value=value).get("value") == expected


def test_a_trailing_underscore_is_removed():
    assert E.repeat(as_="i").keys() == ["as"]


def test_a_reused_child_stays_in_its_first_parent():
    child = E.attgen(type="normal")
    parents = [E.dataset([child]), E.dataset(child)]
    assert [len(parent) for parent in parents] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "keywords"), [(["x"], {}), ([3], {}), ([], {"values": {"a", "b"}}), ([], {"attname": "\0"})]
)
def test_invalid_content_is_refused(arguments, keywords):
    with pytest.raises(datagen.DatagenError, match="<attgen> cannot"):
        E.attgen(*arguments, **keywords)


@pytest.mark.parametrize(
    "element",
    [
        E.dataset(E.attgen(attname="x", type="normal", count=3), E.concept(type="tree"), rows=50),
        etree.fromstring(TEXT),
        etree.fromstring(TEXT).getroottree(),
        builder.E.wrapper(etree.fromstring(TEXT), "tail")[0],
    ],
)
def test_an_element_loads_as_its_text(element):
    assert datagen.load(element).sample().equals(datagen.load(TEXT).sample())


def test_other_functions_take_an_element():
    assert datagen.expand(etree.fromstring(TEXT)) == datagen.expand(TEXT)


def test_an_error_has_the_line_of_the_element():
    with pytest.raises(datagen.DatagenError, match=r"<text>:3: .*stddev"):
        datagen.load(E.dataset(E.attgen(type="normal"), E.attgen(type="normal", stddev=-1)))


@pytest.mark.parametrize("source", [None, 3, {"rows": 3}, TEXT.encode(), ElementTree.fromstring(TEXT)])
def test_load_refuses_other_objects(source):
    with pytest.raises(datagen.DatagenError, match="expected a spec's path, its XML text or an lxml element"):
        datagen.load(source)
