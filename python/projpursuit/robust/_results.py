"""The results of `location`, `rotate_loadings` and `two_sample_test`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from projpursuit import _plotting
from projpursuit._display import Displayable
from projpursuit._preprocessing import Preprocessing
from projpursuit._typing import FloatArray
from projpursuit.robust import _plots

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Location(Displayable):
    """A location estimate; `numpy.asarray` of it gives the point.

    Attributes
    ----------
    location : ndarray
        `value * direction`.
    direction : ndarray
        The unit direction that maximizes the estimator.
    value : float
        That maximum.
    columns : tuple of str
        The names of the columns.
    preprocessing : Preprocessing
        What was done to the table; its `summary()` lists each step.
    """

    location: FloatArray
    direction: FloatArray
    value: float
    columns: tuple[str, ...]
    preprocessing: Preprocessing = field(repr=False)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> FloatArray:
        return np.array(self.location, dtype=dtype, copy=copy)

    def summary(self) -> "pl.DataFrame":
        """Return the location: a row for each column."""
        import polars as pl

        return pl.DataFrame({"column": self.columns, "location": self.location})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw a bar for each column."""
        return _plots.plot_location(ax, self.location, self.columns)


@dataclass(frozen=True, eq=False)
class Rotation(Displayable):
    """Rotated loadings; `numpy.asarray` of it gives them.

    Attributes
    ----------
    loadings : ndarray of shape (n_variables, n_factors)
        `L @ rotation`, in descending order of the factors' sums of squares. The largest loading of
        each factor is positive.
    rotation : ndarray of shape (n_factors, n_factors)
        Orthogonal or, for oblimax, with columns of unit length.
    variables : tuple of str
        The names of the rows.
    """

    loadings: FloatArray
    rotation: FloatArray
    variables: tuple[str, ...]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> FloatArray:
        return np.array(self.loadings, dtype=dtype, copy=copy)

    def summary(self) -> "pl.DataFrame":
        """Return the loadings: a row for each variable."""
        import polars as pl

        factors = {f"factor{i + 1}": column for i, column in enumerate(self.loadings.T)}
        return pl.DataFrame({"column": self.variables, **factors})

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the loadings as a heat map."""
        return _plots.plot_loadings(ax, self.loadings, self.variables)


@dataclass(frozen=True, eq=False)
class TwoSampleTest(Displayable):
    """The result of `two_sample_test`.

    Attributes
    ----------
    statistic : float
        The largest difference over the searched directions.
    p_value : float
        `(1 + exceedances) / (1 + permutations)`; or `1 / (1 + n_permutations)` if a bound shows
        that the remaining permutations are not needed.
    direction, loadings : ndarray
        The direction of that difference: in the units of the data, and on standardized columns.
    null_statistics : ndarray
        The statistic of each permutation. Permutations stop once twenty reach `statistic`, or
        after 32 if it is far beyond them.
    n_outliers : int
        The number of rows in which a value was clipped. They remain in the test.
    columns : tuple of str
        The names of the columns.
    preprocessing : Preprocessing
        What was done to the pooled rows; its `summary()` lists each step.
    """

    statistic: float
    p_value: float
    direction: FloatArray
    loadings: FloatArray
    null_statistics: FloatArray = field(repr=False)
    n_outliers: int
    columns: tuple[str, ...]
    preprocessing: Preprocessing = field(repr=False)
    _plot_scores: list[FloatArray] = field(repr=False)

    def summary(self) -> "pl.DataFrame":
        """Return the direction: a row for each column."""
        import polars as pl

        return pl.DataFrame(
            {"column": self.columns, "direction": self.direction, "loading": self.loadings}
        )

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw both samples along the direction."""
        axis_label = _plotting.format_direction(self.loadings, self.columns)
        return _plots.plot_two_samples(ax, self._plot_scores, self.p_value, axis_label)
