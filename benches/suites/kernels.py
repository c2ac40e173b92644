"""Throughput of the main kernels on one thread, against OpenBLAS on the same core.

Each kernel is timed through a public call that does little else, and is charged all of that time,
so the reported fractions of the peak are lower bounds.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import projpursuit as pp
from benches.harness import ReportRow, time_call


def measure_min_seconds(call: Callable[[], object]) -> float:
    with threadpool_limits(1):
        return min(time_call(call, 1)[0] for _ in range(5))


def create_throughput_row(
    case: str, work: float, seconds: float, peak_rate: float, unit: str
) -> ReportRow:
    score = f"{work / seconds / 1e9:.0f} {unit}, {work / seconds / peak_rate:.0%}"
    peer_score = f"{peak_rate / 1e9:.0f} {unit}"
    return ReportRow(case, "OpenBLAS", None, seconds, None, score, peer_score, "50%")


def benchmark_arithmetic() -> Iterator[ReportRow]:
    generator = np.random.default_rng(0)
    square = generator.normal(size=(2048, 2048))
    float32_peak, float64_peak = (
        2 * 2048**3 / measure_min_seconds(partial(np.matmul, matrix, matrix.copy()))
        for matrix in (square.astype(np.float32), square)
    )
    # Each additional start takes 75 steps of two matrix products.
    X = generator.normal(size=(4096, 200))
    base_seconds, total_seconds = (
        measure_min_seconds(partial(pp.ProjectionPursuit(1, n_starts=n_starts, n_threads=1).fit, X))
        for n_starts in (256, 1280)
    )
    work, seconds = 1024 * 75 * 4 * X.size, total_seconds - base_seconds
    yield create_throughput_row("proposals, 4,096 x 200", work, seconds, float32_peak, "GFLOP/s")
    # In canonical correlation, additional rows enter only the covariance.
    X = generator.normal(size=(100_000, 600))
    model = pp.BlockPursuit([range(300), range(300, 600)], n_threads=1)
    base_seconds, total_seconds = (
        measure_min_seconds(partial(model.fit, X[:row_count])) for row_count in (20_000, 100_000)
    )
    work, seconds = 80_000 * 600**2, total_seconds - base_seconds
    yield create_throughput_row("covariance, 80,000 x 600", work, seconds, float64_peak, "GFLOP/s")


def benchmark_bandwidth() -> Iterator[ReportRow]:
    X = np.random.default_rng(0).normal(size=(2_000_000, 50))
    peak_rate = X.nbytes / measure_min_seconds(partial(np.dot, X.ravel(), X.ravel()))
    model = pp.ProjectionPursuit(n_threads=1).fit(X[:2000])
    seconds = measure_min_seconds(partial(model.transform, X))
    case = "transform, 2,000,000 x 50: one pass to validate and one to project"
    yield create_throughput_row(case, 2 * X.nbytes, seconds, peak_rate, "GB/s")


def benchmark_scatter() -> Iterator[ReportRow]:
    """These kernels add to a data-dependent bin, which no vector instruction does."""
    generator = np.random.default_rng(0)
    bin_indices = generator.integers(20, size=100_000)
    peer_call = partial(np.bincount, bin_indices, generator.normal(size=len(bin_indices)))
    peer_score = f"{1e9 * measure_min_seconds(peer_call) / len(bin_indices):.2f} ns"

    def create_row(case: str, addition_count: int, call: Callable[[], object]) -> ReportRow:
        seconds = measure_min_seconds(call)
        score = f"{1e9 * seconds / addition_count:.2f} ns per addition"
        return ReportRow(case, "np.bincount", None, seconds, None, score, peer_score)

    times, values = np.sort(generator.uniform(0, 1000, 1000)), generator.normal(size=1000)
    grid = np.linspace(0.1, 10, 100_000)
    call = partial(pp.periodogram, times, values, frequencies=grid, n_threads=1)
    yield create_row("folding, 1,000 points x 100,000 frequencies", len(times) * len(grid), call)
    view = generator.normal(size=(200_000, 2))
    call = partial(pp.indices.Entropy(bandwidth=0.3), view)
    yield create_row("binning, 200,000 points in a plane", 9 * len(view), call)
