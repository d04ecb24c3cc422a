"""The concept variation of Rendell and Seshu (1990), of the true concept instead of a sample."""

import numpy as np

from datagen.attgens.rows import ArrayKey, RowBatch, RowError
from datagen.engine.model import DatasetModel
from datagen.models.pilot import Pilot, PilotCache
from datagen.streams import RandomStream
from datagen.table import Array

# The cells of a suite that differ only in their corruptions share a concept.
_variation_cache = PilotCache[float | None](16)


def compute_concept_variation(model: DatasetModel, pilot: Pilot) -> float | None:
    """Return the probability that changing one random input of the concept changes its most probable label.

    A nominal input gets another label, and a numeric one the value of another row. The result is None
    unless the target is a classification concept that is defined at those values.
    """
    concept = model.outputs[-1].clean
    if concept.name not in model.concepts or not concept.labels or not concept.parents:
        return None
    if pilot.conditions:
        return _estimate_variation(model, pilot)
    key = pilot.get_column_key(concept.name)
    if (variation := _variation_cache.get(key)) is None:
        _variation_cache.put(key, variation := _estimate_variation(model, pilot))
    return variation


def _estimate_variation(model: DatasetModel, pilot: Pilot) -> float | None:
    concept = model.outputs[-1].clean
    rows = next(pilot.iter_chunks(concept.parents))
    uniforms = RandomStream("concept variation").draw_uniforms(rows.size)
    neighbours: dict[ArrayKey, Array] = {}
    for index, name in enumerate(concept.parents):
        values, is_changed = rows[name].copy(), slice(index, None, len(concept.parents))
        if labels := model.graph[name].labels:
            offsets = 1 + (uniforms[is_changed] * (len(labels) - 1)).astype(np.intp)
            values[is_changed] = (values[is_changed] + offsets) % len(labels)
        else:
            values[is_changed] = values[::-1][is_changed]
        neighbours[name] = values

    def predict_labels(batch: RowBatch) -> Array:
        if concept.generator.is_deterministic:
            return concept.generator.draw(batch)
        return np.asarray(concept.generator.compute_label_probabilities(batch).argmax(axis=0))

    try:
        with np.errstate(all="ignore"):
            return float((predict_labels(rows) != predict_labels(rows.with_values(neighbours))).mean())
    except RowError:
        return None
