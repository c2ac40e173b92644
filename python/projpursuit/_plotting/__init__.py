"""The helpers that every `plot()` uses. matplotlib is imported only when a plot is drawn."""

from projpursuit._plotting.drawing import (
    compute_marker_area,
    draw_curve_over_points,
    draw_flagged_points,
    draw_histograms,
    draw_points,
)
from projpursuit._plotting.labels import (
    MAX_TICK_LABELS,
    draw_legend,
    escape_text,
    format_direction,
    label_rows,
    truncate_text,
)
from projpursuit._plotting.layout import (
    add_panels_below,
    add_side_axes,
    compute_grid_shape,
    create_panels,
    get_axes,
    require_matplotlib,
    shrink_axes_for_legend,
)
from projpursuit._plotting.sampling import (
    MAX_POINTS,
    downsample_curve,
    sample_plot_rows,
    sample_rows_with_extremes,
)
from projpursuit._plotting.style import (
    BACKGROUND_COLOR,
    HIGHLIGHT_COLOR,
    MARKERS,
    PALETTE,
    PRIMARY_COLOR,
    REFERENCE_LINE_STYLE,
)

__all__ = [
    "BACKGROUND_COLOR",
    "HIGHLIGHT_COLOR",
    "MARKERS",
    "MAX_POINTS",
    "MAX_TICK_LABELS",
    "PALETTE",
    "PRIMARY_COLOR",
    "REFERENCE_LINE_STYLE",
    "add_panels_below",
    "add_side_axes",
    "compute_grid_shape",
    "compute_marker_area",
    "create_panels",
    "downsample_curve",
    "draw_curve_over_points",
    "draw_flagged_points",
    "draw_histograms",
    "draw_legend",
    "draw_points",
    "escape_text",
    "format_direction",
    "get_axes",
    "label_rows",
    "require_matplotlib",
    "sample_plot_rows",
    "sample_rows_with_extremes",
    "shrink_axes_for_legend",
    "truncate_text",
]
