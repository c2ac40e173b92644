"""The plots of the robust methods, drawn from plain arrays."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from projpursuit import _plotting
from projpursuit._typing import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def require_training_rows[T](plot_data: T | None) -> T:
    """Return what a model stores to plot its training rows, or raise if a file omitted it."""
    if plot_data is None:
        raise ValueError(
            "this model was saved without its training rows, so plot needs X; pass X, or save the"
            " model with include_training_rows=True"
        )
    return plot_data


def plot_row_distances(
    ax: "Axes | None", rows: IntArray, distances: FloatArray, cutoff: float, label: str
) -> "Axes":
    """Draw each row's distance against its index, on a log scale if one exceeds ten cutoffs."""
    ax = _plotting.get_axes(ax)
    _plotting.draw_flagged_points(ax, rows.astype(float), distances, distances > cutoff)
    ax.axhline(cutoff, **_plotting.REFERENCE_LINE_STYLE)
    ax.set(xlabel="row", ylabel=label)
    if distances.max() > 10 * cutoff > 0:
        ax.set_yscale("symlog", linthresh=cutoff)
        ax.set_ylim(0, 1.5 * distances.max())
    return ax


def plot_outlier_map(
    ax: "Axes | None", distances: FloatArray, is_outlier: BoolArray, cutoffs: tuple[float, float]
) -> "Axes":
    """Draw the orthogonal distances against the score distances, with both cutoffs."""
    ax = _plotting.get_axes(ax)
    _plotting.draw_flagged_points(ax, distances[0], distances[1], is_outlier)
    ax.axvline(cutoffs[0], **_plotting.REFERENCE_LINE_STYLE)
    ax.axhline(cutoffs[1], **_plotting.REFERENCE_LINE_STYLE)
    ax.set(xlabel="score distance", ylabel="orthogonal distance")
    return ax


def plot_split(
    ax: "Axes | None",
    class_scores: Sequence[FloatArray],
    class_names: Sequence[str],
    threshold: float,
    axis_label: str,
) -> "Axes":
    """Draw a histogram of each class's scores, and the threshold between them."""
    ax = _plotting.get_axes(ax)
    _plotting.draw_histograms(ax, class_scores, class_names)
    ax.axvline(threshold, **_plotting.REFERENCE_LINE_STYLE)
    ax.set_xlabel(axis_label)
    return ax


def plot_two_samples(
    ax: "Axes | None", sample_scores: Sequence[FloatArray], p_value: float, axis_label: str
) -> "Axes":
    """Draw a normalized histogram of each sample's scores."""
    ax = _plotting.get_axes(ax)
    _plotting.draw_histograms(ax, sample_scores, ["X", "Y"], density=True)
    ax.set(xlabel=axis_label, title=f"p = {p_value:.3g}")
    return ax


def plot_link(
    ax: "Axes | None", scores: FloatArray, axis_labels: Sequence[str], dependence: float
) -> "Axes":
    """Draw the two columns of `scores` against each other."""
    ax = _plotting.get_axes(ax)
    _plotting.draw_points(ax, scores[:, 0], scores[:, 1])
    ax.set(xlabel=axis_labels[0], ylabel=axis_labels[1], title=f"dependence {dependence:.3g}")
    return ax


def plot_location(ax: "Axes | None", location: FloatArray, columns: Sequence[str]) -> "Axes":
    """Draw a bar for each column, or one filled outline if there are too many to label."""
    ax, color = _plotting.get_axes(ax), _plotting.PRIMARY_COLOR
    if len(columns) <= _plotting.MAX_TICK_LABELS:
        ax.barh(np.arange(len(columns)), location, color=color)
    else:
        edges = np.arange(len(columns) + 1) - 0.5
        ax.stairs(location, edges, orientation="horizontal", fill=True, color=color)
    _plotting.label_rows(ax, columns)
    ax.set(xlabel="location", ylabel="column")
    return ax


def plot_loadings(ax: "Axes | None", loadings: FloatArray, variables: Sequence[str]) -> "Axes":
    """Draw a heat map with a row for each variable and a column for each factor."""
    ax = _plotting.get_axes(ax)
    limit, n_factors = float(np.abs(loadings).max()), loadings.shape[1]
    image = ax.imshow(loadings, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="loading")
    _plotting.label_rows(ax, variables)
    ax.set_xticks(range(n_factors), [str(factor + 1) for factor in range(n_factors)])
    ax.set(xlabel="factor", ylabel="variable")
    return ax
