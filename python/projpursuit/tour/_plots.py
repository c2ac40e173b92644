"""The static plot of one frame of a tour."""

from typing import TYPE_CHECKING

import numpy as np

from projpursuit._plotting import MAX_POINTS
from projpursuit.explore._plot import plot_view
from projpursuit.tour._path import TourPath

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_frame(tour: TourPath, frame: int, ax: "Axes | None") -> "Axes":
    """Draw the rows in one frame, without the distant outliers, and the loadings of the frame."""
    points = tour._project_rows(frame, MAX_POINTS)
    visible = np.flatnonzero(np.abs(points).max(axis=1) <= 3 * tour._compute_axis_limit([frame]))
    colors = tour._rows.colors
    ax = plot_view(
        points[visible],
        tour.frames[frame] * tour.scale,
        axis_names=["x", "y"],
        column_names=tour.columns,
        colors=None if colors is None else colors.take(visible),
        ax=ax,
    )
    hidden_count = len(points) - len(visible)
    suffix = f"; {hidden_count:,} outliers not drawn" if hidden_count else ""
    ax.set_title(f"{tour.kind} tour, frame {frame}{suffix}")
    return ax
