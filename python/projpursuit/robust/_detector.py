"""The general-purpose outlier detector."""

from typing import TYPE_CHECKING, Any, Self

import polars as pl

from projpursuit._base import OutlierMixin, by_partition, fit_atomically, warn_of_identical_rows
from projpursuit._core import detector as core
from projpursuit._core.outliers import compute_cutoff
from projpursuit._input import Table
from projpursuit._options import resolve_seed
from projpursuit._preprocessing import PreprocessingOptions, TrainingData
from projpursuit._typing import FloatArray, IntArray, Missing, Progress, RandomState, TableLike
from projpursuit.robust import _plots
from projpursuit.robust._flagging import FlaggingEstimator, sample_plot_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from projpursuit._core.outliers import _Calibration


class OutlierDetector(OutlierMixin, FlaggingEstimator):
    """Find outliers in a table of any distribution, and name the columns at fault.

    It handles several clusters, skewed and zero-inflated columns, local anomalies and wide tables.
    A row is outlying if it is far from a robust ellipsoid, from every component of an ensemble of
    mixtures, or from the nearest prototypes. The cutoff comes from held-out rows. The model holds
    no training row.

    Parameters
    ----------
    level : float
        The fraction of new clean rows that is flagged. It can be changed without a refit.
    missing : {"impute", "error"}
        Whether missing values are filled from the other columns, or refused.
    random_state, n_threads, progress
        As for `ProjectionPursuit`.

    Attributes
    ----------
    outliers_ : ndarray of bool
        The fitted rows that are flagged, at the `level` of the fit.
    offset_ : float
        `decision_function` is `score_samples` minus this. It follows `level`.

    Examples
    --------
    A row between two clusters, and one with a faulty second column:

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> X[:500, 0] += 20
    >>> model = OutlierDetector().fit(X)
    >>> model.predict([[20, 0, 0], [10, 0, 0], [0, 8, 0]])
    array([ 1, -1, -1])
    >>> model.explain([[0, 8, 0]])["columns"].to_list()
    [['x1']]
    """

    _state: dict[str, Any]
    _calibration: "_Calibration"
    _plot_data: tuple[IntArray, FloatArray] | None

    def __init__(
        self,
        *,
        level: float = 0.025,
        missing: Missing = "impute",
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.level = level
        self.missing = missing
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @fit_atomically
    def fit(self, X: TableLike, y: object = None) -> Self:
        """Model the typical rows of `X`, and flag the others."""
        level = self._check_level()
        data = self._read_training({"X": X}, PreprocessingOptions(missing=self.missing))
        table, seed = data.batch.table, resolve_seed(self.random_state)
        with self._create_run() as run:
            self._state, self._calibration, is_tied = core.fit_detector(table.values, seed, run)
        warn_of_identical_rows(is_tied, "the other rows set the scale")
        outlyingness = self._compute_outlyingness(table)
        self.outliers_ = outlyingness > compute_cutoff(self._calibration, level)
        self._plot_data = sample_plot_data(outlyingness)
        self._store_training(data)
        return self

    @by_partition
    def outlyingness(self, X: TableLike) -> FloatArray:
        """Return a positive score of each row: about 1 if it is typical, and more for outliers."""
        return self._compute_outlyingness(self._read_table(X))

    def score_samples(self, X: TableLike) -> FloatArray:
        """Return minus `outlyingness`."""
        return -self.outlyingness(X)

    @by_partition
    def explain(self, X: TableLike) -> pl.DataFrame:
        """Return each row's flag and score, and the columns that cause them.

        Returns
        -------
        polars.DataFrame
            `outlier`, and the `outlyingness` that decides it; `columns`, the up to three names that
            contribute most, largest first; and `contributions`, a struct with a field for each
            column, which add up to the outlyingness.
        """
        table = self._read_table(X)
        outlyingness = self._compute_outlyingness(table)
        with self._create_run() as run:
            contributions = core.compute_contributions(table.values, self._state, run)
        contributions *= outlyingness[:, None]
        return self._create_explanation(outlyingness > -self.offset_, outlyingness, contributions)

    def summary(self) -> pl.DataFrame:
        """Return each column's mean and standard deviation, without separated rows."""
        self._check_fitted()
        scaling = self._state["scaling"]
        return pl.DataFrame(
            {
                "column": self._schema.names,
                "location": scaling["centers"],
                "scale": scaling["scales"],
            }
        )

    def plot(self, X: TableLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each row's outlyingness and the cutoff: the fitted rows, or those of `X`.

        A long table is reduced to 20,000 random rows and the 2,000 most outlying ones. A model that
        was saved without its training rows needs `X`.
        """
        self._check_fitted()
        plot_data = self._plot_data if X is None else sample_plot_data(self.outlyingness(X))
        rows, outlyingness = _plots.require_training_rows(plot_data)
        return _plots.plot_row_distances(ax, rows, outlyingness, -self.offset_, "outlyingness")

    def _compute_offset(self) -> float:
        return -compute_cutoff(self._calibration, self._check_level())

    def _compute_outlyingness(self, table: Table) -> FloatArray:
        with self._create_run() as run:
            return core.compute_outlyingness(table.values, self._state, run)

    def _expand_row_attributes(self, data: TrainingData) -> None:
        outlyingness = self.outlyingness(data.inputs["X"])
        self.outliers_ = outlyingness > -self.offset_
        self._plot_data = sample_plot_data(outlyingness)
