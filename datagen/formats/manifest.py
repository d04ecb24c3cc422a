"""The manifest: the JSON file that describes a data file and suffices to rebuild it.

Importing this module does not import Polars, so a process can read manifests and then fork.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

FORMAT_VERSION = 2
"""In format 1, the truth and the truth file are given the clean values instead of the written cells."""
_CHECKSUM_KEY = "checksum"
_SUITE_KEY, _PLUGINS_KEY = "suite", "plugins"
_OPTIONAL_KEYS = {_SUITE_KEY, _PLUGINS_KEY}

T = TypeVar("T")


@dataclass(frozen=True)
class AttributeEntry:
    """An attribute of the model. `labels` is None if it is numeric."""

    name: str
    labels: tuple[str, ...] | None
    parents: tuple[str, ...] = ()
    role: str | None = None

    def to_dict(self) -> dict[str, Any]:
        domain = {"type": "numeric"} if self.labels is None else {"type": "nominal", "values": self.labels}
        return {"name": self.name, **domain, "parents": self.parents, "role": self.role}


@dataclass(frozen=True)
class ShardEntry:
    """The row range of a file that holds one shard. The field names are JSON keys."""

    part: str
    """The shard, as `I/N`."""
    first_row: int
    whole_rows: int
    """The row count of all shards together."""


@dataclass(frozen=True)
class TruthFileEntry:
    """The truth file of a data file. The field names are JSON keys."""

    file: str
    sha256: str


@dataclass(frozen=True)
class SuiteMembership:
    """The suite, template and replicate of a dataset. The field names are JSON keys."""

    name: str
    template: str | None
    replicate: int


@dataclass(frozen=True, kw_only=True)
class ModelDescription:
    """The part of a manifest that describes the model, and that `check --json` also prints."""

    target: str | None
    attributes: tuple[AttributeEntry, ...]
    hidden: tuple[AttributeEntry, ...]
    truth: Mapping[str, Any]
    """The public fields of `datagen.truth.summary.Truth`, by name. An older manifest may lack some."""
    concepts: Mapping[str, Mapping[str, Any]]

    @property
    def labels(self) -> dict[str, tuple[str, ...] | None]:
        """The labels of each column, in column order; None for a numeric column."""
        return {attribute.name: attribute.labels for attribute in self.attributes}

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "attributes": [attribute.to_dict() for attribute in self.attributes],
            "hidden": [attribute.to_dict() for attribute in self.hidden],
            "truth": self.truth,
            "concepts": self.concepts,
        }


@dataclass(frozen=True, kw_only=True)
class Manifest(ModelDescription):
    """The content of `DATA_FILE.json`. The fields are its keys, which docs/reference/output.md describes."""

    name: str
    variant: str | None
    file: str
    sha256: str
    rows: int
    seed: int
    sample: int
    params: Mapping[str, int | float | str]
    versions: Mapping[str, str]
    spec: str
    expanded: str
    format: str
    declared_rows: int
    shard: ShardEntry | None = None
    variant_files: tuple[str, ...] = ()
    truth_file: TruthFileEntry | None = None
    suite: SuiteMembership | None = None
    """Optional: use `datagen.builder.index.find_suite_membership`, which falls back on the index."""
    plugins: Mapping[str, str] = field(default_factory=dict)
    """Optional: the version of each plugin that the spec uses."""
    format_version: int = FORMAT_VERSION
    invalid_keys: tuple[str, ...] = field(default=(), compare=False)
    """The keys that were missing or of the wrong type when it was parsed. Their fields are empty."""
    _document: Mapping[str, Any] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Manifest":
        """Parse `text`, or raise `ValueError` if it is not a JSON object.

        A damaged manifest still parses, since its valid keys identify the files that belong to it.
        """
        document = json.loads(text)
        if not isinstance(document, dict):
            raise ValueError("a manifest must be a JSON object")
        values: dict[str, Any] = {}
        invalid_keys = []
        for key, (parse, empty_value) in _PARSERS.items():
            try:
                values[key] = parse(document.get(key) if key in _OPTIONAL_KEYS else document[key])
            except (KeyError, TypeError):
                values[key] = empty_value
                invalid_keys.append(key)
        return cls(**values, invalid_keys=tuple(invalid_keys), _document=document)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": self.format_version,
            "name": self.name,
            "variant": self.variant,
            "file": self.file,
            "sha256": self.sha256,
            "rows": self.rows,
            "seed": self.seed,
            "sample": self.sample,
            "params": self.params,
            "versions": self.versions,
            **super().to_dict(),
            "spec": self.spec,
            "expanded": self.expanded,
            "format": self.format,
            "declared_rows": self.declared_rows,
            "shard": asdict(self.shard) if self.shard else None,
            "variant_files": self.variant_files,
            "truth_file": asdict(self.truth_file) if self.truth_file else None,
            **({_SUITE_KEY: asdict(self.suite)} if self.suite else {}),
            **({_PLUGINS_KEY: self.plugins} if self.plugins else {}),
        }

    def to_json(self) -> str:
        """Return the text of the manifest file, with its checksum."""
        document = self.to_dict()
        document[_CHECKSUM_KEY] = _compute_checksum(document)
        return json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"

    def is_same_build(self, other: "Manifest") -> bool:
        """Return whether `other` has the same expanded spec and sample, as a dataset and its variants do."""
        return (self.expanded, self.sample) == (other.expanded, other.sample)

    @property
    def is_modified(self) -> bool:
        """Whether the parsed file was edited. Without a checksum, only a change of keys is detected."""
        if self._document is None:
            return False
        if _CHECKSUM_KEY in self._document:
            return bool(self._document[_CHECKSUM_KEY] != _compute_checksum(self._document))
        return self._document.keys() != _PARSERS.keys() - _OPTIONAL_KEYS


def get_manifest_path(data_path: Path) -> Path:
    """Return the path of the manifest of `data_path`."""
    return data_path.with_name(data_path.name + ".json")


def read_manifest(data_path: Path) -> Manifest | None:
    """Return the manifest that datagen wrote for `data_path`; None if it is absent, foreign or renamed."""
    manifest = read_adjacent_manifest(data_path)
    if manifest and manifest.file == data_path.name and manifest.sha256 and manifest.expanded:
        return manifest
    return None


def read_adjacent_manifest(data_path: Path) -> Manifest | None:
    """Return the JSON object beside `data_path` as a manifest, whichever file it names, or None."""
    try:
        return Manifest.from_json(get_manifest_path(data_path).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None


def _compute_checksum(document: Mapping[str, Any]) -> str:
    values = {key: value for key, value in document.items() if key != _CHECKSUM_KEY}
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _require_type(expected_type: type[T]) -> Callable[[Any], T]:
    def parse(value: Any) -> T:
        if not isinstance(value, expected_type):
            raise TypeError(f"expected {expected_type.__name__}, not {type(value).__name__}")
        return value

    return parse


def _allow_null(parse: Callable[[Any], T]) -> Callable[[Any], T | None]:
    return lambda value: None if value is None else parse(value)


_parse_str, _parse_int = _require_type(str), _require_type(int)
_parse_list, _parse_dict = _require_type(list), _require_type(dict)
_parse_optional_str = _allow_null(_parse_str)


def _parse_file_name(value: Any) -> str:
    # The directory is dropped, so that a manifest cannot refer to a file outside its own.
    if not (name := Path(_parse_str(value)).name):
        raise TypeError("expected a file name")
    return name


def _parse_attributes(value: Any) -> tuple[AttributeEntry, ...]:
    return tuple(
        AttributeEntry(
            _parse_str(entry["name"]),
            tuple(map(str, entry["values"])) if entry["type"] == "nominal" else None,
            tuple(entry.get("parents", ())),
            entry.get("role"),
        )
        for entry in _parse_list(value)
    )


def _parse_shard(value: Any) -> ShardEntry:
    return ShardEntry(
        _parse_str(value["part"]), _parse_int(value["first_row"]), _parse_int(value["whole_rows"])
    )


def _parse_truth_file(value: Any) -> TruthFileEntry:
    return TruthFileEntry(_parse_file_name(value["file"]), _parse_str(value["sha256"]))


def _parse_suite(value: Any) -> SuiteMembership:
    return SuiteMembership(
        _parse_str(value["name"]), _parse_optional_str(value["template"]), _parse_int(value["replicate"])
    )


# For each key: its parser, and the field's value if the key is invalid.
_PARSERS: dict[str, tuple[Callable[[Any], object], object]] = {
    **dict.fromkeys(("name", "file", "sha256", "spec", "expanded", "format"), (_parse_str, "")),
    **dict.fromkeys(("rows", "declared_rows", "seed", "sample"), (_parse_int, 0)),
    **dict.fromkeys(("variant", "target"), (_parse_optional_str, None)),
    **dict.fromkeys(("params", "versions", "truth", "concepts"), (_parse_dict, {})),
    **dict.fromkeys(("attributes", "hidden"), (_parse_attributes, ())),
    "variant_files": (lambda value: tuple(map(_parse_file_name, _parse_list(value))), ()),
    "shard": (_allow_null(_parse_shard), None),
    "truth_file": (_allow_null(_parse_truth_file), None),
    _SUITE_KEY: (_allow_null(_parse_suite), None),
    _PLUGINS_KEY: (lambda value: {} if value is None else _parse_dict(value), {}),
    "format_version": (_parse_int, 1),
}
