"""One typed column, and the conversion of numpy arrays to it."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from projpursuit._input.libraries import is_instance, is_subclass
from projpursuit._typing import BoolArray, CodeArray, FloatArray

type Kind = Literal["number", "text", "datetime", "duration", "mixed", "other"]


@dataclass(frozen=True, eq=False)
class Column:
    """One column in its own dtype.

    Attributes
    ----------
    data
        The values, or indices into `levels`. Zoned datetimes are in UTC.
    dtype
        The name of the type, for messages and summaries.
    missing
        Flags for missing values, other than NaN and NaT.
    unit
        The physical unit of numbers, or the time zone of datetimes.
    """

    data: NDArray[Any]
    kind: Kind
    dtype: str
    missing: BoolArray | None = None
    levels: NDArray[Any] | None = None
    unit: str | None = None

    def __len__(self) -> int:
        return len(self.data)

    @cached_property
    def values(self) -> NDArray[Any]:
        """The value of each row. That of a missing row is arbitrary."""
        if self.levels is None:
            return self.data
        return self.levels[self.data] if len(self.levels) else np.full(len(self), None)

    def find_missing(self) -> BoolArray:
        """Flag every missing row, NaN and NaT included."""
        missing = np.zeros(len(self), bool) if self.missing is None else self.missing
        return missing | np.isnan(self.data) if self.data.dtype.kind in "fmM" else missing

    def select_rows(self, keep: BoolArray | None) -> "Column":
        """Return the rows that `keep` flags, or all."""
        if keep is None:
            return self
        missing = None if self.missing is None else self.missing[keep]
        return replace(self, data=self.data[keep], missing=missing)

    def to_floats(self) -> FloatArray:
        """Return a numeric column as aligned, contiguous float64, with NaN where missing."""
        if self.missing is None:
            return as_float64(self.values)
        result = np.full(len(self), np.nan)
        result[~self.missing] = self.values[~self.missing]
        return result

    def convert_unit(self, unit: str | None) -> "Column":
        """Return a numeric column in `unit`. If either unit is unknown, they are taken as equal."""
        if unit is None or self.unit in (None, unit):
            return self
        from astropy.units import Unit

        return Column(Unit(self.unit).to(unit, self.to_floats()), "number", self.dtype, unit=unit)

    def factorize(self) -> tuple[CodeArray, NDArray[Any]]:
        """Return the index of each row's level, or -1 if missing, and the levels in any order."""
        if self.levels is not None:
            return self.data, self.levels
        present = ~self.find_missing()
        codes = np.full(len(self), -1, np.int32)
        if self.data.dtype.kind != "O":
            levels, codes[present] = np.unique(self.data[present], return_inverse=True)
            return codes, levels
        # Hashing objects is much faster than sorting them, as `np.unique` would.
        items = self.data[present].tolist()
        code_of = {item: code for code, item in enumerate(dict.fromkeys(items))}
        codes[present] = np.fromiter(map(code_of.__getitem__, items), np.int32, len(items))
        return codes, np.fromiter(code_of, object, len(code_of))


def as_float64(array: NDArray[Any]) -> FloatArray:
    """Return an array that Rust can borrow, copying only if necessary."""
    if type(array) is np.ndarray and array.dtype == np.float64 and array.flags.carray:
        return array
    return np.require(array, np.float64, ["C", "A", "E"])


def get_mask(array: NDArray[Any]) -> BoolArray | None:
    """Return the mask of a numpy or astropy masked array, if any value is masked."""
    if isinstance(array, np.ma.MaskedArray) or is_instance(array, "astropy.utils.masked.Masked"):
        mask = np.broadcast_to(np.ma.getmask(array), array.shape)
        return np.array(mask) if mask.any() else None
    return None


def get_unit(array: object) -> str | None:
    """Return the unit of an astropy quantity or column."""
    has_unit = is_instance(array, "astropy.units.Quantity", "astropy.table.column.BaseColumn")
    return str(getattr(array, "unit", None) or "") or None if has_unit else None


def convert_array(array: NDArray[Any]) -> Column:
    """Classify a one-dimensional array."""
    missing, values = get_mask(array), np.asarray(array)
    if values.ndim > 1:
        return Column(values, "other", "list")
    match values.dtype.kind:
        case "O":
            return _convert_objects(values, missing)
        case "U" | "T":
            return Column(values, "text", "String", missing)
        case "S":
            return Column(np.strings.decode(values, errors="replace"), "text", "String", missing)
        case "b" | "i" | "u" | "f":
            return Column(values, "number", values.dtype.name, missing, unit=get_unit(array))
        case "M":
            if np.datetime_data(values.dtype)[0] in "YM":
                values = values.astype("datetime64[D]")
            return Column(values, "datetime", "Datetime", missing)
        case "m":
            return Column(values, "duration", "Duration", missing)
    return Column(values, "other", values.dtype.name, missing)


def _convert_objects(values: NDArray[Any], masked: BoolArray | None) -> Column:
    types = set(map(type, values))
    null_types = {
        kind
        for kind in types
        if kind is type(None)
        or is_subclass(kind, "pandas.api.typing.NAType", "pandas.api.typing.NaTType")
    }
    missing = np.zeros(len(values), bool) if masked is None else masked.copy()
    if null_types:
        missing |= np.fromiter(map(null_types.__contains__, map(type, values)), bool, len(values))
    if not any(issubclass(kind, np.ndarray) for kind in types):
        missing[~missing] = values[~missing] != values[~missing]
    types = set(map(type, values[~missing])) if missing.any() else types
    number_types = {kind for kind in types if issubclass(kind, Real | Decimal | np.bool_)}
    dtype = " and ".join(sorted(kind.__name__ for kind in types))
    kind: Kind = "mixed" if number_types else "other"
    if types == number_types:
        kind, dtype = "number", "object"
    elif all(issubclass(other, str) for other in types - number_types):
        kind, dtype = "text", dtype if number_types else "String"
    return Column(values, kind, dtype, missing if missing.any() else None)


def convert_time_objects(column: Column) -> Column:
    """Convert a column of Python or pandas time objects. Any other is returned as it is."""
    if column.kind != "other" or column.data.dtype.kind != "O" or column.data.ndim > 1:
        return column
    missing = column.find_missing()
    items = column.data[~missing].tolist()
    types = set(map(type, items))
    if all(is_subclass(kind, "pandas.Period") for kind in types):
        items, types = [period.start_time for period in items], {datetime}
    elif types == {time}:
        items, types = (
            [datetime.combine(date.min, t, None) - datetime.min for t in items],
            {timedelta},
        )
    if all(issubclass(kind, timedelta | np.timedelta64) for kind in types):
        spans = np.full(len(column), "NaT", "timedelta64[us]")
        spans[~missing] = items
        return Column(spans, "duration", "Duration")
    if not all(issubclass(kind, date | np.datetime64) for kind in types):
        return column
    zones = {item.tzinfo if isinstance(item, datetime) else None for item in items}
    if None in zones and len(zones) > 1:
        return Column(column.data, "mixed", "zoned and naive datetime", column.missing)
    if None not in zones:
        items = [item.astimezone(UTC).replace(tzinfo=None) for item in items]
    moments = np.full(len(column), "NaT", "datetime64[us]")
    moments[~missing] = items
    zone = None if None in zones else str(zones.pop()) if len(zones) == 1 else "UTC"
    return Column(moments, "datetime", "Datetime", unit=zone)


def check_time_zone(column: Column, fitted_zone: str | None, description: str) -> None:
    """Refuse naive datetimes after a fit on zoned ones, and the reverse."""
    if (column.unit is None) != (fitted_zone is None):
        given = "no time zone" if column.unit is None else f"the time zone {column.unit}"
        fitted = "none" if fitted_zone is None else fitted_zone
        raise ValueError(f"{description} has {given}, but the fitted times had {fitted}")
