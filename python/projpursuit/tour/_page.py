"""The viewer's assets, the serialization of a tour for it, and the standalone HTML page."""

import base64
import json
from dataclasses import replace
from importlib.resources import files
from itertools import compress
from typing import get_args

import numpy as np

from projpursuit._plotting import BACKGROUND_COLOR, PALETTE
from projpursuit._plotting.colors import MAX_CLASSES
from projpursuit._typing import FloatArray
from projpursuit.indices import IndexName
from projpursuit.tour._path import TourPath
from projpursuit.tour._selection import MAX_GROUPS

SCRIPTS = (
    *("geometry.js", "theme.js", "elements.js", "renderer.js", "rows.js", "slice.js", "axes.js"),
    *("player.js", "plot.js", "contrast.js", "selection.js", "search.js", "viewer.js"),
)
INDEX_NAMES: tuple[IndexName, ...] = get_args(IndexName)
"""The entries of the Index menu, after the tour's own index."""

PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>Tour</title>
<style>:root {{ color-scheme: light dark; }} body {{ margin: 16px; }} .pp-tour {{ margin: auto; }}
{style}</style>
<div id="tour"></div>
<script type="application/json" id="state">{state}</script>
<script type="module">{script}
{host}</script>
</html>
"""


def read_asset(name: str) -> str:
    """Return the text of a viewer source file."""
    return (files(__package__) / "viewer" / name).read_text(encoding="utf-8")


def bundle_scripts() -> str:
    """Concatenate the viewer's scripts into the single module that a widget or a page loads."""
    return "\n".join(map(read_asset, SCRIPTS))


def describe_path(tour: TourPath) -> dict[str, object]:
    """Return the JSON metadata of a path, which excludes its frames."""
    values = [value if np.isfinite(value) else None for value in tour.index_values.tolist()]
    return {"kind": tour.kind, "stops": tour.stops.tolist(), "indexValues": values}


def describe_index(tour: TourPath) -> str:
    """Return the menu entry of the tour's own index."""
    index = tour._searcher.index
    name = index if isinstance(index, str) else getattr(index, "name", "custom")
    return f"default: {name}"


def encode_frames(tour: TourPath, scale: FloatArray) -> bytes:
    """Return float32 frames that map the nonconstant columns, divided by `scale`, to [-1, 1]."""
    frames = tour.frames * (scale / tour._compute_axis_limit())
    return frames[:, :, scale > 0].astype("<f4").tobytes()


def serialize_tour(tour: TourPath) -> tuple[dict[str, object], dict[str, bytes]]:
    """Return the viewer's JSON description and binary buffers, without the constant columns."""
    rows, is_varying = tour._rows, tour.scale > 0
    center, scale = tour.center[is_varying], tour.scale[is_varying]
    standardized = np.clip((rows.values[:, is_varying] - center) / scale, -1e30, 1e30)
    description = {
        "path": describe_path(tour),
        "totalCount": rows.total_count,
        "names": list(compress(rows.schema.names, is_varying)),
        "center": center.tolist(),
        "scale": scale.tolist(),
        "annotations": [
            {"name": column.title, "classes": column.classes} for column in rows.annotations
        ],
        "colorIndex": rows.color_index,
        "indexNames": [describe_index(tour), *INDEX_NAMES],
        "maxGroups": MAX_GROUPS,
        "palette": {"classes": PALETTE, "missing": BACKGROUND_COLOR, "maxClasses": MAX_CLASSES},
    }
    buffers = {
        "_points": standardized.astype("<f4").tobytes(),
        "_frames": encode_frames(tour, tour.scale),
        "_row_indices": rows.row_indices.astype("<f8").tobytes(),
        "_annotations": np.array([column.values for column in rows.annotations], "<f8").tobytes(),
    }
    return description, buffers


def render_page(tour: TourPath, *, stop: int | None = None, color: str | None = None) -> str:
    """Return the viewer as a standalone HTML page, without the unused annotation columns.

    With `stop`, the page opens paused at the frame `tour.stops[stop]`. `color` is the name of a
    text column that replaces the tour's colors.
    """
    rows = tour._rows.drop_unused_annotations(color)
    description, buffers = serialize_tour(replace(tour, _rows=rows))
    if stop is not None:
        description["initialFrame"] = int(tour.stops[stop])
    encoded = {name: base64.b64encode(data).decode() for name, data in buffers.items()}
    # `<` is escaped in the JSON, so that no text can close the script element.
    state = json.dumps({"description": description, "buffers": encoded}).replace("<", "\\u003c")
    return PAGE_TEMPLATE.format(
        style=read_asset("viewer.css"),
        state=state,
        script=bundle_scripts(),
        host=read_asset("page.js"),
    )
