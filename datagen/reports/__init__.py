"""One self-contained HTML file about a spec, a suite, data or an experiment database."""

import hashlib
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError, SourceLocation, format_suggestion
from datagen.formats.reading import ReadOptions, Target, load_problem
from datagen.ownership import check_output, is_database
from datagen.reports.destinations import get_relative_path, select_report_path
from datagen.reports.page import FIGURE_FORMATS, Page, apply_style, write_report
from datagen.resolver.datasets import is_spec
from datagen.resolver.loading import is_xml_text, resolve_spec
from datagen.suites.cells import CellPlan

__all__ = ["report"]

_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_READ_OPTIONS = tuple(field.name for field in fields(ReadOptions))
_SUPPORTED_OPTIONS = {
    "a dataset spec": {"params", "seed", "attributes"},
    "a suite": {"params", "seed", "against", "color", "jobs"},
    "a directory": {*_READ_OPTIONS, "against", "color", "jobs"},
    "data": {*_READ_OPTIONS, "attributes", "against"},
    "a database": {"experiment", "measure", "where"},
}


def report(
    source: Any = None,
    output: str | os.PathLike[str] | None = None,
    *,
    figures: str | os.PathLike[str] | None = None,
    figure_format: str = "pdf",
    params: Mapping[str, object] | None = None,
    seed: int | None = None,
    attributes: Sequence[str] | None = None,
    target: Target = None,
    task: str | None = None,
    nominal: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    against: str | os.PathLike[str] | None = None,
    color: str | None = None,
    experiment: str | None = None,
    measure: str | None = None,
    where: str | None = None,
    db: Any = None,
    jobs: int | None = None,
    force: bool = False,
) -> Path:
    """Write a self-contained HTML report on a spec, a suite, data or an experiment database.

    Parameters
    ----------
    source : path, URL, XML text, Spec, Suite, DataFrame or Database, optional
        The subject of the report. By default it is the database `db`.
    output : path, optional
        The HTML file. By default it is `generated/NAME.html`.
    figures : path, optional
        A directory in which each figure is also saved.
    figure_format : {"pdf", "svg", "png"}
        The format of the saved figures.
    params, seed
        For a spec or suite that is not loaded yet: as in `load`.
    attributes : sequence of str, optional
        For a dataset spec or data: the names or glob patterns of the attributes to plot.
    target, task, nominal, decimal, encoding, header, ignore, keep
        For data or a directory: as in `describe`.
    against : path, optional
        For a suite, a directory or data: the reference datasets, as in `cover`.
    color : str, optional
        For a suite or a directory: the parameter or meta-feature by which to colour the coverage map.
    experiment, measure, where
        For a database: as in the studies.
    db : path, URL or Database, optional
        The database to report on if there is no `source`.
    jobs : int, optional
        For a suite or a directory: the number of worker processes.
    force : bool
        Permit overwriting an input, a database, or a modified or foreign file.

    Returns
    -------
    pathlib.Path
        The HTML file.

    Examples
    --------
    >>> datagen.report("plants.xml", "plants.html", figures="figures")  # doctest: +SKIP
    """
    read_options = ReadOptions(target, task, nominal, decimal, encoding, ignore, keep, header)
    options = _ReportOptions(
        params, seed, attributes, read_options, against, color, experiment, measure, where, jobs
    )
    if figure_format not in FIGURE_FORMATS:
        raise DatagenError(
            f"there is no figure format '{figure_format}'; {format_suggestion(figure_format, FIGURE_FORMATS)}"
        )
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise DatagenError(
            "a report is an HTML file; give it the extension .html", SourceLocation(str(output))
        )
    if source is not None and db is not None:
        raise DatagenError("a source and --db are mutually exclusive; remove one")
    subject = _resolve_subject(source, db, options)
    if output is None:
        path = select_report_path(subject.name, subject.key, force)
    else:
        path = Path(output)
        inputs = [item for item in (source, db, against) if isinstance(item, str | os.PathLike)]
        check_output(path, inputs=inputs, force=force)
    with apply_style():
        figure_directory = None if figures is None else Path(figures)
        write_report(subject.create_page(), path, subject.key, figure_directory, figure_format, force)
    return path


@dataclass(frozen=True)
class _ReportOptions:
    """The parameters of `report` that apply to some kinds of source only."""

    params: Mapping[str, object] | None
    seed: int | None
    attributes: Sequence[str] | None
    read_options: ReadOptions
    against: object
    color: str | None
    experiment: str | None
    measure: str | None
    where: str | None
    jobs: int | None

    def check_supported(self, kind: str) -> None:
        """Raise if an option is set that a report on `kind`, a key of `_OPTIONS`, does not use."""
        names = {name for name, value in vars(self).items() if value is not None} - {"read_options"}
        names |= {name for name, value in vars(self.read_options).items() if value not in (None, ())}
        if unsupported := sorted(names - _SUPPORTED_OPTIONS[kind]):
            raise DatagenError(f"a report on {kind} does not take {unsupported[0]}; remove it")


@dataclass(frozen=True)
class _Subject:
    """The resolved source of a report. The output path is checked before `create_page` is called."""

    name: str
    key: str
    """Distinguishes two sources with the same name."""
    create_page: Callable[[], Page]


def _resolve_subject(source: Any, db: Any, options: _ReportOptions) -> _Subject:
    if source is None or _is_database(source):
        return _resolve_database(db if source is None else source, options)
    # Imported here to shorten the start-up of a report on a database.
    from datagen.reports.data import create_collection_page, create_data_page
    from datagen.reports.spec import create_spec_page

    create_page = partial(
        create_collection_page,
        against=options.against,
        jobs=options.jobs,
        color=options.color,
        read_options=options.read_options,
    )
    if is_spec(source):
        spec = resolve_spec(source, options.params, options.seed)
        if isinstance(spec, CellPlan):
            spec = spec.load()
        if isinstance(spec, CompiledDataset):
            options.check_supported("a dataset spec")
            key = f"spec {_get_spec_key(spec.expanded_root.location.file, spec.text)}"
            return _Subject(spec.name, key, partial(create_spec_page, spec, options.attributes))
        options.check_supported("a suite")
        key = f"suite {_get_spec_key(spec.templates[0].node.location.file, spec[0].create_document().text)}"
        return _Subject(spec.name, key, partial(create_page, spec))
    if isinstance(source, str | os.PathLike) and source and (directory := Path(source)).is_dir():
        options.check_supported("a directory")
        key = f"directory {_get_location(directory)}"
        return _Subject(directory.resolve().name, key, partial(create_page, directory))
    options.check_supported("data")
    resolved = load_problem(source, options.read_options)
    table = resolved.table
    if isinstance(source, str | os.PathLike):
        key = f"file {_get_location(source)}"
    else:
        key = f"frame {[hashlib.sha256(column.values.tobytes()).hexdigest() for column in table.columns]}"
    return _Subject(table.name, key, partial(create_data_page, resolved, options.attributes, options.against))


def _resolve_database(database: Any, options: _ReportOptions) -> _Subject:
    from datagen.expdb.address import parse_address
    from datagen.reports.database import create_database_page

    options.check_supported("a database")
    address = database.connector.address if hasattr(database, "connector") else parse_address(database)
    location = _get_location(address.path) if address.path else address.display_name
    return _Subject(
        options.experiment or Path(address.display_name).stem,
        f"database {location} {options.experiment}",
        partial(create_database_page, database, options.experiment, options.measure, options.where),
    )


def _get_location(path: str | os.PathLike[str]) -> str:
    return get_relative_path(Path(path), Path())


def _get_spec_key(spec_file: str, text: str) -> str:
    """Identify a spec by its file, or by its XML text if it has none."""
    return _get_location(spec_file) if Path(spec_file).is_file() else text


def _is_database(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        # A `Database` can exist only if its package has been imported.
        package = sys.modules.get("datagen.expdb")
        return package is not None and isinstance(source, package.Database)
    if is_xml_text(source):
        return False
    text = os.fspath(source)
    # A URL must not reach an error message as a path, since it may hold a password.
    if ":/" in text[2:] or "password=" in text or text.lower().endswith(_DATABASE_SUFFIXES):
        return True
    return is_database(Path(text))
