"""The HTML tables by which specs and results display in a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from html import escape
from itertools import islice
from typing import Any

from datagen.errors import truncate_text

MAX_ROWS = 20
_MAX_ITEMS = 12
_MAX_TEXT_LENGTH = 300
_LEFT = ' style="text-align:left"'


class HtmlDisplay:
    """A dataclass that a notebook displays as tables of its `to_dict()`, or else of its fields."""

    def _repr_html_(self) -> str:
        to_dict = getattr(self, "to_dict", None)
        return format_html(type(self).__name__, to_dict() if to_dict else _to_mapping(self))


def format_html(title: str, values: Mapping[str, Any], row_counts: Mapping[str, int] | None = None) -> str:
    """Return one table of the scalar `values`, and one for each that is a list of records.

    Empty values are omitted. `row_counts` has the full length of each list that is already truncated.

    Example: `format_html("Spec", {"rows": 9, "columns": [{"name": "x"}]})`.
    """
    summary_rows, tables = [], []
    for name, value in values.items():
        if isinstance(value, list | tuple) and value and _to_mapping(value[0]):
            tables.append(_format_records(name, value, (row_counts or {}).get(name, len(value))))
        elif text := _format_value(value):
            summary_rows.append(f"<tr>{_format_cell('th', name)}{_format_cell('td', text)}</tr>")
    # The classes stop MathJax from typesetting text between dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table>{_format_caption(title)}'
        f"{''.join(summary_rows)}</table>{''.join(tables)}</div>"
    )


def _format_records(name: str, records: Sequence[Any], row_count: int) -> str:
    rows = [
        {key: _format_value(value) for key, value in _to_mapping(record).items()}
        for record in records[:MAX_ROWS]
    ]
    keys = [
        key for key in dict.fromkeys(key for row in rows for key in row) if any(row.get(key) for row in rows)
    ]
    header = "".join(_format_cell("th", key) for key in keys)
    body = "".join(
        f"<tr>{''.join(_format_cell('td', row.get(key, '')) for key in keys)}</tr>" for row in rows
    )
    caption = f"{name} (first {len(rows)} of {row_count:,})" if row_count > len(rows) else name
    return f"<table>{_format_caption(caption)}<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


def _format_caption(text: str) -> str:
    return f"<caption{_LEFT}><b>{escape(text)}</b></caption>"


def _format_cell(tag: str, text: object) -> str:
    return f"<{tag}{_LEFT}>{escape(truncate_text(str(text), _MAX_TEXT_LENGTH))}</{tag}>"


def _to_mapping(value: object) -> Mapping[Any, Any]:
    """Return a mapping itself, a dataclass's fields that have `repr=True`, or else an empty mapping."""
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.repr}
    return value if isinstance(value, Mapping) else {}


def _format_value(value: object, is_nested: bool = False) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if mapping := _to_mapping(value):
        texts = ((key, _format_value(item, True)) for key, item in mapping.items())
        items, item_count = (f"{key}: {text}" for key, text in texts if text), len(mapping)
    elif isinstance(value, list | tuple | set | frozenset | Mapping):
        items, item_count = (_format_value(item, True) for item in value), len(value)
    else:
        return "" if value is None else str(value)
    text = ", ".join(islice(items, _MAX_ITEMS)) + (
        f", ... ({item_count:,} in all)" if item_count > _MAX_ITEMS else ""
    )
    return f"({text})" if is_nested and text else text
