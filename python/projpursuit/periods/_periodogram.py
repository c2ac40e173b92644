"""The power of a series at each of many frequencies."""

import math

import numpy as np

from projpursuit._core import periods as core
from projpursuit._input import read_vector
from projpursuit._input.errors import find_first_row
from projpursuit._input.times import Duration, Series, read_series
from projpursuit._options import check_choice, check_integer
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, LabelsLike, Progress, VectorLike
from projpursuit.periods._options import Method
from projpursuit.periods._results import Periodogram
from projpursuit.smooth._options import create_smoother

MAX_BINS = 256
MAX_HARMONICS = 32
MAX_GRID_SIZE = 100_000_000


def periodogram(
    time: LabelsLike,
    value: VectorLike,
    error: VectorLike | float | None = None,
    *,
    frequencies: VectorLike | None = None,
    method: Method = "fold",
    bins: int = 10,
    harmonics: int = 1,
    min_period: Duration | None = None,
    max_period: Duration | None = None,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Periodogram:
    """Fold a series at each frequency, smooth it, and measure the variance explained.

    Parameters
    ----------
    time : array-like
        Numbers, dates or durations, in any order and at any spacing.
    value : array-like
        The measurements. Rows with a missing value are excluded.
    error : array-like or float, optional
        Standard errors. Each row has the weight ``1 / error**2``.
    frequencies : array-like, optional
        Cycles per unit of time, or per day for dates. The default is an even grid from
        `max_period` to `min_period`, fine enough for the method.
    method : str
        ``"fold"`` takes the means of equal phase bins, counted from the earliest time.
        ``"sinusoid"`` fits a constant and harmonics by least squares; with one harmonic it is the
        floating-mean Lomb-Scargle periodogram. Any other is the name of a smoother in
        :mod:`projpursuit.smooth`, run in its periodic mode.
    bins : int
        The number of bins for ``"fold"``.
    harmonics : int
        The number of harmonics for ``"sinusoid"``.
    min_period, max_period : float or timedelta, optional
        The bounds of the default grid, with the defaults of :func:`find_periods`.
    n_threads : int, optional
        The default is every core available.
    progress : "auto" or bool
        Whether to show a bar; ``"auto"`` does after 2 s in a terminal or notebook.

    Returns
    -------
    Periodogram

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> time = np.random.default_rng(0).uniform(0, 100, 200)
    >>> result = pp.periodogram(time, time / 2.5 % 1, frequencies=np.linspace(0.05, 2, 1951))
    >>> print(f"{result.frequencies[result.power.argmax()]:.2f}")
    0.40
    """
    check_choice("method", method, Method)
    bins = check_integer("bins", bins, 2, MAX_BINS)
    harmonics = check_integer("harmonics", harmonics, 1, MAX_HARMONICS)
    size = bins if method == "fold" else harmonics
    model = (method, size) if method == "fold" or method == "sinusoid" else create_smoother(method)
    series = read_series(time, value, error)
    if frequencies is None:
        points_per_peak = 5 * harmonics if method == "sinusoid" else max(bins, 10)
        grid = _create_default_grid(series, min_period, max_period, points_per_peak)
    elif min_period is None and max_period is None:
        grid = read_vector(frequencies, "frequencies").copy()
        if (row := find_first_row(grid < 0, None)) is not None:
            raise ValueError(f"frequencies is negative in row {row}, counting from 0")
    else:
        raise ValueError("pass either frequencies, or min_period and max_period, but not both")
    if (max_frequency := float(grid.max())) > 0:
        is_requested = frequencies is not None or min_period is not None
        series.time_encoding.check_resolution(1 / max_frequency, is_explicit=is_requested)
    with Run(n_threads, progress, "periodogram") as run:
        power = core.compute_periodogram(series, grid, model, run)
    return Periodogram(grid, power, method, series.time_encoding.unit, series.n_missing)


def _create_default_grid(
    series: Series, min_period: Duration | None, max_period: Duration | None, points_per_peak: int
) -> FloatArray:
    time_encoding = series.time_encoding
    low, high, baseline = core.compute_search_range(
        series.time,
        time_encoding.read_duration("min_period", min_period),
        time_encoding.read_duration("max_period", max_period),
    )
    grid_size = math.ceil(points_per_peak * baseline * (high - low)) + 1
    if grid_size > MAX_GRID_SIZE:
        raise ValueError(
            f"the grid would have {grid_size:,} frequencies and the limit is {MAX_GRID_SIZE:,}; "
            "check time for outliers, or raise min_period"
        )
    return np.linspace(low, high, grid_size)
