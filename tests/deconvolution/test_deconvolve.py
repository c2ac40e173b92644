"""Deconvolution, on series whose source is known."""

import pickle

import astropy.units as u
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import projpursuit as pp

WAVELET = np.array([0.2821, -0.3893, 0.2122, -0.6658, 0.4254, 0.1554, -0.2746])
SOURCES = {
    "sparse": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.05),
    "laplace": lambda rng, n: rng.laplace(size=n),
    "uniform": lambda rng, n: rng.uniform(-1, 1, n),
    "binary": lambda rng, n: rng.choice([-1.0, 1.0], n),
    "exponential": lambda rng, n: rng.exponential(size=n),
}


def simulate_convolution(kind="sparse", n=4000, seed=0):
    """Return the source, with the delay and sign of the wavelet's peak, and the series."""
    rng = np.random.default_rng(seed)
    source = SOURCES[kind](rng, n + 6)
    series = np.convolve(source, WAVELET, "valid")
    return -source[3:-3], series + 0.03 * series.std() * rng.normal(size=n)


def correlate_with_source(result, source):
    return np.corrcoef(source[result.delay :][: len(result.output)], result.output)[0, 1]


def simulate_bearing(n=20_000, period=83.7, noise=0.5, slip=0.005, seed=0):
    """Return impulses that excite a resonance, plus a tone and noise."""
    rng = np.random.default_rng(seed)
    times = np.cumsum(period * (1 + slip * rng.normal(size=int(n / period) + 2))).astype(int)
    ringing = signal.lfilter([1], [1, -1.8 * np.cos(1.1), 0.81], np.isin(np.arange(n), times))
    return ringing / ringing.std() + np.sin(0.2 * np.arange(n)) + noise * rng.normal(size=n)


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("seed", range(3))
def test_entropy_recovers_source_delay_and_wavelet(kind, seed):
    source, series = simulate_convolution(kind, seed=seed)
    result = pp.deconvolve(series, 41)
    assert correlate_with_source(result, source) > 0.975
    np.testing.assert_allclose(result.wavelet / source.std(), np.pad(-WAVELET, 17), atol=0.1)
    assert result.rate is None
    assert result.converged


@pytest.mark.parametrize("spike_count", [10, 20, 60])
@pytest.mark.parametrize("seed", range(2))
def test_default_recovers_sparse_spikes_as_well_as_kurtosis(spike_count, seed):
    rng, source = np.random.default_rng(seed), np.zeros(4000)
    amplitudes = rng.choice([-1, 1], spike_count) * rng.uniform(0.6, 1, spike_count)
    source[50 + rng.choice(3900, spike_count, replace=False)] = amplitudes
    series = signal.lfilter([1], [1, -1, 0.67], source) + rng.normal(0, 0.01, 4000)
    default, kurtosis = (
        np.abs(signal.correlate(stats.zscore(result.output), stats.zscore(source))).max() / 4000
        for result in (pp.deconvolve(series, 20), pp.deconvolve(series, 20, "kurtosis"))
    )
    assert default > max(0.9, kurtosis - 0.01)


@pytest.mark.parametrize("period", [82.3, 215.4, 413.8])
@pytest.mark.parametrize("resonance", [0.2, 2.0])
def test_rate_of_load_modulated_impulses_is_not_the_shaft_rate_or_a_sideband(period, resonance):
    rng, source = np.random.default_rng(0), np.zeros(20_000)
    times = np.cumsum(period * rng.normal(1, 0.005, int(19_900 / period))).astype(int)
    source[times] = np.exp(1.3 * np.cos(2 * np.pi * times / (4.8 * period)))
    ringing = signal.lfilter([1], [1, -1.9 * np.cos(resonance), 0.9], source)
    series = ringing / ringing.std() + rng.normal(0, 0.2, 20_000)
    assert pp.deconvolve(series, 60).period == pytest.approx(period, rel=0.01)


def test_kurtosis_solution_is_a_fixed_point_of_wiggins_iteration():
    _, series = simulate_convolution()
    result = pp.deconvolve(series, 21, "kurtosis")
    windows = np.lib.stride_tricks.sliding_window_view(series, 21)
    windows, output = windows - windows.mean(axis=0), result.output - result.output.mean()
    step = windows @ np.linalg.lstsq(windows, output**3)[0]
    assert np.corrcoef(step, output)[0, 1] > 0.9999
    assert result.index_value + 3 == pytest.approx(stats.kurtosis(output, fisher=False))
    assert result.kurtosis == pytest.approx(result.index_value + 3)


@pytest.mark.parametrize(
    "index",
    [
        "log_cosh",
        "fisher_information",
        "legendre",
        "kolmogorov_smirnov",
        pp.indices.Cumulant(4),
        stats.kurtosis,
    ],
    ids=lambda index: getattr(index, "__name__", str(index)),
)
def test_other_indices_recover_the_source(index):
    source, series = simulate_convolution(n=1000)
    assert correlate_with_source(pp.deconvolve(series, 15, index), source) > 0.9


def test_output_is_the_valid_convolution_and_filter_applies_to_new_data():
    _, series = simulate_convolution()
    result = pickle.loads(pickle.dumps(pp.deconvolve(series + 5, 41)))
    np.testing.assert_allclose(
        result.output, np.convolve(series + 5 - result.center, result.filter, "valid"), atol=1e-9
    )
    np.testing.assert_allclose(result.apply(series + 5), result.output, atol=1e-9)
    assert result.output.std() == pytest.approx(1)
    source, new = simulate_convolution(seed=1)
    assert np.corrcoef(result.apply(pl.Series(new)), source[result.delay :][:3960])[0, 1] > 0.99


@pytest.mark.parametrize(
    "transform", [lambda x: x + 1e9, lambda x: x * 1e150, lambda x: x * 1e-150]
)
def test_output_is_invariant_to_offset_and_scale(transform):
    _, series = simulate_convolution()
    np.testing.assert_allclose(
        pp.deconvolve(transform(series), 41).output, pp.deconvolve(series, 41).output, atol=1e-3
    )


def test_new_data_is_converted_to_the_fitted_unit():
    series = np.random.default_rng(0).laplace(5, size=300) * u.V
    result = pp.deconvolve(series, 3)
    np.testing.assert_allclose(result.apply(series.to(u.mV)), result.output, atol=1e-9)


def test_multiple_channels_use_one_filter():
    sources, series = zip(
        *(simulate_convolution("laplace", 400, seed) for seed in range(20)), strict=True
    )
    frame = pl.DataFrame({f"${k}": channel + k for k, channel in enumerate(series)})
    result = pp.deconvolve(frame, 31)
    assert result.output.shape == (370, 20)
    aligned = np.transpose(sources)[result.delay :][:370]
    assert np.corrcoef(aligned.ravel(), result.output.ravel())[0, 1] > 0.97
    np.testing.assert_allclose(
        result.apply(frame.select(reversed(frame.columns))), result.output, atol=1e-9
    )
    assert result.plot().images
    assert pp.deconvolve(frame[:, :2], 5).plot().get_legend().get_texts()[0].get_text() == r"\$0"


@pytest.mark.parametrize("channel_shape", [(), (3,)])
def test_image_source_and_kernel_are_recovered(channel_shape):
    rng = np.random.default_rng(0)
    source = rng.exponential(size=(90, 120, *channel_shape)) * (
        rng.random((90, 120, *channel_shape)) < 0.03
    )
    blur = np.outer([0.3, 1, 0.45], [0.5, 1, 0.2]).reshape(3, 3, *[1] * len(channel_shape))
    image = signal.convolve(source, blur, "same") + 0.002 * rng.normal(size=source.shape)
    result = pp.deconvolve(image, (9, 11))
    assert result.output.shape == (82, 110, *channel_shape)
    aligned = source[result.delay[0] :, result.delay[1] :][:82, :110]
    assert np.corrcoef(aligned.ravel(), result.output.ravel())[0, 1] > 0.99
    np.testing.assert_allclose(
        result.wavelet[3:6, 4:7] / result.wavelet.max(), blur.squeeze(), atol=0.06
    )
    taps = result.filter.reshape(9, 11, *[1] * len(channel_shape))
    np.testing.assert_allclose(
        signal.convolve(image - result.center, taps, "valid"), result.output, atol=1e-8
    )
    np.testing.assert_allclose(result.apply(image), result.output, atol=1e-8)
    assert len(result.plot().figure.axes) == 3


@pytest.mark.parametrize("index", ["entropy", "kurtosis"])
@pytest.mark.parametrize("outlier_indices", [[2], [5000], [5000, 9000, 19_990]])
@pytest.mark.parametrize("amplitude", [3, 1e6])
def test_point_outliers_are_excluded(index, outlier_indices, amplitude):
    series = signal.lfilter(
        *signal.butter(4, 0.5), simulate_bearing(noise=0.2)
    ) + 1e-3 * np.random.default_rng(1).normal(size=20_000)
    clean = pp.deconvolve(series, 60, index)
    series[outlier_indices] += amplitude * series.std()
    result = pp.deconvolve(series, 60, index)
    assert result.outliers.tolist() == outlier_indices
    assert result.kurtosis == pytest.approx(clean.kurtosis, rel=0.1)
    assert result.period == pytest.approx(83.7, rel=0.01)


def test_non_robust_kurtosis_fits_the_outlier():
    series = signal.lfilter(*signal.butter(4, 0.5), simulate_bearing(noise=0.2))
    series[5000] += 3 * series.std()
    assert pp.deconvolve(series, 60, "kurtosis", robust=False).kurtosis > 1000


def test_interfering_transient_is_excluded_but_source_impulse_is_kept():
    source, series = simulate_convolution("uniform")
    series[2000:2006] += [30, 50, 45, 30, 20, 10]
    result = pp.deconvolve(series, 41)
    assert np.corrcoef(source[result.delay :][:1900], result.output[:1900])[0, 1] > 0.98
    impulses = np.isin(np.arange(1000), [300, 700]).astype(float)
    series = np.convolve(impulses, WAVELET, "same") + 0.003 * np.random.default_rng(0).normal(
        size=1000
    )
    assert correlate_with_source(pp.deconvolve(series, 31), -impulses) > 0.95


@pytest.mark.parametrize("index", ["entropy", "kurtosis"])
def test_edges_and_padding_are_not_impulses(index):
    noise = np.random.default_rng(0).normal(size=20_500)
    smooth = 5 + signal.lfilter(*signal.butter(6, 0.3), noise)[500:] + 1e-3 * noise[:-500]
    for series in (smooth, np.pad(smooth, 3000), np.insert(smooth, 9000, np.zeros(200))):
        assert pp.deconvolve(series, 50, index).kurtosis < 3.5


@pytest.mark.parametrize("index", ["entropy", "kurtosis"])
def test_gain_is_relative_to_noise(index):
    noise = pp.deconvolve(np.random.default_rng(5).normal(size=2000), 100, index)
    assert noise.index_value > 0
    assert abs(noise.gain) < noise.noise_value
    assert noise.significance(n_replicates=19).p_value > 0.05
    real = pp.deconvolve(simulate_convolution(n=2000)[1], 100, index)
    assert real.summary()["gain"][0] > 3 * real.noise_value
    significance = real.significance(n_replicates=19)
    assert significance.summary()["p_value"][0] == 0.05
    assert significance.plot().get_xlabel() == "index"


def test_p_value_counts_the_exceedances_among_all_replicates():
    result = pp.deconvolve(np.random.default_rng(3).normal(size=300), 8, "kurtosis")
    significance = result.significance(n_replicates=199)
    exceedances = np.count_nonzero(significance.noise_values >= result.index_value)
    assert len(significance.noise_values) == 199
    assert 20 < exceedances < 199
    assert significance.p_value == (1 + exceedances) / 200
    assert result.noise_value == significance.noise_values[:4].mean()


@pytest.mark.parametrize("period", [None, 83 / 12_000, (1 / 200, 1 / 80)])
@pytest.mark.parametrize("noise", [0.3, 3])
def test_impulse_rate_is_detected_despite_a_tone(period, noise):
    result = pp.deconvolve(simulate_bearing(noise=noise), 60, period=period, sample_rate=12_000)
    assert result.rate == pytest.approx(12_000 / 83.7, rel=0.01)
    assert result.kurtosis > result.input_kurtosis
    assert "Hz" in result.plot().get_title()


def test_period_selects_the_weaker_of_two_impulse_trains():
    rng = np.random.default_rng(0)
    weak = signal.lfilter([1], [1, -1.8 * np.cos(2.3), 0.81], np.arange(20_000) % 131 == 0)
    series = simulate_bearing() + 0.4 * weak / weak.std() + 0.1 * rng.normal(size=20_000)
    assert pp.deconvolve(series, 60).period == pytest.approx(83.7, rel=0.01)
    aimed = pp.deconvolve(series, 60, period=(110, 150))
    assert aimed.aimed
    assert aimed.period == pytest.approx(131, rel=0.001)
    assert np.mean(aimed.output[-aimed.delay % 131 :: 131] ** 2) > 3


@pytest.mark.parametrize("period", [None, 100, (40, 200)])
def test_no_rate_is_reported_for_noise_tones_or_smooth_modulation(period):
    rng, time = np.random.default_rng(0), np.arange(10_000)
    tones = (
        np.sin(0.7 * time) + np.sin((0.7 + 2 * np.pi / 100) * time) + 0.3 * rng.normal(size=10_000)
    )
    modulated = (1 + 0.5 * np.sin(2 * np.pi * time / 100)) * rng.normal(size=10_000)
    for series in (rng.normal(size=10_000), tones, modulated):
        assert pp.deconvolve(series, 50, period=period).rate is None


@given(
    st.lists(st.sampled_from([0, 0, 0, 1, -2, 1e6]), min_size=1, max_size=300),
    st.integers(1, 12),
    st.sampled_from(["entropy", "kurtosis"]),
    st.sampled_from([None, 6, (4, 50)]),
)
def test_short_tied_series_give_finite_results_or_a_descriptive_error(
    series, length, index, period
):
    error_message = None
    try:
        result = pp.deconvolve(series, length, index, period=period)
    except ValueError as error:
        error_message = str(error)
    if error_message is not None:
        assert any(word in error_message for word in ("filter", "constant", "period"))
        return
    assert np.isfinite([*result.output, *result.wavelet, result.index_value, result.kurtosis]).all()


def test_long_series_is_identical_across_thread_counts():
    series = simulate_bearing(80_000, noise=3)
    serial, parallel = (pp.deconvolve(series, 40, n_threads=n).output for n in (1, 3))
    np.testing.assert_array_equal(serial, parallel)


@pytest.mark.parametrize(
    ("length", "options", "message"),
    [
        (0, {}, "at least 1"),
        (400, {}, "shorten the filter"),
        (5000, {}, "limit is 2048"),
        ((3, 3, 3), {}, "one number or a pair"),
        (5, {"index": "lda"}, "classes"),
        (5, {"index": "best"}, "'entropy'"),
        (5, {"period": 0.01}, "in samples unless sample_rate"),
        (5, {"period": (50, 20)}, "ascending order"),
    ],
)
def test_invalid_options_raise_value_error(length, options, message):
    with pytest.raises(ValueError, match=message):
        pp.deconvolve(simulate_convolution(n=1000)[1], length, **options)
