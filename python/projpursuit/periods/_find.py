"""The search for periodic components."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from projpursuit._core import periods as core
from projpursuit._input.errors import warn_caller
from projpursuit._input.times import Duration, read_series
from projpursuit._options import check_number
from projpursuit._runtime import Run
from projpursuit._typing import FrameLike, LabelsLike, Progress, VectorLike
from projpursuit.periods._curves import Shape, Trend
from projpursuit.periods._frames import read_named_columns, select_lazy_columns
from projpursuit.periods._options import (
    NO_PEAK_MESSAGE,
    KnownPeriods,
    SearchOptions,
    validate_options,
)
from projpursuit.periods._results import PeriodicComponent, Periods

if TYPE_CHECKING:
    import polars as pl

    from projpursuit._core.periods import Component

FRAME_EXAMPLE = 'find_periods("time", "mag", "error", data=frame, by="star")'


@overload
def find_periods(
    time: LabelsLike | str,
    value: VectorLike | str,
    error: VectorLike | float | str | None = None,
    band: LabelsLike | str | None = None,
    *,
    data: FrameLike | None = None,
    by: None = None,
    min_period: Duration | None = None,
    max_period: Duration | None = None,
    period: KnownPeriods = None,
    n_components: int | Literal["auto"] = 1,
    trend: int | Literal["auto"] = "auto",
    binary: bool | Literal["auto"] = "auto",
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Periods: ...
@overload
def find_periods(
    time: str,
    value: str,
    error: float | str | None = None,
    band: str | None = None,
    *,
    data: FrameLike,
    by: str | Sequence[str],
    min_period: Duration | None = None,
    max_period: Duration | None = None,
    period: KnownPeriods = None,
    n_components: int | Literal["auto"] = 1,
    trend: int | Literal["auto"] = "auto",
    binary: bool | Literal["auto"] = "auto",
    significance: bool = False,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> "pl.DataFrame": ...
def find_periods(
    time: LabelsLike | str,
    value: VectorLike | str,
    error: VectorLike | float | str | None = None,
    band: LabelsLike | str | None = None,
    *,
    data: FrameLike | None = None,
    by: str | Sequence[str] | None = None,
    min_period: Duration | None = None,
    max_period: Duration | None = None,
    period: KnownPeriods = None,
    n_components: int | Literal["auto"] = 1,
    trend: int | Literal["auto"] = "auto",
    binary: bool | Literal["auto"] = "auto",
    significance: bool = False,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> "Periods | pl.DataFrame":
    """Find the periods of a series, and the periodic shape of each.

    The series is modeled as a sum of periodic curves of any shape, a trend, and noise that may
    be correlated, skewed or have outliers.
    Each period is the fundamental of its family of multiples and aliases.

    Parameters
    ----------
    time : array-like
        Numbers, dates or durations, in any order and at any spacing. With dates or durations,
        periods are in days.
    value : array-like
        Measurements. Rows with a missing value are excluded, and counted in `n_missing`.
    error : array-like or float, optional
        Standard errors. Only their ratios must be correct.
    band : array-like, optional
        A label for each row. Bands share the periods; each has its own level, shape and noise.
    data : Polars, pandas, Arrow, astropy or Dask frame, optional
        With a frame, `time`, `value`, `error` and `band` are column names.
    by : str or list of str, optional
        Columns of `data` that identify each series. The series are searched in parallel.
    min_period : float or timedelta, optional
        The default is two steps of a regular cadence. For uneven times it is the baseline over
        50,000 (over 1,000 times the rows, if they are under 50), or twice the median gap if less.
    max_period : float or timedelta, optional
        The default is the baseline. A fit whose optimum lies beyond either bound is not reported.
    period : float, timedelta or a list of them, optional
        Known periods, which are fitted without a search. They count toward `n_components`, and any
        further components are searched for.
    n_components : int or "auto"
        ``"auto"`` adds components, up to 20, while they are significant at 1% against correlated
        noise, and so may find none.
    trend : int or "auto"
        The degree of a polynomial in time, fitted together with the components. ``True`` is 1.
        ``"auto"`` selects a degree from 0 to 3.
    binary : bool or "auto"
        Whether the series is the light curve of an eclipsing binary star, whose orbit has two
        minima that may be equal. It sets the prior odds of ``2 p`` against ``p``, and the other
        period is among the `alternatives`. ``"auto"`` favors ``2 p`` only for the shape of a
        contact binary, in a series with standard errors and uneven times.
    significance : bool
        With `by`, whether to add the `p_value` of :meth:`Periods.significance`.
    n_threads : int, optional
        The default is every core available.
    progress : "auto" or bool
        Whether to show a bar; ``"auto"`` does after 2 s in a terminal or notebook.

    Returns
    -------
    Periods or polars.DataFrame
        With `by`, a row for each group: its keys, its strongest component as in
        :meth:`Periods.summary`, and all its `components` if several were requested. A group that
        cannot be searched has nulls, and the reason in `failure`.

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> rng = np.random.default_rng(0)
    >>> time = rng.uniform(0, 1000, 80)
    >>> value = time / 0.61 % 1 + rng.normal(0, 0.05, 80)
    >>> result = pp.find_periods(time, value)
    >>> print(f"{result.period:.4f}", result.significance().p_values[0] < 1e-6)
    0.6100 True

    >>> import polars as pl
    >>> frame = pl.DataFrame({"star": ["a"] * 78 + ["b"] * 2, "time": time, "mag": value})
    >>> periods = pp.find_periods("time", "mag", data=frame, by="star")
    >>> periods.select("star", pl.col("period").round(4), "failure").rows()
    [('a', 0.61, None), ('b', None, 'a period needs at least 5 points; there are 2')]
    """
    options = validate_options(
        (min_period, max_period), period, n_components, trend, binary, significance
    )
    arguments = {"time": time, "value": value, "error": error, "band": band}
    columns: dict[str, object] = {
        role: column for role, column in arguments.items() if column is not None
    }
    if significance and by is None:
        raise ValueError(
            "significance=True requires by; for one series, call significance() on the result"
        )
    if data is None:
        if by is not None or isinstance(time, str):
            raise TypeError(f"by and column names require a frame as data: {FRAME_EXAMPLE}")
        return _search_series(columns, options, Run(n_threads, progress, "find_periods"))

    for role, name in columns.items():
        if role == "error" and isinstance(name, int | float | np.number):
            columns[role] = check_number(role, name, 0, exclusive=True)
        elif role == "error" and isinstance(name, np.ndarray) and name.ndim == 0:
            continue  # A scalar with a unit.
        elif not isinstance(name, str):
            raise TypeError(f"with data, {role} must be the name of a column: {FRAME_EXAMPLE}")
    if by is not None:
        from projpursuit.periods._groups import GroupedSearch

        keys = [by] if isinstance(by, str) or not isinstance(by, Sequence) else list(by)
        return GroupedSearch(keys, columns, options, n_threads, progress).search_frame(data)
    columns = read_named_columns(select_lazy_columns(data, columns.values()), columns)
    return _search_series(columns, options, Run(n_threads, progress, "find_periods"))


def _search_series(columns: dict[str, object], options: SearchOptions, run: Run) -> Periods:
    series = read_series(**columns)
    time_encoding, options = series.time_encoding, options.resolve_bounds(series.time_encoding)
    with run:
        result = core.find_periods(series, options, run)
    low, high = result["frequency_range"]
    time_encoding.check_resolution(1 / high, is_explicit=False)
    # With the defaults, only a slow component fails to converge, and its p-value shows the doubt.
    is_default_model = options.component_count == 1 and options.trend_degree is None
    if not (result["converged"] or is_default_model):
        warn_caller(
            "backfitting did not converge, because the components are nearly collinear with each "
            "other or with the trend; reduce n_components or trend"
        )
    if not (result["components"] or result["is_constant"] or options.component_count is None):
        warn_caller(NO_PEAK_MESSAGE)
    return Periods(
        components=tuple(
            _convert_component(component, result["epoch"], series.labels)
            for component in result["components"]
        ),
        min_period=options.min_period or 1 / high,
        max_period=options.max_period or 1 / low,
        converged=result["converged"],
        _trend=Trend(np.array(result["trend"]), result["epoch"], result["baseline"]),
        _series=series,
    )


def _convert_component(
    result: "Component", epoch: float, bands: tuple[object, ...]
) -> PeriodicComponent:
    # Rust measures phases from `epoch`, and a Shape measures them from time zero.
    terms = result["terms"].view(np.complex128)
    phase_shifts = np.arange(terms.shape[1]) * (epoch / result["period"] % 1)
    terms = terms * np.exp(2j * np.pi * phase_shifts)
    return PeriodicComponent(
        period=result["period"],
        period_error=result["period_error"],
        alternatives=tuple(result["alternatives"]),
        shape=Shape(terms.view(np.float64).reshape(len(terms), -1, 2), bands),
        variance_explained=result["variance_explained"],
        amplitude=result["amplitude"],
        phase=result["phase"],
        _is_known=result["is_known"],
        _parameter_count=result["parameter_count"],
        _spectrum=result["spectrum"],
    )
