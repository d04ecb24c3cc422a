"""Detection of columns that identify rows instead of describing them."""

import re

import numpy as np

from datagen.table import Array, Column, classify_integers

ROW_NUMBER, IDENTIFIER = "row number", "identifier"

_MIN_LABEL_COUNT = 20
_MIN_UNIQUE_ROWS = 10
_MIN_ROWS_WITH_GAPS = 30
_MAX_ROWS_PER_ID = 10
_MIN_SUBJECT_COUNT = 5
_MIN_KEY_UNIQUENESS = 0.9
_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "identifier"})
_SUBJECT_WORDS = frozenset({"subject", "subj", "patient", "participant", "person", "respondent", "speaker"})
# These also end the names of measurements, so the values must be nearly unique too.
_KEY_WORDS = frozenset(
    {"ids", "no", "nr", "nbr", "number", "key", "code", "pk", "mrn", "sku", "seqn", "hash"}
)
_NUMBER_WITH_UNIT = re.compile(r"(?:([A-Z]{3}) )?[-+]?\d[\d.,]*(?: ?([^\d\s.,]{1,6}))?")
_COUNTER_NAME = re.compile(
    r"(row|record|case|sample|serial|obs|instance|subject|patient|customer|account|user|member|employee|student"
    r"|order|invoice|ticket|transaction)?(id|no|nr|num|number|index|idx|key|code)?|unnamed0|level0|rownames"
)
# A time axis, a rank or a controlled variable can also count up in steps of 1.
_QUANTITY_WORDS = frozenset(
    "year yr month week day date hour minute second time timestamp t age rank dose temperature temp depth "  # noqa: SIM905
    "distance length height width weight size price count score y income salary wavelength frequency "
    "angle".split()
)


def detect_identifier(column: Column) -> str | None:
    """Return `ROW_NUMBER` or `IDENTIFIER`, or None if `column` may be a measurement or a category."""
    if column.is_date:
        return None
    if column.labels is not None and has_unique_labels(column):
        return IDENTIFIER
    words = _split_words(column.name)
    has_id_name = bool(words) and (words[0] in _ID_WORDS or words[-1] in _ID_WORDS)
    if column.labels is not None and not has_id_name:
        return None
    if not classify_integers(column.values):
        return None
    values = column.values[~column.missing_mask]
    row_count = len(values)
    if row_count < 3:
        return None
    # Floats, because the codes of a nominal column have the smallest integer type.
    span = float(values.max()) - float(values.min()) + 1
    has_counter_name = bool(words) and bool(_COUNTER_NAME.fullmatch("".join(words)))
    has_key_name = bool(words) and (words[-1] in _KEY_WORDS or column.name.endswith("ID"))
    is_dense = row_count <= span <= 2 * row_count
    if not (has_id_name or has_counter_name or has_key_name or is_dense):
        return None
    distinct_count = len(np.unique(values))
    is_unique = distinct_count == row_count
    if has_id_name:
        is_entity_id = distinct_count >= max(_MIN_LABEL_COUNT, row_count / _MAX_ROWS_PER_ID)
        is_subject_id = distinct_count >= _MIN_SUBJECT_COUNT and not _SUBJECT_WORDS.isdisjoint(words)
        return IDENTIFIER if is_unique or is_entity_id or is_subject_id else None
    # The index of concatenated or resampled frames repeats values.
    if has_counter_name and not is_unique and distinct_count >= max(_MIN_LABEL_COUNT, row_count / 3):
        return ROW_NUMBER
    if (
        has_key_name
        and not has_counter_name
        and distinct_count >= max(_MIN_ROWS_WITH_GAPS, _MIN_KEY_UNIQUENESS * row_count)
    ):
        return IDENTIFIER
    if not is_unique or row_count < _MIN_UNIQUE_ROWS:
        return None
    if has_counter_name:
        return ROW_NUMBER if span == row_count else IDENTIFIER
    if _has_quantity_name(words):
        return None
    if span == row_count:
        return ROW_NUMBER
    # Independent measurements that fill half of their range have ties: p < 0.001 for 30 rows.
    return ROW_NUMBER if is_dense and row_count >= _MIN_ROWS_WITH_GAPS else None


def describe_ambiguity(column: Column, kind: str | None, target: Column | None) -> str | None:
    """Return why `column`, of the detected `kind`, may be an identifier or an input; None if that is clear.

    A column that is independent of `target` is never ambiguous, since either decision gives the same scores.
    """
    if target is None or column.is_date:
        return None
    if kind == IDENTIFIER and (unit := _find_common_unit(column)):
        return f"holds numbers with the unit '{unit}', which are read as labels; remove the unit"
    words = _split_words(column.name)
    if _COUNTER_NAME.fullmatch("".join(words)) or not _SUBJECT_WORDS.isdisjoint(words):
        return None
    values = column.values[~column.missing_mask]
    if kind == IDENTIFIER:
        if len(values) > 4 * len(np.unique(values)) and _predicts_target(column, target):
            return "has repeated values that predict the target, as a category or as a leaking group key"
    elif kind == ROW_NUMBER:
        if target.labels is None and not _is_sorted(target.values) and _predicts_target(column, target):
            return "counts the rows and predicts the target, as a controlled variable or as a row number"
    elif (
        column.labels is None
        and _is_sorted(values)
        and classify_integers(values)
        and (values[1:] != values[:-1]).all()
        and not _has_quantity_name(words)
        and (target.labels is not None or _is_sorted(target.values))
        and _predicts_target(column, target)
    ):
        return "is sorted and distinct, and predicts the target, as a measurement or as a key in sorted rows"
    return None


def _predicts_target(column: Column, target: Column) -> bool:
    """Return whether neighbours by `column` differ in `target` less than half as much as random rows do."""
    is_known = ~(column.missing_mask | target.missing_mask | np.isinf(target.values))
    if is_known.sum() < _MIN_ROWS_WITH_GAPS:
        return False
    values = target.values[is_known][np.argsort(column.values[is_known], kind="stable")]
    if target.labels is None:
        values = values / (abs(values).max() or 1)  # Squares of large values overflow.
        return bool(np.mean(np.diff(values) ** 2) < values.var())
    impurity = 1 - ((np.bincount(values) / len(values)) ** 2).sum()
    return bool(np.mean(values[1:] != values[:-1]) < impurity / 2)


def _is_sorted(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _find_common_unit(column: Column) -> str | None:
    """Return the unit or currency code that each of the first labels has beside a number, if any."""
    matches = map(_NUMBER_WITH_UNIT.fullmatch, (column.labels or ())[:100])
    units = {match and (match[1] or match[2]) for match in matches}
    return units.pop() if len(units) == 1 else None


def _has_quantity_name(words: list[str]) -> bool:
    return any(word in _QUANTITY_WORDS or word.removesuffix("s") in _QUANTITY_WORDS for word in words)


def has_unique_labels(column: Column) -> bool:
    """Return whether `column` is nominal and most of its rows have a label that occurs at most twice."""
    if column.labels is None:
        return False
    counts = np.bincount(column.values[~column.missing_mask])
    label_count, row_count = np.count_nonzero(counts), counts.sum()
    if label_count == row_count:
        return bool(row_count >= _MIN_UNIQUE_ROWS)
    return bool(label_count >= _MIN_LABEL_COUNT and counts[counts <= 2].sum() > row_count / 2)


def _split_words(name: str) -> list[str]:
    """Split snake_case, camelCase and spaced names into lower-case words."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", name)]
