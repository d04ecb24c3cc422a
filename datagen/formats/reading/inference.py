"""Type inference for CSV columns without a manifest: numbers, dates or labels."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import polars as pl

from datagen.errors import DatagenError, SourceLocation, truncate_text
from datagen.formats.reading.series import to_column
from datagen.table import Column

ALWAYS_MISSING = ["", "?"]
_MISSING_MARKERS = ("na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "missing", "\\n", "--", ".")
# These are ordinary labels too, as in none, mild and severe, or + and -.
MISSING_AMONG_NUMBERS = (*_MISSING_MARKERS, "none", "nil", "-", "\N{EN DASH}", "\N{EM DASH}")
# Programs write these for a missing value in any column.
_MISSING_AMONG_LABELS = ("NA", "N/A", "n/a", "n.a.", "N.A.", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N")
_MISSING_OR_LABEL = ("na", "null", "Null")
_MIN_NUMERIC_SHARE = 0.8
_MAX_TYPO_COUNT = 3
_GROUPING_MARK = r"[ '\x{a0}\x{202f}\x{2019}]"
_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S%.f", "T%H:%M", "T%H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p")
_ZONED_TIME_FORMATS = ("T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z")
_DATE_FORMATS = {
    r"^\d{4}[-/.]\d\d?[-/.]\d": ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"),
    r"^\d\d?[-/.]\d\d?[-/.]\d{4}": ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y"),
    r"^\d\d?[-/.]\d\d?[-/.]\d\d( |$)": ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y"),
    r"^\d\d?[- ]\pL{3,9}[- ]\d{4}": ("%d %B %Y", "%d-%B-%Y"),
    r"^\d\d?[- ]\pL{3}[- ]\d\d( |$)": ("%d-%b-%y", "%d %b %y"),
    r"^\pL{3,9} \d\d?, \d{4}": ("%B %d, %Y",),
}

RowLocator = Callable[[int], SourceLocation]


@dataclass(frozen=True)
class _ParsedNumbers:
    """A text column parsed with each decimal mark that is valid for all its values."""

    by_mark: dict[str, pl.Series]
    missing_markers: set[str]


def infer_columns(
    columns: Sequence[pl.Series],
    nominal: Collection[str],
    decimal: str | None,
    separator: str,
    get_location: RowLocator,
) -> tuple[Column, ...]:
    """Convert Series of floats, or of stripped text with null for `ALWAYS_MISSING`, to typed columns."""
    numeric_columns = {
        text.name: parsed
        for text in columns
        if text.dtype == pl.String
        and text.name not in nominal
        and (parsed := _infer_numbers(text, decimal, get_location))
    }
    marks = {
        mark for parsed in numeric_columns.values() if len(parsed.by_mark) == 1 for mark in parsed.by_mark
    }
    if any(len(parsed.by_mark) > 1 for parsed in numeric_columns.values()) and any(
        series.dtype == pl.Float64 and (series != series.round()).any() for series in columns
    ):
        marks.add(".")
    used_markers = {marker for parsed in numeric_columns.values() for marker in parsed.missing_markers}
    missing_markers = [marker for marker in used_markers if marker.lower() in _MISSING_MARKERS]
    result = []
    for series in columns:
        if series.name in numeric_columns:
            _reject_mixed_units(series, get_location)
            series = _select_decimal_mark(
                series, numeric_columns[series.name], marks, separator, get_location
            )
        elif series.dtype == pl.String:
            series = series.set(series.is_in(missing_markers), None) if missing_markers else series
            is_nominal = series.name in nominal
            series = series if is_nominal else _parse_dates(series, get_location)
            if series.dtype == pl.String:
                series = _null_missing_labels(series, is_nominal, get_location)
                series = series if is_nominal else _normalize_booleans(series)
        result.append(to_column(series))
    return tuple(result)


def _null_missing_labels(text: pl.Series, is_nominal: bool, get_location: RowLocator) -> pl.Series:
    """Set NA and the like to null. In a column named in `nominal` they are labels, except among numbers."""
    is_marker = text.is_in([*_MISSING_AMONG_LABELS, *_MISSING_OR_LABEL]).fill_null(False)
    if not is_marker.any():
        return text
    labels = text.filter(~is_marker).drop_nulls().unique()
    if is_nominal:
        are_numbers = len(labels) and not labels.cast(pl.Float64, strict=False).null_count()
        return text.set(is_marker, None) if are_numbers else text
    # NA is also the code of Namibia and North America.
    are_codes = labels.str.contains("^[A-Z]{2}$").any() and labels.str.contains("^[A-Z]{2,5}$").all()
    ambiguous_rows = text.is_in([*_MISSING_OR_LABEL, *(["NA"] if are_codes else [])]).arg_true()
    if len(ambiguous_rows):
        raise DatagenError(
            f"'{text[ambiguous_rows[0]]}' in column '{text.name}' may be a label or a missing value; "
            "name the column in --nominal if it is a label, or else leave such cells empty",
            get_location(ambiguous_rows[0]),
        )
    return text.set(is_marker, None)


def _reject_mixed_units(text: pl.Series, get_location: RowLocator) -> None:
    """Refuse percentages beside plain numbers, and amounts in two currencies. Zero has any unit."""
    if not text.str.contains(r"[%\p{Sc}]").any():
        return
    units = text.str.extract(r"([%\p{Sc}])")
    if (units == "%").any():
        units = units.fill_null("")
    units = units.set(~text.str.contains("[1-9]").fill_null(False), None)
    if units.drop_nulls().n_unique() > 1:
        first_row = units.is_not_null().arg_true()[0]
        row = (units != units[first_row]).arg_true()[0]
        raise DatagenError(
            f"column '{text.name}' has '{truncate_text(text[row])}' in this row but "
            f"'{truncate_text(text[first_row])}' above; write all its values in one unit, "
            "or name the column in --nominal",
            get_location(row),
        )


def _infer_numbers(text: pl.Series, decimal: str | None, get_location: RowLocator) -> _ParsedNumbers | None:
    """Parse `text` as numbers. Return None if it holds labels, and raise if a few cells are malformed."""
    head = text.drop_nulls().head(1000)
    present_head = head.filter(~_is_missing_marker(head))
    if len(present_head) and present_head.str.contains(r"^[^\pL]*\d").sum() < len(present_head) / 10:
        return None
    is_missing = _is_missing_marker(text)
    present = text.set(is_missing, None) if is_missing.any() else text
    count = present.count()
    if not count and is_missing.any():
        return None
    marks = decimal or ".,"
    candidates = {
        mark: _parse_numbers(present, mark)
        for mark in marks
        if not _parse_numbers(present_head, mark).null_count()
    }
    valid = {mark: values for mark, values in candidates.items() if values.count() == count}
    if valid:
        values = next(iter(valid.values()))
        # Leading zeros, and digits past a float's precision, can be all that distinguishes two codes.
        are_codes = present.str.contains(r"^(0\d+|\d{16,})$").any() and values.n_unique() < present.n_unique()
        return None if are_codes else _ParsedNumbers(valid, set(text.filter(is_missing).unique()))
    parsed = {mark: _parse_numbers(present, mark) for mark in marks}
    best = max(parsed.values(), key=pl.Series.count)
    number_count = pl.select(pl.coalesce(parsed.values())).to_series().count()
    is_varied, word_count = best.n_unique() > 12, present.filter(best.is_null()).drop_nulls().n_unique()
    # Among labels such as 2, 3, 4 and "more", the numbers are few integers and each word recurs.
    word_counts = present.filter(best.is_null()).drop_nulls().unique_counts()
    may_be_labels = not is_varied and (best == best.round()).all() and (word_counts > _MAX_TYPO_COUNT).any()
    min_share = 0.99 if may_be_labels else 0.1 if is_varied and word_count <= 3 else _MIN_NUMERIC_SHARE
    if number_count >= min_share * count or number_count == count - 1 >= 3:
        row = (best.is_null() & present.is_not_null()).arg_true()[0]
        raise DatagenError(
            f"column '{text.name}' holds numbers, but this row has '{truncate_text(text[row])}'; correct it, "
            "leave it empty if it is missing, or name the column in --nominal",
            get_location(row),
        )
    return None


def _is_missing_marker(text: pl.Series) -> pl.Series:
    return text.str.contains(f"(?i)^({'|'.join(map(pl.escape_regex, MISSING_AMONG_NUMBERS))})$")


def _parse_numbers(text: pl.Series, mark: str) -> pl.Series:
    """Parse numbers in spreadsheet formats with the decimal mark `mark`. Other text becomes null."""
    normalized = text if mark == "." else text.str.replace_many([",", "."], [".", ","])
    values = normalized.cast(pl.Float64, strict=False)
    if values.null_count() == text.null_count():
        return values
    cell = pl.first().str.replace("\N{MINUS SIGN}", "-").str.replace(r"\s*\p{Sc}\s*", "")
    cell = cell.str.replace(r"^\((.*)\)$", "-$1").str.replace(r"^(.*\d)-$", "-$1")
    cell = cell.str.replace(r"\s*%$", "e-2")
    is_grouped = cell.str.contains(rf"^[+-]?[1-9]\d{{0,2}}((,|{_GROUPING_MARK})\d{{3}})+(\.\d*)?(e-2)?$")
    cell = pl.when(is_grouped).then(cell.str.replace_all(f",|{_GROUPING_MARK}", "")).otherwise(cell)
    return normalized.to_frame().select(cell.cast(pl.Float64, strict=False)).to_series()


def _select_decimal_mark(
    text: pl.Series, parsed: _ParsedNumbers, marks: set[str], separator: str, get_location: RowLocator
) -> pl.Series:
    """Return the values parsed with the decimal mark that this column, or else the others, imply."""
    first, *others = parsed.by_mark.values()
    if not others or first.equals(others[0]):
        return first
    if len(marks) == 1:
        return parsed.by_mark[next(iter(marks))]
    if not marks and not text.str.contains(r"[,\p{Sc}]").any():
        # Semicolons imply a locale with decimal commas, and 980 beside 1.250 suggests grouping.
        has_fixed_precision = text.filter(first.is_not_null()).str.contains(".", literal=True).all()
        if separator == "," or (separator != ";" and has_fixed_precision):
            return first
    row = (first != others[0]).arg_true()[0]
    raise DatagenError(
        f"'{text[row]}' in column '{text.name}' may be {first[row]:g} or {others[0][row]:g}; "
        "give the decimal mark with --decimal . or --decimal ,",
        get_location(row),
    )


def _normalize_booleans(text: pl.Series) -> pl.Series:
    """Lower-case a boolean column of mixed case. Spreadsheets rewrite true as TRUE in edited cells."""
    if not text.drop_nulls().head(1).str.to_lowercase().is_in(["true", "false"]).any():
        return text
    lower = text.str.to_lowercase()
    return lower if lower.is_in(["true", "false"]).all() and lower.n_unique() < text.n_unique() else text


def _parse_dates(text: pl.Series, get_location: RowLocator) -> pl.Series:
    """Return the column as datetimes if it consists of dates in one format, and unchanged if of labels."""
    head = text.drop_nulls().head(1000)
    if not head.str.contains("|".join(_DATE_FORMATS)).any():
        return text
    present = text.set(_is_missing_marker(text).fill_null(False), None)
    candidates = {
        date_format: _parse_with_format(
            present.set(~present.str.contains(pattern).fill_null(False), None), samples, date_format
        )
        for pattern, date_formats in _DATE_FORMATS.items()
        if len(samples := head.filter(head.str.contains(pattern)))
        for date_format in date_formats
    }
    date_format, best = max(candidates.items(), key=lambda candidate: candidate[1].count())
    is_invalid = best.is_null() & present.is_not_null()
    date_count = pl.select(pl.coalesce(candidates.values())).to_series().count()
    has_few_words = present.filter(is_invalid).n_unique() <= 3 < best.drop_nulls().n_unique()
    if date_count < present.count() / 2 and not has_few_words:
        return text

    def create_error(mask: pl.Series, cause: str) -> DatagenError:
        row = mask.arg_true()[0]
        return DatagenError(
            f"the date '{truncate_text(text[row])}' in column '{text.name}' {cause}; "
            "write dates as 2024-01-31 and leave missing ones empty, or name the column in --nominal",
            get_location(row),
        )

    if is_invalid.any():
        raise create_error(is_invalid, f"is not a valid date like '{text[best.is_not_null().arg_true()[0]]}'")
    if "%y" in date_format:
        raise create_error(best.is_not_null(), "has a two-digit year, so its century is unknown")
    for other in candidates.values():
        if other.count() == best.count() and not other.equals(best):
            raise create_error(other.ne_missing(best), "may have the day or the month first")
    return best


def _parse_with_format(text: pl.Series, samples: pl.Series, date_format: str) -> pl.Series:
    """Parse `text` with `day_format` and each time format that occurs in `samples`; null where none fits."""
    result = pl.Series(text.name, [], pl.Datetime("ms")).extend_constant(None, len(text))
    for time_format in _TIME_FORMATS + _ZONED_TIME_FORMATS:
        pattern = date_format + time_format
        if samples.str.to_datetime(pattern, time_unit="ms", strict=False).count():
            parsed = text.str.to_datetime(pattern, time_unit="ms", strict=False)
            result = result.fill_null(parsed.dt.replace_time_zone(None))
            if result.count() == text.count():
                break
    return result
