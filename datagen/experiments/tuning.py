"""The search space of `<tune>`: its candidates, and its form in the database."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from datagen.errors import DatagenError, truncate_text
from datagen.metrics import METRICS
from datagen.runs import CLASSIFICATION, CLUSTERING
from datagen.spec import values
from datagen.spec.declarations import Field
from datagen.spec.limits import Limit
from datagen.spec.nodes import Node
from datagen.spec.ranges import INTEGER, MAX, MIN, SCALE, Interval, read_interval
from datagen.streams import RandomStream

MAX_BUDGET = 10_000
DEFAULT_BUDGET = 20
FOLDS = Field(
    "folds", values.create_integer_parser(2, 1000), "The folds into which each training fold is split.", "3"
)
BUDGET = Field(
    "budget",
    values.create_integer_parser(1, MAX_BUDGET),
    f"The maximum number of candidates; by default all combinations of lists, or {DEFAULT_BUDGET} if there "
    "is a range.",
)
METRIC = Field("metric", str, "The score that selects a candidate; by default `accuracy` or `rmse`.")
_CANDIDATE_LIMIT = Limit(MAX_BUDGET, "candidates of one <tune>")
# An estimator's parameter names have no full stop, so these keys cannot collide with them.
_OPTION_PREFIX, _SPACE_PREFIX = "tuning.", "tuned."

Domain = tuple[Any, ...] | Interval


@dataclass(frozen=True, eq=False)
class Tuning:
    """Parameters that are selected by cross-validation inside each training fold."""

    space: Mapping[str, Domain]
    fold_count: int
    budget: int
    metric: str | None = None

    def get_metric_name(self, task: str) -> str:
        """Return the name of the metric that selects a candidate, or raise if `task` has none."""
        if task == CLUSTERING:
            raise DatagenError("a clustering cannot be tuned, since it sees no target; list values instead")
        name = self.metric or ("accuracy" if task == CLASSIFICATION else "rmse")
        if task not in METRICS.require(name).tasks:
            raise DatagenError(f"the tuning metric '{name}' does not apply to {task}; choose another")
        return name

    def list_candidates(self, seed: int) -> list[dict[str, Any]]:
        """Return all combinations of the lists, or a sample of at most `budget` points."""
        names = sorted(self.space)
        domains = [self.space[name] for name in names]
        lists = [domain for domain in domains if isinstance(domain, tuple)]
        if len(lists) == len(domains) and (grid_size := math.prod(map(len, lists))) <= MAX_BUDGET:
            # A hypercube over short lists would repeat points, and so spend less than the budget.
            grid = list(product(*lists))
            points = [
                grid[i] for i in sorted(RandomStream("tune", seed).draw_permutation(grid_size)[: self.budget])
            ]
        else:
            columns = (
                _sample_domain(domain, self.budget, RandomStream("tune", seed, name))
                for name, domain in zip(names, domains, strict=True)
            )
            points = list({repr(point): point for point in zip(*columns, strict=True)}.values())
        return [dict(zip(names, point, strict=True)) for point in points]

    def to_parameters(self) -> dict[str, Any]:
        """Return the entries that represent it among a setup's parameters."""
        options = {"folds": self.fold_count, "budget": self.budget, "metric": self.metric}
        return {
            **{_SPACE_PREFIX + name: _format_domain(self.space[name]) for name in sorted(self.space)},
            **{_OPTION_PREFIX + name: value for name, value in options.items() if value is not None},
        }


def tune(
    space: Mapping[str, Any],
    *,
    folds: int | None = None,
    budget: int | None = None,
    metric: str | None = None,
) -> Tuning:
    """Return the parameters that a learner selects inside each training fold.

    Parameters
    ----------
    space : mapping
        For each parameter, a list of values, or a dict with `min`, `max`, `scale` and `integer` as in XML.
    folds, budget, metric : optional
        The attributes of `<tune>`.

    Returns
    -------
    Tuning
        The `tuning` argument of `learner`.

    Examples
    --------
    ``learner("svm", tuning=tune({"C": {"min": 0.1, "max": 100, "scale": "log"}}, budget=10))``
    """
    node = Node("tune", {}).with_attrs(folds=folds, budget=budget, metric=metric)
    return create_tuning(node, {name: _create_domain(name, domain) for name, domain in space.items()})


def create_tuning(node: Node, space: Mapping[str, Domain]) -> Tuning:
    """Return the tuning of `space` with the attributes of the `<tune>` element `node`."""
    if not space:
        raise node.create_error("there is no parameter to tune; add a <param> with values, or min and max")
    budget = BUDGET.read_optional(node)
    if budget is None:
        sizes = [len(domain) for domain in space.values() if isinstance(domain, tuple)]
        budget = math.prod(sizes) if len(sizes) == len(space) else DEFAULT_BUDGET
        _CANDIDATE_LIMIT.check(budget, node.location)
    if (metric := METRIC.read_optional(node)) is not None:
        with METRIC.locate_errors(node):
            METRICS.require(metric)
    return Tuning(space, FOLDS.read(node), budget, metric)


def extract_tuning(stored: Mapping[str, Any]) -> tuple[Tuning | None, dict[str, Any]]:
    """Split a setup's stored parameters into the result of `Tuning.to_parameters` and the others."""
    params = {
        name: value for name, value in stored.items() if not name.startswith((_OPTION_PREFIX, _SPACE_PREFIX))
    }
    space = {
        name.removeprefix(_SPACE_PREFIX): _parse_domain(value)
        for name, value in stored.items()
        if name.startswith(_SPACE_PREFIX)
    }
    options = (stored.get(_OPTION_PREFIX + name) for name in ("folds", "budget", "metric"))
    return Tuning(space, *options) if space else None, params  # type: ignore[arg-type]


def sample_interval(interval: Interval, size: int, stream: RandomStream) -> list[Any]:
    """Return one value from each of `size` equal strata of `interval`, in random order."""
    low, high = interval.low, interval.high + interval.is_integer
    # Random offsets within the strata could draw one integer twice and another never.
    offsets = 0.5 if interval.is_integer and size >= high - low else stream.draw_uniforms(size)
    fractions = (stream.draw_permutation(size) + offsets) / size
    # These values are hashed into run keys, so they cannot use the rounding of a suite's factors.
    samples = low * (high / low) ** fractions if interval.is_log else low + (high - low) * fractions
    if interval.is_integer:
        return [int(min(value, interval.high)) for value in samples]
    # Six digits, so that floating-point differences between machines do not create new runs.
    return [min(max(float(f"{value:.6g}"), low), high) for value in samples]


def _sample_domain(domain: Domain, size: int, stream: RandomStream) -> Sequence[Any]:
    if isinstance(domain, Interval):
        return sample_interval(domain, size, stream)
    return [
        domain[index] for index in sample_interval(Interval(0, len(domain) - 1, False, True), size, stream)
    ]


def _create_domain(name: str, domain: Any) -> Domain:
    if isinstance(domain, Mapping) and domain.keys() <= {MIN.name, MAX.name, SCALE.name, INTEGER.name}:
        return read_interval(Node("param", {}).with_attrs(**domain), round_bounds=True)
    if isinstance(domain, list | tuple | range | np.ndarray) and len(domain):
        return tuple(value.item() if isinstance(value, np.generic) else value for value in domain)
    raise DatagenError(
        f"cannot tune {name}={truncate_text(repr(domain))}; pass a list of values, or a dict with min and max"
    )


def _format_domain(domain: Domain) -> str | list[Any]:
    if isinstance(domain, tuple):
        return list(domain)
    return f"{domain.low!r} to {domain.high!r}" + " log" * domain.is_log + " integer" * domain.is_integer


def _parse_domain(stored: str | Sequence[Any]) -> Domain:
    if not isinstance(stored, str):
        return tuple(tuple(value) if isinstance(value, list) else value for value in stored)
    low, _, high, *modifiers = stored.split()
    return Interval(float(low), float(high), "log" in modifiers, "integer" in modifiers)
