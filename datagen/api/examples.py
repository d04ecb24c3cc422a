"""Copies the example specs out of the installed package."""

import hashlib
import os
from pathlib import Path

from datagen.errors import Diagnostics
from datagen.files import stage_files
from datagen.ownership import check_output, seal_file
from datagen.resources import get_resource_path


def examples(output: str | os.PathLike[str] = "specs", *, force: bool = False) -> Path:
    """Copy the example specs into a directory.

    Parameters
    ----------
    output : path
        The output directory. It is created if necessary.
    force : bool
        Overwrite files that were modified, or that datagen did not write.

    Returns
    -------
    Path
        The output directory.

    Examples
    --------
    >>> spec = datagen.load(datagen.examples() / "first.xml")
    """
    source_directory, output_directory = get_resource_path("specs"), Path(output)
    contents, diagnostics = {}, Diagnostics()
    for source_path in sorted(source_directory.rglob("*.xml")):
        path, content = output_directory / source_path.relative_to(source_directory), source_path.read_bytes()
        if not path.is_file() or path.read_bytes() != content:
            contents[path] = content
            with diagnostics.collect():
                check_output(path, derived=True, force=force)
    diagnostics.raise_if_any()
    with stage_files() as staged:
        for path, content in contents.items():
            with staged.open(path) as file:
                file.write(content)
                seal_file(file, hashlib.sha256(content).hexdigest())
    return output_directory
