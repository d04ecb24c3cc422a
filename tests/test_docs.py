"""Runs each page's examples in order, in a directory that contains only a copy of `specs/`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def find_code_blocks(page):
    matches = re.findall(r"^```(sh|python|xml)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in matches if language != "xml" or code.startswith("<!-- ")]


def get_page_name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if find_code_blocks(page)], ids=get_page_name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {"__name__": "example"}
    for language, code in find_code_blocks(page):
        if language == "xml":
            if file := re.match(r"<!-- (\S+\.xml) -->", code):
                Path(file[1]).write_text(code, "utf-8")
        elif file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(code, namespace)
        else:
            result = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert result.returncode == 0, code + result.stderr


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_relative_links_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [get_page_name(page) for page in PAGES[1:] if get_page_name(page) not in readme] == []
