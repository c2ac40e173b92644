"""The static picture that a notebook stores, and displays when the widget no longer exists."""

import base64
from html import escape

import numpy as np

from projpursuit._plotting import BACKGROUND_COLOR, PALETTE, truncate_text
from projpursuit._typing import FloatArray
from projpursuit.tour._path import TourPath

MAX_POINTS = 3000
MAX_COLUMNS = 8
MAX_LEGEND_CLASSES = len(PALETTE)
PLOT_SIZE = 480

# JupyterLab prefers a widget to any image in the same output, even if the widget's model is gone.
# The picture is therefore the output before the widget. The first rule hides it while the viewer
# exists, and the second hides the next output while that holds only an error message.
PICTURE_TEMPLATE = """<style>
body:has([data-viewer-id="{id}"]) :is(.pp-picture-{id}, .jp-OutputArea-child:has(.pp-picture-{id})),
.jp-OutputArea-child:has(.pp-picture-{id})
  + .jp-OutputArea-child:not(:has(.jp-OutputArea-output *)) {{ display: none; }}
</style>
<div class="pp-picture-{id}"><img alt="A view of the tour" src="data:image/svg+xml;base64,{image}">
<p>This is a static picture. Run the cell to start the viewer.</p></div>"""


def render_picture(tour: TourPath, view: FloatArray, viewer_id: str) -> str:
    """Return HTML with an image of `view`, which is hidden while the viewer `viewer_id` exists."""
    # Control characters are not valid in XML.
    svg = "".join(filter(str.isprintable, _render_svg(tour, view)))
    return PICTURE_TEMPLATE.format(id=viewer_id, image=base64.b64encode(svg.encode()).decode())


def _render_svg(tour: TourPath, view: FloatArray) -> str:
    """Draw the rows, a table of the largest loadings and a legend. It needs no matplotlib."""
    still = tour._replace_frames(view[None])
    points = still._project_rows(0, MAX_POINTS) * [1, -1] / still._compute_axis_limit([0])
    pixels = np.rint(PLOT_SIZE / 2 * (1 + np.clip(points, -0.98, 0.98))).astype(int)
    colors = tour._rows.colors
    classes = (colors.classes if colors else None) or []
    codes = colors.values[: len(points)] if colors and classes else np.zeros(len(points))
    codes = np.where(codes < MAX_LEGEND_CLASSES, codes, MAX_LEGEND_CLASSES)
    diameter = np.clip(120 / np.sqrt(len(points)), 3, 7)
    elements = []
    for code, color in reversed(list(enumerate((*PALETTE, BACKGROUND_COLOR)))):
        path = "".join(f"M{x} {y}h0" for x, y in pixels[codes == code].tolist())
        elements.append(f'<path d="{path}" stroke="{color}" stroke-width="{diameter:.1f}"/>')

    loadings = view * tour.scale
    loadings = loadings / np.linalg.norm(loadings, axis=1, keepdims=True)
    lines = [("#666", "loadings", "x", "y")]
    for column in np.argsort(-np.hypot(*loadings), kind="stable")[:MAX_COLUMNS]:
        if np.hypot(*loadings[:, column]) >= 0.01:
            x, y = loadings[:, column]
            lines.append(("#222", tour.columns[column], f"{x:z.2f}", f"{y:z.2f}"))
    lines.append(("#222", "", "", ""))
    lines += [(color, f"● {name}", "", "") for color, name in zip(PALETTE, classes, strict=False)]
    for line, (color, name, x_text, y_text) in enumerate(lines):
        elements.append(
            f'<g fill="{color}" transform="translate({PLOT_SIZE + 14} {24 + 19 * line})">'
            f"<text>{escape(truncate_text(name))}</text>"
            f'<text x="255" text-anchor="end">{x_text}</text>'
            f'<text x="295" text-anchor="end">{y_text}</text></g>'
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{PLOT_SIZE + 320}" height="{PLOT_SIZE}"'
        ' font-family="sans-serif" font-size="12" stroke-linecap="round" style="background: #fff">'
        f'<rect width="{PLOT_SIZE}" height="{PLOT_SIZE}" fill="none" stroke="#ccc"/>'
        f"{''.join(elements)}</svg>"
    )
