"""The scatterplot smoothers, against R's `supsmu`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import projpursuit as pp
from benches.harness import ReportRow, time_thread_counts
from benches.peers.ppr import run_supsmu


def benchmark_million_rows() -> Iterator[ReportRow]:
    generator = np.random.default_rng(0)
    x = generator.normal(size=1_000_000)
    y = np.sin(2 * x) + generator.normal(0, 0.3, len(x))
    peer_seconds, expected = run_supsmu(x, y, repeats=5)
    for container, columns in (("numpy", (x, y)), ("Polars", (pl.Series(x), pl.Series(y)))):
        *seconds, curve = time_thread_counts(partial(pp.smooth.supersmoother, *columns), 7)
        score = f"within {np.abs(curve.y - expected).max() / y.std():.1e} sd of R's"
        case = f"supersmoother, 1,000,000 rows, {container}"
        yield ReportRow(case, "R supsmu", peer_seconds, *seconds, score, target="3x; 1e-6")
    for name in ("spline", "running_lines", "running_median", "friedman_stuetzle"):
        *seconds, curve = time_thread_counts(partial(getattr(pp.smooth, name), x, y))
        score = f"RMSE {np.std(curve.fitted - np.sin(2 * x)):.3f}"
        yield ReportRow(f"{name}, 1,000,000 rows", "", None, *seconds, score)
