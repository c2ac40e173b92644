"""Simulated tables that several suites use."""

import numpy as np

from benches.harness import FloatArray, IntArray


def simulate_mixed_clusters(
    generator: np.random.Generator, centers: FloatArray, row_count: int, column_count: int
) -> tuple[FloatArray, IntArray, FloatArray]:
    """Return a linear mixture of normal clusters and noise, the labels, and the unmixed rows."""
    labels = generator.integers(len(centers), size=row_count)
    sources = generator.normal(size=(row_count, column_count))
    sources[:, : centers.shape[1]] += centers[labels]
    return sources @ generator.normal(size=(column_count, column_count)), labels, sources
