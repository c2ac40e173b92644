"""Period searches by Lomb-Scargle (nifty-ls, astropy), autocorrelation and astropy's box search."""

from typing import NamedTuple

import nifty_ls
import numpy as np
from astropy.timeseries import BoxLeastSquares, LombScargle
from scipy.optimize import minimize_scalar
from scipy.signal import correlate, find_peaks

from benches.harness import FloatArray

type PeriodBounds = tuple[float, float]

SAMPLES_PER_PEAK = 5  # The default of nifty-ls and astropy.
PREWHITENING_HARMONICS = 10  # Enough to subtract a sawtooth, whose harmonics decay slowly.


class LightCurve(NamedTuple):
    """Measurements in ascending order of time."""

    time: FloatArray
    value: FloatArray
    error: FloatArray


def make_frequency_grid(
    time: FloatArray, bounds: PeriodBounds, samples_per_peak: int = SAMPLES_PER_PEAK
) -> FloatArray:
    """Return evenly spaced frequencies between two periods."""
    low, high = 1 / bounds[1], 1 / bounds[0]
    return np.linspace(low, high, int(samples_per_peak * np.ptp(time) * (high - low)) + 2)


def compute_nifty_power(curve: LightCurve, frequencies: FloatArray, harmonics: int) -> FloatArray:
    """Return nifty-ls's periodogram, computed on one thread."""
    grid = {"fmin": frequencies[0], "fmax": frequencies[-1], "Nf": len(frequencies)}
    return np.nan_to_num(nifty_ls.lombscargle(*curve, **grid, nterms=harmonics, nthreads=1).power)


def find_nifty_period(
    bands: list[LightCurve],
    bounds: PeriodBounds,
    harmonics: int,
    samples_per_peak: int = SAMPLES_PER_PEAK,
) -> float:
    """Return the period of maximum power, summed over the bands."""
    time = np.concatenate([band.time for band in bands])
    frequencies = make_frequency_grid(time, bounds, samples_per_peak)
    power = sum(compute_nifty_power(band, frequencies, harmonics) for band in bands)
    return 1 / frequencies[power.argmax()]


def compute_fourier_residuals(
    curve: LightCurve, frequencies: list[float], harmonics: int
) -> FloatArray:
    """Return the residuals of a joint weighted fit of one Fourier series for each frequency."""
    multiples = np.outer(frequencies, np.arange(1, harmonics + 1)).ravel()
    angles = 2 * np.pi * np.outer(curve.time - curve.time[0], multiples)
    design = np.c_[np.ones(len(angles)), np.cos(angles), np.sin(angles)]
    coefficients = np.linalg.lstsq(design / curve.error[:, None], curve.value / curve.error)[0]
    return curve.value - design @ coefficients


def refine_frequency(curve: LightCurve, frequency: float, harmonics: int) -> float:
    """Minimize chi-square within one grid step of `frequency`."""
    step = 1 / (SAMPLES_PER_PEAK * harmonics * np.ptp(curve.time))

    def compute_chi_square(offset: float) -> float:
        residuals = compute_fourier_residuals(curve, [frequency + offset * step], harmonics)
        return float(np.sum((residuals / curve.error) ** 2))

    return frequency + step * minimize_scalar(compute_chi_square, bounds=(-1, 1)).x


def find_prewhitened_periods(
    curve: LightCurve, bounds: PeriodBounds, count: int, harmonics: int
) -> list[float]:
    """Repeat `count` times: refine nifty-ls's highest peak, and subtract all components so far.

    One harmonic means sinusoidal components. With more, `PREWHITENING_HARMONICS` are subtracted.
    """
    subtracted_harmonics = 1 if harmonics == 1 else PREWHITENING_HARMONICS
    frequencies, residual_curve = [], curve
    for _ in range(count):
        period = find_nifty_period(
            [residual_curve], bounds, harmonics, SAMPLES_PER_PEAK * harmonics
        )
        frequencies.append(refine_frequency(residual_curve, 1 / period, harmonics))
        residuals = compute_fourier_residuals(curve, frequencies, subtracted_harmonics)
        residual_curve = curve._replace(value=residuals)
    return [1 / frequency for frequency in frequencies]


def compute_astropy_power(bands: list[LightCurve], period: float) -> float:
    """Return the power of five harmonics at one period, summed over the bands."""
    return sum(float(LombScargle(*band, nterms=5).power(1 / period)) for band in bands)


def compute_astropy_false_alarm(curve: LightCurve, bounds: PeriodBounds) -> float:
    """Return Baluev's bound for the highest Lomb-Scargle peak. It assumes white noise."""
    limits = {"minimum_frequency": 1 / bounds[1], "maximum_frequency": 1 / bounds[0]}
    max_power = compute_nifty_power(curve, make_frequency_grid(curve.time, bounds), 1).max()
    return float(LombScargle(*curve).false_alarm_probability(max_power, **limits))


def subtract_trend(time: FloatArray, value: FloatArray, degree: int) -> FloatArray:
    return value - np.polynomial.Legendre.fit(time, value, degree)(time)


def find_lomb_scargle_period(time: FloatArray, value: FloatArray, trend_degree: int) -> float:
    """Return the highest peak from two steps of a regular cadence to half the baseline."""
    curve = LightCurve(time, subtract_trend(time, value, trend_degree), np.ones(len(time)))
    return find_nifty_period([curve], (2.001 * np.median(np.diff(time)), np.ptp(time) / 2), 1, 10)


def find_autocorrelation_period(
    time: FloatArray, value: FloatArray, trend_degree: int
) -> float | None:
    """Return the lag of the highest prominent peak of the autocorrelation."""
    step = np.median(np.diff(time))
    indices = np.rint((time - time[0]) / step).astype(int)
    filled = np.bincount(indices, subtract_trend(time, value, trend_degree))
    autocovariance = correlate(filled, filled)[len(filled) - 1 :][: len(filled) // 2]
    lags, properties = find_peaks(autocovariance, prominence=0)
    if len(lags) == 0:
        return None
    # Half the top prominence excludes the ripples of noise on the peak at lag zero.
    lags = lags[properties["prominences"] >= 0.5 * properties["prominences"].max()]
    return step * lags[autocovariance[lags].argmax()]


def find_box_period(time: FloatArray, value: FloatArray, duration: float) -> float:
    """Return the best period of astropy's box search, on its default grid from one day."""
    result = BoxLeastSquares(time, value).autopower(duration, minimum_period=1)
    return float(result.period[result.power.argmax()])
