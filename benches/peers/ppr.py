"""R's `ppr` and `supsmu`, timed inside R, and the tables of its `mlbench` package."""

from dataclasses import dataclass

import numpy as np

from benches.harness import FloatArray, IntArray
from benches.peers.r import run_r


@dataclass(frozen=True)
class PprResult:
    fit_seconds: float
    predict_seconds: float
    predicted: FloatArray


def run_ppr(
    X: FloatArray,
    y: FloatArray,
    X_test: FloatArray,
    n_terms: int,
    smoother: str = "supsmu",
    repeats: int = 1,
) -> PprResult:
    """Fit on standardized columns, growing to `n_terms + 2` terms and pruning to `n_terms`."""
    is_varying = np.ptp(X, axis=0) > 0
    center, scale = X[:, is_varying].mean(axis=0), X[:, is_varying].std(axis=0)
    code = f"""
        fit <- time_call(function() ppr(
          X, y, nterms = {n_terms}, max.terms = {n_terms + 2}, sm.method = "{smoother}"), {repeats})
        test <- time_call(function() predict(fit$value, X_test), {repeats})
        seconds <- c(fit$seconds, test$seconds)
        predicted <- test$value
    """
    train, test = ((table[:, is_varying] - center) / scale for table in (X, X_test))
    result = run_r(code, ["seconds", "predicted"], X=train, y=y, X_test=test)
    return PprResult(*result["seconds"], result["predicted"])


def run_supsmu(x: FloatArray, y: FloatArray, repeats: int) -> tuple[float, FloatArray]:
    """Return the seconds, and the curve at the sorted `x`."""
    code = f"""
        run <- time_call(function() supsmu(x, y), {repeats})
        seconds <- run$seconds; curve <- run$value$y
    """
    result = run_r(code, ["seconds", "curve"], x=x, y=y)
    return float(result["seconds"][0]), result["curve"]


def load_mlbench(name: str) -> tuple[FloatArray, IntArray]:
    """Return a table's numeric columns, and its last column as class indices."""
    code = f"""
        library(mlbench); data({name})
        X <- as.matrix(Filter(is.numeric, {name})); y <- as.integer({name}[[ncol({name})]]) - 1
    """
    result = run_r(code, ["X", "y"])
    return np.ascontiguousarray(result["X"]), result["y"].astype(np.int64)
