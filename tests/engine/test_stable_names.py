"""Identifiers in the source that are also XML names or seed material."""

import pytest

import datagen
from datagen.attgens.element import TYPES

XML_ATTRIBUTES = {
    "normal": "mean stddev min max",
    "uniform": "min max",
    "lognormal": "mu sigma min max",
    "gamma": "shape scale min max",
    "beta": "alpha beta min max",
    "student": "df min max",
    "integer": "min max",
    "poisson": "mean min max",
    "binomial": "trials p min max",
    "exponential": "mean min max",
    "weibull": "shape scale min max",
    "pareto": "shape scale min max",
    "zipf": "exponent min max",
}


@pytest.mark.parametrize("type_name", XML_ATTRIBUTES)
def test_distribution_class_and_field_names_are_the_released_xml_names(type_name):
    assert [field.name for field in TYPES[type_name].fields] == XML_ATTRIBUTES[type_name].split()


@pytest.mark.parametrize(
    ("design", "expected_name", "expected_seed", "expected_level"),
    [
        ('design="sobol" size="2"', "s_p0002_r1", 53141359997884, 0.816327),
        ('design="lhs" size="2"', "s_p0002_r1", 53141359997884, 0.510204),
        ('design="random" size="2"', "s_p0002_r1", 53141359997884, 1),
        ('design="factorial"', "s_a=0.020408_r1", 61808913781972, 0.020408),
    ],
)
def test_golden_suite_cells(design, expected_name, expected_seed, expected_level):
    cell = datagen.load(f"""<suite name="s" seed="3" {design}>
        <param name="a" min="0" max="1" levels="50"/><param name="b" value="${{randint(1, 1000)}}"/>
        <dataset><attgen type="normal" mean="${{a + b}}"/></dataset></suite>""")[1]
    assert cell.name == expected_name
    assert cell.seed == expected_seed
    assert cell.params == {"a": expected_level, "b": 946}
