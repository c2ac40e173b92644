"""The contribution of each input column to a prediction.

A term `f(z)` with `z = Σ a_j (x_j - c_j)` gives column `j` the part `a_j (x_j - c_j) / z` of
`f(z) - f(0)`. These are the integrated gradients from the center `c`, in closed form.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from projpursuit._input import Schema, Table
from projpursuit._typing import FloatArray
from projpursuit.regression._results import RidgeSum, normalize_importances

CHUNK_ROWS = 16_384
IMPORTANCE_ROWS = 4000
# Projections have unit variance. Nearer to 0 than this, the secant's slope is the derivative.
MIN_PROJECTION = 1e-7


def compute_contributions(ridge_sum: RidgeSum, x: FloatArray, schema: Schema) -> FloatArray:
    """Return the contributions for encoded rows, with shape `(inputs, rows, outputs)`."""
    centered = x - ridge_sum.center
    slopes = ridge_sum.directions @ centered.T
    for z, ridge in zip(slopes, ridge_sum.create_ridge_functions(), strict=True):
        is_small = abs(z) < MIN_PROJECTION
        secants = (ridge(z) - ridge(0.0)) / np.where(is_small, 1.0, z)
        z[:] = np.where(is_small, ridge.derivative(0.0), secants)
    contributions = np.zeros((len(schema.inputs), len(x), len(ridge_sum.intercept)))
    _, starts = np.unique(schema.input_indices, return_index=True)
    for output, loadings in enumerate(ridge_sum.loadings.T):
        by_column = (ridge_sum.directions.T * loadings) @ slopes * centered.T
        contributions[schema.used_indices, :, output] = np.add.reduceat(by_column, starts)
    return contributions


def compute_baseline(ridge_sum: RidgeSum) -> FloatArray:
    """Return each output at the center."""
    values = np.array([ridge(0.0) for ridge in ridge_sum.create_ridge_functions()])
    return np.asarray(ridge_sum.intercept + values @ ridge_sum.loadings)


def create_explanation(
    ridge_sum: RidgeSum, table: Table, shifts: FloatArray, label: tuple[str, Sequence[str]]
) -> pl.DataFrame:
    """Return `explain`'s frame. `shifts` add to the intercepts, and `label` names the outputs."""
    row_count, intercepts = table.shape[0], compute_baseline(ridge_sum) + shifts
    chunks = np.array_split(np.arange(row_count), 1 + row_count // CHUNK_ROWS)
    parts = [
        compute_contributions(ridge_sum, table.take(c).to_numpy(), table.schema) for c in chunks
    ]
    columns = {"intercept": pl.Series(np.tile(intercepts, row_count))}
    if len(intercepts) > 1:
        rows, outputs = np.divmod(np.arange(row_count * len(intercepts)), len(intercepts))
        columns = {"row": pl.Series(rows), label[0]: pl.Series(label[1]).gather(outputs)} | columns
    taken = {*columns, *table.schema.inputs}
    for name, values in zip(table.schema.inputs, np.concatenate(parts, axis=1), strict=True):
        if name in columns:
            while name in taken:
                name += "_"
        columns[name] = pl.Series(values.reshape(-1))
    return pl.DataFrame(columns)


def compute_input_importances(
    ridge_sum: RidgeSum, x: FloatArray, weights: FloatArray | None, schema: Schema
) -> FloatArray:
    """Return the standard deviation of each input's contribution, scaled to sum to 1.

    The columns of one category are added first, so that its number of levels does not count.
    """
    rows = slice(None, None, 1 + len(x) * len(ridge_sum.intercept) // (8 * IMPORTANCE_ROWS))
    contributions = compute_contributions(ridge_sum, x[rows], schema)
    contributions /= abs(contributions).max() or 1.0  # Keeps the squares in range.
    weights = None if weights is None else weights[rows]
    deviations = contributions - np.average(contributions, 1, weights, keepdims=True)
    return normalize_importances(np.sqrt(np.average(deviations**2, 1, weights).sum(axis=1)))
