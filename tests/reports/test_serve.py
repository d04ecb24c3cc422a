import csv
import io
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import datagen
from datagen.expdb.canned_queries import CANNED_QUERIES

httpx = pytest.importorskip("httpx")
pytest.importorskip("datasette")
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def log_path(tmp_path_factory):
    return tmp_path_factory.mktemp("serve") / "server.log"


@pytest.fixture(scope="module")
def address(db, log_path):
    command = [sys.executable, "-m", "datagen", "db", "serve", "--db", db, "--port", "0"]
    with (
        log_path.open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=ROOT) as server,
    ):
        while not (match := re.search(r"http://\S+(?=\n)", log_path.read_text())):
            assert server.poll() is None, log_path.read_text()
            time.sleep(0.05)
        yield match[0]
        server.terminate()


def http_get(url, **options):
    return httpx.get(url, trust_env=False, timeout=30, **options)


@pytest.mark.slow
def test_every_canned_query_has_a_working_link(page, address, hostile):
    assert address.startswith("http://127.0.0.1:")
    for title in reversed(CANNED_QUERIES):
        assert page.goto(address).ok
        with page.expect_navigation() as navigation:
            page.get_by_role("link", name=title).click()
        assert navigation.value.ok
    assert hostile in page.locator("td.col-algorithm").all_inner_texts()


def test_every_table_opens(address):
    for table in ("results", "runs", "datasets", "measures"):
        assert http_get(f"{address}/{table}").status_code == 200


def test_csv_has_all_rows_while_a_page_is_limited(address):
    sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500) SELECT i FROM n"
    assert len(http_get(f"{address}.csv", params={"sql": sql, "_size": "max"}).text.splitlines()) == 2501
    assert http_get(f"{address}.json", params={"sql": sql}).json()["truncated"]
    row_count = http_get(f"{address}.json", params={"sql": "SELECT count(*) FROM metafeatures"}).json()[
        "rows"
    ][0][0]
    assert row_count > 100
    assert len(http_get(f"{address}/metafeatures.csv").text.splitlines()) == row_count + 1


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("=A1", "'=A1"),
        ('=SUM(1,"a")\nb', '\'=SUM(1,"a")\nb'),
        ("a,=A1", "a,=A1"),
        ("-1.5e-05", "-1.5e-05"),
        ("größe", "größe"),
        ("", ""),
    ],
)
def test_csv_escapes_formulas(address, value, expected):
    response = http_get(f"{address}.csv", params={"sql": 'SELECT 1 AS a, :value AS "@b"', "value": value})
    assert list(csv.reader(io.StringIO(response.text))) == [["a", "'@b"], ["1", expected]]


@pytest.mark.parametrize("suffix", ["", ".json", ".csv"])
@pytest.mark.parametrize(
    ("sql", "expected_message"),
    [
        ("SELEC 1", "must be a SELECT"),
        ("SELECT absent", "no such column"),
        ("SELECT 1; SELECT 2", "one statement"),
    ],
)
def test_bad_sql_gets_a_message_and_no_traceback(address, log_path, suffix, sql, expected_message):
    response = http_get(f"{address}{suffix}", params={"sql": sql})
    assert response.status_code == 400
    assert expected_message in response.text
    assert "Traceback" not in log_path.read_text()


def test_the_server_is_read_only(address):
    for sql in ("DELETE FROM scores", "WITH x AS (SELECT 1) DELETE FROM scores"):
        assert http_get(f"{address}.json", params={"sql": sql}).status_code == 400
    assert http_get(f"{address}.json", params={"sql": "SELECT count(*) FROM scores"}).json()["rows"] == [[16]]


def test_an_unknown_host_header_is_rejected(address):
    assert http_get(address, headers={"host": "other.invalid"}).status_code == 421
    assert http_get(address, headers={"host": "localhost:9"}).status_code == 200


def test_a_port_in_use_is_reported(cli, db):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = cli("db", "serve", "--db", db, "--port", listener.getsockname()[1])
    assert result.status == 2
    assert "change --port" in result.err


def test_the_canned_queries_match_the_manual():
    manual = " ".join((ROOT / "docs/how-to/query-results.md").read_text().split())
    assert all(" ".join(sql.split()) in manual for sql in CANNED_QUERIES.values())
    assert manual.count('datagen db query "') == len(CANNED_QUERIES)


@pytest.mark.slow
def test_results_is_the_first_link_and_a_run_links_to_its_settings(page, address):
    page.goto(address)
    page.locator("section.content a").first.click()
    assert page.url == f"{address}/results"
    page.get_by_role("link", name="min_samples_leaf=2").first.click()
    assert "min_samples_leaf" in page.locator("td.col-name").all_inner_texts()


def test_the_linked_spec_rebuilds_the_dataset(page, address, db):
    page.goto(f"{address}/results")
    name, spec_link = page.locator("td.col-dataset").first.locator("a").all()
    specs = datagen.db.query("SELECT name, spec FROM datasets", db).set_index("name")["spec"]
    expected = datagen.load(specs[name.inner_text()]).sample()
    text = http_get(spec_link.evaluate("link => link.href")).text
    assert "sample(rows=100, sample=0)" in text
    assert datagen.load(text).sample(rows=100, sample=0).equals(expected)
