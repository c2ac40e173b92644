"""The typed base of every estimator.

scikit-learn ships no types, so type checkers see small stubs of its classes.
"""

import copy
from collections.abc import Callable
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
from sklearn.exceptions import NotFittedError

from projpursuit._core.linear import project
from projpursuit._input import Schema, Table
from projpursuit._input.errors import warn_caller
from projpursuit._input.lazy import open_source
from projpursuit._input.source import Inputs, Partition, concatenate_rows
from projpursuit._options import resolve_seed
from projpursuit._preprocessing import (
    Batch,
    Preprocessing,
    PreprocessingOptions,
    TrainingData,
    read_batch,
    read_training_data,
)
from projpursuit._runtime import Run, is_in_expression
from projpursuit._typing import (
    FloatArray,
    IntArray,
    LabelsLike,
    Method,
    Missing,
    NameArray,
    Progress,
    RandomState,
    TableLike,
    VectorLike,
)

if TYPE_CHECKING:
    import polars as pl

    from projpursuit._rowwise import Columns

    class BaseEstimator:
        def get_params(self, deep: bool = True) -> dict[str, object]: ...
        def set_params(self, **params: object) -> Self: ...

    class TransformerMixin:
        def fit_transform(
            self, X: TableLike, y: LabelsLike | None = None, **fit_params: object
        ) -> FloatArray: ...
        def set_output(
            self, *, transform: Literal["default", "pandas", "polars"] | None = None
        ) -> Self: ...

    class RegressorMixin:
        def score(
            self, X: TableLike, y: VectorLike | TableLike, sample_weight: VectorLike | None = None
        ) -> float: ...

    class ClassifierMixin:
        def score(
            self, X: TableLike, y: LabelsLike, sample_weight: VectorLike | None = None
        ) -> float: ...

    class ClusterMixin:
        def fit_predict(self, X: TableLike, y: object = None) -> IntArray: ...

    class OutlierMixin:
        def fit_predict(self, X: TableLike, y: object = None) -> IntArray: ...

else:
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        ClusterMixin,
        OutlierMixin,
        RegressorMixin,
        TransformerMixin,
    )

__all__ = [
    "ClassifierMixin",
    "ClusterMixin",
    "Estimator",
    "OutlierMixin",
    "RegressorMixin",
    "TransformerMixin",
    "by_partition",
    "fit_atomically",
    "warn_of_identical_rows",
]


class Estimator(BaseEstimator):
    """Stores the fitted preprocessing, and applies it to later tables.

    A `fit` is decorated with `fit_atomically`, starts with `_read_training` and ends with
    `_store_training`.
    """

    missing: Missing
    n_threads: int | None
    progress: Progress
    random_state: RandomState
    preprocessing_: Preprocessing
    n_features_in_: int
    feature_names_in_: NameArray
    sample_rows_: IntArray | None

    def expr(self, *columns: "Columns", method: Method = "auto") -> "pl.Expr":
        """Return a Polars expression that applies the model, as it is now, to each row.

        Parameters
        ----------
        *columns : str or polars.Expr
            The inputs, in their fitted order unless they have the fitted names. The default is the
            fitted columns, or all columns if those had no names.
        method : str
            The method to apply. ``"auto"`` is the first that the model has of `predict`,
            `transform` and `score_samples`.

        Returns
        -------
        polars.Expr
            A struct if there are several outputs. It is null for a row that the method would
            refuse: one with an infinite value, or with a missing one under ``missing="error"``.

        Examples
        --------
        >>> import polars as pl, projpursuit as pp
        >>> frame = pl.DataFrame({"x": range(20)})
        >>> model = pp.PursuitRegressor(missing="error").fit(frame, 2 * frame["x"])
        >>> pl.DataFrame({"x": [3, None]}).with_columns(model.expr().round(2)).rows()
        [(3, 6.0), (None, None)]
        """
        from projpursuit._rowwise import create_model_expression

        self._check_fitted()
        return create_model_expression(self, self.preprocessing_, columns, method)

    def __sklearn_tags__(self) -> Any:  # noqa: ANN401
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags

    @property
    def _schema(self) -> Schema:
        return self.preprocessing_._schema

    def _create_run(self) -> Run:
        return Run(self.n_threads, self.progress, type(self).__name__)

    def _check_fitted(self) -> None:
        if "preprocessing_" not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _read_training(
        self, inputs: Inputs, options: PreprocessingOptions, *, allow_sample: bool = True
    ) -> TrainingData:
        """Read the arguments of `fit`. With `allow_sample`, a large source is sampled."""
        if options.target is not None and inputs["y"] is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        seed = resolve_seed(self.random_state)
        return read_training_data(
            inputs, options, seed=seed, n_threads=self.n_threads, allow_sample=allow_sample
        )

    def _store_training(self, data: TrainingData) -> None:
        """Store the preprocessing, and extend the per-row attributes to every input row."""
        preprocessing = data.preprocessing
        self._store_preprocessing(preprocessing)
        self.sample_rows_ = None if data.source is None else data.rows
        if data.rows is not None or any(e.missing_count for e in preprocessing._used_encodings):
            self._expand_row_attributes(data)

    def _store_preprocessing(self, preprocessing: Preprocessing) -> None:
        self.preprocessing_ = preprocessing
        self.n_features_in_ = len(self._schema.inputs)
        if self._schema.named:
            self.feature_names_in_ = np.array(self._schema.inputs, dtype=object)
        else:
            vars(self).pop("feature_names_in_", None)

    def _expand_row_attributes(self, data: TrainingData) -> None:
        """Make the per-row attributes describe the input, where the fit saw other rows or values.

        By default that is `outliers_`, as the rows that the fit excluded.
        """
        if "outliers_" in vars(self) and data.rows is not None:
            flags = np.zeros(data.row_count, dtype=bool)
            flags[data.rows] = vars(self)["outliers_"]
            vars(self)["outliers_"] = flags

    def _read_table(self, X: TableLike) -> Table:
        """Encode a table for prediction."""
        self._check_fitted()
        owner = type(self).__name__
        return self.preprocessing_._encode_table(X, owner=owner, n_threads=self.n_threads)

    def _read_batch(
        self,
        inputs: Inputs,
        options: PreprocessingOptions,
        *,
        response_schema: Schema | None = None,
        draw_seed: int | None = None,
    ) -> Batch:
        """Read what `fit` takes, for a method of the fitted model such as `score`."""
        self._check_fitted()
        batch = read_batch(
            inputs,
            self.preprocessing_,
            options,
            owner=type(self).__name__,
            response_schema=response_schema,
            draw_seed=draw_seed,
            n_threads=self.n_threads,
        )
        if batch is None:
            raise ValueError("no row has both a positive sample_weight and a value of y")
        return batch

    def _project(self, table: Table, center: FloatArray, directions: FloatArray) -> FloatArray:
        """Return `(table - center) @ directions.T` without a copy of the table."""
        by_column = is_in_expression()  # Polars can then borrow the result
        with self._create_run() as run:
            projected = project(table.values, center, directions, by_column, run)
        return projected.T if by_column else projected

    def _create_output_names(self, prefix: str, count: int, inputs: LabelsLike | None) -> NameArray:
        """Implement `get_feature_names_out`."""
        self._check_fitted()
        if inputs is not None:
            given = tuple(np.asarray(inputs, dtype=object))
            if self._schema.named and given != self._schema.inputs:
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(given) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}"
                )
        return np.array([f"{prefix}{index + 1}" for index in range(count)], dtype=object)


def fit_atomically[F: Callable[..., Any]](fit: F) -> F:
    """Run `fit` on a shallow copy, so that an error leaves a fitted model as it was."""

    @wraps(fit)
    def fit_copy(self: Estimator, *args: object, **kwargs: object) -> Estimator:
        model = copy.copy(self)
        fit(model, *args, **kwargs)
        self.__dict__ = vars(model)
        return self

    return cast(F, fit_copy)


def by_partition[F: Callable[..., Any]](method: F) -> F:
    """Let a method with a result for each row of `X` take a large source, a partition at a time.

    Its keyword arguments, such as `offset`, have a row for each row of `X`.
    """

    @wraps(method)
    def apply_method(self: Estimator, X: TableLike, **others: object) -> object:
        self._check_fitted()
        inputs = {"X": X, **others}
        names = [name for name in others.values() if isinstance(name, str)]
        columns = [*self._schema.used_inputs, *names] if self._schema.named else ()
        source = open_source(inputs, self.n_threads, columns)
        if source is None or not source.is_large:
            return method(self, **(inputs if source is None else source.collect_inputs()))
        return concatenate_rows(source.map_partitions(partial(_call_method, self, method.__name__)))

    return cast(F, apply_method)


def _call_method(model: Estimator, method_name: str, partition: Partition) -> object:
    model = copy.copy(model)
    model.n_threads, model.progress = partition.n_threads, False
    return getattr(model, method_name)(**partition.inputs)


def warn_of_identical_rows(mostly_identical: bool, consequence: str) -> None:
    """Warn if more than half of the rows are identical."""
    if mostly_identical:
        warn_caller(f"more than half of the rows of X are identical: {consequence}")
