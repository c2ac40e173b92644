"""Outliers, depth, and robust location and scatter."""

from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from projpursuit._base import (
    OutlierMixin,
    by_partition,
    fit_atomically,
    warn_of_identical_rows,
)
from projpursuit._core import outliers as core
from projpursuit._input import Table
from projpursuit._input.errors import warn_caller
from projpursuit._options import check_choice, resolve_seed
from projpursuit._preprocessing import PreprocessingOptions, TrainingData
from projpursuit._typing import (
    FloatArray,
    IntArray,
    Missing,
    Progress,
    RandomState,
    TableLike,
)
from projpursuit.robust import _plots
from projpursuit.robust._flagging import FlaggingEstimator, sample_plot_data
from projpursuit.robust._options import Weighting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from projpursuit._core.outliers import _Calibration, _Scorer


class StahelDonoho(OutlierMixin, FlaggingEstimator):
    """Find outliers by their largest distance from the median in any projection.

    The outlyingness of a row (Huber's 6.3) is that distance in MADs, scaled to be a standard
    deviation for normal data. All results are affine equivariant, with a breakdown point near
    one half. A table with fewer than two more rows than columns instead gets a full covariance only
    along its leading principal axes. For several clusters, use `OutlierDetector`.

    Parameters
    ----------
    level : float
        The fraction of new clean rows that is flagged. It can be changed without a refit.
    weights : {"huber", "gaussian", "hard"}
        The weight of outlyingness `r` in the raw estimates: `min(1, (c/r)**2)`, `exp(-(r/c)**2)`,
        or `r <= c`, with `c` the 95% quantile of the distances of normal data.
    refit : bool
        Whether to expand the least outlying half to all inliers, and use their mean and covariance.
        The raw estimates alone miss many clustered outliers.
    skew_adjusted : bool
        Whether each side of a projection has its own scale, so that a long tail is not flagged.
        Scores and flags then come from the outlyingness, not from the Mahalanobis distance.
    missing : {"impute", "error"}
        Whether missing values are filled from the other columns, or refused.
    random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Attributes
    ----------
    location_, covariance_ : ndarray
        The final estimates.
    raw_location_, raw_covariance_ : ndarray
        Huber's (6.4) and (6.5), the second scaled to be consistent for normal data.
    deepest_point_ : ndarray
        The projection median: the point of largest `depth`.
    outliers_ : ndarray of bool
        The fitted rows that are flagged, at the `level` of the fit.
    offset_ : float
        `decision_function` is `score_samples` minus this. It follows `level`.

    Examples
    --------
    A row that is typical in each column, but not jointly:

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2)) @ [[1, 1], [0, 0.1]]
    >>> model = StahelDonoho().fit(X)
    >>> model.predict([[1, 1], [1, -1]])
    array([ 1, -1])
    """

    location_: FloatArray
    covariance_: FloatArray
    raw_location_: FloatArray
    raw_covariance_: FloatArray
    deepest_point_: FloatArray
    _calibration: "_Calibration | None"
    _fixed_offset: float
    _scorer: "_Scorer"
    _plot_data: tuple[IntArray, FloatArray] | None

    def __init__(
        self,
        *,
        level: float = 0.025,
        weights: Weighting = "huber",
        refit: bool = True,
        skew_adjusted: bool = False,
        missing: Missing = "impute",
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.level = level
        self.weights = weights
        self.refit = refit
        self.skew_adjusted = skew_adjusted
        self.missing = missing
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @fit_atomically
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Estimate location and scatter, and flag the outliers of `X`."""
        self._check_level()
        data = self._read_training({"X": X}, PreprocessingOptions(missing=self.missing))
        table = data.batch.table
        with self._create_run() as run:
            result = core.fit_stahel_donoho(
                table.values,
                run,
                weight_function=check_choice("weights", self.weights, Weighting),
                refit=check_choice("refit", self.refit, (True, False)),
                skew_adjusted=check_choice("skew_adjusted", self.skew_adjusted, (True, False)),
                seed=resolve_seed(self.random_state),
            )
        scorer = result["scorer"]
        centers, scales = scorer["column_centers"], scorer["column_scales"]
        if result["reduced_rank"] is not None:
            # A point that is reconstructed from a few axes can leave the range of a column.
            values = table.to_numpy()
            low, high = (np.array([values.min(axis=0), values.max(axis=0)]) - centers) / scales
            for point in scorer["location"], result["raw_location"], result["deepest_point"]:
                point.clip(low, high, out=point)
        squares = self._compute_squared_scores(table, scorer)
        warn_of_identical_rows(
            result["mostly_identical"], "every MAD is 0, so the other rows set the scale"
        )

        self._scorer, self._calibration = scorer, result["calibration"]
        self._plot_data = sample_plot_data(squares)
        self.location_ = centers + scales * scorer["location"]
        self.raw_location_ = centers + scales * result["raw_location"]
        self.deepest_point_ = centers + scales * result["deepest_point"]
        self.covariance_ = scales[:, None] * result["scatter"] * scales
        self.raw_covariance_ = scales[:, None] * result["raw_scatter"] * scales
        self.outliers_ = squares > -self._compute_offset()
        self._store_training(data)
        if (rank := result["reduced_rank"]) is not None:
            note = f"{table.shape[0]:,} rows are too few for the columns: reduced to rank {rank:,}"
            warn_caller(f"{note}. The variance is the same in all other directions")
            self.preprocessing_ = self.preprocessing_._add_note(note)
        return self

    @by_partition
    def outlyingness(self, X: TableLike) -> FloatArray:
        """Return each row's largest distance from the median, in MADs, over the directions."""
        table = self._read_table(X)
        with self._create_run() as run:
            return core.compute_outlyingness(table.values, self._scorer, False, run)[0]

    def depth(self, X: TableLike) -> FloatArray:
        """Return the projection depth, `1 / (1 + outlyingness)`."""
        return 1 / (1 + self.outlyingness(X))

    @by_partition
    def mahalanobis(self, X: TableLike) -> FloatArray:
        """Return the squared distance of each row under `location_` and `covariance_`."""
        table = self._read_table(X)
        with self._create_run() as run:
            return core.compute_squared_distances(table.values, self._scorer, run)

    @by_partition
    def score_samples(self, X: TableLike) -> FloatArray:
        """Return minus `mahalanobis` or, if skew adjusted, minus the squared outlyingness."""
        return -self._compute_squared_scores(self._read_table(X), self._scorer)

    @by_partition
    def explain(self, X: TableLike) -> pl.DataFrame:
        """Return each row's flag and score, and the direction and the columns that cause them.

        Returns
        -------
        polars.DataFrame
            `outlier`, and the `outlyingness` that decides it, which is the square root of minus
            `score_samples`; `columns`, the up to three names that contribute most, largest first;
            and two structs with a field for each column: `direction`, in the units of the data,
            along which the row has that outlyingness, and `contributions`, which add up to it.
        """
        table, scorer = self._read_table(X), self._scorer
        squares = self._compute_squared_scores(table, scorer)
        outlyingness = np.sqrt(squares)
        with self._create_run() as run:
            contributions, directions = core.explain_distances(table.values, scorer, run)
            directions /= np.maximum(outlyingness, np.finfo(float).tiny)[:, None]
            if scorer["skew_adjusted"] or self._calibration is None:
                outlyingness, directions = core.compute_outlyingness(
                    table.values, scorer, True, run
                )
        directions /= scorer["column_scales"]
        contributions *= outlyingness[:, None]
        if self._calibration is None:  # A model from a format 1 file keeps its outputs.
            contributions = directions * (table.to_numpy() - self.location_)
        return self._create_explanation(
            squares > -self.offset_, outlyingness, contributions, {"direction": directions}
        )

    def summary(self) -> pl.DataFrame:
        """Return each column's location and standard deviation, final and raw."""
        self._check_fitted()
        return pl.DataFrame(
            {
                "column": self._schema.names,
                "location": self.location_,
                "scale": np.sqrt(np.diag(self.covariance_)),
                "raw_location": self.raw_location_,
                "raw_scale": np.sqrt(np.diag(self.raw_covariance_)),
                "deepest_point": self.deepest_point_,
            }
        )

    def plot(self, X: TableLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each row's distance and the cutoff: the fitted rows, or those of `X`.

        A long table is reduced to 20,000 random rows and the 2,000 most distant ones. A model that
        was saved without its training rows needs `X`.
        """
        self._check_fitted()
        if X is None:
            rows, squares = _plots.require_training_rows(self._plot_data)
        else:
            rows, squares = sample_plot_data(-self.score_samples(X))
        label = "outlyingness" if self._scorer["skew_adjusted"] else "robust distance"
        return _plots.plot_row_distances(ax, rows, np.sqrt(squares), np.sqrt(-self.offset_), label)

    def _compute_offset(self) -> float:
        if self._calibration is None:
            return self._fixed_offset
        cutoff = core.compute_cutoff(self._calibration, self._check_level())
        return -cutoff * cutoff

    def _expand_row_attributes(self, data: TrainingData) -> None:
        scores = self.score_samples(data.inputs["X"])
        self._plot_data = sample_plot_data(-scores)
        self.outliers_ = scores < self.offset_

    def _compute_squared_scores(self, table: Table, scorer: "_Scorer") -> FloatArray:
        with self._create_run() as run:
            if scorer["skew_adjusted"]:
                return core.compute_outlyingness(table.values, scorer, False, run)[0] ** 2
            return core.compute_squared_distances(table.values, scorer, run)
