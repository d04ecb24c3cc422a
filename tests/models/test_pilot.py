import numpy as np
import pytest

import datagen
from datagen.attgens.graph import Block
from datagen.errors import DatagenError
from datagen.models.concepts import expansion

INPUTS = '<attgen attname="x" count="3" type="normal"/>'


def load_dataset(content, tolerance=".04", seed=0):
    return datagen.load(f'<dataset tolerance="{tolerance}">{content}</dataset>', seed=seed)


@pytest.fixture
def drawn_sizes(monkeypatch):
    """The row count of each column that is sampled."""
    sizes, draw_attribute = [], Block._draw_attribute

    def record_size(block, attribute):
        sizes.append(block.size)
        return draw_attribute(block, attribute)

    monkeypatch.setattr(Block, "_draw_attribute", record_size)
    return sizes


@pytest.mark.parametrize(("tolerance", "row_count"), [(".01", 65536), (".04", 4096)])
def test_tolerance_sizes_the_pilot(drawn_sizes, tolerance, row_count):
    load_dataset(INPUTS + '<concept type="linear" bayeserror=".1"/>', tolerance, seed=7001)
    assert sum(drawn_sizes) == 3 * row_count


@pytest.mark.parametrize("tolerance", [0.04, 0.1])
@pytest.mark.parametrize("concept_type", ["linear", "tree", "neural", "rbf"])
def test_outcomes_hold_within_the_tolerance(concept_type, tolerance):
    concept = f'<concept type="{concept_type}" balance=".7;.3" bayeserror=".15"/>'
    arrays = load_dataset(INPUTS + concept, tolerance).sample_arrays(20_000, truth=True)
    assert np.mean(arrays.y == 0) == pytest.approx(0.7, abs=tolerance)
    assert np.mean(arrays.probabilities.argmax(axis=1) != arrays.y) == pytest.approx(0.15, abs=tolerance)


def test_an_invalid_tolerance_is_refused():
    with pytest.raises(DatagenError, match=r'tolerance="0": it must be from \.001 to \.1'):
        load_dataset(INPUTS, "0")


def test_a_chain_of_inputs_is_sampled_in_linear_time(drawn_sizes, monkeypatch):
    monkeypatch.setattr("datagen.models.pilot._CACHE_CAPACITY", 0)
    chain = '<repeat count="99" as="i"><attgen attname="x${i}" type="normal" mean="x${i - 1} / 2"/></repeat>'
    load_dataset(f'<attgen attname="x0" type="normal"/>{chain}<concept type="linear"/>')
    assert len(drawn_sizes) == 3 * 100


def test_paired_cells_share_a_calibration(monkeypatch):
    content = INPUTS + '<concept type="linear" bayeserror=".1"/><noise attributes="class" rate="{}"/>'
    first = load_dataset(content.format(0.1))
    monkeypatch.delattr(expansion, "_Expander")
    assert load_dataset(content.format(0.2)).expanded == first.expanded.replace('rate="0.1"', 'rate="0.2"')


def test_a_later_input_is_not_hidden_by_a_shared_calibration():
    content = INPUTS + '<concept type="linear"/><attgen attname="z" type="normal" mean="{}"/>'
    load_dataset(content.format("position(class)"))
    assert "z" in load_dataset(content.format(0)).model.graph["class"].parents
