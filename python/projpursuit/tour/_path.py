"""The data of a tour, which the plot, the GIF, the page and the widget all read."""

from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, Self

import numpy as np

from projpursuit._preprocessing import Preprocessing
from projpursuit._typing import FloatArray, IntArray
from projpursuit.indices import IndexLike
from projpursuit.tour._rows import RowSample

type Kind = Literal["grand", "guided", "between"]


@dataclass(frozen=True, eq=False)
class SearchRequest:
    """A search that the viewer requests.

    Attributes
    ----------
    rows, columns
        The rows, and the indices of the columns, to search.
    start : ndarray or None
        The initial view of a local search. `None` requests a global search.
    index
        The index to maximize.
    classes : ndarray or None
        The class of each row for a supervised index, or NaN to leave the row out.
    """

    rows: RowSample
    columns: IntArray
    start: FloatArray | None
    index: IndexLike
    classes: FloatArray | None


class Searcher(Protocol):
    """Runs the viewer's searches with the options of a tour."""

    @property
    def index(self) -> IndexLike:
        """The tour's own index."""

    def search[TourType: TourPath](self, tour: TourType, request: SearchRequest) -> TourType:
        """Return the guided tour for `request`, with frames on all the columns of `tour`."""


@dataclass(frozen=True, eq=False, repr=False)
class TourPath:
    """A sequence of frames and the rows to display in them. `Tour` documents the attributes."""

    kind: Kind
    frames: FloatArray
    center: FloatArray
    scale: FloatArray
    stops: IntArray
    index_values: FloatArray
    preprocessing: Preprocessing
    _rows: RowSample = field(kw_only=True)
    _searcher: Searcher = field(kw_only=True)

    @property
    def columns(self) -> list[str]:
        """The names of the toured columns."""
        return list(self._rows.schema.names)

    @property
    def loadings(self) -> FloatArray:
        """The frames on standardized columns."""
        return self.frames * self.scale

    def _replace_frames(self, frames: FloatArray) -> Self:
        """Return a copy with other frames, to project or scale views that are not on the path."""
        return replace(self, frames=frames)

    def _project_rows(self, frame: int, max_rows: int) -> FloatArray:
        """Project the first `max_rows` sampled rows, which are in random order."""
        points: FloatArray = (self._rows.values[:max_rows] - self.center) @ self.frames[frame].T
        return points

    def _compute_axis_limit(self, frames: list[int] | None = None) -> float:
        """Return the half-width of a square that contains all but the distant outliers."""
        # A guided tour is scaled for its first and last frames, because the last is its result.
        frame_count = 2 if self.kind == "guided" else 24
        frames = frames or np.linspace(0, len(self.frames) - 1, frame_count).astype(int).tolist()
        distances = np.abs([self._project_rows(frame, 4000) for frame in frames]).max(axis=2)
        inlier_limit, tail_limit = np.quantile(distances, [0.9, 0.999], axis=1).max(axis=1)
        return 1.08 * float(min(tail_limit, 2.5 * inlier_limit) or distances.max() or 1.0)
