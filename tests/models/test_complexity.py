import pytest

import datagen
from tests.specs import get_error_message, load_dataset

INPUTS = '<attgen attname="x" count="10" type="normal"/>'


def load_concept(attrs):
    return load_dataset(INPUTS, f"<concept {attrs}/>", tolerance=0.04)


def count_elements_and_inputs(spec):
    return len(list(spec.model.graph["class"].node.walk())) + len(spec.model.graph["class"].parents)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("type_name", ["tree", "rules", "linear", "neural", "rbf", "parity", "combi"])
def test_the_size_grows_with_complexity(type_name, task):
    specs = [
        load_concept(f'type="{type_name}" task="{task}" complexity="{value}"') for value in (0, 0.3, 0.6)
    ]
    sizes = list(map(count_elements_and_inputs, specs))
    assert sizes == sorted(set(sizes))
    assert datagen.load(specs[1].expanded).sample().equals(specs[1].sample())


@pytest.mark.parametrize(
    ("type_name", "size"), [("tree", 'depth="4"'), ("rules", 'rules="3"'), ("rbf", 'centroids="8"')]
)
def test_complexity_is_equivalent_to_the_documented_size(type_name, size):
    scaled = load_concept(f'type="{type_name}" complexity="1/3"')
    assert scaled.expanded == load_concept(f'type="{type_name}" {size}').expanded


@pytest.mark.parametrize("type_name", ["tree", "rules", "linear", "neural", "rbf", "parity"])
def test_the_smallest_size_supports_the_classes_and_relevant_inputs(type_name):
    spec = load_concept(f'type="{type_name}" complexity="0" classes="4" relevant="5"')
    assert len(spec.model.graph["class"].parents) == 5
    assert spec.sample()["class"].nunique() == 4


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ('type="tree" complexity="2"', "from 0 to 1"),
        ('type="tree" complexity=".5" depth="3"', "depth sets the size too"),
        ('type="linear" complexity=".5" inputs="x1" weights="1"', "only valid for a random concept"),
        ('type="formula" complexity=".5" expr="x1 > 0"', "does not take complexity"),
    ],
)
def test_an_impossible_complexity_is_a_located_error(attrs, expected):
    message = get_error_message(INPUTS, f"<concept {attrs}/>")
    assert message.startswith("<text>:3:")
    assert expected in message
