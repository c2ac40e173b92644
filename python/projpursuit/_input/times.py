"""Times, whether numbers, dates or durations, and the series measured at them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from projpursuit._input.columns import Column, check_time_zone, convert_time_objects
from projpursuit._input.errors import check_row_count, find_first_row
from projpursuit._input.lazy import collect_together
from projpursuit._input.libraries import is_instance
from projpursuit._input.table import read_numbers
from projpursuit._input.vectors import read_column, read_labels, read_vector
from projpursuit._options import check_number
from projpursuit._typing import BoolArray, FloatArray

if TYPE_CHECKING:
    import polars as pl

type Duration = float | timedelta | np.timedelta64
type Origin = int | np.datetime64 | np.timedelta64

DAY = np.timedelta64(1, "D")
# Integer times beyond this, such as nanoseconds since 1970, lose digits as floats.
LARGE_INTEGER = 2**40
MAX_BANDS = 100


@dataclass(frozen=True)
class TimeEncoding:
    """How times become floats: less `origin`, and in days unless they are plain numbers."""

    origin: Origin = 0
    rounding: float = 0.0
    """The spacing of the times' floating-point type, if that is coarser than float64."""
    input_unit: str | None = None
    """The physical unit of numbers, or the time zone of dates."""

    @property
    def unit(self) -> Literal["days"] | None:
        """The unit of times and periods, where it is known."""
        return None if isinstance(self.origin, int) else "days"

    def read_times(self, data: object, name: str = "time") -> FloatArray:
        """Read further times of the same kind. Missing ones become NaN."""
        return self.encode_column(read_time_column(data, name), name)

    def read_duration(
        self, name: str, value: Duration | None, *, times_name: str = "the times"
    ) -> float | None:
        """Read a positive length of time. Errors refer to the encoded values as `times_name`."""
        if value is None:
            return None
        if is_instance(value, "astropy.units.Quantity", "astropy.time.TimeDelta"):
            if (unit := "day" if self.unit else self.input_unit) is None:
                raise TypeError(f"{times_name} have no unit, so {name} must be a plain number")
            return check_number(name, float(value.to_value(unit)), 0, exclusive=True)  # type: ignore[union-attr]
        if not isinstance(value, timedelta | np.timedelta64):
            if self.unit is not None:
                raise TypeError(
                    f"{times_name} are dates or durations, so {name} must be a timedelta; "
                    f"got {value!r}"
                )
            return check_number(name, value, 0, exclusive=True)
        if self.unit is None:
            raise TypeError(
                f"{times_name} are plain numbers, so {name} must be a number in their unit"
            )
        days = value / timedelta(days=1) if isinstance(value, timedelta) else value / DAY
        return check_number(f"{name}, in days,", days, 0, exclusive=True)

    def describe_coarseness(self, period: float, *, is_explicit: bool) -> str | None:
        """Explain why the times cannot resolve `period`. A default period has a wider tolerance."""
        if (20 if is_explicit else 4) * self.rounding <= period:
            return None
        return (
            f"the times are float32 or coarser and are rounded to {self.rounding:.3g}, too coarse "
            f"for a period of {period:.3g}; read them from their source as float64, or raise "
            "min_period"
        )

    def check_resolution(self, period: float, *, is_explicit: bool) -> None:
        """Refuse times that are too coarse for `period`."""
        if reason := self.describe_coarseness(period, is_explicit=is_explicit):
            raise ValueError(reason)

    def encode_column(self, column: Column, name: str) -> FloatArray:
        """Return the times as floats, with NaN where missing."""
        if column.kind == "number":
            column = column.convert_unit(self.input_unit)
        values = column.values
        if not isinstance(self.origin, int):
            if values.dtype.kind != self.origin.dtype.kind:
                if column.find_missing().all():
                    return np.full(len(column), np.nan)
                kind = "dates" if isinstance(self.origin, np.datetime64) else "durations"
                raise TypeError(f"{name} must hold {kind}, as the fitted times did")
            check_time_zone(column, self.input_unit, name)
            days: FloatArray = (values - self.origin) / DAY
            return days if column.missing is None else np.where(column.missing, np.nan, days)
        if self.origin and values.dtype.kind in "iu":
            shifted = values.astype(np.int64) - np.int64(self.origin)
            return Column(shifted, "number", column.dtype, column.missing).to_floats()
        hint = "; parse text as dates first" if column.kind == "text" else ""
        floats = read_numbers(column, name, None, hint=hint, allow_missing=True)
        return floats - self.origin if self.origin else floats

    def decode_times(self, encoded: FloatArray) -> NDArray[Any]:
        """Invert `encode_column` for finite values. Zoned dates are returned in UTC."""
        if isinstance(self.origin, int):
            return encoded + self.origin
        unit = np.datetime_data(self.origin.dtype)[0]
        if unit != "ns" and (unit != "D" or (encoded % 1).any()):
            unit = "us"
        tick = np.timedelta64(1, unit)  # type: ignore[call-overload]
        times: NDArray[Any] = self.origin + np.rint(encoded * (DAY / tick)).astype(np.int64) * tick
        return times


def create_time_series(times: NDArray[Any], zone: str | None) -> "pl.Series":
    """Convert numpy dates or durations to Polars. With a `zone`, the dates are in UTC."""
    import polars as pl

    if times.dtype.name != "datetime64[D]" and np.datetime_data(times.dtype)[0] not in ("ms", "ns"):
        times = times.astype(f"{times.dtype.kind}8[us]")
    series = pl.Series(times)
    if zone is not None:
        series = series.dt.replace_time_zone("UTC")
        with suppress(pl.exceptions.PolarsError):  # A zone without an IANA name stays UTC.
            series = series.dt.convert_time_zone(zone)
    return series


@dataclass(frozen=True)
class Series:
    """The complete rows of a series, as Rust borrows them."""

    time: FloatArray
    value: FloatArray
    error: FloatArray | None
    band: NDArray[np.uintp] | None
    labels: tuple[object, ...]
    """The bands' labels, in the order of their codes; empty without bands."""
    time_encoding: TimeEncoding
    n_missing: int


def read_series(time: object, value: object, error: object = None, band: object = None) -> Series:
    """Read a series, leaving out the rows in which anything is missing."""
    time, value, error, band = collect_together(
        time=time, value=value, error=error, band=band
    ).values()
    column = read_time_column(time, "time")
    time_encoding = fit_time_encoding(column)
    times = time_encoding.encode_column(column, "time")
    value_column = read_column(value, "value")
    check_row_count("value", len(value_column), len(times), "time")
    values = read_vector(value_column, "value", allow_missing=True)
    keep = ~(np.isnan(times) | np.isnan(values))
    errors = None
    if error is not None:
        error_column = _read_error_column(error, len(times), value_column.unit)
        errors = read_vector(error_column, "error", allow_missing=True)
        keep &= ~np.isnan(errors)
    if band is not None:
        band = read_column(band, "band", len(times))
        keep &= ~band.find_missing()
    if not keep.any():
        raise ValueError("no rows are left: each has a missing time, value, error or band")
    if errors is not None and (row := find_first_row(errors <= 0, keep)) is not None:
        raise ValueError(
            f"error must be positive; it is {errors[row]:g} in row {row}, counting from 0"
        )
    labels, codes = (None, None) if band is None else _read_bands(band, keep)
    # Indexing copies, so a result that keeps the series does not follow the caller's arrays.
    return Series(
        times[keep],
        values[keep],
        None if errors is None else errors[keep],
        codes,
        labels or (),
        time_encoding,
        len(keep) - int(np.count_nonzero(keep)),
    )


def read_concatenated_series(
    lengths: NDArray[np.uintp],
    time: object,
    value: object,
    error: object = None,
    band: object = None,
) -> tuple[Series, FloatArray]:
    """Read series of the given `lengths`, one after another, and the rounding of each one's times.

    Every row is kept. Missing values become NaN, and invalid ones are left for their own series to
    report. Each series has the origin that it would have alone.
    """

    def read_unchecked(column: Column, name: str) -> FloatArray:
        return column.to_floats() if column.kind == "number" else read_numbers(column, name, None)

    column = read_time_column(time, "time")
    time_encoding = fit_time_encoding(column)
    times, roundings = _encode_each_series(column, time_encoding, lengths)
    if time_encoding.rounding:  # An argument is refused only if no series can resolve it.
        time_encoding = replace(time_encoding, rounding=float(roundings.min()))
    value_column = read_column(value, "value")
    values, errors = read_unchecked(value_column, "value"), None
    if error is not None:
        errors = read_unchecked(_read_error_column(error, len(times), value_column.unit), "error")
    if band is None:
        return Series(times, values, errors, None, (), time_encoding, 0), roundings
    band = read_column(band, "band")
    known, codes = ~band.find_missing(), np.zeros(len(times), np.uintp)
    codes[known] = read_labels(band, "band", keep=known)[1]
    values = np.where(known, values, np.nan)
    return Series(times, values, errors, codes, (), time_encoding, 0), roundings


def _encode_each_series(
    column: Column, time_encoding: TimeEncoding, lengths: NDArray[np.uintp]
) -> tuple[FloatArray, FloatArray]:
    """Return the times as `fit_time_encoding` encodes each series, and each series' rounding."""
    values, missing, roundings = column.values, column.find_missing(), np.zeros(len(lengths))
    sizes = lengths[lengths > 0].astype(np.intp)
    starts = np.cumsum(sizes) - sizes
    if values.dtype.kind == "f":
        if time_encoding.rounding:
            magnitudes = np.where(np.isfinite(values) & ~missing, np.abs(values), 0)
            roundings[lengths > 0] = np.spacing(np.maximum.reduceat(magnitudes, starts))
        return column.to_floats(), roundings
    if values.dtype.kind not in "Mmiu" or missing.all():
        return time_encoding.encode_column(column, "time"), roundings
    present = np.where(missing, values[~missing].max(), values)
    origins = np.minimum.reduceat(present, starts)
    if values.dtype.kind in "iu":
        origins[np.abs(origins.astype(np.float64)) <= LARGE_INTEGER] = 0
    elapsed = present - np.repeat(origins, sizes)
    return np.where(missing, np.nan, elapsed / DAY if time_encoding.unit else elapsed), roundings


def _read_bands(band: object, keep: BoolArray) -> tuple[tuple[object, ...], NDArray[np.uintp]]:
    labels, codes = read_labels(band, "band", keep=keep)
    if len(labels) > MAX_BANDS:
        raise ValueError(f"band has {len(labels):,} distinct labels; the limit is {MAX_BANDS}")
    return tuple(labels.tolist()), codes.astype(np.uintp)


def _read_error_column(error: object, length: int, unit: str | None) -> Column:
    if isinstance(error, int | float | np.number):
        error = np.full(length, check_number("error", error, 0, exclusive=True))
    elif isinstance(error, np.ndarray) and error.ndim == 0:
        error = np.broadcast_to(error, length, subok=True)
    return read_column(error, "error", length).convert_unit(unit)


def read_time_column(data: object, name: str) -> Column:
    """Read numbers, dates or durations from any container."""
    return convert_time_objects(read_column(data, name))


def fit_time_encoding(column: Column) -> TimeEncoding:
    """Return the encoding that keeps every digit of these times."""
    kind, size = column.values.dtype.kind, column.values.dtype.itemsize
    if kind not in "Mmiuf" or (kind == "f" and size >= 8):
        return TimeEncoding(input_unit=column.unit)
    present = column.values[~column.find_missing()]
    if len(present) == 0:
        return TimeEncoding(np.zeros(1, column.values.dtype)[0] if kind in "Mm" else 0)
    if kind == "f":
        largest = np.abs(present).max(where=np.isfinite(present), initial=0)
        return TimeEncoding(rounding=float(np.spacing(largest)), input_unit=column.unit)
    if kind in "Mm":
        return TimeEncoding(present.min(), input_unit=column.unit)
    first = int(present.min())
    return TimeEncoding(first if abs(first) > LARGE_INTEGER else 0, input_unit=column.unit)
