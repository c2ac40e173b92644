"""The viewer as a notebook widget."""

from typing import TYPE_CHECKING, Literal, TypedDict
from uuid import uuid4

import numpy as np

from projpursuit._typing import FloatArray, IntArray, LabelsLike
from projpursuit.indices._resolve import resolve_index
from projpursuit.tour._options import Basis, read_basis
from projpursuit.tour._page import (
    INDEX_NAMES,
    bundle_scripts,
    describe_path,
    encode_frames,
    read_asset,
    serialize_tour,
)
from projpursuit.tour._path import SearchRequest
from projpursuit.tour._picture import render_picture
from projpursuit.tour._rows import RowSample
from projpursuit.tour._selection import read_groups, read_selection

try:
    import anywidget
    import traitlets
    from IPython.display import publish_display_data
except ImportError as error:
    raise ImportError(
        'the notebook viewer needs anywidget: pip install "projpursuit[widget]".'
        ' Without it, save("tour.html") writes the viewer as a page'
    ) from error

if TYPE_CHECKING:
    from projpursuit.tour._tour import Tour

MIN_SEARCH_ROWS = 5


class SearchMessage(TypedDict):
    """The message of a search button. `rows` and `columns` index the viewer's buffers."""

    id: float
    start: list[float] | None
    rows: list[int] | None
    columns: list[int]
    indexPosition: int
    colorIndex: int | Literal["groups"]


class SelectionTrait(traitlets.TraitType[IntArray, LabelsLike]):
    """Row indices, which can be assigned as a mask. Observers are notified only of a change."""

    def validate(self, viewer: "Viewer", rows: LabelsLike) -> IntArray:
        return read_selection(rows, viewer.tour._rows.total_count)

    def get(self, obj: traitlets.HasTraits, cls: type | None = None) -> IntArray:
        # A copy, because an in-place change would not reach the browser.
        return np.array(super().get(obj, cls))

    def set(self, obj: traitlets.HasTraits, value: LabelsLike) -> None:
        assert isinstance(obj, Viewer)
        indices = self.validate(obj, value)
        if not np.array_equal(indices, self.get(obj)):
            super().set(obj, indices)


class Viewer(anywidget.AnyWidget):
    """A tour in a notebook, as `Tour.show` returns it. End a cell with it to display it.

    Attributes
    ----------
    tour : Tour
        The displayed tour.
    selection : ndarray of int
        The indices of the selected rows of `X`. Assign indices, or a mask whose missing values
        count as false. It is a trait, so ``observe(callback, "selection")`` reports each change.
    climbs : list of Tour
        The guided tour of each search in the viewer, computed on the displayed or selected rows.
    """

    _esm = bundle_scripts()
    _css = read_asset("viewer.css")
    _description = traitlets.Dict().tag(sync=True)
    _points = traitlets.Bytes().tag(sync=True)
    _frames = traitlets.Bytes().tag(sync=True)
    _row_indices = traitlets.Bytes().tag(sync=True)
    _annotations = traitlets.Bytes().tag(sync=True)
    # The row indices of each painted group.
    _groups = traitlets.List[list[int]]().tag(sync=True)
    # The paused view in the format of `encode_frames`, or empty during playback.
    _view = traitlets.List[float]().tag(sync=True)
    selection: SelectionTrait = SelectionTrait(()).tag(
        sync=True, to_json=lambda indices, _: indices.tolist()
    )

    def __init__(self, tour: "Tour") -> None:
        self.tour = tour
        self.climbs: list[Tour] = []
        self._id = uuid4().hex
        self._axis_limit = tour._compute_axis_limit()
        self._paused_view: FloatArray = tour.frames[0]
        self._has_picture = False
        description, buffers = serialize_tour(tour)
        super().__init__(_description=description | {"id": self._id}, **buffers)
        self.observe(self._handle_pause, "_view")
        self.on_msg(self._handle_search_message)

    def __repr__(self) -> str:
        return f"Viewer({self.tour!r})"

    def _ipython_display_(self) -> None:
        """Display a static picture, which the saved notebook keeps, and then the widget."""
        self._has_picture = True
        self._publish_picture(is_update=False)
        if bundle := self._repr_mimebundle_():
            publish_display_data(*bundle)  # type: ignore[no-untyped-call]

    @property
    def view(self) -> FloatArray:
        """The view where the viewer last paused, as two directions in the units of the data.

        Assign a `View`, a pair of column names or two directions to pause at that view.
        """
        return self._paused_view.copy()

    @view.setter
    def view(self, basis: Basis) -> None:
        tour = self.tour
        directions = read_basis(basis, tour._rows.schema, "view")
        loadings = (directions * tour.scale)[:, tour.scale > 0]
        norms = np.linalg.norm(loadings, axis=1, keepdims=True)
        if not norms.all() or np.linalg.matrix_rank(loadings / norms, tol=1e-6) < 2:
            raise ValueError("view must be two independent directions on nonconstant columns")
        # Each axis is scaled to fill the plot.
        axes = tour._replace_frames(np.stack([directions, directions], axis=1))
        limits = [[axes._compute_axis_limit([axis])] for axis in range(2)]
        self._view = (loadings / limits).ravel().tolist()
        self._paused_view = directions.copy()

    @property
    def groups(self) -> IntArray:
        """The painted group of each row of `X`, from 0 to 6, or -1. Assign it to paint rows."""
        groups = np.full(self.tour._rows.total_count, -1, dtype=np.int64)
        for group, indices in enumerate(self._groups):
            groups[indices] = group
        return groups

    @groups.setter
    def groups(self, groups: LabelsLike) -> None:
        self._groups = read_groups(groups, self.tour._rows.total_count)

    def _decode_view(self, loadings: list[float]) -> FloatArray:
        """Invert `encode_frames` for one frame."""
        scale = self.tour.scale
        directions = np.zeros((2, len(scale)))
        directions[:, scale > 0] = np.reshape(loadings, (2, -1)) / scale[scale > 0]
        return directions * self._axis_limit

    def _handle_pause(self, _: object) -> None:
        if self._view:
            self._paused_view = self._decode_view(self._view)
            if self._has_picture:
                self._publish_picture(is_update=True)

    def _publish_picture(self, *, is_update: bool) -> None:
        html = render_picture(self.tour, self._paused_view, self._id)
        publish_display_data(  # type: ignore[no-untyped-call]
            {"text/html": html}, transient={"display_id": self._id}, update=is_update
        )

    def _handle_search_message(self, _: object, message: SearchMessage, buffers: object) -> None:
        """Send the guided tour of the requested search, or an error for the viewer to display."""
        tour = self.tour
        try:
            result = tour._searcher.search(tour, self._read_search_message(message))
        except (Exception, KeyboardInterrupt) as error:
            self.send({"id": message["id"], "error": str(error) or type(error).__name__})
            return
        self.climbs.append(result)
        center = (result.center - tour.center)[tour.scale > 0] / tour.scale[tour.scale > 0]
        path = describe_path(result) | {"center": center.tolist()}
        self.send({"id": message["id"], "path": path}, [encode_frames(result, tour.scale)])

    def _read_search_message(self, message: SearchMessage) -> SearchRequest:
        rows, position = self.tour._rows, message["indexPosition"]
        if message["rows"] is not None:
            rows = rows.take(np.array(message["rows"]))
            if len(rows.values) < MIN_SEARCH_ROWS:
                raise ValueError(f"select at least {MIN_SEARCH_ROWS} rows; got {len(rows.values)}")
        if position == 0:
            index = self.tour._searcher.index
            classes = None if rows.classes is None else rows.classes.astype(np.float64)
        else:
            index, classes = INDEX_NAMES[position - 1], None
            if getattr(resolve_index(index), "needs_labels", False):
                classes = self._get_color_classes(rows, message["colorIndex"])
        columns = np.flatnonzero(self.tour.scale > 0)[message["columns"]]
        start = None if message["start"] is None else self._decode_view(message["start"])
        return SearchRequest(rows, columns, start, index, classes)

    def _get_color_classes(self, rows: RowSample, color: int | Literal["groups"]) -> FloatArray:
        """Return the class codes of the column in the Colour menu. Unpainted rows are one class."""
        if color == "groups":
            return self.groups[rows.row_indices].astype(np.float64)
        if not 0 <= color < len(rows.annotations) or rows.annotations[color].classes is None:
            raise ValueError("this index needs classes; choose them in the Colour menu")
        return rows.annotations[color].values
