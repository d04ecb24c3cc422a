"""Interventions: a dataset in which some attributes are set, and all else keeps its mechanism."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

import numpy as np

from datagen.attgens.element import ATTNAME, DECIMALS
from datagen.attgens.families.truncation import round_values
from datagen.attgens.graph import Attribute
from datagen.engine.dataset import CompiledDataset
from datagen.engine.elements import VARIANT
from datagen.engine.loading import load_expanded
from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node, to_xml
from datagen.spec.values import sanitize_file_name


def apply_intervention(dataset: CompiledDataset, values: Mapping[str, object]) -> CompiledDataset:
    """Return `dataset`, with each attribute in `values` set to that value in it and in its variants.

    The explicit spec holds every calibration as numbers, and random streams are keyed by seed and attribute
    name. Replacing its elements therefore changes only those attributes and their descendants.
    """
    if not isinstance(values, Mapping) or not values:
        raise DatagenError(
            f"values={truncate_text(repr(values))} sets no attribute; pass a mapping such as {{'t': 1}}"
        )
    attributes = {
        name: attribute for name, attribute in dataset.model.graph.items() if name == attribute.display_name
    }
    for name in values:
        if name not in attributes:
            raise DatagenError(
                f"there is no attribute '{truncate_text(str(name))}' to set; "
                f"{format_suggestion(str(name), attributes)}"
            )
    nodes = {name: _create_constant_node(attributes[name], value) for name, value in values.items()}

    def replace_columns(parent: Node) -> Node:
        return parent.with_children(
            replace_columns(child)
            if child.tag == VARIANT.tag
            else nodes.get(child.attrs.get(ATTNAME.name, ""), child)
            for child in parent.children
        )

    # Under another name, its files and runs are not confused with those of `dataset`.
    suffix = "_".join(f"{name}={format_value(value)}" for name, value in values.items())
    name = f"{sanitize_file_name(dataset.name)[:56]}_{sanitize_file_name(f'do_{suffix}')}".rstrip(" .")
    root = replace_columns(dataset.expanded_root).with_attrs(name=name)
    compiled = load_expanded(to_xml(root))

    def copy_settings(result: CompiledDataset, source: CompiledDataset) -> CompiledDataset:
        # A manifest's `params` must be declared in its `spec`.
        params = [root.derive_node("param", name=key, value=text) for key, text in source.params.items()]
        return replace(
            result,
            model=replace(result.model, drift_calibrations=source.model.drift_calibrations),
            text=to_xml(root.with_children([*params, *root.children])),
            params=source.params,
            max_rows=source.max_rows,
            input_files=source.input_files,
            variants={
                key: copy_settings(result.variants[key], variant) for key, variant in source.variants.items()
            },
        )

    return copy_settings(compiled.variants[dataset.variant] if dataset.variant else compiled, dataset)


def _create_constant_node(attribute: Attribute, value: object) -> Node:
    """Return the `<attgen>` that sets `attribute` to `value`, with the same labels and rounding."""
    name, labels, text = attribute.name, attribute.labels, format_value(value)
    decimals = DECIMALS.read_optional(attribute.node)
    prefix = f"'{name}' cannot be set to {truncate_text(repr(value))}"
    if labels is not None:
        if text not in labels:
            raise DatagenError(f"{prefix}, which is not one of its labels; {format_suggestion(text, labels)}")
    else:
        if not isinstance(value, Real | np.bool_) or not math.isfinite(number := float(value)):
            raise DatagenError(f"{prefix}: it is numeric; pass a finite number")
        if round_values(number, decimals) != number:
            raise DatagenError(f'{prefix}: it has decimals="{decimals}"; round the value')
        text = format_value(number)
    return attribute.node.derive_node(
        "attgen",
        attname=name,
        type="constant",
        value=text,
        values=labels,
        decimals=decimals,
        hidden=attribute.is_hidden or None,
    )
