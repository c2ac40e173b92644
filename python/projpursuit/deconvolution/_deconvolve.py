"""The search for the filter."""

from collections.abc import Sequence

from projpursuit._core import deconvolution as core
from projpursuit._options import check_integer
from projpursuit._runtime import Run
from projpursuit._typing import Progress, TableLike, VectorLike
from projpursuit.deconvolution._options import (
    SearchSpec,
    read_search_options,
    unpack_pair,
)
from projpursuit.deconvolution._result import Deconvolution
from projpursuit.deconvolution._signals import read_signals
from projpursuit.indices import IndexLike


def deconvolve(
    series: VectorLike | TableLike,
    length: int | tuple[int, int],
    index: IndexLike = "entropy",
    *,
    period: float | tuple[float, float] | None = None,
    sample_rate: float | None = None,
    robust: bool = True,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Deconvolution:
    """Find the filter that inverts an unknown convolution, by making its output least normal.

    Parameters
    ----------
    series : array-like
        Evenly spaced samples: a vector, or a table whose columns are channels that share the
        filter. With a pair for `length`, an image, which may have channels on a third axis.
    length : int or (int, int)
        The number of taps, or the rows and columns of a filter for an image; 2,048 taps at most.
    index : str, Index or callable
        The index to maximize; see :mod:`projpursuit.indices`. ``"kurtosis"`` is Wiggins's
        method, which needs a heavy-tailed source. Entropy also finds light-tailed ones.
    period : float or (float, float), optional
        Optimize for impulses with a period in this range, or within 2% of this value. It is
        in samples, or in seconds if `sample_rate` is given.
    sample_rate : float, optional
        Samples per second.
    robust : bool
        Exclude isolated spikes and constant segments (padding or dropouts) from the fit.
    n_threads : int, optional
        The default is every core available.
    progress : "auto" or bool
        Whether to show a progress bar; ``"auto"`` does after 2 s in a terminal or notebook.

    Returns
    -------
    Deconvolution

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> source = np.random.default_rng(0).uniform(-1, 1, 4000)
    >>> series = np.convolve(source, [0.5, 1.0, -0.3], "same")
    >>> result = pp.deconvolve(series, 21)
    >>> aligned = source[result.delay :][: len(result.output)]
    >>> bool(np.corrcoef(aligned, result.output)[0, 1] > 0.99)
    True
    """
    is_image = isinstance(length, Sequence) and not isinstance(length, str)
    rows, columns = unpack_pair("length", length) if is_image else (1, length)
    filter_shape = (check_integer("length", rows), check_integer("length", columns))
    index_name, index_spec, period_range = read_search_options(index, period, sample_rate, robust)
    signals, signal_format = read_signals(series, is_image=is_image)
    with Run(n_threads, progress, "deconvolve") as run:
        result = core.deconvolve(signals, filter_shape, index_spec, period_range, robust, run)
    channel_count, height, width = signals.shape
    output = result["output"].reshape(channel_count, height - filter_shape[0] + 1, -1)
    tap_shape = filter_shape if is_image else filter_shape[1:]
    row_delay, column_delay = result["delay"]
    rate = result["rate"]
    return Deconvolution(
        output=signal_format.restore_axes(output),
        filter=result["filter"].reshape(tap_shape),
        wavelet=result["wavelet"].reshape(tap_shape),
        delay=(row_delay, column_delay) if is_image else column_delay,
        center=result["centers"],
        index=index_name,
        index_value=result["index_value"],
        input_index_value=result["input_index_value"],
        kurtosis=result["kurtosis"],
        input_kurtosis=result["input_kurtosis"],
        rate=None if rate is None else rate * (sample_rate or 1.0),
        sample_rate=sample_rate,
        aimed=result["is_rate_targeted"],
        outliers=signal_format.restore_indices(result["outliers"], signals.shape),
        converged=result["converged"],
        _search=SearchSpec(
            (channel_count, height, width),
            filter_shape,
            result["window_count"],
            index_spec,
            n_threads,
        ),
        _format=signal_format,
    )
