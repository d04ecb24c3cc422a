"""The sample of rows that expensive measures use, encoded as a numeric matrix."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datagen.metafeatures.canonical_order import compute_order, mix_bits
from datagen.metafeatures.context import FeatureContext, memoize, require_applicable
from datagen.table import Array, Column

SAMPLE_ROWS = 2_000
LINEAR_SAMPLE_ROWS = 20_000
MIN_ROWS = 200
MAX_CELLS = 2_000_000
MAX_LABELS = 32
FOLD_COUNT = 5
MAX_REPEATS = 8
_MAX_CELLS_IN_ALL_REPEATS = 200_000


@dataclass(frozen=True)
class Sample:
    """Rows with a non-missing target, without constant attributes. Missing numbers are mean-imputed."""

    x: Array
    """Encoded columns by rows, in [0, 1]: one per numeric or binary attribute, else per frequent label."""
    attribute_indices: Array
    """The index in `FeatureContext.inputs` of each encoded column's attribute."""
    is_numeric: Array
    """Whether each encoded column is a numeric attribute."""
    ranges: Array
    """The range of each encoded column before scaling."""
    codes: list[Array]
    """Each nominal attribute's codes, from `rank_codes`."""
    y: Array
    """Class codes in descending order of frequency, or the standardised numeric target."""
    class_count: int
    """0 for regression."""
    is_stable: bool
    """See `CanonicalOrder.is_stable`."""

    @property
    def row_count(self) -> int:
        return len(self.y)

    @cached_property
    def targets(self) -> Array:
        """The one-hot encoded classes, or the numeric target as a single column."""
        return (
            (self.y[:, None] == np.arange(self.class_count)).astype(float)
            if self.class_count
            else self.y[:, None]
        )

    @cached_property
    def standardised(self) -> Array:
        centred = self.x - self.x.mean(axis=1, keepdims=True)
        return np.asarray(centred / centred.std(axis=1, keepdims=True))

    @cached_property
    def points(self) -> Array:
        """The rows as points, in which two labels are as far apart as a number's minimum and maximum."""
        is_one_hot = np.bincount(self.attribute_indices)[self.attribute_indices] > 1
        return np.ascontiguousarray(self.x.T * np.where(is_one_hot, np.sqrt(0.5), 1))

    @cached_property
    def orders(self) -> list[Array]:
        """Row permutations to average over: several, to reduce variance, if the order is not stable."""
        repeat_count = 1 if self.is_stable else min(MAX_REPEATS, _MAX_CELLS_IN_ALL_REPEATS // self.x.size)
        rows = np.arange(self.row_count, dtype=np.uint64)
        shuffles = [mix_bits(rows + np.uint64(repeat * self.row_count)) for repeat in range(1, repeat_count)]
        return [np.argsort(keys) for keys in (rows, *shuffles)]

    @cached_property
    def folds(self) -> Array:
        """Each row's fold, for each of `orders`."""
        return np.array([self._assign_folds(rows) for rows in self.orders])

    def _assign_folds(self, rows: Array) -> Array:
        """Assign stratified folds in contiguous runs, so that moving one row reassigns few others."""
        strata = self.y if self.class_count else np.zeros(self.row_count, np.intp)
        stratum_sizes = np.bincount(strata)
        by_class = rows[np.argsort(strata[rows], kind="stable")]
        stratum_index = np.empty(self.row_count, np.intp)
        stratum_index[by_class] = (
            np.arange(self.row_count) - (np.cumsum(stratum_sizes) - stratum_sizes)[strata[by_class]]
        )
        return np.asarray((stratum_index * FOLD_COUNT // stratum_sizes[strata] + strata) % FOLD_COUNT)


@memoize
def draw_sample(context: FeatureContext, max_rows: int = SAMPLE_ROWS) -> Sample:
    target, inputs = context.require_target(), context.require_inputs()
    rows = compute_order(context).rows
    rows = rows[~target.missing_mask[rows]]
    column_count = sum(
        1 if len(attribute.labels or ()) <= 2 else min(len(attribute.labels or ()), MAX_LABELS)
        for attribute in inputs
    )
    if max_rows > SAMPLE_ROWS and len(rows) <= SAMPLE_ROWS:
        return draw_sample(context)
    if len(rows) * column_count > MAX_CELLS:
        # Labels that are declared but never used must not shrink the sample.
        column_count = sum(len(_encode_column(column, rows[:MIN_ROWS])[0]) for column in inputs) or 1
        max_rows = min(max_rows, max(MIN_ROWS, MAX_CELLS // column_count))
    rows = rows[:max_rows]
    y = target.values[rows]
    require_applicable(
        y.min() < y.max(), "the target has only one value" + " in the sample" * (len(rows) == max_rows)
    )
    encoded = {index: _encode_column(inputs[index], rows) for index in compute_order(context).inputs}
    attribute_indices = np.repeat(list(encoded), [len(columns) for columns, _ in encoded.values()])
    require_applicable(len(attribute_indices), "every attribute is constant or an identifier")
    x = np.concatenate([columns for columns, _ in encoded.values()], dtype=float)
    x -= x.min(axis=1, keepdims=True)
    ranges = x.max(axis=1)
    x /= ranges[:, None]
    require_applicable(np.isfinite(x).all(), "the numbers are too large to compute with")
    is_numeric = np.array([column.labels is None for column in inputs])[attribute_indices]
    codes = [
        attribute_codes
        for columns, attribute_codes in encoded.values()
        if attribute_codes is not None and len(columns)
    ]
    if target.labels is not None:
        y = rank_codes(y)[0]
        return Sample(
            x,
            attribute_indices,
            is_numeric,
            ranges,
            codes,
            y,
            int(y.max()) + 1,
            compute_order(context).is_stable,
        )
    y = y / np.abs(y).max()
    return Sample(
        x,
        attribute_indices,
        is_numeric,
        ranges,
        codes,
        (y - y.mean()) / y.std(),
        0,
        compute_order(context).is_stable,
    )


def draw_class_sample(context: FeatureContext) -> Sample:
    context.require_classes()
    return draw_sample(context)


def rank_codes(codes: Array) -> tuple[Array, Array]:
    """Return `codes` renumbered by descending frequency, then first occurrence, and their counts.

    The missing code counts as a label.
    """
    shifted = codes.astype(np.intp) + 1
    counts = np.bincount(shifted)
    first_indices = np.full(len(counts), len(codes))
    np.minimum.at(first_indices, shifted, np.arange(len(codes)))
    ranking = np.lexsort((first_indices, -counts))
    return np.argsort(ranking)[shifted], counts[ranking[: np.count_nonzero(counts)]]


def _encode_column(column: Column, rows: Array) -> tuple[Array, Array | None]:
    """Return the encoded columns of `column` in `rows`, and its ranked codes if it is nominal."""
    values = column.values[rows]
    if column.labels is None:
        is_missing = np.isnan(values)
        present_values = values[~is_missing]
        if not len(present_values) or present_values.min() == present_values.max():
            return np.zeros((0, len(rows))), None
        return np.where(is_missing, present_values.mean(), values)[None] if len(present_values) < len(
            rows
        ) else values[None], None
    codes, counts = rank_codes(values)
    frequent_label_count = min(int(np.count_nonzero(counts > 1)), MAX_LABELS)
    # A third label that occurs once does not change the encoding of a binary attribute.
    column_count = (
        frequent_label_count - 1 if frequent_label_count == 2 or len(counts) == 1 else frequent_label_count
    )
    return codes == np.arange(max(column_count, 0))[:, None], np.minimum(codes, frequent_label_count)
