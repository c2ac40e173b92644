"""The results of `ProjectionPursuit`: views, significance tests and bootstrap stability."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from projpursuit._display import Displayable
from projpursuit._typing import FloatArray
from projpursuit.explore._options import Null
from projpursuit.explore._plot import plot_loading_intervals, plot_null_distributions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type StopReason = Literal["converged", "evaluation_limit"]
type ViewKind = Literal["groups", "relation", "outliers"]


@dataclass(frozen=True, eq=False)
class View:
    """One view of the table.

    Attributes
    ----------
    components : ndarray of shape (n_components, n_columns)
        The directions in the units of the data.
    loadings : ndarray of shape (n_components, n_columns)
        The same directions on standardized columns.
    index_value : float
        The index of the whole view.
    component_values : ndarray
        The index of each axis. Empty if the index is a function that scores whole views.
    n_starts : int
        The number of starts that had converged to it when they were merged or eliminated.
    stop_reason : {"converged", "evaluation_limit"}
        Why its last local optimization ended.
    kind : {"groups", "relation", "outliers"} or None
        What its first two axes show: separate density modes; one connected distribution, such as a
        curve; or a few distant rows. Noise is a `"relation"`, so read it beside a p-value. `None`
        for a model from a format 1 file.
    """

    components: FloatArray = field(repr=False)
    loadings: FloatArray = field(repr=False)
    index_value: float
    component_values: FloatArray = field(repr=False)
    n_starts: int
    stop_reason: StopReason
    kind: ViewKind | None = None


@dataclass(frozen=True, eq=False)
class Significance(Displayable):
    """The result of `ProjectionPursuit.significance`.

    Attributes
    ----------
    p_values : ndarray of shape (n_components,)
        The p-value of the first, second, ... direction. Each is `(1 + exceedances) /
        (1 + replicates)`, or the previous p-value if that is larger.
    index_values : ndarray of shape (n_components,)
        The statistic of each direction: its index or, for the default test, its valley volume.
    view_p_values : ndarray of shape (n_views,), or None
        The p-value of each of the model's `views_`, against the best view of each replicate. Only
        the default test, `index="auto"` with `null="unimodal"`, gives them.
    components, loadings : ndarray of shape (n_components, n_columns)
        The tested directions, each the best one orthogonal to the earlier ones: in the units of
        the data, and on standardized columns.
    null_values : tuple of ndarray
        For each direction, the maximum of the index on each null replicate. Replicates stop once
        the result is clear.
    null : str
        The null hypothesis.
    n_rows : int
        The number of rows that were tested.
    """

    p_values: FloatArray
    index_values: FloatArray
    view_p_values: FloatArray | None
    components: FloatArray = field(repr=False)
    loadings: FloatArray = field(repr=False)
    null_values: tuple[FloatArray, ...] = field(repr=False)
    null: Null
    n_rows: int
    _column_names: tuple[str, ...] = field(repr=False)
    _compute_joint_p_value: Callable[[], float] | None = field(repr=False)

    @cached_property
    def joint_p_value(self) -> float:
        """The p-value of the whole view. Any further searches for it run on first access."""
        if len(self.p_values) == 1 or self._compute_joint_p_value is None:
            return float(self.p_values[0])
        return self._compute_joint_p_value()

    def summary(self) -> pl.DataFrame:
        """Return a row for each direction, with the 95% quantile of the index under the null."""
        leading_columns = np.abs(self.loadings).argmax(axis=1)
        return pl.DataFrame(
            {
                "direction": range(1, len(self.p_values) + 1),
                "p_value": self.p_values,
                "index": self.index_values,
                "null_95": [float(np.quantile(values, 0.95)) for values in self.null_values],
                "replicates": [len(values) for values in self.null_values],
                "leading_column": [self._column_names[column] for column in leading_columns],
            }
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the index of each direction over its null distribution."""
        return plot_null_distributions(
            self.index_values, self.null_values, self.p_values, null_name=self.null, ax=ax
        )


@dataclass(frozen=True, eq=False)
class Stability(Displayable):
    """The result of `ProjectionPursuit.stability`.

    Attributes
    ----------
    angles : ndarray of shape (n_replicates, n_components)
        The canonical angles in degrees between each sample's view and the fitted one, smallest
        first. Their cosines are the canonical correlations of the two sets of scores.
    loadings, lower, upper : ndarray of shape (n_components, n_columns)
        The fitted loadings, and the bounds of their intervals. Each sample's view is first rotated
        within its span to match the fitted one, so the intervals measure the span's uncertainty.
    seen_index, held_out_index : ndarray of shape (n_replicates,)
        The index of each sample's view on its in-bag and its out-of-bag rows. Structure that the
        search overfitted to noise is absent from the second.
    columns : tuple of str
        The column names.
    """

    angles: FloatArray = field(repr=False)
    loadings: FloatArray
    lower: FloatArray
    upper: FloatArray
    seen_index: FloatArray = field(repr=False)
    held_out_index: FloatArray = field(repr=False)
    columns: tuple[str, ...]

    def summary(self) -> pl.DataFrame:
        """Return each loading with its interval: a row for each axis and column."""
        axis_count = len(self.loadings)
        return pl.DataFrame(
            {
                "component": [f"pp{axis + 1}" for axis in range(axis_count) for _ in self.columns],
                "column": self.columns * axis_count,
                "loading": self.loadings.ravel(),
                "lower": self.lower.ravel(),
                "upper": self.upper.ravel(),
            }
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the intervals of the 20 columns with the largest loadings."""
        title = f"median largest angle {np.median(self.angles[:, -1]):.0f}°"
        return plot_loading_intervals(
            self.loadings, self.lower, self.upper, column_names=self.columns, title=title, ax=ax
        )
