"""Outliers and robust PCA, against R's robust packages and scikit-learn."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl
from scipy.linalg import subspace_angles
from scipy.stats import median_abs_deviation
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

import projpursuit as pp
from benches.harness import (
    BoolArray,
    FloatArray,
    ReportRow,
    get_data_path,
    time_call,
    time_fit,
)
from benches.peers import robust as peers
from benches.suites.robust import time_idle_fit


def simulate_contamination(
    row_count: int, column_count: int, shift: float, spread: float = 1.0, seed: int = 0
) -> FloatArray:
    """Return linearly mixed normal rows, of which the first fifth are shifted outliers."""
    generator = np.random.default_rng([seed, row_count, column_count])
    rows = generator.normal(size=(row_count, column_count))
    rows[: row_count // 5] = spread * rows[: row_count // 5] + shift * np.eye(column_count)[0]
    return rows @ generator.normal(size=(column_count, column_count))


def format_rates(flags: BoolArray) -> str:
    outlier_count = len(flags) // 5
    recall, false_rate = flags[:outlier_count].mean(), flags[outlier_count:].mean()
    return f"{recall:.1%} detected, {false_rate:.1%} false"


def format_matched_recall(distances: FloatArray, false_rate: float = 0.01) -> str:
    """Report the recall at the cutoff that flags exactly `false_rate` of the clean rows."""
    outliers, inliers = np.split(distances, [len(distances) // 5])
    recall = np.mean(outliers > np.quantile(inliers, 1 - false_rate))
    return f"{recall:.1%} detected at {false_rate:.0%} false"


def benchmark_shifted() -> Iterator[ReportRow]:
    X = simulate_contamination(10_000, 10, 6)
    *seconds, model = time_idle_fit(pp.StahelDonoho, X)
    score = f"{format_rates(model.outliers_)}; {format_matched_recall(model.mahalanobis(X))}"
    for peer, repeats, speedup in [
        ("CovMcd", 5, "2x"),
        ("MinCovDet", 1, ""),
        ("CovSde", 1, "100x"),
    ]:
        peer_seconds, distances = peers.compute_squared_distances(peer, X, repeats)
        flags = peers.flag_outliers(distances, X.shape[1])
        peer_score = f"{format_rates(flags)}; {format_matched_recall(distances)}"
        case, target = "20% shifted 6 sd, 10,000 x 10", f"96%, 3%; {speedup}"
        yield ReportRow(case, peer, peer_seconds, *seconds, score, peer_score, target)


def benchmark_tight_cluster() -> Iterator[ReportRow]:
    def find_min_shift(flag_rows: Callable[[FloatArray], BoolArray]) -> str:
        for shift in (5, 6, 7, 8, 10, 15, 20, 30, 50, 100, 200):
            tables = (simulate_contamination(2000, 20, shift, 0.1, seed) for seed in range(3))
            if all(flag_rows(X)[:400].mean() > 0.9 for X in tables):
                return f"from {shift} sd"
        return "not by 200 sd"

    def flag_with_peer(peer: str, X: FloatArray) -> BoolArray:
        return peers.flag_outliers(peers.compute_squared_distances(peer, X)[1], X.shape[1])

    score = find_min_shift(lambda X: pp.StahelDonoho().fit(X).outliers_)
    X = simulate_contamination(2000, 20, 10, 0.1)
    *seconds, _ = time_idle_fit(pp.StahelDonoho, X)
    for peer in ("CovMcd", "MinCovDet"):
        peer_score = find_min_shift(partial(flag_with_peer, peer))
        peer_seconds, _ = peers.compute_squared_distances(peer, X)
        case = "20% in a cluster of sd 0.1, 2,000 x 20"
        yield ReportRow(case, peer, peer_seconds, *seconds, score, peer_score, "a smaller shift")


def benchmark_clean() -> Iterator[ReportRow]:
    for row_count in (50, 100):
        tables = np.random.default_rng(row_count).normal(size=(400, 2, row_count, 10))
        fits = [(pp.StahelDonoho().fit(X), X_test) for X, X_test in tables]
        training_rate = np.mean([model.outliers_ for model, _ in fits])
        test_rate = np.mean([model.predict(X_test) < 0 for model, X_test in fits])
        score = f"{training_rate:.1%} flagged; {test_rate:.1%} of new rows"
        peer_score = f"{peers.measure_sde_flag_rate(tables[:10, 0]):.1%}"
        *seconds, _ = time_idle_fit(pp.StahelDonoho, tables[0, 0])
        peer_seconds, _ = peers.compute_squared_distances("CovSde", tables[0, 0])
        case = f"clean normal, {row_count} x 10"
        yield ReportRow(case, "CovSde", peer_seconds, *seconds, score, peer_score, "1% to 4%")


def benchmark_scaling() -> Iterator[ReportRow]:
    for row_count in (100_000, 1_000_000):
        X = simulate_contamination(row_count, 20, 8)
        for container, table in [("array", X), ("Polars frame", pl.DataFrame(X))]:
            *seconds, model = time_idle_fit(pp.StahelDonoho, table)
            case = f"20% shifted 8 sd, {row_count:,} x 20, {container}"
            yield ReportRow(case, "", None, *seconds, format_rates(model.outliers_), "", "linear")


def simulate_low_rank(row_count: int, column_count: int) -> tuple[FloatArray, FloatArray]:
    """Return rows with five principal axes, a tenth shifted orthogonally by 40, and the axes."""
    generator = np.random.default_rng([row_count, column_count])
    scales = np.r_[10, 8, 6, 4, 3, np.ones(column_count - 5)]
    rows = generator.normal(size=(row_count, column_count)) * scales
    rows[: row_count // 10, 5] += 40
    rotation = np.linalg.qr(generator.normal(size=(column_count, column_count)))[0]
    return rows @ rotation, rotation[:5]


def benchmark_pca() -> Iterator[ReportRow]:
    for row_count, column_count in [(10_000, 20), (200, 1000)]:
        X, axes = simulate_low_rank(row_count, column_count)
        case = f"5 components, 10% orthogonal outliers, {row_count:,} x {column_count:,}"

        *seconds, model = time_idle_fit(partial(pp.RobustPCA, 5), X)
        peer_seconds, peer_components = peers.fit_components("PcaHubert", X, 5)
        angles = (
            f"{np.degrees(subspace_angles(components.T, axes.T).max()):.1f}°"
            for components in (model.components_, peer_components)
        )
        target = "2°; 10x" if row_count > column_count else ""
        yield ReportRow(case, "PcaHubert", peer_seconds, *seconds, *angles, target)

        *seconds, model = time_idle_fit(partial(pp.RobustPCA, 5, refit=False), X)
        peer_seconds, peer_components = peers.fit_components("PCAgrid", X, 5)
        scales = (
            f"first MAD {median_abs_deviation(X @ components[0], scale='normal'):.3f}"
            for components in (model.components_, peer_components)
        )
        case += ", refit=False"
        yield ReportRow(case, "PCAgrid", peer_seconds, *seconds, *scales, "as high; 10x")


FLAGGING_MODELS = {
    "OutlierDetector": pp.OutlierDetector,
    "StahelDonoho": pp.StahelDonoho,
    "RobustPCA": partial(pp.RobustPCA, 2, standardize=True),
}


def benchmark_levels() -> Iterator[ReportRow]:
    generator = np.random.default_rng(0)

    def sample_zero_inflated(size: tuple[int, int]) -> FloatArray:
        return generator.lognormal(size=size) * (generator.random(size) < 0.3)

    for name, sample_rows, row_count, column_count in [
        ("normal", generator.normal, 1000, 5),
        ("lognormal", generator.lognormal, 1000, 5),
        ("zero-inflated", sample_zero_inflated, 1000, 5),
        ("normal", generator.normal, 50, 500),
    ]:
        tables = [sample_rows(size=(row_count + 1000, column_count)) for _ in range(10)]
        for model_name, create_model in FLAGGING_MODELS.items():
            with warnings.catch_warnings(action="ignore"):
                flags = [create_model().fit(X[1000:]).predict(X[:1000]) < 0 for X in tables]
            case = f"{model_name}, new {name} rows, {row_count:,} x {column_count}"
            yield ReportRow(case, score=f"{np.mean(flags):.1%} flagged", target="1% to 5%")


def benchmark_tennessee_eastman() -> Iterator[ReportRow]:
    table = pl.read_parquet(get_data_path("series/tennessee_eastman.parquet"))
    runs = {key[0]: run for key, run in table.partition_by("run", as_dict=True).items()}
    runs = {name: run.drop("run") for name, run in runs.items()}
    for name, create_model in FLAGGING_MODELS.items():
        model = create_model(level=0.01).fit(runs["reference"])
        faults = [model.explain(runs[f"fault_{index}"][160:]) for index in (4, 6, 7)]
        detected = ", ".join(f"{fault['outlier'].mean():.1%}" for fault in faults)
        named = (faults[0].filter("outlier")["columns"].list.first() == "xmv10").mean()
        alarms = np.mean(model.predict(runs["normal"]) < 0)
        score = f"{alarms:.1%} alarms; {detected} detected; valve first in {named:.1%}"
        case = f"{name}: the normal run; faults 4, 6, 7; fault 4"
        yield ReportRow(case, score=score, target="5%; 95%; 95%")


def benchmark_wide_pca() -> Iterator[ReportRow]:
    X = np.random.default_rng(0).normal(size=(2000, 3000)) * np.r_[30, 20, np.ones(2998)]
    with threadpool_limits(1):
        peer_seconds, _ = time_call(partial(PCA(2, random_state=0).fit, X))
    *seconds, _ = time_idle_fit(partial(pp.RobustPCA, 2), X)
    yield ReportRow("2 components, 2,000 x 3,000", "PCA", peer_seconds, *seconds, target="0.2x")


def benchmark_detector_scaling() -> Iterator[ReportRow]:
    X = simulate_contamination(1_000_000, 30, 10)
    *seconds, model = time_fit(pp.OutlierDetector, X, repeats=1)
    case = "OutlierDetector, 20% shifted 10 sd, 1,000,000 x 30"
    yield ReportRow(case, "", None, *seconds, format_rates(model.outliers_), "", "a few seconds")
