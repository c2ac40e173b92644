"""How one input column becomes numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from projpursuit._input.columns import Column, check_time_zone, convert_time_objects
from projpursuit._input.table import read_numbers
from projpursuit._typing import CodeArray, FloatArray

type Role = Literal["number", "category", "date", "duration", "excluded"]

CYCLE_DAYS = {"time_of_day": 1.0, "day_of_week": 7.0, "day_of_year": 365.2425}
DAY = np.timedelta64(1, "D")


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnEncoding:
    """The fitted encoding of one input column.

    Attributes
    ----------
    reason
        Why the column is excluded.
    unit
        The physical unit of a number, or the time zone of a date.
    has_indicator
        Whether a 0/1 column marks the missing values of a number.
    cycles
        The keys of `CYCLE_DAYS` for which a date has a sine and a cosine.
    levels
        The text of each level of a category. With `has_indicator`, missing is one more level.
    level_values, value_names
        The target encoding: a row for each level, and the suffix of each column's name. Without it,
        each level has an indicator column.
    unseen_values
        The encoding of a level that the fit did not see: the mean of each column.
    """

    name: str
    dtype: str
    role: Role
    missing_count: int = 0
    reason: str = ""
    unit: str | None = None
    has_indicator: bool = False
    cycles: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    level_values: FloatArray | None = None
    value_names: tuple[str, ...] = ()
    unseen_values: FloatArray | None = None

    @property
    def is_numeric(self) -> bool:
        """Whether its first encoded column is a number to impute, clip or transform."""
        return self.role in ("number", "date", "duration")

    @property
    def level_count(self) -> int:
        """The number of levels, missing included. It is also the code of an unseen level."""
        return len(self.levels) + self.has_indicator

    def list_names(self) -> list[str]:
        """Return the names of the encoded columns."""
        if self.role == "excluded":
            return []
        indicator = [f"{self.name}:missing"] * self.has_indicator
        if self.is_numeric:
            waves = [f"{self.name}:{c}_{wave}" for c in self.cycles for wave in ("sin", "cos")]
            return [self.name, *waves, *indicator]
        if self.level_values is not None:
            return [self.name + suffix for suffix in self.value_names]
        return [f"{self.name}={level}" for level in self.levels] + indicator

    @cached_property
    def lookup_table(self) -> FloatArray:
        """The encoded values of each level of a category, then those of an unseen level."""
        known = np.eye(self.level_count) if self.level_values is None else self.level_values
        return np.vstack([known, np.asarray(self.unseen_values)])

    @cached_property
    def _code_of_level(self) -> dict[str, int]:
        # A column of whole numbers turns from integer to float wherever it has a null.
        spellings = {level.removesuffix(".0"): code for code, level in enumerate(self.levels)}
        spellings |= {
            f"{level}.0": code for code, level in enumerate(self.levels) if level.isdigit()
        }
        return spellings | {level: code for code, level in enumerate(self.levels)}

    def read_codes(self, column: Column, description: str) -> CodeArray:
        """Return the index of each row's level in `lookup_table`."""
        if column.kind in ("mixed", "other"):
            raise TypeError(
                f"{description} holds {column.dtype} values, but was fitted as a category"
            )
        codes, levels = column.factorize()
        unseen = self.level_count
        known = [self._code_of_level.get(str(level), unseen) for level in levels.tolist()]
        return np.array([*known, len(self.levels)], np.int32)[codes]

    def read_numbers(self, column: Column, description: str) -> FloatArray:
        """Return a numeric column in its fitted unit, and times in days, with NaN where missing."""
        if column.kind != "number" or self.role != "number":
            if column.find_missing().all():
                return np.full(len(column), np.nan)
            column = convert_time_objects(column)
        if self.role == "number":
            if column.kind != "number":
                read_numbers(column, description, None)
            return column.convert_unit(self.unit).to_floats()
        if column.kind != ("datetime" if self.role == "date" else "duration"):
            raise TypeError(
                f"{description} holds {column.dtype} values, but was fitted as a {self.role}"
            )
        if self.role == "date":
            check_time_zone(column, self.unit, description)
        return count_days(column)

    def compute_cycles(self, days: FloatArray) -> list[FloatArray]:
        """Return the sine and the cosine of each cycle, which are 0 where the date is missing."""
        if not self.cycles:
            return []
        local_days = to_local_days(days, self.unit)
        lengths = [[CYCLE_DAYS[cycle]] for cycle in self.cycles]
        angles = 2 * np.pi * (local_days / np.array(lengths) % 1)
        waves: FloatArray = np.stack([np.sin(angles), np.cos(angles)], axis=1)
        return list(np.nan_to_num(waves).reshape(-1, len(days)))


def count_days(column: Column) -> FloatArray:
    """Return durations in days, and datetimes in days since 1970."""
    spans = column.data - np.datetime64(0, "D") if column.kind == "datetime" else column.data
    return np.where(column.find_missing(), np.nan, spans / DAY)


def to_local_days(days: FloatArray, zone: str | None) -> FloatArray:
    """Convert days since 1970 from UTC to the wall clock of `zone`, on which habits depend."""
    if zone in (None, "UTC"):
        return days
    try:
        ZoneInfo(str(zone))
    except ZoneInfoNotFoundError, ValueError:
        return days  # A fixed offset, which would only shift the phase of every cycle.
    import polars as pl

    moments = pl.Series(np.rint(np.nan_to_num(days) * 86_400e3)).cast(pl.Int64)
    zoned = moments.cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(str(zone))
    offsets = zoned.dt.replace_time_zone(None).cast(pl.Int64) - moments
    return np.asarray(days + offsets.to_numpy() / 86_400e3)


def select_cycles(days: FloatArray, zone: str | None) -> tuple[str, ...]:
    """Return the cycles that the dates span at least once, and within which they vary."""
    local_days = to_local_days(days[~np.isnan(days)], zone)
    span, cycles = np.ptp(local_days), []
    for cycle, length in CYCLE_DAYS.items():
        phasors = np.exp(2j * np.pi * (local_days[:: 1 + len(local_days) // 4093] / length % 1))
        if span >= length and abs(phasors.mean()) < 0.999:
            cycles.append(cycle)
    return tuple(cycles)
