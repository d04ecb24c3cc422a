"""Selects the detail at which simple learners are as accurate on the copy as on the original.

Too little detail loses structure. Too much overfits the sample, and makes the copy too easy.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from datagen.engine.loading import load_expanded
from datagen.fitting.imitation import Detail, SpecFitter, get_class_column
from datagen.fitting.scoring import encode_table, score_learners
from datagen.fitting.subclasses import Partition
from datagen.spec.nodes import Node, to_xml
from datagen.table import Array, Table

_FOLD_COUNT = 5
_MAX_ROWS = 3_000
_MAX_CELLS = 150_000
_MIN_TEST_ROWS = 3_000
_MAX_REPEATS = 12
_MAX_TRIALS = 14
# Each trial compiles a spec, so a wide table gets fewer.
_ATTRIBUTE_BUDGET = 700
_TOLERANCE = 0.012
_MIN_IMPROVEMENT = 0.002
_MAX_SUBCLASSES = 64
_PENALTY_PER_SUBCLASS = 0.00015
_MIN_SIGNAL_Z_SCORE = 2.5


def select_best_spec(fitter: SpecFitter) -> Node:
    """Return the `<dataset>` with the smallest accuracy gaps that a greedy search over `Detail` finds."""
    table, detail = fitter.table, Detail()
    best_spec, classes = fitter.fit_spec(detail), get_class_column(table)
    trial_count = min(_ATTRIBUTE_BUDGET // len(table.columns), _MAX_TRIALS)
    if classes is None or not trial_count or len(table.columns) == 1:
        return best_spec
    row_count = min(table.row_count, _MAX_ROWS, max(_MAX_CELLS // len(table.columns), 500))
    expected = _cross_validate(table, row_count)
    best_gaps = _score_spec(best_spec, row_count) - expected
    visited, specs = {detail}, [best_spec]
    class_count = len(np.unique(classes.values))
    has_signal = _exceeds_chance(expected, classes.values, row_count)
    while len(specs) <= trial_count and abs(best_gaps).max() > _TOLERANCE:
        candidates = _propose_details(detail, best_gaps, table.row_count, class_count)
        if not has_signal:
            # More detail could only turn sampling noise into real differences between classes.
            candidates = (
                proposal
                for proposal in candidates
                if not (
                    proposal.partition
                    or proposal.copula_by_class
                    or proposal.significance_level > detail.significance_level
                )
            )
        if (
            candidate := next((proposal for proposal in candidates if proposal not in visited), None)
        ) is None:
            break
        visited.add(candidate)
        if (spec := fitter.fit_spec(candidate)) in specs:
            continue
        specs.append(spec)
        gaps = _score_spec(spec, row_count) - expected
        if _compute_loss(candidate, gaps) < _compute_loss(detail, best_gaps) - _MIN_IMPROVEMENT:
            detail, best_spec, best_gaps = candidate, spec, gaps
    return best_spec


def _compute_loss(detail: Detail, gaps: Array) -> float:
    subclass_count = detail.partition.size if detail.partition else 0
    return float(abs(gaps).mean()) + _PENALTY_PER_SUBCLASS * subclass_count


def _exceeds_chance(accuracies: Array, classes: Array, row_count: int) -> bool:
    """Return whether any of the `accuracies` is significantly above its expectation for random classes."""
    frequencies = np.bincount(classes) / len(classes)
    # An unpruned tree and 1-NN predict each class at its frequency. Naive Bayes can predict the majority.
    chance = np.array([frequencies @ frequencies, frequencies.max(), frequencies @ frequencies])
    standard_errors = np.sqrt(chance * (1 - chance) / row_count)
    return bool((accuracies > chance + _MIN_SIGNAL_Z_SCORE * standard_errors).any())


def _propose_details(detail: Detail, gaps: Array, row_count: int, class_count: int) -> Iterator[Detail]:
    """Yield neighbours of `detail`, first those that should reduce the largest of the accuracy `gaps`."""
    sizes = [size for size in (4, 12, 32, _MAX_SUBCLASSES) if class_count < size <= row_count / 6]
    trees = [replace(detail, partition=Partition("tree", size)) for size in sizes]
    clusters = [replace(detail, partition=Partition("clusters", size)) for size in sizes[:3]]
    by_class = replace(detail, copula_by_class=not detail.copula_by_class)
    denser, sparser = (replace(detail, link_penalty=penalty) for penalty in (0.35, 3.0))
    finer, coarser = (replace(detail, significance_level=level) for level in (0.4, 0.003))
    # Swapping a fraction of the classes lowers accuracy by about half of that fraction.
    label_noise = round(float(np.clip(detail.label_noise + 2 * gaps.mean(), 0, 0.5)), 2)
    noisier = [
        replace(detail, label_noise=value)
        for value in (label_noise, round((label_noise + detail.label_noise) / 2, 2))
    ]
    easier = (
        [*trees[::-1], by_class, finer, *clusters],
        [finer, sparser, by_class, *trees, *clusters],
        [by_class, *clusters[::-1], denser, finer, *trees],
    )
    harder = (
        [*noisier, coarser, denser],
        [denser, finer, *noisier, *clusters, by_class],
        [*noisier, sparser, coarser],
    )
    for learner in np.argsort(-abs(gaps), kind="stable"):
        if abs(gaps[learner]) > _TOLERANCE:
            yield from (easier if gaps[learner] < 0 else harder)[learner]
    yield from (*noisier, by_class, denser, finer, coarser)


def _cross_validate(table: Table, row_count: int) -> Array:
    """Return the learners' accuracies in repeated cross-validation on `row_count` rows of `table`."""
    generator = np.random.default_rng(0)
    data = encode_table(table.take(generator.permutation(table.row_count)[:row_count]))
    scores = []
    for _ in range(int(np.clip(_MIN_TEST_ROWS // row_count, 1, 6))):
        folds = generator.permutation(row_count) % _FOLD_COUNT
        for fold in range(_FOLD_COUNT):
            scores.append(score_learners(data, np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)))
    return np.asarray(np.mean(scores, axis=0))


def _score_spec(spec: Node, row_count: int) -> Array:
    """Return the accuracies expected in cross-validation on `row_count` rows generated from `spec`.

    Independent training sets and a large test set have less variance than cross-validating one sample.
    """
    train_count = row_count - row_count // _FOLD_COUNT
    repeat_count = int(np.clip(_MIN_TEST_ROWS // train_count, 1, _MAX_REPEATS))
    test_count = _MIN_TEST_ROWS // max(repeat_count, 2)
    size = train_count + test_count
    model = load_expanded(to_xml(spec)).model
    total = size * repeat_count
    table = model.create_table(model.draw_block(("fit", 0), 0, total, total))
    data = encode_table(table)
    scores = [
        score_learners(data, *np.split(rows, [len(rows) * train_count // size]))
        for rows in np.array_split(np.arange(len(data.classes)), repeat_count)
    ]
    return np.asarray(np.mean(scores, axis=0))
