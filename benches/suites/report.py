"""`create_report`: its time, its false claims, and raw tables."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

import projpursuit as pp
from benches.harness import ReportRow, time_thread_counts
from benches.suites.tables import classify_outcome, draw_raw_tables


def benchmark_time() -> Iterator[ReportRow]:
    for row_count, target in (10_000, "2 s"), (1_000_000, "10 s"):
        X = np.random.default_rng(0).normal(size=(row_count, 30))
        X[::3, :2] += 5
        serial, parallel, _ = time_thread_counts(partial(pp.create_report, X), 1)
        case = f"{row_count:,} x 30, two groups"
        yield ReportRow(case, serial_seconds=serial, parallel_seconds=parallel, target=target)


def benchmark_false_claims(table_count: int = 200) -> Iterator[ReportRow]:
    claim_count = 0
    for seed in range(table_count):
        rng = np.random.default_rng(seed)
        shape = int(rng.integers(100, 1000)), int(rng.integers(1, 4))
        X = np.c_[rng.lognormal(size=shape), rng.poisson(3, shape), rng.normal(size=shape)]
        report = pp.create_report(X)
        claim_count += not (report.views.is_empty() and report.clusters.is_empty())
    score = f"{claim_count} of {table_count}"
    yield ReportRow("independent skewed, count and normal columns", score=score, target="3%")


def benchmark_raw_tables() -> Iterator[ReportRow]:
    outcomes = Counter(
        classify_outcome(lambda X=table: pp.create_report(X).views["p_value"].to_numpy())
        for _, table in draw_raw_tables()
    )
    score = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    yield ReportRow("raw tables", score=score, target="a report for all with two usable columns")
