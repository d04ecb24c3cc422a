"""Lazy and dynamic imports of a package's modules."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any


def create_lazy_getattr(package: str, module_by_name: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a module `__getattr__` that imports each name from its module in `package` on first use."""

    def get_attribute(name: str) -> Any:
        if name not in module_by_name:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_by_name[name]}"), name)

    return get_attribute


def collect_declarations(package: str, name: str) -> list[Any]:
    """Return the attribute `name` of each module in `package` that defines it, sorted by module name."""
    module_infos = iter_modules(import_module(package).__path__)
    modules = (import_module(f"{package}.{module_info.name}") for module_info in module_infos)
    return [getattr(module, name) for module in modules if hasattr(module, name)]
