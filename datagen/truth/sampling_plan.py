"""The unknown values and the likelihoods that the posterior given the written cells depends on."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from datagen.attgens.branching import Mixture, Switch
from datagen.attgens.element import DECIMALS, LatentGenerator
from datagen.attgens.families.continuous import Normal, Uniform
from datagen.attgens.generator import AttributeGenerator
from datagen.attgens.graph import Attribute, collect_ancestors
from datagen.attgens.numeric_generator import NumericGenerator
from datagen.attgens.rows import RowBatch, RowError, create_dummy_rows, evaluate_row_value
from datagen.engine.model import DatasetModel, OutputColumn
from datagen.models.corruption.noise import OUTLIERS, SCALE, STDDEV
from datagen.models.pilot import Pilot
from datagen.table import Array
from datagen.truth.posterior import LOG_WIDTH, compute_log_likelihood

ROW_VARIABLE = "\0row"
"""The name of a uniform variable whose integer part is `row`."""
SOURCE_TAG = "source"
"""The element whose attributes are rows of a file. Their distribution is unknown."""
_MAX_STATE_COUNT = 256
_PROBE_ROW_COUNT = 256
# In CDF evaluations. A mixture that varies by row is inverted by bisection, at 64 for each child.
_MAX_QUANTILE_COST = 200
_MAX_LATENT_QUANTILE_COST = 64


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The log probability of one known value: a cell, whether it is missing, or an enumerated label."""

    key: str
    """The name under which a batch holds the known value."""
    inputs: frozenset[str]
    """The variables that it depends on, directly or through unwritten deterministic attributes."""
    compute: Callable[[RowBatch], Array]
    is_mask: bool = False
    is_formula: bool = False
    """The cell is an unrounded function of the inputs, so more particles will not hit its value."""
    has_formula_branch: bool = False
    """The cell is such a function in some rows only, so particles that miss it still get weight."""


@dataclass(frozen=True)
class NumericNoise:
    """The corruption between an unknown number and the cell `key`."""

    key: str
    std: float
    """Of the normal noise; 0 if there is none."""
    can_copy: bool
    """The cell equals the number with positive probability."""
    is_conjugate: bool
    """The number and its noise are both normal."""


@dataclass(frozen=True, eq=False)
class Constraint:
    """A written deterministic attribute whose value, or latent score, is linear in a variable."""

    attribute: Attribute
    inputs: frozenset[str]
    later_inputs: frozenset[str]
    """The inputs that are sampled after the variable; it can be solved only in rows where they are known."""

    def evaluate(self, rows: RowBatch) -> Array:
        generator = self.attribute.generator
        if isinstance(generator, LatentGenerator):
            return np.broadcast_to(evaluate_row_value(generator.score, rows), rows.size)
        return generator.draw(rows)


@dataclass(frozen=True, eq=False)
class Step:
    """An attribute that is sampled in the rows where it is unknown."""

    attribute: Attribute
    inputs: frozenset[str]
    guides: tuple[Likelihood, ...] = ()
    """The likelihoods that shape its proposal, in the rows where their other inputs are known."""
    constraints: tuple[Constraint, ...] = ()
    noise: NumericNoise | None = None


@dataclass(frozen=True, eq=False)
class SamplingPlan:
    """The connected component of the target, given the columns that are known in every row."""

    attributes: Mapping[str, Attribute]
    outputs: tuple[OutputColumn, ...]
    """The columns that the posterior depends on."""
    states: Mapping[str, Array]
    """The joint labels of the unwritten nominal attributes that are enumerated rather than sampled."""
    steps: tuple[Step, ...]
    likelihoods: tuple[Likelihood, ...]
    query: Attribute
    """The stage of the target whose distribution is averaged."""
    query_inputs: frozenset[str]
    label_transition: Array | None
    """The label noise after `query`, as written labels x labels of `query`."""

    @property
    def failure_reason(self) -> str | None:
        """Why the plan cannot be sampled, or None."""
        attributes = [self.query, *(step.attribute for step in self.steps)]
        if any(attribute.node.tag == SOURCE_TAG for attribute in attributes):
            return "the distribution of a <source> is unknown"
        likelihood_attributes = [self.attributes[likelihood.key] for likelihood in self.likelihoods]
        latent_attributes = [
            attribute
            for attribute in likelihood_attributes
            if isinstance(attribute.generator, LatentGenerator)
        ]
        for attribute in (*attributes, *latent_attributes):
            if _is_too_costly(attribute.generator):
                return f"the quantiles of the mixture '{attribute.display_name}' are too costly to sample"
        return None

    @property
    def state_count(self) -> int:
        return max(map(len, self.states.values()), default=1)


def create_sampling_plan(model: DatasetModel, row_span: int, complete_names: Collection[str]) -> SamplingPlan:
    """Return the plan for rows in which the columns `complete_names` are present, and `row` is unknown."""
    return _Planner(model, row_span).create_plan(complete_names)


class _Planner:
    def __init__(self, model: DatasetModel, row_span: int) -> None:
        self.model, self.row_span = model, row_span
        node = model.outputs[-1].clean.node
        row_generator = NumericGenerator(Uniform, (0.0, float(max(row_span, 1))), node.location)
        self.graph = {ROW_VARIABLE: Attribute(ROW_VARIABLE, row_generator, node), **model.graph}
        self.written = {output.name for output in model.outputs[:-1] if output.noisy is output.clean}
        """The attributes whose own value is written, except where it is missing."""
        self.inputs: dict[str, frozenset[str]] = {}
        for name, attribute in self.graph.items():
            self.inputs[name] = self._collect_inputs(_get_parents(attribute))
        self.noises: dict[str, NumericNoise] = {}
        self._probe_rows: RowBatch | None = None

    def _is_variable(self, name: str) -> bool:
        return name in self.written or not self.graph[name].generator.is_deterministic

    def _collect_inputs(self, names: Sequence[str]) -> frozenset[str]:
        return frozenset[str]().union(
            *([name] if self._is_variable(name) else self.inputs[name] for name in names)
        )

    def create_plan(self, complete_names: Collection[str]) -> SamplingPlan:
        likelihoods = list(self._iter_likelihoods())
        query, label_transition = self._split_target()
        evidence_inputs = frozenset[str]().union(*(likelihood.inputs for likelihood in likelihoods))
        is_query_evidence = self._is_variable(query.name) and query in self._collect_ancestors(
            evidence_inputs
        )
        query_inputs = frozenset([query.name]) if is_query_evidence else self.inputs[query.name]
        variables, likelihoods = self._find_component(
            query_inputs, likelihoods, self.written & set(complete_names)
        )
        states = self._enumerate_states([query.name] * is_query_evidence + variables)
        likelihoods += [self._create_value_likelihood(self.graph[name]) for name in states]
        keys = {likelihood.key for likelihood in likelihoods}
        consumed = query_inputs.union(
            *(likelihood.inputs for likelihood in likelihoods), *(self.inputs[name] for name in variables)
        )
        order = self._sort_steps(
            {name for name in variables if name in consumed} - states.keys(), keys, query
        )
        used_names = {self.graph[name].display_name for name in keys | consumed}
        return SamplingPlan(
            self.graph,
            tuple(output for output in self.model.outputs if output.name in used_names),
            states,
            tuple(self._iter_steps(order, likelihoods, states.keys())),
            tuple(likelihoods),
            query,
            query_inputs,
            label_transition,
        )

    def _collect_ancestors(self, names: Collection[str]) -> list[Attribute]:
        return collect_ancestors(self.graph, names)

    def _iter_likelihoods(self) -> Iterator[Likelihood]:
        for output in self.model.outputs:
            if output is not self.model.outputs[-1]:
                has_numeric_noise = output.noisy is not output.clean and not output.clean.labels
                yield (
                    self._create_noise_likelihood(output.noisy)
                    if has_numeric_noise
                    else self._create_value_likelihood(output.noisy)
                )
            if output.masks:
                inputs = frozenset[str]().union(*(self.inputs[mask.name] for mask in output.masks))
                yield Likelihood(
                    output.masks[-1].name,
                    inputs,
                    partial(_compute_mask_likelihood, output.masks),
                    is_mask=True,
                )

    def _create_value_likelihood(self, attribute: Attribute) -> Likelihood:
        is_formula = attribute.generator.is_deterministic and not attribute.labels
        compute = _compute_formula_likelihood if is_formula else compute_log_likelihood
        return Likelihood(
            attribute.name,
            self.inputs[attribute.name],
            partial(compute, attribute),
            is_formula=is_formula and DECIMALS.read_optional(attribute.node) is None,
            has_formula_branch=not (is_formula or attribute.labels) and _has_formula(attribute.generator),
        )

    def _create_noise_likelihood(self, noisy: Attribute) -> Likelihood:
        """Return the likelihood of a noisy number, with the values between its last steps summed out."""
        steps = [noisy]
        while OUTLIERS.name in steps[0].node.attrs and "\0" in steps[0].parents[0]:
            steps.insert(0, self.graph[steps[0].parents[0]])
        first = steps[0]
        self.noises[first.parents[0]] = NumericNoise(
            noisy.name,
            (STDDEV.read_optional(first.node) or 0.0) * SCALE.read(first.node),
            not isinstance(first.generator, NumericGenerator),
            len(steps) == 1
            and _is_normal(first.generator)
            and _is_normal(self.graph[first.parents[0]].generator),
        )
        parents = [first.parents[0], *(name for step in steps for name in _get_parents(step)[1:])]
        return Likelihood(
            noisy.name, self._collect_inputs(parents), partial(_compute_noise_likelihood, steps)
        )

    def _split_target(self) -> tuple[Attribute, Array | None]:
        """Return the target before its trailing unconditional label noise, and that noise as a matrix."""
        output = self.model.outputs[-1]
        query, transition = output.noisy, None
        while query is not output.clean and query.labels and len(_get_parents(query)) == 1:
            rows = create_dummy_rows(len(query.labels))
            rows.arrays[query.parents[0]] = np.arange(rows.size)
            matrix = query.generator.compute_label_probabilities(rows)
            query, transition = (
                self.graph[query.parents[0]],
                matrix if transition is None else transition @ matrix,
            )
        return query, transition

    def _find_component(
        self, start: frozenset[str], likelihoods: list[Likelihood], known: set[str]
    ) -> tuple[list[str], list[Likelihood]]:
        """Return the unknown variables and the likelihoods that are connected to `start`."""
        roots = start.union(*(likelihood.inputs for likelihood in likelihoods))
        scopes = {
            attribute.name: self.inputs[attribute.name] | {attribute.name}
            for attribute in self._collect_ancestors(roots)
            if attribute.name in roots or self._is_variable(attribute.name)
        }
        # A cell that nothing depends on is no variable: where it is missing, it sums to 1.
        scopes = {likelihood.key: likelihood.inputs for likelihood in likelihoods} | scopes
        scopes_by_variable: dict[str, list[str]] = {}
        for key, scope in scopes.items():
            for name in scope - known:
                scopes_by_variable.setdefault(name, []).append(key)
        variables, unvisited, keys = set(start - known), list(start - known), set[str]()
        while unvisited:
            for key in set(scopes_by_variable.get(unvisited.pop(), ())) - keys:
                keys.add(key)
                unvisited += scopes[key] - known - variables
                variables |= scopes[key] - known
        return (
            [name for name in self.graph if name in variables],
            [likelihood for likelihood in likelihoods if likelihood.key in keys],
        )

    def _enumerate_states(self, names: list[str]) -> dict[str, Array]:
        """Return the possible joint labels of the unwritten nominal `names`, up to the state limit."""
        states: dict[str, Array] = {}
        for name in dict.fromkeys(names):
            attribute = self.graph[name]
            is_unwritten = attribute.is_hidden or attribute.display_name == self.model.target
            if not (attribute.labels and is_unwritten) or attribute.generator.is_deterministic:
                continue
            label_count, state_count = len(attribute.labels), max(map(len, states.values()), default=1)
            rows = create_dummy_rows(state_count * label_count)
            rows.arrays = {key: np.repeat(codes, label_count) for key, codes in states.items()}
            rows.arrays[name] = np.tile(np.arange(label_count), state_count)
            is_possible = np.ones(rows.size, bool)
            if states.keys() >= set(_get_parents(attribute)):
                is_possible = np.isfinite(compute_log_likelihood(attribute, rows))
            if is_possible.sum() <= _MAX_STATE_COUNT or name == self.model.target:
                states = {key: rows[key][is_possible] for key in [*states, name]}
        return states

    def _sort_steps(self, variables: set[str], keys: set[str], query: Attribute) -> list[str]:
        """Return `variables` and the deterministic attributes between them, in order of first use."""
        first_use = {name: index for index, name in enumerate(self.graph) if name in keys | variables}
        first_use |= {name: len(self.graph) for name in variables - keys}
        first_use.setdefault(query.name, len(self.graph))
        for name in reversed(self.graph):
            for parent in _get_parents(self.graph[name]) if name in first_use else ():
                if parent in variables or not self._is_variable(parent):
                    first_use[parent] = min(first_use.get(parent, len(self.graph)), first_use[name])
        names = [
            name
            for name in self.graph
            if name in variables or (name in first_use and name != query.name and not self._is_variable(name))
        ]
        return sorted(names, key=first_use.__getitem__)

    def _iter_steps(
        self, order: list[str], likelihoods: list[Likelihood], enumerated: Collection[str]
    ) -> Iterator[Step]:
        consumers: dict[str, list[Likelihood]] = {}
        for likelihood in likelihoods:
            for name in likelihood.inputs:
                consumers.setdefault(name, []).append(likelihood)
        observable, unsampled = self.written | set(enumerated), set(order)
        for name in order:
            attribute = self.graph[name]
            unsampled.remove(name)
            if attribute.generator.is_deterministic:
                yield Step(attribute, self.inputs[name])
                continue
            constraints = [
                Constraint(self.graph[likelihood.key], likelihood.inputs - {name}, later_inputs)
                for likelihood in consumers.get(name, ())
                if likelihood.key in self.written
                and self.graph[likelihood.key].generator.is_deterministic
                and not attribute.labels
                and (later_inputs := likelihood.inputs & unsampled) <= observable
            ]
            constraints = [constraint for constraint in constraints if self._is_linear(constraint, name)]
            solved_keys = {constraint.attribute.name for constraint in constraints}
            guides = [
                likelihood
                for likelihood in consumers.get(name, ())
                if likelihood.key not in solved_keys and likelihood.inputs - observable <= {name}
            ]
            yield Step(attribute, self.inputs[name], tuple(guides), tuple(constraints), self.noises.get(name))

    def _is_linear(self, constraint: Constraint, name: str) -> bool:
        """Return whether solving `constraint` for `name` recovers its value in sampled rows."""
        attribute, variable = constraint.attribute, self.graph[name]
        is_latent = isinstance(attribute.generator, LatentGenerator)
        if name == ROW_VARIABLE or (attribute.labels and not is_latent):
            return False
        if isinstance(attribute.generator, LatentGenerator) and (
            name in self._collect_inputs(attribute.generator.marginal_parents)
        ):
            return False
        if self._probe_rows is None:
            rows = next(Pilot(self.model.graph, 0, (0, self.row_span)).iter_chunks(self.model.graph))
            self._probe_rows = rows.select(np.arange(_PROBE_ROW_COUNT))
        rows = self._probe_rows
        # Against a rounded variable, a latent score's interval could hold no value.
        if is_latent and (compute_log_likelihood(variable, rows) > LOG_WIDTH / 2).any():
            return False

        def evaluate_at(value: float) -> Array:
            probed = rows.with_values({name: np.full(rows.size, value)})
            for ancestor in self._collect_ancestors(attribute.parents):
                if not self._is_variable(ancestor.name) and name in self.inputs[ancestor.name]:
                    probed.arrays[ancestor.name] = ancestor.generator.draw(probed)
            return constraint.evaluate(probed)

        try:
            intercept = evaluate_at(0.0)
            solution = (constraint.evaluate(rows) - intercept) / (evaluate_at(1.0) - intercept)
        except RowError:
            return False
        return bool(is_close(round_like(variable, solution), rows[name]).all())


def round_like(attribute: Attribute, values: Array) -> Array:
    """Return `values` rounded to the decimals of `attribute`, if it has any."""
    decimals = 0 if attribute.generator.is_integer else DECIMALS.read_optional(attribute.node)
    return values if decimals is None else np.round(values, decimals) + 0.0


def is_close(actual: Array, expected: Array) -> Array:
    """Return a mask of the values that are equal but for the rounding error of solving an equation."""
    return np.asarray(abs(actual - expected) <= 1e-9 * abs(expected) + 1e-11)


def _get_parents(attribute: Attribute) -> list[str]:
    return [*attribute.parents, *[ROW_VARIABLE] * attribute.uses_row]


def _is_too_costly(generator: AttributeGenerator) -> bool:
    if generator.labels:
        return False
    if isinstance(generator, LatentGenerator):
        return generator.marginal.quantile_cost > _MAX_LATENT_QUANTILE_COST
    return generator.quantile_cost > _MAX_QUANTILE_COST


def _has_formula(generator: AttributeGenerator) -> bool:
    if isinstance(generator, Switch | Mixture):
        return any(map(_has_formula, generator.children))
    return generator.is_deterministic and not (generator.is_fixed or generator.is_integer)


def _is_normal(generator: AttributeGenerator) -> bool:
    if isinstance(generator, Switch):
        return all(map(_is_normal, generator.children))
    return (
        isinstance(generator, NumericGenerator)
        and generator.family is Normal
        and not (generator.lower_bounds or generator.upper_bounds or generator.decimals is not None)
    )


def _compute_formula_likelihood(attribute: Attribute, rows: RowBatch) -> Array:
    return np.where(is_close(attribute.generator.draw(rows), rows[attribute.name]), 0.0, -np.inf)


def _compute_mask_likelihood(masks: Sequence[Attribute], rows: RowBatch) -> Array:
    """Return the log probability of the cell's state. Which of `masks` removed it is not written."""
    kept_codes = np.zeros(rows.size, np.intp)
    log_kept = sum(mask.generator.log_probability(kept_codes, rows) for mask in masks)
    return np.where(rows[masks[-1].name], np.log(-np.expm1(log_kept)), log_kept)


def _compute_noise_likelihood(steps: Sequence[Attribute], rows: RowBatch) -> Array:
    """Return the log probability of a cell after `steps`. All but the first replace it, or leave it."""
    cells = rows[steps[-1].name]
    log_likelihood = steps[0].generator.log_probability(cells, rows, LOG_WIDTH)
    for step in steps[1:]:
        log_replaced, log_total = (
            step.generator.log_probability(cells, rows.with_values({step.parents[0]: previous}), LOG_WIDTH)
            for previous in (np.full(rows.size, np.nan), cells)
        )
        log_unchanged = np.log(np.maximum(np.exp(log_total) - np.exp(log_replaced), 0))
        log_likelihood = np.logaddexp(log_likelihood + log_unchanged, log_replaced)
    return log_likelihood
