"""The exploratory estimator."""

from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning

from projpursuit._base import (
    Estimator,
    TransformerMixin,
    by_partition,
    fit_atomically,
    warn_of_identical_rows,
)
from projpursuit._core.explore import find_views
from projpursuit._input import Table, read_table
from projpursuit._input.errors import warn_caller
from projpursuit._options import check_choice, check_integer, check_number, resolve_seed
from projpursuit._plotting import sample_plot_rows
from projpursuit._plotting.colors import read_colors
from projpursuit._preprocessing import PreprocessingOptions
from projpursuit._preprocessing.rank import add_rank_notes
from projpursuit._typing import (
    BoolArray,
    ColumnTransform,
    FloatArray,
    IntArray,
    LabelsLike,
    Missing,
    NameArray,
    Progress,
    RandomState,
    TableLike,
)
from projpursuit.explore._held_out import compute_held_out_scores
from projpursuit.explore._mixing import estimate_mixing
from projpursuit.explore._options import (
    Null,
    Optimizer,
    Ranking,
    Sphering,
    Strategy,
)
from projpursuit.explore._plot import plot_view
from projpursuit.explore._problem import SearchProblem, create_problem
from projpursuit.explore._relations import Relation, create_relation
from projpursuit.explore._results import Significance, Stability, StopReason, View
from projpursuit.explore._significance import compute_significance, count_significant_directions
from projpursuit.explore._stability import compute_stability
from projpursuit.indices import Index, IndexLike
from projpursuit.indices._resolve import resolve_index

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from projpursuit._core.explore import _ViewFit

__all__ = ["Optimizer", "ProjectionPursuit", "Sphering", "View"]


class ProjectionPursuit(TransformerMixin, Estimator):
    """Find the linear views of a table that maximize a projection index.

    Parameters
    ----------
    n_components : int or "auto"
        The number of directions in a view. `"auto"` keeps those that are significant: against
        the unimodal null for `index="auto"`, and otherwise against a normal distribution. If none
        is, `views_` holds the best single directions and `transform` returns no columns.
    index : "auto", str, Index or callable
        `"auto"` ranks views from entropy, valleys, nearest neighbors and PCA by how well they
        separate groups and keep similar rows together. It is `"entropy"` unless the search is
        joint, whitened, of at most three axes, and `ranking="auto"`. Otherwise one of
        `projpursuit.indices`, its snake-case name, or a function to maximize. A function receives
        every row in order, as a vector for one axis and otherwise with a column for each axis, and
        is called on one thread.
    strategy : {"auto", "joint", "stepwise", "backward", "deflation", "removal"}
        How multiple directions are found (Huber's section 7). `"auto"` is `"joint"` for up to
        three and `"deflation"` for more. Only `"removal"` gives correlated axes.
    optimizer : {"auto", "lbfgs", "rosenbrock"}
        `"auto"` is L-BFGS if the index has a gradient, and otherwise Rosenbrock's method.
    sphering : {"auto", "robust", "classical", "standardize", "off"}
        The preprocessing. `"robust"` excludes isolated outliers, keeps discrete columns from
        dominating the index, and whitens; `"classical"` only whitens; `"standardize"` scales each
        column to unit variance; `"off"` only centers. `"auto"` is `"standardize"` for the PDA
        index and `"robust"` for all others.
    ranking : {"auto", "index"}
        `"index"` ranks the views by index value. So does `"auto"`, except for `index="auto"` and
        for whitened entropy views of two or three axes: among those within 15% of the best value,
        the one with the most well-separated density modes is ranked first.
    n_starts : int, optional
        The number of starting directions. By default 32 to 512, depending on the table's shape.
    n_views : int
        The maximum number of `views_`.
    max_nonzero_loadings : int, optional
        The most columns that one axis may use. Each axis is replaced by its best least-squares
        approximation of that size, so the axes may be correlated.
    level : float
        The largest p-value at which `n_components="auto"` keeps a direction.
    missing : {"impute", "error"}
        Whether missing values are filled from the other columns, or refused.
    column_transform : {None, "auto", "power"}
        A monotone transform of each column before the search: "auto" applies asinh to heavy-tailed
        columns, and "power" fits a Yeo-Johnson transform to every one. The fitted attributes are
        then in the units of `preprocessing_.transform(X)`.
    random_state : int, Generator or None
        The same value gives the same result at any number of threads.
    n_threads : int, optional
        By default `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else the available cores.
    progress : "auto" or bool
        `"auto"` shows a progress bar after two seconds in a terminal or notebook.

    Attributes
    ----------
    n_components_ : int
        The number of directions.
    center_ : ndarray of shape (n_columns,)
        The column means of the inlier rows.
    components_ : ndarray of shape (n_components, n_columns)
        The directions of the best view in the units of the data, highest index first. After
        whitening, the inlier rows have unit variance along each.
    loadings_ : ndarray of shape (n_components, n_columns)
        The same directions on standardized columns. The largest loading of each is positive.
    mixing_ : ndarray of shape (n_columns, n_components)
        The regression of the columns on the scores, which `inverse_transform` applies.
    index_value_ : float
        The index of the best view on the preprocessed rows; entropy for `index="auto"`.
    views_ : list of View
        The distinct views, best first, each with its `kind`.
    relations_ : list of Relation
        The columns that others determine linearly, to within 3% of their standard deviation.
    outliers_ : ndarray of bool, shape (n_rows,)
        Which rows were excluded from the search.
    stop_reason_ : {"converged", "evaluation_limit"}
        Why the local optimization of the best view ended.
    preprocessing_ : Preprocessing
        What was done to the table: imputation, excluded columns and rows, and reduced rank.

    Examples
    --------
    Two clusters in one column, and noise of much larger variance in another:

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 3)) * [20, 1, 1]
    >>> X[:250, 2] += 6
    >>> abs(ProjectionPursuit(n_components=1).fit(X).loadings_).round(1)
    array([[0., 0., 1.]])
    """

    n_components_: int
    center_: FloatArray
    components_: FloatArray
    loadings_: FloatArray
    mixing_: FloatArray
    index_value_: float
    views_: list[View]
    relations_: list[Relation]
    outliers_: BoolArray
    stop_reason_: StopReason
    # The plotted training rows and their scores on all views. `None` if loaded without them.
    _plotted_rows: IntArray | None
    _row_scores: FloatArray | None

    def __init__(
        self,
        n_components: int | Literal["auto"] = 2,
        *,
        index: IndexLike = "auto",
        strategy: Strategy = "auto",
        optimizer: Optimizer = "auto",
        sphering: Sphering = "auto",
        ranking: Ranking = "auto",
        n_starts: int | None = None,
        n_views: int = 5,
        max_nonzero_loadings: int | None = None,
        level: float = 0.01,
        missing: Missing = "impute",
        column_transform: ColumnTransform = None,
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.n_components = n_components
        self.index = index
        self.strategy = strategy
        self.optimizer = optimizer
        self.sphering = sphering
        self.ranking = ranking
        self.n_starts = n_starts
        self.n_views = n_views
        self.max_nonzero_loadings = max_nonzero_loadings
        self.level = level
        self.missing = missing
        self.column_transform = column_transform
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @fit_atomically
    def fit(self, X: TableLike, y: LabelsLike | None = None) -> Self:
        """Search `X`. Only the LDA and PDA indices use the class labels `y`."""
        data = self._read_training({"X": X, "y": y}, self._create_preprocessing_options())
        table, y = data.batch.table, data.batch.codes
        component_count = self._resolve_component_count(table, y)
        try:
            problem, result = self._search_table(table, y, max(component_count, 1))
        except ValueError as error:
            # The rank is known only inside the search.
            if not str(error).startswith("n_components=2 exceeds the 1 "):
                raise
            warn_caller("X has rank 1, so the view has 1 component")
            component_count = 1
            problem, result = self._search_table(table, y, 1)
        views = [
            View(
                components=view["components"],
                loadings=view["components"] * result["scale"],
                index_value=view["index_value"],
                component_values=view["component_values"],
                n_starts=view["start_count"],
                stop_reason="converged" if view["converged"] else "evaluation_limit",
                kind=view["kind"],
            )
            for view in result["views"]
        ]
        warn_of_identical_rows(
            result["mostly_identical"], "their MAD is 0, and they dominate every view"
        )
        if views[0].stop_reason != "converged":
            message = "the best view reached the evaluation limit before it converged"
            warn_caller(message, ConvergenceWarning)
        plotted_rows = sample_plot_rows(table.shape[0])
        row_scores = self._project(
            table.take(plotted_rows),
            result["center"],
            np.vstack([view.components for view in views]),
        )
        inlier_rows = plotted_rows[~np.isin(plotted_rows, result["outliers"])]
        components = views[0].components[:component_count]

        self._store_fit(
            views=views,
            relations=[create_relation(table.schema.names, **item) for item in result["relations"]],
            mixing=estimate_mixing(table, inlier_rows, result["center"], components),
            center=result["center"],
            component_count=component_count,
            row_count=table.shape[0],
            outlier_rows=result["outliers"].astype(np.int64),
            plotted_rows=plotted_rows if data.rows is None else data.rows[plotted_rows],
            row_scores=compute_held_out_scores(problem, plotted_rows, row_scores),
        )
        self._store_training(data)
        self.preprocessing_ = add_rank_notes(self.preprocessing_, result["rank"])
        if (self.n_components, component_count) == (2, 1):
            self.preprocessing_ = self.preprocessing_._add_note(
                "rank 1, so the view has 1 component"
            )
        if outlier_count := len(result["outliers"]):
            note = f"{outlier_count:,} isolated row(s) excluded; see outliers_"
            self.preprocessing_ = self.preprocessing_._add_note(note)
        return self

    def significance(
        self,
        X: TableLike,
        y: LabelsLike | None = None,
        *,
        null: Null = "unimodal",
        n_replicates: int = 199,
    ) -> Significance:
        """Test the directions of `X` sequentially, with one p-value for each component.

        The search runs on `X` and on replicates from the null distribution, so the p-values account
        for it. By default that is the whole search of `index="auto"`, the statistic is the
        separation of 1,000 random rows, and each of `views_` gets a p-value too. With another index
        or null, it is the search for one direction, on at most 20,000 rows or 400 for each column.
        Repeated rows count once.

        Parameters
        ----------
        X, y
            As for `fit`: the training rows, or new ones.
        null : {"unimodal", "normal", "elliptical", "independent"}
            The null hypothesis: no groups, with the correlations, skewness and ties of the columns;
            a normal distribution; any elliptical distribution, so that heavy tails alone are not
            significant; or independent columns with the observed marginals.
            The LDA and PDA indices are always tested against permuted class labels.
        n_replicates : int
            The maximum number of replicates for one p-value. The smallest possible p-value is
            `1 / (1 + n_replicates)`.
        """
        problem = self._read_problem(X, y)
        return compute_significance(problem, self.views_, null, n_replicates)

    def stability(
        self,
        X: TableLike,
        y: LabelsLike | None = None,
        *,
        n_replicates: int = 100,
        coverage: float = 0.9,
    ) -> Stability:
        """Repeat the whole fit on bootstrap samples of `X`, and compare their views with this one.

        Parameters
        ----------
        X, y
            As for `fit`.
        n_replicates : int
            The number of bootstrap samples.
        coverage : float
            The fraction of the samples that each loading's interval contains.
        """
        problem = self._read_problem(X, y)
        return compute_stability(problem, self.views_[0].components, n_replicates, coverage)

    @by_partition
    def transform(self, X: TableLike) -> FloatArray:
        """Return `(X - center_) @ components_.T`."""
        return self._project(self._read_table(X), self.center_, self.components_)

    def inverse_transform(self, X: TableLike) -> FloatArray:
        """Return `X @ mixing_.T + center_` for scores `X`, with any `column_transform` undone."""
        self._check_fitted()
        scores = read_table(X).to_numpy()
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {scores.shape[1]} columns; expected {self.n_components_}, one per component"
            )
        return self.preprocessing_._invert_transforms(scores @ self.mixing_.T + self.center_)

    def get_feature_names_out(self, input_features: LabelsLike | None = None) -> NameArray:
        """Return the names of the axes: `pp1`, `pp2`, ..."""
        self._check_fitted()
        return self._create_output_names("pp", len(self.components_), input_features)

    def summary(self, view: int = 0) -> pl.DataFrame:
        """Return the loadings of `views_[view]`: a row for each input column, a column per axis."""
        loadings = self._get_view(view).loadings
        axes = dict(zip(self.get_feature_names_out(), loadings, strict=False))
        return pl.DataFrame({"column": self._schema.names, **axes})

    def plot(
        self,
        X: TableLike | None = None,
        *,
        color: str | LabelsLike | None = None,
        view: int = 0,
        components: tuple[int, int] = (0, 1),
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a view: a scatter plot with the loading vectors, or a histogram for one axis.

        Parameters
        ----------
        X : table, optional
            The rows to draw, of which at most 20,000 are sampled. By default the training rows
            without the outliers; for a supervised index and under 20 rows for each column, each as
            held out of a fivefold refit. Required if the model was loaded without its rows.
        color : vector or str, optional
            A class or a number for each row, or the name of such a column of `X`.
        view : int
            The index into `views_`.
        components : pair of int
            The two axes to draw, for a view with more.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on.
        """
        selected_view = self._get_view(view)
        if X is None:
            rows, scores = self._get_training_scores(view)
            row_count = len(self.outliers_)
        else:
            table = self._read_table(X)
            row_count = table.shape[0]
            rows = sample_plot_rows(row_count)
            scores = self._project(table.take(rows), self.center_, selected_view.components)
        axes = [0]
        if (last_axis := len(selected_view.components) - 1) > 0:
            axes = [check_integer("components", axis, 0, last_axis) for axis in components]
        return plot_view(
            scores[:, axes],
            selected_view.loadings[axes],
            axis_names=[f"pp{axis + 1}" for axis in axes],
            column_names=self._schema.names,
            colors=None if color is None else read_colors(color, X, row_count, rows),
            ax=ax,
        )

    def _create_preprocessing_options(self) -> PreprocessingOptions:
        index = resolve_index(self.index)
        is_supervised = isinstance(index, Index) and index.needs_labels
        return PreprocessingOptions(
            missing=self.missing,
            column_transform=self.column_transform,
            target="classes" if is_supervised else None,
        )

    def _read_problem(self, X: TableLike, y: LabelsLike | None) -> SearchProblem:
        """Encode `X` and `y` as `fit` does, for another search."""
        options = self._create_preprocessing_options()
        if options.target and y is None:
            raise ValueError(f"index={self.index!r} requires a class label for each row; pass y")
        draw_seed = None if options.target else resolve_seed(self.random_state)
        batch = self._read_batch({"X": X, "y": y}, options, draw_seed=draw_seed)
        return self._problem(batch.table, batch.codes, len(self.views_[0].components))

    def _search_table(
        self, table: Table, y: LabelsLike | None, component_count: int
    ) -> tuple[SearchProblem, "_ViewFit"]:
        problem = self._problem(table, y, component_count)
        with problem.run() as run:
            return problem, find_views(table.values, problem.spec, problem.settings, run)

    def _resolve_component_count(self, table: Table, y: LabelsLike | None) -> int:
        if not isinstance(self.n_components, str):
            return check_integer("n_components", self.n_components)
        check_choice("n_components", self.n_components, ["auto"])
        problem = self._problem(table, y, 1)
        return count_significant_directions(problem, check_number("level", self.level, 1e-5, 0.5))

    def _problem(self, table: Table, y: LabelsLike | None, component_count: int) -> SearchProblem:
        return create_problem(self, table, y, component_count)

    def _store_fit(
        self,
        *,
        views: list[View],
        relations: list[Relation],
        mixing: FloatArray,
        center: FloatArray,
        component_count: int,
        row_count: int,
        outlier_rows: IntArray,
        plotted_rows: IntArray | None,
        row_scores: FloatArray | None,
    ) -> None:
        self.views_ = views
        self.relations_ = relations
        self.mixing_ = mixing
        self.center_ = center
        self.n_components_ = component_count
        self.components_ = views[0].components[:component_count]
        self.loadings_ = views[0].loadings[:component_count]
        self.index_value_ = views[0].index_value
        self.stop_reason_ = views[0].stop_reason
        self.outliers_ = np.zeros(row_count, dtype=bool)
        self.outliers_[outlier_rows] = True
        self._plotted_rows = plotted_rows
        self._row_scores = row_scores

    def _get_view(self, view_index: int) -> View:
        self._check_fitted()
        return self.views_[check_integer("view", view_index, 0, len(self.views_) - 1)]

    def _get_training_scores(self, view_index: int) -> tuple[IntArray, FloatArray]:
        """Return the indices of the stored inlier rows, and their scores on one view."""
        rows = self._plotted_rows
        if rows is None or self._row_scores is None:
            raise ValueError(
                "this model was saved without training rows; pass X to plot, or save it with"
                " include_training_rows=True"
            )
        is_inlier = ~self.outliers_[rows]
        view_scores = np.hsplit(self._row_scores, len(self.views_))[view_index]
        return rows[is_inlier], view_scores[is_inlier]
