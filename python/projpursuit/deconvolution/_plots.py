"""Plots of a deconvolution and of its significance test."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from projpursuit._plotting import (
    BACKGROUND_COLOR,
    HIGHLIGHT_COLOR,
    PALETTE,
    PRIMARY_COLOR,
    add_panels_below,
    downsample_curve,
    draw_legend,
    get_axes,
    sample_plot_rows,
)
from projpursuit._typing import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More channels than this are drawn as an image, like a seismic section.
MAX_LINE_CHANNELS = 6


def plot_deconvolution(
    output: FloatArray,
    taps: FloatArray,
    wavelet: FloatArray,
    *,
    delay: int | tuple[int, int],
    sample_rate: float | None,
    channel_names: Sequence[str],
    title: str,
    ax: "Axes | None",
) -> "Axes":
    """Draw the output, with the filter and the wavelet in panels below it."""
    ax = get_axes(ax, (8.0, 6.0))
    filter_panel, wavelet_panel = add_panels_below(ax, 2)[:2]
    if taps.ndim == 2 or output.size > MAX_LINE_CHANNELS * len(output):
        _draw_output_image(ax, output, is_image=taps.ndim == 2)
    else:
        times = (np.arange(len(output)) + delay) / (sample_rate or 1.0)
        _draw_output_lines(ax, times, output, channel_names)
        ax.set(xlabel="seconds" if sample_rate else "sample", ylabel="standard deviations")
    ax.set_title(title)
    _draw_taps(filter_panel, taps, "filter")
    _draw_taps(wavelet_panel, wavelet, "wavelet")
    return ax


def plot_significance(
    noise_values: FloatArray, index_value: float, p_value: float, ax: "Axes | None"
) -> "Axes":
    """Draw a histogram of `noise_values`, with a line at `index_value`."""
    ax = get_axes(ax, (6.0, 3.5))
    histogram = ax.stairs(*np.histogram(noise_values), fill=True, color=BACKGROUND_COLOR)
    marker = ax.axvline(index_value, color=HIGHLIGHT_COLOR, linewidth=2)
    ax.set(xlabel="index", ylabel="replicates", title=f"p = {p_value:.2g}")
    draw_legend(ax, [marker, histogram], ["data", "normal noise"])
    return ax


def _draw_output_image(ax: "Axes", output: FloatArray, *, is_image: bool) -> None:
    pixels = output.mean(axis=2) if output.ndim == 3 else output
    low, high = np.quantile(pixels.flat[sample_plot_rows(pixels.size)], [0.005, 0.995])
    ax.imshow(pixels, cmap="gray", vmin=low, vmax=high, aspect="equal" if is_image else "auto")
    ax.set(xlabel="column" if is_image else "channel", ylabel="row" if is_image else "sample")


def _draw_output_lines(
    ax: "Axes", times: FloatArray, output: FloatArray, channel_names: Sequence[str]
) -> None:
    channels = output.reshape(len(output), -1).T
    spacing = float(np.ptp(channels))
    lines = [
        ax.plot(
            *downsample_curve(times, channel - index * spacing, np.linspace),
            color=PALETTE[index],
            linewidth=0.6,
        )[0]
        for index, channel in enumerate(channels)
    ]
    if len(lines) > 1:
        draw_legend(ax, lines, channel_names)


def _draw_taps(ax: "Axes", taps: FloatArray, title: str) -> None:
    if taps.ndim == 2:
        ax.imshow(taps, cmap="RdBu_r", vmin=-abs(taps).max(), vmax=abs(taps).max())
        ax.set(title=title, xlabel="column", ylabel="row")
    else:
        ax.plot(taps, color=PRIMARY_COLOR, marker=".")
        ax.set(title=title, xlabel="tap", ylabel="weight")
