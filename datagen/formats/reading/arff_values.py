"""Conversion of ARFF tokens to the values of their attribute."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from datagen.errors import DatagenError, format_suggestion, truncate_text
from datagen.formats.reading.arff_header import ArffAttribute, unquote
from datagen.formats.reading.series import to_float_array
from datagen.table import MISSING_CODE, Array, recode

_DATE_FIELDS = {
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "EEEE": "%A", "E": "%a"},
    **dict.fromkeys("zZX", "%z"),
}


class InvalidTokenError(Exception):
    """`token` is invalid for its attribute. The caller adds the line number."""

    def __init__(self, token: str, message: str) -> None:
        super().__init__(message)
        self.token = token


def decode_tokens(attribute: ArffAttribute, codes: Array, distinct_tokens: Sequence[str]) -> Array:
    """Return the values of cells that are given as `codes` into `distinct_tokens`."""
    texts = [None if token == "?" else unquote(token) for token in distinct_tokens]
    label_codes = attribute.codes
    if attribute.kind == "string":
        token_codes = [
            MISSING_CODE if text is None else label_codes.setdefault(text, len(label_codes)) for text in texts
        ]
        return recode(codes, np.array(token_codes, np.int64))
    if attribute.kind == "nominal":
        for token, text in zip(distinct_tokens, texts, strict=True):
            if text is not None and text not in label_codes:
                message = f"'{truncate_text(text)}' is not a declared label of '{attribute.name}'"
                raise InvalidTokenError(token, f"{message}; {format_suggestion(text, label_codes)}")
        return recode(
            codes,
            np.array([MISSING_CODE if label is None else label_codes[label] for label in texts], np.int64),
        )
    if attribute.kind == "date":
        values, expected = _parse_dates(texts, attribute.date_format), f"a date like {attribute.date_format}"
    else:
        values = to_float_array(
            pl.Series(texts, dtype=pl.String).str.strip_chars().cast(pl.Float64, strict=False)
        )
        expected = "a number"
    for index in np.flatnonzero(np.isnan(values)).tolist():
        if (text := texts[index]) is not None and text.lower() != "nan":
            message = f"'{attribute.name}' needs {expected}, not '{truncate_text(text)}'"
            raise InvalidTokenError(distinct_tokens[index], f"{message}; write ? for a missing value")
    return np.append(values, np.nan).take(codes)


def _parse_dates(texts: list[str | None], java_format: str) -> Array:
    """Parse `texts` with a Java date format into milliseconds since 1970; NaN where that fails."""
    import pandas as pd

    def translate_field(match: re.Match[str]) -> str:
        if match[0][0] in "'%":
            return match[0].strip("'").replace("%", "%%") or "'"
        if field := _DATE_FIELDS.get(match[0]) or _DATE_FIELDS.get(match[1]):
            return field
        raise DatagenError(f"the date format {java_format} has the field {match[0]}, which is not supported")

    pattern = re.sub(r"'[^']*'|%|([A-Za-z])\1*", translate_field, java_format)
    date_texts = pd.Series(texts, dtype=object)
    if "%z" in pattern:
        date_texts = date_texts.str.replace(r"(?:UTC|GMT)(?=[+-])", "", regex=True)
        date_texts = date_texts.str.replace("UTC|GMT", "+0000", regex=True)
    try:
        timestamps = pd.to_datetime(date_texts, format=pattern, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise DatagenError(f"the date format {java_format} cannot be used: {error}") from error
    if "%y" in pattern:
        # Java's SimpleDateFormat, which defines ARFF dates, uses the century that starts 80 years ago.
        century_start = pd.Timestamp.now("UTC") - pd.DateOffset(years=80)
        century = pd.DateOffset(years=100)
        timestamps = timestamps.mask(timestamps >= century_start + century, timestamps - century)
    milliseconds = timestamps.dt.tz_localize(None).to_numpy("datetime64[ms]").astype(np.float64)
    return np.where(timestamps.isna(), np.nan, milliseconds)
