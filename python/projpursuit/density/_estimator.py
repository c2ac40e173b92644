"""The density estimator."""

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning

from projpursuit._base import Estimator, by_partition, fit_atomically, warn_of_identical_rows
from projpursuit._core.density import fit_density
from projpursuit._input import Schema, Table, read_table
from projpursuit._input.errors import warn_caller
from projpursuit._options import check_choice, check_integer, resolve_seed
from projpursuit._plotting import sample_plot_rows
from projpursuit._preprocessing import PreprocessingOptions
from projpursuit._typing import (
    BoolArray,
    FloatArray,
    Missing,
    Progress,
    RandomState,
    TableLike,
    VectorLike,
)
from projpursuit.density._notes import record_preparation
from projpursuit.density._options import (
    DEFAULT_MEMBER_COUNTS,
    MAX_MEMBER_COUNT,
    MAX_TERM_COUNT,
    Method,
    Outliers,
    Start,
    StopReason,
    check_auto_or_integer,
    check_sample_count,
)
from projpursuit.density._plots import plot_marginals
from projpursuit.density._results import RidgeDensity, RowSample
from projpursuit.density._support import Support

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from projpursuit._core.density import _MemberState

MAX_LATE_GAIN_FRACTION = 0.05
"""Reaching `max_terms` warns if the last fifth of the terms adds more of the gain than this."""


class PursuitDensity(Estimator):
    """Estimate the density of a table from its least normal projections.

    Parameters
    ----------
    method : {"gaussianize", "synthetic", "analytic", "product"}
        `"gaussianize"` composes invertible maps that each make one projection more normal. It is
        exactly normalised and sampled, and usually the most accurate. With `n_terms="auto"` it
        begins with a mixture of normals, if that is better on held-out rows.

        `"synthetic"` is Huber's estimator: a start density times ridge factors, each the ratio of
        the data's marginal density to the model's along the direction where they differ most.

        `"analytic"` has the same form, but finds each factor after dividing the row weights by the
        earlier ones. It recovers the factors of a product density in order of non-normality. It is
        a poor estimate, for the reasons that Friedman gave in the discussion of Huber's paper:
        reweighting cannot fill a region without rows, so it is biased upward where the data are
        sparse; and the weights soon concentrate on a few rows, so its variance is high.

        `"product"` is the best product of one-dimensional densities along unconstrained axes:
        independent components, by entropy.
    n_terms : "auto" or int
        `"auto"` adds terms while the held-out log likelihood improves, so normal data get none. A
        product has one term for each dimension, or none; the factors after the last improvement
        are normal.
    max_terms : int
        The limit for `"auto"`.
    n_estimators : "auto" or int
        The number of densities to average, each fitted without its own held-out fold. A single one
        is fitted on all rows. `"auto"` is 8 for `"gaussianize"`, 5 for `"synthetic"`, and 1 for the
        other methods and for fixed directions.
    directions : table of shape (n_directions, n_columns), optional
        Rows in the units of the data. Each gets one term, and there is no search.
    start : {"normal", "t"}
        For `"synthetic"` and `"analytic"`: the normal with the data's mean and covariance, or a t
        of five degrees of freedom with a robust center and scatter.
    backfit : bool
        Whether `"synthetic"` refits earlier factors as later ones are added.
    outliers : {"set_aside", "keep"}
        Whether to exclude isolated outliers: rows that are separated from the others by a gap in
        distance, and belong to no sizable group.
    bounds : "auto" or None
        Whether to detect the limits of the columns, which samples then respect: zero for a column
        of one sign, the ends of a fraction or a percentage, and an extreme value with many ties.
    missing : {"impute", "error"}
        Whether to fill missing values from the other columns, or refuse them. A row with missing
        values is scored at its imputed values.
    random_state : int, Generator or None
        The same value gives the same result at any number of threads.
    n_threads : int, optional
        By default `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else the cores available.
    progress : "auto" or bool
        `"auto"` shows a bar after two seconds in a terminal or notebook.

    Attributes
    ----------
    estimators_ : list of RidgeDensity
        The densities that are averaged. There is only one if no term was selected.
    n_terms_ : int
        The number of terms in each.
    n_components_ : int
        The number of normal densities that the terms start from; the largest of `estimators_`.
    bounds_ : ndarray of shape (n_columns, 2)
        The lower and upper limit of each column, or an infinity.
    path_ : ndarray
        The mean held-out log likelihood of one estimator with 0, 1, 2, ... terms, minus that with
        0. Fixed directions are all added in one step.
    outliers_ : ndarray of bool, shape (n_rows,)
        The isolated rows that were excluded from the fit.
    preprocessing_ : Preprocessing
        Its `summary()` lists what was done to the table. Text, date and identifier columns are
        excluded; `resolution_`, directions and samples have the other columns.
    resolution_ : ndarray of shape (n_columns,)
        The width of the uniform noise that dequantizes each rounded or discrete column; else 0.
    normalization_error_ : float
        The standard error of the Monte Carlo integral that normalises `"synthetic"` and
        `"analytic"`. It is 0 for the other methods.
    stop_reason_ : {"held_out", "term_limit", "fixed"}
        What determined the number of terms.

    Examples
    --------
    Two clusters, and the gap between them:

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> X[:500, 0] += 8
    >>> model = PursuitDensity().fit(X)
    >>> cluster, gap = model.score_samples([[0, 0, 0], [4, 0, 0]])
    >>> bool(cluster > gap + 2)
    True
    >>> model.sample(5).shape
    (5, 3)
    """

    estimators_: list[RidgeDensity]
    n_terms_: int
    n_components_: int
    bounds_: FloatArray
    path_: FloatArray
    outliers_: BoolArray
    resolution_: FloatArray
    normalization_error_: float
    stop_reason_: StopReason
    _training_rows: RowSample | None
    _saved_term_gains: FloatArray | None

    def __init__(
        self,
        method: Method = "gaussianize",
        *,
        n_terms: Literal["auto"] | int = "auto",
        max_terms: int = 500,
        n_estimators: Literal["auto"] | int = "auto",
        directions: TableLike | None = None,
        start: Start = "normal",
        backfit: bool = True,
        outliers: Outliers = "set_aside",
        bounds: Literal["auto"] | None = "auto",
        missing: Missing = "impute",
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.method = method
        self.n_terms = n_terms
        self.max_terms = max_terms
        self.n_estimators = n_estimators
        self.directions = directions
        self.start = start
        self.backfit = backfit
        self.outliers = outliers
        self.bounds = bounds
        self.missing = missing
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    def __sklearn_tags__(self) -> Any:  # noqa: ANN401
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        return tags

    @fit_atomically
    def fit(self, X: TableLike, y: object = None, sample_weight: VectorLike | None = None) -> Self:
        """Estimate the density of the rows of `X`. Only the ratios of the weights matter."""
        method = check_choice("method", self.method, Method)
        start = check_choice("start", self.start, Start)
        if start != "normal" and method not in ("synthetic", "analytic"):
            raise ValueError(f"start={start!r} needs the method 'synthetic' or 'analytic'")
        term_count = check_auto_or_integer("n_terms", self.n_terms, 0, MAX_TERM_COUNT)
        if term_count is not None and (method == "product" or self.directions is not None):
            raise ValueError(
                f"n_terms={term_count} cannot be combined with method='product' or directions,"
                " which determine the number of terms; leave n_terms='auto'"
            )
        member_count = check_auto_or_integer("n_estimators", self.n_estimators, 1, MAX_MEMBER_COUNT)
        if member_count is None:
            member_count = DEFAULT_MEMBER_COUNTS[method] if self.directions is None else 1

        inputs = {"X": X, "sample_weight": sample_weight}
        options = PreprocessingOptions(missing=self.missing, preserve_ties=True)
        data = self._read_training(inputs, options)
        table, weights = data.batch.table, data.batch.weights
        directions = self._read_directions(table.schema)
        with self._create_run() as run:
            result = fit_density(
                table.values,
                weights,
                run,
                method=method,
                start=start,
                backfit=check_choice("backfit", self.backfit, (True, False)),
                term_count=term_count,
                max_term_count=check_integer("max_terms", self.max_terms, 1, MAX_TERM_COUNT),
                member_count=member_count,
                directions=directions,
                exclude_outliers=check_choice("outliers", self.outliers, Outliers) == "set_aside",
                detect_bounds=check_choice("bounds", self.bounds, ("auto", None)) == "auto",
                seed=resolve_seed(self.random_state),
            )
        warn_of_identical_rows(result["is_mostly_identical"], "the density peaks there")
        if result["reached_term_limit"]:
            _warn_if_still_improving(result["path"], self.max_terms)
        self.outliers_ = np.zeros(table.shape[0], dtype=bool)
        self.outliers_[result["outliers"]] = True
        self._training_rows = _create_row_sample(table, weights, self.outliers_)
        self._saved_term_gains = None
        self._store_training(data)
        self.preprocessing_ = record_preparation(self.preprocessing_, result)
        self._store_members(result["members"], Support(result["bounds"], result["bound_margins"]))
        self.path_ = result["path"]
        self.resolution_ = result["resolution"]
        self.normalization_error_ = result["normalization_error"]
        stop_reason: StopReason = "term_limit" if result["reached_term_limit"] else "held_out"
        self.stop_reason_ = stop_reason if term_count is None and directions is None else "fixed"
        return self

    @by_partition
    def score_samples(self, X: TableLike) -> FloatArray:
        """Return the log density at each row, after imputation. It is finite everywhere."""
        return self._compute_log_density(self._read_table(X))

    def score(
        self, X: TableLike, y: object = None, sample_weight: VectorLike | None = None
    ) -> float:
        """Return the mean log density of the rows, weighted by any `sample_weight`."""
        if sample_weight is None:
            return float(self.score_samples(X).mean())
        inputs = {"X": X, "sample_weight": sample_weight}
        batch = self._read_batch(inputs, PreprocessingOptions(missing=self.missing))
        return float(np.average(self._compute_log_density(batch.table), weights=batch.weights))

    def sample(self, n_samples: int = 1, random_state: RandomState = 0) -> FloatArray:
        """Return random rows: the same ones for the same `random_state`.

        They are exact and independent for `"gaussianize"` and `"product"`. For the other methods
        they come from sequential Monte Carlo, and are nearly so. They are within `bounds_`.
        """
        self._check_fitted()
        column_count = len(self.resolution_)
        count = check_sample_count(n_samples, column_count)
        generator = np.random.default_rng(resolve_seed(random_state))
        member_indices = generator.integers(len(self.estimators_), size=count)
        rows = np.empty((count, column_count))
        with self._create_run() as run:
            for index, member in enumerate(self.estimators_):
                mask = member_indices == index
                rows[mask] = member._sample_rows(int(mask.sum()), resolve_seed(generator), run)
        return rows

    def summary(self, estimator: int = 0) -> pl.DataFrame:
        """Return a row for each term of one of `estimators_`: its gain, and its loadings.

        The gain is what the term adds to the mean log density of the training rows, in nats, given
        the terms before it. `path_` has the gains on held-out rows.
        """
        member = self._get_member(estimator)
        gains = self._compute_term_gains(estimator)
        columns = {"term": np.arange(1, len(gains) + 1), "gain": gains}
        for name, loadings in zip(self._schema.names, member.loadings_.T, strict=True):
            while name in columns:
                name += "_"
            columns[name] = loadings
        return pl.DataFrame(columns)

    def plot(
        self,
        X: TableLike | None = None,
        *,
        estimator: int = 0,
        terms: range = range(8),
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the data against the model along each direction, or each column if there is none.

        Parameters
        ----------
        X : table, optional
            The rows to draw. By default the training rows, with the outliers marked. A model that
            was saved without its training rows draws only its own marginals.
        estimator : int
            Which of `estimators_` gives the directions.
        terms : range
            Which of its terms, as zero-based indices.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on.
        """
        member = self._get_member(estimator)
        rows = self._training_rows if X is None else _create_row_sample(self._read_table(X))
        return plot_marginals(member, self.sample, rows, terms, ax)

    def _store_members(self, states: "list[_MemberState]", support: Support) -> None:
        self.estimators_ = [
            RidgeDensity(state, self.preprocessing_, self.n_threads, support) for state in states
        ]
        self.n_terms_ = self.estimators_[0].n_terms_
        self.n_components_ = max(member.n_components_ for member in self.estimators_)
        self.bounds_ = support.bounds

    def _compute_log_density(self, table: Table) -> FloatArray:
        with self._create_run() as run:
            log_sums = self.estimators_[0]._compute_log_density(table, run)[:, 0]
            for index, member in enumerate(self.estimators_[1:], start=1):
                run.report(index / len(self.estimators_))
                np.logaddexp(log_sums, member._compute_log_density(table, run)[:, 0], out=log_sums)
        log_sums -= np.log(len(self.estimators_))
        return log_sums

    def _get_member(self, index: int) -> RidgeDensity:
        self._check_fitted()
        return self.estimators_[check_integer("estimator", index, 0, len(self.estimators_) - 1)]

    def _compute_term_gains(self, member_index: int) -> FloatArray:
        """Return each term's gain on the training rows. It is computed on demand, not in `fit`."""
        if self._saved_term_gains is not None:
            return np.array(self._saved_term_gains[member_index])
        rows = self._training_rows
        assert rows is not None
        is_inlier = ~rows.is_outlier
        stages = self.estimators_[member_index].staged_score_samples(rows.values[is_inlier])
        return np.diff(np.average(stages, axis=0, weights=rows.weights[is_inlier]))

    def _read_directions(self, schema: Schema) -> FloatArray | None:
        if self.directions is None:
            return None
        owner = type(self).__name__
        rows = read_table(self.directions, name="directions", schema=schema, owner=owner).to_numpy()
        check_integer("the number of directions", len(rows), 1, MAX_TERM_COUNT)
        return rows


def _create_row_sample(
    table: Table, weights: FloatArray | None = None, is_outlier: BoolArray | None = None
) -> RowSample:
    indices = sample_plot_rows(table.shape[0])
    return RowSample(
        values=np.array(table.take(indices).to_numpy()),
        weights=np.ones(len(indices)) if weights is None else weights[indices],
        is_outlier=np.zeros(len(indices), bool) if is_outlier is None else is_outlier[indices],
    )


def _warn_if_still_improving(path: FloatArray, max_terms: int) -> None:
    late_gain = path[-1] - path[4 * (len(path) - 1) // 5]
    if late_gain > MAX_LATE_GAIN_FRACTION * path[-1]:
        message = (
            f"the held-out log likelihood was still improving at max_terms={max_terms};"
            " raise max_terms"
        )
        warn_caller(message, ConvergenceWarning)
