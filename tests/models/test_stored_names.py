"""Names and stream keys that users' specs, manifests and generated data depend on."""

import hashlib

import pytest

from datagen.models.concepts.element import TYPES
from tests.specs import load_dataset

INPUTS = '<attgen attname="x" count="3" type="normal"/><attgen attname="c" type="fixedprob" cardinality="3"/>'


def test_concept_type_names():
    assert sorted(TYPES) == ["combi", "formula", "linear", "neural", "parity", "rbf", "rules", "tree"]


@pytest.mark.parametrize(
    ("attributes", "keys"),
    [
        ('type="formula" expr="x1 > 0"', []),
        ('type="linear"', ["units"]),
        ('type="neural"', ["layers", "units", "activation"]),
        ('type="parity"', ["bits"]),
        ('type="rbf"', ["centroids"]),
        ('type="rules"', ["rules", "conditions"]),
        ('type="tree"', ["depth", "leaves"]),
        ('type="combi"', ["mode", "children"]),
        ('type="combi" at="500"', ["mode", "at", "width", "children"]),
    ],
)
def test_concept_description_keys(attributes, keys):
    spec = load_dataset(INPUTS, f"<concept {attributes}/>")
    assert list(spec.model.concepts["class"]) == ["type", *keys, "attributes"]


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        ('<concept type="combi" mode="region"/>', "a1ad6ce675"),
        ('<concept type="rules" task="regression"/>', "4868a3898f"),
        ('<concept type="rbf" task="regression"/>', "252d2f2ea2"),
        ('<concept type="neural" layers="4;3"/>', "06ae3cd2c3"),
        ('<bayesnet attributes="9" prefix="n" cardinality="2;4" skewed=".3" multimodal=".3"/>', "478bb12743"),
    ],
)
def test_stream_keys_of_random_structures(element, expected):
    text = load_dataset(INPUTS, element, seed=3).sample(50).to_csv(float_format="%.6g", lineterminator="\n")
    assert hashlib.sha256(text.encode()).hexdigest()[:10] == expected
