"""Period search on real light curves and tides, against nifty-ls, fpwperiodic and astropy."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

import projpursuit as pp
from benches.harness import (
    BoolArray,
    FloatArray,
    ReportRow,
    UnavailableError,
    get_data_path,
    time_call,
    time_thread_counts,
)
from benches.peers import periods as peers
from benches.peers.fpwperiodic import run_fpw
from benches.peers.periods import LightCurve, PeriodBounds

RR_LYRAE_BOUNDS = (0.2, 1.2)
ECLIPSING_BOUNDS = (0.125, 30.0)
TIDE_PERIODS = {"M2": 12.4206, "K1": 23.9345, "O1": 25.8193, "S2": 12.0}
# Model-labelled by prewhitening, so they favor a peer that prewhitens.
DOUBLE_MODE_PERIODS = {
    221814: (1.06803, 0.85906),
    256504: (1.25774, 1.01118),
    253771: (0.46126, 0.34247),
    259266: (0.46782, 0.34779),
}


def load_stars(name: str, bands: str = "") -> list[pl.DataFrame]:
    frame = pl.read_parquet(get_data_path(f"series/{name}.parquet")).sort("id", "time")
    return (frame.filter(pl.col("band").is_in(list(bands))) if bands else frame).partition_by("id")


def load_curves(name: str, bands: str = "") -> list[LightCurve]:
    return [extract_curve(star) for star in load_stars(name, bands)]


def load_catalog_periods(name: str) -> FloatArray:
    return pl.read_csv(get_data_path(f"series/{name}_periods.csv")).sort("id")["period"].to_numpy()


def extract_curve(star: pl.DataFrame) -> LightCurve:
    return LightCurve(*(star[name].to_numpy(writable=True) for name in ("time", "mag", "error")))


def search_periods(data: Sequence[object], bounds: PeriodBounds, **options: object) -> pp.Periods:
    return pp.find_periods(*data, min_period=bounds[0], max_period=bounds[1], **options)


def list_periods(result: pp.Periods) -> list[float]:
    return [component.period for component in result.components]


def is_close(actual: ArrayLike, expected: ArrayLike, tolerance: float = 0.01) -> BoolArray:
    return np.abs(np.divide(actual, expected) - 1) < tolerance


def contains_all(actual: Sequence[float], expected: Sequence[float]) -> bool:
    return all(is_close(actual, period, 2e-4).any() for period in expected)


def benchmark_rr_lyrae() -> Iterator[ReportRow]:
    expected = load_catalog_periods("rrlyrae")
    for bands, target in [("g", "93%; 88%"), ("ugriz", "97%; 95%")]:
        stars = load_stars("rrlyrae", bands)
        baselines = np.array([np.ptp(star["time"].to_numpy()) for star in stars])
        results = [
            search_periods([*extract_curve(star), star["band"]], RR_LYRAE_BOUNDS) for star in stars
        ]
        periods = np.array([result.period for result in results])
        curves = [list(map(extract_curve, star.partition_by("band"))) for star in stars]
        peer_periods = np.array(
            [peers.find_nifty_period(star, RR_LYRAE_BOUNDS, 3, 15) for star in curves]
        )
        drifts = [
            np.abs(1 / actual - 1 / expected) * baselines for actual in (periods, peer_periods)
        ]
        score, peer_score = (
            f"{is_close(actual, expected).mean():.1%}; {np.mean(drift < 0.1):.1%}"
            for actual, drift in zip((periods, peer_periods), drifts, strict=True)
        )
        case = f"{len(stars)} RR Lyrae in {bands}: within 1%; drift under 0.1 cycle"
        yield ReportRow(
            case, "nifty-ls, 3 harmonics", score=score, peer_score=peer_score, target=target
        )

        is_preferred = [
            peers.compute_astropy_power(curves[index], periods[index])
            > peers.compute_astropy_power(curves[index], expected[index])
            for index in np.flatnonzero(drifts[0] >= 0.1)
        ]
        case = f"RR Lyrae in {bands}: misses where astropy's fit prefers ours to the catalog"
        yield ReportRow(case, score=f"{sum(is_preferred)} of {len(is_preferred)}")

        p_values = np.array([result.significance().p_values[0] for result in results])
        power = np.mean(p_values[is_close(periods, expected)] <= 0.01)
        case = f"RR Lyrae in {bands}: correct periods significant at 1%"
        yield ReportRow(case, score=f"{power:.1%}", target="95%")


def benchmark_eclipsing() -> Iterator[ReportRow]:
    curves, expected = load_curves("eclipsing"), load_catalog_periods("eclipsing")
    peer_periods = [peers.find_nifty_period([curve], ECLIPSING_BOUNDS, 6) for curve in curves]
    for binary in ("auto", True):
        components = [
            search_periods(curve, ECLIPSING_BOUNDS, binary=binary).components[0] for curve in curves
        ]
        hit_rate = is_close([component.period for component in components], expected).mean()
        listed_rate = np.mean(
            [
                is_close([component.period, *component.alternatives], period).any()
                for component, period in zip(components, expected, strict=True)
            ]
        )
        # Astronomers double the period of a binary, so the peer is also credited with that.
        peer_hits, doubled_hits = (is_close(np.multiply(k, peer_periods), expected) for k in (1, 2))
        yield ReportRow(
            f"{len(curves)} eclipsing binaries, binary={binary}: within 1%; with alternatives",
            "nifty-ls, 6 harmonics; or twice its period",
            score=f"{hit_rate:.1%}; {listed_rate:.1%}",
            peer_score=f"{peer_hits.mean():.1%}; {(peer_hits | doubled_hits).mean():.1%}",
            target="80%; 97%",
        )


def benchmark_eclipsing_fpw() -> Iterator[ReportRow]:
    periods = []
    for curve in load_curves("eclipsing"):
        frequencies = peers.make_frequency_grid(curve.time, ECLIPSING_BOUNDS, 10)
        periods.append(1 / frequencies[run_fpw(curve, frequencies, 20)[1].argmax()])
    hit_rate = is_close(periods, load_catalog_periods("eclipsing")).mean()
    case = f"{len(periods)} eclipsing binaries: within 1%"
    yield ReportRow(case, "fpwperiodic, 20 bins", peer_score=f"{hit_rate:.1%}")


def benchmark_tide() -> Iterator[ReportRow]:
    def name_constituents(periods: list[float]) -> str:
        items = TIDE_PERIODS.items()
        return ", ".join(name for name, period in items if is_close(periods, period, 1e-3).any())

    frame = pl.read_csv(get_data_path("series/tide.csv")).drop_nulls().cast(pl.Float64)
    curve = LightCurve(*frame.to_numpy().T.copy(), np.ones(len(frame)))
    yield ReportRow(
        "tide, four components from 10 to 30 h",
        "nifty-ls with prewhitening",
        score=name_constituents(list_periods(search_periods(curve[:2], (10, 30), n_components=4))),
        peer_score=name_constituents(peers.find_prewhitened_periods(curve, (10, 30), 4, 1)),
        target=", ".join(TIDE_PERIODS),
    )


def simulate_pulsating_binaries() -> Iterator[tuple[LightCurve, FloatArray]]:
    """Yield a sawtooth plus eclipses at the times of 20 real stars, and their two periods."""
    generator = np.random.default_rng(0)
    for time, _, _ in load_curves("eclipsing")[:20]:
        periods = generator.uniform([0.4, 1], [0.8, 4])
        sawtooth = np.interp(time / periods[0] % 1, [0, 0.15, 1], [0.4, -0.4, 0.4])
        phases = (time[:, None] / periods[1] + [0, 0.5]) % 1
        eclipses = np.exp(-0.5 * ((phases - 0.5) / 0.02) ** 2)
        value = sawtooth + eclipses @ [0.3, 0.15] + generator.normal(0, 0.03, len(time))
        yield LightCurve(time, value, np.full(len(time), 0.03)), periods


def benchmark_two_periods() -> Iterator[ReportRow]:
    bounds = (0.2, 10)
    double_mode_stars = [
        (extract_curve(star), DOUBLE_MODE_PERIODS[star["id"][0]])
        for star in load_stars("double_mode")
        if star["id"][0] in DOUBLE_MODE_PERIODS
    ]
    for name, cases in [
        ("double-mode stars", double_mode_stars),
        ("a sawtooth plus eclipses", list(simulate_pulsating_binaries())),
    ]:
        hit_count = sum(
            contains_all(list_periods(search_periods(curve, bounds, n_components=2)), expected)
            for curve, expected in cases
        )
        for harmonics in (1, 3, 6):
            exact_count = multiple_count = 0
            for curve, expected in cases:
                periods = peers.find_prewhitened_periods(curve, bounds, 2, harmonics)
                exact_count += contains_all(periods, expected)
                multiple_count += contains_all(np.outer(periods, [0.5, 1, 2]).ravel(), expected)
            yield ReportRow(
                f"{name}: both periods",
                f"nifty-ls with prewhitening, nterms={harmonics}; allowing a half or a double",
                score=f"{hit_count} of {len(cases)}",
                peer_score=f"{exact_count}; {multiple_count}",
                target="all",
            )


def simulate_noise_curves(is_red: bool, generator: np.random.Generator) -> Iterator[LightCurve]:
    """Yield 1,000 curves without a period, at the times and errors of real stars."""
    for time, _, error in 4 * load_curves("rrlyrae", "g"):
        value = error * generator.normal(size=len(time))
        if is_red:
            covariance = np.exp(-np.abs(time - time[:, None]) / generator.uniform(5, 300))
            factor = np.linalg.cholesky(covariance + 1e-9 * np.eye(len(time)))
            value += 3 * np.median(error) * factor @ generator.normal(size=len(time))
        yield LightCurve(time, value, error)


def benchmark_false_alarms() -> Iterator[ReportRow]:
    """astropy tests against white noise only, so its counterpart is `noise="white"`."""
    generator = np.random.default_rng(0)
    for color, target in [("white", "2%"), ("red", "3%")]:
        p_values = []
        for curve in simulate_noise_curves(color == "red", generator):
            result = search_periods(curve, RR_LYRAE_BOUNDS)
            p_values.append(
                (
                    result.significance().p_values[0],
                    result.significance(noise="white").p_values[0],
                    peers.compute_astropy_false_alarm(curve, RR_LYRAE_BOUNDS),
                )
            )
        rates = np.less_equal(p_values, 0.01).mean(axis=0)
        default_rate, white_rate, peer_rate = (f"{rate:.1%}" for rate in rates)
        case = f"false alarms at 1%, {len(p_values):,} curves of {color} noise"
        yield ReportRow(f"{case}, default test", score=default_rate, target=target)
        yield ReportRow(
            f"{case}, white-noise test", "astropy", score=white_rate, peer_score=peer_rate
        )


def benchmark_error_bars() -> Iterator[ReportRow]:
    generator, z_scores = np.random.default_rng(0), []
    for time, _, _ in load_curves("rrlyrae", "g"):
        period = generator.uniform(0.3, 0.9)
        value = np.interp(time / period % 1, [0, 0.15, 1], [0.5, -0.5, 0.5])
        value += generator.normal(0, 0.05, len(time))
        component = search_periods((time, value), RR_LYRAE_BOUNDS).components[0]
        if is_close(component.period, period):
            z_scores.append(abs(component.period - period) / component.period_error)
    case = f"{len(z_scores)} sawtooths: period within 1.96 standard errors"
    yield ReportRow(case, score=f"{np.mean(np.less(z_scores, 1.96)):.1%}", target="95%")


def simulate_sawtooth(point_count: int) -> LightCurve:
    generator = np.random.default_rng(point_count)
    time = np.sort(generator.uniform(0, 3000, point_count))
    value = time / 0.61 % 1 + generator.normal(0, 0.1, point_count)
    return LightCurve(time, value, np.full(point_count, 0.1))


def benchmark_fold_speed() -> Iterator[ReportRow]:
    frequencies = np.linspace(1 / 1.2, 5, 100_000)
    for point_count in (56, 570):
        curve = simulate_sawtooth(point_count)
        for bins in (10, 20):
            try:
                peer, peer_seconds = "fpwperiodic", run_fpw(curve, frequencies, bins, 5)[0]
            except UnavailableError as error:
                peer, peer_seconds = f"not run, {error}", None
            call = partial(pp.periodogram, *curve, frequencies=frequencies, bins=bins)
            serial, parallel, _ = time_thread_counts(call, 9)
            case = f"periodogram, {bins} bins, {point_count} points x 100,000 frequencies"
            yield ReportRow(case, peer, peer_seconds, serial, parallel, target="3x")


def benchmark_sinusoid_speed() -> Iterator[ReportRow]:
    frequencies = np.linspace(1 / 1.2, 5, 100_000)
    for point_count in (56, 570, 100_000):
        curve = simulate_sawtooth(point_count)
        call = partial(pp.periodogram, *curve, frequencies=frequencies, method="sinusoid")
        for harmonics in (1, 3):
            peer_call = partial(peers.compute_nifty_power, curve, frequencies, harmonics)
            peer_seconds, _ = time_call(peer_call, 5)
            serial, parallel, _ = time_thread_counts(partial(call, harmonics=harmonics), 9)
            case = f"periodogram, {harmonics=}, {point_count:,} points x 100,000 frequencies"
            yield ReportRow(case, "nifty-ls", peer_seconds, serial, parallel, target="2x")


def benchmark_search_speed() -> Iterator[ReportRow]:
    for case, curves, target in [
        ("an RR Lyrae in g", load_curves("rrlyrae", "g")[:40], "4x"),
        ("100,000 points", [simulate_sawtooth(100_000)], "1x"),
    ]:
        calls = [
            lambda curve: peers.find_nifty_period([curve], RR_LYRAE_BOUNDS, 3),
            partial(search_periods, bounds=RR_LYRAE_BOUNDS, n_threads=1),
            partial(search_periods, bounds=RR_LYRAE_BOUNDS),
        ]
        seconds = [
            np.mean([time_call(partial(call, curve))[0] for curve in curves]) for call in calls
        ]
        yield ReportRow(f"find_periods, {case}", "nifty-ls, 3 harmonics", *seconds, target=target)
