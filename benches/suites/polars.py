"""The overhead of Polars frames, expressions and grouped searches over calls on numpy arrays."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import projpursuit as pp
from benches.harness import ReportRow, time_call

ROW_COUNT = 1_000_000
TARGET = "0.87x"  # At most 15% more time than with numpy.

STARTUP_SCRIPT = """
import sys, time
start = time.perf_counter()
import numpy as np, projpursuit as pp
times = np.random.default_rng(0).uniform(0, 3000, 60)
pp.find_periods(times, times / 0.61 % 1)
print(time.perf_counter() - start, "sklearn" in sys.modules)
"""


def benchmark_models() -> Iterator[ReportRow]:
    X = np.random.default_rng(0).laplace(size=(ROW_COUNT, 10))
    y, frame = np.sin(X[:, 0] + X[:, 1]) + X[:, 2] * X[:, 3], pl.DataFrame(X)
    for model, response, method_name in [
        (pp.PursuitRegressor(4), y, "predict"),
        (pp.PursuitClassifier(4), y > 0, "predict_proba"),
        (pp.ProjectionPursuit(2), y, "transform"),
        (pp.StahelDonoho(), y, "score_samples"),
    ]:
        model.fit(frame[:5000], response[:5000])
        method = getattr(model, method_name)
        query = frame.lazy().select(model.expr(method=method_name))
        numpy_seconds, _ = time_call(partial(method, X), 15)
        for variant, call in [
            ("frame", partial(method, frame)),
            ("expression", partial(query.collect, engine="in-memory")),
            ("streaming", partial(query.collect, engine="streaming")),
        ]:
            case = f"{type(model).__name__}.{method_name}, {ROW_COUNT:,} x 10, {variant}"
            seconds, _ = time_call(call, 15)
            yield ReportRow(case, "numpy array", numpy_seconds, None, seconds, target=TARGET)


def benchmark_functions() -> Iterator[ReportRow]:
    generator = np.random.default_rng(0)
    x = generator.uniform(0, 1000, ROW_COUNT)
    y = x / 61 % 1 + generator.laplace(0, 0.2, ROW_COUNT)
    frame, table = pl.DataFrame({"x": x, "y": y}), np.c_[x, y]
    for name, numpy_call, expression in [
        ("spline", partial(pp.smooth.spline, x, y), pp.expr.spline("x", "y")),
        ("supersmoother", partial(pp.smooth.supersmoother, x, y), pp.expr.supersmoother("x", "y")),
        (
            "period",
            partial(pp.find_periods, x, y, min_period=1),
            pp.expr.period("x", "y", min_period=1),
        ),
        ("deconvolve", partial(pp.deconvolve, y, 20), pp.expr.deconvolve("y", 20)),
        (
            "outlyingness",
            lambda: pp.StahelDonoho().fit(table).outlyingness(table),
            pp.expr.outlyingness(),
        ),
    ]:
        numpy_seconds, _ = time_call(numpy_call)
        seconds, _ = time_call(partial(frame.select, expression))
        case = f"pp.expr.{name}, {ROW_COUNT:,} rows"
        yield ReportRow(case, "numpy array", numpy_seconds, None, seconds, target=TARGET)


def benchmark_groups() -> Iterator[ReportRow]:
    """The baseline is a serial loop over every fifth star, with ideal scaling over the threads."""
    star_count, point_count, generator = 10_000, 50, np.random.default_rng(0)
    time = generator.uniform(0, 1000, (star_count, point_count))
    periods = generator.uniform(0.3, 1, star_count)
    value = time / periods[:, None] % 1 + generator.normal(0, 0.05, time.shape)
    frame = pl.DataFrame(
        {"star": np.arange(star_count).repeat(point_count), "t": time.ravel(), "y": value.ravel()}
    )
    bounds = {"min_period": 0.2, "max_period": 1.2}

    def search_in_loop() -> None:
        for star in zip(time[::5], value[::5], strict=True):
            pp.find_periods(*star, **bounds, n_threads=1)

    thread_count = pl.thread_pool_size()
    baseline_seconds = 5 * time_call(search_in_loop, 1)[0] / thread_count
    for variant, call in [
        ("by=", partial(pp.find_periods, "t", "y", data=frame, by="star", **bounds)),
        ("group_by", lambda: frame.group_by("star").agg(pp.expr.period("t", "y", **bounds))),
    ]:
        seconds, result = time_call(call, 1)
        hit_rate = np.mean(np.abs(result.sort("star")["period"].to_numpy() / periods - 1) < 0.01)
        case, peer = f"{star_count:,} light curves, {variant}", f"serial loop / {thread_count}"
        score = f"{hit_rate:.1%} correct"
        yield ReportRow(case, peer, baseline_seconds, None, seconds, score, target="1x")


def benchmark_startup() -> Iterator[ReportRow]:
    command = [sys.executable, "-c", STARTUP_SCRIPT]
    outputs = [subprocess.check_output(command, text=True).split() for _ in range(5)]
    yield ReportRow(
        "import numpy and projpursuit, then find_periods",
        parallel_seconds=np.median([float(seconds) for seconds, _ in outputs]),
        score=f"scikit-learn {'imported' if outputs[0][1] == 'True' else 'not imported'}",
        target="0.3 s",
    )
