"""One attribute's distribution, as an `<attgen>`."""

import math
from dataclasses import dataclass, replace

import numpy as np

from datagen.fitting.groups import group_classes
from datagen.fitting.support import Support, compute_midpoints
from datagen.models.numerics import round_significant
from datagen.spec.nodes import Node
from datagen.table import Array, Column

_MAX_INTERVALS = 20
_MAX_COMPARED_LABELS = 30
_MAX_LABELS_WITH_ZERO_WEIGHTS = 12

Groups = list[list[int]]


def create_attgen(*children: Node, **attrs: object) -> Node:
    return Node("attgen", {}, children).with_attrs(**attrs)


def prepend_attributes(node: Node, **attrs: object) -> Node:
    """Return `node` with `attrs` as its first XML attributes."""
    return replace(node, attrs={**create_attgen(**attrs).attrs, **node.attrs})


def create_label_transition(parent: Column, groups: Groups, children: list[Node]) -> Node:
    """Return a `transition` on `parent` with one of `children` for each of the label `groups`."""
    labels = parent.labels or ()
    branches = (
        prepend_attributes(child, when=[labels[code] for code in group])
        for group, child in zip(groups, children, strict=True)
    )
    return create_attgen(*branches, type="transition", parent=[parent.name])


@dataclass(frozen=True, eq=False)
class Marginal:
    """An unnamed `<attgen>`, and for each row the index of the branch that models it."""

    node: Node
    strata: Array


def fit_marginal(
    column: Column, support: Support, classes: Column | None, significance_level: float = 0.05
) -> Marginal:
    """Return the distribution of `column`, per group of `classes` that differs at `significance_level`."""
    is_known = ~column.missing_mask
    values = column.values[is_known]
    if classes is not None and len(values) and values.min() < values.max():
        codes = classes.values[is_known].astype(np.intp)
        bins = _assign_bins(values, column.labels is not None)
        groups = group_classes(bins, codes, len(classes.labels or ()), significance_level)
        if len(groups) > 1:
            strata = index_groups(groups)[classes.values]
            children = [
                fit_distribution(values[strata[is_known] == index], column, support)
                for index in range(len(groups))
            ]
            return Marginal(create_label_transition(classes, groups, children), strata)
    return Marginal(fit_distribution(values, column, support), np.zeros(len(is_known), np.intp))


def index_groups(groups: Groups) -> Array:
    """Return the index of each class's group: [[0, 2], [1]] gives [0, 1, 0]."""
    indices = {code: index for index, group in enumerate(groups) for code in group}
    return np.array([indices[code] for code in sorted(indices)])


def _assign_bins(values: Array, is_nominal: bool) -> Array:
    if is_nominal:
        ranks = np.argsort(np.argsort(-np.bincount(values), kind="stable"))
        return np.minimum(ranks[values], _MAX_COMPARED_LABELS)
    bin_count = int(np.clip(len(values) ** (1 / 3) / 1.5, 3, 10))
    edges = np.unique(np.quantile(values, np.arange(1, bin_count) / bin_count, method="lower"))
    # A frequent maximum would otherwise share the last bin with the values below it.
    is_top = (values == values.max()) & (edges[-1] == values.max())
    return np.asarray(np.searchsorted(edges, values) + is_top)


def fit_distribution(values: Array, column: Column, support: Support) -> Node:
    """Return an `<attgen>` for `values`, which are non-missing values of `column`."""
    if column.labels is not None:
        return _fit_labels(values, column.labels)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 1:
        return create_attgen(type="constant", value=distinct[0] if len(distinct) else 0)
    if distinct.tolist() == [0, 1]:
        return create_attgen(type="binomial", trials=1, p=round_significant(values.mean(), 4))
    ordered = np.repeat(distinct, counts)
    segments = np.split(ordered, np.flatnonzero(np.diff(np.searchsorted(support.cuts, ordered))) + 1)
    for segment in segments:
        # A value that occurs once would be one row's value with all its digits.
        if len(segment) == 1 and segment[0] % 1 and segment[0] not in support.exact_values:
            distance = abs(np.append(support.cuts, distinct[distinct != segment[0]]) - segment[0]).min()
            segment[0] = round(
                float(segment[0]), _choose_decimals(segment[0], distance or segment[0] % 1) + 1
            )
    if len(segments) == len(distinct):
        return create_attgen(type="empirical", points=[segment[0] for segment in segments], weights=counts)
    if support.grid is not None:
        return _fit_grid(segments, support.grid)
    return _fit_segments(segments, support.decimals)


def _fit_labels(codes: Array, labels: tuple[str, ...]) -> Node:
    counts = np.bincount(codes if len(codes) else [0], minlength=len(labels))
    used_codes = np.flatnonzero(counts)
    used_labels = [labels[code] for code in used_codes]
    # `value` is stripped when it is read, so it cannot hold a label with outer whitespace.
    if len(used_labels) == 1 and used_labels[0] and used_labels[0] == used_labels[0].strip():
        return create_attgen(type="constant", value=used_labels[0])
    if len(labels) > _MAX_LABELS_WITH_ZERO_WEIGHTS and 4 * len(used_labels) < len(labels):
        return create_attgen(type="fixedprob", values=used_labels, weights=counts[used_codes])
    return create_attgen(type="fixedprob", weights=counts)


def _fit_segments(segments: list[Array], decimals: int | None) -> Node:
    """Return quantiles within each of the sorted `segments`, with weight 0 between segments."""
    continuous_count = sum(len(segment) for segment in segments if segment[0] < segment[-1])
    total_intervals = min(math.sqrt(continuous_count), _MAX_INTERVALS)
    quantiles: list[float] = []
    weights: list[float] = []
    for segment in segments:
        if segment[0] == segment[-1]:
            interval_count, knots = 1, segment[[0, 0]]
        else:
            interval_count = max(round(total_intervals * len(segment) / continuous_count), 1)
            knots = _fit_quantiles(segment, decimals, interval_count)
        quantiles += knots.tolist()
        weights += [0, *[round(len(segment) / interval_count, 1)] * interval_count]
    return create_attgen(
        type="empirical", quantiles=quantiles, weights=weights[1:] if len(segments) > 1 else None
    )


def _fit_grid(segments: list[Array], grid: Array) -> Node:
    """Return points of `grid`, weighted by the interpolated distribution of each sorted segment."""
    points, weights = [], []
    for segment in segments:
        segment_points = np.union1d(grid[(segment[0] <= grid) & (grid <= segment[-1])], segment[[0, -1]])
        levels = np.linspace(0, 1, min(math.isqrt(len(segment)), _MAX_INTERVALS) + 1)
        cdf = np.interp(compute_midpoints(segment_points), np.quantile(segment, levels), levels)
        points += segment_points.tolist()
        weights += [round_significant(len(segment) * mass, 2) for mass in np.diff(cdf, prepend=0, append=1)]
    return create_attgen(type="empirical", points=points, weights=weights)


def _fit_quantiles(values: Array, decimals: int | None, interval_count: int) -> Array:
    knots = np.quantile(values, np.linspace(0, 1, interval_count + 1))
    if interval_count > 1:
        # Interpolating to the extreme would stretch the last interval's mass out to a single outlier.
        ordered, tail_size = np.sort(values), math.ceil(len(values) / interval_count)
        for end, inner, tail in ((0, 1, ordered[:tail_size]), (-1, -2, ordered[-tail_size:])):
            if width := knots[end] - knots[inner]:
                fraction = math.sqrt(3 * np.mean(((tail - knots[inner]) / width) ** 2))
                knots[end] = knots[inner] + width * min(fraction, 1)
    if not (gaps := np.diff(knots)).any():
        return knots
    gap = float(np.median(gaps[gaps > 0]))
    minimum, maximum = float(values.min()), float(values.max())
    if decimals is None and _round_up(minimum, gap) <= -_round_up(-maximum, gap):
        # An unrounded extreme would disclose one row's value.
        minimum, maximum = _round_up(minimum, gap), -_round_up(-maximum, gap)
    max_decimals = math.inf if decimals is None else decimals + 1
    rounded = [round(knot, int(min(_choose_decimals(knot, gap), max_decimals))) for knot in knots.tolist()]
    return np.sort(np.clip(rounded, minimum, maximum))


def _choose_decimals(value: float, gap: float) -> int:
    """Return the decimals that give two significant digits of `gap`, or of `value` if that is smaller."""
    return 1 - math.floor(math.log10(min(abs(value) or gap, gap)))


def _round_up(value: float, gap: float) -> float:
    digits = _choose_decimals(value, gap)
    rounded = round(value, digits)
    return rounded if rounded >= value else round(rounded + 10.0**-digits, digits)
