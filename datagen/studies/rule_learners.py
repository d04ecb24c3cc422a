"""Learn small decision trees, rule lists and association rules.

A case can have several correct classes, as when learners tie, which scikit-learn's trees cannot express.
A condition is added only if its log-likelihood gain exceeds its MDL cost, which prevents spurious rules.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from datagen.studies.conditions import Conditions
from datagen.table import Array

_BEAM_WIDTH = 48
_MAX_RULE_COUNT = 12
_MIN_SUPPORT = 0.02


@dataclass(frozen=True)
class Rule:
    """A conjunction of `conditions`, by index, and the class that it predicts."""

    conditions: tuple[int, ...]
    prediction: int


@dataclass(frozen=True, eq=False)
class Cases:
    """The training cases: a row of `indicators`, `is_correct` and `weights` for each."""

    conditions: Conditions
    indicators: Array
    is_correct: Array
    """1 for each correct class of each case."""
    weights: Array
    """Each case's weight, divided among its correct classes."""

    def take(self, rows: Array) -> "Cases":
        return Cases(self.conditions, self.indicators[rows], self.is_correct[rows], self.weights[rows])

    def match_conditions(self, conditions: tuple[int, ...]) -> Array:
        """Return the mask of the cases that satisfy all `conditions`."""
        return np.asarray(self.indicators[:, conditions].all(axis=1))

    @property
    def majority_class(self) -> int:
        return int(self.is_correct.sum(axis=0).argmax())


def _compute_code_length(counts: Array) -> Array:
    """Return the code length in nats of the classes whose `counts` are on the last axis."""
    counts = np.maximum(counts, 0).astype(float)
    totals = counts.sum(axis=-1)
    return np.asarray(xlogy(totals, totals) - xlogy(counts, counts).sum(axis=-1))


def learn_tree(cases: Cases, depth: int) -> list[Rule]:
    """Return the leaves of a tree of at most `depth` levels, as rules."""
    return _grow_tree(cases, depth, (), look_ahead=True)[1]


def _grow_tree(cases: Cases, depth: int, path: tuple[int, ...], look_ahead: bool) -> tuple[float, list[Rule]]:
    """Return the description length and the leaves of the best subtree below `path`."""
    counts = cases.weights.sum(axis=0)
    best = float(_compute_code_length(counts)), [Rule(path, cases.majority_class)]
    if not depth or best[0] < 1:
        return best
    matched_counts = (cases.indicators.T @ cases.weights)[::2]
    split_costs = cases.conditions.costs[::2] + (np.count_nonzero(counts) - 1) / 2
    sizes = cases.indicators.sum(axis=0)[::2]
    costs = np.where(
        (sizes > 0) & (sizes < len(cases.indicators)),
        _compute_code_length(matched_counts) + _compute_code_length(counts - matched_counts) + split_costs,
        np.inf,
    )
    candidates = np.argsort(costs, kind="stable")[: 3 if look_ahead else 1]
    if look_ahead:
        # An algorithm property may interact with the data and have no marginal effect.
        candidates = np.union1d(candidates, np.flatnonzero(cases.conditions.is_learner_property[::2])[:8])
    for split in candidates[np.isfinite(costs[candidates])].tolist():
        subtrees = [
            _grow_tree(cases.take(cases.match_conditions((side,))), depth - 1, (*path, side), False)
            for side in (2 * split + 1, 2 * split)
        ]
        rules = subtrees[0][1] + subtrees[1][1]
        cost = subtrees[0][0] + subtrees[1][0] + split_costs[split]
        correct_count = sum(
            cases.is_correct[cases.match_conditions(rule.conditions), rule.prediction].sum() for rule in rules
        )
        if cost < best[0] and correct_count > cases.is_correct[:, cases.majority_class].sum():
            best = cost, rules
    return best


def _search_rules(cases: Cases, depth: int) -> list[tuple[float, Rule]]:
    """Return rules with a lift above 1 and their MDL gains in nats, best first, by beam search.

    Each rule has at most `depth` conditions, and a larger gain than the rule that it extends.
    """
    costs, case_weights = cases.conditions.costs, cases.weights.sum(axis=1)
    total_weight, class_weights = case_weights.sum(), cases.weights.sum(axis=0)
    classes = np.argsort(-class_weights, kind="stable")[:8].tolist()
    beam, gains = [(0.0, Rule((), prediction)) for prediction in classes], {}
    for length in range(depth):
        coverage = np.array([cases.match_conditions(rule.conditions) for _, rule in beam], np.float32)
        predictions = [rule.prediction for _, rule in beam]
        covered_weights, correct_weights = (
            (coverage * case_weights) @ cases.indicators,
            (coverage * cases.weights.T[predictions]) @ cases.indicators,
        )
        prediction_weights = class_weights[predictions, None]
        covered_counts, uncovered_counts = (
            np.stack([correct_weights, covered_weights - correct_weights], -1),
            np.stack(
                [
                    prediction_weights - correct_weights,
                    total_weight - covered_weights - prediction_weights + correct_weights,
                ],
                -1,
            ),
        )
        candidate_gains = (
            _compute_code_length(covered_counts + uncovered_counts)
            - _compute_code_length(covered_counts)
            - _compute_code_length(uncovered_counts)
            - costs
            - np.log(len(classes)) / 2
        )
        candidate_gains -= np.array([costs[list(rule.conditions)].sum() for _, rule in beam])[:, None]
        is_eligible = (covered_weights >= _MIN_SUPPORT * total_weight) & (
            correct_weights * total_weight > prediction_weights * covered_weights
        )
        order = np.argsort(np.where(is_eligible, -candidate_gains, np.inf), axis=None, kind="stable")[
            : min(_BEAM_WIDTH, is_eligible.sum())
        ]
        next_beam: dict[Rule, float] = {}
        for parent, condition in zip(*np.unravel_index(order, candidate_gains.shape), strict=True):
            parent_gain, rule = beam[parent]
            if condition not in rule.conditions:
                extended_rule = Rule(tuple(sorted((*rule.conditions, int(condition)))), rule.prediction)
                next_beam[extended_rule] = float(candidate_gains[parent, condition])
                if next_beam[extended_rule] > max(parent_gain, 0):
                    gains[extended_rule] = next_beam[extended_rule]
        if not length:
            property_conditions = np.flatnonzero(cases.conditions.is_learner_property)[:_BEAM_WIDTH].tolist()
            next_beam = {
                Rule((property_condition,), prediction): 0.0
                for property_condition in property_conditions
                for prediction in classes
            } | next_beam
        if not (beam := [(gain, rule) for rule, gain in next_beam.items()]):
            break
    return sorted(((gain, rule) for rule, gain in gains.items()), key=lambda entry: -entry[0])


def _predicts_majority(cases: Cases, rule: Rule) -> bool:
    counts = cases.is_correct[cases.match_conditions(rule.conditions)].sum(axis=0)
    return bool(counts[rule.prediction] == counts.max())


def learn_rule_list(cases: Cases, depth: int) -> list[Rule]:
    """Return a decision list by sequential covering: each rule is learned on the uncovered cases."""
    rules: list[Rule] = []
    while len(rules) < _MAX_RULE_COUNT:
        rule = next(
            (rule for _, rule in _search_rules(cases, depth) if _predicts_majority(cases, rule)), None
        )
        if rule is None or (is_covered := cases.match_conditions(rule.conditions)).all():
            break
        rules.append(rule)
        cases = cases.take(~is_covered)
    while rules and rules[-1].prediction == cases.majority_class:
        rules.pop()
    return [*rules, Rule((), cases.majority_class)]


def learn_association_rules(cases: Cases, depth: int) -> list[Rule]:
    """Return unordered rules by decreasing confidence, omitting those that mostly overlap a better one."""
    masks: dict[Rule, Array] = {}
    for _, rule in _search_rules(cases, depth):
        mask = cases.match_conditions(rule.conditions)
        overlaps = (
            other_rule.prediction == rule.prediction and (mask & other_mask).sum() > 0.8 * mask.sum()
            for other_rule, other_mask in masks.items()
        )
        if len(masks) < _MAX_RULE_COUNT and _predicts_majority(cases, rule) and not any(overlaps):
            masks[rule] = mask
    is_uncovered = ~np.any([np.zeros(len(cases.indicators), bool), *masks.values()], axis=0)
    ranked_rules = sorted(masks, key=lambda rule: -cases.is_correct[masks[rule], rule.prediction].mean())
    return [
        *ranked_rules,
        Rule((), (cases.take(is_uncovered) if is_uncovered.any() else cases).majority_class),
    ]


def find_first_matches(rules: list[Rule], cases: Cases) -> Array:
    """Return for each case the index of the first of `rules` that it satisfies."""
    return np.asarray(np.argmax([cases.match_conditions(rule.conditions) for rule in rules], axis=0))


RULE_LEARNERS: dict[str, Callable[[Cases, int], list[Rule]]] = {
    "tree": learn_tree,
    "rules": learn_rule_list,
    "associations": learn_association_rules,
}
