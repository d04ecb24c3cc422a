"""Construction of estimators whose parameters are required, passed as `**kwargs`, or other estimators."""

import inspect
import re
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from datagen.errors import DatagenError, format_list, format_suggestion, truncate_text
from datagen.experiments.user_code import load_class, resolve_reference

_ESTIMATOR_PATTERN = re.compile(r"(.+\.py:\w+|\w+(?:\.\w+)+)\(\)")


def list_required_parameters(estimator_class: type) -> list[str]:
    """Return the names of the constructor's parameters that have no default."""
    return [
        name
        for name, parameter in inspect.signature(estimator_class).parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def construct_estimator(estimator_class: type, params: Mapping[str, Any]) -> Any:
    """Return an instance of `estimator_class`, with only its required arguments taken from `params`."""
    required_names = list_required_parameters(estimator_class)
    if missing_names := [name for name in required_names if name not in params]:
        raise DatagenError(
            f"{estimator_class.__name__} needs a value for {format_list(missing_names)}; "
            "set each as a parameter, and write an estimator as package.Name()"
        )
    return estimator_class(**{name: _create_value(name, params) for name in required_names})


def set_parameters(estimator: Any, params: Mapping[str, Any], estimator_name: str) -> Any:
    """Return `estimator`, or a new instance of its class, with `params` set.

    Outer parameters are set first, because they determine which inner ones, such as `estimator__C`, exist.
    """
    for _, names in groupby(sorted(params, key=_get_depth), _get_depth):
        declared = estimator.get_params()
        values = {name: _create_value(name, params) for name in names}
        keywords_by_owner: dict[str, dict[str, Any]] = {}
        for name in [name for name in values if name not in declared]:
            owner_name, _, keyword = name.rpartition("__")
            if not _accepts_keywords(declared.get(owner_name) if owner_name else estimator):
                hint = format_suggestion(name, declared) if declared else "it takes none"
                raise DatagenError(f"{estimator_name} has no parameter '{truncate_text(name)}'; {hint}")
            keywords_by_owner.setdefault(owner_name, {})[keyword] = values.pop(name)
        # Only a constructor is certain to accept its `**kwargs`; BaseEstimator.set_params rejects them.
        for owner_name, keywords in keywords_by_owner.items():
            owner = declared[owner_name] if owner_name else estimator
            replacement = type(owner)(**owner.get_params(deep=False), **keywords)
            estimator = estimator.set_params(**{owner_name: replacement}) if owner_name else replacement
        estimator = estimator.set_params(**values)
    return estimator


def resolve_estimator_paths(value: Any, directory: Path) -> Any:
    """Return `value` with the file of each `file.py:Name()` in it resolved against `directory`."""
    if isinstance(value, tuple):
        return tuple(resolve_estimator_paths(item, directory) for item in value)
    reference = _parse_reference(value)
    return f"{resolve_reference(reference, directory)}()" if reference else value


def names_estimator(value: Any) -> bool:
    """Return whether the parameter `value` holds a `package.Name()`, whose construction runs that code."""
    return any(map(names_estimator, value)) if isinstance(value, tuple) else bool(_parse_reference(value))


def _create_value(name: str, params: Mapping[str, Any]) -> Any:
    """Return a copy of `params[name]` in which each `package.Name()` is an estimator.

    Several become (name, estimator) pairs, named as `make_pipeline` names them.
    """
    from sklearn.base import clone

    value = params[name]
    if reference := _parse_reference(value):
        return construct_estimator(load_class(reference), _select_inner_parameters(params, name))
    if not (isinstance(value, tuple) and value and all(map(_parse_reference, value))):
        return clone(value, safe=False)
    prefix = name.removesuffix(name.rpartition("__")[2])
    classes = [load_class(item.removesuffix("()")) for item in value]
    class_names = [estimator_class.__name__.lower() for estimator_class in classes]
    pairs = []
    for index, (class_name, estimator_class) in enumerate(zip(class_names, classes, strict=True), 1):
        suffix = f"-{class_names[:index].count(class_name)}" if class_names.count(class_name) > 1 else ""
        inner_params = _select_inner_parameters(params, prefix + class_name + suffix)
        pairs.append((class_name + suffix, construct_estimator(estimator_class, inner_params)))
    return pairs


def _parse_reference(value: Any) -> str | None:
    match = _ESTIMATOR_PATTERN.fullmatch(value) if isinstance(value, str) else None
    return match[1] if match else None


def _select_inner_parameters(params: Mapping[str, Any], owner_name: str) -> dict[str, Any]:
    prefix = f"{owner_name}__"
    return {name.removeprefix(prefix): value for name, value in params.items() if name.startswith(prefix)}


def _get_depth(name: str) -> int:
    return name.count("__")


def _accepts_keywords(estimator: Any) -> bool:
    return hasattr(estimator, "get_params") and any(
        parameter.kind is parameter.VAR_KEYWORD
        for parameter in inspect.signature(type(estimator)).parameters.values()
    )
