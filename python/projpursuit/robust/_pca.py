"""Robust principal components."""

from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from projpursuit import _plotting
from projpursuit._base import (
    TransformerMixin,
    by_partition,
    fit_atomically,
    warn_of_identical_rows,
)
from projpursuit._core import outliers as core
from projpursuit._input import Table, read_table
from projpursuit._input.errors import warn_caller
from projpursuit._options import check_choice, check_integer, check_number, resolve_seed
from projpursuit._preprocessing import PreprocessingOptions, TrainingData
from projpursuit._typing import (
    BoolArray,
    FloatArray,
    LabelsLike,
    Method,
    Missing,
    NameArray,
    Progress,
    RandomState,
    TableLike,
)
from projpursuit.robust import _plots
from projpursuit.robust._flagging import FlaggingEstimator
from projpursuit.robust._options import Scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from projpursuit._core.outliers import _PcaCalibration
    from projpursuit._rowwise import Columns

MIN_RELATIVE_CUTOFF = 1e-6
"""An orthogonal distance below this fraction of the first scale is rounding error."""


class RobustPCA(TransformerMixin, FlaggingEstimator):
    """Principal components that resist outliers. The columns may outnumber the rows.

    Like PCA it depends on the units of the columns, unless `standardize=True`.

    Parameters
    ----------
    n_components : int
        The number of components. A table of lower rank gets fewer, with a warning.
    scale : {"mad", "qn", "trimmed", "std"}
        The scale that each component maximizes (Li and Chen). With `"std"` and
        `refit=False` this is PCA.
    refit : bool
        Whether to exclude outliers and fit classical components to the rest. `False` gives the
        raw pursuit, which a cluster of outliers can still rotate: it inflates even a robust scale.
    trim : float
        The fraction trimmed from each tail for `scale="trimmed"`.
    level : float
        The fraction of new clean rows that is flagged. It can be changed without a refit.
    standardize : bool
        Whether each column is divided by its robust scale, for columns in different units.
    missing : {"impute", "error"}
        Whether missing values are filled from the other columns, or refused.
    random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Attributes
    ----------
    center_ : ndarray of shape (n_columns,)
        The mean of the inliers or, for a raw robust pursuit, the spatial median.
    components_ : ndarray of shape (n_components, n_columns)
        Directions in descending order of scale. `components_ * column_units_` is orthonormal.
    column_units_ : ndarray of shape (n_columns,)
        The robust scale of each column under `standardize=True`, and otherwise 1.
    loadings_ : ndarray of shape (n_components, n_columns)
        The same on robustly standardized columns.
    scales_ : ndarray of shape (n_components,)
        The scale along each, which for normal data is the standard deviation.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The squares of `scales_`, and their fractions of the total variance of the inliers.
    score_cutoff_, orthogonal_cutoff_ : float
        The distances above which a row is an outlier. They follow `level`.
    offset_ : float
        `decision_function` is `score_samples` minus this, which is -1.
    outliers_ : ndarray of bool
        The fitted rows that exceed either cutoff, at the `level` of the fit.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 3)) * [5, 1, 1]
    >>> X[:50, 2] += 40
    >>> model = RobustPCA(1).fit(X)
    >>> abs(model.components_).round(1), bool(model.outliers_[:50].all())
    (array([[1., 0., 0.]]), True)
    """

    center_: FloatArray
    components_: FloatArray
    loadings_: FloatArray
    scales_: FloatArray
    column_units_: FloatArray
    explained_variance_ratio_: FloatArray
    _calibration: "_PcaCalibration | None"
    _fixed_cutoffs: tuple[float, float]
    _plot_distances: FloatArray | None

    def __init__(
        self,
        n_components: int = 2,
        *,
        scale: Scale = "mad",
        refit: bool = True,
        trim: float = 0.2,
        level: float = 0.025,
        standardize: bool = False,
        missing: Missing = "impute",
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.n_components = n_components
        self.scale = scale
        self.refit = refit
        self.trim = trim
        self.level = level
        self.standardize = standardize
        self.missing = missing
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @fit_atomically
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Find the components of `X`."""
        self._check_level()
        component_count = check_integer("n_components", self.n_components)
        data = self._read_training({"X": X}, PreprocessingOptions(missing=self.missing))
        table = data.batch.table
        with self._create_run() as run:
            result = core.fit_robust_pca(
                table.values,
                run,
                component_count=1
                if (component_count, table.shape[1]) == (2, 1)
                else component_count,
                scale=check_choice("scale", self.scale, Scale),
                trim=check_number("trim", self.trim, 0, 0.45),
                refit=check_choice("refit", self.refit, (True, False)),
                standardize=check_choice("standardize", self.standardize, (True, False)),
                seed=resolve_seed(self.random_state),
            )
        warn_of_identical_rows(
            result["mostly_identical"], "every MAD is 0, so this is classical PCA"
        )

        self.center_, self.scales_ = result["center"], result["scales"]
        self.column_units_, self._calibration = result["column_units"], result["calibration"]
        self.components_ = result["components"] / self.column_units_
        self.loadings_ = self.components_ * result["column_scales"]
        self.explained_variance_ratio_ = result["variance_ratios"]
        distances = self._compute_distances(table)
        self.outliers_ = self._flag_outliers(distances)
        self._plot_distances = self._sample_plot_distances(distances)
        self._store_training(data)
        if (rank := len(self.scales_)) < self.n_components:
            note = f"n_components={self.n_components} reduced to the rank of X, {rank}"
            warn_caller(note)
            self.preprocessing_ = self.preprocessing_._add_note(note)
        return self

    @property
    def explained_variance_(self) -> FloatArray:
        """The variance along each component."""
        return self.scales_**2

    @property
    def score_cutoff_(self) -> float:
        """The score distance above which a row is an outlier, at the current `level`."""
        self._check_fitted()
        return self._compute_cutoffs()[0]

    @property
    def orthogonal_cutoff_(self) -> float:
        """The orthogonal distance above which a row is an outlier, at the current `level`."""
        self._check_fitted()
        return self._compute_cutoffs()[1]

    @by_partition
    def transform(self, X: TableLike) -> FloatArray:
        """Return `(X - center_) @ components_.T`."""
        return self._project(self._read_table(X), self.center_, self.components_)

    def inverse_transform(self, X: TableLike) -> FloatArray:
        """Return the points of the subspace that have these scores."""
        self._check_fitted()
        scores = read_table(X).to_numpy()
        if scores.shape[1] != len(self.scales_):
            raise ValueError(
                f"X has {scores.shape[1]} columns; expected {len(self.scales_)}, one per component"
            )
        return np.asarray(scores @ self._get_subspace()[1] * self.column_units_ + self.center_)

    @by_partition
    def score_distances(self, X: TableLike) -> FloatArray:
        """Return each row's distance from the center within the subspace, in `scales_`."""
        return np.asarray(self._compute_distances(self._read_table(X))[0])

    @by_partition
    def orthogonal_distances(self, X: TableLike) -> FloatArray:
        """Return each row's distance from the subspace."""
        return np.asarray(self._compute_distances(self._read_table(X))[1])

    def score_samples(self, X: TableLike) -> FloatArray:
        """Return minus the larger of each row's two distances, each relative to its cutoff."""
        return -self._compute_cutoff_ratios(self._compute_distance_pairs(X).T)

    @by_partition
    def explain(self, X: TableLike) -> pl.DataFrame:
        """Return each row's flag and score, and the columns that cause them.

        Returns
        -------
        polars.DataFrame
            `outlier`, and the `outlyingness` that decides it, which is minus `score_samples`;
            `columns`, the up to three names that contribute most, largest first; and
            `contributions`, a struct with a field for each column. They add up to the score.
        """
        table = self._read_table(X)
        ratios = self._compute_cutoff_ratios(self._compute_distances(table))
        with self._create_run() as run:
            contributions = core.compute_subspace_contributions(
                table.values, self._get_subspace(), self._compute_cutoffs(), run
            )
        return self._create_explanation(ratios > 1, ratios, contributions * ratios[:, None])

    def expr(self, *columns: "Columns", method: Method = "auto") -> pl.Expr:
        """Return a Polars expression that applies the model, by default as `transform`."""
        return super().expr(*columns, method="transform" if method == "auto" else method)

    def get_feature_names_out(self, input_features: LabelsLike | None = None) -> NameArray:
        """Return the names of the components: `pc1`, `pc2`, ..."""
        self._check_fitted()
        return self._create_output_names("pc", len(self.components_), input_features)

    def summary(self) -> pl.DataFrame:
        """Return the center and the components: a row for each column."""
        axes = dict(zip(self.get_feature_names_out(), self.components_, strict=True))
        return pl.DataFrame({"column": self._schema.names, "center": self.center_, **axes})

    def plot(self, X: TableLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the outlier map of the fitted rows, or of `X`: one distance against the other.

        A long table is reduced to 20,000 random rows and the 2,000 most distant ones. A model that
        was saved without its training rows needs `X`.
        """
        self._check_fitted()
        if X is None:
            distances = _plots.require_training_rows(self._plot_distances)
        else:
            distances = self._sample_plot_distances(self._compute_distance_pairs(X).T)
        cutoffs = self._compute_cutoffs()
        return _plots.plot_outlier_map(ax, distances, self._flag_outliers(distances), cutoffs)

    def _get_subspace(self) -> tuple[FloatArray, ...]:
        return self.center_, self.components_ * self.column_units_, self.scales_, self.column_units_

    def _compute_offset(self) -> float:
        return -1.0

    def _compute_cutoffs(self) -> tuple[float, float]:
        if (calibration := self._calibration) is None:
            return self._fixed_cutoffs
        level = self._check_level()
        score = core.compute_cutoff(calibration["score"], level * calibration["score_fraction"])
        orthogonal = core.compute_cutoff(
            calibration["orthogonal"], level * calibration["orthogonal_fraction"]
        )
        return score, max(orthogonal, MIN_RELATIVE_CUTOFF * float(self.scales_[0]))

    def _compute_distances(self, table: Table) -> FloatArray:
        with self._create_run() as run:
            subspace = self._get_subspace()
            return np.array(core.compute_subspace_distances(table.values, subspace, run))

    @by_partition
    def _compute_distance_pairs(self, X: TableLike) -> FloatArray:
        return self._compute_distances(self._read_table(X)).T

    def _expand_row_attributes(self, data: TrainingData) -> None:
        distances = self._compute_distance_pairs(data.inputs["X"]).T
        self.outliers_, self._plot_distances = (
            self._flag_outliers(distances),
            self._sample_plot_distances(distances),
        )

    def _sample_plot_distances(self, distances: FloatArray) -> FloatArray:
        ratios = self._compute_cutoff_ratios(distances)
        return distances[:, _plotting.sample_rows_with_extremes(ratios)]

    def _compute_cutoff_ratios(self, distances: FloatArray) -> FloatArray:
        # A cutoff is 0 if nearly all rows are at the center.
        cutoffs = np.maximum(self._compute_cutoffs(), np.finfo(float).tiny)
        with np.errstate(over="ignore"):
            ratios = np.maximum(distances[0] / cutoffs[0], distances[1] / cutoffs[1])
        return np.asarray(np.minimum(ratios, 1e300))

    def _flag_outliers(self, distances: FloatArray) -> BoolArray:
        return self._compute_cutoff_ratios(distances) > 1
