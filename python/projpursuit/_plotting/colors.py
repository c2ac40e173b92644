"""Point colors from a column: a color and a marker for each class, or a colormap for numbers."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from projpursuit._input import read_labels
from projpursuit._input.columns import Column
from projpursuit._input.containers import Frame, get_series_name, open_container
from projpursuit._input.lazy import collect_together, open_source
from projpursuit._input.vectors import read_column
from projpursuit._plotting.drawing import draw_points
from projpursuit._plotting.labels import draw_legend, escape_text, truncate_text
from projpursuit._plotting.layout import add_side_axes, shrink_axes_for_legend
from projpursuit._plotting.style import BACKGROUND_COLOR, MARKERS, PALETTE
from projpursuit._typing import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PathCollection

MAX_CLASSES = len(PALETTE) * len(MARKERS)
MAX_NUMERIC_CLASSES = 10


@dataclass(frozen=True, eq=False)
class Colors:
    """One number for each row: a continuous value, or an index into `classes`. NaN is missing."""

    values: FloatArray
    classes: list[str] | None
    title: str

    def take(self, rows: IntArray) -> "Colors":
        """Return the colors of `rows`."""
        return replace(self, values=self.values[rows])

    def check_drawable(self) -> None:
        """Raise `ValueError` if there are more than `MAX_CLASSES` classes."""
        if len(self.classes or ()) > MAX_CLASSES:
            raise ValueError(
                f"color has {len(self.classes or ()):,} classes; at most {MAX_CLASSES} can be drawn"
            )

    def compute_class_masks(self) -> dict[int, BoolArray]:
        """Return a row mask for each class index, and one for any missing values under -1."""
        groups = {code: self.values == code for code in range(len(self.classes or ()))}
        missing = np.isnan(self.values)
        return groups | {-1: missing} if missing.any() else groups


def is_continuous(column: Column) -> bool:
    """Return whether `column` is numeric with more than `MAX_NUMERIC_CLASSES` distinct values."""
    if column.kind != "number":
        return False
    values = column.to_floats()
    # Checking a prefix first usually avoids sorting the whole column.
    return any(
        len(np.unique(subset[~np.isnan(subset)])) > MAX_NUMERIC_CLASSES
        for subset in (values[:1000], values)
    )


def encode_colors(column: Column, rows: IntArray, title: str, *, as_text: bool = False) -> Colors:
    """Encode `rows` of `column` as colors. With `as_text`, numbers are always classes."""
    if not as_text and is_continuous(column):
        values = column.to_floats()[rows]
        return Colors(np.where(np.isfinite(values), values, np.nan), None, title)
    raw_values = column.values[rows]
    present = ~column.find_missing()[rows]
    if raw_values.dtype.kind == "f":
        present &= np.isfinite(raw_values)
    values, classes = np.full(len(rows), np.nan), np.empty(0)
    if present.any():
        classes, values[present] = read_labels(raw_values[present], title)
    return Colors(values, [str(label) for label in classes], title)


def read_colors(color: object, data: object, n_rows: int, rows: IntArray) -> Colors:
    """Read `color`, a vector or the name of a column of `data`, for the given rows."""
    if isinstance(color, str):
        if (source := open_source({"X": data}, None, [color])) is not None:
            data = source.collect_inputs()["X"]
        columns = None if data is None else open_container(data, "X")
        if not isinstance(columns, Frame) or color not in columns:
            raise ValueError(f"color={color!r} names no column of X; pass X, or the values")
        colors = encode_colors(columns[color](), rows, color)
    else:
        color = collect_together(color=color)["color"]
        title = get_series_name(color, "")
        colors = encode_colors(read_column(color, "color", n_rows), rows, title)
    colors.check_drawable()
    return colors


def draw_colored_points(
    ax: "Axes", points: FloatArray, colors: Colors | None
) -> list[tuple["PathCollection", BoolArray]]:
    """Draw points with a legend or a colorbar. Return each layer with its row mask."""
    (x, y), all_rows = points.T, np.ones(len(points), bool)
    if colors is None:
        return [(draw_points(ax, x, y), all_rows)]
    if colors.classes is None:
        # Quantile limits keep one outlier from compressing the colormap.
        present = colors.values[~np.isnan(colors.values)]
        layer = draw_points(ax, x, y, np.zeros(len(x)))
        layer.set_array(np.ma.masked_invalid(colors.values))
        layer.set_clim(*(np.quantile(present, [0.01, 0.99]) if len(present) else (0, 1)))
        layer.set_cmap(layer.get_cmap().with_extremes(bad=BACKGROUND_COLOR))
        colorbar_axes = add_side_axes(ax, (0.15, 1.6), top=True)
        ax.figure.colorbar(layer, cax=colorbar_axes, label=escape_text(truncate_text(colors.title)))
        shrink_axes_for_legend(ax, colorbar_axes)
        return [(layer, all_rows)]
    layers = []
    for code, rows in colors.compute_class_masks().items():
        marker_index, color_index = divmod(max(code, 0), len(PALETTE))
        color = BACKGROUND_COLOR if code < 0 else PALETTE[color_index]
        layer = draw_points(
            ax, x[rows], y[rows], color, total_count=len(x), marker=MARKERS[marker_index]
        )
        layers.append((layer, rows))
    labels = [*colors.classes, "missing"][: len(layers)]
    draw_legend(ax, [layer for layer, _ in layers], labels, colors.title)
    return layers
