from pathlib import Path

import pytest

from datagen.files import stage_files


def test_an_interrupted_commit_completes_every_rename(tmp_path, monkeypatch):
    paths, replace = [tmp_path / name for name in "abc"], Path.replace

    def replace_and_interrupt(temporary_path, final_path):
        replace(temporary_path, final_path)
        if final_path.name == "a":
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace_and_interrupt)
    with pytest.raises(KeyboardInterrupt), stage_files() as staged:
        for path in paths:
            path.write_text("old")
            staged.write_text(path, "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"] * 3
