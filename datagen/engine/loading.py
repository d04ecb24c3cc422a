"""Loading of a parsed `<dataset>`, with its `<variant>`s, as a `CompiledDataset`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from datagen.attgens.element import ATTNAME
from datagen.engine.compiler import CompileResult, collect_columns, compile_dataset
from datagen.engine.dataset import CompiledDataset
from datagen.engine.elements import (
    CORRUPTIONS,
    HORIZON,
    NAME,
    ROOT,
    ROWS,
    VARIANT,
    VARIANT_NAME,
    VARIANT_PAIRED,
    VARIANT_ROWS,
    VARIANT_SET,
)
from datagen.engine.empty_patterns import remove_empty_patterns
from datagen.errors import Diagnostics, add_location
from datagen.models.concepts.element import CONCEPT
from datagen.models.pilot import TOLERANCE
from datagen.models.source import SOURCE, expand_source, get_row_index
from datagen.plugins import get_plugins, get_revision, select_plugins
from datagen.spec.nodes import Node, to_xml
from datagen.spec.reader import Document, read_document
from datagen.spec.templating import UnrolledSpec, unroll
from datagen.spec.values import sanitize_file_name


def compile_variant(
    node: Node,
    base_unrolled: UnrolledSpec,
    base: CompileResult,
    horizon: int,
    unroll_with: Callable[[Mapping[str, str], Diagnostics], UnrolledSpec],
) -> tuple[CompileResult, Mapping[str, str], Node]:
    """Compile the `<variant>` `node` with the concepts of `base`.

    Return the result, its parameters, and an explicit `<variant>` that holds its differences from `base`.
    """
    diagnostics, settings = Diagnostics(), VARIANT_SET.read_optional(node) or {}
    for name in settings.keys() - base_unrolled.params.keys():
        raise VARIANT_SET.create_error(node, f"there is no parameter '{name}'; declare it with <param>")
    unrolled = unroll_with(settings, diagnostics) if settings else base_unrolled
    columns = collect_columns(unrolled, diagnostics)
    diagnostics.raise_if_any()
    concepts = {name: column for name, column in base.columns.items() if column.tag == CONCEPT.tag}
    is_paired = VARIANT_PAIRED.read(node)
    if not is_paired and get_row_index(base.model.graph):
        raise node.create_error(
            "a variant would repeat rows of the <source>, so it would be no test set; use cross-validation"
        )
    columns |= concepts | {
        attgen.attrs[ATTNAME.name]: _inherit_declaration(attgen, base) if is_paired else attgen
        for attgen in node.find_children("attgen")
    }
    if not is_paired and (replaced := [name for name in concepts if columns[name] is not concepts[name]]):
        raise columns[replaced[0]].create_error(
            f"'{replaced[0]}' is a concept, which a variant cannot replace; remove this, "
            'or add paired="true" to intervene on it'
        )
    corruptions = node.find_children(*CORRUPTIONS) or unrolled.root.find_children(*CORRUPTIONS)
    root = unrolled.root.with_children([*columns.values(), *corruptions]).with_attrs(target=base.model.target)
    with add_location(node.location):
        compiled = compile_dataset(
            replace(unrolled, root=root), base.model.name, horizon, diagnostics, base.model
        )
    if _get_column_signature(compiled) != _get_column_signature(base):
        raise node.create_error(
            "this variant has other columns or labels than its base; make it a dataset of its own"
        )
    changed_nodes = [column for name, column in compiled.columns.items() if column != base.columns.get(name)]
    if compiled.corruptions != base.corruptions:
        changed_nodes += compiled.corruptions or [
            node.derive_node("missing", attributes=[base.model.outputs[0].name], rate=0)
        ]
    if not changed_nodes and unrolled.root.find_children(CONCEPT.tag) != base_unrolled.root.find_children(
        CONCEPT.tag
    ):
        raise VARIANT_SET.create_error(
            node, "this only changes a concept, which a variant inherits from its base; use drift, or --set"
        )
    expanded_node = node.derive_node(
        "variant",
        changed_nodes,
        name=VARIANT_NAME.read(node),
        rows=VARIANT_ROWS.read_optional(node),
        paired=is_paired or None,
    )
    return compiled, unrolled.params, expanded_node


def _inherit_declaration(attgen: Node, base: CompileResult) -> Node:
    """Return `attgen` with the `hidden` of the attribute that it replaces; a constant also its labels."""
    if (attribute := base.model.graph.get(attgen.attrs[ATTNAME.name])) is None:
        return attgen
    defaults: dict[str, object] = {"hidden": attribute.is_hidden or None}
    if attgen.attrs.get("type") == "constant":
        defaults["values"] = attribute.labels
    return attgen.with_attrs(**{name: value for name, value in defaults.items() if name not in attgen.attrs})


def _get_column_signature(compiled: CompileResult) -> list[object]:
    return [(output.name, output.clean.labels) for output in compiled.model.outputs]


def _prepare_unrolled(template: Node, unrolled: UnrolledSpec) -> UnrolledSpec:
    return remove_empty_patterns(template, replace(unrolled, root=expand_source(unrolled.root)))


def load_dataset(
    document: Document,
    diagnostics: Diagnostics,
    overrides: Mapping[str, str],
    seed: int | None = None,
    inherited: Mapping[str, str] | None = None,
) -> CompiledDataset:
    """Unroll and compile `document`. The reader's `diagnostics` are raised together with new ones."""
    with diagnostics.collect(document.root.location):
        unrolled = unroll(document.root, ROOT, diagnostics, overrides, seed, inherited)
        unrolled = _prepare_unrolled(document.root, unrolled)
        root = unrolled.root
        name, row_count, horizon = sanitize_file_name(document.stem), 0, 1000
        with diagnostics.collect():
            name, row_count = NAME.read_optional(root) or name, ROWS.read(root)
            horizon = HORIZON.read_optional(root) or max(row_count, 1)
        base = compile_dataset(unrolled, name, horizon, diagnostics)
        if row_index := get_row_index(base.model.graph):
            row_index.check_row_count(row_count)
    diagnostics.raise_if_any()

    def unroll_with(settings: Mapping[str, str], variant_diagnostics: Diagnostics) -> UnrolledSpec:
        variant_inherited = {key: settings.get(key, value) for key, value in (inherited or {}).items()}
        declared_names = {param.attrs.get("name") for param in document.root.find_children("param")}
        variant_overrides = {
            **overrides,
            **{key: value for key, value in settings.items() if key in declared_names},
        }
        return _prepare_unrolled(
            document.root,
            unroll(
                document.root, ROOT, variant_diagnostics, variant_overrides, unrolled.seed, variant_inherited
            ),
        )

    elements = [*base.columns.values(), *base.corruptions]
    model = replace(base.model, tolerance=TOLERANCE.read(root))
    spec = CompiledDataset(model, row_count, unrolled.seed, unrolled.params, document.text, root)
    plugins = select_plugins(document.text, to_xml(root)) if get_plugins() else ()
    max_rows = max(horizon, row_count) if base.model.drift_calibrations else None
    spec = replace(spec, max_rows=max_rows, input_files=find_input_files(root), plugins=plugins)
    variants: dict[str, CompiledDataset] = {}
    for node in root.find_children(VARIANT.tag):
        with diagnostics.collect(node.location):
            variant_name, declared_row_count = VARIANT_NAME.read(node), VARIANT_ROWS.read_optional(node)
            if variant_name.lower() in map(str.lower, variants):
                raise VARIANT_NAME.create_error(node, "another variant has this name; give each its own")
            compiled, params, element = compile_variant(node, unrolled, base, horizon, unroll_with)
            variant_row_count = row_count if declared_row_count is None else declared_row_count
            variants[variant_name] = replace(
                spec,
                model=replace(
                    compiled.model, drift_calibrations=model.drift_calibrations, tolerance=model.tolerance
                ),
                # With an explicit horizon, a longer variant is deliberate.
                max_rows=max(max_rows, variant_row_count)
                if max_rows and HORIZON.name in root.attrs
                else max_rows,
                rows=variant_row_count,
                params=params,
                variant=variant_name,
                overrides_rows=declared_row_count is not None,
                is_paired=VARIANT_PAIRED.read(node),
            )
            elements.append(element)
    diagnostics.raise_if_any()
    expanded_root = root.derive_node(
        "dataset", elements, name=name, rows=row_count, seed=spec.seed, target=spec.target
    ).with_attrs(tolerance=root.attrs.get(TOLERANCE.name))
    variants = {
        variant_name: replace(variant, expanded_root=expanded_root)
        for variant_name, variant in variants.items()
    }
    return replace(spec, expanded_root=expanded_root, variants=variants)


def find_input_files(root: Node) -> dict[Path, str]:
    """Return a description of the spec file of `root`, and of each file that it reads, by absolute path."""
    spec_path = Path(root.location.file).absolute()
    spec_files = {node.location.file for node in root.walk()}
    files = {Path(file).absolute(): "a spec that it includes" for file in spec_files}
    for node in root.walk():
        if "file" in node.attrs:
            kind = "source" if node.tag == SOURCE.tag else "network"
            files[node.resolve_path(node.attrs["file"]).absolute()] = f"the {kind} that the spec reads"
    return files | {spec_path: "the spec itself"}


def load_expanded(text: str) -> CompiledDataset:
    """Load the explicit spec `text`, which reads no file but a `<source>` and has no goal to solve."""
    return _load_cached(text, get_revision())


@lru_cache(maxsize=2)
def _load_cached(text: str, plugin_revision: int) -> CompiledDataset:
    diagnostics = Diagnostics()
    return load_dataset(read_document(text, (ROOT,), diagnostics), diagnostics, {})
