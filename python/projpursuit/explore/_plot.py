"""Plots of a view, of its significance and of its stability."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from projpursuit import _plotting
from projpursuit._plotting import escape_text, truncate_text
from projpursuit._plotting.colors import Colors, draw_colored_points
from projpursuit._typing import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LOADING_VECTORS = 8
MAX_INTERVAL_COLUMNS = 20


def plot_view(
    points: FloatArray,
    loadings: FloatArray,
    *,
    axis_names: list[str],
    column_names: list[str],
    colors: Colors | None,
    ax: "Axes | None",
) -> "Axes":
    """Draw `points` as a histogram (one column) or a scatter plot (two), with their `loadings`."""
    ax = _plotting.get_axes(ax, (8.0, 5.0))
    if points.shape[1] == 1:
        groups, labels = [points[:, 0]], []
        if colors and colors.classes:
            groups = [points[rows, 0] for rows in colors.compute_class_masks().values()]
            labels = [*colors.classes, "missing"][: len(groups)]
        _plotting.draw_histograms(ax, groups, labels, title=colors.title if colors else "")
        ax.set_xlabel(_plotting.format_direction(loadings[0], column_names, axis_names[0]))
        return ax

    draw_colored_points(ax, points, colors)
    ax.set(xlabel=axis_names[0], ylabel=axis_names[1])
    _draw_loading_vectors(ax, loadings, column_names)
    return ax


def _draw_loading_vectors(ax: "Axes", loadings: FloatArray, column_names: list[str]) -> None:
    """Draw the longest loading vectors in a unit circle, beside the lower right corner of `ax`."""
    inset = _plotting.add_side_axes(ax, (1.3, 1.5), top=False)
    inset.set(xlim=(-1.04, 1.3), ylim=(-1.35, 1.35))
    inset.set_axis_off()
    angles = np.linspace(0, 2 * np.pi, 100)
    inset.plot(np.cos(angles), np.sin(angles), color="0.8", linewidth=0.8)
    lengths = np.hypot(loadings[0], loadings[1])
    longest = np.argsort(-lengths)[:MAX_LOADING_VECTORS]
    visible = longest[lengths[longest] >= 0.08 * lengths.max()]
    # Labels are evenly spaced in the order of the vectors' y coordinates, so that none overlap.
    for rank, column in enumerate(sorted(visible, key=lambda column: loadings[1, column])):
        x, y = loadings[:, column] / lengths.max()
        label_y = 0.36 * (rank - (len(visible) - 1) / 2)
        inset.plot([0, x], [0, y], color="0.1", linewidth=1.4)
        inset.plot(
            [x, 1.25], [y, label_y], color="0.6", linewidth=0.6, linestyle=":", clip_on=False
        )
        label = escape_text(truncate_text(column_names[column]))
        inset.text(1.3, label_y, label, fontsize="small", va="center")
    _plotting.shrink_axes_for_legend(ax, inset)


def plot_null_distributions(
    index_values: FloatArray,
    null_values: Sequence[FloatArray],
    p_values: FloatArray,
    *,
    null_name: str,
    ax: "Axes | None",
) -> "Axes":
    """Draw the observed index of each direction over a strip plot of its null replicates."""
    ax = _plotting.get_axes(ax)
    positions = np.arange(1, len(p_values) + 1)
    null_y = np.concatenate(null_values)
    null_x = np.random.default_rng(0).uniform(-0.15, 0.15, len(null_y))
    null_x += np.repeat(positions, [len(values) for values in null_values])
    null_handle = ax.scatter(null_x, null_y, 8, _plotting.BACKGROUND_COLOR, linewidths=0)
    data_handle = ax.scatter(positions, index_values, 60, _plotting.HIGHLIGHT_COLOR, marker="D")
    labels = [f"{rank}\np = {p_value:.2g}" for rank, p_value in enumerate(p_values, start=1)]
    ax.set_xticks(positions, labels)
    ax.set(xlabel="direction", ylabel="best index", xlim=(0.5, len(positions) + 0.5))
    _plotting.draw_legend(ax, [data_handle, null_handle], ["data", f"{null_name} null"])
    return ax


def plot_loading_intervals(
    loadings: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    *,
    column_names: Sequence[str],
    title: str,
    ax: "Axes | None",
) -> "Axes":
    """Draw each axis's loadings with their intervals, for the columns with the largest loadings."""
    ax = _plotting.get_axes(ax)
    columns = np.sort(np.argsort(-np.abs(loadings).max(axis=0))[:MAX_INTERVAL_COLUMNS])
    axis_count, handles = len(loadings), []
    for axis in range(axis_count):
        positions = np.arange(len(columns)) + 0.5 * (axis - (axis_count - 1) / 2) / axis_count
        color = _plotting.PALETTE[axis % len(_plotting.PALETTE)]
        marker = _plotting.MARKERS[axis % len(_plotting.MARKERS)]
        ax.hlines(positions, lower[axis, columns], upper[axis, columns], color)
        handles.append(ax.scatter(loadings[axis, columns], positions, 20, color, marker=marker))
    ax.axvline(0, **_plotting.REFERENCE_LINE_STYLE)
    _plotting.label_rows(ax, [column_names[column] for column in columns])
    for row in range(0, len(columns), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", linewidth=0, zorder=0)
    ax.set(xlabel="loading", ylabel="column", title=title)
    _plotting.draw_legend(ax, handles, [f"pp{axis + 1}" for axis in range(axis_count)])
    return ax
