from pathlib import Path

import pandas as pd
import pytest

import datagen
from datagen.resolver.datasets import is_spec, resolve_datasets, resolve_files
from datagen.resolver.loading import resolve_spec

DATASET = '<dataset name="one" rows="5"><attgen attname="x" type="normal"/></dataset>'
SUITE = f'<suite replicates="2">{DATASET}</suite>'


@pytest.mark.parametrize("source", [DATASET, "\ufeff\n" + DATASET, "a.XML", Path("a.xml")])
def test_xml_text_and_xml_paths_are_specs(source):
    assert is_spec(source)


@pytest.mark.parametrize("source", ["a.csv", Path("directory"), "*.arff", None, [DATASET]])
def test_other_sources_are_not_specs(source):
    assert not is_spec(source)


def test_a_mixed_list_resolves_in_order(tmp_path):
    path, frame = datagen.build(DATASET, tmp_path / "a.csv"), pd.DataFrame({"x": [1]})
    spec, first_cell, second_cell, file, data = resolve_datasets([DATASET, SUITE, [tmp_path], frame])
    assert spec.name == "one"
    assert second_cell.replicate == first_cell.replicate + 1
    assert file == path
    assert data is frame


def test_a_pattern_excludes_manifests(tmp_path):
    path = datagen.build(DATASET, tmp_path / "a.csv")
    assert resolve_files("*", tmp_path) == [path]


def test_an_existing_path_is_not_a_pattern(tmp_path):
    for name in ("[a].csv", "a.csv"):
        (tmp_path / name).write_text("x\n1\n")
    assert resolve_files(tmp_path / "[a].csv") == [tmp_path / "[a].csv"]


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(datagen.DatagenError, match="no file matches"):
        resolve_files(tmp_path / "absent.csv")


def test_seed_overrides_a_spec():
    assert [spec.seed for spec in resolve_datasets(DATASET, seed=7)] == [7]


def test_seed_is_rejected_for_data():
    with pytest.raises(datagen.DatagenError, match="apply to a spec"):
        list(resolve_datasets("a.csv", seed=7))


def test_seed_is_rejected_for_a_loaded_spec():
    with pytest.raises(datagen.DatagenError, match="already loaded"):
        resolve_spec(datagen.load(DATASET), seed=7)
