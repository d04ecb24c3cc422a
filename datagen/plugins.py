"""The registries of functions, distributions, concept types, meta-features and metrics.

A `Registry` holds the built-ins of one kind, and the plugins of that kind converted to the same type. Code is
loaded only by an import, by `load_plugin` or from an installed entry point: never by a name in a spec.
"""

import hashlib
import logging
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

from datagen import code_versions
from datagen.errors import DatagenError, SourceLocation, add_location, format_suggestion, truncate_text

T = TypeVar("T")

ENTRY_POINT_GROUP = "datagen.plugins"
PLUGIN_HINT = "if a plugin defines it, install the plugin or pass --plugin FILE.py"
_MODULE_BY_KIND = {
    "function": "datagen.spec.operations",
    "distribution": "datagen.attgens.element",
    "concept": "datagen.models.concepts.element",
    "meta-feature": "datagen.metafeatures.selection",
    "metric": "datagen.metrics",
}
_NAME = re.compile(r"[A-Za-z_]\w{0,59}", re.ASCII)
RESERVED_NAMES = frozenset(
    (
        "uniform",
        "loguniform",
        "randint",
        "choice",
        "dirichlet",
        "item",
        "len",
        "list",
        "and",
        "or",
        "not",
        "in",
    )
)
"""The functions of `${...}`, and the keywords of expressions."""
_PACKAGE_DIRECTORY = Path(__file__).parent
_LOGGER = logging.getLogger("datagen")


@dataclass(frozen=True, eq=False)
class Plugin:
    """A user's function or class, registered as `name`."""

    kind: str
    name: str
    definition: Any
    options: Mapping[str, object]
    source_hashes: tuple[str, ...] = ()
    """The hashes of its source files at registration; a later edit does not change the loaded code."""
    user_files: frozenset[str] = frozenset()
    """Those of its source files that are not installed."""
    token: bytes = field(default_factory=lambda: os.urandom(12))
    """Identifies one registration across processes."""
    received_version: str | None = None
    """In a worker, the version that the parent process computed."""

    @property
    def label(self) -> str:
        """Its key in a manifest, such as `function atan2`."""
        return f"{self.kind} {self.name}"

    @property
    def version(self) -> str:
        """The version of its package, if it has one, and a hash of its code and options."""
        if self.received_version:
            return self.received_version
        from datagen.runs import compute_key  # Deferred: it would slow start-up.

        code = _find_code(self.definition)
        packages = {code_versions.get_package_version(part.__module__.partition(".")[0]) for part in code}
        # Code of a script or notebook has no file, and reads globals that can change after its registration.
        transient = [
            code_versions.compute_code_version(part).rpartition(" ")[2]
            for part in code
            if code_versions.is_transient(part)
        ]
        is_instance = not isinstance(self.definition, type | FunctionType)
        state = _get_state(self.definition) if is_instance else _get_field_metadata(self.definition)
        digest = compute_key(
            self.source_hashes, transient, code_versions.compute_fingerprint(state), self.options
        )
        return ", ".join([*sorted(filter(None, packages)), f"code {digest[:12]}"])

    def create_error(self, message: str, location: SourceLocation | None = None) -> DatagenError:
        """Return an error whose `message` continues "the plugin KIND 'NAME'"."""
        return DatagenError(f"the plugin {self.kind} '{self.name}' {message}", location)

    def guard(
        self,
        function: Callable[..., T],
        location: SourceLocation | None = None,
        propagate: type[Exception] = DatagenError,
    ) -> Callable[..., T]:
        """Return `function`, raising any exception but `propagate` as a `DatagenError` with its line."""

        @wraps(function, updated=())
        def call_guarded(*arguments: Any, **keywords: Any) -> T:
            try:
                return function(*arguments, **keywords)
            except DatagenError as error:
                if location is None:
                    raise
                with add_location(location):
                    raise error
            except propagate:
                raise
            except Exception as error:
                raise self.create_error(f"raised {_format_exception(error)}", location) from error

        return call_guarded


# Replaced, never mutated, so that threads need no lock to read it.
_plugins: Mapping[str, Plugin] = {}
_unavailable_reasons: dict[str, str] = {}
_registries: dict[str, "Registry[Any]"] = {}
_revision = 0
_lock = threading.RLock()
_is_loading_entry_points = False


class Registry(Mapping[str, T]):
    """The components of one `kind`, by name: `builtins`, then each plugin as converted by `adapt`.

    The first lookup of an unknown name loads the entry points, so a spec without plugins never scans them.
    """

    def __init__(self, kind: str, builtins: Mapping[str, T], adapt: Callable[[Plugin], T]) -> None:
        self.kind, self.builtins, self.adapt = kind, builtins, adapt
        self._entries, self._revision = builtins, 0
        _registries[kind] = self

    def get_snapshot(self) -> Mapping[str, T]:
        """Return the current entries, which a later registration does not change."""
        if self._revision != _revision:
            with _lock:
                adapted = {plugin.name: self.adapt(plugin) for plugin in get_plugins(self.kind)}
                self._entries, self._revision = {**self.builtins, **adapted}, _revision
        return self._entries

    def __getitem__(self, name: str) -> T:
        if name not in self.get_snapshot() and _NAME.fullmatch(name) and name not in RESERVED_NAMES:
            if reason := _unavailable_reasons.get(f"{self.kind} {name}"):
                raise DatagenError(f"the plugin {self.kind} '{name}' {reason}")
            load_entry_points()
        return self.get_snapshot()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.get_snapshot())

    def __len__(self) -> int:
        return len(self.get_snapshot())

    def __or__(self, other: Mapping[str, T]) -> dict[str, T]:
        return {**self.get_snapshot(), **other}

    def require(self, name: str) -> T:
        """Return the component `name`, or raise a `DatagenError` that names it."""
        if name not in self:
            hint = format_suggestion(name, self)
            raise DatagenError(f"there is no {self.kind} '{truncate_text(name)}'; {hint}; {PLUGIN_HINT}")
        return self[name]

    def get_version(self, name: str) -> str | None:
        """Return the version of the plugin `name`, or None if `name` is a built-in."""
        self.require(name)
        return None if name in self.builtins else _plugins[f"{self.kind} {name}"].version


def register_function(name: str) -> Callable[[T], T]:
    """Return a decorator that adds a function to expressions.

    Parameters
    ----------
    name : str
        Its name in expressions. It takes and returns float arrays with one value per row. A row's result
        must depend only on that row's arguments.

    Returns
    -------
    callable
        A decorator, which returns the function unchanged.

    Examples
    --------
    >>> @datagen.register_function("atan2")  # doctest: +SKIP
    ... def atan2(y, x):
    ...     return np.arctan2(y, x)
    """
    return _create_decorator("function", name)


def register_distribution(name: str) -> Callable[[T], T]:
    """Return a decorator that adds a subclass of `ContinuousDistribution` or `DiscreteDistribution`.

    Parameters
    ----------
    name : str
        The `type` of its `<attgen>`. The fields of the class are the XML attributes.

    Returns
    -------
    callable
        A decorator, which returns the class unchanged.

    Examples
    --------
    >>> datagen.register_distribution("levy")(Levy)  # doctest: +SKIP
    """
    return _create_decorator("distribution", name)


def register_concept(name: str) -> Callable[[T], T]:
    """Return a decorator that adds a subclass of `Concept`, or a `ConceptType` as the built-ins are.

    Parameters
    ----------
    name : str
        The `type` of its `<concept>`. The fields of the class are the XML attributes.

    Returns
    -------
    callable
        A decorator, which returns the class unchanged.

    Examples
    --------
    >>> datagen.register_concept("spiral")(Spiral)  # doctest: +SKIP
    """
    return _create_decorator("concept", name)


def register_metafeature(name: str) -> Callable[[T], T]:
    """Return a decorator that adds a meta-feature `f(frame, target)`, which returns a number.

    Parameters
    ----------
    name : str
        Its name in `describe` and in a `<goal>`. `frame` holds the inputs and the target column, whose name
        is `target`; without a target, that is None.

    Returns
    -------
    callable
        A decorator, which returns the function unchanged.

    Examples
    --------
    >>> @datagen.register_metafeature("my_ratio")  # doctest: +SKIP
    ... def compute_ratio(frame, target):
    ...     return len(frame) / frame.shape[1]
    """
    return _create_decorator("meta-feature", name)


def register_metric(
    name: str, *, needs_probabilities: bool = False, maximize: bool = True
) -> Callable[[T], T]:
    """Return a decorator that adds a metric `f(y_true, y_pred)`, which returns a number.

    Parameters
    ----------
    name : str
        Its name in `<evaluation metrics>`.
    needs_probabilities : bool
        Pass the class probabilities (rows x classes) as `y_pred`.
    maximize : bool
        False for a loss.

    Returns
    -------
    callable
        A decorator, which returns the function unchanged.

    Examples
    --------
    >>> @datagen.register_metric("my_score")  # doctest: +SKIP
    ... def compute_score(y_true, y_pred):
    ...     return (y_true == y_pred).mean()
    """
    return _create_decorator("metric", name, needs_probabilities=needs_probabilities, maximize=maximize)


def _create_decorator(kind: str, name: str, **options: object) -> Callable[[T], T]:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise DatagenError(
            f"name={truncate_text(repr(name))} is not a valid {kind} name; pass a string of at most 60 "
            f'letters, digits and _, as in @register_{kind.replace("-", "")}("my_name")'
        )

    def register(definition: T) -> T:
        import_module(_MODULE_BY_KIND[kind])
        if name in _registries[kind].builtins or name in RESERVED_NAMES:
            raise DatagenError(f"'{name}' is a built-in {kind}; register the plugin under another name")
        plugin = _create_plugin(kind, name, definition, options)
        _registries[kind].adapt(plugin)  # Raises if the definition is invalid.
        previous = _plugins.get(plugin.label)
        if previous and previous.received_version and _is_loading_entry_points:
            return definition
        if previous and _get_source_file(previous.definition) != _get_source_file(definition):
            used, ignored = (previous, plugin) if _is_loading_entry_points else (plugin, previous)
            files = _get_source_file(used.definition), _get_source_file(ignored.definition)
            _LOGGER.warning("the %s '%s' of %s overrides that of %s", kind, name, *files)
            plugin = used
        add_plugin(plugin)
        return definition

    return register


def add_plugin(plugin: Plugin) -> None:
    """Add `plugin` without validation, replacing any plugin of its kind and name."""
    _unavailable_reasons.pop(plugin.label, None)
    with _lock:
        _set_plugins({**_plugins, plugin.label: plugin})


def mark_unavailable(label: str, reason: str) -> None:
    """Make each lookup of the plugin `label` raise an error that ends in `reason`."""
    _unavailable_reasons[label] = reason
    with _lock:
        _set_plugins({key: plugin for key, plugin in _plugins.items() if key != label})


def _set_plugins(plugins: Mapping[str, Plugin]) -> None:
    global _plugins, _revision
    _plugins, _revision = plugins, _revision + 1


@contextmanager
def isolate_plugins() -> Iterator[None]:
    """Undo, on exit, each registration made in the block. It is meant for tests."""
    load_entry_points()
    saved_plugins = _plugins
    try:
        yield
    finally:
        _unavailable_reasons.clear()
        with _lock:
            if _plugins is not saved_plugins:
                _set_plugins(saved_plugins)


def get_plugins(kind: str | None = None) -> list[Plugin]:
    """Return the loaded plugins of `kind`, or of all kinds, sorted by label."""
    return [plugin for _, plugin in sorted(_plugins.items()) if kind in (None, plugin.kind)]


def get_revision() -> int:
    """Return a number that increases with each registration, for the key of a cache of compiled specs."""
    return _revision


def load_plugin(path: str | os.PathLike[str]) -> None:
    """Execute a Python file that registers plugins, as `--plugin` does.

    Parameters
    ----------
    path : path
        The file. Loading it again after an edit replaces its plugins.

    Returns
    -------
    None

    Examples
    --------
    >>> datagen.load_plugin("my_plugin.py")  # doctest: +SKIP
    """
    location, resolved_path = SourceLocation(os.fspath(path)), Path(path).resolve()
    try:
        content = resolved_path.read_bytes()
    except OSError as error:
        raise DatagenError(f"cannot read this plugin: {error.strerror}; check the path", location) from error
    try:
        code_versions.execute_file(resolved_path, content)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(resolved_path)]
        line = lines[-1] if lines else getattr(error, "lineno", 0)
        cause = error if isinstance(error, DatagenError) else f"{type(error).__name__}: {error}"
        raise DatagenError(
            f"cannot load this plugin: {cause}", SourceLocation(location.file, line or 0)
        ) from error


def load_entry_points() -> None:
    """Import the modules in the entry-point group `datagen.plugins`, once. A broken one logs a warning."""
    global _is_loading_entry_points
    with _lock:
        if not _is_loading_entry_points:
            _is_loading_entry_points = True
            try:
                _import_entry_points(tuple(sys.path))
            finally:
                _is_loading_entry_points = False


@cache
def _import_entry_points(search_path: tuple[str, ...]) -> None:
    from importlib import metadata  # Deferred: it would slow start-up.

    for entry_point in sorted(metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            entry_point.load()
        except Exception as error:
            _LOGGER.warning("cannot load the plugin '%s': %s", entry_point.name, _format_exception(error))


def find_used_plugins(*spec_texts: str) -> dict[str, str]:
    """Return the version of each loaded plugin that the XML `spec_texts` name, by label.

    Example: `find_used_plugins(spec.expanded)` is `{"function atan2": "code 5d41402abc4b"}`.
    """
    return {plugin.label: plugin.version for plugin in select_plugins(*spec_texts)}


def select_plugins(*spec_texts: str) -> tuple[Plugin, ...]:
    """Return the loaded plugins that the XML `spec_texts` name."""
    if not _plugins:
        return ()
    from lxml import etree

    labels = set()
    for text in spec_texts:
        for element in etree.fromstring(text.strip().encode()).iter(etree.Element):
            if kind := {"attgen": "distribution", "concept": "concept"}.get(element.tag):
                labels.add(f"{kind} {element.get('type')}")
            elif element.tag == "goal":
                labels.add(f"meta-feature {element.get('feature', '').strip()}")
            labels.update(
                f"function {name}" for name in re.findall(r"\b(\w+)\s*\(", " ".join(element.values()))
            )
    return tuple(plugin for plugin in get_plugins() if plugin.label in labels)


def get_current_versions(plugins: Iterable[Plugin]) -> dict[str, str]:
    """Return the versions of a compiled spec's `plugins`, by label, or raise if one was replaced since."""
    versions = {plugin.label: plugin.version for plugin in plugins}
    for label in find_changed_plugins(versions):
        raise DatagenError(
            f"the plugin '{label}' has changed since this spec was loaded; load the spec again"
        )
    return versions


def require_plugins(versions: Mapping[str, str]) -> None:
    """Raise `DatagenError` if a plugin in `versions`, as a manifest holds them, is not loaded."""
    for label in find_changed_plugins(versions):
        if label not in _plugins:
            raise DatagenError(
                f"it needs the plugin '{truncate_text(label)}' ({truncate_text(str(versions[label]))}); "
                "install the plugin or pass --plugin FILE.py"
            )


def find_changed_plugins(versions: Mapping[str, str]) -> list[str]:
    """Return the labels in `versions` whose plugin is absent or has another version."""
    if not versions.keys() <= _plugins.keys():
        load_entry_points()
    return [
        label
        for label, version in versions.items()
        if label not in _plugins or _plugins[label].version != version
    ]


def _find_code(definition: Any) -> list[Any]:
    """Return the classes and functions that `definition` consists of, except datagen's and Python's."""
    if isinstance(definition, type | FunctionType):
        candidates = [definition, *([definition.__wrapped__] if hasattr(definition, "__wrapped__") else [])]
    else:
        members = [getattr(definition, name, None) for name in ("func", "__func__")]
        candidates = [type(definition), *members, *getattr(definition, "__dict__", {}).values()]
    return [
        part
        for candidate in candidates
        if isinstance(candidate, type | FunctionType)
        for part in getattr(candidate, "__mro__", (candidate,))
        if (package := (part.__module__ or "builtins").partition(".")[0]) == "__main__"
        or (package != "datagen" and package not in sys.stdlib_module_names)
    ]


def _get_state(instance: Any) -> Any:
    """Return the values that determine the behavior of a `ConceptType`, `partial` or callable object."""
    if fields := getattr(instance, "fields", None):
        return [(declaration.name, declaration.default) for declaration in fields]
    return None if hasattr(instance, "compile") else getattr(instance, "__self__", instance)


def _get_field_metadata(definition: Any) -> Any:
    """Return the name of `definition`, and the defaults of its declared parameters, which specs omit."""
    fields = getattr(definition, "__dataclass_fields__", {}).values()
    declarations = [dataclass_field.metadata.get("parameter") for dataclass_field in fields]
    return definition.__qualname__, [(item.default, item.implicit_default) for item in declarations if item]


def _create_plugin(kind: str, name: str, definition: Any, options: Mapping[str, object]) -> Plugin:
    module_names = {part.__module__ for part in _find_code(definition)} & sys.modules.keys() - {"__main__"}
    files = {
        module: Path(file)
        for module in module_names
        if (file := getattr(sys.modules[module], "__file__", None)) and Path(file).is_file()
    }
    user_files = {path for module in files for path in code_versions.find_user_files(module, set())}
    hashes = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in {*files.values(), *user_files})
    return Plugin(kind, name, definition, options, tuple(hashes), frozenset(map(str, user_files)))


def _get_source_file(definition: Any) -> str:
    module_name = getattr(definition, "__module__", None) or ""
    return getattr(sys.modules.get(module_name), "__file__", None) or module_name


def _format_exception(error: BaseException) -> str:
    """Return the type, line and message of `error`. The line is in the outermost file outside datagen."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(_PACKAGE_DIRECTORY) and "importlib" not in frame.filename
    ]
    lines = [
        f" at {frame.filename}:{frame.lineno}" for frame in frames if frame.filename == frames[0].filename
    ]
    return f"{type(error).__name__}{lines[-1] if lines else ''}: {error}"
