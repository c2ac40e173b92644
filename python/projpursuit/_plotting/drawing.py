"""Scatterplots, curves and histograms."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from projpursuit._plotting.labels import draw_legend
from projpursuit._plotting.style import BACKGROUND_COLOR, HIGHLIGHT_COLOR, PALETTE, PRIMARY_COLOR
from projpursuit._typing import BoolArray, FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection


def compute_marker_area(n_points: int) -> float:
    """Return a marker area, in square points, that limits overplotting of `n_points` points."""
    return float(np.clip(8000 / max(n_points, 1), 1.0, 20.0))


def draw_points(
    ax: "Axes",
    x: FloatArray,
    y: FloatArray,
    color: "str | FloatArray" = PRIMARY_COLOR,
    *,
    total_count: int | None = None,
    marker: str = "o",
) -> "PathCollection":
    """Draw points. The marker size suits `total_count` points in total, by default `len(x)`."""
    count = total_count or len(x)
    area = compute_marker_area(count)
    # Many points would make a PDF or an SVG slow to open.
    return ax.scatter(x, y, area, color, marker=marker, linewidths=0, rasterized=count > 5000)


def draw_curve_over_points(
    ax: "Axes", points: tuple[FloatArray, FloatArray], curve: tuple[FloatArray, FloatArray]
) -> None:
    """Draw a fitted curve over its points."""
    draw_points(ax, *points, BACKGROUND_COLOR)
    ax.plot(*curve, color=PRIMARY_COLOR, linewidth=2)


def draw_histograms(
    ax: "Axes",
    groups: Sequence[FloatArray],
    labels: Sequence[str],
    *,
    title: str = "",
    density: bool = False,
) -> None:
    """Draw a histogram of each group on shared bins. Outliers are clipped to the end bins."""
    values = np.concatenate(groups)
    low, high = np.quantile(values, [0.15, 0.85])
    margin = 5 * (high - low) or np.inf
    low, high = max(low - margin, values.min()), min(high + margin, values.max())
    edges = np.histogram_bin_edges([low, high], int(np.clip(2 * len(values) ** 0.5, 10, 150)))
    handles = []
    for code, group in enumerate(groups):
        counts = np.histogram(np.clip(group, low, high), edges)[0]
        heights = counts / (max(len(group), 1) * np.diff(edges)) if density else counts
        color = PALETTE[code % len(PALETTE)]
        line_style = ("-", "--", ":", "-.")[code // len(PALETTE) % 4]
        style = {
            "facecolor": f"{color}66",
            "edgecolor": color,
            "linestyle": line_style,
            "linewidth": 1.2,
        }
        handles.append(ax.stairs(heights, edges, fill=True, **style))  # type: ignore[arg-type]
    ax.set_ylabel("density" if density else "rows")
    if labels:
        draw_legend(ax, handles, labels, title)


def draw_flagged_points(ax: "Axes", x: FloatArray, y: FloatArray, flagged: BoolArray) -> None:
    """Draw points, with a distinct color and marker for the `flagged` outliers."""
    regular = draw_points(ax, x[~flagged], y[~flagged], total_count=len(x))
    outlying = draw_points(
        ax, x[flagged], y[flagged], HIGHLIGHT_COLOR, total_count=len(x) // 3, marker="^"
    )
    draw_legend(ax, [regular, outlying], ["regular", "outlier"])
