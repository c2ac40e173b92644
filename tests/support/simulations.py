"""Simulated tables with known structure."""

import numpy as np


def embed_in_noise(signal, column_count, seed=0):
    """Pad `signal` with normal noise to `column_count` columns, and apply a random linear map."""
    rng = np.random.default_rng([seed, 1])
    signal = signal.reshape(len(signal), -1)
    padded = np.c_[signal, rng.normal(size=(len(signal), column_count - signal.shape[1]))]
    return padded @ rng.normal(size=(column_count, column_count))


def make_two_clusters(row_count, fraction=0.5, seed=0):
    rng = np.random.default_rng([seed, 2])
    return rng.normal(size=row_count) + 6.0 * (rng.random(row_count) < fraction)


def make_three_clusters(row_count, seed=0):
    rng = np.random.default_rng([seed, 3])
    return np.array([[0, 0], [6, 0], [3, 5.2]])[rng.integers(3, size=row_count)] + rng.normal(
        size=(row_count, 2)
    )


def make_ring(row_count, seed=0):
    rng = np.random.default_rng([seed, 4])
    angle = rng.uniform(0, 2 * np.pi, row_count)
    return np.c_[np.cos(angle), np.sin(angle)] * rng.normal(1, 0.1, (row_count, 1))


def min_canonical_correlation(left, right):
    """Return the smallest canonical correlation between two sets of columns."""
    centered = ((table - table.mean(axis=0)).reshape(len(table), -1) for table in (left, right))
    left_basis, right_basis = (np.linalg.qr(table)[0] for table in centered)
    return np.linalg.svd(left_basis.T @ right_basis, compute_uv=False).min()
