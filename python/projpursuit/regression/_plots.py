"""Plots of ridge functions over their partial residuals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from projpursuit import _plotting
from projpursuit._options import check_integer
from projpursuit._typing import FloatArray
from projpursuit.regression._results import RidgeFunction, RidgeSum

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PANELS = 9
GRID_SIZE = 300
NORMAL_975 = 1.959964


def plot_terms(
    ridge_sum: RidgeSum,
    loadings: FloatArray,
    names: Sequence[str],
    term: int | None,
    ax: "Axes | None",
    *,
    x: FloatArray | None,
    residuals: FloatArray | None,
) -> "Axes":
    """Draw one term, or the leading ones on a new figure, and return the first panel.

    `residuals` has a column for each term. Without it, the rows `x` are drawn as a rug; without
    `x`, only the curves are drawn.
    """
    ridges = ridge_sum.create_ridge_functions()
    if not ridges:
        ax = _plotting.get_axes(ax)
        ax.text(0.5, 0.5, "no terms: the model is a constant", ha="center", transform=ax.transAxes)
        return ax
    count = min(len(ridges), MAX_PANELS)
    terms = range(count) if term is None else [check_integer("term", term, 0, len(ridges) - 1)]
    panels = _plotting.create_panels(len(terms), ax)
    for index, panel in zip(terms, panels, strict=False):
        projection = None if x is None else (x - ridge_sum.center) @ ridge_sum.directions[index]
        term_residuals = None if residuals is None else residuals[:, index]
        _draw_term(panel, ridges[index], projection, term_residuals)
        panel.set_xlabel(_plotting.format_direction(loadings[index], names))
        panel.set_ylabel(f"term {index + 1}" + ("" if residuals is None else " + residual"))
    return panels[0]


def _draw_term(
    ax: "Axes", ridge: RidgeFunction, projection: FloatArray | None, residuals: FloatArray | None
) -> None:
    low, high = ridge.low, ridge.high
    if projection is not None:
        margin = (high - low) / 2
        low, high = max(projection.min(), low - margin), min(projection.max(), high + margin)
    grid = np.linspace(low, high, GRID_SIZE)
    if projection is not None and residuals is not None:
        points = projection, ridge(projection) + residuals
        _plotting.draw_curve_over_points(ax, points, (grid, ridge(grid)))
        half_widths = NORMAL_975 * estimate_standard_errors(projection, residuals, grid)
        band = ridge(grid) - half_widths, ridge(grid) + half_widths
        limits = ax.get_ylim()
        ax.fill_between(grid, *band, color=_plotting.PRIMARY_COLOR, alpha=0.25, linewidth=0)
        padding = 0.03 * (high - low) or 1.0
        ax.set(xlim=(low - padding, high + padding), ylim=limits)
        return
    ax.plot(grid, ridge(grid), color=_plotting.PRIMARY_COLOR, linewidth=2)
    if projection is not None:
        heights, transform = np.full(len(projection), 0.02), ax.get_xaxis_transform()
        color = _plotting.BACKGROUND_COLOR
        ax.scatter(projection, heights, marker="|", color=color, transform=transform)


def estimate_standard_errors(z: FloatArray, residuals: FloatArray, grid: FloatArray) -> FloatArray:
    """Return the standard error on `grid` of a curve fitted to points at `z` with these residuals.

    It is the sandwich estimate for a linear spline with knots at quantiles of `z`, so it allows for
    unequal variances.
    """
    knots = np.unique(np.quantile(z, np.linspace(0, 1, 2 + int(1.5 * len(z) ** 0.2))))
    basis, grid_basis = (
        np.array([np.interp(t, knots, hat) for hat in np.eye(len(knots))]) for t in (z, grid)
    )
    scale = abs(residuals).max() or 1.0  # Keeps the squares in range.
    influence = np.linalg.pinv(basis @ basis.T) @ basis * (residuals / scale)
    variances = np.einsum("ig,ij,jg->g", grid_basis, influence @ influence.T, grid_basis)
    return np.asarray(scale * np.sqrt(np.maximum(variances, 0)))
