"""Formats a scikit-learn estimator as Python source code."""

import inspect
from collections import defaultdict
from typing import Any

_LINE_WIDTH, _INDENT = 100, "    "


def format_code(estimator: Any) -> str:
    """Return source code that imports the components of `estimator` and assigns it to `pipeline`."""
    imports: dict[str, set[str]] = defaultdict(set)
    body = _format_value(estimator, imports, "")
    lines = [f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(imports.items())]
    return "\n".join([*lines, "", f"pipeline = {body}", ""])


def _format_value(value: Any, imports: dict[str, set[str]], indent: str) -> str:
    inner_indent = indent + _INDENT
    if inspect.isfunction(value):
        return _register_import(value, imports)
    if hasattr(value, "get_params"):
        parts = []
        for name, parameter in inspect.signature(type(value)).parameters.items():
            argument = getattr(value, name)
            if parameter.default is parameter.empty or repr(argument) != repr(parameter.default):
                parts.append(f"{name}={_format_value(argument, imports, inner_indent)}")
        return _format_brackets(f"{_register_import(type(value), imports)}(", parts, ")", indent)
    if not isinstance(value, list | tuple):
        return repr(value)
    parts = [_format_value(item, imports, inner_indent) for item in value]
    if isinstance(value, tuple):
        return _format_brackets("(", parts, ",)" if len(parts) == 1 else ")", indent)
    return _format_brackets(
        "[",
        _wrap_names(parts, inner_indent) if all(isinstance(item, str) for item in value) else parts,
        "]",
        indent,
    )


def _register_import(component: Any, imports: dict[str, set[str]]) -> str:
    """Add the public module of `component` to `imports`, and return the component's name."""
    imports[component.__module__.partition("._")[0]].add(component.__name__)
    return str(component.__name__)


def _format_brackets(opening: str, parts: list[str], closing: str, indent: str) -> str:
    line = opening + ", ".join(parts) + closing
    if "\n" not in line and (len(parts) == 1 or len(indent + line) <= _LINE_WIDTH):
        return line
    if len(parts) == 1:
        return opening + parts[0].replace("\n" + _INDENT, "\n") + closing
    return "".join([opening, "\n", *(f"{indent}{_INDENT}{part},\n" for part in parts), indent, closing])


def _wrap_names(names: list[str], indent: str) -> list[str]:
    """Return `names` joined into lines of at most `_LINE_WIDTH` characters."""
    lines: list[str] = []
    for name in names:
        if lines and len(f"{indent}{lines[-1]}, {name},") <= _LINE_WIDTH:
            lines[-1] += f", {name}"
        else:
            lines.append(name)
    return lines
