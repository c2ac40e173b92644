"""Out-of-core regression: streamed Parquet files, and Dask workers."""

import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import projpursuit as pp
from benches.harness import (
    FloatArray,
    ReportRow,
    UnavailableError,
    compute_rmse,
    read_memory_bytes,
    time_call,
)

COLUMN_NAMES = [f"x{index}" for index in range(10)]
ROWS_PER_FILE = 500_000


def simulate_three_ridges(row_count: int, seed: int, noise: float = 0.3) -> pl.DataFrame:
    """Return one partition. The directions do not depend on `seed`."""
    directions = np.random.default_rng(0).normal(size=(3, 10))
    generator = np.random.default_rng([1, seed])
    X = generator.normal(size=(10, row_count))
    z = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ X
    y = np.sin(2 * z[0]) + z[1] ** 2 / 2 + np.tanh(2 * z[2]) + generator.normal(0, noise, row_count)
    return pl.DataFrame(dict(zip(COLUMN_NAMES, X, strict=True)) | {"y": y})


def write_partitions(directory: str, row_count: int) -> None:
    for index in range(row_count // ROWS_PER_FILE):
        partition = simulate_three_ridges(ROWS_PER_FILE, index + 1)
        partition.write_parquet(Path(directory, f"{index:03}.parquet"))


def format_errors(model: pp.PursuitRegressor) -> str:
    frames = (simulate_three_ridges(ROWS_PER_FILE, 0, noise) for noise in (0, 0.3))
    noiseless, noisy = (compute_rmse(model.predict(f), f["y"].to_numpy()) for f in frames)
    return f"test RMSE {noisy:.5f} ({noiseless:.4f} without noise)"


def fit_parquet(directory: str, is_streamed: bool) -> tuple[float, str]:
    """Return the seconds and the scores. Call it in a new process, since it reports peak memory."""
    scan = pl.scan_parquet(Path(directory, "*.parquet"))
    seconds, model = time_call(
        lambda: pp.PursuitRegressor().fit(scan if is_streamed else scan.collect(), "y"), 1
    )
    return seconds, f"{read_memory_bytes('VmHWM') / 1e9:.2f} GB; {format_errors(model)}"


def benchmark_parquet() -> Iterator[ReportRow]:
    """It writes 4.2 GB of temporary files, and the in-memory fit needs 15 GB."""
    results = []
    with tempfile.TemporaryDirectory() as directory:
        write_partitions(directory, 50_000_000)
        for is_streamed in (True, False):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results.append(pool.submit(fit_parquet, directory, is_streamed).result())
    (seconds, score), (peer_seconds, peer_score) = results
    case, target = "50,000,000 x 10 from Parquet", "1.5 GB; equal RMSE"
    yield ReportRow(case, "collected first", peer_seconds, None, seconds, score, peer_score, target)


def fit_on_cluster(directory: str, n_workers: int) -> dict[str, tuple[float, FloatArray]]:
    """Return the seconds and test predictions for each way of storing the frame."""
    try:
        import dask.dataframe as dd
        from distributed import Client, LocalCluster, wait
    except ImportError as error:
        raise UnavailableError("Dask is not installed; pip install 'projpursuit[dask]'") from error
    results = {}
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster):
        frame = dd.read_parquet(directory)
        for storage in ("read from Parquet", "persisted"):
            if storage == "persisted":
                wait(frame := frame.persist())
            seconds, model = time_call(partial(pp.PursuitRegressor().fit, frame, "y"))
            results[storage] = seconds, model.predict(simulate_three_ridges(20_000, 0))
    return results


def benchmark_workers() -> Iterator[ReportRow]:
    with tempfile.TemporaryDirectory() as directory:
        write_partitions(directory, 5_000_000)
        one_worker, two_workers = (fit_on_cluster(directory, n_workers) for n_workers in (1, 2))
    for storage, (seconds, predicted) in two_workers.items():
        peer_seconds, expected = one_worker[storage]
        score = f"predictions differ by {abs(predicted - expected).max():.1g}"
        case = f"two Dask workers, 5,000,000 x 10, {storage}"
        yield ReportRow(case, "one worker", peer_seconds, None, seconds, score, target="1.6x; 1e-6")
