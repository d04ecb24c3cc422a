import io
import sqlite3
from contextlib import closing

import pytest
from lxml import etree
from matplotlib.figure import Figure
from PIL import Image

from datagen.errors import DatagenError
from datagen.ownership import add_signature, check_output


def render_figure(suffix):
    buffer = io.BytesIO()
    Figure((1, 1)).savefig(buffer, format=suffix[1:])
    return buffer.getvalue()


@pytest.mark.parametrize("suffix", [".pdf", ".png", ".svg", ".html", ".arff", ".txt"])
def test_a_signed_file_is_replaceable_until_it_is_modified(tmp_path, suffix):
    content = render_figure(suffix) if suffix in (".pdf", ".png", ".svg") else b"text\n"
    path = tmp_path / f"a{suffix}"
    path.write_bytes(add_signature(content, suffix))
    check_output(path, derived=True)
    path.write_bytes(path.read_bytes() + b" ")
    with pytest.raises(DatagenError, match="--force"):
        check_output(path, derived=True)


def test_a_signed_png_has_a_valid_text_chunk():
    image = Image.open(io.BytesIO(add_signature(render_figure(".png"), ".png")))
    assert image.text["Comment"].startswith("datagen ")


def test_a_signed_svg_is_well_formed():
    assert etree.fromstring(add_signature(render_figure(".svg"), ".svg")).tag.endswith("svg")


def test_an_input_is_recognised_through_a_link(tmp_path):
    (tmp_path / "a.csv").write_text("x")
    (tmp_path / "link.csv").symlink_to(tmp_path / "a.csv")
    with pytest.raises(DatagenError, match="an input"):
        check_output(tmp_path / "link.csv", inputs=[tmp_path / "a.csv"])


@pytest.mark.parametrize("name", ["results.xml", "results.xml-wal"])
def test_a_database_is_recognised_by_its_content(tmp_path, name):
    with closing(sqlite3.connect(tmp_path / "results.xml")) as connection:
        connection.executescript("pragma journal_mode = wal; create table t (x)")
        with pytest.raises(DatagenError, match="a database"):
            check_output(tmp_path / name)


def test_an_input_is_recognised_through_a_missing_directory(tmp_path):
    (tmp_path / "a.xml").write_text("<dataset/>")
    with pytest.raises(DatagenError, match="an input of this command"):
        check_output(tmp_path / "new/../a.xml", inputs=[tmp_path / "a.xml"])
