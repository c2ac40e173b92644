"""Figures, panel grids and side axes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.gridspec import SubplotSpec

PANELS_PER_ROW = 3


def require_matplotlib() -> None:
    """Raise `ImportError` with installation instructions if matplotlib is missing."""
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError('plots need matplotlib: pip install "projpursuit[plot]"') from error


def get_axes(ax: "Axes | None", size: tuple[float, float] = (6.0, 5.0)) -> "Axes":
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    require_matplotlib()
    from matplotlib import pyplot

    ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def compute_grid_shape(count: int) -> tuple[int, int]:
    """Return the row and column counts of a grid of `count` panels."""
    return -(-count // PANELS_PER_ROW), min(count, PANELS_PER_ROW)


def create_panels(
    count: int, ax: "Axes | None", size: tuple[float, float] = (4.4, 3.4)
) -> list["Axes"]:
    """Return `count` panels of `size` inches in a new figure, or `[ax]` if `ax` is given."""
    if ax is not None or count <= 1:
        return [get_axes(ax, (6.5, 4.5))]
    row_count, column_count = compute_grid_shape(count)
    first = get_axes(None, (size[0] * column_count, size[1] * row_count))
    grid = first.figure.add_gridspec(row_count, column_count)
    first.set_subplotspec(grid[0])
    return [first, *(_add_matching_panel(first, grid[index]) for index in range(1, count))]


def add_panels_below(ax: "Axes", count: int) -> list["Axes"]:
    """Shrink `ax` and add `count` panels below it. Return `[]` if `ax` is not in a grid."""
    if (subplot_spec := ax.get_subplotspec()) is None:
        return []
    row_count, column_count = compute_grid_shape(count)
    gap = None if _has_layout_engine(ax) else 0.6
    grid = subplot_spec.subgridspec(1 + row_count, column_count, hspace=gap, wspace=gap)
    ax.set_subplotspec(grid[0, :])
    return [_add_matching_panel(ax, grid[column_count + index]) for index in range(count)]


def _add_matching_panel(ax: "Axes", subplot_spec: "SubplotSpec") -> "Axes":
    panel = ax.figure.add_subplot(subplot_spec)
    for side, spine in ax.spines.items():
        panel.spines[side].set_visible(spine.get_visible())
    return panel


def _has_layout_engine(ax: "Axes") -> bool:
    return ax.figure.figure.get_layout_engine() is not None


def add_side_axes(ax: "Axes", size: tuple[float, float], *, top: bool) -> "Axes":
    """Return inset axes of `size` inches, to the right of the top or bottom corner of `ax`."""
    from matplotlib.transforms import ScaledTranslation

    corner = ScaledTranslation(1, int(top), ax.transAxes)  # type: ignore[arg-type]
    inches = ax.figure.dpi_scale_trans + corner
    return ax.inset_axes((0.15, -size[1] * top, *size), transform=inches)


def shrink_axes_for_legend(ax: "Axes", legend: "Artist") -> None:
    """Narrow `ax` so that `legend` fits in its grid cell, unless the figure has a layout engine."""
    if _has_layout_engine(ax) or (subplot_spec := ax.get_subplotspec()) is None:
        return
    cell, legend_box = subplot_spec.get_position(ax.figure.figure), legend.get_tightbbox()
    assert legend_box is not None
    width = max(cell.width - (legend_box.x1 - ax.bbox.x1) / ax.figure.bbox.width, 0.55 * cell.width)
    ax.set_position((cell.x0, cell.y0, min(width, ax.get_position().width), cell.height))
    ax.set_in_layout(True)
