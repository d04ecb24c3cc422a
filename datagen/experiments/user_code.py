"""Loading of a user's estimator classes."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from datagen.code_versions import execute_file
from datagen.errors import DatagenError, format_suggestion, truncate_text

_load_file = cache(execute_file)


def is_reference(name: str) -> bool:
    return "." in name


def resolve_reference(reference: str, directory: Path) -> str:
    """Return `reference` with its file path, if it has one, resolved against `directory`."""
    file, colon, name = reference.rpartition(":")
    return f"{(directory / file).resolve()}:{name}" if colon and file.endswith(".py") else reference


def load_class(reference: str) -> Any:
    """Import the scikit-learn estimator class at `package.Name` or `file.py:Name`."""
    from sklearn.base import BaseEstimator

    module_name, _, name = reference.rpartition(":" if ":" in reference else ".")
    if not module_name or not name.isidentifier() or name == "py":
        raise DatagenError(
            f"'{truncate_text(reference)}' is not a class reference; write package.Name or file.py:Name"
        )
    try:
        module = (
            _load_file(Path(module_name), Path(module_name).read_bytes())
            if module_name.endswith(".py")
            else import_module(module_name)
        )
    except (Exception, SystemExit) as error:
        raise DatagenError(f"cannot load {module_name}: {type(error).__name__}: {error}") from error
    estimator_class = getattr(module, name, None)
    if estimator_class is None:
        classes = (key for key, value in vars(module).items() if isinstance(value, type))
        raise DatagenError(f"{module_name} has no class '{name}'; {format_suggestion(name, classes)}")
    if not (isinstance(estimator_class, type) and issubclass(estimator_class, BaseEstimator)):
        raise DatagenError(
            f"'{name}' is not a scikit-learn estimator; derive it from sklearn.base.BaseEstimator"
        )
    return estimator_class
