"""The files of one cell of a suite: their state, and their build."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from datagen import __version__
from datagen.builder.options import DEFAULT_FORMAT, BuildOptions
from datagen.builder.outputs import DatasetOutputs
from datagen.builder.paths import get_variant_path
from datagen.engine.dataset import CompiledDataset
from datagen.engine.elements import VARIANT, VARIANT_NAME
from datagen.errors import DatagenError
from datagen.formats.manifest import FORMAT_VERSION, Manifest, SuiteMembership, read_manifest
from datagen.ownership import is_unchanged
from datagen.plugins import find_changed_plugins
from datagen.suites.cells import CellPlan

if TYPE_CHECKING:
    from datagen.builder.output_file import Encoder


class CellState(Enum):
    MISSING = 0
    STALE = 1
    CURRENT = 2


@dataclass(frozen=True)
class CellBuilder:
    """Checks and builds the cells of one suite in one directory. It is pickled for worker processes."""

    suite_name: str
    directory: Path
    options: BuildOptions

    @property
    def format(self) -> str:
        return self.options.format or DEFAULT_FORMAT

    def get_file_name(self, cell: CellPlan) -> str:
        return f"{cell.name}.{self.format}"

    def get_outputs(self, cell: CellPlan) -> DatasetOutputs:
        return DatasetOutputs(self.directory / self.get_file_name(cell), force=self.options.force)

    def get_state(self, cell: CellPlan) -> CellState:
        """Return the state of the files of `cell`. It is compiled only if its template reads a file."""
        path, options = self.directory / self.get_file_name(cell), self.options
        if (manifest := read_manifest(path)) is None:
            return CellState.STALE if path.exists() else CellState.MISSING
        try:
            is_current = (
                manifest.spec == cell.create_document().text
                and manifest.rows == (manifest.declared_rows if options.rows is None else options.rows)
                and manifest.sample == options.sample
                and manifest.format_version == FORMAT_VERSION
                and manifest.versions.get("datagen") == __version__
                and not find_changed_plugins(manifest.plugins)
                and manifest.suite in (None, self._get_membership(cell))
                and self._is_complete(path, manifest)
                and all(
                    self._is_complete(variant_path, read_manifest(variant_path))
                    for variant_path in map(path.with_name, manifest.variant_files)
                )
                and (not cell.template.reads_files or manifest.expanded == cell.load().expanded)
            )
        except DatagenError:  # The cell is invalid, which its build reports.
            is_current = False
        return CellState.CURRENT if is_current else CellState.STALE

    def check_outputs(self, cell: CellPlan) -> None:
        """Raise `DatagenError` if building `cell` would overwrite a modified or foreign file."""
        outputs = self.get_outputs(cell)
        variant_paths = [get_variant_path(outputs.base_path, name) for name in _get_variant_names(cell)]
        for path in (outputs.base_path, *variant_paths):
            outputs.check_data_path(path)
            if self.options.truth:
                outputs.select_truth_path(path, None)

    def build(self, cell: CellPlan, thread_count: int | None) -> None:
        """Compile `cell` and write its files."""
        # Deferred: this imports Polars, after which workers cannot be forked.
        from datagen.builder.output_file import OutputFile

        self.write_files(cell, cell.load(), partial(OutputFile.encode_blocks, jobs=thread_count))

    def write_files(self, cell: CellPlan, dataset: CompiledDataset, encoder: "Encoder") -> None:
        """Write the files of `cell`, whose compiled form is `dataset`."""
        from datagen.builder.dataset import write_dataset_files

        outputs = self.get_outputs(cell)
        write_dataset_files(dataset, outputs, self._dataset_options, encoder, self._get_membership(cell))

    @cached_property
    def _dataset_options(self) -> BuildOptions:
        # A suite's shard selects datasets, not rows.
        return replace(self.options, shard=None)

    def _get_membership(self, cell: CellPlan) -> SuiteMembership:
        return SuiteMembership(self.suite_name, cell.template.name, cell.replicate)

    def _is_complete(self, path: Path, manifest: Manifest | None) -> bool:
        if manifest is None or manifest.invalid_keys or not is_unchanged(path, manifest.sha256):
            return False
        if manifest.truth_file is None:
            return not self.options.truth
        return is_unchanged(path.with_name(manifest.truth_file.file), manifest.truth_file.sha256)


def _get_variant_names(cell: CellPlan) -> list[str]:
    """Return the variant names, compiling `cell` only if they are not literal. An invalid cell has none."""
    template = cell.template.node
    nodes = [node for node in template.walk() if node.tag == VARIANT.tag]
    is_literal = nodes == list(template.find_children(VARIANT.tag)) and not any(
        "count" in node.attrs or "${" in node.attrs.get("name", "") for node in nodes
    )
    try:
        return [VARIANT_NAME.read(node) for node in nodes] if is_literal else list(cell.load().variants)
    except DatagenError:
        return []
