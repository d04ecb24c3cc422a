"""The XSD of the spec language, with the loaded plugins."""

import os
from pathlib import Path

from datagen.engine.elements import ROOT as DATASET
from datagen.experiments.runner.elements import ROOT as EXPERIMENT
from datagen.files import write_text
from datagen.ownership import check_output
from datagen.plugins import load_entry_points
from datagen.spec.xsd import generate_schema
from datagen.suites.elements import ROOT as SUITE


def schema(output: str | os.PathLike[str] | None = None, *, force: bool = False) -> str:
    """Return the XSD of specs, with the types of the installed and loaded plugins.

    Parameters
    ----------
    output : path, optional
        A file to which the text is also written.
    force : bool
        Overwrite a database.

    Returns
    -------
    str
        The XML text.

    Examples
    --------
    >>> text = datagen.schema("datagen.xsd")
    """
    load_entry_points()
    text = generate_schema([DATASET, EXPERIMENT, SUITE])
    if output is not None:
        check_output(output, inputs={}, force=force)
        write_text(Path(output), text)
    return text
