"""The report as HTML. All text is escaped, and pictures are inline SVG."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
import polars as pl

from projpursuit._plotting import BACKGROUND_COLOR, PALETTE, PRIMARY_COLOR
from projpursuit.report._findings import ViewPicture

MAX_TABLE_ROWS = 10
PICTURE_SIZE = 380

STYLE = """<style>
.pp-report { font: 15px/1.45 system-ui, sans-serif; max-width: 1000px; margin: auto; }
.pp-report table { border-collapse: collapse; margin: 8px 0; }
.pp-report th, .pp-report td { text-align: left; padding: 3px 16px 3px 0; vertical-align: top; }
.pp-report th { border-bottom: 1px solid #8888; }
.pp-report figure { display: flex; flex-wrap: wrap; gap: 20px; margin: 16px 0 4px; }
.pp-report figcaption { flex: 1; min-width: 240px; }
.pp-report svg { border: 1px solid #8888; }
.pp-report iframe { width: 100%; height: 780px; border: 0; }
.pp-report summary { cursor: pointer; }
</style>"""

PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>Report</title>
{body}
</html>
"""


def render_table(frame: pl.DataFrame, max_rows: int = MAX_TABLE_ROWS) -> str:
    """Return the first rows of a frame, and the number of the others."""

    def render_row(values: Iterable[object], tag: str) -> str:
        texts = (
            "" if v is None else f"{v:.3g}" if isinstance(v, float) else str(v) for v in values
        )
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    rows = (render_row(row, "td") for row in frame.head(max_rows).iter_rows())
    remainder = f"<p>and {frame.height - max_rows:,} more</p>" * (frame.height > max_rows)
    return f"<table>{render_row(frame.columns, 'th')}{''.join(rows)}</table>{remainder}"


def render_view(picture: ViewPicture, finding: str, axes: Sequence[str], page: str | None) -> str:
    """Return a scatterplot beside its description. `page` is the viewer that opens below it."""
    low, high = np.quantile(picture.points, [0.002, 0.998], axis=0)
    fractions = (picture.points - low) / np.maximum(high - low, 1e-300)
    pixels = (
        np.clip(PICTURE_SIZE * (0.05 + 0.9 * fractions), 3, PICTURE_SIZE - 3).round().astype(int)
    )
    pixels[:, 1] = PICTURE_SIZE - pixels[:, 1]
    width = np.clip(90 / len(pixels) ** 0.5, 3, 8)
    colors, layers, legend = picture.colors, [], ""
    masks = {0: np.ones(len(pixels), bool)} if colors is None else colors.compute_class_masks()
    for code, mask in sorted(masks.items(), key=lambda item: -np.count_nonzero(item[1])):
        color = (
            BACKGROUND_COLOR
            if code < 0
            else PALETTE[code % len(PALETTE)]
            if colors
            else PRIMARY_COLOR
        )
        cap, symbol = ("round", "&#9679;") if code < len(PALETTE) else ("square", "&#9632;")
        path = "".join(f"M{x} {y}h.1" for x, y in pixels[mask].tolist())
        layers.append(f'<path d="{path}" stroke="{color}" stroke-linecap="{cap}"/>')
        if colors is not None and mask.any():
            label = "missing" if code < 0 else (colors.classes or [])[code]
            legend += f'<br><span style="color:{color}">{symbol}</span> {escape(label)}'
    svg = (
        f'<svg role="img" aria-label="scatterplot" width="{PICTURE_SIZE}" height="{PICTURE_SIZE}"'
        f' style="background:#fff" stroke-width="{width:.1f}" stroke-opacity=".75">'
        f"{''.join(layers)}</svg>"
    )
    caption = (
        f"<p><b>{escape(finding)}</b></p>"
        f"<p>horizontal: {escape(axes[0])}<br>vertical: {escape(axes[1])}"
        "<br><small>on standardized columns</small></p>"
    )
    caption += f"<p><b>{escape(colors.title)}</b>{legend}</p>" if colors else ""
    figure = f"<figure>{svg}<figcaption>{caption}</figcaption></figure>"
    if page is None:
        return figure
    frame = f'<iframe title="viewer" sandbox="allow-scripts" srcdoc="{escape(page)}"></iframe>'
    return f"{figure}<details><summary>Open in the viewer</summary>{frame}</details>"


def render_section(title: str, introduction: str, content: str = "") -> str:
    """Return a heading, a sentence, and HTML `content`."""
    return f"<h2>{escape(title)}</h2><p>{escape(introduction)}</p>{content}"
