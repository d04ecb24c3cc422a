"""Resolution of a path, XML text or loaded spec to a compiled dataset or a suite plan."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from datagen.engine.dataset import CompiledDataset
from datagen.engine.elements import ROOT as DATASET
from datagen.errors import DatagenError, Diagnostics, check_integer_option
from datagen.goals.loading import load_document
from datagen.spec.building import is_element, normalize_source
from datagen.spec.literals import format_value
from datagen.spec.reader import Source, read_document
from datagen.suites.elements import ROOT as SUITE

if TYPE_CHECKING:
    from datagen.suites.cells import CellPlan
    from datagen.suites.plan import SuitePlan


def load_spec(
    source: Source, params: Mapping[str, object] | None = None, seed: int | None = None
) -> "CompiledDataset | SuitePlan":
    """Load a `<dataset>` or `<suite>` from a path or XML text. `params` and `seed` override the spec's."""
    problems = Diagnostics()
    document = read_document(normalize_source(source), (DATASET, SUITE), problems)
    overrides = {name: format_value(value) for name, value in (params or {}).items()}
    checked_seed = None if seed is None else check_integer_option("seed", seed)
    if document.root.tag == DATASET.tag:
        return load_document(document, problems, overrides, checked_seed)
    from datagen.suites.loading import read_suite

    return read_suite(document, problems, overrides, checked_seed)


def resolve_spec(
    source: object, params: Mapping[str, object] | None = None, seed: int | None = None
) -> "CompiledDataset | SuitePlan | CellPlan":
    """Load `source` if it is a path or XML text, and return it unchanged if it is already loaded."""
    if isinstance(source, str | os.PathLike) or is_element(source):
        return load_spec(normalize_source(source), params, seed)
    if params or seed is not None:
        raise DatagenError("this spec is already loaded; pass params and seed to load()")
    if isinstance(source, CompiledDataset):
        return source
    from datagen.suites.cells import CellPlan
    from datagen.suites.plan import SuitePlan

    if not isinstance(source, SuitePlan | CellPlan):
        raise DatagenError(
            "expected one spec: a path, XML text, an lxml element or the result of load(), "
            f"not {type(source).__name__}"
        )
    return source


def is_xml_text(source: object) -> bool:
    return isinstance(source, str) and source.lstrip("\ufeff \t\r\n").startswith("<")


def get_spec_path(source: object) -> Path | None:
    """Return `source` as a path if it names an XML file, otherwise None."""
    if is_xml_text(source) or not isinstance(source, str | os.PathLike):
        return None
    return Path(source) if os.fspath(source).lower().endswith(".xml") else None
