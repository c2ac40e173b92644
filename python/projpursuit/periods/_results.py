"""The results of `periodogram` and `find_periods`."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from projpursuit._core import periods as core
from projpursuit._display import Displayable
from projpursuit._input import read_labels
from projpursuit._input.lazy import collect_together
from projpursuit._input.times import Origin, Series
from projpursuit._options import check_choice, check_integer
from projpursuit._plotting import sample_plot_rows
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, LabelsLike, Progress
from projpursuit.periods import _plots
from projpursuit.periods._curves import BandCodes, Shape, Trend, encode_bands
from projpursuit.periods._options import Method

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

type Noise = Literal["correlated", "white"]


@dataclass(frozen=True, eq=False)
class Periodogram(Displayable):
    """The result of :func:`periodogram`.

    Attributes
    ----------
    frequencies : ndarray
        Cycles per unit of time; per day if the times were dates.
    power : ndarray
        The fraction of the weighted variance that folding at each frequency explains, from 0 to 1.
    method : str
        The model that was fitted to the folded series.
    unit : "days" or None
        The unit of time, where it is known.
    n_missing : int
        The number of rows excluded for a missing value.
    """

    frequencies: FloatArray
    power: FloatArray
    method: Method
    unit: Literal["days"] | None
    n_missing: int

    def summary(self, n_peaks: int = 10) -> "pl.DataFrame":
        """Return the highest local maxima, with the columns period, frequency and power."""
        import polars as pl

        order = np.argsort(self.frequencies, kind="stable")
        frequencies, power = self.frequencies[order], self.power[order]
        padded = np.pad(power, 1)
        peaks = np.flatnonzero((power > padded[:-2]) & (power >= padded[2:]) & (frequencies > 0))
        peaks = peaks[np.argsort(-power[peaks], kind="stable")[: check_integer("n_peaks", n_peaks)]]
        return pl.DataFrame(
            {
                "period": 1 / frequencies[peaks],
                "frequency": frequencies[peaks],
                "power": power[peaks],
            }
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the power against the period, and return the axes."""
        return _plots.plot_periodogram(self.frequencies, self.power, self.method, self.unit, ax)


@dataclass(frozen=True, eq=False)
class PeriodicComponent:
    """One periodic term.

    Attributes
    ----------
    period : float
        In the unit of the times, or in days.
    period_error : float
        The standard error within this peak; zero for a known period. If more aliases fit than
        `alternatives` can list, it includes their scatter.
    alternatives : tuple of float
        Up to three other periods that the data do not exclude, most likely first: a half, a double,
        an alias or an unrelated peak.
    shape : Shape
        The curve, as a function of ``time / period``.
    variance_explained : float
        Its fraction of the weighted variance about the trend.
    amplitude : float
        Half the distance from the minimum of `shape` to its maximum.
    phase : float
        The phase of that maximum, in cycles from 0 to 1: the curve peaks at ``phase * period``
        after :attr:`Periods.origin`. With bands, both describe the band of largest amplitude.
    """

    period: float
    period_error: float
    alternatives: tuple[float, ...]
    shape: Shape
    variance_explained: float
    amplitude: float
    phase: float
    _is_known: bool = field(repr=False)
    _parameter_count: float = field(repr=False)
    _spectrum: FloatArray = field(repr=False)

    def _evaluate_encoded(self, times: FloatArray, codes: BandCodes) -> FloatArray:
        return self.shape._evaluate_encoded(times / self.period, codes)


@dataclass(frozen=True, eq=False)
class PeriodSignificance(Displayable):
    """The result of :meth:`Periods.significance`.

    Attributes
    ----------
    p_values : ndarray
        For each component, a bound on the probability that noise gives an equally strong one
        anywhere in the range searched, after the stronger components are removed.
    periods : ndarray
        The components' periods.
    noise : str
        The noise model that they were tested against.
    """

    p_values: FloatArray
    periods: FloatArray
    noise: Noise

    def summary(self) -> "pl.DataFrame":
        """Return a row for each component, with its period and p-value."""
        import polars as pl

        return pl.DataFrame({"period": self.periods, "p_value": self.p_values})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each component's p-value and the 1% level, and return the axes."""
        return _plots.plot_p_values(self.periods, self.p_values, self.noise, ax)


@dataclass(frozen=True, eq=False)
class Periods(Displayable):
    """The result of :func:`find_periods`.

    Attributes
    ----------
    components : tuple of PeriodicComponent
        Strongest first. There is none if the series is constant, or has no peak in the range.
    min_period, max_period : float
        The range that was searched.
    converged : bool
        Whether backfitting converged.
    """

    components: tuple[PeriodicComponent, ...]
    min_period: float
    max_period: float
    converged: bool
    _trend: Trend = field(repr=False)
    _series: Series = field(repr=False)

    @property
    def period(self) -> float | None:
        """The period of the strongest component; None if there is no component."""
        return self.components[0].period if self.components else None

    @property
    def mean_level(self) -> float:
        """The level that the components oscillate about: a mean over the baseline and bands."""
        return float(self._trend.coefficients[:, 0].mean())

    @property
    def trend_degree(self) -> int:
        """The degree of the fitted trend; 0 for a constant level."""
        return int(self._trend.coefficients.shape[1]) - 1

    @property
    def unit(self) -> Literal["days"] | None:
        """``"days"`` if the times were dates or durations; otherwise periods are in their unit."""
        return self._series.time_encoding.unit

    @property
    def origin(self) -> Origin:
        """The time of phase zero: 0, or the earliest of dates, durations or large integers."""
        return self._series.time_encoding.origin

    @property
    def bands(self) -> tuple[object, ...]:
        """The bands' labels, sorted; empty if there were none."""
        return self._series.labels

    @property
    def n_missing(self) -> int:
        """The number of rows excluded for a missing value."""
        return self._series.n_missing

    def predict(self, time: LabelsLike, band: object = None) -> FloatArray:
        """Return the trend plus the components at each time; NaN where a time is missing.

        `band` is one label, or one for each time. It is required if several bands were fitted.
        """
        time, band = collect_together(time=time, band=band).values()
        times = self._series.time_encoding.read_times(time)
        codes = encode_bands(band, self.bands, len(times))
        return sum(
            (component._evaluate_encoded(times, codes) for component in self.components),
            self._trend(times, codes),
        )

    def expr(self, time: "str | pl.Expr", band: "str | pl.Expr | None" = None) -> "pl.Expr":
        """Return :meth:`predict` as a Polars expression, named `prediction`.

        A row with a missing time, or with a band that was not fitted, gets a null.
        """
        from projpursuit._rowwise import create_rowwise_expression

        def predict_fitted_bands(frame: "pl.DataFrame") -> FloatArray:
            if band is None or not self.bands:
                return self.predict(*frame)
            labels, codes = read_labels(frame.to_series(1), "band")
            is_fitted = np.array([label in self.bands for label in labels.tolist()])[codes]
            predictions = np.full(frame.height, np.nan)
            if is_fitted.any():
                predictions[is_fitted] = self.predict(*frame.filter(is_fitted))
            return predictions

        columns = [time] if band is None else [time, band]
        expression = create_rowwise_expression(predict_fitted_bands, columns)
        return expression.fill_nan(None).alias("prediction")

    def significance(
        self,
        *,
        noise: Noise = "correlated",
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> PeriodSignificance:
        """Return each component's false-alarm probability, corrected for the whole search.

        A known period is tested at that period alone.

        Parameters
        ----------
        noise : "correlated" or "white"
            ``"correlated"`` is fitted to the series, and covers white, red, smooth and integrated
            noise. ``"white"`` has slightly more power if it is correct.
        n_threads, progress
            As in :func:`find_periods`.

        Examples
        --------
        >>> import numpy as np, projpursuit as pp
        >>> walk = np.random.default_rng(2).normal(size=500).cumsum()
        >>> result = pp.find_periods(np.arange(500), walk)
        >>> [bool(result.significance(noise=n).p_values[0] < 0.01) for n in ("white", "correlated")]
        [True, False]
        """
        correlated = check_choice("noise", noise, Noise) == "correlated"
        series, degree = self._series, self.trend_degree
        residual = series.value - self._trend(series.time, series.band)
        frequency_range = (1 / self.max_period, 1 / self.min_period)
        removed_parameter_count, p_values = 0.0, []
        with Run(n_threads, progress, "significance") as run:
            for component in self.components:
                hypothesis, residual_series = (
                    (1 / component.period, component.shape.n_harmonics),
                    replace(series, value=residual),
                )
                p_values.append(
                    core.test_component(
                        residual_series,
                        hypothesis,
                        (hypothesis[0],) * 2 if component._is_known else frequency_range,
                        (degree, removed_parameter_count),
                        correlated,
                        run,
                    )
                )
                residual = residual - component._evaluate_encoded(series.time, series.band)
                removed_parameter_count += component._parameter_count
        periods = np.array([component.period for component in self.components])
        return PeriodSignificance(np.array(p_values), periods, noise)

    def summary(self) -> "pl.DataFrame":
        """Return a row for each component."""
        import polars as pl

        schema = pl.Schema(
            {
                "period": pl.Float64(),
                "period_error": pl.Float64(),
                "unit": pl.String(),
                "variance_explained": pl.Float64(),
                "n_harmonics": pl.Int64(),
                "alternatives": pl.List(pl.Float64),
                "amplitude": pl.Float64(),
                "phase": pl.Float64(),
            }
        )
        rows = [
            (
                component.period,
                component.period_error,
                self.unit,
                component.variance_explained,
                component.shape.n_harmonics,
                list(component.alternatives),
                component.amplitude,
                component.phase,
            )
            for component in self.components
        ]
        return pl.DataFrame(rows, schema, orient="row")

    def plot(self, *, component: int | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the periodogram with each folded component below it, or one `component` alone.

        `ax` is shrunk to make space for the panels of the components, and is returned.
        """
        if component is not None:
            index = check_integer("component", component, 0, len(self.components) - 1)
            return _plots.plot_component(self._fold_component(self.components[index]), ax)
        spectrum = self.components[0]._spectrum if self.components else np.empty((0, 2))
        folded = list(map(self._fold_component, self.components))
        return _plots.plot_search(spectrum, folded, self.unit, ax)

    def _fold_component(self, component: PeriodicComponent) -> _plots.FoldedComponent:
        """Return the phases and partial residuals of a sample of the rows."""
        series = self._series
        rows = sample_plot_rows(len(series.time))
        times, codes = series.time[rows], None if series.band is None else series.band[rows]
        others = (
            other._evaluate_encoded(times, codes)
            for other in self.components
            if other is not component
        )
        return _plots.FoldedComponent(
            period=component.period,
            period_error=component.period_error,
            alternatives=component.alternatives,
            unit=self.unit,
            phases=times / component.period % 1,
            partial_residuals=series.value[rows] - sum(others, self._trend(times, codes)),
            band_codes=codes,
            band_labels=self.bands,
            curves=[component.shape(_plots.PHASE_GRID, label) for label in self.bands or [None]],
        )
