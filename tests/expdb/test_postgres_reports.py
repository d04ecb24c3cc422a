import re
import subprocess
import sys
from pathlib import Path

import pytest
from lxml import html

import datagen
from datagen.experiments.evaluation import evaluation

pytestmark = pytest.mark.slow
SUITE = """<suite name="s" design="factorial" replicates="2"><param name="flip" values="0;.2"/>
  <dataset rows="60"><attgen attname="x" count="2" type="normal"/><concept type="linear"/>
  <noise attributes="class" rate="${flip}"/></dataset></suite>"""


def run_experiment(db):
    evaluations = [evaluation(name, repeats=3, test_rows=100) for name in ("biasvariance", "curve")]
    datagen.run(db=db, data=SUITE, algorithms=["stump", "lda"], evaluation=evaluations, jobs=1)


@pytest.mark.slow
def test_the_report_equals_that_of_sqlite(postgres, tmp_path):
    sections = []
    for db in (postgres, tmp_path / "runs.db"):
        run_experiment(db)
        page = html.parse(datagen.report(db, tmp_path / "report.html"))
        sections.append([section.text_content() for section in page.xpath("//section")[1:]])
    assert "Nothing to show" not in "".join(sections[0])
    assert sections[0] == sections[1]


@pytest.mark.slow
def test_the_served_results_link_to_the_spec(postgres):
    httpx = pytest.importorskip("httpx")
    pytest.importorskip("datasette")
    run_experiment(postgres)
    command = [sys.executable, "-m", "datagen", "db", "serve", "--db", postgres, "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]
    ) as server:
        try:
            origin = re.search(r"http://[^/]+", server.stdout.readline())[0]
            with httpx.Client(base_url=origin, trust_env=False, timeout=60) as client:
                page = html.fromstring(client.get("/experiments/results").text)
                spec_text = client.get(page.xpath("//a[.='spec']/@href")[0]).text
        finally:
            server.terminate()
    assert datagen.load(spec_text).rows == 60
