"""The linear map from the scores of a view back to the columns."""

import numpy as np

from projpursuit._input import Table
from projpursuit._typing import FloatArray, IntArray

# Bounds the copy of the table. A view that spans the columns is inverted exactly from any sample.
MAX_VALUE_COUNT = 1 << 21
MIN_ROWS_PER_AXIS = 50


def estimate_mixing(
    table: Table, rows: IntArray, center: FloatArray, components: FloatArray
) -> FloatArray:
    """Return the regression of the columns on the scores of `rows`, with a row for each column."""
    max_row_count = max(MAX_VALUE_COUNT // table.shape[1], MIN_ROWS_PER_AXIS * len(components))
    centered = table.take(rows[:: -(-len(rows) // max_row_count)]).to_numpy() - center
    # Unlike a matrix product, `einsum` gives the same bits at any BLAS thread count.
    scores = np.einsum("ij,kj->ki", centered, components)
    norms = np.abs(scores).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    scores /= norms
    weights = np.linalg.pinv(np.einsum("ki,li->kl", scores, scores), hermitian=True)
    products = np.einsum("ki,ij->kj", scores / scores.shape[1], centered)
    return np.asarray(np.einsum("kl,lj->jk", scores.shape[1] * weights / norms, products))
