"""The result of a tour function, with its display and export methods."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from projpursuit._display import Displayable
from projpursuit._files import write_atomically
from projpursuit._options import check_integer
from projpursuit.tour._gif import write_gif
from projpursuit.tour._page import render_page
from projpursuit.tour._path import TourPath
from projpursuit.tour._plots import plot_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from projpursuit.tour._widget import Viewer


@dataclass(frozen=True, eq=False, repr=False)
class Tour(TourPath, Displayable):
    """A smooth path through the views of a table.

    Attributes
    ----------
    kind : {"grand", "guided", "between"}
        The function that created the tour.
    frames : ndarray of shape (n_frames, 2, n_columns)
        The views in the units of the data: frame `i` shows `(X - center) @ frames[i].T`.
    center, scale : ndarray of shape (n_columns,)
        The mean and the standard deviation of each column, excluding isolated outliers.
    stops : ndarray of int
        The indices of the target frames. The frames between them are interpolated.
    index_values : ndarray
        For a guided tour, the index at each stop. Otherwise empty.
    preprocessing : Preprocessing
        Its `summary()` lists what was done to the columns of `X` other than the annotations.
    """

    def __repr__(self) -> str:
        return (
            f"<{self.kind} tour of {self._rows.total_count:,} rows and {len(self.scale):,} columns"
            f" in {len(self.frames):,} frames>"
        )

    def summary(self) -> pl.DataFrame:
        """Return the loadings at the stops: a row for each stop and column."""
        column_count = len(self.scale)
        x, y = (self.frames[self.stops] * self.scale).transpose(1, 0, 2).reshape(2, -1)
        index_column = (
            {"index_value": self.index_values.repeat(column_count)} if self.kind == "guided" else {}
        )
        return pl.DataFrame(
            {
                "stop": np.arange(len(self.stops)).repeat(column_count),
                "frame": self.stops.repeat(column_count),
                **index_column,
                "column": self.columns * len(self.stops),
                "x": x,
                "y": y,
            }
        )

    def plot(self, *, frame: int = -1, ax: "Axes | None" = None) -> "Axes":
        """Draw one frame, by default the last, with the projected axes of the columns."""
        frame_count = len(self.frames)
        frame = check_integer("frame", frame, -frame_count, frame_count - 1) % frame_count
        return plot_frame(self, frame, ax)

    def show(self) -> "Viewer":
        """Return the viewer as a notebook widget. It needs the `widget` extra."""
        from projpursuit.tour._widget import Viewer

        return Viewer(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the viewer as one self-contained `.html` file, or a `.gif` animation.

        The HTML file contains the displayed rows of the columns that are toured, named as `label`
        or used for color, and no other column. An existing file is replaced atomically.
        """
        suffix = Path(path).suffix.lower()
        if suffix not in (".html", ".htm", ".gif"):
            raise ValueError(f"path must end in .html or .gif; got {os.fspath(path)!r}")
        with write_atomically(path) as file:
            if suffix == ".gif":
                write_gif(self, file)
            else:
                file.write(render_page(self).encode())
