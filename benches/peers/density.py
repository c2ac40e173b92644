"""scikit-learn's density estimators, with their hyperparameters selected on the training rows."""

from collections.abc import Callable

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KernelDensity

from benches.harness import FloatArray
from benches.peers.mixture import fit_mixture_by_bic

type LogDensity = Callable[[FloatArray], FloatArray]


def fit_mixture_density(X: FloatArray) -> LogDensity:
    """Fit a Gaussian mixture of 1 to 10 components, selected by BIC, to standardized columns."""
    center, scale = X.mean(axis=0), X.std(axis=0)
    mixture = fit_mixture_by_bic((X - center) / scale, 10)
    return lambda rows: mixture.score_samples((rows - center) / scale) - np.log(scale).sum()


def fit_kernel_density(X: FloatArray, bandwidth: float | None = None) -> LogDensity:
    """Fit a kernel estimate to the whitened rows, by default with a cross-validated bandwidth."""
    center = X.mean(axis=0)
    whitening = np.linalg.inv(np.linalg.cholesky(np.cov(X.T))).T
    whitened = (X - center) @ whitening
    if bandwidth is None:
        grid = {"bandwidth": np.geomspace(0.05, 2.0, 25)}
        search = GridSearchCV(KernelDensity(), grid, cv=KFold(5, shuffle=True, random_state=0))
        bandwidth = search.fit(whitened).best_params_["bandwidth"]
    kernel = KernelDensity(bandwidth=bandwidth).fit(whitened)
    log_jacobian = np.linalg.slogdet(whitening)[1]
    return lambda rows: kernel.score_samples((rows - center) @ whitening) + log_jacobian
