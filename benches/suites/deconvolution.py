"""Deconvolution of simulated sources and real bearing signals, against Wiggins's method."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from scipy import signal, stats

import projpursuit as pp
from benches.harness import (
    FloatArray,
    ReportRow,
    get_data_path,
    time_call,
    time_thread_counts,
    wait_for_idle_blas,
)
from benches.peers.deconvolution import compute_envelope_spectrum, deconvolve_wiggins

WAVELET = [0.2821, -0.3893, 0.2122, -0.6658, 0.4254, 0.1554, -0.2746]
SOURCE_SAMPLERS = {
    "sparse": lambda generator, size: generator.normal(size=size) * (generator.random(size) < 0.05),
    "Laplace": lambda generator, size: generator.laplace(size=size),
    "uniform": lambda generator, size: generator.uniform(-1, 1, size),
    "binary": lambda generator, size: generator.choice([-1.0, 1.0], size),
    "exponential": lambda generator, size: generator.exponential(size=size),
}
FAULT_FREQUENCIES = {"inner": 161.6, "outer": 107.6}
SAMPLE_RATE = 12_000
FREQUENCY_BAND = (50, 500)
FILTER_LENGTH = 100


def compute_aligned_correlation(source: FloatArray, output: FloatArray) -> float:
    """Return the correlation at the best delay and sign."""
    delay = np.abs(signal.correlate(source, output - output.mean(), "valid")).argmax()
    return abs(np.corrcoef(source[delay:][: len(output)], output)[0, 1])


def benchmark_sources() -> Iterator[ReportRow]:
    for name, sample_source in SOURCE_SAMPLERS.items():
        correlations = []
        for generator in map(np.random.default_rng, range(20)):
            source = sample_source(generator, 4000 + len(WAVELET) - 1)
            series = np.convolve(source, WAVELET, "valid")
            series += 0.03 * series.std() * generator.normal(size=len(series))
            outputs = pp.deconvolve(series, 41).output, deconvolve_wiggins(series, 41)
            correlations.append([compute_aligned_correlation(source, output) for output in outputs])
        scores = (f"{row.mean():.3f} ({row.min():.3f})" for row in np.transpose(correlations))
        case = f"{name} source, 41 taps: mean (minimum) correlation of 20"
        yield ReportRow(case, "Wiggins", None, None, None, *scores, "0.98")


def load_bearing(name: str) -> FloatArray:
    frame = pl.read_parquet(get_data_path("series/bearings.parquet"))
    return frame.filter(id=f"cwru_{name}")["drive_end"].cast(pl.Float64).to_numpy(writable=True)


def format_fault_contrast(output: FloatArray, spike_index: int, fault_frequency: float) -> str:
    """Report the kurtosis, and the fault's spectral peak over the median, without the spike."""
    output = output.copy()
    output[spike_index - 2 * FILTER_LENGTH : spike_index + FILTER_LENGTH] = output.mean()
    frequencies, amplitude = compute_envelope_spectrum(output, SAMPLE_RATE, FREQUENCY_BAND)
    peak = amplitude[np.abs(frequencies / fault_frequency - 1) < 0.01].max()
    kurtosis = stats.kurtosis(output, fisher=False)
    return f"kurtosis {kurtosis:.1f}, peak {peak / np.median(amplitude):.0f}x"


def benchmark_bearings() -> Iterator[ReportRow]:
    for name, fault_frequency in FAULT_FREQUENCIES.items():
        for spike_size in (0, 3, 10):
            series = load_bearing(name)
            input_kurtosis, spike_index = stats.kurtosis(series, fisher=False), len(series) // 2
            series[spike_index] += spike_size * series.std()
            result = pp.deconvolve(series, FILTER_LENGTH, sample_rate=SAMPLE_RATE)
            score, peer_score = (
                format_fault_contrast(output, spike_index, fault_frequency)
                for output in (result.output, deconvolve_wiggins(series, FILTER_LENGTH))
            )
            yield ReportRow(
                f"{name} race, kurtosis {input_kurtosis:.1f}, a spike of {spike_size} sd",
                "Wiggins",
                score=f"{score}, {result.rate or np.nan:.1f} Hz",
                peer_score=peer_score,
                target=f"{2 * input_kurtosis:.1f}; {fault_frequency} Hz",
            )
    result = pp.deconvolve(load_bearing("healthy"), FILTER_LENGTH, sample_rate=48_000)
    score = f"kurtosis {result.kurtosis:.1f}, rate {result.rate}"
    yield ReportRow("healthy bearing", score=score, target="no rate")


def estimate_rates(series: FloatArray) -> list[float | None]:
    """Return our rate without and with the frequency band, and the envelope spectrum's."""
    call = partial(pp.deconvolve, series, FILTER_LENGTH, sample_rate=SAMPLE_RATE)
    period_bounds = (1 / FREQUENCY_BAND[1], 1 / FREQUENCY_BAND[0])
    frequencies, amplitude = compute_envelope_spectrum(series, SAMPLE_RATE, FREQUENCY_BAND)
    return [call().rate, call(period=period_bounds).rate, frequencies[amplitude.argmax()]]


def benchmark_noisy_bearings() -> Iterator[ReportRow]:
    for name, fault_frequency in FAULT_FREQUENCIES.items():
        clean = load_bearing(name)
        for noise_level in (4, 6, 8):
            hit_counts = np.zeros(3, int)
            for generator in map(np.random.default_rng, range(10)):
                series = clean + noise_level * clean.std() * generator.normal(size=len(clean))
                hit_counts += [
                    rate is not None and abs(rate / fault_frequency - 1) < 0.01
                    for rate in estimate_rates(series)
                ]
            yield ReportRow(
                f"{name} race under noise of {noise_level} times its sd: rate found in 10 draws",
                "envelope spectrum, 50 to 500 Hz",
                score=f"{hit_counts[0]}; {hit_counts[1]} given that range",
                peer_score=str(hit_counts[2]),
                target="more",
            )


def benchmark_inner_race_rate() -> Iterator[ReportRow]:
    series = np.load(get_data_path("series/mfpt_inner_race_5.npy"))
    for length in (15, 60, 200):
        rate = pp.deconvolve(series, length, sample_rate=48_828).rate
        case = f"MFPT inner race, {length} taps"
        yield ReportRow(case, score=f"{rate or np.nan:.1f} Hz", target="118 Hz")


def benchmark_speed() -> Iterator[ReportRow]:
    for name in FAULT_FREQUENCIES:
        series = load_bearing(name)
        peer_seconds, output = time_call(partial(deconvolve_wiggins, series, FILTER_LENGTH), 5)
        peer_score = f"kurtosis {stats.kurtosis(output, fisher=False):.1f}"
        wait_for_idle_blas()
        for index, target in [("kurtosis", "5x"), ("entropy", "1x")]:
            call = partial(pp.deconvolve, series, FILTER_LENGTH, index)
            *seconds, result = time_thread_counts(call, 5)
            case = f"{name} race, {len(series):,} samples, {FILTER_LENGTH} taps, {index}"
            score = f"kurtosis {result.kurtosis:.1f}"
            yield ReportRow(case, "Wiggins", peer_seconds, *seconds, score, peer_score, target)
