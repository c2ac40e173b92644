"""Export of a tour as a GIF animation."""

from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from projpursuit._plotting import escape_text, require_matplotlib, truncate_text
from projpursuit._plotting.colors import draw_colored_points
from projpursuit.tour._path import TourPath

if TYPE_CHECKING:
    from matplotlib.transforms import Bbox
    from PIL.Image import Image

MAX_IMAGES = 300
MAX_POINTS = 10_000
MAX_AXES = 8
# The display time of the final view of a guided tour, and of each view passed to `between`.
STOP_DURATION_MS = 1000


def write_gif(tour: TourPath, file: BinaryIO) -> None:
    """Write about `MAX_IMAGES` evenly spaced frames, and the stops at which playback pauses."""
    require_matplotlib()
    from PIL.Image import Dither, Quantize

    renderer = FrameRenderer(tour)
    last_frame = len(tour.frames) - 1
    stride = max(-(-last_frame // MAX_IMAGES), 1)
    pauses = {"grand": [], "guided": [last_frame], "between": tour.stops[:MAX_IMAGES].tolist()}
    paused_frames = pauses[tour.kind]
    frames = sorted({*range(0, last_frame, stride), *paused_frames, last_frame})
    # All images use one palette, so that colors do not flicker.
    palette = renderer.render_frame(0).quantize(255, Quantize.MAXCOVERAGE)
    images = (
        renderer.render_frame(frame).quantize(palette=palette, dither=Dither.NONE)
        for frame in frames
    )
    durations = [
        STOP_DURATION_MS if frame in paused_frames else min(30 * stride, 90) for frame in frames
    ]
    next(images).save(
        file, "GIF", save_all=True, append_images=images, duration=durations, loop=0, optimize=False
    )


class FrameRenderer:
    """Draws the static background once, and then only the points and axes of each frame."""

    def __init__(self, tour: TourPath) -> None:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        self.tour, self.axis_limit = tour, tour._compute_axis_limit()
        self.figure = Figure(figsize=(7.6, 4.8), dpi=100, facecolor="white")
        self.canvas = FigureCanvasAgg(self.figure)
        limits = (-self.axis_limit, self.axis_limit)
        ax = self.figure.add_axes((0.015, 0.02, 0.606, 0.96), xlim=limits, ylim=limits)
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_color("0.8")
        points, colors = tour._project_rows(0, MAX_POINTS), tour._rows.colors
        self.layers = draw_colored_points(
            ax, points, colors and colors.take(np.arange(len(points)))
        )

        ax = self.figure.add_axes((0.66, 0.03, 0.3, 0.475), xlim=(-1.3, 1.3), ylim=(-1.3, 1.3))
        ax.set_axis_off()
        angles = np.linspace(0, 2 * np.pi, 100)
        ax.plot(np.cos(angles), np.sin(angles), color="0.8", linewidth=0.8)
        (self.axis_lines,) = ax.plot([], [], color="0.1", linewidth=1.2)
        self.labels = [ax.text(0, 0, "", fontsize=8, ha="center") for _ in range(MAX_AXES)]
        for artist in (*(scatter for scatter, _ in self.layers), self.axis_lines, *self.labels):
            artist.set_animated(True)
        self.canvas.draw()  # type: ignore[no-untyped-call]
        self.background = self.canvas.copy_from_bbox(self.figure.bbox)  # type: ignore[no-untyped-call]

    def render_frame(self, frame: int) -> "Image":
        """Return the RGB image of one frame."""
        from PIL.Image import fromarray

        self.canvas.restore_region(self.background)  # type: ignore[no-untyped-call]
        limit = 0.99 * self.axis_limit
        points = np.clip(self.tour._project_rows(frame, MAX_POINTS), -limit, limit)
        for scatter, rows in self.layers:
            scatter.set_offsets(points[rows])
            self.figure.draw_artist(scatter)
        self._draw_column_axes(frame)
        return fromarray(np.asarray(self.canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]

    def _draw_column_axes(self, frame: int) -> None:
        """Draw the longest column axes, with the labels that do not overlap."""
        loadings = self.tour.frames[frame] * self.tour.scale
        endpoints = loadings.T / np.linalg.norm(loadings, 2)
        columns = np.argsort(-np.hypot(*endpoints.T))[:MAX_AXES]
        segments = endpoints[columns, None] * [[0], [1], [np.nan]]
        self.axis_lines.set_data(*segments.reshape(-1, 2).T)
        self.figure.draw_artist(self.axis_lines)
        occupied_boxes: list[Bbox] = []
        for label, column in zip(self.labels, columns, strict=False):
            x, y = endpoints[column]
            if np.hypot(x, y) > 0.25:
                text = escape_text(truncate_text(self.tour._rows.schema.names[column]))
                label.set(text=text, position=(x, y + 0.03 * np.sign(y)))
                label.set_verticalalignment("bottom" if y > 0 else "top")
                if not (box := label.get_window_extent()).count_overlaps(occupied_boxes):
                    occupied_boxes.append(box)
                    self.figure.draw_artist(label)
