"""The content model of a report, and its rendering to HTML and figure files."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import pandas as pd
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from datagen import __version__
from datagen.files import stage_files
from datagen.ownership import add_signature
from datagen.reports.destinations import get_figure_source_key, select_figure_paths
from datagen.reports.plotting import STYLE
from datagen.studies.results import format_cell, format_rows

if TYPE_CHECKING:
    from datagen.coverage.plotting import Tooltip

MAX_TABLE_ROWS = 2000
_MAX_CODE_LINES = 400


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    omitted_row_count: int = 0


@dataclass(frozen=True)
class Chart:
    name: str
    """The stem of the figure's file name. It must not contain user input."""
    caption: str
    figure: Figure
    tooltips: Sequence["Tooltip"] = ()


@dataclass(frozen=True)
class CodeBlock:
    text: str


Part = str | TextTable | Chart | CodeBlock


@dataclass(frozen=True)
class Page:
    name: str
    kind: str
    sections: Mapping[str, Sequence[Part]] = field(default_factory=dict)


def create_table(table: pd.DataFrame) -> TextTable:
    return TextTable(*format_rows(table.head(MAX_TABLE_ROWS)), max(len(table) - MAX_TABLE_ROWS, 0))


def create_key_value_table(pairs: Iterable[tuple[str, object]]) -> TextTable:
    return TextTable((), [(name, format_cell(value)) for name, value in pairs if value is not None])


def create_code_block(text: str) -> CodeBlock:
    lines = text.strip().splitlines()
    truncation_note = [f"... and {len(lines) - _MAX_CODE_LINES:,} more lines"] * (
        len(lines) > _MAX_CODE_LINES
    )
    return CodeBlock(
        "\n".join(
            [line[:2000] + "..." * (len(line) > 2000) for line in lines[:_MAX_CODE_LINES]] + truncation_note
        )
    )


FIGURE_FORMATS = ("pdf", "svg", "png")
_DATELESS_METADATA: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


@contextmanager
def apply_style() -> Iterator[None]:
    """Apply the report's matplotlib style, and restore the user's settings on exit."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)
        yield


def write_report(
    page: Page, path: Path, source_key: str, figure_directory: Path | None, figure_format: str, force: bool
) -> None:
    """Write `page` to `path`, and its figures to `figure_directory`. Each file is signed with its source."""
    charts = [part for parts in page.sections.values() for part in parts if isinstance(part, Chart)]
    figure_files: dict[Path, Chart] = {}
    figure_source_key = ""
    if figure_directory is not None:
        file_names = [f"{chart.name}.{figure_format}" for chart in charts]
        figure_paths = select_figure_paths(figure_directory, file_names, path, force)
        figure_files = dict(zip(figure_paths, charts, strict=True))
        figure_source_key = get_figure_source_key(figure_directory, path)
    with warnings.catch_warnings():
        # SVG text is rendered by the browser, which has the glyphs that matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        encoded_svgs = {
            chart.name: base64.b64encode(_render_figure(chart.figure, "svg")).decode() for chart in charts
        }
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["type_name"] = lambda part: type(part).__name__
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    html = template.render(page=page, encoded_svgs=encoded_svgs, version=__version__)
    with stage_files() as staged:
        for figure_path, chart in figure_files.items():
            content = _render_figure(chart.figure, figure_format)
            with staged.open(figure_path) as file:
                file.write(add_signature(content, f".{figure_format}", figure_source_key))
        with staged.open(path) as file:
            file.write(add_signature(html.encode(), ".html", source_key))


def write_figure(figure: Figure, path: Path) -> None:
    """Write `figure` to `path`, in the format of its extension."""
    content = _render_figure(figure, path.suffix[1:].lower())
    with stage_files() as staged, staged.open(path) as file:
        file.write(content)


def _render_figure(figure: Figure, figure_format: str) -> bytes:
    content = io.BytesIO()
    # Without a layout engine, a tight bounding box extends the figure to any label beyond its margin.
    bounding_box = None if figure.get_layout_engine() else "tight"
    figure.savefig(
        content, format=figure_format, metadata=_DATELESS_METADATA[figure_format], bbox_inches=bounding_box
    )
    return content.getvalue()
