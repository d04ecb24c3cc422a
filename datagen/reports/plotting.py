"""Styles and layout for all figures. Margins are fixed in inches, since automatic layout doubles the time."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#6b4c9a", "#8c6d31")
"""The first six are Okabe and Ito's colour-blind-safe palette."""
MARKERS = "osD^vP*X"
GREY, FOREGROUND = "#b8bec6", "#1c2430"
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "legend.frameon": False,
    "savefig.dpi": 200,
    # A label such as $x$ must not be parsed as mathtext.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "datagen",
    "pdf.fonttype": 42,
}
MAX_AXIS_VALUE = 1e300
"""Larger values overflow the range of an axis."""
MILLISECONDS_PER_DAY = 86_400_000
_CHARACTER_WIDTH = 0.068


def format_label(text: object, width: int = 40) -> str:
    """Truncate the end of `text` to `width` characters, and replace those that are invalid in SVG."""
    printable = "".join(character if character.isprintable() else "\ufffd" for character in str(text))
    return printable if len(printable) <= width else f"{printable[: width - 1]}\u2026"


def wrap_label(text: object, width: int, max_line_count: int = 3) -> str:
    """Break `text` into lines of `width` characters, after a space or punctuation where there is one."""
    lines = [""]
    printable = format_label(text, width * (max_line_count + 1))
    for word in re.findall(rf"[^ _(,;=:]{{0,{width - 1}}}.", printable):
        if len((lines[-1] + word).rstrip()) > width:
            lines.append("")
        lines[-1] += word
    lines[max_line_count - 1 :] = [format_label("".join(lines[max_line_count - 1 :]), width)]
    return "\n".join(line.strip() for line in lines if line)


def format_date(milliseconds: float, range_milliseconds: float) -> str:
    """Return the date, with the time of day if it has one and the values' range is under three days."""
    has_time = range_milliseconds < 3 * MILLISECONDS_PER_DAY and milliseconds % MILLISECONDS_PER_DAY != 0
    moment = np.datetime64(int(milliseconds), "ms")
    return str(np.datetime_as_string(moment, "s" if has_time else "D")).replace("T", " ")


def format_truncation_note(visible_count: int, total_count: int, noun: str) -> str:
    return f" These are {visible_count} of {total_count:,} {noun}." * (visible_count < total_count)


def estimate_text_width(labels: Iterable[str]) -> float:
    """Estimate the width of the longest line of `labels`, in inches."""
    return _CHARACTER_WIDTH * max((len(line) for label in labels for line in label.split("\n")), default=0)


def shorten_levels(levels: Sequence[object]) -> list[str]:
    """Return `levels` with each decimal number rounded to three digits, unless two would then be equal."""
    texts = [str(level) for level in levels]
    rounded = [f"{float(text):.3g}" if re.fullmatch(r"-?\d{1,3}\.\d{4,}", text) else text for text in texts]
    return rounded if len(set(rounded)) == len(set(texts)) else texts


def set_category_ticks(axes: Axes, positions: Iterable[float], labels: Sequence[object]) -> None:
    """Label the x axis, wrapping `labels`, or rotating them if they are too many, so that none overlap."""
    width = int(axes.bbox.width / axes.figure.dpi / max(len(labels), 1) / _CHARACTER_WIDTH)
    if width >= min(7, max((len(str(label)) for label in labels), default=0) + 1):
        axes.set_xticks(list(positions), [wrap_label(label, max(width, 2)) for label in labels])
    else:
        rotated_labels = [format_label(label, 24) for label in labels]
        axes.set_xticks(list(positions), rotated_labels, rotation=40, ha="right", rotation_mode="anchor")


def create_panels(
    panel_count: int,
    column_count: int,
    size: tuple[float, float],
    left: float = 0.55,
    bottom: float = 0.45,
) -> tuple[Figure, list[Axes]]:
    """Create a grid of axes of `size` inches, with `left` and `bottom` inches for labels."""
    column_count = min(column_count, panel_count)
    row_count, title_height, right_margin = -(-panel_count // column_count), 0.4, 0.22
    cell_size = left + size[0] + right_margin, title_height + size[1] + bottom
    width, height = column_count * cell_size[0], row_count * cell_size[1]
    figure = Figure((width, height))
    grid_positions = (divmod(index, column_count) for index in range(panel_count))
    origins = (
        (
            (column * cell_size[0] + left) / width,
            ((row_count - 1 - row) * cell_size[1] + bottom) / height,
        )
        for row, column in grid_positions
    )
    return figure, [figure.add_axes((x, y, size[0] / width, size[1] / height)) for x, y in origins]


def add_legend(figure: Figure, handles: Iterable[Any], labels: Iterable[object]) -> None:
    """Add a legend above the panels, in as many columns as fit, and make the figure taller by its height."""
    texts = [wrap_label(label, 60) for label in labels]
    width, height = figure.get_size_inches()
    column_count = max(min(int(width / (estimate_text_width(texts) + 0.55)), len(texts)), 1)
    line_count = max((text.count("\n") + 1 for text in texts), default=0)
    new_height = height + 0.1 + -(-len(texts) // column_count) * (0.06 + 0.125 * line_count)
    figure.set_size_inches(width, new_height)
    for axes in figure.axes:
        x, y, axes_width, axes_height = axes.get_position().bounds
        axes.set_position((x, y * height / new_height, axes_width, axes_height * height / new_height))
    figure.legend(list(handles), texts, loc="upper left", ncols=column_count)
