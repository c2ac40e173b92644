"""Errors that name a row, and warnings that point at the caller's line."""

import warnings
from pathlib import Path

import numpy as np

from projpursuit._typing import BoolArray

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


class RowError(ValueError):
    """An invalid value in one row. `with_row` renumbers it where the rows are part of a table."""

    def __init__(self, problem: str, row: int, advice: str = "") -> None:
        super().__init__(problem, row, advice)
        self.problem, self.row, self.advice = problem, row, advice

    def __str__(self) -> str:
        return f"{self.problem} in row {self.row}, counting from 0{self.advice}"

    def with_row(self, row: int) -> "RowError":
        """Return the same error for another row index."""
        return RowError(self.problem, row, self.advice)


def create_value_error(description: str, row: int, value: float = np.nan) -> RowError:
    """Return the error for a missing or infinite value of the input that `description` names."""
    problem = "infinity" if np.isinf(value) else "a missing value (NaN, null or masked)"
    return RowError(f"{description} has {problem}", row, "; drop or fill such rows")


def find_first_row(flags: BoolArray | None, keep: BoolArray | None = None) -> int | None:
    """Return the index of the first row that is both flagged and kept."""
    if flags is None:
        return None
    rows = np.flatnonzero(flags if keep is None else flags & keep)
    return int(rows[0]) if rows.size else None


def check_row_count(name: str, row_count: int, expected: int, reference: str | None = None) -> None:
    """Raise `ValueError` unless the input `name` has as many rows as the input `reference`."""
    if row_count != expected:
        other = f"{reference} has" if reference else "expected"
        raise ValueError(f"{name} has {row_count} rows; {other} {expected}")


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning from the first stack frame outside this package."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE_DIRECTORY,))
