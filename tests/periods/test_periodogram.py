"""Periodograms against naive implementations."""

import numpy as np
import pytest
from scipy.signal import lombscargle

import projpursuit as pp

RNG = np.random.default_rng(0)
TIME = RNG.uniform(50_000, 50_300, 150)
ERROR = RNG.uniform(0.1, 0.4, 150)
VALUE = 17 + TIME / 1.37 % 1 + ERROR * RNG.normal(size=150)
WEIGHT = ERROR**-2


def compute_variance_explained(fitted):
    total = WEIGHT @ (VALUE - np.average(VALUE, weights=WEIGHT)) ** 2
    return 1 - WEIGHT @ (VALUE - fitted) ** 2 / total


def compute_phases(frequency):
    return (TIME - TIME.min()) * frequency % 1


@pytest.mark.parametrize("bins", [2, 10, 37, 256])
def test_fold_is_the_variance_between_bin_means(bins):
    def compute_expected_power(frequency):
        bin_indices = (compute_phases(frequency) * bins).astype(int)
        sums, totals = np.bincount(bin_indices, WEIGHT * VALUE), np.bincount(bin_indices, WEIGHT)
        return compute_variance_explained(sums[bin_indices] / totals[bin_indices])

    frequencies = np.random.default_rng(1).uniform(0, 5, 70)
    result = pp.periodogram(TIME, VALUE, ERROR, frequencies=frequencies, bins=bins)
    np.testing.assert_allclose(
        result.power, [compute_expected_power(frequency) for frequency in frequencies], atol=1e-10
    )


@pytest.mark.parametrize("harmonics", [1, 3])
@pytest.mark.parametrize("spacing", [np.linspace, np.geomspace])
def test_sinusoid_is_weighted_least_squares(harmonics, spacing):
    def compute_expected_power(frequency):
        angles = 2 * np.pi * np.outer(compute_phases(frequency), np.arange(1, harmonics + 1))
        design = np.column_stack([np.ones(150), np.cos(angles), np.sin(angles)])
        return compute_variance_explained(
            design @ np.linalg.lstsq(design / ERROR[:, None], VALUE / ERROR)[0]
        )

    grid = spacing(0.01, 5, 5001)
    result = pp.periodogram(
        TIME, VALUE, ERROR, frequencies=grid, method="sinusoid", harmonics=harmonics
    )
    np.testing.assert_allclose(
        result.power[::50],
        [compute_expected_power(frequency) for frequency in grid[::50]],
        atol=1e-8,
    )


def test_one_harmonic_is_the_floating_mean_lomb_scargle_periodogram():
    grid = np.linspace(0.01, 5, 999)
    expected = lombscargle(
        TIME - TIME.min(),
        VALUE,
        2 * np.pi * grid,
        normalize=True,
        weights=WEIGHT,
        floating_mean=True,
    )
    result = pp.periodogram(TIME, VALUE, ERROR, frequencies=grid, method="sinusoid")
    np.testing.assert_allclose(result.power, expected, atol=1e-7)


def test_degenerate_frequencies_of_even_sampling_give_exact_power():
    time = np.arange(64)
    result = pp.periodogram(
        time, (-1.0) ** time, frequencies=np.linspace(0, 1, 257), method="sinusoid", harmonics=2
    )
    np.testing.assert_allclose(result.power[[0, 64, 128, 256]], [0, 1, 1, 0], atol=1e-6)


@pytest.mark.parametrize(
    "name", ["supersmoother", "spline", "running_lines", "running_median", "friedman_stuetzle"]
)
def test_smoother_method_matches_periodic_smoother(name):
    grid = np.array([0.5, 1 / 1.37, 0.9])
    fits = (
        getattr(pp.smooth, name)(compute_phases(frequency), VALUE, weights=WEIGHT, period=1)
        for frequency in grid
    )
    expected = np.clip([compute_variance_explained(fit.fitted) for fit in fits], 0, 1)
    result = pp.periodogram(TIME, VALUE, ERROR, frequencies=grid, method=name)
    np.testing.assert_allclose(result.power, expected, atol=1e-5)
    assert result.power.argmax() == 1


def test_the_default_grid_resolves_a_period_below_the_gaps():
    result = pp.periodogram(TIME, VALUE, ERROR)
    assert result.summary()["period"][0] == pytest.approx(1.37, rel=1e-3)
    assert result.plot().get_xlabel() == "period"


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_power_is_scale_invariant(factor):
    grid = np.linspace(0.1, 2, 200)
    scaled = pp.periodogram(TIME, VALUE * factor, ERROR * factor, frequencies=grid)
    np.testing.assert_allclose(
        scaled.power, pp.periodogram(TIME, VALUE, ERROR, frequencies=grid).power
    )


def test_a_constant_has_no_power():
    assert not pp.periodogram(TIME, np.full(150, 0.1), frequencies=[0.3, 0.4]).power.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "fft"}, "'fold', 'sinusoid', 'spline'"),
        ({"frequencies": [1, -1]}, "negative in row 1"),
        ({"frequencies": [1], "min_period": 2}, "either"),
        ({"frequencies": [1e9]}, "limit"),
        ({"bins": 1}, "at least 2"),
    ],
)
def test_invalid_options_raise_errors(options, message):
    with pytest.raises(ValueError, match=message):
        pp.periodogram(TIME, VALUE, **options)
