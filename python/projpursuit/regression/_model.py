"""The base class of the regressor and the classifier."""

import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np

from projpursuit._base import Estimator, by_partition
from projpursuit._input import Schema
from projpursuit._input.lazy import collect_together, open_source
from projpursuit._input.source import Inputs, Partition
from projpursuit._options import check_integer, resolve_seed
from projpursuit._plotting import sample_plot_rows
from projpursuit._preprocessing import Batch, PreprocessingOptions, TrainingData, read_batch
from projpursuit._typing import (
    ColumnTransform,
    FloatArray,
    LabelsLike,
    NameArray,
    TableLike,
    TableValues,
)
from projpursuit.regression._explain import compute_input_importances, create_explanation
from projpursuit.regression._fitting import TrainingRows
from projpursuit.regression._monotonic import (
    MonotonicConstraints,
    read_encoded_signs,
    read_input_signs,
)
from projpursuit.regression._options import Backfit, FitOptions, Optimizer, check_fit_options
from projpursuit.regression._plots import MAX_PANELS, plot_terms
from projpursuit.regression._results import (
    FitResult,
    PathStep,
    RidgeFunction,
    RidgeSum,
    compute_unit_loadings,
    create_summary_frame,
)
from projpursuit.regression._training import encode_targets, fit_training_data
from projpursuit.smooth._options import SmootherName, create_smoother

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes


class RidgeModel(Estimator):
    """An estimator whose fitted state is a sum of ridge terms."""

    _TARGET: ClassVar[Literal["responses", "classes"]]

    n_terms: int | Literal["auto"]
    max_terms: int
    n_estimators: int
    smoother: SmootherName
    span: float | Literal["auto"]
    bass: float
    df: float | Literal["auto"]
    optimizer: Optimizer
    backfit: Backfit
    column_transform: ColumnTransform
    monotonic_cst: MonotonicConstraints

    center_: FloatArray
    directions_: FloatArray
    response_loadings_: FloatArray
    intercept_: FloatArray
    n_terms_: int
    term_importances_: FloatArray
    n_iter_: int
    converged_: bool
    n_wild_rows_: int
    _options: FitOptions
    _result: FitResult
    _ridge_sum: RidgeSum
    # A sample of the training rows, or `None` after loading a file that has none.
    _rows: TrainingRows | None
    # `feature_importances_`, computed on first use.
    _input_importances: FloatArray | None
    # The names of the responses, if `y` was a table. A format 1 file has none.
    _response_schema: Schema | None = None

    def _predict_means(self, X: TableLike, ridge_sum: RidgeSum) -> FloatArray:
        """Return the predicted responses or class probabilities under `ridge_sum`."""
        raise NotImplementedError

    def _encode_targets(self, batch: Batch) -> FloatArray:
        """Return the targets of new rows, with a column for each output of the fitted model."""
        raise NotImplementedError

    def _predict_batch(self, batch: Batch) -> tuple[FloatArray, FloatArray]:
        """Return the actual and the predicted responses, or class indices, of new rows."""
        raise NotImplementedError

    def _compute_residuals(self, rows: TrainingRows, loadings: FloatArray) -> FloatArray:
        """Return each row's residual along each row of the response `loadings`."""
        raise NotImplementedError

    def _check_options(
        self, *, is_logistic: bool = False, huber_threshold: float | None = None
    ) -> FitOptions:
        return check_fit_options(
            n_terms=self.n_terms,
            max_terms=self.max_terms,
            n_estimators=self.n_estimators,
            smoother=create_smoother(self.smoother, span=self.span, bass=self.bass, df=self.df),
            optimizer=self.optimizer,
            backfit=self.backfit,
            seed=resolve_seed(self.random_state),
            is_logistic=is_logistic,
            huber_threshold=huber_threshold,
        )

    def _create_preprocessing_options(self) -> PreprocessingOptions:
        constraints = self.monotonic_cst
        return PreprocessingOptions(
            missing=self.missing,
            target=self._TARGET,
            clip=True,
            column_transform=self.column_transform,
            read_monotonic_signs=None
            if constraints is None
            else partial(read_input_signs, constraints),
        )

    def _fit_training_data(self, data: TrainingData, options: FitOptions) -> None:
        signs = read_encoded_signs(self.monotonic_cst, data.preprocessing)
        options = replace(options, monotonic_signs=signs)
        with self._create_run() as run:
            result, notes = fit_training_data(data, options, run)
        # Copy the rows, so that later changes to the user's arrays do not affect the model.
        batch, indices = data.batch, sample_plot_rows(data.batch.table.shape[0])
        self._rows = TrainingRows(
            batch.table.take(indices).to_numpy().copy(),
            encode_targets(batch)[indices],
            None if batch.weights is None else batch.weights[indices],
            None if batch.groups is None else batch.groups[indices],
            None if batch.offset is None else batch.offset[indices],
        )
        self._store_result(result, options)
        self._store_training(data)
        for note in notes:
            self.preprocessing_ = self.preprocessing_._add_note(note)

    def _read_labelled_rows(self, inputs: Inputs) -> Batch | None:
        """Read what `fit` takes. Return `None` if no row has both a weight and a target."""
        return read_batch(
            inputs,
            self.preprocessing_,
            PreprocessingOptions(missing=self.preprocessing_.missing, target=self._TARGET),
            owner=type(self).__name__,
            response_schema=self._response_schema,
            n_threads=self.n_threads,
        )

    def _predict_labelled_rows(self, inputs: Inputs) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the two results of `_predict_batch` and the weights, a partition at a time."""
        self._check_fitted()
        source, job = open_source(inputs, self.n_threads), partial(_predict_partition, self)
        if source is not None and source.is_large:
            results = source.map_partitions(job)
        else:
            inputs = inputs if source is None else source.collect_inputs()
            results = [job(Partition(0, inputs, self.n_threads))]
        if not (parts := [result for result in results if result is not None]):
            raise ValueError("no row has both a positive sample_weight and a value of y")
        actual, predicted, weights = map(np.concatenate, zip(*parts, strict=True))
        return actual, predicted, weights

    def _store_result(self, result: FitResult, options: FitOptions) -> None:
        self._result, self._options = result, options
        ridge_sum, importances = result.get_selected_terms(sort=options.directions is None)
        self._ridge_sum, self.term_importances_ = ridge_sum, importances
        self.center_, self.intercept_ = result.center, ridge_sum.intercept
        self.directions_, self.response_loadings_ = ridge_sum.directions, ridge_sum.loadings
        self.n_terms_ = len(self.directions_)
        self.n_iter_ = max(member.round_count for member in result.members)
        self.converged_ = all(member.converged for member in result.members)
        self.n_wild_rows_ = result.outlier_count
        self._input_importances = None

    def _get_ridge_sum(self) -> RidgeSum:
        self._check_fitted()
        return self._ridge_sum

    def _predict_outputs(self, values: TableValues, ridge_sum: RidgeSum) -> FloatArray:
        with self._create_run() as run:
            return ridge_sum.predict_outputs(values, run)

    def _compute_projections(self, X: TableLike) -> FloatArray:
        return self._project(self._read_table(X), self.center_, self.directions_)

    def _compute_column_importances(self) -> FloatArray:
        """Divide each input's importance among its encoded columns, by their mean square slopes."""
        slopes = np.mean([member.column_importances for member in self._result.members], axis=0)
        inputs = self._schema.input_indices
        totals = np.bincount(inputs, slopes)[inputs]
        fractions = np.divide(slopes, totals, out=1 / np.bincount(inputs)[inputs], where=totals > 0)
        return np.asarray(self.feature_importances_[inputs] * fractions)

    def _describe_outputs(self) -> tuple[FloatArray, tuple[str, list[str]]]:
        """Return what prediction adds to each output, and the title and names of the outputs."""
        raise NotImplementedError

    @by_partition
    def explain(self, X: TableLike) -> "pl.DataFrame":
        """Return `intercept` and each input column's contribution, which sum to the prediction.

        The sum is on the link scale, such as the log odds. `intercept` is the prediction at
        `center_`. With several responses, or more than two classes, there is a row for each `row`
        of `X` and each `response` or `class`.

        Examples
        --------
        >>> import polars as pl, projpursuit as pp
        >>> frame = pl.DataFrame({"a": range(-10, 11), "b": [0, 1, -1] * 7})
        >>> model = pp.PursuitRegressor().fit(frame, 2 * frame["a"] + frame["b"] + 5)
        >>> model.explain(frame[1]).select(pl.all().round(1)).row(0, named=True)
        {'intercept': 5.0, 'a': -18.0, 'b': 1.0}
        """
        return create_explanation(self._ridge_sum, self._read_table(X), *self._describe_outputs())

    @property
    def ridge_functions_(self) -> tuple[RidgeFunction, ...]:
        """Each term's function of its column of `transform`."""
        return self._get_ridge_sum().create_ridge_functions()

    @property
    def loadings_(self) -> FloatArray:
        """The directions on standardized columns, each of unit norm."""
        self._check_fitted()
        return compute_unit_loadings(self.directions_, self._result.scale)

    @property
    def feature_importances_(self) -> FloatArray:
        """The standard deviation of each input column's contribution, scaled to sum to 1."""
        self._check_fitted()
        if self._input_importances is None:
            if (rows := self._rows) is None:
                raise AttributeError("feature_importances_ of a member needs the training rows")
            importances = compute_input_importances(
                self._ridge_sum, rows.x, rows.weights, self._schema
            )
            self._input_importances = importances
        return self._input_importances

    @property
    def path_(self) -> tuple[PathStep, ...]:
        """The fit with each number of terms tried: `path_[m]` has `m` terms."""
        self._check_fitted()
        members = self._result.members
        # The engine's squared loss is half the sum over responses.
        factor = 1.0 if self._options.is_logistic else 2 / len(self.intercept_)
        factor /= 1 if self._options.quantile is None else 2
        training_losses = factor * np.mean([member.training_losses for member in members], axis=0)
        held_out_losses = factor * members[0].held_out_losses
        # Bind to a copy, so that a later `fit` does not change the steps.
        predict_means = copy.copy(self)._predict_means
        return tuple(
            PathStep(
                term_count,
                float(training_losses[term_count]),
                None if np.isnan(held_out_loss) else float(held_out_loss),
                self._result,
                predict_means,
            )
            for term_count, held_out_loss in enumerate(held_out_losses)
        )

    @property
    def estimators_(self) -> list[Self]:
        """The members of the average, as fitted models."""
        self._check_fitted()
        models = [copy.copy(self) for _ in self._result.members]
        options = replace(self._options, n_estimators=1)
        for model, member in zip(models, self._result.members, strict=True):
            model.n_estimators = 1
            model._store_result(replace(self._result, members=(member,)), options)
        return models

    def get_feature_names_out(self, input_features: LabelsLike | None = None) -> NameArray:
        """Return the names of the columns of `transform`: `term1`, `term2`, ..."""
        self._check_fitted()
        return self._create_output_names("term", self.n_terms_, input_features)

    def summary(self) -> "pl.DataFrame":
        """Return a row for each column: its importance, and its loading in each term."""
        self._check_fitted()
        importances = self._compute_column_importances()
        return create_summary_frame(self._schema.names, self.loadings_, importances)

    def plot(
        self,
        term: int | None = None,
        *,
        X: TableLike | None = None,
        y: LabelsLike | TableLike | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw ridge functions over the partial residuals of the training rows.

        The band is a pointwise 95% confidence interval, given the term's direction.

        A model that was loaded without training rows draws only the curves, unless `X` is given.

        Parameters
        ----------
        term : int, optional
            The index of the term. By default the first nine, each in a panel.
        X : table, optional
            Rows to draw instead of the training rows. Without `y`, they are drawn as a rug.
        y : array-like or str, optional
            The targets of `X`, or the name of their column in `X`.
        ax : matplotlib.axes.Axes, optional
            The axes for one term, by default the first term.

        Returns
        -------
        matplotlib.axes.Axes
            The first panel. Its `figure` holds the others.
        """
        ridge_sum = self._get_ridge_sum()
        x, targets = self._read_plot_rows(X, y)
        offset = self._rows.offset if X is None and self._rows is not None else None
        residuals = None
        if x is not None and targets is not None:
            term_count = MAX_PANELS if term is None else check_integer("term", term, 0) + 1
            loadings = self.response_loadings_[: max(MAX_PANELS, term_count)]
            residuals = self._compute_residuals(
                TrainingRows(x, targets, None, offset=offset), loadings
            )
        return plot_terms(
            ridge_sum, self.loadings_, self._schema.names, term, ax, x=x, residuals=residuals
        )

    def _read_plot_rows(
        self, X: TableLike | None, y: object
    ) -> tuple[FloatArray | None, FloatArray | None]:
        """Return the encoded rows to draw and their targets, each `None` if unavailable."""
        if X is None:
            if y is not None:
                raise ValueError("y was passed without X; pass both, or only X")
            return (None, None) if self._rows is None else (self._rows.x, self._rows.y)
        if y is None:
            table, targets = self._read_table(collect_together(X=X)["X"]), None
        elif (batch := self._read_labelled_rows({"X": X, "y": y})) is None:
            raise ValueError("y has a missing value in every row")
        else:
            table, targets = batch.table, self._encode_targets(batch)
        indices = sample_plot_rows(table.shape[0])
        return table.take(indices).to_numpy(), None if targets is None else targets[indices]


def _predict_partition(
    model: RidgeModel, partition: Partition
) -> tuple[FloatArray, FloatArray, FloatArray] | None:
    model = copy.copy(model)
    model.n_threads, model.progress = partition.n_threads, False
    if (batch := model._read_labelled_rows(partition.inputs)) is None:
        return None
    actual, predicted = model._predict_batch(batch)
    return actual, predicted, np.ones(len(actual)) if batch.weights is None else batch.weights
