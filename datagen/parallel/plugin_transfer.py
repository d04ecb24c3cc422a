"""Transfer of the loaded plugins to worker processes, which may not have their source files."""

import multiprocessing
import pickle
import sys
import threading
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from datagen import plugins
from datagen.errors import DatagenError
from datagen.plugins import Plugin

_PICKLE_LOCK = threading.Lock()


@dataclass(frozen=True)
class _PickledPlugin:
    label: str
    version: str
    token: bytes
    content: bytes | str
    """The pickle, or the reason why there is none."""


@dataclass(frozen=True)
class PluginBundle:
    """Pickled plugins. Unpickling the bundle installs them, so put it before any value that needs them."""

    entries: tuple[_PickledPlugin, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_bundle, (self.entries,)

    def install(self) -> None:
        """Register each plugin that this process lacks, or has in another version."""
        loaded = {plugin.label: plugin for plugin in plugins.get_plugins()}
        for entry in self.entries:
            if current := loaded.get(entry.label):
                is_local = current.received_version is None
                if (is_local and current.token == entry.token) or current.version == entry.version:
                    continue
                if is_local and multiprocessing.parent_process() is None:
                    raise current.create_error(
                        f"is loaded as {current.version}, but this pickle needs {entry.version}; "
                        "load that version, or load the spec again"
                    )
            try:
                plugins.add_plugin(_unpickle_plugin(entry))
            except Exception as error:
                # Only a task that uses this plugin fails.
                reason = (
                    f"cannot be sent to a worker: {error}; define it in a module that the worker can import"
                )
                plugins.mark_unavailable(entry.label, reason)


def bundle_plugins(labels: Collection[str] | None = None) -> PluginBundle | None:
    """Return the loaded plugins with `labels`, by default all, as a bundle; None if there are none."""
    selected = [plugin for plugin in plugins.get_plugins() if labels is None or plugin.label in labels]
    return (
        PluginBundle(tuple(_pickle_plugin(plugin, plugin.version) for plugin in selected))
        if selected
        else None
    )


def _restore_bundle(entries: tuple[_PickledPlugin, ...]) -> PluginBundle:
    bundle = PluginBundle(entries)
    bundle.install()
    return bundle


@lru_cache(maxsize=256)
def _pickle_plugin(plugin: Plugin, version: str) -> _PickledPlugin:
    """Pickle the user's own modules by value, and installed packages by reference."""
    import cloudpickle

    with _PICKLE_LOCK:
        registered_names = cloudpickle.list_registry_pickle_by_value()
        modules = [
            module
            for name, module in list(sys.modules.items())
            if name not in registered_names
            and getattr(module, "__dict__", {}).get("__file__") in plugin.user_files
            and name == module.__name__
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        content: bytes | str
        try:
            content = cloudpickle.dumps(plugin)
        except Exception as error:
            content = f"{type(error).__name__}: {error}"
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
    return _PickledPlugin(plugin.label, version, plugin.token, content)


def _unpickle_plugin(entry: _PickledPlugin) -> Plugin:
    if isinstance(entry.content, str):
        raise DatagenError(entry.content)
    plugin: Plugin = pickle.loads(entry.content)
    # A pickle by reference imports the worker's own copy of the package, which registers the plugin.
    for imported in plugins.get_plugins(plugin.kind):
        is_worker_copy = imported.definition is plugin.definition and imported.received_version is None
        if is_worker_copy and imported.name == plugin.name and imported.version != entry.version:
            raise DatagenError(f"the worker has {imported.version}, not {entry.version}")
    return replace(plugin, received_version=entry.version)
