"""The functions that create grand, guided and interpolated tours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from projpursuit._core import tour as core
from projpursuit._input import read_table
from projpursuit._options import check_integer, resolve_seed
from projpursuit._preprocessing import Preprocessing
from projpursuit._preprocessing.rank import add_rank_notes
from projpursuit._typing import FloatArray, LabelsLike, Missing, Progress, RandomState, TableLike
from projpursuit.explore._estimator import Optimizer, ProjectionPursuit, Sphering
from projpursuit.indices import IndexLike
from projpursuit.indices._resolve import resolve_index
from projpursuit.tour._input import read_tour_input
from projpursuit.tour._options import MAX_VIEWS, Basis, check_step, read_basis, resolve_sphering
from projpursuit.tour._path import Kind, SearchRequest, TourPath
from projpursuit.tour._rows import RowSample
from projpursuit.tour._tour import Tour

if TYPE_CHECKING:
    from projpursuit._core.tour import _Tour

GUIDED_STEP = 0.01


def grand(
    X: TableLike,
    *,
    n_views: int = 10,
    color: str | LabelsLike | None = None,
    label: str | LabelsLike | None = None,
    sphering: Sphering = "auto",
    step: float = 0.02,
    max_rows: int = 100_000,
    missing: Missing = "impute",
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Tour:
    """Tour random planes, from the first two columns and back to them.

    Parameters
    ----------
    X : table
        Its text columns are not toured: they color the rows and appear in the tooltip. Dates,
        lists and identifiers are excluded, with a warning.
    n_views : int
        The number of planes to pass through.
    color : vector or str, optional
        A class or a number for each row, or the name of such a column of `X`. A column of ten
        values or fewer counts as classes, and is not toured.
    label : vector or str, optional
        An identifier for each row, or the name of such a column, which is then not toured.
    sphering : {"auto", "robust", "classical", "standardize", "off"}
        The space that the plane moves in, as for `ProjectionPursuit`. `"auto"` standardizes the
        columns, excluding isolated outliers, and keeps their correlations.
    step : float
        The maximum angle between frames, in radians. Playback is at 30 frames per second.
    max_rows : int
        The maximum number of rows to display, sampled at random. The sample is also limited to
        5,000,000 values.
    missing : {"impute", "error"}
        Whether to fill missing values by random draws given the other columns, or refuse them.
    random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> tour = grand(X, n_views=3)
    >>> tour.frames.shape[1:], len(tour.stops)
    ((2, 5), 4)
    """
    view_count, step = check_integer("n_views", n_views, 2, MAX_VIEWS), check_step(step)
    seed = resolve_seed(random_state)
    tour_input = read_tour_input(X, color, label, missing=missing, seed=seed, n_threads=n_threads)
    rows = tour_input.sample_rows(max_rows)
    model = ProjectionPursuit(random_state=seed, n_threads=n_threads, progress=progress)
    problem = model.set_params(sphering=resolve_sphering(sphering, tour_input.table))._problem(
        tour_input.table, None, 2
    )
    with problem.run() as run:
        path = core.build_grand_tour(
            tour_input.table.values, view_count, sphering == "auto", problem.settings, step, run
        )
    return _build_tour("grand", path, rows, tour_input.preprocessing, model)


def guided(
    X: TableLike,
    y: str | LabelsLike | None = None,
    *,
    index: IndexLike = "entropy",
    start: Basis | None = None,
    optimizer: Optimizer = "auto",
    color: str | LabelsLike | None = None,
    label: str | LabelsLike | None = None,
    sphering: Sphering = "auto",
    step: float = GUIDED_STEP,
    max_rows: int = 100_000,
    missing: Missing = "impute",
    random_state: RandomState = 0,
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Tour:
    """Follow the optimizer as it maximizes an index.

    With no `start`, the tour runs from a random view to one as good as `ProjectionPursuit` finds.
    If optimization from that view would reach a different local maximum, the tour first
    interpolates toward the best one.

    Parameters
    ----------
    X, color, label, step, max_rows, missing
        As for `grand`.
    y : vector or str, optional
        The classes for the LDA and PDA indices, or the name of their column. Rows without a class
        are left out, or refused under ``missing="error"``.
    start : View, pair of column names, or array of shape (2, n_columns), optional
        The initial view. At a local maximum of a built-in index, the less informative axis is
        replaced if that increases the index by 10%, and optimization continues.
    index, optimizer, sphering, random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> X[:250, 2] += 6
    >>> tour = guided(X)
    >>> bool(tour.index_values[-1] > tour.index_values[0])
    True
    >>> int(abs(tour.loadings[-1, 0]).argmax())
    2
    """
    step, seed = check_step(step), resolve_seed(random_state)
    tour_input = read_tour_input(
        X,
        color,
        label,
        y,
        needs_classes=getattr(resolve_index(index), "needs_labels", False),
        missing=missing,
        seed=seed,
        n_threads=n_threads,
    )
    table = tour_input.table
    model = ProjectionPursuit(
        index=index,
        optimizer=optimizer,
        sphering=sphering,
        random_state=seed,
        n_threads=n_threads,
        progress=progress,
    )
    problem = model._problem(table, tour_input.get_classes(), 2)
    start_basis = None if start is None else read_basis(start, table.schema, "start")
    rows = tour_input.sample_rows(max_rows, problem.spec.labels)
    with problem.run() as run:
        path = core.build_guided_tour(
            table.values, problem.spec, start_basis, problem.settings, step, run
        )
    return _build_tour("guided", path, rows, tour_input.preprocessing, model)


def between(
    X: TableLike,
    bases: ProjectionPursuit | Sequence[Basis] | FloatArray,
    *,
    color: str | LabelsLike | None = None,
    label: str | LabelsLike | None = None,
    sphering: Sphering = "auto",
    step: float = 0.02,
    max_rows: int = 100_000,
    missing: Missing = "impute",
    n_threads: int | None = None,
    progress: Progress = "auto",
) -> Tour:
    """Interpolate between given views. Each is shown unchanged, except for the length of its axes.

    Parameters
    ----------
    X, color, label, step, max_rows, missing, n_threads, progress
        As for `grand`.
    bases : ProjectionPursuit, or sequence of views
        A fitted model supplies its `views_` and its `preprocessing_`. A view is a `View`, a pair of
        column names, or two directions in the units of `X` as an array of shape (2, n_columns).
    sphering : {"auto", "robust", "classical", "standardize", "off"}
        The space that the plane moves in. `"auto"` is `"robust"`, or `"standardize"` for a table
        with more than 1,000 columns, or with at most one more row than columns.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> tour = between(X, [("x0", "x1"), ("x0", "x2")])
    >>> abs(tour.loadings[tour.stops[1]]).round(2)
    array([[1., 0., 0.],
           [0., 0., 1.]])
    """
    step, fitted = check_step(step), None
    if isinstance(bases, ProjectionPursuit):
        bases._check_fitted()
        fitted, bases = bases.preprocessing_, bases.views_
    tour_input = read_tour_input(
        X, color, label, fitted=fitted, missing=missing, n_threads=n_threads
    )
    table = tour_input.table
    if not 1 <= len(bases) <= MAX_VIEWS:
        raise ValueError(f"bases must contain 1 to {MAX_VIEWS:,} views; it has {len(bases):,}")
    views = [read_basis(basis, table.schema, f"bases[{i}]") for i, basis in enumerate(bases)]
    rows = tour_input.sample_rows(max_rows)
    model = ProjectionPursuit(
        sphering=resolve_sphering(sphering, table), n_threads=n_threads, progress=progress
    )
    problem = model._problem(table, None, 2)
    with problem.run() as run:
        path = core.build_planned_tour(table.values, views, problem.settings, step, run)
    return _build_tour("between", path, rows, tour_input.preprocessing, model)


@dataclass(frozen=True)
class ViewSearcher:
    """The options with which the viewer searches. Unlike a closure, it can be pickled."""

    index: IndexLike
    optimizer: Optimizer
    sphering: Sphering
    n_threads: int | None

    def search[TourType: TourPath](self, tour: TourType, request: SearchRequest) -> TourType:
        """Return the guided tour for `request`, with frames on all the columns of `tour`."""
        rows, columns, classes = request.rows, request.columns, request.classes
        order = np.argsort(rows.row_indices)
        if classes is not None:
            order = order[~np.isnan(classes[order])]
        table = read_table(rows.values[order[:, None], columns], name="the selection")
        model = ProjectionPursuit(
            index=request.index,
            # The tour's optimizer may not support another index.
            optimizer=self.optimizer if request.index is self.index else "auto",
            sphering=self.sphering,
            random_state=0,
            n_threads=self.n_threads,
            progress=False,
        )
        problem = model._problem(table, None if classes is None else classes[order], 2)
        start = None if request.start is None else np.ascontiguousarray(request.start[:, columns])
        with problem.run() as run:
            path = core.build_guided_tour(
                table.values, problem.spec, start, problem.settings, GUIDED_STEP, run
            )
        column_frames = path["frames"].reshape(-1, 2, len(columns))
        frames = np.zeros((len(column_frames), 2, len(tour.scale)))
        center, scale = np.median(rows.values, axis=0), tour.scale.copy()
        frames[:, :, columns] = column_frames
        center[columns], scale[columns] = path["center"], path["scale"]
        return replace(
            tour,
            kind="guided",
            frames=frames,
            center=center,
            scale=scale,
            stops=np.array(path["keyframe_indices"], dtype=np.int64),
            index_values=path["index_values"],
            _rows=rows,
        )


def _build_tour(
    kind: Kind,
    path: "_Tour",
    rows: RowSample,
    preprocessing: Preprocessing,
    model: ProjectionPursuit,
) -> Tour:
    """Convert a path from Rust. The unfitted `model` has the options that computed it."""
    sphering = model.sphering if kind == "guided" else "auto"
    preprocessing = add_rank_notes(preprocessing, path["rank"])
    if count := path["outlier_count"]:
        note = f"{count:,} isolated row(s) displayed, but excluded from the scaling of the tour"
        preprocessing = preprocessing._add_note(note)
    return Tour(
        kind,
        path["frames"].reshape(-1, 2, len(rows.schema.names)),
        path["center"],
        path["scale"],
        np.array(path["keyframe_indices"], dtype=np.int64),
        path["index_values"],
        preprocessing,
        _rows=rows,
        _searcher=ViewSearcher(model.index, model.optimizer, sphering, model.n_threads),
    )
