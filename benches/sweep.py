"""Time every call at every input size: `python -m benches.sweep [substring ...]`.

Times are CPU seconds on one thread. A call that exceeds `TIMEOUT_SECONDS` is interrupted, or
skipped if its time on a smaller table predicts that. The last columns describe the largest table
that ran: the time over that for a tenth of its rows, the speed-up from all threads, peak memory in
copies of the table, and the time from a Polars frame over that from numpy. It requires Linux.
"""

import inspect
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

import projpursuit as pp
from benches.harness import FloatArray, format_duration, read_memory_bytes, time_call

type Call = Callable[..., object]
type Shape = tuple[int, int]
type DataFactory = Callable[[int, int], tuple[FloatArray, FloatArray]]

TIMEOUT_SECONDS = 10
SHAPES = [
    (row_count, column_count)
    for row_count in (100, 10_000, 1_000_000)
    for column_count in (3, 30, 300)
    if row_count * column_count < 10**8
]
SMOOTHER_NAMES = [
    name for name in pp.smooth.__all__ if inspect.isfunction(getattr(pp.smooth, name))
]


@cache
def make_table(row_count: int, column_count: int) -> tuple[FloatArray, FloatArray]:
    """Return a linear mixture of unequal clusters, a skewed source and noise, and a response."""
    generator = np.random.default_rng([row_count, column_count, 11])
    sources = generator.standard_normal((row_count, column_count))
    labels = generator.choice(3, row_count, p=[0.5, 0.3, 0.2])
    sources[:, :2] += np.array([[0, 0], [7, 1], [2, 8]])[labels]
    sources[:, 2] = generator.gamma(4, 0.5, row_count)
    noise = 0.3 * generator.standard_normal(row_count)
    y = np.cos(0.6 * sources[:, 0]) + np.abs(sources[:, 2] - 2) + noise
    perturbation = generator.standard_normal((column_count, column_count)) / (2 * column_count**0.5)
    return sources @ (np.eye(column_count) + perturbation), y


@cache
def make_series(row_count: int, _: int) -> tuple[FloatArray, FloatArray]:
    """Return irregular times, and a noisy sawtooth of about `row_count / 40` cycles."""
    generator = np.random.default_rng([row_count, 12])
    times = np.sort(generator.uniform(0, row_count / 10, row_count))
    return times[:, None], (times / 3.7) % 1 + 0.3 * generator.standard_normal(row_count)


def wrap_fit(
    estimator: Callable[..., Any], *args: object, uses_labels: bool = False, **options: object
) -> Call:
    def fit_model(X: FloatArray, y: FloatArray, **run_options: object) -> object:
        target = np.digitize(y, [0.5, 1.3]) if uses_labels else y
        return estimator(*args, **options, **run_options).fit(X, target)

    return fit_model


def wrap_fitted_method(method_name: str, **options: object) -> Call:
    def call_method(X: FloatArray, y: FloatArray, **run_options: Any) -> object:  # noqa: ANN401
        return getattr(pp.ProjectionPursuit(1, **run_options).fit(X), method_name)(X, **options)

    return call_method


def wrap_table_function(function: Call, *args: object) -> Call:
    return lambda X, y, **run_options: function(X, *args, **run_options)


def fit_two_blocks(X: FloatArray, y: FloatArray, **options: Any) -> object:  # noqa: ANN401
    middle = X.shape[1] // 2
    return pp.BlockPursuit([range(middle), range(middle, X.shape[1])], **options).fit(X)


def compare_halves(X: FloatArray, y: FloatArray, **options: Any) -> object:  # noqa: ANN401
    return pp.two_sample_test(X[: len(X) // 2], X[len(X) // 2 :], n_permutations=19, **options)


def list_table_calls() -> Iterator[tuple[str, Call]]:
    for index in get_args(pp.indices.IndexName):
        yield f"explore, {index}", wrap_fit(pp.ProjectionPursuit, index=index, uses_labels=True)
    for strategy in ("stepwise", "backward", "deflation", "removal"):
        yield f"explore, {strategy}", wrap_fit(pp.ProjectionPursuit, strategy=strategy)
    yield "significance, 19 replicates", wrap_fitted_method("significance", n_replicates=19)
    yield "stability, 10 replicates", wrap_fitted_method("stability", n_replicates=10)
    yield "clustering", wrap_fit(pp.PursuitClustering)
    yield "tour, grand", wrap_table_function(pp.tour.grand)
    yield "tour, guided", wrap_table_function(pp.tour.guided)
    for smoother in SMOOTHER_NAMES:
        n_terms = "auto" if smoother == "spline" else 2
        yield f"regression, {smoother}", wrap_fit(pp.PursuitRegressor, n_terms, smoother=smoother)
    yield "regression, huber", wrap_fit(pp.PursuitRegressor, loss="huber")
    yield "classification", wrap_fit(pp.PursuitClassifier, uses_labels=True)
    yield "outliers", wrap_fit(pp.StahelDonoho)
    yield "outliers, skew-adjusted", wrap_fit(pp.StahelDonoho, skew_adjusted=True)
    for scale in ("mad", "qn", "trimmed", "std"):
        yield f"robust PCA, {scale}", wrap_fit(pp.RobustPCA, 2, scale=scale)
    for criterion in ("robust", "within_mad", "total_mad", "fisher"):
        call = wrap_fit(pp.PursuitDiscriminant, criterion, uses_labels=True)
        yield f"discriminant, {criterion}", call
    for difference in ("distribution", "location", "scale"):
        call = partial(compare_halves, difference=difference)
        yield f"two samples, {difference}, 19 permutations", call
    for dependence in ("pearson", "covariance", "spearman", "smooth"):
        yield f"blocks, {dependence}", partial(fit_two_blocks, dependence=dependence)
    yield "location", wrap_table_function(pp.location, "median")
    for method in ("gaussianize", "synthetic", "analytic", "product"):
        yield f"density, {method}", wrap_fit(pp.PursuitDensity, method)


def list_series_calls() -> Iterator[tuple[str, Call]]:
    for name in SMOOTHER_NAMES:
        yield f"smoother, {name}", getattr(pp.smooth, name)
    frequencies = np.linspace(0.1, 1, 1000)
    for method in ("fold", "sinusoid", "spline"):
        call = partial(pp.periodogram, frequencies=frequencies, method=method)
        yield f"periodogram, {method}, 1,000 frequencies", call
    yield "find_periods", partial(pp.find_periods, min_period=1, max_period=10)
    for index in ("entropy", "kurtosis"):
        call = partial(pp.deconvolve, length=10, index=index)
        yield f"deconvolve, {index}", lambda _, y, call=call, **options: call(y, **options)


def measure_cpu_seconds(call: Call, X: object, y: FloatArray) -> float:
    """Return the minimum over up to five serial calls. A slow call runs only once or twice."""
    durations: list[float] = []
    while len(durations) < 5 and sum(durations) < (
        0.2 if len(durations) > 1 else TIMEOUT_SECONDS / 3
    ):
        start = time.thread_time()
        call(X, y, n_threads=1)
        durations.append(time.thread_time() - start)
    return min(durations)


def is_timeout_expected(shape: Shape, seconds_by_shape: dict[Shape, float]) -> bool:
    """Extrapolate from smaller tables, assuming that time grows as the square root of the size."""
    for (row_count, column_count), seconds in seconds_by_shape.items():
        size_ratio = shape[0] * shape[1] / (row_count * column_count)
        is_comparable = row_count > 100 and column_count <= shape[1] and size_ratio > 9
        if is_comparable and seconds * size_ratio**0.5 > 2 * TIMEOUT_SECONDS:
            return True
    return False


def measure_with_timeout(call: Call, X: FloatArray, y: FloatArray) -> tuple[float, float]:
    """Return the CPU seconds, and the peak memory in copies of the input."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM to VmRSS.
    initial_bytes = read_memory_bytes("VmRSS")
    signal.setitimer(signal.ITIMER_PROF, TIMEOUT_SECONDS)
    try:
        seconds = measure_cpu_seconds(call, X, y)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return seconds, max(read_memory_bytes("VmHWM") - initial_bytes, 0) / (X.nbytes + y.nbytes)


def measure_scaling(
    call: Call, make_data: DataFactory, shape: Shape, seconds: float, copies: float
) -> list[str]:
    """Return the last five report columns for a call that took `seconds` at `shape`."""
    row_count, column_count = shape
    X, y = make_data(*shape)
    growth = seconds / measure_cpu_seconds(call, *make_data(row_count // 10, column_count))
    speedup = seconds / min(time_call(partial(call, X, y), 1)[0] for _ in range(2))
    frame_ratio = measure_cpu_seconds(call, pl.DataFrame(X), y) / seconds
    label = f"{row_count:,}" if make_data is make_series else f"{row_count:,} x {column_count}"
    return [label, f"{growth:.1f}", f"{speedup:.1f}", f"{copies:.1f}", f"{frame_ratio:.2f}"]


def measure_call(call: Call, make_data: DataFactory) -> list[str]:
    """Return the report columns of one call."""
    values, seconds, copies = [], {}, {}
    for shape in SHAPES:
        if make_data is make_series and shape[1] > 3:
            values.append("")
        elif is_timeout_expected(shape, seconds):
            values.append("skipped")
        else:
            try:
                seconds[shape], copies[shape] = measure_with_timeout(call, *make_data(*shape))
                values.append(format_duration(seconds[shape]))
            except ValueError:
                values.append("rejected")
            except TimeoutError:
                values.append(f"> {TIMEOUT_SECONDS} s")
    largest = max(shape for shape in seconds if seconds[shape] < TIMEOUT_SECONDS / 3)
    return values + measure_scaling(call, make_data, largest, seconds[largest], copies[largest])


def raise_timeout(*_: object) -> None:
    raise TimeoutError


def main(substrings: list[str]) -> None:
    signal.signal(signal.SIGPROF, raise_timeout)
    warnings.simplefilter("ignore")
    labels = [f"{row_count:,} x {column_count}" for row_count, column_count in SHAPES]
    titles = ["call", *labels, "largest", "growth", "threads", "copies", "frame"]
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    for make_data, calls in [(make_table, list_table_calls()), (make_series, list_series_calls())]:
        for name, call in calls:
            if not substrings or any(substring in name for substring in substrings):
                print(f"| {' | '.join([name, *measure_call(call, make_data)])} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
