from pathlib import Path

import pytest
from lxml import etree

import datagen
from datagen.attgens.element import TYPES as ATTGENS
from datagen.models.concepts.element import TYPES as CONCEPTS
from datagen.reference import generate_files
from datagen.spec.reader import get_schema_path
from tests.specs import load_dataset

ROOT = Path(__file__).parents[2]
SPECS = sorted((ROOT / "specs").rglob("*.xml"))


def test_generated_files_are_current():
    stale = [path for path, text in generate_files().items() if (ROOT / path).read_text("utf-8") != text]
    assert not stale, "run: python -m datagen.reference"


def test_the_schema_documents_every_attribute():
    tree = etree.parse(get_schema_path())
    assert not tree.xpath("//*[local-name()='attribute' or local-name()='element'][not(string(*/*[1]))]")


@pytest.mark.parametrize(
    "element", ['<attgen type="norml"/>', '<attgen type="normal" stdev="1"/>', "<attgn/>"]
)
def test_the_schema_rejects_unknown_names(element):
    schema = etree.XMLSchema(etree.parse(get_schema_path()))
    assert not schema.validate(etree.fromstring(f"<dataset>{element}</dataset>"))


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_shipped_spec_is_valid(path):
    tree = etree.parse(path)
    etree.XMLSchema(etree.parse(get_schema_path())).assertValid(tree)
    if tree.getroot().tag == "dataset":
        assert len(datagen.load(path).sample(50)) == 50


@pytest.mark.parametrize("kind", [*ATTGENS.values(), *CONCEPTS.values()], ids=lambda kind: kind.name)
def test_example_builds(kind):
    inputs = '<attgen attname="x" type="normal"/><attgen attname="x" count="3" type="normal"/>'
    assert load_dataset(inputs, kind.example).sample().shape == (1000, 5)
