"""Timing, data access and report formatting, shared by the suites."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]

DATA_DIRECTORY = Path(
    os.environ.get("PROJPURSUIT_DATA", Path(__file__).parents[2] / "shared" / "data")
)
REPORT_HEADER = (
    "| case | peer | peer's time | one thread | all threads | score | peer's score | target |\n"
    "|---|---|---|---|---|---|---|---|"
)


class UnavailableError(Exception):
    """A data file or a peer is not installed. The message says how to provide it."""


@dataclass(frozen=True)
class ReportRow:
    """One comparison. Fields without the `peer` prefix describe projpursuit."""

    case: str
    peer: str = ""
    peer_seconds: float | None = None
    serial_seconds: float | None = None
    parallel_seconds: float | None = None
    score: str = ""
    peer_score: str = ""
    target: str = ""


def time_call[T](call: Callable[[], T], repeats: int = 3) -> tuple[float, T]:
    """Return the median wall-clock seconds of `call`, and its last result."""
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations), result


def time_thread_counts[T](call: Callable[..., T], repeats: int = 3) -> tuple[float, float, T]:
    """Return the seconds of `call(n_threads=1)` and `call(n_threads=None)`, and the last result."""
    serial_seconds, _ = time_call(lambda: call(n_threads=1), repeats)
    return serial_seconds, *time_call(lambda: call(n_threads=None), repeats)


def time_fit[Model](
    create_model: Callable[..., Model], *data: object, repeats: int = 3
) -> tuple[float, float, Model]:
    """Return the seconds of `fit(*data)` on one thread and on all, and the fitted model."""
    return time_thread_counts(lambda **options: create_model(**options).fit(*data), repeats)


def wait_for_idle_blas() -> None:
    """Sleep until OpenBLAS's threads stop spinning after a call, so that they use no core."""
    time.sleep(0.2)


def read_memory_bytes(field_name: str) -> int:
    """Return a memory field of this Linux process, such as `VmRSS` or the peak, `VmHWM`."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field_name))


def compute_rmse(predicted: FloatArray, expected: FloatArray) -> float:
    return float(np.sqrt(np.mean((predicted - expected) ** 2)))


def get_data_path(relative_path: str) -> Path:
    """Return the path of a benchmark data file or directory, or raise `UnavailableError`."""
    path = DATA_DIRECTORY / relative_path
    if not path.exists():
        raise UnavailableError(f"{path} does not exist; set PROJPURSUIT_DATA to the data directory")
    return path


def format_duration(seconds: float | None) -> str:
    """Return a duration to three significant digits, with its unit."""
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"


def format_row(row: ReportRow) -> str:
    """Return a Markdown table row, with the speed-up over the peer beside each of our times."""

    def format_speedup(seconds: float | None) -> str:
        if seconds is None or row.peer_seconds is None:
            return format_duration(seconds)
        return f"{format_duration(seconds)} ({row.peer_seconds / seconds:.1f}x)"

    durations = (
        format_duration(row.peer_seconds),
        format_speedup(row.serial_seconds),
        format_speedup(row.parallel_seconds),
    )
    values = row.case, row.peer, *durations, row.score, row.peer_score, row.target
    return f"| {' | '.join(values)} |"
