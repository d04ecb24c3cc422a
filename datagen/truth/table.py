"""The row-level ground truth."""

from dataclasses import replace
from functools import partial

import numpy as np

from datagen.attgens.branching import Mixture
from datagen.attgens.graph import Attribute, Block, collect_ancestors
from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError
from datagen.streams import generate_uniforms
from datagen.table import Array, Column, Table
from datagen.truth.clean import get_clean_inference
from datagen.truth.written import compute_block_posterior, get_exact_inference


def sample_truth_table(
    dataset: CompiledDataset, row_count: int | None = None, sample: int = 0, jobs: int | None = None
) -> Table:
    """Return the truth of the rows of `dataset.table(row_count, sample)`."""
    total_row_count = dataset.resolve_row_count(row_count)
    return dataset.sample_range(
        partial(compute_truth_table, dataset), range(total_row_count), total_row_count, sample, jobs
    )


def compute_truth_table(dataset: CompiledDataset, block: Block, is_format_1: bool = False) -> Table:
    """Return the clean target, its posterior (NaN if not derivable), and the clean and hidden values.

    The clean posterior follows them where it differs. With `is_format_1`, it replaces the written one.
    """
    model = dataset.model
    hidden = [attribute for attribute in model.graph.values() if attribute.is_hidden]
    attributes = [
        output.clean for output in model.outputs if output.is_corrupted and output.name != model.target
    ] + hidden
    posterior_columns: list[Column] = []
    trailing_columns: list[Column] = []
    if model.target is not None:
        target, inference = model.outputs[-1].clean, get_clean_inference(dataset)
        attributes.insert(0, target)
        clean_posterior = (
            inference.posterior(block)
            if inference
            else np.full((len(target.labels or ("mean", "variance")), block.size), np.nan)
        )
        if is_format_1 or get_exact_inference(dataset) or not (inference or target.labels):
            posterior_columns = _create_posterior_columns(target, clean_posterior, "")
        else:
            posterior_columns = _create_posterior_columns(target, compute_block_posterior(dataset, block), "")
            trailing_columns = _create_posterior_columns(target, clean_posterior, "clean_")
        if not is_format_1 and model.concepts.get(target.name, {}).get("mode") == "drift":
            trailing_columns.append(_create_active_concept_column(target, block))
    if not attributes:
        raise DatagenError(
            "the dataset has no target and no hidden or corrupted attribute, so it has no truth to write; "
            "remove --truth"
        )
    block.draw(collect_ancestors(model.graph, (attribute.name for attribute in hidden)))
    columns = [
        Column(attribute.name, block[attribute.name], attribute.labels, attribute.generator.is_integer)
        for attribute in attributes
    ]
    reserved_names = {column.name for column in (*posterior_columns, *trailing_columns)}
    columns = [
        replace(column, name=f"clean {column.name}") if column.name in reserved_names else column
        for column in columns
    ]
    return Table(
        (*columns[:1], *posterior_columns, *columns[1:], *trailing_columns), model.name, model.target
    )


def _create_posterior_columns(target: Attribute, posterior: Array, prefix: str) -> list[Column]:
    names = [f"p_{label}" for label in target.labels] if target.labels else ["mean", "stddev"]
    if not target.labels:
        posterior = np.where(np.isfinite(posterior), [posterior[0], np.sqrt(posterior[1])], np.nan)
    return [Column(prefix + name, values) for name, values in zip(names, posterior, strict=True)]


def _create_active_concept_column(target: Attribute, block: Block) -> Column:
    """Return the number, from 1, of the child of a drifting concept that labelled each row."""
    assert isinstance(target.generator, Mixture)
    uniforms = generate_uniforms((*block.key, target.name, "choice", 0), block.start, block.size)
    return Column(
        "active_concept", target.generator.probabilities.select_codes(uniforms, block) + 1.0, None, True
    )
