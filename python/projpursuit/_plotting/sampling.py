"""Downsampling of rows and curves, which bounds the cost of a plot."""

from collections.abc import Callable

import numpy as np

from projpursuit._typing import FloatArray, IntArray

MAX_POINTS = 20_000
MAX_EXTREMES = 2000
MAX_CURVE_BINS = 2000


def sample_plot_rows(n_rows: int) -> IntArray:
    """Return the rows to draw: all of them, or a fixed random sample of `MAX_POINTS`."""
    if n_rows <= MAX_POINTS:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, MAX_POINTS, replace=False))


def sample_rows_with_extremes(extremeness: FloatArray) -> IntArray:
    """Return `sample_plot_rows` plus the `MAX_EXTREMES` rows of largest `extremeness`."""
    regular_count = max(len(extremeness) - MAX_EXTREMES, 0)
    return np.union1d(
        sample_plot_rows(len(extremeness)),
        np.argpartition(extremeness, regular_count)[regular_count:],
    )


def downsample_curve(
    x: FloatArray, y: FloatArray, spacing: Callable[[float, float, int], FloatArray]
) -> tuple[FloatArray, FloatArray]:
    """Reduce a long curve with ascending `x` to the minimum and maximum `y` in each bin."""
    if len(x) <= 2 * MAX_CURVE_BINS:
        return x, y
    edges = spacing(x[0], x[-1], MAX_CURVE_BINS)
    starts = np.unique(np.searchsorted(x.ravel(), edges[:-1]))
    extremes = [np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)]
    return x[starts].repeat(2), np.column_stack(extremes).ravel()
