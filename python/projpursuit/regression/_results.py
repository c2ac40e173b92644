"""Fitted sums of ridge terms, as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self, overload

import numpy as np

from projpursuit._core import regression as core
from projpursuit._core.smooth import evaluate_spline, evaluate_spline_derivative
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, IntArray, TableLike, TableValues, VectorLike
from projpursuit.smooth._curve import apply_elementwise

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class RidgeFunction:
    """A function of one projection: a cubic spline from `low` to `high`, and linear beyond.

    Attributes
    ----------
    low, high : float
        The first and last of the evenly spaced knots.
    coefficients : ndarray
        The B-spline coefficients.

    Examples
    --------
    >>> import numpy as np, projpursuit as pp
    >>> X = np.random.default_rng(0).normal(size=(2000, 3))
    >>> (ridge,) = pp.PursuitRegressor(n_terms=1).fit(X, np.sin(X[:, 0])).ridge_functions_
    >>> round(ridge(1.57), 1), round(ridge.derivative(0.0), 1)
    (1.0, 1.0)
    """

    low: float
    high: float
    coefficients: FloatArray = field(repr=False)

    @overload
    def __call__(self, z: VectorLike) -> FloatArray: ...
    @overload
    def __call__(self, z: float) -> float: ...
    def __call__(self, z: float | VectorLike) -> float | FloatArray:
        """Return the function at `z`."""
        with Run() as run:
            spline = self.low, self.high, self.coefficients
            return apply_elementwise(
                lambda points: evaluate_spline(*spline, None, points, run), z, "z"
            )

    @overload
    def derivative(self, z: VectorLike) -> FloatArray: ...
    @overload
    def derivative(self, z: float) -> float: ...
    def derivative(self, z: float | VectorLike) -> float | FloatArray:
        """Return the function's slope at `z`."""
        with Run() as run:
            spline = self.low, self.high, self.coefficients
            return apply_elementwise(
                lambda points: evaluate_spline_derivative(*spline, points, run), z, "z"
            )


@dataclass(frozen=True, eq=False)
class RidgeSum:
    """`intercept + sum(loadings[m] * ridge_m((x - center) @ directions[m]))`.

    The last four arrays have a row for each term.
    """

    center: FloatArray
    intercept: FloatArray
    directions: FloatArray
    knot_ranges: FloatArray
    coefficients: FloatArray
    loadings: FloatArray

    @classmethod
    def average_members(cls, sums: Sequence[Self]) -> Self:
        """Return the mean of sums that share `center`, as one sum with all their terms."""
        if len(sums) == 1:
            return sums[0]
        return cls(
            sums[0].center,
            np.mean([member.intercept for member in sums], axis=0),
            np.concatenate([member.directions for member in sums]),
            np.concatenate([member.knot_ranges for member in sums]),
            np.concatenate([member.coefficients for member in sums]) / len(sums),
            np.concatenate([member.loadings for member in sums]),
        )

    def take_terms(self, terms: IntArray) -> Self:
        """Return the sum of the terms at these indices."""
        arrays = self.directions, self.knot_ranges, self.coefficients, self.loadings
        return type(self)(self.center, self.intercept, *(array[terms] for array in arrays))

    def create_ridge_functions(self) -> tuple[RidgeFunction, ...]:
        """Return each term's function."""
        knot_ranges = self.knot_ranges.tolist()
        return tuple(
            RidgeFunction(low, high, row)
            for (low, high), row in zip(knot_ranges, self.coefficients, strict=True)
        )

    def predict_outputs(self, values: TableValues, run: Run) -> FloatArray:
        """Return a row of outputs for each row of a table."""
        return core.predict_outputs(values, self, run)


@dataclass(frozen=True, eq=False)
class Member:
    """One model with its path. The terms of the path's models are concatenated, smallest first."""

    term_count: int
    round_count: int
    converged: bool
    intercepts: FloatArray
    directions: FloatArray
    knot_ranges: FloatArray
    coefficients: FloatArray
    loadings: FloatArray
    training_losses: FloatArray
    held_out_losses: FloatArray
    term_importances: FloatArray
    column_importances: FloatArray

    @property
    def is_nested(self) -> bool:
        """Whether each model of the path adds a term to the last, so terms are stored once."""
        return len(self.directions) == len(self.intercepts) - 1

    def get_ridge_sum(self, center: FloatArray, term_count: int | None) -> RidgeSum:
        """Return the model of `term_count` terms, by default the selected one."""
        term_count = self.term_count if term_count is None else term_count
        arrays = self.directions, self.knot_ranges, self.coefficients, self.loadings
        rows = slice(term_count * (term_count - 1) // 2, term_count * (term_count + 1) // 2)
        if self.is_nested:
            rows = slice(term_count)
        return RidgeSum(center, self.intercepts[term_count], *(array[rows] for array in arrays))


@dataclass(frozen=True, eq=False)
class FitResult:
    """The members of an average, whose paths have equal length, and the column scaling."""

    center: FloatArray
    scale: FloatArray
    members: tuple[Member, ...]
    outlier_count: int = 0

    def get_ridge_sum(self, term_count: int | None = None) -> RidgeSum:
        """Average the members' models of `term_count` terms, by default their selected ones."""
        return RidgeSum.average_members(
            [member.get_ridge_sum(self.center, term_count) for member in self.members]
        )

    def get_selected_terms(self, *, sort: bool) -> tuple[RidgeSum, FloatArray]:
        """Return the fitted sum, in order of importance if `sort`, and the terms' importances."""
        importances = np.concatenate([member.term_importances for member in self.members])
        order = np.argsort(-importances, kind="stable") if sort else np.arange(len(importances))
        return self.get_ridge_sum().take_terms(order), normalize_importances(importances[order])


@dataclass(frozen=True, eq=False)
class PathStep:
    """The fit with one number of terms.

    Losses are mean squared errors on scaled responses (1 for a constant, by default), mean log
    losses, mean pinball losses on scaled responses, or mean deviances of responses over their mean.

    Attributes
    ----------
    n_terms : int
        The number of terms; for an average, that of each member.
    training_loss : float
        The loss on the rows that it was fitted to.
    held_out_loss : float or None
        The loss on held-out rows, if the number of terms was selected automatically.
    """

    n_terms: int
    training_loss: float
    held_out_loss: float | None
    _result: FitResult = field(repr=False)
    _predict_means: Callable[[TableLike, RidgeSum], FloatArray] = field(repr=False)

    @property
    def directions(self) -> FloatArray:
        """A row for each term, on the encoded columns."""
        return self._result.get_ridge_sum(self.n_terms).directions

    @property
    def ridge_functions(self) -> tuple[RidgeFunction, ...]:
        """The ridge function of each term."""
        return self._result.get_ridge_sum(self.n_terms).create_ridge_functions()

    def predict(self, X: TableLike) -> FloatArray:
        """Return this fit's predicted responses, or its class probabilities."""
        return self._predict_means(X, self._result.get_ridge_sum(self.n_terms))


def normalize_importances(importances: FloatArray) -> FloatArray:
    """Return non-negative numbers scaled to sum to one, unless all are zero."""
    total = float(importances.sum())
    return importances / total if total > 0 else importances


def compute_unit_loadings(directions: FloatArray, scale: FloatArray) -> FloatArray:
    """Return directions on standardized columns, each of unit norm."""
    loadings = directions * scale
    norms: FloatArray = np.linalg.norm(loadings, axis=1, keepdims=True)
    return loadings / np.where(norms > 0, norms, 1.0)


def create_summary_frame(
    names: Sequence[str], loadings: FloatArray, importances: FloatArray
) -> "pl.DataFrame":
    """Return a row for each column: its importance, and its loading in each term."""
    import polars as pl

    terms = {f"term{index + 1}": row for index, row in enumerate(loadings)}
    return pl.DataFrame({"column": names, "importance": importances, **terms})
