"""Loading of a user's source files, and versions that change whenever a user's code does."""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def execute_file(path: Path, content: bytes) -> ModuleType:
    """Execute `content`, the source of the file at `path`, as a new module."""
    # Compiled from the bytes read: a cached .pyc can miss an edit made within the same second.
    module = ModuleType(f"datagen_user_{hashlib.sha256(content).hexdigest()[:12]}")
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    sys.modules[module.__name__] = module
    exec(compile(content, path, "exec"), vars(module))
    return module


def compute_code_version(*code: Any) -> str:
    """Return the package versions of the classes or functions `code`, and a hash of the user's code."""
    from datagen.runs import compute_key  # Deferred: it would slow start-up.

    parts = [
        base
        for definition in code
        for base in getattr(definition, "__mro__", (definition,))
        if base is not object
    ]
    packages = dict.fromkeys(get_package_version(part.__module__.partition(".")[0]) for part in parts)
    files = {
        path for part in parts if not is_transient(part) for path in find_user_files(part.__module__, set())
    }
    hashes = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in files)
    bodies = [_fingerprint_code(part, set()) for part in parts if is_transient(part)]
    code_version = f"code {compute_key(hashes, bodies)[:12]}" if hashes or bodies else None
    return ", ".join(filter(None, (*packages, code_version)))


def has_user_code(version: str) -> bool:
    return version.rpartition(", ")[2].startswith("code ")


def compute_fingerprint(value: Any, ancestor_ids: frozenset[int] = frozenset()) -> Any:
    """Return a JSON value that changes whenever `value` or its code does. A repr can be truncated."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.generic):
        return compute_fingerprint(value.item())
    if id(value) in ancestor_ids:
        return "itself"
    recurse = partial(compute_fingerprint, ancestor_ids=ancestor_ids | {id(value)})
    if isinstance(value, list | tuple):
        return list(map(recurse, value))
    if isinstance(value, Mapping):
        return [[recurse(key), recurse(item)] for key, item in value.items()]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, partial):
        return recurse((value.func, value.args, value.keywords))
    if isinstance(value, type | FunctionType):
        return [value.__qualname__, compute_code_version(value)]
    if hasattr(value, "get_params"):
        return [recurse(type(value)), recurse(value.get_params(deep=False))]
    import joblib

    try:
        return joblib.hash(value)
    except Exception:
        return recurse((type(value), getattr(value, "__dict__", repr(value))))


@cache
def get_package_version(package: str) -> str | None:
    module = sys.modules.get(package)
    if package in sys.stdlib_module_names or package == "__main__" or package.startswith("datagen_user_"):
        return None
    version = getattr(module, "__version__", None)
    if version is None and module and is_installed(module):
        from importlib import metadata  # Deferred: it would slow start-up.

        version = next(map(metadata.version, metadata.packages_distributions().get(package, ())), None)
    return f"{package} {version}" if version else None


def is_installed(module: ModuleType) -> bool:
    path = Path(getattr(module, "__file__", None) or sysconfig.get_path("stdlib"))
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_packages or path.is_relative_to(sysconfig.get_path("stdlib"))


def find_user_files(name: str, visited: set[str]) -> Iterator[Path]:
    """Yield the source file of a module that is not installed, and those of such modules that it imports."""
    module = sys.modules.get(name)
    if module is None or name in visited or name.partition(".")[0] == "datagen" or is_installed(module):
        return
    visited.add(name)
    path = Path(module.__file__ or "")
    yield path
    # The names in its bytecode also give `from helpers import CONSTANT`, and imports inside functions.
    if path.suffix == ".py":
        package = module.__package__
        for identifier in _collect_names(compile(path.read_bytes(), path, "exec")):
            for imported in (identifier, f"{package}.{identifier}") if package else (identifier,):
                yield from find_user_files(imported, visited)
            if (
                identifier not in sys.modules
                and (sibling_path := path.with_name(f"{identifier}.py")).is_file()
            ):
                yield sibling_path
    for value in list(vars(module).values()):
        if isinstance(value, ModuleType | type | FunctionType):
            yield from find_user_files(
                value.__name__ if isinstance(value, ModuleType) else value.__module__, visited
            )


def _collect_names(code: CodeType) -> set[str]:
    nested = (_collect_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return {name for name in code.co_names if name}.union(*nested)


def is_transient(code: Any) -> bool:
    """Return whether `code` is defined in a script, notebook or function, so that no file identifies it."""
    return code.__module__ == "__main__" or "<" in code.__qualname__ or code.__module__ not in sys.modules


def _fingerprint_code(value: Any, visited_ids: set[int]) -> Any:
    if isinstance(value, CodeType):
        return [
            value.co_code.hex(),
            value.co_names,
            [_fingerprint_code(constant, visited_ids) for constant in value.co_consts],
        ]
    if isinstance(value, ModuleType):
        files = sorted(find_user_files(value.__name__, set()))
        return [value.__name__, [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]]
    value = value.fget if isinstance(value, property) else getattr(value, "__func__", value)
    if not isinstance(value, type | FunctionType) or not is_transient(value):
        return compute_fingerprint(value)
    if id(value) in visited_ids:
        return value.__qualname__
    visited_ids.add(id(value))
    if isinstance(value, type):
        members = {
            name: member
            for name, member in vars(value).items()
            if inspect.isfunction(member) or not name.startswith(("__", "_abc", "_sklearn", "set_"))
        }
        return [[name, _fingerprint_code(member, visited_ids)] for name, member in sorted(members.items())]
    global_values = [
        value.__globals__[name]
        for name in sorted(_collect_names(value.__code__))
        if name in value.__globals__
    ]
    closure_values = [cell.cell_contents for cell in value.__closure__ or ()]
    parts = (value.__code__, value.__defaults__, value.__kwdefaults__, *global_values, *closure_values)
    return [_fingerprint_code(part, visited_ids) for part in parts]
