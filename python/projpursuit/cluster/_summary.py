"""The table that describes each cluster, and the columns that distinguish it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from projpursuit._typing import FloatArray, IntArray

# A cluster and its complement can both be constant in a column. The pooled standard deviation is
# at least this fraction of the difference, which keeps the effect size finite.
MIN_RELATIVE_DEVIATION = 1e-3


def summarize_clusters(
    sizes: IntArray, centers: FloatArray, covariances: FloatArray, column_names: Sequence[str]
) -> pl.DataFrame:
    """Return `PursuitClustering.summary()`."""
    cluster_count, column_count = centers.shape
    is_diagonal = covariances.shape[1] < column_count
    variances = (covariances[:, 0] if is_diagonal else np.diagonal(covariances, 0, 1, 2)).clip(0)
    effect_sizes = _compute_effect_sizes(sizes, centers, variances)
    column_order = np.argsort(-np.abs(effect_sizes), axis=1, kind="stable")
    return pl.DataFrame(
        {
            "cluster": np.arange(cluster_count).repeat(column_count),
            "n_rows": sizes.repeat(column_count),
            "column": list(column_names) * cluster_count,
            "center": centers.ravel(),
            "sd": np.sqrt(variances).ravel(),
            "effect_size": effect_sizes.ravel(),
            "rank": np.argsort(column_order, axis=1).ravel() + 1,
        }
    )


def _compute_effect_sizes(
    sizes: IntArray, centers: FloatArray, variances: FloatArray
) -> FloatArray:
    """Return Cohen's d of each cluster against all other rows, for each column."""
    effect_sizes = np.zeros_like(centers)
    if len(sizes) == 1:
        return effect_sizes
    for label, (center, variance) in enumerate(zip(centers, variances, strict=True)):
        weights = np.where(np.arange(len(sizes)) == label, 0, sizes) / (sizes.sum() - sizes[label])
        offsets = center - centers
        difference = weights @ offsets
        other_variance = weights @ (variances + (offsets - difference) ** 2)
        deviation = np.sqrt((variance + other_variance) / 2)
        deviation = np.maximum(deviation, MIN_RELATIVE_DEVIATION * np.abs(difference))
        np.divide(difference, deviation, out=effect_sizes[label], where=deviation > 0)
    return effect_sizes
