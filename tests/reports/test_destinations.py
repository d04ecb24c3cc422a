from pathlib import Path

import pytest

import datagen
from datagen.ownership import add_signature
from datagen.reports.destinations import get_figure_source_key, select_figure_paths

SPEC = '<dataset rows="40"><attgen attname="x" type="normal"/></dataset>'


@pytest.mark.slow
def test_reports_on_a_spec_and_on_its_data_get_distinct_paths(cli):
    Path("a.xml").write_text(SPEC)
    data_path = datagen.build("a.xml")
    spec_report = datagen.report("a.xml", figures="figures")
    expected = {path: path.read_bytes() for path in (spec_report, *Path("figures").iterdir())}
    assert datagen.report(data_path, figures="figures") == Path("generated/a-2.html")
    assert {path: path.read_bytes() for path in expected} == expected
    assert Path("figures/a-2-distributions.pdf").exists()
    assert datagen.report(data_path) == Path("generated/a-2.html")


def test_a_foreign_file_at_the_default_path_is_refused(cli):
    Path("a.xml").write_text(SPEC)
    Path("generated").mkdir()
    Path("generated/a.html").write_text("notes")
    assert "--force" in cli("report", "a.xml").err
    assert Path("generated/a.html").read_text() == "notes"


def test_a_report_replaces_its_own_figures_only(tmp_path):
    figure_path, report_path = tmp_path / "graph.svg", tmp_path / "a.html"
    figure_path.write_bytes(add_signature(b"<svg/>", ".svg", get_figure_source_key(tmp_path, report_path)))
    assert select_figure_paths(tmp_path, ["graph.svg"], report_path, False) == [figure_path]
    assert select_figure_paths(tmp_path, ["graph.svg"], tmp_path / "b.html", False) == [
        tmp_path / "b-graph.svg"
    ]
    figure_path.write_text("<svg/>")
    with pytest.raises(datagen.DatagenError, match="--force"):
        select_figure_paths(tmp_path, ["graph.svg"], report_path, False)


def test_a_report_shows_the_learning_problem(cli):
    rows = "".join(f"{index},{index * 7 % 11 / 3},é{index % 2}\n" for index in range(60))
    Path("a.csv").write_text("Id,x,class\n" + rows, encoding="cp1252")
    cli("report", "a.csv", "--encoding", "cp1252", "-o", "a.html")
    assert "ignored &#39;Id&#39;" in Path("a.html").read_text()
