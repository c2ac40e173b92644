"""The result of a smoother."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING, overload

import numpy as np

from projpursuit import _plotting
from projpursuit._core.smooth import evaluate_polyline, evaluate_spline
from projpursuit._display import Displayable
from projpursuit._input import read_vector
from projpursuit._input.libraries import is_instance
from projpursuit._input.times import DAY, Origin, TimeEncoding, create_time_series
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, LabelsLike

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

    from projpursuit._core.smooth import _TailPoints

type Scalar = float | date | timedelta | np.datetime64 | np.timedelta64

_read_numbers = partial(read_vector, allow_missing=True)


def apply_elementwise(
    function: Callable[[FloatArray], FloatArray],
    x: object,
    name: str,
    read_values: Callable[[object, str], FloatArray] = _read_numbers,
) -> float | FloatArray:
    """Apply a function of vectors to a scalar, a column or an array; missing values give NaN."""
    if np.isscalar(x) or isinstance(x, date | timedelta) or is_instance(x, "pandas.Period"):
        return float(function(read_values([x], name))[0])
    if isinstance(x, np.ndarray):
        if x.size == 0:
            return np.empty(x.shape)
        return function(read_values(x.reshape(-1), name)).reshape(x.shape)
    return function(read_values(x, name))


@dataclass(frozen=True, eq=False)
class Curve(Displayable):
    """A fitted curve of y against x. Call it to evaluate it at new x, of the kind fitted.

    Beyond the data it is extrapolated linearly, or repeats if it has a period.

    Attributes
    ----------
    smoother : str
        The name of the function that fitted it.
    fitted : ndarray
        The fitted value of each row, in input order. For a row that was left out it is the curve
        at its x, or NaN if x is missing.
    x, y : ndarray
        The distinct x in ascending order (modulo the period), and the curve there. Dates and
        durations are in days from `origin`.
    period : float or None
        The period, if one was given; in days for dates and durations.
    df : float or None
        A spline's degrees of freedom, the trace of its smoother matrix.
    n_missing : int
        The number of rows left out for a missing x or y.

    Examples
    --------
    >>> import projpursuit as pp
    >>> curve = pp.smooth.spline([0, 1, 2, 3], [1, 3, 5, 7])
    >>> curve([0.5, 10]).round(3)
    array([ 2., 21.])
    """

    smoother: str
    fitted: FloatArray = field(repr=False)
    x: FloatArray = field(repr=False)
    y: FloatArray = field(repr=False)
    period: float | None
    df: float | None
    n_missing: int
    _encoding: TimeEncoding = field(repr=False)
    _spline: "tuple[float, float, FloatArray, _TailPoints, FloatArray | None] | None" = field(
        repr=False
    )
    _plot_points: tuple[FloatArray, FloatArray] = field(repr=False)
    _column_names: tuple[str, str] = field(repr=False)

    @property
    def origin(self) -> Origin:
        """The input value at which `x` is zero: 0, or the earliest of dates or durations."""
        return self._encoding.origin

    @overload
    def __call__(self, x: Scalar) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, x: LabelsLike) -> FloatArray: ...
    def __call__(self, x: Scalar | LabelsLike) -> float | FloatArray:
        """Return the curve at `x`."""
        return apply_elementwise(self._evaluate_encoded, x, "x", self._encoding.read_times)

    def expr(self, x: "str | pl.Expr") -> "pl.Expr":
        """Return a Polars expression of the curve at `x`, named `smooth`."""
        from projpursuit._rowwise import create_rowwise_expression

        return create_rowwise_expression(lambda frame: self(frame.to_series()), [x]).alias("smooth")

    def _evaluate_encoded(self, queries: FloatArray, n_threads: int | None = None) -> FloatArray:
        with Run(n_threads) as run:
            if self._spline is None:
                values = evaluate_polyline(self.x, self.y, self.period, queries, run)
            else:
                low, high, coefficients, tails, quantiles = self._spline
                values = queries
                if quantiles is not None:
                    ranks = np.arange(len(quantiles), dtype=np.float64)
                    values = evaluate_polyline(quantiles, ranks, None, queries, run)
                values = evaluate_spline(low, high, coefficients, self.period, values, run, tails)
        values[np.isnan(queries)] = np.nan
        return values

    def summary(self) -> "pl.DataFrame":
        """Return the curve at each distinct x, with the names and the kind of x of the input."""
        import polars as pl

        x = self._encoding.decode_times(self.x)
        is_numeric = self._encoding.unit is None
        x_column = x if is_numeric else create_time_series(x, self._encoding.input_unit)
        return pl.DataFrame(dict(zip(self._column_names, (x_column, self.y), strict=True)))

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve over the points, with x modulo the period if there is one."""
        ax = _plotting.get_axes(ax)
        x, y = self._plot_points
        limits = (self.x[0], self.x[-1]) if self.period is None else (0.0, self.period)
        grid = np.linspace(limits[0], limits[1], 1000)
        values, unit = self._evaluate_encoded(grid), self._encoding.unit
        if self.period is not None:
            x, suffix = x % self.period, f" modulo {self.period:g} {unit or ''}".rstrip()
        elif isinstance(self.origin, np.datetime64):
            x, grid = self._encoding.decode_times(x), self._encoding.decode_times(grid)
            suffix = "" if self._encoding.input_unit is None else " (UTC)"
        elif isinstance(self.origin, np.timedelta64):
            x, grid, suffix = x + self.origin / DAY, grid + self.origin / DAY, f" ({unit})"
        else:
            suffix = ""
        _plotting.draw_curve_over_points(ax, (x, y), (grid, values))
        ax.set_xlabel(_plotting.escape_text(self._column_names[0]) + suffix)
        ax.set_ylabel(_plotting.escape_text(self._column_names[1]))
        return ax
