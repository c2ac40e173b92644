"""The role of each input column, decided from its type and its values."""

import re
from dataclasses import replace

import numpy as np

from projpursuit._input.columns import Column
from projpursuit._input.errors import RowError
from projpursuit._input.table import read_numbers
from projpursuit._preprocessing.encodings import ColumnEncoding, count_days, select_cycles

MAX_LEVELS = 100_000
MAX_INDICATOR_LEVELS = 16
"""A category with more levels gets a target encoding."""
MAX_NUMERIC_LABELS = 8
"""Text with more distinct numbers than this is likely to be numbers, not labels."""
MIN_IDENTIFIER_ROWS = 20
IDENTIFIER_FRACTION = 0.95
"""Text with this many distinct values for each row identifies its rows."""
INSPECTED_ROWS = 1000
MIN_ROWS_PER_CODE = 30
"""Digit strings with this many rows a level are codes. An encoding loses little even if not."""

_IDENTIFIER_NAME = re.compile(
    r"(?i:|index|idx|row_?(names?|nr|num(ber)?)|unnamed: \d+|(.*[ _.-])?(uu)?id|id[ _.-].*)"
    r"|.*[a-z]I[dD]"
)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FORMATTED_NUMBER = re.compile(
    r"[-+\u2212(]?[$€£¥]?\s?-?(\d{1,3}([,.'\s]\d{3})+|\d+|(?=[.,]\d))([.,]\d*)?([eE][-+]?\d+)?\s?[%$€£]?\)?"
)
_MISSING_MARKERS = {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing"}


def choose_encoding(
    name: str, column: Column, missing_count: int, description: str, *, is_supervised: bool
) -> ColumnEncoding:
    """Return the encoding of a column's training rows, less the values of a category's levels."""
    encoding = ColumnEncoding(
        name=name, dtype=column.dtype, role="number", missing_count=missing_count
    )

    def exclude_column(reason: str) -> ColumnEncoding:
        return replace(encoding, role="excluded", reason=reason)

    if missing_count == len(column):
        return exclude_column("every value is missing")
    if column.kind == "mixed":
        read_numbers(column, description, None)
    if column.kind == "other":
        return exclude_column(f"{column.dtype} values")
    if is_identifier_by_name(name, column, missing_count):
        return exclude_column("identifier")
    if column.kind == "number":
        if not (is_supervised and missing_count) and column.unit is None:
            return encoding
        return replace(
            encoding, unit=column.unit, has_indicator=is_supervised and missing_count > 0
        )
    if column.kind == "text" and column.dtype not in ("Categorical", "Enum"):
        refuse_numeric_text(name, column, description)
    if not is_supervised:
        return exclude_column({"text": "text", "datetime": "dates"}.get(column.kind, "durations"))
    encoding = replace(encoding, has_indicator=missing_count > 0)
    if column.kind == "duration":
        return replace(encoding, role="duration")
    if column.kind == "datetime":
        cycles = select_cycles(count_days(column), column.unit)
        return replace(encoding, role="date", unit=column.unit, cycles=cycles)
    levels = list_levels(column)
    if len(levels) >= max(MIN_IDENTIFIER_ROWS, IDENTIFIER_FRACTION * (len(column) - missing_count)):
        return replace(exclude_column("identifier"), has_indicator=False)
    return replace(encoding, role="category", levels=sort_levels(levels, description))


def list_levels(column: Column) -> set[str]:
    """Return the text of the levels that occur."""
    codes, levels = column.factorize()
    return set(map(str, levels[np.bincount(codes + 1, minlength=len(levels) + 1)[1:] > 0].tolist()))


def sort_levels(levels: set[str], description: str) -> tuple[str, ...]:
    """Return the levels in order, unless they are too many."""
    if len(levels) > MAX_LEVELS:
        raise ValueError(
            f"{description} has {len(levels):,} levels, past the limit of {MAX_LEVELS:,}; drop it"
            " if it identifies rows, or merge its rare levels"
        )
    return tuple(sorted(levels))


def is_identifier_by_name(name: str, column: Column, missing_count: int) -> bool:
    """Return whether a column is named like an identifier, and has distinct integers or texts.

    Values alone do not decide for numbers: a year or an evenly spaced dose looks like a row index.
    """
    if missing_count or len(column) < MIN_IDENTIFIER_ROWS or not _IDENTIFIER_NAME.fullmatch(name):
        return False
    if column.kind == "number":
        values = column.to_floats()
        return bool((values == np.floor(values)).all()) and len(np.unique(values)) == len(column)
    return column.kind == "text" and len(list_levels(column)) == len(column)


def refuse_numeric_text(name: str, column: Column, description: str) -> None:
    """Raise `ValueError` for text that is mostly numbers, which is neither parsed nor encoded.

    Frequently repeated strings of digits, such as postal codes, are accepted.
    """
    codes, levels = column.factorize()
    present = codes[codes >= 0]
    may_be_codes = len(present) >= MIN_ROWS_PER_CODE * len(levels)
    if may_be_codes and all(str(level).isdecimal() for level in levels.tolist()):
        return
    inspected, counts = np.unique(
        present[:: 1 + len(present) // INSPECTED_ROWS], return_counts=True
    )
    texts = [str(level).strip() for level in levels[inspected].tolist()]
    is_number = np.array([_FORMATTED_NUMBER.fullmatch(text) is not None for text in texts])
    if not is_number.any():
        return
    is_marker = np.array([text.casefold() in _MISSING_MARKERS for text in texts])
    fraction = counts[is_number].sum() / counts[~is_marker].sum()
    # A few numbered levels beside a common worded one, as in 0, 1, 2 and "3+", are a category.
    if fraction <= (0.5 if is_number.sum() > MAX_NUMERIC_LABELS else 0.98):
        return
    is_plain = np.array(
        [_PLAIN_NUMBER.fullmatch(str(level)) is not None for level in levels.tolist()]
    )
    offending = (codes >= 0) & ~is_plain[codes]
    row = int(np.argmax(offending if offending.any() else codes >= 0))
    raise RowError(
        f"{description} is text that is mostly numbers, such as {str(levels[codes[row]])!r}",
        row,
        f". If it holds numbers, clean such values and cast it: pl.col({name!r}).cast(pl.Float64),"
        f" or pd.to_numeric(frame[{name!r}]). If it holds categories:"
        f' pl.col({name!r}).cast(pl.Categorical), or frame[{name!r}].astype("category")',
    )
