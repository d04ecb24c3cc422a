"""Whether the datasets of a suite come from one build. Shards copied into one directory may not."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from datagen.errors import Diagnostic, SourceLocation
from datagen.formats.manifest import Manifest

_CELL_ATTRIBUTES = re.compile(r'(?<=<dataset) name="[^"]*"| seed="\d+"')
_PARAM_ELEMENT = re.compile(r'\s*<param name="([^"]*)" value="[^"]*"/>')
# `CellPlan` appends this to the spec of every cell but those of a list, which share no template.
_SUITE_SEED_COMMENT = "<!-- The suite's seed is"


@dataclass
class ConsistencyCheck:
    """Collects the settings that all datasets of a suite, or of one template, must share."""

    file_names: dict[tuple[str, ...], dict[object, str]] = field(default_factory=lambda: defaultdict(dict))
    """For each setting, the first file with each of its values."""
    has_declared_rows: bool = True

    def add(self, manifest: Manifest, index_row: Mapping[str, str]) -> None:
        """Record the settings of one dataset."""
        self.has_declared_rows &= manifest.rows == manifest.declared_rows
        settings: dict[tuple[str, ...], object] = {("--rows",): manifest.rows, ("--sample",): manifest.sample}
        if (template_key := _get_template_key(manifest, index_row)) is not None:
            settings["suite's spec", *template_key] = _PARAM_ELEMENT.sub(
                lambda match: "" if match[1] in index_row else match[0],
                _CELL_ATTRIBUTES.sub("", manifest.spec),
            )
        for setting, value in settings.items():
            self.file_names[setting].setdefault(value, manifest.file)

    def find_errors(self, directory: Path) -> Iterator[Diagnostic]:
        """Yield an error for each setting that has more than one value."""
        for (setting, *_), names in self.file_names.items():
            if len(names) > 1 and not (setting == "--rows" and self.has_declared_rows):
                first, second, *_ = names.values()
                message = (
                    f"{first} and {second} differ in their {setting}; build every shard with the same one"
                )
                yield Diagnostic(message, SourceLocation(str(directory)))


def _get_template_key(manifest: Manifest, index_row: Mapping[str, str]) -> tuple[str, ...] | None:
    """Return a key that only datasets of one template share, or None if there is none."""
    if _SUITE_SEED_COMMENT not in manifest.spec:
        return None
    # From the index, since the manifests' own `suite` is optional and may be of different builds.
    template = index_row.get("template", "")
    if "${" not in template:
        return (template,)
    # The templates of one `<repeat>` have the same name, with different values of its parameters.
    names = re.findall(r"\w+", template.partition("${")[2])
    values = [str(manifest.params[name]) for name in names if name in manifest.params]
    return (template, *values) if values else None
