"""Plots of periodograms, folded components and p-values, from plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from projpursuit._plotting import (
    BACKGROUND_COLOR,
    MARKERS,
    PALETTE,
    PRIMARY_COLOR,
    REFERENCE_LINE_STYLE,
    add_panels_below,
    compute_grid_shape,
    downsample_curve,
    draw_legend,
    draw_points,
    get_axes,
)
from projpursuit._typing import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PHASE_GRID = np.linspace(0, 1, 400)


@dataclass(frozen=True)
class FoldedComponent:
    """One component and its partial residuals. `curves` has each band's shape on `PHASE_GRID`."""

    period: float
    period_error: float
    alternatives: tuple[float, ...]
    unit: str | None
    phases: FloatArray
    partial_residuals: FloatArray
    band_codes: NDArray[np.uintp] | None
    band_labels: tuple[object, ...]
    curves: list[FloatArray]


def plot_periodogram(
    frequencies: FloatArray, power: FloatArray, method: str, unit: str | None, ax: "Axes | None"
) -> "Axes":
    """Plot the power against the period."""
    ax = get_axes(ax, (7.0, 3.5))
    order = np.argsort(frequencies)
    order = order[frequencies[order] > 0]
    _draw_spectrum(ax, *downsample_curve(frequencies[order], power[order], np.geomspace), unit)
    ax.set_ylabel(f"fraction of variance ({method})")
    return ax


def plot_component(component: FoldedComponent, ax: "Axes | None") -> "Axes":
    """Plot one folded component."""
    ax = get_axes(ax, (6.0, 4.0))
    _draw_component(ax, component, with_legend=True)
    return ax


def plot_search(
    spectrum: FloatArray, components: Sequence[FoldedComponent], unit: str | None, ax: "Axes | None"
) -> "Axes":
    """Plot `spectrum`, whose rows are frequency and power, above the folded components."""
    row_count, column_count = compute_grid_shape(len(components))
    ax = get_axes(ax, (max(8.0, 1 + 3.6 * column_count), 3.0 * (1 + row_count)))
    ax.set_ylabel("power relative to white noise")
    _draw_spectrum(ax, spectrum[:, 0], spectrum[:, 1], unit)
    if not components:
        ax.set_title("no periodic component")
        return ax
    handles, labels = [], [f"{component.period:.6g}" for component in components]
    for index, component in enumerate(components):
        color = PALETTE[1 + index % (len(PALETTE) - 1)]
        handles.append(ax.axvline(component.period, color=color, zorder=0, linewidth=4, alpha=0.6))
        for alternative in component.alternatives:
            ax.axvline(alternative, color=color, zorder=0, linestyle=":")
    if any(component.alternatives for component in components):
        handles += ax.plot([], [], color=BACKGROUND_COLOR, linestyle=":")
        labels.append("alternative")
    panels = add_panels_below(ax, len(components))
    draw_legend(ax, handles, labels, "period")
    # There are no panels if `ax` is not part of a grid.
    for panel, component in zip(panels, components, strict=False):
        _draw_component(panel, component, with_legend=panel is panels[-1])
    return ax


def plot_p_values(
    periods: FloatArray, p_values: FloatArray, noise: str, ax: "Axes | None"
) -> "Axes":
    """Plot a bar for the p-value of each component."""
    ax = get_axes(ax, (6.0, 3.5))
    positions = np.arange(len(periods))
    heights = -np.log10(np.maximum(p_values, np.finfo(float).tiny))
    ax.bar(positions, heights, 0.5, color=PRIMARY_COLOR)
    ticks = zip(periods, p_values, strict=True)
    ax.set_xticks(positions, [f"{period:.6g}\np = {p_value:.2g}" for period, p_value in ticks])
    ax.set(xlabel="period", ylabel=f"-log10 p against {noise} noise")
    ax.set_xlim(-1, len(positions))
    draw_legend(ax, [ax.axhline(2, **REFERENCE_LINE_STYLE)], ["1% level"])
    return ax


def _draw_spectrum(
    ax: "Axes", frequencies: FloatArray, power: FloatArray, unit: str | None
) -> None:
    ax.plot(1 / frequencies, power, color=PRIMARY_COLOR, linewidth=0.7)
    ax.set(xscale="log", xlabel="period" if unit is None else f"period ({unit})")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_ylim(bottom=0)


def _draw_component(ax: "Axes", component: FoldedComponent, *, with_legend: bool) -> None:
    phases, residuals, codes = component.phases, component.partial_residuals, component.band_codes
    handles = []
    for code, curve in enumerate(component.curves):
        rows = slice(None) if codes is None else codes == code
        color, marker = PALETTE[code % len(PALETTE)], MARKERS[code % len(MARKERS)]
        point_color = BACKGROUND_COLOR if codes is None else f"{color}80"
        draw_points(
            ax,
            phases[rows],
            residuals[rows],
            point_color,
            total_count=2 * len(phases),
            marker=marker,
        )
        handles += ax.plot(PHASE_GRID, curve, color=color, linewidth=2)
    if component.band_labels and with_legend:
        draw_legend(ax, handles, component.band_labels, "band")
    ax.set(xlabel="phase", ylabel="partial residual", xlim=(0, 1))
    ax.set_title(
        f"period {component.period:.7g} ± {component.period_error:.1g} {component.unit or ''}"
    )
