"""The errors on held-out rows, and conformal prediction intervals of one width."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from projpursuit._preprocessing.responses import ResponseBounds, absorb_offset
from projpursuit._runtime import Run
from projpursuit._typing import FloatArray, IntArray
from projpursuit.regression._fitting import TrainingRows, fit_ridge_sums
from projpursuit.regression._losses import apply_inverse_link
from projpursuit.regression._options import FitOptions

FOLD_COUNT = 10
# This many errors determine a coverage of 90% to about 0.5%, so further folds are skipped.
SUFFICIENT_ERROR_COUNT = 4000
# The coverages whose quantiles a summary keeps, in order of priority.
TABULATED_COVERAGES = (
    *(0.9, 0.95, 0.8, 0.99, 0.5, 0.975, 0.995, 0.999),
    *(percent / 100 for step in (5, 1) for percent in range(100 - step, 0, -step)),
)


@dataclass(frozen=True, eq=False)
class HeldOutErrors:
    """Encoded rows, with their responses and the predictions of models that did not see them."""

    x: FloatArray
    actual: FloatArray
    predicted: FloatArray
    weights: FloatArray | None
    groups: IntArray | None

    @property
    def errors(self) -> FloatArray:
        """The signed errors, with a column for each response."""
        return self.actual - self.predicted

    def compute_absolute_errors(self) -> FloatArray:
        """Return as many absolute errors as rows, evenly spaced in their weighted distribution."""
        sizes = abs(self.errors)
        if self.weights is None or not len(sizes):
            return sizes
        probabilities = (np.arange(len(sizes)) + 0.5) / len(sizes)
        return np.asarray(
            np.quantile(sizes, probabilities, 0, method="inverted_cdf", weights=self.weights)
        )


@dataclass(frozen=True, eq=False)
class ErrorQuantiles:
    """Order statistics of the absolute errors of `row_count` rows.

    `values[i]` has rank `ranks[i]` for each response. Ranks increase, from 1 or more to
    `row_count`.
    """

    row_count: int
    ranks: IntArray
    values: FloatArray

    @classmethod
    def from_errors(cls, errors: FloatArray) -> Self:
        """Return all order statistics of `errors`, which has a column for each response."""
        return cls(len(errors), np.arange(1, len(errors) + 1), np.sort(errors, axis=0))

    @property
    def is_complete(self) -> bool:
        """Whether every rank is present."""
        return len(self.ranks) == self.row_count

    def summarize(self) -> Self:
        """Return the maximum and the quantiles of `TABULATED_COVERAGES`: at most half the ranks."""
        if not self.is_complete:
            return self
        count = self.row_count
        candidates = [count, *(min(self._compute_rank(c), count) for c in TABULATED_COVERAGES)]
        distinct_ranks = list(dict.fromkeys(candidates))[: (count + 1) // 2]
        ranks = np.array(sorted(distinct_ranks), dtype=np.int64)
        return type(self)(count, ranks, self.values[ranks - 1])

    def get_half_widths(self, coverage: float) -> FloatArray:
        """Return, for each response, the bound on a new error with probability `coverage`.

        If the exact rank is absent, the next higher one is used, which keeps the guarantee.
        """
        check_error_count(self.row_count, coverage)
        rank = self._compute_rank(coverage)
        half_widths: FloatArray = self.values[np.count_nonzero(self.ranks < rank)]
        return half_widths

    def _compute_rank(self, coverage: float) -> int:
        return max(math.ceil(round((self.row_count + 1) * coverage, 9)), 1)


def check_error_count(row_count: int, coverage: float) -> None:
    """Refuse a coverage that the errors of `row_count` rows cannot support."""
    if row_count < (required_count := math.ceil(round(coverage / (1 - coverage), 9))):
        raise ValueError(
            f"coverage={coverage:g} requires the errors of at least {required_count:,} rows,"
            f" and there are {row_count:,}; lower coverage, or pass more rows to calibrate"
        )


def assign_folds(row_count: int, groups: IntArray | None, fold_count: int, seed: int) -> IntArray:
    """Return a random fold for each row. A group shares one, unless it is the only group."""
    units: IntArray = np.arange(row_count)
    if groups is not None and np.ptp(groups):
        units = np.unique(groups, return_inverse=True)[1]
    return np.asarray(np.random.default_rng(seed).permutation(units.max() + 1)[units] % fold_count)


def predict_out_of_fold(rows: TrainingRows, options: FitOptions, run: Run) -> HeldOutErrors:
    """Predict rows by refits that held them out (cross-conformal)."""
    row_count = len(rows.y)
    folds = assign_folds(row_count, rows.groups, FOLD_COUNT, options.seed)
    sufficient_fold_count = math.ceil(FOLD_COUNT * SUFFICIENT_ERROR_COUNT / row_count)
    fold_count = min(int(folds.max()) + 1, sufficient_fold_count) if row_count > 1 else 0
    targets = ResponseBounds.from_responses(rows.y).winsorize_values(rows.y)
    targets, all_weights = absorb_offset(targets, rows.weights, rows.offset, options.tweedie_power)
    predicted = np.zeros_like(rows.y)
    for fold in range(fold_count):
        is_training = folds != fold
        weights = None if all_weights is None else all_weights[is_training]
        groups = None if rows.groups is None else rows.groups[is_training]
        result = fit_ridge_sums(
            rows.x[is_training], targets[is_training], weights, options, run, groups=groups
        )
        predicted[~is_training] = result.get_ridge_sum().predict_outputs(rows.x[~is_training], run)
    keep = folds < fold_count
    return HeldOutErrors(
        rows.x[keep],
        rows.y[keep],
        apply_inverse_link(predicted, rows.offset, options)[keep],
        None if rows.weights is None else rows.weights[keep],
        None if rows.groups is None else rows.groups[keep],
    )
