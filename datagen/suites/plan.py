"""A loaded suite: a lazy sequence of cells, whose names and seeds are stable when the suite is extended."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self, overload

from datagen.engine import elements as dataset
from datagen.engine.loading import find_input_files
from datagen.errors import DatagenError, check_integer_option
from datagen.spec.limits import DATASETS, Limit
from datagen.spec.parameters import Scope
from datagen.spec.templating import SEED
from datagen.streams import hash_key
from datagen.suites.cells import CellPlan, DatasetTemplate
from datagen.suites.designs import Design, FactorialDesign, SampledDesign
from datagen.suites.parameters import SuiteParameters

STREAMED_DATASETS = Limit(100_000_000, "datasets in a resized suite")


@dataclass(frozen=True, eq=False, repr=False)
class SuitePlan(Sequence[CellPlan]):
    """The cells of a suite, ordered by template, then by design point, then by replicate."""

    name: str
    method: str
    """The value of the XML attribute `design`."""
    design: Design
    templates: tuple[DatasetTemplate, ...]
    replicates: int
    seed: int
    parameters: SuiteParameters

    def __len__(self) -> int:
        return len(self.templates) * self.design.size * self.replicates

    @overload
    def __getitem__(self, index: int) -> CellPlan: ...
    @overload
    def __getitem__(self, index: slice) -> list[CellPlan]: ...
    def __getitem__(self, index: int | slice) -> CellPlan | list[CellPlan]:
        if isinstance(index, slice):
            return [self[cell_index] for cell_index in range(len(self))[index]]
        group_index, replicate_index = divmod(range(len(self))[index], self.replicates)
        template_index, point_index = divmod(group_index, self.design.size)
        return next(self._iter_cells(self.templates[template_index], point_index, [replicate_index + 1]))

    def __iter__(self) -> Iterator[CellPlan]:
        for template in self.templates:
            for point in range(self.design.size):
                yield from self._iter_cells(template, point, range(1, self.replicates + 1))

    def with_size(self, size: int) -> Self:
        """Return the suite with `size` points. `sobol` and `random` keep their existing points."""
        if not isinstance(self.design, SampledDesign):
            raise DatagenError(f'design="{self.method}" has no size; use design="sobol"')
        resized = replace(self, design=replace(self.design, size=check_integer_option("size", size, 1)))
        STREAMED_DATASETS.check(len(self.templates) * resized.design.size * self.replicates)
        return resized

    def check_listable(self) -> None:
        """Raise `DatagenError` if the suite is too large for an operation that lists all its datasets."""
        if len(self) > DATASETS.maximum:
            raise DatagenError(
                f"this handles at most {DATASETS.maximum:,} datasets, and the suite has {len(self):,}; "
                "lower its size, build it to FILE.h5, or use iter_arrays()"
            )

    @property
    def unused_factors(self) -> list[str]:
        """The factors that no `${...}` references, so all their levels give the same data."""
        nodes = [
            *self.parameters.value_nodes.values(),
            *(node for template in self.templates for node in template.node.walk()),
        ]
        template_text = " ".join(text.partition("${")[2] for node in nodes for text in node.attrs.values())
        identifiers = set(re.findall(r"\w+", template_text))
        return [name for name in self.design.factors if name not in identifiers]

    @property
    def input_files(self) -> dict[Path, str]:
        """A description of the suite's spec file, and of each file that it reads, by absolute path."""
        files: dict[Path, str] = {}
        for template in self.templates:
            files |= find_input_files(template.node)
        for cell in self if any("${" in str(path) for path in files) else ():
            with suppress(DatagenError):
                files |= cell.load().input_files
        return files

    def check_rows_override(self, row_count: int) -> None:
        """Raise `DatagenError` if `row_count` rows would contradict a parameter in the names and index."""
        for template in self.templates:
            cell = next(self._iter_cells(template, 0, [1]))
            definitions = {node.attrs.get("name"): node for node in template.node.find_children("param")}
            definitions = {name: node for name, node in definitions.items() if name not in cell.settings}
            definitions |= self.parameters.value_nodes.items()
            names = _find_referenced_names(template.node.attrs.get(dataset.ROWS.name, ""))
            for name in names:  # The list grows to the transitive closure.
                text = " ".join(definitions[name].attrs.values()) if name in definitions else ""
                names += [
                    referenced_name
                    for referenced_name in _find_referenced_names(text)
                    if referenced_name not in names
                ]
            indexed_names = [name for name in names if name in cell.settings]
            if self.method == "list" and not names:
                # An expanded suite has a literal row count beside the parameter that set it.
                rows_text = template.node.attrs.get(dataset.ROWS.name)
                indexed_names = [name for name, text in cell.settings.items() if text == rows_text]
            if indexed_names:
                name = next((name for name in indexed_names if name in self.design.factors), indexed_names[0])
                is_direct = template.node.attrs[dataset.ROWS.name] == f"${{{name}}}" and self.method != "list"
                raise template.node.create_error(
                    f"--rows {row_count} contradicts the parameter '{name}', which sets rows and appears in "
                    f"the index; use --set {name}={row_count if is_direct else 'VALUE'} instead"
                    + (", on the suite before its expansion" if not names else "")
                )

    def check_name_collisions(self) -> None:
        """Raise `DatagenError` if two templates would write the same file."""
        # Names can collide across design points only if a template's name contains a parameter.
        has_variable_names = len(self.templates) > 1 and any(
            "${" in template.name for template in self.templates
        )
        templates_by_name: dict[str, DatasetTemplate] = {}
        for template in self.templates:
            for point_index in range(self.design.size if has_variable_names else 1):
                name = next(self._iter_cells(template, point_index, [1])).name
                if (
                    other_template := templates_by_name.setdefault(name.casefold(), template)
                ) is not template:
                    raise template.node.create_error(
                        f"this template and the one on line {other_template.node.location.line} both "
                        f"build '{name}'; give each <dataset> a name of its own"
                    )

    @cached_property
    def _level_names(self) -> dict[str, dict[str, str]]:
        assert isinstance(self.design, FactorialDesign)
        return {name: _create_level_names(levels.texts) for name, levels in self.design.factors.items()}

    def _iter_cells(
        self, template: DatasetTemplate, point_index: int, replicates: Sequence[int]
    ) -> Iterator[CellPlan]:
        factors = self.design.get_point(point_index)
        settings = self.parameters.evaluate_at(factors)
        scope = Scope({**template.settings, **settings})
        root = template.node
        for field in (dataset.NAME, SEED):
            if "${" in root.attrs.get(field.name, ""):
                root = self.parameters.substitute(
                    root, scope, *map(str, template.key), attribute_name=field.name
                )
        stem = dataset.NAME.read_optional(root) or template.name
        template_seed = [SEED.read(root)] if SEED.name in root.attrs else []
        if self.method == "list":
            seed = template_seed[0] if template_seed else _derive_seed(self.seed, *template.key)
            yield _create_list_cell(stem, template, settings, seed)
            return
        if isinstance(self.design, FactorialDesign):
            name_parts, point_key = (
                [f"{name}={self._level_names[name][text]}" for name, text in factors.items()],
                0,
            )
        else:
            name_parts, point_key = [f"p{point_index + 1:04}"], point_index + 1
        for replicate in replicates:
            seed = _derive_seed(self.seed, *template.key, "replicate", replicate, point_key, *template_seed)
            name = _create_dataset_name([stem, *name_parts], replicate)
            yield CellPlan(name, template, settings, point_index + 1, replicate, seed, self.seed)


def _find_referenced_names(text: str) -> list[str]:
    return re.findall(r"\w+", " ".join(re.findall(r"\$\{([^}]*)\}", text)))


def _create_list_cell(name: str, template: DatasetTemplate, settings: dict[str, str], seed: int) -> CellPlan:
    """Return the cell of a `list` design. The template's literal parameters become its settings."""
    literal_params = {
        node.attrs["name"]: node.attrs["value"].replace("$${", "${")
        for node in template.node.find_children("param")
        if "${" not in node.attrs.get("value", "${").replace("$${", "")
    }
    settings = literal_params | dict(template.settings) | settings
    replicate = int(settings.pop("replicate")) if settings.get("replicate", "").isdecimal() else 1
    return CellPlan(name, template, settings, 1, replicate, seed)


_UNSAFE_CHARACTER = re.compile(r"[^A-Za-z0-9_.+-]")
_MAX_LEVEL_LENGTH = 24
_MAX_NAME_BYTES = 110


def _derive_seed(*key: str | int) -> int:
    # 48 bits, so that it stays exact in JSON readers and spreadsheets.
    return int.from_bytes(hash_key(("suite", *key), 6))


def _create_level_names(levels: Sequence[str]) -> dict[str, str]:
    """Map each level to a file-name component that is unique on case-insensitive file systems."""
    names, used_names = {}, set()
    for level in levels:
        name = _UNSAFE_CHARACTER.sub("-", level)[:_MAX_LEVEL_LENGTH]
        names[level] = (
            name if name == level and name.lower() not in used_names else f"{name}+{_hash_text(level)}"
        )
        used_names.add(names[level].lower())
    return names


def _create_dataset_name(parts: Sequence[str], replicate: int) -> str:
    """Return `parts` joined, with the replicate. A long name is truncated and ends in a hash."""
    name = "_".join(parts)
    if len(encoded := name.encode()) > _MAX_NAME_BYTES:
        name = f"{encoded[: _MAX_NAME_BYTES - 17].decode(errors='ignore')}+{_hash_text(name, 8)}"
    return f"{name}_r{replicate}"


def _hash_text(text: str, byte_count: int = 4) -> str:
    return hash_key((text,), byte_count).hex()
