"""The base class of learners and preprocessing steps: an estimator per task, parameters and a version."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from datagen import __version__
from datagen.code_versions import compute_code_version, compute_fingerprint
from datagen.errors import DatagenError, format_list, format_suggestion, truncate_text
from datagen.experiments.constraints import validate_parameters
from datagen.experiments.construction import construct_estimator, list_required_parameters, set_parameters
from datagen.experiments.user_code import (
    is_reference,
    load_class,
    resolve_reference,
)
from datagen.runs import CLASSIFICATION, CLUSTERING, REGRESSION, Value

EstimatorFactory = Callable[[], Any]


def create_factory(path: str, **defaults: Any) -> EstimatorFactory:
    """Return a factory for the estimator class at `path`. The class is imported on the first call."""
    return partial(_construct_estimator, path, defaults)


def _construct_estimator(path: str, defaults: Mapping[str, Any]) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)(**defaults)


@dataclass(frozen=True, eq=False)
class Component:
    name: str
    doc: str
    factories: Mapping[str, EstimatorFactory]
    """The estimator factory for each supported task."""
    source: str | None = field(default=None, kw_only=True)
    """The user's `package.Name` or `file.py:Name`."""
    is_object: bool = field(default=False, kw_only=True)
    params: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    @property
    def is_builtin(self) -> bool:
        return self.source is None and not self.is_object

    @property
    def is_portable(self) -> bool:
        """Whether another process can reconstruct it from its database record."""
        return not self.is_object and all(is_json_value(value) for value in self.params.values())

    def with_params(self, **params: Any) -> Self:
        python_values = {
            name: value.item() if isinstance(value, np.generic) else value for name, value in params.items()
        }
        return replace(self, params={**self.params, **python_values})

    def create_estimator(self, task: str, seed: int = 0) -> Any:
        """Return a new estimator for `task`, with `seed` as every `random_state` that is unset."""
        estimator = self._create_default_estimator(task)
        with report_estimator_errors(self.name):
            values = estimator.get_params()
            if self.params:
                coerced = {
                    name: self._coerce_parameter(name, value, values.get(name))
                    for name, value in self.params.items()
                }
                estimator = set_parameters(estimator, coerced, self.name)
                values = estimator.get_params()
            seed_names = (name for name in values if name.rpartition("__")[2] == "random_state")
            return estimator.set_params(**{name: seed for name in seed_names if values[name] is None})

    def create_validated_estimator(self, task: str, seed: int = 0) -> Any:
        """Return a new estimator for `task`, or raise if a parameter value violates its constraints."""
        estimator = self.create_estimator(task, seed)
        try:
            validate_parameters(estimator)
        except ValueError as error:
            raise DatagenError(f"{self.name}: {error}") from None
        return estimator

    @property
    def revision(self) -> int:
        """A number that increases when a change in this package alters a built-in component's scores.

        It must not depend on parameters, since the runs of one version supersede those of another.
        """
        return 1

    def compute_version(self, task: str) -> str:
        if self.is_builtin:
            suffix = f", revision {self.revision}" if self.revision > 1 else ""
            return f"sklearn {import_module('sklearn').__version__}, datagen {__version__}{suffix}"
        estimator = self.create_estimator(task)
        objects = (estimator, *estimator.get_params().values())
        estimator_classes = (
            type(value) for value in objects if hasattr(value, "get_params") and not isinstance(value, type)
        )
        return compute_code_version(*estimator_classes, *filter(inspect.isfunction, objects))

    def get_changed_parameters(self, task: str) -> dict[str, Any]:
        """Return the parameters that differ from the defaults, as JSON values."""
        estimator = self._create_default_estimator(task)
        defaults = estimator.get_params()
        parameters = {
            name: self._coerce_parameter(name, value, defaults.get(name))
            for name, value in self.params.items()
        }
        if self.is_object:
            parameters = estimator.get_params(deep=False) | parameters
            defaults = {
                name: parameter.default
                for name, parameter in inspect.signature(type(estimator)).parameters.items()
            }
        # A required argument has no default, nor has a parameter of an estimator that is itself a parameter.
        factory = self.factories[task]
        required_names = list_required_parameters(factory) if isinstance(factory, type) else []
        return {
            name: value if is_json_value(value) else to_stored_value(value)
            for name, value in parameters.items()
            if name not in defaults
            or name in required_names
            or ("__" in name and (required_names or name.partition("__")[0] in self.params))
            or repr(compute_fingerprint(value)) != repr(compute_fingerprint(defaults[name]))
        }

    def get_unreported_parameters(self, estimator: Any) -> dict[str, Any]:
        """Return the parameters that `estimator` took as `**kwargs`, and that its `get_params` omits."""
        reported = estimator.get_params() if self.params else {}
        return {name: value for name, value in sorted(self.params.items()) if name not in reported}

    def _create_default_estimator(self, task: str) -> Any:
        if task not in self.factories:
            raise DatagenError(f"{self.name} supports {format_list(self.factories)}, not {task}")
        factory = self.factories[task]
        try:
            return construct_estimator(factory, self.params) if isinstance(factory, type) else factory()
        except DatagenError:
            raise
        except Exception as error:
            raise DatagenError(f"cannot construct {self.name}: {type(error).__name__}: {error}") from error

    def _coerce_parameter(self, name: str, value: Any, default: Any) -> Any:
        # C=1 equals the default C=1.0, but max_features=1 means one feature and 1.0 means all features.
        is_count = name.rpartition("__")[2].startswith(("max_", "min_", "n_"))
        is_float = self.is_builtin and type(value) is int and type(default) is float and not is_count
        return float(value) if is_float else value


C = TypeVar("C", bound=Component)


def resolve_component(
    source: Any, builtins: Mapping[str, C], create_from_user_code: Callable[[Any], C], noun: str
) -> C:
    """Return `source` if it is a component, the built-in one of that name, or one for the user's code."""
    if isinstance(source, Component):
        return source  # type: ignore[return-value]
    if not isinstance(source, str):
        return create_from_user_code(source)
    if is_reference(source):
        return create_from_user_code(resolve_reference(source, Path.cwd()))
    if source not in builtins:
        raise DatagenError(
            f"there is no {noun} '{truncate_text(source)}'; {format_suggestion(source, builtins)}"
        )
    return builtins[source]


@contextmanager
def report_estimator_errors(name: str) -> Iterator[None]:
    """Convert an exception from the parameter interface of the estimator `name` to a `DatagenError`."""
    try:
        yield
    except DatagenError:
        raise
    except Exception as error:
        raise DatagenError(
            f"get_params or set_params of {name} raised {type(error).__name__}: {error}; "
            "__init__ must store each argument unchanged, in an attribute of the same name"
        ) from error


@dataclass(frozen=True, eq=False)
class UserEstimator:
    """An estimator that the user supplies, as a class reference or as an object."""

    name: str
    instance: Any
    """An unfitted instance, from which the supported tasks are inferred; None if arguments are required."""
    factory: EstimatorFactory
    reference: str | None
    """`package.Name` or `file.py:Name`; None for an object."""


def load_user_estimator(source: Any) -> UserEstimator:
    """Load a class reference or clone an estimator object, and validate its parameter interface."""
    from sklearn.base import BaseEstimator, clone

    if isinstance(source, str):
        estimator_class = load_class(source)
        name = estimator_class.__name__
        if list_required_parameters(estimator_class):
            return UserEstimator(name, None, estimator_class, source)
        try:
            instance = estimator_class()
        except Exception as error:
            raise DatagenError(f"cannot construct {name}(): {error}") from error
        with report_estimator_errors(name):
            instance.get_params()
        return UserEstimator(name, instance, estimator_class, source)
    if not isinstance(source, BaseEstimator):
        raise DatagenError(
            f"{truncate_text(repr(source))} is not a scikit-learn estimator; pass an estimator or a name"
        )
    name = type(source).__name__
    with report_estimator_errors(name):
        instance = clone(source)
    return UserEstimator(name, instance, partial(clone, instance), None)


def infer_tasks(estimator: Any, name: str) -> list[str]:
    """Return the tasks that `estimator` supports, or raise if it is not a learner."""
    from sklearn.utils import get_tags

    task_by_type = {"classifier": CLASSIFICATION, "regressor": REGRESSION, "clusterer": CLUSTERING}
    if task := task_by_type.get(get_tags(estimator).estimator_type):
        return [task]
    tasks = (
        [CLASSIFICATION, REGRESSION] if hasattr(estimator, "fit") and hasattr(estimator, "predict") else []
    )
    if hasattr(estimator, "fit_predict"):
        tasks.append(CLUSTERING)
    if not tasks:
        raise DatagenError(f"{name} is not a learner: it needs fit and predict, or fit_predict")
    return tasks


def get_settings(estimator: Any) -> dict[str, Value]:
    return {name: to_stored_value(value) for name, value in estimator.get_params().items()}


def to_stored_value(value: Any) -> Value:
    """Return `value` as a scalar that the database can store."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return repr(value) if isinstance(value, float) and not np.isfinite(value) else value
    return " ".join(str(getattr(value, "__qualname__", value)).split())


def restore_parameters(changed: Mapping[str, Any]) -> dict[str, Any]:
    """Return stored parameters with their JSON lists converted back to tuples."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in changed.items()}


def is_json_value(value: Any) -> bool:
    """Return whether `restore_parameters` recovers `value` from its JSON."""
    if isinstance(value, dict):
        try:
            return repr(json.loads(json.dumps(value, allow_nan=False))) == repr(value)
        except (TypeError, ValueError):
            return False
    if isinstance(value, tuple):
        return all(is_json_value(item) and not isinstance(item, tuple) for item in value)
    return value is None or type(value) in (bool, int, str) or (type(value) is float and np.isfinite(value))
