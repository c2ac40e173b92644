"""The results of a deconvolution and of its significance test."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from projpursuit._core import deconvolution as core
from projpursuit._display import Displayable
from projpursuit._options import check_integer, resolve_seed
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, IntArray, Progress, RandomState, TableLike, VectorLike
from projpursuit.deconvolution._options import SearchSpec
from projpursuit.deconvolution._plots import plot_deconvolution, plot_significance
from projpursuit.deconvolution._signals import SignalFormat, read_signals

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

NOISE_REPLICATES = 4


@dataclass(frozen=True, eq=False)
class DeconvolutionSignificance(Displayable):
    """The result of :meth:`Deconvolution.significance`.

    Attributes
    ----------
    p_value : float
        ``(1 + exceedances) / (1 + n_replicates)``, where an exceedance reaches `index_value`.
    index_value : float
        The index of the output.
    noise_values : ndarray
        The index that the same search reached on each normal series.
    """

    p_value: float
    index_value: float
    noise_values: FloatArray = field(repr=False)

    def summary(self) -> "pl.DataFrame":
        """Return one row: the index, its mean and maximum on noise, and the p-value."""
        import polars as pl

        noise = {"noise_mean": self.noise_values.mean(), "noise_max": self.noise_values.max()}
        return pl.DataFrame({"index_value": self.index_value, **noise, "p_value": self.p_value})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the index beside its values on noise, and return the axes."""
        return plot_significance(self.noise_values, self.index_value, self.p_value, ax)


@dataclass(frozen=True, eq=False)
class Deconvolution(Displayable):
    """The result of :func:`deconvolve`.

    Attributes
    ----------
    output : ndarray
        ``np.convolve(series - center, filter, "valid")`` for each channel, so ``length - 1``
        samples shorter than the series. It has unit variance where it was fitted.
    filter : ndarray
        The taps.
    wavelet : ndarray
        The kernel that the filter inverts, of the same shape, with a positive peak at the center.
    delay : int or (int, int)
        ``output[k]`` is the source whose wavelet peaks at ``series[k + delay]``.
    center : ndarray
        Each channel's median.
    index : str
        The name of the index.
    index_value, input_index_value : float
        The index of the output and of the series, excluding `outliers` and constant segments.
    kurtosis, input_kurtosis : float
        The kurtosis of the same samples, which is 3 for normal values.
    rate : float or None
        The impulses per sample or, with a `sample_rate`, per second. None unless their repetition
        is significant.
    sample_rate : float or None
        The value passed to `deconvolve`.
    aimed : bool
        Whether the filter was optimized for a rate instead of for the index: because `period` was
        given, or because the output was nearly normal while a band had a periodic envelope.
    outliers : ndarray
        The indices in the series of the isolated events that were excluded from the fit.
    converged : bool
        Whether the final local optimization converged.
    """

    output: FloatArray = field(repr=False)
    filter: FloatArray = field(repr=False)
    wavelet: FloatArray = field(repr=False)
    delay: int | tuple[int, int]
    center: FloatArray = field(repr=False)
    index: str
    index_value: float
    input_index_value: float
    kurtosis: float
    input_kurtosis: float
    rate: float | None
    sample_rate: float | None
    aimed: bool
    outliers: IntArray
    converged: bool
    _search: SearchSpec = field(repr=False)
    _format: SignalFormat = field(repr=False)

    @property
    def period(self) -> float | None:
        """The reciprocal of `rate`, in samples or seconds."""
        return None if self.rate is None else 1 / self.rate

    @cached_property
    def noise_value(self) -> float:
        """The mean index that the search reaches on normal noise; first use runs four searches."""
        with Run(self._search.n_threads, "auto", "noise_value") as run:
            _, values = core.run_noise_test(
                self._search, self.index_value, NOISE_REPLICATES, resolve_seed(0), run
            )
        return float(values.mean())

    @property
    def gain(self) -> float:
        """`index_value` minus `noise_value`. Near zero, the filter has only fitted noise."""
        return self.index_value - self.noise_value

    def apply(self, series: VectorLike | TableLike, *, n_threads: int | None = None) -> FloatArray:
        """Filter new data, as the series was filtered to give `output`.

        Channels are matched by name or position. A filter of one channel applies to any number.
        """
        is_single_channel, filter_shape = len(self.center) == 1, self._search.filter_shape
        schema = None if is_single_channel else self._format.schema
        signals, signal_format = read_signals(
            series, is_image=self._format.is_image, schema=schema, units=self._format.units
        )
        if not is_single_channel and len(signals) != len(self.center):
            raise ValueError(
                f"series has {len(signals)} channels; the filter was fitted to {len(self.center)}"
            )
        centered = signals - self.center[:, None, None]
        with Run(n_threads) as run:
            output = core.convolve(centered, filter_shape, self.filter.ravel(), run)
        output_height = signals.shape[1] - filter_shape[0] + 1
        return signal_format.restore_axes(output.reshape(len(signals), output_height, -1))

    def expr(self, series: "str | pl.Expr", *, channel: int = 0) -> "pl.Expr":
        """Return :meth:`apply` as a Polars expression, with the `center` of the given `channel`.

        The rows are aligned as in :func:`projpursuit.expr.deconvolve`.
        """
        from projpursuit.deconvolution._expression import create_filter_expression

        if self._format.is_image:
            raise TypeError("the filter of an image does not apply to a column")
        channel = check_integer("channel", channel, 0, len(self.center) - 1)
        single_channel = replace(self, center=self.center[[channel]])
        return create_filter_expression(
            series, lambda values: (single_channel.apply(values), self.delay)
        )

    def significance(
        self,
        *,
        n_replicates: int = 99,
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> DeconvolutionSignificance:
        """Test the output against normal noise, which no filter can deconvolve.

        Each replicate repeats the search for the maximum index on a normal series of this size.

        Examples
        --------
        >>> import numpy as np, projpursuit as pp
        >>> noise = np.random.default_rng(0).normal(size=500)
        >>> pp.deconvolve(noise, 30, "kurtosis").significance(n_replicates=19).p_value > 0.05
        True
        """
        replicate_count = check_integer("n_replicates", n_replicates)
        seed = resolve_seed(random_state)
        with Run(n_threads, progress, "significance") as run:
            p_value, values = core.run_noise_test(
                self._search, self.index_value, replicate_count, seed, run
            )
        return DeconvolutionSignificance(p_value, self.index_value, values)

    def summary(self) -> "pl.DataFrame":
        """Return one row that compares the output with the input and with noise."""
        import polars as pl

        names = ["input_index_value", "index_value", "noise_value", "gain"]
        names += ["input_kurtosis", "kurtosis", "rate", "period"]
        columns = [pl.Series(name, [getattr(self, name)], pl.Float64) for name in names]
        return pl.DataFrame({"index": self.index}).with_columns(
            *columns, n_outliers=len(self.outliers)
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the output with the filter and the wavelet below it.

        Their panels take space from `ax`, which is returned.
        """
        title = f"output: kurtosis {self.input_kurtosis:.3g} to {self.kurtosis:.3g}"
        if self.rate:
            title += f", rate {self.rate:.5g} {'Hz' if self.sample_rate else 'per sample'}"
        return plot_deconvolution(
            self.output,
            self.filter,
            self.wavelet,
            delay=self.delay,
            sample_rate=self.sample_rate,
            channel_names=self._format.schema.inputs,
            title=title,
            ax=ax,
        )
