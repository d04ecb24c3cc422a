"""The report on a dataset spec."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from datagen.attgens.graph import Block
from datagen.engine.dataset import CompiledDataset
from datagen.reports.concepts import create_concept_parts
from datagen.reports.distributions import Histogram, plot_histograms, select_attributes, summarize_columns
from datagen.reports.graph import plot_dependency_graph
from datagen.reports.importance import create_importance_parts
from datagen.reports.page import (
    MAX_TABLE_ROWS,
    Page,
    Part,
    create_code_block,
    create_key_value_table,
    create_table,
)
from datagen.reports.scatter import plot_target
from datagen.spec.nodes import to_xml
from datagen.table import Array, Column, Table
from datagen.truth.summary import Truth, get_truth
from datagen.verification.distributions import compute_label_probabilities

_MAX_SAMPLE_ROWS = 20_000
_MAX_CELLS = 5_000_000
_PARENT_ROWS = 50_000
_AVERAGED_ROWS = 4096
_ROLES = ("target", "relevant", "redundant")


def create_spec_page(spec: CompiledDataset, attributes: Sequence[str] | None = None) -> Page:
    model, roles = spec.model, get_truth(spec).roles
    row_count = max(min(spec.rows, _MAX_SAMPLE_ROWS, _MAX_CELLS // len(model.graph)), 1)
    block = spec.sample_block(0, row_count, max(spec.rows, row_count))
    written = model.create_table(block)
    clean = {
        output.name: Column(output.name, block[output.name], output.clean.labels) for output in model.outputs
    }
    ranked_names = sorted(
        clean, key=lambda name: _ROLES.index(roles[name]) if roles.get(name) in _ROLES else 3
    )
    attribute_table = summarize_columns(
        [written.columns[index] for index in range(min(len(clean), MAX_TABLE_ROWS))]
    )
    attribute_table.insert(1, "role", attribute_table["attribute"].map(roles))
    attribute_table["parents"] = [
        ", ".join(model.graph[name].parents) or None for name in attribute_table["attribute"]
    ]
    sample_label = f"{'all' if row_count == spec.rows else 'the first'} {row_count:,} rows"
    overview = {
        "rows": f"{spec.rows:,}",
        "columns": f"{len(clean):,}",
        "seed": spec.seed,
        "target": spec.target,
    }
    return Page(
        spec.name,
        "a dataset spec",
        {
            "Overview": [
                create_key_value_table(
                    [*overview.items(), *((f"parameter {key}", value) for key, value in spec.params.items())]
                )
            ],
            "Truth": _create_truth_parts(spec),
            "Importance": create_importance_parts(spec),
            "Dependencies": [plot_dependency_graph(spec)],
            "Distributions": plot_histograms(
                "distributions",
                f"What the spec declares, against {sample_label} before any noise or missing values.",
                [clean[name] for name in select_attributes(ranked_names, attributes)],
                len(clean),
                partial(_compute_declared_shares, spec, _sample_parents(spec, row_count)),
            ),
            "Attributes": [
                f"As written, in {sample_label}.",
                replace(create_table(attribute_table), omitted_row_count=len(clean) - len(attribute_table)),
            ],
            "Concept": _create_concept_parts(spec, written, ranked_names),
            "Spec": [create_code_block(spec.text)],
        },
    )


def _sample_parents(spec: CompiledDataset, row_count: int) -> Block:
    """Draw an independent sample of parent values, over the same row numbers if the spec drifts."""
    has_drift = any(attribute.uses_row for attribute in spec.model.graph.values())
    sample_size = row_count if has_drift else min(_PARENT_ROWS, _MAX_CELLS // len(spec.model.graph))
    return spec.sample_block(0, sample_size, max(spec.rows, sample_size), sample=1)


def _compute_declared_shares(spec: CompiledDataset, parents: Block, histogram: Histogram) -> Array:
    """Return the declared probability of each bar of `histogram`, averaged over the attribute's parents."""
    generator = spec.model.graph[histogram.column.name].generator
    if generator.is_deterministic and generator.labels is None:
        return (
            np.diff(np.sort(parents[histogram.column.name]).searchsorted(histogram.bins, "right"))
            / parents.size
        )
    step = (
        parents.size
        if generator.is_fixed
        else 1
        if generator.is_deterministic
        else parents.size // _AVERAGED_ROWS
    )
    rows = parents.select(np.arange(0, parents.size, max(step, 1)))
    with np.errstate(all="ignore"):
        if generator.labels is not None:
            return np.asarray(compute_label_probabilities(generator, rows).mean(axis=1)[histogram.bins])
        return np.diff([generator.cdf(np.full(rows.size, edge), rows).mean() for edge in histogram.bins])


def _create_truth_parts(spec: CompiledDataset) -> list[Part]:
    if spec.target is None:
        return ["This dataset has no target."]
    truths = {name: get_truth(variant) for name, variant in [(spec.name, spec), *spec.variants.items()]}
    truth = get_truth(spec)
    kind = "unknown" if truth.bayes_error is None else "only a lower bound"
    return [
        create_table(pd.DataFrame({"data": name} | _list_figures(item) for name, item in truths.items())),
        "The figures are the best that any learner can reach on the data as written, with its noise and "
        "missing values. The clean Bayes error is that given the uncorrupted inputs.",
        *[f"The Bayes error is {kind}: {truth.reason}."] * bool(truth.reason),
        *["In regression, the Bayes error is the least mean squared error."] * (truth.r2 is not None),
        *["Concept variation is the probability that changing one input changes the label."]
        * (truth.concept_variation is not None),
        f"The target depends on: {', '.join(truth.relevant or ()) or 'no written attribute'}.",
    ]


def _list_figures(truth: Truth) -> dict[str, object]:
    def mark_bound(value: float | None, relation: str) -> object:
        return f"{relation} {value:.3g}" if truth.is_lower_bound and value is not None else value

    low, high = truth.bayes_error_low, truth.bayes_error_high
    shares = (f"{label} {share:.3g}" for label, share in (truth.class_shares or {}).items())
    return {
        "Bayes error": mark_bound(truth.bayes_error, "at least"),
        "99% interval": None if low is None or high is None or low == high else f"{low:.3g} to {high:.3g}",
        "clean Bayes error": truth.clean_bayes_error,
        "AUC": mark_bound(truth.auc, "at most"),
        "log loss": mark_bound(truth.log_loss, "at least"),
        "r2": mark_bound(truth.r2, "at most"),
        "concept variation": truth.concept_variation,
        "class shares": ", ".join(shares) or None,
    }


def _create_concept_parts(spec: CompiledDataset, written: Table, ranked_names: list[str]) -> list[Part]:
    if spec.target is None:
        return []
    parts: list[Part] = list(
        plot_target(written, [name for name in ranked_names if name in (get_truth(spec).relevant or ())])
    )
    if not spec.model.concepts:
        parts.append(f"There is no concept: the distribution of {spec.target} follows from the generators.")
    for index, (name, concept) in enumerate(list(spec.model.concepts.items())[:10], 1):
        properties = {
            key: ", ".join(map(str, value)) if isinstance(value, list) else value
            for key, value in concept.items()
        }
        properties.pop("children", None)
        parts += [
            create_key_value_table([("concept", name), *properties.items()]),
            *create_concept_parts(spec.model.graph[name].node, index),
            create_code_block(to_xml(spec.model.graph[name].node)),
        ]
    return parts
