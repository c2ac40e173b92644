"""Wiggins's minimum entropy deconvolution and the envelope spectrum, in NumPy and SciPy."""

import numpy as np
from scipy import linalg, signal

from benches.harness import FloatArray


def deconvolve_wiggins(series: FloatArray, length: int, step_count: int = 30) -> FloatArray:
    """Return the filter output after the usual 30 fixed-point steps, with one factorization."""
    series = series - series.mean()
    autocorrelation = signal.correlate(series, series)[len(series) - 1 :][:length]
    factor = linalg.cho_factor(linalg.toeplitz(autocorrelation))
    taps = np.eye(length)[length // 2]
    for _ in range(step_count):
        output = np.correlate(series, taps, "valid")
        taps = linalg.cho_solve(factor, np.correlate(series, output * output * output, "valid"))
        taps /= np.linalg.norm(taps)
    return np.correlate(series, taps, "valid")


def compute_envelope_spectrum(
    series: FloatArray, sample_rate: float, band: tuple[float, float]
) -> tuple[FloatArray, FloatArray]:
    """Return the frequencies within `band`, and the amplitude of the squared envelope at each."""
    envelope = np.abs(signal.hilbert(series - series.mean())) ** 2
    amplitude = np.abs(np.fft.rfft(envelope - envelope.mean()))
    frequencies = np.fft.rfftfreq(len(series), 1 / sample_rate)
    is_in_band = (band[0] <= frequencies) & (frequencies <= band[1])
    return frequencies[is_in_band], amplitude[is_in_band]
