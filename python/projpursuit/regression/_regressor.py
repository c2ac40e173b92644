"""Projection pursuit regression."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from projpursuit._base import RegressorMixin, TransformerMixin, by_partition, fit_atomically
from projpursuit._input import Schema, Table, read_table
from projpursuit._input.labelled import read_labelled_vector
from projpursuit._input.lazy import open_source
from projpursuit._input.vectors import read_vector
from projpursuit._options import check_number
from projpursuit._preprocessing import Batch
from projpursuit._preprocessing.batches import resolve_column_names
from projpursuit._typing import (
    ColumnTransform,
    FloatArray,
    LabelsLike,
    Missing,
    Progress,
    RandomState,
    TableLike,
    VectorLike,
)
from projpursuit.regression._conformal import (
    ErrorQuantiles,
    HeldOutErrors,
    check_error_count,
    predict_out_of_fold,
)
from projpursuit.regression._fitting import TrainingRows
from projpursuit.regression._intervals import MIN_ADAPTIVE_ROWS, IntervalModel
from projpursuit.regression._losses import RegressionLoss, apply_inverse_link, select_loss
from projpursuit.regression._model import RidgeModel
from projpursuit.regression._monotonic import MonotonicConstraints
from projpursuit.regression._options import MAX_TERMS, Backfit, FitOptions, Optimizer
from projpursuit.regression._results import FitResult, RidgeSum
from projpursuit.regression._training import encode_targets
from projpursuit.smooth._options import SmootherName


class PursuitRegressor(RegressorMixin, TransformerMixin, RidgeModel):
    """Regression by a sum of smooth functions of projections.

    The prediction is `intercept_ + sum(response_loadings_[m] * ridge_functions_[m](Z[:, m]))`,
    where `Z = transform(X)`. Several responses share the terms. The Poisson, gamma and Tweedie
    losses have a log link: the prediction is the exponential of that sum.
    Text, dates and missing values are encoded by `preprocessing_`.

    Parameters
    ----------
    n_terms : "auto" or int
        The number of ridge terms, of each member. "auto" starts from a linear model, adds curves
        while the held-out loss falls, and gives no terms on pure noise.
    max_terms : int
        The most terms that "auto" tries.
    n_estimators : int
        The number of models to average. Ten are more accurate than one, and harder to interpret.
    loss : {"squared_error", "huber", "poisson", "gamma", "tweedie", "quantile"}
        "huber" repeats the whole fit with less weight on rows that have large residuals.
        "poisson" is for counts, "gamma" for positive amounts, and "tweedie" for amounts with zeros.
    huber_threshold : float
        The residual beyond which rows lose weight, in robust standard deviations.
    tweedie_power : float
        Under `loss="tweedie"`, the variance is proportional to this power of the mean: 1 to 2.
    quantile : float
        The level that `loss="quantile"` predicts, between 0 and 1.
    monotonic_cst : mapping or array-like, optional
        For each column of `X`, or for those that a mapping names: 1 if the prediction must not
        fall as the column rises, -1 if it must not rise, and 0 if free. Requires one response.
    response_weights : array-like, optional
        The weight of each response's squared error. By default, one over its variance.
    directions : array-like of shape (n_terms, n_columns), optional
        Fixed directions, in the user's units. Only their ridge functions are fitted. Columns that
        the preprocessing adds, such as indicators, may be omitted. A frame is matched by label.
    smoother : {"spline", "supersmoother", "running_lines", "running_median", "friedman_stuetzle"}
        The smoother of the ridge functions.
    span, bass, df : "auto" or float
        The smoother's options, as in `projpursuit.smooth`.
    optimizer : {"auto", "joint", "gauss_newton", "rosenbrock"}
        "joint" optimizes all parameters together, and requires the default smoother and `backfit`.
        The other two fit one term at a time. "auto" is "joint" if possible, else "gauss_newton".
    backfit : {"directions", "functions", "none"}
        What is refitted in the earlier terms when one is added.
    missing : {"impute", "error"}
        Whether missing values in `X` are imputed and rows without `y` left out, or both refused.
    column_transform : {"auto", "power", None}
        A monotone transform of each numeric column: "auto" applies asinh to heavy-tailed columns
        only, and "power" fits a Yeo-Johnson transform to every one. `directions` disables it.
    random_state : int, generator or None
        The seed of the folds and of the search.
    n_threads : int, optional
        By default, the cores available. The result does not depend on it.
    progress : "auto" or bool
        Whether a long call shows a progress bar.

    Attributes
    ----------
    n_terms_ : int
        The number of terms, of all members together.
    preprocessing_ : Preprocessing
        What is done to `X`. Its `transform` gives the `n_columns` encoded columns.
    center_ : ndarray of shape (n_columns,)
    directions_ : ndarray of shape (n_terms_, n_columns)
        On the encoded columns, most important first, scaled to give projections of unit variance.
    loadings_ : ndarray of shape (n_terms_, n_columns)
        The directions on standardized columns, each of unit norm.
    ridge_functions_ : tuple of RidgeFunction
    response_loadings_ : ndarray of shape (n_terms_, n_responses)
        Rows of unit norm.
    intercept_ : ndarray of shape (n_responses,)
    term_importances_, feature_importances_ : ndarray
        The standard deviations of the terms, and of the input columns' contributions in `explain`,
        each scaled to sum to 1.
    path_ : tuple of PathStep
        The fit with each number of terms.
    estimators_ : list of PursuitRegressor
        The members of the average.
    n_iter_, converged_ : int, bool
        The number of rounds of the last fit, and whether it met its tolerance within the limit.
    n_wild_rows_ : int
        The number of training rows with a clipped predictor or a winsorized response.
    sample_rows_ : ndarray or None
        Of a source too large to read whole, the rows on which the terms were found.

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 4))
    >>> y = np.sin(0.8 * X[:, 0] + 0.6 * X[:, 1]) + rng.normal(0, 0.05, 2000)
    >>> model = pp.PursuitRegressor().fit(X, y)
    >>> model.n_terms_, abs(model.loadings_).round(1)
    (1, array([[0.8, 0.6, 0. , 0. ]]))
    """

    _TARGET = "responses"

    _has_vector_response: bool
    _errors: ErrorQuantiles | list[IntervalModel] | None

    def __init__(
        self,
        n_terms: int | Literal["auto"] = "auto",
        *,
        max_terms: int = 40,
        n_estimators: int = 1,
        loss: RegressionLoss = "squared_error",
        huber_threshold: float = 1.345,
        tweedie_power: float = 1.5,
        quantile: float = 0.5,
        monotonic_cst: MonotonicConstraints = None,
        response_weights: VectorLike | None = None,
        directions: TableLike | None = None,
        smoother: SmootherName = "spline",
        span: float | Literal["auto"] = "auto",
        bass: float = 0.0,
        df: float | Literal["auto"] = "auto",
        optimizer: Optimizer = "auto",
        backfit: Backfit = "directions",
        missing: Missing = "impute",
        column_transform: ColumnTransform = "auto",
        random_state: RandomState = 0,
        n_threads: int | None = None,
        progress: Progress = "auto",
    ) -> None:
        self.n_terms = n_terms
        self.max_terms = max_terms
        self.n_estimators = n_estimators
        self.loss = loss
        self.huber_threshold = huber_threshold
        self.tweedie_power = tweedie_power
        self.quantile = quantile
        self.monotonic_cst = monotonic_cst
        self.response_weights = response_weights
        self.directions = directions
        self.smoother = smoother
        self.span = span
        self.bass = bass
        self.df = df
        self.optimizer = optimizer
        self.backfit = backfit
        self.missing = missing
        self.column_transform = column_transform
        self.random_state = random_state
        self.n_threads = n_threads
        self.progress = progress

    @fit_atomically
    def fit(
        self,
        X: TableLike,
        y: VectorLike | TableLike | str,
        sample_weight: VectorLike | TableLike | str | None = None,
        *,
        offset: VectorLike | TableLike | str | None = None,
        groups: LabelsLike | TableLike | None = None,
    ) -> Self:
        """Fit to one response, or to a table of them. A row of weight 0 counts as absent.

        `offset` is added to the sum of terms, as the logarithm of an exposure is under a log link.
        Rows with the same label in `groups` share a fold, so that the fit is chosen for new groups.

        `y` and the later arguments may name columns of a frame, which are then not predictors. `X`
        may be a lazy Polars frame, or a Dask array or frame, of any length.
        """
        threshold = check_number("huber_threshold", self.huber_threshold, 0, exclusive=True)
        is_robust = self.loss == "huber"
        options = self._check_options(huber_threshold=threshold if is_robust else None)
        options = select_loss(options, self.loss, self.tweedie_power, self.quantile)
        preprocessing_options = replace(
            self._create_preprocessing_options(), tweedie_power=options.tweedie_power
        )
        if self.directions is not None:
            preprocessing_options = replace(preprocessing_options, column_transform=None)
        inputs = {
            "X": X,
            "y": y,
            "sample_weight": sample_weight,
            "offset": offset,
            "groups": groups,
        }
        data = self._read_training(inputs, preprocessing_options)
        response_schema = data.batch.response_schema
        if self.response_weights is not None:
            response_weights = _read_response_weights(self.response_weights, response_schema)
            options = replace(options, response_weights=response_weights)
        if self.directions is not None:
            directions = _read_directions(self.directions, options.n_terms, data.batch.table.schema)
            options = replace(options, directions=directions)
        self._fit_training_data(data, options)
        self._response_schema, self._has_vector_response = response_schema, response_schema is None
        return self

    def _store_result(self, result: FitResult, options: FitOptions) -> None:
        super()._store_result(result, options)
        self._errors = None

    def _predict_means(self, X: TableLike, ridge_sum: RidgeSum) -> FloatArray:
        return self._shape_like_y(self._predict_responses(self._read_table(X), None, ridge_sum))

    def _shape_like_y(self, values: FloatArray) -> FloatArray:
        return values[:, 0] if self._has_vector_response else values

    def _predict_responses(
        self, table: Table, offset: FloatArray | None, ridge_sum: RidgeSum
    ) -> FloatArray:
        outputs = self._predict_outputs(table.values, ridge_sum)
        return apply_inverse_link(outputs, offset, self._options)

    def _read_table_and_offset(
        self, X: TableLike, offset: object
    ) -> tuple[Table, FloatArray | None]:
        if offset is None:
            return self._read_table(X), None
        inputs: dict[str, Any] = resolve_column_names({"X": X, "offset": offset})
        table = self._read_table(inputs["X"])
        return table, read_vector(inputs["offset"], "offset", length=table.shape[0])

    def _compute_residuals(self, rows: TrainingRows, loadings: FloatArray) -> FloatArray:
        outputs = self._predict_outputs(rows.x, self._ridge_sum)
        means = apply_inverse_link(outputs, rows.offset, self._options)
        # Under a log link, these are the working residuals.
        residuals = rows.y - means if self._options.tweedie_power is None else rows.y / means - 1
        return residuals @ loadings.T

    def _encode_targets(self, batch: Batch) -> FloatArray:
        responses = encode_targets(batch)
        if responses.shape[1] != len(self.intercept_):
            raise ValueError(f"y has {responses.shape[1]} responses, not {len(self.intercept_)}")
        return responses

    def _predict_batch(self, batch: Batch) -> tuple[FloatArray, FloatArray]:
        responses = self._encode_targets(batch)
        return responses, self._predict_responses(batch.table, batch.offset, self._ridge_sum)

    def _describe_outputs(self) -> tuple[FloatArray, tuple[str, list[str]]]:
        count, schema = len(self.intercept_), self._response_schema
        names = list(map(str, range(count))) if schema is None else list(schema.inputs)
        return np.zeros(count), ("response", names)

    def _estimate_errors(self) -> ErrorQuantiles | list[IntervalModel]:
        """Return what determines the intervals. The first call refits on folds."""
        if self._errors is None:
            if self._rows is None:
                raise ValueError(
                    "this model has neither training rows nor error quantiles; call"
                    " calibrate(X, y) before predict_interval"
                )
            with self._create_run() as run:
                held_out = predict_out_of_fold(self._rows, self._options, run)
            self._errors = self._fit_errors(held_out)
        return self._errors

    def _fit_errors(self, held_out: HeldOutErrors) -> ErrorQuantiles | list[IntervalModel]:
        if len(held_out.actual) < MIN_ADAPTIVE_ROWS:
            return ErrorQuantiles.from_errors(held_out.compute_absolute_errors())
        with self._create_run() as run:
            responses, seed = range(len(self.intercept_)), self._options.seed
            return [IntervalModel.from_errors(held_out, index, seed, run) for index in responses]

    @by_partition
    def _predict_ends(self, X: TableLike, *, coverage: float, offset: object) -> FloatArray:
        """Return the ends of the intervals, with shape `(rows, responses, 2)`."""
        table, offsets = self._read_table_and_offset(X, offset)
        errors = self._estimate_errors()
        predicted = self._predict_responses(table, offsets, self._ridge_sum)
        if isinstance(errors, ErrorQuantiles):
            half_widths = errors.get_half_widths(coverage)
            return np.stack([predicted - half_widths, predicted + half_widths], axis=-1)
        check_error_count(errors[0].row_count, coverage)
        x = table.to_numpy()
        with self._create_run() as run:
            pairs = zip(errors, predicted.T, strict=True)
            ends = [model.predict_ends(x, column, coverage, run) for model, column in pairs]
        return np.transpose(ends, (2, 0, 1))

    @by_partition
    def predict(
        self, X: TableLike, *, offset: VectorLike | TableLike | str | None = None
    ) -> FloatArray:
        """Return the predicted responses, with as many dimensions as `y` had in `fit`.

        `offset` is as in `fit`, and 0 by default, which under a log link gives rates.
        """
        table, offsets = self._read_table_and_offset(X, offset)
        return self._shape_like_y(self._predict_responses(table, offsets, self._ridge_sum))

    @by_partition
    def transform(self, X: TableLike) -> FloatArray:
        """Return the projections, `(preprocessing_.transform(X) - center_) @ directions_.T`."""
        return self._compute_projections(X)

    def predict_interval(
        self,
        X: TableLike,
        coverage: float = 0.9,
        *,
        offset: VectorLike | TableLike | str | None = None,
    ) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper ends of conformal prediction intervals.

        For each response, they cover the fraction `coverage` of new rows from the weighted
        distribution of the training rows. From 200 rows on, their width and asymmetry vary with
        the row. Unless `calibrate` was called, the first call refits the model on folds of its
        training rows.
        """
        coverage = check_number("coverage", coverage, 0, 1, exclusive=True)
        self._check_fitted()
        self._estimate_errors()
        ends = self._shape_like_y(self._predict_ends(X, coverage=coverage, offset=offset))
        return ends[..., 0].copy(), ends[..., 1].copy()

    def calibrate(
        self,
        X: TableLike,
        y: VectorLike | TableLike | str,
        sample_weight: VectorLike | TableLike | str | None = None,
        *,
        offset: VectorLike | TableLike | str | None = None,
        groups: LabelsLike | TableLike | None = None,
    ) -> Self:
        """Base `predict_interval` on rows that the fit has not seen (split conformal).

        The inputs are as in `fit`. A large source is sampled.
        """
        self._check_fitted()
        inputs = {
            "X": X,
            "y": y,
            "sample_weight": sample_weight,
            "offset": offset,
            "groups": groups,
        }
        if (source := open_source(inputs, self.n_threads)) is not None and source.is_large:
            inputs, _ = source.gather_rows(source.choose_rows(self._options.seed), bool)
        if (batch := self._read_labelled_rows(inputs)) is None:
            raise ValueError("no row has both a positive sample_weight and a value of y")
        actual, predicted = self._predict_batch(batch)
        x = batch.table.to_numpy()
        self._errors = self._fit_errors(
            HeldOutErrors(x, actual, predicted, batch.weights, batch.groups)
        )
        return self

    def score(
        self,
        X: TableLike,
        y: VectorLike | TableLike | str,
        sample_weight: VectorLike | TableLike | str | None = None,
        *,
        offset: VectorLike | TableLike | str | None = None,
    ) -> float:
        """Return R², averaged over the responses. The inputs are as in `fit`."""
        from sklearn.metrics import r2_score

        inputs = {"X": X, "y": y, "sample_weight": sample_weight, "offset": offset}
        actual, predicted, weights = self._predict_labelled_rows(inputs)
        return float(r2_score(actual, predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:  # noqa: ANN401
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags


def _read_response_weights(values: VectorLike, schema: Schema | None) -> FloatArray:
    names = ("y",) if schema is None else schema.inputs
    weights, response_count = read_labelled_vector(values, "response_weights", names), len(names)
    if len(weights) != response_count or weights.min() <= 0:
        raise ValueError(
            f"response_weights must be {response_count} positive numbers, one for each response"
        )
    return weights


def _read_directions(values: TableLike, n_terms: int | None, schema: Schema) -> FloatArray:
    """Return directions on the encoded columns. Omitted indicators and cycles get 0."""
    names, inputs = schema.names, set(schema.inputs)
    indices = [index for index, name in enumerate(names) if name in inputs]
    row_count, column_count = read_table(values, name="directions").shape
    if column_count == len(names):
        indices = list(range(len(names)))
    elif column_count != len(indices):
        raise ValueError(
            f"directions has {column_count} columns, but X has {len(names)} after preprocessing"
        )
    expected = Schema(tuple(names[index] for index in indices), schema.named)
    directions = np.zeros((row_count, len(names)))
    directions[:, indices] = read_table(values, name="directions", schema=expected).to_numpy()
    if len(directions) > MAX_TERMS:
        raise ValueError(f"directions has {len(directions):,} rows; the limit is {MAX_TERMS}")
    if n_terms not in (None, len(directions)):
        raise ValueError(f"n_terms is {n_terms}, but there are {len(directions)} directions")
    return directions
