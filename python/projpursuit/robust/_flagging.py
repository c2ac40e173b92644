"""What the estimators that flag rows share: the level, the flags and their explanation."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from projpursuit import _plotting
from projpursuit._base import Estimator
from projpursuit._options import check_number
from projpursuit._typing import BoolArray, FloatArray, IntArray, TableLike

MAX_NAMED_COLUMNS = 3
MIN_RELATIVE_CONTRIBUTION = 0.25


class FlaggingEstimator(Estimator):
    """An estimator that flags the rows whose `score_samples` are below `offset_`."""

    level: float
    outliers_: BoolArray

    @property
    def offset_(self) -> float:
        """The score below which a row is flagged, at the current `level`."""
        self._check_fitted()
        return self._compute_offset()

    def score_samples(self, X: TableLike) -> FloatArray:
        """Return a score that is lower for more outlying rows."""
        raise NotImplementedError

    def decision_function(self, X: TableLike) -> FloatArray:
        """Return a score that is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: TableLike) -> IntArray:
        """Return -1 for outliers and 1 for other rows."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _compute_offset(self) -> float:
        raise NotImplementedError

    def _check_level(self) -> float:
        return check_number("level", self.level, 1e-9, 0.3)

    def _create_explanation(
        self,
        is_outlier: BoolArray,
        outlyingness: FloatArray,
        contributions: FloatArray,
        other_structs: Mapping[str, FloatArray] | None = None,
    ) -> pl.DataFrame:
        """Implement `explain`. The matrices have a column for each column of the table."""
        names = self._schema.names
        matrices = {**(other_structs or {}), "contributions": contributions}
        return pl.DataFrame(
            {
                "outlier": is_outlier,
                "outlyingness": outlyingness,
                "columns": _list_leading_columns(contributions, names),
                **{
                    name: pl.DataFrame(matrix, schema=names, orient="row").to_struct()
                    for name, matrix in matrices.items()
                },
            }
        )


def sample_plot_data(values: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the indices and the values of the rows that a plot draws."""
    rows = _plotting.sample_rows_with_extremes(values)
    return rows, values[rows]


def _list_leading_columns(contributions: FloatArray, names: list[str]) -> pl.Series:
    """List each row's top columns, except those that contribute much less than the first."""
    leading_columns = np.argsort(-contributions, axis=1)[:, :MAX_NAMED_COLUMNS]
    leading_values = np.take_along_axis(contributions, leading_columns, axis=1)
    is_minor = leading_values < MIN_RELATIVE_CONTRIBUTION * leading_values[:, :1]
    is_minor[:, 0] = False
    indices = pl.Series(leading_columns.ravel()).scatter(np.flatnonzero(is_minor), None)
    return pl.Series(names).gather(indices).reshape(is_minor.shape).arr.to_list().list.drop_nulls()
