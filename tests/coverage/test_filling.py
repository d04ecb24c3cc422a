import numpy as np
import pytest

import datagen
from datagen.coverage.points import measure_datasets

SUITE = """<suite design="lhs" size="3">
  <param name="rows" min="20" max="{max_rows}" scale="log" integer="true"/>
  <param name="number" values=".10;2"/>
  <param name="labels" value="a;b"/>
  <dataset name="normal" rows="${{rows}}"><attgen type="normal" mean="${{number}}"/></dataset>
  <dataset name="nominal" rows="${{rows}}"><attgen type="fixedprob" values="${{labels}}"/></dataset>
</suite>"""
FEATURES = ["log_rows", "nominal_share"]


@pytest.fixture(scope="module")
def coverage():
    return datagen.cover(
        SUITE.format(max_rows=22),
        SUITE.format(max_rows=2000).replace('size="3"', 'size="8"'),
        features=FEATURES,
        jobs=1,
    )


def test_a_fill_that_varies_a_suite_has_its_factors_and_closes_gaps(coverage):
    fill = coverage.fill(6, vary=SUITE.format(max_rows=2000), jobs=1)
    cells = sorted(datagen.load(fill.text), key=lambda cell: cell.name)
    assert [cell.name for cell in cells] == list(fill.points.names)
    assert {cell.settings["number"] for cell in cells} <= {".10", "2"}
    assert all(20 <= cell.params["rows"] <= 2000 for cell in cells)
    assert np.array_equal(measure_datasets(cells, FEATURES, 1).values, fill.points.values)
    assert fill.scores.coverage > coverage.scores.coverage


def test_vary_needs_a_suite(coverage):
    with pytest.raises(datagen.DatagenError, match="vary needs a <suite>"):
        coverage.fill(2, vary='<dataset><attgen type="normal"/></dataset>')


def test_the_varied_suite_is_not_overwritten(coverage, tmp_path):
    (path := tmp_path / "suite.xml").write_text(SUITE.format(max_rows=50))
    with pytest.raises(datagen.DatagenError, match="the spec itself"):
        coverage.fill(2, path, vary=path)


def test_a_fill_is_refused_where_its_relative_paths_would_change(coverage, tmp_path):
    (path := tmp_path / "suite.xml").write_text('<suite><dataset><source file="a.csv"/></dataset></suite>')
    with pytest.raises(datagen.DatagenError, match="write the fill to that directory"):
        coverage.fill(2, tmp_path / "other/more.xml", vary=path)
