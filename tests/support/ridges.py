"""Simulated regressions with known regression functions."""

from types import SimpleNamespace

import numpy as np


def rmse(predicted, truth):
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


def make_three_ridges(n, d=6, seed=0, noise=0.3):
    """sin 2z + z²/2 + tanh 2z along the rows of `directions`, with a noiseless test set."""
    rng = np.random.default_rng(seed)
    directions = np.linalg.qr(rng.normal(size=(d, 3)))[0].T
    X = rng.normal(size=(n + 2000, d))
    X[n:] = X[n:].clip(-2, 2)
    z = X @ directions.T
    truth = np.sin(2 * z[:, 0]) + z[:, 1] ** 2 / 2 + np.tanh(2 * z[:, 2])
    return SimpleNamespace(
        X=X[:n],
        y=truth[:n] + noise * rng.normal(size=n),
        X_test=X[n:],
        truth=truth[n:],
        directions=directions,
        error=lambda model: rmse(model.predict(X[n:]), truth[n:]),
    )


def make_friedman_data(n, d, seed=0):
    """Friedman's (1991) function of the first five of `d` uniform columns."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n + 1000, d))
    a, b, c, e, f = X[:, :5].T
    truth = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * e + 5 * f
    return SimpleNamespace(
        X=X[:n],
        y=truth[:n] + rng.normal(size=n),
        error=lambda model: rmse(model.predict(X[n:]), truth[n:]),
    )
