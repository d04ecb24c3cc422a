import base64
from dataclasses import replace
from xml.sax.saxutils import quoteattr

import matplotlib
import numpy as np
import pandas as pd
import pytest
from lxml import etree, html
from scipy import stats

import datagen
from datagen.formats.reading import from_frame
from datagen.reports import charts, spec
from datagen.reports.distributions import Histogram
from datagen.reports.scatter import plot_target
from datagen.table import Column
from datagen.truth.summary import Truth

CONCEPT = '<concept type="tree" depth="2"/>'


def render_report(page, path):
    """Return the page's text and each figure's text, after checking that it renders and requests nothing."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.resolve().as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.resolve().as_uri()]
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    figures = {}
    for figure in page.locator("figure").all():
        svg = etree.fromstring(base64.b64decode(figure.locator("img").get_attribute("src").split(",")[1]))
        assert not svg.findall(".//{*}script")
        figures[figure.get_attribute("id")[7:]] = " ".join(
            element.text or "" for element in svg.iter("{*}text")
        )
    return page.locator("body").text_content(), figures


def test_spec_report(page, tmp_path, hostile):
    labels = quoteattr(hostile.replace("\\", "\\\\") + ";猫")
    text = f"""<dataset rows="300"><attgen attname="&lt;b&gt;" type="normal"/>
      <attgen attname="kind" type="fixedprob" values={labels}/>{CONCEPT}
      <noise attributes="class" rate=".125"/></dataset>"""
    body, figures = render_report(page, datagen.report(text, tmp_path / "r.html"))
    assert list(figures) == ["graph", "distributions", "target", "tree-1-1"]
    assert all(expected in body for expected in ("0.125", "<script>alert(1)", "<split if="))
    assert "<b>" in figures["graph"]
    assert "猫" in figures["distributions"]


@pytest.mark.slow
def test_database_report_and_figure_download(page, db, tmp_path, hostile):
    body, figures = render_report(page, datagen.report(db, tmp_path / "r.html"))
    assert list(figures) == [
        "critical-difference",
        "factors",
        "effects",
        "winners",
        "bias-variance",
        "curves",
        "profile",
    ]
    assert "Nothing to show" not in body
    assert hostile in body
    assert all(
        name in figures[figure_name]
        for name in (hostile, "_tree")
        for figure_name in ("curves", "bias-variance")
    )
    with page.expect_download() as download:
        page.locator("#figure-curves a").click()
    assert download.value.suggested_filename == "curves.svg"


@pytest.mark.slow
def test_data_report_with_degenerate_columns(page, tmp_path, hostile):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({hostile: rng.normal(size=60) * 1e-9, "same": 5e20, "empty": np.nan, "bell\a": 1})
    frame = frame.assign(day=pd.date_range("2020-01-01", periods=60), id=[f"n{n}" for n in range(60)])
    body, figures = render_report(page, datagen.report(frame.assign(y=list("ab") * 30), tmp_path / "r.html"))
    assert list(figures) == ["distributions", "target", "coverage"]
    assert all(expected in body for expected in (hostile, "2020-02-29", "mean_skewness", "Nearest to"))
    assert "the nearest" in figures["coverage"]
    body, figures = render_report(
        page, datagen.report(frame.assign(y=rng.normal(size=60)), tmp_path / "n.html")
    )
    assert list(figures) == ["distributions", "target"]
    assert "give --against" in body


def test_extreme_numbers_and_an_all_missing_target(tmp_path):
    frame = pd.DataFrame({"a": [1, np.inf, 3, -1e308, 1e308, *range(9)], "b": range(14), "c": list("xy") * 7})
    text = (
        f'<dataset rows="9"><attgen type="normal" count="3"/>{CONCEPT}<missing attributes="class" rate="1"/>'
    )
    for source in (frame, text + "</dataset>"):
        assert 'id="figure-distributions"' in datagen.report(source, tmp_path / "r.html").read_text()


@pytest.mark.slow
def test_suite_and_directory_reports(page, tmp_path):
    suite = datagen.load(
        f"""<suite design="factorial" replicates="3"><param name="kind" values="normal;exponential"/>
        <dataset rows="50"><attgen count="3" type="${{kind}}" mean="1"/>{CONCEPT}</dataset></suite>"""
    )
    body, figures = render_report(page, datagen.report(suite, tmp_path / "suite.html"))
    assert list(figures) == ["parameters", "coverage", "meta-features"]
    verdict = f"6 datasets against 72: {datagen.cover(suite).scores.verdict}"
    assert verdict in body
    assert verdict in datagen.report(suite.build(tmp_path / "s"), tmp_path / "folder.html").read_text()


@pytest.mark.slow
def test_a_thousand_attributes_stay_readable(page, tmp_path):
    text = f'<dataset rows="200"><attgen attname="x" count="1000" type="normal"/>{CONCEPT}</dataset>'
    path = datagen.report(text, tmp_path / "r.html", attributes=["x99?"])
    body, figures = render_report(page, path)
    assert "x1000" in body
    assert "and 996 more" in figures["graph"]
    assert "x995" in figures["distributions"]
    assert path.stat().st_size < 1_000_000


def test_declared_shares_match_the_distribution():
    loaded = datagen.load(
        """<dataset rows="5000"><attgen attname="n" type="poisson" mean="3"/>
        <attgen attname="a" type="normal"/>
        <attgen attname="b" type="normal" mean="a"/>
        <attgen attname="c" type="formula" expr="2 * a"/></dataset>"""
    )
    table, parents = loaded.sample_table(), spec._sample_parents(loaded, 5000)
    distributions = {
        "n": (stats.poisson(3), 1e-12),
        "b": (stats.norm(0, 2**0.5), 0.004),
        "c": (stats.norm(0, 2), 0.004),
    }
    for name, (distribution, tolerance) in distributions.items():
        histogram = Histogram.from_column(table.get_column(name))
        expected = np.diff(distribution.cdf(histogram.bins))
        assert spec._compute_declared_shares(loaded, parents, histogram) == pytest.approx(
            expected, abs=tolerance
        )
        assert histogram.shares == pytest.approx(expected, abs=0.02)


def test_rounded_values_fill_their_bins_evenly():
    shares = Histogram.from_column(Column("x", np.tile(np.arange(60) / 10, 3))).shares
    assert shares == pytest.approx(np.full(20, 0.05))


def test_a_bar_never_joins_learners_that_differ():
    differs = {"ab": False, "ac": True, "ad": False, "bc": False, "bd": False, "cd": False}
    pairs = pd.DataFrame(
        [(*pair, is_different) for pair, is_different in differs.items()],
        columns=["learner", "other", "differs"],
    )
    assert list(charts._find_tied_groups(list("abcd"), pairs)) == [(0, 1), (1, 3)]


@pytest.mark.parametrize(("format", "start"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_the_command_saves_figures_reproducibly(cli, tmp_path, format, start):
    (tmp_path / "d.xml").write_text(
        '<dataset rows="50"><param name="m" value="0"/><attgen type="normal" mean="${m}"/></dataset>'
    )
    original_settings, contents = dict(matplotlib.rcParams), []
    for _ in range(2):
        result = cli("report", "d.xml", "--set", "m=7", "--figures", "f", "--figure-format", format)
        contents.append(
            [(tmp_path / name).read_bytes() for name in (result.out.strip(), f"f/graph.{format}")]
        )
    assert result.out == "generated/d.html\n"
    assert contents[0] == contents[1]
    assert contents[0][1].startswith(start)
    assert html.fromstring(contents[0][0]).xpath("//td[.='parameter m']/../td[2]/text()") == ["7"]
    assert dict(matplotlib.rcParams) == original_settings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.db"], "no database here"),
        (["none.csv"], "cannot read"),
        (["d.xml", "-o", "d.xml"], "extension .html"),
        (["d.xml", "--no-target"], "does not take target"),
        (["d.xml", "--measure", "auc"], "does not take measure"),
        (["d.xml", "--attribute", "at1"], "did you mean 'att1'"),
        (["d.xml", "--figure-format", "pgn"], "no figure format"),
        (["mysql://me:secret@localhost/x"], "neither a file nor a URL"),
    ],
)
def test_invalid_arguments_are_reported_and_nothing_is_written(cli, tmp_path, arguments, message):
    (tmp_path / "d.xml").write_text('<dataset rows="5"><attgen type="normal"/></dataset>')
    result = cli("report", *arguments)
    assert result.status == 2
    assert message in result.err
    assert "secret" not in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["d.xml"]


def test_a_bound_is_marked():
    figures = spec._list_figures(Truth(bayes_error=0.1, is_lower_bound=True, auc=0.9))
    assert (figures["Bayes error"], figures["AUC"]) == ("at least 0.1", "at most 0.9")


def test_rules_are_listed_in_order(tmp_path):
    text = """<dataset rows="20"><attgen attname="x" type="normal"/><concept type="rules" values="a;b">
      <rule if="x > 1" value="a"/><rule if="x &lt; 0" value="a"/><rule value="b"/></concept></dataset>"""
    table = html.parse(datagen.report(text, tmp_path / "r.html")).xpath("//table[.//th='condition']")[0]
    rows = [[cell.text for cell in row] for row in table.xpath("tbody/tr")]
    assert rows == [["if", "x > 1", "a"], ["else if", "x < 0", "a"], ["otherwise", None, "b"]]


def test_a_date_axis_has_dates():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=31), "x": range(31), "y": range(31)})
    table = replace(from_frame(frame), target="y")
    (chart,) = plot_target(table, ["day", "x"])
    labels = [label.get_text() for label in chart.figure.axes[0].get_xticklabels()]
    assert labels == ["2020-01-01", "2020-01-11", "2020-01-21", "2020-01-31"]
