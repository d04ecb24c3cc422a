"""Attribute importance and Shapley values, from the posterior given subsets of the attributes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from datagen.attgens.graph import find_ancestor_names
from datagen.engine.dataset import CompiledDataset
from datagen.streams import RandomStream
from datagen.table import Array
from datagen.truth.cells import InputCells, get_target_labels, sample_pilot_cells
from datagen.truth.scoring import compute_cross_entropies
from datagen.truth.summary import Truth, get_truth

_BATCH_CELL_COUNT = 2**20
_MIN_PARTICLE_COUNT = 64
_IMPORTANCE_PARTICLE_COUNT = 32
_MIN_IMPORTANCE_ROWS, _MAX_IMPORTANCE_ROWS = 256, 16384
_MIN_PREVIEW_ROWS, _MAX_PREVIEW_ROWS = 64, 1024
_DEFAULT_BUDGET, _PREVIEW_BUDGET = 2**26, 2**22
_MAX_ENUMERATED_ATTRIBUTES = 10
_PARTICLES_PER_ROW = 2**16
_PERMUTATION_COUNT = 32


@dataclass(frozen=True)
class AttributeImportance:
    """An attribute's part in the true posterior's expected loss, with standard errors."""

    attribute: str
    loco: float = 0.0
    shapley: float = 0.0
    loco_se: float = 0.0
    shapley_se: float = 0.0


def find_connected_inputs(dataset: CompiledDataset) -> list[str]:
    """Return the inputs that shared ancestors connect to the target. No subset of the others affects it."""
    model = dataset.model
    row_marker = "\0row"
    ancestors = {}
    for output in model.outputs:
        names = set(find_ancestor_names(model.graph, (node.name for node in (output.noisy, *output.masks))))
        ancestors[output.name] = names | {row_marker for name in names if model.graph[name].uses_row}
    reached = ancestors.pop(model.outputs[-1].name)
    while linked_names := [name for name, names in ancestors.items() if not names.isdisjoint(reached)]:
        reached = reached.union(*map(ancestors.pop, linked_names))
    return [output.name for output in model.outputs[:-1] if output.name not in ancestors]


def preview_importance(dataset: CompiledDataset) -> list[AttributeImportance] | None:
    """Return the importance from few rows, in bounded time; None if it is unknown, or needs more rows."""
    truth = get_truth(dataset)
    if truth.bayes_error is None or truth.is_lower_bound:
        return None
    row_count = min(_count_affordable_rows(dataset, _PREVIEW_BUDGET), _MAX_PREVIEW_ROWS)
    if row_count < _MIN_PREVIEW_ROWS:
        return None
    importances = compute_importance(dataset, row_count)
    return importances if all(math.isfinite(entry.shapley + entry.loco) for entry in importances) else None


def _count_affordable_rows(dataset: CompiledDataset, budget: int) -> int:
    """Return the pilot rows that about `budget` sampled cells pay for."""
    attribute_count = max(len(find_connected_inputs(dataset)), 1)
    return budget // (4 * attribute_count * (attribute_count + 1) * _IMPORTANCE_PARTICLE_COUNT)


def compute_importance(dataset: CompiledDataset, row_count: int | None = None) -> list[AttributeImportance]:
    """Return the importance of each input, averaged over `row_count` pilot rows.

    Each row adds the attributes in one random order, and leaves out each of them in turn. The values are NaN
    if the posterior given a subset cannot be derived.
    """
    is_nominal = get_target_labels(dataset) is not None
    if row_count is None:
        row_count = _count_affordable_rows(dataset, _DEFAULT_BUDGET)
        row_count = min(max(row_count, _MIN_IMPORTANCE_ROWS), _MAX_IMPORTANCE_ROWS)
    cells, names = sample_pilot_cells(dataset, row_count), find_connected_inputs(dataset)
    importances = {name: AttributeImportance(name) for name in cells.values}
    if not names:
        return list(importances.values())
    count, stream = len(names), RandomStream("importance", dataset.seed)
    ranks = stream.draw_uniforms(cells.row_count, count).argsort(axis=1)
    seeds = _draw_seeds(stream, 2, cells.row_count)
    loco_batches, shapley_batches = [], []
    for indices in _iter_batches(cells.row_count, (2 * count + 1) * count):
        prefixes = ranks[indices, None, :] < np.arange(count + 1)[:, None]
        leave_one_out = np.broadcast_to(~np.eye(count, dtype=bool), (len(indices), count, count))
        subsets = np.concatenate([prefixes, leave_one_out], axis=1)
        first, second = (
            _evaluate_subsets(
                cells.take(indices),
                names,
                subsets,
                _IMPORTANCE_PARTICLE_COUNT,
                replicate_seeds[indices, None],
            )
            for replicate_seeds in seeds
        )
        losses = _estimate_excess_losses(first, second, count, is_nominal)
        loco_batches.append(losses[:, count + 1 :])
        shapley_batches.append(np.take_along_axis(-np.diff(losses[:, : count + 1]), ranks[indices], axis=1))
    loco, shapley = np.concatenate(loco_batches), np.concatenate(shapley_batches)
    standard_errors = (values.std(axis=0, ddof=1) / math.sqrt(len(values)) for values in (loco, shapley))
    columns = (loco.mean(axis=0), _average_to_total(shapley, get_truth(dataset)), *standard_errors)
    for name, values in zip(names, np.array(columns).T.tolist(), strict=True):
        importances[name] = AttributeImportance(name, *values)
    return list(importances.values())


def _estimate_excess_losses(first: Array, second: Array, full_index: int, is_nominal: bool) -> Array:
    """Return, by row and subset, an estimate of the loss above that of the subset at `full_index`.

    `first` and `second` are independent estimates of the posteriors. One alone would add its own variance.
    """
    first_gap, second_gap = (estimates[:, [full_index]] - estimates for estimates in (first, second))
    if not is_nominal:
        return np.asarray(first_gap[..., 0] * second_gap[..., 0])
    pooled, first_entropy, second_entropy = (
        compute_cross_entropies(estimates, estimates) for estimates in ((first + second) / 2, first, second)
    )
    # The jackknife removes the entropy's bias of order 1 / particle count.
    entropies = 2 * pooled - (first_entropy + second_entropy) / 2
    # This term has mean 0. It turns the difference of entropies into a divergence, which varies far less.
    control_variate = sum(
        compute_cross_entropies(gap, np.maximum(estimates, 0.5 / _IMPORTANCE_PARTICLE_COUNT)) / 2
        for gap, estimates in ((first_gap, second), (second_gap, first))
    )
    return np.asarray(entropies - entropies[:, [full_index]] + control_variate)


def _average_to_total(contributions: Array, truth: Truth) -> Array:
    """Return the column means, with the row sums as a control variate whose mean `truth` gives."""
    means, totals = contributions.mean(axis=0), contributions.sum(axis=1)
    if truth.is_lower_bound or totals.std() < 1e-12 * abs(totals.mean()) or not totals.any():
        return np.asarray(means)
    if truth.class_shares and truth.log_loss is not None:
        shares = np.array(list(truth.class_shares.values()))
        expected_total = float(compute_cross_entropies(shares, shares)) - truth.log_loss
    elif truth.bayes_error and truth.r2 is not None and truth.r2 < 0.999:
        expected_total = truth.bayes_error * truth.r2 / (1 - truth.r2)
    else:
        return np.asarray(means)
    slopes = (totals - totals.mean()) @ (contributions - means) / (totals.var() * len(totals))
    return np.asarray(means + slopes * (expected_total - totals.mean()))


def compute_shapley_values(cells: InputCells, column_index: int) -> tuple[Array, float]:
    """Return the Shapley values of the posterior's column `column_index`, and its value given nothing.

    The values have a row for each row, and a column for each of `cells.values`.
    """
    dataset = cells.dataset
    names = [name for name in find_connected_inputs(dataset) if name in cells.values]
    if shares := get_truth(dataset).class_shares:
        base_value = list(shares.values())[column_index]
    else:
        seeds = _draw_seeds(RandomStream("base value", dataset.seed), 256)
        base_value = float(
            InputCells(dataset, {}, 256).compute_posterior(seeds=seeds)[:, column_index].mean()
        )
    values = np.zeros((cells.row_count, len(cells.values)))
    if not names or not cells.row_count:
        return values, base_value
    # The empty and the full subset enter every attribute's value equally; the groups hold the others.
    contributions = np.repeat(
        (cells.compute_posterior()[:, [column_index]] - base_value) / len(names), len(names), axis=1
    )
    stream = RandomStream("shapley", dataset.seed)
    for group in _iter_subset_groups(len(names), stream):
        for indices in _iter_batches(cells.row_count, group.subsets.size):
            estimates = _evaluate_subsets(
                cells.take(indices), names, group.subsets[None], group.particle_count, group.seeds[None]
            )
            contributions[indices] += estimates[..., column_index] @ group.coefficients
    values[:, [list(cells.values).index(name) for name in names]] = contributions
    return values, base_value


@dataclass(frozen=True, eq=False)
class _SubsetGroup:
    """Subsets that are evaluated together, each with its coefficient in each attribute's Shapley value."""

    subsets: Array
    coefficients: Array
    particle_count: int
    seeds: Array


def _iter_subset_groups(count: int, stream: RandomStream) -> Iterator[_SubsetGroup]:
    """Yield the proper, non-empty subsets of `count` attributes: all of them, or prefixes of permutations."""
    if count <= _MAX_ENUMERATED_ATTRIBUTES:
        for size in range(1, count):
            members = np.array(list(combinations(range(count), size)))
            subsets = (members[..., None] == np.arange(count)).any(axis=1)
            coefficients = np.where(subsets, 1 / size, -1 / (count - size)) / len(subsets)
            particle_count = min(max(_PARTICLES_PER_ROW // subsets.size, _MIN_PARTICLE_COUNT), 4096)
            yield _SubsetGroup(subsets, coefficients, particle_count, _draw_seeds(stream, len(subsets)))
        return
    # Every attribute is first, and last, equally often; each permutation is also used in reverse.
    cycle_count = math.ceil(_PERMUTATION_COUNT / (2 * count))
    sizes = np.arange(1, count)[:, None]
    for _ in range(cycle_count):
        for first in range(count):
            others = np.delete(np.arange(count), first)[stream.draw_permutation(count - 1)]
            successor = (first + 1) % count
            ranks = np.argsort([first, *others[others != successor], successor])
            for order in (ranks, count - 1 - ranks):
                coefficients = ((order == sizes - 1) * 1.0 - (order == sizes)) / (2 * count * cycle_count)
                seeds = np.repeat(_draw_seeds(stream, 1), count - 1)
                yield _SubsetGroup(order < sizes, coefficients, _MIN_PARTICLE_COUNT, seeds)


def _evaluate_subsets(
    cells: InputCells, names: Sequence[str], subsets: Array, particle_count: int, seeds: Array
) -> Array:
    """Return the posterior by row and subset. `subsets` marks the known `names`, by row and subset."""
    shape = (cells.row_count, subsets.shape[1])
    connected_cells = InputCells(cells.dataset, {name: cells.values[name] for name in names}, cells.row_count)
    absent = {name: ~np.broadcast_to(subsets[..., index], shape).ravel() for index, name in enumerate(names)}
    return (
        connected_cells.take(np.repeat(np.arange(shape[0]), shape[1]))
        .compute_posterior(absent, particle_count, np.broadcast_to(seeds, shape).ravel())
        .reshape(*shape, -1)
    )


def _iter_batches(row_count: int, cells_per_row: int) -> Iterator[Array]:
    batch_size = max(_BATCH_CELL_COUNT // cells_per_row, 1)
    return (np.arange(start, min(start + batch_size, row_count)) for start in range(0, row_count, batch_size))


def _draw_seeds(stream: RandomStream, *shape: int) -> Array:
    return (stream.draw_uniforms(*shape) * 2.0**53).astype(np.uint64)
