"""Prediction intervals whose width varies with the row.

Held-out errors are divided by a fitted scale of their row. The quantiles of these ratios are then
taken apart in bins of the prediction, which keeps the coverage in each (normalized, Mondrian
conformal prediction).
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from projpursuit._runtime import Run
from projpursuit._typing import FloatArray
from projpursuit.regression._conformal import HeldOutErrors, assign_folds
from projpursuit.regression._fitting import fit_ridge_sums
from projpursuit.regression._options import check_fit_options
from projpursuit.regression._results import RidgeSum
from projpursuit.smooth._options import create_smoother

MIN_ADAPTIVE_ROWS = 200
"""With fewer errors, all intervals have one width."""
MIN_BIN_ROWS = 150
MAX_BIN_COUNT = 10
MAX_SCALE_TERMS = 4
_TAIL_PROBABILITIES = (
    0.0,
    0.0005,
    0.0025,
    0.005,
    0.0125,
    0.025,
    0.05,
    0.075,
    0.1,
    0.15,
    0.25,
    0.375,
)
PROBABILITIES = np.array([*_TAIL_PROBABILITIES, 0.5, *(1 - p for p in _TAIL_PROBABILITIES[::-1])])


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """The distribution of one response's error, given the row.

    Attributes
    ----------
    scale_models
        Their mean output, on the encoded columns and the prediction, is the log scale of the error.
    log_scale_range
        The range that this output is clipped to.
    bin_centers, quantiles
        The median prediction of each bin, and its quantiles of error over scale at `PROBABILITIES`.
    lower_bound
        0 for a non-negative response, else minus infinity.
    """

    row_count: int
    scale_models: tuple[RidgeSum, ...]
    log_scale_range: FloatArray
    bin_centers: FloatArray
    quantiles: FloatArray
    lower_bound: float

    @classmethod
    def from_errors(cls, held_out: HeldOutErrors, response: int, seed: int, run: Run) -> Self:
        """Fit the errors of one response."""
        predicted, errors = held_out.predicted[:, response], held_out.errors[:, response]
        weights = np.ones(len(errors)) if held_out.weights is None else held_out.weights
        scale_models, log_scales = _fit_log_scales(held_out, predicted, errors, seed, run)
        log_scale_range = np.quantile(log_scales, [0.002, 0.998])
        ratios = errors / np.exp(np.clip(log_scales, *log_scale_range))
        effective_count = weights.sum() ** 2 / (weights @ weights)
        bin_count = int(np.clip(effective_count // MIN_BIN_ROWS, 1, MAX_BIN_COUNT))
        # A prediction that is nearly constant would give bins that differ by their fold alone.
        bin_count = bin_count if np.ptp(predicted) > 0.25 * np.mean(abs(errors)) else 1
        bins = np.array_split(np.argsort(predicted, kind="stable"), bin_count)
        return cls(
            len(errors),
            scale_models,
            log_scale_range,
            np.array([np.median(predicted[rows]) for rows in bins]),
            np.array([_compute_quantiles(ratios[rows], weights[rows]) for rows in bins]),
            0.0 if (held_out.actual[:, response] >= 0).all() else -math.inf,
        )

    def predict_ends(
        self, x: FloatArray, predicted: FloatArray, coverage: float, run: Run
    ) -> list[FloatArray]:
        """Return the lower and the upper ends for encoded rows and their predictions."""
        columns = np.column_stack([x, predicted])
        outputs = [model.predict_outputs(columns, run)[:, 0] for model in self.scale_models]
        scales = np.exp(np.clip(np.mean(outputs, axis=0), *self.log_scale_range))
        ends = []
        for probability in (1 - coverage) / 2, (1 + coverage) / 2:
            by_bin = [np.interp(probability, PROBABILITIES, row) for row in self.quantiles]
            ratios = np.interp(predicted, self.bin_centers, by_bin)
            ends.append(np.maximum(predicted + scales * ratios, self.lower_bound))
        return ends


def _fit_log_scales(
    held_out: HeldOutErrors, predicted: FloatArray, errors: FloatArray, seed: int, run: Run
) -> tuple[tuple[RidgeSum, ...], FloatArray]:
    """Fit each half of the rows, and return each row's log scale under the other half's model."""
    sizes = abs(errors)
    # The offset keeps errors near 0 from dominating the logarithm.
    log_sizes = np.log(
        sizes + max(0.1 * np.median(sizes), 1e-3 * sizes.mean(), np.finfo(float).tiny)
    )[:, None]
    columns, weights = np.column_stack([held_out.x, predicted]), held_out.weights
    options = check_fit_options(
        n_terms="auto",
        max_terms=MAX_SCALE_TERMS,
        n_estimators=1,
        smoother=create_smoother("spline"),
        optimizer="auto",
        backfit="directions",
        seed=seed,
    )
    halves = assign_folds(len(errors), held_out.groups, 2, seed)
    models, log_scales = [], np.empty(len(errors))
    for rows in halves == 0, halves == 1:
        own_weights = None if weights is None else weights[rows]
        groups = None if held_out.groups is None else held_out.groups[rows]
        model = fit_ridge_sums(
            columns[rows], log_sizes[rows], own_weights, options, run, groups=groups
        ).get_ridge_sum()
        log_scales[~rows] = model.predict_outputs(columns[~rows], run)[:, 0]
        models.append(model)
    return tuple(models), log_scales


def _compute_quantiles(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the weighted quantiles at `PROBABILITIES`, taking rank / (n + 1) as the level."""
    order = np.argsort(values)
    weights = weights[order] / weights.mean()
    positions = (np.cumsum(weights) + (1 - weights) / 2) / (len(values) + 1)
    return np.asarray(np.interp(PROBABILITIES, positions, values[order]))
