"""`find_periods` on series with known periods."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import projpursuit as pp
from tests.support.light_curves import (
    evaluate_contact_binary,
    evaluate_dip,
    evaluate_eclipses,
    evaluate_sawtooth,
    evaluate_sine,
    sample_nightly_times,
    sample_red_noise,
)

BOUNDS = {"min_period": 0.2, "max_period": 5}


def simulate_star(shape, period=0.6173, count=200, noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    time = sample_nightly_times(rng, count)
    return time, shape(time / period) + noise * rng.normal(size=count)


def get_periods(result):
    return [component.period for component in result.components]


@pytest.mark.parametrize(
    "shape", [evaluate_sine, evaluate_sawtooth, evaluate_dip, evaluate_eclipses]
)
@pytest.mark.parametrize("seed", range(3))
def test_recovers_fundamental_and_shape_without_bounds(shape, seed):
    time, value = simulate_star(shape, seed=seed)
    result = pp.find_periods(time, value, 0.05)
    assert abs(1 / result.period - 1 / 0.6173) * np.ptp(time) < 0.03
    assert np.std(result.predict(time) - shape(time / 0.6173)) < 0.04
    np.testing.assert_allclose(
        np.ptp(result.predict(time) - result.components[0].shape(time / result.period)),
        0,
        atol=1e-8,
    )


@pytest.mark.parametrize("period", [2.3, 7, 12, 24, 37.7, 150])
@pytest.mark.parametrize("shape", [evaluate_sine, evaluate_sawtooth])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_recovers_period_from_even_sampling(shape, period, noise):
    time = np.arange(600)
    value = shape(time / period + 0.1) + noise * np.random.default_rng(0).normal(size=600)
    result = pp.find_periods(time, value)
    assert result.period == pytest.approx(period, rel=0.01)
    assert result.min_period == pytest.approx(2)


def test_a_period_is_refined_off_the_grid_and_never_held_at_a_bound():
    time, value = simulate_star(evaluate_sine, noise=0)
    assert pp.find_periods(time, value, **BOUNDS).period == pytest.approx(0.6173, rel=1e-10)
    for low, high in [(0.61731, 0.6174), (0.6172, 0.61729), (0.7, 0.700001)]:
        with pytest.warns(UserWarning, match="no optimum between min_period and max_period"):
            assert pp.find_periods(time, value, min_period=low, max_period=high).period is None


@pytest.mark.parametrize(
    ("shape", "red_scale"),
    [(evaluate_sine, 0), (evaluate_sawtooth, 0), (evaluate_eclipses, 0), (evaluate_sine, 0.3)],
)
def test_period_error_has_nominal_coverage(shape, red_scale):
    z_scores = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        time, period = np.sort(rng.uniform(0, 300, 250)), rng.uniform(8, 20)
        value = (
            shape(time / period)
            + 0.1 * rng.normal(size=250)
            + red_scale * sample_red_noise(rng, time, 5)
        )
        component = pp.find_periods(time, value, min_period=6, max_period=25).components[0]
        z_scores.append(abs(component.period - period) / component.period_error)
    assert np.mean(np.less(z_scores, 2)) > 0.88
    assert np.median(z_scores) > 0.3


@pytest.mark.parametrize("error", [0.05, 1e-6])
@pytest.mark.parametrize("size", [10, 1e6, 1e200])
def test_period_is_robust_to_one_outlier(size, error):
    time, value = simulate_star(evaluate_sawtooth, count=50)
    errors = np.full(50, 0.05)
    value[3], errors[3] = size, error
    result = pp.find_periods(time, value, errors, **BOUNDS)
    assert result.period == pytest.approx(0.6173, rel=2e-5)
    assert result.components[0].variance_explained > 0.8
    assert result.significance().p_values[0] < 1e-4


def test_standard_errors_weight_the_points():
    time, value = simulate_star(evaluate_sawtooth, count=120)
    errors = np.where(np.arange(120) % 3 == 0, 0.05, 10)
    value += (errors > 1) * errors * np.random.default_rng(1).normal(size=120)
    assert pp.find_periods(time, value, errors, **BOUNDS).period == pytest.approx(0.6173, rel=2e-5)


def test_unequal_minima_select_the_orbital_period():
    time, value = simulate_star(lambda phase: evaluate_eclipses(phase, 0.8), count=500)
    component = pp.find_periods(time, value, **BOUNDS).components[0]
    assert component.period == pytest.approx(0.6173, rel=1e-5)
    assert component.alternatives == ()


@pytest.mark.parametrize(
    ("shape", "options", "period_ratio"),
    [
        (evaluate_contact_binary, {"error": 0.1}, 1),
        (evaluate_contact_binary, {}, 0.5),
        (evaluate_contact_binary, {"error": 0.1, "binary": False}, 0.5),
        (lambda phase: evaluate_eclipses(phase, 1), {"error": 0.1}, 0.5),
        (lambda phase: evaluate_eclipses(phase, 1), {"binary": True}, 1),
    ],
)
def test_equal_minima_report_an_alternative_period(shape, options, period_ratio):
    time, value = simulate_star(shape, count=400, noise=0.2)
    component = pp.find_periods(time, value, **BOUNDS, **options).components[0]
    assert component.period == pytest.approx(0.6173 * period_ratio, rel=1e-4)
    assert pytest.approx(0.6173 * (1.5 - period_ratio), rel=1e-4) in component.alternatives


def test_daily_alias_is_listed_only_if_indistinguishable():
    rng = np.random.default_rng(0)
    time = np.floor(sample_nightly_times(rng, 60)) + rng.normal(0, 1e-3, 60)
    value = evaluate_sine(time * 1.62) + 0.2 * rng.normal(size=60)
    component = pp.find_periods(time, value, min_period=0.5, max_period=2).components[0]
    frequencies = np.sort(1 / np.array([component.period, *component.alternatives]))
    np.testing.assert_allclose(frequencies, [0.62, 1.38, 1.62], atol=1e-4)
    assert (
        pp.find_periods(*simulate_star(evaluate_sawtooth), **BOUNDS).components[0].alternatives
        == ()
    )


@pytest.mark.parametrize(("count", "gains"), [(45, [1, 0.7, 50]), (150, [1, -1, 0])])
def test_bands_have_common_period_and_separate_shapes(count, gains):
    time, value = simulate_star(evaluate_sawtooth, count=count)
    code = np.arange(count) % 3
    band, value = np.array(["g", "r", "$u$"])[code], value * np.array(gains)[code] + 10 * code
    result = pp.find_periods(time, value, band=band, **BOUNDS)
    assert result.period == pytest.approx(0.6173, rel=2e-5)
    assert result.bands == ("$u$", "g", "r")
    assert result.significance().p_values[0] < 1e-3
    scale = np.maximum(np.abs(gains), 1e-9)[code]
    assert np.std((result.predict(time, band) - value) / scale) < 0.15
    np.testing.assert_array_equal(result.predict(time[:1], "g"), result.predict(time, band)[:1])
    assert result.plot().figure.axes[1].get_legend().get_texts()[0].get_text() == r"\$u\$"
    with pytest.raises(ValueError, match="band is required"):
        result.predict(time)
    with pytest.raises(ValueError, match="'z' was not fitted"):
        result.predict(time, "z")


def test_trend_is_fitted_jointly_and_extrapolated_linearly():
    time = np.sort(np.random.default_rng(0).uniform(0, 100, 200))
    expected = 0.01 * (time - 30) ** 2 + evaluate_sawtooth(time / 23)
    result = pp.find_periods(time, expected + np.random.default_rng(1).normal(0, 0.1, 200), trend=2)
    assert result.period == pytest.approx(23, rel=0.01)
    assert np.std(result.predict(time) - expected) < 0.06
    extrapolated = result.predict(200 + result.period * np.arange(3))
    assert (
        extrapolated[2] - extrapolated[1]
        == pytest.approx(extrapolated[1] - extrapolated[0])
        == pytest.approx(1.4 * 23, rel=0.05)
    )


@pytest.mark.parametrize("n_components", [2, "auto"])
def test_separates_sawtooth_and_eclipses(n_components):
    time, value = simulate_star(evaluate_sawtooth, count=400)
    value += 0.6 * evaluate_eclipses(time / 2.8731)
    result = pp.find_periods(time, value, 0.05, n_components=n_components)
    np.testing.assert_allclose(get_periods(result), [0.6173, 2.8731], rtol=1e-5)
    assert (result.significance().p_values < 1e-6).all()
    assert 0.97 < result.summary()["variance_explained"].sum() < 1.03
    assert len(result.plot().figure.axes) == 3


@pytest.mark.parametrize(
    "periods", [[12.4206, 23.9345, 25.8193, 12.0], [30, 50], [20, 30], [168, 24]]
)
def test_sinusoids_are_not_merged_into_a_common_multiple(periods):
    time, rng = np.arange(3000), np.random.default_rng(0)
    value = sum(
        0.7**index * evaluate_sine(time / period + index) for index, period in enumerate(periods)
    )
    result = pp.find_periods(time, value + 0.1 * rng.normal(size=3000), n_components=len(periods))
    np.testing.assert_allclose(get_periods(result), periods, rtol=1e-3)


def test_recovers_missing_fundamental():
    time, value = simulate_star(
        lambda phase: evaluate_sine(2 * phase) + 0.8 * evaluate_sine(3 * phase + 0.2)
    )
    assert pp.find_periods(time, value, **BOUNDS).period == pytest.approx(0.6173, rel=1e-5)


def test_detects_period_under_stronger_red_noise():
    time, rng = np.arange(2000.0), np.random.default_rng(0)
    value = 0.5 * evaluate_sine(time / 9.3) + 3 * sample_red_noise(rng, time, 300)
    assert pp.find_periods(time, value).period == pytest.approx(9.3, rel=1e-3)


@pytest.mark.parametrize("timescale", [1e-3, 10, 300])
@pytest.mark.parametrize("even", [False, True])
def test_false_alarm_rate_is_within_level(timescale, even):
    p_values = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        time = np.arange(150.0) if even else sample_nightly_times(rng, 60)
        value = sample_red_noise(rng, time, timescale) + 0.2 * rng.standard_t(3, len(time))
        result = pp.find_periods(time, value, **({} if even else BOUNDS))
        p_values.append(result.significance().p_values[0])
    assert np.sum(np.less(p_values, 0.01)) <= 3
    assert np.sum(np.less(p_values, 0.1)) <= 16


def test_white_noise_bound_is_not_overly_conservative():
    def compute_p_value(seed):
        rng = np.random.default_rng(seed)
        result = pp.find_periods(rng.uniform(0, 100, 100), rng.normal(size=100), **BOUNDS)
        return result.significance(noise="white").p_values[0]

    assert 0.1 < np.mean([compute_p_value(seed) < 0.5 for seed in range(200)]) < 0.5


def test_noise_and_constants_have_no_automatic_component():
    time, noise = simulate_star(np.zeros_like)
    assert pp.find_periods(time, noise, n_components="auto").components == ()
    result = pp.find_periods(time, np.full(200, 0.1))
    assert result.period is None
    assert result.predict([0.0]).tolist() == [0.1]
    assert len(result.summary()) == len(result.significance().summary()) == 0
    assert result.plot().get_title() == "no periodic component"


@given(
    st.lists(
        st.tuples(st.integers(0, 60), st.integers(-3, 3), st.integers(0, 2)),
        min_size=1,
        max_size=40,
    ),
    st.sampled_from([1, 3, "auto"]),
    st.integers(0, 2),
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore:backfitting")
def test_small_tied_series_give_finite_results_or_known_error(rows, n_components, trend, bands):
    time, value, band = np.transpose(rows)
    band, message = band if bands else None, None
    try:
        result = pp.find_periods(time, value, band=band, n_components=n_components, trend=trend)
    except ValueError as error:
        message = str(error)
    if message is not None:
        assert "times are equal" in message or "at least" in message
        return
    numbers = result.summary().select("period", "period_error", "variance_explained").to_numpy()
    assert np.isfinite(
        [*numbers.flat, *result.predict(time, band), *result.significance().p_values]
    ).all()


def test_long_series_is_bit_identical_across_thread_counts():
    rng = np.random.default_rng(0)
    time = rng.uniform(0, 1000, 30_000)
    value = 0.2 * evaluate_sawtooth(time / 0.77) + rng.normal(size=30_000)
    serial, parallel = (
        pp.find_periods(time, value, n_threads=thread_count) for thread_count in (1, 3)
    )
    assert serial.period == parallel.period == pytest.approx(0.77, rel=1e-4)


def test_search_imports_no_large_dependency():
    code = (
        "import sys, projpursuit as pp; pp.find_periods(range(20), [0, 1, 2, 3] * 5);"
        "print({'sklearn', 'polars', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
